//! Chooses the variables to promote, and cuts them into slices.

use std::ops::Range;

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::Guess;
use super::accesses::{Accesses, Region};
use crate::transform::address::Address;
use crate::{Element, Initial, Kernel, Object, ObjectId, Op, Scalar, Space, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct SliceId(u32);
entity_impl!(SliceId, "slice");

/// Bytes of a variable that every write covers wholly or not at all.
#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub start: u64,
    pub ty: Type,
    pub is_padding: bool,
}

impl Slice {
    pub fn end(self) -> u64 {
        self.start + self.ty.bytes()
    }
}

pub(super) struct Layout {
    pub slices: PrimaryMap<SliceId, Slice>,
    /// The slices of each promoted variable, by offset. Bytes that nothing reads have none.
    variables: SecondaryMap<ObjectId, Option<Range<usize>>>,
}

impl Layout {
    pub fn new(kernel: &Kernel, guess: Guess) -> Self {
        let mut layout = Layout { slices: PrimaryMap::new(), variables: SecondaryMap::new() };
        let (mut usages, escaped) = survey(kernel);
        for (id, usage) in
            usages.iter_mut().filter(|(id, usage)| usage.is_accessed && !escaped.contains(*id))
        {
            if let Some(slices) = usage.slices(&kernel.objects[id], guess) {
                let first = layout.slices.len();
                slices.into_iter().for_each(|slice| _ = layout.slices.push(slice));
                layout.variables[id] = Some(first..layout.slices.len());
            }
        }
        layout
    }

    pub fn is_empty(&self) -> bool {
        self.variables.is_empty()
    }

    /// Leaves out the accesses to objects that stay in memory.
    pub fn promoted(&self, accesses: Accesses) -> Accesses {
        let is_promoted = |region: &Region| self.variables[region.object].is_some();
        Accesses {
            read: accesses.read.filter(is_promoted),
            write: accesses.write.filter(is_promoted),
        }
    }

    pub fn overlapping(&self, region: Region) -> impl Iterator<Item = SliceId> + use<> {
        let ids = self.variables[region.object].clone().unwrap_or_default();
        let slices = &self.slices.values().as_slice()[ids.clone()];
        let first = slices.partition_point(|slice| slice.end() <= region.start);
        let end = slices.partition_point(|slice| slice.start < region.end);
        (ids.start + first..ids.start + end).map(SliceId::new)
    }
}

/// A scalar that is loaded or stored at an offset.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Field {
    start: u64,
    ty: Type,
    is_stored: bool,
}

impl Field {
    fn range(self) -> Range<u64> {
        self.start..self.start + self.ty.bytes()
    }
}

#[derive(Clone, Default)]
struct Usage {
    is_accessed: bool,
    fields: SmallVec<[Field; 2]>,
    /// The bytes that are copied in or out.
    copied: Vec<Range<u64>>,
    filled: Vec<Range<u64>>,
    /// Copies to or from other variables: the bytes here, and the bytes there.
    twins: Vec<(Range<u64>, Region)>,
}

/// How each variable is used, and which of them must stay in memory.
fn survey(kernel: &Kernel) -> (SecondaryMap<ObjectId, Usage>, EntitySet<ObjectId>) {
    let mut usages: SecondaryMap<ObjectId, Usage> = SecondaryMap::new();
    let mut escaped = EntitySet::new();
    let mut fields = Vec::new();
    let is_variable = |region: &Region| {
        let object = &kernel.objects[region.object];
        object.space == Space::Private && object.initial == Initial::Unset
    };
    let mut escape = |value| escaped.extend(Address::of(kernel, value).map(|at| at.object));
    kernel.blocks.values().flat_map(|block| block.terminator.args()).for_each(&mut escape);
    kernel.requires.iter().flat_map(|clause| clause.args.iter().copied()).for_each(&mut escape);
    for inst in kernel.placed_insts().map(|inst| &kernel.insts[inst]) {
        if inst.op == Op::Offset && Address::of(kernel, inst.results[0]).is_some() {
            continue;
        }
        let accesses = Accesses::of(kernel, inst);
        let unexplained =
            inst.args.iter().enumerate().filter(|&(i, _)| !accesses.explain(&inst.op, i));
        unexplained.for_each(|(_, &arg)| escape(arg));
        let (read, write) = (accesses.read.filter(is_variable), accesses.write.filter(is_variable));
        for (region, twin) in [(read, write), (write, read)] {
            let Some(region @ Region { object, start, .. }) = region else { continue };
            let usage = &mut usages[object];
            usage.is_accessed = true;
            let field =
                |value, is_stored| (object, Field { start, ty: kernel.ty(value), is_stored });
            match inst.op {
                Op::Load(_) => fields.push(field(inst.results[0], false)),
                Op::Store(_) => fields.push(field(inst.args[1], true)),
                Op::Fill { .. } => usage.filled.push(region.range()),
                Op::Copy { .. } => usage.copied.push(region.range()),
                _ => {}
            }
            usage.twins.extend(twin.map(|twin| (region.range(), twin)));
        }
    }
    // A copy of a variable has the fields of the original, and the other way round.
    let mut seen = FxHashSet::default();
    while let Some((object, field)) = fields.pop() {
        let usage = &mut usages[object];
        if usage.twins.is_empty() {
            usage.fields.push(field);
        } else if seen.insert((object, field)) {
            usage.fields.push(field);
            let twins = usage.twins.iter().filter(|(here, _)| encloses(here, &field.range()));
            fields.extend(twins.map(|(here, there)| {
                (there.object, Field { start: field.start - here.start + there.start, ..field })
            }));
        }
    }
    (usages, escaped)
}

impl Usage {
    /// `None` if the variable is to stay in memory.
    fn slices(&mut self, object: &Object, guess: Guess) -> Option<SmallVec<[Slice; 2]>> {
        self.fields.sort_unstable();
        self.fields.dedup();
        let loaded =
            || self.fields.iter().filter(|field| !field.is_stored).map(|field| field.range());
        let needed = union(loaded().chain(self.copied.iter().cloned()).collect());
        let cuts = self.cuts(&object.element, &needed);
        let is_cut = |field: &Field| {
            let next = cuts.get(cuts.partition_point(|&cut| cut <= field.start));
            next.is_some_and(|&cut| cut < field.range().end)
        };
        // Halves of a pointer would lose its object.
        let holds_pointer =
            |field: &Field| field.ty == Type::Ptr && (field.is_stored || !self.copied.is_empty());
        if self.fields.iter().any(|field| holds_pointer(field) && is_cut(field)) {
            return None;
        }
        let mut slices = SmallVec::new();
        for Range { mut start, end } in needed {
            while start < end {
                let limit = cuts
                    .get(cuts.partition_point(|&cut| cut <= start))
                    .map_or(end, |&cut| cut.min(end));
                let is_padding = is_padding(&object.element, start);
                let ty = match self.type_at(&object.element, start..limit) {
                    Some(ty) => ty,
                    None if is_padding || guess == Guess::IfNeeded => {
                        let align = 1 << (start | object.align).trailing_zeros().min(3);
                        widest_integer((limit - start).min(align))
                    }
                    None => return None,
                };
                slices.push(Slice { start, ty, is_padding });
                start += ty.bytes();
            }
        }
        Some(slices)
    }

    /// The offsets that no slice may straddle, in order. A load cuts too, unless a wider load
    /// would then have to put the pieces together again.
    fn cuts(&self, element: &Element, needed: &[Range<u64>]) -> SmallVec<[u64; 8]> {
        let mut cuts = SmallVec::new();
        let bulk = self.copied.iter().chain(&self.filled);
        cuts.extend(bulk.flat_map(|range| [range.start, range.end]));
        for field in &self.fields {
            let ends = [field.start, field.range().end].into_iter();
            cuts.extend(ends.filter(|&offset| {
                let is_whole = |other: &Field| !other.is_stored || other.ty == Type::Ptr;
                field.is_stored
                    || !self
                        .fields_over(offset)
                        .any(|other| other.start < offset && is_whole(other))
            }));
        }
        if !element.padding.is_empty() {
            let changes =
                |&offset: &u64| is_padding(element, offset - 1) != is_padding(element, offset);
            cuts.extend(needed.iter().flat_map(|range| range.start + 1..range.end).filter(changes));
        }
        cuts.sort_unstable();
        cuts.dedup();
        cuts
    }

    /// The fields that hold the byte at `offset`.
    fn fields_over(&self, offset: u64) -> impl Iterator<Item = &Field> {
        let first = self.fields.partition_point(|field| field.start + Type::I64.bytes() <= offset);
        let near = self.fields[first..].iter().take_while(move |field| field.start <= offset);
        near.filter(move |field| field.range().contains(&offset))
    }

    /// The type of the slice with which `room` begins, if the accesses or the element tell it.
    fn type_at(&self, element: &Element, room: Range<u64>) -> Option<Type> {
        let fitting = self.fields_over(room.start).filter(|field| encloses(&room, &field.range()));
        let declared = element.scalar.ty;
        let rank = |ty: &Type| (ty.bytes(), *ty == Type::Ptr, *ty == declared);
        let is_declared = (element.scalar != Scalar::BYTE || element.bytes == 1)
            && declared != Type::Bool
            && room.start.is_multiple_of(declared.bytes())
            && declared.bytes() <= room.end - room.start;
        let rest_of_field =
            self.fields_over(room.start).map(|field| field.range().end.min(room.end)).max();
        (fitting.map(|field| field.ty).max_by_key(rank))
            .or(is_declared.then_some(declared))
            .or(rest_of_field.map(|end| widest_integer(end - room.start)))
    }
}

fn is_padding(element: &Element, offset: u64) -> bool {
    element.padding.iter().any(|range| range.contains(&(offset % element.bytes)))
}

fn widest_integer(bytes: u64) -> Type {
    [Type::I64, Type::I32, Type::I16].into_iter().find(|ty| ty.bytes() <= bytes).unwrap_or(Type::I8)
}

fn encloses(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// The same bytes as ranges that are in order and do not overlap.
fn union(mut ranges: SmallVec<[Range<u64>; 2]>) -> SmallVec<[Range<u64>; 2]> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    ranges
}
