//! What a launch touches, and what it is certain to write, in the host's own terms.

use super::order::Extent;
use super::written::Span;
use super::*;
use crate::exec::{self, Plan};
use crate::inputs::Inputs;
use crate::path::Paths;
use crate::threads::writer;
use crate::trace::{Access, Trace};

/// With more accesses than this, a kernel is taken to touch all of an allocation.
const MAX_EXTENTS: usize = 24;

/// One thread of a launch, executed when it is first needed.
pub struct Footprint {
    launched: Launched,
    trace: Option<Option<Rc<Trace>>>,
}

impl Footprint {
    pub fn new(launched: Launched) -> Self {
        Footprint { launched, trace: None }
    }
}

impl Launched {
    /// The kernel's inputs, with no thread yet. Each object is a whole allocation.
    pub fn inputs(&self, kernel: &Kernel, terms: &mut Terms) -> Inputs {
        let mut inputs = Inputs::unconstrained(kernel, terms);
        (inputs.grid_dim, inputs.block_dim) = (self.grid.clone(), self.block.clone());
        inputs.choices.clear();
        for (id, object) in &kernel.objects {
            let own = &mut inputs.objects[id];
            own.null = self.null.contains(&id).into();
            match self.given.get(&id) {
                Some(given) => own.bytes = given.bytes.clone(),
                None if object.space == Space::Shared && object.bytes.is_none() => {
                    own.bytes = self.shared_bytes.clone()
                }
                None => {}
            }
        }
        for (id, param) in &kernel.params {
            inputs.params[id] = match param.kind {
                ParamKind::Scalar(_) => self.args[id].0.clone(),
                ParamKind::Pointer { object, .. } => match self.given.get(&object) {
                    Some(given) => &inputs.objects[object].base + &given.offset,
                    None if self.null.contains(&object) => Poly::ZERO,
                    None => continue,
                },
            };
        }
        inputs
    }
}

impl Walk<'_> {
    /// Gives none if the kernel has something that is not understood.
    fn thread(&mut self, footprint: &mut Footprint) -> Option<Rc<Trace>> {
        let Footprint { launched, trace } = footprint;
        let execute = || {
            let (usage, facts) = (&self.usages[launched.kernel], self.scalars.facts());
            let task = usage.task.as_ref()?;
            let terms = self.scalars.terms();
            let mut inputs = launched.inputs(task.kernel, terms);
            inputs.facts = facts;
            inputs.add_thread(task.kernel, terms);
            // Nothing is presumed of memory, since nothing here would check it.
            let plan = Plan { chaotic: true, known: launched.known.clone(), ..Plan::default() };
            let trace = exec::execute(task, &plan, terms, inputs)?;
            (trace.unknown.is_empty() && trace.strays.is_empty()).then(|| Rc::new(trace))
        };
        trace.get_or_insert_with(execute).clone()
    }

    pub(super) fn extents(
        &mut self,
        footprint: &mut Footprint,
        object: ObjectId,
        only_reads: bool,
    ) -> Vec<Extent> {
        let trace = self.thread(footprint);
        let is_wanted = |access: &&Access| access.object == object && (access.reads || !only_reads);
        let Some(trace) =
            trace.filter(|trace| trace.accesses.iter().filter(is_wanted).count() <= MAX_EXTENTS)
        else {
            let writes = self.usages[footprint.launched.kernel].writes.contains(object);
            return vec![Extent::linear(
                &Poly::ZERO,
                &footprint.launched.given[&object].bytes,
                writes,
            )];
        };
        let extent = |access: &Access| {
            let own = trace
                .paths
                .facts(access.path)
                .into_iter()
                .filter(|fact| !trace.inputs.facts.contains(fact));
            Extent {
                when: self.terms().all(own),
                is_atomic: access.atomic.is_some_and(|scope| scope >= Scope::Device),
                ..Extent::linear(&access.offset, &access.bytes, access.writes)
            }
        };
        trace.accesses.iter().filter(is_wanted).map(extent).collect()
    }

    /// Guesses the bytes of an object that the launch writes all of, and notes each guess that
    /// is proved.
    pub(super) fn note_certain_writes(&mut self, footprint: &mut Footprint, object: ObjectId) {
        let Some(trace) = self.thread(footprint) else { return };
        let launched = &footprint.launched;
        let (kernel, given) = (&self.program.kernels[launched.kernel], &launched.given[&object]);
        // An atomic that finds its bytes unwritten is a fault, and one fault gives one finding.
        let is_write = |access: &&Access| access.object == object && access.writes;
        let writes = joined(self.terms(), &trace, trace.accesses.iter().filter(is_write));
        let sizes = writes
            .iter()
            .map(|write| crate::term::gcd(write.bytes.content(), write.bytes.constant_term()));
        let element = &kernel.objects[object].element;
        let edges = element.padding.iter().flat_map(|gap| [gap.start, gap.end]).map(i128::from);
        let unit = sizes.chain(edges).fold(0, crate::term::gcd);
        if unit == 0 {
            return;
        }
        let mut proved: Vec<Span> = Vec::new();
        for span in self.guess_spans(&trace, launched, object, &writes) {
            if proved.iter().any(|known| self.covers(known, &span)) {
                continue;
            }
            let facts = self.scalars.facts();
            let terms = self.terms();
            let bytes = &span.end - &span.start;
            let most = crate::algebra::ranges(terms, &facts, std::slice::from_ref(&bytes))
                .map_or(1, |found| found[0].hi);
            let index = Poly::from(terms.var(
                "piece",
                Range::new(0, (most / unit).clamp(0, 1 << 42)),
                Role::Local,
            ));
            let (mut target, mut parts) = (&span.start + &index * unit, Vec::new());
            match &span.comb {
                None => parts.push(terms.lt(&target, &span.end)),
                Some((stride, width)) => {
                    let row = Poly::from(terms.var("row", Range::new(0, 1 << 42), Role::Local));
                    parts.extend([
                        terms.lt(&(&index * unit), width),
                        terms.le(&(&span.start + (&row + 1) * stride), &span.end),
                    ]);
                    target = target + row * stride;
                }
            }
            for write in &writes {
                let (start, happens) = writer::instance(terms, &trace, write, &target);
                let covers = [
                    happens,
                    terms.le(&start, &target),
                    terms.le(&(&target + unit), &(&start + &write.bytes)),
                ];
                parts.push(!terms.all(covers));
            }
            let within = terms.modulo(&target, &i128::from(element.bytes).into());
            for gap in &element.padding {
                parts.push(
                    !terms
                        .within(&within, Range::new(gap.start.into(), i128::from(gap.end) - unit)),
                );
            }
            let missed = terms.all(parts);
            if self.is_impossible(missed) {
                proved.retain(|known| !self.covers(&span, known));
                proved.push(span);
            }
        }
        proved.into_iter().for_each(|span| self.add_span(given.allocation, span));
    }

    fn covers(&mut self, outer: &Span, inner: &Span) -> bool {
        let ends =
            [self.terms().le(&outer.start, &inner.start), self.terms().le(&inner.end, &outer.end)];
        outer.comb.is_none() && ends.into_iter().all(|claim| self.scalars.holds(claim))
    }

    /// The rest of the allocation; then as many elements, or rows of them, as the arguments count.
    fn guess_spans(
        &mut self,
        trace: &Trace,
        launched: &Launched,
        object: ObjectId,
        writes: &[Access],
    ) -> Vec<Span> {
        const MAX_GUESSES: usize = 16;
        let (kernel, given) = (&self.program.kernels[launched.kernel], &launched.given[&object]);
        let element = i128::from(kernel.objects[object].element.bytes);
        let counters = writes[0].loops.iter().map(|&index| trace.loops[index].counter);
        let own = trace
            .inputs
            .thread_vars
            .iter()
            .chain(&trace.inputs.block_vars)
            .copied()
            .chain(counters);
        let mut first_thread = Subst::new(self.terms(), own.map(|var| (var, Poly::ZERO)));
        let first = first_thread.poly(self.terms(), &writes[0].offset);
        let first = if first.atoms().any(|atom| self.terms().reads_data(atom)) {
            given.offset.clone()
        } else {
            first
        };
        let is_count = |(id, param): &(ParamId, &Param)| {
            matches!(param.kind, ParamKind::Scalar(scalar) if scalar.ty.is_int() && scalar.ty.bits() >= 32)
                && !launched.args[*id].0.is_zero()
        };
        let params = kernel.params.iter().filter(is_count).map(|(id, _)| &launched.args[id].0);
        let counts: Vec<&Poly> = params.chain(launched.known.values().take(4)).collect();
        let pairs = || (0..counts.len()).flat_map(|a| (0..counts.len()).map(move |b| (a, b)));
        let mut lengths: Vec<Poly> = counts.iter().map(|&count| count.clone()).collect();
        lengths.extend(pairs().filter(|(a, b)| a <= b).map(|(a, b)| counts[a] * counts[b]));
        lengths.extend([
            &launched.grid[0] * &launched.block[0],
            launched.grid[0].clone(),
            1.into(),
        ]);
        let mut spans = vec![Span::linear(&given.offset, &(&given.bytes - &given.offset))];
        spans.extend(lengths.iter().map(|length| Span::linear(&first, &(length * element))));
        spans.extend(counts.iter().map(|&count| Span {
            end: &given.offset + count * element,
            ..Span::linear(&first, &Poly::ZERO)
        }));
        for (pitch, width) in
            pairs().filter(|(a, b)| a != b).map(|(a, b)| (counts[a], counts[b] * element))
        {
            for stride in [pitch.clone(), pitch * element] {
                // The proof speaks only of whole rows.
                let (_, rest) = (&given.bytes - &given.offset).div_rem(&stride);
                if rest.is_zero() && stride != width {
                    spans.push(Span { comb: Some((stride, width.clone())), ..spans[0].clone() });
                }
            }
        }
        let mut kept: Vec<Span> = Vec::new();
        for span in spans {
            let terms = self.terms();
            let (is_empty, overruns) =
                (terms.le(&span.end, &span.start), terms.lt(&given.bytes, &span.end));

            let is_plain = !span.end.is_too_big() && span.end.degree() <= 4;
            if is_plain
                && kept.len() < MAX_GUESSES
                && !kept.contains(&span)
                && !self.scalars.holds(is_empty)
                && self.scalars.holds(!overruns)
            {
                kept.push(span);
            }
        }
        kept
    }
}

/// Makes one write of those that a thread always makes side by side, as to the fields of a struct.
fn joined<'a>(
    terms: &mut Terms,
    trace: &Trace,
    writes: impl Iterator<Item = &'a Access>,
) -> Vec<Access> {
    let mut all: Vec<(Cond, Access)> = Vec::new();
    for write in writes.take(4 * MAX_EXTENTS) {
        let when = trace.certainly_follows(terms, write.path, Paths::ROOT);
        match all.last_mut() {
            Some((same, last))
                if (*same, &last.loops) == (when, &write.loops)
                    && &last.offset + &last.bytes == write.offset =>
            {
                last.bytes = &last.bytes + &write.bytes;
            }
            _ => all.push((when, write.clone())),
        }
    }
    all.into_iter().take(MAX_EXTENTS).map(|(_, write)| write).collect()
}
