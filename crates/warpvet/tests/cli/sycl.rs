//! SYCL, with the real compiler. Compiling is slow, so each source holds many kernels.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use warpvet_toolchain::Toolchain;

use crate::support::*;

const PROVED: &str = include_str!("../sycl/proved.cpp");

/// Says so if the tests must be skipped.
pub fn lacks_dpcpp() -> bool {
    let missing = Toolchain::locate().sycl().err();
    missing.inspect(|missing| eprintln!("skipped: {missing}")).is_some()
}

#[test]
fn everyday_kernels_are_proved() {
    if lacks_dpcpp() {
        return;
    }
    let run = Project::new().with("k.cpp", PROVED).run("prove k.cpp --no-infer --format json");
    let names = run.exits(0).kernel_names();
    for name in ["usm::lambda", "Narrow", "transpose::lambda", "Count<unsigned int>"] {
        assert!(names.iter().any(|own| own == name), "{names:?}");
    }
    assert_eq!(names.len(), PROVED.matches("\nvoid ").count());
}

#[test]
fn each_near_miss_fails_in_its_own_lines() {
    if lacks_dpcpp() {
        return;
    }
    let (mut source, mut wanted) = (String::new(), Vec::<(RangeInclusive<u64>, &str)>::new());
    for paragraph in PROVED.split_inclusive("\n\n") {
        source += paragraph;
        let Some((_, edit)) = paragraph.split_once("// FAILS IF `") else { continue };
        let (old, rest) = edit.split_once("` BECOMES `").unwrap();
        let (new, kind) = rest.trim().split_once("` WITH ").unwrap();
        let at = source[..source.rfind("// FAILS IF").unwrap()].rfind(old).unwrap();
        source.replace_range(at..at + old.len(), new);
        let start = wanted.last().map_or(0, |(lines, _)| *lines.end());
        wanted.push((start + 1..=source.lines().count() as u64, kind));
    }
    let run = Project::new().with("k.cpp", source).run("prove k.cpp --no-infer --format json");
    let faults = run.exits(1).faults();
    let found = |(lines, kind): &(RangeInclusive<u64>, &str)| {
        faults.iter().any(|fault| {
            let (file, line) = (&fault["location"]["file"], &fault["location"]["line"]);
            fault["kind"] == *kind && file == "k.cpp" && lines.contains(&line.as_u64().unwrap())
        })
    };
    let missed = Vec::from_iter(wanted.iter().filter(|each| !found(each)));
    assert!(missed.is_empty(), "{missed:?} in {faults:#?}");
}

const BARE: &str = r#"#include "common.hpp"
void fill(sycl::queue &q, sycl::buffer<int, 2> &grid, int *row, int n) {
    q.submit([&](sycl::handler &h) {
        sycl::accessor cells(grid, h);
        h.parallel_for(grid.get_range(), [=](sycl::id<2> i) { cells[i] = 1; });
    });
    q.parallel_for(sycl::range<1>(n), [=](sycl::id<1> i) {
        if (i < size_t(n)) row[i] = 0;
    });
}
"#;

#[test]
fn a_folder_gives_its_sycl_files_and_inferred_contracts_prove_them() {
    if lacks_dpcpp() {
        return;
    }
    let project = Project::new()
        .with("src/bare.cpp", BARE)
        .with("src/common.hpp", "#pragma once\r\n#include <sycl/sycl.hpp>\r\n")
        .with("src/plain.cpp", "this is no SYCL, so it is not compiled\n");
    let run = project.run("prove src --write-contracts --format json").exits(3);
    let names = BTreeSet::from_iter(run.kernel_names());
    assert_eq!(names, ["fill::lambda".to_owned(), "fill::lambda#2".to_owned()].into());
    let database = r#"[{"directory": ".", "file": "src/bare.cpp",
        "command": "icpx -fsycl -fsycl-targets=spir64_gen -O2 -c src/bare.cpp"}]"#;
    project.with("compile_commands.json", database).run("prove -p . --no-infer").exits(0);
}

#[test]
fn a_missing_compiler_is_named() {
    let project = Project::new().with("k.cpp", "#include <sycl/sycl.hpp>\n");
    let mut command = project.command("prove k.cpp");
    Run::of(command.env("WARPVET_ICPX", "/nowhere")).exits(2).says("`warpvet setup --sycl`");
}
