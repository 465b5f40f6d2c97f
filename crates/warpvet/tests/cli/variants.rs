//! Files as people save them give the same result as clean ones.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;

use crate::support::*;

/// Runs `check` on several ways to save `text`, whose first line is a comment that ends in "cafe".
fn in_every_form(text: &str, check: impl Fn(&[u8]) + Sync) {
    let (before, after) = text.split_once("cafe").unwrap();
    let forms = BTreeMap::from([
        ("Latin-1", [before.as_bytes(), b"caf\xe9", after.as_bytes()].concat()),
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("byte order mark", format!("\u{feff}{text}").into()),
        ("tabs", text.replace("    ", "\t").into()),
        ("trailing spaces", text.replace('\n', "  \n").into()),
        ("no last newline", text.trim_end().into()),
    ]);
    check_all(&Vec::from_iter(forms.keys()), |&form| check(&forms[form]));
}

/// As Windows PowerShell's `>` saves it.
fn utf16(text: &str) -> Vec<u8> {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn utf16_is_read_or_named() {
    let database = r#"[{"directory": ".", "file": "é.cu", "command": "nvcc -c é.cu"}]"#;
    let project = Project::new()
        .with("é.cu", OVERRUN)
        .with("k.cu", OVERRUN)
        .with("wide.cu", utf16(OVERRUN))
        .with("wide.ptx", utf16(".version 8.0\n"))
        .with("compile_commands.json", utf16(database))
        .with("launch.toml", utf16(crate::replay::LAUNCH))
        .with("warpvet.toml", utf16("# é\nformat = \"json\"\n"));
    let report = project.run("prove -p .").exits(1);
    assert_eq!(report.faults()[0]["location"]["file"], "é.cu");
    let project = project.with("old.json", utf16(&report.stdout));
    project.run("prove -p . --baseline old.json").exits(0);
    project.run("merge old.json").exits(1).says("é.cu:3");
    project.run("replay launch.toml").exits(1);
    project.run("prove wide.cu").exits(2).says("UTF-16");
    project.run("prove wide.ptx").exits(2).says("UTF-16");
}

#[test]
fn a_link_to_a_source_is_followed_and_stays_a_link() {
    let project = Project::new().with("réel/k.cu", BARE).with("src/other.txt", "");
    symlink("../réel/k.cu", project.path("src/k.cu")).unwrap();
    symlink("..", project.path("src/cycle")).unwrap();
    symlink("gone.cu", project.path("src/dangling.cu")).unwrap();
    project.run("prove src --write-contracts").exits(3);
    assert!(project.path("src/k.cu").is_symlink());
    project.run("prove réel").exits(0);
}

#[test]
fn a_folder_that_takes_no_witness_does_not_cost_the_report() {
    let project = Project::new().with("k.cu", OVERRUN).with("warpvet-witnesses", "");
    project.run("prove k.cu").exits(1).says("witnesses were not saved").says("writes y[32]");
}

#[test]
fn sources() {
    let outcome = |source: &[u8]| {
        let run = Project::new().with("my k.cu", source).run("prove 'my k.cu' --format json");
        let fault = run.exits(1).faults().remove(0);
        (
            fault["message"].clone(),
            fault["location"]["file"].clone(),
            fault["location"]["line"].clone(),
        )
    };
    let source = format!("// cafe\n{OVERRUN}");
    let clean = outcome(source.as_bytes());
    assert_eq!((&clean.1, &clean.2), (&"my k.cu".into(), &4.into()));
    in_every_form(&source, |saved| assert_eq!(outcome(saved), clean));
}

#[test]
fn settings() {
    in_every_form("# cafe\n[kernels.overrun]\n    block = 64\n", |saved| {
        let source = OVERRUN.replace("blockDim.x == 32 && ", "");
        let project = Project::new().with("k.cu", source).with("warpvet.toml", saved);
        project.run("prove k.cu").exits(1).says("block 64");
    });
}

#[test]
fn launch_files() {
    in_every_form(&format!("# cafe\n{}", crate::replay::LAUNCH), |saved| {
        let project = Project::new().with("k.cu", OVERRUN).with("my launch.toml", saved);
        project.run("replay 'my launch.toml'").exits(1).says("k.cu:3");
    });
}

#[test]
fn writing_contracts_changes_no_other_byte() {
    in_every_form(&format!("// cafe\n{BARE}"), |saved| {
        let project = Project::new().with("k.cu", saved);
        project.run("prove k.cu --write-contracts").exits(3).says("k.cu");
        project.run("prove k.cu").exits(0);
        let written = std::fs::read(project.path("k.cu")).unwrap();
        let lines = written.split_inclusive(|&byte| byte == b'\n');
        assert_eq!(
            &lines.filter(|line| !line.starts_with(b"//@")).collect::<Vec<_>>().concat(),
            saved
        );
    });
}
