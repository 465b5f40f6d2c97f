//! Recognises a folder of CUDA's headers, and tells clang about it.

use std::ffi::OsString;
use std::path::PathBuf;

/// The folder, in an installed root, that holds the optional headers.
pub(crate) const LIBRARIES: &str = "libraries";

/// The folder that warpvet's wheel adds to NVIDIA's, for headers that clang cannot do without.
pub(crate) const STAND_INS: &str = "warpvet";

/// The folder of a toolkit that holds libdevice.
pub(crate) const LIBDEVICE: &str = "nvvm/libdevice";

/// Clang includes this cuRAND header in every CUDA file.
pub(crate) const CURAND_HEADER: &str = "curand_mtgp32_kernel.h";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cuda {
    /// Every CUDA header is below this folder.
    pub root: PathBuf,
    /// The flags that make clang use these headers, and no libdevice.
    pub flags: Vec<OsString>,
}

impl Cuda {
    pub(crate) fn at(root: PathBuf) -> Option<Cuda> {
        let root = root.canonicalize().ok()?;
        let include = root.join("include");
        let needed = ["cuda_runtime.h", "crt/host_defines.h", CURAND_HEADER];
        let stand_ins = root.join(STAND_INS);
        let has = |name: &&str| include.join(name).is_file() || stand_ins.join(name).is_file();
        if !root.join("bin").is_dir() || !needed.iter().all(has) {
            return None;
        }
        let mut cuda_path = OsString::from("--cuda-path=");
        cuda_path.push(&root);
        let mut flags = vec![cuda_path];
        // Without a known version, clang expands `<<<>>>` to a function that CUDA no longer has.
        let fixed =
            ["-nocudalib", "-Wno-unknown-cuda-version", "-Xclang", "-target-sdk-version=12.9"];
        flags.extend(fixed.map(OsString::from));
        for folder in [include.join("cccl"), root.join(LIBRARIES)] {
            if folder.is_dir() {
                flags.extend(["-isystem".into(), folder.into()]);
            }
        }
        if stand_ins.is_dir() {
            flags.extend(["-idirafter".into(), stand_ins.into()]);
        }
        Some(Cuda { root, flags })
    }

    pub(crate) fn library_headers(&self) -> Option<PathBuf> {
        let folders = ["include", LIBRARIES].map(|folder| self.root.join(folder));
        folders.into_iter().find(|folder| folder.join("cublas_v2.h").is_file())
    }
}
