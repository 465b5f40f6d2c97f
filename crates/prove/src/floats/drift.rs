//! Finds the spans of a loop's slots.
//!
//! A slot that each iteration only adds to, or damps, is bounded at once, by the number of iterations and by
//! the size past which adding changes nothing. Others are iterated, and widened if there are many
//! iterations. Every guess is checked by running the body on it.

use rustc_hash::FxHashMap;
use warpvet_ir::*;

use super::arithmetic::Pairing;
use super::graph::{Def, NodeId};
use super::memory::visits;
use super::record::{LAUNCH, What};
use super::solve::Solver;
use super::span::Span;

/// A loop with no more iterations is followed through each of them, where it has to be.
const FEW_VISITS: f64 = 40.0;
/// The rounds in which sums are guessed, and after which anything that still grows is widened.
const GUESSING_ROUNDS: u32 = 4;
const MAX_CHAIN: u32 = 200;

/// What a chain of additions adds to a value.
#[derive(Clone, Copy, Default)]
struct Shift {
    /// Bounds on the exact total, with `down <= 0 <= up`.
    down: f64,
    up: f64,
    additions: f64,
    /// The greatest magnitude of one term.
    term: f64,
    flushes: bool,
    /// Whether the value is also multiplied by factors that are not negative.
    scales: bool,
    /// Whether some term may be negative.
    subtracts: bool,
    /// Bounds the logarithm of the product of those that are above 1.
    growth: f64,
}

impl Shift {
    fn then(self, next: Shift) -> Shift {
        let (down, up) = (self.down + next.down, self.up + next.up);
        let (additions, growth) = (self.additions + next.additions, self.growth + next.growth);
        Shift { down, up, additions, growth, ..self.or(next) }
    }

    fn or(self, other: Shift) -> Shift {
        Shift {
            down: self.down.min(other.down),
            up: self.up.max(other.up),
            additions: self.additions.max(other.additions),
            term: self.term.max(other.term),
            flushes: self.flushes | other.flushes,
            scales: self.scales | other.scales,
            subtracts: self.subtracts | other.subtracts,
            growth: self.growth.max(other.growth),
        }
    }

    fn times(self, count: f64) -> Shift {
        Shift {
            down: self.down * count,
            up: self.up * count,
            additions: self.additions * count,
            growth: self.growth * count,
            ..self
        }
    }

    /// The finite values that those of `start` can be moved to.
    fn reach(self, start: Span, ty: Type) -> Span {
        const MARGIN: f64 = 1.0 + 1e-9;
        let start =
            if self.flushes || self.scales { start.join(Span::between(0.0, 0.0)) } else { start }
                .finite_part();
        if start.is_empty() || self.term == 0.0 && !self.flushes && !self.scales {
            return start.join(start.meet(Span::point(-0.0)).negated());
        }
        // Rounding to nearest errs by no more than the term, nor than a share of the result.
        let share = self.additions * Format::of(ty).epsilon / 2.0;
        let error = share * (start.size() + 2.0 * self.up.max(-self.down));
        let moved = |total: f64| (total + total.min(error)) * MARGIN;
        let (lo, hi) = (start.lo() - moved(-self.down), start.hi() + moved(self.up));
        let (lo, hi) = (lo.next_down().min(start.lo()), hi.next_up().max(start.hi()));
        let grown = |end: f64| {
            if self.growth > 0.0 {
                end * (self.growth * MARGIN).exp().min(f64::MAX) * MARGIN
            } else {
                end
            }
        };
        let reach = Span::between(grown(lo), grown(hi)).finite_part().representable(ty);
        if lo > -Format::of(ty).tiniest() || self.scales && !self.subtracts && start.lo() >= 0.0 {
            reach.abs().join(start)
        } else {
            reach
        }
    }
}

/// How a slot's next value comes from its present one.
#[derive(Clone)]
pub struct Drift {
    /// Over all the iterations.
    shift: Shift,
    /// The values from which the additions may start instead.
    restarts: Vec<(NodeId, Span)>,
}

struct Chain<'a> {
    solver: &'a Solver<'a>,
    slot: NodeId,
    known: FxHashMap<NodeId, Option<Shift>>,
    restarts: Vec<(NodeId, Span)>,
}

impl Chain<'_> {
    /// What has been added to the slot, or to one of the restarts, to give this node.
    fn shift(&mut self, id: NodeId, depth: u32) -> Option<Shift> {
        let Solver { graph, operands, spans, drifts, .. } = self.solver;
        let (node, slot) = (&graph.nodes[id], &graph.nodes[self.slot]);
        if id == self.slot {
            return Some(Shift::default());
        }
        if let Some(&known) = self.known.get(&id) {
            return known;
        }
        if node.event < slot.event || node.ty != slot.ty || depth > MAX_CHAIN {
            return None;
        }
        self.known.insert(id, None);
        let seen = || node.inputs.iter().copied().zip(operands[id].iter().copied());
        let shift = match &node.def {
            Def::Op(Op::Float(op @ (FloatOp::Add | FloatOp::Sub | FloatOp::Fma), mode), _) => {
                self.sum(id, *op, *mode, depth)
            }
            Def::Op(Op::Float(FloatOp::Mul, _), _) => self.product(id, depth),
            Def::Op(Op::Float(FloatOp::Min | FloatOp::Max, FloatMode { flush: false, .. }), _)
            | Def::Choice(_)
            | Def::Shuffle(_)
            | Def::Load(..)
            | Def::Stored(_)
            | Def::Join
            | Def::Last => self.any_of(seen().collect(), depth),
            Def::Slot if node.scope > slot.scope => {
                let inner = drifts.get(&id)?;
                let entry = (node.inputs[0], spans[node.inputs[0]]);
                let starts = inner.restarts.iter().copied().chain([entry]).collect();
                self.any_of(starts, depth).map(|shift| shift.then(inner.shift))
            }
            _ => None,
        };
        self.known.insert(id, shift);
        shift
    }

    fn any_of(&mut self, mut cases: Vec<(NodeId, Span)>, depth: u32) -> Option<Shift> {
        let mut all: Option<Shift> = None;
        cases.retain(|&(case, span)| {
            let shift = self.shift(case, depth + 1);
            all = shift.into_iter().chain(all).reduce(Shift::or);
            shift.is_none() && !span.is_empty()
        });
        self.restarts.extend(cases.into_iter().filter(|_| all.is_some()));
        all
    }

    /// The product of a node's first two operands, where one is a factor of about 1 or less.
    fn product(&mut self, id: NodeId, depth: u32) -> Option<Shift> {
        let Solver { graph, operands, .. } = self.solver;
        let (node, format) = (&graph.nodes[id], Format::of(graph.nodes[id].ty));
        let (before, factor) = match [0, 1].map(|side| self.shift(node.inputs[side], depth + 1)) {
            [Some(shift), None] => (shift, operands[id][1]),
            [None, Some(shift)] => (shift, operands[id][0]),
            _ => return None,
        };
        let mut own = Shift { scales: true, ..Shift::default() };
        if factor.size() > 1.0 {
            // A subnormal product may be rounded up by more than its share.
            own.growth = factor.size().ln() + format.epsilon;
            (own.up, own.down) = (format.tiniest(), -format.tiniest());
        }
        (factor.lo() >= 0.0 && factor.size() < 1.01).then(|| before.then(own))
    }

    fn sum(&mut self, id: NodeId, op: FloatOp, mode: FloatMode, depth: u32) -> Option<Shift> {
        let Solver { graph, operands, .. } = self.solver;
        let (inputs, seen) = (&graph.nodes[id].inputs, &operands[id]);
        let ends =
            |span: Span| (span.finite_part().lo().min(0.0), span.finite_part().hi().max(0.0));
        let (before, (down, up)) = if op == FloatOp::Fma
            && let Some(scaled) = self.product(id, depth)
        {
            if self.shift(inputs[2], depth + 1).is_some() {
                return None;
            }
            (scaled, ends(seen[2]))
        } else if op == FloatOp::Fma {
            let (a, b) = (ends(seen[0]), ends(seen[1]));
            let up = (a.0 * b.0).max(a.1 * b.1).next_up();
            let down = (a.0 * b.1).min(a.1 * b.0);
            let is_signed = !matches!(self.solver.pairing(id), Pairing::OfOneSign | Pairing::Equal)
                && (a.0 < 0.0 || b.0 < 0.0);
            let rounded = 1.0 + Format::of(graph.nodes[id].ty).epsilon;
            let least = Format::of(graph.nodes[id].ty).tiniest();
            let down = if is_signed { down * rounded - least } else { 0.0 };
            (self.shift(inputs[2], depth + 1)?, (down, up * rounded + least))
        } else {
            match [0, 1].map(|side| self.shift(inputs[side], depth + 1)) {
                [Some(shift), None] if op == FloatOp::Sub => (shift, ends(seen[1].negated())),
                [Some(shift), None] => (shift, ends(seen[1])),
                [None, Some(shift)] if op == FloatOp::Add => (shift, ends(seen[0])),
                _ => return None,
            }
        };
        let own = Shift {
            down,
            up,
            additions: 1.0,
            term: up.max(-down),
            flushes: mode.flush,
            subtracts: down < 0.0,
            ..Shift::default()
        };
        (mode.rounding == Rounding::NearestEven).then(|| before.then(own))
    }
}

impl Solver<'_> {
    /// Evaluates the loop that starts at a position of the order, and gives where it ends.
    pub fn run_loop(&mut self, start: usize) -> usize {
        let graph = self.graph;
        let scope = graph.nodes[graph.order[start]].event;
        let (end, visits) = match self.trace.events[scope].what {
            What::Loop { index, end } if scope != LAUNCH => (
                graph.order.partition_point(|&id| graph.nodes[id].event < end),
                visits(self.terms, self.trace, index),
            ),
            _ => (graph.order.len(), graph.unordered_writes + 1.0),
        };
        let (slots, body) = (&graph.slots[&scope], start + 1..end);
        for &slot in slots {
            let entry = graph.nodes[slot].inputs[0];

            self.spans[slot] = self.spans[slot].join(self.spans[entry]);
        }
        for round in 0.. {
            self.run(body.clone());
            let next: Vec<Span> =
                slots.iter().map(|&slot| self.following(slot, visits, round)).collect();
            let is_stable =
                slots.iter().zip(&next).all(|(&slot, next)| next.within(self.spans[slot]));
            if is_stable || f64::from(round + 1) >= visits {
                break;
            }
            for (&slot, next) in slots.iter().zip(next) {
                let (old, ty) = (self.spans[slot], graph.nodes[slot].ty);
                self.spans[slot] = match round.checked_sub(GUESSING_ROUNDS) {
                    _ if self.fuel < 0 => Span::any(ty),
                    Some(late) if visits > FEW_VISITS => {
                        old.join(next).widened(old, 2f64.powi(1 << (late + 1).min(10)), ty)
                    }
                    _ => old.join(next),
                };
            }
        }
        // A bound that the body itself enforces may be tighter than the guess.
        let plain: Vec<Span> =
            slots.iter().map(|&slot| self.plain(slot).meet(self.spans[slot])).collect();
        if slots.iter().zip(&plain).any(|(&slot, &plain)| plain != self.spans[slot])
            && self.fuel > 0
        {
            slots.iter().zip(plain).for_each(|(&slot, plain)| self.spans[slot] = plain);
            self.run(body);
        }
        end
    }

    fn plain(&self, slot: NodeId) -> Span {
        self.graph.nodes[slot].inputs.iter().map(|&input| self.spans[input]).collect()
    }

    /// A span that lies within the slot's if that is inductive, and otherwise a better guess.
    fn following(&mut self, slot: NodeId, visits: f64, round: u32) -> Span {
        let (node, plain) = (&self.graph.nodes[slot], self.plain(slot));
        let mut chain =
            Chain { solver: self, slot, known: FxHashMap::default(), restarts: Vec::new() };
        let (shift, restarts) = (chain.shift(node.inputs[1], 0), chain.restarts);
        let Some(shift) = shift else {
            let restarts = vec![(node.inputs[1], self.spans[node.inputs[1]])];
            self.drifts.insert(slot, Drift { shift: Shift::default(), restarts });
            return plain;
        };
        let shift = shift.times(visits - 1.0);
        let start: Span =
            restarts.iter().map(|each| each.1).chain([self.spans[node.inputs[0]]]).collect();
        self.drifts.insert(slot, Drift { shift, restarts });
        let reach = shift.reach(start, node.ty).join(plain.special_part());
        if reach.meet(plain).within(self.spans[slot])
            || round >= GUESSING_ROUNDS
            || shift.term == 0.0 && shift.growth == 0.0
        {
            return reach.meet(plain);
        }
        if shift.growth > 0.0 {
            return reach;
        }
        let stall = (shift.term * 4.0 / Format::of(node.ty).epsilon).log2().ceil().exp2();
        let stalled = Span::between(-stall, stall).join(start).join(plain);
        reach.meet(stalled)
    }
}
