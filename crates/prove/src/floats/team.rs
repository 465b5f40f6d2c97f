//! Follows a fold across the threads of a block, through shuffles and shared memory.
//!
//! Lanes and addresses are worked out for each thread of each block size that the contract allows,
//! so any tree, butterfly or serial pass is followed exactly, whatever its shape.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use warpvet_ir::*;

use super::graph::{Def, NodeId};
use super::record::{EventId, What};
use super::reduction::Fold;
use super::solve::Solver;
use crate::enumerate::Formula;
use crate::path::{Path, Paths};
use crate::term::{Atom, Cond, Poly};

const MAX_THREADS: usize = 1024;
const MAX_SIZES: usize = 40;
const MAX_ITERATIONS: i128 = 64;
const MAX_DEPTH: u32 = 300;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Threads([u64; MAX_THREADS / 64]);

impl Threads {
    fn only(thread: usize) -> Self {
        let mut threads = Threads::default();
        threads.0[thread / 64] = 1 << (thread % 64);
        threads
    }

    pub fn contains(&self, thread: usize) -> bool {
        self.0[thread / 64] >> (thread % 64) & 1 == 1
    }

    pub fn with(self, other: &Threads) -> Self {
        Threads(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }
}

/// A value is the fold of these nodes, each as these threads computed it.
pub type Shares = Rc<Vec<(NodeId, Threads)>>;

/// A loop that is being stepped through, and its iteration.
type Moment = Option<(EventId, i128)>;

/// A block of one size.
pub struct Team {
    size: [i128; 3],
    gathered: FxHashMap<(NodeId, Fold, usize, Moment), Option<Shares>>,
    crosses: FxHashMap<(NodeId, Fold), bool>,
    formulas: FxHashMap<Poly, Formula>,
    /// For a write and the read's path, the thread that writes each offset, if all are known.
    writers: FxHashMap<(usize, Path), Option<FxHashMap<i128, usize>>>,
}

impl Team {
    /// One for each size that the block may have, or none if there are too many.
    pub fn all(solver: &mut Solver) -> Vec<Team> {
        let inputs = &solver.trace.inputs;
        let [x, y, z] = inputs.block_dim.each_ref().map(|size| solver.terms.range(size));
        if x.count().saturating_mul(y.count()).saturating_mul(z.count()) > MAX_THREADS as i128 {
            return Vec::new();
        }
        let (allowed, mut teams) = (solver.terms.all(inputs.facts.iter().copied()), Vec::new());
        let mut probe = Team::new([1; 3]);
        for index in 0..x.count() * y.count() * z.count() {
            let rest = index / x.count();
            probe.size =
                [x.lo + index % x.count(), y.lo + rest % y.count(), z.lo + rest / y.count()];
            if probe.holds(solver, allowed, 0, None) != Some(false) {
                teams.push(Team::new(probe.size));
            }
        }
        let is_feasible =
            teams.len() <= MAX_SIZES && teams.iter().all(|team| team.threads() <= MAX_THREADS);
        if is_feasible { teams } else { Vec::new() }
    }

    fn new(size: [i128; 3]) -> Self {
        let (gathered, crosses, formulas, writers) = Default::default();
        Team { size, gathered, crosses, formulas, writers }
    }

    pub fn threads(&self) -> usize {
        self.size.iter().product::<i128>() as usize
    }

    fn number(
        &mut self,
        solver: &Solver,
        poly: &Poly,
        thread: usize,
        moment: Moment,
    ) -> Option<i128> {
        let (inputs, [x, y, _], thread) = (&solver.trace.inputs, self.size, thread as i128);
        let counter = moment.and_then(|(scope, _)| match solver.trace.events[scope].what {
            What::Loop { index, .. } => Some(solver.trace.loops[index].counter),
            _ => None,
        });
        let values = [thread % x, thread / x % y, thread / x / y].into_iter().chain(self.size);
        let known =
            inputs.thread_idx.iter().chain(&inputs.block_dim).map(Poly::as_atom).zip(values);
        let known = known.chain([(counter, moment.map_or(0, |moment| moment.1))]);
        let (vars, values): (Vec<Atom>, Vec<i128>) =
            known.filter_map(|(var, value)| Some((var?, value))).unzip();
        if self.formulas.get(poly).is_none_or(|formula| formula.vars != vars) {
            self.formulas.insert(poly.clone(), Formula::new(solver.terms, vars, poly));
        }
        self.formulas.get_mut(poly)?.at(&values).as_point()
    }

    fn holds(
        &mut self,
        solver: &mut Solver,
        cond: Cond,
        thread: usize,
        moment: Moment,
    ) -> Option<bool> {
        cond.as_constant().or_else(|| {
            let flag = solver.terms.indicator(cond);
            self.number(solver, &flag, thread, moment).map(|flag| flag == 1)
        })
    }

    /// The threads that may be on a path.
    pub fn present(&mut self, solver: &mut Solver, path: Path) -> Vec<usize> {
        let guard = solver.trace.paths.guard(solver.terms, path, Paths::ROOT, |step| step.control);
        (0..self.threads())
            .filter(|&thread| self.holds(solver, guard, thread, None) != Some(false))
            .collect()
    }

    /// Whether a fold may take in values from other threads.
    pub fn crosses(&mut self, solver: &Solver, id: NodeId, fold: Fold, depth: u32) -> bool {
        if let Some(&known) = self.crosses.get(&(id, fold)) {
            return known;
        }
        self.crosses.insert((id, fold), false);
        let node = &solver.graph.nodes[id];
        let passes_on = matches!(node.def, Def::Choice(_) | Def::Last | Def::Slot)
            || solver.folded(id, fold).is_some();
        let crosses = match node.def {
            Def::Shuffle(_) => true,
            Def::Load(access, _) => {
                let access = &solver.trace.accesses[access];
                let is_direct = |&input: &NodeId| matches!(solver.graph.nodes[input].def, Def::Stored(write) if access.loops.starts_with(&solver.trace.accesses[write].loops));
                solver.task.kernel.objects[access.object].space == Space::Shared
                    && node.inputs.iter().any(is_direct)
            }
            _ => {
                passes_on
                    && depth < MAX_DEPTH
                    && node.inputs.iter().any(|&input| self.crosses(solver, input, fold, depth + 1))
            }
        };
        self.crosses.insert((id, fold), crosses);
        crosses
    }

    /// What a node is the fold of, in one thread.
    pub fn gather(&mut self, solver: &mut Solver, id: NodeId, fold: Fold, thread: usize) -> Shares {
        self.shares(solver, (id, fold, thread, None), 0)
            .unwrap_or_else(|| Rc::new(vec![(id, Threads::only(thread))]))
    }

    fn shares(
        &mut self,
        solver: &mut Solver,
        (id, fold, thread, moment): (NodeId, Fold, usize, Moment),
        depth: u32,
    ) -> Option<Shares> {
        let id = solver.graph.behind_copies(id);
        let node = &solver.graph.nodes[id];
        let key = (id, fold, thread, moment.filter(|moment| node.event >= moment.0));
        if let Some(known) = self.gathered.get(&key) {
            return known.clone();
        }
        let goes_on = depth < MAX_DEPTH && (key.3.is_some() || self.crosses(solver, id, fold, 0));
        let shares = goes_on.then(|| self.split(solver, key, depth + 1)).flatten();
        let shares =
            shares.or_else(|| key.3.is_none().then(|| Rc::new(vec![(id, Threads::only(thread))])));
        self.gathered.insert(key, shares.clone());
        shares
    }

    fn split(
        &mut self,
        solver: &mut Solver,
        (id, fold, thread, moment): (NodeId, Fold, usize, Moment),
        depth: u32,
    ) -> Option<Shares> {
        let (graph, trace) = (solver.graph, solver.trace);
        let node = &graph.nodes[id];
        let mut open: Vec<usize> = Vec::new();
        if let Def::Choice(cases) = &node.def {
            open.extend(
                (0..cases.len())
                    .filter(|&case| self.holds(solver, cases[case], thread, moment) != Some(false)),
            );
        }
        let pair = match open[..] {
            [a, b] => solver.contested(id, [a, b], fold),
            _ => solver.folded(id, fold),
        };
        if let Some([a, b]) = pair {
            let mut shares = self.shares(solver, (a, fold, thread, moment), depth)?.to_vec();
            for (root, threads) in self.shares(solver, (b, fold, thread, moment), depth)?.iter() {
                match shares.iter_mut().find(|share| share.0 == *root) {
                    Some(share) => share.1 = share.1.with(threads),
                    None => shares.push((*root, *threads)),
                }
            }
            return Some(Rc::new(shares));
        }
        let (source, thread, moment) = match (&node.def, moment) {
            (Def::Choice(_), _) if open.len() == 1 => (node.inputs[open[0]], thread, moment),
            (Def::Shuffle(lane), _) => {
                let lane = usize::try_from(self.number(solver, lane, thread, moment)?).ok()?;
                let source = thread - thread % WARP_SIZE as usize + lane;
                (node.inputs[0], Some(source).filter(|&source| source < self.threads())?, moment)
            }
            (Def::Load(access, offset), _) => {
                let offset = self.number(solver, offset, thread, moment)?;
                let (stored, writer) = self.last_write(solver, id, *access, offset)?;
                let stored = &graph.nodes[stored];
                let is_earlier = moment.is_none_or(|(scope, _)| stored.event < scope);
                (*stored.inputs.first().filter(|_| is_earlier)?, writer, None)
            }
            (Def::Last, None) => {
                let scope = graph.nodes[node.inputs[0]].scope;
                let What::Loop { index, .. } = trace.events[scope].what else { return None };
                let mut repeats = |count| {
                    self.holds(solver, trace.loops[index].repeats, thread, Some((scope, count)))
                };
                let (last, known) = (0..MAX_ITERATIONS)
                    .map(|count| (count, repeats(count)))
                    .find(|each| each.1 != Some(true))?;
                (node.inputs[0], thread, Some((scope, known.and(Some(last))?)))
            }
            (Def::Slot, Some((scope, 0))) if node.scope == scope => (node.inputs[0], thread, None),
            (Def::Slot, Some((scope, count))) if node.scope == scope => {
                (node.inputs[1], thread, Some((scope, count - 1)))
            }
            _ => return None,
        };
        self.shares(solver, (source, fold, thread, moment), depth)
    }

    /// The write that a load sees at an offset, and the thread that made it.
    fn last_write(
        &mut self,
        solver: &mut Solver,
        load: NodeId,
        access: usize,
        offset: i128,
    ) -> Option<(NodeId, usize)> {
        let (graph, trace) = (solver.graph, solver.trace);
        let (load, read) = (&graph.nodes[load], &trace.accesses[access]);
        let is_shared = solver.task.kernel.objects[read.object].space == Space::Shared;
        for &input in load.inputs.iter().filter(|_| is_shared) {
            let stored = &graph.nodes[input];
            let Def::Stored(index) = stored.def else { return None };
            let write = &trace.accesses[index];
            let is_plain = matches!(solver.task.kernel.insts[write.inst].op, Op::Store(_))
                && write.bytes.as_constant() == Some(load.ty.bytes().into());
            let comes_round = load.inputs.iter().any(|&other| {
                matches!(graph.nodes[other].def, Def::Slot)
                    && graph.nodes[other].scope > stored.event
            });
            if !is_plain || comes_round || !read.loops.starts_with(&write.loops) {
                return None;
            }
            if !self.writers.contains_key(&(index, read.path)) {
                let writers = self.find_writers(solver, index, read.path);
                self.writers.insert((index, read.path), writers);
            }
            if let Some(&writer) = self.writers[&(index, read.path)].as_ref()?.get(&offset) {
                return Some((input, writer));
            }
        }
        None
    }

    fn find_writers(
        &mut self,
        solver: &mut Solver,
        write: usize,
        reader: Path,
    ) -> Option<FxHashMap<i128, usize>> {
        let (trace, write) = (solver.trace, &solver.trace.accesses[write]);
        let together = trace.paths.common_prefix(write.path, reader);
        let mut itself = crate::term::Subst::default();
        let came = trace.neighbour_follows(solver.terms, together, Paths::ROOT, &mut itself);
        let goes = trace.certainly_follows(solver.terms, write.path, together);
        let mut writers = FxHashMap::default();
        for thread in 0..self.threads() {
            if self.holds(solver, goes, thread, None)? && self.holds(solver, came, thread, None)? {
                writers.insert(self.number(solver, &write.offset, thread, None)?, thread);
            }
        }
        Some(writers)
    }
}
