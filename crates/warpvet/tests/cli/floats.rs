//! Which float operations are faults, from source to report.

use std::collections::BTreeSet;

use crate::support::*;

fn replay(name: &str, source: &str) -> Run {
    let launch = format!(
        "version = 1\nsource = '{name}'\nkernel = 'faults'\ngrid = 1\nblock = 1\n\
         args = {{ y = {{ len = 64 }}, zero = 0.0, big = 1e30, odd = inf }}"
    );
    let checks = "+conversion,+fp-invalid,+fp-overflow,+fp-div-by-zero";
    let project = Project::new().with(name, source).with("l.toml", launch);
    project.run(&format!("replay l.toml --format json --checks {checks}")).exits(1)
}

#[test]
fn just_the_marked_lines_fail() {
    for (name, source) in [
        ("faults.cu", include_str!("../floats/faults.cu")),
        ("faults.cl", include_str!("../floats/faults.cl")),
    ] {
        let marks = (1..).zip(source.lines()).filter_map(|(line, text)| {
            text.split_once("; // ").map(|(_, kind)| format!("{line}: {kind}"))
        });
        let faults = replay(name, source).faults();
        let found = (faults.iter()).map(|fault| {
            format!("{}: {}", fault["location"]["line"], fault["kind"].as_str().unwrap())
        });
        assert_eq!(BTreeSet::from_iter(found), BTreeSet::from_iter(marks), "in {name}");
    }
}
