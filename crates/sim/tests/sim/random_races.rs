//! Compares the race detector with plain vector clocks, on random programs.

use std::collections::BTreeSet;

use fastrand::Rng;
use warpvet_ir::finding::Position;
use warpvet_ir::{Inst, Kind};
use warpvet_sim::{Options, run};

use crate::shorthand::{expand, launch};

const BLOCKS: usize = 2;
const THREADS: usize = 36;
const ROUNDS: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Read,
    Write,
    Atomic,
}

#[derive(Clone, Copy, Debug)]
enum Statement {
    /// Threads `from..to`, numbered across blocks, touch `width` bytes at `start + stride * number`.
    Access {
        shared: bool,
        mode: Mode,
        from: usize,
        to: usize,
        start: usize,
        stride: usize,
        width: usize,
    },
    Barrier {
        shared: bool,
        global: bool,
    },
    WarpSync(u32),
}

fn random_statement(rng: &mut Rng) -> Statement {
    let pick = |rng: &mut Rng, items: &[usize]| items[rng.usize(..items.len())];
    match rng.u8(..10) {
        0 | 1 => Statement::Barrier { shared: rng.u8(..4) > 0, global: rng.u8(..4) > 0 },
        2 | 3 => Statement::WarpSync([!0, 0b011, 0b110, 0b101][rng.usize(..4)]),
        _ => {
            let mode = [Mode::Read, Mode::Read, Mode::Write, Mode::Atomic][rng.usize(..4)];
            let from = pick(rng, &[0, 0, 0, 1, 1, 2, 31, 33, 36]);
            let width = if mode == Mode::Atomic { 4 } else { pick(rng, &[1, 2, 4, 8]) };
            let stride = if mode == Mode::Write { width } else { pick(rng, &[0, width]) };
            let (to, start) = (from + pick(rng, &[1, 1, 2, 3, 72]), width * rng.usize(..3));
            Statement::Access { shared: rng.bool(), mode, from, to, start, stride, width }
        }
    }
}

fn source(program: &[Statement]) -> String {
    let mut text = format!(
        "kernel \"random\"\nobject @s shared bytes(1024) align(8) initial(input)\nobject @g global bytes(1024)
        start:\nbase: i32 = mul b, {THREADS}:i32\nme: i32 = add base, t\nwide: i64 = extend(unsigned) me
        lane: i32 = and t, 31:i32\nbit: i32 = shl 1:i32, lane\n"
    );
    for (n, statement) in program.iter().enumerate() {
        text += &match *statement {
            Statement::Barrier { shared, global } => format!("barrier({shared}, {global})\n"),
            Statement::WarpSync(mask) => format!(
                "m{n}: i32 = and bit, {mask:#x}:i32\nc{n}: bool = ne m{n}, 0:i32\nif c{n}: warp(sync) {mask:#x}:i32\n"
            ),
            Statement::Access { shared, mode, from, to, start, stride, width } => {
                let (object, count, bits) =
                    (if shared { "@s" } else { "@g" }, to - from, 8 * width);
                let access = match mode {
                    Mode::Read => format!("v{n}: i{bits} = load(1) p{n}"),
                    Mode::Write => format!("store(1) p{n}, {n}:i{bits}"),
                    Mode::Atomic => format!("v{n}: i32 = atomic(add, device, relaxed) p{n}, 1:i32"),
                };
                format!(
                    "d{n}: i32 = sub me, {from}:i32\nc{n}: bool = lt(unsigned) d{n}, {count}:i32
                    e{n}: i64 = mul wide, {stride}:i64\nf{n}: i64 = add e{n}, {start}:i64
                    p{n}: ptr = offset {object}, f{n}\nif c{n}: {access} // <{n}>\n"
                )
            }
        };
    }
    text + "exit"
}

/// The pairs of statements that race. `known[space][t][u]` counts the statements of thread `u`
/// that come before whatever thread `t` does next.
fn model(program: &[Statement]) -> BTreeSet<(usize, usize)> {
    let mut known = [[[0; BLOCKS * THREADS]; BLOCKS * THREADS]; 2];
    let (mut accesses, mut races) = (Vec::new(), BTreeSet::new());
    for (now, statement) in program.iter().enumerate() {
        let mut meet = |space: usize, threads: Vec<usize>| {
            let mut all = [0; BLOCKS * THREADS];
            for &thread in &threads {
                known[space][thread][thread] = now;
                all = std::array::from_fn(|other| all[other].max(known[space][thread][other]));
            }
            threads.into_iter().for_each(|thread| known[space][thread] = all);
        };
        let blocks =
            (0..BLOCKS).map(|block| Vec::from_iter(block * THREADS..(block + 1) * THREADS));
        match *statement {
            Statement::Barrier { shared, global } => blocks.for_each(|block| {
                (0..2)
                    .filter(|&space| [global, shared][space])
                    .for_each(|space| meet(space, block.clone()));
            }),
            Statement::WarpSync(mask) => blocks.for_each(|block| {
                for warp in block.chunks(32) {
                    let named = warp.iter().enumerate().filter(|(lane, _)| mask >> lane & 1 == 1);
                    let named: Vec<_> = named.map(|(_, &thread)| thread).collect();
                    (0..2).for_each(|space| meet(space, named.clone()));
                }
            }),
            Statement::Access { shared, mode, from, to, start, stride, width } => {
                for (thread, past) in
                    known[usize::from(shared)].iter().enumerate().take(to).skip(from)
                {
                    let object = if shared { 1 + thread / THREADS } else { 0 };
                    let at = 1024 * object + start + stride * thread;
                    for &(then, other, other_mode, other_at, other_width) in &accesses {
                        let overlaps = at < other_at + other_width && other_at < at + width;
                        let conflicts =
                            other != thread && (mode != other_mode || mode == Mode::Write);
                        if overlaps && conflicts && then >= past[other] {
                            races.insert((then, now));
                        }
                    }
                    accesses.push((now, thread, mode, at, width));
                }
            }
        }
    }
    races
}

#[test]
fn a_race_is_reported_exactly_when_there_is_one() {
    let mut rng = Rng::with_seed(3);
    let mut racy = 0;
    for _ in 0..ROUNDS {
        let program: Vec<_> = (0..rng.usize(2..9)).map(|_| random_statement(&mut rng)).collect();
        let case = expand(&source(&program), &[]);
        let settings = format!("grid = {BLOCKS}; block = {THREADS}; schedule = {}", rng.u8(..8));
        let outcome =
            run(&case.kernel, &launch(&case.kernel, &settings), &Options::default()).unwrap();
        let statement = |inst: Option<Inst>| {
            let line =
                Position::of(&case.kernel.sources, case.kernel.insts[inst.unwrap()].loc).line;
            case.labels[&line].parse::<usize>().unwrap()
        };
        let expected = model(&program);
        for fault in &outcome.faults {
            assert!(matches!(fault.kind, Kind::DataRace | Kind::SameValueRace), "{fault:?}");
            let (a, b) = (statement(fault.inst), statement(fault.other));
            assert!(
                expected.contains(&(a.min(b), a.max(b))),
                "{fault:?} in {program:#?}, {settings}"
            );
        }
        assert_eq!(outcome.faults.is_empty(), expected.is_empty(), "{program:#?}, {settings}");
        racy += usize::from(!expected.is_empty());
    }
    assert!((ROUNDS / 10..ROUNDS * 9 / 10).contains(&racy), "{racy} programs race");
}
