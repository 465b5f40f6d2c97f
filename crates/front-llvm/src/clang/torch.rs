//! The headers and flags that PyTorch's own builder gives to an extension.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use regex::bytes::Regex;
use rustc_hash::FxHashSet;

use super::flags::{self, Effect, Flag};

/// The folders that PyTorch's headers are in.
pub const NAMESPACES: [&str; 3] = ["torch/", "ATen/", "c10/"];

/// Where the C++ front end lies, within PyTorch's `include`.
const API: &str = "torch/csrc/api/include";

/// Prints where Python's headers are, and then PyTorch's, without the seconds that an import takes.
const LOCATE: &str = "\
import importlib.util, os, sysconfig
print(sysconfig.get_path('include'))
torch = importlib.util.find_spec('torch')
if torch and torch.origin:
    print(os.path.join(os.path.dirname(torch.origin), 'include'))";

/// Whether a file includes one of PyTorch's headers, itself or through the user's headers.
fn is_used(path: &Path, flags: &[Flag]) -> bool {
    let include = Regex::new(r#"(?m-u)^[ \t]*#[ \t]*include[ \t]*([<"])([^>"\n]+)"#)
        .expect("the pattern is valid");
    let (mut pending, mut seen) = (vec![path.to_owned()], FxHashSet::default());
    while let Some(file) = pending.pop() {
        let text = std::fs::read(&file).unwrap_or_default();
        for parts in
            include.captures_iter(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text))
        {
            let name = String::from_utf8_lossy(&parts[2]);
            if NAMESPACES.iter().any(|start| name.starts_with(start)) {
                return true;
            }
            let given = flags::folders(flags).filter(|folder| !folder.1).map(|folder| folder.0);
            let mut folders = file.parent().filter(|_| &parts[1] == b"\"").into_iter().chain(given);
            let found = folders.find_map(|folder| folder.join(&*name).canonicalize().ok());
            pending.extend(found.filter(|found| found.is_file() && seen.insert(found.clone())));
        }
    }
    false
}

fn holds_torch(folder: &Path) -> bool {
    folder.join(API).is_dir()
}

/// Takes PyTorch's folders out of the user's flags, so that they count as a library's. Gives them
/// with Python's, or nothing if the file does not use PyTorch or that is not installed.
pub fn take_folders(path: &Path, user_flags: &mut Vec<Flag>) -> Vec<PathBuf> {
    if !is_used(path, user_flags) {
        return Vec::new();
    }
    // Python imports from its current folder, which must not be the project's.
    let python =
        Command::new("python3").args(["-c", LOCATE]).current_dir("/").stdin(Stdio::null()).output();
    let printed = python.map(|output| output.stdout).unwrap_or_default();
    let printed = String::from_utf8_lossy(&printed);
    let (python, installed): (Vec<_>, Vec<_>) =
        printed.lines().map(PathBuf::from).partition(|folder| !holds_torch(folder));
    let given =
        flags::folders(user_flags).map(|folder| folder.0).find(|folder| holds_torch(folder));
    let Some(torch) = given.map(Path::to_owned).or(installed.into_iter().next()) else {
        return Vec::new();
    };
    let mut folders = vec![torch.join(API), torch];
    user_flags.retain(
        |flag| !matches!(&flag.effect, Effect::Folder { path, .. } if folders.contains(path)),
    );
    let has_python = flags::folders(user_flags).any(|folder| folder.0.join("Python.h").is_file());
    folders.extend(python.into_iter().filter(|_| !has_python));
    folders
}

/// The flags for a file that uses the headers in these folders.
pub fn flags(folders: &[PathBuf]) -> impl Iterator<Item = OsString> {
    let fixed = [
        "-std=c++20",
        "-fshow-overloads=best",
        // With CUDA's own operators, those of `at::Half` are ambiguous.
        "-D__CUDA_NO_HALF_OPERATORS__",
        "-D__CUDA_NO_HALF_CONVERSIONS__",
        "-D__CUDA_NO_BFLOAT16_CONVERSIONS__",
        "-D__CUDA_NO_HALF2_OPERATORS__",
        // This stands in for a header that only the builds for CUDA have.
        "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE",
    ];
    let folders = folders.iter().flat_map(|folder| ["-isystem".into(), folder.into()]);
    fixed.into_iter().map(OsString::from).chain(folders)
}

/// Whether clang's diagnostics say that PyTorch's headers are missing.
pub fn is_missing(diagnostics: &str) -> bool {
    let mut missing = diagnostics.lines().filter(|line| line.ends_with("file not found"));
    missing.any(|line| NAMESPACES.iter().any(|start| line.contains(&format!("'{start}"))))
}
