//! Conditions that hold whatever their comparisons say, as where all the paths of a branch rejoin.

use rustc_hash::FxHashMap;

use super::{Cond, Shape, Terms};

const MAX_COMPARISONS: usize = 12;
const MAX_PARTS: usize = 64;

/// A bit for each way in which the comparisons could come out.
type Table = [u64; (1 << MAX_COMPARISONS) / 64];

#[derive(Default)]
struct Tables {
    known: FxHashMap<Cond, Table>,
    comparisons: usize,
}

impl Terms {
    pub fn is_tautology(&self, cond: Cond) -> bool {
        // The simpler ones are recognised as they are built.
        cond.is_negated()
            && matches!(&**self.shape(cond), Shape::All(parts) if !parts.is_empty())
            && Tables::default().of(self, cond, 0) == Some([u64::MAX; _])
    }
}

impl Tables {
    fn of(&mut self, terms: &Terms, cond: Cond, depth: usize) -> Option<Table> {
        if cond.is_negated() {
            return Some(self.of(terms, !cond, depth)?.map(|word| !word));
        } else if let Some(&known) = self.known.get(&cond) {
            return Some(known);
        }
        (self.known.len() + depth < MAX_PARTS).then_some(())?;
        let table = match &**terms.shape(cond) {
            Shape::All(parts) => parts.iter().try_fold([u64::MAX; _], |all: Table, &part| {
                let own = self.of(terms, part, depth + 1)?;
                Some(std::array::from_fn(|word| all[word] & own[word]))
            })?,
            _ => self.next_comparison()?,
        };
        self.known.insert(cond, table);
        Some(table)
    }

    fn next_comparison(&mut self) -> Option<Table> {
        let number = Some(self.comparisons).filter(|&number| number < MAX_COMPARISONS)?;
        self.comparisons += 1;
        Some(std::array::from_fn(|word| match number.checked_sub(6) {
            Some(bit) => (word as u64 >> bit & 1).wrapping_neg(),
            None => u64::MAX / ((1 << (1 << number)) + 1),
        }))
    }
}
