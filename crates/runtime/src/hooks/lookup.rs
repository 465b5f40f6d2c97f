//! Gives a program our hooks when it looks the driver's functions up.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::{Hook, code, compilers, copy, graph, launch, memory, order};
use crate::cuda::{NOT_INITIALIZED, SUCCESS, Status};
use crate::loader;

const HOOKS: &[Hook] = &[
    Hook { name: c"cuGetProcAddress", address: cuGetProcAddress as *mut _ },
    Hook { name: c"cuGetProcAddress_v2", address: cuGetProcAddress_v2 as *mut _ },
];

/// The hook for a function of the driver. One name means different functions to different versions
/// of CUDA, so they are matched by address.
fn hook_for(function: *mut c_void) -> Option<*mut c_void> {
    static BY_ADDRESS: OnceLock<FxHashMap<usize, usize>> = OnceLock::new();
    if BY_ADDRESS.get().is_none() {
        let lists = [
            HOOKS,
            code::HOOKS,
            copy::HOOKS,
            graph::HOOKS,
            launch::HOOKS,
            memory::HOOKS,
            order::HOOKS,
        ];
        let pair =
            |hook: &Hook| (loader::driver_function(hook.name) as usize, hook.address as usize);
        let pairs = lists.into_iter().flatten().map(pair).filter(|pair| pair.0 != 0);
        BY_ADDRESS.set(pairs.collect()).ok();
    }
    BY_ADDRESS.get()?.get(&(function as usize)).map(|&hook| hook as *mut c_void)
}

/// What a program that looks up this function of the driver gets.
pub fn function(name: &CStr) -> *mut c_void {
    let real = loader::driver_function(name);
    hook_for(real).unwrap_or(real)
}

/// What `dlsym` is to return, or null to leave the answer to the C library.
extern "C" fn replacement(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // A search of the whole process finds our hooks by itself.
    if [libc::RTLD_DEFAULT, libc::RTLD_NEXT].contains(&library) || name.is_null() {
        return std::ptr::null_mut();
    }
    let name = unsafe { CStr::from_ptr(name) };
    let real = || Some(loader::symbol(library, name)).filter(|at| !at.is_null());
    let hook = match name.to_bytes() {
        [b'c', b'u', b'A'..=b'Z', ..] => real().and_then(hook_for),
        [b'c', b'l', b'A'..=b'Z', ..] => crate::opencl::function(name.to_bytes()),
        _ => compilers::hook_for(name, real),
    };
    hook.unwrap_or_default()
}

/// It jumps to the real `dlsym`, whose answer for `RTLD_NEXT` depends on its return address.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
    std::arch::naked_asm!(
        "push rdi; push rsi; push rdx",
        "call {replacement}",
        "test rax, rax; jnz 2f",
        "call {real}",
        "pop rdx; pop rsi; pop rdi; jmp rax",
        "2: add rsp, 24; ret",
        replacement = sym replacement,
        real = sym loader::real_dlsym,
    )
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
    std::arch::naked_asm!(
        "stp x29, x30, [sp, -32]!",
        "stp x0, x1, [sp, 16]",
        "bl {replacement}",
        "cbnz x0, 2f",
        "bl {real}",
        "mov x16, x0",
        "ldp x0, x1, [sp, 16]",
        "ldp x29, x30, [sp], 32",
        "br x16",
        "2: ldp x29, x30, [sp], 32",
        "ret",
        replacement = sym replacement,
        real = sym loader::real_dlsym,
    )
}

type Function = *mut c_void;

fn get_address(
    version: &CStr,
    (name, out, cuda, flags): (*const c_char, *mut Function, c_int, u64),
    result: *mut c_int,
) -> Status {
    // The first version has no last parameter, and ignores one.
    type Real =
        unsafe extern "C" fn(*const c_char, *mut Function, c_int, u64, *mut c_int) -> Status;
    let real = loader::driver_function(version);
    let real = unsafe { std::mem::transmute::<Function, Option<Real>>(real) };
    let status =
        real.map_or(NOT_INITIALIZED, |real| unsafe { real(name, out, cuda, flags, result) });
    if status == SUCCESS
        && let Some(function) = unsafe { out.as_mut() }
    {
        *function = hook_for(*function).unwrap_or(*function);
    }
    status
}

#[unsafe(no_mangle)]
extern "C" fn cuGetProcAddress(
    name: *const c_char,
    out: *mut Function,
    cuda: c_int,
    flags: u64,
) -> Status {
    get_address(c"cuGetProcAddress", (name, out, cuda, flags), std::ptr::null_mut())
}

#[unsafe(no_mangle)]
extern "C" fn cuGetProcAddress_v2(
    name: *const c_char,
    out: *mut Function,
    cuda: c_int,
    flags: u64,
    result: *mut c_int,
) -> Status {
    get_address(c"cuGetProcAddress_v2", (name, out, cuda, flags), result)
}
