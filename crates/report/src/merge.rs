//! Makes one report of the shards of a job.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{InputError, ProofReport, list};

/// Which part of a job a report is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: u32,
    pub count: u32,
    /// A hash of the inputs and settings, which all shards of a job have in common.
    pub job: String,
    /// What would be errors if this were the whole job, such as having no kernel.
    pub wants: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error("{0} is not the report of a shard")]
    Whole(String),
    #[error("{0} and {1} come from different inputs, settings or versions of warpvet")]
    Unrelated(String, String),
    #[error("{0} and {1} are the same shard")]
    Repeated(String, String),
    #[error("{0} of {1} shards are missing: {2}")]
    Missing(u32, u32, String),
}

impl ProofReport {
    /// Each report comes with a name for messages. A lone report that is no shard stays as it is.
    pub fn merge(mut parts: Vec<(String, ProofReport)>) -> Result<Self, MergeError> {
        if let [(_, ProofReport { shard: None, .. })] = parts[..] {
            return Ok(parts.remove(0).1);
        }
        let wants = check_complete(&parts)?;
        parts.sort_by_key(|(_, part)| part.shard.as_ref().map(|shard| shard.index));
        let mut whole = ProofReport::default();
        for (_, part) in parts {
            whole.enabled = part.enabled;
            whole.kernels.extend(part.kernels);
            whole.unchecked.extend(part.unchecked);
            whole.library_kernels.extend(part.library_kernels);
            whole.errors.extend(part.errors);
            whole.waivers.extend(part.waivers);
            whole.record.tools.extend(part.record.tools);
            whole.record.commands.extend(part.record.commands);
            whole.record.sources.extend(part.record.sources);
        }
        if whole.errors.is_empty() {
            whole.errors.extend(wants.into_iter().map(InputError::unplaced));
        }
        whole.tidy();
        Ok(whole)
    }
}

/// Gives what every shard wants.
fn check_complete(parts: &[(String, ProofReport)]) -> Result<BTreeSet<String>, MergeError> {
    let mut shards = BTreeMap::<u32, (&String, &Shard)>::new();
    for (name, part) in parts {
        let shard = part.shard.as_ref().ok_or_else(|| MergeError::Whole(name.clone()))?;
        if let Some((other, known)) = shards.values().next()
            && (&known.job, known.count) != (&shard.job, shard.count)
        {
            return Err(MergeError::Unrelated(other.to_string(), name.clone()));
        }
        if let Some((other, _)) = shards.insert(shard.index, (name, shard)) {
            return Err(MergeError::Repeated(other.clone(), name.clone()));
        }
    }
    let count = shards.values().next().map_or(1, |(_, shard)| shard.count);
    let present = shards.keys().filter(|&index| (1..=count).contains(index)).count() as u32;
    if present < count {
        let missing = (1..=count).filter(|index| !shards.contains_key(index));
        return Err(MergeError::Missing(count - present, count, list(missing.take(20))));
    }
    let wants = shards.values().map(|(_, shard)| BTreeSet::from_iter(shard.wants.iter().cloned()));
    Ok(wants.reduce(|all, own| &all & &own).unwrap_or_default())
}
