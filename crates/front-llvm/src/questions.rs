//! Questions about pointers that lifting asks, and that are answered once the kernel is simplified.
//! Each guards a check that most code does not need, and errs only toward "yes".

use cranelift_entity::EntitySet;
use warpvet_ir::provenance::Provenance;
use warpvet_ir::{
    BinaryOp, Builder, CastOp, Def, Initial, Inst, Kernel, ObjectId, Op, Space, Type, Value,
};

use crate::builtins::reads_strings;

#[derive(Clone, Copy, Debug)]
pub enum Question {
    /// `(string)`: could it be anything but the start of a literal?
    StringMayStray,
    /// `(string)`: could it lie anywhere but in a literal?
    StringMayNotEnd,
    /// `(format)`: could it be anything but the start of a literal that has no `%s`? Then
    /// it is not understood.
    FormatIsUnclear,
    /// `(pointer, variable)`: could the pointer derive from the variable?
    MayPointInto,
}

use Question::*;

impl Question {
    pub fn ask(self, b: &mut Builder, args: &[Value]) -> Value {
        b.value(Op::Arbitrary(self.name().into()), args, Type::Bool)
    }

    fn name(self) -> &'static str {
        match self {
            StringMayStray => "whether a string may stray",
            StringMayNotEnd => "whether a string may not end",
            FormatIsUnclear => "whether a format is unclear",
            MayPointInto => "whether a pointer may point into a variable",
        }
    }

    fn asked_by(op: &Op) -> Option<Question> {
        let Op::Arbitrary(name) = op else { return None };
        let all = [StringMayStray, StringMayNotEnd, FormatIsUnclear, MayPointInto];
        all.into_iter().find(|question| question.name() == &**name)
    }
}

const HIDDEN: &str = "a pointer that the questions overlook";

/// The same pointer, whose uses do not affect the answers.
pub fn hidden(b: &mut Builder, pointer: Value) -> Value {
    b.value(Op::Arbitrary(HIDDEN.into()), &[pointer], Type::Ptr)
}

/// Says whether there were any.
pub fn answer(kernel: &mut Kernel) -> bool {
    let asked = |inst| Some((inst, Question::asked_by(&kernel.insts[inst].op)?));
    let questions: Vec<(Inst, Question)> = kernel.placed_insts().filter_map(asked).collect();
    if questions.is_empty() {
        return false;
    }
    let provenance = Provenance::new(kernel);
    let mut entered = EntitySet::new();
    for inst in kernel.placed_insts().map(|inst| &kernel.insts[inst]) {
        if matches!(inst.op, Op::Offset | Op::Cast(CastOp::Bits)) {
            entered.extend(provenance.objects(inst.args[0]).into_iter().flatten().copied());
        }
    }
    Builder::edit(kernel, |b| {
        for (inst, question) in questions {
            let (kernel, args) = (&b.kernel, &b.kernel.insts[inst].args);
            let is_possible = |&id: &ObjectId| match (question, literal(kernel, id)) {
                (MayPointInto, _) => kernel.values[args[1]].def == Def::Object(id),
                (_, None) => true,
                (StringMayNotEnd, _) => false,
                (StringMayStray, _) => entered.contains(id),
                (FormatIsUnclear, Some(text)) => entered.contains(id) || reads_strings(text),
            };
            let yes = match (provenance.objects(args[0]), question) {
                (Some([]), MayPointInto) => false,
                (None | Some([]), _) => true,
                (Some(objects), _) => objects.iter().any(is_possible),
            };
            if yes && matches!(question, FormatIsUnclear) {
                let what = "`printf` with a format that is not one constant string";
                b.kernel.insts[inst].op = Op::Unknown(what.into());
                continue;
            }
            let yes = b.constant(Type::Bool, yes.into());
            let data = &mut b.kernel.insts[inst];
            (data.op, data.args) = (Op::Binary(BinaryOp::Or), [yes; 2][..].into());
        }
        let (hidden, zero) = (Op::Arbitrary(HIDDEN.into()), b.constant(Type::I64, 0));
        for inst in b.kernel.insts.values_mut().filter(|inst| inst.op == hidden) {
            inst.op = Op::Offset;
            inst.args.push(zero);
        }
    });
    true
}

/// The bytes of a constant object whose last byte is zero.
fn literal(kernel: &Kernel, id: ObjectId) -> Option<&[u8]> {
    let object = &kernel.objects[id];
    let Initial::Bytes(bytes) = &object.initial else { return None };
    let last = bytes.get(object.bytes?.checked_sub(1)? as usize);
    (object.space == Space::Constant && last.is_none_or(|&last| last == 0)).then_some(bytes)
}
