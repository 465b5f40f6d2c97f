//! What is wrong with a contract, and where.

use warpvet_ir::finding::Position;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{}:{}: {message}", position.file.display(), position.line, position.column.max(1))]
pub struct Error {
    /// In the contract, or at the kernel for a clause that comes from outside the source.
    pub position: Position,
    pub message: String,
}

/// An error at a byte offset of the text being read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Problem {
    pub at: usize,
    pub message: String,
}

impl Problem {
    pub fn new(at: usize, message: impl Into<String>) -> Self {
        Problem { at, message: message.into() }
    }
}

pub(crate) type Result<T> = std::result::Result<T, Problem>;

pub(crate) fn fail<T>(at: usize, message: impl Into<String>) -> Result<T> {
    Err(Problem::new(at, message))
}
