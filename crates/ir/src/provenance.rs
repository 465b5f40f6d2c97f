//! Which objects each pointer can derive from. It errs only toward more objects.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::uses::Flows;
use crate::{
    BackgroundOp, BinaryOp, CastOp, Def, Initial, Kernel, ObjectId, Op, ParamKind, Space, Type,
    Value,
};

/// A pointer with more possible objects than this may point anywhere.
const MAX_OBJECTS: usize = 32;
/// How much integer arithmetic a pointer is followed through.
const MAX_INTEGER_STEPS: usize = 16;

/// How many times a pointer is followed through memory.
const MAX_ROUNDS: usize = 8;

/// `None` is any object.
type Origins = Option<SmallVec<[ObjectId; 2]>>;

pub struct Provenance {
    origins: SecondaryMap<Value, Origins>,
}

impl Provenance {
    pub fn new(kernel: &Kernel) -> Self {
        let mut origins: SecondaryMap<Value, Origins> = SecondaryMap::new();
        let (mut pairs, mut loads) = (Vec::new(), Vec::new());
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
                    (Op::Load(_), &[address]) => {
                        loads.push((pointer, address));
                        copy_of(&[])
                    }
                    (Op::Offset | Op::Read(_) | Op::MapShared, &[base, ..]) => copy_of(&[base]),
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
        let mut contents = Contents::new(kernel, !loads.is_empty());
        for round in 0.. {
            while let Some(pointer) = pending.pop() {
                let from = origins[pointer].clone();
                let targets = flows.targets(pointer).iter();
                pending.extend(targets.filter(|&&target| include(&mut origins[target], &from)));
            }
            let grew = !loads.is_empty() && contents.grow(kernel, &origins);
            for &(pointer, address) in &loads {
                let held = contents.at(&origins[address]).filter(|_| round < MAX_ROUNDS);
                pending.extend(include(&mut origins[pointer], &held).then_some(pointer));
            }
            if pending.is_empty() && (!grew || round >= MAX_ROUNDS) {
                break;
            }
        }
        Provenance { origins }
    }

    /// The objects that `pointer` can derive from, in order, or `None` if they are not known.
    /// Null and unset pointers have no object.
    pub fn objects(&self, pointer: Value) -> Option<&[ObjectId]> {
        self.origins[pointer].as_deref()
    }
}

/// The objects that the pointers in each object can derive from.
struct Contents(SecondaryMap<ObjectId, Origins>);

impl Contents {
    fn new(kernel: &Kernel, is_needed: bool) -> Self {
        let mut contents = SecondaryMap::new();
        for (id, object) in kernel.objects.iter().filter(|_| is_needed) {
            let pointees: SmallVec<_> = match object.initial {
                Initial::Input => kernel.pointees(id).map(|(pointee, _)| pointee).collect(),
                _ => SmallVec::new(),
            };
            let is_known = object.initial == Initial::Unset || !pointees.is_empty();
            contents[id] = (is_known && object.may_alias.is_empty()).then_some(pointees);
        }
        Contents(contents)
    }

    fn at(&self, address: &Origins) -> Origins {
        let mut held = Some(SmallVec::new());
        address.as_ref()?.iter().for_each(|&object| _ = include(&mut held, &self.0[object]));
        held
    }

    /// Adds what the kernel writes, and says whether that changed anything.
    fn grow(&mut self, kernel: &Kernel, origins: &SecondaryMap<Value, Origins>) -> bool {
        let mut grew = false;
        for inst in kernel.placed_insts().map(|inst| &kernel.insts[inst]) {
            let (to, written) = match (&inst.op, &inst.args[..]) {
                (Op::Store(_) | Op::Atomic(..), &[to, .., value]) => match kernel.ty(value) {
                    Type::Ptr => (origins[to].clone(), origins[value].clone()),
                    _ if is_data(kernel, value) => continue,
                    _ => (origins[to].clone(), None),
                },
                (
                    Op::Copy { .. } | Op::AsyncCopy { .. } | Op::Background(BackgroundOp::Copy(_)),
                    &[to, from, _],
                ) => (origins[to].clone(), self.at(&origins[from])),
                (Op::Background(BackgroundOp::Write(_)), &[to, _]) => (origins[to].clone(), None),
                (Op::Unknown(_), _) => (None, None),
                _ => continue,
            };
            for object in to.unwrap_or_else(|| kernel.objects.keys().collect()) {
                grew |= include(&mut self.0[object], &written);
            }
        }
        grew
    }
}

/// Whether a number cannot be a pointer or a piece of one. A piece that has been through
/// arithmetic has lost its object.
fn is_data(kernel: &Kernel, value: Value) -> bool {
    let is_computed = matches!(
        kernel.definition(value),
        Some((Op::Launch(_) | Op::Binary(_) | Op::Float(..) | Op::Math(_), _))
    );
    kernel.values[value].def.is_leaf() || is_computed && kernel.ty(value) != Type::I64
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
