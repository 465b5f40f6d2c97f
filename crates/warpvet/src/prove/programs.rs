//! Proves files that have host code: each program as a whole, and each kernel that none launches.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use rayon::prelude::*;
use warpvet_front_llvm::host::{self, Entries, HostFile};
use warpvet_ir::Kernel;
use warpvet_ir::host::Program;
use warpvet_prove::{Options, ProgramReport, Reported};
use warpvet_report::Witness;

use super::harvest::Harvest;
use super::kernel::{self, Proof};
use super::{Job, shards};
use crate::error::{self, Located, contain_panic};
use crate::inputs::Input;
use crate::load::{Source, front_end};
use crate::output;
use crate::program::{self, DeviceCode, Home, Linked, Part};
use crate::replay::program::ProgramFile;

/// An input that may have host code.
struct Host {
    /// Its place among all inputs.
    index: usize,
    input: Input,
    file: Result<HostFile>,
}

/// A kernel that is ready to prove, and where it is from.
type Loaded = (Arc<Source>, Kernel);

fn may_have_host_code(input: &Input) -> bool {
    input.is_cuda() || input.is_host_only
}

impl Job {
    /// Where the programs among the inputs start, unless host code is not to be followed.
    pub(super) fn entries(&self, inputs: &[Result<Input>]) -> Option<Entries> {
        // Clauses for the chosen kernels alone may not suit the others, which a program needs too.
        let is_narrowed =
            self.settings.shared.kernel.is_some() && !self.settings.requires.is_empty();
        if !self.settings.follows_host || is_narrowed {
            return None;
        }
        let candidates = inputs.par_iter().flatten().filter(|input| may_have_host_code(input));
        candidates.filter_map(|input| host::entries(&input.path)).min()
    }

    pub(super) fn prove_programs(
        &self,
        inputs: Vec<Result<Input>>,
        entries: Entries,
    ) -> Harvest<Proof> {
        let (parts, mut loose, mut harvest) = self.compile_parts(inputs, entries);
        let programs = program::link(&parts, &self.toolchain).unwrap_or_else(|error| {
            harvest.errors.push(error::describe(&error));
            Vec::new()
        });
        let programs = programs.par_iter().with_max_len(1);
        let results: Vec<_> = programs.map(|linked| self.prove_program(linked, &parts)).collect();
        let (results, failures) = Harvest::of(results).split();
        let (proofs, launched): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        harvest.kernels.extend(proofs.into_iter().flatten());

        let launched: HashSet<Home> = launched.into_iter().flatten().collect();
        for (file, Part { source, device, .. }) in parts.into_iter().enumerate() {
            let kernels = device.unwrap_or_default().kernels.into_iter().enumerate();
            let spare = kernels.filter(|&(index, _)| !launched.contains(&(file, index)));
            loose.extend(spare.map(|(_, kernel)| (source.clone(), kernel)));
        }
        let shared = &self.settings.shared;
        loose.retain(|(_, kernel)| shared.selects(&kernel.name));
        let loose = loose.into_par_iter().with_max_len(1);
        let alone: Vec<_> =
            loose.map(|(source, kernel)| self.prove_kernel(&source, kernel)).collect();
        harvest = harvest.join(failures).join(Harvest::of(alone));
        harvest.kernels.retain(|proof| shared.selects(&proof.checked.report.name));
        harvest.unchecked.retain(|template| shared.selects(&template.name));
        harvest
    }

    /// Gives the files that can be linked, the kernels of the others, and all else that came up.
    fn compile_parts(
        &self,
        inputs: Vec<Result<Input>>,
        entries: Entries,
    ) -> (Vec<Part>, Vec<Loaded>, Harvest<Proof>) {
        let candidates = inputs.iter().enumerate().filter_map(|(index, input)| {
            Some((index, input.as_ref().ok().filter(|it| may_have_host_code(it))?.clone()))
        });
        let candidates = Vec::from_iter(candidates);
        let compile_hosts = || -> Vec<Host> {
            let compile = |(index, input): (usize, Input)| {
                let (source, has_entries) =
                    (self.source(input.clone()), entries == Entries::Contracts);
                let file = source.compile_host(has_entries, &self.toolchain, &self.cache);
                Host { index, input, file }
            };
            candidates.into_par_iter().with_max_len(1).map(compile).collect()
        };
        let load = |inputs| {
            self.for_each_kernel(inputs, None, |source, kernel| Ok((source.clone(), kernel)))
        };
        let mut own = Vec::from_iter(0..inputs.len());
        let (loaded, hosts) = match self.settings.shard {
            None => rayon::join(|| load(inputs), compile_hosts),
            // Only the host code can tell which files belong together.
            Some(_) => {
                let hosts = compile_hosts();
                let pieces = shards::pieces(inputs.len(), &self.members(&hosts));
                own = self.share(own, pieces.iter().copied());
                (load(self.share(inputs, pieces)), hosts)
            }
        };

        let (kernels, mut harvest) = loaded.split();
        let mut by_file = HashMap::<_, Vec<Loaded>>::new();
        for (source, kernel) in kernels {
            let key = (source.path.clone(), source.flags.clone());
            by_file.entry(key).or_default().push((source, kernel));
        }
        let mut parts = Vec::new();
        for Host { index, input, file } in hosts {
            let (key, source) =
                ((input.path.clone(), input.flags.clone()), self.source(input.clone()));
            let source = Arc::new(source);
            if own.binary_search(&index).is_err() {
                parts.extend(file.ok().map(|host| Part { source, host, device: None }));
                continue;
            }
            match (
                file,
                harvest.units.remove(&key).or(input.is_host_only.then(DeviceCode::default)),
            ) {
                // Its device code has an error, which is reported.
                (_, None) => {}
                (Ok(host), Some(mut device)) => {
                    let kernels = by_file.remove(&key).into_iter().flatten();
                    device.kernels = kernels.map(|(_, kernel)| kernel).collect();
                    harvest.files.extend(host.compiled.dependencies.own.iter().cloned());
                    parts.push(Part { source, host, device: Some(device) });
                }
                (Err(error), _) if input.is_named => harvest.errors.push(error::describe(&error)),
                (Err(_), _) => output::print_warning(&format!(
                    "the host code of {} does not compile, so it is left out",
                    source.path.display()
                )),
            }
        }
        let mut loose = Vec::from_iter(by_file.into_values().flatten());
        loose.sort_by_cached_key(|(source, _)| (source.path.clone(), source.flags.words()));
        (parts, loose, harvest)
    }

    /// The inputs that each program is made of. If they cannot be linked, all are taken for one, and
    /// the shard that gets it reports why.
    fn members(&self, hosts: &[Host]) -> Vec<Vec<usize>> {
        let compiled = hosts.iter().filter_map(|host| Some((host.index, host.file.as_ref().ok()?)));
        let (indexes, files): (Vec<_>, Vec<_>) = compiled.unzip();
        let Some(first) = hosts.first() else { return Vec::new() };
        match front_end(&first.input.path, || Ok(host::members(&files, &self.toolchain)?)) {
            Ok(programs) => {
                programs.iter().map(|files| files.iter().map(|&it| indexes[it]).collect()).collect()
            }
            Err(_) => vec![indexes],
        }
    }

    /// Gives the proofs, and the homes of the kernels that are launched.
    fn prove_program(&self, linked: &Linked, parts: &[Part]) -> Result<(Vec<Proof>, Vec<Home>)> {
        let Linked { program, sources, homes } = linked;
        let file = Arc::new(ProgramFile::new(linked, &self.settings));
        let proof = |source: &Arc<Source>, code: &Kernel, reported: Reported| {
            let mut proof = Proof::new(source, code.clone(), reported.report);
            for (index, witness) in reported.witnesses {
                let launch = witness.launch.as_ref().map(|(kernel, launch)| (kernel, launch));
                proof.checked.witnesses.insert(index, Witness::of_program(witness.input, launch));
            }
            proof.checked.is_host = std::ptr::eq(code, &program.host);
            Proof { program: Some(file.clone()), ..proof }
        };
        let reports = self.report_on(program, self.options(sources[0].device))?;
        let (mut proofs, mut launched) = (Vec::new(), Vec::new());
        for ((kernel, reported), &home) in program.kernels.iter().zip(reports.kernels).zip(homes) {
            launched.extend(reported.is_some().then_some(home));
            proofs.extend(reported.map(|reported| proof(&parts[home.0].source, kernel, reported)));
        }
        proofs.push(proof(&sources[0], &program.host, reports.host));
        Ok((proofs, launched))
    }

    fn report_on(&self, program: &Program, options: Options) -> Result<ProgramReport> {
        let Program { host, kernels, variables } = program;
        let key = ("whole program", host, kernels, variables, kernel::key(&options));
        let (start, mut is_fresh) = (Instant::now(), false);
        let prove = || {
            is_fresh = true;
            let prove = |it: &_| contain_panic(|| warpvet_prove::prove_program(program, it));
            Ok(match self.dumping(&host.name, options, prove)? {
                Ok(result) => result.map_err(Located::from)?,
                Err(why) => {
                    let (report, witnesses) = (kernel::undecided(host, &why), Default::default());
                    ProgramReport { host: Reported { report, witnesses }, kernels: Vec::new() }
                }
            })
        };
        let mut all = self.cache.remember(&key, prove, |all| !all.host.report.is_cut_short)?;
        if !is_fresh {
            all.kernels.iter_mut().flatten().for_each(|kernel| kernel.report.seconds = 0.0);
            all.host.report.seconds = start.elapsed().as_secs_f64();
        }
        Ok(all)
    }
}
