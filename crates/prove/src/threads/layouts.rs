//! Swizzled addresses, whose part that depends on the thread is listed once for each thread.
//!
//! A table is exact, and far cheaper than the algebra on bit operations. The rest of an address is
//! kept as it is, and a thread's path is ignored, which can only add overlaps.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::enumerate;
use crate::inputs::Inputs;
use crate::term::{Cond, Head, Poly, Range, Role, Subst, Terms, gcd};
use crate::trace::Access;

const MAX_THREADS: i128 = 1024;
/// Wider accesses are left to the algebra.
const MAX_PIECES: i128 = 16;

#[derive(Default)]
pub struct Layouts(FxHashMap<Poly, Option<Rc<[i128]>>>);

/// An offset as `table[thread] + rest`.
struct Split {
    table: Rc<[i128]>,
    rest: Poly,
}

/// The value of `poly` for each thread of the largest block, if it depends on nothing else.
pub fn by_thread(terms: &mut Terms, inputs: &Inputs, poly: &Poly) -> Option<Vec<i128>> {
    let counts = inputs.thread_vars.iter().map(|&var| terms.atom_range(var).count());
    let threads = Some(counts.product::<i128>()).filter(|&threads| threads <= MAX_THREADS)?;
    let values = enumerate::certain_values(terms, &inputs.thread_vars, Cond::TRUE, poly);
    (values.len() as i128 == threads).then_some(values)
}

impl Layouts {
    fn split(&mut self, terms: &mut Terms, inputs: &Inputs, offset: &Poly) -> Option<Split> {
        let (own, rest) = offset.partition(|mono, _| {
            mono.atoms().any(|atom| terms.depends_on(&atom.into(), &inputs.thread_vars))
        });
        let list = || {
            let probe = terms.equation(own.clone());
            let mut atoms = terms.reachable(&[probe]).into_iter();
            let is_swizzled = atoms.any(|atom| matches!(terms.head(atom), Head::Xor | Head::Or));
            is_swizzled.then(|| by_thread(terms, inputs, &own))?.map(Rc::from)
        };
        let table = self.0.entry(own.clone()).or_insert_with(list).clone()?;
        Some(Split { table, rest })
    }

    /// A swizzled offset with a new variable, of the same range and stride, for its thread's part.
    pub fn blurred(&mut self, terms: &mut Terms, inputs: &Inputs, offset: &Poly) -> Option<Poly> {
        let Split { table, rest } = self.split(terms, inputs, offset)?;
        let (least, most) = (*table.iter().min()?, *table.iter().max()?);
        let stride = table.iter().fold(0, |stride, value| gcd(stride, value - least)).max(1);
        let step = terms.var("swizzled", Range::new(0, (most - least) / stride), Role::Local);
        Some(rest + least + Poly::from(step) * stride)
    }

    /// Whether two swizzled accesses overlap only where one thread of the block makes both.
    pub fn keep_threads_apart(
        &mut self,
        terms: &mut Terms,
        inputs: &Inputs,
        other: &mut Subst,
        [a, b]: [&Access; 2],
    ) -> Option<bool> {
        let (own, theirs) =
            (self.split(terms, inputs, &a.offset)?, self.split(terms, inputs, &b.offset)?);
        let sizes = [a.bytes.as_constant()?, b.bytes.as_constant()?];
        // The rests differ by a constant and any multiple of `period`.
        let gap = other.poly(terms, &theirs.rest) - &own.rest;
        let (shift, period) = (gap.constant_term(), gap.content());
        let numbers = own.table.iter().chain(theirs.table.iter()).copied().chain(sizes);
        let unit = numbers.chain([shift, period]).fold(0, gcd).max(1);
        if a.object != b.object || sizes.iter().any(|size| size / unit > MAX_PIECES) {
            return None;
        }
        let pieces = |start: i128, size: i128| {
            let all = (0..size / unit).map(move |piece| start + piece * unit);
            all.map(move |place| if period == 0 { place } else { place.rem_euclid(period) })
        };
        // `None` where several threads are.
        let mut makers = FxHashMap::<i128, Option<usize>>::default();
        for (thread, &start) in own.table.iter().enumerate() {
            for place in pieces(start, sizes[0]) {
                let maker = makers.entry(place).or_insert(Some(thread));
                *maker = maker.filter(|&first| first == thread);
            }
        }
        Some(theirs.table.iter().enumerate().all(|(thread, &start)| {
            pieces(start + shift, sizes[1])
                .all(|place| makers.get(&place).is_none_or(|&maker| maker == Some(thread)))
        }))
    }
}
