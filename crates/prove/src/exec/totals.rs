//! Bounds the integers in an object that the kernel first writes and then adds to: a histogram.
//!
//! Each value there is one that was stored outright, plus a chain of additions. No execution of an
//! addition is in a chain twice, whatever the order, so their count bounds it. One execution of
//! the kernel finds the bounds, and the next uses them.

use std::collections::BTreeMap;

use warpvet_ir::*;

use super::Exec;
use super::contents::is_whole;
use super::value::{Val, window};
use crate::Task;
use crate::term::{Range, Terms};
use crate::threads::initialization;
use crate::trace::{Access, Stored, Trace};

/// For an object, the type of all its accesses and the range of the numbers that they read.
pub type Totals = BTreeMap<ObjectId, (Type, Range)>;

/// With more reads than this, it would take too long to show that each finds its place written.
const MAX_READS: usize = 200;

pub fn totals(task: &Task, terms: &mut Terms, trace: &Trace) -> Totals {
    let is_followed = trace.unknown.is_empty() && trace.strays.is_empty() && !terms.is_spent();
    let objects = task.kernel.objects.keys().filter(|_| is_followed);
    objects.filter_map(|id| Some((id, total(task, terms, trace, id)?))).collect()
}

fn total(task: &Task, terms: &mut Terms, trace: &Trace, id: ObjectId) -> Option<(Type, Range)> {
    let object = &task.kernel.objects[id];
    let own = || trace.accesses.iter().enumerate().filter(|(_, access)| access.object == id);
    let reads = Vec::from_iter(own().filter(|(_, access)| access.reads).map(|each| each.0));
    let first = &task.kernel.insts[trace.accesses[*reads.first()?].inst];
    let ty = task.kernel.ty(*first.results.first()?);
    let is_plain = ty.is_int()
        && object.may_alias.is_empty()
        && object.element.padding.is_empty()
        && object.holder.is_none()
        && !task.survey.mapped.contains(id)
        && own().any(|(_, access)| access.added.is_some() || access.atomic.is_some());
    (is_plain && reads.len() <= MAX_READS).then_some(())?;
    let (size, mut stored, mut added) = (i128::from(ty.bytes()), None::<Range>, Range::point(0));
    for (_, access) in own() {
        let is_element = access.bytes == size.into()
            || access.stored == Stored::Zeros && is_whole(&access.bytes, size);
        (is_element && is_whole(&access.offset, size)).then_some(())?;
        let range = match (access.added, &access.stored) {
            (Some(addend), _) => {
                added = added + addend * Range::new(0, executions(task, terms, trace, access)?);
                continue;
            }
            (_, Stored::Zeros) => Range::point(0),
            (_, Stored::Number(number, range)) if !terms.has_base(number) => *range,
            (_, Stored::Moved) => continue,
            _ if access.writes => return None,
            _ => continue,
        };
        stored = Some(stored.map_or(range, |others| others.hull(range)));
    }
    let (range, sign) = (stored? + added, crate::clause::stored_scalar(task.kernel, id, ty).sign);
    (!range.is_empty()
        && range.within(window(ty, sign))
        && reads.into_iter().all(|read| initialization::is_covered(task, terms, trace, read)))
    .then_some((ty, range))
}

/// How often, at most, an access is made to one copy of its object.
fn executions(task: &Task, terms: &Terms, trace: &Trace, access: &Access) -> Option<i128> {
    let inputs = &trace.inputs;
    let threads = terms.range(&inputs.threads()).hi.min(task.device.max_threads.into());
    let mut factors = match task.kernel.objects[access.object].space {
        Space::Private => vec![],
        Space::Shared => vec![threads],
        _ => inputs.grid_dim.iter().map(|size| terms.range(size).hi).chain([threads]).collect(),
    };
    let rounds = |&index: &usize| terms.atom_range(trace.loops[index].counter).count();
    factors.extend(access.loops.iter().map(rounds));
    factors.into_iter().try_fold(1, i128::checked_mul).filter(|&count| count < 1 << 62)
}

impl Exec<'_> {
    /// Notes a store of `value`, if that is something read from the same object, plus or minus.
    pub(super) fn note_sum(&mut self, access: usize, value: Value) {
        let (kernel, object) = (self.kernel, self.trace.accesses[access].object);
        let is_held = |value| {
            matches!(kernel.definition(value), Some((Op::Load(_), &[from]))
                if self.task.survey.targets(kernel, from) == [object])
        };
        match kernel.definition(value) {
            Some((Op::Binary(BinaryOp::Add), &[a, b])) if is_held(a) || is_held(b) => {
                self.note_addition(access, if is_held(a) { b } else { a }, 1)
            }
            Some((Op::Binary(BinaryOp::Sub), &[a, b])) if is_held(a) => {
                self.note_addition(access, b, -1)
            }
            _ => {}
        }
    }

    pub(super) fn note_addition(&mut self, access: usize, addend: Value, sign: i128) {
        if !self.kernel.ty(addend).is_int() || !self.task.survey.matters.contains(addend) {
            return;
        }
        self.trace.could_track_contents = true;
        if self.plan.tracks_contents {
            let number = self.number_of(addend, Sign::Signed);
            let range = self.tight_range(&number);
            self.trace.accesses[access].added =
                range.is_finite().then(|| range * Range::point(sign));
        }
    }

    /// `value`, an unknown that was read from `object`, in the range that the plan has for that.
    pub(super) fn within_totals(&mut self, object: ObjectId, ty: Type, value: Val) -> Val {
        let known = self.plan.totals.get(&object).filter(|known| known.0 == ty);
        let (Some(&(_, range)), Some(atom)) = (known, value.poly(self.terms).as_atom()) else {
            return value;
        };
        let (function, args) = (self.terms.function(range), self.terms.node(atom).args.clone());
        Val::exact(self.terms.apply(function, args), self.stored_sign(object, ty))
    }
}
