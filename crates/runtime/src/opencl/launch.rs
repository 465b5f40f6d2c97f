//! Launches: from an ND-range and a kernel's arguments to the simulated device.

use std::ops::Range;

use opencl_sys::*;
use warpvet_front_llvm::opencl::{Geometry, Passing};
use warpvet_host::Fault;
use warpvet_ir::Kind;

use super::buffer::Memory;
use super::command::Command;
use super::kernel::{Given, Kernel};
use super::objects::Handle;
use super::passing::{bytes_of, slice};
use super::permission::Passed;
use super::program::Code;
use super::{Platform, Result, sycl};
use crate::simulated::{Argument, Failure, Launch};

/// The most work-items in a work-group whose size the program leaves open.
const CHOSEN_ITEMS: usize = 256;

/// Each has one number for each dimension, or is null.
#[derive(Clone, Copy)]
struct NdRange {
    dimensions: cl_uint,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
}

/// An argument as it was when the launch was enqueued.
enum Bound {
    Bytes(Vec<u8>),
    Buffer(Range<u64>),
    Local(u64),
}

/// A launch's shape.
struct Shape {
    grid: [u32; 3],
    block: [u32; 3],
    geometry: Geometry,
}

/// A status, and why.
type Refusal = (cl_int, String);

impl NdRange {
    fn padded(&self, given: *const usize, rest: usize) -> Option<[usize; 3]> {
        let given = slice(given, self.dimensions as usize);
        (!given.is_empty()).then(|| [0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(rest)))
    }
}

impl Platform {
    /// The largest work-group that divides `global`, filling the first axes first.
    fn choose_local(&self, global: [usize; 3]) -> [usize; 3] {
        let mut room = CHOSEN_ITEMS.min(self.device.profile.max_threads as usize);
        [0, 1, 2].map(|axis| {
            let most = room.min(self.device.profile.max_block[axis] as usize);
            let size = (1..=most).rfind(|&size| global[axis].is_multiple_of(size)).unwrap_or(1);
            room /= size;
            size
        })
    }

    /// None if there are no work-items.
    fn shape(&self, code: &Code, range: NdRange) -> std::result::Result<Option<Shape>, Refusal> {
        let count = range.dimensions as usize;
        if !(1..=3).contains(&count) {
            let why = format!("the launch has {count} dimensions, but OpenCL allows 1 to 3");
            return Err((CL_INVALID_WORK_DIMENSION, why));
        }
        let global = range.padded(range.global, 1).filter(|global| !global.contains(&0));
        let Some(global) = global else { return Ok(None) };
        let offset = range.padded(range.offset, 0).unwrap_or_default();
        let required = code.ir.rules.block.map(|block| block.map(|size| size as usize));
        let local = range.padded(range.local, 1).or(required);
        let local = local.unwrap_or_else(|| self.choose_local(global));
        let (mut grid, mut block) = ([0; 3], [0; 3]);
        for axis in 0..3 {
            let (global, local, offset) = (global[axis], local[axis], offset[axis]);
            let shown = if self.sycl.is_in_use { count.saturating_sub(axis + 1) } else { axis };
            let place = if count > 1 { format!(" in dimension {shown}") } else { String::new() };
            let refuse = |status, why: String| Err((status, why + &place));
            if !global.is_multiple_of(local) {
                let why =
                    format!("the local size {local} does not divide the global size {global}");
                return refuse(CL_INVALID_WORK_GROUP_SIZE, why);
            }
            if global.checked_add(offset).is_none() {
                let why = format!("the offset {offset} and the global size {global} overflow");
                return refuse(CL_INVALID_GLOBAL_OFFSET, why);
            }
            let Ok(groups @ 1..) = i32::try_from(global / local) else {
                let why = format!("there are {} work-groups, which is too many", global / local);
                return refuse(CL_INVALID_GLOBAL_WORK_SIZE, why);
            };
            (grid[axis], block[axis]) = (groups as u32, local.try_into().unwrap_or(u32::MAX));
        }
        let geometry =
            Geometry { global_offset: offset.map(|it| it as u64), dimensions: count as u64 };
        Ok(Some(Shape { grid, block, geometry }))
    }

    fn refuse<T>(&mut self, code: &Code, (status, why): Refusal) -> Result<T> {
        self.log.fault(Some(&code.ir.name), &Fault::new(Kind::InvalidLaunch, &self.site, why));
        Err(status)
    }

    fn bind(&mut self, code: &Code, index: usize, given: Option<Given>) -> Result<Bound> {
        Ok(match given {
            None => {
                let name = &code.declared[index].name;
                let why = format!("argument {index}, `{name}`, has not been set");
                return self.refuse(code, (CL_INVALID_KERNEL_ARGS, why));
            }
            Some(Given::Bytes(bytes)) => Bound::Bytes(bytes),
            Some(Given::Local(bytes)) => Bound::Local(bytes),
            Some(Given::Memory(handle)) => {
                let Memory { addresses, image, .. } = self.get(handle)?;
                match image {
                    Some(image) => {
                        Bound::Bytes(bytes_of(&[image.argument(addresses.start)?]).into())
                    }
                    None => {
                        let (addresses, most) =
                            (addresses.clone(), self.device.profile.max_constant);
                        let (declared, bytes) =
                            (&code.declared[index], addresses.end - addresses.start);
                        if matches!(declared.passing, Passing::Constant) && bytes > most {
                            let name = &declared.name;
                            let why = format!(
                                "`{name}` has {bytes} constant bytes, but the device allows {most}"
                            );
                            return self.refuse(code, (CL_OUT_OF_RESOURCES, why));
                        }
                        Bound::Buffer(addresses)
                    }
                }
            }
        })
    }

    fn launch(&mut self, command: Command, kernel: Handle, range: NdRange) -> Result {
        self.admit(&command)?;
        let Kernel { code, arguments, .. } = self.get::<Kernel>(kernel)?.clone();
        let (mut uses, mut bound, mut passed) = (vec![kernel], Vec::new(), Vec::new());
        for (index, given) in arguments.into_iter().enumerate() {
            if let Some(Given::Memory(handle)) = given {
                let Memory { flags, ref addresses, .. } = *self.get(handle)?;
                let (addresses, created) = (addresses.clone(), self.objects.slot(handle).created);
                passed.push(Passed { index, addresses, flags, created });
                uses.push(handle);
            }
            bound.push(self.bind(&code, index, given)?);
        }
        let shape = self.shape(&code, range).or_else(|refusal| self.refuse(&code, refusal))?;
        let discarded = passed.iter().map(|it| it.addresses.clone());
        let discarded = Vec::from_iter(discarded.filter(|it| sycl::take_discarded(it.start)));
        self.enqueue(Command { uses: &uses, ..command }, move |cl, queue| {
            discarded.into_iter().for_each(|addresses| cl.device.discard(addresses));
            let Some(Shape { grid, block, geometry }) = shape else { return Ok(()) };
            let geometry = [geometry];
            let arguments = bound.iter().map(|argument| match argument {
                Bound::Bytes(bytes) => Argument::Bytes(bytes),
                Bound::Buffer(addresses) => Argument::Buffer(addresses.clone()),
                Bound::Local(bytes) => Argument::Shared(*bytes),
            });
            let arguments =
                &Vec::from_iter(arguments.chain([Argument::Bytes(bytes_of(&geometry))]));
            let limits =
                &Vec::from_iter(passed.iter().filter_map(|it| Some((it.index, it.limit()?))));
            let launch = Launch { grid, block, dynamic_shared: 0, arguments, limits };
            let kernel = code.loaded(cl);
            let ran = cl.simulate(|device, call| device.launch(call, queue, kernel, &launch));
            cl.check_permissions(&code, &passed);
            match ran {
                Err(Failure::Invalid(_)) => Err(cl.status_of_refusal(&code, block)),
                Err(Failure::Unsupported(_)) => Err(CL_OUT_OF_RESOURCES),
                // A kernel of OpenCL's has no way to fail, and the finding says what happened.
                Ok(()) | Err(Failure::Aborted | Failure::Trapped | Failure::Deadlocked) => Ok(()),
            }
        })
    }

    fn status_of_refusal(&self, code: &Code, block: [u32; 3]) -> cl_int {
        let items = block.into_iter().fold(1, u32::saturating_mul) as usize;
        if items > self.largest_group(code) || code.ir.rules.block.is_some_and(|own| own != block) {
            CL_INVALID_WORK_GROUP_SIZE
        } else if block.iter().zip(self.device.profile.max_block).any(|(&size, most)| size > most) {
            CL_INVALID_WORK_ITEM_SIZE
        } else {
            CL_OUT_OF_RESOURCES
        }
    }
}

functions! {
    clEnqueueNDRangeKernel(cl; queue: Handle, kernel: Handle, dimensions: cl_uint,
        offset: *const usize, global: *const usize, local: *const usize, waits: cl_uint,
        list: *const Handle, event: *mut Handle) {
        let command = Command::new(queue, CL_COMMAND_NDRANGE_KERNEL, (waits, list, event));
        cl.launch(command, kernel, NdRange { dimensions, offset, global, local })
    }
    clEnqueueTask(cl; queue: Handle, kernel: Handle, waits: cl_uint, list: *const Handle,
        event: *mut Handle) {
        let range = NdRange { dimensions: 1, offset: &0, global: &1, local: &1 };
        cl.launch(Command::new(queue, CL_COMMAND_TASK, (waits, list, event)), kernel, range)
    }
}
