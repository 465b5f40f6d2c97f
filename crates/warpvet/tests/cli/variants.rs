//! Files as people save them give the same result as clean ones.

use std::collections::BTreeMap;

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
