//! Gives a launch data that its contract allows.
//!
//! Each buffer and float parameter has a list of candidates. While the simulator says that a
//! clause is broken, the inputs that the clause names move on to their next.

use std::collections::BTreeMap;

use warpvet_ir::launch::{Argument, Launch, Run, Values};
use warpvet_ir::spec::{Bool, Float, FloatNode, Int, Requirement};
use warpvet_ir::*;
use warpvet_sim::Simulator;

use super::shape::Shape;

const MAX_REPAIRS: usize = 60;
/// Buffers up to this length can be given scattered values.
const MAX_LIST: u64 = 4096;

/// The kind of data that is tried first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Zeros,
    Ones,
    Ramp,
    Scattered,
    /// Ramps, in buffers that overlap wherever the contract lets them.
    Overlapping,
}

impl Style {
    pub const ALL: [Style; 5] =
        [Style::Zeros, Style::Ones, Style::Ramp, Style::Scattered, Style::Overlapping];
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Input {
    Buffer(ObjectId),
    Float(ParamId),
}

#[derive(Clone, Copy, PartialEq)]
enum Pattern {
    Constant(f64),
    Ramp,
    Scattered(u64),
}

pub struct Filler<'a> {
    pub kernel: &'a Kernel,
    pub simulator: &'a Simulator<'a>,
    pub options: &'a warpvet_sim::Options,
    pub shape: &'a Shape,
    pub style: Style,
}

impl Filler<'_> {
    pub fn fill(&self) -> Option<Launch> {
        let mut choices: BTreeMap<Input, usize> = BTreeMap::new();
        for _ in 0..MAX_REPAIRS {
            let launch = self.launch(&choices)?;
            let Some(fault) = self.simulator.check_launch(&launch, self.options).ok()? else {
                return Some(launch);
            };
            let broken = self
                .kernel
                .requires
                .iter()
                .filter(|requirement| self.kernel.clauses[requirement.clause].loc == fault.loc);
            let broken: Vec<&Requirement> = broken.collect();
            let named = broken.iter().filter(|each| {
                broken.len() == 1 || fault.message.contains(&self.kernel.clauses[each.clause].text)
            });
            let mut inputs: Vec<Input> =
                named.flat_map(|requirement| self.inputs_of(requirement)).collect();
            inputs.sort_unstable();
            inputs.dedup();
            // Counts like an odometer, so that every combination comes up.
            inputs.iter().find(|&&input| {
                let choice = choices.entry(input).or_default();
                *choice = (*choice + 1) % self.candidates(input).len();
                *choice != 0
            })?;
        }
        None
    }

    fn inputs_of(&self, requirement: &Requirement) -> Vec<Input> {
        let input = |&arg: &Value| match self.kernel.values[arg].def {
            Def::Object(object) => Some(Input::Buffer(object)),
            Def::Param(id) => match self.kernel.params[id].kind {
                ParamKind::Pointer { object, .. } => Some(Input::Buffer(object)),
                ParamKind::Scalar(scalar) => scalar.ty.is_float().then_some(Input::Float(id)),
            },
            _ => None,
        };
        let mut inputs: Vec<Input> = requirement.args.iter().filter_map(input).collect();
        for input in inputs.clone() {
            if let Input::Buffer(holder) = input {
                inputs.extend(
                    self.kernel.pointees(holder).map(|(pointee, _)| Input::Buffer(pointee)),
                );
            }
        }
        inputs
    }

    fn candidates(&self, input: Input) -> Vec<Pattern> {
        let mut patterns = match (self.style, input) {
            (Style::Zeros, _) => vec![],
            (Style::Ones, _) | (_, Input::Float(_)) => vec![Pattern::Constant(1.0)],
            (Style::Ramp | Style::Overlapping, _) => vec![Pattern::Ramp, Pattern::Scattered(2)],
            (Style::Scattered, _) => vec![Pattern::Scattered(251), Pattern::Scattered(3)],
        };
        let needed = self.shape.values.iter().filter(|value| Input::Buffer(value.0) == input);
        let mut numbers: Vec<f64> =
            [0.0, 1.0].into_iter().chain(needed.map(|value| value.3 as f64)).collect();
        numbers.extend(self.stated_numbers(input));
        let nearby: Vec<f64> =
            numbers.iter().flat_map(|number| [number - 1.0, number + 1.0, number / 2.0]).collect();
        let others = numbers
            .into_iter()
            .map(Pattern::Constant)
            .chain([Pattern::Ramp])
            .chain(nearby.into_iter().map(Pattern::Constant));
        for pattern in others {
            patterns.extend((!patterns.contains(&pattern)).then_some(pattern));
        }
        patterns
    }

    /// The numbers in the clauses that speak of a buffer.
    pub fn numbers_for(&self, object: ObjectId) -> Vec<f64> {
        self.stated_numbers(Input::Buffer(object))
    }

    fn stated_numbers(&self, input: Input) -> Vec<f64> {
        let mut numbers = Vec::new();
        for requirement in self
            .kernel
            .requires
            .iter()
            .filter(|requirement| self.inputs_of(requirement).contains(&input))
        {
            constants_in(&self.kernel.clauses[requirement.clause].condition, &mut numbers);
            numbers.extend(requirement.args.iter().filter_map(|&arg| self.number(arg)));
        }
        numbers
    }

    /// The value of a constant or an integer parameter.
    fn number(&self, value: Value) -> Option<f64> {
        let ty = self.kernel.ty(value);
        let bits = match self.kernel.values[value].def {
            Def::Const(bits) => bits,
            Def::Param(id) if ty.is_int() => {
                self.shape.params[cranelift_entity::EntityRef::index(id)]?
            }
            _ => return None,
        };
        Some(if ty.is_float() {
            eval::to_f64(ty, bits)
        } else {
            ty.interpret(bits, Sign::Signed) as f64
        })
    }

    fn launch(&self, choices: &BTreeMap<Input, usize>) -> Option<Launch> {
        let pattern = |input| self.candidates(input)[choices.get(&input).copied().unwrap_or(0)];
        let mut launch = self.shape.launch(self.kernel);
        for ((id, param), (argument, fixed)) in
            self.kernel.params.iter().zip(launch.args.iter_mut().zip(&self.shape.params))
        {
            match param.kind {
                ParamKind::Scalar(Scalar { ty, .. }) if ty.is_float() && fixed.is_none() => {
                    if let Pattern::Constant(value) = pattern(Input::Float(id)) {
                        *argument = Argument::Scalar(eval::from_f64(ty, value));
                    }
                }
                ParamKind::Pointer { object, .. }
                    if self.style == Style::Overlapping && *argument == Argument::Buffer =>
                {
                    let data = &self.kernel.objects[object];
                    if let Some(&first) =
                        data.may_alias.iter().filter(|&&other| other < object).min()
                    {
                        let offset = data
                            .element
                            .bytes
                            .next_multiple_of(data.align.min(self.kernel.objects[first].align));
                        let needed = launch.buffers.remove(&object)?.bytes + offset;
                        launch
                            .buffers
                            .entry(first)
                            .and_modify(|buffer| buffer.bytes = buffer.bytes.max(needed));
                        *argument = Argument::Alias { object: first, offset };
                    }
                }
                _ => {}
            }
        }
        for (&object, buffer) in launch
            .buffers
            .iter_mut()
            .filter(|(object, _)| self.kernel.objects[**object].initial == Initial::Input)
        {
            let ty = self.kernel.objects[object].element.scalar.ty;
            buffer.runs.extend(run(pattern(Input::Buffer(object)), ty, buffer.bytes / ty.bytes()));
            for &(_, offset, Scalar { ty, .. }, value) in
                self.shape.values.iter().filter(|value| value.0 == object)
            {
                if value != 0 || !buffer.runs.is_empty() {
                    buffer.runs.push(Run {
                        offset,
                        ty,
                        values: Values::List(vec![value as u64 & ty.mask()]),
                    });
                }
            }
        }
        Some(launch)
    }
}

fn run(pattern: Pattern, ty: Type, count: u64) -> Option<Run> {
    let bits = |value: f64| {
        if ty.is_float() { eval::from_f64(ty, value) } else { value as i64 as u64 & ty.mask() }
    };
    let values = match pattern {
        _ if count == 0 || ty == Type::Ptr => return None,
        Pattern::Constant(0.0) => return None,
        Pattern::Constant(value) => Values::Constant { bits: bits(value), count },
        Pattern::Ramp => Values::Range { start: bits(0.0), step: bits(1.0), count },
        Pattern::Scattered(limit) => {
            let scatter = |index: u64| {
                bits((((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) % limit) as f64)
            };
            Values::List((0..count.min(MAX_LIST)).map(scatter).collect())
        }
    };
    Some(Run { offset: 0, ty, values })
}

/// The constants that a clause compares with.
fn constants_in(clause: &Bool, numbers: &mut Vec<f64>) {
    fn float(value: &Float) -> Option<f64> {
        match &*value.node {
            FloatNode::Const(bits) => Some(eval::to_f64(value.ty, *bits)),
            FloatNode::Convert(inner) => float(inner),
            FloatNode::FromInt(Int::Const(value)) => Some(*value as f64),
            FloatNode::Op(FloatOp::Neg, args) => float(&args[0]).map(|value| -value),
            _ => None,
        }
    }
    match clause {
        Bool::Not(inner) | Bool::Forall(_, inner) | Bool::Exists(_, inner) => {
            constants_in(inner, numbers)
        }
        Bool::And(a, b) | Bool::Or(a, b) | Bool::Implies(a, b) => {
            [a, b].into_iter().for_each(|part| constants_in(part, numbers))
        }
        Bool::Compare(_, a, b) => numbers.extend([a, b].into_iter().filter_map(|side| {
            if let Int::Const(value) = side { Some(*value as f64) } else { None }
        })),
        Bool::FloatCompare(_, a, b) => numbers.extend([a, b].into_iter().filter_map(float)),
        _ => {}
    }
}
