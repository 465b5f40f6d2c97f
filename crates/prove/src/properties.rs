//! Random terms and questions over a few small variables, compared with trying every value.
//! `WARPVET_SEEDS=1000..50000` runs other seeds.

use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustc_hash::FxBuildHasher;
use warpvet_toolchain::Toolchain;

use crate::algebra::{self, Effort};
use crate::enumerate::{self, Overlap};
use crate::ledger::Question;
use crate::smt::{Answer, Solver};
use crate::term::{Atom, Cond, Function, Head, Poly, Range, Role, Shape, Subst, Terms};

const VARIABLES: usize = 4;
const RANGES: [(i128, i128); 8] =
    [(0, 1), (0, 3), (1, 4), (-2, 2), (0, 7), (1, 3), (30, 33), (-4, -1)];
const CONSTANTS: [i128; 14] = [1, 1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 12, 16, 32];

type Point = [i128; VARIABLES];

/// A term with the value that it ought to have at each point, where it has one.
struct Meant<T, V> {
    term: T,
    values: Vec<Option<V>>,
}

type Number = Meant<Poly, i128>;
type Meaning = Box<dyn Fn(i128, i128) -> Option<i128>>;
type Truth = Meant<Cond, bool>;

fn zip<A: Copy, B: Copy, C>(
    a: &[Option<A>],
    b: &[Option<B>],
    combine: impl Fn(A, B) -> Option<C>,
) -> Vec<Option<C>> {
    a.iter().zip(b).map(|(&a, &b)| combine(a?, b?)).collect()
}

struct World {
    rng: Rng,
    terms: Terms,
    vars: [Atom; VARIABLES],
    function: Function,
    points: Vec<Point>,
}

/// The value of the world's uninterpreted function.
fn scatter(args: &[i128]) -> i128 {
    (FxBuildHasher.hash_one(args) >> 20) as i128 % 6
}

impl World {
    fn new(seed: u64) -> Self {
        let (mut rng, mut terms) = (Rng::with_seed(seed), Terms::new());
        let mut points = vec![[0; VARIABLES]];
        let vars = std::array::from_fn(|at| {
            let (lo, hi) = RANGES[rng.usize(..RANGES.len())];
            let with = |mut point: Point, value| {
                point[at] = value;
                point
            };
            points = points
                .iter()
                .flat_map(|&point| (lo..=hi).map(move |value| with(point, value)))
                .collect();
            terms.var(
                format!("x{at}"),
                Range::new(lo, hi),
                if at == 0 { Role::Input } else { Role::Local },
            )
        });
        World { function: terms.function(Range::new(0, 5)), rng, terms, vars, points }
    }

    fn constant(&mut self) -> Number {
        let value = CONSTANTS[self.rng.usize(..CONSTANTS.len())]
            * if self.rng.u8(..6) == 0 { -1 } else { 1 };
        Meant { term: value.into(), values: vec![Some(value); self.points.len()] }
    }

    fn number(&mut self, depth: u32) -> Number {
        if depth == 0 || self.rng.u8(..8) == 0 {
            let at = self.rng.usize(..VARIABLES);
            let values = self.points.iter().map(|point| Some(point[at])).collect();
            return Meant { term: self.vars[at].into(), values };
        }
        let a = self.number(depth - 1);
        let b = if self.rng.bool() { self.constant() } else { self.number(depth - 1) };
        let (choice, test) = (self.rng.u8(..24), self.truth(0));
        let (terms, x, y) = (&mut self.terms, &a.term, &b.term);
        let head = [Head::And, Head::Or, Head::Xor][usize::from(choice % 3)];
        let bits = move |a: i128, b: i128| [a & b, a | b, a ^ b][usize::from(choice % 3)];
        let (term, meaning): (Poly, Meaning) = match choice {
            0..=3 => (x + y, Box::new(|a, b| Some(a + b))),
            4 => (x - y, Box::new(|a, b| Some(a - b))),
            5..=7 if x.degree() + y.degree() < 4 => (x * y, Box::new(|a, b| Some(a * b))),
            5..=9 => (terms.div(x, y), Box::new(|a, b| (b > 0).then(|| a.div_euclid(b)))),
            10 | 11 => (terms.modulo(x, y), Box::new(|a, b| (b > 0).then(|| a.rem_euclid(b)))),
            12 | 13 => {
                let natural = [x, y].map(|operand| terms.at_least_zero(operand.clone()));
                match (terms.truncating_division(x, y, natural), choice) {
                    ((quotient, _), 12) => (quotient, Box::new(i128::checked_div)),
                    ((_, remainder), _) => (remainder, Box::new(i128::checked_rem)),
                }
            }
            14 => (terms.min(x, y), Box::new(|a, b| Some(a.min(b)))),
            15 => (terms.max(x, y), Box::new(|a, b| Some(a.max(b)))),
            16..=18 => match terms.bitwise_with_constant(head, x, y) {
                Some(term) => (term, Box::new(move |a, b| Some(bits(a, b)))),
                None => (
                    terms.bitwise(head, x, y),
                    Box::new(move |a, b| (a.min(b) >= 0).then(|| bits(a, b))),
                ),
            },
            19 if terms.range(x).hi < 12 => {
                (terms.pow2(x), Box::new(|a, _| (a >= 0).then(|| 1 << a)))
            }
            19 | 20 => match self.rng.u8(..4) {
                0 => (
                    terms.count_bits(Head::CountOnes, x),
                    Box::new(|a, _| (a >= 0).then(|| a.count_ones().into())),
                ),
                1 => (
                    terms.count_bits(Head::BitLength, x),
                    Box::new(|a, _| (a >= 0).then(|| (128 - a.leading_zeros()).into())),
                ),
                2 => (
                    terms.count_bits(Head::TrailingZeros, x),
                    Box::new(|a, _| (a > 0).then(|| a.trailing_zeros().into())),
                ),
                _ => (
                    terms.wrap(x, Range::new(-4, 3)),
                    Box::new(|a, _| Some((a + 4).rem_euclid(8) - 4)),
                ),
            },
            21 => {
                (terms.apply(self.function, vec![x.clone()]), Box::new(|a, _| Some(scatter(&[a]))))
            }
            _ => {
                let sides = test.values.iter().zip(a.values.iter().zip(&b.values));
                let values = sides.map(|(&test, (&a, &b))| if test? { a } else { b }).collect();
                return Meant { term: terms.ite(test.term, x, y), values };
            }
        };
        Meant { term, values: zip(&a.values, &b.values, meaning) }
    }

    fn truth(&mut self, depth: u32) -> Truth {
        if depth > 0 && self.rng.u8(..4) == 0 {
            let (a, b) = (self.truth(depth - 1), self.truth(depth - 1));
            let (term, meaning): (Cond, fn(bool, bool) -> bool) = match self.rng.u8(..3) {
                0 => (self.terms.and(a.term, b.term), |a, b| a && b),
                1 => (self.terms.implies(a.term, b.term), |a, b| !a || b),
                _ => (self.terms.choose(a.term, !b.term, b.term), |a, b| a != b),
            };
            return Meant { term, values: zip(&a.values, &b.values, |a, b| Some(meaning(a, b))) };
        }
        let (a, b) = (self.number(depth), self.number(depth / 2));
        // Some point lies on the boundary.
        let at = self.rng.usize(..self.points.len());
        let gap = a.values[at].zip(b.values[at]).map_or(0, |(a, b)| a - b);
        let difference = a.term - b.term - gap;
        let (term, meaning): (Cond, fn(i128) -> bool) = match self.rng.u8(..7) {
            0 | 1 => (self.terms.at_least_zero(difference), |value| value >= 0),
            2 | 3 => (self.terms.at_least_zero(-difference), |value| value <= 0),
            4 | 5 => (self.terms.zero(difference), |value| value == 0),
            _ => (!self.terms.zero(difference), |value| value != 0),
        };
        Meant { term, values: zip(&a.values, &b.values, |a, b| Some(meaning(a - b - gap))) }
    }

    /// Outside its domain an atom takes the least value of its range.
    fn atom_at(&self, atom: Atom, point: &Point) -> i128 {
        let (node, range) = (self.terms.node(atom), self.terms.atom_range(atom));
        let args: Vec<i128> = node.args.iter().map(|arg| self.poly_at(arg, point)).collect();
        let value = match node.head {
            Head::Var(_) => point[self.vars.iter().position(|&var| var == atom).unwrap()],
            Head::Apply(_) => scatter(&args),
            Head::Ite(cond) => args[usize::from(!self.cond_at(cond, point))],
            head => head.evaluate(&args).unwrap_or(range.lo),
        };
        assert!(range.contains(value), "{atom:?} is {value} at {point:?}, outside {range:?}");
        value
    }

    fn poly_at(&self, poly: &Poly, point: &Point) -> i128 {
        let product = |&(mono, value): &(crate::term::Mono, i128)| {
            mono.atoms().fold(value, |product, atom| product * self.atom_at(atom, point))
        };
        poly.terms().iter().map(product).sum()
    }

    fn cond_at(&self, cond: Cond, point: &Point) -> bool {
        cond.is_negated()
            != match &**self.terms.shape(cond) {
                Shape::AtLeastZero(poly) => self.poly_at(poly, point) >= 0,
                Shape::Zero(poly) => self.poly_at(poly, point) == 0,
                Shape::All(parts) => parts.iter().all(|&part| self.cond_at(part, point)),
            }
    }

    /// Facts that leave few points, and those points.
    fn barely_possible(&mut self) -> (Vec<Cond>, Vec<Point>) {
        let (mut facts, mut left) = (Vec::new(), Vec::from_iter(0..self.points.len()));
        for _ in 0..self.rng.u8(2..12) {
            let depth = self.rng.u32(..4);
            let truth = self.truth(depth);
            let kept: Vec<usize> =
                left.iter().copied().filter(|&at| truth.values[at] == Some(true)).collect();
            if !kept.is_empty() {
                facts.push(truth.term);
                left = kept;
            }
        }
        (facts, left.into_iter().map(|at| self.points[at]).collect())
    }
}

fn for_seeds(count: u64, check: impl Fn(World) + std::panic::RefUnwindSafe) {
    let seeds = std::env::var("WARPVET_SEEDS").map_or(0..count, |text| {
        let (start, end) = text.split_once("..").expect("WARPVET_SEEDS is START..END");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let is_wrong = |&seed: &u64| std::panic::catch_unwind(|| check(World::new(seed))).is_err();
    let wrong: Vec<u64> = seeds.filter(is_wrong).take(5).collect();
    assert!(wrong.is_empty(), "seeds {wrong:?} went wrong");
}

#[test]
fn terms_keep_their_meaning_and_obey_their_definitions() {
    for_seeds(400, |mut world| {
        let (number, truth) = (world.number(4), world.truth(3));
        let whole = world.terms.equation(number.term.clone());
        let atoms = world.terms.reachable(&[whole, truth.term]);
        let definitions: Vec<Cond> =
            atoms.iter().map(|&atom| world.terms.definition(atom)).collect();
        for (at, point) in world.points.iter().enumerate().step_by(7) {
            let shown = || format!("{} at {point:?}", world.terms.show_cond(whole));
            let value = world.poly_at(&number.term, point);
            assert!(number.values[at].is_none_or(|meant| meant == value), "{}", shown());
            let holds = world.cond_at(truth.term, point);
            assert!(truth.values[at].is_none_or(|meant| meant == holds), "{point:?}");
            for &definition in &definitions {
                assert!(world.cond_at(definition, point), "{}", world.terms.show_cond(definition));
            }
        }
    });
}

#[test]
fn substituting_is_evaluating_elsewhere() {
    for_seeds(400, |mut world| {
        let (number, truth, value) = (world.number(3), world.truth(2), world.number(1));
        let which = world.rng.usize(..VARIABLES);
        let mut subst = Subst::new(&world.terms, [(world.vars[which], value.term)]);
        let poly = subst.poly(&mut world.terms, &number.term);
        let cond = subst.cond(&mut world.terms, truth.term);
        for (point, value) in world.points.iter().zip(value.values).step_by(7) {
            let (mut moved, Some(value)) = (*point, value) else { continue };
            moved[which] = value;
            let Ok(at) = world.points.binary_search(&moved) else { continue };
            let (value, holds) = (world.poly_at(&poly, point), world.cond_at(cond, point));
            assert!(number.values[at].is_none_or(|meant| meant == value), "{point:?}");
            assert!(truth.values[at].is_none_or(|meant| meant == holds), "{point:?}");
        }
    });
}

#[test]
fn what_is_possible_is_not_refuted() {
    for_seeds(150, |mut world| {
        let (mut facts, points) = world.barely_possible();
        let shown: Vec<String> = facts.iter().map(|&fact| world.terms.show_cond(fact)).collect();
        let ranges = algebra::ranges(&mut world.terms, &facts, &world.vars.map(Poly::from));
        let ranges = ranges.unwrap_or_else(|| panic!("no ranges for {shown:#?}"));
        let is_inside =
            |point: &Point| point.iter().zip(&ranges).all(|(&x, range)| range.contains(x));
        assert!(points.iter().all(is_inside), "{ranges:?} for {shown:#?}");
        let Some(fault) = facts.pop() else { return };
        let is_refuted = algebra::refutes(&mut world.terms, &facts, fault, Effort::Thorough);
        assert!(!is_refuted, "the algebra denies {:?} for {shown:#?}", points[0]);
        let is_refuted = enumerate::refutes(&mut world.terms, &Question::new(facts, fault));
        assert!(!is_refuted, "enumeration denies {:?} for {shown:#?}", points[0]);
    });
}

#[test]
fn addresses_that_can_overlap_are_not_kept_apart() {
    for_seeds(150, |mut world| {
        let (facts, points) = world.barely_possible();
        let at = world.points.binary_search(&points[0]).unwrap();
        let (a, b) = (world.number(3), world.number(2));
        let Some((x, y)) = a.values[at].zip(b.values[at]) else { return };
        let [a_bytes, b_bytes] = [(); 2].map(|()| world.rng.i128(1..5));
        let moved = b.term + (x - y) + if world.rng.bool() { a_bytes - 1 } else { 1 - b_bytes };
        let ends = [
            world.terms.lt(&a.term, &(&moved + b_bytes)),
            world.terms.lt(&moved, &(&a.term + a_bytes)),
        ];
        let overlap = Some(Overlap([(a.term, a_bytes.into()), (moved, b_bytes.into())]));
        let question = Question { overlap, ..Question::new(facts, world.terms.all(ends)) };
        assert_eq!(question.refute(&mut world.terms), None, "{:?}", points[0]);
    });
}

#[test]
fn the_solver_is_told_nothing_false() {
    let solver = std::sync::Mutex::new(Solver::new(&crate::Options {
        z3: Some(Toolchain::locate().z3().unwrap()),
        ..Default::default()
    }));
    for_seeds(30, |mut world| {
        let (mut facts, points) = world.barely_possible();
        let Some(fault) = facts.pop() else { return };
        let deadline = Instant::now() + Duration::from_secs(5);
        let answer =
            solver.lock().unwrap().decide(&mut world.terms, &Question::new(facts, fault), deadline);
        assert!(
            !matches!(answer, Answer::Impossible | Answer::Unknown("the solver failed")),
            "{:?}",
            points[0]
        );
    });
}
