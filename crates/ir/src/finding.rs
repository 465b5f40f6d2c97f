//! What the engines conclude about a kernel, in the form that every report format reads.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::diagram::Diagram;
use crate::launch::Launch;
use crate::{Kernel, Kind, Kinds, Loc, Sources};

/// Ordered from best to worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Display, Serialize, Deserialize,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Proved,
    Waived,
    Conditional,
    Unproved,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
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
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Display, Serialize, Deserialize,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Ranges,
    Algebra,
    Enumeration,
    Smt,
}

/// A place in a file. Column 0 is unknown.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Related {
    pub position: Position,
    pub note: String,
}

/// A check that is not proved. Checks of one kind and verdict at one place are one finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    pub diagram: Option<Diagram>,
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
            diagram: None,
        }
    }
}

/// The checks of one kind at one place that ended alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site {
    #[serde(rename = "location")]
    pub position: Position,
    pub kind: Kind,
    pub verdict: Verdict,
    pub method: Option<Method>,
    pub count: u32,
}

/// The result of proving one kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    pub sites: Vec<Site>,
    pub findings: Vec<Finding>,
    /// Whether the time limit or a failing solver had a say, so that another run may do better.
    pub is_cut_short: bool,
}

impl KernelReport {
    /// A report with no check yet, which claims nothing.
    pub fn blank(kernel: &Kernel) -> Self {
        KernelReport {
            name: kernel.name.clone(),
            position: Position::of(&kernel.sources, kernel.loc),
            verdict: Verdict::Unproved,
            level: Level::None,
            seconds: 0.0,
            inferred: Vec::new(),
            assumptions: Vec::new(),
            not_checked: Kinds::empty(),
            checks: BTreeMap::new(),
            methods: BTreeMap::new(),
            sites: Vec::new(),
            findings: Vec::new(),
            is_cut_short: false,
        }
    }

    /// Counts one check.
    pub fn count(
        &mut self,
        (sources, loc): (&Sources, Loc),
        kind: Kind,
        verdict: Verdict,
        method: Option<Method>,
    ) {
        *self.checks.entry((kind, verdict)).or_default() += 1;
        if let Some(method) = method {
            *self.methods.entry(method).or_default() += 1;
        }
        let position = Position::of(sources, sources.user_frame(loc));
        self.sites.push(Site { position, kind, verdict, method, count: 1 });
    }

    /// Sorts the sites, and joins those that are alike.
    pub fn join_sites(&mut self) {
        self.sites.sort();
        self.sites.dedup_by(|later, kept| {
            let is_alike = (&later.position, later.kind, later.verdict, later.method)
                == (&kept.position, kept.kind, kept.verdict, kept.method);
            kept.count += if is_alike { later.count } else { 0 };
            is_alike
        });
    }
}
