//! Runs one launch on a GPU, and compares what it wrote with the simulator's results.

mod compare;
mod tolerance;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use warpvet_driver::{DevicePointer, Gpu, Memory, Module, Shape};
use warpvet_ir::launch::{Argument, Launch};
use warpvet_ir::{Kernel, Object, ObjectId, ParamKind, Space};
use warpvet_report::BufferComparison;
use warpvet_sim::FinalMemory;

pub use self::compare::compare;
pub use self::tolerance::Tolerance;

/// Buffers are moved in pieces of this size.
const PIECE: u64 = 1 << 24;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Driver(#[from] warpvet_driver::Error),
    #[error("a launch file cannot give `{0}` to a GPU")]
    Unpassable(String),
}

/// A launch whose inputs are on the GPU.
pub struct Staged<'a> {
    gpu: &'a Gpu,
    kernel: &'a Kernel,
    launch: &'a Launch,
    module: Module<'a>,
    addresses: BTreeMap<ObjectId, DevicePointer>,
    allocations: Vec<Memory<'a>>,
    args: Vec<Vec<u8>>,
}

impl<'a> Staged<'a> {
    pub fn new(
        gpu: &'a Gpu,
        ptx: &str,
        kernel: &'a Kernel,
        launch: &'a Launch,
    ) -> Result<Self, Error> {
        let is_pointee =
            |&(id, object): &(_, &Object)| object.holder.is_some() && size(kernel, launch, id) > 0;
        if let Some((_, pointee)) = kernel.objects.iter().find(is_pointee) {
            return Err(Error::Unpassable(pointee.name.clone()));
        }
        let (module, addresses, allocations) = (gpu.load(ptx)?, BTreeMap::new(), Vec::new());
        let mut staged =
            Staged { gpu, kernel, launch, module, addresses, allocations, args: Vec::new() };
        for id in host_objects(kernel, launch) {
            staged.upload(id)?;
        }
        staged.args = arguments(kernel, launch, &staged.addresses)?;
        Ok(staged)
    }

    fn upload(&mut self, id: ObjectId) -> Result<(), Error> {
        let (object, given) = (&self.kernel.objects[id], self.launch.buffers.get(&id));
        let (bytes, has_values) = (
            size(self.kernel, self.launch, id),
            given.is_some_and(|buffer| !buffer.runs.is_empty()),
        );
        let address = match &object.symbol {
            Some(symbol) => match self.module.variable(symbol)? {
                Some(address) => address,
                None if has_values => return Err(Error::Unpassable(object.name.clone())),
                None => return Ok(()),
            },
            None => {
                let misalignment = given.map_or(0, |buffer| buffer.misalignment);
                self.allocations.push_mut(self.gpu.allocate(misalignment + bytes)?).address
                    + misalignment
            }
        };
        self.addresses.insert(id, address);
        // A variable's initialiser is overwritten, as it is in the simulator.
        for piece in pieces(bytes).filter(|_| has_values || object.symbol.is_some()) {
            self.gpu.write(
                address + piece.start,
                &FinalMemory::default().read(self.launch, id, piece),
            )?;
        }
        Ok(())
    }

    pub fn run(&self, limit: Duration) -> Result<(), warpvet_driver::Error> {
        let (kernel, Launch { grid, block, .. }) = (self.kernel, self.launch);
        let is_dynamic =
            |(_, object): &(_, &Object)| object.space == Space::Shared && object.bytes.is_none();
        let dynamic =
            kernel.objects.iter().filter(is_dynamic).map(|(id, _)| size(kernel, self.launch, id));
        let dynamic_shared = dynamic.sum::<u64>().try_into().unwrap_or(u32::MAX);
        let (symbol, shape) = (
            kernel.symbol.as_ref().unwrap_or(&kernel.name),
            Shape { grid: *grid, block: *block, dynamic_shared },
        );
        self.module.run(symbol, shape, self.args.clone(), limit)
    }

    /// None for a variable that the compiler has dropped.
    pub fn read(&self, id: ObjectId, range: Range<u64>) -> Result<Option<Vec<u8>>, Error> {
        let read = |address| self.gpu.read(address + range.start, range.end - range.start);
        Ok(self.addresses.get(&id).map(read).transpose()?)
    }

    pub fn compare(
        &self,
        simulated: &FinalMemory,
        may_fuse: bool,
    ) -> Result<Vec<BufferComparison>, Error> {
        let mut comparisons = Vec::new();
        for (id, tolerance) in outputs(self.kernel, self.launch, may_fuse) {
            let object = &self.kernel.objects[id];
            let mut comparison =
                BufferComparison { name: object.name.clone(), ..BufferComparison::default() };
            for piece in pieces(size(self.kernel, self.launch, id)) {
                let Some(on_gpu) = self.read(id, piece.clone())? else { break };
                let in_simulator = simulated.read(self.launch, id, piece);
                compare(&mut comparison, &object.element, tolerance, [&on_gpu, &in_simulator]);
            }
            comparisons.push(comparison);
        }
        Ok(comparisons)
    }
}

pub fn size(kernel: &Kernel, launch: &Launch, id: ObjectId) -> u64 {
    kernel.objects[id].bytes.or(launch.buffers.get(&id).map(|buffer| buffer.bytes)).unwrap_or(0)
}

fn pieces(bytes: u64) -> impl Iterator<Item = Range<u64>> {
    (0..bytes).step_by(PIECE as usize).map(move |start| start..bytes.min(start + PIECE))
}

/// The buffers and variables that the host fills.
fn host_objects(kernel: &Kernel, launch: &Launch) -> Vec<ObjectId> {
    let buffers = kernel.params.values().zip(&launch.args).filter_map(|(param, arg)| {
        match (param.kind, arg) {
            (ParamKind::Pointer { object, .. }, Argument::Buffer) => Some(object),
            _ => None,
        }
    });
    let variables = kernel.objects.keys().filter(|&id| kernel.objects[id].symbol.is_some());
    buffers.chain(variables).filter(|&id| kernel.objects[id].space != Space::Shared).collect()
}

/// The buffers and variables that the kernel may write.
pub fn outputs(kernel: &Kernel, launch: &Launch, may_fuse: bool) -> Vec<(ObjectId, Tolerance)> {
    let tolerances = tolerance::tolerances(kernel, may_fuse);
    host_objects(kernel, launch).into_iter().filter_map(|id| Some((id, tolerances[id]?))).collect()
}

/// The bytes of each argument, given where each buffer lies.
pub fn arguments(
    kernel: &Kernel,
    launch: &Launch,
    addresses: &BTreeMap<ObjectId, DevicePointer>,
) -> Result<Vec<Vec<u8>>, Error> {
    // No device takes more bytes of parameters.
    const MAX_BYTES: u64 = 1 << 16;
    let mut args = Vec::<Vec<u8>>::new();
    for (param, argument) in kernel.params.values().zip(&launch.args) {
        let bits = match (param.kind, *argument) {
            (_, Argument::Scalar(bits)) => Some(bits),
            (_, Argument::Alias { object, offset }) => {
                addresses.get(&object).map(|address| address.wrapping_add(offset))
            }
            (ParamKind::Pointer { object, .. }, Argument::Buffer) => {
                addresses.get(&object).copied()
            }
            _ => Some(0),
        };
        let slot = param.slot.filter(|slot| slot.offset.max(slot.argument.into()) < MAX_BYTES);
        let (bits, slot) = bits.zip(slot).ok_or_else(|| Error::Unpassable(param.name.clone()))?;
        let (index, start, width) =
            (slot.argument as usize, slot.offset as usize, param.kind.ty().bytes() as usize);
        args.resize(args.len().max(index + 1), Vec::new());
        let bytes = &mut args[index];
        bytes.resize(bytes.len().max(start + width), 0);
        bytes[start..start + width].copy_from_slice(&bits.to_le_bytes()[..width]);
    }
    Ok(args)
}
