use warpvet_host::*;
use warpvet_ir::Kind;
use warpvet_ir::device::{DEVICES, Needs};

const A: u64 = 0x10000;
const B: u64 = 0x20000;
const HOST: u64 = 0x90000;

/// Sites are line numbers of an imagined program. `A` and `B` hold 1024 bytes each.
fn host() -> (Host<u32>, [Queue; 2]) {
    let mut host = Host::default();
    host.allocate(&1, Allocation::device(A, 1024), None);
    host.allocate(&2, Allocation::device(B, 1024), None);
    let queues = [(); 2].map(|()| host.order.create_queue(0, QueueKind::NonBlocking));
    (host, queues)
}

fn faults(host: &mut Host<u32>) -> Vec<(Kind, u32)> {
    let certain = host.take_faults().into_iter().filter(|fault| fault.is_certain);
    certain.map(|fault| (fault.kind, fault.site)).collect()
}

fn copy(to: u64, from: u64, bytes: u64) -> Transfer {
    let span = |pointer| Span::linear(pointer, bytes, None);
    Transfer { to: span(to), from: span(from), is_blocking: true }
}

fn write(pointer: u64, bytes: u64) -> [Access; 1] {
    [Access::all(pointer, bytes, Effect::Write)]
}

#[test]
fn queues_conflict_only_on_shared_bytes() {
    let (mut host, [s, t]) = host();
    host.launch(&3, s, &write(A, 512));
    host.launch(&4, t, &write(A + 512, 512));
    assert_eq!(faults(&mut host), []);
    host.launch(&5, t, &[Access::all(A + 500, 100, Effect::Read)]);
    let fault = &host.take_faults()[0];
    assert_eq!(fault.related, [(1, "allocated here"), (3, "written here")]);
    assert_eq!(
        fault.message,
        "the kernel reads bytes 500..512 of a device allocation of 1024 bytes, and nothing orders \
         that with an earlier write"
    );
}

#[test]
fn atomics_do_not_conflict_and_inexact_ranges_are_leads() {
    let (mut host, [s, t]) = host();
    host.assume_all_written();
    let access = |pointer, effect, coverage| [Access { pointer, bytes: 0..64, effect, coverage }];
    host.launch(&3, s, &access(A, Effect::Atomic, Coverage::All));
    host.launch(&4, t, &access(A, Effect::Atomic, Coverage::All));
    assert_eq!(host.take_faults(), []);
    host.launch(&5, s, &access(B, Effect::Write, Coverage::Some));
    host.launch(&6, t, &access(B, Effect::Write, Coverage::Some));
    assert!(!host.take_faults()[0].is_certain);
    host.fill(&7, t, Span::linear(B, 1024, None));
    assert_eq!(faults(&mut host), [(Kind::MissingSync, 7)]);
}

#[test]
fn columns_of_one_matrix_are_apart() {
    let (mut host, [s, t]) = host();
    let columns = |offset| Span { offset, rows: (16, 64), ..Span::linear(A, 32, None) };
    host.fill(&3, s, columns(0));
    host.fill(&4, t, columns(32));
    assert_eq!((faults(&mut host), host.unwritten(A).count()), (vec![], 0));
    host.fill(&5, t, columns(31));
    host.fill(&6, t, columns(33));
    assert_eq!(faults(&mut host), [(Kind::MissingSync, 5), (Kind::OutOfBounds, 6)]);
}

#[test]
fn a_blocking_copy_waits_unless_it_stays_on_the_device() {
    let (mut host, [s, t]) = host();
    host.copy(&3, s, copy(A, HOST, 1024));
    host.launch(&4, t, &[Access::all(A, 1024, Effect::Use)]);
    host.copy(&5, s, copy(B, A, 1024));
    host.launch(&6, t, &[Access::all(B, 1024, Effect::Use)]);
    assert_eq!(faults(&mut host), [(Kind::MissingSync, 6)]);
}

#[test]
fn the_host_must_wait_for_a_copy_into_pinned_memory() {
    let (mut host, [s, _]) = host();
    host.allocate(&3, Allocation { memory: Memory::Pinned, ..Allocation::device(HOST, 8) }, None);
    host.copy(&4, s, Transfer { is_blocking: false, ..copy(HOST, A, 8) });
    host.host_access(&5, Access::all(HOST, 4, Effect::Read));
    host.order.wait_queue(s);
    host.host_access(&6, Access::all(HOST, 4, Effect::Read));
    assert_eq!(faults(&mut host), [(Kind::MissingSync, 5)]);
}

#[test]
fn copies_pass_unwritten_bytes_on() {
    let (mut host, [s, _]) = host();
    host.fill(&3, s, Span::linear(A, 100, None));
    host.copy(&4, s, copy(B + 8, A + 50, 200));
    host.copy(&5, s, copy(HOST, A, 1024));
    host.launch(&6, s, &[Access::all(B + 8, 50, Effect::Use)]);
    host.launch(&7, s, &[Access::all(B + 8, 51, Effect::Use)]);
    host.launch(&8, s, &[Access::all(B, 4, Effect::Use), Access::all(B, 4, Effect::Write)]);
    host.launch(&9, s, &[Access::all(B + 4, 4, Effect::Atomic)]);
    host.assume_all_written();
    host.launch(&10, s, &[Access::all(B, 1024, Effect::Use)]);
    assert_eq!(faults(&mut host), [(Kind::Uninitialized, 7), (Kind::Uninitialized, 9)]);
}

#[test]
fn pointers_must_be_live_in_bounds_and_on_the_right_side() {
    let (mut host, [s, _]) = host();
    host.copy(&3, s, copy(A + 1, HOST, 1024));
    host.copy(&4, s, copy(A, 0, 4));
    host.launch(&5, s, &write(HOST, 4));
    let from = Span::linear(B, 4, Some(Side::Host));
    host.copy(&6, s, Transfer { from, ..copy(A, B, 4) });
    host.order.wait_device(None);
    host.free(&7, A, Memory::Device, None);
    host.launch(&8, s, &write(A + 4, 4));
    host.allocate(&9, Allocation::device(A, 16), None);
    host.launch(&10, s, &write(A + 4, 4));
    host.copy(&11, s, copy(A, HOST, u64::MAX));
    let (bounds, space) = (Kind::OutOfBounds, Kind::AddressSpace);
    assert_eq!(
        faults(&mut host),
        [(bounds, 3), (bounds, 4), (space, 5), (space, 6), (Kind::UseAfterFree, 8), (bounds, 11)]
    );
}

#[test]
fn only_a_live_allocation_can_be_freed() {
    let (mut host, _) = host();
    let frees = [(0, 3), (A + 4, 4), (HOST, 5), (A, 6), (A, 7)];
    frees.iter().for_each(|(address, site)| host.free(site, *address, Memory::Device, None));
    host.free(&8, B, Memory::Pinned, None);
    assert_eq!(faults(&mut host), [4, 5, 7, 8].map(|site| (Kind::InvalidFree, site)));
    host.finish();
    assert_eq!(faults(&mut host), [(Kind::Leak, 2)]);
}

#[test]
fn a_queue_ordered_allocation_lives_between_two_points_of_its_queue() {
    for is_ordered in [false, true] {
        let (mut host, [s, t]) = host();
        let order = |host: &mut Host<u32>, first, second| {
            let event = if is_ordered { host.order.record(first) } else { Event::default() };
            host.order.enqueue_wait(second, &event);
        };
        host.allocate(&3, Allocation::device(A, 64), Some(s));
        order(&mut host, s, t);
        host.launch(&4, t, &write(A, 64));
        order(&mut host, t, s);
        host.free(&5, A, Memory::Device, Some(s));
        let expected = [(Kind::MissingSync, 4), (Kind::UseAfterFree, 5)];
        assert_eq!(faults(&mut host), if is_ordered { &[][..] } else { &expected });
    }
}

#[test]
fn refused_launches_and_uncollected_errors_are_faults() {
    let (mut host, [s, t]) = host();
    let mut admit = |threads| {
        host.admit(&threads, &DEVICES[0], &Needs::default(), ([1; 3], [threads, 1, 1]), 0)
    };
    assert_eq!((admit(1024), admit(1025)), (true, false));
    host.raise_error(&3, s, "a trap");
    host.raise_error(&4, t, "a trap");
    host.collect_errors(Some(s));
    host.forget(0..u64::MAX);
    host.finish();
    assert_eq!(faults(&mut host), [(Kind::InvalidLaunch, 1025), (Kind::IgnoredError, 4)]);
}

/// The oracle gives each piece of work the set of all that it comes after, as bits.
#[test]
fn conflicts_match_a_transitive_closure() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut host, [s, t]) = host();
        let blocking = host.order.create_queue(0, QueueKind::Blocking);
        let queues = [host.order.default_queue(0), blocking, host.order.thread_queue(0, 7), s, t];
        let (mut after, mut done) = ([0u64; 5], 0u64);
        let mut events = vec![(Event::default(), 0u64)];
        let mut past: Vec<(u32, Access)> = Vec::new();
        for step in 0..40 {
            let index = random.usize(..5);
            let turns: &[usize] = [&[1, 2][..], &[0], &[0], &[], &[]][index];
            let before = turns.iter().fold(after[index], |all, &other| all | after[other]);
            let (event, bits) = random.choice(&events).unwrap().clone();
            match random.u8(..12) {
                0 => {
                    host.order.wait_event(&event);
                    done |= bits;
                    continue;
                }
                1 if step % 3 == 0 => {
                    host.order.wait_device(Some(0));
                    done = (1 << step) - 1;
                    continue;
                }
                2 => {
                    host.order.wait_queue(queues[index]);
                    done |= before;
                }
                3..=5 => events.push((host.order.record(queues[index]), before)),
                6..=7 => {
                    host.order.enqueue_wait(queues[index], &event);
                    after[index] |= bits;
                }
                _ => {
                    let effect = random.choice([Effect::Read, Effect::Write]).unwrap();
                    let start = random.i64(0..12);
                    let bytes = start..start + random.i64(1..5);
                    let new = Access { bytes, ..Access::all(A, 0, effect) };
                    let races = past.iter().any(|(then, old)| {
                        let meet =
                            old.bytes.start < new.bytes.end && new.bytes.start < old.bytes.end;
                        let writes = old.effect.writes() || effect.writes();
                        meet && writes && (before | done) >> then & 1 == 0
                    });
                    host.launch(&step, queues[index], std::slice::from_ref(&new));
                    assert_eq!(!faults(&mut host).is_empty(), races, "seed {seed}, step {step}");
                    past.push((step, new));
                    after[index] |= 1 << step;
                }
            }
            after[index] |= before;
        }
    }
}
