//! How the stand-ins for CUDA, and the host's own accesses, reach the process's `Watch`.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering;

use warpvet_ir::device::Device;

use super::{IS_INSIDE, IS_OFF, PROCESS, Process, observe, start};
use crate::host_access::{self, Notice};
use crate::stand_in::Done;
use crate::stand_in::errors::{DEINITIALIZED, NOT_INITIALIZED, NOT_PERMITTED};
use crate::watch::Watch;

thread_local! {
    static IS_CALLED_BACK: Cell<bool> = const { Cell::new(false) };
}

fn process() -> Done<&'static Process> {
    PROCESS.get_or_init(start).as_ref().ok_or(NOT_INITIALIZED)
}

pub fn simulated_device() -> Done<&'static Device> {
    process()?.simulated.ok_or(NOT_INITIALIZED)
}

/// It is `watch` that does the work, so a call that it has not seen must fail.
pub fn require_watch() -> Done {
    match (IS_OFF.load(Ordering::Relaxed), IS_CALLED_BACK.get()) {
        (true, _) => Err(DEINITIALIZED),
        (_, true) => Err(NOT_PERMITTED),
        _ => process().map(drop),
    }
}

/// The caller must not have been called by `watch`.
pub fn simulate<T>(work: impl FnOnce(&mut Watch) -> T) -> Done<T> {
    let result = require_watch().and_then(|()| Ok(process()?.with(work)));
    host_access::changed();
    result
}

/// Runs a stream's callback on a thread of its own. `watch` may be waiting for it.
pub fn unwatched(function: impl FnOnce()) {
    IS_INSIDE.set(true);
    IS_CALLED_BACK.set(true);
    function();
}

pub fn host_touches(notice: &Notice) -> Range<u64> {
    // What is said for one thread would be taken to hold for all.
    let mut quiet = if IS_OFF.load(Ordering::Relaxed) { host_access::EVERYWHERE } else { 0..0 };
    observe(|process| quiet = process.with(|watch| notice.check(&mut watch.host, &mut watch.log)));
    quiet
}
