//! Finds what a loop's variables are in an arbitrary iteration.
//!
//! The body is rehearsed once with a placeholder for each variable. Variables that step by a fixed
//! amount, cycle, or lag behind others get closed forms. For the rest, candidate invariants are
//! dropped until those that are left prove each other (Houdini).

use warpvet_ir::flow::LoopId;
use warpvet_ir::{Sign, Type};

use super::loops::Frame;
use super::value::{Val, window};
use super::{Arrival, Exec};
use crate::algebra::{self, Effort};
use crate::path::Path;
use crate::term::{Atom, Cond, Head, Poly, Range, Role, Subst, gcd};
use crate::trace::Loop;

const MAX_PERIOD: usize = 16;
/// No thread lives to go round a loop more often.
const MAX_ITERATIONS: i128 = 1 << 64;

pub struct Summary {
    /// The loop's index in the trace.
    pub index: usize,
    pub counter: Atom,
    /// The header's parameters, then the clock.
    pub values: Vec<Val>,
    pub invariants: Vec<Cond>,
    /// Whether a variable that matters has no closed form, though no data decides it.
    pub is_irregular: bool,
}

/// One variable of a loop. Its value is `base + hole`.
pub(super) struct Slot {
    pub ty: Type,
    pub sign: Sign,
    pub matters: bool,
    /// For a pointer that stays in a known object, that object's address.
    pub base: Poly,
    pub hole: Atom,
    /// The hole's number in the first iteration, and something congruent to it in the next.
    pub first: Poly,
    pub next: Val,
    pub form: Form,
}

pub(super) enum Form {
    /// Congruent to `closed`, and equal to it while `fits`.
    Stepping {
        closed: Poly,
        fits: bool,
    },
    Known(Poly),
    Unknown,
}

/// The rehearsal of one loop.
pub(super) struct Rehearsal {
    pub counter: Atom,
    pub slots: Vec<Slot>,
    pub entry: Path,
    pub back: Path,
    pub repeats: Cond,
}

impl Rehearsal {
    /// The variables that change from one iteration to the next.
    pub(super) fn changing(&self) -> Vec<Atom> {
        self.slots.iter().map(|slot| slot.hole).chain([self.counter]).collect()
    }
}

impl Exec<'_> {
    pub(super) fn summarize(&mut self, id: LoopId, entry: &Arrival) -> Summary {
        let index = self.trace.loops.len();
        let counter =
            self.terms.var(format!("k{index}"), Range::new(0, MAX_ITERATIONS), Role::Local);
        self.trace.loops.push(Loop {
            counter,
            header: entry.state.path,
            back: None,
            repeats: Cond::FALSE,
            last: None,
            variables: Vec::new(),
            origins: Vec::new(),
        });
        // An access through a variable that moves to another object is not to its first one.
        let (path, mut roams) = (entry.state.path, vec![false; entry.args.len()]);
        let (mut rehearsal, frame) = loop {
            self.state = entry.state.clone();
            let slots = self.slots(id, &entry.args, &roams);
            let mut rehearsal =
                Rehearsal { counter, slots, entry: path, back: path, repeats: Cond::FALSE };
            let frame = self.rehearse(id, index, entry, &mut rehearsal);
            let mut is_settled = true;
            for (slot, roams) in rehearsal.slots.iter().zip(&mut roams) {
                let next = slot.next.poly(self.terms);
                if !slot.base.is_zero() && self.terms.has_base(&next) {
                    (*roams, is_settled) = (true, false);
                }
            }
            if is_settled {
                break (rehearsal, frame);
            }
        };
        let Some(frame) = frame else {
            self.terms.narrow(counter, Range::point(0));
            return Summary {
                index,
                counter,
                values: entry.args.clone(),
                invariants: Vec::new(),
                is_irregular: false,
            };
        };
        self.find_steps(&mut rehearsal);
        self.find_rings(&mut rehearsal);
        self.find_cycles(&mut rehearsal);
        let mut candidates = self.candidates(&rehearsal, &frame.needed, &frame.tested);
        candidates.extend(frame.suggested);
        if self.accumulates_described_data(&rehearsal) {
            // What the contract says of an element applies only once its index is known to be in range.
            self.keep_inductive(&mut rehearsal, Vec::new());
            if let Some(frame) = self.rehearse(id, index, entry, &mut rehearsal) {
                candidates.extend(self.candidates(&rehearsal, &frame.needed, &frame.tested));
            }
        }
        let (invariants, facts) = self.keep_inductive(&mut rehearsal, candidates);
        self.conclude(index, rehearsal, invariants, facts)
    }

    fn accumulates_described_data(&mut self, rehearsal: &Rehearsal) -> bool {
        let is_described = self.kernel.objects.keys().any(|object| self.terms.describes(object));
        let mut open = rehearsal
            .slots
            .iter()
            .filter(|slot| slot.matters && slot.ty.is_int() && matches!(slot.form, Form::Unknown));
        (is_described || self.plan.tracks_contents)
            && open.any(|slot| {
                let growth = self.growth(slot);
                !self.terms.depends_on(&growth, &[slot.hole])
                    && growth.atoms().any(|atom| self.terms.reads_data(atom))
            })
    }

    /// Runs the body on the closed forms that are known and on holes for the rest, and notes what
    /// those become. Gives `None` if no thread goes round again.
    fn rehearse(
        &mut self,
        id: LoopId,
        index: usize,
        entry: &Arrival,
        rehearsal: &mut Rehearsal,
    ) -> Option<Frame> {
        let (was_rehearsing, changed) =
            (std::mem::replace(&mut self.rehearsing, true), self.changed.clone());
        let rehearsed_writes = self.rehearsed_writes.clone();
        self.rehearsed_writes.extend(self.task.survey.loops[id].writes.iter());
        self.indexes_private_array = false;
        let header = self.enter_iteration(id, &entry.state, index).path;
        let mut args = Vec::new();
        for slot in &rehearsal.slots {
            args.push(match &slot.form {
                Form::Stepping { closed, fits: true }
                    if slot.ty.is_int() && slot.ty != Type::Bool && slot.base.is_zero() =>
                {
                    let fits = self.terms.within(closed, window(slot.ty, slot.sign));
                    self.assume(fits);
                    Val::exact(closed.clone(), slot.sign)
                }
                _ => self.typed(&slot.base + Poly::from(slot.hole), slot.ty),
            });
        }
        self.open_loops.push(index);
        let mut frame = self.iterate(id, Arrival { state: self.state.clone(), args });
        self.open_loops.pop();
        (self.rehearsing, self.changed, self.rehearsed_writes) =
            (was_rehearsing, changed, rehearsed_writes);
        let back = frame.back.pop()?;
        for (slot, next) in rehearsal.slots.iter_mut().zip(back.args) {
            slot.next = if slot.base.is_zero() {
                next
            } else {
                Val::congruent(next.poly(self.terms) - &slot.base)
            };
        }
        rehearsal.back = back.state.path;
        rehearsal.repeats =
            self.trace.paths.guard(self.terms, back.state.path, header, |step| step.control);
        Some(frame)
    }

    fn slots(&mut self, id: LoopId, first: &[Val], roams: &[bool]) -> Vec<Slot> {
        let survey = self.task.survey;
        let header = survey.flow.loops()[id].header;
        let mut slots = Vec::new();
        for (position, first) in first.iter().enumerate() {
            let param = self.kernel.blocks[header].params.get(position).copied();
            let ty = param.map_or(Type::I64, |param| self.kernel.ty(param));
            let is_signed = |param| {
                survey.signed.contains(param)
                    || survey.incoming(self.kernel, header, position).any(|(_, value)| {
                        survey.signed.contains(value) && self.kernel.constant(value).is_none()
                    })
            };
            let sign = if ty == Type::Ptr
                || ty.is_int() && ty != Type::Bool && param.is_none_or(is_signed)
            {
                Sign::Signed
            } else {
                Sign::Unsigned
            };
            let matters = param.is_none_or(|param| survey.matters.contains(param));
            let poly = first.poly(self.terms);
            let (base, _) = poly.partition(|mono, _| {
                !roams[position] && mono.atoms().any(|atom| self.terms.is_base(atom))
            });
            let first = if base.is_zero() { first.clone() } else { self.typed(&poly - &base, ty) };
            let first = if matters {
                self.number(&first, ty, sign)
            } else {
                self.terms.wrap(&(poly - &base), window(ty, sign))
            };
            let hole = self.terms.var(
                param.map_or("clock".into(), |param| param.to_string()),
                window(ty, sign),
                Role::Local,
            );
            slots.push(Slot {
                ty,
                sign,
                matters,
                base,
                hole,
                first,
                next: Val::congruent(Poly::ZERO),
                form: Form::Unknown,
            });
        }
        slots
    }

    /// How much a variable grows in one iteration, up to multiples of its modulus.
    pub(super) fn growth(&mut self, slot: &Slot) -> Poly {
        let growth = slot.next.poly(self.terms) - Poly::from(slot.hole);
        let is_exact = slot.next.fits(slot.sign) && !self.terms.depends_on(&growth, &[slot.hole]);
        if is_exact {
            growth
        } else {
            self.terms.congruent(&growth, window(slot.ty, slot.sign).count())
        }
    }

    fn find_steps(&mut self, rehearsal: &mut Rehearsal) {
        let changing = rehearsal.changing();
        for slot in rehearsal.slots.iter_mut() {
            let step = self.growth(slot);
            if !self.terms.depends_on(&step, &changing)
                && !self.terms.has_base(&step)
                && step.degree() < 5
                && !step.is_too_big()
            {
                slot.form = Form::Stepping {
                    closed: &slot.first + step * Poly::from(rehearsal.counter),
                    fits: slot.matters,
                };
            }
        }
    }

    /// Finds variables that step around a ring, as `x = (x + step) % size` does.
    fn find_rings(&mut self, rehearsal: &mut Rehearsal) {
        let changing = rehearsal.changing();
        for slot in rehearsal
            .slots
            .iter_mut()
            .filter(|slot| slot.matters && matches!(slot.form, Form::Unknown))
        {
            let next = slot.next.poly(self.terms);
            let Some(node) =
                self.terms.matching(&next, Head::Mod).filter(|_| slot.next.fits(slot.sign))
            else {
                continue;
            };
            let (step, size) = (&node.args[0] - Poly::from(slot.hole), &node.args[1]);
            if ![&step, size]
                .iter()
                .any(|poly| self.terms.depends_on(poly, &changing) || poly.degree() > 3)
                && self.terms.range(size).lo > 0
            {
                let later =
                    self.terms.modulo(&(&slot.first + step * Poly::from(rehearsal.counter)), size);
                let inside = self.terms.between(&Poly::ZERO, &slot.first, size);
                self.state.path = rehearsal.entry;
                let differs = if self.holds(inside) {
                    Cond::FALSE
                } else {
                    self.terms.zero(rehearsal.counter.into())
                };
                slot.form = Form::Known(self.terms.ite(differs, &slot.first, &later));
            }
        }
    }

    /// Finds variables that come back to their first values after a few iterations.
    fn find_cycles(&mut self, rehearsal: &mut Rehearsal) {
        self.state.path = rehearsal.entry;
        let changing = rehearsal.changing();
        for start in 0..rehearsal.slots.len() {
            if !rehearsal.slots[start].matters
                || !matches!(rehearsal.slots[start].form, Form::Unknown)
            {
                continue;
            }
            let (mut members, mut visited) = (vec![&rehearsal.slots[start]], 0);
            while visited < members.len().min(MAX_PERIOD) {
                let next = members[visited].next.poly(self.terms);
                let is_new = |slot: &&Slot| {
                    self.terms.depends_on(&next, &[slot.hole])
                        && members.iter().all(|known| known.hole != slot.hole)
                };
                members.extend(rehearsal.slots.iter().filter(is_new).collect::<Vec<_>>());
                visited += 1;
            }
            let mut states =
                vec![members.iter().map(|slot| slot.first.clone()).collect::<Vec<Poly>>()];
            let period = (1..=MAX_PERIOD).find_map(|period| {
                let mut now = Subst::new(
                    self.terms,
                    members.iter().map(|slot| slot.hole).zip(states[period - 1].clone()),
                );
                let mut following = Vec::new();
                for slot in &members {
                    let next = slot.next.poly(self.terms);
                    let value =
                        if next.degree() > 1 { None } else { Some(now.poly(self.terms, &next)) };
                    let Some(value) =
                        value.filter(|value| !self.terms.depends_on(value, &changing))
                    else {
                        return Some(None);
                    };
                    // A pointer may move to another object, where no offset is wrapped.
                    let limits = window(slot.ty, slot.sign);
                    let fits = self.terms.within(&value, limits);
                    following.push(if self.terms.has_base(&value) || self.holds(fits) {
                        value
                    } else {
                        self.terms.wrap(&value, limits)
                    });
                }
                states.push(following);
                // A first value outside the cycle is common, as in a stage that starts at -1.
                let lead = (0..period.min(2)).find(|&lead| states[period] == states[lead]);
                lead.map(|lead| Some((lead, period - lead)))
            });
            let Some((lead, period)) = period.flatten() else { continue };

            let (counter, base) = (Poly::from(rehearsal.counter), &rehearsal.slots[start].base);
            let values: Vec<Poly> = states.iter().map(|state| base + &state[0]).collect();
            let later = self.cycled(&values[lead..lead + period], &(&counter - lead as i128));
            let is_leading = self.terms.lt(&counter, &(lead as i128).into());
            let value = self.terms.ite(is_leading, &values[0], &later);
            rehearsal.slots[start].form = Form::Known(value - base);
        }
    }

    /// The entry of a cycle that `index` comes to.
    fn cycled(&mut self, values: &[Poly], index: &Poly) -> Poly {
        let period = values.len() as i128;
        // Some rotation may rise evenly, as a stage's number or offset does.
        for first in (0..values.len()).filter(|_| period > 1) {
            let at = |step: usize| &values[(first + step) % values.len()];
            let gap = (at(1) - at(0)).as_constant().filter(|&gap| gap > 0);
            let is_even =
                |&gap: &i128| (2..values.len()).all(|step| *at(step) == at(0) + gap * step as i128);
            if let Some(gap) = gap.filter(is_even) {
                return at(0) + self.terms.modulo(&(index - first as i128), &period.into()) * gap;
            }
        }
        let phase = self.terms.modulo(index, &period.into());
        let steps = values.iter().enumerate().rev().skip(1);
        steps.fold(values[values.len() - 1].clone(), |later, (step, value)| {
            let now = self.terms.le(&phase, &(step as i128).into());
            self.terms.ite(now, value, &later)
        })
    }

    /// What the closed forms say of the holes.
    pub(super) fn closed_forms(&mut self, rehearsal: &Rehearsal) -> Vec<(Atom, Poly)> {
        let known = |slot: &Slot| match &slot.form {
            Form::Stepping { closed, fits: true } => Some((slot.hole, closed.clone())),
            Form::Stepping { closed, fits: false } => {
                Some((slot.hole, self.terms.wrap(closed, window(slot.ty, slot.sign))))
            }
            Form::Known(value) => Some((slot.hole, value.clone())),
            Form::Unknown => None,
        };
        rehearsal.slots.iter().filter_map(known).collect()
    }

    /// The candidates that are invariants, and all that is then known of a thread that repeats.
    fn keep_inductive(
        &mut self,
        rehearsal: &mut Rehearsal,
        mut candidates: Vec<Cond>,
    ) -> (Vec<Cond>, Vec<Cond>) {
        candidates.sort_unstable();
        candidates.dedup();
        let firsts = rehearsal.slots.iter().map(|slot| (slot.hole, slot.first.clone()));
        let mut at_first = Subst::new(self.terms, firsts.chain([(rehearsal.counter, Poly::ZERO)]));
        let at_entry = self.trace.paths.facts(rehearsal.entry);
        candidates.retain(|&candidate| {
            let claim = at_first.cond(self.terms, candidate);
            candidate != Cond::TRUE && algebra::proves(self.terms, &at_entry, claim, Effort::Steady)
        });
        let following = Poly::from(rehearsal.counter) + 1;
        loop {
            let mut facts = candidates.clone();
            for (hole, value) in self.closed_forms(rehearsal) {
                facts.extend(
                    (!self.terms.has_base(&value)).then(|| self.terms.eq(&hole.into(), &value)),
                );
            }
            facts.extend(self.trace.paths.facts(rehearsal.back));
            let mut settled = true;
            let mut nexts = vec![(rehearsal.counter, following.clone())];
            for slot in &mut rehearsal.slots {
                let limits = window(slot.ty, slot.sign);
                if let Form::Stepping { closed, fits: fits @ true } = &mut slot.form {
                    let later = closed.replace(rehearsal.counter, &following);
                    let is_exact = slot.next.fits(slot.sign)
                        && !later.is_too_big()
                        && slot.next.poly(self.terms) - Poly::from(slot.hole) == &later - &*closed;
                    let claim = self.terms.within(&later, limits);
                    *fits = is_exact || algebra::proves(self.terms, &facts, claim, Effort::Steady);
                    settled &= *fits;
                }
                if candidates
                    .iter()
                    .any(|&candidate| self.terms.cond_depends_on(candidate, &[slot.hole]))
                {
                    let next = slot.next.poly(self.terms);
                    let claim = if slot.next.fits(slot.sign) {
                        Cond::TRUE
                    } else {
                        self.terms.within(&next, limits)
                    };
                    let fits = algebra::proves(self.terms, &facts, claim, Effort::Steady);
                    nexts.push((
                        slot.hole,
                        if fits { next } else { self.terms.wrap(&next, limits) },
                    ));
                }
            }
            let (mut at_next, before) = (Subst::new(self.terms, nexts), candidates.len());
            candidates.retain(|&candidate| {
                let claim = at_next.cond(self.terms, candidate);
                algebra::proves(self.terms, &facts, claim, Effort::Steady)
            });
            if settled && candidates.len() == before {
                return (candidates, facts);
            }
        }
    }

    /// The variables on which each slot's value depends, beside the counter.
    fn dependencies(&mut self, rehearsal: &Rehearsal) -> Vec<Vec<Atom>> {
        let direct: Vec<_> = rehearsal
            .slots
            .iter()
            .map(|slot| [slot.next.poly(self.terms), slot.first.clone(), slot.base.clone()])
            .collect();
        let direct: Vec<_> = direct.iter().map(|polys| self.terms.locals_of_all(polys)).collect();
        let position = |var: Atom| rehearsal.slots.iter().position(|slot| slot.hole == var);
        let closure = |start: usize| {
            let (mut vars, mut next) = (direct[start].to_vec(), 0);
            while let Some(&var) = vars.get(next) {
                next += 1;
                for &other in position(var).into_iter().flat_map(|slot| direct[slot].iter()) {
                    vars.extend((!vars.contains(&other)).then_some(other));
                }
            }
            vars.retain(|&var| var != rehearsal.counter && position(var).is_none());
            vars
        };
        (0..direct.len()).map(closure).collect()
    }

    fn conclude(
        &mut self,
        index: usize,
        rehearsal: Rehearsal,
        mut invariants: Vec<Cond>,
        mut facts: Vec<Cond>,
    ) -> Summary {
        let counter = rehearsal.counter;
        let mut numbers = self.closed_forms(&rehearsal);
        let mut closed = Subst::new(self.terms, numbers.clone());
        facts.push(closed.cond(self.terms, rehearsal.repeats));
        let is_counted = self.terms.reachable(&facts[facts.len() - 1..]) == [counter];
        let repeats_until = algebra::ranges(self.terms, &facts, &[counter.into()])
            .map_or(-1, |ranges| ranges[0].hi);
        let bits = self.bits_to_clear(&rehearsal, &mut invariants);
        let most = repeats_until.saturating_add(1).min(bits.unwrap_or(MAX_ITERATIONS));
        self.terms.narrow(counter, Range::new(0, most));
        let (dependencies, mut values, mut is_irregular) =
            (self.dependencies(&rehearsal), Vec::new(), self.indexes_private_array && is_counted);
        let holes: Vec<Atom> = rehearsal.slots.iter().map(|slot| slot.hole).collect();
        for (slot, vars) in rehearsal.slots.iter().zip(dependencies) {
            let limits = window(slot.ty, slot.sign);
            let (number, fits) = match &slot.form {
                Form::Stepping { closed, fits } => (closed.clone(), *fits),
                Form::Known(value) => (value.clone(), !self.terms.has_base(value)),
                Form::Unknown => {
                    let next = slot.next.poly(self.terms);
                    let lagging =
                        (slot.matters && next.degree() < 3).then(|| closed.poly(self.terms, &next));
                    let (number, fits) = match lagging.filter(|next| {
                        !self.terms.depends_on(next, &holes) && self.is_arithmetic(next, counter)
                    }) {
                        Some(next) => {
                            let previous =
                                Subst::new(self.terms, [(counter, Poly::from(counter) - 1)])
                                    .poly(self.terms, &next);
                            let first = self.terms.zero(counter.into());
                            (
                                self.terms.ite(
                                    first,
                                    &(&slot.base + &slot.first),
                                    &(&slot.base + previous),
                                ) - &slot.base,
                                slot.next.fits(slot.sign),
                            )
                        }
                        None => {
                            is_irregular |= slot.matters
                                && !slot.ty.is_float()
                                && self.is_arithmetic(&next, counter);
                            self.unknown_variable(
                                slot,
                                counter,
                                &[vars, vec![counter]].concat(),
                                &invariants,
                            )
                        }
                    };
                    numbers.push((
                        slot.hole,
                        if fits { number.clone() } else { self.terms.wrap(&number, limits) },
                    ));
                    (number, fits)
                }
            };
            if fits && slot.matters {
                invariants.push(self.terms.within(&number, limits));
            }
            values.push(match slot.ty {
                Type::Bool => self.typed(number, slot.ty),
                _ if fits && slot.base.is_zero() => Val::exact(number, slot.sign),
                _ => Val::congruent(&slot.base + number),
            });
        }
        let mut real = Subst::new(self.terms, numbers);
        self.trace.loops[index].repeats = real.cond(self.terms, rehearsal.repeats);
        Summary {
            index,
            counter,
            values,
            invariants: real.conds(self.terms, &invariants),
            is_irregular: is_irregular && bits.is_none(),
        }
    }

    /// A loop that does `x &= x - 1` while `x` is not zero repeats at most once for each bit.
    fn bits_to_clear(&mut self, rehearsal: &Rehearsal, invariants: &mut Vec<Cond>) -> Option<i128> {
        let facts = self.trace.paths.facts(rehearsal.back);
        for slot in rehearsal.slots.iter().filter(|slot| slot.ty.is_int() && slot.base.is_zero()) {
            let (hole, next) = (Poly::from(slot.hole), slot.next.poly(self.terms));
            let Some(node) = self.terms.matching(&next, Head::And) else { continue };
            let modulus = window(slot.ty, slot.sign).count();
            let gaps =
                [0, 1].map(|side| self.terms.congruent(&(&hole - &node.args[side]), modulus));
            let is_zero = self.terms.zero(hole);
            if [0, 1].iter().all(|&gap| gaps.contains(&gap.into()))
                && algebra::refutes(self.terms, &facts, is_zero, Effort::Quick)
            {
                let bits = i128::from(slot.ty.bits());
                let is_early = self.terms.lt(&rehearsal.counter.into(), &bits.into());
                invariants.push(self.terms.or(is_early, is_zero));
                return Some(bits);
            }
        }
        None
    }

    /// Whether `poly` reads nothing that the loop loads or is otherwise told.
    pub(super) fn is_arithmetic(&mut self, poly: &Poly, counter: Atom) -> bool {
        let probe = self.terms.equation(poly.clone());
        let is_data = |&atom: &Atom| {
            matches!(self.terms.head(atom), Head::Apply(_) | Head::Input(..))
                && self.terms.atom_locals(atom).iter().any(|&var| var >= counter)
        };
        !self.terms.reachable(&[probe]).iter().any(is_data)
    }

    /// A variable with no closed form, and whether it is the hole's very number.
    fn unknown_variable(
        &mut self,
        slot: &Slot,
        counter: Atom,
        vars: &[Atom],
        invariants: &[Cond],
    ) -> (Poly, bool) {
        let growth = self.growth(slot);
        if self.terms.has_base(&growth) || self.terms.has_base(&slot.first) {
            // It may move to any object.
            return (self.terms.unknown(window(slot.ty, Sign::Unsigned), vars) - &slot.base, false);
        }
        // The invariants bound the value, and its distance from the first.
        let (mut range, mut distance) = (window(slot.ty, slot.sign), Range::ALL);
        for poly in invariants.iter().filter_map(|&invariant| self.terms.as_inequality(invariant)) {
            let sign = poly.coefficient(slot.hole.into());
            for (origin, known) in [(&Poly::ZERO, &mut range), (&slot.first, &mut distance)] {
                let slack = &poly - (Poly::from(slot.hole) - origin) * sign;
                if sign.abs() == 1 && slack.atoms().all(|atom| atom == counter) {
                    let at_least = Range::new(-self.terms.range(&slack).hi, Range::ALL.hi);
                    *known = Some(known.meet(at_least * Range::point(sign)))
                        .filter(|both| !both.is_empty())
                        .unwrap_or(*known);
                }
            }
        }
        let unit =
            gcd(gcd(growth.content(), growth.constant_term()), window(slot.ty, slot.sign).count());
        if unit <= 1 && distance.count() >= range.count() {
            return (self.terms.unknown(range, vars), true);
        }
        let implied = range + -self.terms.range(&slot.first);
        let steps = Some(implied.meet(distance))
            .filter(|both| !both.is_empty())
            .unwrap_or(implied)
            .div_floor(Range::point(unit));
        (&slot.first + self.terms.unknown(steps, vars) * unit, true)
    }
}
