//! The simulator's tests. Most are data, in `tests/cases`.

mod api;
mod cases;
mod fast_paths;
mod launch_files;
mod live;
mod normalize;
mod process;
mod random_kernels;
mod random_races;
mod shorthand;
