//! Proves what it can of one launch of a kernel that is already in the IR, for the simulator.

use std::time::Duration;

use warpvet_ir::launch::{Argument, Launch};
use warpvet_ir::{Check, Kernel, Kind, Kinds, Object, ObjectId, Op, ParamId, ParamKind, transform};

use super::dependence::deciding_params;
use super::specialize::{alignment, require_number, require_shape};

pub struct Input {
    pub object: ObjectId,
    /// Where it starts, and where it must end.
    pub address: u64,
    pub end: u64,
    /// The same for inputs that may overlap.
    pub allocation: u64,
}

/// All that a proof knows of a launch. It holds for every launch of which the same is known.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Known {
    grid: [u32; 3],
    block: [u32; 3],
    numbers: Vec<(ParamId, u64)>,
    /// The size of each object that the launch sizes.
    sizes: Vec<(ObjectId, u64)>,
    /// For each input: its alignment, whether it is null, and the others in its allocation.
    inputs: Vec<(ObjectId, u64, bool, Vec<ObjectId>)>,
}

impl Known {
    /// `launch` gives the shape, the numbers and the sizes of shared objects.
    pub fn of(kernel: &Kernel, launch: &Launch, inputs: &[Input]) -> Self {
        let number = |param: ParamId| match launch.args.get(param.as_u32() as usize)? {
            &Argument::Scalar(bits) => Some((param, bits)),
            _ => None,
        };
        let room = |input: &Input| (input.object, input.end.saturating_sub(input.address));
        let shared = launch.buffers.iter().map(|(&object, buffer)| (object, buffer.bytes));
        let input = |own: &Input| {
            let kin = inputs.iter().filter(|it| it.allocation == own.allocation);
            let others = kin.map(|it| it.object).filter(|&it| it != own.object).collect();
            (own.object, alignment(own.address), own.address == 0, others)
        };
        Known {
            grid: launch.grid,
            block: launch.block,
            numbers: deciding_params(kernel).iter().filter_map(number).collect(),
            sizes: inputs.iter().map(room).chain(shared).collect(),
            inputs: inputs.iter().map(input).collect(),
        }
    }

    fn specialize(&self, kernel: &mut Kernel) {
        // The launch runs even if it breaks its contract, or the standing assumptions.
        kernel.requires.clear();
        kernel.objects.values_mut().for_each(|object| object.may_be_nonfinite = true);
        require_shape(kernel, self.block, &self.grid.map(|size| size..=size));
        for &(param, bits) in &self.numbers {
            let ParamKind::Scalar(scalar) = kernel.params[param].kind else { continue };
            let number = scalar.ty.interpret(bits, scalar.sign);
            require_number(kernel, param, scalar.sign, number..=number);
        }
        for &(object, bytes) in &self.sizes {
            kernel.objects[object].bytes = Some(bytes.min(Object::MAX_BYTES - 1));
        }
        for param in kernel.params.values_mut() {
            param.may_be_nonfinite = true;
            if let ParamKind::Pointer { object, nullable } = &mut param.kind {
                *nullable = self.inputs.iter().any(|input| input.0 == *object && input.2);
            }
        }
        for (object, align, _, others) in &self.inputs {
            let object = &mut kernel.objects[*object];
            (object.align, object.may_alias) = (*align, others.clone());
        }
    }

    /// The kernel without the checks that are proved in `time`, or none if that is all in doubt.
    /// Those of addresses and unset values stay, since the simulator needs them to move data.
    pub fn without_proved_checks(&self, kernel: &Kernel, time: Duration) -> Option<Kernel> {
        let assumes = |inst| matches!(kernel.insts[inst].op, Op::Assume | Op::Clause(..));
        let has_pointees = kernel.objects.values().any(|object| object.holder.is_some());
        if has_pointees || kernel.placed_insts().any(assumes) {
            return None;
        }
        let kept = Kind::OutOfBounds | Kind::Misaligned | Kind::Uninitialized | Kind::floats();
        let all: Kinds = kernel.insts.values().flat_map(|inst| inst.checks).collect();
        let enabled = all - Kind::floats() - Kind::Uninitialized;
        let mut specialized = kernel.clone();
        self.specialize(&mut specialized);
        transform::select_checks(&mut specialized, enabled);
        let options = warpvet_prove::Options { timeout: time, enabled, ..Default::default() };
        let residue = warpvet_prove::residue(&specialized, &[], &options)?;
        let mut lighter = kernel.clone();
        for (inst, data) in lighter.insts.iter_mut() {
            let is_open = |&kind: &Kind| residue.open.contains(&Check { inst, kind });
            data.checks &= kept | data.checks.iter().filter(is_open).collect::<Kinds>();
        }
        residue.strays.is_empty().then_some(lighter)
    }
}
