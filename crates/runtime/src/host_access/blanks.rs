//! The host's reads of [blank] words: results that the device never wrote.

use std::ops::Range;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rangemap::RangeMap;
use warpvet_host::Fault;
use warpvet_ir::Kind;
use warpvet_sim::live::blank::{self, WORD};

use super::{Notice, tell};
use crate::stack::Site;

/// Why some memory may have blanks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The host may read them and not use them, to set a bit-field or to move a struct's padding.
    Harmless,
    Launch(Site),
    Copy(Site),
}

/// It may list memory that has since been freed, which then has no blanks.
fn causes() -> MutexGuard<'static, RangeMap<u64, Cause>> {
    static CAUSES: LazyLock<Mutex<RangeMap<u64, Cause>>> = LazyLock::new(Mutex::default);
    CAUSES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn note(addresses: Range<u64>, cause: Cause) {
    if !addresses.is_empty() {
        causes().insert(addresses, cause);
    }
}

/// The blanks among `addresses`, which can be read, with the cause of the first.
pub fn find(addresses: Range<u64>) -> Option<(Vec<Range<u64>>, Option<Cause>)> {
    let causes = causes();
    causes.first_range_value()?;
    let listed = causes.overlapping(&addresses).next().map(|(all, &cause)| (all.clone(), cause));
    // The rest of a listed range may be unmapped by now, but not the rest of a page.
    let pages = addresses.start & !0xfff..addresses.end.next_multiple_of(0x1000);
    let is_sure = |run: &Range<u64>| {
        let is_few = |(all, _): &(Range<u64>, _)| blank::are_few(all) && all.contains(&run.start);
        // SAFETY: those pages can be read.
        listed.as_ref().is_some_and(is_few) || unsafe { blank::has_company(run, &pages) }
    };
    // SAFETY: as above.
    let runs = Vec::from_iter(unsafe { blank::candidates(addresses.clone()) }.filter(is_sure));
    (!runs.is_empty()).then_some((runs, listed.map(|(_, cause)| cause)))
}

/// The host is about to read these bytes, which may be blank. It then finds zeros. If it `uses`
/// them, and does not only pass them on, that is a fault.
#[unsafe(no_mangle)]
extern "C" fn warpvet_host_blank(address: u64, bytes: u64, uses: bool) {
    let words = address / WORD * WORD..(address + bytes).next_multiple_of(WORD);
    let Some((runs, cause)) = find(words) else { return };
    // SAFETY: something has written the pattern there.
    runs.into_iter().for_each(|run| unsafe { blank::clear(run) });
    let (site, note) = match cause.filter(|_| uses) {
        Some(Cause::Launch(site)) => (site, "this launch leaves them unwritten"),
        Some(Cause::Copy(site)) => (site, "copied from the device here"),
        Some(Cause::Harmless) | None => return,
    };
    let message = "the host reads bytes that the device never wrote".into();
    let fault = Fault::new(Kind::Uninitialized, &Site::here(false), message);
    tell(&Notice::Fault(fault.with(&site, note)));
}
