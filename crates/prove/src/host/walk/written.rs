//! Which bytes of an allocation are certain to have been written.

use super::order::Extent;
use super::*;
use crate::exec::Fork;
use crate::ledger::Question;

/// Only the latest so many spans of an allocation are kept.
const MAX_SPANS: usize = 24;

/// If `when` holds, the bytes `start..end`. With a `comb` of a stride and a width, only the first
/// `width` of every `stride`.
#[derive(Clone, PartialEq)]
pub struct Span {
    pub when: Cond,
    pub start: Poly,
    pub end: Poly,
    pub comb: Option<(Poly, Poly)>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Written {
    pub is_whole: bool,
    /// They are kept even then, since they show when every older value has been replaced.
    pub spans: Vec<Span>,
    /// Changes whenever bytes that were written may no longer be.
    pub losses: u32,
}

impl Span {
    pub fn linear(offset: &Poly, bytes: &Poly) -> Span {
        Span { when: Cond::TRUE, start: offset.clone(), end: offset + bytes, comb: None }
    }

    fn contains(&self, terms: &mut Terms, byte: &Poly) -> Cond {
        let mut parts = vec![self.when, terms.between(&self.start, byte, &self.end)];
        if let Some((stride, width)) = &self.comb {
            let column = terms.modulo(&(byte - &self.start), stride);
            parts.extend([terms.lt(&Poly::ZERO, stride), terms.lt(&column, width)]);
        }
        terms.all(parts)
    }

    pub fn substitute(&self, terms: &mut Terms, subst: &mut Subst) -> Span {
        let when = subst.cond(terms, self.when);
        let mut poly = |poly| subst.poly(terms, poly);
        let comb = self.comb.as_ref().map(|(stride, width)| (poly(stride), poly(width)));
        Span { when, start: poly(&self.start), end: poly(&self.end), comb }
    }
}

impl Walk<'_> {
    /// Notes a write that is certain, of values from `source`.
    pub(super) fn note_written(&mut self, id: ObjectId, span: Span, source: SourceId) {
        let replaces_all = self.spans_everything(id, &span);
        let old = self.memory[&id].source;
        let source = if replaces_all {
            source
        } else {
            self.notes.sources.push(Source::Either(vec![old, source]))
        };
        self.contents_mut(id).source = source;
        self.add_span(id, span);
    }

    fn spans_everything(&mut self, id: ObjectId, span: &Span) -> bool {
        if span.comb.is_some() || !span.start.is_zero() {
            return false;
        }
        let size = self.size(id);
        let reaches_end = self.terms().le(&size, &span.end);
        let claim = self.terms().and(span.when, reaches_end);
        self.scalars.holds(claim)
    }

    pub(super) fn add_span(&mut self, id: ObjectId, mut span: Span) {
        let spans = &mut self.contents_mut(id).written.spans;
        let joins = |other: &Span, span: &Span| {
            (other.when, &other.comb, &span.comb) == (span.when, &None, &None)
                && (other.end == span.start || span.end == other.start)
        };
        while let Some(index) = spans.iter().position(|other| joins(other, &span)) {
            let other = spans.remove(index);
            if other.end == span.start { span.start = other.start } else { span.end = other.end }
        }
        if spans.len() == MAX_SPANS {
            spans.remove(0);
        }
        if !spans.contains(&span) {
            spans.push(span.clone());
        }
        if !self.memory[&id].written.is_whole && self.spans_everything(id, &span) {
            self.contents_mut(id).written.is_whole = true;
        }
    }

    /// A condition that holds if a byte of `extent` inside the allocation is unwritten. The padding
    /// of an `element` needs no writing.
    pub(super) fn gap(&mut self, id: ObjectId, extent: &Extent, element: Option<&Element>) -> Cond {
        let (contents, size) = (self.contents(id), self.size(id));
        if contents.written.is_whole {
            return Cond::FALSE;
        }
        let terms = self.terms();
        let bytes = &extent.end - &extent.start;
        let most = terms.range(&bytes).hi.clamp(1, Object::MAX_BYTES.into());
        let index = Poly::from(terms.var("byte", Range::new(0, most - 1), Role::Local));
        let byte = &extent.start + &index;
        let mut parts =
            vec![extent.when, terms.lt(&index, &bytes), terms.between(&Poly::ZERO, &byte, &size)];
        parts.extend(
            contents
                .written
                .spans
                .iter()
                .map(|span| !span.contains(terms, &byte))
                .collect::<Vec<_>>(),
        );
        for (element, padding) in
            element.iter().flat_map(|element| element.padding.iter().map(move |gap| (element, gap)))
        {
            let within = terms.modulo(&byte, &i128::from(element.bytes).into());
            parts.push(
                !terms
                    .within(&within, Range::new(padding.start.into(), i128::from(padding.end) - 1)),
            );
        }
        terms.all(parts)
    }

    pub(super) fn is_written(
        &mut self,
        id: ObjectId,
        extent: &Extent,
        element: Option<&Element>,
    ) -> bool {
        let gap = self.gap(id, extent, element);
        self.is_impossible(gap)
    }

    /// As `holds` of the opposite, with more effort.
    pub(super) fn is_impossible(&mut self, fault: Cond) -> bool {
        fault == Cond::FALSE
            || Question::new(self.scalars.facts(), fault).refute(self.terms()).is_some()
    }

    /// Says whether all of an allocation is written, and remembers it.
    pub(super) fn settle_written(&mut self, id: ObjectId) -> bool {
        let written = &self.contents(id).written;
        if !written.is_whole && !written.spans.is_empty() {
            let all = Extent::linear(&Poly::ZERO, &self.size(id), false);
            let gap = self.gap(id, &all, None);
            if self.scalars.holds(!gap) {
                self.contents_mut(id).written.is_whole = true;
            }
        }
        self.memory[&id].written.is_whole
    }

    /// After a copy of `bytes` bytes, only those count as written that were so in its source.
    pub(super) fn pass_on_gaps(
        &mut self,
        (id, start): (ObjectId, &Poly),
        from: (&Written, &Poly),
        bytes: &Poly,
    ) {
        let (end, shift) = (start + bytes, start - from.1);
        let (old, size) = (self.contents(id), self.size(id));
        let whole = [Span::linear(&Poly::ZERO, &size)];
        let terms = self.terms();
        let mut spans = Vec::new();
        for span in if old.written.is_whole { &whole[..] } else { &old.written.spans } {
            spans.push(Span { end: terms.min(&span.end, start), ..span.clone() });
            if span.comb.is_none() {
                spans.push(Span { start: terms.max(&span.start, &end), ..span.clone() });
            }
        }
        for span in &from.0.spans {
            let (first, last) = (&span.start + &shift, terms.min(&(&span.end + &shift), &end));
            spans.push(match span.comb {
                None => Span { start: terms.max(&first, start), end: last, ..span.clone() },
                Some(_) => {
                    let is_inside = terms.le(start, &first);
                    Span {
                        when: terms.and(span.when, is_inside),
                        start: first,
                        end: last,
                        ..span.clone()
                    }
                }
            });
        }
        self.contents_mut(id).written =
            Written { losses: self.next_serial(), ..Written::default() };
        for span in spans {
            let span = Span { start: self.plain(span.start), end: self.plain(span.end), ..span };
            let is_empty = self.terms().le(&span.end, &span.start);
            if !self.scalars.holds(is_empty) {
                self.add_span(id, span);
            }
        }
    }

    pub(super) fn merge_written(&mut self, id: ObjectId, fork: &Fork, states: &[State]) -> Written {
        let present =
            || states.iter().zip(&fork.taken).filter(|(state, _)| state.memory.contains_key(&id));
        let each: Vec<&Written> = present().map(|(state, _)| &state.memory[&id].written).collect();
        if each.iter().all(|&written| written == each[0]) {
            return each[0].clone();
        }
        let is_common = |span: &Span| each.iter().all(|written| written.spans.contains(span));
        let mut spans: Vec<Span> =
            each[0].spans.iter().filter(|span| is_common(span)).cloned().collect();
        let (mut is_whole, mut own) = (true, Vec::new());
        for (state, &taken) in present() {
            self.resume(state.clone());
            if self.settle_written(id) {
                own.push(Span { when: taken, ..Span::linear(&Poly::ZERO, &self.size(id)) });
                continue;
            }
            is_whole = false;
            for span in state.memory[&id].written.spans.iter().filter(|span| !is_common(span)) {
                own.push(Span { when: self.terms().and(span.when, taken), ..span.clone() });
            }
        }
        // Paths that write the same bytes, though not the same spans, write them for certain.
        for span in own.into_iter().filter(|_| !is_whole) {
            let is_same = |other: &&mut Span| {
                (&other.start, &other.end, &other.comb) == (&span.start, &span.end, &span.comb)
            };
            match spans.iter_mut().find(is_same) {
                Some(other) => other.when = self.terms().or(other.when, span.when),
                None => spans.push(span),
            }
        }
        spans.drain(..spans.len().saturating_sub(MAX_SPANS));
        Written {
            is_whole,
            spans,
            losses: each.iter().map(|written| written.losses).max().unwrap_or(0),
        }
    }
}
