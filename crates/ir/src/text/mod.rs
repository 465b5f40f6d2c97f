//! The IR as text, for tests and debugging. `Display` for a [`Kernel`] prints it, and `{:#}` leaves
//! out the locations, symbols and slots.
//!
//! ```
//! let kernel = warpvet_ir::text::parse(r#"
//!     kernel "clear"
//!     object @x global element(f32)
//!     object @tile shared bytes(128) element(i32 signed)
//!     param x pointer(@x)
//!     param n i32 signed
//!     start:
//!       i: i32 = launch(threadIdx.x)
//!       next: i32 = add i, 1:i32 checks(int-overflow)
//!       inside: bool = lt(signed) next, n
//!       branch inside, body(next), done
//!     body(k: i32):
//!       wide: i64 = extend(signed) k
//!       bytes: i64 = mul wide, 4:i64
//!       p: ptr = offset x, bytes
//!       store(4) p, 0.0:f32 at 12:5
//!       jump done
//!     done:
//!       exit
//!     clause clause0 "n > 0" compare(gt, arg(0, signed), const(0))
//!     requires contract clause0 n
//! "#).unwrap();
//! assert_eq!(kernel.blocks.len(), 3);
//! ```
//!
//! A statement is a line, commas are optional, and `//` starts a comment. Operations and contract
//! trees are their variants' names in snake case, with their fields in parentheses. A statement
//! with no `at` is located at its own line of the text.
//!
//! Parsing what was printed gives the same kernel, but for the numbering of locations, and of
//! values and instructions if they were not in order.

mod cursor;
mod parse;
mod print;
mod syntax;

pub use cursor::ParseError;

use crate::Kernel;

/// Reads a kernel, and validates it.
pub fn parse(text: &str) -> Result<Kernel, ParseError> {
    parse::kernel(text)
}
