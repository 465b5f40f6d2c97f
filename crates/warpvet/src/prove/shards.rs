//! Which part of a job one machine does.

use anyhow::Result;
use warpvet_report::Shard;

use crate::inputs::Input;
use crate::program::Linked;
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

/// Numbers the files so that programs that share one are on one shard, with all their files. A
/// kernel is proved alone only if no program launches it, and one shard has to know that.
pub fn groups(files: usize, programs: &[Linked]) -> Vec<usize> {
    let mut groups: Vec<usize> = (0..files).collect();
    for program in programs {
        let own: Vec<usize> = program.parts.iter().map(|&file| groups[file]).collect();
        let least = own.iter().copied().min().unwrap_or_default();
        groups.iter_mut().filter(|group| own.contains(group)).for_each(|group| *group = least);
    }
    groups
}
