//! The contract language, which `docs/contracts.md` describes.
//!
//! [`require`] adds a clause to a kernel that is already lifted, and knows only the names that the
//! kernel keeps.

#![expect(dead_code, reason = "the overlay for source comments asks the queries")]

mod error;
mod lex;
mod lower;
mod names;
mod query;
mod require;
mod syntax;

pub use error::Error;
pub use require::require;
