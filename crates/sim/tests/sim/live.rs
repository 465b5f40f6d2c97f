//! Launches on the test's own memory.

use warpvet_ir::launch::Launch;
use warpvet_ir::{Kernel, Kind, ObjectId};
use warpvet_sim::live::{self, Pointer, Ran, Use};
use warpvet_sim::{Fault, Options, Outcome};

use crate::process::Process;
use crate::shorthand::{expand, launch};

/// Runs a launch again in place. It must have the first fault of `outcome`, or else none, and leave
/// the same memory.
pub fn agrees(
    kernel: &Kernel,
    launch: &Launch,
    options: &Options,
    outcome: &Outcome,
) -> Result<(), String> {
    let is_unreal = launch.only_blocks.is_some()
        || launch.buffers.values().any(|buffer| buffer.bytes > 1 << 20)
        || kernel.objects.values().any(|object| object.holder.is_some());
    let is_refused = outcome.faults.iter().any(|fault| fault.inst.is_none());
    if is_unreal || is_refused || outcome.excluded_by.is_some() {
        return Ok(());
    }
    let mut process = Process::of(kernel, launch);
    let ran =
        process.run(kernel, launch, &Options { standing_assumptions: false, ..options.clone() });
    let has =
        |fault: &Fault| ran.faults.iter().any(|it| (it.kind, it.inst) == (fault.kind, fault.inst));
    let is_same = |(&id, (.., bytes)): (_, &(_, _, usize))| {
        process.bytes(id) == outcome.memory.read(launch, id, 0..*bytes as u64)
    };
    let agrees = match outcome.faults.first() {
        Some(fault) => has(fault),
        None => {
            ran.faults.is_empty() && (outcome.is_cut_short || process.buffers.iter().all(is_same))
        }
    };
    if agrees { Ok(()) } else { Err(format!("a live launch gave {ran:?}")) }
}

fn x() -> ObjectId {
    ObjectId::from_u32(0)
}

fn y() -> ObjectId {
    ObjectId::from_u32(1)
}

/// A kernel with two buffers, and their memory.
fn prepare(names: [&str; 2], body: &str, settings: &str) -> (Kernel, Launch, Process) {
    let [x, y] = names;
    let source = format!(
        "kernel \"k\" exit_arrives\nobject @{x} global element(i32 signed)
        object @{y} global element(i32 signed)\nparam x pointer(@{x})\nparam y pointer(@{y})
        start:\n{body}\nexit"
    );
    let mut kernel = expand(&source, &[]).kernel;
    live::doubt_inputs(&mut kernel);
    warpvet_ir::transform::select_checks(&mut kernel, Kind::defaults());
    let launch = launch(&kernel, settings);
    let process = Process::of(&kernel, &launch);
    (kernel, launch, process)
}

fn messages(ran: &Ran) -> Vec<&str> {
    assert_eq!(ran.interrupted, None);
    ran.faults.iter().map(|fault| fault.message.as_str()).collect()
}

#[test]
fn threads_go_on_after_a_fault_which_is_counted() {
    let body = "v: i32 = load(4) x[t]\nw: i32 = add 2147483647:i32, t checks(int-overflow)
        store(4) y[t], w";
    let settings = "block = 4; args = { x.len = 1, y.len = 4 }";
    let (kernel, launch, mut process) = prepare(["x", "y"], body, settings);
    let ran = process.run(&kernel, &launch, &Options::of_programs());
    let found = Vec::from_iter(ran.faults.iter().map(|fault| (fault.kind, fault.count)));
    assert_eq!(found, [(Kind::OutOfBounds, 3), (Kind::IntOverflow, 3)]);
    assert_eq!(process.ints(y()), [i32::MAX, i32::MIN, i32::MIN + 1, i32::MIN + 2]);
}

#[test]
fn a_pointer_may_roam_its_region_unless_it_has_bounds() {
    let body = "i: i32 = sub t, 1:i32\nstore(4) y[i], 7:i32";
    let settings = "block = 4; args = { x.len = 1, y.len = 4 }";
    let (kernel, launch, mut process) = prepare(["x", "y"], body, settings);
    process.pointer(y()).address += 8;
    let ran = process.run(&kernel, &launch, &Options::of_programs());
    assert_eq!(messages(&ran), ["thread 3 writes y[2], but y has 2 elements"]);
    assert_eq!(process.ints(y()), [0, 7, 7, 7]);
    let pointer = process.pointer(y());
    pointer.bounds = Some(pointer.address..pointer.address + 4);
    let ran = process.run(&kernel, &launch, &Options::of_programs());
    assert_eq!(messages(&ran), ["thread 0 writes y[-1], but y has 1 element"]);
}

#[test]
fn two_pointers_into_one_region_can_race() {
    let body = "v: i32 = load(4) x[t]\nstore(4) y[t], v";
    let settings = "block = 2; args = { x = [1, 2, 3], y.len = 1 }";
    let (kernel, launch, mut process) = prepare(["x", "y"], body, settings);
    let address = process.pointer(x()).address + 4;
    *process.pointer(y()) = Pointer { object: y(), address, bounds: Some(address..address + 8) };
    let ran = process.run(&kernel, &launch, &Options::of_programs());
    let race = "thread 0 writes y[0] and thread 1 reads it, with nothing to order them";
    assert_eq!(messages(&ran), [race]);
}

#[test]
fn written_bytes_last_and_copies_pass_them_on() {
    let settings = "block = 2; args = { x.len = 4, y.len = 4 }";
    let (writer, launch, mut process) = prepare(["fresh", "fresher"], "store(4) x[t], t", settings);
    let body = "i: i32 = add t, 1:i32\nv: i32 = load(4) y[i]\nstore(4) x[t], v";
    let (reader, ..) = prepare(["x", "y"], body, settings);
    let ran = process.run(&writer, &launch, &Options::of_programs());
    let (x, y) = (process.pointer(x()).address, process.pointer(y()).address);
    let footprints = Vec::from_iter(ran.footprints.into_iter().map(|it| (it.addresses, it.how)));
    assert_eq!(footprints, [(x..x + 8, Use::Write)]);
    process.regions.mark_written(y..y + 16);
    for gap in process.regions.unwritten(x..x + 16) {
        process.regions.mark_unwritten(gap.start - x + y..gap.end - x + y);
    }
    let ran = process.run(&reader, &launch, &Options::of_programs());
    let unset =
        "thread 1 reads y[2], which nothing has written, and the value is stored to global memory";
    assert_eq!(messages(&ran), [unset]);
    process.regions.mark_written(y + 8..y + 12);
    assert!(messages(&process.run(&reader, &launch, &Options::of_programs())).is_empty());
}

#[test]
fn pointers_in_memory_are_real_addresses() {
    let settings = "block = 3; args = { x.len = 2, y.len = 2 }";
    let (writer, launch, mut process) = prepare(["x", "y"], "if first: store(8) x[0], y", settings);
    process.run(&writer, &launch, &Options::of_programs());
    let address = process.pointer(y()).address;
    assert_eq!(process.bytes(x()), address.to_le_bytes());
    let loads = ["p: ptr = load(8) x[0]", "n: i64 = load(8) x[0]\np: ptr = bits n"];
    for (round, load) in (1..).zip(loads) {
        let body = format!("{load}\nstore(4) p[t], {round}:i32");
        let (follower, ..) = prepare(["x", "y"], &body, settings);
        process.pointer(y()).address = 0;
        let ran = process.run(&follower, &launch, &Options::of_programs());
        assert_eq!(Vec::from_iter(ran.faults.iter().map(|it| it.kind)), [Kind::OutOfBounds]);
        assert_eq!(process.ints(y()), [round; 2]);
    }
    process.regions.remove(address);
    let (follower, ..) = prepare(["x", "y"], "p: ptr = load(8) x[0]\nstore(4) p[t], t", settings);
    let ran = process.run(&follower, &launch, &Options::of_programs());
    assert_eq!(ran.faults[0].stray, Some(address));
}

#[test]
fn printf_shows_what_c_would() {
    let format = b"%d|%-4s|%*.2f|%hhx|%v2hld%%\n\0ab\0";
    let body = "name: ptr = offset x, 29:i64\nminus: i32 = sub t, 1:i32
        n: i32 = opaque(\"printf\") x, minus, name, 6:i32, 1.5:f64, 511:i32, t, 7:i32";
    let settings = "block = 2; args = { x.len = 16, y.len = 1 }";
    let (kernel, launch, mut process) = prepare(["x", "y"], body, settings);
    // SAFETY: the buffer has 64 bytes.
    unsafe { (process.pointer(x()).address as *mut u8).copy_from(format.as_ptr(), format.len()) };
    let ran = process.run(&kernel, &launch, &Options::of_programs());
    assert_eq!(ran.printed, b"-1|ab  |  1.50|ff|0,7%\n0|ab  |  1.50|ff|1,7%\n");
}

#[test]
fn races_are_found_in_every_part_of_a_large_buffer() {
    let body = "store(4) x[5], t\nstore(4) x[1400000], t\nv: i32 = atomic(add, device, relaxed) y[0], 1:i32
        far: i32 = mul b, 1000000:i32\nstore(4) x[far], t";
    let settings = "grid = 2; block = 2; args = { x.len = 1500000, y.len = 1 }";
    let (kernel, launch, mut process) = prepare(["x", "y"], body, settings);
    let ran = process.run(&kernel, &launch, &Options::of_programs());
    let places = ran.faults.iter().map(|it| (it.message.split(' ').nth(6).unwrap(), it.count));
    assert_eq!(Vec::from_iter(places), [("x[5]", 3), ("x[0]", 2), ("x[1400000]", 3)]);
    assert_eq!(process.ints(y()), [4]);
}
