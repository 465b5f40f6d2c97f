//! The accesses to one allocation that the host has not waited for.

use std::ops::Range;

use rangemap::RangeMap;

use crate::order::{Epoch, Order, Queue};
use crate::{Coverage, Effect};

/// An access, in bytes from the start of its allocation.
#[derive(Clone)]
pub(crate) struct Touch {
    pub bytes: Range<u64>,
    pub effect: Effect,
    pub coverage: Coverage,
}

#[derive(Clone)]
pub(crate) struct Past<S> {
    pub touch: Touch,
    pub site: S,
    tick: u64,
}

/// Neighbours in a map merge when they are equal, and sites need not be comparable.
impl<S> PartialEq for Past<S> {
    fn eq(&self, other: &Self) -> bool {
        self.tick == other.tick && self.touch.bytes == other.touch.bytes
    }
}

impl<S> Eq for Past<S> {}

/// One queue's latest access of one sort to each byte. Whatever comes after that access also comes
/// after the ones that it replaced.
struct Log<S> {
    latest: Epoch,
    sort: (Effect, Coverage),
    /// Kept out of the map, since a loop of launches replaces it at once.
    newest: Past<S>,
    older: RangeMap<u64, Past<S>>,
}

pub(crate) struct History<S>(Vec<Log<S>>);

impl<S: Clone> History<S> {
    pub fn new() -> Self {
        History(Vec::new())
    }

    pub fn add(&mut self, order: &Order, epoch: Epoch, touch: Touch, site: &S) {
        self.0.retain(|log| log.latest.queue == epoch.queue || !order.is_done(log.latest));
        let sort = (touch.effect, touch.coverage);
        let past = Past { touch, site: site.clone(), tick: epoch.tick };
        match self.0.iter_mut().find(|log| log.latest.queue == epoch.queue && log.sort == sort) {
            Some(log) => {
                let previous = std::mem::replace(&mut log.newest, past);
                if order.is_done(log.latest) {
                    log.older.clear();
                } else if previous.touch.bytes != log.newest.touch.bytes {
                    log.older.insert(previous.touch.bytes.clone(), previous);
                }
                log.latest = epoch;
            }
            None => self.0.push(Log { latest: epoch, sort, newest: past, older: RangeMap::new() }),
        }
    }

    /// The part of `limits` around `offset` that no unfinished access at odds with `effect` touches.
    pub fn quiet_around(
        &self,
        order: &Order,
        offset: u64,
        effect: Effect,
        limits: Range<u64>,
    ) -> Range<u64> {
        let logs = self.0.iter().filter(|log| log.sort.0.conflicts_with(effect));
        let mut quiet = limits.clone();
        for log in logs.filter(|log| !order.is_done(log.latest) && !limits.is_empty()) {
            let older = log.older.overlapping(&limits).map(|(_, past)| past);
            let pasts = [&log.newest].into_iter().chain(older);
            for past in pasts.filter(|past| !order.is_done(Epoch { tick: past.tick, ..log.latest }))
            {
                match past.touch.bytes {
                    Range { end, .. } if end <= offset => quiet.start = quiet.start.max(end),
                    Range { start, .. } => quiet.end = quiet.end.min(start),
                }
            }
        }
        if quiet.contains(&offset) { quiet } else { offset..offset }
    }

    /// An access that conflicts with `touch` and does not come before it, and whether the two
    /// surely share a byte. One that surely does is preferred.
    pub fn conflict(
        &self,
        order: &Order,
        queue: Option<Queue>,
        touch: &Touch,
    ) -> Option<(&Past<S>, bool)> {
        let mut lead = None;
        for log in &self.0 {
            if !log.sort.0.conflicts_with(touch.effect) || order.precedes(log.latest, queue) {
                continue;
            }
            let older = log.older.overlapping(&touch.bytes).map(|(_, past)| past);
            for past in [&log.newest].into_iter().chain(older) {
                let epoch = Epoch { tick: past.tick, ..log.latest };
                if past.touch.shared_with(touch).is_empty() || order.precedes(epoch, queue) {
                    continue;
                }
                if past.touch.surely_meets(touch) || touch.surely_meets(&past.touch) {
                    return Some((past, true));
                }
                lead = Some((past, false));
            }
        }
        lead
    }
}

impl Touch {
    pub fn shared_with(&self, other: &Touch) -> Range<u64> {
        self.bytes.start.max(other.bytes.start)..self.bytes.end.min(other.bytes.end)
    }

    /// Of two whose ranges overlap.
    fn surely_meets(&self, other: &Touch) -> bool {
        match (self.coverage, other.coverage) {
            (Coverage::All, Coverage::All) => true,
            (Coverage::All, Coverage::Some) => self.shared_with(other) == other.bytes,
            _ => false,
        }
    }
}
