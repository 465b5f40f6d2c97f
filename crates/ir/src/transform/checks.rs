//! Which checks each instruction carries.

use crate::provenance::Provenance;
use crate::{
    BackgroundOp, ClauseRole, Initial, InstData, Kernel, Kind, Kinds, Loc, Object, Op, Space,
    Value, eval,
};

/// Adds the checks that follow from each operation, to those that the front end gave it.
pub fn attach_checks(kernel: &mut Kernel) {
    let memory = Memory { kernel, provenance: Provenance::new(kernel) };
    let implied: Vec<Kinds> = kernel.insts.values().map(|inst| memory.implied_by(inst)).collect();
    for (inst, kinds) in kernel.insts.values_mut().zip(implied) {
        inst.checks |= kinds - inst.waived;
    }
}

/// Adds the float checks that follow from each operation. `conversion` depends on the language.
pub fn attach_float_checks(kernel: &mut Kernel) {
    for inst in kernel.insts.keys() {
        let data = &kernel.insts[inst];
        let (Some(&operand), Some(&result)) = (data.args.last(), data.results.first()) else {
            continue;
        };
        let kinds = eval::float_checks(&data.op, kernel.ty(operand), kernel.ty(result));
        let added = kinds - Kind::Conversion - data.waived;
        kernel.insts[inst].checks |= added;
    }
}

/// Drops the checks that are not `enabled`, and marks those that the kernel's waivers accept.
pub fn select_checks(kernel: &mut Kernel, enabled: Kinds) {
    for inst in kernel.insts.keys() {
        let mut selected = kernel.insts[inst].all_checks() & enabled;
        // What is not understood could have a fault of any kind.
        if selected.is_empty() && matches!(kernel.insts[inst].op, Op::Unknown(_)) {
            selected.extend((enabled - Kind::InvalidLaunch - Kind::Precondition).iter().next());
        }
        let waived =
            selected & (kernel.insts[inst].waived | waived_at(kernel, kernel.insts[inst].loc));
        (kernel.insts[inst].checks, kernel.insts[inst].waived) = (selected - waived, waived);
    }
}

pub(super) fn waived_at(kernel: &Kernel, loc: Loc) -> Kinds {
    let waivers = kernel.waivers.iter().filter(|waiver| waiver.covers(&kernel.sources, loc));
    waivers.map(|waiver| waiver.kind).collect()
}

struct Memory<'a> {
    kernel: &'a Kernel,
    provenance: Provenance,
}

impl Memory<'_> {
    fn implied_by(&self, inst: &InstData) -> Kinds {
        let read = |arg: usize, align| self.read(inst.args[arg], align);
        let write = |align| self.write(inst.args[0], align);
        match inst.op {
            Op::Load(access) => read(0, access.align),
            Op::Store(access) => write(access.align),
            Op::Atomic(..) => {
                let align = self.kernel.ty(inst.args[1]).bytes();
                read(0, align) | write(align)
            }
            Op::Copy { to_align, from_align } => write(to_align) | read(1, from_align),
            Op::Fill { align } => write(align),
            Op::AsyncCopy { bytes } => write(bytes) | read(1, bytes),
            Op::Background(BackgroundOp::Copy(_)) => write(16) | read(1, 16),
            Op::Background(BackgroundOp::Read(_)) => read(0, 16),
            Op::Background(BackgroundOp::Write(_)) => write(16),
            Op::Read(_) => Kind::Uninitialized.into(),
            Op::Unknown(_) => {
                Kind::OutOfBounds | Kind::DataRace | Kind::BarrierDivergence | Kind::Assertion
            }
            Op::Barrier { .. } | Op::NamedBarrier { .. } => {
                Kind::BarrierDivergence | Kind::ExitBeforeBarrier
            }
            Op::GridBarrier | Op::ClusterWait => Kind::BarrierDivergence.into(),
            Op::Warp(_) => Kind::WarpMask.into(),
            Op::Assert(_) => inst.asserted_kind().into(),
            Op::Clause(ClauseRole::Assert, _) => Kind::Assertion.into(),
            Op::Clause(ClauseRole::Invariant | ClauseRole::Ensures, _) => {
                Kind::Postcondition.into()
            }
            Op::Subscript { .. } | Op::MapShared => Kind::OutOfBounds.into(),
            _ => Kinds::empty(),
        }
    }

    fn read(&self, pointer: Value, align: u64) -> Kinds {
        let mut kinds = addressing(align);
        if self.may_reach(pointer, |object| object.initial == Initial::Unset) {
            kinds |= Kind::Uninitialized;
        }
        if self.may_reach(pointer, |object| matches!(object.space, Space::Global | Space::Shared)) {
            kinds |= Kind::DataRace;
        }
        kinds
    }

    fn write(&self, pointer: Value, align: u64) -> Kinds {
        match self.may_reach(pointer, |object| object.space != Space::Private) {
            true => addressing(align) | Kind::DataRace | Kind::SameValueRace,
            false => addressing(align),
        }
    }

    fn may_reach(&self, pointer: Value, test: impl Fn(&Object) -> bool) -> bool {
        let objects = &self.kernel.objects;
        self.provenance.objects(pointer).is_none_or(|origins| {
            let aliases = origins.iter().flat_map(|&origin| &objects[origin].may_alias);
            origins.iter().chain(aliases).any(|&object| test(&objects[object]))
        })
    }
}

fn addressing(align: u64) -> Kinds {
    if align > 1 { Kind::OutOfBounds | Kind::Misaligned } else { Kind::OutOfBounds.into() }
}
