//! Why PTX was refused.

/// A place in PTX text. Both numbers count from 1, and columns count bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// Text that is not valid PTX, or that passes a limit of size or nesting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{}: {message}", position.line, position.column)]
pub struct Error {
    pub position: Position,
    pub message: String,
}

impl Position {
    pub(crate) const START: Position = Position { line: 1, column: 1 };

    pub(crate) fn error(self, message: impl Into<String>) -> Error {
        Error { position: self, message: message.into() }
    }

    /// The place just past `text`, which starts here.
    pub(crate) fn after(self, text: &[u8]) -> Position {
        let Some(last_break) = text.iter().rposition(|&byte| byte == b'\n') else {
            return Position { column: self.column + text.len() as u32, ..self };
        };
        let breaks = text[..=last_break].iter().filter(|&&byte| byte == b'\n').count();
        Position { line: self.line + breaks as u32, column: (text.len() - last_break) as u32 }
    }
}
