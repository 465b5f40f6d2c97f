//! Where values flow, for analyses that push facts forward.

use cranelift_entity::EntityRef;

use crate::{Kernel, Value};

/// A relation from each value to the values that it flows into.
pub(crate) struct Flows {
    /// Where each value's targets start in `targets`.
    starts: Vec<usize>,
    targets: Vec<Value>,
}

impl Flows {
    /// The given `(from, to)` pairs, and those from each edge's arguments to their parameters.
    pub fn with_edges(kernel: &Kernel, mut pairs: Vec<(Value, Value)>) -> Self {
        for edge in kernel.blocks.values().flat_map(|block| block.terminator.edges()) {
            let params = &kernel.blocks[edge.block].params;
            pairs.extend(edge.args.iter().copied().zip(params.iter().copied()));
        }
        let mut starts = vec![0; kernel.values.len() + 1];
        pairs.iter().for_each(|(from, _)| starts[from.index()] += 1);
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }
        let mut targets = vec![Value::new(0); pairs.len()];
        for (from, to) in pairs {
            starts[from.index()] -= 1;
            targets[starts[from.index()]] = to;
        }
        Flows { starts, targets }
    }

    pub fn targets(&self, value: Value) -> &[Value] {
        &self.targets[self.starts[value.index()]..self.starts[value.index() + 1]]
    }
}
