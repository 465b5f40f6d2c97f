//! A module of PTX, and its kernels one by one.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use warpvet_front_ptx::Program;
use warpvet_ir::Kind;

use crate::plan::Plan;
use crate::proof::{self, Region};
use crate::ptx::{self, Arg, Body};
use crate::report::Sites;
use crate::splice::{Floats, Watch, splice};
use crate::{Error, Launch, Options, Source, Stage, Variant};

/// Testing more float operations than this takes the driver too long to compile for a first launch.
const MAX_TRACED_AT_ONCE: usize = 200;

pub struct Module<'a> {
    program: Program<'a>,
    path: PathBuf,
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
    body: Body,
}

impl<'a> Module<'a> {
    /// `path` names the text in findings that have no source line.
    pub fn parse(path: &Path, ptx: &'a [u8]) -> Result<Self, Error> {
        Ok(Module { program: Program::parse(path, ptx)?, path: path.to_owned() })
    }

    /// The kernel whose symbol is `entry`.
    pub fn kernel(&self, entry: &str) -> Result<Kernel, Error> {
        let mut entries = self.program.entries().iter();
        let entry = entries.find(|known| known.header.name == entry).ok_or(Error::NoEntry)?;
        let body = ptx::flatten(&self.program, entry, &self.path)?;
        let constant = |(symbol, index): &(String, usize)| Constant {
            symbol: symbol.clone(),
            copy: Arg::Variable(*index).to_string(),
        };
        let interface = Interface {
            name: entry.name.clone(),
            params: body.params.iter().map(|param| param.bytes.clone()).collect(),
            variables: body.globals.iter().map(|(symbol, _)| symbol.clone()).collect(),
            constants: body.constants.iter().map(constant).collect(),
        };
        Ok(Kernel { interface, body })
    }
}

impl Kernel {
    /// A variant that admits `launch`. `earlier` are the kernel's other variants: once there are
    /// many, the new one proves less and admits more.
    pub fn variant(
        &self,
        launch: &Launch,
        options: &Options,
        earlier: &[&Variant],
    ) -> Result<Variant, Error> {
        let (body, enabled) = (&self.body, options.enabled);
        for (symbol, index) in self.interface.variables.iter().zip(0..) {
            if launch.buffers.iter().all(|buffer| buffer.source != Source::Variable(index)) {
                return Err(Error::Unsupported(format!("the address of `{symbol}` is not known")));
            }
        }
        let proof = proof::prove(body, launch, enabled, earlier)?;
        let [thorough, steady] = [Stage::Thorough, Stage::Steady]
            .map(|stage| Plan::new(body, &proof, launch, enabled, stage));
        let floats = (!enabled.is_disjoint(Kind::nonfinite())).then(|| Floats::new(&thorough));
        let escapes = |floats: &&Floats| {
            (0..body.steps.len()).any(|step| !floats.escaping(&thorough, step).is_empty())
        };
        let floats = floats.as_ref().filter(escapes);
        let sticky = floats.map_or(Watch::Off, Watch::Sticky);
        let origins = floats.map_or(Watch::Off, Watch::Origins);
        let is_long = floats.is_some_and(|floats| floats.makers > MAX_TRACED_AT_ONCE);
        let mut sites = Sites::default();
        let mut splice = |plan, watch| splice(plan, watch, launch, options.max_shared, &mut sites);
        let codes = [
            splice(&thorough, if is_long { sticky } else { origins }),
            splice(&steady, sticky),
            is_long.then(|| splice(&thorough, origins)).flatten(),
        ];
        let mut variant = Variant {
            sites: if codes.iter().any(Option::is_some) { sites.list } else { Vec::new() },
            codes,
            enabled: enabled.as_repr(),
            unchecked: thorough.unchecked.iter().cloned().collect(),
            reads_elsewhere: thorough.elsewhere.contains(&true),
            writes_elsewhere: thorough.elsewhere[1],
            ..proof.variant.clone()
        };
        for (index, (pointer, buffer)) in
            variant.pointers.iter_mut().zip(launch.buffers).enumerate()
        {
            pointer.uses_shadow = thorough.tracked.contains_key(&Region::Buffer(index));
            let has_gaps = pointer.writes.as_ref().is_some_and(|reach| !reach.is_covered);
            let matters = buffer.is_written && (pointer.reads.is_some() || has_gaps);
            if pointer.uses_shadow || matters && enabled.contains(Kind::Uninitialized) {
                pointer.is_written = Some(buffer.is_written);
            }
        }
        Ok(variant)
    }
}
