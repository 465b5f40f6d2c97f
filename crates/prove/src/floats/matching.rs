//! Shows that a value is one of a fold's members, by finding the thread and iteration that had it.

use warpvet_ir::*;

use super::graph::{Def, NodeId};
use super::reduction::Member;
use super::solve::Solver;
use super::span::Grid;
use crate::term::{Atom, Cond, Poly, Subst};

const MAX_DEPTH: u32 = 8;
const MAX_ALTERNATIVES: usize = 10;

/// What must agree for two expressions of one shape to be equal.
#[derive(Default)]
struct Likeness {
    numbers: Vec<(Poly, Poly)>,
    conds: Vec<(Cond, Cond)>,
}

impl Solver<'_> {
    /// A condition under which `member` goes into its fold with the value of `target`. It is looked
    /// for in the same thread, or else in any of the block.
    pub fn membership(&mut self, member: &Member, target: NodeId, any_thread: bool) -> Cond {
        let mut free = member.counters.clone();
        free.extend(self.trace.inputs.thread_vars.iter().filter(|_| any_thread));
        let mut likeness = Likeness::default();
        if !self.is_like(member.leaf, target, &free, &mut likeness, 0) {
            return Cond::FALSE;
        }
        let mut values: Vec<(Atom, Poly)> = Vec::new();
        for (pattern, wanted) in &likeness.numbers {
            let pattern = Subst::new(self.terms, values.clone()).poly(self.terms, pattern);
            let open: Vec<Atom> = free
                .iter()
                .copied()
                .filter(|&var| values.iter().all(|known| known.0 != var))
                .collect();
            values.extend(self.terms.solve_digits(&pattern, wanted, &open));
        }
        let mut instance =
            Subst::new(self.terms, self.with_first_iterations(member, values.clone()));
        let mut claims = vec![self.goes_in(member, values)];
        for (pattern, wanted) in &likeness.numbers {
            let own = instance.poly(self.terms, pattern);
            claims.push(self.terms.eq(&own, wanted));
        }
        for &(pattern, wanted) in &likeness.conds {
            let own = instance.cond(self.terms, pattern);
            claims.push(self.terms.choose(own, wanted, !wanted));
        }
        self.terms.all(claims)
    }

    /// Whether one of some conditions holds wherever `facts` do.
    pub fn proves_one(&mut self, facts: &[Cond], mut claims: Vec<Cond>) -> bool {
        claims.retain(|&claim| claim != Cond::FALSE);
        claims.iter().any(|&claim| self.proves(facts, claim))
            || (2..=MAX_ALTERNATIVES).contains(&claims.len()) && {
                let none = self.terms.all(claims.iter().map(|&claim| !claim));
                self.proves(facts, !none)
            }
    }

    fn with_first_iterations(
        &self,
        member: &Member,
        mut values: Vec<(Atom, Poly)>,
    ) -> Vec<(Atom, Poly)> {
        for &counter in &member.counters {
            if values.iter().all(|known| known.0 != counter) {
                values.push((counter, Poly::ZERO));
            }
        }
        values
    }

    /// That a member goes in for these values of its variables. Other counters are 0.
    pub fn goes_in(&mut self, member: &Member, values: Vec<(Atom, Poly)>) -> Cond {
        let (inputs, values) = (&self.trace.inputs, self.with_first_iterations(member, values));
        let mut claims: Vec<Cond> = values
            .iter()
            .map(|(var, value)| self.terms.within(value, self.terms.atom_range(*var)))
            .collect();
        let mut conds = inputs.thread_exists(self.terms);
        conds.push(member.sure);
        claims.extend(Subst::new(self.terms, values).conds(self.terms, &conds));
        self.terms.all(claims)
    }

    /// How far two copies of an expression may differ, if the compiler fuses only one.
    pub fn fusing_error(&self, id: NodeId) -> f64 {
        let (node, format) = (&self.graph.nodes[id], Format::of(self.graph.nodes[id].ty));
        let sizes = self.operands[id].iter().map(|span| span.size());
        match node.def {
            Def::Op(Op::Float(FloatOp::Fma, FloatMode { loose: true, .. }), _) => {
                2.0 * format.ulp(self.spans[id].size() + self.operands[id][2].size())
            }
            _ if self.graph.fuses(id) => {
                sizes.chain([self.spans[id].size()]).map(|size| format.ulp(size)).sum()
            }
            _ => 0.0,
        }
    }

    fn is_like(
        &self,
        pattern: NodeId,
        target: NodeId,
        free: &[Atom],
        likeness: &mut Likeness,
        depth: u32,
    ) -> bool {
        let graph = self.graph;
        let [pattern, target] = [pattern, target].map(|id| graph.behind_copies(id));
        let (own, other) = (&graph.nodes[pattern], &graph.nodes[target]);
        let is_fixed = free.is_empty()
            || matches!(own.def, Def::Fixed(_) | Def::Param(_))
                && own.event == super::record::LAUNCH
            || own.poly.as_ref().is_some_and(|poly| !self.terms.depends_on(poly, free))
            || !free.iter().any(|var| self.trace.inputs.thread_vars.contains(var))
                && self.counters_around(own.scope).all(|counter| !free.contains(&counter));
        if is_fixed && graph.same(pattern, target) {
            return true;
        }
        if depth > MAX_DEPTH || own.ty != other.ty {
            return false;
        }
        match (&own.def, &other.def) {
            (Def::Op(a, _), Def::Op(b, _))
                if a == b && (depth == 0 || self.fusing_error(pattern) == 0.0) => {}
            (Def::Choice(a), Def::Choice(b)) if a.len() == b.len() => {
                likeness.conds.extend(a.iter().copied().zip(b.iter().copied()));
            }
            (Def::FromInt(a, x, _), Def::FromInt(b, y, _)) if a == b => {
                likeness.numbers.push((x.clone(), y.clone()))
            }
            (Def::Load(a, x), Def::Load(b, y)) => {
                let [a, b] = [a, b].map(|&access| self.trace.accesses[access].object);
                likeness.numbers.push((x.clone(), y.clone()));
                return a == b && self.is_unchanged(pattern, target, free);
            }
            _ => return false,
        }
        own.inputs
            .iter()
            .zip(&other.inputs)
            .all(|(&a, &b)| self.is_like(a, b, free, likeness, depth + 1))
    }

    /// Whether two loads of one object see the same writes, none of them in the loops of `free`.
    fn is_unchanged(&self, a: NodeId, b: NodeId, free: &[Atom]) -> bool {
        let graph = self.graph;
        let Def::Load(access, _) = graph.nodes[a].def else { return false };
        let object = self.trace.accesses[access].object;
        let is_own = self.task.kernel.objects[object].space == Space::Private;
        let crosses = free.iter().any(|var| self.trace.inputs.thread_vars.contains(var));
        let is_in_loop = |&write: &NodeId| {
            self.counters_around(graph.nodes[write].scope).any(|counter| free.contains(&counter))
        };
        let [a, b] = [a, b].map(|load| graph.writes_seen(load));
        graph.ordered.contains(object)
            && !(is_own && crosses)
            && a == b
            && !a.iter().any(is_in_loop)
    }

    /// The counters of a loop and of those around it.
    pub fn counters_around(&self, scope: super::record::EventId) -> impl Iterator<Item = Atom> {
        let events = &self.trace.events;
        std::iter::successors(Some(scope), |&scope| Some(events[scope].scope)).map_while(|scope| {
            let super::record::What::Loop { index, .. } = events[scope].what else { return None };
            self.trace.loops.get(index).map(|shape| shape.counter)
        })
    }
}
