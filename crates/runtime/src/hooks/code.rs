//! Loading code, and finding its kernels and variables.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;

use warpvet_front_ptx::binary::{Code, NoPtx, image_length};

use super::{Call, read};
use crate::cuda::{self, Handle};
use crate::process::slice;
use crate::watch::Owner;

/// What nvcc's programs pass in place of a fatbin.
#[repr(C)]
#[derive(Clone, Copy)]
struct Wrapper {
    magic: [u8; 4],
    version: u32,
    fatbin: *const u8,
    /// In version 2, the units that were linked, up to a null.
    units: *const *const u8,
}

const WRAPPER_MAGIC: [u8; 4] = 0x4662_43B1_u32.to_le_bytes();

/// Reads no further than the first byte that differs.
pub fn starts_with(image: *const u8, start: &[u8]) -> bool {
    (1..=start.len()).all(|n| slice(image, n) == &start[..n])
}

fn wrapper(image: *const u8) -> Option<Wrapper> {
    starts_with(image, &WRAPPER_MAGIC).then(|| unsafe { image.cast::<Wrapper>().read_unaligned() })
}

pub fn unwrapped(image: *const u8) -> *const u8 {
    wrapper(image).map_or(image, |wrapper| wrapper.fatbin)
}

pub fn select(image: *const u8, architecture: u32) -> Result<Code, NoPtx> {
    if let Some(wrapper) = wrapper(image) {
        let mut code = select(wrapper.fatbin, architecture)?;
        if wrapper.version == 2 && !wrapper.units.is_null() {
            let units = (0..).map(|index| read(wrapper.units.wrapping_add(index)));
            for unit in units.take_while(|unit| !unit.is_null()) {
                code.add_unit(select(unit, architecture)?);
            }
        }
        return Ok(code);
    }
    let text = || unsafe { CStr::from_ptr(image.cast()) }.to_bytes();
    let length = image_length(|bytes| slice(image, bytes));
    Code::select(length.map_or_else(text, |bytes| slice(image, bytes)), architecture)
}

fn loaded(call: &Call, owner: fn(Handle) -> Owner, out: *mut Handle, image: *const u8) {
    call.then(|watch| watch.load(owner(read(out)), |architecture| select(image, architecture)));
}

fn loaded_file(call: &Call, owner: fn(Handle) -> Owner, out: *mut Handle, path: *const c_char) {
    call.then(|watch| {
        let image = std::fs::read(OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes()));
        let image = image.map_err(|error| NoPtx::Malformed(error.to_string()));
        watch.load(owner(read(out)), |architecture| Code::select(&image?, architecture));
    });
}

fn found_variable(call: &Call, owner: Owner, name: *const c_char) {
    let site = call.site();
    call.then(|watch| _ = watch.variable(site, owner, &cuda::text(name)));
}

hooks! {
    cuModuleLoad (out: *mut Handle, path: *const c_char) |call| {
        loaded_file(call, Owner::Module, out, path);
    }
    cuModuleLoadData | cuModuleLoadFatBinary (out: *mut Handle, image: *const u8) |call| {
        loaded(call, Owner::Module, out, image);
    }
    cuModuleLoadDataEx
    (out: *mut Handle, image: *const u8, count: u32, keys: *mut c_int, values: *mut c_void) |call| {
        loaded(call, Owner::Module, out, image);
    }
    cuLibraryLoadData (
        out: *mut Handle, image: *const u8, keys: *mut c_int, values: *mut c_void, count: u32,
        more_keys: *mut c_int, more_values: *mut c_void, more_count: u32
    ) |call| {
        loaded(call, Owner::Library, out, image);
    }
    cuLibraryLoadFromFile (
        out: *mut Handle, path: *const c_char, keys: *mut c_int, values: *mut c_void, count: u32,
        more_keys: *mut c_int, more_values: *mut c_void, more_count: u32
    ) |call| {
        loaded_file(call, Owner::Library, out, path);
    }
    cuModuleUnload (module: Handle) |call| {
        call.watch(|watch| watch.unload(Owner::Module(module)));
    }
    cuLibraryUnload (library: Handle) |call| {
        call.watch(|watch| watch.unload(Owner::Library(library)));
    }
    cuLibraryGetModule (out: *mut Handle, library: Handle) |call| {
        call.then(|watch| watch.catalog.add_module(read(out), library));
    }
    cuModuleGetFunction (out: *mut Handle, module: Handle, name: *const c_char) |call| {
        call.then(|watch| watch.catalog.add(read(out), Owner::Module(module), cuda::text(name)));
    }
    cuLibraryGetKernel (out: *mut Handle, library: Handle, name: *const c_char) |call| {
        call.then(|watch| watch.catalog.add(read(out), Owner::Library(library), cuda::text(name)));
    }
    cuLibraryEnumerateKernels (out: *mut Handle, count: u32, library: Handle) |call| {
        let kernels = || slice(out, count as usize);
        call.then(|watch| watch.catalog.add_kernels(watch.api, library, kernels()));
    }
    cuKernelGetFunction (out: *mut Handle, kernel: Handle) |call| {
        call.then(|watch| watch.catalog.add_instance(read(out), kernel));
    }
    cuModuleGetGlobal_v2
    (out: *mut u64, bytes: *mut u64, module: Handle, name: *const c_char) |call| {
        found_variable(call, Owner::Module(module), name);
    }
    cuLibraryGetGlobal | cuLibraryGetManaged
    (out: *mut u64, bytes: *mut u64, library: Handle, name: *const c_char) |call| {
        found_variable(call, Owner::Library(library), name);
    }
}
