//! Signals, tools that are killed, and a full disk.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::support::*;

/// Only the solver can prove it.
const HARD: &str = "\
//@ requires gridDim.x == 1
__global__ void k(unsigned a, unsigned b) { assert((a ^ b) == (a | b) - (a & b)); }
";

fn wait_until(is_done: impl Fn() -> bool) {
    let mut pauses = (0..6000).map(|_| std::thread::sleep(Duration::from_millis(10)));
    assert!(pauses.any(|()| is_done()), "it never happened");
}

fn is_running(id: &str) -> bool {
    fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|state| !state.contains(") Z "))
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let mut names = Vec::from_iter(entries.map(|name| name.into_string().unwrap()));
    names.sort();
    names
}

/// A command whose temporary files go to the project's `tmp`.
fn command(project: &Project, arguments: &str) -> Command {
    fs::create_dir_all(project.path("tmp")).unwrap();
    let mut command = project.command(arguments);
    command.env("TMPDIR", project.path("tmp"));
    command
}

#[test]
fn a_signal_leaves_no_process_and_no_file() {
    check_all(&[libc::SIGINT, libc::SIGTERM, libc::SIGHUP], |&signal| {
        let script = "#!/bin/sh\nsleep 600 &\necho $! > id.new && mv id.new id\nwait\n";
        let project = Project::new().with("k.cu", HARD).with("z3", script).with("report", "old");
        fs::set_permissions(project.path("z3"), PermissionsExt::from_mode(0o755)).unwrap();
        let mut prove = command(&project, "prove k.cu -o report");
        // SAFETY: it is safe after a fork. The tests themselves may have been told to ignore it.
        unsafe { prove.pre_exec(move || Ok(_ = libc::signal(signal, libc::SIG_DFL))) };
        let mut child = prove.env("WARPVET_Z3", project.path("z3")).spawn().unwrap();
        wait_until(|| project.path("id").exists());
        // SAFETY: the child has not been waited for.
        unsafe { libc::kill(child.id() as libc::pid_t, signal) };
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        let helper = fs::read_to_string(project.path("id")).unwrap();
        wait_until(|| !is_running(helper.trim()));
        assert_eq!(names_in(&project.path("tmp")), [""; 0]);
        assert_eq!(fs::read_to_string(project.path("report")).unwrap(), "old");
    });
}

#[test]
fn a_compiler_that_is_killed_is_named() {
    // It waits at a header that is a pipe.
    let project = Project::new().with("k.cl", "#include \"pipe.h\"\nkernel void k() {}\n");
    Run::of(Command::new("mkfifo").arg(project.path("pipe.h"))).exits(0);
    let child =
        command(&project, "prove k.cl").stderr(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let child = child.unwrap();
    let children = || {
        let threads = fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().flatten();
        String::from_iter(threads.flat_map(|it| fs::read_to_string(it.path().join("children"))))
    };
    wait_until(|| !children().is_empty());
    // SAFETY: it takes no memory.
    unsafe { libc::kill(children().trim().parse().unwrap(), libc::SIGKILL) };
    Run::from(child.wait_with_output().unwrap()).exits(2).says("SIGKILL");
    assert_eq!(names_in(&project.path("tmp")), [""; 0]);
}

#[test]
fn a_write_that_fails_leaves_the_old_file() {
    let padding = "// The file is larger than the limit.\n".repeat(20);
    let source = format!("{padding}kernel void k(global int *y) {{ y[get_global_id(0)] = 0; }}\n");
    for arguments in ["-o report --format json", "--write-contracts"] {
        let project = Project::new().with("k.cl", &source).with("report", "old");
        Run::of(&mut command(&project, "prove k.cl")).exits(3);
        let mut prove = command(&project, &format!("prove k.cl {arguments}"));
        // SAFETY: these are safe after a fork. Past this size a write fails, as on a full disk.
        unsafe {
            prove.pre_exec(|| {
                libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
                libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 512, rlim_max: 512 });
                Ok(())
            })
        };
        Run::of(&mut prove).exits(2).says("cannot write");
        assert_eq!(names_in(&project.path("")), ["k.cl", "report", "tmp"]);
        assert_eq!(fs::read_to_string(project.path("report")).unwrap(), "old");
        assert_eq!(fs::read_to_string(project.path("k.cl")).unwrap(), source);
    }
}
