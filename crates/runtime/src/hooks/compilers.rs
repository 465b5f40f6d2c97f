//! Has NVIDIA's run-time compilers add line information, which keeps the PTX in what they make.

use std::ffi::{CStr, c_char, c_int, c_void};

use crate::loader::{self, Found};
use crate::process::slice;

type Compile = unsafe extern "C" fn(*mut c_void, c_int, *const *const c_char) -> c_int;

/// NVRTC takes a program and options, and nvJitLink a place for its handle and options.
static COMPILE: Found = Found::new();
static LINK: Found = Found::new();

/// The hook for the function of this name that `real` finds. Only one version of each compiler is
/// hooked: the first to be used.
pub fn hook_for(name: &CStr, real: impl FnOnce() -> Option<*mut c_void>) -> Option<*mut c_void> {
    let (first, hook): (_, Compile) = match name.to_bytes() {
        b"nvrtcCompileProgram" => (&COMPILE, nvrtcCompileProgram),
        b"nvJitLinkCreate" => (&LINK, link),
        name if name.starts_with(b"__nvJitLinkCreate_") => (&LINK, link),
        _ => return None,
    };
    let real = real().filter(|&real| real != hook as *mut c_void)?;
    (first.get_or(|| real) == real).then_some(hook as *mut c_void)
}

fn with_lines(real: *mut c_void, subject: *mut c_void, options: &[*const c_char]) -> c_int {
    const FLAGS: [&str; 4] = ["-lineinfo", "--generate-line-info", "-G", "--device-debug"];
    const INVALID_INPUT: c_int = 3;
    let mut options = options.to_vec();
    if !options.iter().any(|&option| FLAGS.contains(&&*crate::cuda::text(option))) {
        options.push(c"-lineinfo".as_ptr());
    }
    let real = unsafe { std::mem::transmute::<*mut c_void, Option<Compile>>(real) };
    let compile =
        |real: Compile| unsafe { real(subject, options.len() as c_int, options.as_ptr()) };
    real.map_or(INVALID_INPUT, compile)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcCompileProgram(
    program: *mut c_void,
    count: c_int,
    options: *const *const c_char,
) -> c_int {
    let real = COMPILE.get_or(|| loader::hidden_function(c"nvrtcCompileProgram"));
    with_lines(real, program, slice(options, count.max(0) as usize))
}

unsafe extern "C" fn link(out: *mut c_void, count: c_int, options: *const *const c_char) -> c_int {
    with_lines(LINK.get_or(std::ptr::null_mut), out, slice(options, count.max(0) as usize))
}
