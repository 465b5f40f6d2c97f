//! Where objects lie, what they hold, and who has touched them.

mod clock;
mod contents;
mod history;
mod in_place;
mod layout;
mod screen;
mod spread;
mod store;

use std::ops::Range;

pub use clock::Clock;
pub use contents::Contents;
pub use history::{Accessor, BLOCK_START, Conflict, IN_FLIGHT, LONG_AGO, Started, Touch};
pub use layout::{Layout, Placed, Watch, Window};
pub use screen::{Screen, Visit};
pub use spread::Spread;
pub use store::{Flat, Store};

/// The numbers that are in both ranges.
pub fn overlap(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// The bits of a value that is `width` bytes wide, for a width from 1 to 8.
#[inline]
pub fn width_mask(width: u64) -> u64 {
    u64::MAX >> (64 - 8 * width)
}
