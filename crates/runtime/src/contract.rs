//! Gives a kernel the preconditions in `warpvet.toml`.

use warpvet_ir::spec::Origin;
use warpvet_ir::{Kernel, Kind, ParamKind};
use warpvet_journal::{Settings, tables_of};

/// The clauses for a kernel of this name, if preconditions are checked.
pub fn clauses<'a>(settings: &'a Settings, name: &str) -> Vec<&'a String> {
    let is_enabled = settings.enabled().contains(Kind::Precondition);
    let tables = tables_of(&settings.contracts, name).filter(|_| is_enabled);
    tables.flat_map(|table| &table.requires).collect()
}

/// Adds those clauses, after naming the parameters as the settings do.
pub fn add(kernel: &mut Kernel, name: &str, settings: &Settings) -> Result<(), String> {
    let mut names = tables_of(&settings.contracts, name).map(|table| &table.params);
    let names = names.find(|names| !names.is_empty());
    for param in kernel.params.values_mut() {
        let Some(name) = param.slot.and_then(|slot| names?.get(slot.argument as usize)) else {
            continue;
        };
        // `param_2_at_8` is 8 bytes into the third. The source's own names stay.
        let field = param.name.find("_at_").map_or("", |at| &param.name[at..]);
        if !param.name.contains(['.', '[']) {
            param.name = format!("{name}{field}");
        }
        if let ParamKind::Pointer { object, .. } = param.kind {
            kernel.objects[object].name = param.name.clone();
        }
    }
    let is_nameless = kernel.params.values().any(|param| param.name.contains("param_"));
    let help = if is_nameless { " (PTX has no names: list them in `params`)" } else { "" };
    clauses(settings, name).into_iter().try_for_each(|clause| {
        let added = warpvet_contract::require(kernel, clause, Origin::Contract);
        added.map_err(|error| format!("{}{help}", error.message))
    })
}
