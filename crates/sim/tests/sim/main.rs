//! The simulator's tests. Most are data, in `tests/cases`.

mod api;
mod cases;
mod launch_files;
mod live;
mod normalize;
mod random_races;
mod shorthand;
