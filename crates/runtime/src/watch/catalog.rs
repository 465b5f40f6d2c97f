//! The code that the program has loaded, and which of it each function handle means.

use std::cell::OnceCell;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use warpvet_front_ptx::Program;
use warpvet_front_ptx::binary::{Code, NoPtx};
use warpvet_guard as guard;
use warpvet_host::Memory;

use super::{Reason, Watch};
use crate::cache;
use crate::cuda::{self, Api, Handle, call, get};
use crate::stack::Site;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Owner {
    Module(Handle),
    Library(Handle),
}

#[derive(Clone)]
pub struct Function {
    pub symbol: String,
    pub owner: Owner,
    /// Whether its handle is a `CUkernel`, which belongs to no context.
    pub is_kernel: bool,
}

#[derive(Default)]
pub struct Catalog {
    images: FxHashMap<Owner, Rc<Image>>,
    /// The library that each of these modules was made from.
    libraries: FxHashMap<Handle, Handle>,
    functions: FxHashMap<Handle, Function>,
    /// The functions and the addresses of the variables that go with each owner.
    owned: FxHashMap<Owner, (Vec<Handle>, Vec<u64>)>,
    /// Whether some kernel can allocate, so that there are objects that we do not know.
    pub has_device_heap: bool,
}

pub struct Image {
    pub architecture: u32,
    pub code: Result<Code, NoPtx>,
    hash: OnceCell<blake3::Hash>,
    units: OnceCell<Result<Vec<Unit>, Reason>>,
}

type Parsed<'a> = OnceCell<Result<guard::Module<'a>, guard::Error>>;

self_cell::self_cell! {
    /// One text of PTX.
    struct Unit {
        owner: Vec<u8>,
        #[not_covariant]
        dependent: Parsed,
    }
}

impl Image {
    pub fn hash(&self) -> &blake3::Hash {
        self.hash.get_or_init(|| {
            let mut hasher = blake3::Hasher::new();
            self.code.iter().flat_map(Code::parts).for_each(|part| _ = hasher.update(part));
            hasher.finalize()
        })
    }

    /// The units that mention `symbol`.
    fn units(&self, symbol: &str) -> Result<impl Iterator<Item = (usize, &Unit)>, Reason> {
        let unpack = || {
            let texts = self.code.as_ref().map_err(NoPtx::clone).and_then(Code::ptx);
            let texts = texts.map_err(|why| why.to_string())?;
            Ok(texts.into_iter().map(|text| Unit::new(text, |_| OnceCell::new())).collect())
        };
        let units = self.units.get_or_init(unpack).as_ref().map_err(String::clone)?;
        let mentions = |unit: &Unit| memchr::memmem::find(unit.borrow_owner(), symbol.as_bytes());
        Ok(units.iter().enumerate().filter(move |(_, unit)| mentions(unit).is_some()))
    }

    /// PTX with no source lines is saved under `folder`, for findings to point into.
    pub fn kernel(&self, symbol: &str, folder: &Path) -> Result<guard::Kernel, Reason> {
        let kernels = self.units(symbol)?.map(|(index, unit)| {
            unit.with_dependent(|text, parsed| {
                let module = parsed.get_or_init(|| {
                    let path =
                        folder.join(format!("ptx/{}-{index}.ptx", &self.hash().to_hex()[..16]));
                    if memchr::memmem::find(text, b".file").is_none() {
                        cache::replace(&path, text).ok();
                    }
                    guard::Module::parse(&path, text)
                });
                module.as_ref().map_err(guard::Error::clone)?.kernel(symbol)
            })
        });
        let mut found = kernels.filter(|kernel| !matches!(kernel, Err(guard::Error::NoEntry)));
        found.next().unwrap_or(Err(guard::Error::NoEntry)).map_err(|why| why.to_string())
    }

    /// Whether the kernel's module can call `malloc`.
    pub fn allocates(&self) -> bool {
        self.units(" malloc").is_ok_and(|mut units| units.next().is_some())
    }

    pub fn lift(&self, symbol: &str) -> Result<warpvet_ir::Kernel, Reason> {
        for (_, unit) in self.units(symbol)? {
            let program = Program::parse(Path::new(symbol), unit.borrow_owner());
            let program = program.map_err(|why| why.to_string())?;
            if let Some(entry) = program.entries().iter().find(|it| it.header.name == symbol) {
                return program.lift(entry).map_err(|why| why.to_string());
            }
        }
        Err(guard::Error::NoEntry.to_string())
    }
}

impl Catalog {
    fn origin(&self, owner: Owner) -> Owner {
        match owner {
            Owner::Module(module) => {
                self.libraries.get(&module).map_or(owner, |&it| Owner::Library(it))
            }
            library => library,
        }
    }

    fn insert(&mut self, handle: Handle, function: Function) {
        let owner = function.owner;
        if self.functions.insert(handle, function).is_none_or(|before| before.owner != owner) {
            self.owned.entry(owner).or_default().0.push(handle);
        }
    }

    pub fn add(&mut self, handle: Handle, owner: Owner, symbol: String) {
        let is_kernel = matches!(owner, Owner::Library(_));
        self.insert(handle, Function { symbol, owner: self.origin(owner), is_kernel });
    }

    pub fn add_module(&mut self, module: Handle, library: Handle) {
        self.libraries.insert(module, library);
    }

    pub fn add_instance(&mut self, handle: Handle, kernel: Handle) {
        if let Some(kernel) = self.functions.get(&kernel).cloned() {
            self.insert(handle, Function { is_kernel: false, ..kernel });
        }
    }

    /// The driver is asked about a handle that the program got in a way that we do not see.
    pub fn function(&self, api: &Api, handle: Handle) -> Option<Function> {
        self.functions.get(&handle).cloned().or_else(|| {
            let Ok(module) = get!(api, cuFuncGetModule(_, handle)) else {
                let symbol = cuda::text(get!(api, cuKernelGetName(_, handle)).ok()?);
                let owner = Owner::Library(std::ptr::null_mut());
                return Some(Function { symbol, owner, is_kernel: true });
            };
            let symbol = cuda::text(get!(api, cuFuncGetName(_, handle)).ok()?);
            // A graph names a library's kernel by its function in one context.
            let library = self.functions.iter().find(|&(&kernel, known)| {
                let instance = || get!(api, cuKernelGetFunction(_, kernel));
                known.is_kernel && known.symbol == symbol && instance() == Ok(handle)
            });
            let owner = library.map_or(self.origin(Owner::Module(module)), |it| it.1.owner);
            Some(Function { symbol, owner, is_kernel: false })
        })
    }

    pub fn add_kernels(&mut self, api: &Api, library: Handle, kernels: &[Handle]) {
        for &kernel in kernels.iter().filter(|kernel| !kernel.is_null()) {
            if let Ok(name) = get!(api, cuKernelGetName(_, kernel)) {
                self.add(kernel, Owner::Library(library), cuda::text(name));
            }
        }
    }

    pub fn image(&self, owner: Owner) -> Option<Rc<Image>> {
        self.images.get(&owner).cloned()
    }
}

impl Function {
    pub fn attribute(&self, api: &Api, handle: Handle, device: i32, attribute: i32) -> Option<i32> {
        match self.is_kernel {
            true => get!(api, cuKernelGetAttribute(_, attribute, handle, device)).ok(),
            false => get!(api, cuFuncGetAttribute(_, attribute, handle)).ok(),
        }
    }

    /// Where each parameter lies.
    pub fn layout(&self, api: &Api, handle: Handle) -> Vec<Range<u32>> {
        let ask = if self.is_kernel { api.cuKernelGetParamInfo } else { api.cuFuncGetParamInfo };
        let place = |index| {
            let (mut offset, mut bytes) = (0, 0);
            let status = unsafe { ask(handle, index, &mut offset, &mut bytes) };
            (status == cuda::SUCCESS).then_some(offset as u32..(offset + bytes) as u32)
        };
        (0..).map_while(place).collect()
    }
}

impl Watch {
    /// `select` is given the architecture that the code will run on.
    pub fn load(&mut self, owner: Owner, select: impl FnOnce(u32) -> Result<Code, NoPtx>) {
        self.unload(owner);
        let device = get!(self.api, cuCtxGetDevice(_)).unwrap_or(0);
        let architecture = self.api.architecture(device).unwrap_or(0);
        let (code, hash, units) = (select(architecture), OnceCell::new(), OnceCell::new());
        self.catalog.images.insert(owner, Rc::new(Image { architecture, code, hash, units }));
    }

    pub fn unload(&mut self, owner: Owner) {
        self.catalog.images.remove(&owner);
        if let Owner::Module(module) = owner {
            self.catalog.libraries.remove(&module);
        }
        let (functions, variables) = self.catalog.owned.remove(&owner).unwrap_or_default();
        variables.into_iter().for_each(|address| self.forget(address));
        for function in functions {
            self.catalog.functions.remove(&function);
            for &context in self.contexts.keys() {
                let kernel = self.kernels.remove(&(context, function));
                kernel.into_iter().for_each(|kernel| kernel.borrow().unload(self.api));
            }
        }
    }

    /// The addresses of a module's variable in the current context, which become an allocation.
    pub fn variable(&mut self, site: Site, owner: Owner, symbol: &str) -> Option<Range<u64>> {
        let (api, name) = (self.api, cuda::c_string(symbol));
        let (mut address, mut bytes, name) = (0, 0, name.as_ptr());
        super::aside(api, || match owner {
            Owner::Module(it) => {
                call!(api, cuModuleGetGlobal_v2(&mut address, &mut bytes, it, name))
            }
            Owner::Library(it) => {
                call!(api, cuLibraryGetGlobal(&mut address, &mut bytes, it, name)).or_else(|_| {
                    call!(api, cuLibraryGetManaged(&mut address, &mut bytes, it, name))
                })
            }
        })
        .ok()?;
        let version = self.heap.version;
        self.borrow(site, address, bytes as u64, self.memory_at(address).unwrap_or(Memory::Device));
        if version != self.heap.version {
            self.catalog.owned.entry(self.catalog.origin(owner)).or_default().1.push(address);
        }
        Some(address..address + bytes as u64)
    }
}
