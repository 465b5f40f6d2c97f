//! Checks the bytes that a launch, a copy or the host touches.

use std::ops::Range;

use warpvet_ir::Kind;

use crate::history::Touch;
use crate::memory::{Record, find};
use crate::order::Epoch;
use crate::{Allocation, Fault, Host, Queue, Side};

/// Addresses below this are a null pointer plus an offset.
pub const NULL_PAGE: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// A read whose value is only passed on, or whose use is checked elsewhere.
    Read,
    /// A read whose value matters, so the bytes must have been written.
    Use,
    Write,
    /// A read and a write that other atomics do not conflict with.
    Atomic,
}

impl Effect {
    pub fn writes(self) -> bool {
        matches!(self, Effect::Write | Effect::Atomic)
    }

    pub(crate) fn conflicts_with(self, other: Effect) -> bool {
        (self.writes() || other.writes()) && (self, other) != (Effect::Atomic, Effect::Atomic)
    }

    fn verb(self) -> &'static str {
        if self.writes() { "writes" } else { "reads" }
    }
}

/// How much of its range an access is known to touch. It touches nothing outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    All,
    /// At least one byte.
    Some,
    /// Perhaps none.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// The pointer that the program gave, which chooses the allocation.
    pub pointer: u64,
    /// Counted from `pointer`.
    pub bytes: Range<i64>,
    pub effect: Effect,
    pub coverage: Coverage,
}

impl Access {
    /// Every one of the first `bytes` bytes at `pointer`.
    pub fn all(pointer: u64, bytes: u64, effect: Effect) -> Self {
        let bytes = 0..i64::try_from(bytes).unwrap_or(i64::MAX);
        Access { pointer, bytes, effect, coverage: Coverage::All }
    }

    pub(crate) fn addresses(&self) -> Range<u64> {
        let address = |offset| self.pointer.saturating_add_signed(offset);
        address(self.bytes.start)..address(self.bytes.end)
    }

    /// Its bytes, counted from `base`.
    fn offsets(&self, base: u64) -> Range<i128> {
        let start = i128::from(self.pointer) - i128::from(base);
        start + i128::from(self.bytes.start)..start + i128::from(self.bytes.end)
    }

    /// The part of it that is in `record`.
    pub(crate) fn within<S>(&self, record: &Record<S>) -> Touch {
        let offsets = self.offsets(record.allocation.address);
        let clamp = |offset: i128| offset.clamp(0, record.allocation.bytes.into()) as u64;
        let bytes = clamp(offsets.start)..clamp(offsets.end);
        let is_cut = offsets != (bytes.start.into()..bytes.end.into());
        let is_lost = is_cut && self.coverage == Coverage::Some;
        let coverage = if is_lost { Coverage::Unknown } else { self.coverage };
        Touch { bytes, effect: self.effect, coverage }
    }
}

/// Who makes an access.
pub(crate) struct Actor<'a, S> {
    pub site: &'a S,
    /// As the subject of a message.
    pub name: &'static str,
    /// None for the host itself.
    pub epoch: Option<Epoch>,
}

impl<S: Clone> Host<S> {
    /// A kernel that makes `accesses`, in no known order.
    pub fn launch(&mut self, site: &S, queue: Queue, accesses: &[Access]) {
        let actor = Actor { site, name: "the kernel", epoch: Some(self.order.issue(queue)) };
        self.perform(&actor, Side::Device, accesses);
        accesses.iter().for_each(|access| self.buffers.write(site, access));
    }

    /// Host code that runs as the next work in `queue`.
    pub fn run_task(&mut self, site: &S, queue: Queue, accesses: &[Access]) {
        let actor = Actor { site, name: "the host task", epoch: Some(self.order.issue(queue)) };
        self.perform(&actor, Side::Host, accesses);
    }

    /// The host's own load or store.
    pub fn host_access(&mut self, site: &S, access: Access) {
        self.perform(&Actor { site, name: "the host", epoch: None }, Side::Host, &[access]);
    }

    /// The addresses within `limits` and around `address` where the host's own `effect` would be
    /// no fault. There are none if it might be one at `address`.
    pub fn quiet_around(&self, address: u64, effect: Effect, limits: Range<u64>) -> Range<u64> {
        let limits =
            if effect.writes() { limits } else { self.buffers.fresh_around(address, limits) };
        if limits.is_empty() {
            return limits;
        }
        let next = self.allocations.range(address.saturating_add(1)..).next();
        let end = next.map_or(u64::MAX, |(&start, _)| start).min(limits.end);
        let Some((&base, record)) = self.allocations.range(..=address).next_back() else {
            return limits.start..end;
        };
        let Allocation { bytes, memory, is_owned, .. } = record.allocation;
        // Other memory can follow what the program did not allocate itself.
        let after = base.saturating_add(bytes).saturating_add(is_owned.into());
        if address >= after {
            return after.max(limits.start)..end;
        }
        let is_ready = record.made.is_none_or(|made| self.order.is_done(made));
        if !is_ready || record.freed_at.is_some() || !memory.is_usable_on(Side::Host) {
            return address..address;
        }
        let own = limits.start.saturating_sub(base)..(end - base).min(bytes);
        let quiet = record.history.quiet_around(&self.order, address - base, effect, own);
        base + quiet.start..base + quiet.end
    }

    fn perform(&mut self, actor: &Actor<S>, side: Side, accesses: &[Access]) {
        // Plain writes go first, since a kernel may read what it has itself written.
        for effects in [&[Effect::Write][..], &[Effect::Read, Effect::Use], &[Effect::Atomic]] {
            for (index, access) in accesses.iter().enumerate() {
                if effects.contains(&access.effect) {
                    let stale = || self.buffers.stale_read(actor.site, access);
                    let fault = (side == Side::Host).then(stale).flatten();
                    let fault = fault.or_else(|| self.check_pointer(actor, Some(side), access));
                    let fault = fault.or(self.touch(actor, access));
                    self.faults.extend(fault.map(|fault| Fault { access: Some(index), ..fault }));
                }
            }
        }
    }

    /// Checks that `access` stays inside a live allocation that `side` can use.
    pub(crate) fn check_pointer(
        &self,
        actor: &Actor<S>,
        side: Option<Side>,
        access: &Access,
    ) -> Option<Fault<S>> {
        if access.bytes.is_empty() {
            return None;
        }
        let (Actor { site, name, .. }, verb) = (actor, access.effect.verb());
        let happens = access.coverage != Coverage::Unknown;
        let Some(record) = self.record(access.pointer) else {
            let (kind, what) = match access.pointer {
                ..NULL_PAGE => (Kind::OutOfBounds, "through a null pointer".to_owned()),
                _ if side != Some(Side::Device) => return None,
                pointer => {
                    (Kind::AddressSpace, format!("{pointer:#x}, which is not device memory"))
                }
            };
            let fault = Fault::new(kind, *site, format!("{name} {verb} {what}"));
            return Some(fault.certain_if(happens));
        };
        let offsets = access.offsets(record.allocation.address);
        let size = i128::from(record.allocation.bytes);
        let (kind, how, is_certain) = if record.freed_at.is_some() {
            (Kind::UseAfterFree, " after it was freed", happens)
        } else if side.is_some_and(|side| !record.allocation.memory.is_usable_on(side)) {
            let is_host = side == Some(Side::Host);
            let how = if is_host { " as host memory" } else { " as device memory" };
            (Kind::AddressSpace, how, happens)
        } else if offsets.start < 0 || offsets.end > size {
            let is_outside = offsets.start >= size || offsets.end <= 0;
            (Kind::OutOfBounds, "", access.coverage == Coverage::All || (happens && is_outside))
        } else {
            return None;
        };
        let message = format!("{name} {verb} bytes {offsets:?} of {}{how}", record.describe());
        Some(record.fault(kind, site, message).certain_if(is_certain))
    }

    /// Checks `access` against earlier ones, and remembers it.
    pub(crate) fn touch(&mut self, actor: &Actor<S>, access: &Access) -> Option<Fault<S>> {
        let record = find(&mut self.allocations, access.pointer)?;
        let touch = access.within(record);
        if touch.bytes.is_empty() || record.freed_at.is_some() {
            return None;
        }
        let queue = actor.epoch.map(|epoch| epoch.queue);
        let happens = touch.coverage != Coverage::Unknown;
        let fault = |kind, bytes: &Range<u64>, why: &str| {
            let (name, verb) = (actor.name, touch.effect.verb());
            let message = format!("{name} {verb} bytes {bytes:?} of {}{why}", record.describe());
            record.fault(kind, actor.site, message)
        };
        let is_early = record.made.is_some_and(|made| !self.order.precedes(made, queue));
        let early = is_early.then(|| {
            fault(Kind::MissingSync, &touch.bytes, ", and nothing waits for it to be allocated")
                .certain_if(happens)
        });
        let race = || {
            let (past, is_certain) = record.history.conflict(&self.order, queue, &touch)?;
            let (why, note) = match past.touch.effect.writes() {
                true => (", and nothing orders that with an earlier write", "written here"),
                false => (", and nothing orders that with an earlier read", "read here"),
            };
            let fault = fault(Kind::MissingSync, &past.touch.shared_with(&touch), why);
            Some(fault.with(&past.site, note).certain_if(is_certain))
        };
        let unset = || {
            let is_used = matches!(touch.effect, Effect::Use | Effect::Atomic);
            let gap = record.unwritten.overlapping(&touch.bytes).next().filter(|_| is_used)?;
            let gap = gap.start.max(touch.bytes.start)..gap.end.min(touch.bytes.end);
            let is_certain = touch.coverage == Coverage::All || (happens && gap == touch.bytes);
            Some(fault(Kind::Uninitialized, &gap, ", which nothing wrote").certain_if(is_certain))
        };
        let found = early.or_else(race).or_else(unset);
        if touch.effect.writes() && !record.unwritten.is_empty() {
            record.unwritten.remove(touch.bytes.clone());
        }
        if let Some(epoch) = actor.epoch {
            record.history.add(&self.order, epoch, touch, actor.site);
        }
        found
    }
}
