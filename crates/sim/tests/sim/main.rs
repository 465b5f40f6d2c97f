//! The simulator's tests. Most are data, in `tests/cases`.

mod api;
mod cases;
mod launch_files;
mod normalize;
mod random_races;
mod shorthand;
