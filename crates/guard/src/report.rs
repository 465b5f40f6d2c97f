//! Reads what guards have recorded.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use warpvet_ir::finding::{Finding, Position, Verdict};

use crate::{Stage, Variant};

/// The first thread to fault at a site fills its record: four `u32` (1, the thread, and the block
/// in two) and two `u64` of detail.
pub(crate) const RECORD_BYTES: usize = 32;
pub(crate) const COUNT_BYTES: usize = 8;

/// One kind of fault at one place.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Site {
    pub kind: String,
    pub file: PathBuf,
    pub line: u32,
    pub column: u32,
    pub text: String,
}

/// The faults of one kind at one place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Its message names the first thread that faulted. Without line information, its position
    /// is a line of the module's PTX.
    pub finding: Finding,
    pub count: u64,
    pub thread: [u32; 3],
    pub block: [u32; 3],
}

/// Picks the stage of each launch of one variant.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    launches: u64,
}

impl Schedule {
    /// The next launch's stage and [serial number](crate::Storage::serial). `records` are as they
    /// stand: no launch need have finished.
    pub fn next(&mut self, _variant: &Variant, records: &[u8]) -> (Stage, u64) {
        let is_calm = self.launches > 0 && records.iter().step_by(RECORD_BYTES).all(|&b| b == 0);
        self.launches += 1;
        (if is_calm { Stage::Steady } else { Stage::Thorough }, self.launches - 1)
    }
}

impl Variant {
    /// 0 if the variant has no guards.
    pub fn record_bytes(&self) -> usize {
        self.sites.len() * RECORD_BYTES
    }

    pub fn count_bytes(&self) -> usize {
        self.sites.len() * COUNT_BYTES
    }

    /// What has been found. If `counts` can no longer be read, each fault counts once.
    pub fn faults(&self, records: &[u8], counts: Option<&[u8]>) -> Vec<Fault> {
        let mut faults = Vec::new();
        for (index, (site, record)) in
            self.sites.iter().zip(records.chunks_exact(RECORD_BYTES)).enumerate()
        {
            let [set, thread, x, yz] = [0, 1, 2, 3].map(|at| number(&record[4 * at..][..4]) as u32);
            let (Ok(kind), true) = (site.kind.parse(), set != 0) else { continue };
            let count = counts.and_then(|counts| counts.chunks_exact(COUNT_BYTES).nth(index));
            let finding = Finding {
                kind,
                verdict: Verdict::Failed,
                message: site.text.clone(),
                position: Position {
                    file: site.file.clone(),
                    line: site.line,
                    column: site.column,
                },
                related: Vec::new(),
                help: None,
                witness: None,
            };
            let [width, height, _] = self.block;
            faults.push(Fault {
                finding,
                count: count.map_or(1, number).max(1),
                thread: [thread % width, thread / width % height, thread / width / height],
                block: [x, yz & 0xffff, yz >> 16],
            });
        }
        faults
    }

    /// What the launches so far could not check, each as a phrase that follows "not checked: ".
    /// If there is any, the kernel is only partly checked.
    pub fn unchecked(&self, _records: &[u8]) -> Vec<String> {
        self.unchecked.clone()
    }
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
