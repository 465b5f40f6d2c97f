//! Leaves out the checks that are proved for a launch, where that repays the proof.

use std::rc::Rc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use warpvet_guard::{Input, Known};
use warpvet_ir::Kernel;
use warpvet_ir::launch::Launch;
use warpvet_sim::Simulator;
use warpvet_sim::live::{Pointer, Regions};

use super::kernel::Decoded;
use crate::process::analyse;

/// A launch of fewer steps is not even looked up.
pub const PATIENCE: u64 = 4_000_000;
/// A proof is tried once launches that it would hold for add up to this many steps.
const WORTH_A_PROOF: u64 = 30_000_000;
/// What a proof may take for each of those steps: about what it can save.
const TIME_PER_STEP: Duration = Duration::from_nanos(6);
const MAX_KNOWN: usize = 256;

enum State {
    /// The steps so far.
    Untried(u64),
    Tried(Option<Rc<Decoded>>),
}

#[derive(Default)]
pub struct Proofs(FxHashMap<Known, State>);

impl Proofs {
    /// The kernel with fewer checks, for a launch that will take about `steps`.
    pub fn lighter(
        &mut self,
        kernel: &Kernel,
        (launch, pointers): (&Launch, &[Pointer]),
        regions: &Regions,
        steps: u64,
    ) -> Option<Rc<Decoded>> {
        let input = |&Pointer { object, address, ref bounds }: &Pointer| Input {
            object,
            address,
            end: bounds.clone().or(regions.around(address)).map_or(address, |it| it.end),
            allocation: regions.around(address).map_or(0, |it| it.start),
        };
        let known = Known::of(kernel, launch, &Vec::from_iter(pointers.iter().map(input)));
        if self.0.len() == MAX_KNOWN {
            self.0.clear();
        }
        let state = self.0.entry(known.clone()).or_insert(State::Untried(0));
        if let State::Untried(spent) = state {
            *spent = spent.saturating_add(steps);
            if *spent >= WORTH_A_PROOF {
                let time = TIME_PER_STEP * u32::try_from(*spent).unwrap_or(u32::MAX);
                let proved = analyse(|| Ok(known.without_proved_checks(kernel, time)));
                let decode = |kernel| Rc::new(Decoded::new(kernel, |it| Simulator::new(it)));
                *state = State::Tried(proved.ok().flatten().map(decode));
            }
        }
        if let State::Tried(lighter) = state { lighter.clone() } else { None }
    }
}
