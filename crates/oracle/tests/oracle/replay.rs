//! What is passed to a GPU, and which differences it is forgiven.

use warpvet_ir::launch::{Argument, Launch};
use warpvet_ir::{Scalar, Sign, Type, text};
use warpvet_oracle::replay::{Tolerance, arguments, compare, outputs};
use warpvet_report::BufferComparison;

/// The tolerance of `y` once `body` has made `r` from `v` and it is stored there.
fn tolerance(body: &str, may_fuse: bool) -> Tolerance {
    let source = format!(
        "kernel \"k\"\nobject @x global\nobject @y global\nobject @tile shared bytes(4)\n\
         param x pointer(@x)\nparam y pointer(@y)\nstart:\nv: f32 = load(4) x\n{body}\n\
         store(4) y, r\nexit"
    );
    let launch = Launch { args: vec![Argument::Buffer; 2], ..Launch::default() };
    let outputs = outputs(&text::parse(&source).unwrap(), &launch, may_fuse);
    assert_eq!(outputs.len(), 1);
    outputs[0].1
}

#[test]
fn only_an_approximation_gives_leeway() {
    use Tolerance::*;
    let exp = "e: f32 = math(exp) v";
    for (body, may_fuse, expected) in [
        ("r: f32 = float(div) v, v", true, Exact),
        ("r: f32 = float(mul, loose) v, v", false, Exact),
        ("r: f32 = float(mul, loose) v, v", true, Unknown),
        ("r: f32 = math(fmod) v, v", false, Exact),
        ("r: f32 = math(exp) v", false, Ulps(2)),
        (&format!("{exp}\nstore(4) @tile, e\nr: f32 = load(4) @tile"), false, Ulps(2)),
        (&format!("{exp}\nr: f32 = float(sub) e, v"), false, Unknown),
    ] {
        assert_eq!(tolerance(body, may_fuse), expected, "{body}");
    }
}

#[test]
fn a_difference_is_explained_only_within_the_tolerance() {
    let element = Scalar { ty: Type::F32, sign: Sign::Unsigned }.into();
    let bytes = |values: [f32; 4]| values.map(f32::to_le_bytes).concat();
    let on_gpu = bytes([1.0, 1f32.next_up(), -f32::NAN, f32::NAN]);
    let in_simulator = bytes([1.0, 1.0, f32::NAN, 2.0]);
    for (tolerance, unexplained, first) in
        [(Tolerance::Exact, 2, 1), (Tolerance::Ulps(1), 1, 3), (Tolerance::Unknown, 0, 1)]
    {
        let mut found = BufferComparison::default();
        compare(&mut found, &element, tolerance, [&on_gpu, &in_simulator]);
        assert_eq!((found.values, found.differing, found.ulps), (4, 3, Some(1)));
        assert_eq!((found.unexplained, found.examples[0].index), (unexplained, first));
    }
}

#[test]
fn fields_go_to_their_slots() {
    let source = "kernel \"k\"\nobject @p global\nparam a i8 slot(0, 0)\nparam b i16 slot(0, 4)\n\
                  param p pointer(@p) slot(2, 0)\nstart:\nexit";
    let kernel = text::parse(source).unwrap();
    let launch = Launch {
        args: vec![Argument::Scalar(1), Argument::Scalar(0x302), Argument::Buffer],
        ..Launch::default()
    };
    let addresses = kernel.objects.keys().map(|id| (id, 0x500)).collect();
    let expected: [&[u8]; 3] = [&[1, 0, 0, 0, 2, 3], &[], &[0, 5, 0, 0, 0, 0, 0, 0]];
    assert_eq!(arguments(&kernel, &launch, &addresses).unwrap(), expected);
}
