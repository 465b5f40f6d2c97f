//! `printf`, which reads its format and the string of each `%s`.

use warpvet_ir::BinaryOp::{Add, And, Min, Xor};
use warpvet_ir::Sign::{Signed, Unsigned};
use warpvet_ir::printf::{Count, PACKED, Piece, UNPACKED, pieces};
use warpvet_ir::{Access, Builder, Comparison, Edge, Op, Type, Value};

use super::opencl::control::{differs, when};
use super::{Call, Scalars};
use crate::lift::results;
use crate::questions::{self, Question};

/// An argument that a format calls for.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Number(Type),
    /// The `*` of `%.*s`.
    Precision,
    /// With the most bytes that are read.
    String(u64),
}

impl Wanted {
    fn ty(self) -> Type {
        match self {
            Wanted::Number(ty) => ty,
            Wanted::Precision => Type::I32,
            Wanted::String(_) => Type::Ptr,
        }
    }
}

pub fn lift(call: &mut Call) -> Option<Scalars> {
    let format = *call.args.first()?.values.first().filter(|&&at| call.b.ty(at) == Type::Ptr)?;
    let text = call.string(format);
    match &text {
        Some(text) => read_strings(call, &wanted(text.as_bytes())),
        None => {
            let is_unclear = Question::FormatIsUnclear.ask(call.b, &[format]);
            let is_clear = call.b.binary_const(Xor, is_unclear, 1);
            call.b.effect(Op::Assert("the format is a literal".into()), &[is_clear]);
        }
    }
    let (name, args) = match text.filter(|_| call.name == "vprintf") {
        // The buffer can then be promoted like any variable.
        Some(text) => {
            let value = |(index, (each, offset)): (usize, (Wanted, u64))| {
                argument(call, index, offset, each.ty())
            };
            let values = placed(&wanted(text.as_bytes())).into_iter().enumerate().map_while(value);
            (UNPACKED, [format].into_iter().chain(values).collect())
        }
        None => (if call.name == "vprintf" { PACKED } else { UNPACKED }, call.scalars()),
    };
    Some(results(call.b, Op::Opaque(name.into()), &args, &call.result.scalars()))
}

pub fn reads_strings(format: &[u8]) -> bool {
    wanted(format).iter().any(|each| matches!(each, Wanted::String(_)))
}

fn wanted(format: &[u8]) -> Vec<Wanted> {
    let mut all = Vec::new();
    for piece in pieces(format) {
        let Piece::Conversion(it) = piece else { continue };
        all.extend((it.width == Some(Count::Given)).then_some(Wanted::Number(Type::I32)));
        all.extend((it.precision == Some(Count::Given)).then_some(Wanted::Precision));
        all.push(match (it.letter, it.precision) {
            (b's', Some(Count::Fixed(most))) => Wanted::String(most),
            (b's', _) => Wanted::String(u64::MAX),
            _ if it.is_float() => Wanted::Number(Type::F64),
            _ => Wanted::Number(if it.passed_bytes() == 8 { Type::I64 } else { Type::I32 }),
        });
    }
    all
}

/// Each argument with its offset in `vprintf`'s buffer.
fn placed(wanted: &[Wanted]) -> Vec<(Wanted, u64)> {
    let place = |end: &mut u64, &each: &Wanted| {
        let offset = end.next_multiple_of(each.ty().bytes());
        *end = offset + each.ty().bytes();
        Some((each, offset))
    };
    wanted.iter().scan(0, place).collect()
}

fn read_strings(call: &mut Call, wanted: &[Wanted]) {
    let mut precision = None;
    for (index, (each, offset)) in placed(wanted).into_iter().enumerate() {
        let given = precision.take();
        match each {
            Wanted::Number(_) => {}
            Wanted::Precision => precision = argument(call, index, offset, Type::I32),
            Wanted::String(most) => {
                let Some(start) = argument(call, index, offset, Type::Ptr) else {
                    return call
                        .b
                        .effect(Op::Unknown("a `%s` that is given no string".into()), &[]);
                };
                // A negative precision is none.
                let most = match given {
                    Some(given) => call.b.resize(given, Type::I64, Signed),
                    None => call.b.constant(Type::I64, most),
                };
                read_string(call.b, start, most);
            }
        }
    }
}

/// `vprintf` finds its arguments in a buffer, at `offset`.
fn argument(call: &mut Call, index: usize, offset: u64, ty: Type) -> Option<Value> {
    let is_packed = call.name == "vprintf";
    let given = *call.args.get(if is_packed { 1 } else { 1 + index })?.values.first()?;
    if !is_packed {
        return (call.b.ty(given) == ty).then_some(given);
    }
    let at = (call.b.ty(given) == Type::Ptr).then(|| call.b.offset(given, offset as i64))?;
    Some(call.b.value(Op::Load(Access::plain(1)), &[at], ty))
}

fn read_string(b: &mut Builder, start: Value, most: Value) {
    let may_stray = Question::StringMayStray.ask(b, &[start]);
    let reads_any = differs(b, most, 0);
    let is_checked = b.binary(And, may_stray, reads_any);
    when(b, is_checked, |b| {
        // If its object ends in a zero, a string that starts inside it stays there.
        let may_not_end = Question::StringMayNotEnd.ask(b, &[start]);
        let start = questions::hidden(b, start);
        let first = b.binary_const(Min(Unsigned), most, 1);
        let most = b.select(may_not_end, most, first);
        let (header, body, after) = (b.new_block(), b.new_block(), b.new_block());
        let (index, zero) = (b.block_param(header, Type::I64), b.constant(Type::I64, 0));
        b.jump(Edge { block: header, args: vec![zero] });
        b.block = header;
        let has_room = b.compare(Comparison::Lt(Unsigned), index, most);
        b.branch(has_room, body, after);
        b.block = body;
        let at = b.value(Op::Offset, &[start, index], Type::Ptr);
        let byte = b.value(Op::Load(Access::plain(1)), &[at], Type::I8);
        let (goes_on, next) = (differs(b, byte, 0), b.binary_const(Add, index, 1));
        b.branch(goes_on, Edge { block: header, args: vec![next] }, after);
        b.block = after;
    });
}
