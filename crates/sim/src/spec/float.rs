//! Floats in clauses: one value, or all between two.

use warpvet_ir::spec::{Float, FloatNode};
use warpvet_ir::{
    CastOp, FloatMode, FloatOp, FloatRelation, FloatRelations, Rounding, Sign, Type, eval,
};

use super::Evaluator;

/// Bit patterns that bound a float, in either order. Unless they are equal, neither is NaN.
#[derive(Clone, Copy)]
pub struct Between(pub u64, pub u64);

impl Between {
    pub fn exactly(bits: u64) -> Self {
        Between(bits, bits)
    }

    fn exact(self) -> Option<u64> {
        (self.0 == self.1).then_some(self.0)
    }

    /// The least and greatest of some finite values.
    pub fn around(ty: Type, values: &[u64]) -> Option<Self> {
        let value = |bits: &&u64| eval::to_f64(ty, **bits);
        let order = |a: &&u64, b: &&u64| value(a).total_cmp(&value(b));
        let (low, high) = (*values.iter().min_by(order)?, *values.iter().max_by(order)?);
        values.iter().all(|bits| value(&bits).is_finite()).then_some(Between(low, high))
    }

    fn limits(self, ty: Type) -> (f64, f64) {
        let (a, b) = (eval::to_f64(ty, self.0), eval::to_f64(ty, self.1));
        (a.min(b), a.max(b))
    }

    /// The image under a monotone function.
    fn map(self, to: Type, f: impl Fn(u64) -> u64) -> Option<Self> {
        match self.exact() {
            Some(bits) => Some(Between::exactly(f(bits))),
            None => Between::around(to, &[f(self.0), f(self.1)]),
        }
    }
}

/// The relations in which a value of `a` may stand to one of `b`.
fn possible(ty: Type, a: Between, b: Between) -> FloatRelations {
    let ((a_low, a_high), (b_low, b_high)) = (a.limits(ty), b.limits(ty));
    let cases = [
        (FloatRelation::Less, a_low < b_high),
        (FloatRelation::Equal, a_low <= b_high && b_low <= a_high),
        (FloatRelation::Greater, a_high > b_low),
        (FloatRelation::Unordered, a_low.is_nan() || b_low.is_nan()),
    ];
    cases.into_iter().filter_map(|(case, is)| is.then_some(case)).collect()
}

impl Evaluator<'_> {
    pub(super) fn compare_floats(
        &mut self,
        relations: FloatRelations,
        a: &Float,
        b: &Float,
    ) -> Option<bool> {
        let mut possible = possible(a.ty, self.float(a)?, self.float(b)?);
        if let (FloatNode::Load(first), FloatNode::Load(second)) = (&*a.node, &*b.node)
            && possible.len() > 1
            && let Some(excluded) = self.excluded_by_order(first, second, a.ty)
        {
            possible -= excluded;
        }
        let holds = possible.is_subset(relations);
        (holds || possible.is_disjoint(relations)).then_some(holds)
    }

    pub(super) fn float(&mut self, float: &Float) -> Option<Between> {
        let (ty, rounding) = (float.ty, Rounding::NearestEven);
        match &*float.node {
            FloatNode::Const(bits) => Some(Between::exactly(*bits)),
            FloatNode::Arg(arg) => Some(Between::exactly(self.scope.operands[*arg]?.bits)),
            FloatNode::Load(place) => self.load_float(place, ty),
            FloatNode::FromInt(number) => {
                let range = self.int(number)?.hull(&self.bound)?;
                let convert = |value: i128| {
                    let sign = if value < 0 { Sign::Signed } else { Sign::Unsigned };
                    let fits = Type::I64.interpret(value as u64, sign) == value;
                    fits.then(|| {
                        eval::cast(CastOp::IntToFloat(sign, rounding), Type::I64, ty, value as u64)
                    })
                };
                let (low, high) = (convert(range.low)?, convert(range.high)?);
                if range.is_point() {
                    Some(Between::exactly(low))
                } else {
                    Between::around(ty, &[low, high])
                }
            }
            FloatNode::Convert(from) => {
                let op = CastOp::FloatToFloat { rounding, saturate: false };
                self.float(from)?.map(ty, |bits| eval::cast(op, from.ty, ty, bits))
            }
            FloatNode::Op(op, args) => apply(*op, ty, &self.floats(args)?),
            FloatNode::Math(function, args) => {
                Some(Between::exactly(eval::math(*function, ty, &exact(&self.floats(args)?)?)))
            }
            FloatNode::If(condition, a, b) => {
                let chosen = if self.truth(condition)? { a } else { b };
                self.float(chosen)
            }
        }
    }

    fn floats(&mut self, floats: &[Float]) -> Option<Vec<Between>> {
        floats.iter().map(|float| self.float(float)).collect()
    }
}

fn exact(floats: &[Between]) -> Option<Vec<u64>> {
    floats.iter().map(|float| float.exact()).collect()
}

fn apply(op: FloatOp, ty: Type, args: &[Between]) -> Option<Between> {
    let at = |args: &[u64]| eval::float(op, FloatMode::default(), ty, args);
    if let Some(args) = exact(args) {
        return Some(Between::exactly(at(&args)));
    }
    let has_zero =
        |float: Between| matches!(float.limits(ty), (low, high) if low <= 0.0 && 0.0 <= high);
    match (op, args) {
        (FloatOp::Abs, &[a]) if has_zero(a) => Between::around(ty, &[0, at(&[a.0]), at(&[a.1])]),
        (FloatOp::Neg | FloatOp::Abs | FloatOp::Sqrt | FloatOp::Round, &[a]) => {
            a.map(ty, |bits| at(&[bits]))
        }
        (FloatOp::Div, &[_, b]) if has_zero(b) => None,
        (
            FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Div | FloatOp::Min | FloatOp::Max,
            &[a, b],
        ) => Between::around(
            ty,
            &[[a.0, b.0], [a.0, b.1], [a.1, b.0], [a.1, b.1]].map(|pair| at(&pair)),
        ),
        _ => None,
    }
}
