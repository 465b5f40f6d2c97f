//! Which part of a job one machine does.

use std::collections::BTreeSet;

use anyhow::Result;
use warpvet_report::Shard;

use crate::inputs::Input;

use crate::settings::ProveSettings;
use crate::values::ShardName;

impl ShardName {
    /// Pieces of work are dealt out in turn.
    pub fn takes(self, piece: usize) -> bool {
        piece % self.count as usize + 1 == self.index as usize
    }

    /// The job's hash holds no absolute path, since each machine may have its own checkout.
    pub fn describe(self, inputs: &[Result<Input>], settings: &ProveSettings) -> Result<Shard> {
        let here = std::env::current_dir()?.display().to_string();
        let mut hasher = blake3::Hasher::new();
        hasher.update(format!("{} {}", env!("CARGO_PKG_VERSION"), settings.meaning()).as_bytes());
        let config = settings.file.iter().map(|path| (path.as_path(), Vec::new()));
        let files =
            inputs.iter().flatten().map(|input| (input.path.as_path(), input.flags.words()));
        for (path, flags) in files.chain(config) {
            hasher.update(format!("{path:?} {flags:?}").replace(&here, "").as_bytes());
            hasher.update(blake3::hash(&std::fs::read(path).unwrap_or_default()).as_bytes());
        }
        let job = hasher.finalize().to_hex()[..16].to_owned();
        Ok(Shard { index: self.index, count: self.count, job, wants: Vec::new() })
    }
}

/// Numbers the pieces of work from 0, and gives each file's. Programs that share a file are one
/// piece with all their files: a kernel is proved alone only if no program launches it, and one
/// shard has to know that.
pub fn pieces(files: usize, programs: &[Vec<usize>]) -> Vec<usize> {
    let mut groups: Vec<usize> = (0..files).collect();
    for members in programs {
        let own = BTreeSet::from_iter(members.iter().map(|&file| groups[file]));
        let least = own.first().copied().unwrap_or_default();
        groups.iter_mut().filter(|group| own.contains(group)).for_each(|group| *group = least);
    }
    let distinct = Vec::from_iter(BTreeSet::from_iter(groups.iter().copied()));
    groups.iter().map(|group| distinct.partition_point(|other| other < group)).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn programs_that_share_a_file_are_one_piece_and_no_number_is_skipped() {
        let programs = [vec![1, 0], vec![3, 2], vec![5, 4], vec![6, 2]];
        assert_eq!(super::pieces(8, &programs), [0, 0, 1, 1, 2, 2, 1, 3]);
    }
}
