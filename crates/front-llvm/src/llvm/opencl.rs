//! What only an OpenCL platform needs: a kernel's declared parameters, and linking.

use super::*;
use crate::opencl::{Declared, Passing};

/// Gives `root` the definitions in `request.linked`, whose kernels become plain functions.
pub(super) fn link(
    api: &Api,
    context: ContextRef,
    root: ModuleRef,
    request: &Request,
) -> Result<(), String> {
    const SPIR_FUNCTION: u32 = 75;
    for ir in request.linked {
        link::ignore_diagnostics(api, context);
        let other = parse(api, context, &Request { ir, ..*request })?;
        link::functions(api, other)
            .filter(|&function| api.is_declaration(function) == 0)
            .for_each(|function| api.set_convention(function, SPIR_FUNCTION));
        if api.link(root, other) != 0 {
            return Err("it defines a name that another of the linked programs has too".into());
        }
    }
    Ok(())
}

impl Reader<'_> {
    /// Empty unless clang has compiled `kernel` from OpenCL C or SYCL.
    pub(super) fn declared_params(&mut self, kernel: ValueRef, id: FunctionId) -> Vec<Declared> {
        const CONSTANT: u32 = 2;
        const LOCAL: u32 = 3;
        let types = self.attached(kernel, "kernel_arg_type");
        if types.is_none() && self.module.language != Language::Sycl {
            return Vec::new();
        }
        let [qualifiers, accesses] = ["kernel_arg_type_qual", "kernel_arg_access_qual"]
            .map(|name| self.attached(kernel, name));
        let declare = |(param, index): (&Parameter, u32)| {
            let text =
                |list: Option<_>| list.map(|list| self.child_text(list, index)).unwrap_or_default();
            let passing = match (&param.by_value, &param.ty.kind) {
                (Some((ty, _)), _) => Passing::Value { bytes: ty.bytes },
                (_, TyKind::Pointer { address_space: CONSTANT }) => Passing::Constant,
                (_, TyKind::Pointer { address_space: LOCAL }) => Passing::Local,
                (_, TyKind::Pointer { .. }) => Passing::Global,
                (_, TyKind::Handle(kind)) if kind == "spirv.Image" => Passing::Image,
                (_, TyKind::Handle(kind)) if kind == "spirv.Sampler" => Passing::Sampler,
                (_, TyKind::Handle(_)) => Passing::Other,
                _ => Passing::Value { bytes: param.ty.bytes },
            };
            Declared {
                name: param.name.clone(),
                type_name: text(types),
                qualifiers: text(qualifiers),
                access: text(accesses),
                passing,
            }
        };
        self.module.functions[id].params.iter().zip(0..).map(declare).collect()
    }
}
