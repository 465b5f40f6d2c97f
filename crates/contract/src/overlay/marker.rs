//! Markers in a lifted kernel. Until they are bound, each call is a placeholder `Op::Clause`, which
//! simplification neither moves nor drops.

use rustc_hash::{FxHashMap, FxHashSet};
use warpvet_ir::spec::{Bool, Clause, ClauseId};
use warpvet_ir::{Builder, ClauseRole, Inst, Kernel, Op, Value};

use super::{Overlay, Question};
use crate::query::{Query, queries};
use crate::syntax::parse;

/// A part of the symbol of every function that markers call.
pub const MARKER: &str = "__warpvet_marker";

/// The question number of a marker's last call, which passes the clause's text.
pub(super) const TEXT: u64 = i32::MAX as u64;

/// Appends a call of a [`MARKER`] function. `string` is the constant string that its last argument
/// points to, if any.
pub fn lift_marker(builder: &mut Builder, args: [Value; 3], string: Option<String>) {
    let text = string.filter(|_| builder.kernel.constant(args[1]) == Some(TEXT));
    let args = if text.is_some() { &args[..2] } else { &args };
    let (text, loc) = (text.unwrap_or_default(), builder.loc);
    let clause = builder.kernel.clauses.push(Clause { text, loc, condition: Bool::Const(true) });
    builder.effect(Op::Clause(ClauseRole::Assume, clause), args);
}

#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub inst: Inst,
    pub site: usize,
    pub passes: Passes<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Passes<'a> {
    Answer(&'a Query, Value),
    /// The placeholder that holds the text.
    Text(ClauseId),
    Nothing,
}

impl Overlay {
    /// The marker calls of a kernel, in the order of its blocks.
    pub(super) fn calls(&self, kernel: &Kernel) -> Vec<Call<'_>> {
        let call = |inst: Inst| {
            let Op::Clause(_, clause) = kernel.insts[inst].op else { return None };
            let args = &kernel.insts[inst].args;
            let [site, question] = [0, 1].map(|arg| kernel.constant(args[arg]).unwrap_or(u64::MAX));
            let site = site as usize;
            let passes = match (self.sites.get(site), args.get(2)) {
                (Some(_), None) if question == TEXT => Passes::Text(clause),
                (Some(site), Some(&value))
                    if let Some(question) = site.questions.get(question as usize) =>
                {
                    Passes::Answer(&question.query, value)
                }
                _ => Passes::Nothing,
            };
            Some(Call { inst, site, passes })
        };
        kernel.placed_insts().filter_map(call).collect()
    }

    /// Reads the clauses with their macros expanded, and says whether they name things that the
    /// markers did not pass, so that new [`copies`](Self::copies) must be compiled and lifted.
    pub fn learn(&mut self, kernels: &[Kernel]) -> bool {
        let mut answered = FxHashSet::default();
        let mut texts = FxHashMap::<usize, Vec<&str>>::default();
        for kernel in kernels {
            for Call { site, passes, .. } in self.calls(kernel) {
                match passes {
                    Passes::Answer(query, _) => _ = answered.insert((site, query.clone())),
                    Passes::Text(clause) => {
                        texts.entry(site).or_default().push(&kernel.clauses[clause].text)
                    }
                    Passes::Nothing => {}
                }
            }
        }
        let mut is_stale = false;
        for (number, mut texts) in texts {
            texts.sort_unstable();
            texts.dedup();
            let expanded = texts.into_iter().filter_map(|text| parse(text).ok());
            let needed: Vec<_> = expanded.flat_map(|expr| queries(&expr)).collect();
            let site = &mut self.sites[number];
            if site.may_name_macros
                && needed.iter().any(|(query, _)| !answered.contains(&(number, query.clone())))
            {
                site.questions =
                    needed.into_iter().map(|(query, _)| Question { query, at: 0 }).collect();
                (site.may_name_macros, is_stale) = (false, true);
            }
        }
        is_stale
    }
}
