//! The kernels in `tests/idioms`. Each is proved as it stands. Each `FAILS IF` line after it gives
//! a small edit of its paragraph that breaks it, so the rules that prove it must notice the edit.

use std::path::PathBuf;

use crate::support::*;

fn files() -> Vec<PathBuf> {
    let folder = std::fs::read_dir(repository().join("crates/warpvet/tests/idioms")).unwrap();
    folder.map(|entry| entry.unwrap().path()).collect()
}

/// The source with one edit, and the name of the kernel that it breaks.
fn near_misses(source: &str) -> Vec<(String, String)> {
    let mut edited = Vec::new();
    for paragraph in source.split("\n\n") {
        for edit in paragraph.lines().filter_map(|line| line.strip_prefix("// FAILS IF `")) {
            let (old, new) = edit.strip_suffix('`').unwrap().split_once("` BECOMES `").unwrap();
            let name =
                paragraph.split_once("__global__ void ").unwrap().1.split('(').next().unwrap();
            edited.push((
                source.replace(paragraph, &paragraph.replacen(old, new, 1)),
                name.to_owned(),
            ));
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
    let sources = files().into_iter().map(|file| std::fs::read_to_string(file).unwrap());
    let cases: Vec<(String, String)> = sources.flat_map(|source| near_misses(&source)).collect();
    assert!(cases.len() > 50);
    check_all(&cases, |(source, kernel)| {
        let command = format!("prove edited.cu --no-infer --kernel ^{kernel}$");
        Project::new().with("edited.cu", source).run(&command).exits(1);
    });
}
