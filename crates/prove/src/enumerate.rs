//! Refutes a question by trying every value of its small variables.
//!
//! That is exact for swizzles, scans and sorting networks. Other variables keep their intervals,
//! and the few cases that this leaves undecided go back to the algebra.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::algebra::{self, Effort};
use crate::ledger::Question;
use crate::term::{Atom, Cond, Head, Poly, Range, Shape, Subst, Terms};

/// The most operations to evaluate, and the most cases to hand back to the algebra.
const MAX_WORK: i128 = 4_000_000;
/// What a step of the algebra costs.
const OPERATIONS_PER_STEP: i128 = 32;
const MAX_RESIDUES: usize = 1100;
const MAX_VALUES: i128 = 1 << 16;

/// Two byte ranges, each an offset and a size, that depend on different local variables.
#[derive(Clone)]
pub struct Overlap(pub [(Poly, Poly); 2]);

pub fn refutes(terms: &mut Terms, question: &Question) -> bool {
    if terms.is_exhausted() {
        return false;
    }
    let facts = algebra::relevant(terms, &question.facts, question.fault);
    let mut search = Search { terms, facts, fault: question.fault, residues: FxHashSet::default() };
    match &question.overlap {
        Some(overlap) => search.collisions(overlap).is_some(),
        None => search.all_cases().is_some(),
    }
}

/// The values of `poly` in the cases of `vars` in which `cond` holds whatever else is so.
pub fn certain_values(terms: &mut Terms, vars: &[Atom], cond: Cond, poly: &Poly) -> Vec<i128> {
    let mut search =
        Search { terms, facts: Vec::new(), fault: cond, residues: FxHashSet::default() };
    let (mut tape, mut tests) = search.tape(vars, cond);
    let slot = tape.poly(search.terms, poly);
    tests.push(tape.push(Operation::Fixed(TRUE)));
    if search.cases(vars).saturating_mul(tape.operations.len() as i128) > MAX_WORK / 8 {
        return Vec::new();
    }
    let value_in = |case: Case| {
        (tape.passes(&case, &tests) && tape.values[tests[0]] == TRUE)
            .then(|| tape.values[slot].as_point())?
    };
    search.each_case(vars).filter_map(value_in).collect()
}

/// A value for each of some variables.
type Case = Vec<i128>;
/// An address in each case.
type Footprint = Vec<(i128, Case)>;

enum Operation {
    Fixed(Range),
    Sum(Vec<(i128, Vec<usize>)>),
    Call(Head, Vec<usize>, Range),
    Choose([usize; 3]),
    AtLeastZero(usize),
    Zero(usize),
    Not(usize),
    All(Vec<usize>),
}

const FALSE: Range = Range { lo: 0, hi: 0 };
const TRUE: Range = Range { lo: 1, hi: 1 };
const MAYBE: Range = Range { lo: 0, hi: 1 };

/// Terms as straight-line code over intervals. The first slots hold the variables.
struct Tape {
    operations: Vec<Operation>,
    values: Vec<Range>,
    variables: usize,
    atoms: FxHashMap<Atom, usize>,
    conds: FxHashMap<Cond, usize>,
}

impl Tape {
    fn new(vars: &[Atom]) -> Self {
        let atoms = vars.iter().copied().zip(0..).collect();
        Tape {
            operations: Vec::new(),
            values: vec![MAYBE; vars.len()],
            variables: vars.len(),
            atoms,
            conds: FxHashMap::default(),
        }
    }

    fn push(&mut self, operation: Operation) -> usize {
        self.operations.push(operation);
        self.values.push(MAYBE);
        self.values.len() - 1
    }

    fn poly(&mut self, terms: &Terms, poly: &Poly) -> usize {
        let sum = poly
            .terms()
            .iter()
            .map(|&(mono, value)| {
                (value, mono.atoms().map(|atom| self.atom(terms, atom)).collect())
            })
            .collect();
        self.push(Operation::Sum(sum))
    }

    fn atom(&mut self, terms: &Terms, atom: Atom) -> usize {
        if let Some(&slot) = self.atoms.get(&atom) {
            return slot;
        }
        let (node, range) = (terms.node(atom), terms.atom_range(atom));
        let operation = match node.head {
            Head::Var(_) | Head::Apply(_) | Head::Input(..) => Operation::Fixed(range),
            Head::Ite(cond) => Operation::Choose([
                self.cond(terms, cond),
                self.poly(terms, &node.args[0]),
                self.poly(terms, &node.args[1]),
            ]),
            head => Operation::Call(
                head,
                node.args.iter().map(|arg| self.poly(terms, arg)).collect(),
                range,
            ),
        };
        let slot = self.push(operation);
        self.atoms.insert(atom, slot);
        slot
    }

    fn cond(&mut self, terms: &Terms, cond: Cond) -> usize {
        if let Some(&slot) = self.conds.get(&cond) {
            return slot;
        }
        let operation = match &**terms.shape(cond) {
            _ if cond.is_negated() => Operation::Not(self.cond(terms, !cond)),
            Shape::AtLeastZero(poly) => Operation::AtLeastZero(self.poly(terms, poly)),
            Shape::Zero(poly) => Operation::Zero(self.poly(terms, poly)),
            Shape::All(parts) => {
                Operation::All(parts.iter().map(|&part| self.cond(terms, part)).collect())
            }
        };
        let slot = self.push(operation);
        self.conds.insert(cond, slot);
        slot
    }

    /// Evaluates up to each of `tests` in turn, and says whether none is false.
    fn passes(&mut self, assignment: &[i128], tests: &[usize]) -> bool {
        for (slot, &value) in self.values.iter_mut().zip(assignment) {
            *slot = Range::point(value);
        }
        let mut next = self.variables;
        for &test in tests {
            while next <= test {
                self.values[next] = self.evaluate(&self.operations[next - self.variables]);
                next += 1;
            }
            if self.values[test] == FALSE {
                return false;
            }
        }
        true
    }

    fn evaluate(&self, operation: &Operation) -> Range {
        let values = &self.values;
        let truth = |always: bool, never: bool| {
            if always {
                TRUE
            } else if never {
                FALSE
            } else {
                MAYBE
            }
        };
        match operation {
            Operation::Fixed(range) => *range,
            Operation::Sum(terms) => terms.iter().fold(FALSE, |sum, (value, factors)| {
                sum + factors
                    .iter()
                    .fold(Range::point(*value), |product, &factor| product * values[factor])
            }),
            Operation::Call(head, args, range) => {
                let (first, last) = (values[args[0]], values[args[args.len() - 1]]);
                let exact = first
                    .as_point()
                    .zip(last.as_point())
                    .and_then(|(a, b)| head.evaluate(&[a, b][..args.len()]));
                exact.map_or(*range, Range::point)
            }
            &Operation::Choose([cond, then, otherwise]) => match values[cond] {
                TRUE => values[then],
                FALSE => values[otherwise],
                _ => values[then].hull(values[otherwise]),
            },
            &Operation::AtLeastZero(slot) => truth(values[slot].lo >= 0, values[slot].hi < 0),
            &Operation::Zero(slot) => truth(values[slot] == FALSE, !values[slot].contains(0)),
            &Operation::Not(slot) => TRUE + -values[slot],
            Operation::All(parts) => truth(
                parts.iter().all(|&part| values[part] == TRUE),
                parts.iter().any(|&part| values[part] == FALSE),
            ),
        }
    }
}

/// A polynomial that is evaluated for many values of some of its variables.
pub struct Formula {
    pub vars: Vec<Atom>,
    tape: Tape,
    slot: usize,
    end: usize,
}

impl Formula {
    pub fn new(terms: &Terms, vars: Vec<Atom>, poly: &Poly) -> Self {
        let mut tape = Tape::new(&vars);
        let (slot, end) = (tape.poly(terms, poly), tape.push(Operation::Fixed(TRUE)));
        Formula { vars, tape, slot, end }
    }

    pub fn at(&mut self, values: &[i128]) -> Range {
        self.tape.passes(values, &[self.end]);
        self.tape.values[self.slot]
    }
}

struct Search<'a> {
    terms: &'a mut Terms,
    facts: Vec<Cond>,
    fault: Cond,
    /// The simplified questions that the algebra has refuted.
    residues: FxHashSet<Vec<Cond>>,
}

impl Search<'_> {
    /// The variables that an interpreted term in `cond` depends on.
    fn variables(&mut self, cond: Cond) -> Vec<Atom> {
        let support = self.terms.support(cond);
        support.iter().copied().filter(|&atom| self.terms.is_var(atom)).collect()
    }

    fn cases(&self, vars: &[Atom]) -> i128 {
        vars.iter()
            .fold(1, |count: i128, &var| count.saturating_mul(self.terms.atom_range(var).count()))
    }

    /// A tape that tests `first` and then each fact that mentions one of `vars`.
    fn tape(&mut self, vars: &[Atom], first: Cond) -> (Tape, Vec<usize>) {
        let mut tape = Tape::new(vars);
        let mut conds = vec![first];
        conds.extend(
            self.facts
                .iter()
                .filter(|&&fact| crate::term::overlap(vars, &self.terms.support(fact))),
        );
        let tests = conds.iter().map(|&cond| tape.cond(self.terms, cond)).collect();
        let work = self.cases(vars).min(MAX_VALUES) * tape.operations.len() as i128;
        self.terms.charge((work.min(MAX_WORK / 8) / OPERATIONS_PER_STEP) as i64);
        (tape, tests)
    }

    fn each_case(&self, vars: &[Atom]) -> impl Iterator<Item = Vec<i128>> + use<> {
        let ranges: Vec<Range> = vars.iter().map(|&var| self.terms.atom_range(var)).collect();
        (0..self.cases(vars)).map(move |mut rest| {
            let digit = |range: &Range| {
                let value = range.lo + rest % range.count();
                rest /= range.count();
                value
            };
            ranges.iter().map(digit).collect()
        })
    }

    fn all_cases(&mut self) -> Option<()> {
        let mut small = self.variables(self.fault);
        small.sort_by_key(|&var| (!self.terms.is_local(var), self.terms.atom_range(var).count()));
        let mut vars = Vec::new();
        for var in small {
            vars.push(var);
            if self.cases(&vars) > MAX_VALUES {
                vars.pop();
            }
        }
        let (mut tape, tests) = self.tape(&vars, self.fault);
        if vars.is_empty() || self.cases(&vars) * tape.operations.len() as i128 > MAX_WORK {
            return None;
        }
        let mut open =
            Vec::from_iter(self.each_case(&vars).filter(|case| tape.passes(case, &tests)));
        // A case that cannot be refuted is seldom alone, but its kind may come last.
        fastrand::Rng::with_seed(0).shuffle(&mut open);
        open.into_iter().try_for_each(|case| self.residue(&vars, &case))
    }

    /// Lists each side's addresses, and looks only at the pairs that collide.
    fn collisions(
        &mut self,
        Overlap([(first, first_bytes), (second, second_bytes)]): &Overlap,
    ) -> Option<()> {
        let gap = first - second;
        let (own, other) = gap.partition(|mono, value| first.coefficient(mono) == value);
        let [first_bytes, second_bytes] =
            [first_bytes, second_bytes].map(|bytes| self.terms.range(bytes).hi);
        let ((first_vars, firsts), (second_vars, mut seconds)) =
            (self.footprint(&own)?, self.footprint(&-other)?);
        let vars = [&first_vars[..], &second_vars].concat();
        if crate::term::overlap(&first_vars, &second_vars) {
            return self.all_cases();
        }
        seconds.sort_unstable();
        let (mut tape, tests) = self.tape(&vars, self.fault);
        let mut work = 0;
        for (address, case) in firsts {
            let start = seconds.partition_point(|(other, _)| other + second_bytes <= address);
            for (_, other_case) in
                seconds[start..].iter().take_while(|(other, _)| *other < address + first_bytes)
            {
                work += tape.operations.len() as i128;
                let both = [&case[..], other_case].concat();
                if work > MAX_WORK
                    || tape.passes(&both, &tests) && self.residue(&vars, &both).is_none()
                {
                    return None;
                }
            }
        }
        Some(())
    }

    /// The variables of `address`, and its value in each case that the facts allow.
    fn footprint(&mut self, address: &Poly) -> Option<(Vec<Atom>, Footprint)> {
        let probe = self.terms.equation(address - address.constant_term());
        let vars = self.variables(probe);
        if self.cases(&vars) > MAX_VALUES {
            return None;
        }
        let (mut tape, mut tests) = self.tape(&vars, Cond::TRUE);
        let slot = tape.poly(self.terms, address);
        tests.push(tape.push(Operation::Fixed(TRUE)));
        if self.cases(&vars) * tape.operations.len() as i128 > MAX_WORK {
            return None;
        }
        let address_in = |case: Vec<i128>| {
            tape.passes(&case, &tests).then(|| Some((tape.values[slot].as_point()?, case)))
        };
        let addresses = self.each_case(&vars).filter_map(address_in).collect::<Option<_>>()?;
        Some((vars, addresses))
    }

    /// Refutes one case that intervals could not.
    fn residue(&mut self, vars: &[Atom], case: &[i128]) -> Option<()> {
        let mut subst =
            Subst::new(self.terms, vars.iter().zip(case).map(|(&var, &value)| (var, value.into())));
        let mut conds = subst.conds(self.terms, &self.facts);
        conds.retain(|&fact| fact != Cond::TRUE);
        conds.push(subst.cond(self.terms, self.fault));
        let refuted = self.residues.contains(&conds)
            || self.residues.len() < MAX_RESIDUES
                && algebra::refutes(
                    self.terms,
                    &conds[..conds.len() - 1],
                    conds[conds.len() - 1],
                    Effort::Quick,
                );
        self.residues.insert(conds);
        refuted.then_some(())
    }
}
