//! Tells which words of the host's memory nothing has written.
//!
//! A library or the system can write there unseen, so no shadow would stay true. Instead such a word
//! holds a pattern, and is *blank* for as long as it does.

use std::ops::Range;

use crate::memory::overlap;

/// A NaN that no operation makes. `host_accesses.c` has it too.
const PATTERN: u32 = 0xffa5_c3e9;
pub const WORD: u64 = 4;
const NEARBY: u64 = 256;

/// The aligned words that lie wholly in `addresses`.
fn words(addresses: Range<u64>) -> impl Iterator<Item = *mut u32> {
    let numbers = addresses.start.div_ceil(WORD)..addresses.end / WORD;
    numbers.map(|number| (number * WORD) as *mut u32)
}

/// # Safety
/// The bytes can be written.
pub unsafe fn fill(addresses: Range<u64>) {
    words(addresses).for_each(|word| unsafe { word.write(PATTERN) });
}

/// Makes the blank words zeros, which is what a device most often leaves.
///
/// # Safety
/// The bytes can be written.
pub unsafe fn clear(addresses: Range<u64>) {
    unsafe { patterned(addresses).for_each(|word| word.write(0)) };
}

unsafe fn patterned(addresses: Range<u64>) -> impl Iterator<Item = *mut u32> {
    words(addresses).filter(|word| unsafe { word.read() } == PATTERN)
}

/// The stretches of `addresses` that hold the pattern. One is blank if it lies in a [few](are_few)
/// bytes that were filled, or [has company](has_company).
///
/// # Safety
/// The bytes can be read.
pub unsafe fn candidates(addresses: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let mut found = unsafe { patterned(addresses) }.map(|word| word as u64).peekable();
    std::iter::from_fn(move || {
        let start = found.next()?;
        let mut end = start + WORD;
        while found.next_if_eq(&end).is_some() {
            end += WORD;
        }
        Some(start..end)
    })
}

/// Whether the chance is negligible that data in so many bytes is the pattern.
pub fn are_few(addresses: &Range<u64>) -> bool {
    addresses.end - addresses.start <= 64 << 10
}

/// Whether the pattern is found twice near the start of `run`, which data is not by chance.
///
/// # Safety
/// The bytes of `within` can be read.
pub unsafe fn has_company(run: &Range<u64>, within: &Range<u64>) -> bool {
    let near = run.start.saturating_sub(NEARBY)..run.start + NEARBY;
    unsafe { patterned(overlap(&near, within)) }.nth(1).is_some()
}
