//! The device's memory.

use std::collections::VecDeque;
use std::ops::Range;

use memmap2::{Advice, MmapOptions, MmapRaw, UncheckedAdvice};
use rustc_hash::FxHashMap;
use warpvet_host::{Allocation, Memory, Queue, Side, Span, Transfer};
use warpvet_ir::Object;

use super::{Call, ModuleId, Simulated};

/// Unused addresses on each side of an allocation, so that a pointer which strays a little names no
/// other. It is a multiple of any size of page.
const GAP: u64 = 64 << 10;
const HUGE_PAGE: u64 = 2 << 20;
/// Freed addresses are not used again until there are more mappings or bytes of them than this.
const QUARANTINE: (usize, usize) = (8192, 256 << 30);
/// No process has memory below this.
const NULL_PAGE: u64 = 4096;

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
            forget(oldest.as_ptr() as u64..oldest.as_ptr() as u64 + oldest.len() as u64);
        }
    }
}

/// The address of each row of a span.
fn rows(span: &Span) -> impl Iterator<Item = u64> + use<> {
    let starts = |(count, pitch): (u64, u64)| (0..count).map(move |index| index * pitch);
    let Span { pointer, offset, rows, layers, .. } = *span;
    starts(layers)
        .flat_map(move |layer| starts(rows).map(move |row| pointer + offset + layer + row))
}

impl Simulated {
    /// Zeroed memory at a multiple of the page size, or `None` if there is no room. Only
    /// [`Memory::Device`] starts unwritten, since the host's own stores are not seen.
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
        Some(address)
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
            // SAFETY: it is one of `mappings`, or the caller of `adopt` vouches for it.
            unsafe { self.regions.insert(allocation.addresses(), allocation.is_written) };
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

    /// The host may have written these addresses, as through a mapping.
    pub fn assume_written(&mut self, addresses: Range<u64>) {
        self.regions.mark_written(addresses);
    }

    /// Whether a span lies inside a live allocation, or else is the host's own memory.
    fn is_sound(&self, call: &Call, span: &Span) -> bool {
        let Some(addresses) = span.addresses() else { return true };
        match call.host.allocation(span.pointer) {
            Some((allocation, is_live)) => is_live && addresses.end <= allocation.addresses().end,
            None => span.pointer >= NULL_PAGE && span.side != Some(Side::Device),
        }
    }

    /// Moves the bytes, and with them whether they are written. Both spans have one shape. If
    /// either leaves its allocation, nothing moves and the result is false.
    ///
    /// # Safety
    /// A span that is in no allocation is memory of the program's.
    pub unsafe fn copy(&mut self, call: &mut Call, queue: Queue, transfer: Transfer) -> bool {
        let Transfer { to, from, .. } = &transfer;
        let is_sound = self.is_sound(call, to) && self.is_sound(call, from);
        call.host.copy(&call.site, queue, transfer);
        call.log_faults(None);
        if !is_sound {
            // One fault gives one finding, not another where these bytes are read.
            self.regions.mark_all_written(to.pointer);
        } else if to.addresses().is_some() {
            let bytes = to.bytes.min(from.bytes);
            for (to, from) in rows(to).zip(rows(from)) {
                unsafe { std::ptr::copy(from as *const u8, to as *mut u8, bytes as usize) };
                self.regions.copy_written(to, from..from + bytes);
            }
        }
        is_sound
    }

    /// Repeats `pattern` along each row. As [`Self::copy`] otherwise.
    ///
    /// # Safety
    /// A span that is in no allocation is memory of the program's.
    pub unsafe fn fill(&mut self, call: &mut Call, queue: Queue, to: Span, pattern: &[u8]) -> bool {
        let is_sound = self.is_sound(call, &to);
        call.host.fill(&call.site, queue, to);
        call.log_faults(None);
        if !is_sound {
            self.regions.mark_all_written(to.pointer);
        } else if to.addresses().is_some() && !pattern.is_empty() {
            for start in rows(&to) {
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
