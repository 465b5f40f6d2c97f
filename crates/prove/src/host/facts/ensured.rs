//! What an earlier kernel `ensures` of memory that nothing has changed since.

use warpvet_ir::spec::{Arg, Float, FloatNode, Place, Span};

use super::phrase::both;
use super::*;
use crate::host::walk::Source;

/// Gives an argument of a clause its place in another. The flag says that memory is read through it
/// as it was before the launch.
type Carry<'a> = &'a mut dyn FnMut(Arg, bool) -> Option<Arg>;

impl Draft<'_, '_> {
    pub(super) fn state_ensured(&mut self, given: &Given) {
        let (notes, program) = (self.walked.notes, self.walked.program);
        let source = notes.settled(given.source);
        let Source::Launched { launched: earlier, after } = &notes.sources[source] else { return };
        let kernel = &program.kernels[earlier.kernel];
        for (inst, clause) in kernel.ensures() {
            let data = &kernel.insts[inst];
            if data.checks.contains(Kind::Postcondition) {
                self.require(clause.text.clone(), |this| {
                    weakened(&clause.condition, &mut |arg, is_old| {
                        let value =
                            this.counterpart(kernel, earlier, after, data.args[arg], is_old)?;
                        Some(this.arg(value))
                    })
                });
            }
        }
    }

    /// What stands in this launch for a value of an earlier one, which left the sources `after`.
    fn counterpart(
        &mut self,
        kernel: &Kernel,
        earlier: &Launched,
        after: &BTreeMap<ObjectId, crate::host::walk::SourceId>,
        value: Value,
        is_old: bool,
    ) -> Option<Value> {
        let object = match kernel.values[value].def {
            Def::Const(bits) => return Some(self.b.constant(kernel.ty(value), bits)),
            Def::Param(id) => match kernel.params[id].kind {
                ParamKind::Scalar(scalar) => {
                    return Some(self.parameter_for(scalar, &earlier.args[id].0));
                }
                ParamKind::Pointer { object, .. } => object,
            },
            Def::Object(object) => object,
            Def::Result(_) | Def::BlockParam(_) => return None,
        };
        let then =
            earlier.given.get(&object).filter(|then| !is_old || then.source == after[&object])?;
        let mut now = self.launched.given.iter();
        let (id, _) = now.find(|(id, now)| {
            (now.allocation, self.walked.notes.settled(now.source))
                == (then.allocation, self.walked.notes.settled(after[&object]))
                && self.starts[id].1 == then.offset
        })?;
        Some(self.starts[id].0)
    }
}

/// The parts of a clause that can be carried over.
fn weakened(clause: &Bool, carry: Carry) -> Option<Bool> {
    match clause {
        Bool::And(a, b) => {
            [weakened(a, carry), weakened(b, carry)].into_iter().flatten().reduce(both)
        }
        Bool::Forall(indexes, body) => {
            let mut indexes = indexes.clone();
            span(&mut indexes, carry)?;
            Some(Bool::Forall(indexes, weakened(body, carry)?.into()))
        }
        _ => {
            let mut clause = clause.clone();
            truth(&mut clause, carry).map(|()| clause)
        }
    }
}

fn argument(arg: &mut Arg, carry: Carry) -> Option<()> {
    carry(*arg, false).map(|new| *arg = new)
}

fn span(span: &mut Span, carry: Carry) -> Option<()> {
    integer(&mut span.start, carry).and(integer(&mut span.end, carry))
}

fn place(place: &mut Place, carry: Carry) -> Option<()> {
    let pointer = carry(place.pointer, place.old).filter(|_| place.via.is_none())?;
    (place.pointer, place.old) = (pointer, true);
    integer(&mut place.offset, carry)
}

fn truth(node: &mut Bool, carry: Carry) -> Option<()> {
    match node {
        Bool::Const(_) => Some(()),
        Bool::Not(a) => truth(a, carry),
        Bool::And(a, b) | Bool::Or(a, b) | Bool::Implies(a, b) => {
            truth(a, carry).and(truth(b, carry))
        }
        Bool::Compare(_, a, b) => integer(a, carry).and(integer(b, carry)),
        Bool::FloatCompare(_, a, b) => float(a, carry).and(float(b, carry)),
        Bool::Forall(indexes, body) | Bool::Exists(indexes, body) => {
            span(indexes, carry).and(truth(body, carry))
        }
        Bool::Distinct { pointer, span: indexes, .. } => {
            argument(pointer, carry).and(span(indexes, carry))
        }
        Bool::Aligned { pointer, .. } | Bool::IsNull(pointer) => argument(pointer, carry),
    }
}

fn integer(node: &mut Int, carry: Carry) -> Option<()> {
    match node {
        Int::Const(_) | Int::Bound(_) => Some(()),
        Int::Launch(_) | Int::Bytes(_) => None,
        Int::Arg(arg, _) | Int::Len { pointer: arg, .. } => argument(arg, carry),
        Int::Load(at, _) => place(at, carry),
        Int::Binary(_, a, b) => integer(a, carry).and(integer(b, carry)),
        Int::If(condition, a, b) => {
            truth(condition, carry).and(integer(a, carry)).and(integer(b, carry))
        }
        Int::Sum(indexes, term) => span(indexes, carry).and(integer(term, carry)),
    }
}

fn float(float_node: &mut Float, carry: Carry) -> Option<()> {
    match &mut *float_node.node {
        FloatNode::Const(_) => Some(()),
        FloatNode::Arg(arg) => argument(arg, carry),
        FloatNode::Load(at) => place(at, carry),
        FloatNode::FromInt(a) => integer(a, carry),
        FloatNode::Convert(a) => float(a, carry),
        FloatNode::Op(_, operands) | FloatNode::Math(_, operands) => {
            operands.iter_mut().try_for_each(|operand| float(operand, carry))
        }
        FloatNode::If(condition, a, b) => {
            truth(condition, carry).and(float(a, carry)).and(float(b, carry))
        }
    }
}
