//! What executing one arbitrary thread records for the checks to be decided from.

use std::rc::Rc;

use cranelift_entity::EntitySet;
use warpvet_ir::finding::Method;
use warpvet_ir::{AtomicOp, Atomicity, Block, Check, Inst, ObjectId, Queue, Scope, Type};

use crate::floats::record::Event;
use crate::inputs::Inputs;
use crate::path::{Path, Paths, Step};
use crate::term::{Atom, Cond, Poly, Range, Shape, Subst, Terms};
use crate::threads::order::phases::Phases;
use crate::threads::stragglers::Stragglers;

/// A check that holds if `claim` does on `path`.
pub struct Obligation {
    pub check: Check,
    pub path: Path,
    pub claim: Cond,
    pub proved: Option<Method>,
    /// Whether it rests on a size that nothing states, so that no proof is worth trying.
    pub hopeless: bool,
}

/// What a barrier can order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ordering {
    Shared,
    Global,
    /// All memory, among the lanes of a warp.
    Warp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Mark {
    Start,
    /// An index into [`Trace::meetings`].
    Barrier(usize),
    /// Whatever it was at the top of this iteration of an unfinished loop.
    Header(usize),
}

/// One possibility for the last barrier that a thread has passed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LastBarrier {
    pub mark: Mark,
    /// The iterations of the loops around it.
    pub counters: Vec<Poly>,
    /// Holds if this is the one.
    pub when: Cond,
}

impl LastBarrier {
    pub fn substitute(&self, terms: &mut Terms, subst: &mut Subst) -> LastBarrier {
        let counters = self.counters.iter().map(|counter| subst.poly(terms, counter)).collect();
        LastBarrier { mark: self.mark, counters, when: subst.cond(terms, self.when) }
    }
}

/// Two threads' accesses are concurrent only if they have passed the same barrier last.
pub type Interval = Rc<Vec<LastBarrier>>;

/// Counts that order asynchronous copies.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Clock {
    /// The barriers passed that order shared memory, and global memory.
    pub barriers: [Poly; 2],
    pub committed: Poly,
    /// The groups known to be complete now, and at the last barrier.
    pub completed: Poly,
    pub published: Poly,
}

#[derive(Clone)]
pub struct Access {
    pub inst: Inst,
    pub path: Path,
    /// The summarised loops around it, outermost first.
    pub loops: Vec<usize>,
    pub intervals: [Interval; 3],
    pub clock: Clock,
    pub object: ObjectId,
    pub offset: Poly,
    /// The offset before it wraps at 64 bits.
    pub raw_offset: Poly,
    pub bytes: Poly,
    pub reads: bool,
    pub writes: bool,
    pub atomic: Option<Scope>,
    pub asynchronous: bool,
    /// Whether it is asynchronous, and ends with a phase of an mbarrier.
    pub signalled: bool,
    /// For shared memory that is reached through the cluster, the rank of its block.
    pub owner: Option<Poly>,
    /// What a plain store writes.
    pub value: Option<Poly>,
    /// Whether that is the very number that its bits stand for, by [`Sign`](warpvet_ir::Sign).
    pub fits: [bool; 2],
    /// The bits of the lane on which that does not depend.
    pub butterfly: u32,
    pub stored: Stored,
    /// If it writes a value that the object held plus something, the range of that.
    pub added: Option<Range>,
    /// Whether the same thread is known to have written what it reads.
    pub forwarded: bool,
    /// Whether it reads below a [cursor](crate::cursors) of its array.
    pub is_listed: bool,
    /// Whether execution took it to read the object's first contents, though a store may precede it.
    pub presumed_first: bool,
}

impl Access {
    /// Whether it has the form of the atomics that an mbarrier is made of.
    pub fn is_mbarrier(&self) -> bool {
        self.atomic == Some(Scope::Cluster) && self.bytes.as_constant() == Some(8)
    }

    /// The bytes that it can touch at most.
    pub fn extent(&self, terms: &Terms) -> Range {
        terms.range(&self.offset) + Range::new(0, terms.range(&self.bytes).hi - 1)
    }
}

/// What a write adds to the values that its object can hold.
#[derive(Clone, PartialEq, Eq)]
pub enum Stored {
    Unknown,
    Zeros,
    /// A value that was loaded from the same object.
    Moved,
    Number(Poly, Range),
}

/// Where a warp operation's mask comes from.
#[derive(Clone)]
pub enum Mask {
    Value(Poly),
    /// The lanes of `among` that were on `path` with `vote` true, and with this thread's `key`.
    Ballot {
        value: Poly,
        key: Poly,
        path: Path,
        vote: Cond,
        among: Rc<Mask>,
    },
    /// Some of the lanes that were on `path` together.
    Active {
        value: Poly,
        path: Path,
    },
}

impl Mask {
    pub fn value(&self) -> &Poly {
        match self {
            Mask::Value(value) | Mask::Ballot { value, .. } | Mask::Active { value, .. } => value,
        }
    }
}

/// A barrier, or with a mask a warp operation.
pub struct Meeting {
    pub inst: Inst,
    pub path: Path,
    pub mask: Option<Rc<Mask>>,
}

/// An atomic access to an integer.
pub struct Exchange {
    pub access: usize,
    /// `None` for a load or a store.
    pub op: Option<AtomicOp>,
    pub atomicity: Atomicity,
    pub ty: Type,
    /// As unsigned numbers.
    pub operands: Vec<Poly>,
    /// The value read, if it matters: a function of the thread, its block and the iterations.
    pub result: Option<Atom>,
    /// For an addition, variables that lie below its result and above its sum.
    pub limits: Option<[Atom; 2]>,
}

/// Who waits together at a [`Gathering`].
pub enum Group {
    Lanes(Poly),
    Named {
        id: Poly,
        threads: Poly,
        waits: bool,
    },
    /// The two halves of a cluster's barrier.
    ClusterArrival {
        releases: bool,
    },
    Cluster,
    Grid,
}

/// An operation on an mbarrier.
pub struct Signal {
    pub inst: Inst,
    pub path: Path,
    pub loops: Vec<usize>,
    /// The number of accesses up to its end.
    pub accesses: usize,
    /// The last barrier of its warp.
    pub interval: Interval,
    /// Its [`flat_place`].
    pub place: Poly,
    pub deed: Deed,
}

pub enum Deed {
    Init {
        arrivals: Poly,
    },
    Arrive {
        arrivals: Poly,
        bytes: Poly,
        state: Poly,
    },
    /// The accesses with these numbers complete on it.
    Copy {
        accesses: std::ops::Range<usize>,
        bytes: Poly,
    },
    PassParity(Poly),
    PassState(Poly),
    /// Anything else, or any of those without its usual memory order.
    Other,
}

/// One number for a place in any shared object.
pub fn flat_place(object: ObjectId, offset: &Poly) -> Poly {
    offset + (i128::from(object.as_u32()) << 64)
}

/// A barrier for other threads than a whole block or a whole warp.
pub struct Gathering {
    pub inst: Inst,
    pub path: Path,
    pub loops: Vec<usize>,
    /// The number of accesses before it.
    pub accesses: usize,
    pub group: Group,
}

/// A loop that was executed once, for an arbitrary iteration.
pub struct Loop {
    /// Counts iterations from 0.
    pub counter: Atom,
    pub header: Path,
    /// The path of a thread that goes round again, if any can.
    pub back: Option<Path>,
    /// When a thread at the header goes round again.
    pub repeats: Cond,
    /// The iteration in which a thread leaves.
    pub last: Option<Poly>,
    /// Those with no closed form, if the kernel has an `ensures`.
    pub variables: Vec<Variable>,
    /// The first values of those that count up by one, likewise.
    pub origins: Vec<Poly>,
}

/// A loop's variable as a number: at first, at the header, and when the thread goes round again.
pub struct Variable {
    pub ty: warpvet_ir::Type,
    pub first: Poly,
    pub value: Poly,
    pub next: Poly,
}

/// A use of the value that a read gave, if `when` holds on `path`.
pub struct Use {
    pub access: usize,
    pub path: Path,
    pub when: Cond,
}

/// An integer that could not be shown to fit its type.
pub struct Wrap {
    pub path: Path,
    pub value: Poly,
    pub window: Range,
    pub wrapped: Poly,
}

/// A private object that is declared again, after this many accesses and within these loops.
pub struct Forgetting {
    pub object: ObjectId,
    pub accesses: usize,
    pub loops: Vec<usize>,
}

/// A check that cannot be decided, and why.
pub struct Obstacle {
    pub check: Check,
    pub reason: &'static str,
}

pub struct Trace {
    pub inputs: Inputs,
    pub paths: Paths,
    pub loops: Vec<Loop>,
    pub obligations: Vec<Obligation>,
    pub accesses: Vec<Access>,
    pub meetings: Vec<Meeting>,
    pub exchanges: Vec<Exchange>,
    pub gatherings: Vec<Gathering>,
    pub signals: Vec<Signal>,
    /// What the signals amount to, if they are understood.
    pub phases: Phases,
    /// Objects that a background copy of this queue uses until some time that is not known.
    pub untimed: Vec<(ObjectId, Queue)>,
    pub uses: Vec<Use>,
    pub wraps: Vec<Wrap>,
    pub obstacles: Vec<Obstacle>,
    pub forgotten: Vec<Forgetting>,
    /// Accesses through pointers whose objects are not known, and whether each writes.
    pub strays: Vec<(Inst, bool)>,
    /// Barriers that wait for a number of threads, which those that have exited do not make up.
    pub counted_barriers: Vec<Inst>,
    /// Instructions that were reached and are not understood.
    pub unknown: Vec<Inst>,
    /// The `assume`s that were reached.
    pub assumed: Vec<Inst>,
    /// Whether some `assume` says different things of different blocks.
    pub assumes_of_blocks: bool,
    /// An `assume` that every thread comes to, and that none satisfies.
    pub contradiction: Option<Inst>,
    /// Where some threads of a block may turn to exit, while others go on to a barrier.
    pub side_exits: Vec<Block>,
    /// What an earlier execution has shown of those threads.
    pub stragglers: Stragglers,
    /// Whether some loop that was summarised has few enough iterations to be unrolled.
    pub could_unroll: bool,
    /// Where values come from, if floats are checked.
    pub events: Vec<Event>,
    /// The blocks that some thread may reach.
    pub reached: EntitySet<Block>,
    /// Whether a value that matters was loaded from memory that the kernel itself fills.
    pub could_track_contents: bool,
    /// Loads that were taken to give a value that some store wrote.
    pub presumed_written: EntitySet<Inst>,
}

/// The lengths of a trace's lists.
pub struct Checkpoint([usize; 10]);

impl Trace {
    pub fn new(inputs: Inputs, paths: Paths) -> Self {
        let (
            loops,
            obligations,
            accesses,
            meetings,
            uses,
            wraps,
            obstacles,
            forgotten,
            unknown,
            assumed,
        ) = Default::default();
        let (strays, counted_barriers) = Default::default();
        Trace {
            inputs,
            paths,
            exchanges: Vec::new(),
            gatherings: Vec::new(),
            signals: Vec::new(),
            phases: Phases::default(),
            untimed: Vec::new(),
            strays,
            counted_barriers,
            loops,
            obligations,
            accesses,
            meetings,
            uses,
            wraps,
            obstacles,
            forgotten,
            unknown,
            assumed,
            assumes_of_blocks: false,
            contradiction: None,
            side_exits: Vec::new(),
            stragglers: Stragglers::default(),
            could_unroll: false,
            events: vec![Event::LAUNCH],
            reached: EntitySet::new(),
            could_track_contents: false,
            presumed_written: EntitySet::new(),
        }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint([
            self.obligations.len(),
            self.accesses.len(),
            self.meetings.len(),
            self.uses.len(),
            self.wraps.len(),
            self.obstacles.len(),
            self.forgotten.len(),
            self.unknown.len(),
            self.gatherings.len(),
            self.events.len(),
        ])
    }

    pub fn roll_back(&mut self, Checkpoint(lengths): Checkpoint) {
        self.obligations.truncate(lengths[0]);
        self.accesses.truncate(lengths[1]);
        self.exchanges.retain(|exchange| exchange.access < lengths[1]);
        self.signals.retain(|signal| signal.accesses <= lengths[1]);
        self.gatherings.truncate(lengths[8]);
        self.meetings.truncate(lengths[2]);
        self.uses.truncate(lengths[3]);
        self.wraps.truncate(lengths[4]);
        self.obstacles.truncate(lengths[5]);
        self.forgotten.truncate(lengths[6]);
        self.unknown.truncate(lengths[7]);
        self.events.truncate(lengths[9]);
    }

    /// A condition under which a thread that came to `start` certainly goes on along `path`.
    pub fn certainly_follows(&self, terms: &mut Terms, path: Path, start: Path) -> Cond {
        let steps = self.paths.since(path, start);
        let step = |terms: &mut Terms, step: &Step| {
            step.repeats.map_or(step.control, |index| self.loops[index].reaches_iteration(terms))
        };
        let parts: Vec<Cond> = steps.iter().map(|each| step(terms, each)).collect();
        terms.all(parts)
    }

    /// As [`Trace::certainly_follows`], for a thread of the same block as one that is on `path`,
    /// in the same iterations.
    pub fn neighbour_follows(
        &self,
        terms: &mut Terms,
        path: Path,
        start: Path,
        neighbour: &mut Subst,
    ) -> Cond {
        let mut parts = Vec::new();
        for step in self.paths.since(path, start) {
            let decides = step.repeats.map_or(step.control, |index| self.loops[index].repeats);
            if terms.cond_depends_on(decides, &self.inputs.thread_vars) {
                let own = step
                    .repeats
                    .map_or(step.control, |index| self.loops[index].reaches_iteration(terms));
                parts.push(neighbour.cond(terms, own));
            }
        }
        terms.all(parts)
    }
}

impl Loop {
    /// A condition under which a thread that enters the loop gets to iteration `counter`. If what
    /// makes it repeat is convex in the counter, it is enough to test the first time and the last.
    pub fn reaches_iteration(&self, terms: &mut Terms) -> Cond {
        let counter = Poly::from(self.counter);
        let first = terms.zero(counter.clone());
        let is_convex = |terms: &Terms, cond: Cond| match &**terms.shape(cond) {
            _ if !terms.cond_depends_on(cond, &[self.counter]) => true,
            Shape::AtLeastZero(poly) => {
                poly.linear_in(self.counter).is_some_and(|(weight, rest)| {
                    !terms.depends_on(&weight, &[self.counter])
                        && !terms.depends_on(&rest, &[self.counter])
                })
            }
            _ => false,
        };
        if !terms.conjuncts(self.repeats).into_iter().all(|cond| is_convex(terms, cond)) {
            return first;
        }
        let ends = [Poly::ZERO, counter - 1]
            .map(|iteration| terms.cond_at(self.repeats, self.counter, iteration));
        let both = terms.all(ends);
        terms.or(first, both)
    }
}
