//! What the executor records of the flow of values, in the order in which it ran them.
//!
//! An unrolled loop leaves events for every iteration, and a summarised one for an arbitrary one.

use std::ops::Range;

use smallvec::SmallVec;
use warpvet_ir::{Inst, Value};

use crate::path::{Path, Paths};
use crate::term::{Cond, Poly};

pub type EventId = usize;

/// The event that stands for the whole launch, as a loop around everything.
pub const LAUNCH: EventId = 0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Source {
    #[default]
    Unknown,
    /// A constant or a parameter.
    Leaf(Value),
    Event(EventId),
}

pub struct Event {
    pub what: What,
    pub path: Path,
    /// The innermost [`What::Loop`] around it.
    pub scope: EventId,
}

impl Event {
    pub const LAUNCH: Event =
        Event { what: What::Loop { index: usize::MAX, end: 0 }, path: Paths::ROOT, scope: LAUNCH };

    pub fn executed(&self) -> Option<&Executed> {
        if let What::Executed(executed) = &self.what { Some(executed) } else { None }
    }
}

pub enum What {
    Executed(Executed),
    /// One of several values, each with a condition that holds when it is the one.
    Choice(Vec<(Cond, Source)>),
    /// The trace's loop number `index`. The events before `end`, once that is not 0, are in it.
    Loop {
        index: usize,
        end: EventId,
    },
    /// A parameter of a loop's header.
    Carried {
        entry: Source,
        back: Option<Source>,
    },
    /// A value of a loop's last iteration.
    Last(Source),
}

pub struct Executed {
    pub inst: Inst,
    pub args: SmallVec<[Source; 3]>,
    /// The result of a comparison, or the condition of a select.
    pub cond: Cond,
    /// The executor's name for the result.
    pub poly: Option<Poly>,
    /// The integer that is converted, or the lane that a shuffle reads.
    pub number: Option<Poly>,
    /// Indexes into the trace's accesses.
    pub accesses: Range<usize>,
}
