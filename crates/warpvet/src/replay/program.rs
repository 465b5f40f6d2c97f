//! Witnesses of whole programs: the files to compile, and the input to run them on.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use warpvet_ir::host::ProgramInput;
use warpvet_ir::spec::Origin;
use warpvet_ir::{Kind, Kinds};

use super::*;
use crate::args::SharedArgs;
use crate::program::{self, DeviceCode, Linked, Part};
use crate::settings::{Contract, ProveSettings};
use crate::values::{DeviceName, KindName};

const VERSION: u32 = 1;

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ProgramFile {
    version: u32,
    #[serde(default)]
    arguments: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    input: Vec<i64>,
    checks: Option<Vec<String>>,
    device: Option<String>,
    /// The first has `main`.
    program: Vec<File>,
    /// By kernel, the clauses that are not in the source.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    requires: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct File {
    /// Relative to the witness.
    source: PathBuf,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    flags: Vec<String>,
    /// Clauses for each of its kernels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    requires: Vec<String>,
}

impl ProgramFile {
    /// With no input yet, and absolute paths.
    pub fn new(linked: &Linked, settings: &ProveSettings) -> Self {
        let file = |source: &Arc<Source>| File {
            source: source.path.clone(),
            flags: source.flags.words(),
            requires: source.requires.clone(),
        };
        let requires = linked.program.kernels.iter().map(|kernel| {
            let flags =
                kernel.requires.iter().filter(|requirement| requirement.origin == Origin::Flag);
            let flags = flags.map(|requirement| kernel.clauses[requirement.clause].text.clone());
            (
                kernel.name.clone(),
                Vec::from_iter(
                    settings.contract_of(&kernel.name).requires.into_iter().chain(flags),
                ),
            )
        });
        let enabled = settings.shared.enabled;
        ProgramFile {
            version: VERSION,
            arguments: Vec::new(),
            input: Vec::new(),
            checks: (enabled != Kind::defaults())
                .then(|| enabled.iter().map(|kind| kind.to_string()).collect()),
            device: Some(linked.sources[0].device.name.to_owned()),
            program: linked.sources.iter().map(file).collect(),
            requires: requires.filter(|(_, clauses)| !clauses.is_empty()).collect(),
        }
    }

    /// The folder of `path` must exist.
    pub fn write(&self, path: &Path, input: &ProgramInput) -> Result<()> {
        let mut file = ProgramFile {
            arguments: input.arguments.clone(),
            input: input.numbers.clone(),
            ..self.clone()
        };
        let folder = files::absolute(path)?.with_file_name("").canonicalize()?;
        for File { source, .. } in &mut file.program {
            let real = source
                .with_file_name("")
                .canonicalize()?
                .join(source.file_name().unwrap_or_default());
            *source = pathdiff::diff_paths(&real, &folder).unwrap_or(real);
        }
        files::replace(path, toml::to_string(&file)?.as_bytes())
    }

    /// Gives none for any other file, such as one of a single launch.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        const MAX_BYTES: u64 = 1 << 24;
        let is_small = path.metadata().is_ok_and(|file| file.len() <= MAX_BYTES);
        let text = is_small.then(|| files::read_text(path).ok()).flatten();
        let Some(text) = text.filter(|text| text.lines().any(|line| line.trim() == "[[program]]"))
        else {
            return Ok(None);
        };
        let file: ProgramFile = files::parse_toml(path, &text)?;
        ensure!(
            file.version == VERSION,
            Located::new(path, 0, 0, format!("its version is not {VERSION}"))
        );
        Ok(Some(file))
    }

    pub fn settings(&self, path: &Path, args: SharedArgs) -> Result<ReplaySettings> {
        let mistake = |message: String| Located::new(path, 0, 0, message);
        let kinds = |names: &Vec<String>| {
            names
                .iter()
                .map(|name| Ok(name.parse::<KindName>()?.0))
                .collect::<Result<Kinds, String>>()
        };
        let header = Header {
            source: path.with_file_name(&self.program[0].source),
            checks: self.checks.as_ref().map(kinds).transpose().map_err(mistake)?,
            device: self
                .device
                .as_ref()
                .map(|name| name.parse::<DeviceName>())
                .transpose()
                .map_err(mistake)?
                .and_then(|name| name.0),
            ..Header::default()
        };
        SettingsFile::find(&args, &header.source)?.for_replay(args, &header)
    }

    pub fn replay(&self, path: &Path, settings: &ReplaySettings) -> Result<RunReport> {
        let (toolchain, shared) = (Toolchain::locate(), &settings.shared);
        let cache = Cache::open(None, &toolchain);
        let part = |file: &File| -> Result<Part> {
            let header = Header {
                source: path.with_file_name(&file.source),
                flags: file.flags.clone(),
                requires: file.requires.clone(),
                ..Header::default()
            };
            let source = Arc::new(source(path, &header, settings)?);
            let load =
                || source.is_cuda().then(|| cache.load(&source, None, &toolchain)).transpose();
            let (unit, host) = rayon::join(load, || source.compile_host(false, &toolchain, &cache));
            let warpvet_front_llvm::Unit { mut kernels, variables, .. } = unit?.unwrap_or_default();
            for kernel in &mut kernels {
                let requires = self.requires.get(&kernel.name).cloned().unwrap_or_default();
                load::prepare(
                    kernel,
                    &Contract { requires, ..Contract::default() },
                    shared.enabled,
                )?;
            }
            Ok(Part { host: host?, source, device: Some(DeviceCode { kernels, variables }) })
        };
        let parts: Vec<Part> = self.program.iter().map(part).collect::<Result<_>>()?;
        let linked = program::link(&parts, &toolchain)?
            .into_iter()
            .next()
            .context("nothing to check: no `main` uses a device")?;
        let options = warpvet_prove::Options {
            device: linked.sources[0].device,
            timeout: shared.timeout,
            enabled: shared.enabled,
            ..Default::default()
        };
        let input = ProgramInput { arguments: self.arguments.clone(), numbers: self.input.clone() };
        let (findings, unfinished) =
            warpvet_prove::replay_program(&linked.program, &input, &options);
        Ok(RunReport {
            kernel: linked.program.host.name,
            launch: Witness::of_program(input, None),
            trace: Vec::new(),
            findings,
            unfinished,
            gpu: None,
        })
    }
}
