//! Which objects each pointer can derive from. It errs only toward more objects.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::uses::Flows;
use crate::{BinaryOp, CastOp, Def, Kernel, ObjectId, Op, ParamKind, Space, Type, Value};

/// A pointer with more possible objects than this may point anywhere.
const MAX_OBJECTS: usize = 32;
/// How much integer arithmetic a pointer is followed through.
const MAX_INTEGER_STEPS: usize = 16;

/// `None` is any object.
type Origins = Option<SmallVec<[ObjectId; 2]>>;

pub struct Provenance {
    origins: SecondaryMap<Value, Origins>,
}

impl Provenance {
    pub fn new(kernel: &Kernel) -> Self {
        let mut origins: SecondaryMap<Value, Origins> = SecondaryMap::new();
        let mut pairs = Vec::new();
        let mut pending: Vec<Value> =
            kernel.values.keys().filter(|&value| kernel.ty(value) == Type::Ptr).collect();
        for &pointer in &pending {
            let mut copy_of = |sources: &[Value]| {
                pairs.extend(sources.iter().map(|&source| (source, pointer)));
                Some(SmallVec::new())
            };
            origins[pointer] = match kernel.values[pointer].def {
                Def::Const(0) | Def::BlockParam(_) => copy_of(&[]),
                Def::Const(_) => None,
                Def::Object(object) => Some([object][..].into()),
                Def::Param(param) => match kernel.params[param].kind {
                    ParamKind::Pointer { object, .. } => Some([object][..].into()),
                    ParamKind::Scalar(_) => None,
                },
                Def::Result(inst) => match (&kernel.insts[inst].op, &kernel.insts[inst].args[..]) {
                    (Op::Unset, _) => copy_of(&[]),
                    (Op::Offset | Op::Read(_), &[base, ..]) => copy_of(&[base]),
                    (Op::Select, &[_, a, b]) => copy_of(&[a, b]),
                    (Op::Cast(CastOp::Bits), &[integer]) => {
                        pointer_behind(kernel, integer).and_then(|base| copy_of(&[base]))
                    }
                    (Op::Cast(CastOp::FromSharedAddress), _) => {
                        let is_shared = |&id: &ObjectId| kernel.objects[id].space == Space::Shared;
                        Some(kernel.objects.keys().filter(is_shared).collect())
                    }
                    _ => None,
                },
            };
        }
        let flows = Flows::with_edges(kernel, pairs);
        pending.reverse();
        while let Some(pointer) = pending.pop() {
            let from = origins[pointer].clone();
            let targets = flows.targets(pointer).iter();
            pending.extend(targets.filter(|&&target| include(&mut origins[target], &from)));
        }
        Provenance { origins }
    }

    /// The objects that `pointer` can derive from, in order, or `None` if they are not known, as
    /// for a pointer loaded from memory. Null and unset pointers have no object.
    pub fn objects(&self, pointer: Value) -> Option<&[ObjectId]> {
        self.origins[pointer].as_deref()
    }
}

/// Adds `from` to `into`, and says whether that changed it.
fn include(into: &mut Origins, from: &Origins) -> bool {
    let (Some(objects), Some(more)) = (into.as_mut(), from) else { return into.take().is_some() };
    let known = objects.len();
    objects.extend_from_slice(more);
    objects.sort_unstable();
    objects.dedup();
    let grew = objects.len() > known;
    if grew && objects.len() > MAX_OBJECTS {
        *into = None;
    }
    grew
}

/// The pointer that an integer is, but for a plain number added to it or masked off.
fn pointer_behind(kernel: &Kernel, mut integer: Value) -> Option<Value> {
    use BinaryOp::{Add, And, Mul, Or, Sub};
    let is_plain = |value| match kernel.definition(value) {
        Some((Op::Cast(CastOp::Extend(_)) | Op::Binary(Mul), _)) => true,
        _ => kernel.constant(value).is_some(),
    };
    for _ in 0..MAX_INTEGER_STEPS {
        integer = match kernel.definition(integer)? {
            (Op::Cast(CastOp::Bits), &[pointer]) => {
                return (kernel.ty(pointer) == Type::Ptr).then_some(pointer);
            }
            (Op::Binary(Add | Sub | And | Or), &[a, b]) if is_plain(b) => a,
            (Op::Binary(Add), &[a, b]) if is_plain(a) => b,
            _ => return None,
        };
    }
    None
}
