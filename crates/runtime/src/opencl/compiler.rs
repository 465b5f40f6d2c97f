//! Has the `warpvet` command compile a program, in a process of its own. The program's process may
//! hold another LLVM, and the command keeps the cache.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};
use warpvet_front_llvm::opencl::{Reply, Request, Source};
use warpvet_journal::Entry;

use super::{Platform, device};
use crate::cache;
use crate::stack::Site;

/// Without a `-cl-std`, a program has the newest OpenCL C 1.x. Headers are also sought where the
/// program runs.
const FIRST_FLAGS: [&str; 2] = ["-cl-std=CL1.2", "-D__OPENCL_VERSION__=300"];

/// The starts of options that tune one vendor's compiler, or that make no difference to a run.
const IGNORED: &[&str] = &[
    "-O",
    "-W",
    "-g",
    "-w",
    "-cl-intel-",
    "-cl-nv-",
    "-cl-no-subgroup-ifp",
    "-cl-opt-disable",
    "-cl-strict-aliasing",
    "-cl-uniform-work-group-size",
    "-fbin-",
    "-fno-bin-",
];

/// All that decides what one source compiles to. A binary is a list of these.
#[derive(Clone, Serialize, Deserialize)]
pub struct Translation {
    pub text: Vec<u8>,
    pub flags: Vec<OsString>,
    /// Those that the program gives by name.
    pub headers: Vec<(Vec<u8>, Vec<u8>)>,
}

/// Clang's flags for a string of build options, or what is wrong with it.
pub fn flags(options: &[u8]) -> Result<Vec<OsString>, String> {
    let words = shlex::bytes::split(options).ok_or("the options have an unclosed quotation")?;
    let (mut words, mut flags) = (words.into_iter(), Vec::from(FIRST_FLAGS.map(OsString::from)));
    let folder = |name: &[u8]| {
        let name = Path::new(OsStr::from_bytes(name));
        std::path::absolute(name).unwrap_or_else(|_| name.into()).into_os_string()
    };
    while let Some(word) = words.next() {
        let shown = String::from_utf8_lossy(&word).into_owned();
        if let [b'-', letter @ (b'D' | b'U' | b'I'), attached @ ..] = &word[..] {
            let value = if attached.is_empty() { words.next() } else { Some(attached.into()) };
            let value = value.ok_or_else(|| format!("the option `{shown}` needs a value"))?;
            let value =
                if *letter == b'I' { folder(&value) } else { OsStr::from_bytes(&value).into() };
            flags.extend([OsStr::from_bytes(&word[..2]).into(), value]);
        } else if IGNORED.iter().any(|start| shown.starts_with(start)) {
        } else if shown.starts_with("-cl-") {
            flags.push(shown.into());
        } else {
            return Err(format!("`{shown}` is not an option of OpenCL's compiler"));
        }
    }
    flags.extend(["-I".into(), folder(b".")]);
    Ok(flags)
}

/// Whether a header of this name stays in the folder that it is saved in.
pub fn is_header_name(name: &[u8]) -> bool {
    let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    !name.is_empty() && Path::new(OsStr::from_bytes(name)).components().all(is_plain)
}

impl Translation {
    /// Saves its files under `root`, at names that only their contents decide.
    fn save(&self, root: &Path) -> io::Result<(Source, Vec<PathBuf>)> {
        let contents = postcard::to_allocvec(&(&self.text, &self.headers));
        let hash = blake3::hash(&contents.map_err(io::Error::other)?);
        let folder = root.join("opencl").join(&hash.to_hex()[..24]);
        let (path, included) = (folder.join("program.cl"), folder.join("include"));
        let headers = self.headers.iter().filter(|(name, _)| is_header_name(name));
        let headers = headers.map(|(name, text)| (included.join(OsStr::from_bytes(name)), text));
        let mut saved = Vec::new();
        for (path, text) in headers.chain([(path.clone(), &self.text)]) {
            if std::fs::read(&path).ok().as_ref() != Some(text) {
                cache::replace(&path, text)?;
            }
            saved.push(path);
        }
        let first = ["-I".into(), included.into()];
        Ok((Source { path, flags: first.into_iter().chain(self.flags.clone()).collect() }, saved))
    }
}

impl Platform {
    /// Each part comes with the call in which the program gave its text.
    pub fn compile(&mut self, parts: &[(Translation, Site)], links: bool) -> Reply {
        self.try_to_compile(parts, links).unwrap_or_else(|why| {
            let reason = format!("a program, which warpvet could not build: {why}");
            self.log.gap(None, &reason);
            Err(reason)
        })
    }

    fn try_to_compile(&mut self, parts: &[(Translation, Site)], links: bool) -> io::Result<Reply> {
        let mut sources = Vec::new();
        for (part, origin) in parts {
            // A cache that cannot be written only costs time.
            let saved = part.save(&self.settings.cache);
            let (mut source, files) = saved.or_else(|_| part.save(&self.settings.journals))?;
            let (stack, folder) = (origin.frames(), std::env::current_dir().unwrap_or_default());
            self.log.append(&Entry::Texts { files, stack, folder });
            source.flags.extend(device::language_flags(self.device.profile).map(OsString::from));
            sources.push(source);
        }
        self.ask_command(sources, links)
    }

    /// The kernels of a SPIR-V module.
    pub fn translate(&mut self, module: &[u8]) -> Reply {
        let path = self.settings.journals.join(format!("{}.spv", blake3::hash(module).to_hex()));
        let reply = cache::replace(&path, module)
            .and_then(|()| self.ask_command(vec![Source { path, flags: Vec::new() }], true));
        reply.unwrap_or_else(|why| Err(why.to_string()))
    }

    fn ask_command(&self, sources: Vec<Source>, links: bool) -> io::Result<Reply> {
        let request = Request { sources, links, device: self.device.profile.name.into() };
        let request = postcard::to_allocvec(&request).map_err(io::Error::other)?;
        let mut command = Command::new(&self.settings.command);
        command.arg("build-opencl").env_remove("LD_PRELOAD");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let (mut reply, mut complaint) = (Vec::new(), String::new());
        child.stdin.take().map(|mut input| input.write_all(&request)).transpose()?;
        child.stdout.take().map(|mut output| output.read_to_end(&mut reply)).transpose()?;
        child.stderr.take().map(|mut errors| errors.read_to_string(&mut complaint));
        // The program's own handler may have reaped it.
        child.wait().ok();
        postcard::from_bytes(&reply).map_err(|_| io::Error::other(complaint.trim()))
    }
}
