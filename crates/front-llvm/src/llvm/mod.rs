//! Reads LLVM IR, with LLVM itself, into a [`Module`]. No pass is run on it.

mod alignment;
mod api;
mod constants;
mod debug;
mod functions;
mod link;
mod opcodes;
mod opencl;
mod sycl;

use std::ffi::CString;
use std::path::Path;
use std::sync::{Arc, Once};

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

pub use api::Api;
use api::*;
pub use link::{Linked, read_programs};

use warpvet_front_ptx::demangle;

use crate::module::*;

pub struct Request<'a> {
    pub path: &'a Path,
    /// Bitcode or text.
    pub ir: &'a [u8],
    pub from_source: bool,
    pub linked: &'a [Vec<u8>],
    pub is_library: &'a dyn Fn(&Path) -> bool,
    pub wants_kernel: &'a dyn Fn(&str) -> bool,
    /// Whether the kernels that library headers define are read too, and unused variables.
    pub wants_library_kernels: bool,
}

/// Gives the module with the wanted kernels and the names of all the user's kernels, or what is
/// wrong with the IR.
pub fn read(api: &Api, request: &Request) -> Result<(Module, Vec<String>), String> {
    let context = new_context(api);
    let result = parse(api, context, request).and_then(|module| {
        let language = language(api, module)?;
        opencl::link(api, context, module, request)?;
        Ok(Reader::new(api, context, module, request, language).read())
    });
    api.dispose_context(context);
    result
}

fn new_context(api: &Api) -> ContextRef {
    // Otherwise the parser verifies any module that has debug information, and aborts the process
    // if it is invalid. LLVM's options belong to the process and may be set only once.
    static OPTIONS: Once = Once::new();
    OPTIONS.call_once(|| {
        let words = [c"warpvet".as_ptr(), c"-disable-auto-upgrade-debug-info".as_ptr()];
        api.set_options(2, words.as_ptr(), c"".as_ptr());
    });
    api.new_context()
}

fn parse(api: &Api, context: ContextRef, request: &Request) -> Result<ModuleRef, String> {
    const RETURN_STATUS: i32 = 2;
    let name = CString::new(request.path.as_os_str().as_encoded_bytes()).unwrap_or_default();
    let buffer = api.new_buffer(request.ir.as_ptr().cast(), request.ir.len(), name.as_ptr());
    let (mut module, mut message) = (ModuleRef::NULL, std::ptr::null_mut());
    let failed = api.parse(context, buffer, &mut module, &mut message) != 0
        || !request.from_source && api.verify(module, RETURN_STATUS, &mut message) != 0;
    let message = api.take_message(message);
    if failed { Err(message) } else { Ok(module) }
}

fn language(api: &Api, module: ModuleRef) -> Result<Language, String> {
    let target = terminated_text(api.target(module));
    let is_64_bit = api.pointer_size(api.layout(module)) == 8;
    match target.split('-').next() {
        Some("nvptx64") if is_64_bit => Ok(Language::Cuda),
        Some("spir64" | "spirv64") if is_64_bit => {
            Ok(if sycl::is_sycl(api, module) { Language::Sycl } else { Language::OpenCl })
        }
        _ => Err(format!("its target is `{target}`, not nvptx64 or spir64")),
    }
}

struct Reader<'a> {
    api: &'a Api,
    request: &'a Request<'a>,
    context: ContextRef,
    source: ModuleRef,
    layout: OtherRef,
    module: Module,
    types: FxHashMap<TypeRef, Ty>,
    constants: FxHashMap<ValueRef, Arc<Constant>>,
    functions: FxHashMap<ValueRef, FunctionId>,
    /// Functions and variables that have an id, but whose contents are not read yet.
    unread: Vec<Unread>,
    debug: debug::Seen,
    cast_targets: Vec<alignment::CastTarget>,
}

enum Unread {
    Body(FunctionId, ValueRef),
    Initializer(GlobalId, ValueRef),
}

impl<'a> Reader<'a> {
    fn new(
        api: &'a Api,
        context: ContextRef,
        source: ModuleRef,
        request: &'a Request<'a>,
        language: Language,
    ) -> Self {
        let module = Module {
            language,
            from_source: request.from_source,
            is_for_running: false,
            kernels: Vec::new(),
            library_kernels: Vec::new(),
            cast_types: Vec::new(),
            functions: PrimaryMap::new(),
            globals: PrimaryMap::new(),
            address_taken: Vec::new(),
            places: PrimaryMap::new(),
            source_types: SourceTypes::default(),
        };
        Reader {
            api,
            request,
            context,
            source,
            layout: api.layout(source),
            module,
            types: FxHashMap::default(),
            constants: FxHashMap::default(),
            functions: FxHashMap::default(),
            unread: Vec::new(),
            debug: debug::Seen::default(),
            cast_targets: Vec::new(),
        }
    }

    fn read(mut self) -> (Module, Vec<String>) {
        let api = self.api;
        if self.request.from_source {
            self.cast_targets = self.read_cast_targets();
        }
        let mut names = Vec::new();
        for (function, name) in self.named_kernels() {
            let place = self.function_place(function);
            if place.is_some_and(|place| self.module.places[place].file.library)
                && !self.request.wants_library_kernels
            {
                let first = api.first_instr(api.first_block(function));
                // CUB defines an empty kernel in every file that includes it.
                let is_empty = api.next_instr(first).present().is_none();
                self.module.library_kernels.extend((!is_empty).then_some(name));
                continue;
            }
            if (self.request.wants_kernel)(&name) {
                let kernel = self.kernel(name.clone(), function);
                self.module.kernels.push(kernel);
            }
            names.push(name);
        }
        let globals = api.first_global(self.source).chain(|global| api.next_global(global));
        for global in
            globals.filter(|&it| self.request.wants_library_kernels && api.is_set_by_host(it) != 0)
        {
            self.constant(global);
        }
        (self.finish(), names)
    }

    fn named_kernels(&self) -> Vec<(ValueRef, String)> {
        const KERNEL_CONVENTIONS: [u32; 2] = [71, 76];
        let api = self.api;
        let functions = api.first_function(self.source).chain(|f| api.next_function(f));
        let kernels = functions.filter(|&function| {
            KERNEL_CONVENTIONS.contains(&api.convention(function))
                && api.first_block(function).present().is_some()
        });
        match self.module.language {
            Language::Sycl => self.name_sycl_kernels(kernels.collect()),
            _ => kernels.map(|function| (function, self.qualified_name(function))).collect(),
        }
    }

    /// Reads all that the functions named so far can reach.
    fn finish(mut self) -> Module {
        while let Some(unread) = self.unread.pop() {
            match unread {
                Unread::Body(id, function) => self.read_body(id, function),
                Unread::Initializer(id, value) => {
                    self.module.globals[id].initializer = Some(self.constant(value));
                }
            }
        }
        self.module
    }

    fn kernel(&mut self, name: String, function: ValueRef) -> KernelEntry {
        let api = self.api;
        // An OpenCL kernel is a stub that calls its body.
        let body = format!("__clang_ocl_kern_imp_{}", api.name(function));
        let body = api.named_function(self.source, body.as_ptr().cast(), body.len()).present();
        let body = body.filter(|&body| api.global_type(body) == api.global_type(function));
        let required = |name| -> Option<Vec<u32>> {
            let sizes = api.operands(api.as_value(self.context, self.attached(function, name)?));
            Some(sizes.filter_map(|size| Some(self.small_int(size)? as u32)).collect())
        };
        // SYCL's kernel properties list x last.
        let property = |name| Some(self.sizes(function, name)?.into_iter().rev().collect());
        let sub_group = required("intel_reqd_sub_group_size")
            .or_else(|| property("sycl-sub-group-size"))
            .and_then(|it| it.first().copied());
        let block = required("reqd_work_group_size")
            .or_else(|| property("sycl-work-group-size"))
            .or_else(|| self.sizes(function, "nvvm.reqntid"));
        let unoptimised = api.attribute(function, u32::MAX, api.attribute_named("optnone"));
        let shape = |sizes: Vec<u32>| [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1));
        let id = self.function(body.unwrap_or(function));
        KernelEntry {
            name,
            declared: self.declared_params(function, id),
            is_optimised: !self.request.from_source && unoptimised.present().is_none(),
            function: id,
            max_threads: (self.sizes(function, "nvvm.maxntid"))
                .map(|sizes| sizes.into_iter().fold(1, u32::saturating_mul)),
            block: block.map(shape),
            sub_group,
            cluster: (self.sizes(function, "nvvm.cluster_dim"))
                .or_else(|| self.annotated(function, b"warpvet.cluster\0"))
                .map(shape),
        }
    }

    /// The numbers that a function's `annotate` attribute with this label gives.
    fn annotated(&self, function: ValueRef, label: &[u8]) -> Option<Vec<u32>> {
        const LIST: &str = "llvm.global.annotations";
        let api = self.api;
        let contents = |global: ValueRef| {
            let is_variable = api.value_kind(global.present()?) == value_kind::VARIABLE;
            is_variable.then(|| api.initializer(global))?.present()
        };
        let list = contents(api.named_global(self.source, LIST.as_ptr().cast(), LIST.len()))?;
        api.operands(list).find_map(|entry| {
            let [subject, name, _, _, numbers] = api.operands(entry).collect::<Vec<_>>()[..] else {
                return None;
            };
            let name =
                contents(name).filter(|&name| api.value_kind(name) == value_kind::DATA_ARRAY)?;
            let is_it = subject == function && bytes(|len| api.raw_data(name, len)) == label;
            let numbers = api.operands(contents(numbers).filter(|_| is_it)?);
            numbers.map(|number| self.small_int(number)?.try_into().ok()).collect()
        })
    }

    /// An attribute that lists sizes, such as `"16,16"`.
    fn sizes(&self, function: ValueRef, name: &str) -> Option<Vec<u32>> {
        let (start, len) = (name.as_ptr().cast(), name.len() as u32);
        let attribute = self.api.text_attribute(function, u32::MAX, start, len).present()?;
        let sizes = text(|len| self.api.attribute_text(attribute, len));
        sizes.split(',').map(|size| size.trim().parse().ok().filter(|&size| size > 0)).collect()
    }

    /// The metadata called `name` on a function or variable.
    fn attached(&self, global: ValueRef, name: &str) -> Option<MetadataRef> {
        let api = self.api;
        let kind = api.attachment_id(self.context, name.as_ptr().cast(), name.len() as u32);
        let mut count = 0;
        let entries = api.copy_attachments(global, &mut count);
        let index = (0..count as u32).find(|&index| api.attachment_kind(entries, index) == kind);
        let node = index.map(|index| api.attachment(entries, index));
        api.dispose_attachments(entries);
        node
    }
}
