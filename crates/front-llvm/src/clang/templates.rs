//! Kernel templates: those that are left unchecked, and those that the user instantiates.

use std::path::Path;

use warpvet_contract::{Kernelness, Outline};

use crate::Template;

/// `k` of `ns::k<half, 128>`.
fn base_name(kernel: &str) -> &str {
    let path = kernel.split('<').next().unwrap_or_default();
    path.rsplit("::").next().unwrap_or_default().trim()
}

/// The templates of `source` that none of these kernels is an instance of.
pub fn unchecked(path: &Path, source: &[u8], kernels: &[String]) -> Vec<Template> {
    let is_instantiated =
        |name: &str| kernels.iter().any(|kernel| kernel.contains('<') && base_name(kernel) == name);
    let outline = Outline::new(source);
    let is_template = |start| {
        let head = [0, 1, 2].map(|ahead| outline.text(start + ahead));
        matches!(head, ["template", "<", first] if first != ">")
    };
    (outline.definitions())
        .filter(|function| function.kernelness == Kernelness::Yes && is_template(function.start))
        .filter(|function| !is_instantiated(outline.text(function.name)))
        .map(|function| Template {
            name: outline.text(function.name).to_owned(),
            path: path.to_owned(),
            line: outline.line(outline.code[function.name].start),
        })
        .collect()
}

/// The instances whose templates the source names. The others are meant for other files.
pub fn wanted(source: &[u8], instances: &[String]) -> Vec<String> {
    let is_named = |instance: &&String| {
        Outline::new(source).code.iter().any(|token| token.text() == base_name(instance))
    };
    instances.iter().filter(is_named).cloned().collect()
}

/// Text to follow the source, which makes clang instantiate these kernels.
pub fn instantiations(instances: &[String]) -> String {
    const TYPES: [(&str, &str); 3] =
        [("half", "cuda_fp16.h"), ("nv_bfloat16", "cuda_bf16.h"), ("__nv_fp8", "cuda_fp8.h")];
    let mut text = String::new();
    for (number, instance) in instances.iter().enumerate() {
        let headers = TYPES.iter().filter(|(name, _)| instance.contains(name));
        text.extend(headers.map(|(_, header)| format!("\n\n#include <{header}>")));
        text += &format!(
            "\n\n#line 1 \"--instantiate\"\nvoid __warpvet_instance{number}() {{ auto kernel = &{instance}; }}\n"
        );
    }
    text
}
