//! Runs the cases in `tests/data/*.txt` on the simulator.
//!
//! A case is a line, and the indented lines after it: `THREADS: PTX => OUTCOME`. One block runs
//! it, of 32 threads unless it says otherwise. The outcome is a kind of fault, `clean`, `unknown`,
//! or values: `r = 5` in every thread, `r[3] = 5` in thread 3.
//!
//! `t` is the thread's index, `in` points to the 256 words 0 to 255, `own` is the shared address
//! of the thread's 16 bytes of `tile`, and `gate` has room for an mbarrier.

use warpvet_ir::launch::{Buffer, Run, Values};
use warpvet_ir::{Type, eval};
use warpvet_sim::SimError;

use crate::{buffer_of, launch, lift};

const PROLOGUE: &str = "
.version 8.7
.target sm_90a
.address_size 64
.extern .func elsewhere();
.func forever() { call forever; }
.func (.param .b32 y) twice(.param .b32 x) {
    .reg .b32 a; ld.param.b32 a, [x]; add.u32 a, a, a; st.param.b32 [y], a; ret; trap;
}
.func (.reg .b32 y) triple(.reg .b32 x) { mul.lo.u32 x, x, 3; mov.b32 y, x; }
.entry case(.param .u64 .ptr .align 1 input, .param .u64 .ptr .align 1 output) {
    .reg .pred p, q; .reg .b16 h; .reg .b32 t, own, a, b, c, r; .reg .b64 in, out, l;
    .reg .f32 f; .reg .f64 d;
    .shared .align 1024 .b8 tile[4096];
    .shared .align 8 .b64 gate;
    ld.param.u64 in, [input]; ld.param.u64 out, [output];
    mov.u32 t, %tid.x; mov.u32 own, tile; mad.lo.u32 own, t, 16, own; mad.wide.u32 out, t, 64, out;
";

/// The bytes of `output` that belong to each thread, and to each of its values.
const THREAD_BYTES: u64 = 64;
const SLOT_BYTES: u64 = 8;

struct Expected<'a> {
    register: &'a str,
    thread: Option<u64>,
    bits: u64,
}

fn expected(text: &str) -> Option<Expected<'_>> {
    let (place, value) = text.trim().split_once(" = ")?;
    let (register, thread) = match place.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
        Some((register, thread)) => (register, Some(thread.parse().unwrap())),
        None => (place, None),
    };
    let float = if register == "d" { Type::F64 } else { Type::F32 };
    let bits = match value.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).unwrap(),
        None if value.contains('.') => eval::from_f64(float, value.parse().unwrap()),
        None => value.parse().unwrap(),
    };
    Some(Expected { register, thread, bits })
}

fn module(body: &str, values: &[Expected]) -> String {
    let mut text = format!("{PROLOGUE}{body}\n");
    for (slot, Expected { register, .. }) in (0..).zip(values) {
        let place = format!("[out+{}]", slot * SLOT_BYTES);
        text += &match *register {
            "p" | "q" => format!("@{register} st.global.b32 {place}, 1;\n"),
            "h" => format!("st.global.b16 {place}, h;\n"),
            "l" | "d" => format!("st.global.b64 {place}, {register};\n"),
            _ => format!("st.global.b32 {place}, {register};\n"),
        };
    }
    text + "}\n"
}

/// Says what is wrong, if anything.
fn check(case: &str) -> Result<(), String> {
    let (body, outcome) = case.rsplit_once("=>").ok_or("no outcome")?;
    let counted = body.split_once(':').and_then(|(count, rest)| Some((count.parse().ok()?, rest)));
    let (threads, body) = counted.unwrap_or((32, body));
    let values: Vec<_> = outcome.split(',').filter_map(expected).collect();
    let kernel = lift(&module(body, &values)).map_err(|error| error.to_string())?;
    let mut launch = launch(&kernel, threads);
    let words =
        Run { offset: 0, ty: Type::I32, values: Values::Range { start: 0, step: 1, count: 256 } };
    let (input, output) = (buffer_of(&kernel, 0), buffer_of(&kernel, 1));
    launch.buffers.insert(input, Buffer { bytes: 1024, runs: vec![words], ..Buffer::default() });
    launch.buffers.insert(output, Buffer { bytes: 1 << 16, ..Buffer::default() });
    let enabled = !warpvet_ir::Kind::floats();
    let mut kernel = kernel;
    warpvet_ir::transform::select_checks(&mut kernel, enabled);
    let options =
        warpvet_sim::Options { standing_assumptions: false, enabled, ..Default::default() };
    let run = match warpvet_sim::run(&kernel, &launch, &options) {
        Err(SimError::Unknown { .. }) if outcome.trim() == "unknown" => return Ok(()),
        run => run.map_err(|error| error.to_string())?,
    };
    let found = run.faults.first().map_or("clean".into(), |fault| fault.kind.to_string());
    if found != if values.is_empty() { outcome.trim() } else { "clean" } {
        return Err(format!("{found}: {:?}", run.faults.first().map(|fault| &fault.message)));
    }
    for (slot, Expected { register, thread, bits }) in (0..).zip(values) {
        for thread in thread.map_or(0..threads.into(), |only| only..only + 1) {
            let start = thread * THREAD_BYTES + slot * SLOT_BYTES;
            let bytes = run.memory.read(&launch, output, start..start + SLOT_BYTES);
            let found = u64::from_le_bytes(bytes.try_into().unwrap());
            if found != bits {
                return Err(format!("{register}[{thread}] is {found:#x}"));
            }
        }
    }
    Ok(())
}

fn cases(text: &str) -> Vec<String> {
    let joined = text.replace("\n  ", " ");
    joined
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(Into::into)
        .collect()
}

/// The module of each case in a file, with no results stored.
pub fn modules(text: &str) -> Vec<String> {
    let body = |case: &str| {
        case.rsplit_once("=>")
            .unwrap()
            .0
            .trim_start_matches(|c: char| c.is_ascii_digit() || c == ':')
            .to_owned()
    };
    cases(text).iter().map(|case| module(&body(case), &[])).collect()
}

fn check_all(cases: Vec<String>) {
    let failure = |case: &String| check(case).err().map(|why| format!("{case}\n    {why}"));
    let failures: Vec<_> = cases.iter().filter_map(failure).collect();
    assert!(!cases.is_empty() && failures.is_empty(), "{}", failures.join("\n"));
}

pub const ARITHMETIC: &str = include_str!("../data/arithmetic.txt");
pub const MEMORY: &str = include_str!("../data/memory.txt");
pub const COLLECTIVE: &str = include_str!("../data/collective.txt");

#[test]
fn arithmetic() {
    check_all(cases(ARITHMETIC));
}

#[test]
fn memory() {
    check_all(cases(MEMORY));
}

#[test]
fn collective() {
    check_all(cases(COLLECTIVE));
}

/// `lop3` of the operands' own truth tables is its table.
#[test]
fn every_truth_table() {
    let case = |table: u8| {
        format!("1: lop3.b32 r, 0xf0, 0xcc, 0xaa, {table}; and.b32 r, r, 0xff; => r = {table}")
    };
    check_all((0..=255).map(case).collect());
}
