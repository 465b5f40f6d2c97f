//! A module of PTX, and its kernels one by one.

use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};
use warpvet_front_ptx::Program;

use crate::{Error, Launch, Options, Variant};

pub struct Module<'a> {
    program: Program<'a>,
}

/// What a caller must know to describe a launch of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interface {
    /// As the source spells it.
    pub name: String,
    /// Where each parameter lies in [`Launch::params`].
    pub params: Vec<Range<u32>>,
    /// The symbols of the `.global` variables that it names. Guarded code uses the original
    /// module's, whose addresses come as buffers.
    pub variables: Vec<String>,
    /// The `.const` variables that it names. Guarded code has copies, which the caller fills from
    /// the original module's on the stream before each launch.
    pub constants: Vec<Constant>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Constant {
    pub symbol: String,
    /// Its symbol in guarded code.
    pub copy: String,
}

/// One kernel, with all of its module that it needs.
pub struct Kernel {
    pub interface: Interface,
}

impl<'a> Module<'a> {
    /// `path` names the text in findings that have no source line.
    pub fn parse(path: &Path, ptx: &'a [u8]) -> Result<Self, Error> {
        Ok(Module { program: Program::parse(path, ptx)? })
    }

    /// The kernel whose symbol is `entry`.
    pub fn kernel(&self, entry: &str) -> Result<Kernel, Error> {
        let mut entries = self.program.entries().iter();
        let entry = entries.find(|known| known.header.name == entry).ok_or(Error::NoEntry)?;
        let params = entry.param_layout()?;
        Ok(Kernel {
            interface: Interface { name: entry.name.clone(), params, ..Interface::default() },
        })
    }
}

impl Kernel {
    /// A variant that admits `launch`. `earlier` are the kernel's other variants: once there are
    /// many, the new one proves less and admits more.
    pub fn variant(
        &self,
        _launch: &Launch,
        _options: &Options,
        _earlier: &[&Variant],
    ) -> Result<Variant, Error> {
        Err(Error::Unsupported("this build has no guards".into()))
    }
}
