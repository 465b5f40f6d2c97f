//! Checks a clause against the types of its arguments.

use super::{Checked, ensure};
use crate::spec::{Arg, Bool, ClauseId, Float, FloatNode, Int, Place, Span};
use crate::{Kernel, Quantity, Type};

pub(super) fn check(kernel: &Kernel, id: ClauseId, args: &[Type], in_thread: bool) -> Checked {
    let clause = kernel.clauses.get(id).ok_or_else(|| format!("there is no {id}"))?;
    let checked = Context { args, in_thread, bound: 0 }.truth(&clause.condition);
    checked.map_err(|message| format!("in {id}, {message}"))
}

#[derive(Clone, Copy)]
struct Context<'a> {
    args: &'a [Type],
    in_thread: bool,
    /// How many quantifiers are around.
    bound: usize,
}

impl Context<'_> {
    fn truth(self, node: &Bool) -> Checked {
        match node {
            Bool::Const(_) => Ok(()),
            Bool::Not(a) => self.truth(a),
            Bool::And(a, b) | Bool::Or(a, b) | Bool::Implies(a, b) => {
                self.truth(a).and(self.truth(b))
            }
            Bool::Compare(_, a, b) => self.int(a).and(self.int(b)),
            Bool::FloatCompare(_, a, b) => self.floats([a, b], a.ty),
            Bool::Forall(span, body) | Bool::Exists(span, body) => self.over(span)?.truth(body),
            Bool::Distinct { pointer, span, .. } => self.over(span)?.pointer(*pointer),
            Bool::Aligned { bytes: 0, .. } => Err("an alignment is zero".into()),
            Bool::Aligned { pointer, .. } | Bool::IsNull(pointer) => self.pointer(*pointer),
        }
    }

    fn int(self, node: &Int) -> Checked {
        match node {
            Int::Const(_) => {}
            Int::Arg(arg, _) => self.arg(*arg, Type::is_int)?,
            Int::Launch(variable) => {
                let is_shape = matches!(variable.quantity, Quantity::BlockDim | Quantity::GridDim);
                ensure!(
                    variable.axis < 3 && (is_shape || self.in_thread),
                    "{variable} has no value"
                );
            }
            Int::Bound(depth) => ensure!(*depth < self.bound, "variable {depth} is not bound"),
            Int::Len { stride: 0, .. } => return Err("a stride is zero".into()),
            Int::Len { pointer, .. } => self.pointer(*pointer)?,
            Int::Load(place, scalar) => {
                ensure!(scalar.ty.is_int(), "{} is loaded as an integer", scalar.ty);
                self.place(place)?;
            }
            Int::Bytes(place) => self.place(place)?,
            Int::Binary(_, a, b) => self.int(a).and(self.int(b))?,
            Int::If(condition, a, b) => self.truth(condition).and(self.int(a)).and(self.int(b))?,
            Int::Sum(span, body) => self.over(span)?.int(body)?,
        }
        Ok(())
    }

    fn floats<'a>(self, floats: impl IntoIterator<Item = &'a Float>, ty: Type) -> Checked {
        floats.into_iter().try_for_each(|float| {
            ensure!(
                ty.is_float() && float.ty == ty,
                "{} stands where the float {ty} should",
                float.ty
            );
            match &*float.node {
                FloatNode::Const(_) => Ok(()),
                FloatNode::Arg(arg) => self.arg(*arg, |given| given == ty),
                FloatNode::Load(place) => self.place(place),
                FloatNode::FromInt(int) => self.int(int),
                FloatNode::Convert(from) => self.floats([from], from.ty),
                FloatNode::Op(op, args) if args.len() == op.arity() => self.floats(&args[..], ty),
                FloatNode::Math(f, args) if args.len() == f.arity() => self.floats(&args[..], ty),
                FloatNode::Op(..) | FloatNode::Math(..) => {
                    Err("an operation has the wrong number of operands".into())
                }
                FloatNode::If(condition, a, b) => {
                    self.truth(condition).and(self.floats([a, b], ty))
                }
            }
        })
    }

    /// The context inside a quantifier over `span`.
    fn over(self, span: &Span) -> Result<Self, String> {
        self.int(&span.start).and(self.int(&span.end))?;
        Ok(Context { bound: self.bound + 1, ..self })
    }

    fn place(self, place: &Place) -> Checked {
        place.via.iter().try_for_each(|via| self.int(via))?;
        self.pointer(place.pointer).and(self.int(&place.offset))
    }

    fn pointer(self, arg: Arg) -> Checked {
        self.arg(arg, |ty| ty == Type::Ptr)
    }

    fn arg(self, arg: Arg, fits: impl Fn(Type) -> bool) -> Checked {
        ensure!(
            self.args.get(arg).is_some_and(|&ty| fits(ty)),
            "argument {arg} is missing or has the wrong type"
        );
        Ok(())
    }
}
