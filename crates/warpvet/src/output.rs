//! Where reports and messages go, and the exit status.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};
use warpvet_report::{Format, InputError};

use crate::files;
use crate::values::{FailOn, FormatName};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    Error = 2,
    Undecided = 3,
}

pub struct Destination {
    pub format: FormatName,
    pub file: Option<PathBuf>,
    pub fail_on: FailOn,
}

impl Destination {
    /// Delivers what `render` makes for a format and the current folder.
    pub fn report(&self, render: impl FnOnce(Format, &Path) -> String) -> Result<()> {
        let color = self.file.is_none() && AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        let format = match self.format {
            FormatName::Text => Format::Text { color },
            FormatName::Json => Format::Json,
        };
        self.write(&render(format, &std::env::current_dir()?))
    }

    pub fn write(&self, text: &str) -> Result<()> {
        match &self.file {
            Some(file) => files::replace(file, text.as_bytes()),
            None => to_stdout(|out| out.write_all(text.as_bytes())),
        }
    }

    pub fn undecided(&self) -> Exit {
        match self.fail_on {
            FailOn::Undecided => Exit::Undecided,
            FailOn::Failed => Exit::Success,
        }
    }
}

/// A reader that has gone, such as `head`, is no error.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn print_error(error: &InputError) {
    let text = error.render(true, &std::env::current_dir().unwrap_or_default());
    print_message(text.trim_end());
}

pub fn print_warning(message: &str) {
    print_message(&format!("warning: {message}"));
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
pub fn print_message(line: &str) {
    writeln!(anstream::stderr(), "{line}").ok();
}
