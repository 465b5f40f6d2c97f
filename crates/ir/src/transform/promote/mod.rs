//! Promotes private variables to SSA values.
//!
//! A variable whose address goes nowhere, and whose accesses are all sure to be in bounds and
//! aligned, is cut into slices of one scalar each ([`layout`]). The slices get block parameters
//! where their values meet ([`joins`]), and their accesses become uses of values ([`rewrite`]).

mod accesses;
mod joins;
mod layout;
mod rewrite;

use crate::Builder;
use crate::flow::Flow;

/// Whether to promote a variable with bytes that are only copied, whose types are thus unknown.
/// Promoting its neighbours first often reveals them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Guess {
    Never,
    IfNeeded,
}

pub(super) fn promote(builder: &mut Builder, guess: Guess) -> bool {
    let layout = layout::Layout::new(&builder.kernel, guess);
    if layout.is_empty() {
        return false;
    }
    let flow = Flow::new(&builder.kernel);
    let joins = joins::place(&builder.kernel, &flow, &layout);
    rewrite::rewrite(builder, &flow, &layout, &joins);
    true
}
