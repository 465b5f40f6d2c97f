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
    Success,
    Failed,
    Error,
    Undecided,
    /// The program's own, or one that the user chose.
    Status(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Exit::Success => 0,
            Exit::Failed => 1,
            Exit::Error => 2,
            Exit::Undecided => 3,
            Exit::Status(code) => code,
        }
    }
}

#[derive(Clone)]
pub struct Destination {
    pub format: FormatName,
    pub file: Option<PathBuf>,
    pub fail_on: FailOn,
}

impl Destination {
    /// Delivers what `render` makes for a format and the current folder.
    pub fn report(&self, render: impl FnOnce(Format, &Path) -> String) -> Result<()> {
        let format = self.format(AutoStream::choice(&io::stdout()));
        self.write(&render(format, &std::env::current_dir()?))
    }

    /// As [`Self::report`], where standard output is another program's.
    pub fn report_aside(&self, render: impl FnOnce(Format, &Path) -> String) -> Result<()> {
        let format = self.format(AutoStream::choice(&io::stderr()));
        let text = render(format, &std::env::current_dir()?);
        if self.file.is_some() {
            return self.write(&text);
        }
        print_message(text.trim_end());
        Ok(())
    }

    fn format(&self, choice: ColorChoice) -> Format {
        let color = self.file.is_none() && choice != ColorChoice::Never;
        match self.format {
            FormatName::Text => Format::Text { color },
            FormatName::Json => Format::Json,
            FormatName::Sarif => Format::Sarif,
            FormatName::Html => Format::Html,
        }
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
