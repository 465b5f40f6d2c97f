//! Proves a kernel separately for each value of a choice that has few: a block size that is a
//! power of two, a stage number, a small radius. Each case is then linear, and its loops unroll.

use crate::Task;
use crate::algebra::{self, Effort};
use crate::attempt::Attempt;
use crate::inputs::Choice;
use crate::ledger::Question;
use crate::term::{Atom, Cond, Head, Poly, Range, Shape, Terms};

const MAX_CASES: usize = 40;
/// A wider range is not searched for the values that the contract allows.
const MAX_SCAN: i128 = 2048;

/// The choice to split on, and values that include every one that it can have.
pub fn best_split(
    task: &Task,
    attempt: &mut Attempt,
    is_open: impl Fn(&crate::ledger::Lead) -> bool,
) -> Option<(Choice, Vec<i128>)> {
    let Attempt { terms, trace, ledger } = attempt;
    let questions: Vec<&Question> = ledger
        .leads
        .iter()
        .filter(|lead| is_open(lead))
        .map(|lead| &lead.question)
        .take(8)
        .collect();
    let mut conds: Vec<Cond> = questions
        .iter()
        .flat_map(|question| algebra::relevant(terms, &question.facts, question.fault))
        .collect();
    conds.retain(|fact| !trace.paths.everywhere.contains(fact));
    let faults: Vec<Cond> = questions.iter().map(|question| question.fault).collect();
    let (involved, direct) =
        (terms.reachable(&[&conds[..], &faults].concat()), terms.reachable(&faults));
    let mut splits = Vec::new();
    for &(choice, var) in trace.inputs.choices.iter().filter(|(choice, var)| {
        matches!(choice, Choice::Param(_) | Choice::Dimension(_)) && involved.contains(var)
    }) {
        let values = values_of(terms, &trace.inputs.facts, var)
            .filter(|values| (2..=MAX_CASES).contains(&values.len()) && !task.is_late());
        splits
            .extend(values.map(|values| ((!direct.contains(&var), values.len()), choice, values)));
    }
    splits.into_iter().min_by_key(|split| split.0).map(|(_, choice, values)| (choice, values))
}

/// The block's width, and values that include every one that it can have.
pub fn block_sizes(Attempt { terms, trace, .. }: &mut Attempt) -> Option<(Choice, Vec<i128>)> {
    let var = trace.inputs.block_dim[0].as_atom()?;
    let &(choice, _) = trace.inputs.choices.iter().find(|each| each.1 == var)?;
    let values = values_of(terms, &trace.inputs.facts, var)?;
    (2..=MAX_CASES).contains(&values.len()).then_some((choice, values))
}

fn values_of(terms: &mut Terms, facts: &[Cond], var: Atom) -> Option<Vec<i128>> {
    let range = terms.atom_range(var);
    let own: Vec<Cond> =
        facts.iter().copied().filter(|&fact| terms.support(fact).contains(&var)).collect();
    let mut values: Vec<i128> = if own.iter().any(|&fact| says_power_of_two(terms, fact, var)) {
        (0..=64)
            .map(|exponent| 1 << exponent)
            .flat_map(|power: i128| [power, -power])
            .chain([0])
            .collect()
    } else {
        (range.count() <= MAX_SCAN).then(|| (range.lo..=range.hi).collect())?
    };
    values.retain(|&value| {
        range.contains(value)
            && own.iter().all(|&fact| terms.cond_at(fact, var, value.into()) != Cond::FALSE)
    });
    if values.len() <= 2 * MAX_CASES {
        values.retain(|&value| {
            let here = terms.zero(Poly::from(var) - value);
            !algebra::refutes(terms, facts, here, Effort::Quick)
        });
    }
    Some(values)
}

/// Whether a fact is `x & (x - 1) == 0`, where either operand may have wrapped at the width of `x`.
fn says_power_of_two(terms: &mut Terms, fact: Cond, var: Atom) -> bool {
    let Shape::AtLeastZero(poly) = &**terms.shape(fact) else { return false };
    let Some(node) = terms.matching(&(poly + 1), Head::And).filter(|_| fact.is_negated()) else {
        return false;
    };
    let (value, range) = (Poly::from(var), terms.atom_range(var));
    let windows = [32, 64].map(|width| Range::new(0, (1 << width) - 1));
    windows
        .into_iter()
        .filter(|window| {
            range.count() <= window.count()
                && range.within(Range::new(-window.count() / 2, window.hi))
        })
        .any(|window| {
            let mut operands = vec![terms.wrap(&value, window), terms.wrap(&(&value - 1), window)];
            operands.sort();
            operands == node.args
        })
}
