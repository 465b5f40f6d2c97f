//! Clusters: their barrier, and the shared memory that their blocks reach in each other.
//!
//! The barrier is trusted if arrivals and waits alternate, and all threads of a cluster go the same
//! way to each. An access to another block is safe from that block's start and end if a wait comes
//! before it on every route, and an arrival after it: the owner has arrived at the one, and cannot
//! end before it has waited for the other.

use warpvet_ir::{Check, Inst, Kind, Op};

use super::groups::{Members, Trusted};
use crate::inputs::Inputs;
use crate::ledger::{Ledger, Question};
use crate::path::{Path, Paths};
use crate::term::{Cond, Poly, Subst, Terms};
use crate::threads::{agree, twin};
use crate::trace::{Access, Gathering, Group, Trace};
use crate::{Task, routes};

/// That a thread's block is in one cluster with the renamed thread's.
pub fn same(task: &Task, terms: &mut Terms, inputs: &Inputs, other: &mut Subst) -> Cond {
    let axes = inputs.block_idx.iter().zip(task.kernel.rules.cluster_shape());
    let cluster: Vec<Poly> =
        axes.map(|(index, size)| terms.div(index, &i128::from(size).into())).collect();
    agree(terms, other, &cluster)
}

fn own_rank(task: &Task, terms: &mut Terms, inputs: &Inputs) -> Poly {
    let axes = inputs.block_idx.iter().zip(task.kernel.rules.cluster_shape().map(i128::from));
    axes.rev()
        .fold(Poly::ZERO, |rank, (index, size)| rank * size + terms.modulo(index, &size.into()))
}

/// That an access and a renamed one go to the same block's copy of their object, if it has several.
pub fn one_owner(
    task: &Task,
    terms: &mut Terms,
    inputs: &Inputs,
    other: &mut Subst,
    pair: [&Access; 2],
) -> Cond {
    let object = pair[0].object;
    if !task.survey.mapped.contains(object)
        || task.kernel.objects[object].space != warpvet_ir::Space::Shared
    {
        return Cond::TRUE;
    }
    let [own, theirs] =
        pair.map(|access| access.owner.clone().unwrap_or_else(|| own_rank(task, terms, inputs)));
    let theirs = other.poly(terms, &theirs);
    let parts = [same(task, terms, inputs, other), terms.eq(&own, &theirs)];
    terms.all(parts)
}

/// Decides the checks of the barrier and of the owners' lives, and gives the waits that order.
pub fn decide(task: &Task, terms: &mut Terms, trace: &Trace, ledger: &mut Ledger) -> Vec<Trusted> {
    let is_half = |(_, each): &(usize, &Gathering)| {
        matches!(each.group, Group::ClusterArrival { .. } | Group::Cluster)
    };
    let halves: Vec<_> = trace.gatherings.iter().enumerate().filter(is_half).collect();
    let mut trusted = Vec::new();
    let is_regular = halves.chunks(2).all(|pair| {
        let &[(_, arrival), (gathering, wait)] = pair else { return false };
        let (Group::ClusterArrival { releases }, Group::Cluster) = (&arrival.group, &wait.group)
        else {
            return false;
        };
        let (members, paths) = (Members::Cluster, &trace.paths);
        trusted.extend(releases.then_some(Trusted {
            gathering,
            members,
            arrival: arrival.accesses,
        }));
        arrival.loops == wait.loops
            && paths.starts_with(wait.path, arrival.path)
            && trace.certainly_follows(terms, wait.path, arrival.path) == Cond::TRUE
            && all_come(task, terms, trace, arrival.path)
    });
    let mut doubt = |inst, kind, path, reason| {
        super::doubt(task, trace, ledger, Check { inst, kind }, path, reason)
    };
    for (_, half) in halves.iter().filter(|_| !is_regular) {
        let reason = "not every thread of the cluster is known to arrive here and then wait";
        doubt(half.inst, Kind::BarrierDivergence, half.path, reason);
    }
    for access in trace.accesses.iter().filter(|access| access.owner.is_some()) {
        if !is_regular || !is_between_barriers(task, access.inst) {
            let reason = "no barrier of the cluster on each side keeps the other block alive";
            doubt(access.inst, Kind::OutOfBounds, access.path, reason);
        }
    }
    if is_regular { trusted } else { Vec::new() }
}

fn is_between_barriers(task: &Task, access: Inst) -> bool {
    let reach = |start, stops: fn(&Op) -> bool| {
        routes::reach(task.kernel, task.survey, [start], None, |inst| {
            stops(&task.kernel.insts[inst].op)
        })
    };
    !reach(None, |op| *op == Op::ClusterWait).insts.contains(access)
        && !reach(Some(access), |op| matches!(op, Op::ClusterArrive { .. })).exits
}

/// Whether, at each step of a path, any two threads of a cluster decide alike.
fn all_come(task: &Task, terms: &mut Terms, trace: &Trace, path: Path) -> bool {
    let (paths, inputs) = (&trace.paths, &trace.inputs);
    let loops = paths.since(path, Paths::ROOT).into_iter().filter_map(|step| step.repeats);
    let mut other = twin(terms, &loops.map(|index| trace.loops[index].counter).collect::<Vec<_>>());
    let together = same(task, terms, inputs, &mut other);
    paths.back_to(path, Paths::ROOT).all(|path| {
        let step = paths.step(path);
        let own = step.repeats.map_or(step.control, |index| trace.loops[index].repeats);
        let theirs = other.cond(terms, own);
        if own == theirs {
            return true;
        }
        let facts = paths.facts(paths.parent(path));
        let facts = [other.conds(terms, &facts), facts, vec![together]].concat();
        Question::new(facts, terms.and(own, !theirs)).refute(terms).is_some()
    })
}
