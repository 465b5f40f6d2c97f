//! Turns what a front end emits into the IR that the engines work on.
//!
//! Unlike a compiler's passes, these keep every fault: an operation whose check could fail is
//! neither folded nor dropped.

mod address;
mod aliases;
mod boxes;
mod branches;
mod checks;
mod compact;
mod dead;
mod exempt;
mod extremes;
mod flags;
mod fold;
mod forward;
mod irreducible;
mod loops;
mod nullable;
mod pointers;
mod promote;
mod sink;
mod spaces;

pub use boxes::{size_boxes, tensor_maps};
pub use checks::{attach_checks, attach_float_checks, select_checks};
pub use exempt::apply_float_exemptions;
pub use nullable::settle_nullable;
pub use spaces::forbid_private_atomics;

use self::promote::Guess;
use crate::{Builder, Kernel};

/// A round takes linear time and frees one more level of variables that other variables point to.
/// Real code needs about ten. A kernel that needs more is left correct, but less tidy.
const MAX_ROUNDS: usize = 100;

/// What every front end calls last: [`simplify`], then [`attach_checks`]. Float checks are attached
/// first, so that they keep their instructions, and then dropped or moved where they are exempt.
pub fn normalize(kernel: &mut Kernel) {
    attach_float_checks(kernel);
    simplify(kernel);
    apply_float_exemptions(kernel);
    attach_checks(kernel);
}

/// Promotes private variables to values, folds constants and tidies the control flow.
///
/// Afterwards every block is reachable, and they are numbered in [`Flow::order`]. The graph is
/// reducible unless it had dozens of cycles with several entries. A loop's header has one edge
/// from outside and one back edge. Equal constants are one value, and each parameter and object
/// has a value. Ids of values, instructions, blocks and objects change; those of parameters,
/// clauses and locations do not.
///
/// [`Flow::order`]: crate::flow::Flow::order
pub fn simplify(kernel: &mut Kernel) {
    for _ in 0..MAX_ROUNDS {
        compact::compact(kernel);
        if !Builder::edit(kernel, round) {
            break;
        }
    }
    compact::compact(kernel);
}

/// Says whether anything changed.
fn round(builder: &mut Builder) -> bool {
    let tidied = dead::remove_needless_reads(&mut builder.kernel)
        | fold::fold(builder)
        | dead::remove_dead_code(&mut builder.kernel)
        | branches::thread_jumps(builder)
        | branches::merge_blocks(&mut builder.kernel);
    promote::promote(builder, Guess::Never)
        || tidied
        || forward::forward_initial_stores(&mut builder.kernel)
        || spaces::decide_spaces(builder)
        || dead::remove_needless_completions(&mut builder.kernel)
        || pointers::recover_pointers(builder)
        || sink::sink_loads(builder)
        || promote::promote(builder, Guess::IfNeeded)
        || flags::narrow_flags(builder)
        || extremes::replace_branches(builder)
        || irreducible::add_header(builder)
        || loops::unify_loop_edges(builder)
}
