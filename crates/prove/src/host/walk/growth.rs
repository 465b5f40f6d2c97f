//! Arrays that a loop grows, as `std::vector::push_back` does.
//!
//! Such an array is three pointers: to the start of a heap allocation, to the end of what is in use,
//! and to the allocation's end. With no allocation, all are null. If that shape holds when the loop
//! is entered and again after an iteration, one allocation of any size stands at the header for
//! whichever the array then has.

use super::loops::{Slot, Summary};
use super::memory::{Place, Residence};
use super::order::Extent;
use super::written::Span;
use super::*;
use crate::term::gcd;

type Pointers = [Slot; 3];

#[derive(Default)]
pub struct Growths {
    guessed: Vec<Growth>,
    disproved: Vec<Pointers>,
}

/// What is guessed of one array.
#[derive(PartialEq)]
struct Growth {
    pointers: Pointers,
    /// What its sizes are multiples of.
    unit: i128,
    /// The bytes that each iteration adds, if they are always as many.
    step: Option<Poly>,
    /// Whether all that is in use has been written.
    is_written: bool,
}

/// One of the allocations that an array may have.
struct Case {
    allocation: Option<ObjectId>,
    used: Poly,
    size: Poly,
    is_written: bool,
}

impl Growths {
    pub fn has(&self, slot: Slot) -> bool {
        self.guessed.iter().any(|growth| growth.pointers.contains(&slot))
    }
}

impl Walk<'_> {
    /// Finds and weakens the arrays, and takes their pointers out of the `changed` slots. Says
    /// whether the iteration must be executed again.
    pub(super) fn weaken_growths(
        &mut self,
        summary: &mut Summary,
        changed: &mut Vec<Slot>,
        header: &Arrival,
        back: &Arrival,
    ) -> bool {
        let old = std::mem::take(&mut summary.growths.guessed);
        changed.retain(|slot| !old.iter().any(|growth| growth.pointers.contains(slot)));
        let orders = self.triples(summary, changed, back).into_iter().flat_map(|[a, b, c]| {
            [[a, b, c], [a, c, b], [b, a, c], [b, c, a], [c, a, b], [c, b, a]]
                .map(|own| (own, None))
        });
        let mut owned = Vec::new();
        for (pointers, earlier) in old.iter().map(|own| (own.pointers, Some(own))).chain(orders) {
            if summary.growths.has(pointers[0]) || summary.growths.disproved.contains(&pointers) {
                continue;
            }
            match self.guess_growth(summary, pointers, earlier, [header, back]) {
                Some((growth, own)) if !own.iter().any(|id| owned.contains(id)) => {
                    owned.extend(own);
                    summary.growths.guessed.push(growth);
                }
                _ => summary.growths.disproved.push(pointers),
            }
        }
        changed.retain(|&slot| !summary.growths.has(slot));
        self.resume(back.state.clone());
        summary.growths.guessed != old
    }

    /// The slots that an iteration leaves, three at a time, in an allocation that it may have made.
    fn triples(&mut self, summary: &Summary, slots: &[Slot], back: &Arrival) -> Vec<Pointers> {
        let mut groups: BTreeMap<ObjectId, Vec<Slot>> = BTreeMap::new();
        for &slot in slots {
            if let Some((Type::Ptr, val)) = self.slot_value(summary.id, back, slot, None)
                && let Some(&newest) = self.allocations_in(&val).last()
                && !summary.entry.state.memory.contains_key(&newest)
            {
                groups.entry(newest).or_default().push(slot);
            }
        }
        groups.into_values().filter_map(|group| group.try_into().ok()).collect()
    }

    fn values(&mut self, summary: &Summary, at: &Arrival, pointers: Pointers) -> Option<[Poly; 3]> {
        let [start, end, limit] = pointers.map(|slot| {
            Some(self.slot_value(summary.id, at, slot, Some(Type::Ptr))?.1.poly(self.terms()))
        });
        Some([start?, end?, limit?])
    }

    fn used_bytes(&mut self, summary: &Summary, at: &Arrival, pointers: Pointers) -> Option<Poly> {
        let [start, end, _] = self.values(summary, at, pointers)?;
        Some(end - start).filter(|used| !self.terms().has_base(used))
    }

    /// Gives none if the pointers may not have an array's shape.
    fn cases(&mut self, summary: &Summary, at: &Arrival, pointers: Pointers) -> Option<Vec<Case>> {
        self.resume(at.state.clone());
        let values = self.values(summary, at, pointers)?;
        let places = self.places(&values[0]);
        let case = |(when, place)| {
            self.resume(at.state.clone());
            let path = self.path_where(when);
            self.scalars.go_to(path);
            let [start, end, limit] = values.clone().map(|pointer| self.plain(pointer));
            self.case(place, end - &start, limit - &start)
        };
        places.into_iter().map(case).collect()
    }

    fn case(&mut self, start: Place, used: Poly, size: Poly) -> Option<Case> {
        if self.terms().has_base(&used) || self.terms().has_base(&size) {
            return None;
        }
        let mut claims = vec![self.terms().between(&Poly::ZERO, &used, &(&size + 1))];
        let allocation = match start {
            Place::Null => {
                claims.push(self.terms().zero(size.clone()));
                None
            }
            Place::In(id, offset)
                if self.allocations[id].residence == Residence::Made(Allocator::Heap)
                    && !self.memory[&id].is_from_device =>
            {
                let (live, bytes, terms) = (self.memory[&id].live, self.size(id), self.terms());
                let is_filled = terms.lt(&Poly::ZERO, &size);
                claims.extend([live, terms.zero(offset), terms.eq(&size, &bytes), is_filled]);
                Some(id)
            }
            _ => return None,
        };
        claims.into_iter().all(|claim| self.is_impossible(!claim)).then(|| {
            let in_use = Extent::linear(&Poly::ZERO, &used, false);
            let is_written = allocation.is_none_or(|id| self.is_written(id, &in_use, None));
            Case { allocation, used, size, is_written }
        })
    }

    /// The strongest guess that `earlier`, the loop's entry and this iteration all allow, and the
    /// allocations that the array may have.
    fn guess_growth(
        &mut self,
        summary: &Summary,
        pointers: Pointers,
        earlier: Option<&Growth>,
        [header, back]: [&Arrival; 2],
    ) -> Option<(Growth, Vec<ObjectId>)> {
        self.used_bytes(summary, summary.entry, pointers)?;
        let before = self.used_bytes(summary, header, pointers)?;
        let next = self.cases(summary, back, pointers)?;
        let first = self.cases(summary, summary.entry, pointers)?;
        let all = || first.iter().chain(&next);
        let sizes = all().flat_map(|case| [&case.used, &case.size]);
        let unit = sizes
            .flat_map(|size| [size.content(), size.constant_term()])
            .fold(earlier.map_or(0, |earlier| earlier.unit), gcd);
        let guessed = match earlier {
            Some(earlier) => earlier.step.clone(),
            None => Some(&next.first()?.used - &before),
        };
        let step = guessed.filter(|step| {
            !self.is_born_in(summary, step, None)
                && next.iter().all(|case| &case.used - &before == *step)
        });
        let is_written =
            earlier.is_none_or(|earlier| earlier.is_written) && all().all(|case| case.is_written);
        let allocations = all().filter_map(|case| case.allocation).collect();
        Some((Growth { pointers, unit: unit.max(1), step, is_written }, allocations))
    }

    /// The arrays' pointers at the header. An array's values are known only if it starts empty and
    /// `is_private`, so that no other pointer is followed into it.
    pub(super) fn stand_ins(&mut self, summary: &Summary, is_private: bool) -> Vec<(Slot, Val)> {
        let stand_in = |growth: &Growth| {
            let [old, end, _] = self.values(summary, summary.entry, growth.pointers)?;
            self.may_have_moved(&Val::congruent(old.clone()));
            let elements = Range::new(0, (i128::from(Object::MAX_BYTES) - 1) / growth.unit);
            let size = Poly::from(self.variable("capacity", elements)) * growth.unit;
            let used = match &growth.step {
                Some(step) => end - &old + Poly::from(summary.counter) * step,
                None => Poly::from(self.variable("elements", elements)) * growth.unit,
            };
            let fits = self.terms().between(&Poly::ZERO, &used, &(&size + 1));
            self.scalars.assume(fits);
            let id = self.allocate(Residence::Made(Allocator::Heap), None, size.clone());
            if !(is_private && old.is_zero()) {
                self.forget_values(id);
            }
            if growth.is_written {
                self.add_span(id, Span::linear(&Poly::ZERO, &used));
            }
            let (is_null, base) = (self.terms().zero(size.clone()), self.base(id));
            let start = self.terms().ite(is_null, &Poly::ZERO, &base);
            self.expose(&Val::congruent(base));
            let values = [Poly::ZERO, used, size].map(|offset| Val::congruent(&start + offset));
            Some(growth.pointers.into_iter().zip(values))
        };
        summary.growths.guessed.iter().filter_map(stand_in).flatten().collect()
    }

    /// An earlier iteration may have changed or freed what a pointer led to when the loop began.
    pub(super) fn may_have_moved(&mut self, pointer: &Val) {
        for id in self.allocations_in(pointer) {
            if self.memory.contains_key(&id) {
                self.forget_values(id);
                self.contents_mut(id).live = self.unknown_condition();
            }
        }
    }

    /// Adds what an iteration has put in each array to the values that it has at the header.
    pub(super) fn gather_values(&mut self, summary: &Summary, header: &Arrival, back: &Arrival) {
        for growth in &summary.growths.guessed {
            let [own, added] = [header, back].map(|at| {
                let start = self.slot_value(summary.id, at, growth.pointers[0], None);
                let ids = start.map(|(_, start)| self.allocations_in(&start)).unwrap_or_default();
                Vec::from_iter(ids.iter().filter_map(|id| Some(at.state.memory.get(id)?.source)))
            });
            for source in own {
                if let Source::Either(sources) = &mut self.notes.sources[source] {
                    sources.extend(&added);
                }
            }
        }
    }
}
