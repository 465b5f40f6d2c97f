//! The faults of a run, each kept once and counted, and what its traced threads did.

use rustc_hash::{FxHashMap, FxHashSet};
use warpvet_ir::{FileId, Inst, Kind};

use super::floats::Read;
use crate::fault::is_mutual;
use crate::{Event, Fault, Thread};

#[derive(Default)]
pub struct Log {
    pub faults: Vec<Fault>,
    /// How often each has happened.
    seen: FxHashMap<(Kind, Inst, Option<Inst>), u64>,
    /// The float faults whose result has not been used yet, by position.
    pub pending: FxHashMap<(Inst, Thread), Vec<usize>>,
    pub trace: Vec<Event>,
    pub reads: Vec<Read>,
    pub attempts: Vec<super::cells::Attempt>,
    /// The line that each traced thread is on.
    pub lines: FxHashMap<Thread, (FileId, u32)>,
}

fn identity(kind: Kind, inst: Inst, other: Option<Inst>) -> (Kind, Inst, Option<Inst>) {
    match other {
        Some(other) if is_mutual(kind) => (kind, inst.min(other), Some(inst.max(other))),
        _ => (kind, inst, None),
    }
}

/// Drops the faults that a data race explains: the read that came before its write, and the racing
/// stores that happened to agree.
fn drop_explained(faults: &mut Vec<Fault>) {
    let races = faults.iter().filter(|fault| fault.kind == Kind::DataRace);
    let pairs: FxHashSet<_> =
        races.flat_map(|race| [(race.inst, race.other), (race.other, race.inst)]).collect();
    let racers: FxHashSet<_> = pairs.iter().map(|&(inst, _)| inst).collect();
    faults.retain(|fault| match fault.kind {
        Kind::Uninitialized => !racers.contains(&fault.inst),
        Kind::SameValueRace => !pairs.contains(&(fault.inst, fault.other)),
        _ => true,
    });
}

/// Adds the races that another run of the same launch has found in other memory.
pub fn add_races(faults: &mut Vec<Fault>, others: Vec<Fault>) {
    let key = |fault: &Fault| fault.inst.map(|inst| identity(fault.kind, inst, fault.other));
    let is_race = |fault: &Fault| matches!(fault.kind, Kind::DataRace | Kind::SameValueRace);
    for race in others.into_iter().filter(is_race) {
        match faults.iter_mut().find(|known| key(known) == key(&race)) {
            Some(known) => known.count += race.count,
            None => faults.push(race),
        }
    }
    drop_explained(faults);
}

impl Log {
    pub fn has_faults(&self) -> bool {
        !self.faults.is_empty()
    }

    pub fn footprint(&self) -> u64 {
        (self.trace.len() + self.reads.len() + self.attempts.len()) as u64 * 128
    }

    /// Counts a fault that has happened `times` more, and gives its total.
    pub fn count(&mut self, kind: Kind, inst: Inst, other: Option<Inst>, times: u64) -> u64 {
        let count = self.seen.entry(identity(kind, inst, other)).or_default();
        *count += times;
        *count
    }

    pub fn is_new(&mut self, kind: Kind, inst: Inst, other: Option<Inst>) -> bool {
        self.count(kind, inst, other, 1) == 1
    }

    /// `is_followed` says whether every use of a result ran.
    pub fn finish(mut self, is_followed: impl Fn(Inst) -> bool) -> (Vec<Fault>, Vec<Event>) {
        // Another fault's garbage could have hidden the result.
        if let [only] = &mut self.faults[..]
            && only.inst.is_some_and(|inst| {
                self.pending.keys().any(|key| key.0 == inst) && is_followed(inst)
            })
        {
            only.message += "; it reaches no output";
        }
        drop_explained(&mut self.faults);
        for fault in &mut self.faults {
            let key = fault.inst.map(|inst| identity(fault.kind, inst, fault.other));
            fault.count = key.and_then(|key| self.seen.get(&key)).map_or(1, |&count| count);
        }
        (self.faults, self.trace)
    }
}
