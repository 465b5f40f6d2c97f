//! Evaluates contract clauses on concrete launches.
//!
//! A quantifier's variable stands for a whole range of numbers at once. Where the body cannot be
//! decided so, the range is halved, down to single numbers, at which evaluation is exact. A clause
//! over billions of elements of a few runs thus takes a few steps. Every answer may be `None`,
//! "cannot tell": for an unspecified value, or when the work allowed is spent.

mod float;
mod linear;
mod memory;

use std::time::Instant;

use warpvet_ir::spec::{Bool, Int, IntOp, Span};
use warpvet_ir::{Quantity, Sign, Type};

use crate::Thread;
use crate::memory::{Layout, Placed, Window};
use linear::{Interval, Linear, Variable};

/// The most ranges that one clause may be tried on, besides one for each listed byte of the launch.
const MAX_WORK: u64 = 1 << 21;
/// Ranges between looks at the clock.
const DEADLINE_INTERVAL: u64 = 1 << 10;

#[derive(Clone, Copy)]
pub struct Operand {
    ty: Type,
    bits: u64,
    window: Window,
}

impl Operand {
    pub fn new(ty: Type, bits: u64, window: Option<Window>) -> Self {
        Operand { ty, bits, window: window.unwrap_or(Window::of(bits)) }
    }
}

/// Reads a running kernel's memory, given an object's position in the layout, an offset and a
/// width. It gives `None` for bytes that are undefined.
pub type Present<'s> = &'s mut dyn FnMut(usize, u64, u64) -> Option<u64>;

/// What a clause's names stand for.
pub struct Scope<'s> {
    pub layout: &'s Layout<'s>,
    /// `None` for a value that is undefined.
    pub operands: &'s [Option<Operand>],
    pub thread: Thread,
    /// `None` before the kernel starts.
    pub present: Option<Present<'s>>,
    pub deadline: Option<Instant>,
}

/// Whether a condition holds, and how much work it took.
pub fn evaluate(condition: &Bool, scope: Scope) -> (Option<bool>, u64) {
    let mut evaluator = Evaluator::new(scope);
    (evaluator.truth(condition), evaluator.work)
}

/// Whether a condition holds, and the values of its leading `forall`s' variables for which it does not.
pub fn evaluate_with_counterexample(condition: &Bool, scope: Scope) -> (Option<bool>, Vec<i128>) {
    let mut evaluator = Evaluator::new(scope);
    let holds = evaluator.truth(condition);
    let (mut leading, mut body) = (0, condition);
    while let Bool::Forall(_, inner) = body {
        (leading, body) = (leading + 1, inner);
    }
    evaluator.last_false.truncate(leading);
    (holds, evaluator.last_false)
}

struct Evaluator<'s> {
    scope: Scope<'s>,
    /// The numbers that each enclosing quantifier's variable stands for.
    bound: Vec<Variable>,
    work: u64,
    allowed: u64,
    /// Set when a value is unspecified for all those numbers, so that halving cannot help.
    is_unspecified: bool,
    /// The quantifiers' variables where a body was last found false.
    last_false: Vec<i128>,
}

/// Three-valued logic: `decisive` in either operand decides the result.
fn either(decisive: bool, a: Option<bool>, b: impl FnOnce() -> Option<bool>) -> Option<bool> {
    if a == Some(decisive) {
        return a;
    }
    b().filter(|&b| b == decisive || a.is_some())
}

impl<'s> Evaluator<'s> {
    fn new(scope: Scope<'s>) -> Self {
        let allowed = MAX_WORK + memory::listed_bytes(scope.layout);
        Evaluator {
            scope,
            bound: Vec::new(),
            work: 0,
            allowed,
            is_unspecified: false,
            last_false: Vec::new(),
        }
    }

    fn truth(&mut self, condition: &Bool) -> Option<bool> {
        match condition {
            Bool::Const(value) => Some(*value),
            Bool::Not(a) => self.truth(a).map(|a| !a),
            Bool::And(a, b) => either(false, self.truth(a), || self.truth(b)),
            Bool::Or(a, b) => either(true, self.truth(a), || self.truth(b)),
            Bool::Implies(a, b) => either(true, self.truth(a).map(|a| !a), || self.truth(b)),
            Bool::Compare(relation, a, b) => {
                let (a, b) = (self.int(a)?, self.int(b)?);
                a.compare(*relation, &b, &self.bound)
            }
            Bool::FloatCompare(relations, a, b) => self.compare_floats(*relations, a, b),
            Bool::Forall(span, body) => self.quantify(false, span, body),
            Bool::Exists(span, body) => self.quantify(true, span, body),
            Bool::Distinct { pointer, scalar, span } => {
                let (start, end) = (self.exact(&span.start)?, self.exact(&span.end)?);
                self.distinct(*pointer, *scalar, start..end)
            }
            Bool::Aligned { pointer, bytes } => {
                Some(self.scope.operands[*pointer]?.bits.checked_rem(*bytes)? == 0)
            }
            Bool::IsNull(pointer) => Some(self.scope.operands[*pointer]?.bits == 0),
        }
    }

    /// `forall` if the `decisive` value of the body is false, and `exists` if it is true.
    fn quantify(&mut self, decisive: bool, span: &Span, body: &Bool) -> Option<bool> {
        let limits = [self.int(&span.start)?, self.int(&span.end)?.plus(-1)?];
        let (first, last) = (limits[0].hull(&self.bound)?, limits[1].hull(&self.bound)?);
        let Some(widest) = Interval::new(first.low, last.high) else {
            return Some(!decisive);
        };
        if self.is_at_one_point() {
            return self.search(decisive, widest, body);
        }
        // An outer variable is still a range. If this one look fails, that range is halved.
        let verdict =
            self.within(Variable { range: widest, limits: Some(limits) }, |this| this.truth(body))?;
        (verdict != decisive || first.high <= last.low).then_some(verdict)
    }

    fn is_at_one_point(&self) -> bool {
        self.bound.iter().all(|variable| variable.range.is_point())
    }

    fn search(&mut self, decisive: bool, range: Interval, body: &Bool) -> Option<bool> {
        self.is_unspecified = false;
        let verdict = self.within(range, |this| this.truth(body));
        if verdict == Some(false) {
            let here: Vec<i128> =
                self.bound.iter().map(|outer| outer.range.low).chain([range.low]).collect();
            if !self.last_false.starts_with(&here) {
                self.last_false = here;
            }
        }
        if verdict.is_some() || self.is_unspecified || self.work > self.allowed {
            return verdict;
        }
        let (low, high) = range.halves()?;
        either(decisive, self.search(decisive, low, body), || self.search(decisive, high, body))
    }

    fn sum(&mut self, range: Interval, term: &Int) -> Option<i128> {
        let depth = self.bound.len();
        let total = self.within(range, |this| this.int(term)?.sum(depth, range));
        if total.is_some() || self.work > self.allowed {
            return total;
        }
        let (low, high) = range.halves()?;
        self.sum(low, term)?.checked_add(self.sum(high, term)?)
    }

    fn within<T>(
        &mut self,
        variable: impl Into<Variable>,
        evaluate: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.work += 1;
        if self.work.is_multiple_of(DEADLINE_INTERVAL)
            && self.scope.deadline.is_some_and(|deadline| Instant::now() >= deadline)
        {
            self.allowed = 0;
        }
        self.bound.push(variable.into());
        let result = evaluate(self);
        self.bound.pop();
        result
    }

    fn exact(&mut self, number: &Int) -> Option<i128> {
        self.int(number)?.exact()
    }

    fn int(&mut self, number: &Int) -> Option<Linear> {
        let value = match number {
            Int::Const(value) => *value,
            Int::Arg(arg, sign) => {
                let Operand { ty, bits, .. } = self.scope.operands[*arg]?;
                ty.interpret(bits, if ty == Type::Bool { Sign::Unsigned } else { *sign })
            }
            Int::Launch(var) => {
                let values = match var.quantity {
                    Quantity::ThreadIdx => self.scope.thread.thread,
                    Quantity::BlockIdx => self.scope.thread.block,
                    Quantity::BlockDim => self.scope.layout.launch.block,
                    Quantity::GridDim => self.scope.layout.launch.grid,
                };
                values[usize::from(var.axis)].into()
            }
            Int::Bound(depth) => {
                return Some(Linear::variable(*depth, self.bound.get(*depth)?.range));
            }
            Int::Len { pointer, stride } => {
                self.room(self.scope.operands[*pointer]?).max(0).checked_div((*stride).into())?
            }
            Int::Bytes(place) => {
                let pointer = self.start_of(place)?;
                self.room(pointer) - self.exact(&place.offset)?
            }
            Int::Load(place, scalar) => return self.load_int(place, *scalar),
            Int::Binary(op, a, b) => {
                let (a, b) = (self.int(a)?, self.int(b)?);
                self.is_unspecified |=
                    matches!(op, IntOp::Div | IntOp::Rem) && b.exact() == Some(0);
                return a.apply(*op, &b, &self.bound);
            }
            Int::If(condition, a, b) => {
                let chosen = if self.truth(condition)? { a } else { b };
                return self.int(chosen);
            }
            Int::Sum(span, term) => {
                let (start, end) = (self.exact(&span.start)?, self.exact(&span.end)?);
                match Interval::new(start, end.checked_sub(1)?) {
                    None => 0,
                    Some(_) if !self.is_at_one_point() => return None,
                    Some(range) => self.sum(range, term)?,
                }
            }
        };
        Some(Linear::from(Interval::point(value)))
    }

    /// The bytes from a pointer to the end of its object.
    fn room(&self, pointer: Operand) -> i128 {
        self.pointee(pointer).map_or(0, |(_, placed, offset)| i128::from(placed.bytes) - offset)
    }

    /// A pointer's object, by position and in full, and its offset there.
    fn pointee(&self, pointer: Operand) -> Option<(usize, &'s Placed<'s>, i128)> {
        let index = self.scope.layout.index(pointer.window)?;
        let placed = &self.scope.layout.objects[index];
        Some((index, placed, (pointer.bits.wrapping_sub(placed.base) as i64).into()))
    }
}
