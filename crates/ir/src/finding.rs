//! What the engines conclude about a kernel, in the form that every report format reads.

use std::collections::BTreeMap;
use std::path::PathBuf;

use strum::Display;

use crate::launch::Launch;
use crate::{Kind, Kinds, Loc, Sources};

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Proved,
    Waived,
    Conditional,
    Unproved,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    /// Something in the kernel is not understood.
    None,
    Stone,
    Bronze,
    Silver,
    /// Silver, with `ensures` clauses that are all proved.
    Gold,
}

/// What proved a check, from the cheapest method to the dearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Method {
    Ranges,
    Algebra,
    Enumeration,
    Smt,
}

/// A place in a file. Column 0 is unknown.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position {
    pub file: PathBuf,
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub fn of(sources: &Sources, loc: Loc) -> Self {
        let location = &sources.locations[loc];
        Position {
            file: sources.files[location.file].path.clone(),
            line: location.line,
            column: location.column,
        }
    }
}

/// A place that helps to explain a finding: the other end of a race, or a call on the way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Related {
    pub position: Position,
    pub note: String,
}

/// A check that is not proved. Checks of one kind and verdict at one place are one finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: Kind,
    pub verdict: Verdict,
    /// What goes wrong, why it is undecided, or the waiver's reason.
    pub message: String,
    /// The innermost line of the user's own code.
    pub position: Position,
    pub related: Vec<Related>,
    /// A fix, or what would help the proof.
    pub help: Option<String>,
    /// The launch on which the simulator reproduced a `Failed`.
    pub witness: Option<Launch>,
}

impl Finding {
    /// A finding at `loc`, with its chain of calls as the related places.
    pub fn new(sources: &Sources, loc: Loc, kind: Kind, verdict: Verdict, message: String) -> Self {
        let own = sources.user_frame(loc);
        let callers = sources.chain(own).zip(sources.chain(own).skip(1));
        let related = callers.map(|(callee, call)| Related {
            position: Position::of(sources, call),
            note: format!("`{}` is called here", sources.locations[callee].function),
        });
        let position = Position::of(sources, own);
        Finding {
            kind,
            verdict,
            message,
            position,
            related: related.collect(),
            help: None,
            witness: None,
        }
    }
}

/// The result of proving one kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct KernelReport {
    pub name: String,
    pub position: Position,
    pub verdict: Verdict,
    pub level: Level,
    pub seconds: f64,
    /// Inferred preconditions, each an expression that can follow `//@ requires`.
    pub inferred: Vec<String>,
    /// The standing assumptions and `assume` clauses that the proof rests on, as sentences.
    pub assumptions: Vec<String>,
    /// Kinds that were asked for, but that this input cannot express.
    pub not_checked: Kinds,
    pub checks: BTreeMap<(Kind, Verdict), u32>,
    /// How many of the proved and conditional checks each method decided.
    pub methods: BTreeMap<Method, u32>,
    pub findings: Vec<Finding>,
}
