//! How floats compare. Each float that is not NaN has a *rank*, an integer that orders it among
//! the others, with one rank for both zeros. Minima, maxima, signs and choices are followed through.

use warpvet_ir::{FloatOp, FloatRelation, Kernel, Op, ParamKind, Type};

use crate::inputs::{Choice, Inputs};
use crate::ledger::Question;
use crate::term::{Atom, Cond, Function, Head, Poly, Range, Subst, Terms};

/// Deeper terms are left opaque.
const MAX_DEPTH: u32 = 40;
const MAX_COMPARISONS: usize = 200;

pub struct Order {
    rank: Function,
    is_nan: Function,
    finite_params: Vec<Atom>,
    finite_objects: Vec<(warpvet_ir::ObjectId, Type)>,
}

/// What is known of one float. The rank of a NaN means nothing.
pub struct Ranked {
    pub rank: Poly,
    pub is_nan: Cond,
}

impl Order {
    pub fn new(terms: &mut Terms, kernel: &Kernel, inputs: &Inputs) -> Self {
        let is_finite = |choice: Choice| matches!(choice, Choice::Param(id) if matches!(kernel.params[id].kind, ParamKind::Scalar(scalar) if scalar.ty.is_float()) && !matches!(choice, Choice::Param(id) if kernel.params[id].may_be_nonfinite));
        let objects = kernel.objects.iter().filter(|(_, object)| {
            !object.may_be_nonfinite && object.initial == warpvet_ir::Initial::Input
        });
        Order {
            rank: terms.function(Range::new(-(1 << 64), 1 << 64)),
            is_nan: terms.function(Range::new(0, 1)),
            finite_params: inputs
                .choices
                .iter()
                .filter(|each| is_finite(each.0))
                .map(|each| each.1)
                .collect(),
            finite_objects: objects.map(|(id, object)| (id, object.element.scalar.ty)).collect(),
        }
    }

    pub fn of(&self, terms: &mut Terms, bits: &Poly, ty: Type) -> Ranked {
        self.within_depth(terms, bits, ty, MAX_DEPTH)
    }

    fn within_depth(&self, terms: &mut Terms, bits: &Poly, ty: Type, depth: u32) -> Ranked {
        if let Some(bits) = bits.as_constant() {
            let (bits, sign) = (bits as u64 & ty.mask(), 1 << (ty.bits() - 1));
            let size = i128::from(bits & !sign);
            return Ranked {
                rank: (if bits & sign == 0 { size } else { -size }).into(),
                is_nan: warpvet_ir::eval::to_f64(ty, bits).is_nan().into(),
            };
        }
        let choice =
            bits.atoms().find_map(|atom| Some((atom, terms.matching_choice(&atom.into())?)));
        if let Some((atom, (cond, node))) = choice.filter(|_| depth > 0) {
            let [a, b] = [0, 1].map(|side| {
                self.within_depth(terms, &bits.replace(atom, &node.args[side]), ty, depth * 3 / 4)
            });
            return Ranked {
                rank: terms.ite(cond, &a.rank, &b.rank),
                is_nan: terms.choose(cond, a.is_nan, b.is_nan),
            };
        }
        let followed = bits
            .as_atom()
            .filter(|_| depth > 0)
            .and_then(|atom| self.of_operation(terms, atom, ty, depth - 1));
        followed.unwrap_or_else(|| {
            let args = vec![bits.clone(), (ty as i128).into()];
            let is_finite = bits.as_atom().is_some_and(|atom| match terms.head(atom) {
                Head::Input(object, scalar) => {
                    scalar.ty == ty && self.finite_objects.contains(&(object, ty))
                }
                _ => {
                    self.finite_params.contains(&atom)
                        && terms.atom_range(atom).hi == i128::from(ty.mask())
                }
            });
            let flag = if is_finite { Poly::ZERO } else { terms.apply(self.is_nan, args.clone()) };
            Ranked { rank: terms.apply(self.rank, args), is_nan: terms.at_least_zero(flag - 1) }
        })
    }

    fn of_operation(&self, terms: &mut Terms, atom: Atom, ty: Type, depth: u32) -> Option<Ranked> {
        let &(
            Op::Float(op @ (FloatOp::Neg | FloatOp::Abs | FloatOp::Min | FloatOp::Max), mode),
            _,
            result,
        ) = terms.operation_of(terms.head(atom))?
        else {
            return None;
        };
        if mode.flush || result != ty {
            return None;
        }
        let operands: Vec<Ranked> = terms
            .node(atom)
            .clone()
            .args
            .iter()
            .map(|arg| self.within_depth(terms, arg, ty, depth))
            .collect();
        Some(match (op, &operands[..]) {
            (FloatOp::Neg, [a]) => Ranked { rank: -&a.rank, is_nan: a.is_nan },
            (_, [a]) => Ranked { rank: terms.max(&a.rank, &-&a.rank), is_nan: a.is_nan },
            (_, [a, b]) => {
                let both = if op == FloatOp::Max {
                    terms.max(&a.rank, &b.rank)
                } else {
                    terms.min(&a.rank, &b.rank)
                };
                let unless_a = terms.ite(b.is_nan, &a.rank, &both);
                Ranked {
                    rank: terms.ite(a.is_nan, &b.rank, &unless_a),
                    is_nan: terms.and(a.is_nan, b.is_nan),
                }
            }
            _ => return None,
        })
    }

    /// A question in which each comparison of floats has become one of ranks.
    pub fn question(&self, terms: &mut Terms, mut conds: Vec<Cond>, fault: Cond) -> Question {
        conds.push(fault);
        // What the contract says of the floats that are read is compared by ranks too.
        let is_float = |&atom: &Atom| matches!(terms.head(atom), Head::Input(_, scalar) if scalar.ty.is_float());
        let inputs: Vec<Atom> = terms.reachable(&conds).into_iter().filter(is_float).collect();
        conds.splice(0..0, inputs.into_iter().map(|input| terms.definition(input)));
        for _ in 0..MAX_COMPARISONS {
            let Some((flag, holds)) = terms
                .reachable(&conds)
                .into_iter()
                .find_map(|atom| Some((atom, self.comparison(terms, atom)?)))
            else {
                break;
            };
            let value = terms.indicator(holds);
            conds = Subst::new(terms, [(flag, value)]).conds(terms, &conds);
        }
        let fault = conds.pop().unwrap_or(fault);
        Question::new(conds.into_iter().flat_map(|fact| terms.conjuncts(fact)).collect(), fault)
    }

    fn comparison(&self, terms: &mut Terms, atom: Atom) -> Option<Cond> {
        let &(Op::FloatCompare(relations), ty, _) = terms.operation_of(terms.head(atom))? else {
            return None;
        };
        let node = terms.node(atom).clone();
        let [a, b] = [0, 1].map(|side| self.of(terms, &node.args[side], ty));
        let (at_most, at_least) = (terms.le(&a.rank, &b.rank), terms.le(&b.rank, &a.rank));
        let [less, equal, greater] =
            [FloatRelation::Less, FloatRelation::Equal, FloatRelation::Greater]
                .map(|relation| relations.contains(relation));
        let ordered = match (less, greater) {
            (true, true) if equal => Cond::TRUE,
            (false, false) if !equal => Cond::FALSE,
            (true, false) => {
                if equal {
                    at_most
                } else {
                    !at_least
                }
            }
            (false, true) => {
                if equal {
                    at_least
                } else {
                    !at_most
                }
            }
            _ => terms.eq(&a.rank, &b.rank).negate_if(!equal),
        };
        let unordered = terms.or(a.is_nan, b.is_nan);
        Some(terms.choose(unordered, relations.contains(FloatRelation::Unordered).into(), ordered))
    }
}
