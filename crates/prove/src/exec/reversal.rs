//! Recognises a reversal of bits that is written out with masks and shifts.
//!
//! Such an expression distributes over `|`, so its results for single bits determine it.

use rustc_hash::FxHashMap;
use warpvet_ir::*;

const MAX_OPERATIONS: usize = 48;

/// The value whose bits `result` holds in the opposite order.
pub fn reversed(kernel: &Kernel, result: Value) -> Option<Value> {
    let last = kernel.ty(result).bits() - 1;
    let mut source = None;
    for bit in 0..=last {
        let mut trial = Trial { kernel, source, input: 1 << bit, known: FxHashMap::default() };
        (trial.value(result)? == 1 << (last - bit)).then_some(())?;
        source = trial.source;
    }
    source
}

struct Trial<'a> {
    kernel: &'a Kernel,
    source: Option<Value>,
    input: u64,
    known: FxHashMap<Value, Option<u64>>,
}

impl Trial<'_> {
    fn value(&mut self, value: Value) -> Option<u64> {
        use BinaryOp::{And, Or, Shl, Shr};
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        (self.known.len() < MAX_OPERATIONS).then_some(())?;
        self.known.insert(value, None);
        let (kernel, ty) = (self.kernel, self.kernel.ty(value));
        let bits = match kernel.definition(value) {
            Some((Op::Binary(Or), &[a, b])) => self.value(a)? | self.value(b)?,
            Some((&Op::Binary(op @ (And | Shl | Shr(_))), &[a, b]))
                if let Some(constant) = kernel.constant(b) =>
            {
                eval::binary(op, ty, self.value(a)?, constant)
            }
            _ => (*self.source.get_or_insert(value) == value).then_some(self.input)?,
        };
        self.known.insert(value, Some(bits));
        Some(bits)
    }
}
