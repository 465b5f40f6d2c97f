//! Replaces the uses of values.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::{Kernel, Value};

#[derive(Default)]
pub(super) struct Aliases(SecondaryMap<Value, PackedOption<Value>>);

impl Aliases {
    pub fn replace(&mut self, old: Value, new: Value) {
        self.0[old] = self.resolve(new).into();
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self.0[value].expand() {
            value = next;
        }
        value
    }

    pub fn update<'a>(&self, values: impl IntoIterator<Item = &'a mut Value>) {
        values.into_iter().for_each(|value| *value = self.resolve(*value));
    }

    /// Updates every use in the kernel.
    pub fn apply(&self, kernel: &mut Kernel) {
        if self.0.is_empty() {
            return;
        }
        for block in kernel.blocks.values_mut() {
            block.insts.iter().for_each(|&inst| self.update(&mut kernel.insts[inst].args));
            self.update(block.terminator.args_mut());
        }
    }
}
