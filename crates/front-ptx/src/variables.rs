//! The variables of a module that its host can reach.

use serde::{Deserialize, Serialize};

use crate::syntax::{Declaration, Operand};
use crate::{Error, Program, storage};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModuleVariable {
    pub symbol: String,
    pub bytes: u64,
    pub is_managed: bool,
    /// Its first bytes, which zeros follow. None if they hold an address, or another file has them.
    pub initial: Option<Vec<u8>>,
}

impl Program<'_> {
    /// Those that it defines in global and constant memory.
    pub fn module_variables(&self) -> Result<Vec<ModuleVariable>, Error> {
        let is_defined = |declaration: &&Declaration| {
            matches!(declaration.space, "global" | "const")
                && !declaration.is_extern
                && !declaration.ty.ends_with("ref")
        };
        let mut all = Vec::new();
        for declaration in self.declarations.iter().filter(is_defined) {
            for variable in &declaration.variables {
                let (ty, mut initial) = (storage::format(declaration)?.ty, Vec::new());
                let mut values = Vec::from_iter(&variable.initializer);
                let mut is_plain = true;
                while let Some(value) = values.pop() {
                    match (value, storage::literal(value, ty)) {
                        (Operand::Vector(inner), _) => values.extend(inner.iter().rev()),
                        (_, Some(bits)) => {
                            initial.extend(bits.to_le_bytes().iter().take(ty.bytes() as usize));
                        }
                        _ => is_plain = false,
                    }
                }
                all.push(ModuleVariable {
                    symbol: variable.name.into(),
                    bytes: storage::size(declaration, variable)?.unwrap_or(0),
                    is_managed: declaration.is_managed,
                    initial: is_plain.then_some(initial),
                });
            }
        }
        Ok(all)
    }
}
