//! A guide's commands, run in order with its edits, end as it shows.

use std::fs;

use crate::support::*;

fn read(name: &str) -> String {
    fs::read_to_string(repository().join(name)).unwrap()
}

/// The kinds of fault that `transcript` reports, and its last line.
fn outcome(transcript: &str) -> (Vec<&str>, Option<&str>) {
    let kinds =
        transcript.lines().filter_map(|line| line.strip_prefix("error[")?.split(']').next());
    (kinds.collect(), transcript.lines().last())
}

fn side_of(diff: &str, sign: char) -> String {
    diff.split_inclusive('\n').filter_map(|line| line.strip_prefix(sign)).collect()
}

#[test]
fn the_tutorial_is_true() {
    follow(&read("docs/tutorial.md"), "buggy_delta.cu", read("examples/buggy_delta.cu"));
}

#[test]
fn the_guide_to_gold_is_true() {
    let guide = read("docs/stone-to-gold.md");
    let (_, first) = code_blocks(&guide).next().unwrap();
    follow(&guide, "filter.cu", first.to_owned());
}

#[test]
fn the_first_kernel_on_a_page_gets_the_verdict_that_it_claims() {
    let pages = [
        ("README.md", 1),
        ("docs/ensures.md", 0),
        ("docs/float-proofs.md", 0),
        ("docs/synchronization.md", 0),
    ];
    check_all(&pages, |&(name, status)| {
        let page = read(name);
        let (_, kernel) = code_blocks(&page).find(|block| block.0 == "cuda").unwrap();
        Project::new().with("k.cu", kernel).run("prove k.cu").exits(status);
    });
}

fn follow(guide: &str, edited: &str, mut source: String) {
    let mut project =
        Project::new().with(edited, &source).with("saxpy.cu", read("examples/saxpy.cu"));
    let mut commands = 0;
    for (language, block) in code_blocks(guide) {
        match language {
            "cuda" => assert!(source.contains(block)),
            "diff" => {
                source = source.replace(&side_of(block, '-'), &side_of(block, '+'));
                project = project.with(edited, &source);
            }
            "console" => {
                let (command, shown) = block.split_once('\n').unwrap();
                let run = project.run(command.strip_prefix("$ warpvet ").unwrap());
                let ((kinds, end), (shown_kinds, shown_end)) =
                    (outcome(&run.stdout), outcome(shown));
                assert!(shown_kinds.iter().all(|kind| kinds.contains(kind)), "{}", run.printed());
                assert_eq!(end, shown_end, "{command}\n{}", run.printed());
                let mut levels = shown.lines().filter(|line| line.starts_with("kernel `"));
                assert!(levels.all(|line| run.stdout.contains(line)), "{}", run.printed());
                commands += 1;
            }
            _ => {}
        }
    }
    assert!(commands > 0);
}
