//! Finds weak, round limits on the float inputs that the contract leaves unbounded.
//!
//! Tight limits show how much can be proved at all. They are then loosened for as long as no more
//! checks come open. No limit may decide one of the kernel's own comparisons.

use std::collections::{BTreeMap, BTreeSet};

use warpvet_ir::*;

use super::graph::{Def, Node, NodeId};
use super::solve::{Input, Solver};
use super::span::Span;

/// The magnitudes that are tried below the powers of ten.
const SMALL: [f64; 8] = [0.999, 1.0, 2.0, 5.0, 10.0, 20.0, 40.0, 80.0];
/// The least magnitudes that are tried for an input that must not be near zero, tightest first.
const GAPS: [f64; 3] = [1e-3, 1e-6, 1e-12];
/// The limit on inputs that lead to an overflow check that no limit proves.
const MODEST: f64 = 1e4;
/// With more inputs, all get one limit.
const MAX_SEPARATE: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub struct Limit {
    pub ty: Type,
    pub least: f64,
    pub most: f64,
    pub may_be_negative: bool,
    /// In a buffer of mixed structs, a bit for each field that it applies to, counted in floats.
    pub fields: Option<u64>,
}

impl Limit {
    fn span(self) -> Span {
        // A clause's constants are rounded, so the limits that it states may be a little wider.
        let sizes = Span::between(self.least * (1.0 - 1e-7), self.most * (1.0 + 1e-7));
        let sizes = sizes.representable(self.ty);
        if self.may_be_negative { sizes.mirrored() } else { sizes }
    }

    pub fn is_vacuous(self) -> bool {
        Span::finite(self.ty).within(self.span())
    }
}

pub type Limits = BTreeMap<Input, Limit>;

struct Trials<'s, 'a> {
    solver: &'s mut Solver<'a>,
    limits: Limits,
    /// The outcomes of comparisons that must stay possible.
    outcomes: BTreeSet<(Inst, bool)>,
    /// The number of checks that are open under the limits.
    open: usize,
    ladder: Vec<f64>,
}

impl<'a> Solver<'a> {
    /// The number of checks that stay open under the tightest limits.
    pub fn least_open(&mut self, signs: bool) -> usize {
        Trials::tightest(self, signs).open
    }

    /// With `signs`, an input may also be kept positive, or away from zero.
    pub fn limits(&mut self, signs: bool) -> Limits {
        let mut trials = Trials::tightest(self, signs);
        trials.loosen();
        trials.limits.retain(|_, limit| !limit.is_vacuous());
        trials.limits
    }

    fn outcomes(&self) -> BTreeSet<(Inst, bool)> {
        let mut outcomes = BTreeSet::new();
        for test in self.graph.tests.values().flatten() {
            let ([a, b], ty) =
                (test.sides.map(|side| self.spans[side]), self.graph.nodes[test.sides[0]].ty);
            let inst = self.trace.events[test.event].executed().map(|executed| executed.inst);
            for (holds, relations) in [(true, test.relations), (false, !test.relations)] {
                let is_possible = !a.related(relations, b, ty).is_empty();
                outcomes.extend(inst.filter(|_| is_possible).map(|inst| (inst, holds)));
            }
        }
        outcomes
    }

    fn field_bit(&self, id: NodeId) -> Option<u64> {
        let Node { def: Def::First(object, offset), ty, .. } = &self.graph.nodes[id] else {
            return None;
        };
        let element = &self.task.kernel.objects[*object].element;
        let is_mixed = element.scalar.ty != *ty && element.bytes.is_multiple_of(ty.bytes());
        let field = self.field(*object, offset.as_ref()?, *ty).filter(|_| is_mixed)?;
        1u64.checked_shl((field / ty.bytes()) as u32)
    }

    /// The inputs that open checks of these kinds depend on, and their nodes.
    fn inputs_behind(&self, kinds: Kinds) -> Vec<(Input, NodeId)> {
        let is_open = |&id: &NodeId| self.open(id).any(|check| kinds.contains(check.kind));
        let nodes = self.ancestors(self.graph.checked.iter().copied().filter(is_open).collect());
        let input = |id: NodeId| match self.graph.nodes[id].def {
            Def::Param(param) => Some((Input::Param(param), id)),
            Def::First(object, _) => Some((Input::Buffer(object), id)),
            _ => None,
        };
        nodes.into_iter().filter_map(input).collect()
    }
}

impl<'s, 'a> Trials<'s, 'a> {
    fn tightest(solver: &'s mut Solver<'a>, signs: bool) -> Self {
        let mut limits = Limits::new();
        for (input, id) in solver.inputs_behind(Kind::nonfinite() | Kind::Conversion) {
            let (ty, fields) = (solver.graph.nodes[id].ty, solver.field_bit(id));
            if let Some(known) = limits.get_mut(&input) {
                known.fields = known.fields.zip(fields).map(|(known, new)| known | new);
            } else if solver.is_unbounded(id) {
                limits.insert(
                    input,
                    Limit { ty, least: 0.0, most: f64::MAX, may_be_negative: true, fields },
                );
            }
        }
        let largest = limits.values().map(|limit| Format::of(limit.ty).largest).fold(0.0, f64::max);
        let powers = (2..).filter_map(|exponent| format!("1e{exponent}").parse().ok());
        let ladder = SMALL.into_iter().chain(powers.take_while(|&power| power < largest));
        let (outcomes, open) = (solver.outcomes(), solver.doubts().len());
        let mut trials = Trials { solver, limits, outcomes, open, ladder: ladder.collect() };
        let (inputs, ladder) = (trials.inputs(), trials.ladder.clone());
        if !trials.attempt(&inputs, |limit| limit.most = ladder[0]) {
            // Each success lowers the limits, so the last is the lowest.
            let _ =
                ladder.partition_point(|&most| !trials.attempt(&inputs, |limit| limit.most = most));
        }
        if signs && trials.open > 0 {
            for &input in inputs.iter().take(MAX_SEPARATE) {
                let _ = trials.attempt(&[input], |limit| {
                    (limit.least, limit.may_be_negative) = (GAPS[0], false)
                }) || trials.attempt(&[input], |limit| limit.least = GAPS[0]);
            }
        }
        trials
    }

    fn inputs(&self) -> Vec<Input> {
        self.limits.keys().copied().collect()
    }

    fn solve(&mut self, limits: &Limits) {
        self.solver.caps = limits.iter().map(|(&input, limit)| (input, limit.span())).collect();
        self.solver.solve_with_relations();
    }

    /// Changes some limits, if that opens no more checks and decides no comparison.
    fn attempt(&mut self, inputs: &[Input], change: impl Fn(&mut Limit)) -> bool {
        let mut limits = self.limits.clone();
        limits.iter_mut().filter(|each| inputs.contains(each.0)).for_each(|each| change(each.1));
        if limits == self.limits || self.solver.task.is_late() {
            return limits == self.limits;
        }
        self.solve(&limits);
        let open = self.solver.doubts().len();
        let is_good = open <= self.open && self.solver.outcomes().is_superset(&self.outcomes);
        if is_good {
            (self.limits, self.open) = (limits, open);
        }
        is_good
    }

    fn loosen(&mut self) {
        let mut inputs = self.inputs();
        let is_few = inputs.len() <= MAX_SEPARATE;
        let signed: Vec<Input> =
            inputs.iter().copied().filter(|input| self.limits[input].least > 0.0).collect();
        // Buffers come last, and are the first to be freed.
        for &input in signed.iter().rev() {
            let _ = self
                .attempt(&[input], |limit| (limit.least, limit.may_be_negative) = (0.0, true))
                || self.attempt(&[input], |limit| limit.least = 0.0)
                || self.attempt(&[input], |limit| limit.may_be_negative = true);
        }
        for gap in &GAPS[1..] {
            self.attempt(&signed, |limit| limit.least = limit.least.min(*gap));
        }
        if self.open > 0 {
            self.solve(&self.limits.clone());
            let doubtful = self.solver.inputs_behind(Kind::FpOverflow | Kind::Conversion);
            let is_doubtful = |input: &mut Input| doubtful.iter().any(|each| each.0 == *input);
            let doubtful: Vec<Input> = inputs.extract_if(.., is_doubtful).collect();
            self.raise(&doubtful, MODEST);
        }
        if self.raise(&inputs, f64::MAX) < MODEST && is_few && inputs.len() > 1 {
            // One input, such as an exponent, is holding the others back.
            let tight = self.limits.clone();
            let mut is_loose = |input: &mut Input| {
                let is_loose = self.attempt(&[*input], |limit| limit.most = limit.most.max(1e3));
                self.limits = tight.clone();
                is_loose
            };
            let loose: Vec<Input> = inputs.clone().extract_if(.., &mut is_loose).collect();
            self.raise(&loose, f64::MAX);
        }
        for &input in inputs.iter().filter(|_| is_few) {
            self.attempt(&[input], |limit| limit.most = f64::MAX);
        }
    }

    /// Raises some limits together as far as they go, and says how far.
    fn raise(&mut self, inputs: &[Input], ceiling: f64) -> f64 {
        let most = |this: &Self| {
            inputs.iter().map(|input| this.limits[input].most).fold(f64::MAX, f64::min)
        };
        let mut rungs = self.ladder.clone();
        rungs.retain(|&rung| rung > most(self) && rung <= ceiling);
        let _ = rungs.partition_point(|&rung| {
            self.attempt(inputs, |limit| limit.most = limit.most.max(rung))
        });
        most(self)
    }
}
