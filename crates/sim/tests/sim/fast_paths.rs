//! The fast paths, the screen for races and several workers change nothing that can be seen.

use fastrand::Rng;
use warpvet_ir::launch::{Launch, Run, Values};
use warpvet_ir::{Kernel, Kind, Type, eval, transform};
use warpvet_sim::Options;

use crate::process::Process;
use crate::random_kernels::generate;
use crate::shorthand::{expand, launch};

/// Says whether the launch has a fault.
fn compare(source: &str, kernel: &Kernel, launch: &Launch) -> bool {
    let [plain, quick, shared_out] =
        [(true, 1), (false, 1), (false, 3)].map(|(is_plain, workers)| {
            let options = Options { is_plain, workers, ..Options::of_programs() };
            Process::of(kernel, launch).observe(kernel, launch, &options)
        });
    for other in [quick, shared_out] {
        let difference = plain.iter().zip(&other).find(|(plain, other)| plain != other);
        assert!(plain == other, "{source}\n{difference:#?}");
    }
    plain.iter().any(|line| line.starts_with("fault"))
}

#[test]
fn accesses_have_the_same_faults_effects_and_footprints() {
    const ROUNDS: usize = 400;
    let mut rng = Rng::with_seed(7);
    let kernels = std::iter::repeat_with(|| generate(&mut rng)).take(ROUNDS);
    let faulty = kernels.filter(|(source, kernel, launch)| compare(source, kernel, launch)).count();
    assert!((ROUNDS / 4..ROUNDS * 3 / 4).contains(&faulty), "{faulty} kernels have faults");
}

/// Each operation with the types of its operands and result. `T` and `F` stand for several.
const OPERATIONS: &str = "
    T T: add a, b | sub a, b | mul a, b | add a, b checks(int-overflow) | sub a, b checks(int-overflow)
    T T: mul a, b checks(int-overflow) | and a, b | or a, b | xor a, b | shl a, b checks(shift-range)
    T T: div(signed) a, b checks(div-by-zero int-overflow) | div(unsigned) a, b | rem(S) a, b
    T T: min(S) a, b | max(S) a, b | shr(S) a, b | mul_high(S) a, b | shl a, b
    T bool: eq a, b | ne a, b | lt(S) a, b | le(S) a, b
    i8 i32: extend(S) a
    i32 i64: extend(S) a
    i64 i16: truncate a
    T F: int_to_float(S, nearest_even) a
    F T: float_to_int(S, toward_zero) a checks(conversion)
    f32 f64: float_to_float(nearest_even, false) a
    f64 f32: float_to_float(nearest_even, false) a
    F F: float(addM) a, b | float(subM) a, b | float(mulM) a, b | float(divM) a, b | float(fmaM) a, b, a
    F F: float(minM) a, b | float(maxM) a, b | float(negM) a | float(absM) a | float(sqrtM) a
    F F: float(round, down) a | float(fma, downM) a, b, a | math(rsqrt) a
    F bool: float_compare(less) a, b | float_compare(equal greater) a, b | float_compare(less unordered) a, b
    F F: atomic(add, device, relaxed) at_a, b
    i32 i32: warp(shuffle) -1:i32, a, turned | warp(reduce(add)) -1:i32, a
    i32 i32: atomic(compare_swap, device, relaxed) at_a, b, t";

/// Mostly everyday, since one strange lane sends its whole warp down the plain path.
fn operand(rng: &mut Rng, ty: Type, is_strange: bool) -> u64 {
    let edges = [0, 1, 31, 32, ty.mask(), ty.mask() >> 1, !(ty.mask() >> 1), 1 << 31, 1 << 52];
    let floats =
        [0.0, -0.0, 1e-40, 1e38, -1e300, 255.5, -0.5, 2147483648.0, f64::NAN, f64::INFINITY];
    let bits = match (ty.is_float(), is_strange) {
        (_, true) if rng.u8(..4) == 0 => rng.u64(..),
        (true, true) => eval::from_f64(ty, floats[rng.usize(..floats.len())]),
        (true, false) => eval::from_f64(ty, rng.f64() * 100.0),
        (false, true) => edges[rng.usize(..edges.len())],
        (false, false) => rng.u64(1..8),
    };
    bits & ty.mask()
}

#[test]
fn arithmetic_has_the_same_faults_and_results() {
    const THREADS: usize = 256;
    let mut rng = Rng::with_seed(11);
    let lines = OPERATIONS.lines().filter_map(|line| line.split_once(": "));
    let all =
        lines.flat_map(|(types, list)| list.split(" | ").map(move |it| format!("{types} {it}")));
    for pattern in all.flat_map(|pattern| std::iter::repeat_n(pattern, 8)) {
        let mut pick = |items: &[&'static str]| items[rng.usize(..items.len())];
        let text = (pattern.replace('T', pick(&["i8", "i32", "i32", "i64"])))
            .replace('F', pick(&["f32", "f64"]))
            .replace('S', pick(&["signed", "unsigned"]))
            .replace('M', pick(&["", ", flush"]));
        let [from, to, operation] = Vec::from_iter(text.trim().splitn(3, ' '))[..] else {
            panic!()
        };
        let source = format!(
            "kernel \"k\"\nobject @x global\nobject @y global\nparam x pointer(@x)\nparam y pointer(@y)
            start:\nfour: i32 = mul t, 4:i32\nsix: i32 = add four, 2:i32\nturned: i32 = and four, 31:i32
            at_a: ptr = offset x[four], 0:i64\na: {from} = load(1) at_a\nb2: {from} = load(1) x[six]
            is_idle: bool = eq t, 200:i32\nif is_idle: exit\nc: {to} = {}\n{}\nstore(1) y[four], d\nexit",
            operation.replace(", b", ", b2"),
            if to == "bool" { "d: i8 = extend(unsigned) c".to_owned() } else { format!("d: {to} = select true, c, c") },
        );
        let mut kernel = expand(&source, &[]).kernel;
        transform::select_checks(&mut kernel, Kind::defaults());
        let settings = format!("block = {THREADS}; args = {{ x.len = 4096, y.len = 4096 }}");
        let mut launch = launch(&kernel, &settings);
        let ty: Type = from.parse().unwrap();
        // One thread of each warp has strange operands.
        let values = (0..2 * THREADS).map(|index| operand(&mut rng, ty, index % 64 / 2 == 5));
        let values = Values::List(values.collect());
        launch.buffers.values_mut().next().unwrap().runs =
            vec![Run { offset: 0, ty: Type::I64, values }];
        compare(&source, &kernel, &launch);
    }
}
