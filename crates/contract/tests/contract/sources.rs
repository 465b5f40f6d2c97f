//! Contracts in source files, through clang.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use warpvet_front_llvm::{Error, Options, load};
use warpvet_ir::finding::Position;
use warpvet_ir::launch::Launch;
use warpvet_ir::spec::ClauseId;
use warpvet_ir::{Def, Kernel, Kind, Op, Value, validate};
use warpvet_toolchain::Toolchain;

const HEADERS: [&str; 2] = ["neighbour.cuh", "include/far.cuh"];

fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/sources").join(name)
}

/// Loads `files`, of which the first is the main one, from a folder with an awkward name.
fn load_files(files: &[(&str, Vec<u8>)]) -> Result<Vec<Kernel>, Error> {
    let folder = TempDir::with_prefix("my; kernels").unwrap();
    fs::create_dir(folder.path().join("include")).unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    let compiler_flags = vec!["-I".into(), folder.path().join("include").into()];
    let options = Options { compiler_flags, ..Options::default() };
    Ok(load(&folder.path().join(files[0].0), &options, &Toolchain::locate())?.kernels)
}

fn load_saved_as(name: &str, save: impl Fn(String) -> Vec<u8>) -> Vec<Kernel> {
    let names = [name].into_iter().chain(HEADERS);
    let files = names.map(|name| (name, save(fs::read_to_string(data(name)).unwrap())));
    load_files(&files.collect::<Vec<_>>()).unwrap_or_else(|error| panic!("{error}"))
}

fn place(position: Position) -> String {
    let Position { file, line, column } = position;
    format!("{}:{line}:{column}", file.file_name().unwrap().display())
}

/// The contracts of `kernels`, free of the numbering that other passes choose.
fn contracts(kernels: &[Kernel]) -> String {
    let mut out = String::new();
    for kernel in kernels {
        validate(kernel).unwrap();
        writeln!(out, "{}", kernel.name).unwrap();
        let printed = format!("{kernel:#}");
        let mut add = |role: String, id: ClauseId, args: &[Value]| {
            let name = |&arg: &Value| match kernel.values[arg].def {
                Def::Param(param) => kernel.params[param].name.clone(),
                Def::Object(object) => format!("@{}", kernel.objects[object].name),
                _ => kernel.ty(arg).to_string(),
            };
            let (clause, args) = (&kernel.clauses[id], args.iter().map(name).collect::<Vec<_>>());
            let line =
                printed.lines().find(|line| line.starts_with(&format!("clause {id} "))).unwrap();
            let at = place(Position::of(&kernel.sources, clause.loc));
            writeln!(out, "  {at}: {role} {}", clause.text).unwrap();
            writeln!(out, "    [{}]{}", args.join(", "), line.rsplit_once('"').unwrap().1).unwrap();
        };
        for requirement in &kernel.requires {
            add("requires".into(), requirement.clause, &requirement.args);
        }
        let mut insts: Vec<_> = kernel.placed_insts().map(|inst| &kernel.insts[inst]).collect();
        insts.sort_by_key(|inst| Position::of(&kernel.sources, inst.loc));
        for inst in insts {
            if let Op::Clause(role, clause) = inst.op {
                add(role.to_string(), clause, &inst.args);
            }
        }
        for waiver in &kernel.waivers {
            writeln!(out, "  {:?}: allow {}: {}", waiver.lines, waiver.kind, waiver.reason)
                .unwrap();
        }
    }
    out
}

/// The checks of the code itself, and where they are.
fn checks(kernels: &[Kernel]) -> Vec<String> {
    let mut checks = Vec::new();
    for kernel in kernels {
        let insts = kernel.checks().map(|check| (&kernel.insts[check.inst], check.kind));
        checks.extend(insts.filter(|(inst, _)| !matches!(inst.op, Op::Clause(..))).map(
            |(inst, kind)| {
                format!("{} {kind} {}", kernel.name, place(Position::of(&kernel.sources, inst.loc)))
            },
        ));
    }
    checks.sort();
    checks
}

/// With `BLESS=1`, rewrites the file of expectations.
fn has_its_contracts_and_no_other_change(name: &str) {
    let kernels = load_saved_as(name, String::into_bytes);
    let expected = data(&format!("{name}.expected"));
    if std::env::var_os("BLESS").is_some() {
        fs::write(&expected, contracts(&kernels)).unwrap();
    }
    assert_eq!(contracts(&kernels), fs::read_to_string(expected).unwrap());
    let bare = load_saved_as(name, |text| text.replace("//@", "// ").into_bytes());
    assert_eq!(checks(&kernels), checks(&bare));
}

#[test]
fn names() {
    has_its_contracts_and_no_other_change("names.cu");
}

#[test]
fn bodies() {
    has_its_contracts_and_no_other_change("bodies.cu");
}

#[test]
fn placement() {
    has_its_contracts_and_no_other_change("placement.cu");
}

#[test]
fn opencl() {
    has_its_contracts_and_no_other_change("opencl.cl");
}

#[test]
fn clauses_run_where_they_stand() {
    let kernel = &load_saved_as("running.cl", String::into_bytes)[0];
    let launch = Launch { grid: [1; 3], block: [1; 3], ..Launch::default() };
    let outcome = warpvet_sim::run(kernel, &launch, &Default::default()).unwrap();
    let findings = outcome.faults.iter().map(|fault| fault.finding(kernel));
    let findings: Vec<_> = findings.map(|finding| (finding.kind, finding.position.line)).collect();
    assert_eq!(findings, [(Kind::Postcondition, 20)]);
}

#[test]
fn files_as_people_save_them() {
    let expected = fs::read_to_string(data("placement.cu.expected")).unwrap();
    let windows = |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
    let latin1 = |text: String| text.chars().map(|letter| letter as u8).collect();
    assert_eq!(contracts(&load_saved_as("placement.cu", windows)), expected);
    assert_eq!(contracts(&load_saved_as("placement.cu", latin1)), expected);
}

/// Each case of a file starts with a line `//// LINE:COLUMN: part of the message`.
fn bad_contracts(name: &str) {
    let cases = fs::read_to_string(data(name)).unwrap();
    let mut wrong = String::new();
    for case in cases.split("//// ").skip(1) {
        let (expected, source) = case.split_once('\n').unwrap();
        let (at, message) = expected.split_once(": ").unwrap();
        match load_files(&[(name, source.into())]) {
            Err(Error::Contract(error))
                if place(error.position.clone()) == format!("{name}:{at}")
                    && error.message.contains(message) => {}
            Err(error) => writeln!(wrong, "{expected}\n  got {error}").unwrap(),
            Ok(_) => writeln!(wrong, "{expected}\n  got no error").unwrap(),
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn bad_contracts_in_opencl() {
    bad_contracts("errors.cl");
}

#[test]
fn bad_contracts_in_cuda() {
    bad_contracts("errors.cu");
}

#[test]
fn an_error_in_the_code_keeps_its_place() {
    let source = "//@ requires n > 0\nkernel void k(int n) { n = missing;\n//@ assert m > 0\n}\n";
    let Err(Error::Compile { diagnostics, .. }) = load_files(&[("k.cl", source.into())]) else {
        panic!("expected a compile error");
    };
    assert!(diagnostics.contains("k.cl:2:28: error"), "{diagnostics}");
    assert!(!diagnostics.to_lowercase().contains("__warpvet"), "{diagnostics}");
}
