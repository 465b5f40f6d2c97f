//! What happens around each call: the lock, blocking, and the program's callbacks.

use std::cell::Cell;

use std::ops::{Deref, DerefMut, Range};
use std::panic::{AssertUnwindSafe, catch_unwind};

use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use opencl_sys::*;

use super::passing::put;
use super::{Platform, Result, host_task};
use crate::host_access::{self, Notice};
use crate::process::{self, describe_panic, warn};
use crate::stack::Site;

struct Process {
    platform: Mutex<Platform>,
    /// Rung when a call may have ended a command that another thread waits for.
    progress: Condvar,
    is_traced: bool,
}

static PROCESS: OnceLock<Option<Process>> = OnceLock::new();

/// It runs after the program's own destructors, which may still release objects.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn finish() {
        if let Some(Some(process)) = PROCESS.get()
            && let Ok(mut platform) = process.platform.try_lock()
        {
            catch_unwind(AssertUnwindSafe(|| platform.finish())).ok();
        }
    }
    finish
};

fn start() -> Option<Process> {
    let platform = Mutex::new(process::start(Platform::new)?);
    host_access::observe(host_touches);
    Some(Process { platform, progress: Condvar::new(), is_traced: process::is_traced() })
}

fn host_touches(notice: &Notice) -> Range<u64> {
    // The program's own `malloc` may be called under the lock.
    let process = PROCESS.get().and_then(Option::as_ref).filter(|_| !IS_LOCKED.get());
    let check = |process: &Process| {
        let platform = &mut *process.lock();
        let check = || match (notice, host_task::is_in_task()) {
            (Notice::Touch(touch), true) => platform.touch_in_task(touch),
            // The task comes after work that the host has not waited for.
            (Notice::Free(_), true) => 0..0,
            _ => notice.check(&mut platform.host, &mut platform.log),
        };
        catch_unwind(AssertUnwindSafe(check)).ok()
    };
    process.and_then(check).unwrap_or(0..0)
}

pub fn call(name: &str, body: &mut dyn FnMut(&mut Platform) -> Result) -> cl_int {
    let Some(process) = PROCESS.get_or_init(start) else { return CL_PLATFORM_NOT_FOUND_KHR };
    let site = Site::here(false);
    let served = catch_unwind(AssertUnwindSafe(|| process.serve(site, body)));
    let status = served.unwrap_or_else(|panic| {
        let reason = format!("a call of {name}, after {}", describe_panic(&*panic));
        catch_unwind(AssertUnwindSafe(|| process.lock().log.gap(None, &reason)))
            .unwrap_or_else(|_| warn(&format!("not checked: {reason}")));
        Err(CL_OUT_OF_RESOURCES)
    });
    let status = status.err().unwrap_or(CL_SUCCESS);
    if process.is_traced {
        warn(&format!("{name} returns {status}"));
    }
    status
}

/// For a function that gives its status through a pointer.
pub fn make<T: Default>(
    name: &str,
    status: *mut cl_int,
    mut body: impl FnMut(&mut Platform) -> Result<T>,
) -> T {
    let mut made = T::default();
    let result = call(name, &mut |platform| body(platform).map(|value| made = value));
    put(status, result);
    if result == CL_SUCCESS { made } else { T::default() }
}

thread_local! {
    static IS_LOCKED: Cell<bool> = const { Cell::new(false) };
}

/// The platform, while this thread holds its lock.
struct Locked<'a>(MutexGuard<'a, Platform>, Mark);

/// Sets [`IS_LOCKED`] while it lives.
struct Mark;

impl Drop for Mark {
    fn drop(&mut self) {
        IS_LOCKED.set(false);
    }
}

impl Deref for Locked<'_> {
    type Target = Platform;

    fn deref(&self) -> &Platform {
        &self.0
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Platform {
        &mut self.0
    }
}

impl Process {
    fn lock(&self) -> Locked<'_> {
        IS_LOCKED.set(true);
        Locked(self.platform.lock().unwrap_or_else(PoisonError::into_inner), Mark)
    }

    fn serve(&self, site: Site, body: &mut dyn FnMut(&mut Platform) -> Result) -> Result {
        let mut platform = self.lock();
        platform.site = site;
        let may_wake = platform.sleepers > 0;
        // What a task asks for comes after all that the task does.
        if host_task::is_in_task() {
            platform.settle_task(true);
        }
        let mut result = body(&mut platform);
        host_access::changed();
        let mut awaited = std::mem::take(&mut platform.awaited);
        if may_wake {
            self.progress.notify_all();
        }
        loop {
            platform.site = site;
            while let Some(ended) = awaited.last().and_then(|&last| platform.stop_awaiting(last)) {
                result = result.and(ended);
                awaited.pop();
            }
            let callbacks = std::mem::take(&mut platform.callbacks);
            if !callbacks.is_empty() {
                drop(platform);
                callbacks.into_iter().for_each(|callback| callback());
                platform = self.lock();
            } else if awaited.is_empty() {
                return result;
            } else {
                platform.sleepers += 1;
                platform.0 = self.progress.wait(platform.0).unwrap_or_else(PoisonError::into_inner);
                platform.sleepers -= 1;
            }
        }
    }
}
