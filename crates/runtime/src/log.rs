//! Writes each new thing to the journal once, and counts it after that.

use std::io;

use rustc_hash::{FxHashMap, FxHashSet};
use warpvet_host::Fault;
use warpvet_ir::{Kind, Kinds};
use warpvet_journal::{self as journal, Counter, Entry, Outcome, Settings, Writer};

use crate::stack::Site;

pub struct Log {
    pub writer: Writer,
    enabled: Kinds,
    launches: FxHashMap<(String, Outcome), Counter>,
    faults: FxHashMap<(Kind, Site, Option<String>), Counter>,
    gaps: FxHashSet<(Option<String>, String)>,
    pub has_kernel_fault: bool,
}

/// With no journal, a run would seem clean. So this stops the checks and says why.
fn written<T>(result: io::Result<T>) -> T {
    result.unwrap_or_else(|error| panic!("cannot write the journal: {error}"))
}

impl Log {
    pub fn create(settings: &Settings) -> io::Result<Log> {
        Ok(Log {
            writer: Writer::create(settings)?,
            enabled: settings.enabled(),
            launches: Default::default(),
            faults: Default::default(),
            gaps: Default::default(),
            has_kernel_fault: false,
        })
    }

    /// Whether anything so far was faulty or left unchecked.
    pub fn is_troubled(&self) -> bool {
        let is_unchecked = |(_, outcome): &(_, Outcome)| matches!(outcome, Outcome::Unchecked(_));
        self.has_kernel_fault
            || !self.faults.is_empty()
            || !self.gaps.is_empty()
            || self.launches.keys().any(is_unchecked)
    }

    pub fn append(&mut self, entry: &Entry) {
        written(self.writer.append(entry));
    }

    /// Appends the entry that `describe` makes for a new counter.
    pub fn counted(&mut self, describe: impl FnOnce(journal::Place) -> Entry) -> Counter {
        written(self.writer.counted(describe))
    }

    pub fn launches(&mut self, kernel: &str, outcome: Outcome) -> Counter {
        let counter = self.launches.entry((kernel.into(), outcome));
        *counter.or_insert_with_key(|key| {
            let (kernel, outcome) = key.clone();
            written(self.writer.counted(|count| Entry::Launches { kernel, outcome, count }))
        })
    }

    pub fn fault(&mut self, kernel: Option<&str>, fault: &Fault<Site>) {
        if !self.enabled.contains(fault.kind) {
            return;
        }
        if !fault.is_certain {
            let reason = "the bytes that it touches are not known well enough to rule it out";
            return self.gap(kernel, &format!("{}: {reason}", fault.kind));
        }
        let counter = self.faults.entry((fault.kind, fault.site, kernel.map(Into::into)));
        let counter = counter.or_insert_with_key(|(_, site, kernel)| {
            let (fault, kernel, stack) = (describe(fault), kernel.clone(), site.frames());
            written(self.writer.counted(|count| Entry::Fault { fault, kernel, stack, count }))
        });
        counter.add_one();
    }

    pub fn gap(&mut self, kernel: Option<&str>, reason: &str) {
        let (kernel, reason) = (kernel.map(String::from), reason.to_owned());
        if self.gaps.insert((kernel.clone(), reason.clone())) {
            self.append(&Entry::Gap { kernel, reason });
        }
    }
}

pub fn describe(fault: &Fault<Site>) -> journal::Fault {
    let related = fault.related.iter().map(|&(site, note)| (site.frames(), note.into()));
    journal::Fault { kind: fault.kind, message: fault.message.clone(), related: related.collect() }
}
