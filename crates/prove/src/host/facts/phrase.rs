//! The host's terms as a contract's. What cannot be phrased gives none, and its clause is left out.

use warpvet_ir::spec::{Arg, IntOp};

use super::*;
use crate::term::{Head, Range};

const MAX_DEPTH: u32 = 5;

/// Whether a contract can say nothing of an atom but its range.
pub fn is_opaque(terms: &Terms, atom: Atom) -> bool {
    use Head::{And, Div, Ite, Max, Min, Mod, Or, Pow2, Xor};
    !matches!(terms.head(atom), Div | Mod | Ite(_) | Min | Max | And | Or | Xor | Pow2)
}

pub fn binary(op: IntOp, a: Int, b: Int) -> Int {
    Int::Binary(op, a.into(), b.into())
}

pub fn both(a: Bool, b: Bool) -> Bool {
    Bool::And(a.into(), b.into())
}

impl Draft<'_, '_> {
    pub(super) fn arg(&mut self, value: Value) -> Arg {
        self.args.iter().position(|&known| known == value).unwrap_or_else(|| {
            self.args.push(value);
            self.args.len() - 1
        })
    }

    pub(super) fn bounded(&mut self, poly: &Poly, range: Range) -> Option<Bool> {
        let value = self.integer(poly).filter(|_| range.is_finite())?;
        let above = Bool::Compare(Relation::Le, Int::Const(range.lo), value.clone());
        Some(both(above, Bool::Compare(Relation::Le, value, Int::Const(range.hi))))
    }

    pub(super) fn integer(&mut self, poly: &Poly) -> Option<Int> {
        let mut sum = None;
        for &(mono, coefficient) in Some(poly).filter(|poly| !poly.is_too_big())?.terms() {
            let mut factors =
                mono.atoms().map(|atom| self.atom(atom)).collect::<Option<Vec<Int>>>()?;
            factors.extend(
                (coefficient != 1 || factors.is_empty()).then_some(Int::Const(coefficient)),
            );
            let term = factors.into_iter().reduce(|a, b| binary(IntOp::Mul, a, b))?;
            sum = Some(match sum {
                Some(earlier) => binary(IntOp::Add, earlier, term),
                None => term,
            });
        }
        Some(sum.unwrap_or(Int::Const(0)))
    }

    /// A polynomial in which `index` stands for the variable of a `forall`.
    pub(super) fn of_element(&mut self, index: Atom, poly: &Poly) -> Option<Int> {
        self.index = Some(index);
        let phrased = (self.walked.terms.depth(poly) <= MAX_DEPTH).then(|| self.integer(poly));
        self.index = None;
        phrased.flatten()
    }

    /// A deep atom gets a ghost too, so that what is shared is written once.
    fn atom(&mut self, atom: Atom) -> Option<Int> {
        let terms = &*self.walked.terms;
        let (is_opaque, range) = (is_opaque(terms, atom), terms.atom_range(atom));
        match self.index {
            Some(index) if index == atom => return Some(Int::Bound(0)),
            Some(index) if terms.atom_locals(atom).contains(&index) => {
                return if is_opaque { None } else { self.definition(atom) };
            }
            _ => {}
        }
        if !self.stand_ins.contains_key(&atom) {
            if !is_opaque && terms.depth(&atom.into()) <= MAX_DEPTH {
                return self.definition(atom);
            }
            let fits = |sign: &Sign| range.within(Type::I64.limits(*sign).into());
            let sign = [Sign::Signed, Sign::Unsigned].into_iter().find(fits)?;
            let ghost = self.ghost(Scalar { ty: Type::I64, sign });
            self.stand_ins.insert(atom, (ghost, sign));
            self.require("a value of the host".into(), |this| match is_opaque {
                true => this.bounded(&atom.into(), range),
                false => {
                    Some(Bool::Compare(Relation::Eq, this.atom(atom)?, this.definition(atom)?))
                }
            });
        }
        let (value, sign) = self.stand_ins[&atom];
        Some(Int::Arg(self.arg(value), sign))
    }

    fn definition(&mut self, atom: Atom) -> Option<Int> {
        let node = self.walked.terms.node(atom).clone();
        let a = self.integer(&node.args[0])?;
        if node.head == Head::Pow2 {
            return Some(binary(IntOp::Shl, Int::Const(1), a));
        }
        let b = self.integer(node.args.get(1)?)?;
        let op = match node.head {
            Head::Ite(cond) => return Some(Int::If(self.truth(cond)?.into(), a.into(), b.into())),
            Head::Div | Head::Mod => {
                let is_natural = self.walked.terms.at_least_zero(node.args[0].clone());
                // What holds of a loop's counter at the launch does not hold of every index.
                let is_natural = match self.index {
                    Some(_) => is_natural == Cond::TRUE,
                    None => self.holds(is_natural),
                };
                if !is_natural {
                    let quotient = floor_quotient(&a, &b);
                    let is_quotient = node.head == Head::Div;
                    return Some(if is_quotient {
                        quotient
                    } else {
                        binary(IntOp::Sub, a, binary(IntOp::Mul, b, quotient))
                    });
                }
                if node.head == Head::Div { IntOp::Div } else { IntOp::Rem }
            }
            Head::Min => IntOp::Min,
            Head::Max => IntOp::Max,
            Head::And => IntOp::And,
            Head::Or => IntOp::Or,
            Head::Xor => IntOp::Xor,
            _ => return None,
        };
        Some(binary(op, a, b))
    }

    pub(super) fn truth(&mut self, cond: Cond) -> Option<Bool> {
        let positive = match &*self.walked.terms.shape(cond).clone() {
            Shape::AtLeastZero(poly) => {
                Bool::Compare(Relation::Ge, self.integer(poly)?, Int::Const(0))
            }
            Shape::Zero(poly) => Bool::Compare(Relation::Eq, self.integer(poly)?, Int::Const(0)),
            Shape::All(parts) => {
                let parts =
                    parts.iter().map(|&part| self.truth(part)).collect::<Option<Vec<_>>>()?;
                parts.into_iter().reduce(both).unwrap_or(Bool::Const(true))
            }
        };
        Some(if cond.is_negated() { Bool::Not(positive.into()) } else { positive })
    }
}

/// The quotient rounded down, by a positive divisor.
fn floor_quotient(a: &Int, b: &Int) -> Int {
    if let Int::Const(divisor) = *b
        && divisor.count_ones() == 1
        && divisor <= 1 << 64
    {
        return binary(IntOp::Shr, a.clone(), Int::Const(divisor.ilog2().into()));
    }
    let is_natural = Bool::Compare(Relation::Ge, a.clone(), Int::Const(0));
    let lowered = binary(IntOp::Sub, binary(IntOp::Add, a.clone(), Int::Const(1)), b.clone());
    let [above, below] =
        [a.clone(), lowered].map(|dividend| binary(IntOp::Div, dividend, b.clone()));
    Int::If(is_natural.into(), above.into(), below.into())
}
