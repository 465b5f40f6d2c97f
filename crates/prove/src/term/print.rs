//! Terms as C expressions, for inferred clauses and for debugging.

use super::{Atom, Cond, Head, Poly, Shape, Terms};

impl Terms {
    /// A variable's name.
    pub fn name(&self, atom: Atom) -> &str {
        match self.head(atom) {
            Head::Var(index) => &self.names[index as usize],
            _ => "",
        }
    }

    fn show_atom(&self, atom: Atom) -> String {
        let node = self.node(atom);
        let operand = |index: usize| {
            let arg = &node.args[index];
            let plain =
                arg.as_constant().is_some() || arg.as_atom().is_some_and(|atom| self.is_var(atom));
            if plain { self.show(arg) } else { format!("({})", self.show(arg)) }
        };
        let call = |name: &str| {
            format!(
                "{name}({})",
                node.args.iter().map(|arg| self.show(arg)).collect::<Vec<_>>().join(", ")
            )
        };
        match node.head {
            Head::Var(_) => self.name(atom).to_owned(),
            Head::Apply(function) => call(&format!("f{}", function.id)),
            Head::Input(object, _) => call(&object.to_string()),
            Head::Div => format!("({} / {})", operand(0), operand(1)),
            Head::Mod => format!("({} % {})", operand(0), operand(1)),
            Head::Ite(cond) => {
                format!("({} ? {} : {})", self.show_cond(cond), operand(0), operand(1))
            }
            Head::Min => call("min"),
            Head::Max => call("max"),
            Head::And => format!("({} & {})", operand(0), operand(1)),
            Head::Or => format!("({} | {})", operand(0), operand(1)),
            Head::Xor => format!("({} ^ {})", operand(0), operand(1)),
            Head::Pow2 => format!("(1 << {})", operand(0)),
            Head::CountOnes | Head::BitLength | Head::TrailingZeros => {
                call(&format!("{:?}", node.head))
            }
        }
    }

    /// Positive terms first, higher degrees first, and factors in the order of their declaration.
    pub fn show(&self, poly: &Poly) -> String {
        let mut terms = poly.terms().to_vec();
        terms.sort_by_key(|&(mono, value)| (value < 0, std::cmp::Reverse(mono.degree()), mono));
        let mut text = String::new();
        for (mono, value) in terms {
            text += match (text.is_empty(), value < 0) {
                (true, true) => "-",
                (true, false) => "",
                (false, true) => " - ",
                (false, false) => " + ",
            };
            let mut factors: Vec<String> = mono.atoms().map(|atom| self.show_atom(atom)).collect();
            if value.abs() != 1 || factors.is_empty() {
                factors.push(value.abs().to_string());
            }
            factors.reverse();
            text += &factors.join(" * ");
        }
        if text.is_empty() { "0".to_owned() } else { text }
    }

    pub fn show_cond(&self, cond: Cond) -> String {
        let sides = |poly: &Poly, relation: &str| {
            let (left, right) = poly.partition(|_, value| value > 0);
            format!("{} {relation} {}", self.show(&left), self.show(&-right))
        };
        match (&**self.shape(cond), cond.is_negated()) {
            (Shape::AtLeastZero(poly), negated) => sides(poly, if negated { "<" } else { ">=" }),
            (Shape::Zero(poly), negated) => sides(poly, if negated { "!=" } else { "==" }),
            (Shape::All(parts), negated) if parts.is_empty() => (!negated).to_string(),
            (Shape::All(parts), negated) => {
                let parts: Vec<String> =
                    parts.iter().map(|part| self.show_cond(part.negate_if(negated))).collect();
                format!("({})", parts.join(if negated { " || " } else { " && " }))
            }
        }
    }
}
