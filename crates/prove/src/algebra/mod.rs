//! A decision procedure for conditions on polynomials, tuned to index arithmetic.
//!
//! It searches for a contradiction by interval propagation, by reading equations as mixed-radix
//! numbers, by Fourier-Motzkin elimination with polynomial coefficients, and by case splits with
//! backjumping. It can fail to refute what is contradictory, never the reverse. Its budget counts
//! steps, so its answers do not depend on the machine.

mod eliminate;
mod equations;
mod propagate;
mod quotients;
mod sample;
mod system;

use rustc_hash::FxHashSet;
use system::{Outcome, System, Why};

use crate::term::{Atom, Cond, Poly, Range, Terms};

/// How many steps a question may take. One step handles about one constraint.
#[derive(Clone, Copy, Debug)]
pub enum Effort {
    /// For questions that only simplify.
    Quick = 4_000,
    /// For invariants, which get no second chance.
    Steady = 16_000,
    Thorough = 60_000,
}

/// A question that takes more steps than this is first tried on numbers.
const EASY: i64 = 250;

struct Solver<'a> {
    terms: &'a mut Terms,
    steps_left: i64,
    /// Whether the goal is one inequality.
    seeks_bound: bool,
}

/// Whether `goal` contradicts `facts`.
pub fn refutes(terms: &mut Terms, facts: &[Cond], goal: Cond, effort: Effort) -> bool {
    if goal == Cond::FALSE || facts.contains(&!goal) || facts.contains(&Cond::FALSE) {
        return true;
    }
    if terms.is_exhausted() {
        return false;
    }
    let facts = relevant(terms, facts, goal);
    let seeks_bound = terms.as_inequality(goal).is_some();
    let search = |terms: &mut Terms, steps: i64| {
        let mut solver = Solver { terms, steps_left: steps, seeks_bound };
        let outcome = solver.start(&facts, goal).and_then(|system| solver.search(system, 0));
        solver.terms.work += steps - solver.steps_left;
        (outcome.is_err(), solver.steps_left > 0)
    };
    let (refuted, finished) = search(terms, EASY);
    if refuted || finished || terms.is_spent() {
        return refuted;
    }
    !has_example(terms, &facts, goal, Effort::Quick) && search(terms, effort as i64).0
}

/// Whether numbers are easily found for which `goal` holds together with the `facts` near it.
pub fn has_example(terms: &mut Terms, facts: &[Cond], goal: Cond, effort: Effort) -> bool {
    let facts = relevant(terms, facts, goal);
    let mut solver = Solver { terms, steps_left: EASY, seeks_bound: false };
    let Ok(mut system) = solver.start(&facts, goal) else { return false };
    if solver.propagate(&mut system).is_err() {
        return false;
    }
    let (conds, tries) = ([&facts[..], &[goal]].concat(), effort as u32 / 100);
    terms.work += EASY;
    terms.charge(i64::from(tries) * conds.len().min(64) as i64);
    sample::satisfies(terms, &conds, |atom| system.bound(terms, atom).0, tries)
}

/// As [`refutes`], with only the facts that bring in no local atom that the goal lacks. Others
/// can use up the budget, or lead the elimination astray.
pub fn refutes_nearby(terms: &mut Terms, facts: &[Cond], goal: Cond) -> bool {
    let own = terms.support(goal);
    let is_near = |terms: &mut Terms, fact| {
        terms
            .support(fact)
            .iter()
            .all(|&atom| !terms.is_local(atom) || own.binary_search(&atom).is_ok())
    };
    let parts: Vec<Cond> = facts.iter().flat_map(|&fact| terms.conjuncts(fact)).collect();
    let near: Vec<Cond> = parts.iter().copied().filter(|&fact| is_near(terms, fact)).collect();
    near.len() < parts.len() && refutes(terms, &near, goal, Effort::Quick)
}

/// Whether `facts` imply `claim`.
pub fn proves(terms: &mut Terms, facts: &[Cond], claim: Cond, effort: Effort) -> bool {
    terms.conjuncts(claim).into_iter().all(|part| refutes(terms, facts, !part, effort))
}

/// The intervals that propagation finds for each of `polys`, or `None` if the facts contradict.
pub fn ranges(terms: &mut Terms, facts: &[Cond], polys: &[Poly]) -> Option<Vec<Range>> {
    let mut solver = Solver { terms, steps_left: Effort::Quick as i64, seeks_bound: false };
    let mut system = solver.start(facts, Cond::TRUE).ok()?;
    for atom in polys.iter().flat_map(Poly::atoms) {
        solver.introduce(&mut system, atom, 0).ok()?;
    }
    solver.propagate(&mut system).ok()?;
    let range =
        |poly| system.range(solver.terms, &system.rewrite(poly).0).0.meet(solver.terms.range(poly));
    Some(polys.iter().map(range).collect())
}

/// The range of `poly`, with each end found by bisection where case splits could improve it.
pub fn tight_range(terms: &mut Terms, facts: &[Cond], poly: &Poly) -> Range {
    let probe = terms.equation(poly.clone());
    let facts = relevant(terms, facts, probe);
    let range = ranges(terms, &facts, std::slice::from_ref(poly))
        .map_or(terms.range(poly), |ranges| ranges[0]);
    let mut greatest = |poly: &Poly, mut open: Range| {
        // The first probe is at the very end, since most often nothing can be gained.
        let mut probe = open.hi;
        while open.lo < open.hi && open.is_finite() {
            let reached = terms.at_least_zero(poly - probe);
            if refutes(terms, &facts, reached, Effort::Quick) {
                open.hi = probe - 1
            } else {
                open.lo = probe
            }
            probe = open.hi - (open.hi - open.lo) / 2;
        }
        open.hi
    };
    Range::new(-greatest(&-poly, -range), greatest(poly, range))
}

/// The facts that a chain of shared atoms connects to `goal`, nearest first. With no goal, all.
pub fn relevant(terms: &mut Terms, facts: &[Cond], goal: Cond) -> Vec<Cond> {
    if goal == Cond::TRUE {
        return facts.to_vec();
    }
    let mut reached: FxHashSet<Atom> = terms.support(goal).iter().copied().collect();
    let mut waiting: Vec<_> = facts.iter().map(|&fact| (fact, terms.support(fact))).collect();
    let mut chosen = Vec::new();
    loop {
        let touching: Vec<_> = waiting
            .extract_if(.., |(_, atoms)| atoms.iter().any(|atom| reached.contains(atom)))
            .collect();
        if touching.is_empty() {
            return chosen;
        }
        for (fact, atoms) in touching {
            reached.extend(atoms.iter());
            chosen.push(fact);
        }
    }
}

impl Solver<'_> {
    fn start(&mut self, facts: &[Cond], goal: Cond) -> Outcome<System> {
        let mut system = System::default();
        self.assert(&mut system, goal, 0, 0)?;
        if goal != Cond::TRUE && facts.len() > 8 {
            self.propagate(&mut system)?;
        }
        for &fact in facts {
            self.assert(&mut system, fact, 0, 2)?;
        }
        Ok(system)
    }

    /// Errs if the system is contradictory, with the decisions that the contradiction rests on.
    fn search(&mut self, mut system: System, level: u32) -> Outcome {
        self.propagate(&mut system)?;
        self.solve(system.clone())?;
        if level == Why::BITS || self.steps_left <= 0 {
            return Ok(());
        }
        let Some(split) = self.choose_split(&mut system) else { return Ok(()) };
        let decision: Why = 1 << level;
        let mut why = split.why;
        for &case in &split.cases {
            let mut branch = system.clone();
            let outcome = self.assert(&mut branch, case, decision, split.distance);
            match outcome.and_then(|()| self.search(branch, level + 1)) {
                Ok(()) => return Ok(()),
                Err(cause) if cause & decision == 0 => return Err(cause),
                Err(cause) => why |= cause & !decision,
            }
        }
        Err(why)
    }

    /// Takes out the disjunction nearest the goal, or else splits a variable with few values.
    fn choose_split(&mut self, system: &mut System) -> Option<system::Clause> {
        let cost = |clause: &system::Clause| clause.distance + clause.cases.len() as u32 / 4;
        match (0..system.clauses.len()).min_by_key(|&index| cost(&system.clauses[index])) {
            Some(index) => Some(system.clauses.remove(index)),
            None => self.split_small_variable(system),
        }
    }

    /// Only a variable that multiplies another, or whose coefficient is not 1, can hide a
    /// contradiction from elimination.
    fn split_small_variable(&mut self, system: &System) -> Option<system::Clause> {
        const FEW: i128 = 8;
        let terms = system
            .equations
            .iter()
            .chain(&system.inequalities)
            .flat_map(|row| row.poly.variable_terms());
        let awkward = terms.filter(|(mono, value)| mono.as_atom().is_none() || value.abs() != 1);
        let candidates = awkward
            .flat_map(|(mono, _)| mono.atoms())
            .map(|atom| (atom, system.bound(self.terms, atom)));
        let (atom, (range, why)) = candidates
            .filter(|(_, (range, _))| (2..=FEW).contains(&range.count()))
            .min_by_key(|(_, (range, _))| range.count())?;
        let cases = (range.lo..=range.hi)
            .map(|value| self.terms.equation(Poly::from(atom) - value))
            .collect();
        Some(system::Clause { cases, why, distance: 0 })
    }
}
