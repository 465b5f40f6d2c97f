//! OpenCL programs that a platform is asked to build, and how a launch passes their arguments.
//!
//! Where a proof assumes something of the host, such as a global offset of 0, these kernels take a
//! parameter. A launch passes [`Geometry`] as one more argument than the source declares, an
//! [`ImageArgument`] for an image, and a sampler as the 8 bytes of its `CLK_` flags.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use warpvet_ir::device::{DEVICES, Device};
use warpvet_toolchain::Toolchain;

use crate::clang::Compiler;
use crate::module::Language;
use crate::{Dependencies, Error, Options, Unit};

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub global_offset: [u64; 3],
    pub dimensions: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ImageArgument {
    /// The address of the first texel.
    pub texels: u64,
    pub width: u32,
    pub height: u32,
    pub depth: u32,
    pub array_size: u32,
    pub channel_data_type: u32,
    pub channel_order: u32,
    pub row_pitch: u32,
    pub slice_pitch: u32,
    pub texel_bytes: u32,
    /// 1, 2 or 4.
    pub channel_bytes: u32,
    /// An [`Encoding`].
    pub encoding: u32,
    /// Which of a texel's channels holds red, green, blue and alpha, or [`Self::ABSENT`].
    pub positions: [u8; 4],
}

impl ImageArgument {
    pub const ABSENT: u8 = 4;
}

/// What the bits of a channel mean. The lowest bit of each says whether an integer is signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Unsigned,
    Signed,
    UnsignedFraction,
    SignedFraction,
    Float,
}

/// A parameter as the source declares it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declared {
    pub name: String,
    pub type_name: String,
    /// Words such as `const restrict`.
    pub qualifiers: String,
    /// Such as `read_only`, or `none`.
    pub access: String,
    pub passing: Passing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Passing {
    Value {
        bytes: u64,
    },
    Global,
    Constant,
    Local,
    Image,
    Sampler,
    /// A pipe or a queue.
    Other,
}

/// One source with its build options, as clang spells them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub path: PathBuf,
    pub flags: Vec<OsString>,
}

/// What a platform asks of the compiler.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub sources: Vec<Source>,
    /// Otherwise each is only compiled, and there are no kernels.
    pub links: bool,
    /// The name of a profile.
    pub device: String,
}

impl Request {
    pub fn device(&self) -> &'static Device {
        Device::named(&self.device).unwrap_or(&DEVICES[0])
    }
}

/// The kernels of each source that has any, or the build log.
pub type Reply = Result<Vec<Unit>, String>;

impl Source {
    fn options(&self) -> Options {
        Options { compiler_flags: self.flags.clone(), is_for_running: true, ..Options::default() }
    }

    fn compile(&self, toolchain: &Toolchain) -> Result<(Vec<u8>, Dependencies), Error> {
        let path = &self.path;
        let text =
            std::fs::read(path).map_err(|cause| Error::Unreadable { path: path.clone(), cause })?;
        let compiler = Compiler::new(path, Language::OpenCl, &self.options(), toolchain)?;
        let compiled = compiler.compile(path, &text, &[])?;
        Ok((compiled.code, compiled.dependencies))
    }
}

/// Also gives all that was read. A kernel has the contracts of its own source alone.
pub fn build(request: &Request, toolchain: &Toolchain) -> Result<(Vec<Unit>, Dependencies), Error> {
    let (mut units, mut read, mut objects) = (Vec::new(), Dependencies::default(), Vec::new());
    let mut note = |Dependencies { own, libraries, folders }| {
        read.own.extend(own);
        read.libraries.extend(libraries);
        read.folders.extend(folders);
    };
    if !request.links || request.sources.len() > 1 {
        for source in &request.sources {
            let (bitcode, dependencies) = source.compile(toolchain)?;
            objects.push(bitcode);
            note(dependencies);
        }
    }
    for (index, source) in request.sources.iter().enumerate().filter(|_| request.links) {
        let others = objects.iter().enumerate().filter(|&(other, _)| other != index);
        let linked = others.map(|(_, bitcode)| bitcode.clone()).collect();
        match crate::load(
            &source.path,
            &Options { linked, device: request.device(), ..source.options() },
            toolchain,
        ) {
            Ok(mut unit) => {
                note(std::mem::take(&mut unit.dependencies));
                units.push(unit);
            }
            Err(Error::NoKernel(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok((units, read))
}
