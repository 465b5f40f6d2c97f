//! Terms as C expressions, for inferred clauses and for debugging.

use std::cmp::Reverse;

use num_integer::Integer;
use rustc_hash::FxHashMap;

use super::{Atom, Cond, Head, Poly, Shape, Terms};

/// How tightly an expression holds together, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Sum,
    Quotient,
    Product,
    Primary,
}

struct Text(String, Binding);

impl Text {
    fn as_operand(&self, least: Binding) -> String {
        if self.1 >= least { self.0.clone() } else { format!("({})", self.0) }
    }
}

/// Texts that replace those that some atoms and conditions would get.
#[derive(Clone, Default)]
pub struct Spellings {
    pub atoms: FxHashMap<Atom, String>,
    pub conds: FxHashMap<Cond, String>,
    /// Atoms that are another divided exactly by a constant.
    pub fractions: FxHashMap<Atom, (Atom, i128)>,
}

pub struct Printer<'a> {
    pub terms: &'a Terms,
    pub spellings: &'a Spellings,
}

impl Terms {
    /// A variable's name.
    pub fn name(&self, atom: Atom) -> &str {
        match self.head(atom) {
            Head::Var(index) => &self.names[index as usize],
            _ => "",
        }
    }

    pub fn show_cond(&self, cond: Cond) -> String {
        Printer { terms: self, spellings: &Spellings::default() }.cond(cond)
    }
}

impl Printer<'_> {
    pub fn poly(&self, poly: &Poly) -> String {
        self.sum(poly).0
    }

    /// `poly` with its fractions cleared where their coefficients allow.
    fn whole(&self, poly: &Poly) -> Poly {
        let term = |&(mono, mut value): &(super::Mono, i128)| {
            let mut factor = |atom| match self.spellings.fractions.get(&atom) {
                Some(&(whole, unit)) if value % unit == 0 => {
                    value /= unit;
                    whole
                }
                _ => atom,
            };
            let product = mono
                .atoms()
                .fold(Poly::from(1), |product, atom| product * Poly::from(factor(atom)));
            product * value
        };
        poly.terms().iter().map(term).sum()
    }

    /// What `polys` must be multiplied by for all their fractions to clear.
    fn denominator(&self, polys: &[Poly]) -> i128 {
        let terms = polys.iter().flat_map(Poly::terms);
        terms.fold(1, |scale: i128, &(mono, value)| {
            let units = mono.atoms().filter_map(|atom| self.spellings.fractions.get(&atom));
            let unit: i128 = units.map(|fraction| fraction.1).product();
            scale.lcm(&(unit / unit.gcd(&value)))
        })
    }

    /// A quotient, or a remainder that is only compared with zero, with no fraction in it.
    fn division(&self, args: &[Poly], op: &str, left: Binding) -> Text {
        let scale = self.denominator(args);
        let [x, divisor] = [0, 1].map(|side| self.sum(&(&args[side] * scale)));
        Text(
            format!("{} {op} {}", x.as_operand(left), divisor.as_operand(Binding::Primary)),
            Binding::Quotient,
        )
    }

    fn atom(&self, atom: Atom) -> Text {
        if let Some(&(whole, unit)) = self.spellings.fractions.get(&atom) {
            return Text(format!("{} / {unit}", self.terms.name(whole)), Binding::Quotient);
        }
        let node = self.terms.node(atom);
        let operand = |index: usize, least| self.sum(&node.args[index]).as_operand(least);
        let call = |name: &str| {
            let args: Vec<String> = node.args.iter().map(|arg| self.poly(arg)).collect();
            format!("{name}({})", args.join(", "))
        };
        let infix =
            |left, op| format!("{} {op} {}", operand(0, left), operand(1, Binding::Primary));
        let text = match node.head {
            _ if self.spellings.atoms.contains_key(&atom) => self.spellings.atoms[&atom].clone(),
            Head::Var(_) => self.terms.name(atom).to_owned(),
            Head::Apply(function) => call(&format!("f{}", function.id)),
            Head::Input(object, _) => call(&object.to_string()),
            Head::Div => return self.division(&node.args, "/", Binding::Quotient),
            Head::Mod => return Text(infix(Binding::Primary, "%"), Binding::Quotient),
            Head::Ite(cond) if self.rounds_to_zero(cond, &node.args) => {
                return self.sum(&node.args[0]);
            }
            Head::Ite(cond) => {
                let [then, otherwise] = [0, 1].map(|side| operand(side, Binding::Sum));
                format!("({} ? {then} : {otherwise})", self.cond(cond))
            }
            Head::Min => call("min"),
            Head::Max => call("max"),
            Head::And => format!("({})", infix(Binding::Primary, "&")),
            Head::Or => format!("({})", infix(Binding::Primary, "|")),
            Head::Xor => format!("({})", infix(Binding::Primary, "^")),
            Head::Pow2 => format!("(1 << {})", operand(0, Binding::Primary)),
            other => call(&format!("{other:?}")),
        };
        Text(text, Binding::Primary)
    }

    /// Whether a choice between `arms` is C's `/` or `%` of a number that may be negative.
    fn rounds_to_zero(&self, natural: Cond, arms: &[Poly]) -> bool {
        let Some(above) = arms[0].as_atom().map(|atom| self.terms.node(atom)) else { return false };
        let is_like = |atom| {
            let below = self.terms.node(atom);
            below.head == above.head && below.args[1] == above.args[1]
        };
        matches!(above.head, Head::Div | Head::Mod)
            && self.terms.as_inequality(natural).as_ref() == Some(&above.args[0])
            && arms[1].variable_terms().len() == 1
            && arms[1].atoms().all(is_like)
    }

    /// Products that add up to `poly`, each with whether it is subtracted. An atom that several
    /// terms share is factored out.
    fn products(&self, poly: &Poly) -> Vec<(bool, Text)> {
        let uses = |atom| poly.terms().iter().filter(|term| term.0.contains(atom)).count();
        let shared = poly.atoms().max_by_key(|&atom| (uses(atom), Reverse(atom)));
        if let Some(atom) = shared.filter(|&atom| uses(atom) > 1) {
            let (factor, rest) = poly.factor_out(atom.into());
            let negative = factor.variable_terms().iter().all(|term| term.1 < 0);
            let factors = [self.sum(&if negative { -factor } else { factor }), self.atom(atom)];
            let mut products = vec![(negative, product(factors.into()))];
            products.extend(self.products(&rest));
            return products;
        }
        let mut terms = poly.terms().to_vec();
        terms.sort_by_key(|&(mono, _)| (Reverse(mono.degree()), mono));
        let term = |(mono, value): (super::Mono, i128)| {
            let mut factors: Vec<Text> = mono.atoms().map(|atom| self.atom(atom)).collect();
            if value.abs() != 1 || factors.is_empty() {
                factors.push(Text(value.abs().to_string(), Binding::Primary));
            }
            factors.reverse();
            (value < 0, product(factors))
        };
        terms.into_iter().map(term).collect()
    }

    fn sum(&self, poly: &Poly) -> Text {
        let mut products = self.products(&self.whole(poly));
        if let Some(first) = products.iter().position(|(negative, _)| !negative) {
            products[..=first].rotate_right(1);
        }
        let mut products = products.into_iter();
        let first = match products.next() {
            None => Text("0".to_owned(), Binding::Primary),
            Some((false, text)) => text,
            Some((true, text)) => Text(format!("-{}", text.0), Binding::Sum),
        };
        products.fold(first, |sum, (negative, text)| {
            Text(format!("{} {} {}", sum.0, if negative { '-' } else { '+' }, text.0), Binding::Sum)
        })
    }

    /// `poly >= 0`, with the smaller side on the left.
    fn inequality(&self, poly: &Poly) -> String {
        for (remainder, relation) in [(-poly, "=="), (poly + 1, "!=")] {
            if let Some(node) = self.terms.matching(&remainder, Head::Mod) {
                return format!(
                    "{} {relation} 0",
                    self.division(&node.args, "%", Binding::Primary).0
                );
            }
        }
        // Between multiples, `<` and the limit of a type need not be restated as multiples.
        let scale = self.denominator(std::slice::from_ref(poly));
        let scale =
            if poly.constant_term().saturating_mul(scale) > u32::MAX.into() { 1 } else { scale };
        let slack = if poly.constant_term() == -1 || poly.constant_term() > 1 << 16 {
            scale - 1
        } else {
            0
        };
        let poly = poly * scale + slack;
        let constant = poly.constant_term();
        let (large, small) = (poly - constant).partition(|_, value| value > 0);
        let (left, relation, right) = match constant {
            -1 => (-small, "<", large),
            ..0 => (-small - constant, "<=", large),
            0.. if small.is_zero() => (Poly::from(-constant), "<=", large),
            0.. => (-small, "<=", large + constant),
        };
        format!("{} {relation} {}", self.poly(&left), self.poly(&right))
    }

    pub fn cond(&self, cond: Cond) -> String {
        if let Some(text) = self.spellings.conds.get(&cond) {
            return text.clone();
        }
        let negated = cond.is_negated();
        match &**self.terms.shape(cond) {
            Shape::AtLeastZero(poly) if negated => self.inequality(&(-poly - 1)),
            Shape::AtLeastZero(poly) => self.inequality(poly),
            Shape::Zero(poly) => {
                let poly = poly * self.denominator(std::slice::from_ref(poly));
                let (left, right) = poly.partition(|_, value| value > 0);
                let relation = if negated { "!=" } else { "==" };
                format!("{} {relation} {}", self.poly(&left), self.poly(&-right))
            }
            Shape::All(parts) if parts.is_empty() => (!negated).to_string(),
            Shape::All(parts) => {
                let part = |part: &Cond| match &**self.terms.shape(*part) {
                    Shape::All(_) => format!("({})", self.cond(part.negate_if(negated))),
                    _ => self.cond(part.negate_if(negated)),
                };
                let parts: Vec<String> = parts.iter().map(part).collect();
                parts.join(if negated { " || " } else { " && " })
            }
        }
    }
}

fn product(mut factors: Vec<Text>) -> Text {
    if factors.len() == 1 {
        return factors.remove(0);
    }
    let factors: Vec<String> =
        factors.iter().map(|factor| factor.as_operand(Binding::Product)).collect();
    Text(factors.join(" * "), Binding::Product)
}
