//! Relations between values that spans alone cannot show.
//!
//! - A fold is at least each of its members, so `x - max <= 0` and `|x| / sqrt(sum of squares)`
//!   is bounded.
//! - A fold that certainly has a member is at least that member's least value.

//! - A value is within 1 of its rounding.
//!
//! Each gives a lemma from spans that are already sound. The spans are then found again.

use rustc_hash::FxHashMap;
use warpvet_ir::math::MathFn;
use warpvet_ir::*;

use super::graph::{Def, NodeId};
use super::reduction::{Fold, Known, Member};
use super::solve::{Lemma, Solver};
use super::span::{Grid, Span};
use super::team::{Team, Threads};
use crate::path::Path;
use crate::term::{Cond, Poly};

const MAX_ROUNDS: usize = 3;
/// Lemmas are sought for at most this many operations, the nearest to an open check first.
const MAX_OPERATIONS: usize = 600;
/// The sizes of the groups of threads whose first thread is tried as a fold's certain member.
const GROUPS: [usize; 6] = [1 << 10, 32, 16, 8, 4, 2];

/// Gives the value that a member is the square or the magnitude of.
type Peel<'a> = &'a dyn Fn(&Solver, NodeId) -> Option<NodeId>;

/// A node that goes into a fold, and whose copies do.
#[derive(Clone, Copy)]
pub struct Share {
    pub root: NodeId,
    own: bool,
    pub whole_block: bool,
    /// For each of [`GROUPS`], whether the group's first thread is among them.
    leaders: [bool; GROUPS.len()],
}

pub struct Relations<'s, 'a> {
    pub solver: &'s mut Solver<'a>,
    pub teams: Vec<Team>,
    known: FxHashMap<Fold, Known>,
    shares: FxHashMap<(NodeId, Fold, Path), Vec<Share>>,
    floors: FxHashMap<(NodeId, Fold, Path), f64>,
}

impl Solver<'_> {
    pub fn solve_with_relations(&mut self) {
        self.lemmas.clear();
        self.solve();
        for _ in 0..MAX_ROUNDS {
            let (suspects, before) = (self.suspects(), self.lemmas.clone());
            if suspects.is_empty() {
                return;
            }
            let (teams, (known, shares, floors)) = (Team::all(self), Default::default());
            let mut relations = Relations { solver: self, teams, known, shares, floors };
            for id in suspects {
                if let Some(lemma) = relations.lemma(id) {
                    relations.solver.lemmas.entry(id).or_default().include(lemma);
                }
            }
            if self.lemmas == before {
                return;
            }
            self.solve();
        }
    }

    /// The operations that open checks depend on.
    fn suspects(&self) -> Vec<NodeId> {
        let open = self.graph.checked.iter().copied().filter(|&id| self.open(id).next().is_some());
        let mut found = self.ancestors(open.collect());
        found.retain(|&id| {
            matches!(self.graph.nodes[id].def, Def::Op(..)) && !self.spans[id].is_empty()
        });
        found.truncate(MAX_OPERATIONS);
        found
    }
}

impl Relations<'_, '_> {
    fn lemma(&mut self, id: NodeId) -> Option<Lemma> {
        let node = &self.solver.graph.nodes[id];
        let (Def::Op(op, _), false) = (&node.def, self.solver.task.is_late()) else { return None };
        let mut lemma = Lemma::default();
        let mut raise = |this: &mut Self, side: usize, fold: Fold| {
            let floor = this.floor(node.inputs[side], fold, node.path);
            if floor > fold.upward(this.solver.operands[id][side]).lo() {
                lemma.bound_operand(side, fold.upward(Span::at_least(floor)));
            }
        };
        match op {
            Op::Float(FloatOp::Sub, _) => {
                for side in 0..2 {
                    [Fold::Greatest, Fold::Least]
                        .into_iter()
                        .for_each(|fold| raise(self, side, fold));
                }
                self.difference(id, &mut lemma);
            }
            Op::Float(FloatOp::Div, _) | Op::Math(MathFn::FastDivide) => {
                [Fold::Sum, Fold::Greatest].into_iter().for_each(|fold| raise(self, 1, fold));
                lemma.result = self.ratio(id);
            }
            Op::Float(FloatOp::Mul, _) => lemma.result = self.ratio(id),
            Op::Math(_) | Op::Float(FloatOp::Sqrt, _) | Op::Cast(CastOp::FloatToFloat { .. }) => {
                raise(self, 0, Fold::Sum)
            }
            Op::Float(FloatOp::Add, _) => (0..2).for_each(|side| raise(self, side, Fold::Greatest)),
            _ => {}
        }
        (lemma != Lemma::default()).then_some(lemma)
    }

    fn difference(&mut self, id: NodeId, lemma: &mut Lemma) {
        let graph = self.solver.graph;
        let (inputs, path) = (&graph.nodes[id].inputs, graph.nodes[id].path);
        let seen = self.solver.operands[id].clone();
        for (side, fold) in [
            (1, Fold::Greatest),
            (0, Fold::Greatest),
            (1, Fold::Least),
            (0, Fold::Least),
            (0, Fold::Sum),
        ] {
            let (whole, part) = (inputs[side], inputs[1 - side]);
            let oriented = |span: Span| if side == 1 { span.negated() } else { span };
            if let Def::Op(Op::Float(FloatOp::Round, mode), _) = graph.nodes[whole].def
                && graph.same(graph.nodes[whole].inputs[0], part)
                && !mode.flush
            {
                let (lo, hi) = match mode.rounding {
                    Rounding::Down => (-1.0, 0.0),
                    Rounding::Up => (0.0, 1.0),
                    Rounding::TowardZero => (-1.0, f64::from(seen[1 - side].lo() < 0.0)),
                    _ => (-0.5, 0.5),
                };
                return lemma.result = Some(oriented(Span::between(lo, hi)));
            }
            if !seen[1 - side].nan && self.bounds(whole, fold, part, (path, None), None) {
                let error = self.error_of(part);
                let least = fold.upward(seen[1 - side]).lo();
                lemma.bound_operand(
                    side,
                    fold.upward(Span::at_least((least - 2.0 * error).next_down())),
                );
                return lemma.result = Some(oriented(fold.upward(Span::at_least(-error))));
            }
        }
    }

    /// How far a value may be from the member that stands for it.
    pub fn error_of(&self, id: NodeId) -> f64 {
        let (solver, format) = (&*self.solver, Format::of(self.solver.graph.nodes[id].ty));
        let error = |(_, case): (Cond, NodeId)| {
            let is_rounded_apart = solver.graph.is_fusable(case);
            solver.fusing_error(case)
                + if is_rounded_apart { format.ulp(solver.spans[case].size()) } else { 0.0 }
        };
        let flushed = if solver.graph.flushes { format.least_normal } else { 0.0 };
        self.cases(id).into_iter().map(error).fold(flushed, f64::max)
    }

    /// The values that a node chooses between, with their conditions.
    pub fn cases(&self, id: NodeId) -> Vec<(Cond, NodeId)> {
        let graph = self.solver.graph;
        let id = graph.behind_copies(id);
        match &graph.nodes[id].def {
            Def::Choice(conds) => conds
                .iter()
                .copied()
                .zip(graph.nodes[id].inputs.iter().map(|&case| graph.behind_copies(case)))
                .collect(),
            _ => vec![(Cond::TRUE, id)],
        }
    }

    pub fn members(&mut self, root: NodeId, fold: Fold) -> Vec<Member> {
        self.solver.members(root, fold, self.known.entry(fold).or_default(), 0)
    }

    /// The nodes that go into a fold in every thread on a path.
    fn shares(&mut self, id: NodeId, fold: Fold, path: Path) -> Vec<Share> {
        if let Some(known) = self.shares.get(&(id, fold, path)) {
            return known.clone();
        }
        let mut all: Option<Vec<Share>> = None;
        for team in &mut self.teams {
            if !team.crosses(self.solver, id, fold, 0) {
                break;
            }
            for thread in team.present(self.solver, path) {
                let gathered = team.gather(self.solver, id, fold, thread);
                let start = |&(root, _): &(NodeId, Threads)| Share {
                    root,
                    own: true,
                    whole_block: true,
                    leaders: [true; _],
                };
                all.get_or_insert_with(|| gathered.iter().map(start).collect()).retain_mut(
                    |share| {
                        let Some((_, threads)) = gathered.iter().find(|each| each.0 == share.root)
                        else {
                            return false;
                        };
                        share.own &= threads.contains(thread);
                        share.whole_block &= threads.count() == team.threads();
                        for (leads, group) in share.leaders.iter_mut().zip(GROUPS) {
                            *leads &= threads.contains(thread - thread % group);
                        }
                        true
                    },
                );
            }
        }
        let mut all = all.unwrap_or_default();
        if all.iter().all(|share| share.root != id) {
            all.push(Share { root: id, own: true, whole_block: false, leaders: [false; _] });
        }
        self.shares.insert((id, fold, path), all.clone());
        all
    }

    /// Whether `whole` is a fold that takes in `part`, or a member from which `peel` gets it.
    /// With a `sender`, the fold was made by some thread of the block on that path.
    pub fn bounds(
        &mut self,
        whole: NodeId,
        fold: Fold,
        part: NodeId,
        (path, sender): (Path, Option<Path>),
        peel: Option<Peel>,
    ) -> bool {
        // Behind a square or a magnitude, a low value need not be a small one.
        let only_zero_is_low = fold == Fold::Sum || peel.is_some();
        let peel = peel.unwrap_or(&|_, leaf| Some(leaf));
        let graph = self.solver.graph;
        let mut members = Vec::new();
        for mut share in self.shares(whole, fold, sender.unwrap_or(path)) {
            share.own &= sender.is_none() || share.whole_block;
            let near =
                self.solver.folded(share.root, fold).into_iter().flatten().chain([share.root]);
            let is_part =
                |id| id != whole && peel(self.solver, id).is_some_and(|id| graph.same(id, part));
            if share.own && near.into_iter().any(is_part) {
                return true;
            }
            for member in self.members(share.root, fold) {
                let Some(leaf) = peel(self.solver, member.leaf).filter(|_| member.leaf != whole)
                else {
                    continue;
                };
                // A member that chooses between values stands for each under its condition.
                for (when, leaf) in self.cases(leaf) {
                    let sure = self.solver.terms.and(member.sure, when);
                    members.push((share, Member { leaf, sure, ..member.clone() }));
                }
            }
        }
        let least = fold.upward(self.solver.spans[whole]).lo();
        !members.is_empty()
            && self.cases(part).into_iter().all(|(when, case)| {
                let mut facts = self.solver.trace.paths.facts(path);
                facts.push(when);
                let span = fold.upward(self.solver.spans[case]);
                let is_low = span.hi() <= least && (!only_zero_is_low || span.abs().hi() == 0.0);
                is_low
                    || self.solver.proves(&facts[..facts.len() - 1], !when)
                    || [false, true].into_iter().any(|any_thread| {
                        let usable = members.iter().filter(|(share, _)| {
                            if any_thread { share.whole_block } else { share.own }
                        });
                        let claims = usable
                            .map(|(_, member)| self.solver.membership(member, case, any_thread))
                            .collect();
                        self.solver.proves_one(&facts, claims)
                    })
            })
    }

    /// Whether a thread on `path` certainly has this member in its fold.
    pub fn is_inhabited(&mut self, share: Share, member: &Member, path: Path) -> bool {
        let solver = &mut *self.solver;
        let (inputs, facts) = (&solver.trace.inputs, solver.trace.paths.facts(path));
        let groups =
            GROUPS.into_iter().zip(share.leaders).filter(|each| each.1).map(|each| Some(each.0));
        groups.take(1).chain(share.own.then_some(None)).any(|group| {
            let thread = group.map_or(Vec::new(), |group| {
                let size = Poly::from(group as i128);
                let leader = if group == GROUPS[0] {
                    Poly::ZERO
                } else {
                    solver.terms.div(&inputs.rank(), &size) * size
                };
                inputs.thread_at(solver.terms, &leader)
            });
            let claim = solver.goes_in(member, thread);
            solver.proves(&facts, claim)
        })
    }

    /// A least value of a fold, taken upward, for the threads on a path.
    pub fn floor(&mut self, id: NodeId, fold: Fold, path: Path) -> f64 {
        let mut floor = fold.upward(self.solver.spans[id]).lo();
        if let Some(&known) = self.floors.get(&(id, fold, path)) {
            return known;
        }
        if self.solver.spans[id].nan || fold == Fold::Sum && floor != 0.0 {
            return floor;
        }
        for share in self.shares(id, fold, path) {
            let members = self.members(share.root, fold);
            for member in &members {
                let least = fold.upward(member.span).lo();
                let least = fold
                    .upward(
                        fold.upward(Span::point(least))
                            .flushed_if(self.solver.graph.flushes, self.solver.graph.nodes[id].ty),
                    )
                    .lo();
                if least > floor && least.is_finite() && self.is_inhabited(share, member, path) {
                    floor = least;
                }
            }
            if fold == Fold::Sum && floor < 0.5 {
                floor = floor.max(self.softmax_floor(id, share, &members, path).unwrap_or(0.0));
            }
        }
        if fold == Fold::Sum && floor < 0.5 {
            floor = floor.max(self.running_floor(id, path));
        }
        self.floors.insert((id, fold, path), floor);
        floor
    }
}
