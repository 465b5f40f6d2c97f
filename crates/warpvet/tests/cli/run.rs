//! `warpvet run`, with the stand-in for the driver that is in `tests/mock`.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use serde_json::{Value, json};

use crate::support::*;

const PROGRAM: &str = include_str!("../mock/program.c");

/// The folder with the mock driver, the program and its PTX.
fn built() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        let sources = repository().join("crates/warpvet/tests/mock");
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mock");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::copy(sources.join("kernels.ptx"), folder.join("kernels.ptx")).unwrap();
        let driver = "-shared -fPIC -Wl,-Bsymbolic,-soname,libcuda.so.1 -o libcuda.so.1";
        for (source, flags) in [("driver.c", driver), ("program.c", "-g -o program")] {
            let mut compiler = Command::new("cc");
            compiler.args(["-std=gnu11", "-w"]).arg(sources.join(source)).args(flags.split(' '));
            Run::of(compiler.args(["-ldl", "-pthread"]).current_dir(&folder)).exits(0);
        }
        folder
    })
}

fn command(project: &Project, arguments: &str) -> Command {
    let folder = shlex::try_quote(built().to_str().unwrap()).unwrap();
    let program = format!("{folder}/program {folder}/kernels.ptx");
    let mut command = project.command(&format!("run {}", arguments.replace("PROGRAM", &program)));
    command.env("LD_LIBRARY_PATH", built()).env("WARPVET_HOME", project.path("home"));
    command
}

#[track_caller]
fn report_of(command: &mut Command, status: i32) -> Value {
    let run = Run::of(command).exits(status);
    serde_json::from_str(&run.stderr).unwrap_or_else(|_| panic!("no JSON in\n{}", run.printed()))
}

#[track_caller]
fn report(arguments: &str, status: i32) -> Value {
    report_of(&mut command(&Project::new(), &format!("--format json {arguments}")), status)
}

/// The comment that ends the program's line at `place`.
fn label(place: &Value) -> &'static str {
    let line = PROGRAM.lines().nth(place["line"].as_u64().unwrap() as usize - 1).unwrap();
    line.split_once("// ").map_or("", |(_, label)| label)
}

fn findings(report: &Value) -> Vec<(&str, &str)> {
    let findings = items(&report["findings"]);
    findings.map(|it| (it["kind"].as_str().unwrap(), label(&it["location"]))).collect()
}

#[test]
fn streams_that_are_ordered_or_apart_are_clean() {
    for scenario in ["halves", "ordered"] {
        let report = report(&format!("PROGRAM {scenario}"), 0);
        assert_eq!(
            (&report["status"], &report["launches"]["checked"]),
            (&json!("clean"), &json!(6))
        );
    }
}

#[test]
fn a_finding_is_merged_and_has_both_ends() {
    let report = report("PROGRAM overlap", 1);
    assert_eq!(findings(&report), [("missing-sync", "second")]);
    let finding = &report["findings"][0];
    assert_eq!(Vec::from_iter(items(&finding["related"]).map(label)), ["allocated", "first"]);
    assert_eq!((&finding["count"], &finding["stack"][0]["function"]), (&json!(3), &json!("main")));
    Run::of(&mut command(&Project::new(), "PROGRAM overlap"))
        .says("error[missing-sync]: the kernel writes bytes 124..128 of a device allocation")
        .says("note: in `fill`, 3 times")
        .says("result: failed (1 finding, 6 launches checked)");
}

#[test]
fn default_streams_of_threads_and_branches_of_graphs_are_unordered() {
    assert_eq!(report("PROGRAM threads", 1)["findings"][0]["kind"], "missing-sync");
    assert_eq!(findings(&report("PROGRAM graph", 1)), [("missing-sync", "captured")]);
}

#[test]
fn calls_are_checked_and_keep_their_results() {
    assert_eq!(findings(&report("PROGRAM copy", 1)), [("out-of-bounds", "copied")]);
    let freed = [("use-after-free", "filled"), ("invalid-free", "freed again")];
    assert_eq!(findings(&report("PROGRAM free", 1)), freed);
    assert_eq!(findings(&report("--checks leak PROGRAM halves", 1)), [("leak", "allocated")]);
    let run = Run::of(&mut command(&Project::new(), "PROGRAM launch fill 1025 0")).exits(1);
    assert_eq!(run.says("[invalid-launch]: blockDim.x is 1025, but sm_90 allows").stdout, "1\n");
}

#[test]
fn a_python_program_gets_its_own_lines() {
    let script = "import ctypes\ndriver = ctypes.CDLL('libcuda.so.1')\n\
        def release():\n    driver.cuMemFree_v2(ctypes.c_uint64(1 << 40))\nrelease()\n";
    let project = Project::new().with("script.py", script);
    Run::of(&mut command(&project, "python3 script.py"))
        .exits(1)
        .says("error[invalid-free]")
        .says("host: release (script.py:4)\n")
        .says("<module> (script.py:5)");
}

#[test]
fn findings_survive_a_crash() {
    let report = report("PROGRAM free 9", 1);
    assert_eq!((findings(&report).len(), &report["ending"]), (2, &json!("was ended by signal 9")));
}

#[test]
fn flags_choose_launches_and_the_status() {
    let launches = |flags: &str, status| {
        report(&format!("{flags} PROGRAM overlap"), status)["launches"].clone()
    };
    let counts = |checked, skipped| json!({"checked": checked, "skipped": skipped, "unchecked": 0});
    assert_eq!(launches("--launch-skip 1 --launch-count 2", 0), counts(2, 4));
    assert_eq!(launches("--launch-skip 2 --error-exitcode 9", 9), counts(4, 2));
    assert_eq!(launches("--kernel other", 0), counts(0, 6));
    assert_eq!(launches("--checks -missing-sync", 0), counts(6, 0));
    assert_eq!(launches("--error-exitcode 0", 0), counts(6, 0));
}

#[test]
fn each_rank_can_have_its_own_report() {
    let project = Project::new();
    Run::of(&mut command(&project, "-o 'rank %q{RANK}%%' PROGRAM ranks")).exits(1);
    let text = |name| std::fs::read_to_string(project.path(name)).unwrap();
    assert!(
        text("rank 0%").contains("result: clean") && text("rank 1%").contains("result: failed")
    );
    Run::of(&mut command(&project, "-o by/%p --format json PROGRAM ranks")).exits(1);
    assert_eq!(std::fs::read_dir(project.path("by")).unwrap().count(), 3);
    Run::of(&mut command(&project, "-o %x PROGRAM ranks")).exits(2).says("`%p`");
}

#[test]
fn what_cannot_be_checked_is_counted_with_its_reason() {
    for (refusal, reason) in
        [("memory", "too little free memory"), ("version", "newer than the driver")]
    {
        let project = Project::new();
        let mut command = command(&project, "--format json PROGRAM launch scatter 32 0");
        let unchecked =
            report_of(command.env("MOCK_REFUSE", refusal), 3)["kernels"][0]["unchecked"][0].clone();
        assert!(unchecked["reason"].as_str().unwrap().contains(reason), "{unchecked}");
        assert_eq!(unchecked["launches"], 1);
    }
    let run = |flags| {
        Run::of(&mut command(&Project::new(), &format!("{flags} PROGRAM launch other 32 0")))
    };
    run("").exits(3).says("no PTX for it:\n  other (1 launch)");
    run("--fail-on failed").exits(0);
}

#[test]
fn an_error_that_nothing_collects_is_found() {
    let project = Project::new();
    let run = |scenario: &str, status| {
        let mut command = command(&project, &format!("--format json PROGRAM {scenario}"));
        report_of(command.env("MOCK_REFUSE", "kernel"), status)
    };
    assert_eq!(findings(&run("launch fill 32 0", 1)), [("ignored-error", "launched")]);
    assert_eq!(run("ordered", 3)["findings"], json!([]));
}

#[test]
fn contracts_and_waivers_come_from_the_settings() {
    let table = "[kernels.fill]\nrequires = ['n < 5', 'len(y) >= 8 * blockDim.x']\n\
        allow = [{ kind = 'missing-sync', reason = 'either will do' }]\n";
    let run = |table: &str, scenario: &str| {
        let project = Project::new().with("warpvet.toml", table);
        Run::of(&mut command(&project, &format!("PROGRAM {scenario}")))
    };
    let named = format!("{table}params = ['y', 'n']");
    run(&named, "launch fill 32 4").exits(0);
    run(&named, "launch fill 32 5").exits(1).says("breaks `requires n < 5`");
    run(&named, "launch fill 33 4").exits(1).says("breaks `requires len(y) >= 8 * blockDim.x`");
    run(table, "launch fill 32 4").exits(3).says("list them in `params`");
    run(&named.replace("8 *", ""), "overlap").exits(0).says("waived: either will do");
}

#[test]
fn a_tensor_has_its_own_bounds() {
    let project =
        Project::new().with("warpvet.toml", "kernels.fill.requires = ['bytes(param_0) == 100']");
    Run::of(&mut command(&project, "PROGRAM tensor")).exits(0);
    Run::of(&mut command(&project, "PROGRAM launch fill 1 1")).exits(1);
}

#[test]
fn a_second_run_uses_the_cache_and_survives_its_damage() {
    let project = Project::new();
    let run = || Run::of(&mut command(&project, "PROGRAM overlap")).exits(1).stderr;
    let files = || {
        let all =
            walkdir::WalkDir::new(project.path("home")).sort_by_file_name().into_iter().flatten();
        let json = all.filter(|file| file.path().extension().is_some_and(|it| it == "json"));
        Vec::from_iter(
            json.map(|file| (file.metadata().unwrap().modified().unwrap(), file.into_path())),
        )
    };
    let (first, saved) = (run(), files());
    assert_eq!((run(), files()), (first.clone(), saved.clone()));
    assert!(!saved.is_empty());
    saved.iter().for_each(|(_, path)| std::fs::write(path, "{").unwrap());
    assert_eq!(run(), first);
}

#[test]
fn the_program_keeps_its_input_output_status_and_signals() {
    let project = Project::new();
    let shell = |script: &str| {
        let mut command = command(&project, &format!("sh -c '{script}' name --format"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
    };
    let mut child =
        shell("trap \"exit 7\" TERM; read line; echo $line $1; while :; do sleep 0.01; done");
    child.stdin.take().unwrap().write_all(b"hello\n").unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(line, "hello --format");
    assert_eq!(unsafe { libc::kill(child.id() as i32, libc::SIGTERM) }, 0);
    assert_eq!(child.wait().unwrap().code(), Some(7));
    assert_eq!(shell("kill -USR1 $$").wait().unwrap().signal(), Some(libc::SIGUSR1));
    Run::of(&mut command(&project, "true")).exits(3).says("no use of CUDA or OpenCL was seen");
}

#[test]
fn bad_input_is_named() {
    let project = Project::new().with("app", "").with("libcuda.so.1", "not a library");
    Run::of(&mut command(&project, "app")).exits(2).says("cannot run `app` (try `./app`)");
    Run::of(command(&project, "true").env("WARPVET_RUNTIME", "none"))
        .exits(2)
        .says("cannot find libwarpvet");
    Run::of(&mut command(&project, "--on gpu --device sm_80 true")).exits(2).says("--device does");
    Run::of(command(&project, "true").env("LD_LIBRARY_PATH", project.path(""))).exits(3);
    Run::of(command(&project, "--on gpu true").env("LD_LIBRARY_PATH", project.path("")))
        .exits(2)
        .says("the program was not run, and nothing was checked: cannot load NVIDIA's driver");
}
