use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A kernel that is proved as it stands.
pub const SAFE: &str = "\
//@ requires blockDim.x == 32 && gridDim.x == 1 && len(y) >= 32
__global__ void safe(int *y) {
    y[threadIdx.x] = 0;
}
";

/// A kernel whose last thread writes out of bounds, on line 3.
pub const OVERRUN: &str = "\
//@ requires blockDim.x == 32 && gridDim.x == 1 && len(y) == 32
__global__ void overrun(int *y) {
    y[threadIdx.x + 1] = 0;
}
";

/// A kernel that is safe under preconditions that it does not state.
pub const BARE: &str = "\
__global__ void bare(int *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = 0;
}
";

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// A scratch folder, with a space in its name, that warpvet runs in, and one for its results.
pub struct Project(TempDir, TempDir);

impl Project {
    pub fn new() -> Self {
        Project(
            tempfile::Builder::new().prefix("my project ").tempdir().unwrap(),
            tempfile::tempdir().unwrap(),
        )
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn cache(&self) -> &Path {
        self.1.path()
    }

    /// `arguments` are split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpvet"));
        command.args(shlex::split(arguments).unwrap()).current_dir(self.0.path());
        command.env("NO_COLOR", "1").env("WARPVET_CACHE_DIR", self.cache());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }
}

pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Run {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Run {
        command.output().unwrap().into()
    }

    pub fn printed(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}", self.printed());
        assert!(!self.stderr.contains("panicked"), "\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        assert!(self.printed().contains(part), "no `{part}` in\n{}", self.printed());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("no JSON in\n{}", self.printed()))
    }

    #[track_caller]
    pub fn kernel_names(&self) -> Vec<String> {
        let json = self.json();
        items(&json["kernels"]).map(|kernel| kernel["name"].as_str().unwrap().into()).collect()
    }

    /// The findings whose verdict is `failed`.
    #[track_caller]
    pub fn faults(&self) -> Vec<Value> {
        items(&self.json()["findings"])
            .filter(|found| found["verdict"] == "failed")
            .cloned()
            .collect()
    }
}

/// The language and text of each fenced block.
pub fn code_blocks(markdown: &str) -> impl Iterator<Item = (&str, &str)> {
    markdown.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

pub fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().unwrap().iter()
}

/// Runs `check` on every item, and then fails with the names of those that it panicked on.
pub fn check_all<T: Sync + std::fmt::Debug>(all: &[T], check: impl Fn(&T) + Sync) {
    use rayon::prelude::*;
    assert!(!all.is_empty());
    let check = |item| std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(item)));
    let failed: Vec<_> = all.par_iter().filter(|item| check(item).is_err()).collect();
    assert!(failed.is_empty(), "{} of {} failed: {failed:#?}", failed.len(), all.len());
}
