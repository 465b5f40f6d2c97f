//! `warpvet.toml`, and how flags combine with it: a flag replaces a value and extends a list.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use regex::Regex;
use serde::Deserialize;
use warpvet_ir::device::Device;
use warpvet_ir::finding::Finding;
use warpvet_ir::{Kind, Kinds};
use warpvet_journal::tables_of;
use warpvet_sim::launch_file::Header;

use crate::args::{ProveArgs, RunArgs, SharedArgs};
use crate::compiler_flags::CompilerFlags;
use crate::output::Destination;
use crate::values::*;
use crate::{files, threads};

const FILE_NAME: &str = "warpvet.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct SettingsFile {
    /// The folder that the file's paths are relative to.
    #[serde(skip)]
    folder: PathBuf,
    #[serde(skip)]
    path: Option<PathBuf>,
    checks: Option<Checks>,
    kernel: Option<Pattern>,
    device: Option<DeviceName>,
    format: Option<FormatName>,
    output: Option<PathBuf>,
    fail_on: Option<FailOn>,
    jobs: Option<NonZeroUsize>,
    include: Vec<PathBuf>,
    define: Vec<String>,
    compiler_flags: Vec<String>,
    block: Option<Shape>,
    grid: Option<Shape>,
    requires: Vec<String>,
    infer: Option<bool>,
    host: Option<bool>,
    instantiate: Vec<String>,
    witness_dir: Option<PathBuf>,
    cache_dir: Option<PathBuf>,
    baseline: Option<PathBuf>,
    timeout: Option<Seconds>,
    kernels: BTreeMap<String, Contract>,
}

/// What is said about a kernel outside its source.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Contract {
    /// The names of the parameters, for `run`, which sees only PTX.
    pub params: Vec<String>,
    pub requires: Vec<String>,
    pub block: Option<Shape>,
    pub grid: Option<Shape>,
    pub allow: Vec<Allowance>,
}

/// A waiver for a whole kernel, or for one line of the file that the kernel is in.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Allowance {
    pub kind: KindName,
    #[serde(deserialize_with = "not_blank")]
    pub reason: String,
    pub line: Option<u32>,
}

fn not_blank<'de, D: serde::Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let reason = Some(String::deserialize(from)?).filter(|reason| !reason.trim().is_empty());
    reason.ok_or_else(|| serde::de::Error::custom("a waiver needs a reason"))
}

/// The settings of every command that makes a report.
#[derive(Clone)]
pub struct Shared {
    pub enabled: Kinds,
    pub kernel: Option<Pattern>,
    pub device: Option<&'static Device>,
    /// Whether to try each of [`Device::portable`].
    pub is_portable: bool,
    pub jobs: Option<NonZeroUsize>,
    pub timeout: Duration,
    pub destination: Destination,
}

impl Shared {
    pub fn names(&self) -> Option<&Regex> {
        self.kernel.as_ref().map(|pattern| &pattern.0)
    }

    pub fn selects(&self, kernel: &str) -> bool {
        self.names().is_none_or(|names| names.is_match(kernel))
    }

    /// Runs `work` on a pool of `jobs` threads.
    pub fn in_parallel<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        threads::in_pool(self.jobs.map_or(0, NonZeroUsize::get), work)
    }
}

pub struct ProveSettings {
    pub shared: Shared,
    pub compiler_flags: CompilerFlags,
    /// `None` leaves it to whether the kernel has a contract.
    pub infer: Option<bool>,
    pub follows_host: bool,
    pub instantiate: Vec<String>,
    pub witness_dir: PathBuf,
    pub uses_cache: bool,
    pub cache_dir: Option<PathBuf>,
    pub baseline: Option<PathBuf>,
    pub shard: Option<ShardName>,
    pub dump_smt: Option<PathBuf>,
    /// The settings file.
    pub file: Option<PathBuf>,
    /// Preconditions for every kernel.
    pub requires: Vec<String>,
    block: Layers,
    grid: Layers,
    by_kernel: BTreeMap<String, Contract>,
}

/// A shape that a flag gives overrides a kernel's own, which overrides the one for all kernels.
struct Layers {
    flag: Option<Shape>,
    for_all: Option<Shape>,
}

impl ProveSettings {
    /// All that the command line says about what is proved, but for the compiler's flags.
    pub fn meaning(&self) -> String {
        let Shared { enabled, kernel, device, timeout, .. } = &self.shared;
        let (kernel, device) = (kernel.as_ref().map(|own| &own.0), device.map(|own| own.name));
        let shapes = [&self.block, &self.grid].map(|layers| layers.flag.map(|shape| shape.0));
        let own = (self.infer, self.follows_host, &self.instantiate, &self.requires, shapes);
        format!("{:?}", (enabled, kernel, device, timeout, own))
    }

    /// The names of the tables that apply to none of these kernels.
    pub fn idle_tables<'k>(&self, kernels: impl Iterator<Item = &'k str>) -> BTreeSet<&str> {
        let names = self.by_kernel.keys().map(|name| (name.clone(), name.as_str())).collect();
        let used = BTreeSet::from_iter(kernels.flat_map(|kernel| tables_of(&names, kernel)));
        names.values().filter(|name| !used.contains(name)).copied().collect()
    }

    pub fn contract_of(&self, kernel: &str) -> Contract {
        let tables: Vec<_> = tables_of(&self.by_kernel, kernel).collect();
        let shape = |layers: &Layers, own: fn(&&Contract) -> Option<Shape>| {
            layers.flag.or_else(|| tables.iter().find_map(own)).or(layers.for_all)
        };
        Contract {
            params: Vec::new(),
            requires: tables.iter().flat_map(|table| table.requires.clone()).collect(),
            block: shape(&self.block, |table| table.block),
            grid: shape(&self.grid, |table| table.grid),
            allow: tables.iter().flat_map(|table| table.allow.clone()).collect(),
        }
    }
}

pub struct ReplaySettings {
    pub shared: Shared,
    pub compiler_flags: CompilerFlags,
    /// Only waivers: a launch file has its own shape and preconditions.
    pub contract: Contract,
}

pub struct RunSettings {
    pub shared: Shared,
    /// For sources.
    pub compiler_flags: CompilerFlags,
    pub proves: bool,
    pub witness_dir: PathBuf,
    pub infer: Option<bool>,
    by_kernel: BTreeMap<String, Contract>,
}

impl RunSettings {
    pub fn preconditions(&self) -> BTreeMap<String, warpvet_journal::Contract> {
        let clauses = |(name, table): (&String, &Contract)| {
            let shapes = [("blockDim", table.block), ("gridDim", table.grid)].into_iter();
            let shapes = shapes.flat_map(|(quantity, shape)| {
                let sizes = "xyz".chars().zip(shape.into_iter().flat_map(|shape| shape.0));
                sizes.map(move |(axis, size)| format!("{quantity}.{axis} == {size}"))
            });
            let requires = table.requires.iter().cloned().chain(shapes).collect();
            (name.clone(), warpvet_journal::Contract { params: table.params.clone(), requires })
        };
        self.by_kernel.iter().map(clauses).collect()
    }

    /// A contract with only the kernel's waivers. A process has added its preconditions.
    pub fn waivers(&self, kernel: &str) -> Contract {
        let allow = tables_of(&self.by_kernel, kernel).flat_map(|table| table.allow.clone());
        Contract { allow: allow.collect(), ..Contract::default() }
    }

    /// The user's reason to accept a finding.
    pub fn waiver(&self, kernel: &str, finding: &Finding) -> Option<&str> {
        let related = finding.related.iter().map(|related| &related.position);
        let lines =
            Vec::from_iter(related.chain([&finding.position]).map(|position| position.line));
        let mut all = tables_of(&self.by_kernel, kernel).flat_map(|table| &table.allow);
        let applies = |allowance: &&Allowance| {
            allowance.kind.0 == finding.kind
                && allowance.line.is_none_or(|line| lines.contains(&line))
        };
        all.find(applies).map(|allowance| &*allowance.reason)
    }
}

impl SettingsFile {
    /// Reads the file that `args` name, or else the nearest one above `input`, or else the nearest
    /// one above the current folder.
    pub fn find(args: &SharedArgs, input: &Path) -> Result<Self> {
        let starts = [files::absolute(input)?, std::env::current_dir()?];
        let candidates = starts.iter().flat_map(|start| start.ancestors());
        let nearest =
            || candidates.map(|folder| folder.join(FILE_NAME)).find(|path| path.is_file());
        let Some(path) = args.config.clone().or_else(nearest) else { return Ok(Self::default()) };
        let mut file: Self = files::parse_toml(&path, &files::read_text(&path)?)?;
        file.folder = files::absolute(&path)?;
        file.path = Some(file.folder.clone());
        file.folder.pop();
        Ok(file)
    }

    /// `kinds` is the set that `checks` starts from.
    fn shared(&self, args: SharedArgs, kinds: Kinds) -> Result<Shared> {
        let checks = self.checks.into_iter().chain(args.checks);
        let enabled = checks.fold(kinds, |kinds, checks| checks.apply(kinds));
        ensure!(!enabled.is_empty(), "nothing to check: every kind is turned off");
        let device = args.device.or(self.device);
        let file = args.report.output.or_else(|| self.resolve(&self.output));
        Ok(Shared {
            enabled,
            kernel: args.kernel.or_else(|| self.kernel.clone()),
            device: device.and_then(|name| name.0),
            is_portable: device.is_some_and(|name| name.0.is_none()),
            jobs: args.jobs.or(self.jobs),
            timeout: args.timeout.or(self.timeout).map_or(Duration::from_secs(30), |limit| limit.0),
            destination: Destination {
                format: FormatName::of(args.report.format.or(self.format), file.as_deref()),
                file,
                fail_on: args.report.fail_on.or(self.fail_on).unwrap_or_default(),
            },
        })
    }

    pub fn for_prove(self, mut args: ProveArgs) -> Result<ProveSettings> {
        let here = std::env::current_dir()?;
        let mut compiler_flags = flags(&args.include, &args.define, &args.compiler_flags, &here)?;
        compiler_flags.fall_back_on(self.compiler_flags()?);
        let mut witness_dir = self.witness_dir(args.witness_dir);
        let mut baseline = args.baseline.or_else(|| self.resolve(&self.baseline));
        if let Some(shard) = args.shard {
            let device = args.shared.device.or(self.device);
            ensure!(
                device.is_none_or(|name| name.0.is_some()),
                "--shard needs one device, not `portable`"
            );
            args.shared.report.format.get_or_insert(FormatName::Json);
            // Two shards may have witnesses of one name.
            witness_dir.push(format!("shard-{}", shard.index));
        }
        // The report that renews a baseline is not judged by it.
        let output = args.shared.report.output.as_deref().map(files::absolute).transpose()?;
        baseline.take_if(|path| files::absolute(path).ok() == output);
        Ok(ProveSettings {
            uses_cache: !args.no_cache && args.dump_smt.is_none(),
            cache_dir: args.cache_dir.or_else(|| self.resolve(&self.cache_dir)),
            baseline,
            shard: args.shard,
            dump_smt: args.dump_smt,
            file: self.path.clone(),
            shared: self.shared(args.shared, Kind::defaults())?,
            compiler_flags,
            infer: (args.infer || args.no_infer).then_some(args.infer).or(self.infer),
            follows_host: !args.no_host && self.host != Some(false),
            instantiate: [self.instantiate, args.instantiate].concat(),
            witness_dir,
            requires: [self.requires, args.requires].concat(),
            block: Layers { flag: args.block, for_all: self.block },
            grid: Layers { flag: args.grid, for_all: self.grid },
            by_kernel: self.kernels,
        })
    }

    pub fn for_run(self, args: &RunArgs) -> Result<RunSettings> {
        let is_timed = args.shared.timeout.is_some();
        ensure!(args.prove || !is_timed, "--timeout applies to a run only with --prove");
        Ok(RunSettings {
            shared: self.shared(args.shared.clone(), Kind::defaults())?,
            compiler_flags: self.compiler_flags()?,
            proves: args.prove,
            witness_dir: self.witness_dir(args.witness_dir.clone()),
            infer: self.infer,
            by_kernel: self.kernels,
        })
    }

    /// What the launch file says comes before what this file says.
    pub fn for_replay(mut self, args: SharedArgs, header: &Header) -> Result<ReplaySettings> {
        self.kernel = None;
        self.checks = self.checks.filter(|_| header.checks.is_none());
        self.device = header.device.map(|device| DeviceName(Some(device))).or(self.device);
        ensure!(
            args.device.is_none_or(|name| name.0.is_some()),
            "a launch is replayed on one device"
        );
        let allow = tables_of(&self.kernels, &header.kernel).flat_map(|table| table.allow.clone());
        Ok(ReplaySettings {
            shared: self.shared(args, header.checks.unwrap_or(Kind::defaults()))?,
            compiler_flags: self.compiler_flags()?,
            contract: Contract { allow: allow.collect(), ..Contract::default() },
        })
    }

    fn compiler_flags(&self) -> Result<CompilerFlags> {
        flags(&self.include, &self.define, &self.compiler_flags, &self.folder)
    }

    fn witness_dir(&self, flag: Option<PathBuf>) -> PathBuf {
        let named = flag.or_else(|| self.resolve(&self.witness_dir));
        named.unwrap_or_else(|| "warpvet-witnesses".into())
    }

    fn resolve(&self, path: &Option<PathBuf>) -> Option<PathBuf> {
        path.as_ref().map(|path| self.folder.join(path))
    }
}

fn flags(
    include: &[PathBuf],
    define: &[String],
    others: &[String],
    folder: &Path,
) -> Result<CompilerFlags> {
    let include = include.iter().map(|folder| format!("-I{}", folder.display()));
    let define = define.iter().map(|definition| format!("-D{definition}"));
    CompilerFlags::from_user(include.chain(define).chain(others.iter().cloned()).collect(), folder)
}
