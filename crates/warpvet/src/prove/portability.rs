//! Proves the inputs for each of the portable devices, and keeps one report of each outcome.

use std::collections::HashMap;

use warpvet_ir::device::Device;
use warpvet_ir::finding::{Finding, Verdict};

use super::*;
use crate::portable::{Sightings, names};

impl Job {
    pub(super) fn harvest_portably(&self, inputs: Vec<Result<Input>>) -> Harvest<Proof> {
        let mut all = Harvest::default();
        let inputs = inputs.into_iter().filter_map(|input| {
            input.map_err(|error| all.errors.push(error::describe(&error))).ok()
        });
        let inputs = Vec::from_iter(inputs);
        for device in Device::portable() {
            let own = inputs.iter().filter(|input| device.runs_cuda() || !input.needs_cuda());
            let own = own.map(|input| Ok(Input { device: Some(device), ..input.clone() }));
            let mut harvest = self.harvest(own.collect());
            harvest.unchecked.retain(|template| !all.unchecked.contains(template));
            harvest.errors.retain(|error| !all.errors.contains(error));
            for error in harvest.errors.iter_mut().filter(|_| device != &DEVICES[0]) {
                error.message.insert_str(0, &format!("on {}, ", device.name));
            }
            all = all.join(harvest);
        }
        let (mut kernels, mut places) = (Vec::<Vec<Proof>>::new(), HashMap::new());
        for proof in all.kernels.drain(..) {
            let (Source { path, flags, .. }, report) = (&*proof.source, &proof.checked.report);
            let key = (path.clone(), flags.clone(), report.name.clone(), report.position.clone());
            let place = *places.entry(key).or_insert(kernels.len());
            kernels.resize_with(kernels.len().max(place + 1), Vec::new);
            kernels[place].push(proof);
        }
        Harvest { kernels: kernels.into_iter().flat_map(distinct_outcomes).collect(), ..all }
    }
}

fn essence(finding: &Finding) -> impl Ord + Clone + use<> {
    (finding.position.clone(), finding.kind, finding.verdict)
}

/// Of one kernel's proofs, the first with each outcome. A clean one is left out if another is not.
fn distinct_outcomes(proofs: Vec<Proof>) -> Vec<Proof> {
    let mut seen = Sightings::new(proofs.iter().map(|proof| proof.source.device));
    let mut outcomes: Vec<(_, Vec<&Device>, Proof)> = Vec::new();
    for proof in proofs {
        let (report, device) = (&proof.checked.report, proof.source.device);
        let findings = BTreeSet::from_iter(report.findings.iter().map(essence));
        findings.iter().for_each(|key| _ = seen.add(key.clone(), device));
        let outcome = (report.verdict, findings, report.inferred.clone());
        match outcomes.iter_mut().find(|(known, ..)| *known == outcome) {
            Some((_, devices, _)) => devices.push(device),
            None => outcomes.push((outcome, vec![device], proof)),
        }
    }
    if outcomes.len() > 1 {
        outcomes.retain(|((verdict, ..), ..)| *verdict != Verdict::Proved);
    }
    let describe = |(_, devices, mut proof): (_, Vec<&Device>, Proof)| {
        let report = &mut proof.checked.report;
        report.assumptions.push(format!("the device is {}", names(&devices, "or")));
        for finding in &mut report.findings {
            finding.message += &seen.contrast(&essence(finding));
        }
        proof
    };
    outcomes.into_iter().map(describe).collect()
}
