//! Finds the pointers among a launch's parameters, and the object that each may not leave.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use warpvet_guard::{Buffer, Source};
use warpvet_host::Fault;
use warpvet_ir::Kind;

use super::Watch;
use crate::loader;
use crate::stack::Site;

/// No allocation lies outside, so other values are numbers. So are pointers into the first 4 GiB
/// of the host, which too many sizes would be taken for.
const ADDRESSES: Range<u64> = 1 << 32..1 << 48;
const MAX_NUMBERS: usize = 4096;

#[derive(Default)]
pub struct Tensors {
    pub is_in_use: bool,
    /// The blocks that PyTorch has given out, by address.
    live: BTreeMap<u64, Tensor>,
    /// Values that were no pointers at some version of the heap. Asking takes a system call.
    numbers: (u64, FxHashSet<u64>),
}

#[derive(Clone, Copy)]
pub struct Tensor {
    pub bytes: u64,
    /// Of its block, which may be larger.
    room: u64,
    /// A `c10::ScalarType`.
    pub scalar_type: Option<u16>,
}

impl Tensors {
    pub fn at(&self, pointer: u64) -> Option<(u64, Tensor)> {
        let (&start, &tensor) = self.live.range(..=pointer).next_back()?;
        (pointer - start < tensor.room).then_some((start, tensor))
    }

    pub fn bounds(&self, pointer: u64) -> Option<Range<u64>> {
        self.at(pointer).map(|(start, tensor)| start..(start + tensor.bytes).max(pointer))
    }
}

#[derive(Default)]
pub struct Pointers {
    pub buffers: SmallVec<[Buffer; 8]>,
    /// Those that were given no bytes, by index, and what an access through each would be.
    pub dead: Vec<(usize, Fault<Site>)>,
    /// Whether one points to host memory, and the user allows that.
    pub reach_the_host: bool,
}

/// The offset and value of each word of `params` that could be an address.
pub fn candidates<'a>(
    layout: &'a [Range<u32>],
    params: &'a [u8],
) -> impl Iterator<Item = (u32, u64)> + 'a {
    let offsets = |place: &Range<u32>| place.start.next_multiple_of(8)..place.end.saturating_sub(7);
    let word = |at: u32| Some((at, u64::from_le_bytes(*params.get(at as usize..)?.first_chunk()?)));
    let words = layout.iter().flat_map(move |place| offsets(place).step_by(8)).filter_map(word);
    words.filter(|(_, word)| ADDRESSES.contains(word))
}

impl Watch {
    /// PyTorch gives out a block of `bytes`, or takes one back.
    pub fn pool_block(&mut self, address: u64, bytes: Option<u64>) {
        self.tensors.is_in_use = true;
        let Some(bytes) = bytes else {
            self.tensors.live.remove(&address);
            return;
        };
        self.tensors.live.insert(address, Tensor { bytes, room: bytes, scalar_type: None });
        // Its own kernels, which have no PTX, write its pools all the time.
        self.assume_written(address);
    }

    pub fn assume_written(&mut self, pointer: u64) {
        if let Some((allocation, _)) = self.host.allocation(pointer) {
            self.written.assume(allocation.address);
        }
    }

    /// The block at `address` holds a new tensor.
    pub fn tensor(&mut self, address: u64, bytes: u64, scalar_type: u16) {
        /// PyTorch splits off what is left of a block if it is more than this.
        const MOST_UNUSED: u64 = 21 << 20;
        if let Some(tensor) = self.tensors.live.get_mut(&address)
            && (tensor.room.saturating_sub(MOST_UNUSED).max(1)..=tensor.room).contains(&bytes)
        {
            (tensor.bytes, tensor.scalar_type) = (bytes, Some(scalar_type));
        }
    }

    /// `tensors` are the bounds that held when a graph's launch was captured, if this is one.
    pub(super) fn pointers(
        &mut self,
        site: Site,
        words: impl Iterator<Item = (u32, u64)>,
        tensors: Option<&[Range<u64>]>,
    ) -> Pointers {
        let (mut found, enabled) = (Pointers::default(), self.settings.enabled());
        for (offset, address) in words {
            let (version, numbers) = &self.tensors.numbers;
            if *version == self.heap.version && numbers.contains(&address) {
                continue;
            }
            let (source, index) = (Source::Param(offset), found.buffers.len());
            let mut buffer = Buffer { source, address, object: address..address, is_written: true };
            match self.resolve(address) {
                Some((freed, false)) if enabled.contains(Kind::UseAfterFree) => {
                    let message =
                        format!("in an allocation of {} bytes that was freed", freed.bytes);
                    let mut fault = Fault::new(Kind::UseAfterFree, &site, message);
                    if let Some((made, Some(freed))) = self.host.life(address) {
                        fault = fault.with(made, "allocated here").with(freed, "freed here");
                    }
                    found.dead.push((index, fault));
                }
                Some((allocation, _)) => {
                    let holds = |bounds: &&Range<u64>| bounds.contains(&address);
                    let tensor = match tensors {
                        Some(captured) => captured.iter().find(holds).cloned(),
                        None => self.tensors.bounds(address),
                    };
                    buffer.object = tensor.unwrap_or_else(|| allocation.addresses());
                    buffer.is_written = self.written.is_whole(allocation.address);
                }
                None if !loader::is_readable(address) => {
                    let (version, numbers) = &mut self.tensors.numbers;
                    if *version != self.heap.version || numbers.len() >= MAX_NUMBERS {
                        (*version, *numbers) = (self.heap.version, Default::default());
                    }
                    numbers.insert(address);
                    continue;
                }
                None if enabled.contains(Kind::AddressSpace) => {
                    let message = "in host memory that is neither pinned nor managed".into();
                    found.dead.push((index, Fault::new(Kind::AddressSpace, &site, message)));
                }
                None => {
                    found.reach_the_host = true;
                    continue;
                }
            }
            found.buffers.push(buffer);
        }
        found
    }
}
