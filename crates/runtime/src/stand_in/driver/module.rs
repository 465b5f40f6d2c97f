//! Modules and libraries, which are alike here, with their kernels and variables.

use std::ffi::{CString, OsStr, c_char, c_int};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use warpvet_host::Memory;

use super::*;
use crate::cuda::{self, function_attribute};
use crate::hooks;
use crate::stack::Site;
use crate::stand_in::image::{Code, Image};
use crate::stand_in::{enter, put, require};

pub struct Module {
    image: Arc<Image>,
    functions: FxHashMap<String, Handle>,
    variables: FxHashMap<String, Range<u64>>,
}

pub struct Function {
    module: Handle,
    name: CString,
    code: Arc<Code>,
    /// Those that the program has set.
    attributes: FxHashMap<c_int, c_int>,
}

pub fn code(function: Handle) -> Done<Arc<Code>> {
    Ok(books().functions.get(function)?.code.clone())
}

pub fn module_of(function: Handle) -> Done<Handle> {
    Ok(books().functions.get(function)?.module)
}

/// `shadow` gives the host's own variable for a managed one, if host code uses that directly.
pub fn load(image: *const u8, shadow: &dyn Fn(&str) -> Option<u64>) -> Done<Handle> {
    require(!image.is_null(), INVALID_VALUE)?;
    let (handle, site) = (new_handle(), Site::here(false));
    let image = Image::read(image).or_else(|why| {
        hooks::simulate(|watch| watch.refuse(&format!("a module, since {why}")))?;
        Err(NO_BINARY_FOR_GPU)
    })?;
    let place = |variable: &warpvet_front_ptx::ModuleVariable| {
        let memory = if variable.is_managed { Memory::Managed } else { Memory::Device };
        let at = shadow(&variable.symbol).filter(|_| variable.is_managed);
        let address = hooks::simulate(|watch| watch.place(site, handle, variable, (memory, at)))?;
        let address = address.ok_or(OUT_OF_MEMORY)?;
        Ok((warpvet_ir::host::identity(&variable.symbol).into(), address..address + variable.bytes))
    };
    let variables = image.variables.iter().map(place).collect::<Done<_>>()?;
    let module = Module { image: Arc::new(image), functions: Default::default(), variables };
    books().modules.0.insert(handle, module);
    Ok(handle)
}

pub fn variable(module: Handle, symbol: &str) -> Done<Range<u64>> {
    let mut books = books();
    books
        .modules
        .get(module)?
        .variables
        .get(warpvet_ir::host::identity(symbol))
        .cloned()
        .ok_or(NOT_FOUND)
}

pub fn function(module: Handle, symbol: &str) -> Done<Handle> {
    let mut books = books();
    let Module { image, functions, .. } = books.modules.get(module)?;
    if let Some(&known) = functions.get(symbol) {
        return Ok(known);
    }
    let code = Arc::new(Code::find(image, symbol).ok_or(NOT_FOUND)?);
    let (name, attributes) = (cuda::c_string(symbol), Default::default());
    let handle = books.functions.add(Function { module, name, code, attributes });
    books.modules.get(module)?.functions.insert(symbol.into(), handle);
    Ok(handle)
}

/// By its number in `CUfunction_attribute`.
pub fn attribute(function: Handle, key: c_int) -> Done<c_int> {
    require((0..16).contains(&key), INVALID_VALUE)?;
    if let Some(&value) = books().functions.get(function)?.attributes.get(&key) {
        return Ok(value);
    }
    let (needs, device) = (code(function)?.needs(), device::profile()?);
    let value: u64 = match key {
        function_attribute::MAX_THREADS => {
            needs.rules.max_threads.unwrap_or(u32::MAX).min(device.max_threads).into()
        }
        function_attribute::STATIC_SHARED => needs.static_shared,
        2 => needs.constant,
        // So few registers never limit a launch.
        4 => 32,
        5 => code(function)?.architecture().into(),
        6 => device.architecture.into(),
        function_attribute::MAX_DYNAMIC_SHARED => {
            cuda::DEFAULT_SHARED.saturating_sub(needs.static_shared)
        }
        // No carve-out is preferred.
        9 => return Ok(-1),
        11..=13 => needs.rules.cluster.map_or(0, |shape| shape[key as usize - 11]).into(),
        _ => 0,
    };
    Ok(value as c_int)
}

fn set_attribute(function: Handle, key: c_int, value: c_int) -> Done {
    require(matches!(key, 8 | 9 | 11..=15), INVALID_VALUE)?;
    if key == function_attribute::MAX_DYNAMIC_SHARED {
        let most =
            device::profile()?.max_shared.saturating_sub(code(function)?.needs().static_shared);
        require(u64::try_from(value).is_ok_and(|bytes| bytes <= most), INVALID_VALUE)?;
    }
    books().functions.get(function).map(|function| _ = function.attributes.insert(key, value))
}

/// How many blocks of a launch one multiprocessor holds.
pub fn resident_blocks(function: Handle, threads: u32, dynamic_shared: u64) -> Done<u32> {
    let fits = threads <= attribute(function, function_attribute::MAX_THREADS)? as u32
        && dynamic_shared <= attribute(function, function_attribute::MAX_DYNAMIC_SHARED)? as u64;
    let shared = dynamic_shared.saturating_add(code(function)?.needs().static_shared);
    Ok(if fits { device::resident_blocks(device::profile()?, threads, shared) } else { 0 })
}

entries! { enter;
    cuModuleLoadData | cuModuleLoadDataEx | cuModuleLoadFatBinary | cuLibraryLoadData
    (out: *mut Handle, image: *const u8) {
        put(out, load(image, &|_| None)?)
    }
    cuModuleLoad | cuLibraryLoadFromFile(out: *mut Handle, path: *const c_char) {
        require(!path.is_null(), INVALID_VALUE)?;
        let path = OsStr::from_bytes(unsafe { std::ffi::CStr::from_ptr(path) }.to_bytes());
        let mut image = std::fs::read(path).or(Err(FILE_NOT_FOUND))?;
        image.push(0);
        let length = warpvet_front_ptx::binary::image_length(|bytes| &image[..bytes.min(image.len())]);
        require(length.is_none_or(|bytes| bytes <= image.len()), INVALID_IMAGE)?;
        put(out, load(image.as_ptr(), &|_| None)?)
    }
    cuModuleUnload | cuLibraryUnload(module: Handle) {
        let mut books = books();
        let functions = books.modules.remove(module)?.functions;
        functions.into_values().try_for_each(|function| books.functions.remove(function).map(drop))
    }
    cuModuleGetFunction | cuLibraryGetKernel(out: *mut Handle, module: Handle, name: *const c_char) {
        put(out, function(module, &cuda::text(name))?)
    }
    cuModuleGetGlobal_v2 | cuLibraryGetGlobal | cuLibraryGetManaged
    (out: *mut u64, bytes: *mut u64, module: Handle, name: *const c_char) {
        let Range { start, end } = variable(module, &cuda::text(name))?;
        put(out, start).ok();
        put(bytes, end - start).or(Ok(()))
    }
    cuLibraryGetModule(out: *mut Handle, library: Handle) {
        books().modules.get(library).and_then(|_| put(out, library))
    }
    cuKernelGetFunction(out: *mut Handle, kernel: Handle) {
        code(kernel).and_then(|_| put(out, kernel))
    }
    cuFuncGetModule | cuKernelGetLibrary(out: *mut Handle, function: Handle) {
        put(out, module_of(function)?)
    }
    cuFuncGetName | cuKernelGetName(out: *mut *const c_char, function: Handle) {
        put(out, books().functions.get(function)?.name.as_ptr())
    }
    cuFuncGetParamInfo | cuKernelGetParamInfo
    (function: Handle, index: usize, offset: *mut u64, bytes: *mut u64) {
        let place = code(function)?.layout.get(index).cloned().ok_or(INVALID_VALUE)?;
        put(bytes, place.len() as u64).ok();
        put(offset, place.start.into())
    }
    cuFuncGetAttribute | cuKernelGetAttribute(out: *mut c_int, key: c_int, function: Handle) {
        put(out, attribute(function, key)?)
    }
    cuFuncSetAttribute(function: Handle, key: c_int, value: c_int) {
        set_attribute(function, key, value)
    }
    cuKernelSetAttribute(key: c_int, value: c_int, kernel: Handle) {
        set_attribute(kernel, key, value)
    }
    // These change only how fast a GPU is.
    cuFuncSetCacheConfig | cuFuncSetSharedMemConfig | cuKernelSetCacheConfig | cuFuncLoad
    (function: Handle) {
        code(function).map(drop)
    }
    cuOccupancyMaxActiveBlocksPerMultiprocessor | cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
    (out: *mut u32, function: Handle, threads: c_int, dynamic_shared: u64) {
        require(threads > 0, INVALID_VALUE)?;
        put(out, resident_blocks(function, threads as u32, dynamic_shared)?)
    }
    cuOccupancyMaxPotentialBlockSize | cuOccupancyMaxPotentialBlockSizeWithFlags(
        grid: *mut u32, block: *mut u32, function: Handle,
        shared_for: Option<extern "C" fn(u32) -> u64>, shared: u64, limit: u32
    ) {
        let most = attribute(function, function_attribute::MAX_THREADS)? as u32;
        let (most, mut best) = (if limit == 0 { most } else { most.min(limit) }, (0, 0));
        for threads in (32..most).step_by(32).chain([most]) {
            let shared = shared_for.map_or(shared, |shared_for| shared_for(threads));
            let blocks = resident_blocks(function, threads, shared)?;
            if blocks * threads >= best.0 * best.1 {
                best = (blocks, threads);
            }
        }
        put(grid, best.0 * device::MULTIPROCESSORS).and(put(block, best.1))
    }
}
