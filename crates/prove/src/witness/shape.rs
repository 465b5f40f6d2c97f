//! Chooses small, round numbers for a launch that may answer a question.
//!
//! Variables are fixed one by one, each to the smallest value that the algebra cannot rule out.
//! The result may still be wrong; the simulator has the last word.

use std::collections::BTreeMap;

use warpvet_ir::launch::{Argument, Buffer, Launch};
use warpvet_ir::{Kernel, ObjectId, ParamKind, Quantity, Scalar};

use crate::algebra::{self, Effort};
use crate::inputs::{Choice, Inputs};
use crate::ledger::Question;
use crate::smt::Model;
use crate::term::{Atom, Cond, Head, INFINITY, Poly, Range, Subst, Terms};

/// A grid with more blocks is cut down to those that matter.
const MAX_BLOCKS: u64 = 4;
/// An `ensures` speaks of the whole launch, so for it more are kept.
const MAX_WHOLE_GRID: u64 = 128;
/// How many values of one variable are tried before the search backs up, and how often in all.
const MAX_SCAN: i128 = 70;
const MAX_RETREATS: u32 = 12;
/// The algebra's steps for a launch's numbers, and again for its data and sizes.
const MAX_WORK: i64 = 100_000;
/// The sizes of a plain launch are at most these.
const PLAIN_NUMBER: i128 = 4096;
const PLAIN_GRID: i128 = 64;

/// A launch without its data, but for the values that the question needs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Each parameter's bits, or for a pointer whether it is null. `None` if any would do.
    pub params: Vec<Option<u64>>,
    /// Sizes and misalignments.
    pub buffers: BTreeMap<ObjectId, (u64, u64)>,
    pub values: Vec<(ObjectId, u64, Scalar, i128)>,
    pub only_blocks: Option<Vec<[u32; 3]>>,
}

impl Shape {
    /// The launch with zeros for all data.
    pub fn launch(&self, kernel: &Kernel) -> Launch {
        let argument = |(param, bits): (&warpvet_ir::Param, &Option<u64>)| match (
            param.kind,
            bits.unwrap_or(0),
        ) {
            (ParamKind::Scalar(_), bits) => Argument::Scalar(bits),
            (ParamKind::Pointer { .. }, 0) => Argument::Buffer,
            (ParamKind::Pointer { .. }, _) => Argument::Null,
        };
        let buffers = self.buffers.iter().map(|(&object, &(bytes, misalignment))| {
            (object, Buffer { bytes, misalignment, runs: Vec::new() })
        });
        let args = kernel.params.values().zip(&self.params).map(argument).collect();
        Launch {
            grid: self.grid,
            block: self.block,
            args,
            buffers: buffers.collect(),
            only_blocks: self.only_blocks.clone(),
            schedule: 0,
        }
    }
}

pub struct Chooser<'a> {
    pub kernel: &'a Kernel,
    pub inputs: &'a Inputs,
    pub terms: &'a mut Terms,
    /// Values to keep, from a solver.
    pub hints: &'a Model,
    /// Whether buffers are made ample, because their bounds are not checked.
    pub ample: bool,
    /// Where [`Terms::work`] ends the search.
    work_limit: i64,
}

struct Partial {
    conds: Vec<Cond>,
    values: Vec<(Atom, Poly)>,
}

/// The question for launches whose numbers are small and not negative, as far as the contract allows.
pub fn plainly(
    terms: &mut Terms,
    kernel: &Kernel,
    inputs: &Inputs,
    question: &Question,
) -> Question {
    let mut plain = question.clone();
    for &(choice, var) in &inputs.choices {
        let most = match choice {
            Choice::Param(id) if kernel.params[id].kind.ty().is_int() => PLAIN_NUMBER,
            Choice::Dimension(var) if var.quantity == Quantity::GridDim => PLAIN_GRID,
            _ => continue,
        };
        let wish = terms.within(&var.into(), Range::new(0, most));
        plain.facts.extend(wish.as_constant().is_none().then_some(wish));
    }
    plain
}

impl<'a> Chooser<'a> {
    pub fn new(
        kernel: &'a Kernel,
        inputs: &'a Inputs,
        terms: &'a mut Terms,
        hints: &'a Model,
        ample: bool,
    ) -> Self {
        Chooser { kernel, inputs, work_limit: terms.work + MAX_WORK, terms, hints, ample }
    }

    pub fn choose(&mut self, question: &Question) -> Option<Shape> {
        let mut conds = [&question.facts[..], &self.inputs.facts, &[question.fault]].concat();
        conds.dedup();
        conds.extend(self.inputs.equal_sizes(self.kernel, self.terms, &conds));
        let mut support: Vec<Atom> = algebra::relevant(self.terms, &conds, question.fault)
            .iter()
            .flat_map(|&cond| self.terms.support(cond).to_vec())
            .collect();
        support.sort_unstable();
        support.dedup();
        let inputs: Vec<Atom> = support
            .iter()
            .copied()
            .filter(|&atom| matches!(self.terms.head(atom), Head::Input(..)))
            .collect();
        let probes: Vec<Cond> =
            inputs.iter().map(|&atom| self.terms.equation(atom.into())).collect();
        support.extend(self.terms.reachable(&probes));
        let is_late = |choice: Choice| matches!(choice, Choice::Bytes(_) | Choice::Address(_));
        let mut vars: Vec<Atom> = self
            .inputs
            .choices
            .iter()
            .filter(|&&(choice, _)| !is_late(choice) && !self.is_float(choice))
            .map(|each| each.1)
            .collect();
        for &var in
            support.iter().filter(|&&atom| self.terms.is_var(atom) && self.terms.is_local(atom))
        {
            vars.extend((!vars.contains(&var)).then_some(var));
        }
        if !self.allows(&conds, Cond::TRUE) {
            return None;
        }
        let mut retreats = MAX_RETREATS;
        let mut partial =
            self.fix_all(Partial { conds, values: Vec::new() }, &vars, &mut retreats)?;
        self.work_limit = self.terms.work + MAX_WORK;
        let mut values = Vec::new();
        for input in inputs {
            let Some(atom) = self.evaluate(&partial, &input.into()).as_atom() else { continue };
            let (node, hint) = (self.terms.node(atom).clone(), self.hints.get(&input).copied());
            let (Head::Input(object, scalar), Some(offset)) = (
                node.head,
                node.args[0].as_constant().and_then(|offset| u64::try_from(offset).ok()),
            ) else {
                continue;
            };
            partial.conds.push(self.terms.definition(atom));
            if let Some((value, next)) =
                self.next_value(&partial, atom, hint, None).filter(|_| scalar.ty.is_int())
            {
                values.push((object, offset % warpvet_ir::Object::MAX_BYTES, scalar, value));
                partial = next;
            }
        }
        for &(choice, var) in self.inputs.choices.iter().filter(|each| is_late(each.0)) {
            if matches!(choice, Choice::Bytes(_)) || support.contains(&var) {
                partial = self.fix_size(partial, choice, var)?;
            }
        }
        self.shape(&partial, question, values, &support)
    }

    /// The smallest values of these variables, in their order, that may answer a question.
    pub fn smallest_values(
        &mut self,
        question: &Question,
        vars: &[Atom],
    ) -> Option<Vec<(Atom, i128)>> {
        let conds = [&question.facts[..], &[question.fault]].concat();
        let start = Partial { conds, values: Vec::new() };
        let chosen = self.fix_all(start, vars, &mut { MAX_RETREATS })?.values;
        Some(chosen.into_iter().map(|(var, value)| (var, value.constant_term())).collect())
    }

    fn is_float(&self, choice: Choice) -> bool {
        matches!(choice, Choice::Param(id) if matches!(self.kernel.params[id].kind, ParamKind::Scalar(scalar) if scalar.ty.is_float()))
    }

    fn evaluate(&mut self, partial: &Partial, poly: &Poly) -> Poly {
        partial.values.iter().fold(poly.clone(), |poly, pair| {
            Subst::new(self.terms, [pair.clone()]).poly(self.terms, &poly)
        })
    }

    fn allows(&mut self, conds: &[Cond], extra: Cond) -> bool {
        extra != Cond::FALSE
            && self.terms.work < self.work_limit
            && !self.terms.is_spent()
            && !algebra::refutes(self.terms, &[conds, &[extra]].concat(), Cond::TRUE, Effort::Quick)
    }

    fn fix_all(&mut self, partial: Partial, vars: &[Atom], retreats: &mut u32) -> Option<Partial> {
        let Some((&var, rest)) = vars.split_first() else { return Some(partial) };
        let mut after = None;
        loop {
            let (value, next) = self.next_value(
                &partial,
                var,
                self.hints.get(&var).copied().filter(|_| after.is_none()),
                after,
            )?;
            if let Some(done) = self.fix_all(next, rest, retreats) {
                return Some(done);
            }
            *retreats = retreats.checked_sub(1)?;
            after = Some(value);
        }
    }

    fn fix_size(&mut self, mut partial: Partial, choice: Choice, var: Atom) -> Option<Partial> {
        if let Choice::Bytes(object) = choice {
            let object = &self.kernel.objects[object];
            let whole = self.terms.divides(object.element.bytes.into(), &var.into());
            let ample = self.terms.at_least_zero(
                Poly::from(var)
                    - if object.space == warpvet_ir::Space::Shared {
                        32i128 << 10
                    } else {
                        1 << 34
                    },
            );
            for wish in [whole, if self.ample { ample } else { Cond::TRUE }] {
                if self.allows(&partial.conds, wish) {
                    partial.conds.push(wish);
                }
            }
        }
        // Sizes are best exactly as small as they can be.
        let least = algebra::ranges(self.terms, &partial.conds, &[var.into()])?[0].lo;
        Some(self.next_value(&partial, var, Some(least), None)?.1)
    }

    fn assign(&mut self, partial: &Partial, var: Atom, value: i128) -> Option<Partial> {
        let mut subst = Subst::new(self.terms, [(var, value.into())]);
        let mut conds = subst.conds(self.terms, &partial.conds);
        conds.retain(|&cond| cond != Cond::TRUE);
        let possible = self.terms.atom_range(var).contains(value)
            && (conds == partial.conds || self.allows(&conds, Cond::TRUE));
        possible.then(|| Partial {
            conds,
            values: [&partial.values[..], &[(var, value.into())]].concat(),
        })
    }

    /// The first value that may work, in the order: the hint, positive ones, zero, negative ones.
    /// With `after`, a value well past that one.
    fn next_value(
        &mut self,
        partial: &Partial,
        var: Atom,
        hint: Option<i128>,
        after: Option<i128>,
    ) -> Option<(i128, Partial)> {
        if let Some(found) = hint.and_then(|value| Some((value, self.assign(partial, var, value)?)))
        {
            return Some(found);
        }
        let range = algebra::ranges(self.terms, &partial.conds, &[var.into()])?[0];
        let first = if self.terms.is_local(var) || !self.terms.is_var(var) { 0 } else { 1 };
        let start =
            after.map_or(first, |value| if value < 0 { INFINITY } else { value + 1 + value / 2 });
        for (sign, sizes) in [
            (1, Range::new(start, INFINITY)),
            (-1, Range::new(after.map_or(1 - first, |value| (1 - 2 * value).max(1)), INFINITY)),
        ] {
            let sizes =
                sizes.meet(if sign < 0 { -range } else { range }).meet(Range::new(0, 1 << 64));
            if let Some(found) = self.smallest(partial, var, sign, sizes) {
                return Some(found);
            }
        }
        None
    }

    fn smallest(
        &mut self,
        partial: &Partial,
        var: Atom,
        sign: i128,
        sizes: Range,
    ) -> Option<(i128, Partial)> {
        let attempt = |this: &mut Self, size: i128| {
            Some((
                size * sign,
                this.assign(partial, var, size * sign).filter(|_| sizes.contains(size))?,
            ))
        };
        if sizes.is_empty() {
            return None;
        }
        if let Some(found) = (sizes.lo < 1024).then(|| attempt(self, sizes.lo)).flatten() {
            return Some(found);
        }
        let reaches = |this: &mut Self, most: i128| {
            let inside = this.terms.within(&(Poly::from(var) * sign), Range::new(sizes.lo, most));
            this.allows(&partial.conds, inside)
        };
        if !reaches(self, sizes.hi) {
            return None;
        }
        let exponents: Vec<u32> = (0..=64).collect();
        let power =
            1i128 << exponents.partition_point(|&exponent| !reaches(self, 1 << exponent)).min(64);
        if let Some(found) = (power > 512).then(|| attempt(self, power)).flatten() {
            return Some(found);
        }
        let mut open = Range::new(sizes.lo.max(power / 2), power.min(sizes.hi));
        while open.lo < open.hi {
            let middle = open.lo + (open.hi - open.lo) / 2;
            if reaches(self, middle) { open.hi = middle } else { open.lo = middle + 1 }
        }
        (open.lo..open.lo + MAX_SCAN)
            .chain([power, 2 * power, sizes.hi])
            .find_map(|size| attempt(self, size))
    }

    fn shape(
        &mut self,
        partial: &Partial,
        question: &Question,
        values: Vec<(ObjectId, u64, Scalar, i128)>,
        support: &[Atom],
    ) -> Option<Shape> {
        let inputs = self.inputs;
        let number = |this: &mut Self, poly: &Poly| this.evaluate(partial, poly).as_constant();
        let mut triple =
            |polys: &[Poly; 3]| polys.each_ref().map(|poly| number(self, poly).unwrap_or(0) as u32);
        let (grid, block, first) =
            (triple(&inputs.grid_dim), triple(&inputs.block_dim), triple(&inputs.block_idx));
        let mut blocks = vec![first, question.other_block.as_ref().map_or(first, triple)];
        blocks.sort_unstable();
        blocks.dedup();
        let only_blocks = (grid.iter().map(|&size| u64::from(size)).product::<u64>()
            > if self.kernel.ensures().next().is_some() { MAX_WHOLE_GRID } else { MAX_BLOCKS })
        .then_some(blocks);
        let mut params = Vec::new();
        for (id, param) in &self.kernel.params {
            params.push(match param.kind {
                ParamKind::Scalar(scalar) => {
                    let is_needed = inputs.params[id].atoms().all(|var| support.contains(&var))
                        || scalar.ty.is_int();
                    number(self, &inputs.params[id])
                        .filter(|_| is_needed)
                        .map(|value| value as u64 & scalar.ty.mask())
                }
                ParamKind::Pointer { object, .. } => {
                    let null = self.terms.indicator(inputs.objects[object].null);
                    number(self, &null).map(|null| null as u64)
                }
            });
        }
        let mut buffers = BTreeMap::new();
        for (id, object) in self.kernel.objects.iter().filter(|(_, object)| {
            object.bytes.is_none() || object.initial == warpvet_ir::Initial::Input
        }) {
            let misalignment = number(self, &inputs.objects[id].base)
                .map_or(0, |address| address.rem_euclid(256) as u64);
            buffers.insert(
                id,
                (
                    u64::try_from(number(self, &inputs.objects[id].bytes)?).ok()?,
                    if object.bytes.is_none() { misalignment } else { 0 },
                ),
            );
        }
        let fits = |&(object, offset, scalar, _): &(ObjectId, u64, Scalar, i128)| {
            buffers.get(&object).is_some_and(|buffer| offset + scalar.ty.bytes() <= buffer.0)
        };
        let values = values.into_iter().filter(fits).collect();
        Some(Shape { grid, block, params, buffers, values, only_blocks })
    }
}
