//! Says the same as some clauses in fewer.

use warpvet_ir::Kernel;

use super::draft::{Clause, Topic, with_clauses};
use crate::Task;
use crate::algebra::{self, Effort};
use crate::inputs::{Choice, Inputs};
use crate::term::{Atom, Cond, Terms};

/// A kernel's own contract and some clauses, as conditions.
struct Reading {
    terms: Terms,
    inputs: Inputs,
    contract: Vec<Cond>,
    limits: Vec<Cond>,
    /// `None` for a clause with a quantifier.
    conds: Vec<Option<Cond>>,
}

impl Reading {
    fn new(task: &Task, clauses: &mut Vec<Clause>) -> Self {
        let kernel: Kernel = with_clauses(task.kernel, clauses);
        let mut terms = Terms::until(task.deadline);
        let inputs = Inputs::unconstrained(&kernel, &mut terms);
        let (own, added) = kernel.requires.split_at(task.kernel.requires.len());
        let limits = inputs.limits(&kernel, task.device, &mut terms);
        let contract = own
            .iter()
            .flat_map(|each| inputs.requirement(&kernel, &mut terms, each, &[]).0)
            .collect();
        let mut read = |each| {
            let (facts, universals) = inputs.requirement(&kernel, &mut terms, each, &[]);
            universals.is_empty().then(|| terms.all(facts))
        };
        let conds = added.iter().map(&mut read).collect();

        Reading { terms, inputs, contract, limits, conds }
    }
}

/// Drops each clause that the others imply, and states a dimension that they fix.
pub fn drop_implied(task: &Task, clauses: &mut Vec<Clause>) {
    let mut seen = rustc_hash::FxHashSet::default();
    clauses.retain(|clause| seen.insert(clause.text.clone()));
    state_fixed_dimensions(task, clauses);
    let Reading { mut terms, contract, limits, mut conds, .. } = Reading::new(task, clauses);
    for index in (0..clauses.len()).rev().take_while(|_| !task.is_late()) {
        let topic = clauses[index].topic;
        let Some(claim) = conds[index].filter(|_| topic != Topic::Length) else { continue };
        // A sign is worth stating, and a length is too remote a reason to leave a range out.
        let supports = |other: usize| match clauses[other].topic {
            _ if other == index => false,
            Topic::Length => false,
            Topic::Sign => true,
            _ => topic != Topic::Sign,
        };
        let others =
            (0..conds.len()).filter(|&other| supports(other)).filter_map(|other| conds[other]);

        let facts: Vec<Cond> = others.chain(contract.iter().chain(&limits).copied()).collect();
        if algebra::proves(&mut terms, &facts, claim, Effort::Quick) {
            conds.remove(index);
            clauses.remove(index);
        }
    }
}

fn state_fixed_dimensions(task: &Task, clauses: &mut Vec<Clause>) {
    let Reading { mut terms, inputs, contract, limits, conds } = Reading::new(task, clauses);
    let facts: Vec<Cond> = conds.into_iter().flatten().chain(contract).chain(limits).collect();
    let dimensions = inputs.choices.iter().filter(|each| matches!(each.0, Choice::Dimension(_)));
    let (vars, polys): (Vec<_>, Vec<_>) = dimensions.map(|each| (each.1, each.1.into())).unzip();
    let ranges = algebra::ranges(&mut terms, &facts, &polys).unwrap_or_default();
    for (var, range) in vars.into_iter().zip(ranges).rev() {
        let text = range.as_point().map(|size| format!("{} == {size}", terms.name(var)));
        if let Some(text) = text.filter(|text| clauses.iter().all(|clause| clause.text != *text)) {
            clauses.insert(0, Clause { text, topic: Topic::Shape });
        }
    }
}

/// The device's limit on a block, which then binds any parameter that must match its size.
pub fn block_limits(task: &Task) -> Vec<Clause> {
    let Reading { terms, inputs, limits, .. } = Reading::new(task, &mut Vec::new());
    let is_block_size = |atom: Atom| inputs.block_dim.contains(&atom.into());
    let own = limits.iter().filter(|&&limit| {
        limit != Cond::TRUE && terms.reachable(&[limit]).into_iter().all(is_block_size)
    });
    own.take(1)
        .map(|&limit| Clause { text: terms.show_cond(limit), topic: Topic::Device })
        .collect()
}

/// Puts clauses in order, and joins the signs into one, and so the claims under one quantifier.
pub fn arrange(mut clauses: Vec<Clause>) -> Vec<Clause> {
    clauses.sort_by_key(|clause| (clause.text.starts_with("forall"), clause.topic));
    let group = |clause: &Clause| match clause.text.split_once(": ") {
        _ if clause.topic == Topic::Sign => Some(String::new()),
        Some((quantifier, body)) if quantifier.starts_with("forall") => {
            (!body.contains("==>") && !body.contains("||")).then(|| format!("{quantifier}: "))
        }
        _ => None,
    };
    let mut joined: Vec<(Option<String>, Clause)> = Vec::new();
    for clause in clauses {
        let own = group(&clause);
        match joined
            .iter_mut()
            .find(|(other, first)| own.is_some() && *other == own && first.text.len() < 70)
        {
            Some((prefix, first)) => {
                first.text += " && ";
                first.text += &clause.text[prefix.as_ref().map_or(0, String::len)..];
            }
            None => joined.push((own, clause)),
        }
    }
    joined.into_iter().map(|(_, clause)| clause).collect()
}
