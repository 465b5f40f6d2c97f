//! What a report rests on, for someone who has to audit it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use warpvet_ir::Kind;
use warpvet_ir::finding::Position;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// The version of warpvet and of each part that it uses, by name.
    pub tools: BTreeMap<String, String>,
    /// As a shell takes them. A merged report has one for each shard.
    pub commands: Vec<String>,
    /// The SHA-256 of each input, each header of the user's own, and the settings file.
    pub sources: BTreeMap<PathBuf, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WaiverUse {
    /// The first line that it covers.
    #[serde(rename = "location")]
    pub position: Position,
    pub kind: Kind,
    pub reason: String,
    /// Whether it waives some check.
    pub used: bool,
}

impl WaiverUse {
    pub(crate) fn complaint(&self) -> String {
        format!("the waiver of {} ({}) matches no check", self.kind, self.reason)
    }

    /// Sorts waivers, and joins those that several kernels share.
    pub(crate) fn join(waivers: &mut Vec<Self>) {
        waivers.sort();
        waivers.dedup_by(|later, kept| {
            let is_same = WaiverUse { used: kept.used, ..later.clone() } == *kept;
            kept.used |= is_same && later.used;
            is_same
        });
    }
}
