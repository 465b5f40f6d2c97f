//! `%p`, `%q{VAR}` and `%%` in the name of a report.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub struct Pattern(Vec<Part>);

enum Part {
    Text(PathBuf),
    ProcessId,
    Variable(String),
}

impl Pattern {
    pub fn parse(path: &Path) -> Result<Pattern> {
        let Some(mut rest) = path.to_str() else {
            return Ok(Pattern(vec![Part::Text(path.into())]));
        };
        let mut parts = Vec::new();
        while let Some((text, code)) = rest.split_once('%') {
            let (part, after) = match code.split_at_checked(1) {
                Some(("%", after)) => (Part::Text("%".into()), after),
                Some(("p", after)) => (Part::ProcessId, after),
                Some(("q", after)) => {
                    let name = after.strip_prefix('{').and_then(|after| after.split_once('}'));
                    let (name, after) =
                        name.context("in --output, `%q` needs a name: `%q{VAR}`")?;
                    (Part::Variable(name.into()), after)
                }
                _ => bail!("in --output, `%` must start `%p`, `%q{{VAR}}` or `%%`"),
            };
            parts.extend([Part::Text(text.into()), part]);
            rest = after;
        }
        parts.push(Part::Text(rest.into()));
        Ok(Pattern(parts))
    }

    pub fn variables(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(|part| match part {
            Part::Variable(name) => Some(name.clone()),
            _ => None,
        })
    }

    /// A variable that is not set is empty.
    pub fn expand(&self, process: u32, value: impl Fn(&str) -> Option<String>) -> PathBuf {
        let text = |part: &Part| match part {
            Part::Text(text) => text.clone().into_os_string(),
            Part::ProcessId => process.to_string().into(),
            Part::Variable(name) => value(name).unwrap_or_default().into(),
        };
        self.0.iter().map(text).collect::<std::ffi::OsString>().into()
    }
}
