//! What is particular to reading DPC++'s output: its kernels' names and its generic pointers.

use rustc_hash::FxHashSet;

use super::*;

const GENERIC_SPACE: u32 = 4;
const ADDRESS_SPACE_CAST: i32 = 60;

/// DPC++ names each kernel after a type.
pub(super) fn is_sycl(api: &Api, module: ModuleRef) -> bool {
    let mut functions = api.first_function(module).chain(|f| api.next_function(f));
    functions.any(|function| {
        let (name, module_id) = (api.name(function), "sycl-module-id");
        let (start, len) = (module_id.as_ptr().cast(), module_id.len() as u32);
        name.starts_with("_ZTS")
            || api.text_attribute(function, u32::MAX, start, len).present().is_some()
    })
}

impl Reader<'_> {
    /// SYCL's source has no private pointers, so they are taken to be generic ones.
    pub(super) fn pointer_space(&self, ty: TypeRef) -> u32 {
        match self.api.address_space(ty) {
            0 if self.module.language == Language::Sycl => GENERIC_SPACE,
            space => space,
        }
    }

    /// The casts between private and generic pointers, each with the value that it stands for.
    /// Every variable is reached through one, which would hide how the variable is used.
    pub(super) fn needless_casts(
        &self,
        instrs: impl Iterator<Item = ValueRef>,
    ) -> FxHashMap<ValueRef, ValueRef> {
        let (api, mut casts) = (self.api, FxHashMap::default());
        for cast in instrs.take_while(|_| self.module.language == Language::Sycl) {
            if api.opcode(cast) == ADDRESS_SPACE_CAST {
                let source = api.operand(cast, 0);
                let is_generic = |value| self.pointer_space(api.type_of(value)) == GENERIC_SPACE;
                let kind = api.value_kind(source);
                let is_local = [value_kind::ARGUMENT, value_kind::INSTRUCTION].contains(&kind);
                if is_local && is_generic(cast) && is_generic(source) {
                    casts.insert(cast, casts.get(&source).copied().unwrap_or(source));
                }
            }
        }
        casts
    }

    /// Namesakes are numbered in the order of their lines.
    pub(super) fn name_sycl_kernels(&self, mut kernels: Vec<ValueRef>) -> Vec<(ValueRef, String)> {
        let api = self.api;
        let bodies = Vec::from_iter(kernels.iter().map(|&kernel| self.reducing_body(kernel)));
        let wrappers = Vec::from_iter(kernels.iter().copied().zip(bodies.iter().copied()));
        kernels.retain(|kernel| wrappers.contains(&(*kernel, None)));
        let mut seen = FxHashSet::default();
        kernels.extend(bodies.into_iter().flatten().filter(|&body| seen.insert(body)));
        kernels.sort_by_key(|&kernel| {
            api.subprogram(kernel).present().map(|it| api.subprogram_line(it))
        });
        let mut counts = FxHashMap::<String, u32>::default();
        let name = |kernel| {
            let name = match demangle(&api.name(kernel)) {
                name if seen.contains(&kernel) => reduction_name(&name),
                name => kernel_name(&name),
            };
            match *counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
                1 => (kernel, name),
                count => (kernel, format!("{name}#{count}")),
            }
        };
        let mut named = Vec::from_iter(kernels.into_iter().map(name));
        let names = FxHashMap::from_iter(named.iter().cloned());
        // A run needs the library's kernels, and a proof only the body that they call.
        let is_run = self.request.wants_library_kernels;
        named.retain(|(kernel, _)| !is_run || !seen.contains(kernel));
        named.extend(wrappers.into_iter().filter_map(|(wrapper, body)| {
            let name = &names[&body?];
            Some((wrapper, if is_run { name.clone() } else { "sycl::reduction".to_owned() }))
        }));
        named
    }

    /// The user's `operator()` that takes reducers, if `kernel` is the library's around one.
    fn reducing_body(&self, kernel: ValueRef) -> Option<ValueRef> {
        const CALL: i32 = 45;
        let api = self.api;
        let (mut pending, mut seen) = (vec![kernel], FxHashSet::default());
        while let Some(function) = pending.pop().filter(|_| api.name(kernel).contains("eduction")) {
            let symbol = api.name(function);
            let subprogram = api.subprogram(function).present();
            if function != kernel
                && let Some(subprogram) = subprogram.filter(|_| symbol.contains("7reducer"))
                && self.own_name(subprogram).starts_with("operator()")
                && !self.is_in_library(subprogram)
            {
                return Some(function);
            }
            let blocks = api.first_block(function).chain(|block| api.next_block(block));
            let instrs =
                blocks.flat_map(|block| api.first_instr(block).chain(|it| api.next_instr(it)));
            let callees =
                instrs.filter(|&instr| api.opcode(instr) == CALL).map(|call| api.callee(call));
            pending.extend(
                callees.filter(|&it| api.value_kind(it) == value_kind::FUNCTION && seen.insert(it)),
            );
        }
        None
    }
}

/// The name that the user gave, or a function object's type, or `f::lambda` for a lambda in `f`.
fn kernel_name(demangled: &str) -> String {
    let Some(ty) = demangled.strip_prefix("typeinfo name for ") else {
        return if demangled.starts_with("_Z") { "kernel" } else { demangled }.to_owned();
    };
    let ty = ty.replace("(anonymous namespace)::", "").replace("sycl::_V1::", "sycl::");
    let parts = split_outside_brackets(&ty, "::");
    let is_lambda = |part: &&str| part.starts_with(['{', '$']);
    let before_call = |part| split_outside_brackets(part, "(")[0];
    let mut names: Vec<&str> = match parts.last().is_some_and(is_lambda) {
        true => {
            let outer = parts.iter().copied().take_while(|part| !is_lambda(part));
            outer.map(before_call).chain(["lambda"]).collect()
        }
        false => {
            let function =
                parts.iter().rposition(|&part| before_call(part) != part || part == "main");
            parts[function.map_or(0, |last| last + 1)..].to_vec()
        }
    };
    // A template's result type comes first.
    if let Some(last) = names.iter().rposition(|name| split_outside_brackets(name, " ").len() > 1) {
        names.drain(..last);
        names[0] = split_outside_brackets(names[0], " ").pop().unwrap_or_default();
    }
    const LONGEST_PART: usize = 60;
    let shorten = |name: &str| match name.split_once('<') {
        Some((template, _)) if name.len() > LONGEST_PART => format!("{template}<...>"),
        _ => name.to_owned(),
    };
    names.into_iter().map(shorten).collect::<Vec<_>>().join("::")
}

/// The name of the function object whose `operator()` this is, or `f::reduction` for a lambda in `f`.
fn reduction_name(demangled: &str) -> String {
    let object = demangled.rsplit_once("::operator()").map_or("{lambda}", |(object, _)| object);
    let name = kernel_name(&format!("typeinfo name for {object}"));
    name.strip_suffix("lambda").map_or(name.clone(), |outer| format!("{outer}reduction"))
}

fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0u32);
    for (at, letter) in text.char_indices() {
        if depth == 0 && at >= start && text[at..].starts_with(separator) {
            parts.push(&text[start..at]);
            start = at + separator.len();
        }
        match letter {
            '(' | '<' | '{' => depth += 1,
            ')' | '>' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_are_named_as_the_source_has_them() {
        let names = [
            ("_ZTSZ4mainEUlN4sycl3_V12idILi1EEEE_", "main::lambda"),
            ("_ZTSZZN2ns3runEPiENKUlRN4sycl3_V17handlerEE_clES4_EUlvE_", "ns::run::lambda"),
            ("_ZTSZ5scaleIfEvPT_EUlmE_", "scale<float>::lambda"),
            ("_ZTSZ3runPiE5Named", "Named"),
            ("_ZTSZ4mainE5Named", "Named"),
            ("_ZTSN2ns5ScaleIjEE", "ns::Scale<unsigned int>"),
        ];
        for (symbol, name) in names {
            assert_eq!(kernel_name(&demangle(symbol)), name);
        }
    }
}
