//! CUDA's driver and runtime, for a run on the simulator.
//!
//! `run` preloads small libraries that have the real ones' names and symbols, and [`warpvet_bind`]
//! aims each symbol at a function here. So `hooks` finds `driver` where it would find NVIDIA's, and
//! `runtime` calls the hooks, as NVIDIA's does.
//!
//! `driver` only keeps the books: contexts, streams, events, modules and graphs. The work is done
//! when `watch` notes it, on the simulated device. `watch` calls `driver` with its own lock held, so
//! `driver` never holds its lock while it calls `watch`.

/// Lists functions in `ENTRIES`, each under one or more names. `$enter` runs a body.
macro_rules! entries {
    ($enter:path; $($($name:ident)|+ ($($arg:ident: $ty:ty),*) $body:block)*) => {
        pub const ENTRIES: &[$crate::stand_in::Entry] = &[$({
            #[allow(clippy::too_many_arguments)]
            fn body($($arg: $ty),*) -> $crate::stand_in::Done $body
            extern "C" fn entry<const PER_THREAD: bool>($($arg: $ty),*) -> $crate::cuda::Status {
                $enter(PER_THREAD, &|| body($($arg),*))
            }
            $crate::stand_in::Entry {
                names: &[$(stringify!($name)),+],
                addresses: [entry::<false> as *mut _, entry::<true> as *mut _],
            }
        },)*];
    };
}

pub mod driver;
pub mod errors;
pub mod image;
mod runtime;

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use rustc_hash::FxHashMap;

use self::errors::{INVALID_VALUE, NOT_SUPPORTED};
use crate::cuda::{self, SUCCESS, Status};
use crate::hooks;
use crate::process;

pub type Done<T = ()> = Result<T, Status>;

pub struct Entry {
    names: &'static [&'static str],
    /// The second is for the names in which the null stream is the thread's own.
    addresses: [*mut c_void; 2],
}

impl Entry {
    const fn plain(names: &'static [&'static str], address: *mut c_void) -> Entry {
        Entry { names, addresses: [address; 2] }
    }
}

thread_local! {
    /// Whether the null stream is the thread's own, in the call that is being made.
    static IS_PER_THREAD: Cell<bool> = const { Cell::new(false) };
}

fn enter(is_per_thread: bool, body: &dyn Fn() -> Done) -> Status {
    let before = IS_PER_THREAD.replace(is_per_thread);
    let done = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        process::warn(&process::describe_panic(&*panic));
        Err(errors::UNKNOWN)
    });
    IS_PER_THREAD.set(before);
    done.err().unwrap_or(SUCCESS)
}

/// Fills in the `targets` of the `names` that are supported. `version` is the runtime's, or 0.
#[unsafe(no_mangle)]
unsafe extern "C" fn warpvet_bind(
    version: c_int,
    names: *const *const c_char,
    targets: *mut *mut c_void,
    count: usize,
) {
    let entries = if version == 0 { driver::ENTRIES } else { runtime::ENTRIES };
    let named = |entry: &'static Entry| entry.names.iter().map(|&name| (name, entry.addresses));
    let known = FxHashMap::from_iter(entries.iter().copied().flatten().flat_map(named));
    for index in 0..count {
        let name = unsafe { CStr::from_ptr(*names.add(index)) }.to_str().unwrap_or_default();
        let plain = name.strip_suffix("_ptsz").or(name.strip_suffix("_ptds"));
        if let Some(addresses) = known.get(runtime::in_version(plain.unwrap_or(name), version)) {
            unsafe { targets.add(index).write(addresses[usize::from(plain.is_some())]) };
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn warpvet_unsupported(name: *const c_char) -> Status {
    let name = cuda::text(name);
    let enter = if name.starts_with("cuda") { runtime::enter } else { enter };
    enter(false, &|| unsupported(&format!("`{name}`")))
}

/// Refuses a call, and makes the run partial.
fn unsupported<T>(what: &str) -> Done<T> {
    hooks::simulate(|watch| {
        watch.refuse(&format!("{what}, which the simulator does not support"))
    })?;
    Err(NOT_SUPPORTED)
}

/// Gives the program a result.
fn put<T>(out: *mut T, value: T) -> Done {
    require(!out.is_null(), INVALID_VALUE).map(|()| unsafe { out.write_unaligned(value) })
}

/// What the program passed by address.
fn take<T: Copy>(from: *const T) -> Done<T> {
    require(!from.is_null(), INVALID_VALUE).map(|()| unsafe { from.read_unaligned() })
}

fn require(condition: bool, otherwise: Status) -> Done {
    if condition { Ok(()) } else { Err(otherwise) }
}
