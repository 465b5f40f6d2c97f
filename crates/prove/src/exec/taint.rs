//! Follows values that must not be used: unwritten ones, and those from absent lanes.

use std::rc::Rc;

use warpvet_ir::{Check, Inst, Kind, Value};

use super::Exec;
use super::value::Val;
use crate::path::Path;
use crate::term::{Cond, Terms};
use crate::trace::Use;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Unset,
    /// An index into the trace's accesses, which may read what nothing wrote.
    Load(usize),
    /// A shuffle from a lane that is absent.
    Absent(Inst),
    /// Whatever taints this parameter of the header of this unfinished loop.
    Carried {
        frame: usize,
        slot: usize,
    },
}

#[derive(Clone, Copy)]
pub struct Source {
    pub origin: Origin,
    /// The first read of a variable that it passed through.
    pub read: Option<Inst>,
    /// Holds if it taints the value.
    pub when: Cond,
}

#[derive(Clone, Default)]
pub struct Taint(Option<Rc<[Source]>>);

impl Taint {
    pub fn from(origin: Origin, when: Cond) -> Self {
        Taint::of(vec![Source { origin, read: None, when }])
    }

    pub fn of(mut sources: Vec<Source>) -> Self {
        sources.retain(|source| source.when != Cond::FALSE);
        Taint((!sources.is_empty()).then(|| sources.into()))
    }

    pub fn sources(&self) -> &[Source] {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn map_conditions(&self, mut change: impl FnMut(Cond) -> Cond) -> Taint {
        Taint::of(
            self.sources()
                .iter()
                .map(|&source| Source { when: change(source.when), ..source })
                .collect(),
        )
    }

    pub fn read_by(&self, inst: Inst) -> Taint {
        Taint::of(
            self.sources()
                .iter()
                .map(|&source| Source { read: source.read.or(Some(inst)), ..source })
                .collect(),
        )
    }

    pub fn union(&self, terms: &mut Terms, other: &Taint) -> Taint {
        if self.0.is_none() || other.0.is_none() {
            return Taint(self.0.clone().or(other.0.clone()));
        }
        let mut sources = self.sources().to_vec();
        for source in other.sources() {
            match sources
                .iter_mut()
                .find(|own| own.origin == source.origin && own.read == source.read)
            {
                Some(own) if terms.cond_depth(own.when) > 32 => own.when = Cond::TRUE,
                Some(own) => own.when = terms.or(own.when, source.when),
                None => sources.push(*source),
            }
        }
        Taint::of(sources)
    }

    pub fn choose(terms: &mut Terms, cond: Cond, then: &Taint, otherwise: &Taint) -> Taint {
        if let (Some(a), Some(b)) = (&then.0, &otherwise.0)
            && Rc::ptr_eq(a, b)
        {
            return then.clone();
        }
        let then = then.map_conditions(|when| terms.and(cond, when));
        otherwise.map_conditions(|when| terms.and(!cond, when)).union(terms, &then)
    }
}

impl Exec<'_> {
    pub(super) fn tracks_taint(&self) -> bool {
        !self.rehearsing
    }

    /// The value, for a use that must not be tainted.
    pub(super) fn used(&mut self, value: Value) -> Val {
        let val = self.get(value);
        for &source in val.taint.sources() {
            self.sink(source, self.state.path);
        }
        val
    }

    pub(super) fn sink(&mut self, source: Source, path: Path) {
        let check = match (source.origin, source.read) {
            _ if self.rehearsing => return,
            (Origin::Load(access), _) => {
                return self.trace.uses.push(Use { access, path, when: source.when });
            }
            (Origin::Carried { frame, .. }, _) => {
                return self.frames[frame].sinks.push((source, path));
            }
            (Origin::Absent(inst), _) => Check { inst, kind: Kind::WarpMask },
            (Origin::Unset, Some(inst)) => Check { inst, kind: Kind::Uninitialized },
            (Origin::Unset, None) => return,
        };
        if self.is_checked(check.inst, check.kind) {
            let here = std::mem::replace(&mut self.state.path, path);
            self.demand(check, !source.when);
            self.state.path = here;
        }
    }
}
