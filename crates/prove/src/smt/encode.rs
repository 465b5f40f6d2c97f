//! Conditions as SMT-LIB, over integers or over bit-vectors that are wide enough never to wrap.
//! Only generated names appear in the text.

use std::collections::BTreeSet;
use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::Model;
use crate::term::{Atom, Cond, Head, Poly, Range, Shape, Terms};

const MAX_CONGRUENCES: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Theory {
    Integers,
    BitVectors,
}

/// Conditions with the definitions of all their atoms.
pub struct Script {
    assertions: Vec<Cond>,
    atoms: Vec<Atom>,
}

fn is_opaque(terms: &Terms, atom: Atom) -> bool {
    matches!(terms.head(atom), Head::Apply(_) | Head::Input(..))
}

impl Script {
    pub fn new(terms: &mut Terms, mut assertions: Vec<Cond>) -> Self {
        let (mut defined, mut compared) = (FxHashSet::default(), FxHashSet::default());
        loop {
            let atoms = terms.walk(&assertions, |atom| !matches!(terms.head(atom), Head::Apply(_)));
            let before = assertions.len();
            for (index, &atom) in atoms.iter().enumerate() {
                if defined.insert(atom) {
                    assertions.push(terms.definition(atom));
                }
                for &other in &atoms[..index] {
                    if (is_opaque(terms, atom) || terms.is_relatable(atom))
                        && terms.head(other) == terms.head(atom)
                        && compared.len() < MAX_CONGRUENCES
                        && compared.insert((atom, other))
                    {
                        assertions.push(congruence(terms, atom, other));
                        assertions
                            .extend(terms.is_relatable(atom).then(|| terms.relation(atom, other)));
                    }
                }
            }
            assertions.retain(|&cond| cond != Cond::TRUE);
            if atoms.iter().all(|atom| defined.contains(atom)) && assertions.len() <= before {
                let atoms =
                    terms.walk(&assertions, |atom| !matches!(terms.head(atom), Head::Apply(_)));
                if atoms.iter().all(|atom| defined.contains(atom)) {
                    return Script { assertions, atoms };
                }
            }
        }
    }

    /// Integers are better at index arithmetic, but only bit-vectors know bit operations exactly.
    pub fn theories(&self, terms: &Terms) -> Vec<Theory> {
        let has_bits = self.atoms.iter().any(|&atom| {
            matches!(
                terms.head(atom),
                Head::And | Head::Or | Head::Xor | Head::CountOnes | Head::TrailingZeros
            )
        });
        let finite = self.atoms.iter().all(|&atom| terms.atom_range(atom).is_finite());
        match (finite, has_bits) {
            (true, true) => vec![Theory::BitVectors, Theory::Integers],
            (true, false) => vec![Theory::Integers, Theory::BitVectors],
            (false, _) => vec![Theory::Integers],
        }
    }

    pub fn text(&self, terms: &Terms, theory: Theory) -> String {
        let mut writer =
            Writer { terms, theory, script: self, text: String::new(), named: BTreeSet::new() };
        (0..self.atoms.len()).for_each(|index| writer.declare(index));
        for &cond in &self.assertions {
            let name = writer.cond(cond);
            writer.line(format!("(assert {name})"));
        }
        writer.text
    }

    pub fn model_request(&self) -> String {
        (0..self.atoms.len()).map(|index| format!("(eval a{index} :completion true)\n")).collect()
    }

    pub fn read_model(&self, terms: &Terms, theory: Theory, reply: &str) -> Model {
        let value = |atom: Atom, line: &str| match theory {
            Theory::Integers => line.replace(['(', ')', ' '], "").parse().ok(),
            Theory::BitVectors => {
                let bits = u128::from_str_radix(
                    line.get(2..)?,
                    if line.starts_with("#x") { 16 } else { 2 },
                )
                .ok()?;
                let range = terms.atom_range(atom);
                let spare = 128 - atom_width(range);
                Some(if range.lo < 0 { ((bits << spare) as i128) >> spare } else { bits as i128 })
            }
        };
        self.atoms
            .iter()
            .zip(reply.lines())
            .filter_map(|(&atom, line)| Some((atom, value(atom, line)?)))
            .collect()
    }
}

fn congruence(terms: &mut Terms, a: Atom, b: Atom) -> Cond {
    let (own, theirs) = (terms.node(a).clone(), terms.node(b).clone());
    if own.args.len() != theirs.args.len() {
        return Cond::TRUE;
    }
    let same: Vec<Cond> = own.args.iter().zip(&theirs.args).map(|(a, b)| terms.eq(a, b)).collect();
    let (same, equal) = (terms.all(same), terms.eq(&a.into(), &b.into()));
    terms.implies(same, equal)
}

/// The bits of a two's complement number that holds a finite range.
fn signed_width(range: Range) -> u32 {
    129 - range.hi.max(!range.lo).max(0).leading_zeros()
}

/// A natural number needs no sign bit.
fn atom_width(range: Range) -> u32 {
    (signed_width(range) - u32::from(range.lo >= 0)).max(1)
}

struct Writer<'a> {
    terms: &'a Terms,
    theory: Theory,
    script: &'a Script,
    text: String,
    named: BTreeSet<usize>,
}

impl Writer<'_> {
    fn line(&mut self, line: String) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.text, "{line}");
    }

    fn declare(&mut self, index: usize) {
        let atom = self.script.atoms[index];
        let range = self.terms.atom_range(atom);
        let sort = if self.theory == Theory::Integers {
            "Int".to_owned()
        } else {
            format!("(_ BitVec {})", atom_width(range))
        };
        self.line(format!("(declare-const a{index} {sort})"));
        let width = signed_width(range);
        let (value, le) =
            (self.atom(atom, width), if self.theory == Theory::Integers { "<=" } else { "bvsle" });
        if range.lo > Range::ALL.lo {
            self.line(format!("(assert ({le} {} {value}))", self.number(range.lo, width)));
        }
        if range.hi < Range::ALL.hi {
            self.line(format!("(assert ({le} {value} {}))", self.number(range.hi, width)));
        }
        if self.theory == Theory::BitVectors {
            self.define_bit_operation(atom);
        }
    }

    fn define_bit_operation(&mut self, atom: Atom) {
        let node = self.terms.node(atom);
        if !matches!(
            node.head,
            Head::And | Head::Or | Head::Xor | Head::CountOnes | Head::TrailingZeros
        ) {
            return;
        }
        let width = node
            .args
            .iter()
            .map(|arg| self.width(arg))
            .max()
            .unwrap_or(0)
            .max(signed_width(self.terms.atom_range(atom)));
        let args: Vec<String> = node.args.iter().map(|arg| self.poly(arg, width)).collect();
        let bit = |at: u32| format!("((_ extract {at} {at}) {})", args[0]);
        let (value, least) = match node.head {
            Head::And => (format!("(bvand {})", args.join(" ")), 0),
            Head::Or => (format!("(bvor {})", args.join(" ")), 0),
            Head::Xor => (format!("(bvxor {})", args.join(" ")), 0),
            Head::CountOnes => (
                format!(
                    "(bvadd {})",
                    (0..width)
                        .map(|at| format!("((_ zero_extend {}) {})", width - 1, bit(at)))
                        .collect::<String>()
                ),
                0,
            ),
            _ => (
                (0..width).rev().fold(self.number(0, width), |rest, at| {
                    format!("(ite (= {} #b1) {} {rest})", bit(at), self.number(at.into(), width))
                }),
                1,
            ),
        };
        let domain: String =
            args.iter().map(|arg| format!("(bvsge {arg} {})", self.number(least, width))).collect();
        self.line(format!("(assert (=> (and {domain}) (= {} {value})))", self.atom(atom, width)));
    }

    /// A width in which `poly` cannot wrap.
    fn width(&self, poly: &Poly) -> u32 {
        let range = self.terms.range(poly);
        if range.is_finite() {
            return signed_width(range).max(2);
        }
        let term = |&(mono, value): &(crate::term::Mono, i128)| {
            signed_width(Range::point(value))
                + mono.atoms().map(|atom| signed_width(self.terms.atom_range(atom))).sum::<u32>()
        };
        poly.terms().iter().map(term).max().unwrap_or(0) + poly.terms().len().ilog2() + 2
    }

    fn number(&self, value: i128, width: u32) -> String {
        let size = value.unsigned_abs();
        match (self.theory, value < 0) {
            (Theory::Integers, false) => size.to_string(),
            (Theory::Integers, true) => format!("(- {size})"),
            (Theory::BitVectors, false) => format!("(_ bv{size} {width})"),
            (Theory::BitVectors, true) => format!("(bvneg (_ bv{size} {width}))"),
        }
    }

    fn atom(&self, atom: Atom, width: u32) -> String {
        let name = format!("a{}", self.script.atoms.partition_point(|&other| other < atom));
        let range = self.terms.atom_range(atom);
        match self.theory {
            Theory::Integers => name,
            Theory::BitVectors if width <= atom_width(range) => {
                format!("((_ extract {} 0) {name})", width - 1)
            }
            Theory::BitVectors => format!(
                "((_ {}_extend {}) {name})",
                if range.lo < 0 { "sign" } else { "zero" },
                width - atom_width(range)
            ),
        }
    }

    fn poly(&self, poly: &Poly, width: u32) -> String {
        let [add, mul] =
            if self.theory == Theory::Integers { ["+", "*"] } else { ["bvadd", "bvmul"] };
        let apply = |operator: &str, mut parts: Vec<String>| {
            if parts.len() == 1 {
                parts.remove(0)
            } else {
                format!("({operator} {})", parts.join(" "))
            }
        };
        let term = |&(mono, value): &(crate::term::Mono, i128)| {
            let scale = (value != 1 || mono.degree() == 0).then(|| self.number(value, width));
            apply(
                mul,
                scale.into_iter().chain(mono.atoms().map(|atom| self.atom(atom, width))).collect(),
            )
        };
        if poly.is_zero() {
            self.number(0, width)
        } else {
            apply(add, poly.terms().iter().map(term).collect())
        }
    }

    fn cond(&mut self, cond: Cond) -> String {
        if self.named.insert(cond.index()) {
            let shape = self.terms.shape(cond);
            let body = match &**shape {
                Shape::AtLeastZero(poly) | Shape::Zero(poly) => {
                    let relation = match (&**shape, self.theory) {
                        (Shape::Zero(_), _) => "=",
                        (_, Theory::Integers) => ">=",
                        (_, Theory::BitVectors) => "bvsge",
                    };
                    let width = if self.theory == Theory::Integers { 0 } else { self.width(poly) };
                    format!("({relation} {} {})", self.poly(poly, width), self.number(0, width))
                }
                Shape::All(parts) => format!(
                    "(and true {})",
                    parts.iter().map(|&part| self.cond(part)).collect::<Vec<_>>().join(" ")
                ),
            };
            self.line(format!("(define-fun c{} () Bool {body})", cond.index()));
        }
        if cond.is_negated() {
            format!("(not c{})", cond.index())
        } else {
            format!("c{}", cond.index())
        }
    }
}
