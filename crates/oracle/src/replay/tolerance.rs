//! How far a GPU's results may lie from the simulator's, with neither at fault.

use cranelift_entity::SecondaryMap;
use warpvet_ir::math::{Accuracy, Library, MathFn};
use warpvet_ir::provenance::Provenance;
use warpvet_ir::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tolerance {
    #[default]
    Exact,
    /// The value is a library function's own result.
    Ulps(u64),
    /// It is computed from an approximation, an address or the order in which threads ran.
    Unknown,
}

impl Tolerance {
    /// Of what is computed from such a value.
    fn derived(self) -> Tolerance {
        if self == Tolerance::Exact { self } else { Tolerance::Unknown }
    }

    fn of(function: MathFn, ty: Type) -> Tolerance {
        match function.accuracy(ty, Library::Cuda) {
            Accuracy::Everywhere(error) if error.absolute == 0.0 => match (error.ulps, ty) {
                (0.0, _) => Tolerance::Exact,
                (ulps, Type::F32) => Tolerance::Ulps(ulps as u64),
                (ulps, Type::F64) => Tolerance::Ulps((ulps + function.own_error().ulps) as u64),
                _ => Tolerance::Unknown,
            },
            _ => Tolerance::Unknown,
        }
    }
}

/// The tolerance of each object that the kernel may write. `may_fuse` says whether the GPU's code
/// was compiled with leave to fuse a product into a sum.
pub fn tolerances(kernel: &Kernel, may_fuse: bool) -> SecondaryMap<ObjectId, Option<Tolerance>> {
    let mut analysis = Analysis {
        kernel,
        may_fuse,
        provenance: Provenance::new(kernel),
        values: SecondaryMap::new(),
        objects: SecondaryMap::new(),
        control: Tolerance::Exact,
        changed: true,
    };
    while std::mem::take(&mut analysis.changed) {
        kernel.blocks.values().for_each(|block| analysis.visit(block));
    }
    analysis.objects
}

struct Analysis<'k> {
    kernel: &'k Kernel,
    may_fuse: bool,
    provenance: Provenance,
    values: SecondaryMap<Value, Tolerance>,
    objects: SecondaryMap<ObjectId, Option<Tolerance>>,
    /// Whether some branch may go another way.
    control: Tolerance,
    changed: bool,
}

fn raise<T: Ord>(known: &mut T, to: T, changed: &mut bool) {
    if *known < to {
        (*known, *changed) = (to, true);
    }
}

impl Analysis<'_> {
    fn visit(&mut self, block: &BlockData) {
        for inst in block.insts.iter().map(|&inst| &self.kernel.insts[inst]) {
            let tolerance = self.execute(inst);
            for &result in &inst.results {
                raise(&mut self.values[result], tolerance, &mut self.changed);
            }
        }
        if let Terminator::Branch { condition, .. } = block.terminator {
            raise(&mut self.control, self.values[condition].derived(), &mut self.changed);
        }
        for edge in block.terminator.edges() {
            for (&param, &arg) in self.kernel.blocks[edge.block].params.iter().zip(&edge.args) {
                let passed = self.values[arg];
                raise(&mut self.values[param], passed, &mut self.changed);
            }
        }
    }

    /// Gives the tolerance of the results.
    fn execute(&mut self, inst: &InstData) -> Tolerance {
        use Tolerance::Unknown;
        let (kernel, args) = (self.kernel, &inst.args[..]);
        let inputs = args.iter().map(|&arg| self.values[arg].derived()).max().unwrap_or_default();
        let unless = |is_inexact| if is_inexact { Unknown } else { inputs };
        match inst.op {
            Op::Float(op, mode) if mode.loose => {
                let is_plain = !matches!(op, FloatOp::Div | FloatOp::Sqrt | FloatOp::Fma);
                // Narrow arithmetic is inline assembly, which `ptxas` fuses regardless.
                unless(self.may_fuse || !is_plain || kernel.ty(args[0]) < Type::F32)
            }
            Op::Math(function) => inputs.max(Tolerance::of(function, kernel.ty(args[0]))),
            Op::Cast(op) => unless(
                op == CastOp::ToSharedAddress
                    || op == CastOp::Bits && kernel.ty(args[0]) == Type::Ptr,
            ),
            Op::Read(_) => self.values[args[0]],
            Op::Load(access) => {
                unless(access.volatile || access.atomic.is_some()).max(self.read(args[0]))
            }
            Op::Store(_) if kernel.ty(args[1]) == Type::Ptr => self.write(args[0], Unknown),
            Op::Store(_) => self.write(args[0], self.values[args[0]].max(self.values[args[1]])),
            Op::Atomic(op, _) => {
                let is_ordered = matches!(op, AtomicOp::Swap | AtomicOp::CompareSwap)
                    || kernel.ty(args[1]).is_float();
                self.write(args[0], unless(is_ordered))
            }
            Op::Fill { .. } => self.write(args[0], inputs),
            Op::Copy { .. } | Op::AsyncCopy { .. } | Op::Background(BackgroundOp::Copy(_)) => {
                self.write(args[0], inputs.max(self.read(args[1])))
            }
            Op::Arbitrary(_) | Op::Unknown(_) | Op::ActiveMask => Unknown,
            _ => inputs,
        }
    }

    fn targets(&self, pointer: Value) -> Vec<ObjectId> {
        let objects = &self.kernel.objects;
        let Some(known) = self.provenance.objects(pointer) else { return objects.keys().collect() };
        known.iter().chain(known.iter().flat_map(|&id| &objects[id].may_alias)).copied().collect()
    }

    fn read(&self, pointer: Value) -> Tolerance {
        self.targets(pointer)
            .into_iter()
            .filter_map(|id| self.objects[id])
            .max()
            .unwrap_or_default()
    }

    /// Gives the tolerance of an atomic's result.
    fn write(&mut self, pointer: Value, tolerance: Tolerance) -> Tolerance {
        for id in self.targets(pointer) {
            raise(&mut self.objects[id], Some(tolerance.max(self.control)), &mut self.changed);
        }
        Tolerance::Unknown
    }
}
