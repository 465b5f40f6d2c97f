//! The float checks.
//!
//! A faulty result keeps its value and is tagged like an unset one, with its instruction as the
//! source. So nothing computed from it is a second fault, the thread goes on to its other faults,
//! and the first use of the tag tells what became of the result.

use rustc_hash::FxHashSet;
use warpvet_ir::diagram::{Diagram, Flow, Step};
use warpvet_ir::{Check, Format, Inst, Kind, Kinds, Op, Scalar, Sign, Type, eval};

use super::Machine;
use crate::lanes::{Lanes, Mask, filter, lanes};
use crate::memory::Window;
use crate::program::Instruction;
use crate::taint::{Source, Tag};
use crate::{Thread, describe, sources};

/// The most inputs that a message names.
const MAX_INPUTS: usize = 4;

/// A load by a traced thread.
pub struct Read {
    pub thread: Thread,
    pub inst: Inst,
    /// As `x[3] (1.5)`.
    pub text: String,
}

impl Machine<'_> {
    /// Checks an instruction that has just set its result.
    #[inline]
    pub(super) fn check_float(&mut self, step: &Instruction, mask: Mask) {
        if step.checks.is_empty() {
            return;
        }
        let results = self.block.registers.lanes(step.result);
        let is_measured = self.options.measure.is_some_and(|check| check.inst == step.inst);
        let may_be_tiny = !step.checks.is_disjoint(Kind::tiny());
        if is_measured || may_be_tiny || !are_finite(step.ty, results, mask) {
            self.check_lanes(step, mask);
        }
    }

    fn check_lanes(&mut self, step: &Instruction, mask: Mask) {
        let count = self.kernel.insts[step.inst].args.len();
        let registers = &self.block.registers;
        for lane in lanes(filter(mask, |lane| registers.tag(step.result, lane).undefined == 0)) {
            let registers = &self.block.registers;
            let operands = step.args.map(|arg| registers.lanes(arg)[lane]);
            let result = registers.lanes(step.result)[lane];
            if let Some(tag) = self.judge(step, step.operand, lane, &operands[..count], result) {
                self.block.registers.set_tag(step.result, lane, tag);
            }
        }
    }

    /// Checks what an atomic has left at `address`.
    pub(super) fn check_float_atomic(
        &mut self,
        step: &Instruction,
        lane: usize,
        address: u64,
        operands: [u64; 2],
        new: u64,
    ) {
        if self.judge(step, step.ty, lane, &operands, new).is_some() {
            self.conclude_floats(step.inst, self.thread(lane), |machine| {
                machine.stored(address, new)
            });
            self.halt_faulty(1 << lane);
        }
    }

    /// Reports the faults of one lane's operation. If it has any, gives the tag for its result.
    fn judge(
        &mut self,
        step: &Instruction,
        from: Type,
        lane: usize,
        operands: &[u64],
        result: u64,
    ) -> Option<Tag> {
        let kinds = eval::float_faults(&step.op, from, step.ty, operands, result) & step.checks;
        if let Some(Check { kind, .. }) =
            self.options.measure.filter(|check| check.inst == step.inst)
        {
            let distance = match kinds.contains(kind) {
                true => 0,
                false => eval::distance(kind, &step.op, from, step.ty, operands, result).max(1),
            };
            self.distance = Some(self.distance.map_or(distance, |known| known.min(distance)));
        }
        if kinds.is_empty() {
            return None;
        }
        for kind in kinds {
            self.report_with(kind, step.inst, lane, |machine, fault| {
                let operation =
                    describe::operation(machine.kernel, &step.op, from, step.ty, operands);
                let inputs = machine.inputs(step.inst, lane);
                let text = operation + &consequence(kind, step.ty, result);
                let message = format!("{text}{}", from_inputs(&inputs));
                let origin = Step { line: Some(machine.line_of(step.inst)), text };
                fault.diagram = Some(Diagram::Flow(Flow { inputs, origin, fate: None }));
                message
            });
        }
        let source = Source { inst: step.inst, thread: self.thread(lane), from: 0 };
        Some(Tag::undefined(step.ty.mask(), self.origins.single(source)))
    }

    fn line_of(&self, inst: Inst) -> u32 {
        let sources = &self.kernel.sources;
        sources.locations[sources.user_frame(self.kernel.insts[inst].loc)].line
    }

    /// Only a traced thread's loads are known.
    fn inputs(&self, inst: Inst, lane: usize) -> Vec<Step> {
        let sources = sources::of(self.kernel, inst);
        let thread = self.public_thread(self.thread(lane));
        let reads = self.log.reads.iter().rev();
        let reads =
            reads.filter(|read| read.thread == thread && sources.loads.contains(&read.inst));
        let mut seen = FxHashSet::default();
        let mut named: Vec<Step> = (reads.filter(|read| seen.insert(&read.text)))
            .take(MAX_INPUTS + 1)
            .map(|read| Step { line: Some(self.line_of(read.inst)), text: read.text.clone() })
            .collect();
        let has_more = named.len() > MAX_INPUTS;
        named.truncate(MAX_INPUTS);
        named.reverse();
        let params = sources.params.iter().take(MAX_INPUTS).map(|&(value, id, scalar)| {
            format!("{} ({})", self.kernel.params[id].name, scalar.show(self.layout.leaf(value)))
        });
        let others = (params.chain(has_more.then(|| "earlier reads".to_owned())))
            .chain(sources.crosses_threads.then(|| "other threads' values".to_owned()));
        named.extend(others.map(|text| Step { line: None, text }));
        named
    }

    /// What became of a faulty result, if `bits` were computed from it and stored.
    pub(super) fn stored(&self, address: u64, bits: u64) -> String {
        let place = describe::address(self.layout, address);
        let placed = self.layout.placed(Window::of(address));
        match placed
            .map(|placed| placed.object.element.scalar)
            .filter(|scalar| scalar.ty.is_float())
        {
            Some(scalar) if eval::to_f64(scalar.ty, bits & scalar.ty.mask()).is_finite() => {
                format!(
                    "it is absorbed, and {place} becomes {}",
                    scalar.show(bits & scalar.ty.mask())
                )
            }
            Some(scalar) => {
                format!("it reaches {place} as {}", scalar.show(bits & scalar.ty.mask()))
            }
            None => format!("the result goes into {place}"),
        }
    }
}

/// Whether every lane holds a finite float. An integer is the result of a conversion, which only
/// its operand can clear.
#[inline]
fn are_finite(ty: Type, values: &Lanes, mask: Mask) -> bool {
    let all = |is_finite: &dyn Fn(u64) -> bool| lanes(mask).all(|lane| is_finite(values[lane]));
    match ty {
        Type::F32 if mask == Mask::MAX => {
            values.iter().fold(0, |any, bits| any | ((bits & 0x7f80_0000) + 0x80_0000)) >> 31 == 0
        }
        _ => ty.is_float() && all(&|bits| eval::to_f64(ty, bits).abs() <= Format::of(ty).largest),
    }
}

/// ", from x[3] (1.5) and n (2)".
fn from_inputs(inputs: &[Step]) -> String {
    match &Vec::from_iter(inputs.iter().map(|input| input.text.as_str()))[..] {
        [] => String::new(),
        [only] => format!(", from {only}"),
        [rest @ .., last] => format!(", from {} and {last}", rest.join(", ")),
    }
}

fn consequence(kind: Kind, ty: Type, result: u64) -> String {
    let (shown, name) = (Scalar { ty, sign: Sign::Signed }.show(result), describe::float_type(ty));
    match kind {
        Kind::Conversion => ", which cannot hold it".to_owned(),
        Kind::FpInvalid => ", which is NaN".to_owned(),
        Kind::FpOverflow => format!(", which overflows {name}"),
        Kind::FpUnderflow => format!(", which underflows {name}"),
        Kind::FpSubnormal => format!(", which is the subnormal {shown}"),
        _ => format!(", which is {shown}"),
    }
}

/// Whether a value that `op` is the source of is a faulty float result, and not an unset value.
pub fn is_float_source(op: &Op, checks: Kinds) -> bool {
    op.is_pure() && !checks.is_disjoint(Kind::floats())
}
