//! Compiles a source file's device code to unoptimised bitcode.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use warpvet_toolchain::{Clang, Toolchain};

use crate::module::Language;
use crate::{Error, Options};

const COMMON_FLAGS: &[&str] = &[
    "-O0",
    "-g",
    "-fstandalone-debug",
    // Paths stay as they were typed.
    "-fdebug-compilation-dir=.",
    "-fno-discard-value-names",
    "-w",
    "-Xclang",
    "-disable-llvm-passes",
];

/// With these checks clang does not fold faulty arithmetic on constants. They are removed again.
const CHECKS: &str = "signed-integer-overflow,integer-divide-by-zero,shift-exponent";

pub struct Compiler {
    clang: Clang,
    /// All but the user's own.
    flags: Vec<OsString>,
    /// The folders whose headers are not the user's own code.
    libraries: Vec<PathBuf>,
    cache: PathBuf,
    language: Language,
}

impl Compiler {
    pub fn new(
        language: Language,
        options: &Options,
        toolchain: &Toolchain,
    ) -> Result<Self, Error> {
        let cache = toolchain.cache_dir().join("headers");
        let mut libraries = vec!["/usr/include".into(), "/usr/lib".into(), cache.clone()];
        let mut flags: Vec<OsString> = COMMON_FLAGS.iter().map(Into::into).collect();
        for option in ["-fsanitize", "-fsanitize-trap"] {
            flags.extend(["-Xclang".into(), format!("{option}={CHECKS}").into()]);
        }
        match language {
            Language::Cuda => {
                let cuda = toolchain.cuda()?;
                flags.extend(["-x", "cuda", "--cuda-device-only", "-std=c++17"].map(Into::into));
                flags.push(format!("--cuda-gpu-arch=sm_{}", options.device.architecture).into());
                flags.extend(cuda.flags);
                libraries.push(cuda.root);
            }
            Language::OpenCl => {
                // In C, a function that is only `inline` would have no definition.
                let opencl = ["-x", "cl", "--target=spir64", "-cl-std=CL3.0", "-fgnu89-inline"];
                flags.extend(opencl.map(Into::into));
            }
        }
        Ok(Compiler { clang: toolchain.clang()?, flags, libraries, cache, language })
    }

    pub fn is_library(&self, path: &Path) -> bool {
        let text = path.to_string_lossy();
        self.libraries.iter().any(|folder| path.starts_with(folder))
            || ["/lib/clang/", "/include/c++/"].iter().any(|part| text.contains(part))
    }

    /// Compiles `text` as if it were the contents of `path`.
    pub fn compile(
        &self,
        path: &Path,
        text: &[u8],
        user_flags: &[OsString],
    ) -> Result<Vec<u8>, Error> {
        let failed = |cause| Error::Clang { program: self.clang.program.clone(), cause };
        let output = self.run(path, text, user_flags).map_err(failed)?;
        if !output.status.success() {
            let diagnostics = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
            return Err(Error::Compile { path: path.to_owned(), diagnostics });
        }
        Ok(output.stdout)
    }

    fn run(&self, path: &Path, text: &[u8], user_flags: &[OsString]) -> io::Result<Output> {
        let mut contents = tempfile::NamedTempFile::new()?;
        contents.write_all(text)?;
        let mut prelude = tempfile::NamedTempFile::new()?;
        prelude.write_all(match self.language {
            Language::Cuda => include_bytes!("prelude.cuh"),
            Language::OpenCl => include_bytes!("prelude.cl"),
        })?;
        let _ = &self.cache;
        let remap = [path.as_os_str(), contents.path().as_os_str()].join(OsStr::new(";"));
        Command::new(&self.clang.program)
            .args(&self.flags)
            .arg("-include")
            .arg(prelude.path())
            .args(user_flags)
            .args(["-c", "-emit-llvm", "-o", "-", "-Xclang", "-remap-file", "-Xclang"])
            .arg(remap)
            .arg(path)
            .stdin(Stdio::null())
            .output()
    }
}
