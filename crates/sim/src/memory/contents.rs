//! A buffer's runs with their overlaps resolved, so that any byte is found quickly.

use std::collections::BTreeMap;
use std::ops::Range;

use warpvet_ir::launch::Run;

use super::overlap;

#[derive(Clone, Default)]
pub struct Contents<'a> {
    /// Disjoint and ascending.
    pieces: Vec<Piece<'a>>,
}

/// Bytes that one run gives.
#[derive(Clone)]
pub struct Piece<'a> {
    pub bytes: Range<u64>,
    pub run: &'a Run,
}

impl<'a> Contents<'a> {
    pub fn new(runs: &'a [Run]) -> Self {
        let mut pieces = BTreeMap::<u64, Piece>::new();
        for run in runs.iter().filter(|run| run.count() > 0) {
            let bytes = run.offset..run.end();
            while let Some((_, old)) = pieces.range(..bytes.end).next_back()
                && old.bytes.end > bytes.start
            {
                let old = old.clone();
                pieces.remove(&old.bytes.start);
                for rest in [old.bytes.start..bytes.start, bytes.end..old.bytes.end] {
                    if !rest.is_empty() {
                        pieces.insert(rest.start, Piece { bytes: rest, run: old.run });
                    }
                }
            }
            pieces.insert(bytes.start, Piece { bytes, run });
        }
        Contents { pieces: pieces.into_values().collect() }
    }

    pub fn pieces(&self) -> &[Piece<'a>] {
        &self.pieces
    }

    /// The pieces that have a byte in `range`.
    pub fn within(&self, range: Range<u64>) -> &[Piece<'a>] {
        let start = self.pieces.partition_point(|piece| piece.bytes.end <= range.start);
        let rest = &self.pieces[start..];
        &rest[..rest.partition_point(|piece| piece.bytes.start < range.end)]
    }

    /// Overwrites those of `out`'s bytes that a run gives. `out` stands for the bytes from `start`.
    pub fn copy_to(&self, start: u64, out: &mut [u8]) {
        let wanted = start..start + out.len() as u64;
        for Piece { bytes, run } in self.within(wanted.clone()) {
            let (bytes, width) = (overlap(bytes, &wanted), run.ty.bytes());
            for index in
                (bytes.start - run.offset) / width..(bytes.end - run.offset).div_ceil(width)
            {
                let (at, value) = (run.offset + index * width, run.get(index).to_le_bytes());
                for offset in overlap(&bytes, &(at..at + width)) {
                    out[(offset - start) as usize] = value[(offset - at) as usize];
                }
            }
        }
    }
}
