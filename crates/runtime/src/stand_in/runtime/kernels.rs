//! The kernels and variables that a program registers as it starts, and launches.

use std::cell::RefCell;
use std::ffi::{c_char, c_int, c_void};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::enter;
use crate::cuda::{self, Handle, LaunchAttribute, LaunchConfig, SUCCESS, Shape, Status};
use crate::process;
use crate::stand_in::driver::{device, module};
use crate::stand_in::errors::*;
use crate::stand_in::image::Image;
use crate::stand_in::{Done, Entry, put, take};

type Pointers = *mut *mut c_void;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dim3([u32; 3]);

/// One file's code, which is loaded when it is first needed.
#[derive(Default)]
struct Binary {
    image: usize,
    module: Option<Done<usize>>,
    /// The host's variable for each of the device's, by its symbol.
    shadows: FxHashMap<String, u64>,
    /// Where nvcc's code looks for the address of each managed variable.
    managed: Vec<(String, usize)>,
}

#[derive(Default)]
struct Registry {
    binaries: Vec<Binary>,
    /// The binary and symbol of each of the host's stubs and variables.
    symbols: FxHashMap<usize, (usize, String)>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Binary {
    fn module(&mut self) -> Done<Handle> {
        let load = || {
            let shadow = |symbol: &str| self.shadows.get(symbol).copied();
            let module = module::load(self.image as *const u8, &shadow)?;
            for (symbol, pointer) in &self.managed {
                put(*pointer as *mut u64, module::variable(module, symbol)?.start)?;
            }
            Ok(module as usize)
        };
        self.module.get_or_insert_with(load).map(|module| module as Handle)
    }
}

/// A launch may also name a kernel by the driver's handle.
pub fn function(stub: Handle) -> Done<Handle> {
    let Registry { binaries, symbols } = &mut *registry();
    let found = match symbols.get(&(stub as usize)) {
        Some((binary, symbol)) => module::function(binaries[*binary].module()?, symbol),
        None => module::code(stub).map(|_| stub),
    };
    found.or(Err(INVALID_FUNCTION))
}

pub fn variable(shadow: usize) -> Done<Range<u64>> {
    let Registry { binaries, symbols } = &mut *registry();
    let managed = |binary: &Binary| {
        let mut all = binary.managed.iter();
        all.find(|it| take(it.1 as *const usize) == Ok(shadow)).map(|it| it.1)
    };
    let known = symbols.get(&shadow).or_else(|| symbols.get(&binaries.iter().find_map(managed)?));
    let (binary, symbol) = known.ok_or(INVALID_SYMBOL)?;
    module::variable(binaries[*binary].module()?, symbol).or(Err(INVALID_SYMBOL))
}

/// Variables start afresh after a reset.
pub fn unload_all() -> Done {
    let mut registry = registry();
    let mut loaded = registry.binaries.iter_mut().filter_map(|binary| binary.module.take()?.ok());
    loaded.try_for_each(|module| cu!(cuModuleUnload(module)))
}

/// The handle is the binary's index, plus one.
extern "C" fn register_binary(image: usize) -> usize {
    let binaries = &mut registry().binaries;
    binaries.push(Binary { image, ..Binary::default() });
    binaries.len()
}

extern "C" fn register_function(binary: usize, host: usize, _: usize, symbol: *const c_char) {
    registry().symbols.insert(host, (binary - 1, cuda::text(symbol)));
}

extern "C" fn register_variable(binary: usize, host: usize, _: usize, symbol: *const c_char) {
    register_function(binary, host, 0, symbol);
    registry().binaries[binary - 1].shadows.insert(cuda::text(symbol), host as u64);
}

extern "C" fn register_managed(binary: usize, pointer: usize, _: usize, symbol: *const c_char) {
    register_function(binary, pointer, 0, symbol);
    registry().binaries[binary - 1].managed.push((cuda::text(symbol), pointer));
}

/// Code that clang built uses a managed variable with no call to load it first.
extern "C" fn end_registering(binary: usize) {
    let is_needed = |it: &Binary| !it.shadows.is_empty() && Image::is_lifted(it.image as *const u8);
    let is_needed = is_needed(&registry().binaries[binary - 1]);
    if is_needed {
        load(binary);
    }
}

extern "C" fn load(binary: usize) -> bool {
    enter(false, &|| registry().binaries[binary - 1].module().map(drop)) == SUCCESS
}

extern "C" fn ignore() {}

thread_local! {
    /// What stands between the chevrons of the launches whose arguments are being worked out.
    static CONFIGURATIONS: RefCell<Vec<(Dim3, Dim3, u64, usize)>> = const { RefCell::new(Vec::new()) };
}

extern "C" fn push(grid: Dim3, block: Dim3, shared: u64, stream: usize) -> u32 {
    CONFIGURATIONS
        .try_with(|all| all.borrow_mut().push((grid, block, shared, stream)))
        .is_err()
        .into()
}

extern "C" fn pop(
    grid: *mut Dim3,
    block: *mut Dim3,
    shared: *mut u64,
    stream: *mut usize,
) -> Status {
    let top = CONFIGURATIONS.try_with(|all| all.borrow_mut().pop()).ok().flatten();
    let done = top.ok_or(MISSING_CONFIGURATION).and_then(|top| {
        put(grid, top.0).and(put(block, top.1)).and(put(shared, top.2)).and(put(stream, top.3))
    });
    done.err().unwrap_or(SUCCESS)
}

extern "C" fn own_handle(out: *mut Handle, stub: Handle) -> Status {
    put(out, stub).err().unwrap_or(SUCCESS)
}

pub const REGISTRATION: &[Entry] = &[
    Entry::plain(&["__cudaRegisterFatBinary"], register_binary as *mut _),
    Entry::plain(&["__cudaRegisterFunction"], register_function as *mut _),
    Entry::plain(&["__cudaRegisterVar"], register_variable as *mut _),
    Entry::plain(&["__cudaRegisterManagedVar"], register_managed as *mut _),
    Entry::plain(&["__cudaRegisterFatBinaryEnd"], end_registering as *mut _),
    Entry::plain(&["__cudaInitModule"], load as *mut _),
    Entry::plain(&["__cudaUnregisterFatBinary", "__cudaRegisterHostVar"], ignore as *mut _),
    Entry::plain(&["__cudaPushCallConfiguration"], push as *mut _),
    Entry::plain(&["__cudaPopCallConfiguration"], pop as *mut _),
    // nvcc's stubs keep what this gives, which must outlast a reset.
    Entry::plain(&["__cudaGetKernel"], own_handle as *mut _),
];

#[repr(C)]
#[derive(Clone, Copy)]
struct Configuration {
    grid: Dim3,
    block: Dim3,
    shared: u64,
    stream: Handle,
    attributes: *const LaunchAttribute,
    count: u32,
}

fn launch(
    (stub, each): (Handle, Pointers),
    (Dim3(grid), Dim3(block), shared, stream): (Dim3, Dim3, u64, Handle),
    attributes: &[LaunchAttribute],
) -> Done {
    let shape = Shape { grid, block, dynamic_shared: shared.try_into().unwrap_or(u32::MAX) };
    let config = LaunchConfig::new(shape, stream, attributes);
    let done = cu!(cuLaunchKernelEx(&raw const config, function(stub)?, each, null_mut::<u8>()));
    let is_misshapen =
        || device::profile().map(|it| it.check_needs(&Default::default(), grid, block, 0));
    match done {
        Err(INVALID_VALUE) if is_misshapen()?.is_err() => Err(INVALID_CONFIGURATION),
        done => done,
    }
}

#[repr(C)]
struct Attributes {
    sizes: [u64; 3],
    others: [c_int; 13],
}

entries! { enter;
    cudaLaunchKernel | __cudaLaunchKernel
    (stub: Handle, grid: Dim3, block: Dim3, each: Pointers, shared: u64, stream: Handle) {
        launch((stub, each), (grid, block, shared, stream), &[])
    }
    cudaLaunchCooperativeKernel
    (stub: Handle, grid: Dim3, block: Dim3, each: Pointers, shared: u64, stream: Handle) {
        launch((stub, each), (grid, block, shared, stream), &[LaunchAttribute::TOGETHER])
    }
    cudaLaunchKernelExC(config: *const Configuration, stub: Handle, each: Pointers) {
        let Configuration { grid, block, shared, stream, attributes, count } = take(config)?;
        launch((stub, each), (grid, block, shared, stream), process::slice(attributes, count as usize))
    }
    cudaGetKernel | cudaGetFuncBySymbol(out: *mut Handle, stub: Handle) {
        put(out, function(stub)?)
    }
    cudaFuncGetName(out: *mut *const c_char, stub: Handle) {
        cu!(cuFuncGetName(out, function(stub)?))
    }
    cudaFuncGetAttributes(out: *mut Attributes, stub: Handle) {
        let function = function(stub)?;
        let get = |key| module::attribute(function, key);
        let mut others = [0; 13];
        for (value, key) in others.iter_mut().zip([0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 14]) {
            *value = get(key)?;
        }
        put(out, Attributes { sizes: [get(1)?, get(2)?, get(3)?].map(|size| size as u64), others })
    }
    cudaFuncSetAttribute | cudaKernelSetAttributeForDevice(stub: Handle, key: c_int, value: c_int) {
        cu!(cuFuncSetAttribute(function(stub)?, key, value))
    }
    cudaFuncSetCacheConfig | cudaFuncSetSharedMemConfig(stub: Handle) {
        function(stub).map(drop)
    }
    cudaOccupancyMaxActiveBlocksPerMultiprocessor
        | cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
    (out: *mut c_int, stub: Handle, threads: c_int, shared: u64) {
        cu!(cuOccupancyMaxActiveBlocksPerMultiprocessor(out, function(stub)?, threads, shared))
    }
    cudaGetSymbolAddress(out: *mut u64, shadow: usize) {
        put(out, variable(shadow)?.start)
    }
    cudaGetSymbolSize(out: *mut u64, shadow: usize) {
        put(out, variable(shadow).map(|addresses| addresses.end - addresses.start)?)
    }
}
