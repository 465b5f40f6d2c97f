//! What a run gives back.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use warpvet_ir::finding::Finding;
use warpvet_ir::launch::Launch;
use warpvet_ir::{Check, Inst, Kernel, Loc, ObjectId};

use crate::memory::{Contents, overlap};
use crate::{Fault, Thread};

#[derive(Debug, Default)]
pub struct Outcome {
    /// In the order found, one for each kind and pair of instructions.
    pub faults: Vec<Fault>,
    /// An `assume` that was false. The launch is then outside the contract, and has no faults.
    pub excluded_by: Option<Inst>,
    /// Why some of the launch did not run. The faults are still true.
    pub interrupted: Option<SimError>,
    /// Whether a thread stopped before its end. That is no fault when its check is waived or off,
    /// or when it needed a value from a block that was left out.
    pub is_cut_short: bool,
    /// The first assertion or trap that ended a thread.
    pub aborted_by: Option<Inst>,
    /// The least [`distance`](warpvet_ir::eval::distance) to a fault of the check in
    /// [`Options::measure`](crate::Options::measure): 0 if it failed, and none if it never ran.
    pub distance: Option<u64>,
    pub steps: u64,
    /// What a live launch has printed.
    pub printed: Vec<u8>,
    pub trace: Vec<Event>,
    pub memory: FinalMemory,
    /// What each instruction touched of global and constant memory, if that was asked for.
    pub touches: Vec<Touched>,
}

/// Bytes that one instruction read, or wrote, all of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touched {
    pub inst: Inst,
    pub object: ObjectId,
    pub writes: bool,
    pub bytes: Range<u64>,
}

impl Outcome {
    /// The fault that breaks `check`, if any.
    pub fn fault_of(&self, check: Check) -> Option<&Fault> {
        self.faults.iter().find(|fault| fault.breaks(check))
    }

    /// One finding for each kind and pair of places, which inlining and unrolling may have turned
    /// into many instructions.
    pub fn findings(&self, kernel: &Kernel) -> Vec<Finding> {
        let mut seen = BTreeSet::new();
        let findings = self.faults.iter().map(|fault| fault.finding(kernel));
        let is_new = |finding: &Finding| {
            let others = finding.related.iter().map(|related| related.position.clone());
            let places: BTreeSet<_> = others.chain([finding.position.clone()]).collect();
            seen.insert((finding.kind, places))
        };
        findings.filter(is_new).collect()
    }
}

/// A reason why the simulator cannot say whether a launch has faults.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SimError {
    #[error("the launch does not fit the kernel: {0}")]
    BadLaunch(String),
    #[error("the simulator stopped at its limit of {0} steps")]
    Steps(u64),
    #[error("the simulator stopped at its limit of {0} bytes of memory")]
    Memory(u64),
    #[error("the simulator ran out of time")]
    Deadline,
    #[error("the simulator cannot run {what}")]
    Unknown { inst: Inst, what: String },
    #[error(
        "cannot tell whether `{clause}` holds: it reads outside a buffer, divides by zero or is too large to evaluate"
    )]
    Undecided { clause: String },
    #[error("no thread can go on")]
    Stuck,
}

/// Something that a traced thread did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub thread: Thread,
    pub loc: Loc,
    pub kind: EventKind,
    /// A sentence, such as "thread 3 reads 1.5 from x[3]".
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// The thread comes to another line of the user's source.
    Line,
    Access,
    /// A barrier, a fence or a warp operation.
    Sync,
    Fault,
}

/// Global memory as the kernel left it.
#[derive(Debug, Default)]
pub struct FinalMemory {
    /// The pages that the kernel touched, by their offsets.
    pub(crate) pages: BTreeMap<ObjectId, Vec<(u64, Vec<u8>)>>,
}

impl FinalMemory {
    /// These bytes of a buffer, given the launch that was run. Unwritten bytes are zero.
    pub fn read(&self, launch: &Launch, object: ObjectId, range: Range<u64>) -> Vec<u8> {
        let mut bytes = vec![0; range.end.saturating_sub(range.start) as usize];
        if let Some(buffer) = launch.buffers.get(&object) {
            Contents::new(&buffer.runs).copy_to(range.start, &mut bytes);
        }
        for (start, page) in self.pages.get(&object).into_iter().flatten() {
            for offset in overlap(&range, &(*start..start + page.len() as u64)) {
                bytes[(offset - range.start) as usize] = page[(offset - start) as usize];
            }
        }
        bytes
    }
}
