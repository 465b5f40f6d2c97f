//! A fault that a run observed.

use warpvet_ir::diagram::Diagram;
use warpvet_ir::finding::{Finding, Position, Related, Verdict};
use warpvet_ir::{Check, Inst, Kernel, Kind, Loc, ObjectId};

/// A thread of a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Thread {
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

impl Thread {
    /// How many threads on each side of a faulty one its diagram shows.
    const NEIGHBOURS: u32 = 2;

    /// It and its neighbours along x, some of which may not exist.
    pub(crate) fn neighbourhood(self) -> impl Iterator<Item = Thread> {
        let [x, y, z] = self.thread;
        let range = x.saturating_sub(Self::NEIGHBOURS)..=x.saturating_add(Self::NEIGHBOURS);
        range.map(move |x| Thread { thread: [x, y, z], ..self })
    }

    pub(crate) fn is_near(self, other: Thread) -> bool {
        self.neighbourhood().any(|neighbour| neighbour == other)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: Kind,
    /// The instruction whose check failed. A fault of the launch itself has none.
    pub inst: Option<Inst>,
    /// The other access of a race, the other barrier, or the use of an unset value unless that
    /// is a branch.
    pub other: Option<Inst>,
    pub message: String,
    pub loc: Loc,
    /// The other end, and what happens there.
    pub related: Option<(Loc, String)>,
    /// The threads that the message names.
    pub threads: Vec<Thread>,
    pub help: Option<String>,
    pub diagram: Option<Diagram>,
    /// The object whose end an access passes, so that a longer one would do.
    pub overruns: Option<ObjectId>,
    /// How often it happened.
    pub count: u64,
    /// In a live launch, the address of an access that is in no region, and not null.
    pub stray: Option<u64>,
    /// The object of a race or an overrun, by its place in the layout, and the offset in it.
    pub(crate) cell: Option<(usize, i64)>,
}

impl Fault {
    /// A fault that belongs to no instruction.
    pub(crate) fn of_launch(kind: Kind, loc: Loc, message: String) -> Self {
        Fault {
            kind,
            inst: None,
            other: None,
            message,
            loc,
            related: None,
            threads: Vec::new(),
            help: None,
            diagram: None,
            overruns: None,
            count: 1,
            stray: None,
            cell: None,
        }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Fault { help: Some(help.into()), ..self }
    }

    /// Whether this shows that `check` can fail. A race or a divergence breaks both its ends.
    pub fn breaks(&self, check: Check) -> bool {
        self.kind == check.kind
            && (self.inst == Some(check.inst)
                || is_mutual(self.kind) && self.other == Some(check.inst))
    }

    /// The fault as a `failed` finding, with no witness yet.
    pub fn finding(&self, kernel: &Kernel) -> Finding {
        let sources = &kernel.sources;
        let mut finding =
            Finding::new(sources, self.loc, self.kind, Verdict::Failed, self.message.clone());
        if let Some((loc, note)) = &self.related {
            let position = Position::of(sources, sources.user_frame(*loc));
            finding.related.insert(0, Related { position, note: note.clone() });
        }
        finding.help = self.help.clone();
        finding.diagram = self.diagram.clone();
        finding
    }
}

/// Whether the two ends of a fault of this kind are equally to blame.
pub(crate) fn is_mutual(kind: Kind) -> bool {
    matches!(kind, Kind::DataRace | Kind::SameValueRace | Kind::BarrierDivergence)
}
