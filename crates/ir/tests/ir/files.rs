//! Runs `tests/files/*.ir`. A file is cases between lines of `====`. A case is a kernel, a line of
//! `----`, and what normalizing it and selecting the default checks gives, or its parse error.
//! `BLESS=1` rewrites the expectations.

use std::fs;
use std::path::{Path, PathBuf};

use warpvet_ir::text::parse;
use warpvet_ir::transform::{normalize, select_checks};
use warpvet_ir::{Kind, validate};

const BETWEEN_CASES: &str = "====\n";
const BEFORE_EXPECTATION: &str = "----\n";

fn files() -> Vec<(PathBuf, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let mut paths: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn inputs(file: &str) -> impl Iterator<Item = &str> {
    file.split(BETWEEN_CASES).map(|case| case.split(BEFORE_EXPECTATION).next().unwrap())
}

fn outcome(input: &str) -> String {
    let mut kernel = match parse(input) {
        Ok(kernel) => kernel,
        Err(error) => return format!("{error}\n"),
    };
    normalize(&mut kernel);
    validate(&kernel).unwrap_or_else(|error| panic!("{error}\n{kernel}"));
    let text = kernel.to_string();
    assert_eq!(parse(&text).unwrap().to_string(), text, "printing and parsing changed it");
    normalize(&mut kernel);
    assert_eq!(kernel.to_string(), text, "normalizing again changed it");
    select_checks(&mut kernel, Kind::defaults());
    if input.contains(" at ") { kernel.to_string() } else { format!("{kernel:#}") }
}

#[test]
fn files_give_what_they_expect() {
    for (path, file) in files() {
        let cases: Vec<String> = inputs(&file)
            .map(|input| format!("{input}{BEFORE_EXPECTATION}{}", outcome(input)))
            .collect();
        if std::env::var_os("BLESS").is_some() {
            fs::write(&path, cases.join(BETWEEN_CASES)).unwrap();
            continue;
        }
        for (actual, expected) in cases.iter().zip(file.split(BETWEEN_CASES)) {
            assert!(
                actual == expected,
                "{} has\n{expected}\nbut now gives\n{actual}",
                path.display()
            );
        }
    }
}

#[test]
fn damaged_text_is_refused_or_stays_valid() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (_, file) in files() {
        for input in inputs(&file) {
            let words: Vec<&str> = input.split_inclusive([' ', '(', ')', ':', '\n']).collect();
            for _ in 0..150 {
                let mut damaged = words.clone();
                damaged[rng.usize(..words.len())] = words[rng.usize(..words.len())];
                if let Ok(mut kernel) = parse(&damaged.concat()) {
                    normalize(&mut kernel);
                    assert_eq!(validate(&kernel), Ok(()), "{}", damaged.concat());
                }
            }
        }
    }
}

#[test]
fn deep_nesting_is_refused() {
    let text = format!("kernel \"k\"\nclause clause0 \"\" {}", "not(".repeat(100_000));
    assert!(parse(&text).unwrap_err().message.contains("nested"));
}

#[test]
fn a_very_long_kernel_needs_no_deep_stack() {
    const STEPS: usize = 10_000;
    let step = |k: usize| {
        format!(
            "test{k}:\n old{k}: i32 = load(4) @sum\n stop{k}: bool = eq old{k}, n\n branch stop{k}, end, add{k}\n\
             add{k}:\n new{k}: i32 = mul old{k}, n\n store(4) @sum, new{k}\n jump test{}\n",
            k + 1
        )
    };
    let text = format!(
        "kernel \"long\"\nobject @sum private bytes(4) element(i32)\nobject @out global\nparam n i32\n\
         start:\n store(4) @sum, 3:i32\n jump test0\n{}test{STEPS}:\n jump end\n\
         end:\n sum: i32 = load(4) @sum\n store(4) @out, sum\n exit\n",
        (0..STEPS).map(step).collect::<String>()
    );
    let mut kernel = parse(&text).unwrap();
    normalize(&mut kernel);
    assert_eq!((kernel.objects.len(), kernel.insts.len()), (1, 2 * STEPS + 1));
}
