//! The versions, command and source hashes that a report records.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rayon::prelude::*;
use sha2::{Digest, Sha256};
use warpvet_report::Record;
use warpvet_toolchain::{Part, Toolchain};

pub fn tools(toolchain: &Toolchain) -> BTreeMap<String, String> {
    let mut tools = BTreeMap::from([("warpvet".into(), env!("CARGO_PKG_VERSION").into())]);
    for (name, part) in [("clang", Part::Clang), ("z3", Part::Z3), ("cuda", Part::Cuda)] {
        tools.extend(toolchain.version(part).map(|version| (name.into(), version)));
    }
    tools
}

pub fn make(tools: BTreeMap<String, String>, sources: BTreeSet<PathBuf>) -> Record {
    let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let words: Vec<_> = ["warpvet".into()].into_iter().chain(words).collect();
    let command = shlex::try_join(words.iter().map(String::as_str));
    let sources = sources.into_par_iter().filter_map(|path| {
        let hash = Sha256::digest(std::fs::read(&path).ok()?);
        Some((path, format!("{hash:x}")))
    });
    Record { tools, commands: command.into_iter().collect(), sources: sources.collect() }
}
