//! The host's own loads and stores, in a program that `run` has built.
//!
//! Each API has an [`Observer`], which is shown an access and answers with the addresses around it
//! that are *quiet*: nothing is to be said about an access like it there. The program looks in a
//! filter of quiet blocks before it calls us, so most accesses cost one comparison. An API calls
//! [`changed`] whenever something may have stopped being quiet, which empties the filter.

pub mod blanks;
pub mod heap;

use std::ffi::c_int;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use warpvet_host::{Access, Effect, Fault, Host};
use warpvet_ir::Kind;

use crate::log::Log;
use crate::stack::Site;

const SLOTS: usize = 4096;
/// The sizes of blocks, as powers of two.
const COARSE: u32 = 16;
const FINE: u32 = 6;
/// Above any block's number.
const EPOCH: u64 = 1 << 42;

/// As `host_accesses.c` declares it. A slot holds the epoch plus the number of a quiet block, and
/// there are tables for reads and for writes.
#[repr(C)]
struct Filter {
    epoch: AtomicU64,
    coarse: [[AtomicU64; SLOTS]; 2],
    fine: [[AtomicU64; SLOTS]; 2],
}

#[unsafe(export_name = "warpvet_host_filter")]
static FILTER: Filter = Filter {
    epoch: AtomicU64::new(0),
    coarse: [const { [const { AtomicU64::new(0) }; SLOTS] }; 2],
    fine: [const { [const { AtomicU64::new(0) }; SLOTS] }; 2],
};

pub struct Touch {
    pub addresses: Range<u64>,
    pub writes: bool,
    /// Whether it is volatile or atomic, as a flag that the host and a kernel share would be.
    pub is_poll: bool,
}

pub enum Notice {
    Touch(Touch),
    /// The program frees these addresses of its heap.
    Free(Range<u64>),
    Fault(Fault<Site>),
}

/// Gives quiet addresses around a touch, or none. It may be called on any thread, also from a
/// callback of the program's that the API itself is running.
pub type Observer = fn(&Notice) -> Range<u64>;

pub const EVERYWHERE: Range<u64> = 0..u64::MAX;

static OBSERVERS: [OnceLock<Observer>; 4] = [const { OnceLock::new() }; 4];

/// Each API calls this once.
pub fn observe(observer: Observer) {
    OBSERVERS.iter().find(|slot| slot.set(observer).is_ok());
    changed();
}

pub fn changed() {
    FILTER.epoch.fetch_add(EPOCH, Ordering::SeqCst);
}

/// Gives the addresses that are quiet for every API.
fn tell(notice: &Notice) -> Range<u64> {
    // The program may be about to read its own.
    let errno = unsafe { *libc::__errno_location() };
    let answers = OBSERVERS.iter().map_while(OnceLock::get).map(|observer| observer(notice));
    let quiet = answers.fold(EVERYWHERE, |a, b| a.start.max(b.start)..a.end.min(b.end));
    unsafe { *libc::__errno_location() = errno };
    quiet
}

#[unsafe(no_mangle)]
extern "C" fn warpvet_host_access(address: u64, bytes: u64, how: c_int) {
    let (addresses, writes) = (address..address.saturating_add(bytes), how & 1 != 0);
    let epoch = FILTER.epoch.load(Ordering::SeqCst);
    let quiet = tell(&Notice::Touch(Touch { addresses, writes, is_poll: how & 2 != 0 }));
    let note = |tables: &[[AtomicU64; SLOTS]; 2], shift: u32| {
        let block = address >> shift;
        let is_quiet = quiet.start <= block << shift && block < quiet.end >> shift;
        let slot = &tables[usize::from(writes)][block as usize % SLOTS];
        is_quiet.then(|| slot.store(epoch.wrapping_add(block), Ordering::Relaxed))
    };
    note(&FILTER.coarse, COARSE).or_else(|| note(&FILTER.fine, FINE));
}

impl Notice {
    /// An observer's work for the memory that a host model knows. Ordinary host memory is known
    /// once it has been allocated there as [`Memory::Pageable`](warpvet_host::Memory::Pageable).
    pub fn check(&self, host: &mut Host<Site>, log: &mut Log) -> Range<u64> {
        let mut quiet = 0..0;
        match self {
            Notice::Touch(touch) => quiet = touch.check(host),
            Notice::Free(addresses) => host.free_lent(|| Site::here(false), addresses.clone()),
            // Work that failed, or was not done, leaves its results unwritten.
            Notice::Fault(fault) if fault.kind == Kind::Uninitialized && log.is_troubled() => {}
            Notice::Fault(fault) => log.fault(None, fault),
        }
        host.take_faults().iter().for_each(|fault| log.fault(None, fault));
        quiet
    }
}

impl Touch {
    fn check(&self, host: &mut Host<Site>) -> Range<u64> {
        let Range { start, end } = self.addresses;
        let effect = if self.writes { Effect::Write } else { Effect::Read };
        let around = start >> COARSE << COARSE..end.saturating_add(1 << COARSE);
        let mut at = start;
        loop {
            let quiet = host.quiet_around(at, effect, around.clone());
            match quiet.end {
                until if until >= end => return quiet,
                until if until > at => at = until,
                _ => break,
            }
        }
        // A program that polls has its own way to wait, which the model cannot follow.
        if self.is_poll {
            host.order.wait_device(None);
        }
        // What the program did not allocate itself may be only a part of its own object.
        let lent = host.allocation(at).map(|found| found.0).filter(|it| !it.is_owned);
        let end = lent.map_or(end, |lent| end.min(lent.addresses().end));
        host.host_access(&Site::here(false), Access::all(at, end - at, effect));
        0..0
    }
}
