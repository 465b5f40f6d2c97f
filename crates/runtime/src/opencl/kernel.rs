//! Kernel objects and their arguments.

use std::ffi::c_char;
use std::rc::Rc;

use opencl_sys::*;
use warpvet_front_llvm::opencl::{Declared, Passing};
use warpvet_ir::Space;
use warpvet_ir::device::Needs;

use super::buffer::Memory;
use super::device::check_devices;
use super::objects::{Class, Handle};
use super::passing::{
    Info, Pointer, bytes_of, c_bytes, list, put, put_some, read, slice, text, value,
};
use super::program::{Code, Program};
use super::sampler::Sampler;
use super::{Platform, Result, require};

#[derive(Clone)]
pub struct Kernel {
    program: Handle,
    pub code: Rc<Code>,
    pub arguments: Vec<Option<Given>>,
}

/// An argument. As OpenCL requires, it keeps no object alive.
#[derive(Clone)]
pub enum Given {
    /// A value, a sampler's flags, or a pointer.
    Bytes(Vec<u8>),
    Memory(Handle),
    Local(u64),
}

impl Class for Kernel {
    const NAME: &str = "kernel";
    const INVALID: cl_int = CL_INVALID_KERNEL;
}

impl Kernel {
    fn declared(&self, index: cl_uint) -> Result<&Declared> {
        self.code.declared.get(index as usize).ok_or(CL_INVALID_ARG_INDEX)
    }

    fn local_bytes(&self) -> u64 {
        let given =
            self.arguments.iter().map(|it| if let Some(Given::Local(n)) = it { *n } else { 0 });
        given.fold(Needs::of(&self.code.ir).static_shared, u64::saturating_add)
    }
}

impl Platform {
    fn create_kernel(&mut self, program: Handle, code: Rc<Code>) -> Handle {
        self.create(
            Kernel { program, arguments: vec![None; code.declared.len()], code },
            &[program],
        )
    }

    fn argument(&mut self, declared: &Declared, size: usize, from: Pointer) -> Result<Given> {
        let handle = || {
            require(size == size_of::<Handle>(), CL_INVALID_ARG_SIZE)?;
            Ok::<_, cl_int>(read(from.cast()).unwrap_or(Handle::NULL))
        };
        match declared.passing {
            Passing::Value { bytes } => {
                require(!from.is_null(), CL_INVALID_ARG_VALUE)?;
                require(size as u64 == bytes, CL_INVALID_ARG_SIZE)?;
                Ok(Given::Bytes(slice(from.cast(), size).into()))
            }
            Passing::Local => {
                require(from.is_null(), CL_INVALID_ARG_VALUE)?;
                require(size > 0, CL_INVALID_ARG_SIZE).map(|()| Given::Local(size as u64))
            }
            Passing::Global | Passing::Constant => match handle()? {
                Handle::NULL => Ok(Given::Bytes(bytes_of(&[Handle::NULL]).into())),
                buffer => self.buffer(buffer).map(|_| Given::Memory(buffer)),
            },
            Passing::Image => {
                let (image, wanted) = (self.image(handle()?)?, &declared.type_name);
                let forbidden = match &*declared.access {
                    "read_only" => CL_MEM_WRITE_ONLY,
                    "write_only" => CL_MEM_READ_ONLY,
                    _ => CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY,
                };
                let is_allowed = self.get::<Memory>(handle()?)?.flags & forbidden == 0;
                // A typedef hides which sort of image is wanted.
                let is_another = wanted.starts_with("image")
                    && wanted.ends_with("_t")
                    && wanted != image.type_name();
                require(is_allowed && !is_another, CL_INVALID_ARG_VALUE)?;
                Ok(Given::Memory(handle()?))
            }
            Passing::Sampler => {
                Ok(Given::Bytes(bytes_of(&[self.get::<Sampler>(handle()?)?.flags()]).into()))
            }
            Passing::Other => self.unsupported("clSetKernelArg for a pipe or a queue"),
        }
    }

    /// Passes an address for a pointer parameter.
    pub fn set_pointer(&mut self, kernel: Handle, index: cl_uint, pointer: Pointer) -> Result {
        let kernel = self.get::<Kernel>(kernel)?;
        let is_pointer =
            matches!(kernel.declared(index)?.passing, Passing::Global | Passing::Constant);
        require(is_pointer, CL_INVALID_ARG_VALUE)?;
        kernel.arguments[index as usize] = Some(Given::Bytes(bytes_of(&[pointer]).into()));
        Ok(())
    }

    /// The most work-items in one of the kernel's work-groups.
    pub fn largest_group(&self, code: &Code) -> usize {
        code.ir.rules.block.map_or(self.device.profile.max_threads, |block| block.iter().product())
            as usize
    }

    fn lanes(&self, code: &Code) -> usize {
        code.ir.rules.sub_group.unwrap_or(self.device.profile.sub_groups[0]) as usize
    }

    fn sub_group_info(
        &mut self,
        (kernel, device): (Handle, Handle),
        name: cl_uint,
        (bytes, input): (usize, *const usize),
        room: usize,
    ) -> Result<Info> {
        let code = self.get::<Kernel>(kernel)?.code.clone();
        check_optional_device(device)?;
        let (lanes, most) = (self.lanes(&code), self.largest_group(&code));
        let input = slice(input, bytes / size_of::<usize>());
        let items = input.iter().copied().reduce(usize::saturating_mul).ok_or(CL_INVALID_VALUE);
        Ok(match name {
            CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => value(items.map(|_| lanes)?),
            CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => value(items?.div_ceil(lanes)),
            CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
                let items = items?.saturating_mul(lanes);
                let size = if items <= most { [items, 1, 1] } else { [0; 3] };
                list(&size[..(room / size_of::<usize>()).clamp(1, 3)])
            }
            CL_KERNEL_MAX_NUM_SUB_GROUPS => value(most.div_ceil(lanes)),
            CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => {
                value(code.ir.rules.sub_group.unwrap_or(0) as usize)
            }
            CL_KERNEL_COMPILE_NUM_SUB_GROUPS => value(0usize),
            _ => return Err(CL_INVALID_VALUE),
        })
    }
}

fn check_optional_device(device: Handle) -> Result {
    if device == Handle::NULL { Ok(()) } else { check_devices(&[device]) }
}

fn argument_info(declared: &Declared, name: cl_kernel_arg_info) -> Result<Info> {
    Ok(match name {
        CL_KERNEL_ARG_NAME => text(&declared.name),
        CL_KERNEL_ARG_TYPE_NAME => text(&declared.type_name),
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => value(match declared.passing {
            Passing::Global | Passing::Image => CL_KERNEL_ARG_ADDRESS_GLOBAL,
            Passing::Constant => CL_KERNEL_ARG_ADDRESS_CONSTANT,
            Passing::Local => CL_KERNEL_ARG_ADDRESS_LOCAL,
            _ => CL_KERNEL_ARG_ADDRESS_PRIVATE,
        }),
        CL_KERNEL_ARG_ACCESS_QUALIFIER => value(match &*declared.access {
            "read_only" => CL_KERNEL_ARG_ACCESS_READ_ONLY,
            "write_only" => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            "read_write" => CL_KERNEL_ARG_ACCESS_READ_WRITE,
            _ => CL_KERNEL_ARG_ACCESS_NONE,
        }),
        CL_KERNEL_ARG_TYPE_QUALIFIER => {
            let bit = |word| match word {
                "const" => CL_KERNEL_ARG_TYPE_CONST,
                "restrict" => CL_KERNEL_ARG_TYPE_RESTRICT,
                "volatile" => CL_KERNEL_ARG_TYPE_VOLATILE,
                "pipe" => CL_KERNEL_ARG_TYPE_PIPE,
                _ => CL_KERNEL_ARG_TYPE_NONE,
            };
            value(declared.qualifiers.split(' ').map(bit).map(u64::from).sum::<u64>())
        }
        _ => return Err(CL_INVALID_VALUE),
    })
}

functions! {
    clCreateKernel(cl; program: Handle, name: *const c_char) -> Handle {
        let mut all = cl.get::<Program>(program)?.kernels()?.iter();
        let name = c_bytes(name).ok_or(CL_INVALID_VALUE)?;
        let code = all.find(|code| code.name().as_bytes() == name).cloned();
        Ok(cl.create_kernel(program, code.ok_or(CL_INVALID_KERNEL_NAME)?))
    }
    clCreateKernelsInProgram(cl; program: Handle, room: cl_uint, first: *mut Handle,
        count: *mut cl_uint) {
        let all = cl.get::<Program>(program)?.kernels()?.to_vec();
        if first.is_null() || all.is_empty() {
            put(count, all.len() as cl_uint);
            return Ok(());
        }
        require(room as usize >= all.len(), CL_INVALID_VALUE)?;
        let kernels = Vec::from_iter(all.into_iter().map(|code| cl.create_kernel(program, code)));
        put_some(&kernels, room, first, count)
    }
    clCloneKernel(cl; kernel: Handle) -> Handle {
        let copy = cl.get::<Kernel>(kernel)?.clone();
        let program = copy.program;
        Ok(cl.create(copy, &[program]))
    }
    clRetainKernel(cl; kernel: Handle) { cl.retain::<Kernel>(kernel) }
    clReleaseKernel(cl; kernel: Handle) { cl.release::<Kernel>(kernel) }
    clSetKernelArg(cl; kernel: Handle, index: cl_uint, size: usize, from: Pointer) {
        let code = cl.get::<Kernel>(kernel)?.code.clone();
        let declared = code.declared.get(index as usize).ok_or(CL_INVALID_ARG_INDEX)?;
        let given = cl.argument(declared, size, from)?;
        cl.get::<Kernel>(kernel)?.arguments[index as usize] = Some(given);
        Ok(())
    }
    clSetKernelArgSVMPointer(cl; kernel: Handle, index: cl_uint, pointer: Pointer) {
        cl.set_pointer(kernel, index, pointer)
    }
    clSetKernelExecInfo(cl; kernel: Handle, name: cl_uint, _size: usize, from: Pointer) {
        cl.check::<Kernel>(kernel)?;
        match name {
            // A kernel may follow a pointer into any shared memory.
            CL_KERNEL_EXEC_INFO_SVM_PTRS
            | CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL..=CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => {
                Ok(())
            }
            CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => match read(from.cast::<cl_bool>()) {
                None => Err(CL_INVALID_VALUE),
                Some(CL_FALSE) => Ok(()),
                Some(_) => cl.unsupported("clSetKernelExecInfo for fine-grained system memory"),
            },
            _ => Err(CL_INVALID_VALUE),
        }
    }
    clGetKernelInfo(cl; handle: Handle, name: cl_uint, room: usize, to: Pointer, size: *mut usize) {
        let Kernel { program, code, .. } = cl.get(handle)?;
        let info = match name {
            CL_KERNEL_FUNCTION_NAME => text(code.name()),
            CL_KERNEL_NUM_ARGS => value(code.declared.len() as cl_uint),
            CL_KERNEL_PROGRAM => value(*program),
            CL_KERNEL_ATTRIBUTES => {
                let attribute = |[x, y, z]: [u32; 3]| format!("reqd_work_group_size({x},{y},{z})");
                text(code.ir.rules.block.map(attribute).unwrap_or_default())
            }
            CL_KERNEL_REFERENCE_COUNT => value(cl.objects.slot(handle).references),
            CL_KERNEL_CONTEXT => value(cl.objects.slot(handle).context),
            _ => return Err(CL_INVALID_VALUE),
        };
        info.give(room, to, size)
    }
    clGetKernelArgInfo(cl; kernel: Handle, index: cl_uint, name: cl_uint, room: usize, to: Pointer,
        size: *mut usize) {
        argument_info(cl.get::<Kernel>(kernel)?.declared(index)?, name)?.give(room, to, size)
    }
    clGetKernelWorkGroupInfo(cl; handle: Handle, device: Handle, name: cl_uint, room: usize,
        to: Pointer, size: *mut usize) {
        let kernel = cl.get::<Kernel>(handle)?;
        check_optional_device(device)?;
        let code = kernel.code.clone();
        let info = match name {
            CL_KERNEL_LOCAL_MEM_SIZE => value(kernel.local_bytes()),
            CL_KERNEL_PRIVATE_MEM_SIZE => value(code.ir.static_bytes(Space::Private)),
            CL_KERNEL_WORK_GROUP_SIZE => value(cl.largest_group(&code)),
            CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => value(cl.lanes(&code)),
            CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
                list(&code.ir.rules.block.unwrap_or_default().map(|size| size as usize))
            }
            _ => return Err(CL_INVALID_VALUE),
        };
        info.give(room, to, size)
    }
    clGetKernelSubGroupInfo(cl; kernel: Handle, device: Handle, name: cl_uint, bytes: usize,
        input: *const usize, room: usize, to: Pointer, size: *mut usize) {
        cl.sub_group_info((kernel, device), name, (bytes, input), room)?.give(room, to, size)
    }
    clGetKernelSubGroupInfoKHR(cl; kernel: Handle, device: Handle, name: cl_uint, bytes: usize,
        input: *const usize, room: usize, to: Pointer, size: *mut usize) {
        cl.sub_group_info((kernel, device), name, (bytes, input), room)?.give(room, to, size)
    }
}
