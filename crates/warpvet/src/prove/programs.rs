//! Proves files that have host code: each program as a whole, and each kernel that none launches.

use std::collections::HashSet;

use warpvet_front_llvm::host::{Entries, entries};
use warpvet_prove::{ContractError, Reported};
use warpvet_report::Witness;

use super::*;
use crate::error::{Located, contain_panic};
use crate::program::{self, DeviceCode, Home, Linked, Part};
use crate::replay::program::ProgramFile;

impl Job {
    /// Where the programs among the inputs start, unless host code is not to be followed.
    pub(super) fn entries(&self, inputs: &[Result<Input>]) -> Option<Entries> {
        let candidates =
            inputs.iter().flatten().filter(|input| input.is_cuda() || input.is_host_only);
        // Clauses for the chosen kernels alone may not suit the others, which a program needs too.
        let is_narrowed =
            self.settings.shared.kernel.is_some() && !self.settings.requires.is_empty();
        let candidates = candidates.filter(|_| self.settings.follows_host && !is_narrowed);
        candidates.filter_map(|input| entries(&input.path)).min()
    }

    pub(super) fn prove_programs(
        &self,
        inputs: Vec<Result<Input>>,
        entries: Entries,
    ) -> Harvest<Proof> {
        let hosts: Vec<Input> = inputs
            .iter()
            .flatten()
            .filter(|input| input.is_cuda() || input.is_host_only)
            .cloned()
            .collect();
        let compile = |input: &Input| {
            self.source(input.clone()).compile_host(entries == Entries::Contracts, &self.toolchain)
        };
        let (mut loaded, compiled): (_, Vec<_>) = rayon::join(
            || self.for_each_kernel(inputs, false, |source, kernel| Ok((source.clone(), kernel))),
            || hosts.par_iter().with_max_len(1).map(compile).collect(),
        );
        let mut loose = std::mem::take(&mut loaded.kernels);
        let mut parts = Vec::new();
        for (input, host) in hosts.into_iter().zip(compiled) {
            let (is_named, is_host_only, source) =
                (input.is_named, input.is_host_only, self.source(input));
            let is_own =
                |other: &Source| (&other.path, &other.flags) == (&source.path, &source.flags);
            let own =
                loaded.units.iter().find(|(other, _)| is_own(other)).map(|(_, code)| code.clone());
            match (host, own.or(is_host_only.then(DeviceCode::default))) {
                // Its device code has an error, which is reported.
                (_, None) => {}
                (Ok(host), Some(mut device)) => {
                    device.kernels = loose
                        .extract_if(.., |(other, _)| is_own(other))
                        .map(|(_, kernel)| kernel)
                        .collect();
                    loaded.files.extend(host.dependencies.own.iter().cloned());
                    parts.push(Part { source: Arc::new(source), host, device });
                }
                (Err(error), _) if is_named => loaded.errors.push(error::describe(&error)),
                (Err(_), _) => output::print_warning(&format!(
                    "the host code of {} does not compile, so it is left out",
                    source.path.display()
                )),
            }
        }
        let mut programs = program::link(&parts, &self.toolchain).unwrap_or_else(|error| {
            loaded.errors.push(error::describe(&error));
            Vec::new()
        });
        let groups = shards::groups(parts.len(), &programs);
        programs.retain(|linked| self.takes(groups[linked.parts[0]]));
        let mut pieces = parts.len()..;
        loose.retain(|_| pieces.next().is_some_and(|piece| self.takes(piece)));
        let results: Vec<_> = programs
            .par_iter()
            .with_max_len(1)
            .map(|linked| self.prove_program(linked, &parts))
            .collect();
        let (mut proofs, mut launched) = (Vec::new(), HashSet::new());
        for result in results {
            match result {
                Ok((own, homes)) => (proofs.extend(own), launched.extend(homes)).0,
                Err(error) => loaded.errors.push(error::describe(&error)),
            }
        }
        for (file, Part { source, device, .. }) in parts.into_iter().enumerate() {
            let kernels = device.kernels.into_iter().enumerate().filter(|(index, _)| {
                self.takes(groups[file]) && !launched.contains(&(file, *index))
            });
            loose.extend(kernels.map(|(_, kernel)| (source.clone(), kernel)));
        }
        let shared = &self.settings.shared;
        loose.retain(|(_, kernel)| shared.selects(&kernel.name));
        let alone = loose
            .into_par_iter()
            .with_max_len(1)
            .map(|(source, kernel)| self.prove_kernel(&source, kernel));
        for result in alone.collect::<Vec<_>>() {
            result
                .map(|proof| proofs.push(proof))
                .unwrap_or_else(|error| loaded.errors.push(error::describe(&error)));
        }
        proofs.retain(|proof| shared.selects(&proof.checked.report.name));
        loaded.unchecked.retain(|template| shared.selects(&template.name));
        let Harvest { unchecked, library_kernels, errors, files, instantiated, .. } = loaded;
        Harvest {
            kernels: proofs,
            unchecked,
            library_kernels,
            errors,
            files,
            instantiated,
            units: Vec::new(),
        }
    }

    /// Gives the proofs, and the homes of the kernels that are launched.
    fn prove_program(&self, linked: &Linked, parts: &[Part]) -> Result<(Vec<Proof>, Vec<Home>)> {
        let Linked { program, sources, homes, .. } = linked;
        let options = kernel::options(sources[0].device, &self.settings, self.z3.as_deref().ok());
        let file = Arc::new(ProgramFile::new(linked, &self.settings));
        let proof = |source: &Arc<Source>,
                     code: &Kernel,
                     Reported { report, witnesses }: Reported| {
            let mut proof = Proof::new(source, code.clone(), report);
            for (index, witness) in witnesses {
                let launch = witness.launch.as_ref().map(|(kernel, launch)| (kernel, launch));
                proof.checked.witnesses.insert(index, Witness::of_program(witness.input, launch));
            }
            proof.checked.is_host = std::ptr::eq(code, &program.host);
            Proof { program: Some(file.clone()), ..proof }
        };
        let start = std::time::Instant::now();
        let prove = |options: &_| contain_panic(|| warpvet_prove::prove_program(program, options));
        let reports = match self.dumping(&program.host.name, options, prove)? {
            Ok(result) => result
                .map_err(|ContractError { position, message }| Located { position, message })?,
            Err(why) => {
                let report = kernel::undecided(&program.host, &why, start);
                let reported = Reported { report, witnesses: Default::default() };
                return Ok((vec![proof(&sources[0], &program.host, reported)], Vec::new()));
            }
        };
        let (mut proofs, mut launched) = (Vec::new(), Vec::new());
        for ((kernel, reported), &home) in program.kernels.iter().zip(reports.kernels).zip(homes) {
            launched.extend(reported.is_some().then_some(home));
            proofs.extend(reported.map(|reported| proof(&parts[home.0].source, kernel, reported)));
        }
        proofs.push(proof(&sources[0], &program.host, reports.host));
        Ok((proofs, launched))
    }
}
