//! Proves `ensures` clauses: what holds of memory when the whole launch has ended.
//!
//! A clause is proved for arbitrary values of its `forall` variables. Each element that it reads
//! at the end was either last written by some instance of a store, or never written, which is
//! ruled out by guessing the writer as for an uninitialised read. What a loop has accumulated into
//! the stored value is described by `folds`, and how floats compare by `order`.

mod folds;
mod order;

use warpvet_ir::{Check, Inst, Kind, Op, Scalar};

use self::folds::Folds;
use self::order::Order;
use crate::Task;
use crate::algebra::{self, Effort};
use crate::clause::{Ending, Lowering, Polarity};
use crate::ledger::{Ledger, Question};

use crate::term::{Atom, Cond, Head, Poly, Subst, Terms};
use crate::threads::writer;
use crate::trace::Trace;

/// The most combinations of stores, and of instances of an `exists`, that are tried for one clause.
const MAX_CASES: usize = 200;
const MAX_WITNESSES: usize = 3;

pub fn decide(task: &Task, terms: &mut Terms, trace: &Trace, ledger: &mut Ledger) {
    for (inst, clause) in task.kernel.ensures() {
        let (data, check) = (&task.kernel.insts[inst], Check { inst, kind: Kind::Postcondition });
        if !data.checks.contains(check.kind) {
            continue;
        }
        let args = data.args.iter().map(|&arg| {
            (task.kernel.ty(arg), trace.inputs.leaf(task.kernel, arg).unwrap_or_default())
        });
        let mut lowering = Lowering::at_start(task.kernel, &trace.inputs, terms, args.collect());
        (lowering.changed, lowering.ending) = (Some(&task.survey.writes), Some(Ending::default()));
        lowering.given = trace.inputs.facts.clone();
        let claim = lowering.condition(&clause.condition, Polarity::Goal);
        let ending = lowering.ending.unwrap_or_default();
        let mut proof = Proof {
            task,
            order: Order::new(terms, task.kernel, &trace.inputs),
            terms,
            trace,
            ending: &ending,
            questions: Vec::new(),
        };
        let outcome = proof.terms.conjuncts(claim).into_iter().try_for_each(|part| {
            proof.by_cases(Case {
                facts: trace.inputs.facts.clone(),
                fault: !part,
                witnesses: Vec::new(),
            })
        });
        match outcome {
            Ok(()) => proof
                .questions
                .into_iter()
                .for_each(|question| _ = ledger.ask(task, terms, &[check], question)),
            Err(reason) => ledger.block(check, reason),
        }
    }
}

struct Proof<'a> {
    task: &'a Task<'a>,
    terms: &'a mut Terms,
    trace: &'a Trace,
    ending: &'a Ending,
    order: Order,
    questions: Vec<Question>,
}

/// One choice of writer for each of the elements resolved so far.
#[derive(Clone)]
struct Case {
    facts: Vec<Cond>,
    fault: Cond,
    /// Iterations that may be what an `exists` asks for, counted from the start of its range.
    witnesses: Vec<Poly>,
}

impl Case {
    fn substitute(&self, terms: &mut Terms, subst: &mut Subst) -> Case {
        let witnesses = self.witnesses.iter().map(|each| subst.poly(terms, each)).collect();
        Case {
            facts: subst.conds(terms, &self.facts),
            fault: subst.cond(terms, self.fault),
            witnesses,
        }
    }
}

/// An element that a clause reads at the end.
struct Element {
    atom: Atom,
    object: warpvet_ir::ObjectId,
    scalar: Scalar,
    offset: Poly,
}

impl Proof<'_> {
    fn by_cases(&mut self, case: Case) -> Result<(), &'static str> {
        if self.questions.len() > MAX_CASES || self.task.is_late() {
            return Err("it reads too many elements that several stores may have written");
        }
        let Some(element) = self.next_element(case.fault) else {
            let question = self.question(case);
            self.questions.push(question);
            return Ok(());
        };
        let (mut unwritten, stores) = (case.clone(), self.stores(&element)?);
        for &store in &stores {
            let written = self.written_by(&case, &element, store, &stores);
            self.by_cases(written)?;
            let store = &self.trace.accesses[store];
            let (start, happens) = writer::instance(self.terms, self.trace, store, &element.offset);
            let is_there = self.terms.eq(&start, &element.offset);
            unwritten.facts.push(!self.terms.and(happens, is_there));
        }
        let first = self.terms.input(element.object, element.scalar, element.offset.clone());
        self.terms.mark_read(&first);
        unwritten.fault = self.terms.cond_at(case.fault, element.atom, first);
        self.by_cases(unwritten)
    }

    /// The innermost final element that no `exists` or `sum` ranges over.
    fn next_element(&self, fault: Cond) -> Option<Element> {
        let ranging: Vec<Atom> = self.ending.existential.iter().map(|each| each.0).collect();
        self.terms.reachable(&[fault]).into_iter().find_map(|atom| {
            let node = self.terms.node(atom);
            let &(object, scalar, _) =
                self.ending.finals.iter().find(|each| Head::Apply(each.2) == node.head)?;
            (!self.terms.depends_on(&node.args[0], &ranging)).then(|| Element {
                atom,
                object,
                scalar,
                offset: node.args[0].clone(),
            })
        })
    }

    /// The stores to an element's object, if each writes one whole element.
    fn stores(&self, element: &Element) -> Result<Vec<usize>, &'static str> {
        let (trace, size) = (self.trace, i128::from(element.scalar.ty.bytes()));
        if !trace.unknown.is_empty()
            || !trace.strays.is_empty()
            || !self.task.kernel.objects[element.object].may_alias.is_empty()
        {
            return Err("something else may write the buffers that it reads");
        }
        let is_whole = |offset: &Poly| offset.terms().iter().all(|term| term.1 % size == 0);
        let stores: Vec<usize> = (0..trace.accesses.len())
            .filter(|&index| {
                trace.accesses[index].writes && trace.accesses[index].object == element.object
            })
            .collect();
        let is_plain = |&index: &usize| {
            let store = &trace.accesses[index];
            store.value.is_some()
                && store.bytes == size.into()
                && is_whole(&store.offset)
                && self.is_store(store.inst)
        };
        if is_whole(&element.offset) && stores.iter().all(is_plain) {
            Ok(stores)
        } else {
            Err("what atomics, copies and stores of other widths leave in a buffer is not followed")
        }
    }

    fn is_store(&self, inst: Inst) -> bool {
        matches!(self.task.kernel.insts[inst].op, Op::Store(_))
    }

    /// The case in which some instance of one store wrote the element last.
    fn written_by(
        &mut self,
        case: &Case,
        element: &Element,
        index: usize,
        stores: &[usize],
    ) -> Case {
        let (trace, store) = (self.trace, &self.trace.accesses[index]);
        // Earlier writers get twins, which frees the trace's own variables for this one.
        let own = self
            .ending
            .universal
            .iter()
            .chain(&self.ending.existential)
            .map(|each| (each.0, each.0.into()));
        let mut earlier = Subst::with_twins(self.terms, own);
        let (mut case, offset) =
            (case.substitute(self.terms, &mut earlier), earlier.poly(self.terms, &element.offset));
        let window = element.scalar.ty.limits(element.scalar.sign).into();
        let bits = store.value.clone().unwrap_or_default();
        let value = if store.fits[element.scalar.sign as usize] {
            bits
        } else {
            self.terms.wrap(&bits, window)
        };
        if let Some(atom) = earlier.atom(self.terms, element.atom).as_atom() {
            case.fault = self.terms.cond_at(case.fault, atom, value.clone());
        }
        case.facts.extend(trace.paths.facts(store.path));
        case.facts.push(self.terms.eq(&store.offset, &offset));
        for later in stores
            .iter()
            .filter(|&&later| later > index)
            .map(|&later| &trace.accesses[later])
            .filter(|later| store.loops.starts_with(&later.loops))
        {
            let follows = trace.certainly_follows(
                self.terms,
                later.path,
                trace.paths.common_prefix(store.path, later.path),
            );
            let same_place = self.terms.eq(&later.offset, &store.offset);
            case.facts.push(!self.terms.and(follows, same_place));
        }
        let mut known = self.indexes_of_writer(&case, &offset, &store.offset);
        let mut case = case.substitute(self.terms, &mut known);
        let given = [case.facts.clone(), self.terms.conjuncts(case.fault)].concat();
        let sums = self.ending.sums_in(self.terms, case.fault);
        let free = self
            .ending
            .universal
            .iter()
            .filter(|each| self.terms.cond_depends_on(case.fault, &[each.0]));
        let open: Vec<(Atom, Poly)> = free
            .collect::<Vec<_>>()
            .into_iter()
            .map(|(var, start)| (*var, known.poly(self.terms, start)))
            .collect();
        let mut folds = Folds {
            terms: self.terms,
            trace,
            ending: self.ending,
            order: &self.order,
            open: &open,
            witnesses: Vec::new(),
        };
        case.facts.extend(folds.describe(&value, store.path, &store.loops, &given, &sums));
        case.witnesses.splice(0..0, folds.witnesses);
        case
    }

    /// The clause's variables that an element's being at `place` determines, in the writer's terms,
    /// so that both sides then name other elements alike.
    fn indexes_of_writer(&mut self, case: &Case, offset: &Poly, place: &Poly) -> Subst {
        let vars: Vec<Atom> = self.ending.universal.iter().map(|each| each.0).collect();
        let given = [case.facts.clone(), self.terms.conjuncts(case.fault)].concat();
        let holds = |terms: &mut Terms, claim: Cond| {
            Question::new(given.clone(), !claim).refute(terms).is_some()
        };
        let mut values = Vec::new();
        for (var, mut value) in self.terms.solve_digits(offset, place, &vars) {
            for atom in value
                .clone()
                .atoms()
                .filter(|&atom| matches!(self.terms.head(atom), Head::Div | Head::Mod))
                .collect::<Vec<_>>()
            {
                let node = self.terms.node(atom).clone();
                let small = self.terms.between(&Poly::ZERO, &node.args[0], &node.args[1]);
                if algebra::proves(self.terms, &given, small, Effort::Quick) {
                    value =
                        value.replace(atom, &(&node.args[0] * i128::from(node.head == Head::Mod)));
                }
            }
            let same = self.terms.eq(&var.into(), &value);
            values.extend(
                (!self.terms.depends_on(&value, &vars) && holds(self.terms, same))
                    .then_some((var, value)),
            );
        }
        Subst::new(self.terms, values)
    }

    fn question(&mut self, Case { mut facts, mut fault, witnesses }: Case) -> Question {
        // The fault denies every instance of an `exists`, so any few of those denials may be kept.
        for (var, start) in &self.ending.existential {
            if self.terms.cond_depends_on(fault, &[*var]) {
                let few = witnesses.iter().take(MAX_WITNESSES);
                let mut values: Vec<Poly> = few
                    .flat_map(|step| [start + step, step.clone()])
                    .chain([start.clone()])
                    .collect();
                values.dedup();
                let instances: Vec<Cond> = values
                    .into_iter()
                    .map(|value| self.terms.cond_at(fault, *var, value))
                    .collect();
                fault = self.terms.all(instances);
            }
        }
        for (sum, atom) in self.ending.sums_in(self.terms, fault) {
            facts.push(folds::written_out(self.terms, &self.ending.sums[sum], atom));
        }
        self.order.question(self.terms, facts, fault)
    }
}
