//! Random kernels that use memory in everyday ways. About half have a fault.

use fastrand::Rng;
use warpvet_ir::launch::Launch;
use warpvet_ir::{Kernel, Kind, transform};

use crate::shorthand::{expand, launch};

/// An access of the `n`th statement, whose value goes into `sum{n}`.
fn access(rng: &mut Rng, n: usize) -> String {
    let object = ["x", "x", "y", "fresh", "@s", "@s", "@own"][rng.usize(..7)];
    let own = if object.starts_with('@') { "t" } else { "me" };
    let index = match rng.u8(..14) {
        _ if object == "@own" => format!("and t, {}:i32", rng.u8(..4)),
        0 => format!("xor {own}, {}:i32", [1, 32, 64][rng.usize(..3)]),
        1 => format!("add {own}, {}:i32", [-1, 1, 700][rng.usize(..3)]),
        2 => format!("mul {own}, {}:i32", rng.u8(..3)),
        3 => format!("and sum{}, 63:i32", n - 1),
        4 => format!("shr(unsigned) {own}, {}:i32", rng.u8(1..5)),
        5 => "add t, 0:i32".to_owned(),
        _ => format!("add {own}, 0:i32"),
    };
    let (at, last) = (format!("{object}[i{n}]"), format!("sum{}", n - 1));
    let keep = format!("sum{n}: i32 = xor {last}, 0:i32");
    let guard = ["", "", "", "if low: ", "if odd: ", "if first: "][rng.usize(..6)];
    let deed = match rng.u8(..14) {
        0..3 => {
            format!("v{n}: i32 = load(4) {at}\nsum{n}: i32 = add {last}, v{n} checks(int-overflow)")
        }
        3 => format!(
            "v{n}: i8 = load(1) {at}\nw{n}: i32 = extend(signed) v{n}\nsum{n}: i32 = xor {last}, w{n}"
        ),
        4 => format!("{guard}v{n}: i64 = load({}) {at}\n{keep}", [4, 4, 8][rng.usize(..3)]),
        5..8 => format!("{guard}store(4) {at}, {last}\n{keep}"),
        8 => format!("{guard}store(4) {at}, 7:i32\n{keep}"),
        9 => {
            format!("{guard}copy(4, 4) {at}, y[me], {}:i64\n{keep}", [4, 4, 8, 12][rng.usize(..4)])
        }
        12 => format!("sum{n}: i32 = load(4 volatile) {at}"),
        13 => format!("{guard}store(4 volatile) {at}, {last}\n{keep}"),
        _ if object == "@own" => keep,
        10 => format!("{guard}v{n}: i32 = atomic(add, device, relaxed) {at}, t\n{keep}"),
        _ => format!("sum{n}: i32 = atomic(max(signed), device, relaxed) {at}, {last}"),
    };
    format!("i{n}: i32 = {index}\n{deed}")
}

pub fn generate(rng: &mut Rng) -> (String, Kernel, Launch) {
    let (blocks, threads) = (rng.u32(1..5), [32, 40, 64, 128][rng.usize(..4)]);
    let mut source = format!(
        "kernel \"random\"\nobject @x global element(i32 signed)\nobject @y global element(i32 signed)
        object @fresh global element(i32 signed)\nobject @s shared bytes(1024) align(8)
        object @own private bytes(24) align(8)
        param x pointer(@x)\nparam y pointer(@y)\nparam fresh pointer(@fresh)\nstart:
        base: i32 = mul b, {threads}:i32\nme: i32 = add base, t\nlow: bool = lt(signed) t, 20:i32
        bit: i32 = and t, 1:i32\nodd: bool = ne bit, 0:i32\nstore(4) @s[t], me\nstore(4) @own[0], t
        barrier(true, false)\njump loop(0:i32, t)\nloop(round: i32, sum0: i32):\n"
    );
    let count = rng.usize(1..5);
    for n in 1..=count {
        source += &format!("{}\n", access(rng, n));
        source += match rng.u8(..8) {
            0..3 => "barrier(true, true)\n",
            3 => "barrier(true, false)\n",
            4 => "warp(sync) -1:i32\n",
            _ => "",
        };
    }
    source += &format!(
        "next: i32 = add round, 1:i32\nmore: bool = lt(signed) next, {}:i32
        branch more, loop(next, sum{count}), end\nend:\nexit",
        rng.u8(1..3)
    );
    let mut kernel = expand(&source, &[]).kernel;
    warpvet_sim::live::doubt_inputs(&mut kernel);
    transform::select_checks(&mut kernel, Kind::defaults());
    let y = ["{ len = 600, start = 3, step = 5 }", "{ len = 600, fill = 1 }", "{ alias = 'x' }"];
    let settings = format!(
        "grid = {blocks}; block = {threads}; \
         args = {{ x = {{ len = 600, start = 0, step = 1 }}, y = {}, fresh.len = 600 }}",
        y[rng.usize(..3)]
    );
    let launch = launch(&kernel, &settings);
    (format!("{source}\n{settings}"), kernel, launch)
}
