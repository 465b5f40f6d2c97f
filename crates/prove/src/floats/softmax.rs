//! A softmax's sum is at least 1: the greatest member is one of them, and gives a term of `exp(0)`.

use warpvet_ir::math::MathFn;
use warpvet_ir::*;

use super::arithmetic;
use super::graph::{Def, NodeId};
use super::record::What;
use super::reduction::{Fold, Member};
use super::relations::{Relations, Share};
use super::span::Span;
use super::team::Threads;
use crate::path::Path;
use crate::survey::synchronizes;
use crate::term::{Cond, Subst};

impl Relations<'_, '_> {
    /// For `exp(c * (value - top))` with `c >= 0`: the value, the top, and the least result where
    /// the value is not below the top.
    pub fn exponential(&self, leaf: NodeId) -> Option<(NodeId, NodeId, f64)> {
        use MathFn::*;
        let (solver, graph) = (&*self.solver, self.solver.graph);
        let node = &graph.nodes[graph.behind_widening(leaf)];
        let Def::Op(op @ Op::Math(Exp | Exp2 | Exp10 | FastExp | FastExp2 | FastExp10), _) =
            &node.def
        else {
            return None;
        };
        let (mut id, mut factor) = (node.inputs[0], 1.0);
        while let Def::Op(Op::Float(op @ (FloatOp::Mul | FloatOp::Div), _), _) = graph.nodes[id].def
        {
            let side = usize::from(op == FloatOp::Div || solver.operands[id][1].lo() >= 0.0);
            let scale = Some(solver.operands[id][side])
                .filter(|scale| scale.is_finite() && scale.lo() > 0.0)?;
            factor *= 2.0 * if op == FloatOp::Div { scale.lo().recip() } else { scale.hi() };
            id = graph.nodes[id].inputs[1 - side];
        }
        let Def::Op(Op::Float(FloatOp::Sub, _), _) = graph.nodes[id].def else { return None };
        let (value, top) = (graph.nodes[id].inputs[0], graph.nodes[id].inputs[1]);
        let error = self.error_of(value) * factor * 2.0;
        let operand = Span::between(-error.min(f64::MAX), 0.0).representable(node.ty);
        let results = arithmetic::apply(
            solver.task.kernel,
            op,
            node.ty,
            node.ty,
            &[operand],
            arithmetic::Pairing::Apart,
        );
        Some((value, top, results.clean.lo()))
    }

    /// A member that the thread reads back from memory, as the value that it stored there.
    fn relayed(&mut self, member: &Member, root: NodeId) -> Option<Member> {
        let solver = &mut *self.solver;
        let (graph, trace, kernel) = (solver.graph, solver.trace, solver.task.kernel);
        let load = &graph.nodes[graph.behind_widening(member.leaf)];
        let (Def::Load(_, offset), &[stored]) = (&load.def, &load.inputs[..]) else { return None };
        let (&Def::Stored(write), &[leaf]) =
            (&graph.nodes[stored].def, &graph.nodes[stored].inputs[..])
        else {
            return None;
        };
        let (write, scope) = (&trace.accesses[write], graph.nodes[stored].scope);
        let (What::Loop { index, end }, outer) =
            (&trace.events[scope].what, trace.events[scope].scope)
        else {
            return None;
        };
        let counter = trace.loops.get(*index)?.counter;
        // No other iteration or thread may store to the same place.
        let (stride, start) = write.offset.factor_out(counter.into());
        let meets = trace.events[scope..*end]
            .iter()
            .filter_map(|event| event.executed())
            .any(|each| synchronizes(&kernel.insts[each.inst].op));
        let is_plain = matches!(kernel.insts[write.inst].op, Op::Store(_))
            && write.bytes.as_constant() == Some(load.ty.bytes().into());
        let steps = [&stride, &start].iter().all(|part| !solver.terms.depends_on(part, &[counter]))
            && solver.terms.range(&stride).lo > 0;
        (is_plain && steps && !meets && outer == graph.nodes[root].scope && *end <= load.event)
            .then_some(())?;

        let reading = solver.terms.solve_digits(offset, &write.offset, &member.counters);
        let read = Subst::new(solver.terms, reading.clone()).poly(solver.terms, offset);
        let together = trace.paths.common_prefix(write.path, graph.nodes[root].path);
        let conds = [
            trace.certainly_follows(solver.terms, write.path, together),
            solver.terms.eq(&read, &write.offset),
            solver.goes_in(member, reading),
        ];
        let sure = solver.terms.all(conds);
        Some(Member {
            leaf,
            span: solver.spans[leaf],
            sure,
            given: Cond::TRUE,
            counters: vec![counter],
        })
    }

    /// A least value of a sum of exponentials, from which the greatest of their own operands was
    /// subtracted.
    pub fn softmax_floor(
        &mut self,
        sum: NodeId,
        share: Share,
        members: &[Member],
        path: Path,
    ) -> Option<f64> {
        let (graph, mut values) = (self.solver.graph, Vec::new());
        let relayed =
            |member: &Member| self.relayed(member, share.root).unwrap_or_else(|| member.clone());
        let members: Vec<Member> = members.iter().map(relayed).collect();
        let top = members.iter().find_map(|member| self.exponential(member.leaf))?.1;
        let mut floor = f64::INFINITY;
        for member in &members {
            let Some((value, own_top, least)) = self.exponential(member.leaf) else { continue };
            let origins = match graph.nodes[top].def {
                Def::Load(_, ref offset)
                    if !self.solver.terms.depends_on(offset, &member.counters) =>
                {
                    graph.writes_seen(top)
                }
                _ => vec![top],
            };
            let mut counters =
                origins.iter().flat_map(|&id| self.solver.counters_around(graph.nodes[id].scope));
            let varies = counters.any(|counter| member.counters.contains(&counter));
            drop(counters);
            for (when, leaf) in
                self.cases(value).into_iter().filter(|_| graph.same(top, own_top) && !varies)
            {
                let (sure, span) =
                    (self.solver.terms.and(member.sure, when), self.solver.spans[leaf]);
                values.push((Member { leaf, span, sure, ..member.clone() }, false));
                floor = floor.min(least);
            }
        }
        // Each member of the top is a value of the sum, or else is below all of those.
        let mut highest_other = f64::NEG_INFINITY;
        for (root, is_shared) in self.roots_of_top(sum, share.root, top, path) {
            for member in self.members(root, Fold::Greatest) {
                let paths = &self.solver.trace.paths;
                let mut facts =
                    [share.root, root].map(|id| paths.facts(graph.nodes[id].path)).concat();
                // Those paths may end in a loop's last iteration, and the member is of any.
                facts.retain(|&fact| !self.solver.terms.cond_depends_on(fact, &member.counters));
                facts.extend(self.solver.terms.conjuncts(member.given));
                let is_constant = matches!(graph.nodes[member.leaf].def, Def::Fixed(_));
                let mut candidates = values.iter_mut().filter(|_| is_shared && !is_constant);
                match candidates.find(|(value, _)| {
                    [false, true].into_iter().take(1 + usize::from(share.whole_block)).any(
                        |any_thread| {
                            let claim = self.solver.membership(value, member.leaf, any_thread);
                            self.solver.proves_one(&facts, vec![claim])
                        },
                    )
                }) {
                    Some((_, is_matched)) => *is_matched = true,
                    None => highest_other = highest_other.max(member.span.hi()),
                }
            }
        }
        values.retain(|value| value.1);
        let is_above =
            values.iter().all(|(value, _)| !value.span.nan && value.span.lo() >= highest_other);
        let is_sound = is_above && !self.solver.spans[top].nan;
        (is_sound && values.iter().any(|(value, _)| self.is_inhabited(share, value, path)))
            .then_some(floor)
    }

    /// All that goes into `top` in the threads whose `root` goes into `sum`. With each comes
    /// whether it is only taken from those same threads.
    fn roots_of_top(
        &mut self,
        sum: NodeId,
        root: NodeId,
        top: NodeId,
        path: Path,
    ) -> Vec<(NodeId, bool)> {
        let mut roots: Vec<(NodeId, bool)> = Vec::new();
        for team in &mut self.teams {
            let mut done: Vec<Threads> = Vec::new();
            for thread in team.present(self.solver, path) {
                let gathered = team.gather(self.solver, sum, Fold::Sum, thread);
                let Some(&(_, group)) = gathered.iter().find(|each| each.0 == root) else {
                    return vec![(top, true)];
                };
                if done.contains(&group) {
                    continue;
                }
                done.push(group);
                for other in (0..team.threads()).filter(|&other| group.contains(other)) {
                    for (root, threads) in
                        team.gather(self.solver, top, Fold::Greatest, other).iter()
                    {
                        let is_shared = group.with(threads) == group;
                        match roots.iter_mut().find(|known| known.0 == *root) {
                            Some(known) => known.1 &= is_shared,
                            None => roots.push((*root, is_shared)),
                        }
                    }
                }
            }
        }
        if roots.is_empty() { vec![(top, true)] } else { roots }
    }
}
