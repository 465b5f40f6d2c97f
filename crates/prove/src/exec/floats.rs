//! Records where values come from, for the [float analysis](crate::floats).

use warpvet_ir::*;

use super::Exec;
use super::value::{Form, Val};
use crate::floats::record::{Event, EventId, Executed, Source, What};
use crate::path::Path;
use crate::term::Cond;

/// Whether an operation computes a float, or may move the bits of one.
fn concerns_floats(op: &Op) -> bool {
    use BinaryOp::{And, Or, Shl, Shr};
    match op {
        Op::Binary(op) => matches!(op, And | Or | Shl | Shr(_)),
        Op::Launch(_) | Op::Unary(_) | Op::Compare(_) | Op::Offset => false,
        _ => true,
    }
}

impl Exec<'_> {
    fn records(&self) -> bool {
        self.task.survey.checks_floats && !self.rehearsing
    }

    fn record(&mut self, path: Path, what: What) -> EventId {
        self.trace.events.push(Event { what, path, scope: self.float_scope });
        self.trace.events.len() - 1
    }

    /// Records an instruction that has just run, and made the accesses from `first_access` on.
    pub(super) fn record_instruction(&mut self, inst: Inst, first_access: usize) {
        let InstData { op, args, results, .. } = &self.kernel.insts[inst];
        if !self.records() || !concerns_floats(op) {
            return;
        }
        let number = match *op {
            Op::Cast(CastOp::IntToFloat(sign, _)) => Some(self.number_of(args[0], sign)),
            Op::Warp(WarpOp::Shuffle) => Some(self.number_of(args[2], Sign::Unsigned)),
            Op::Cast(CastOp::FloatToInt(sign, _)) => {
                self.bound_conversion(inst, sign);
                None
            }
            _ => None,
        };
        let result = results.first().and_then(|&result| self.values[result].as_ref());
        let (mut cond, mut poly) = (Cond::TRUE, None);
        match result.map(|val| &val.form) {
            Some(Form::Bool(own)) => cond = *own,
            Some(Form::Bits { poly: own, .. }) => poly = Some(own.clone()),
            None => {}
        }
        if *op == Op::Select {
            cond = self.get(args[0]).cond();
        }
        let args = args.iter().map(|&arg| self.source_of(arg)).collect();
        let accesses = first_access..self.trace.accesses.len();
        let executed = Executed { inst, args, cond, poly, number, accesses };
        let event = self.record(self.state.path, What::Executed(executed));
        for &result in results {
            self.values[result].iter_mut().for_each(|val| val.source = Source::Event(event));
        }
    }

    pub(super) fn source_of(&self, value: Value) -> Source {
        match &self.values[value] {
            _ if self.kernel.values[value].def.is_leaf() => Source::Leaf(value),
            Some(val) => val.source,
            None => Source::Unknown,
        }
    }

    /// Assumes what an earlier execution's float analysis found of a conversion's result.
    fn bound_conversion(&mut self, inst: Inst, sign: Sign) {
        let Some(bounds) = self.plan.conversions.get(&inst) else { return };
        let number = self.number_of(self.kernel.insts[inst].results[0], sign);
        let mut facts: Vec<Cond> =
            bounds.lower.iter().map(|bound| self.terms.le(bound, &number)).collect();
        facts.extend(bounds.upper.iter().map(|bound| self.terms.le(&number, bound)));
        facts.into_iter().for_each(|fact| self.assume(fact));
    }

    /// The source of a value that is one of `values`, as the paths from `prefix` were `taken`.
    pub(super) fn record_merge(
        &mut self,
        prefix: Path,
        taken: &[Cond],
        values: &[Option<&Val>],
    ) -> Source {
        let cases = taken.iter().zip(values);
        let cases: Vec<_> = cases.filter_map(|(&when, val)| Some((when, (*val)?.source))).collect();
        match cases.first() {
            Some(&(_, only)) if cases.iter().all(|case| case.1 == only) => only,
            Some(_) if self.records() => Source::Event(self.record(prefix, What::Choice(cases))),
            _ => Source::Unknown,
        }
    }

    /// Opens a summarised loop, whose header has these values after it was entered with `first`.
    pub(super) fn record_entry(&mut self, index: usize, first: &[Val], values: &mut [Val]) {
        if self.records() {
            let path = self.state.path;
            self.float_scope = self.record(path, What::Loop { index, end: 0 });
            for (first, value) in first.iter().zip(values) {
                let carried = What::Carried { entry: first.source, back: None };
                value.source = Source::Event(self.record(path, carried));
            }
        }
    }

    /// Closes the innermost summarised loop, whose back edge passes these values.
    pub(super) fn record_repeat(&mut self, values: Option<&[Val]>) {
        if !self.records() {
            return;
        }
        let (scope, events) = (self.float_scope, &mut self.trace.events);
        for (event, value) in events[scope + 1..].iter_mut().zip(values.unwrap_or_default()) {
            if let What::Carried { back, .. } = &mut event.what {
                *back = Some(value.source);
            }
        }
        let length = events.len();
        if let What::Loop { end, .. } = &mut events[scope].what {
            *end = length;
        }
        self.float_scope = events[scope].scope;
    }

    /// The source of a value once a thread has left the loop that was closed last, along `path`.
    pub(super) fn record_exit(&mut self, path: Path, source: Source) -> Source {
        match source {
            Source::Event(event) if self.records() && !self.is_open(event) => {
                Source::Event(self.record(path, What::Last(source)))
            }
            other => other,
        }
    }

    /// Whether every loop around an event is still being executed.
    fn is_open(&self, event: EventId) -> bool {
        let scope = self.trace.events[event].scope;
        matches!(self.trace.events[scope].what, What::Loop { end: 0, .. })
    }
}
