//! The keys by which a launch file names a kernel's parameters and variables.

use rustc_hash::FxHashMap;
use warpvet_ir::{Kernel, ObjectId, ParamKind, Space};

pub struct Names {
    /// One for each parameter.
    pub params: Vec<String>,
    /// The objects that are no parameter's, private ones last.
    pub variables: Vec<(String, ObjectId)>,
    /// The one variable that `shared_bytes` sizes.
    pub dynamic_shared: Option<ObjectId>,
    /// Every object that has a name above.
    pub objects: FxHashMap<ObjectId, String>,
}

impl Names {
    pub fn new(kernel: &Kernel) -> Self {
        let mut counts = FxHashMap::<&str, u32>::default();
        let mut unique = |name| {
            let count = counts.entry(name).and_modify(|count| *count += 1).or_insert(1);
            if *count == 1 { name.to_owned() } else { format!("{name}#{count}") }
        };
        let params: Vec<_> = kernel.params.values().map(|param| unique(&param.name)).collect();
        let mut objects = FxHashMap::default();
        for (param, name) in kernel.params.values().zip(&params) {
            if let ParamKind::Pointer { object, .. } = param.kind {
                objects.insert(object, name.clone());
            }
        }
        let mut others: Vec<_> =
            kernel.objects.iter().filter(|(id, _)| !objects.contains_key(id)).collect();
        others.sort_by_key(|(_, object)| object.space == Space::Private);
        let variables: Vec<_> =
            others.into_iter().map(|(id, object)| (unique(&object.name), id)).collect();
        objects.extend(variables.iter().map(|(name, id)| (*id, name.clone())));
        let is_dynamic = |&id: &ObjectId| {
            kernel.objects[id].space == Space::Shared && kernel.objects[id].bytes.is_none()
        };
        let dynamic_shared = variables.iter().map(|&(_, id)| id).find(is_dynamic);
        Names { params, variables, dynamic_shared, objects }
    }
}

/// "a, b, c", cut short if it is long.
pub fn list<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    const SHOWN: usize = 12;
    let names: Vec<_> = names.into_iter().map(String::as_str).collect();
    match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => names.join(", "),
        _ => format!("{}, ...", names[..SHOWN].join(", ")),
    }
}
