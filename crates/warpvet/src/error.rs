//! Errors that have a place in a file.

use std::fmt;
use std::path::Path;

use warpvet_ir::finding::Position;
use warpvet_report::InputError;

#[derive(Debug)]
pub struct Located {
    pub position: Position,
    pub message: String,
}

impl Located {
    pub fn new(file: &Path, line: usize, column: usize, message: impl ToString) -> Self {
        let position = Position { file: file.into(), line: line as u32, column: column as u32 };
        Located { position, message: message.to_string() }
    }

    pub fn at_offset(file: &Path, text: &str, offset: usize, message: impl ToString) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let column = before.len() - before.rfind('\n').map_or(0, |newline| newline + 1) + 1;
        Located::new(file, before.matches('\n').count() + 1, column, message)
    }
}

impl From<warpvet_contract::Error> for Located {
    fn from(error: warpvet_contract::Error) -> Self {
        Located { position: error.position, message: error.message }
    }
}

impl From<warpvet_prove::ContractError> for Located {
    fn from(error: warpvet_prove::ContractError) -> Self {
        Located { position: error.position, message: error.message }
    }
}

impl From<warpvet_sim::launch_file::Error> for Located {
    fn from(error: warpvet_sim::launch_file::Error) -> Self {
        Located::new(&error.path, error.line.unwrap_or(0) as usize, 0, error.message)
    }
}

impl fmt::Display for Located {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Located {}

/// `error` with its causes, as reports show it.
pub fn describe(error: &anyhow::Error) -> InputError {
    let position = error.downcast_ref::<Located>().map(|located| located.position.clone());
    InputError { message: format!("{error:#}"), position }
}

/// Runs `work`, and turns a panic into a message, so that the rest of a report survives it.
pub fn contain_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        format!("internal error in warpvet: {text}")
    })
}
