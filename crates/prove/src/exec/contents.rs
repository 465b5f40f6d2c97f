//! What a load from shared or private memory can give: a value that some store put there.
//!
//! With no race, that store comes before the load in the kernel's order, or in an earlier
//! iteration of a loop around both. So the value lies in the hull of the ranges stored so far, and
//! equals what some instance of one of those stores wrote. This presumes that the place is
//! written at all, and that no such loop stores anything new later in its body; [`is_justified`]
//! checks both afterwards.

use warpvet_ir::{Inst, ObjectId, Op, Sign, Type, Value};

use super::Exec;
use super::value::{Val, window};
use crate::algebra;
use crate::path::Paths;
use crate::term::{Atom, Cond, Head, Poly, Range, Subst};
use crate::trace::{Access, Stored, Trace};

/// With more different stores than this, only the range is used.
const MAX_WRITERS: usize = 4;

/// Whether no store that might come before the load number `index` was left out of account.
pub fn is_justified(trace: &Trace, index: usize) -> bool {
    let load = &trace.accesses[index];
    let size = load.bytes.constant_term();
    let is_in_loop = |access: &&Access| {
        access.object == load.object
            && !load.loops.is_empty()
            && access.loops.first() == load.loops.first()
    };
    let mut later = trace.accesses[index..].iter().filter(is_in_loop);
    let is_harmless = |access: &Access| {
        (!access.writes || access.stored == Stored::Moved)
            && access.bytes == load.bytes
            && is_whole(&access.offset, size)
    };
    trace.strays.iter().all(|&(_, writes)| !writes)
        && (later.clone().all(|access| !access.writes) || later.all(is_harmless))
}

pub(super) fn is_whole(bytes: &Poly, size: i128) -> bool {
    bytes.terms().iter().all(|term| term.1 % size == 0)
}

impl Exec<'_> {
    /// An input, with the constant bounds that the contract gives it here in its interval.
    pub(super) fn with_stated_range(&mut self, input: Poly) -> Poly {
        let Some(atom) = input.as_atom() else { return input };
        let (node, mut range) = (self.terms.node(atom).clone(), self.terms.atom_range(atom));
        let mut sides = [false; 2];
        for bound in self.terms.mentioned_bounds(atom) {
            if let Some(poly) = self.terms.as_inequality(bound).filter(|_| self.holds(bound)) {
                let is_lower = !bound.is_negated();
                sides[usize::from(is_lower)] = true;
                range = range.meet(if is_lower {
                    Range::new(-poly.constant_term(), range.hi)
                } else {
                    Range::new(range.lo, poly.constant_term())
                });
            }
        }
        let is_bounded = sides[0] && (sides[1] || range.lo == 0) && !range.is_empty();
        let (Head::Input(object, scalar), true) = (node.head, is_bounded) else { return input };
        let narrowed = self.terms.input_within(object, scalar, node.args[0].clone(), range);
        let same = self.terms.eq(&narrowed, &input);
        self.assume(same);
        narrowed
    }

    /// What a store of `value` adds to the contents of `object`.
    pub(super) fn describe_store(&mut self, object: ObjectId, value: Value, val: &Val) -> Stored {
        let ty = self.kernel.ty(value);
        if !self.plan.tracks_contents || ty.is_float() || !self.task.survey.matters.contains(value)
        {
            return Stored::Unknown;
        }
        if ty == Type::Ptr {
            let address = val.poly(self.terms);
            let base = self.base_of(&address);
            let varying = [&self.trace.inputs.thread_vars[..], &self.counters()].concat();
            let is_fixed = !base.is_zero() && !self.terms.depends_on(&base, &varying);
            let offsets = self.terms.range(&(&address - base));
            return if is_fixed { Stored::Number(address, offsets) } else { Stored::Unknown };
        }
        let load = self.kernel.definition(value).filter(|(op, _)| matches!(op, Op::Load(_)));
        let source = load.map(|(_, args)| self.task.survey.targets(self.kernel, args[0]));
        if source.is_some_and(|objects| objects == [object]) {
            return Stored::Moved;
        }
        let sign = self.stored_sign(object, ty);
        let number = self.number(val, ty, sign);
        let range = self.tight_range(&number);
        Stored::Number(number, range.meet(window(ty, sign)))
    }

    /// The range of `number` here. Once that has cost too much, it is only what intervals say.
    pub(super) fn tight_range(&mut self, number: &Poly) -> Range {
        const MAX_WORK: i64 = 300_000;
        if self.tightening_work > MAX_WORK {
            return self.terms.range(number);
        }
        let (facts, before) = (self.facts(), self.terms.work);
        let range = algebra::tight_range(self.terms, &facts, number);
        self.tightening_work += self.terms.work - before;
        range
    }

    fn base_of(&self, address: &Poly) -> Poly {
        address.partition(|mono, _| mono.atoms().any(|atom| self.terms.is_base(atom))).0
    }

    /// The object that all of these stores put pointers into, or 0 if they put numbers.
    fn common_base(&self, writers: &[usize], ty: Type) -> Option<Poly> {
        let mut bases = writers.iter().map(|&writer| match &self.trace.accesses[writer].stored {
            Stored::Number(number, _) => self.base_of(number),
            _ => Poly::ZERO,
        });
        bases
            .next()
            .filter(|base| base.is_zero() != (ty == Type::Ptr) && bases.all(|other| other == *base))
    }

    pub(super) fn stored_sign(&self, object: ObjectId, ty: Type) -> Sign {
        crate::clause::stored_scalar(self.kernel, object, ty).sign
    }

    /// The value of a load, which `args` determine, if the stores so far say anything about it.
    pub(super) fn written_contents(
        &mut self,
        inst: Inst,
        object: ObjectId,
        offset: &Poly,
        ty: Type,
        args: &[Poly],
    ) -> Option<Val> {
        if ty.is_float()
            || self.plan.distrusted.contains(inst)
            || self.rehearsed_writes.contains(object)
            || self.plan.stragglers.writes.contains(object)
        {
            return None;
        }
        self.trace.could_track_contents = true;
        let size = i128::from(ty.bytes());
        let is_whole = |bytes: &Poly| is_whole(bytes, size);
        let (mut range, mut writers) = (None::<Range>, Vec::new());
        // Unless a value is moved here from elsewhere in the object, its other fields cannot matter.
        let place = self.terms.range(offset) + Range::new(0, size - 1);
        let touches = |access: &Access| {
            access.object == object && !access.extent(self.terms).meet(place).is_empty()
        };
        let moves_later = !self.open_loops.is_empty() && self.task.survey.moves.contains(object);
        let moved = moves_later
            || self
                .trace
                .accesses
                .iter()
                .any(|access| touches(access) && access.stored == Stored::Moved);
        let may_matter = |access: &Access| moved || touches(access);
        for (index, access) in self
            .trace
            .accesses
            .iter()
            .enumerate()
            .filter(|(_, access)| access.object == object && may_matter(access))
        {
            // Every access must be of whole elements, or a moved value might be a mixture.
            let whole = is_whole(&access.offset)
                && is_whole(&access.bytes)
                && (access.bytes == size.into() || access.stored == Stored::Zeros);
            match access.stored {
                _ if !whole => return None,
                _ if !access.writes => {}
                Stored::Unknown => return None,
                Stored::Moved => {}
                Stored::Zeros | Stored::Number(..) => {
                    let own = if let Stored::Number(_, own) = access.stored {
                        own
                    } else {
                        Range::point(0)
                    };
                    range = Some(range.map_or(own, |range| range.hull(own)));
                    writers.push(index);
                }
            }
        }
        let range = range
            .filter(|range| self.plan.tracks_contents && is_whole(offset) && !range.is_empty())?;
        let base = self.common_base(&writers, ty)?;
        self.trace.presumed_written.insert(inst);
        let function = self.terms.function(range);
        let value = base + self.terms.apply(function, args.to_vec());
        let is_telling = |&writer: &usize| match &self.trace.accesses[writer].stored {
            Stored::Number(number, own)
                if number.atoms().any(|atom| self.terms.reads_data(atom)) =>
            {
                own.count() > 2 && *own != window(ty, self.stored_sign(object, ty))
            }
            _ => true,
        };
        if writers.len() <= MAX_WRITERS && writers.iter().all(is_telling) {
            let cases: Vec<Cond> = writers
                .iter()
                .map(|&writer| self.written_by(writer, &value, (!moved).then_some(offset), args))
                .collect();
            let fact = self.terms.any(cases);
            self.assume(fact);
        }
        Some(if ty == Type::Ptr {
            Val::congruent(value)
        } else {
            Val::exact(value, self.stored_sign(object, ty))
        })
    }

    /// That some instance of a store wrote `value`, at `offset` if that is given.
    fn written_by(
        &mut self,
        writer: usize,
        value: &Poly,
        offset: Option<&Poly>,
        args: &[Poly],
    ) -> Cond {
        let store = self.trace.accesses[writer].clone();
        let Stored::Number(number, _) = &store.stored else {
            return self.terms.zero(value.clone());
        };
        let is_private = self.kernel.objects[store.object].space == warpvet_ir::Space::Private;
        let threads = self.trace.inputs.thread_vars.iter().copied().filter(|_| !is_private);
        let vars: Vec<Atom> = threads
            .chain(store.loops.iter().map(|&index| self.trace.loops[index].counter))
            .collect();
        let mut instance = Vec::new();
        for var in vars {
            let function = self.terms.function(self.terms.atom_range(var));
            instance.push((var, self.terms.apply(function, args.to_vec())));
        }
        let mut instance = Subst::new(self.terms, instance);
        let mut facts: Vec<Cond> =
            self.trace.paths.since(store.path, Paths::ROOT).iter().map(|step| step.fact).collect();
        facts.extend(self.trace.inputs.thread_exists(self.terms));
        // What the writer itself knew of earlier loads would nest without end.
        facts
            .retain(|&fact| self.terms.cond_depth(fact) < 8 && self.terms.support(fact).len() < 16);
        let mut facts = instance.conds(self.terms, &facts);
        for (own, theirs) in [(Some(value), number), (offset, &store.offset)] {
            let theirs = instance.poly(self.terms, theirs);
            facts.extend(own.map(|own| self.terms.eq(own, &theirs)));
        }
        self.terms.all(facts)
    }
}
