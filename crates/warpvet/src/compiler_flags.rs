//! Turns the flags of nvcc, gcc and clang into those that decide what a source file means.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use warpvet_ir::device::Device;

use crate::files;

/// How deep files of options may name each other.
const MAX_NESTING: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CompilerFlags {
    /// For clang, each option with its value in one word. Paths are absolute.
    pub clang: Vec<String>,
    /// The newest compute capability that is named, such as 86.
    architecture: Option<u32>,
    /// Whether `-x cu` makes the file CUDA, whatever its name.
    pub forces_cuda: bool,
}

#[derive(Clone, Copy)]
enum Meaning {
    /// Clang's prefix for a path.
    Path(&'static str),
    /// Clang's prefix for any other value.
    Text(&'static str),
    OptionsFile,
    HostFlags,
    Architecture,
    Language,
    /// A word that clang hands to one of its stages.
    Forwarded,
    Irrelevant,
}

/// The options that take a value, as the next word or after `=`. Those of one letter may also
/// have it attached.
const WITH_VALUE: &[(&[&str], Meaning)] = &[
    (&["-I", "--include-path"], Meaning::Path("-I")),
    (&["-isystem", "--system-include"], Meaning::Path("-isystem")),
    (&["-iquote"], Meaning::Path("-iquote")),
    (&["-include", "--pre-include"], Meaning::Path("--include=")),
    (&["-D", "--define-macro"], Meaning::Text("-D")),
    (&["-U", "--undefine-macro"], Meaning::Text("-U")),
    (&["-std", "--std"], Meaning::Text("-std=")),
    (&["-cl-std"], Meaning::Text("-cl-std=")),
    (&["--options-file", "-optf"], Meaning::OptionsFile),
    (&["-Xcompiler", "--compiler-options"], Meaning::HostFlags),
    (&["-gencode", "--generate-code", "-arch", "--gpu-architecture"], Meaning::Architecture),
    (&["-code", "--gpu-code", "--cuda-gpu-arch", "--offload-arch"], Meaning::Architecture),
    (&["-x", "--x"], Meaning::Language),
    (&["-Xclang", "-mllvm"], Meaning::Forwarded),
    (&["-o", "--output-file", "-MF", "-MT", "-L", "-l", "--optimize"], Meaning::Irrelevant),
    (&["-Xptxas", "--ptxas-options", "-Xlinker", "--linker-options"], Meaning::Irrelevant),
    (&["-Xcudafe", "-Xfatbin", "-Xnvlink", "-ccbin", "--compiler-bindir"], Meaning::Irrelevant),
    (&["-rdc", "--relocatable-device-code", "-cudart", "--cudart"], Meaning::Irrelevant),
    (&["-maxrregcount", "--maxrregcount", "-t", "--threads"], Meaning::Irrelevant),
    (&["--default-stream", "-diag-suppress", "--diag-suppress"], Meaning::Irrelevant),
    (&["-fsycl-targets", "-fsycl-device-code-split", "-fp-model"], Meaning::Irrelevant),
    (&["-Xs", "-Xsycl-target-backend"], Meaning::Irrelevant),
    (&["-fmad", "--fmad", "-ftz", "--ftz"], Meaning::Irrelevant),
    (&["-prec-div", "--prec-div", "-prec-sqrt", "--prec-sqrt"], Meaning::Irrelevant),
];

/// Switches that clang rejects or warpvet sets itself. Optimisation would erase faults.
const IRRELEVANT_SWITCHES: &str = "-c -dc -dw -g -G -m64 -MD -MMD -shared -ptx -cubin -fatbin \
    -O -O0 -O1 -O2 -O3 -Os -Oz -Ofast -Werror -lineinfo --generate-line-info --device-debug \
    -use_fast_math --use_fast_math -extended-lambda --extended-lambda \
    -expt-extended-lambda --expt-extended-lambda -expt-relaxed-constexpr --expt-relaxed-constexpr \
    -forward-unknown-to-host-compiler --forward-unknown-to-host-compiler";

const SYCL: &str = "-fsycl";
const SYCL_SWITCHES: [&str; 2] = [SYCL, "-fno-sycl-id-queries-fit-in-int"];

impl CompilerFlags {
    pub fn forces_sycl(&self) -> bool {
        self.clang.iter().any(|flag| flag == SYCL)
    }

    /// Flags that were written for warpvet. Those that are not known here are left to clang.
    pub fn from_user(words: Vec<String>, folder: &Path) -> Result<Self> {
        Self::translate(words, Scope { folder, keeps_unknown: true, depth: 0 })
    }

    /// A build's command, run in `folder`. Flags that are not known here are dropped.
    pub fn from_build(words: Vec<String>, folder: &Path) -> Result<Self> {
        Self::translate(words, Scope { folder, keeps_unknown: false, depth: 0 })
    }

    /// Adds flags that give way to those already here: headers are searched for in the order of
    /// the flags, and otherwise the last flag wins.
    pub fn fall_back_on(&mut self, weaker: Self) {
        let (folders, others): (Vec<_>, Vec<_>) =
            weaker.clang.into_iter().partition(|flag| flag.starts_with("-I"));
        self.clang = [others, std::mem::take(&mut self.clang), folders].concat();
        self.architecture = self.architecture.or(weaker.architecture);
        self.forces_cuda |= weaker.forces_cuda;
    }

    /// Flags that [`Self::from_user`] reads back as these, apart from the device.
    pub fn words(&self) -> Vec<String> {
        self.clang.iter().cloned().chain(self.forces_cuda.then(|| "-xcu".into())).collect()
    }

    pub fn device(&self) -> Option<&'static Device> {
        self.architecture.map(Device::nearest)
    }

    fn translate(words: Vec<String>, scope: Scope) -> Result<Self> {
        let mut flags = Self::default();
        flags.add_all(words, scope)?;
        Ok(flags)
    }

    fn add_all(&mut self, words: Vec<String>, scope: Scope) -> Result<()> {
        ensure!(scope.depth <= MAX_NESTING, "compiler options nest over {MAX_NESTING} deep");
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            if let Some(file) = word.strip_prefix('@') {
                self.add(&word, Meaning::OptionsFile, file, scope)?;
            } else if let Some((meaning, attached)) = recognize(&word) {
                let value = attached.map(str::to_owned).or_else(|| words.next());
                let value = value.with_context(|| format!("the flag {word} needs a value"))?;
                self.add(&word, meaning, &value, scope)?;
            } else if SYCL_SWITCHES.contains(&word.as_str())
                || scope.keeps_unknown && !IRRELEVANT_SWITCHES.split(' ').any(|s| s == word)
            {
                self.clang.push(word);
            }
        }
        Ok(())
    }

    fn add(&mut self, option: &str, meaning: Meaning, value: &str, scope: Scope) -> Result<()> {
        let inner = Scope { depth: scope.depth + 1, ..scope };
        match meaning {
            Meaning::Path(prefix) => {
                // nvcc takes lists, and a forced header may be on the search path.
                let is_list = !scope.folder.join(value).exists();
                for name in value.split(|c| is_list && c == ',') {
                    let path = scope.folder.join(name);
                    let is_searched = prefix == "--include=" && !path.exists();
                    let path = if is_searched { name.into() } else { files::absolute(&path)? };
                    self.clang.push(format!("{prefix}{}", path.display()));
                }
            }
            Meaning::Text(prefix) => self.clang.push(format!("{prefix}{value}")),
            Meaning::OptionsFile => {
                for name in value.split(',') {
                    let text = files::read_text(&scope.folder.join(name))?;
                    self.add_all(split(&text.replace('\r', "\n"))?, inner)?;
                }
            }
            Meaning::HostFlags => {
                let words = value.split([',', ' ']).map(str::to_owned).collect();
                self.add_all(words, Scope { keeps_unknown: false, ..inner })?;
            }
            Meaning::Architecture => {
                let numbers = value.split(|c: char| !c.is_ascii_digit());
                let newest = numbers.filter_map(|digits| digits.parse().ok()).max();
                self.architecture = self.architecture.max(newest);
            }
            Meaning::Language => self.forces_cuda = matches!(value, "cu" | "cuda"),
            Meaning::Forwarded if scope.keeps_unknown => {
                let option = option.split('=').next().unwrap_or(option);
                self.clang.extend([option.into(), value.into()]);
            }
            Meaning::Forwarded | Meaning::Irrelevant => {}
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Scope<'a> {
    folder: &'a Path,
    keeps_unknown: bool,
    depth: usize,
}

/// The meaning of an option that takes a value, and the value if it is in the same word.
fn recognize(word: &str) -> Option<(Meaning, Option<&str>)> {
    let mut options = (WITH_VALUE.iter())
        .flat_map(|&(names, meaning)| names.iter().map(move |&name| (name, meaning)));
    options.find_map(|(name, meaning)| {
        let rest = word.strip_prefix(name)?;
        let may_attach = matches!(name, "-I" | "-D" | "-U" | "-x" | "-L" | "-l" | "-isystem");
        match rest.strip_prefix('=') {
            Some(value) => Some((meaning, Some(value))),
            None if rest.is_empty() => Some((meaning, None)),
            None => may_attach.then_some((meaning, Some(rest))),
        }
    })
}

/// Splits a command as a shell would.
pub fn split(command: &str) -> Result<Vec<String>> {
    shlex::split(command).with_context(|| format!("a quotation is not closed in `{command}`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build(command: &str, folder: &Path) -> Result<CompilerFlags> {
        CompilerFlags::from_build(split(command)?, folder)
    }

    #[test]
    fn a_build_command_keeps_only_what_gives_meaning() {
        let command = r#"nvcc -forward-unknown-to-host-compiler -DN=4 -D "S=a, b" -Iinc,/x
            -isystem=/sys -O3 -std=c++17 "--generate-code=arch=compute_80,code=[compute_80,sm_80]"
            -gencode arch=compute_87,code=sm_87 -Xcompiler=-fPIC,-DHOST -Xptxas -DNOT -lineinfo
            -Xcudafe --diag_suppress=1 -x cu -c k.cpp -o k.o"#;
        let flags = build(command, Path::new("/b")).unwrap();
        let expected =
            ["-DN=4", "-DS=a, b", "-I/b/inc", "-I/x", "-isystem/sys", "-std=c++17", "-DHOST"];
        assert_eq!(flags.clang, expected);
        assert_eq!(flags.device().unwrap().name, "sm_87");
        assert!(flags.forces_cuda);
    }

    #[test]
    fn a_users_unknown_flags_reach_clang_but_optimisation_does_not() {
        let words = split("-O3 -funsigned-char --use_fast_math -Xclang -O0 -arch=sm_60").unwrap();
        let flags = CompilerFlags::from_user(words, Path::new("/")).unwrap();
        assert_eq!(flags.clang, ["-funsigned-char", "-Xclang", "-O0"]);
        assert_eq!(flags.device().unwrap().name, "sm_75");
    }

    #[test]
    fn options_files_are_read_and_a_cycle_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.rsp"), "\u{feff}-DA\r\n\"-I/my headers\"\r\n")
            .unwrap();
        std::fs::write(folder.path().join("cycle.rsp"), "@cycle.rsp").unwrap();
        let flags = build("nvcc --options-file a.rsp", folder.path()).unwrap();
        assert_eq!(flags.clang, ["-DA", "-I/my headers"]);
        assert!(build("nvcc @cycle.rsp", folder.path()).unwrap_err().to_string().contains("nest"));
    }

    #[test]
    fn stronger_flags_are_searched_first_and_defined_last() {
        let mut flags = build("-I/strong -DN=1", Path::new("/")).unwrap();
        flags.fall_back_on(build("-I/weak -DN=2", Path::new("/")).unwrap());
        assert_eq!(flags.clang, ["-DN=2", "-I/strong", "-DN=1", "-I/weak"]);
    }
}
