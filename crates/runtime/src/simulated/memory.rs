//! The device's memory.

use std::collections::VecDeque;
use std::ops::Range;

use memmap2::{Advice, MmapOptions, MmapRaw, UncheckedAdvice};
use rustc_hash::FxHashMap;
use warpvet_host::{Allocation, Memory, NULL_PAGE, Queue, Side, Span, Transfer};
use warpvet_ir::{Kind, Object};
use warpvet_sim::live::{Start, blank};

use super::{Call, ModuleId, Simulated};
use crate::host_access::blanks::{self, Cause};
use crate::host_access::heap;

/// Unused addresses on each side of an allocation, so that a pointer which strays a little names no
/// other. It is a multiple of any size of page.
const GAP: u64 = 64 << 10;
const HUGE_PAGE: u64 = 2 << 20;
/// Freed addresses are not used again until there are more mappings or bytes of them than this.
const QUARANTINE: (usize, usize) = (8192, 256 << 30);
/// Filling a larger allocation with blanks would cost memory that the program may never use.
const MAX_BLANK: u64 = 256 << 20;

#[derive(Default)]
pub struct Mappings {
    live: FxHashMap<u64, MmapRaw>,
    freed: VecDeque<MmapRaw>,
    freed_bytes: usize,
}

impl Mappings {
    fn create(&mut self, bytes: u64) -> Option<u64> {
        let length = (bytes < Object::MAX_BYTES).then(|| bytes + 2 * GAP)?;
        let map = MmapRaw::from(MmapOptions::new().len(length as usize).map_anon().ok()?);
        if bytes >= 2 * HUGE_PAGE {
            map.advise(Advice::HugePage).ok();
        }
        let address = map.as_ptr() as u64 + GAP;
        self.live.insert(address, map);
        Some(address)
    }

    /// Gives back the pages at once, and later the addresses, which `forget` is then told.
    fn destroy(&mut self, address: u64, mut forget: impl FnMut(Range<u64>)) {
        let Some(map) = self.live.remove(&address) else { return };
        // SAFETY: nothing of ours refers to the contents.
        unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) }.ok();
        self.freed_bytes += map.len();
        self.freed.push_back(map);
        while (self.freed.len() > QUARANTINE.0 || self.freed_bytes > QUARANTINE.1)
            && let Some(oldest) = self.freed.pop_front()
        {
            self.freed_bytes -= oldest.len();
            heap::forget(oldest.as_ptr() as u64 + GAP);
            forget(oldest.as_ptr() as u64..oldest.as_ptr() as u64 + oldest.len() as u64);
        }
    }
}

impl Simulated {
    /// Memory at a multiple of the page size, or `None` if there is no room. What the host can write
    /// starts unwritten only if it can be [blank].
    pub fn allocate(
        &mut self,
        call: &mut Call,
        bytes: u64,
        memory: Memory,
        queue: Option<Queue>,
    ) -> Option<u64> {
        let address = self.mappings.create(bytes)?;
        let is_written = memory != Memory::Device;
        self.add(call, Allocation { address, bytes, memory, is_written, is_owned: true }, queue);
        heap::add_foreign(address, call.site);
        if is_written && bytes <= MAX_BLANK && self.leaves_blanks() {
            // SAFETY: it is one of `mappings`.
            unsafe {
                blank::fill(address..address + bytes);
                self.regions.insert(address..address + bytes, Start::Blank);
            }
            blanks::note(address..address + bytes, Cause::Harmless);
        }
        Some(address)
    }

    /// A blank would change a program's results unless its reads are seen.
    fn leaves_blanks(&self) -> bool {
        heap::is_watched() && self.settings.enabled().contains(Kind::Uninitialized)
    }

    /// Lets kernels use memory of the program's own. It replaces whatever it overlaps.
    ///
    /// # Safety
    /// The memory can be read and written until it is [freed](Self::free) or
    /// [disowned](Self::disown).
    pub unsafe fn adopt(&mut self, call: &mut Call, allocation: Allocation) {
        self.add(call, allocation, None);
    }

    fn add(&mut self, call: &mut Call, allocation: Allocation, queue: Option<Queue>) {
        if allocation.memory.is_usable_on(Side::Device) {
            let start = if allocation.is_written { Start::Written } else { Start::Unwritten };
            // SAFETY: it is one of `mappings`, or the caller of `adopt` vouches for it.
            unsafe { self.regions.insert(allocation.addresses(), start) };
        }
        call.host.allocate(&call.site, allocation, queue);
    }

    /// Takes back adopted memory, with no check. Its addresses are ordinary host memory again.
    pub fn disown(&mut self, call: &mut Call, address: u64) {
        self.regions.remove(address);
        call.host.forget(address..address + 1);
    }

    /// As [`Host::free`](warpvet_host::Host::free). Says whether the address could be freed.
    pub fn free(
        &mut self,
        call: &mut Call,
        address: u64,
        memory: Memory,
        queue: Option<Queue>,
    ) -> bool {
        let is_live = |call: &Call| call.host.allocation(address).is_some_and(|found| found.1);
        let was_live = is_live(call);
        call.host.free(&call.site, address, memory, queue);
        call.log_faults(None);
        let is_freed = was_live && !is_live(call);
        if is_freed {
            self.regions.remove(address);
            self.mappings.destroy(address, |addresses| call.host.forget(addresses));
        }
        is_freed || address == 0
    }

    /// The address of a module's variable. The first call makes it, with `initial` and then zeros.
    /// A kernel that is loaded before that call makes it with zeros alone.
    pub fn variable(
        &mut self,
        call: &mut Call,
        name: (ModuleId, &str),
        size: (u64, Memory),
        initial: &[u8],
    ) -> Option<u64> {
        if let Some(&known) = self.variables.get(&(name.0, name.1.to_owned())) {
            return Some(known);
        }
        let address = self.mappings.create(size.0)?;
        // SAFETY: the mapping is new, and has that many bytes.
        Some(unsafe { self.variable_at(call, name, size, initial, address) })
    }

    /// Makes a module's variable at `address`.
    ///
    /// # Safety
    /// The bytes there can be read and written for as long as the module is used.
    pub unsafe fn variable_at(
        &mut self,
        call: &mut Call,
        (module, symbol): (ModuleId, &str),
        (bytes, memory): (u64, Memory),
        initial: &[u8],
        address: u64,
    ) -> u64 {
        unsafe { (address as *mut u8).copy_from(initial.as_ptr(), initial.len().min(bytes as _)) };
        let allocation = Allocation { address, bytes, memory, is_written: true, is_owned: false };
        self.add(call, allocation, None);
        self.variables.insert((module, symbol.to_owned()), address);
        address
    }

    /// Makes `addresses` unwritten, if they are a whole allocation.
    pub fn discard(&mut self, addresses: Range<u64>) {
        if self.regions.around(addresses.start).as_ref() == Some(&addresses) {
            // SAFETY: it replaces a region of the same addresses.
            unsafe { self.regions.insert(addresses, Start::Unwritten) };
        }
    }

    /// The host is about to write some of a [discarded](Self::discard) allocation in place.
    pub fn hand_over(&mut self, address: u64) {
        if self.regions.start_of(address) == Some(Start::Unwritten) {
            self.regions.mark_all_written(address);
        }
    }

    /// Work that was not done might have written the allocation at `address`.
    pub fn assume_written(&mut self, address: u64) {
        self.regions.mark_all_written(address);
    }

    /// Whether a span lies inside a live allocation, or else in the host's own memory.
    fn is_sound(call: &mut Call, span: &Span, deed: &str) -> bool {
        let Some(addresses) = span.addresses() else { return true };
        let is_inside = match call.host.allocation(span.pointer) {
            Some((allocation, is_live)) => is_live && addresses.end <= allocation.addresses().end,
            None => span.pointer >= NULL_PAGE && span.side != Some(Side::Device),
        };
        is_inside && call.fits_heap(span, deed)
    }

    /// Moves the bytes, and with them whether they are written. Both spans have one shape. If
    /// either leaves its allocation, nothing moves and the result is false.
    ///
    /// # Safety
    /// A span that is in no allocation is memory of the program's.
    pub unsafe fn copy(&mut self, call: &mut Call, queue: Queue, transfer: Transfer) -> bool {
        let Transfer { to, from, .. } = &transfer;
        let is_sound = Self::is_sound(call, to, "the copy writes")
            && Self::is_sound(call, from, "the copy reads");
        call.host.copy(&call.site, queue, transfer);
        call.log_faults(None);
        if !is_sound {
            // One fault gives one finding, not another where these bytes are read or freed.
            self.regions.mark_all_written(to.pointer);
            [to, from].into_iter().for_each(|span| call.host.settle(span.pointer));
        } else if to.addresses().is_some() && to != from {
            let bytes = to.bytes.min(from.bytes);
            for (to, from) in to.row_starts().zip(from.row_starts()) {
                unsafe { self.copy_row(call, to, from..from + bytes) };
            }
        }
        is_sound
    }

    unsafe fn copy_row(&mut self, call: &Call, to: u64, from: Range<u64>) {
        let (bytes, target) = (from.end - from.start, self.regions.start_of(to));
        let mut gaps = match self.regions.start_of(from.start) {
            Some(_) => self.regions.unwritten(from.clone()),
            None => blanks::find(from.clone()).unwrap_or_default().0,
        };
        let moved = |address: u64| address - from.start + to;
        gaps.iter_mut().for_each(|gap| *gap = moved(gap.start)..moved(gap.end));
        unsafe { std::ptr::copy(from.start as *const u8, to as *mut u8, bytes as usize) };
        self.regions.mark_written(to..to + bytes);
        let leaves_blanks = matches!(target, None | Some(Start::Blank)) && self.leaves_blanks();
        for gap in &gaps {
            self.regions.mark_unwritten(gap.clone());
            unsafe { (gap.start as *mut u8).write_bytes(0, (gap.end - gap.start) as usize) };
            if leaves_blanks {
                unsafe { blank::fill(gap.clone()) };
            }
        }
        if let Some((first, last)) = gaps.first().zip(gaps.last()).filter(|_| leaves_blanks) {
            let is_padding = gaps.len() > 1 && gaps.iter().any(|gap| gap.end - gap.start < 16);
            let cause = if is_padding { Cause::Harmless } else { Cause::Copy(call.site) };
            blanks::note(first.start..last.end, cause);
        }
    }

    /// Repeats `pattern` along each row. As [`Self::copy`] otherwise.
    ///
    /// # Safety
    /// A span that is in no allocation is memory of the program's.
    pub unsafe fn fill(&mut self, call: &mut Call, queue: Queue, to: Span, pattern: &[u8]) -> bool {
        let is_sound = Self::is_sound(call, &to, "the fill writes");
        call.host.fill(&call.site, queue, to);
        call.log_faults(None);
        if !is_sound {
            self.regions.mark_all_written(to.pointer);
        } else if to.addresses().is_some() && !pattern.is_empty() {
            for start in to.row_starts() {
                let row =
                    unsafe { std::slice::from_raw_parts_mut(start as *mut u8, to.bytes as _) };
                repeat(row, pattern);
                self.regions.mark_written(start..start + to.bytes);
            }
        }
        is_sound
    }
}

/// Fills `row` by doubling what it has.
fn repeat(row: &mut [u8], pattern: &[u8]) {
    let mut done = pattern.len().min(row.len());
    row[..done].copy_from_slice(&pattern[..done]);
    while done < row.len() {
        let more = done.min(row.len() - done);
        row.copy_within(..more, done);
        done += more;
    }
}
