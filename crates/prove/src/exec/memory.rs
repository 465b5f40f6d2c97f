//! Memory accesses: their own checks, their record in the trace, and the values that they read.
//!
//! A value is known if the object cannot have changed yet, or if the thread itself read or wrote
//! the place since it last synchronised. Both rest on the access's race check: up to the first
//! race, no other thread has interfered.

use std::rc::Rc;

use warpvet_ir::*;

use super::Exec;
use super::taint::{Origin, Taint};
use super::value::Val;
use crate::clause::stored_scalar;
use crate::path::Step;
use crate::term::{Cond, Poly, Range};
use crate::trace::{self, Clock, Stored};

const MAX_CELLS: usize = 128;
/// A constant table is read as a choice among at most this many entries.
const MAX_TABLE_CHOICES: i128 = 16;

/// A place whose value the thread knows.
#[derive(Clone)]
pub struct Cell {
    pub object: ObjectId,
    pub offset: Poly,
    pub ty: Type,
    pub value: Val,
    /// Whether the thread wrote it.
    pub stored: bool,
}

impl Cell {
    pub fn same_place(&self, other: &Cell) -> bool {
        self.object == other.object && self.ty == other.ty && self.offset == other.offset
    }
}

/// What an instruction does at one address.
#[derive(Clone)]
struct Touch {
    pointer: Value,
    bytes: Poly,
    align: u64,
    reads: bool,
    writes: bool,
    access: Option<Access>,
}

/// One of the places that a pointer may refer to.
struct Place {
    when: Cond,
    object: ObjectId,
    offset: Poly,
    /// Its index among the trace's accesses, unless this is a rehearsal.
    record: Option<usize>,
}

fn size(ty: Type) -> Poly {
    i128::from(ty.bytes()).into()
}

impl Exec<'_> {
    /// Checks and records an access. Gives its places, or `None` if they are not all known.
    fn touch(&mut self, inst: Inst, touch: &Touch) -> Option<Vec<Place>> {
        let pointer = self.used(touch.pointer).poly(self.terms);
        let happens = !self.terms.zero(touch.bytes.clone());
        let (mut places, mut understood) = (Vec::new(), true);
        for target in self.trace.inputs.resolve(self.terms, &pointer) {
            let when = self.terms.and(happens, target.when);
            if when == Cond::FALSE || when != Cond::TRUE && self.holds(!when) {
                continue;
            }
            match target.object {
                Some(object) => places.push(self.touch_object(
                    inst,
                    touch,
                    when,
                    (object, target.slot),
                    target.offset,
                )),
                None if self.terms.range(&target.offset).within(Range::new(-4096, 4096))
                    && self.check(inst, Kind::OutOfBounds, !when) => {}
                None => understood = false,
            }
        }
        if !understood {
            self.obstruct(
                inst,
                Kinds::all(),
                "the object that this pointer points into is not known",
            );
            if touch.writes {
                self.state.cells = Rc::default();
                self.changed.extend(self.task.survey.targets(self.kernel, touch.pointer));
            }
            if !self.rehearsing {
                self.trace.strays.push((inst, touch.writes));
            }
        }
        understood.then_some(places)
    }

    fn touch_object(
        &mut self,
        inst: Inst,
        touch: &Touch,
        when: Cond,
        (object, slot): (ObjectId, Option<Poly>),
        raw_offset: Poly,
    ) -> Place {
        let data = &self.kernel.objects[object];
        let offset = if self.rehearsing {
            raw_offset.clone()
        } else {
            self.check_place(inst, touch, when, (object, slot.as_ref()), &raw_offset)
        };
        if self.rehearsing
            && !self.task.unsized_objects.contains(&object)
            && self.is_checked(inst, Kind::OutOfBounds)
        {
            let last = self.buffer(object, slot.as_ref()).bytes - &touch.bytes + 1;
            let inside = self.terms.between(&Poly::ZERO, &offset, &last);
            self.demand(Check { inst, kind: Kind::OutOfBounds }, inside);
        }
        let (slot, owner) = if data.space == Space::Shared { (None, slot) } else { (slot, None) };
        let offset = self.among_members(when, slot.as_ref(), offset, &touch.bytes);
        if touch.writes {
            self.changed.extend(data.may_alias.iter().copied().chain([object]));
            self.forget_overlapping(object, &offset, &touch.bytes);
        }
        if self.rehearsing {
            return Place { when, object, offset, record: None };
        }
        let signalled = crate::survey::is_signalled(&self.kernel.insts[inst].op);
        let access = trace::Access {
            inst,
            path: self.trace.paths.extend(
                self.state.path,
                Step { fact: when, control: when, staying: when, repeats: None },
            ),
            loops: self.open_loops.clone(),
            intervals: self.state.intervals.clone(),
            clock: self.read_clock(),
            object,
            offset: offset.clone(),
            raw_offset,
            bytes: touch.bytes.clone(),
            reads: touch.reads,
            writes: touch.writes,
            atomic: touch
                .access
                .and_then(|access| access.atomicity(data.space))
                .map(|atomicity| atomicity.scope),
            asynchronous: signalled || matches!(self.kernel.insts[inst].op, Op::AsyncCopy { .. }),
            signalled,
            owner,
            value: None,
            fits: [false; 2],
            butterfly: 0,
            stored: Stored::Unknown,
            added: None,
            forwarded: false,
            is_listed: false,
            presumed_first: false,
        };
        self.trace.accesses.push(access);
        Place { when, object, offset, record: Some(self.trace.accesses.len() - 1) }
    }

    /// Checks bounds and alignment, and gives the offset as a number.
    fn check_place(
        &mut self,
        inst: Inst,
        touch: &Touch,
        when: Cond,
        (object, slot): (ObjectId, Option<&Poly>),
        raw_offset: &Poly,
    ) -> Poly {
        let known = self.buffer(object, slot);
        let offset = self.typed(raw_offset.clone(), Type::I64);
        let offset = self.number(&offset, Type::I64, Sign::Signed);
        let mut inside = [
            self.terms.at_least_zero(offset.clone()),
            self.terms.le(&(&offset + &touch.bytes), &known.bytes),
        ];
        if touch.writes && self.kernel.objects[object].space == Space::Constant {
            inside[1] = Cond::FALSE;
        }
        let [above, below] = inside.map(|claim| self.terms.implies(when, claim));
        self.check(inst, Kind::OutOfBounds, above);
        if !self.task.unsized_objects.contains(&object) {
            self.check(inst, Kind::OutOfBounds, below);
        } else if self.is_checked(inst, Kind::OutOfBounds) && !self.was_just_demanded(below) {
            // Nothing can be proved from a size that nothing states, or learned from assuming it.
            let check = Check { inst, kind: Kind::OutOfBounds };
            self.trace.obligations.push(trace::Obligation {
                check,
                path: self.state.path,
                claim: below,
                proved: None,
                hopeless: true,
            });
        }
        let aligned = self.terms.divides(touch.align.into(), &(&known.base + raw_offset));
        let aligned = self.terms.implies(when, aligned);
        self.check(inst, Kind::Misaligned, aligned);
        offset
    }

    /// Whether one of the latest checks on this path has the same claim.
    fn was_just_demanded(&self, claim: Cond) -> bool {
        let mut latest = self.trace.obligations.iter().rev().take(16);
        latest.any(|each| {
            each.claim == claim && self.trace.paths.starts_with(self.state.path, each.path)
        })
    }

    fn retain_cells(&mut self, mut keep: impl FnMut(&mut Self, &Cell) -> bool) {
        let cells = self.state.cells.clone();
        let kept: Vec<Cell> = cells.iter().filter(|cell| keep(self, cell)).cloned().collect();
        if kept.len() < cells.len() {
            self.state.cells = Rc::new(kept);
        }
    }

    fn forget_overlapping(&mut self, object: ObjectId, offset: &Poly, bytes: &Poly) {
        self.retain_cells(|this, cell| {
            if cell.object != object {
                return !this.kernel.objects[object].may_alias.contains(&cell.object);
            }
            // Offsets in a rehearsal are only congruent, so a huge gap may be none.
            let gap = this.terms.range(&(&cell.offset - offset));
            let (before, after) = (-i128::from(cell.ty.bytes()), this.terms.range(bytes).hi);
            gap.within(Range::new(-(1 << 62), before)) || gap.within(Range::new(after, 1 << 62))
        });
    }

    pub(super) fn forget_what_others_may_write(&mut self) {
        self.retain_cells(|this, cell| this.kernel.objects[cell.object].space == Space::Private);
    }

    pub(super) fn forget_contents(&mut self, written: impl Fn(ObjectId) -> bool) {
        self.retain_cells(|_, cell| !written(cell.object));
    }

    pub(super) fn forget(&mut self, object: ObjectId) {
        self.forget_contents(|other| other == object);
        if !self.rehearsing {
            self.trace.forgotten.push(trace::Forgetting {
                object,
                accesses: self.trace.accesses.len(),
                loops: self.open_loops.clone(),
            });
        }
    }

    /// Whether nothing but the thread itself can change the place without a race being reported.
    fn is_undisturbed(&self, inst: Inst, access: Access, object: ObjectId) -> bool {
        let space = self.kernel.objects[object].space;
        let race_checked = self.is_checked(inst, Kind::DataRace)
            && access.atomicity(space).is_none()
            && !self.task.waives_races
            && !self.task.survey.mapped.contains(object)
            && !self.task.survey.signalling.may_precede(inst, space);
        !self.plan.chaotic && (space == Space::Private || race_checked)
    }

    fn remember(&mut self, place: &Place, ty: Type, value: Val, stored: bool) {
        let cells = Rc::make_mut(&mut self.state.cells);
        if cells.len() == MAX_CELLS {
            cells.remove(0);
        }
        cells.push(Cell { object: place.object, offset: place.offset.clone(), ty, value, stored });
    }

    pub(super) fn load(&mut self, inst: Inst, access: Access) -> Val {
        let data = &self.kernel.insts[inst];
        let ty = self.kernel.ty(data.results[0]);
        let touch = Touch {
            pointer: data.args[0],
            bytes: size(ty),
            align: access.align,
            reads: true,
            writes: false,
            access: Some(access),
        };
        let places = self.touch(inst, &touch).unwrap_or_default();
        let mut result: Option<Val> = None;
        for place in &places {
            let mut value = self.contents(inst, access, place, ty, places.len() == 1);
            if let Some(record) = place.record.filter(|_| self.is_below_cursor(inst, place, ty)) {
                self.trace.accesses[record].is_listed = true;
            }
            if let Some(record) = place.record.filter(|_| self.plan.followed.contains(inst)) {
                value.taint =
                    value.taint.union(self.terms, &Taint::from(Origin::Load(record), Cond::TRUE));
            }
            result =
                Some(result.map_or_else(
                    || value.clone(),
                    |others| self.choose(place.when, &value, &others),
                ));
        }
        result.unwrap_or_else(|| self.arbitrary(ty))
    }

    fn is_below_cursor(&mut self, inst: Inst, place: &Place, ty: Type) -> bool {
        let survey = self.task.survey;
        let (cursors, block) = (&survey.cursors[place.object], survey.block_of[inst]);
        cursors.values.iter().any(|&cursor| {
            block.is_some_and(|block| survey.is_at_hand(self.kernel, cursor, block)) && {
                let end = self.number_of(cursor, Sign::Signed) * i128::from(cursors.element_bytes);
                let is_below =
                    self.terms.between(&Poly::ZERO, &place.offset, &(end - size(ty) + 1));
                self.holds(is_below)
            }
        })
    }

    fn contents(
        &mut self,
        inst: Inst,
        access: Access,
        place: &Place,
        ty: Type,
        certain: bool,
    ) -> Val {
        if let Some(known) = self.plan.known.get(&inst) {
            return self.typed(known.clone(), ty);
        }
        let object = &self.kernel.objects[place.object];
        let undisturbed = self.is_undisturbed(inst, access, place.object);
        self.indexes_private_array |= object.space == Space::Private
            && ty.is_int()
            && place.offset.as_constant().is_none()
            && self.task.survey.matters.contains(self.kernel.insts[inst].results[0]);
        let known = self.state.cells.iter().find(|cell| {
            cell.object == place.object && cell.ty == ty && cell.offset == place.offset
        });
        if let Some(cell) = known.filter(|_| undisturbed) {
            place
                .record
                .into_iter()
                .for_each(|record| self.trace.accesses[record].forwarded = cell.stored);
            return cell.value.clone();
        }
        if undisturbed && let Some(bytes) = self.task.survey.table(self.kernel, place.object, inst)
        {
            return self.table_entry(bytes, &place.offset, ty);
        }
        let constant = !self.plan.chaotic && !self.task.survey.writes.contains(place.object);
        let unchanged = constant || undisturbed && !self.changed.contains(place.object);
        let matters = self.task.survey.matters.contains(self.kernel.insts[inst].results[0]);
        let presumed = !unchanged
            && undisturbed
            && matters
            && !self.plan.distrusted.contains(inst)
            && (self.terms.describes(place.object)
                || ty == Type::Ptr
                || self.task.survey.has_ensures);
        match &object.initial {
            Initial::Bytes(bytes) if constant => return self.table_entry(bytes, &place.offset, ty),
            Initial::Input if unchanged || presumed => {
                place
                    .record
                    .into_iter()
                    .for_each(|record| self.trace.accesses[record].presumed_first = presumed);
                if let Some(pointer) = self.input_pointer(place.object, &place.offset, ty) {
                    return pointer;
                }
                let value = self.terms.input(
                    place.object,
                    stored_scalar(self.kernel, place.object, ty),
                    place.offset.clone(),
                );
                self.terms.mark_read(&value);
                let value =
                    if matters && ty.is_int() { self.with_stated_range(value) } else { value };
                return self.typed(value, ty);
            }
            _ => {}
        }
        if !undisturbed {
            let value = self.arbitrary(ty);
            return self.within_totals(place.object, ty, value);
        }
        // Threads of a block that are here at once see the same value at the same place.
        let together = object.space != Space::Private
            && self.task.checks_meetings
            && !self.plan.stragglers.may_run(self.task, inst);
        let scope = if together { self.block_scope() } else { self.thread_scope() };
        let args: Vec<Poly> =
            scope.into_iter().map(Poly::from).chain([place.offset.clone()]).collect();
        let is_own =
            certain && matters && object.initial == Initial::Unset && object.space != Space::Global;
        let written = is_own
            .then(|| self.written_contents(inst, place.object, &place.offset, ty, &args))
            .flatten();
        let value = written.unwrap_or_else(|| {
            let value = self.function_of(ty, args);
            self.within_totals(place.object, ty, value)
        });
        let value = self.among_private_cells(place.object, &place.offset, ty, value);
        if certain && matters {
            self.remember(place, ty, value.clone(), false);
        }
        value
    }

    fn table_entry(&mut self, bytes: &[u8], offset: &Poly, ty: Type) -> Val {
        let sign = if ty.is_int() && ty.bits() >= 32 { Sign::Signed } else { Sign::Unsigned };
        let entry = |at: i128| {
            let byte = |index| {
                usize::try_from(at + index)
                    .ok()
                    .and_then(|index| bytes.get(index))
                    .map_or(0, |&byte| u64::from(byte))
            };
            ty.interpret(
                (0..ty.bytes().into()).fold(0, |bits, index| bits | byte(index) << (8 * index)),
                sign,
            )
        };
        let (range, stride) = (self.terms.range(offset), offset.content().max(1));
        // Outside the table a read is either reported or arbitrary.
        if !range.within(Range::new(0, bytes.len() as i128 - i128::from(ty.bytes()))) {
            let inside = self
                .terms
                .within(offset, Range::new(0, bytes.len() as i128 - i128::from(ty.bytes())));
            if !self.holds(inside) {
                return self.function_of(ty, vec![offset.clone()]);
            }
        }
        let first = range.lo.max(0) + (offset.constant_term() - range.lo.max(0)).rem_euclid(stride);
        let places: Vec<i128> = (first
            ..=range.hi.min(bytes.len() as i128 - i128::from(ty.bytes())))
            .step_by(stride as usize)
            .collect();
        let value = if places.len() as i128 <= MAX_TABLE_CHOICES && ty.is_int() {
            let last = places.last().map_or(0, |&at| entry(at));
            places.iter().rev().skip(1).fold(last.into(), |others, &at| {
                let here = self.terms.le(offset, &at.into());
                self.terms.ite(here, &entry(at).into(), &others)
            })
        } else {
            let values = places
                .iter()
                .map(|&at| Range::point(entry(at)))
                .reduce(Range::hull)
                .unwrap_or(Range::point(0));
            let function = self.terms.function(values);
            self.terms.apply(function, vec![offset.clone()])
        };
        self.typed(value, ty)
    }

    pub(super) fn store(&mut self, inst: Inst, access: Access) {
        let args = &self.kernel.insts[inst].args;
        let (ty, value) = (self.kernel.ty(args[1]), self.used(args[1]));
        let touch = Touch {
            pointer: args[0],
            bytes: size(ty),
            align: access.align,
            reads: false,
            writes: true,
            access: Some(access),
        };
        let places = self.touch(inst, &touch).unwrap_or_default();
        for record in places.iter().filter_map(|place| place.record) {
            let poly = value.poly(self.terms);
            self.trace.accesses[record].butterfly = self.butterflies.symmetry(&poly);
            self.trace.accesses[record].value = Some(poly);
            self.trace.accesses[record].fits =
                [Sign::Signed, Sign::Unsigned].map(|sign| value.fits(sign));
            self.trace.accesses[record].stored =
                self.describe_store(self.trace.accesses[record].object, args[1], &value);
            self.note_sum(record, args[1]);
        }
        if let [place] = &places[..]
            && self.is_undisturbed(inst, access, place.object)
            && (self.task.survey.matters.contains(args[1])
                || self.kernel.objects[place.object].initial == Initial::Unset)
        {
            self.remember(place, ty, Val { taint: Taint::default(), ..value }, true);
        }
    }

    pub(super) fn atomic(&mut self, inst: Inst, op: AtomicOp, atomicity: Atomicity) {
        let args = &self.kernel.insts[inst].args;
        for &operand in &args[1..] {
            self.used(operand);
        }
        let ty = self.kernel.ty(args[1]);
        let access = Access { atomic: Some(atomicity), ..Access::plain(ty.bytes()) };
        let touch = Touch {
            pointer: args[0],
            bytes: size(ty),
            align: access.align,
            reads: true,
            writes: true,
            access: Some(access),
        };
        for place in self.touch(inst, &touch).unwrap_or_default() {
            let Some(record) = place.record else { continue };
            match op {
                AtomicOp::Add => self.note_addition(record, args[1], 1),
                AtomicOp::Min(_) | AtomicOp::Max(_) | AtomicOp::Swap => {
                    let operand = self.get(args[1]);
                    self.trace.accesses[record].stored =
                        self.describe_store(place.object, args[1], &operand);
                }
                _ => {}
            }
        }
    }

    fn touch_bytes(&mut self, inst: Inst, pointer: Value, bytes: Poly, align: u64, writes: bool) {
        self.touch(inst, &Touch { pointer, bytes, align, reads: !writes, writes, access: None });
    }

    fn byte_count(&mut self, value: Value) -> Poly {
        self.used(value);
        self.number_of(value, Sign::Unsigned)
    }

    pub(super) fn copy(&mut self, inst: Inst, to_align: u64, from_align: u64) {
        let args = &self.kernel.insts[inst].args;
        let bytes = self.byte_count(args[2]);
        self.touch_bytes(inst, args[1], bytes.clone(), from_align, false);
        self.touch_bytes(inst, args[0], bytes, to_align, true);
    }

    /// A copy of which only one end is checked.
    pub(super) fn copy_one_end(&mut self, inst: Inst, writes: bool) {
        let args = &self.kernel.insts[inst].args;
        let bytes = self.byte_count(args[1]);
        self.touch_bytes(inst, args[0], bytes, 16, writes);
    }

    pub(super) fn fill(&mut self, inst: Inst, align: u64) {
        let args = &self.kernel.insts[inst].args;
        let is_zero = self.used(args[1]).poly(self.terms).is_zero();
        let (bytes, first) = (self.byte_count(args[2]), self.trace.accesses.len());
        self.touch_bytes(inst, args[0], bytes, align, true);
        self.trace.accesses[first..]
            .iter_mut()
            .filter(|_| is_zero)
            .for_each(|access| access.stored = Stored::Zeros);
    }

    pub(super) fn copy_asynchronously(&mut self, inst: Inst, bytes: u64) {
        let args = &self.kernel.insts[inst].args;
        let (read, written) = (self.byte_count(args[2]), Poly::from(i128::from(bytes)));
        let fits = self.terms.le(&read, &written);
        self.check(inst, Kind::OutOfBounds, fits);
        self.touch_bytes(inst, args[1], read, bytes, false);
        self.touch_bytes(inst, args[0], written, bytes, true);
    }

    fn read_clock(&mut self) -> Clock {
        let clock = self.clock.clone();
        let Ok([shared, global, committed, completed, published]) = <[Val; 5]>::try_from(clock)
        else {
            return Clock::default();
        };
        let mut number = |val: Val| self.number(&val, Type::I64, Sign::Signed);
        Clock {
            barriers: [number(shared), number(global)],
            committed: number(committed),
            completed: number(completed),
            published: number(published),
        }
    }

    pub(super) fn update_clock(&mut self, update: impl FnOnce(&mut Clock)) {
        if !self.clock.is_empty() {
            let mut clock = self.read_clock();
            update(&mut clock);
            let [shared, global] = clock.barriers;
            // No thread lives to count to 2^63.
            self.clock = [shared, global, clock.committed, clock.completed, clock.published]
                .map(|count| Val::exact(count, Sign::Signed))
                .into();
        }
    }
}
