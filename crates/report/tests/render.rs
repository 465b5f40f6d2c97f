use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use warpvet_ir::finding::*;
use warpvet_ir::launch::{Argument, Buffer, Launch, Run, Values};
use warpvet_ir::{Builder, Kind, Kinds, Object, ParamKind, Scalar, Sign, SourceFile, Space, Type};
use warpvet_report::*;

const SOURCE: &str = "__global__ void k(int *y, int n, float a) {
    y[i + 1] = 0;
    int v = y[i];
}
";

fn at(line: u32, column: u32) -> Position {
    Position { file: "my k.cu".into(), line, column }
}

fn finding(kind: Kind, verdict: Verdict, message: &str, position: Position) -> Finding {
    let message = message.into();
    Finding {
        kind,
        verdict,
        message,
        position,
        related: vec![],
        help: None,
        witness: None,
        diagram: None,
    }
}

fn witness() -> Witness {
    let int = Scalar { ty: Type::I32, sign: Sign::Signed };
    let mut builder = Builder::new("k", SourceFile { path: "my k.cu".into(), library: false }, 1);
    let y = builder.kernel.objects.push(Object::new("y", Space::Global, None, 256, int.into()));
    builder.param("y", ParamKind::Pointer { object: y, nullable: false });
    builder.param("n", ParamKind::Scalar(int));
    builder.param("a", ParamKind::Scalar(Scalar { ty: Type::F32, sign: Sign::Unsigned }));
    let run = Run { offset: 4, ty: Type::I32, values: Values::Constant { bits: 7, count: 2 } };
    let scalars = [-3i32 as u32, 0.1f32.to_bits()].map(|bits| Argument::Scalar(bits.into()));
    let launch = Launch {
        grid: [1, 1, 1],
        block: [16, 2, 1],
        args: [Argument::Buffer].into_iter().chain(scalars).collect(),
        buffers: [(y, Buffer { bytes: 12, misalignment: 0, runs: vec![run] })].into(),
        ..Launch::default()
    };
    let mut witness = Witness::new(&builder.kernel, &launch);
    witness.file = Some("my witnesses/k.toml".into());
    witness
}

fn report() -> ProofReport {
    let race = Finding {
        related: vec![Related { position: at(3, 13), note: "thread 1 reads it here".into() }],
        help: Some("add a barrier".into()),
        ..finding(Kind::DataRace, Verdict::Failed, "thread 0 writes y[1]", at(2, 14))
    };
    let findings = vec![
        race,
        finding(Kind::OutOfBounds, Verdict::Conditional, "needs a length", at(2, 14)),
        finding(Kind::IntOverflow, Verdict::Unproved, "out of time", at(2, 9)),
    ];
    let mut checks: BTreeMap<_, _> = findings.iter().map(|f| ((f.kind, f.verdict), 1)).collect();
    checks.insert((Kind::OutOfBounds, Verdict::Proved), 4);
    let report = KernelReport {
        name: "k".into(),
        position: at(1, 0),
        verdict: Verdict::Failed,
        level: Level::Stone,
        seconds: 0.01,
        inferred: vec!["len(y) >= n".into()],
        assumptions: vec!["y is initialised".into()],
        not_checked: Kind::ShiftRange.into(),
        checks,
        methods: [(Method::Ranges, 4), (Method::Algebra, 1)].into(),
        findings,
        sites: Vec::new(),
        is_cut_short: false,
    };
    let mut kernel = CheckedKernel::new(report);
    kernel.witnesses.insert(0, witness());
    let kernels = vec![kernel];
    ProofReport { enabled: Kind::defaults(), kernels, ..ProofReport::default() }
}

fn text_of(report: &ProofReport, source: Option<&[u8]>) -> String {
    let folder = tempfile::tempdir().unwrap();
    if let Some(source) = source {
        std::fs::write(folder.path().join("my k.cu"), source).unwrap();
    }
    report.render(Format::Text { color: false }, folder.path())
}

#[test]
fn text_shows_findings_then_kernels_then_totals() {
    let text = text_of(&report(), Some(SOURCE.as_bytes()));
    assert_eq!(text, include_str!("report.txt"), "\n{text}");
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let clean = text_of(&report(), Some(SOURCE.as_bytes()));
    for saved in
        [SOURCE.replace('\n', "\r\n"), SOURCE.replace('\n', "\r"), format!("\u{feff}{SOURCE}")]
    {
        assert_eq!(text_of(&report(), Some(saved.as_bytes())), clean);
    }
}

#[test]
fn columns_count_bytes_in_latin_1_and_after_tabs() {
    let text = text_of(&report(), Some(b"\n\n\t/*\xe9\xe9\xe9*/ v= y[i];\n"));
    assert!(text.contains("3 |     /*���*/ v= y[i];\n  |                ---- thread 1"), "{text}");
}

#[test]
fn any_place_in_any_source_renders_without_control_characters() {
    let sources: [&[u8]; 5] =
        [b"", b"\n \n", b"\x1b[2J\x07 \xff\xfe(", "é[漢字(\u{202e}".as_bytes(), b"a\0b"];
    for source in sources.map(Some).into_iter().chain([None]) {
        let mut report = report();
        let places = (0..4).flat_map(|line| (0..16).map(move |column| at(line, column)));
        report.kernels[0].report.findings = places
            .map(|place| Finding {
                related: vec![Related { position: place.clone(), note: "\x1b[1m".into() }],
                help: Some("\x1b[1m".into()),
                ..finding(Kind::Assertion, Verdict::Failed, "\x1b[1m", place)
            })
            .collect();
        let text = text_of(&report, source);
        assert_eq!(text.matches("error[assertion]").count(), 64);
        assert!(text.chars().all(|c| c == '\n' || !c.is_control()), "{text:?}");
    }
}

#[test]
fn a_missing_source_still_gives_both_places() {
    let text = text_of(&report(), None);
    for part in ["my k.cu:2:14", "my k.cu:3:13", "thread 1 reads it here"] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn turning_bounds_off_is_said() {
    let report = ProofReport { enabled: Kind::DataRace.into(), ..report() };
    assert!(text_of(&report, None).contains("distinct objects are taken to be apart"));
}

#[test]
fn json_has_every_finding_and_typed_arguments() {
    let json: Value = serde_json::from_str(&report().render(Format::Json, Path::new("/"))).unwrap();
    assert_eq!((&json["version"], &json["status"]), (&json!(1), &json!("failed")));
    assert_eq!(
        json["kernels"][0]["checks"]["out-of-bounds"],
        json!({"proved": 4, "conditional": 1})
    );
    assert_eq!(json["findings"][1]["verdict"], "conditional");
    let race = &json["findings"][0];
    assert_eq!(race["location"], json!({"file": "my k.cu", "line": 2, "column": 14}));
    assert_eq!(race["related"][0]["note"], "thread 1 reads it here");
    assert_eq!(race["witness"]["args"], json!({"n": -3, "a": 0.1}));
    assert_eq!(race["witness"]["block"], json!([16, 2, 1]));
}

#[test]
fn an_error_leaves_no_verdict() {
    let mut report = report();
    report.errors.push(InputError { message: "does not compile\nwhy".into(), position: None });
    assert_eq!(report.new_verdict(), None);
    assert!(text_of(&report, None).ends_with("result: error (1 kernel failed, 1 error)\n"));
    assert_eq!(report.errors[0].render(false, Path::new("/")), "error: does not compile\nwhy\n");
}

#[test]
fn every_kind_has_a_whole_manual_page() {
    for kind in Kinds::all() {
        let headings: Vec<_> = manual_page(kind).lines().filter(|l| l.starts_with("##")).collect();
        assert_eq!(headings, ["## Why it matters", "## Faulty example", "## Fix"]);
        assert!(manual_page(kind).starts_with(&format!("# {kind}\n")));
    }
}
