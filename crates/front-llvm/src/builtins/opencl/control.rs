//! Control flow inside a built-in.

use warpvet_ir::{BinaryOp, Builder, Comparison, Edge, Sign, Type, Value};

/// Runs `body` only if `condition` holds.
pub fn when(b: &mut Builder, condition: Value, body: impl FnOnce(&mut Builder)) {
    let (inside, after) = (b.new_block(), b.new_block());
    b.branch(condition, inside, after);
    b.block = inside;
    body(b);
    b.jump(after);
    b.block = after;
}

/// Runs `body` for each number below `count`.
pub fn repeat(b: &mut Builder, count: Value, body: impl FnOnce(&mut Builder, Value)) {
    let (header, inside, after) = (b.new_block(), b.new_block(), b.new_block());
    let index = b.block_param(header, b.ty(count));
    let zero = b.constant(b.ty(count), 0);
    b.jump(Edge { block: header, args: vec![zero] });
    b.block = header;
    let goes_on = b.compare(Comparison::Lt(Sign::Unsigned), index, count);
    b.branch(goes_on, inside, after);
    b.block = inside;
    body(b, index);
    let next = b.binary_const(BinaryOp::Add, index, 1);
    b.jump(Edge { block: header, args: vec![next] });
    b.block = after;
}

/// Lowers `body` with the case that `selector` numbers, or the last case if it numbers none.
/// Where the selector is not yet known to be constant, each case gets a branch.
pub fn switch<T>(
    b: &mut Builder,
    selector: Value,
    cases: &[T],
    mut body: impl FnMut(&mut Builder, &T) -> Vec<Value>,
) -> Vec<Value> {
    let last = cases.len() - 1;
    if let Some(number) = b.kernel.constant(selector) {
        return body(b, &cases[number.min(last as u64) as usize]);
    }
    let after = b.new_block();
    let mut types: Vec<Type> = Vec::new();
    for (number, case) in cases.iter().enumerate() {
        let mut next = after;
        if number < last {
            let chosen = b.new_block();
            next = b.new_block();
            let matches = equals(b, selector, number as u64);
            b.branch(matches, chosen, next);
            b.block = chosen;
        }
        let args = body(b, case);
        types = args.iter().map(|&value| b.ty(value)).collect();
        b.jump(Edge { block: after, args });
        b.block = next;
    }
    types.into_iter().map(|ty| b.block_param(after, ty)).collect()
}

pub fn equals(b: &mut Builder, value: Value, bits: u64) -> Value {
    let constant = b.constant(b.ty(value), bits);
    b.compare(Comparison::Eq, value, constant)
}

pub fn differs(b: &mut Builder, value: Value, bits: u64) -> Value {
    let constant = b.constant(b.ty(value), bits);
    b.compare(Comparison::Ne, value, constant)
}
