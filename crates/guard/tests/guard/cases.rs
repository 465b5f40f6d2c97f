//! Runs the launches that the comments in `kernels/` describe.
//!
//! `// OUTCOME launch` stands above a kernel, and may end with `+kind` or `-kind`. In any stage,
//! `CLEAN` has no finding and the original's results; `PROVED` needs no guard but for floats;
//! `PARTLY` is clean but not wholly checked; and `FAULTY` has just the findings that the kernel's
//! `// <- kind` comments mark. Both ends of a race are marked.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use warpvet_guard::{Stage, Variant};
use warpvet_ir::Kind;

use crate::device::{Device, defaults};

const STAGES: [Stage; 3] = [Stage::Thorough, Stage::Steady, Stage::Tracing];

pub fn read(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kernels").join(name))
        .unwrap()
}

fn ptxas() -> Option<PathBuf> {
    let folders = std::env::split_paths(&std::env::var_os("PATH")?).collect::<Vec<_>>();
    folders.into_iter().map(|folder| folder.join("ptxas")).find(|path| path.is_file())
}

fn assemble(ptxas: &Path, variant: &Variant) {
    let texts: BTreeSet<_> = STAGES.iter().filter_map(|&it| Some(&variant.code(it)?.ptx)).collect();
    for text in texts {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("k.ptx"), text).unwrap();
        let mut command = Command::new(ptxas);
        let output =
            command.current_dir(&folder).args(["-arch=sm_90", "-O0", "k.ptx"]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

fn check(
    ptx: &str,
    entry: &str,
    outcome: &str,
    launch: &str,
    marks: &BTreeSet<(Kind, u32)>,
) -> Variant {
    let (mut enabled, mut words) = (defaults(), Vec::new());
    for word in launch.split_whitespace() {
        match (&word[..1], word[1..].parse::<Kind>()) {
            ("+", Ok(kind)) => enabled |= kind,
            ("-", Ok(kind)) => enabled -= kind,
            _ => words.push(word),
        }
    }
    let device = || Device::new(ptx, entry, &words.join(" "));
    let variant = device().variant(enabled);
    assert_eq!(
        variant.unchecked(&[]).is_empty(),
        !outcome.starts_with("PARTLY"),
        "{:?}",
        variant.unchecked(&[])
    );
    if outcome.ends_with("FAULTY") {
        let faults = device().run(&variant, Stage::Thorough);
        let mut found = BTreeSet::new();
        for finding in faults.iter().map(|fault| &fault.finding) {
            let is_paired = matches!(finding.kind, Kind::DataRace | Kind::BarrierDivergence);
            let other = finding.related.first().filter(|_| is_paired).map(|other| &other.position);
            found.extend(
                other.into_iter().chain([&finding.position]).map(|at| (finding.kind, at.line)),
            );
        }
        let marks = marks.iter().copied().filter(|mark| enabled.contains(mark.0)).collect();
        assert_eq!(found, marks, "{faults:#?}");
        return variant;
    }
    if outcome == "PROVED" {
        let code = device().variant(enabled - Kind::floats()).code(Stage::Thorough).cloned();
        assert!(code.is_none(), "{}", code.unwrap().ptx);
    }
    let mut native = device();
    native.run_natively();
    for stage in STAGES.into_iter().take(2) {
        let mut guarded = device();
        assert_eq!(guarded.run(&variant, stage), []);
        assert!(guarded.memory == native.memory, "the results differ in {stage:?}");
    }
    variant
}

fn check_file(name: &str) {
    let (source, ptx, ptxas) = (read(&format!("{name}.cu")), read(&format!("{name}.ptx")), ptxas());
    if ptxas.is_none() {
        eprintln!("skipped: `ptxas` is not on the PATH, so guarded code is not assembled");
    }
    let (lines, mut failures, mut count) = (Vec::from_iter(source.lines().zip(1..)), Vec::new(), 0);
    for (index, (line, number)) in lines.iter().enumerate() {
        let comment = line.strip_prefix("// ").and_then(|rest| rest.split_once(' '));
        let outcomes = ["CLEAN", "PROVED", "PARTLY", "FAULTY", "PARTLY-FAULTY"];
        let Some((outcome, launch)) = comment.filter(|it| outcomes.contains(&it.0)) else {
            continue;
        };
        let kernel = lines[index..].iter().take_while(|line| !line.0.is_empty());
        let header = kernel.clone().find_map(|line| line.0.strip_prefix("KERNEL ")).unwrap();
        let marks =
            kernel.filter_map(|(line, number)| Some((line.split_once("// <- ")?.1, *number)));
        let marks = marks
            .flat_map(|(kinds, at)| kinds.split(' ').map(move |it| (it.parse().unwrap(), at)))
            .collect();
        let run = || {
            let variant = check(&ptx, header.split('(').next().unwrap(), outcome, launch, &marks);
            ptxas.iter().for_each(|ptxas| assemble(ptxas, &variant));
        };
        failures
            .extend(std::panic::catch_unwind(run).is_err().then(|| format!("{name}.cu:{number}")));
        count += 1;
    }
    assert!(count > 0 && failures.is_empty(), "{failures:?}");
}

#[test]
fn bounds() {
    check_file("bounds");
}

#[test]
fn races() {
    check_file("races");
}

#[test]
fn unwritten_memory() {
    check_file("unwritten");
}

#[test]
fn meetings() {
    check_file("meetings");
}

#[test]
fn floats() {
    check_file("floats");
}
