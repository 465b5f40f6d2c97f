//! Executes one instruction.

use warpvet_ir::spec::ClauseId;
use warpvet_ir::*;

use super::Exec;
use super::taint::{Origin, Taint};
use super::value::{Val, window};
use crate::clause::{Lowering, Polarity};
use crate::path::Paths;
use crate::survey::synchronizes;
use crate::term::{Cond, Poly, Universal};
use crate::trace::Group;

impl Exec<'_> {
    pub(super) fn run_instruction(&mut self, inst: Inst) {
        let data = &self.kernel.insts[inst];
        if synchronizes(&data.op) {
            self.forget_what_others_may_write();
        }

        if let Some(mut result) = self.compute(inst) {
            if self.tracks_taint() {
                for &arg in &data.args {
                    let taint = self.get(arg).taint;
                    result.taint = result.taint.union(self.terms, &taint);
                }
            }
            return self.set(data.results[0], result);
        }
        let first_access = self.trace.accesses.len();
        let result = self.perform(inst);
        for &value in &data.results {
            let val = result.clone().unwrap_or_else(|| self.arbitrary(self.kernel.ty(value)));
            self.set(value, val);
        }
        self.note_exchange(inst, first_access);
    }

    /// The result of an operation whose result depends on all its arguments and nothing else.
    fn compute(&mut self, inst: Inst) -> Option<Val> {
        let InstData { op, args, results, .. } = &self.kernel.insts[inst];
        let ty = self.kernel.ty(*results.first()?);
        Some(match *op {
            Op::Launch(var) => self.typed(self.trace.inputs.launch(var), ty),
            Op::Unary(op) => self.unary(op, args[0]),
            Op::Binary(op) => self.binary(inst, op, args[0], args[1]),
            Op::Compare(comparison) => self.compare(comparison, args[0], args[1]).into(),
            Op::Cast(
                CastOp::FloatToInt(..) | CastOp::IntToFloat(..) | CastOp::FloatToFloat { .. },
            )
            | Op::Float(..)
            | Op::Math(_) => self.uninterpreted(inst, ty),
            Op::Cast(op) => self.resize(op, args[0], ty),
            Op::FloatCompare(relations) => {
                let operands = args.iter().map(|&arg| self.poly_of(arg)).collect();
                self.terms.float_compare(relations, self.kernel.ty(args[0]), operands).into()
            }
            Op::InSpace(space) => self.in_space(args[0], space).into(),
            Op::Offset => {
                let (pointer, mut bytes) = (self.poly_of(args[0]), self.poly_of(args[1]));
                // Adding the distance to another object does not make the pointer that object's.
                if self.terms.has_base(&bytes) && self.terms.has_base(&pointer) {
                    bytes =
                        self.terms.unknown(self.terms.range(&bytes), &self.terms.locals(&bytes));
                }
                Val::congruent(self.terms.recombined(&(pointer + bytes)))
            }
            _ => return None,
        })
    }

    fn uninterpreted(&mut self, inst: Inst, ty: Type) -> Val {
        let InstData { op, args, .. } = &self.kernel.insts[inst];
        let operands: Vec<Poly> = args.iter().map(|&arg| self.poly_of(arg)).collect();
        let result = match op {
            // The compiler may round each such operation in its own way.
            Op::Float(_, FloatMode { loose: true, .. }) => {
                let fresh = self.terms.function(window(ty, Sign::Unsigned));
                let function = *self.loose_functions.entry(inst).or_insert(fresh);
                self.terms.apply(function, operands.clone())
            }
            _ => self.terms.operation(op, self.kernel.ty(args[0]), ty, operands.clone()),
        };
        self.note_combination(inst, &operands, &result);
        self.typed(result, ty)
    }

    /// Executes any other operation. Results that it does not give are arbitrary.
    fn perform(&mut self, inst: Inst) -> Option<Val> {
        let InstData { op, args, results, .. } = &self.kernel.insts[inst];
        match *op {
            Op::Select => return Some(self.select(results[0], args)),
            Op::Load(access) => return Some(self.load(inst, access)),
            Op::Store(access) => self.store(inst, access),
            Op::Atomic(op, atomicity) => self.atomic(inst, op, atomicity),
            Op::Copy { to_align, from_align } => self.copy(inst, to_align, from_align),
            Op::Fill { align } => self.fill(inst, align),
            Op::AsyncCopy { bytes } => self.copy_asynchronously(inst, bytes),
            Op::AsyncCommit => self.update_clock(|clock| clock.committed = &clock.committed + 1),
            Op::AsyncWait { pending } => {
                self.update_clock(|clock| clock.completed = &clock.committed - i128::from(pending))
            }
            Op::Forget(object) => self.forget(object),
            Op::Unset => {
                return Some(Val {
                    taint: Taint::from(Origin::Unset, Cond::TRUE),
                    ..self.arbitrary(self.kernel.ty(results[0]))
                });
            }
            Op::Read(_) => {
                let val = self.get(args[0]);
                return Some(Val { taint: val.taint.read_by(inst), ..val });
            }
            Op::Arbitrary(_) | Op::Opaque(_) => return self.arbitrary_results(inst),
            Op::Barrier { shared, global } => return self.barrier(inst, shared, global),
            Op::NamedBarrier { wait } => self.named_barrier(inst, wait),
            Op::GridBarrier => self.gather(inst, Group::Grid),
            Op::ClusterArrive { releases } => self.gather(inst, Group::ClusterArrival { releases }),
            Op::ClusterWait => self.gather(inst, Group::Cluster),
            Op::MapShared => return self.map_shared(inst),
            Op::Background(op) => self.background(inst, op),
            Op::Mbarrier(op) => self.mbarrier(inst, op),
            Op::Fence(_) => {}
            Op::Warp(op) => return self.warp_operation(inst, op),
            Op::ActiveMask => return Some(self.active_mask()),
            Op::Assert(_) => {
                let cond = self.used(args[0]).cond();
                if !self.check(inst, self.kernel.insts[inst].asserted_kind(), cond) {
                    self.assume(cond);
                }
            }
            Op::Assume => {
                let cond = self.used(args[0]).cond();
                self.assume_given(inst, cond, Vec::new());
            }
            Op::Subscript { count, .. } => {
                self.used(args[0]);
                let index = self.number_of(args[0], Sign::Signed);
                let inside = self.terms.between(&Poly::ZERO, &index, &i128::from(count).into());
                self.check(inst, Kind::OutOfBounds, inside);
            }
            Op::Clause(ClauseRole::Ensures, _) => {}
            Op::Clause(role, clause) => self.clause(inst, role, clause),
            _ if self.rehearsing => {}
            _ => self.trace.unknown.push(inst),
        }
        None
    }

    fn select(&mut self, result: Value, args: &[Value]) -> Val {
        let [condition, then, otherwise] = [0, 1, 2].map(|index| self.get(args[index]));
        let matters = self.task.survey.matters.contains(result);
        let cond = if matters { self.settled(condition.cond()) } else { condition.cond() };
        let chosen = self.choose(cond, &then, &otherwise);
        Val { taint: chosen.taint.union(self.terms, &condition.taint), ..chosen }
    }

    /// Counts the arguments as used, since the results may come from any of them.
    fn arbitrary_results(&mut self, inst: Inst) -> Option<Val> {
        for &arg in &self.kernel.insts[inst].args {
            self.used(arg);
        }
        None
    }

    fn clause(&mut self, inst: Inst, role: ClauseRole, clause: ClauseId) {
        if role == ClauseRole::Assume {
            let (facts, universals) = self.lower(inst, clause, Polarity::Hypothesis);
            let fact = self.terms.all(facts);
            return self.assume_given(inst, fact, universals);
        }
        let kind = if role == ClauseRole::Assert { Kind::Assertion } else { Kind::Postcondition };
        if !self.is_checked(inst, kind) {
            return;
        }
        let (facts, universals) = self.lower(inst, clause, Polarity::Goal);
        for universal in universals {
            self.demand(Check { inst, kind }, universal.body);
        }
        let claim = self.terms.all(facts);
        if role == ClauseRole::Invariant {
            self.suggest_invariant(claim);
        }
        self.check(inst, kind, claim);
    }

    fn lower(
        &mut self,
        inst: Inst,
        clause: ClauseId,
        polarity: Polarity,
    ) -> (Vec<Cond>, Vec<Universal>) {
        let mut args = Vec::new();
        for &arg in &self.kernel.insts[inst].args {
            let (ty, val) = (self.kernel.ty(arg), self.get(arg));
            let sign = if val.fits(Sign::Unsigned) { Sign::Unsigned } else { Sign::Signed };
            args.push((
                ty,
                if ty.is_int() { self.number(&val, ty, sign) } else { val.poly(self.terms) },
            ));
        }
        let scope = self.thread_scope();
        let mut lowering = Lowering::at_start(self.kernel, &self.trace.inputs, self.terms, args);
        // A clause's reads are not checked for races, so any store may come before them.
        lowering.changed =
            Some(if self.plan.chaotic { &self.changed } else { &self.task.survey.writes });
        lowering.scope = scope;
        let cond = lowering.condition(&self.kernel.clauses[clause].condition, polarity);
        lowering.separate(cond)
    }

    /// Assumes what the user says. If every thread comes here first, it is part of the contract.
    fn assume_given(&mut self, inst: Inst, fact: Cond, universals: Vec<Universal>) {
        if !self.rehearsing {
            self.trace.assumed.push(inst);
            let steps = self.trace.paths.since(self.state.path, Paths::ROOT);
            let mut conds = steps
                .iter()
                .map(|step| step.control)
                .chain([fact])
                .chain(universals.iter().map(|each| each.body));
            self.trace.assumes_of_blocks |=
                conds.any(|cond| self.terms.cond_depends_on(cond, &self.trace.inputs.block_vars));
        }
        let unconditional = self.frames.is_empty()
            && self
                .trace
                .paths
                .since(self.state.path, Paths::ROOT)
                .iter()
                .all(|step| step.control == Cond::TRUE);
        let is_certain = unconditional
            && self.trace.obligations.iter().all(|each| each.proved.is_some() || each.hopeless);
        if is_certain && self.holds(!fact) {
            self.trace.contradiction.get_or_insert(inst);
        }
        let trace = &self.trace;
        let comes_first = unconditional
            && trace.obligations.iter().all(|each| each.proved.is_some())
            && trace.accesses.iter().all(|each| !each.writes)
            && trace.meetings.is_empty();
        self.assume(fact);
        if !comes_first || self.pending.values().any(|arrivals| !arrivals.is_empty()) {
            return;
        }
        let is_global = |universal: &Universal| {
            self.terms.cond_locals(universal.body).len() == universal.vars.len()
        };
        for universal in universals.into_iter().filter(is_global).collect::<Vec<_>>() {
            self.terms.assume_universal(universal);
        }
        let facts = self.facts();
        let Some(mut fixed) = self.trace.inputs.narrow(self.terms, &facts) else {
            self.trace.contradiction.get_or_insert(inst);
            return self.assume(Cond::FALSE);
        };
        for val in self.values.values_mut().flatten() {
            *val = val.substitute(self.terms, &mut fixed);
        }
        let global = self
            .terms
            .conjuncts(fact)
            .into_iter()
            .filter(|&fact| self.terms.cond_locals(fact).is_empty());
        self.trace.inputs.facts.extend(global.collect::<Vec<_>>());
    }
}
