//! Launch files: one launch of one kernel, as TOML. `docs/launch-files.md` gives the format.
//!
//! Reading takes two steps, since arguments are named and typed by the kernel: [`read`] gives the
//! [`Header`], which says what to compile, and [`LaunchFile::bind`] gives the launch.

mod bind;
mod buffer;
mod names;
mod node;
mod npy;
mod number;
mod render;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use warpvet_ir::device::{DEVICES, Device};
use warpvet_ir::launch::Launch;
use warpvet_ir::{Kernel, Kind, Kinds};

use node::{Mistake, Node};

const VERSION: u64 = 1;
/// The largest launch file, and the largest `.npy` file that one may name.
const MAX_FILE_BYTES: u64 = 1 << 26;
const MAX_NPY_BYTES: u64 = 1 << 28;

const KEYS: [&str; 16] = [
    "version",
    "source",
    "kernel",
    "flags",
    "instantiate",
    "requires",
    "checks",
    "device",
    "grid",
    "block",
    "shared_bytes",
    "only_blocks",
    "schedule",
    "args",
    "variables",
    "packed",
];

/// What it takes to get the kernel that a launch is for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// As a path from the working directory. The file holds it relative to itself.
    pub source: PathBuf,
    pub kernel: String,
    /// For the compiler.
    pub flags: Vec<String>,
    pub instantiate: Vec<String>,
    /// Clauses besides those in the source.
    pub requires: Vec<String>,
    /// The kinds to check, if not the default ones.
    pub checks: Option<Kinds>,
    pub device: Option<&'static Device>,
    pub packed: Option<Packed>,
}

/// The compiled kernel, for a machine that has neither the source nor a compiler.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packed {
    /// The version of warpvet that wrote it, which is the only one that is sure to read the IR.
    pub by: String,
    pub ir: String,
    pub ptx: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{}{}: {message}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct Error {
    pub path: PathBuf,
    pub line: Option<u32>,
    pub message: String,
}

/// A file whose header has been read.
#[derive(Debug)]
pub struct LaunchFile {
    pub header: Header,
    path: PathBuf,
    text: String,
}

pub fn read(path: &Path) -> Result<LaunchFile, Error> {
    let bytes =
        read_at_most(path, MAX_FILE_BYTES).map_err(|error| io_error(path, "read", &error))?;
    parse(path, encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// As [`read`], for text that stands at `path`.
pub fn parse(path: &Path, text: String) -> Result<LaunchFile, Error> {
    let mut file = LaunchFile { header: Header::default(), path: path.to_owned(), text };
    file.header = file.with_root(|root| header(root, folder_of(path)))?;
    Ok(file)
}

/// Saves a launch, replacing any file at `path` in one step. The folder must exist.
pub fn write(path: &Path, header: &Header, kernel: &Kernel, launch: &Launch) -> Result<(), Error> {
    let save = || {
        let folder = folder_of(path).canonicalize()?;
        let source = folder_of(&header.source)
            .canonicalize()?
            .join(header.source.file_name().unwrap_or_default());
        let source = pathdiff::diff_paths(&source, &folder).unwrap_or(source);
        let text = render::render(&Header { source, ..header.clone() }, kernel, launch);
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(too_large(MAX_FILE_BYTES));
        }
        let open = |path: &Path| std::fs::File::create_new(path);
        let mut file = tempfile::Builder::new().make_in(&folder, open)?;
        file.write_all(text.as_bytes())?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    save().map_err(|error| io_error(path, "write", &error))
}

impl LaunchFile {
    /// The launch, for the kernel that the header names.
    pub fn bind(&self, kernel: &Kernel) -> Result<Launch, Error> {
        self.with_root(|root| bind::launch(root, kernel, folder_of(&self.path)))
    }

    fn with_root<T>(&self, read: impl FnOnce(&Node) -> Result<T, Mistake>) -> Result<T, Error> {
        node::with_root(&self.text, read).map_err(|Mistake { offset, message }| {
            let lines_before =
                |offset| self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
            let line = offset.map(|offset| lines_before(offset) as u32 + 1);
            Error { path: self.path.clone(), line, message }
        })
    }
}

fn header(root: &Node, folder: &Path) -> Result<Header, Mistake> {
    let version = root.need("version")?;
    if version.count()? != VERSION {
        return Err(
            version.mistake(format!("is not {VERSION}, the only version that this warpvet reads"))
        );
    }
    root.allow_only(&KEYS)?;
    let strings = |key| {
        root.get(key)
            .map_or(Ok(Vec::new()), |list| list.each(|item| item.string().map(str::to_owned)))
    };
    let kind = |item: &Node| {
        item.string()?.parse::<Kind>().map_err(|_| item.mistake("is not a kind of check"))
    };
    let device = |node: Node| {
        let known = DEVICES.each_ref().map(|device| device.name).join(", ");
        Device::named(node.string()?).ok_or_else(|| node.mistake(format!("must be one of {known}")))
    };
    let packed = |table: Node| {
        table.allow_only(&["by", "ir", "ptx"])?;
        let text = |node: Node| node.string().map(str::to_owned);
        let ptx = table.get("ptx").map(text).transpose()?;
        Ok(Packed { by: text(table.need("by")?)?, ir: text(table.need("ir")?)?, ptx })
    };
    Ok(Header {
        source: folder.join(root.need("source")?.string()?),
        kernel: root.need("kernel")?.string()?.to_owned(),
        flags: strings("flags")?,
        instantiate: strings("instantiate")?,
        requires: strings("requires")?,
        checks: root.get("checks").map(|list| list.each(kind)).transpose()?.map(Kinds::from_iter),
        device: root.get("device").map(device).transpose()?,
        packed: root.get("packed").map(packed).transpose()?,
    })
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn read_at_most(path: &Path, limit: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    match bytes.len() as u64 > limit {
        true => Err(too_large(limit)),
        false => Ok(bytes),
    }
}

fn too_large(limit: u64) -> std::io::Error {
    std::io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20))
}

fn io_error(path: &Path, verb: &str, error: &std::io::Error) -> Error {
    Error {
        path: path.to_owned(),
        line: None,
        message: format!("cannot {verb} this launch file: {error}"),
    }
}
