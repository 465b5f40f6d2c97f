//! One kernel in one context: its variants, and their code on the device.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use warpvet_guard::{self as guard, Code, Interface, Launch, Schedule, Variant};
use warpvet_ir::LaunchRules;
use warpvet_ir::device::Needs;
use warpvet_journal::{Counter, Outcome};

use super::catalog::{Function, Image};
use super::context::{Slot, failed};
use super::contract::Contract;
use super::{Reason, Watch, aside};
use crate::cache::Cache;
use crate::cuda::{self, Api, Error, Handle, call, function_attribute, get};
use crate::process::analyse;
use crate::stack::Site;

pub struct Kernel {
    pub name: String,
    pub handle: Handle,
    pub function: Function,
    pub needs: Needs,
    pub is_selected: bool,
    /// Worked out at the first launch that is to be checked.
    pub source: Option<Result<Source, Reason>>,
    pub counters: Vec<(Outcome, Counter)>,
}

/// What guarding a kernel starts from.
pub struct Source {
    pub interface: Interface,
    /// The addresses of the interface's variables and constants.
    pub variables: Vec<Range<u64>>,
    pub constants: Vec<Range<u64>>,
    pub contract: Option<Contract>,
    pub variants: Vec<Guarded>,
    /// Why no more variants can be made.
    refusal: Option<Reason>,
    image: Rc<Image>,
    cache: Cache,
    options: guard::Options,
    /// Not needed while the cache has every answer.
    lifted: Option<guard::Kernel>,
    /// By the hash of the PTX, which variants often share.
    modules: FxHashMap<blake3::Hash, Result<Rc<Loaded>, Reason>>,
}

#[derive(Serialize, Deserialize)]
struct Summary {
    interface: Result<Interface, Reason>,
    allocates: bool,
}

pub struct Guarded {
    pub variant: Variant,
    /// Where the report will find it.
    pub file: Option<PathBuf>,
    loaded: FxHashMap<guard::Stage, Rc<Loaded>>,
    /// Each place in the program has its own records, so that a finding has the right stack. The
    /// key also has the indexes of the pointers that were given no bytes.
    pub callers: FxHashMap<(Site, Vec<usize>), Caller>,
}

pub struct Caller {
    pub records: Slot,
    pub counts: Slot,
    pub schedule: Schedule,
}

pub struct Loaded {
    module: Handle,
    pub function: Handle,
    /// The addresses of its copies of the constants.
    pub constants: Vec<u64>,
    /// When and on which stream those were last filled.
    pub filled: std::cell::Cell<Option<(u64, Handle)>>,
}

impl Watch {
    /// `context` is current.
    pub(super) fn kernel(
        &mut self,
        context: Handle,
        handle: Handle,
    ) -> Option<Rc<RefCell<Kernel>>> {
        if let Some(known) = self.kernels.get(&(context, handle)) {
            return Some(known.clone());
        }
        let (api, device) = (self.api, self.context(context).ok()?.ordinal);
        let function = self.catalog.function(api, handle)?;
        let ask = |attribute| aside(api, || function.attribute(api, handle, device, attribute));
        let max_threads = ask(function_attribute::MAX_THREADS).map(|most| most as u32);
        let needs = Needs {
            rules: LaunchRules { max_threads, ..LaunchRules::default() },
            static_shared: ask(function_attribute::STATIC_SHARED).unwrap_or(0) as u64,
            constant: 0,
        };
        let name = warpvet_front_ptx::demangle(&function.symbol);
        let is_selected = self.selection.has_kernel(&name);
        let (source, counters) = (None, Vec::new());
        let kernel = Kernel { name, handle, function, needs, is_selected, source, counters };
        let kernel = Rc::new(RefCell::new(kernel));
        self.kernels.insert((context, handle), kernel.clone());
        Some(kernel)
    }

    /// Sets [`Kernel::source`], if that has not been done.
    pub(super) fn prepare(&mut self, context: Handle, kernel: &mut Kernel) {
        if kernel.source.is_none() {
            kernel.source = Some(self.source(context, kernel));
        }
    }

    fn source(&mut self, context: Handle, kernel: &Kernel) -> Result<Source, Reason> {
        let Function { ref symbol, owner, .. } = kernel.function;
        let image =
            self.catalog.image(owner).ok_or("its code was loaded in a way that is not seen")?;
        let enabled = self.settings.enabled();
        let device = &self.context(context)?.device;
        if device.architecture != image.architecture {
            return Err("its code was loaded while another kind of device was current".into());
        }
        image.code.as_ref().map_err(ToString::to_string)?;
        let options = guard::Options { enabled, max_shared: device.max_shared as u32 };
        let cache = Cache::of(&self.settings.cache, image.hash(), symbol, &options);
        let mut lifted = None;
        let summary = cache.get("summary.json").unwrap_or_else(|| {
            let kernel = analyse(|| image.kernel(symbol, &self.settings.cache));
            let interface = kernel.map(|kernel| lifted.insert(kernel).interface.clone());
            let summary = Summary { interface, allocates: image.allocates() };
            cache.put("summary.json", &summary);
            summary
        });
        self.catalog.has_device_heap |= summary.allocates;
        let interface = summary.interface?;
        let mut find = |symbol: &String| {
            let variable = self.variable(Site::unknown(), owner, symbol);
            variable.ok_or_else(|| format!("the driver cannot find its variable `{symbol}`"))
        };
        let variables = interface.variables.iter().map(&mut find).collect::<Result<_, _>>()?;
        let constants = interface.constants.iter().map(|constant| find(&constant.symbol));
        let constants = constants.collect::<Result<_, _>>()?;
        Ok(Source {
            contract: self.contract(&kernel.name, || image.lift(symbol)),
            interface,
            variables,
            constants,
            variants: Vec::new(),
            refusal: None,
            image,
            cache,
            options,
            lifted,
            modules: Default::default(),
        })
    }
}

impl Kernel {
    pub fn unload(&self, api: &Api) {
        let modules = self.source.iter().flatten().flat_map(|source| source.modules.values());
        for loaded in modules.flatten() {
            aside(api, || call!(api, cuModuleUnload(loaded.module))).ok();
        }
    }
}

impl Source {
    /// The index of a variant that admits `launch`. An earlier one proves more, so it is preferred.
    pub fn choose(&mut self, launch: &Launch, symbol: &str, root: &Path) -> Result<usize, Reason> {
        if let Some(index) = self.variants.iter().position(|known| known.variant.admits(launch)) {
            return Ok(index);
        }
        let variant = self.refusal.clone().map_or_else(|| self.make(launch, symbol, root), Err);
        let variant = variant.inspect_err(|why| self.refusal = Some(why.clone()))?;
        let (loaded, callers) = Default::default();
        self.variants.push(Guarded { variant, file: None, loaded, callers });
        Ok(self.variants.len() - 1)
    }

    fn make(&mut self, launch: &Launch, symbol: &str, root: &Path) -> Result<Variant, Reason> {
        if let Some(variant) = self.cache.variant(self.variants.len(), launch) {
            return Ok(variant);
        }
        let earlier = Vec::from_iter(self.variants.iter().map(|known| &known.variant));
        let variant = analyse(|| {
            let lifted = self.lifted.take().map_or_else(|| self.image.kernel(symbol, root), Ok)?;
            let variant = self.lifted.insert(lifted).variant(launch, &self.options, &earlier);
            variant.map_err(|why| why.to_string())
        })?;
        self.cache.put_variant(earlier.len(), launch, &variant);
        Ok(variant)
    }

    /// The code of a variant's stage, on the device. `inherit` gives the original's attributes.
    pub fn load(
        &mut self,
        api: &Api,
        (variant, stage): (usize, guard::Stage),
        inherit: impl Fn(i32) -> Option<i32>,
    ) -> Result<Option<Rc<Loaded>>, Reason> {
        let Guarded { variant, loaded, .. } = &mut self.variants[variant];
        let Some(code) = variant.code(stage) else { return Ok(None) };
        if let Entry::Vacant(new) = loaded.entry(stage) {
            let compile =
                || aside(api, || compile(api, code, &self.interface, &self.options, inherit));
            let module = self.modules.entry(blake3::hash(code.ptx.as_bytes()));
            new.insert(module.or_insert_with(compile).clone()?);
        }
        Ok(loaded.get(&stage).cloned())
    }
}

fn compile(
    api: &Api,
    code: &Code,
    interface: &Interface,
    options: &guard::Options,
    inherit: impl Fn(i32) -> Option<i32>,
) -> Result<Rc<Loaded>, Reason> {
    let module = api.load_ptx(&code.ptx).map_err(|error| match error {
        Error::Failed { status: cuda::UNSUPPORTED_PTX_VERSION, .. } => {
            "its PTX is newer than the driver, which must be updated".into()
        }
        error => failed(error),
    })?;
    let entry = cuda::c_string(guard::ENTRY);
    let function = get!(api, cuModuleGetFunction(_, module, entry.as_ptr())).map_err(failed)?;
    let fixed = get!(api, cuFuncGetAttribute(_, function_attribute::STATIC_SHARED, function));
    let most =
        (function_attribute::MAX_DYNAMIC_SHARED, options.max_shared as i32 - fixed.unwrap_or(0));
    let inherited = function_attribute::INHERITED.map(|key| Some(key).zip(inherit(key)));
    for (key, value) in inherited.into_iter().flatten().filter(|pair| pair.1 > 0).chain([most]) {
        call!(api, cuFuncSetAttribute(function, key, value)).ok();
    }
    // The compiler drops a copy that no code reads.
    let find = |constant: &guard::Constant| {
        let name = cuda::c_string(&constant.copy);
        get!(api, cuModuleGetGlobal_v2(_, null_mut(), module, name.as_ptr())).unwrap_or(0)
    };
    let constants = interface.constants.iter().map(find).collect();
    Ok(Rc::new(Loaded { module, function, constants, filled: None.into() }))
}
