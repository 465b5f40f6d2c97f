//! The blocks that a program which `run` has built gets from `malloc` and `new`, so that a copy
//! cannot leave one or outlive it.
//!
//! Only the program's own code is seen to allocate, but every `free` in the process comes here.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, OnceLock, PoisonError};

use warpvet_host::Fault;
use warpvet_ir::Kind;

use super::{Notice, tell};
use crate::stack::Site;

/// Freed blocks are held back until there are more of them, or more bytes, than this.
const QUARANTINE: (usize, u64) = (16 << 10, 64 << 20);
/// Finding a stack can be slow, so it is done for this many calls, and not for tiny blocks.
const MAX_SITES: u32 = 20_000;
const TINY: u64 = 64;
const SLOTS: usize = 1 << 16;

#[derive(Clone, Copy)]
struct Block {
    bytes: u64,
    /// Whether the device gave it, so that it is not the C library's to free.
    is_foreign: bool,
    made: Site,
    freed: Option<Site>,
}

struct Heap {
    blocks: BTreeMap<u64, Block>,
    /// From the oldest. Nothing else can be given their addresses.
    held: VecDeque<u64>,
    held_bytes: u64,
}

static HEAP: Mutex<Heap> =
    Mutex::new(Heap { blocks: BTreeMap::new(), held: VecDeque::new(), held_bytes: 0 });
/// How many blocks have an address of each hash, so that most other frees take no lock.
static COUNTS: [AtomicU32; SLOTS] = [const { AtomicU32::new(0) }; SLOTS];
static REAL_FREE: OnceLock<extern "C" fn(u64)> = OnceLock::new();
static IS_ON: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// What is freed meanwhile is the table's own memory.
    static IS_LOCKED: Cell<bool> = const { Cell::new(false) };
}

/// Whether `run` has built this program.
pub fn is_watched() -> bool {
    IS_ON.load(Relaxed)
}

fn with<T>(work: impl FnOnce(&mut Heap) -> T) -> Option<T> {
    if !is_watched() || IS_LOCKED.replace(true) {
        return None;
    }
    let result = work(&mut HEAP.lock().unwrap_or_else(PoisonError::into_inner));
    IS_LOCKED.set(false);
    Some(result)
}

fn count(address: u64) -> &'static AtomicU32 {
    &COUNTS[(address >> 4 ^ address >> 20) as usize % SLOTS]
}

fn site_for(bytes: u64) -> Site {
    static FOUND: AtomicU32 = AtomicU32::new(0);
    let is_worthwhile = bytes >= TINY && FOUND.load(Relaxed) < MAX_SITES;
    FOUND.fetch_add(is_worthwhile.into(), Relaxed);
    if is_worthwhile { Site::here(false) } else { Site::unknown() }
}

impl Heap {
    fn insert(&mut self, address: u64, block: Block) {
        count(address).fetch_add(self.blocks.insert(address, block).is_none().into(), Relaxed);
    }

    fn remove(&mut self, address: u64) -> Option<Block> {
        self.blocks.remove(&address).inspect(|_| _ = count(address).fetch_sub(1, Relaxed))
    }

    fn hold(&mut self, address: u64, block: Block) {
        self.insert(address, block);
        self.held.push_back(address);
        self.held_bytes += block.bytes;
        while (self.held.len() > QUARANTINE.0 || self.held_bytes > QUARANTINE.1)
            && let Some(oldest) = self.held.pop_front()
        {
            self.held_bytes -= self.remove(oldest).map_or(0, |block| block.bytes);
            REAL_FREE.get().inspect(|free| free(oldest));
        }
    }
}

impl Block {
    fn fault(&self, kind: Kind, site: &Site, message: String) -> Fault<Site> {
        let calls = [(Some(self.made), "allocated here"), (self.freed, "freed here")];
        let calls = calls.into_iter().filter_map(|(call, note)| Some((call?, note)));
        let related = calls.filter(|(call, _)| *call != Site::unknown()).collect();
        Fault { related, ..Fault::new(kind, site, message) }
    }
}

/// The device has given the program this address, until it is [forgotten](forget).
pub fn add_foreign(address: u64, made: Site) {
    let block = Block { bytes: 0, is_foreign: true, made, freed: None };
    add(address, block);
}

fn add(address: u64, block: Block) {
    with(|heap| heap.insert(address, block));
}

pub fn forget(address: u64) {
    with(|heap| heap.remove(address));
}

/// The fault in using `addresses` by a `pointer` into a block. `deed` starts its message.
pub fn check(site: &Site, deed: &str, pointer: u64, addresses: Range<u64>) -> Option<Fault<Site>> {
    let (start, block) =
        with(|heap| heap.blocks.range(..=pointer).next_back().map(|(&at, &it)| (at, it)))??;
    let (kind, when) = match block.freed {
        _ if pointer - start >= block.bytes => return None,
        _ if addresses.end - start > block.bytes => (Kind::OutOfBounds, ""),
        Some(_) => (Kind::UseAfterFree, " after it was freed"),
        None => return None,
    };
    let (offsets, size) = (addresses.start - start..addresses.end - start, block.bytes);
    let message = format!("{deed} bytes {offsets:?} of a host allocation of {size} bytes{when}");
    Some(block.fault(kind, site, message))
}

#[unsafe(no_mangle)]
extern "C" fn warpvet_heap_start(real_free: extern "C" fn(u64)) {
    // A thread that held the lock is not in the child.
    extern "C" fn in_child() {
        IS_ON.fetch_and(HEAP.try_lock().is_ok(), Relaxed);
    }
    if REAL_FREE.set(real_free).is_ok() {
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        IS_ON.store(true, Relaxed);
    }
}

#[unsafe(no_mangle)]
extern "C" fn warpvet_heap_allocated(address: u64, bytes: u64) {
    let block = Block { bytes, is_foreign: false, made: site_for(bytes), freed: None };
    add(address, block);
}

/// The program frees `address`, or lets `realloc` move it. Says whether the C library is to be told.
#[unsafe(no_mangle)]
extern "C" fn warpvet_heap_release(address: u64, is_moved: bool) -> bool {
    if count(address).load(Relaxed) == 0 {
        return true;
    }
    let Some(Some(block)) = with(|heap| heap.blocks.get(&address).copied()) else { return true };
    if block.is_foreign || block.freed.is_some() {
        let what = match block.is_foreign {
            true => "memory that the device allocated as if it were the C library's",
            false => "a host allocation again",
        };
        let message = format!("the program frees {what}");
        tell(&Notice::Fault(block.fault(Kind::InvalidFree, &Site::here(false), message)));
        return false;
    }
    tell(&Notice::Free(address..address + block.bytes));
    if is_moved {
        forget(address);
    } else {
        let freed = Block { freed: Some(site_for(block.bytes)), ..block };
        with(|heap| heap.hold(address, freed));
    }
    is_moved
}
