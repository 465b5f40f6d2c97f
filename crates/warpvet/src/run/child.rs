//! Runs the program, standing in for it where signals and the exit status are concerned.

use std::ffi::c_int;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, sigset_t};

use crate::output::Exit;

const FORWARDED: [c_int; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

pub fn is_forwarded(signal: c_int) -> bool {
    FORWARDED.contains(&signal)
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: the set is emptied before it is used.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

/// Gives the program's process id and how it ended. Afterwards a signal does nothing but
/// in [`crate::interrupt::tidily`], which must have been called before. So a second Ctrl-C does not
/// lose the report. This process must have no other thread.
pub fn run(mut command: Command) -> io::Result<(u32, ExitStatus)> {
    let (awaited, mut before) = (set_of(FORWARDED.into_iter().chain([SIGCHLD])), set_of([]));
    // SAFETY: these take valid sets, and those in the child are safe after a fork.
    unsafe {
        libc::pthread_sigmask(libc::SIG_BLOCK, &awaited, &mut before);
        let on_child = libc::signal(SIGCHLD, libc::SIG_DFL);
        command.pre_exec(move || {
            libc::signal(SIGCHLD, on_child);
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
            // The one signal that cannot be forwarded.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            // SAFETY: the set is valid.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut()) };
            return Ok((child.id(), status));
        }
        // SAFETY: the child has not been waited for, so its id is still its own.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let signal = libc::sigwaitinfo(&awaited, &mut info);
            // A terminal sends these to the program as well.
            let has_it = info.si_code == libc::SI_KERNEL && [SIGINT, SIGQUIT].contains(&signal);
            if is_forwarded(signal) && !has_it {
                libc::kill(child.id() as libc::pid_t, signal);
            }
        }
    }
}

/// Ends as the program did.
pub fn pass_on(status: ExitStatus) -> Exit {
    if let Some(signal) = status.signal() {
        // SAFETY: nothing is left to do, and our core would only replace the program's.
        unsafe {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::signal(signal, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &set_of([signal]), null_mut());
            libc::raise(signal);
        }
    }
    Exit::Status(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
