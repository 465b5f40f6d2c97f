//! SYCL, with the real compiler. Compiling is slow, so each source holds many kernels.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde_json::Value;
use warpvet_toolchain::Toolchain;

use crate::cases::{marks, sources_in, touches};
use crate::support::*;

const PROVED: &str = include_str!("../sycl/proved.cpp");

/// Says so if the tests must be skipped.
fn lacks_dpcpp() -> bool {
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
    for name in ["usm::lambda", "Narrow", "sums::reduction", "Count<unsigned int>"] {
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

#[test]
fn each_scenario_has_just_its_marked_faults_and_its_twin_is_clean() {
    if lacks_dpcpp() {
        return;
    }
    let source = include_str!("../sycl/scenarios.cpp");
    let project = Project::new().with("app.cpp", source);
    project.run("run app.cpp").exits(0).says("printed 7\n").says("value 0\n");
    let faults = faults_of(&project, "app.cpp -- bad");
    let place = |fault: &Value| {
        assert_eq!(fault["location"]["file"], "app.cpp");
        let line = fault["location"]["line"].as_u64().unwrap() as usize;
        (fault["kind"].as_str().unwrap().to_owned(), line)
    };
    let marked = marks(source).into_iter().map(|(kind, line)| (kind.to_owned(), line));
    assert_eq!(BTreeSet::from_iter(faults.iter().map(place)), marked.collect(), "{faults:#?}");
}

fn faults_of(project: &Project, words: &str) -> Vec<Value> {
    let run = project.run(&format!("run --format json --output report.json {words}")).exits(1);
    Run { stdout: std::fs::read_to_string(project.path("report.json")).unwrap(), ..run }.faults()
}

#[test]
fn bad_twins_fail_where_marked_and_ok_twins_are_clean() {
    if lacks_dpcpp() {
        return;
    }
    check_all(&sources_in(&repository().join("crates/warpvet/tests/sycl/cases")), |case| {
        let source = std::fs::read_to_string(case).unwrap();
        let arguments = source.lines().find_map(|line| line.strip_prefix("// ARGS:")).unwrap();
        let (project, words) =
            (Project::new().with("app.cpp", &source), format!("app.cpp -- {arguments}"));
        if marks(&source).is_empty() {
            project.run(&format!("run {words}")).exits(0).says("ok\n");
            return;
        }
        for fault in faults_of(&project, &words) {
            let is_marked = |&(kind, line): &(&str, usize)| touches(&fault, kind, &line.into());
            assert!(marks(&source).iter().any(is_marked), "{fault:#}");
        }
    });
}

#[test]
fn the_page_of_stale_read_is_true() {
    if lacks_dpcpp() {
        return;
    }
    let page = Project::new().run("explain stale-read").exits(0).stdout;
    let [(_, faulty), (_, fixed)] = Vec::from_iter(code_blocks(&page))[..] else { panic!() };
    let project = Project::new().with("faulty.cpp", faulty).with("fixed.cpp", fixed);
    assert_eq!(faults_of(&project, "faulty.cpp")[0]["kind"], "stale-read");
    project.run("run fixed.cpp").exits(0);
}

const CALLER: &str = r#"#include <sycl/sycl.hpp>
SYCL_EXTERNAL int twice(int);
int size();
int main(int argc, char **) {
    sycl::queue q;
    int *p = sycl::malloc_shared<int>(size(), q);
    q.parallel_for(size() + argc - 1, [=](sycl::id<1> i) { p[i] = twice(i); }).wait();
    return p[3] != 6;
}
"#;

fn project_of_three_files() -> Project {
    Project::new()
        .with("main.cpp", CALLER)
        .with(
            "twice.cpp",
            "#include <sycl/sycl.hpp>\nSYCL_EXTERNAL int twice(int x) { return 2 * x; }\n",
        )
        .with("size.cpp", "int size() { return SIZE; }\n")
}

#[test]
fn a_kernel_calls_into_another_file() {
    if lacks_dpcpp() {
        return;
    }
    project_of_three_files().run("run main.cpp twice.cpp size.cpp -fsycl -DSIZE=8 -O2").exits(0);
}

#[test]
fn a_program_that_dpcpp_has_built_runs_from_its_spirv() {
    if lacks_dpcpp() {
        return;
    }
    let (project, compiler) = (project_of_three_files(), Toolchain::locate().sycl().unwrap());
    let mut icpx = std::process::Command::new(&compiler.program);
    icpx.args([
        "-fsycl",
        "-g",
        "-O2",
        "-DSIZE=8",
        "main.cpp",
        "twice.cpp",
        "size.cpp",
        "-o",
        "app",
    ]);
    icpx.arg(format!("-Wl,-rpath,{}", compiler.root.join("lib").display()));
    Run::of(icpx.current_dir(project.path(""))).exits(0);
    project.run("run ./app").exits(0);
    assert_eq!(faults_of(&project, "./app overrun")[0]["kind"], "out-of-bounds");
}

#[test]
fn groups_of_one_are_no_launch_for_a_contract_that_rules_them_out() {
    if lacks_dpcpp() {
        return;
    }
    let source = "#include <sycl/sycl.hpp>\nvoid f(sycl::queue &q, sycl::nd_range<1> range) {\n\
        //@ requires get_local_range(0) == 2048\n\
        q.parallel_for(range, [=](sycl::nd_item<1>) {});\n}\n";
    Project::new().with("k.cpp", source).run("prove k.cpp").exits(1).says("error[invalid-launch]");
}

#[test]
fn portable_finds_a_sub_group_size_that_is_taken_for_granted() {
    if lacks_dpcpp() {
        return;
    }
    let source = "#include <sycl/sycl.hpp>
        int main() {
            sycl::queue q;
            int *y = sycl::malloc_device<int>(64, q);
            q.parallel_for(sycl::nd_range<1>(64, 64), [=](sycl::nd_item<1> item) {
                auto lanes = item.get_sub_group();
                y[lanes.get_group_linear_id() * 32 + lanes.get_local_linear_id()] = 1;
            }).wait();
        }";
    let run = Project::new().with("app.cpp", source).run("run --device portable app.cpp");
    run.exits(1).says("(on xe-lp and xe-hpc, but not on sm_90, sm_75 or gfx942)");
}
