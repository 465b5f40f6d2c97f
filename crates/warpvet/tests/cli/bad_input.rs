//! Bad input exits 2 with a message that names the cause.

use std::process::Stdio;

use crate::support::*;

fn refuses(name: &str, contents: impl AsRef<[u8]>) -> Run {
    Project::new().with(name, contents).run(&format!("prove {name}")).exits(2)
}

#[test]
fn a_compile_error_has_its_line() {
    refuses("k.cu", "\n__global__ void k() { nonsense; }\n").says("k.cu:2").says("nonsense");
    refuses("k.cl", "\n__kernel void k() { nonsense; }\n").says("k.cl:2").says("nonsense");
}

#[test]
fn a_file_with_no_kernel_is_nothing_to_check() {
    refuses("k.cu", "__device__ int f() { return 1; }\n").says("no kernel").says("k.cu");
    refuses("k.cl", "").says("no kernel").says("k.cl");
    Project::new().with("k.cu", SAFE).run("prove k.cu --kernel other").exits(2).says("other");
    Project::new().with("notes.txt", "").run("prove .").exits(2).says("nothing to check");
}

#[test]
fn binary_files_and_unknown_kinds_of_file_are_refused() {
    let noise: Vec<u8> = (0..4096u32).map(|index| (index * index / 3) as u8).collect();
    for name in ["k.cu", "k.cl", "k.ptx", "k.ll", "k.bc", "k.png"] {
        refuses(name, &noise).says(name);
    }
}

#[test]
fn a_missing_file_is_named() {
    Project::new().run("prove absent.cu").exits(2).says("absent.cu");
    Project::new().run("prove -p absent.json").exits(2).says("absent.json");
    Project::new().run("replay absent.toml").exits(2).says("absent.toml");
}

#[test]
fn a_bad_contract_has_its_line() {
    for clause in ["requires n >", "requires m > 0", "require n > 0"] {
        refuses("k.cu", format!("\n//@ {clause}\n{BARE}")).says("k.cu:2");
    }
    refuses("k.cu", format!("{SAFE}//@ requires 1 > 0\n")).says("k.cu:5");
    Project::new().with("k.cu", BARE).run("prove k.cu --requires 'n >'").exits(2).says("n >");
}

#[test]
fn a_contract_that_nothing_satisfies_has_its_line() {
    refuses("k.cu", format!("\n//@ requires n > 1 && n < 1\n{BARE}")).says("k.cu:2");
}

#[test]
fn bad_flags_are_named() {
    let project = Project::new().with("k.cu", SAFE);
    for (flags, message) in [
        ("--frobnicate", "--frobnicate"),
        ("--checks races", "data-race"),
        ("--checks data-race,-data-race", "nothing to check"),
        ("--device sm_1", "sm_90"),
        ("--format xml", "json"),
        ("--block 0", "at least 1"),
        ("--kernel (", "--kernel"),
        ("--timeout nan", "seconds"),
        ("-j 0", "--jobs"),
        ("-- -I", "needs a value"),
        ("-- --frobnicate", "--frobnicate"),
    ] {
        project.run(&format!("prove k.cu {flags}")).exits(2).says(message);
    }
    project.run("explain races").exits(2).says("data-race");
    project.run("prove").exits(2).says("FILE");
}

#[test]
fn bad_settings_have_their_line() {
    for setting in [
        "chekcs = 'data-race'",
        "checks = 'races'",
        "block = [1, 2, 3, 4]",
        "timeout = -1",
        "kernels.safe.require = ['1']",
        "kernels.safe.allow = [{ kind = 'data-race', reason = ' ' }]",
        "= 1",
    ] {
        let project =
            Project::new().with("k.cu", SAFE).with("warpvet.toml", format!("\n{setting}\n"));
        project.run("prove k.cu").exits(2).says("warpvet.toml:2");
    }
}

#[test]
fn a_bad_compilation_database_has_its_line() {
    let project = Project::new().with("compile_commands.json", "[\n{\"file\": 1}]");
    project.run("prove -p .").exits(2).says("compile_commands.json:2");
}

#[test]
fn a_missing_part_comes_with_the_command_that_installs_it() {
    let project = Project::new().with("k.cu", SAFE);
    let mut command = project.command("prove k.cu");
    command.env("PATH", "").env("WARPVET_HOME", project.path("empty")).env_remove("WARPVET_CLANG");
    Run::of(&mut command).exits(2).says("warpvet setup");
}

#[test]
fn a_closed_pipe_keeps_the_exit_status() {
    let project = Project::new().with("k.cu", SAFE);
    for arguments in ["explain data-race", "prove k.cu --emit-ir"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run = Run::of(project.command(arguments).stdout(Stdio::from(writer))).exits(0);
        assert_eq!(run.stderr, "");
    }
}
