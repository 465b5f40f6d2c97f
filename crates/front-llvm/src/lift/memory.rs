//! Local variables, loads, stores and atomics.

use warpvet_ir::{
    Access, AtomicOp, Atomicity, BinaryOp, Comparison, Def, FloatMode, FloatOp, Sign, Space,
};

use super::*;

/// One scalar access of those that a load or store is split into.
struct Piece {
    offset: u64,
    ty: Type,
}

type Pieces = SmallVec<[Piece; 2]>;

/// How a leaf type lies in memory.
fn pieces(leaf: &TyData) -> Option<Pieces> {
    let whole = |ty| smallvec![Piece { offset: 0, ty }];
    let Some(bits) = leaf.odd_width() else {
        return leaf.scalar().map(|ty| whole(if ty == Type::Bool { Type::I8 } else { ty }));
    };
    let (mut pieces, mut offset) = (SmallVec::new(), 0);
    for ty in [Type::I64, Type::I32, Type::I16, Type::I8] {
        while offset + ty.bytes() <= bits.div_ceil(8).into() {
            pieces.push(Piece { offset, ty });
            offset += ty.bytes();
        }
    }
    Some(pieces)
}

/// The leaves of `ty` with their offsets and pieces, if they can all be accessed.
fn layout(ty: &TyData) -> Option<Vec<(u64, &TyData, Pieces)>> {
    let mut leaves = Vec::new();
    ty.each_leaf(0, &mut |offset, leaf| {
        leaves.push(pieces(leaf).map(|pieces| (offset, leaf, pieces)))
    });
    // The lanes of such a vector are packed as bits.
    let is_packed = matches!(&ty.kind, TyKind::Vector(lane, _) if lane.scalar().is_none_or(|ty| ty == Type::Bool));
    if is_packed { None } else { leaves.into_iter().collect() }
}

impl Memory {
    fn touches(self, lane: usize) -> bool {
        lane >= 64 || self.lanes >> lane & 1 != 0
    }

    /// The first piece carries the whole access's alignment, which implies that of the others.
    fn access(self, offset: u64) -> Access {
        let align = 1 << (self.align | offset).trailing_zeros();
        Access { align, atomic: self.atomic, volatile: self.volatile }
    }
}

/// Everyday code casts plain arrays to vector types, so objects get the alignment that compilers
/// give them in effect. A private array ends up in registers or is aligned for its widest access.
/// Shared variables are laid end to end, so a power of two that divides every size aligns them all.
pub(super) fn align_as_laid_out(kernel: &mut Kernel) {
    const WIDEST_ACCESS: u64 = 128;
    let shared = kernel.objects.values().filter(|object| object.space == Space::Shared);
    let sizes =
        shared.filter_map(|object| object.bytes).fold(WIDEST_ACCESS, |all, bytes| all | bytes);
    let fixed = kernel.objects.values().filter(|object| object.bytes.is_some());
    let is_alone = fixed.filter(|object| object.space == Space::Shared).count() == 1;
    for object in kernel.objects.values_mut() {
        let Some(bytes) = object.bytes else { continue };
        let widest = 1 << bytes.clamp(1, WIDEST_ACCESS).ilog2();
        object.align = object.align.max(match object.space {
            Space::Private => widest,
            Space::Shared if is_alone => widest,
            Space::Shared => 1 << sizes.trailing_zeros(),
            Space::Global | Space::Constant => 1,
        });
    }
}

impl Lifted {
    pub(super) fn held_at(address: Value) -> Lifted {
        Lifted { is_held: true, ..address.into() }
    }
}

impl Lifter<'_> {
    /// The value as scalars, even if it was held in memory.
    pub(super) fn released(&mut self, value: Lifted, ty: &TyData) -> Lifted {
        if value.is_held { self.load(ty, &value, Memory::plain(1)).into() } else { value }
    }

    pub(super) fn held_part(
        &mut self,
        ty: &TyData,
        whole: &Lifted,
        path: &[usize],
    ) -> Option<Lifted> {
        let (offset, part) = path.iter().try_fold((0, ty), |(start, ty), &index| {
            ty.part(index).map(|(offset, part)| (start + offset, &**part))
        })?;
        let held = Lifted::held_at(self.b.offset(whole.scalars[0], offset as i64));
        Some(if part.part(0).is_some() { held } else { self.released(held, part) })
    }

    pub(super) fn copy(
        &mut self,
        to: &Lifted,
        to_align: u64,
        from: &Lifted,
        from_align: u64,
        bytes: u64,
    ) {
        self.check_subscripts(to);
        self.check_subscripts(from);
        let bytes = self.b.constant(Type::I64, bytes);
        self.b.effect(Op::Copy { to_align, from_align }, &[to.scalars[0], from.scalars[0], bytes]);
    }

    /// Writing a bit-field reads its neighbours, so the bytes around one count as written. This
    /// covers temporaries, which have no source type to say so.
    fn count_as_padding(&mut self, mut address: Value, bytes: u64) -> Option<()> {
        let (kernel, mut start) = (&mut self.b.kernel, 0u64);
        while let Def::Result(inst) = kernel.values[address].def {
            let inst = Some(&kernel.insts[inst]).filter(|inst| inst.op == Op::Offset)?;
            (address, start) = (inst.args[0], start.wrapping_add(kernel.constant(inst.args[1])?));
        }
        let Def::Object(object) = kernel.values[address].def else { return None };
        let element = &mut kernel.objects[object].element;
        let mut range = start % element.bytes..(start % element.bytes + bytes).min(element.bytes);
        element.padding.retain(|other| {
            let is_apart = other.end < range.start || range.end < other.start;
            if !is_apart {
                range = range.start.min(other.start)..range.end.max(other.end);
            }
            is_apart
        });
        element.padding.push(range);
        element.padding.sort_by_key(|range| range.start);
        Some(())
    }

    /// Notes it if the next instruction reads or writes a bit-field of the unit at `address`.
    fn note_bit_field(&mut self, address: &Lifted, memory: Memory) {
        if let Some(bits) = memory.field_bits {
            self.bit_fields.insert(self.b.kernel.insts.next_key(), (address.scalars[0], bits));
        }
    }

    pub(super) fn alloca(
        &mut self,
        ty: &Ty,
        align: u64,
        name: &str,
        variable: Option<&Variable>,
        count: &Lifted,
    ) -> Lifted {
        let Some(count) = self.b.kernel.constant(count.scalars[0]) else {
            if self.host.is_some() {
                return self.array_of_any_length(ty, count.scalars[0]).into();
            }
            let what = "a local array whose size is not a constant";
            return self.b.value(Op::Unknown(what.into()), &count.scalars, Type::Ptr).into();
        };
        let name = match variable.map(|variable| variable.name.as_str()) {
            Some(name) if !name.is_empty() => name,
            _ if name == "retval" => "the result",
            _ => "a temporary",
        };
        let element = variable.and_then(|variable| variable.element.clone());
        let element = element.unwrap_or_else(|| ty.element());
        let address = self.b.variable(name, ty.bytes.saturating_mul(count), align, element);
        Lifted::pointer_to(address, ty)
    }

    /// Starts the life of the variable at `address` again.
    pub(super) fn forget(&mut self, address: Value) {
        if let Def::Object(object) = self.b.kernel.values[address].def {
            self.b.effect(Op::Forget(object), &[]);
        }
    }

    pub(super) fn load(&mut self, ty: &TyData, from: &Lifted, memory: Memory) -> Scalars {
        let Some(leaves) = layout(ty) else {
            return self.unknown("a load of this type".to_owned(), &[], ty).scalars;
        };
        self.check_subscripts(from);
        if memory.is_bit_field {
            self.count_as_padding(from.scalars[0], ty.bytes);
        }
        let mut scalars = Scalars::new();
        for (lane, (start, leaf, pieces)) in leaves.into_iter().enumerate() {
            let loaded: SmallVec<[(Value, u32); 2]> = (pieces.iter())
                .map(|&Piece { offset, ty }| {
                    if !memory.touches(lane) {
                        return (self.b.constant(ty, 0), ty.bits());
                    }
                    let address = self.b.offset(from.scalars[0], (start + offset) as i64);
                    self.note_bit_field(from, memory);
                    (
                        self.b.value(Op::Load(memory.access(start + offset)), &[address], ty),
                        ty.bits(),
                    )
                })
                .collect();
            match leaf.odd_width() {
                Some(bits) => scalars.extend(
                    (0..bits)
                        .step_by(64)
                        .filter_map(|low| self.gather(&loaded, low..bits.min(low + 64), Type::I64)),
                ),
                None if leaf.kind == TyKind::Int(1) => {
                    scalars.push(self.resize(loaded[0].0, Type::Bool, Sign::Unsigned));
                }
                None => scalars.push(loaded[0].0),
            }
        }
        scalars
    }

    pub(super) fn store(
        &mut self,
        ty: &TyData,
        to: &Lifted,
        mut scalars: &[Value],
        memory: Memory,
    ) {
        let Some(leaves) = layout(ty) else {
            return self.b.effect(Op::Unknown("a store of this type".into()), &[]);
        };
        self.check_subscripts(to);
        for (lane, (start, leaf, pieces)) in leaves.into_iter().enumerate() {
            let limbs;
            (limbs, scalars) =
                scalars.split_at(leaf.odd_width().map_or(1, |bits| bits.div_ceil(64)) as usize);
            for Piece { offset, ty } in pieces.into_iter().filter(|_| memory.touches(lane)) {
                let mut value = limbs[offset as usize / 8];
                if self.b.ty(value) != ty {
                    value = self.binary_const(BinaryOp::Shr(Sign::Unsigned), value, offset % 8 * 8);
                    value = self.resize(value, ty, Sign::Unsigned);
                }
                let address = self.b.offset(to.scalars[0], (start + offset) as i64);
                self.note_bit_field(to, memory);
                self.b.effect(Op::Store(memory.access(start + offset)), &[address, value]);
            }
        }
    }

    /// `atomicrmw`, which treats each lane of a vector apart, or `cmpxchg`.
    pub(super) fn atomic(
        &mut self,
        op: AtomicOp,
        negate: bool,
        atomicity: Atomicity,
        value_ty: &TyData,
        args: &[Lifted],
    ) -> Option<Lifted> {
        let ty = value_ty.lane().scalar()?;
        let (address, atomic) = (args[0].scalars[0], Op::Atomic(op, atomicity));
        self.check_subscripts(&args[0]);
        if op == AtomicOp::CompareSwap {
            let expected = args[1].scalars[0];
            let old = self.b.value(atomic, &[address, expected, args[2].scalars[0]], ty);
            let swapped = self.compare(Comparison::Eq, old, expected);
            return Some(Scalars::from_slice(&[old, swapped]).into());
        }
        let lanes = args[1].scalars.iter().zip(0..).map(|(&operand, lane)| {
            let operand = match negate {
                false => operand,
                true if ty.is_float() => {
                    self.b.value(Op::Float(FloatOp::Neg, FloatMode::default()), &[operand], ty)
                }
                true => self.binary_const(BinaryOp::Mul, operand, u64::MAX),
            };
            let address = self.b.offset(address, lane * ty.bytes() as i64);
            match self.host.is_some() && op == AtomicOp::Add && ty.is_int() {
                true => self.add_in_one_thread(address, operand),
                false => self.b.value(atomic.clone(), &[address, operand], ty),
            }
        });
        Some(lanes.collect::<Scalars>().into())
    }
}
