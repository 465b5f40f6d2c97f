//! Writing `requires` clauses into sources.

use std::collections::BTreeMap;

use warpvet_contract::{NoPlace, write_requires};

/// Removes the marked clauses from `wanted`, and writes them back.
fn rewrite(wanted: &str, save: impl Fn(&str) -> Vec<u8>) {
    let is_new = |line: &&str| line.contains("requires new");
    let bare: Vec<&str> = wanted.split_inclusive('\n').filter(|line| !is_new(line)).collect();
    let kernels = (1..).zip(&bare).filter(|(_, line)| line.contains("wanted_"));
    let clauses = ["new > 0", "new < 9", "new > 0"].map(String::from).to_vec();
    let clauses = kernels.map(|(line, _)| (line, clauses.clone())).collect();
    assert_eq!(write_requires(&save(&bare.concat()), &clauses), Ok(save(wanted)));
}

#[test]
fn clauses_go_above_the_whole_declaration_in_any_encoding() {
    let wanted = include_str!("../data/edited.cu");
    rewrite(wanted, |text| text.into());
    rewrite(wanted, |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into());
    rewrite(wanted, |text| text.chars().map(|letter| letter as u8).collect());
}

#[test]
fn a_kernel_that_shares_its_line_moves_to_a_new_one() {
    let clauses = BTreeMap::from([(1, vec!["n > 0".to_owned()])]);
    let edited = write_requires(b"int g; __global__ void k(int n) {}", &clauses).unwrap();
    assert_eq!(edited, b"int g; \n//@ requires n > 0\n__global__ void k(int n) {}");
}

#[test]
fn a_line_without_exactly_one_definition_is_refused() {
    let clauses = BTreeMap::from([(1, vec!["n > 0".to_owned()])]);
    for source in ["DEFINE_KERNEL(k)\n", "kernel void a() {} kernel void b() {}", ""] {
        assert_eq!(write_requires(source.as_bytes(), &clauses), Err(NoPlace { line: 1 }));
    }
}
