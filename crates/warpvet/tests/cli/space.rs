//! The programs of `examples/space`.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

fn files() -> Vec<PathBuf> {
    let entries = fs::read_dir(repository().join("examples/space")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn every_program_is_silver_with_nothing_assumed_or_waived() {
    let mut programs = files();
    programs.retain(|path| path.extension().is_some_and(|extension| extension == "cu"));
    assert_eq!(programs.len(), 13);
    check_all(&programs, |program| {
        let run = Run::of(Project::new().command("prove --format json --timeout 120").arg(program));
        let report = run.exits(0).json();
        assert_eq!((items(&report["findings"]).count(), items(&report["waivers"]).count()), (0, 0));
        assert!(items(&report["kernels"]).any(|kernel| kernel["host"] == true));
        for kernel in items(&report["kernels"]) {
            let name = kernel["name"].as_str().unwrap();
            let is_gold = ["relu", "max_pool", "filter", "integer_product"].contains(&name);
            assert_eq!(kernel["level"], if is_gold { "gold" } else { "silver" }, "{name}");
            assert!(!kernel["assumptions"].to_string().contains("is assumed at"), "{name}");
        }
    });
}

#[test]
fn a_wrong_version_of_each_gold_kernel_fails() {
    for (kernel, file, right, wrong) in [
        ("relu", "relu.cuh", "x[i] : 0.0f", "x[i] : -x[i]"),
        ("max_pool", "max_pool.cuh", "best = fmaxf(", "best = fminf("),
        ("filter", "fir_filter.cu", "if (j <= i)", "if (j < i)"),
        ("integer_product", "matrix_product.cu", "total += a[row", "total = a[row"),
    ] {
        let project = files().iter().fold(Project::new(), |project, path| {
            let (name, text) =
                (path.file_name().unwrap().to_str().unwrap(), fs::read_to_string(path).unwrap());
            assert!(name != file || text.contains(right), "{file} has changed");
            project.with(name, if name == file { text.replace(right, wrong) } else { text })
        });
        let program = file.trim_end_matches('h');
        let prove = format!("prove {program} --no-host --kernel ^{kernel}$ --format json");
        let faults = project.run(&prove).exits(1).faults();
        assert!(faults.iter().all(|fault| fault["kind"] == "postcondition"), "{faults:?}");
    }
}
