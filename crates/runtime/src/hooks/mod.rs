//! The functions that a program gets in place of the driver's.
//!
//! A program that links the driver finds them because this library is preloaded. One that looks
//! functions up, as every CUDA runtime does, gets them from [`lookup`].

use std::cell::Cell;
use std::ffi::{CStr, c_void};

use std::panic::{AssertUnwindSafe, catch_unwind};

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use warpvet_ir::device::Device;

use crate::cuda::{self, Api, Handle, SUCCESS, Status};
use crate::process::{self, describe_panic, warn};
use crate::stack::Site;
use crate::watch::{Lane, Watch};
use crate::{host_access, loader};

/// Defines a hook for each name, and lists them in `HOOKS`. A body runs in place of the driver's
/// function, which is called after it unless the body has made the [`Call`].
macro_rules! hooks {
    ($($($name:ident)|+ ($($params:tt)*) |$call:ident| $body:block)*) => {
        $(hooks!(@each [$($name)+] ($($params)*) $call $body);)*
        pub const HOOKS: &[super::Hook] =
            &[$($(super::Hook { name: c_name!($name), address: $name as *mut _ },)+)*];
    };
    (@each [$($name:ident)+] $params:tt $call:ident $body:block) => {
        $(hooks!(@one $name $params $call $body);)+
    };
    (@one $name:ident ($($arg:ident: $ty:ty),*) $call:ident $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($arg: $ty),*) -> $crate::cuda::Status {
            type Real = unsafe extern "C" fn($($ty),*) -> $crate::cuda::Status;
            static REAL: $crate::loader::Found = $crate::loader::Found::new();
            const PER_THREAD: bool = super::is_per_thread(stringify!($name));
            let real = REAL.get_or(|| $crate::loader::driver_function(c_name!($name)));
            if real.is_null() {
                return $crate::cuda::NOT_INITIALIZED;
            }
            let real = unsafe { std::mem::transmute::<*mut std::ffi::c_void, Real>(real) };
            let forward = || unsafe { real($($arg),*) };
            super::intercept(stringify!($name), PER_THREAD, &forward, &|$call| $body)
        }
    };
}

macro_rules! c_name {
    ($name:ident) => {
        const { super::c_name(concat!(stringify!($name), "\0")) }
    };
}

mod code;
mod compilers;
mod copy;
mod graph;
mod launch;
mod lookup;
mod memory;
mod order;
mod simulator;
mod torch;

pub use self::code::{select, starts_with, unwrapped};
pub use self::lookup::function;
pub use self::simulator::{require_watch, simulate, simulated_device, unwatched};

pub struct Hook {
    name: &'static CStr,
    address: *mut c_void,
}

pub const fn c_name(name: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(name) => name,
        Err(_) => c"",
    }
}

/// Whether the null stream is the thread's own in the function of this name.
const fn is_per_thread(name: &str) -> bool {
    matches!(
        name.as_bytes(),
        [.., b'_', b'p', b't', b's', b'z'] | [.., b'_', b'p', b't', b'd', b's']
    )
}

struct Process {
    watch: Mutex<Watch>,
    scans_nan: bool,
    is_traced: bool,
    simulated: Option<&'static Device>,
}

static PROCESS: OnceLock<Option<Process>> = OnceLock::new();
/// Set after an internal error, at exit, and in a forked child, where CUDA cannot be used.
static IS_OFF: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Whether this thread is in a hook, so that a call of another is not the program's.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

fn start() -> Option<Process> {
    extern "C" fn turn_off() {
        IS_OFF.store(true, Ordering::Relaxed);
    }
    unsafe { libc::pthread_atfork(None, None, Some(turn_off)) };
    process::start(|settings| {
        let api = Box::leak(Box::new(unsafe { Api::resolve(loader::driver_function) }?));
        let (scans_nan, is_traced) = (settings.scan_nan, process::is_traced());
        let simulated = settings.simulates_cuda.then(|| settings.device());
        simulated.inspect(|_| host_access::observe(simulator::host_touches));
        let watch = Mutex::new(Watch::new(api, settings, finish)?);
        Ok(Process { watch, scans_nan, is_traced, simulated })
    })
}

extern "C" fn finish() {
    observe(|process| process.with(Watch::finish));
    IS_OFF.store(true, Ordering::Relaxed);
}

impl Process {
    fn with<T>(&self, work: impl FnOnce(&mut Watch) -> T) -> T {
        self.watch.lock().unwrap_or_else(PoisonError::into_inner).step(work)
    }
}

/// Runs `work` if the process is being watched. A panic ends the watch, and not the program.
fn observe(work: impl FnOnce(&'static Process)) {
    if IS_OFF.load(Ordering::Relaxed) || IS_INSIDE.replace(true) {
        return;
    }
    if let Some(process) = PROCESS.get_or_init(start)
        && let Err(panic) = catch_unwind(AssertUnwindSafe(|| work(process)))
    {
        IS_OFF.store(true, Ordering::Relaxed);
        let reason = format!("the rest of a process, after {}", describe_panic(&*panic));
        let note = || process.with(|watch| watch.log.gap(None, &reason));
        catch_unwind(AssertUnwindSafe(note))
            .unwrap_or_else(|_| warn(&format!("not checked: {reason}")));
    }
    IS_INSIDE.set(false);
}

fn intercept(
    name: &str,
    is_per_thread: bool,
    forward: &dyn Fn() -> Status,
    body: &dyn Fn(&Call),
) -> Status {
    let status = Cell::new(None);
    observe(|process| {
        let call = Call { process, is_per_thread, forward, status: &status };
        body(&call);
        let status = call.run();
        if cuda::DEVICE_FAILURES.contains(&status) {
            process.with(|watch| watch.failure_returned(status));
        }
        process.simulated.inspect(|_| host_access::changed());
        if process.is_traced {
            warn(&format!("{name} returns {status}"));
        }
    });
    status.get().unwrap_or_else(forward)
}

/// One call by the program. One that may wait for the device is made outside [`Self::watch`],
/// since the device may be waiting for another thread.
pub struct Call<'a> {
    process: &'static Process,
    is_per_thread: bool,
    forward: &'a dyn Fn() -> Status,
    status: &'a Cell<Option<Status>>,
}

impl Call<'_> {
    /// Makes the call, unless it has been made.
    fn run(&self) -> Status {
        let status = self.status.get().unwrap_or_else(self.forward);
        self.answer(status);
        status
    }

    /// Gives the program `status`, for a call that was made in another way.
    fn answer(&self, status: Status) {
        self.status.set(Some(status));
    }

    fn refuse_unless(&self, is_accepted: bool) {
        (!is_accepted).then(|| self.answer(cuda::INVALID_VALUE));
    }

    fn watch<T>(&self, work: impl FnOnce(&mut Watch) -> T) -> T {
        self.process.with(work)
    }

    /// Makes the call, and if it succeeds, takes note of it.
    fn then(&self, work: impl FnOnce(&mut Watch)) {
        if self.run() == SUCCESS {
            self.watch(work);
        }
    }

    fn site(&self) -> Site {
        Site::here(false)
    }

    /// What the program means by `stream`.
    fn stream(&self, stream: Handle) -> Handle {
        match (stream.is_null(), self.is_per_thread) {
            (false, _) => stream,
            (true, false) => cuda::LEGACY_STREAM,
            (true, true) => cuda::PER_THREAD_STREAM,
        }
    }

    /// Takes note of work for `stream`, unless the stream is only capturing it.
    fn on(&self, stream: Handle, work: impl FnOnce(&mut Watch, Lane)) {
        self.watch(|watch| watch.lane(self.stream(stream)).map(|lane| work(watch, lane)));
    }

    /// [`Self::on`], if the call succeeds.
    fn then_on(&self, stream: Handle, work: impl FnOnce(&mut Watch, Lane)) {
        if self.run() == SUCCESS {
            self.on(stream, work);
        }
    }
}

/// A value that the program passed by address, or that the driver has put there.
fn read<T: Copy>(pointer: *const T) -> T {
    unsafe { pointer.read() }
}
