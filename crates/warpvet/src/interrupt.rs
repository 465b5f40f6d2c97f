//! Leaves no child process, scratch file or half-written file behind when a signal ends the work.

use std::ffi::c_int;
use std::path::Path;
use std::sync::{PoisonError, RwLock};
use std::{fs, thread};

use anyhow::{Context, Result};
use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::TempDir;

/// Held for reading by work that must not be cut in two.
static UNBROKEN: RwLock<()> = RwLock::new(());

/// The folder that holds all of this process's temporary files from now on.
pub fn scratch_folder() -> Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("warpvet-").tempdir();
    let folder = folder.context("cannot make a temporary folder")?;
    tempfile::env::override_temp_dir(folder.path()).ok();
    Ok(folder)
}

/// Runs `work`. If a signal comes first, it removes the `scratch` folders and ends the process.
/// One that comes later does nothing.
pub fn tidily<T>(scratch: &[&Path], work: impl FnOnce() -> Result<T>) -> Result<T> {
    struct Stop(signal_hook::iterator::Handle);
    impl Drop for Stop {
        fn drop(&mut self) {
            self.0.close();
        }
    }
    let mut signals =
        Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(is_heeded))?;
    thread::scope(|scope| {
        let _stop = Stop(signals.handle());
        scope.spawn(move || signals.forever().next().map(|signal| end(signal, scratch)));
        work()
    })
}

/// A signal waits for `work`.
pub fn unbroken<T>(work: impl FnOnce() -> T) -> T {
    let _held = UNBROKEN.read().unwrap_or_else(PoisonError::into_inner);
    work()
}

/// `nohup` has a signal ignored.
fn is_heeded(signal: &c_int) -> bool {
    // SAFETY: it only fills `action`, for which zeros are valid.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(*signal, std::ptr::null(), &mut action);
        action.sa_sigaction != libc::SIG_IGN
    }
}

fn end(signal: c_int, scratch: &[&Path]) {
    let _held = UNBROKEN.write();
    // Other threads go on meanwhile. With the folder gone, they can make no file in it.
    for folder in scratch {
        let gone = folder.with_extension("gone");
        fs::rename(folder, &gone).ok();
        kill_children("self");
        fs::remove_dir_all(gone).ok();
    }
    kill_children("self");
    signal_hook::low_level::emulate_default_handler(signal).ok();
}

fn kill_children(process: &str) {
    for thread in fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten() {
        let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        for id in children.split_whitespace().flat_map(str::parse::<libc::pid_t>) {
            // SAFETY: these take no memory. A stopped child can start no other.
            unsafe { libc::kill(id, libc::SIGSTOP) };
            kill_children(&id.to_string());
            unsafe { libc::kill(id, libc::SIGKILL) };
        }
    }
}
