//! The program's own memory that the device uses: the storage of `CL_MEM_USE_HOST_PTR` buffers,
//! and the host's end of each copy.
//!
//! The host model wants allocations that do not overlap, and the program may lend ranges that do.
//! Those are merged into one, whose history starts again.

use std::collections::BTreeMap;
use std::ops::Range;

use warpvet_host::{Allocation, Memory};

use super::Platform;

/// By address: where each range ends, and how many buffers lie in it.
#[derive(Default)]
pub struct Lent(BTreeMap<u64, (u64, usize)>);

impl Platform {
    /// Makes sure that one allocation holds `addresses`, in which `buffers` more buffers now lie.
    pub fn borrow(&mut self, addresses: Range<u64>, buffers: usize) {
        let Range { mut start, mut end } = addresses;
        let around = self.lent.0.range_mut(..=start).next_back().filter(|it| it.1.0 >= end);
        if let Some((_, (_, users))) = around.filter(|it| it.1.1 > 0 || buffers == 0) {
            *users += buffers;
            return;
        }
        let mut users = buffers;
        while let Some((&first, &(last, own))) = self.lent.0.range(..addresses.end).next_back()
            && last > addresses.start
        {
            self.lent.0.remove(&first);
            self.simulate(|device, call| device.disown(call, first));
            if own > 0 {
                (start, end, users) = (start.min(first), end.max(last), users + own);
            }
        }
        self.lent.0.insert(start, (end, users));
        let memory = if users > 0 { Memory::Pinned } else { Memory::Pageable };
        let allocation = Allocation {
            address: start,
            bytes: end - start,
            memory,
            is_written: true,
            is_owned: false,
        };
        // SAFETY: kernels reach it only through buffers, whose memory the program must keep.
        self.simulate(|device, call| unsafe { device.adopt(call, allocation) });
    }

    /// A buffer that starts at `address` is destroyed.
    pub fn give_back(&mut self, address: u64) {
        let Some((&start, (_, users))) = self.lent.0.range_mut(..=address).next_back() else {
            return;
        };
        *users -= 1;
        if *users == 0 {
            self.lent.0.remove(&start);
            self.simulate(|device, call| device.disown(call, start));
        }
    }

    /// The device has been given these addresses, so the program has freed whatever was there.
    pub fn reclaim(&mut self, addresses: Range<u64>) {
        while let Some((&first, &(last, _))) = self.lent.0.range(..addresses.end).next_back()
            && last > addresses.start
        {
            self.lent.0.remove(&first);
        }
    }

    /// Whether `address` is in memory that the device allocated, and has perhaps freed.
    pub fn is_device_memory(&self, address: u64) -> bool {
        self.host.allocation(address).is_some_and(|(allocation, _)| allocation.is_owned)
    }
}
