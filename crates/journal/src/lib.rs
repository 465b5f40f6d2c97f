//! What `warpvet run` and the processes that it watches tell each other.
//!
//! The command saves [`Settings`] in a folder of its own. Each process appends [`Entry`]s to a
//! journal there, once for each new thing that it sees. Whatever changes after that, such as a
//! count or a record that the GPU fills, lives in a file that the process maps. So nothing is left
//! to write when a process ends, and a crash loses nothing.

mod writer;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use warpvet_ir::device::{DEVICES, Device};
use warpvet_ir::finding::Finding;
use warpvet_ir::{Kind, Kinds, ObjectId};
pub use writer::{Counter, Region, Writer};

/// The variable that names the settings file.
pub const SETTINGS_VARIABLE: &str = "WARPVET_RUN";
/// Stands for the device code in a program that `run` has built. The name of a file among the
/// journals follows it, which holds the architecture, the kernels and the variables, as Postcard.
pub const LIFTED_IMAGE: &str = "warpvet lifted ";
/// How the device image of a SYCL program starts if `run` has lifted its kernels, which follow. The
/// first four bytes make DPC++'s runtime take it for SPIR-V.
pub const LIFTED_SYCL: &[u8] = b"\x03\x02\x23\x07warpvet lifted\0";
const JOURNAL: &str = ".journal";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    /// As [`Kinds::as_repr`].
    pub enabled: u32,
    /// A regular expression for the names of the kernels to check.
    pub kernel: Option<String>,
    /// Which launches of those kernels to check, counted from 0 in each process.
    pub launches: Range<u64>,
    pub scan_nan: bool,
    /// If launches are to be proved: at how many different sizes of each kernel.
    pub proofs_per_kernel: Option<usize>,
    /// Whether CUDA's work runs on the simulator. That of other APIs always does.
    pub simulates_cuda: bool,
    /// The name of the device to simulate, if the user gave one.
    pub device: Option<String>,
    /// How many threads warpvet may keep busy. With 0, one for each core.
    pub jobs: usize,
    pub contracts: BTreeMap<String, Contract>,
    /// The environment variables that each process is to note.
    pub variables: Vec<String>,
    pub journals: PathBuf,
    /// For mapped files. It must be in memory, or the driver cannot pin them.
    pub mapped: PathBuf,
    pub cache: PathBuf,
    /// The `warpvet` program, which compiles for the processes.
    pub command: PathBuf,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Contract {
    /// The source's names for the parameters, which PTX does not keep.
    pub params: Vec<String>,
    pub requires: Vec<String>,
}

impl Settings {
    pub fn enabled(&self) -> Kinds {
        Kinds::from_repr_truncated(self.enabled)
    }

    /// The device to simulate.
    pub fn device(&self) -> &'static Device {
        self.device.as_deref().and_then(Device::named).unwrap_or(&DEVICES[0])
    }

    /// Gives the path for [`SETTINGS_VARIABLE`].
    pub fn save(&self) -> io::Result<PathBuf> {
        let path = self.journals.join("settings.json");
        fs::write(&path, serde_json::to_vec(self)?).map(|()| path)
    }

    pub fn load(path: &Path) -> io::Result<Settings> {
        Ok(serde_json::from_slice(&fs::read(path)?)?)
    }

    /// What each process has written so far, by process id.
    pub fn read_journals(&self) -> io::Result<Vec<Journal>> {
        let mut journals = Vec::new();
        for file in fs::read_dir(&self.journals)? {
            let file = file?;
            if file.file_name().to_string_lossy().ends_with(JOURNAL) {
                let text = fs::read(file.path())?;
                // A process that was killed may have left a part of its last line.
                let mut lines = text.split_inclusive(|&byte| byte == b'\n');
                let Some(Ok(process)) = lines.next().map(serde_json::from_slice) else { continue };
                let entries =
                    lines.filter(|line| line.ends_with(b"\n")).map(serde_json::from_slice);
                let entries = entries.collect::<Result<_, _>>()?;
                let mapped = fs::read(self.mapped.join(file.file_name()))?;
                journals.push(Journal { process, entries, mapped });
            }
        }
        journals.sort_by_key(|journal| journal.process.id);
        Ok(journals)
    }
}

/// The tables that apply to a kernel: by its whole name, or that name without template arguments.
pub fn tables_of<'a, T>(
    tables: &'a BTreeMap<String, T>,
    kernel: &str,
) -> impl Iterator<Item = &'a T> {
    let template = kernel.split_once('<').map(|(template, _)| template);
    [kernel].into_iter().chain(template).filter_map(|name| tables.get(name))
}

pub struct Journal {
    pub process: Process,
    pub entries: Vec<Entry>,
    mapped: Vec<u8>,
}

impl Journal {
    pub fn bytes(&self, place: &Place) -> &[u8] {
        self.mapped.get(place.clone()).unwrap_or_default()
    }

    pub fn count(&self, place: &Place) -> u64 {
        self.bytes(place).try_into().map_or(0, u64::from_ne_bytes)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Process {
    pub id: u32,
    /// Those of [`Settings::variables`] that are set.
    pub variables: BTreeMap<String, String>,
}

/// Bytes of a process's mapped file.
pub type Place = Range<usize>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    UsesCuda,
    Launches {
        kernel: String,
        outcome: Outcome,
        count: Place,
    },
    Fault {
        fault: Fault,
        kernel: Option<String>,
        stack: Vec<Frame>,
        count: Place,
    },
    /// A fault that the simulator saw in a kernel, for one place that launches it.
    Finding {
        finding: Box<Finding>,
        kernel: String,
        /// The block, and the thread in it.
        thread: Option<([u32; 3], [u32; 3])>,
        /// Earlier calls, each with a note.
        calls: Vec<(Vec<Frame>, String)>,
        stack: Vec<Frame>,
        count: Place,
    },
    /// The launches of one variant of a kernel from one place in the program.
    Guards {
        kernel: String,
        /// The file that holds the variant, as JSON.
        variant: PathBuf,
        stack: Vec<Frame>,
        records: Place,
        /// Zeros until the process has copied them from the device.
        counts: Place,
        /// For a pointer that was given no bytes, by its index: what an access through it means.
        dead_pointers: Vec<(usize, Fault)>,
    },
    /// Copies of texts that the program had compiled, with the call that gave them and the folder
    /// that it was running in.
    Texts {
        files: Vec<PathBuf>,
        stack: Vec<Frame>,
        folder: PathBuf,
    },
    /// A launch to prove. It replaces an earlier entry with the same kernel and position.
    Sizes {
        /// The file that holds the kernel, as Postcard.
        kernel: PathBuf,
        position: usize,
        sizes: Box<Sizes>,
        stack: Vec<Frame>,
    },
    /// Where a kernel is written, for one whose name does not say.
    Definition {
        kernel: String,
        position: warpvet_ir::finding::Position,
    },
    /// Something that was not checked, in one kernel or in the process.
    Gap {
        kernel: Option<String>,
        reason: String,
    },
}

/// All of a launch but its data.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sizes {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// By parameter: the bits of a number that such launches share, or 0 for a null pointer.
    pub numbers: Vec<Option<u64>>,
    pub objects: Vec<Placement>,
}

/// Where one of a kernel's objects starts in the allocation that holds it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Placement {
    pub object: ObjectId,
    /// The first object in the same allocation.
    pub within: ObjectId,
    /// Those in allocations that share only some bytes with it, as sub-buffers can.
    pub overlaps: Vec<ObjectId>,
    pub offset: u64,
    /// Of the allocation, as is the alignment.
    pub bytes: u64,
    pub align: u64,
    /// Whether the allocation is known to have bytes that nothing has written.
    pub has_unwritten: bool,
    pub limit: Option<Limit>,
}

/// What the flags of an OpenCL memory object leave a kernel to do with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Limit {
    ReadOnly,
    WriteOnly,
}

impl Limit {
    /// The verb for what it forbids, and its flag.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Limit::ReadOnly => ("writes", "CL_MEM_READ_ONLY"),
            Limit::WriteOnly => ("reads", "CL_MEM_WRITE_ONLY"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Outcome {
    Checked,
    /// The user's flags leave it out.
    Skipped,
    /// It ran untouched, for this reason.
    Unchecked(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    #[serde(with = "kind_name")]
    pub kind: Kind,
    pub message: String,
    /// Earlier calls, each with a note.
    pub related: Vec<(Vec<Frame>, String)>,
}

/// A stack lists these from the innermost.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Frame {
    /// A return address, as the file itself counts addresses.
    Native {
        file: PathBuf,
        address: u64,
    },
    Python {
        file: PathBuf,
        line: u32,
        function: String,
    },
}

mod kind_name {
    use serde::{Deserialize, Deserializer, Serializer, de};
    use warpvet_ir::Kind;

    pub fn serialize<S: Serializer>(kind: &Kind, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(kind)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Kind, D::Error> {
        String::deserialize(from)?.parse().map_err(de::Error::custom)
    }
}
