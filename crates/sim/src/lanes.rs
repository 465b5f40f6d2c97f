//! Sets of a warp's lanes, and the orders in which a schedule takes things.

use num_integer::Integer;
use warpvet_ir::WARP_SIZE;

pub const LANES: usize = WARP_SIZE as usize;

/// One bit for each lane.
pub type Mask = u32;

/// One value for each lane.
pub type Lanes = [u64; LANES];

/// The lanes of a mask, ascending.
#[inline(always)]
pub fn lanes(mask: Mask) -> EachLane {
    EachLane(mask)
}

#[derive(Clone)]
pub struct EachLane(Mask);

impl Iterator for EachLane {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let rest = self.0;
        self.0 &= rest.wrapping_sub(1);
        if rest == 0 { None } else { Some(first(rest)) }
    }
}

/// The lowest lane of a mask that is not empty.
#[inline]
pub fn first(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % LANES
}

/// The lanes of `mask` that pass `test`.
#[inline]
pub fn filter(mask: Mask, mut test: impl FnMut(usize) -> bool) -> Mask {
    lanes(mask).fold(0, |passed, lane| passed | Mask::from(test(lane)) << lane)
}

/// An order of `0..count` that takes no memory. Launch files record the schedule, so what a
/// number means must never change: 0 is ascending, 1 is descending, and the rest are scattered.
#[derive(Clone, Copy)]
pub struct Permutation {
    pub count: u64,
    start: u64,
    stride: u64,
}

impl Permutation {
    pub fn new(schedule: u64, count: u64) -> Self {
        let (start, stride) = match schedule {
            _ if count < 2 => (0, 1),
            0 => (0, 1),
            1 => (count - 1, count - 1),
            _ => {
                let stride = (scatter(!schedule) % count..).find(|stride| stride.gcd(&count) == 1);
                (scatter(schedule) % count, stride.unwrap_or(1))
            }
        };
        Permutation { count, start, stride }
    }

    pub fn iter(self) -> impl Iterator<Item = u64> {
        (0..self.count).scan(self.start, move |next, _| {
            let item = *next;
            *next += self.stride;
            if *next >= self.count {
                *next -= self.count;
            }
            Some(item)
        })
    }
}

/// SplitMix64's output function.
pub fn scatter(seed: u64) -> u64 {
    let z = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// The position of the `rank`th cell of a box, counting along x, then y, then z.
pub fn unrank(rank: u64, shape: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = shape.map(u64::from);
    [rank % x, rank / x % y, rank / x / y].map(|index| index as u32)
}

/// The position after `place`, in the order of [`unrank`].
#[inline]
pub fn successor([x, y, z]: [u32; 3], shape: [u32; 3]) -> [u32; 3] {
    match (x + 1 < shape[0], y + 1 < shape[1]) {
        (true, _) => [x + 1, y, z],
        (false, true) => [0, y + 1, z],
        (false, false) => [0, 0, z + 1],
    }
}

pub fn volume(shape: [u32; 3]) -> u64 {
    shape.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}
