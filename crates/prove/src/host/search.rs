//! Looks for inputs on which a run of the program has a fault.
//!
//! The prover says what number each instruction that reads input should get. Which words of the
//! command line those are is found by running the program on placeholders.

use std::collections::BTreeMap;
use std::time::Instant;

use warpvet_ir::host::{HostOp, ProgramInput};
use warpvet_ir::*;

use super::run::{self, Observed, Outcome, Trial, placeholder};
use crate::Options;
use crate::host::fields::Prepared;

/// The number for each instruction that reads one. For `Arguments`, it is the count.
pub type Answers = BTreeMap<Inst, i128>;

/// The steps of a long run, of one once a fault has been found, of any run at first, of one that only
/// looks for an option, and of all runs.
const LONG_STEPS: u64 = 60_000_000;
const FURTHER_STEPS: u64 = 12_000_000;
const GUESSED_STEPS: u64 = 2_000_000;
const PROBE_STEPS: u64 = 100_000;
const ALL_STEPS: u64 = 150_000_000;
const MAX_WORDS: usize = 8;

pub struct Found {
    pub observed: Observed,
    pub input: ProgramInput,
    /// Whether it was its run's first, and so is no consequence of another.
    pub is_first: bool,
}

pub struct Search<'a> {
    program: &'a Prepared,
    options: &'a Options,
    deadline: Instant,
    kernels: Vec<Kernel>,
    /// The words that make each instruction parse the placeholder that follows or ends them.
    named: BTreeMap<Inst, String>,
    /// The options that take no number.
    switches: Vec<String>,
    tried: Vec<(Answers, Vec<String>, u64)>,
    /// The prover's suggestions that need a long run.
    postponed: Vec<Answers>,
    steps: u64,
    pub found: Vec<Found>,
}

impl<'a> Search<'a> {
    pub fn new(program: &'a Prepared, options: &'a Options, deadline: Instant) -> Self {
        let kernels =
            program.kernels.iter().map(|kernel| run::runnable(kernel, options.enabled)).collect();
        let (named, switches, tried, postponed, steps, found) = Default::default();
        let mut search = Search {
            program,
            options,
            deadline,
            kernels,
            named,
            switches,
            tried,
            postponed,
            steps,
            found,
        };
        search.learn_options();
        search
    }

    fn sites(&self, is_wanted: impl Fn(&HostOp) -> bool) -> Vec<Inst> {
        let host = &self.program.host;
        host.placed_insts()
            .filter(|&inst| matches!(&host.insts[inst].op, Op::Host(op) if is_wanted(op)))
            .collect()
    }

    fn run(&mut self, input: ProgramInput, answers: &Answers, max_steps: u64) -> Outcome {
        let answer = |inst| answers.get(&inst).copied().unwrap_or(1);
        let trial = Trial {
            input,
            answer: &answer,
            stops_at_placeholder: max_steps == PROBE_STEPS,
            max_steps,
            deadline: self.deadline,
        };
        let outcome = run::run(self.program, &self.kernels, self.options, &trial);
        self.steps += outcome.steps;
        if crate::attempt::prints_leads() {
            let Outcome { input, faults, unfinished, .. } = &outcome;
            eprintln!("ran on {input:?}: {} faults, {unfinished:?}", faults.len());
        }
        outcome
    }

    /// Tries the letters that the program compares something with, and its texts that start with `-`.
    fn learn_options(&mut self) {
        if self.sites(|op| *op == HostOp::Arguments).is_empty() {
            return;
        }
        let host = &self.program.host;
        let compared = host
            .placed_insts()
            .map(|inst| &host.insts[inst])
            .filter(|inst| matches!(inst.op, Op::Compare(Comparison::Eq | Comparison::Ne)));
        let letters = compared
            .flat_map(|inst| &inst.args)
            .filter_map(|&arg| u8::try_from(host.constant(arg)?).ok());
        let mut options: Vec<String> = letters
            .filter(u8::is_ascii_alphabetic)
            .map(|letter| format!("-{}", char::from(letter)))
            .collect();
        options.extend(host.objects.values().filter_map(|object| {
            let Initial::Bytes(bytes) = &object.initial else { return None };
            let text = std::str::from_utf8(bytes).ok()?.trim_end_matches('\0');
            (text.starts_with('-') && text.len() < 40 && !text.contains(char::is_whitespace))
                .then(|| text.to_owned())
        }));
        options.sort();
        options.dedup();
        let mut site_of = |option: &str| {
            let input = ProgramInput { arguments: named_words(option, 0), numbers: Vec::new() };
            self.run(input, &Answers::new(), PROBE_STEPS).bound.first().map(|&(site, _)| site)
        };
        let positional = options.first().and_then(|_| site_of("-\u{1}"));
        let sites: Vec<_> = options
            .iter()
            .map(|option| site_of(option).filter(|&site| Some(site) != positional))
            .collect();
        for (option, site) in options.into_iter().zip(sites) {
            match site {
                Some(site) => _ = self.named.insert(site, option),
                None => self.switches.push(option),
            }
        }
    }

    /// The command lines that may give these answers, likeliest first.
    fn command_lines(&self, answers: &Answers) -> Vec<Vec<String>> {
        let mut options = Vec::new();
        for (_, option) in self.named.iter().filter(|(site, _)| answers.contains_key(site)) {
            options.extend(named_words(option, options.len()));
        }
        let wanted = self.sites(|op| matches!(op, HostOp::Parse(_)));
        let least = wanted
            .iter()
            .filter(|site| answers.contains_key(site) && !self.named.contains_key(site))
            .count();
        let count =
            self.sites(|op| *op == HostOp::Arguments).first().and_then(|site| answers.get(site));
        let count = count
            .map(|&count| (count - 1) as usize)
            .filter(|&count| count <= MAX_WORDS && options.is_empty());
        let mut counts: Vec<usize> = count.into_iter().collect();
        let most = if options.is_empty() { MAX_WORDS } else { least + 1 };
        counts.extend((least.min(1)..=most).filter(|&other| Some(other) != count));
        let line = |count| {
            options
                .iter()
                .cloned()
                .chain((options.len()..options.len() + count).map(placeholder))
                .collect()
        };
        counts.into_iter().map(line).collect()
    }

    /// Runs the program on these answers, with the words `last` at the end of its command line.
    /// Says whether a run was cut short.
    fn try_within(&mut self, answers: &Answers, last: &[String], max_steps: u64) -> bool {
        let attempt = (answers.clone(), last.to_vec(), max_steps);
        if self.tried.contains(&attempt) || self.is_spent() {
            return false;
        }
        self.tried.push(attempt);
        let mut wanted = self.sites(|op| matches!(op, HostOp::Parse(_)));
        wanted.retain(|site| answers.contains_key(site));
        for mut arguments in self.command_lines(answers) {
            arguments.extend_from_slice(last);
            let Outcome { faults, mut input, bound, uses_device, unfinished, steps } =
                self.run(ProgramInput { arguments, numbers: Vec::new() }, answers, max_steps);
            if faults.iter().any(|fault| self.is_news(fault)) {
                for (position, word) in input.arguments.iter_mut().enumerate() {
                    *word = word.replace(&placeholder(position), "1");
                }
                let again = self.run(input, &Answers::new(), max_steps);
                for (index, observed) in again.faults.into_iter().enumerate() {
                    if self.is_news(&observed) {
                        self.found.push(Found {
                            observed,
                            input: again.input.clone(),
                            is_first: index == 0,
                        });
                    }
                }
            }
            let is_answered = !bound.is_empty() || wanted.is_empty();
            if is_answered && (uses_device || unfinished.is_some()) || !faults.is_empty() {
                return unfinished.is_some() || steps > max_steps / 2;
            }
        }
        false
    }

    fn is_news(&self, fault: &Observed) -> bool {
        let identity = |observed: &Observed| {
            (observed.kernel, observed.finding.kind, observed.finding.position.clone())
        };
        self.found.iter().all(|found| identity(&found.observed) != identity(fault))
    }

    pub fn is_spent(&self) -> bool {
        self.steps >= ALL_STEPS || Instant::now() >= self.deadline
    }

    pub fn try_answers(&mut self, answers: &Answers) {
        if self.try_within(answers, &[], GUESSED_STEPS) {
            self.postponed.push(answers.clone());
        }
    }

    /// Long runs come last, since a short one often shows the same fault.
    pub fn finish_long_runs(&mut self, goes_on: impl Fn(&Self) -> bool) {
        for answers in std::mem::take(&mut self.postponed) {
            if goes_on(self) {
                let steps = if self.found.is_empty() { LONG_STEPS } else { FURTHER_STEPS };
                self.try_within(&answers, &[], steps);
            }
        }
    }

    /// Explores with no lead: with each number alone, since options may be optional, and with all.
    pub fn explore_blindly(&mut self) {
        let sites = self.sites(reads_number);
        for chosen in sites.chunks(1).chain([&sites[..]]) {
            let usual = chosen.iter().map(|&site| (site, 1)).collect();
            self.try_within(&usual, &[], GUESSED_STEPS);
            self.explore(&usual, |search| !search.is_spent());
        }
    }

    /// Tries small numbers in place of some of `usual`'s, and then each switch, for as long as `goes_on`.
    pub fn explore(&mut self, usual: &Answers, goes_on: impl Fn(&Self) -> bool) {
        const ROUNDS: usize = 48;
        const NUMBERS: [i128; 16] = [2, 4, 3, 8, 16, 10, 5, 32, 33, 17, 64, 100, 0, 129, 257, 1025];
        const OPERANDS: [&[&str]; 5] = [&[], &["file"], &["file"; 2], &["file"; 3], &["file", "1"]];
        let mut sites = self.sites(reads_number);
        sites.retain(|site| usual.contains_key(site));
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..if sites.len() > 1 { ROUNDS } else { sites.len() * NUMBERS.len() } {
            let mut answers = usual.clone();
            for (index, &site) in sites.iter().enumerate() {
                let choice = if index == round / NUMBERS.len() {
                    round % NUMBERS.len()
                } else {
                    random.usize(..NUMBERS.len() / 2)
                };
                if index == round / NUMBERS.len() || random.u8(..4) > 0 {
                    answers.insert(site, NUMBERS[choice]);
                }
            }
            if goes_on(self) {
                self.try_within(&answers, &[], GUESSED_STEPS);
            }
        }
        for switch in self.switches.clone() {
            for operands in OPERANDS {
                let last =
                    Vec::from_iter([&*switch].iter().chain(operands).map(|&word| word.into()));
                if goes_on(self) {
                    self.try_within(usual, &last, GUESSED_STEPS);
                }
            }
        }
    }
}

fn reads_number(op: &HostOp) -> bool {
    matches!(op, HostOp::Parse(_) | HostOp::Input(_))
}

/// An option with its value, as the words from `position` on.
fn named_words(option: &str, position: usize) -> Vec<String> {
    match option.ends_with('=') {
        true => vec![option.to_owned() + &placeholder(position)],
        false => vec![option.to_owned(), placeholder(position + 1)],
    }
}
