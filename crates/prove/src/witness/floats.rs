//! A seeded search for float faults: boundary data first, then mutations that bring an operation
//! closer to its fault. What it finds is shrunk to round numbers.

use fastrand::Rng;
use warpvet_ir::Check;
use warpvet_ir::launch::Launch;

use super::contents::{Filler, Style};
use super::genome::{self, Breeder, Gene, Genome};
use super::shape::{Chooser, Shape};
use super::{Search, Witness};
use crate::attempt::Attempt;
use crate::floats::clues::Clues;
use crate::inputs::Choice;
use crate::ledger::Question;
use crate::smt::Model;

/// What the search may cost, in the simulator's steps, and what a run costs besides its own.
const STEPS: u64 = 2_000_000;
const STEPS_AFTER_FAILURE: u64 = 40_000;
const STEPS_TO_SHRINK: u64 = 400_000;
const STEPS_TO_START: u64 = 100;
/// The sizes that are tried for all the parameters together, and for each alone.
const COMMON_SIZES: [i128; 4] = [2, 3, 67, 0];
const SINGLE_SIZES: [i128; 2] = [1 << 10, 1 << 16];
const MAX_SINGLES: usize = 4;
/// A descent starts afresh after so many mutations that bring it no closer.
const PATIENCE: u32 = 60;
const MAX_DESCENTS: usize = 12;

struct Hunt<'s, 'a> {
    search: &'s mut Search<'a>,
    clues: &'s Clues,
    breeder: Breeder<'s>,
    steps: u64,
    budget: u64,
}

impl Witness {
    pub fn is_about_floats(&self) -> bool {
        warpvet_ir::Kind::floats().contains(self.fault.kind)
    }
}

impl<'a> Search<'a> {
    /// Goes on from earlier witnesses. Float faults count only if the task's contract allows them.
    pub fn resuming(task: &'a crate::Task<'a>, attempt: &Attempt, mut found: Vec<Witness>) -> Self {
        let search = Search::new(task, &attempt.trace);
        found.retain(|witness| !witness.is_about_floats() || search.is_allowed(&witness.launch));
        Search { found, ..search }
    }

    pub fn hunt(&mut self, attempt: &mut Attempt, clues: &Clues) {
        let budget = if self.found.is_empty() { STEPS } else { 4 * STEPS_AFTER_FAILURE };
        let breeder = Breeder { clues, rng: Rng::with_seed(0) };
        let mut hunt = Hunt { search: self, clues, breeder, steps: 0, budget };
        let (small, large) = wishes(attempt, clues);
        let mut shapes: Vec<Shape> = Vec::new();
        for (wishes, is_small) in [(small, true), (large, false)] {
            let mut bases = Vec::new();
            for (question, hints) in wishes {
                if hunt.is_over() {
                    return;
                }
                let (task, terms) = (hunt.search.task, &mut attempt.terms);
                let ample = task.has_ample_buffers();
                let mut chooser =
                    Chooser::new(task.kernel, &attempt.trace.inputs, terms, &hints, ample);
                if let Some(shape) =
                    chooser.choose(question).filter(|shape| !shapes.contains(shape))
                {
                    let base = hunt.base(&shape);
                    hunt.scatter(&base, STEPS / 20);
                    bases.push(base);
                    shapes.push(shape);
                }
            }
            if is_small && !clues.variables.is_empty() {
                hunt.descend_on_each(&bases);
            }
        }
    }
}

type Wishes<'a> = Vec<(&'a Question, Model)>;

/// The launches to try, small and large, each with values for its sizes.
fn wishes<'a>(attempt: &Attempt, clues: &'a Clues) -> (Wishes<'a>, Wishes<'a>) {
    let choices = attempt.trace.inputs.choices.iter();
    let sizes = choices.filter(|each| matches!(each.0, Choice::Param(_) | Choice::Dimension(_)));
    let capped = |var, size: i128| (var, size.min(attempt.terms.atom_range(var).hi));
    let params = sizes.clone().filter(|each| matches!(each.0, Choice::Param(_))).map(|each| each.1);
    let mut small: Wishes =
        clues.arrivals.iter().map(|question| (question, Model::default())).collect();
    let mut large: Wishes = Vec::new();
    for question in clues.arrivals.iter().take(1) {
        let all = |size| (question, params.clone().map(|var| capped(var, size)).collect());
        small.extend(COMMON_SIZES.map(all));
        for size in SINGLE_SIZES {
            let wide = params.clone().filter(|&var| attempt.terms.atom_range(var).hi > size / 64);
            large.extend(
                wide.take(MAX_SINGLES)
                    .map(|var| (question, [capped(var, size)].into_iter().collect())),
            );
        }
        large.push((question, sizes.clone().map(|each| capped(each.1, 128)).collect()));
    }
    small.extend(clues.extremes.iter().map(|question| (question, Model::default())));
    (small, large)
}

impl Hunt<'_, '_> {
    fn is_over(&self) -> bool {
        self.steps >= self.budget
            || self.search.task.is_late()
            || self.clues.checks.iter().all(|&check| self.search.has_broken(check))
    }

    fn base(&self, shape: &Shape) -> Launch {
        let (kernel, simulator) = (self.search.task.kernel, &self.search.simulator);
        let options = &self.search.options();
        let filler = Filler { kernel, simulator, options, shape, style: Style::Ones };
        filler.fill().unwrap_or_else(|| shape.launch(kernel))
    }

    /// Runs a launch, and gives its faults and its distance from breaking `measure`.
    fn run(&mut self, launch: &Launch, measure: Option<Check>) -> Option<warpvet_sim::Outcome> {
        let options = warpvet_sim::Options { measure, ..self.search.options() };
        let outcome = self.search.simulator.run(launch, &options).ok();
        let most = if self.search.task.has_ample_buffers() { 1 << 7 } else { 1 << 16 };
        let listed: u64 = launch.buffers.values().map(|buffer| (buffer.bytes / 16).min(most)).sum();
        self.steps += STEPS_TO_START
            + listed
            + outcome.as_ref().map_or(options.max_steps, |outcome| outcome.steps);
        outcome
    }

    /// Keeps the new faults of some data, and gives its distance from breaking `measure`.
    fn try_data(&mut self, base: &Launch, genome: &Genome, measure: Option<Check>) -> u64 {
        let launch = genome::express(self.search.task.kernel, base, self.clues, genome);
        let Some(outcome) = self.run(&launch, measure) else { return u64::MAX };
        for fault in &outcome.faults {
            let Some(check) = fault.inst.map(|inst| Check { inst, kind: fault.kind }) else {
                continue;
            };
            if !self.search.has_broken(check) {
                let spent = self.steps;
                let shrunk = self.shrink(base, genome.clone(), check);
                self.search.run(&genome::express(
                    self.search.task.kernel,
                    base,
                    self.clues,
                    &shrunk,
                ));
                self.budget = self.budget.min(spent + STEPS_AFTER_FAILURE);
                self.steps = spent;
            }
        }
        outcome.distance.unwrap_or(u64::MAX)
    }

    fn scatter(&mut self, base: &Launch, share: u64) {
        let (end, mut corners) = (self.steps + share, genome::corners(self.clues));
        corners.insert(0, vec![Gene::default(); self.clues.variables.len()]);
        corners.dedup();
        let count = if self.clues.variables.is_empty() { 1 } else { corners.len() + 24 };
        for round in 0..count {
            // However dear a launch is, it gets both ends of its range.
            if self.is_over() || round > 4 && self.steps > end {
                return;
            }
            let genome = corners.get(round).cloned().unwrap_or_else(|| self.breeder.random());
            self.try_data(base, &genome, None);
        }
    }

    fn descend_on_each(&mut self, bases: &[Launch]) {
        let checks =
            self.clues.checks.iter().copied().filter(crate::floats::is_float).take(MAX_DESCENTS);
        let end = self.steps + STEPS / 3;
        for round in 0..3 * bases.len() {
            for check in checks.clone() {
                if self.is_over() || self.steps > end {
                    return;
                }
                self.descend(&bases[round % bases.len()], check, self.steps + STEPS / 30);
            }
        }
    }

    fn descend(&mut self, base: &Launch, check: Check, end: u64) {
        let (mut best, mut least, mut idle) = (self.breeder.random(), u64::MAX, 0);
        while idle < PATIENCE
            && self.steps < end
            && !self.is_over()
            && !self.search.has_broken(check)
        {
            let genome = self.breeder.mutate(&best);
            let distance = self.try_data(base, &genome, Some(check));
            idle = if distance < least { 0 } else { idle + 1 };
            if distance <= least {
                (best, least) = (genome, distance);
            }
        }
    }

    /// The simplest data near `genome` that still breaks `check`.
    fn shrink(&mut self, base: &Launch, mut genome: Genome, check: Check) -> Genome {
        let (clues, end) = (self.clues, self.steps + STEPS_TO_SHRINK);
        let mut adopt = |genome: &mut Genome, position: usize, gene: Gene| {
            let mut other = genome.clone();
            other[position] = gene;
            let launch = genome::express(self.search.task.kernel, base, clues, &other);
            let breaks = other == *genome
                || self.steps < end
                    && self
                        .run(&launch, None)
                        .is_some_and(|outcome| outcome.fault_of(check).is_some());
            if breaks {
                *genome = other;
            }
            breaks
        };
        for (position, variable) in clues.variables.iter().enumerate() {
            let mut gene = genome[position].clone();
            let simpler: Vec<Gene> =
                gene.values().map(|&mut value| Gene::constant(value)).collect();
            let simpler =
                [Gene::default()].into_iter().chain(simpler).chain([Gene { spike: None, ..gene }]);
            let _ = simpler.into_iter().any(|gene| adopt(&mut genome, position, gene));
            for index in 0..genome[position].values().count() {
                let mut gene = genome[position].clone();
                let value = gene.values().nth(index).map_or(0.0, |value| *value);
                let _ = genome::rounder(value).into_iter().any(|round| {
                    let allowed = genome::nearest(variable, round);
                    gene.values().skip(index).take(1).for_each(|value| *value = allowed);
                    (allowed - round).abs() <= round.abs() / 100.0
                        && adopt(&mut genome, position, gene.clone())
                });
            }
        }
        genome
    }
}
