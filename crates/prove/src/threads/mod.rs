//! The checks that concern two threads. Each takes the trace of one arbitrary thread, and renames
//! its variables to get the other.

pub mod convergence;
pub mod coverage;
pub mod initialization;
pub mod layouts;
pub mod order;
pub mod races;
pub mod stragglers;
pub mod writer;

use crate::term::{Atom, Cond, Poly, Subst, Terms};
use crate::trace::{Access, Trace};

/// Renames every local variable but those that the two threads share.
fn twin(terms: &Terms, shared: &[Atom]) -> Subst {
    Subst::with_twins(terms, shared.iter().map(|&var| (var, var.into())))
}

/// That the renamed values all equal the originals.
fn agree(terms: &mut Terms, other: &mut Subst, values: &[Poly]) -> Cond {
    let equalities: Vec<Cond> = values
        .iter()
        .map(|value| {
            let theirs = other.poly(terms, value);
            terms.eq(value, &theirs)
        })
        .collect();
    terms.all(equalities)
}

/// That, within one thread, access number `first` comes before the renamed access number `second`.
fn precedes(
    terms: &mut Terms,
    trace: &Trace,
    first: usize,
    second: usize,
    other: &mut Subst,
) -> Cond {
    let common = common_loops(&trace.accesses[first], &trace.accesses[second]);
    common.iter().rev().fold((first < second).into(), |within, &index| {
        let counter = trace.loops[index].counter;
        let (own, theirs) = (Poly::from(counter), other.atom(terms, counter));
        let (earlier, same) = (terms.lt(&own, &theirs), terms.eq(&own, &theirs));
        let tie = terms.and(same, within);
        terms.or(earlier, tie)
    })
}

fn common_loops<'a>(a: &'a Access, b: &Access) -> &'a [usize] {
    &a.loops[..a.loops.iter().zip(&b.loops).take_while(|(a, b)| a == b).count()]
}
