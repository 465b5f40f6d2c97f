//! The kernels in `tests/idioms`. Each is proved as it stands. Each `FAILS IF` line after it gives
//! a small edit of its paragraph that breaks it, so the rules that prove it must notice the edit.

use std::path::{Path, PathBuf};

use crate::support::*;

fn files() -> Vec<PathBuf> {
    let folder = std::fs::read_dir(repository().join("crates/warpvet/tests/idioms")).unwrap();
    folder.map(|entry| entry.unwrap().path()).collect()
}

/// The file's name, the name of a kernel, and the source with one edit that breaks it.
fn near_misses(file: &Path) -> Vec<[String; 3]> {
    let source = std::fs::read_to_string(file).unwrap();
    let file = file.file_name().unwrap().to_str().unwrap();
    let mut edited = Vec::new();
    for paragraph in source.split("\n\n") {
        for edit in paragraph.lines().filter_map(|line| line.strip_prefix("// FAILS IF `")) {
            let (old, new) = edit.strip_suffix('`').unwrap().split_once("` BECOMES `").unwrap();
            let kernel =
                paragraph.split_once("__global__ void ").or(paragraph.split_once("__kernel void "));
            let name = kernel.unwrap().1.split('(').next().unwrap();
            edited.push([
                file.into(),
                name.into(),
                source.replace(paragraph, &paragraph.replacen(old, new, 1)),
            ]);
        }
    }
    edited
}

#[test]
fn idioms_are_proved() {
    check_all(&files(), |file| {
        Run::of(Project::new().command("prove --no-infer").arg(file)).exits(0);
    });
}

#[test]
fn near_misses_fail() {
    let cases: Vec<[String; 3]> = files().iter().flat_map(|file| near_misses(file)).collect();
    assert!(cases.len() > 50);
    check_all(&cases, |[file, kernel, source]| {
        let command = format!("prove {file} --no-infer --kernel ^{kernel}$");
        Project::new().with(file, source).run(&command).exits(1);
    });
}
