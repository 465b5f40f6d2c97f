//! The stand-in for the runtime. It turns each call into the driver's, through the hooks.

/// Calls the driver as a program would.
macro_rules! cu {
    ($name:ident($($arg:expr),*)) => {{
        use $crate::loader::Found;
        static FOUND: [Found; 2] = [Found::new(), Found::new()];
        let address = $crate::stand_in::runtime::driver_function(&FOUND, stringify!($name));
        $crate::stand_in::runtime::done(cu!(@call address [] $($arg),*))
    }};
    (@call $address:ident [$($done:ident)*] $arg:expr $(, $rest:expr)*) => {{
        let arg = $arg;
        cu!(@call $address [$($done)* arg] $($rest),*)
    }};
    (@call $address:ident [$($done:ident)*]) => {{
        let function: extern "C" fn($(cu!(@any $done)),*) -> $crate::cuda::Status =
            unsafe { std::mem::transmute::<*mut std::ffi::c_void, _>($address) };
        function($($done),*)
    }};
    (@any $arg:ident) => { _ };
}

mod device;
mod forwarded;
mod graph;
mod kernels;
mod memory;

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;

use super::{Done, Entry, IS_PER_THREAD, errors, require};
use crate::cuda::{self, Handle, SUCCESS, Status};
use crate::hooks;
use crate::loader::Found;

pub const ENTRIES: &[&[Entry]] = &[
    device::ENTRIES,
    forwarded::ENTRIES,
    graph::ENTRIES,
    kernels::ENTRIES,
    kernels::REGISTRATION,
    memory::ENTRIES,
    NO_STATUS,
];

/// Those whose result is not their own status.
const NO_STATUS: &[Entry] = &[
    Entry::plain(&["cudaGetLastError"], get_last_error as *mut _),
    Entry::plain(&["cudaPeekAtLastError"], peek_at_last_error as *mut _),
    Entry::plain(&["cudaGetErrorName"], error_name as *mut _),
    Entry::plain(&["cudaGetErrorString"], error_text as *mut _),
    Entry::plain(&["cudaCreateChannelDesc"], channels as *mut _),
];

/// The name under which a function of this version of the runtime is listed. CUDA 13 gave the
/// newest form of these the plain name.
pub fn in_version(name: &str, version: c_int) -> &str {
    match (version, name) {
        (13, "cudaGetDeviceProperties") => "properties_13",
        (13, "cudaRuntimeGetVersion") => "cudaDriverGetVersion",
        (13, "cudaGraphAddDependencies") => "cudaGraphAddDependencies_v2",
        (13, "cudaGraphAddNode") => "cudaGraphAddNode_v2",
        (13, "cudaGraphGetEdges") => "cudaGraphGetEdges_v2",
        (13, "cudaStreamGetCaptureInfo") => "cudaStreamGetCaptureInfo_v3",
        _ => name,
    }
}

thread_local! {
    static LAST_ERROR: Cell<Status> = const { Cell::new(SUCCESS) };
}

/// Runs a call in the thread's context, or else in the device's primary one.
pub fn enter(is_per_thread: bool, body: &dyn Fn() -> Done) -> Status {
    let status = super::enter(is_per_thread, &|| {
        let mut context: Handle = std::ptr::null_mut();
        cu!(cuCtxGetCurrent(&raw mut context))?;
        if context.is_null() {
            static PRIMARY: OnceLock<usize> = OnceLock::new();
            let retain = || {
                cu!(cuDevicePrimaryCtxRetain(&raw mut context, 0)).map_or(0, |()| context as usize)
            };
            cu!(cuCtxSetCurrent(*PRIMARY.get_or_init(retain)))?;
        }
        body()
    });
    if status != SUCCESS {
        LAST_ERROR.set(status);
    }
    status
}

/// The form of it that has the same null stream as the call that is being made.
fn driver_function(found: &[Found; 2], name: &str) -> *mut c_void {
    let ends = if IS_PER_THREAD.get() { &["_ptsz", "_ptds", ""][..] } else { &[""] };
    found[usize::from(IS_PER_THREAD.get())].get_or(|| {
        let mut all =
            ends.iter().map(|end| hooks::function(&cuda::c_string(&format!("{name}{end}"))));
        all.find(|address| !address.is_null()).expect("the driver's stand-in is preloaded")
    })
}

fn done(status: Status) -> Done {
    require(status == SUCCESS, status)
}

extern "C" fn get_last_error() -> Status {
    LAST_ERROR.replace(SUCCESS)
}

extern "C" fn peek_at_last_error() -> Status {
    LAST_ERROR.get()
}

const UNRECOGNIZED: &std::ffi::CStr = c"unrecognized error code";

extern "C" fn error_name(status: Status) -> *const c_char {
    errors::names(status).map_or(UNRECOGNIZED, |names| names.runtime).as_ptr()
}

extern "C" fn error_text(status: Status) -> *const c_char {
    errors::names(status).map_or(UNRECOGNIZED, |names| names.text).as_ptr()
}

#[repr(C)]
struct Channels([c_int; 5]);

extern "C" fn channels(x: c_int, y: c_int, z: c_int, w: c_int, kind: c_int) -> Channels {
    Channels([x, y, z, w, kind])
}
