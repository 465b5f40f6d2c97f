//! The examples on each kind's manual page do what the page says.

use warpvet_ir::{Kind, Kinds};

use crate::support::*;

fn examples<'a>(page: &'a str, wanted: &str) -> Vec<&'a str> {
    code_blocks(page).filter(|(language, _)| *language == wanted).map(|(_, code)| code).collect()
}

#[test]
fn each_faulty_example_fails_and_its_fix_passes() {
    check_all(&Vec::from_iter(Kinds::all() - Kind::host()), |kind| {
        let page = Project::new().run(&format!("explain {kind}")).exits(0).stdout;
        let [faulty, fixed] = examples(&page, "cuda")[..] else { panic!("not two examples") };
        let run = |source: &str| {
            let project = Project::new().with("example.cu", source);
            let flags = format!("--format json --checks +{kind}");
            match examples(&page, "toml").first() {
                Some(launch) => {
                    project.with("l.toml", launch).run(&format!("replay l.toml {flags}"))
                }
                None => project.run(&format!("prove example.cu {flags}")),
            }
        };
        let faults = run(faulty).exits(1).faults();
        assert!(faults.iter().all(|fault| fault["kind"] == kind.to_string()), "{faults:#?}");
        run(fixed).exits(0);
    });
}

#[test]
fn explain_alone_lists_the_kinds() {
    Project::new()
        .run("explain")
        .exits(0)
        .says("data-race\n")
        .says("unsigned-wrap (off by default)");
}
