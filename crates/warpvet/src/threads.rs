//! The threads that compile, prove and simulate.

use anyhow::Result;

/// Runs `work` with `jobs` threads for rayon, or with one for each core if that is 0. They have all
/// ended when it returns.
pub fn in_pool<T: Send>(jobs: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    // Analyses recurse over expressions. Stack that is never touched costs no memory.
    let pool = rayon::ThreadPoolBuilder::new().stack_size(256 << 20).num_threads(jobs);
    pool.build_scoped(|thread| thread.run(), |pool| pool.install(work))?
}
