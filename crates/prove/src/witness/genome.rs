//! The data of a launch, as a few numbers that a search can mutate and a person can read.

use fastrand::Rng;
use warpvet_ir::launch::{Argument, Launch, Run, Values};
use warpvet_ir::{Format, Kernel, Type, eval};

use crate::floats::Input;
use crate::floats::clues::{Clues, Variable};
use crate::floats::span::{Grid, Span};

/// Beyond so many values, a buffer holds the first of its cycle.
const MAX_LIST: u64 = 2048;
const MAX_FIELDS: u64 = 256;

/// The values of one variable. With no cycle, it keeps those of the launch.
#[derive(Clone, Default, PartialEq)]
pub struct Gene {
    pub cycle: Vec<f64>,
    /// One value that differs, and its index.
    pub spike: Option<(u64, f64)>,
}

impl Gene {
    pub fn constant(value: f64) -> Self {
        Gene { cycle: vec![value], spike: None }
    }

    pub fn values(&mut self) -> impl Iterator<Item = &mut f64> {
        self.cycle.iter_mut().chain(self.spike.as_mut().map(|spike| &mut spike.1))
    }
}

/// A gene for each of the clues' variables.
pub type Genome = Vec<Gene>;

pub fn express(kernel: &Kernel, base: &Launch, clues: &Clues, genome: &Genome) -> Launch {
    let mut launch = base.clone();
    let genes = clues.variables.iter().zip(genome).filter(|each| !each.1.cycle.is_empty());
    for (&Variable { input, ty, field, .. }, Gene { cycle, spike }) in genes {
        let bits = |value: f64| match ty.is_float() {
            true => eval::from_f64(ty, value),
            false => value as i128 as u64 & ty.mask(),
        };
        let object = match input {
            Input::Buffer(object) => object,
            Input::Param(id) => {
                launch.args[cranelift_entity::EntityRef::index(id)] =
                    Argument::Scalar(bits(cycle[0]));
                continue;
            }
        };
        let Some(buffer) = launch.buffers.get_mut(&object) else { continue };
        let stride = field.map_or(ty.bytes(), |_| kernel.objects[object].element.bytes);
        let count = buffer.bytes / stride;
        let at = |index: u64| bits(cycle[index as usize % cycle.len()]);
        let single = |index: u64, bits| Run {
            offset: index * stride + field.unwrap_or(0),
            ty,
            values: Values::List(vec![bits]),
        };
        if field.is_some() {
            buffer.runs.extend((0..count.min(MAX_FIELDS)).map(|index| single(index, at(index))));
        } else if count > 0 {
            let is_plain = cycle.len() == 1;
            let constant = Values::Constant { bits: at(0), count };
            let all = [
                (is_plain || count > MAX_LIST).then_some(constant),
                (!is_plain).then(|| Values::List((0..count.min(MAX_LIST)).map(at).collect())),
            ];
            buffer.runs =
                all.into_iter().flatten().map(|values| Run { offset: 0, ty, values }).collect();
        }
        let spike = spike.filter(|_| count > 0);
        buffer.runs.extend(spike.map(|(index, value)| single(index % count, bits(value))));
    }
    launch
}

/// The member of a variable's span that is nearest to a number.
pub fn nearest(variable: &Variable, value: f64) -> f64 {
    let value = match variable.ty {
        ty if ty.is_float() => Format::of(ty).round(value, f64::round_ties_even),
        _ => value.round(),
    };
    if Span::point(value).within(variable.span) {
        return value;
    }
    let members = variable.span.finite_part().pieces().map(|(lo, hi)| value.max(lo).min(hi));
    let gap = |member: &f64| (member - value.clamp(-f64::MAX, f64::MAX)).abs();
    members.min_by(|a, b| gap(a).total_cmp(&gap(b))).map_or(0.0, |member| member + 0.0)
}

/// Uniform data at the boundaries, the likeliest to fail first.
pub fn corners(clues: &Clues) -> Vec<Genome> {
    const HUGE: f64 = f64::MAX;
    let cycles: [&[f64]; 8] =
        [&[0.0], &[1.0], &[HUGE], &[-HUGE], &[-1.0], &[HUGE, -HUGE], &[-HUGE, HUGE], &[0.0, HUGE]];
    let gene = |variable: &Variable, cycle: &[f64]| Gene {
        cycle: cycle.iter().map(|&value| nearest(variable, value)).collect(),
        spike: None,
    };
    let mut all: Vec<Genome> = cycles
        .iter()
        .map(|cycle| clues.variables.iter().map(|variable| gene(variable, cycle)).collect())
        .collect();
    for (position, variable) in
        clues.variables.iter().enumerate().filter(|_| clues.variables.len() > 1).take(4)
    {
        for (others, own) in [(1, 0), (2, 0), (2, 3)] {
            let mut genome = all[others].clone();
            genome[position] = gene(variable, cycles[own]);
            all.push(genome);
        }
    }
    // One value that stands out, in another lane, another warp or at the end.
    for index in [1, 33, 66] {
        let spiked = |(variable, gene): (&Variable, &Gene)| Gene {
            spike: Some((index, nearest(variable, HUGE))),
            ..gene.clone()
        };
        all.push(clues.variables.iter().zip(&all[3]).map(spiked).collect());
    }
    all
}

pub struct Breeder<'a> {
    pub clues: &'a Clues,
    pub rng: Rng,
}

impl Breeder<'_> {
    pub fn random(&mut self) -> Genome {
        let mut genome: Genome = Vec::new();
        let period = [1, 1, 1, 2, 2, 3, 4, 7][self.rng.usize(..8)];
        for variable in &self.clues.variables {
            let period = if matches!(variable.input, Input::Param(_)) { 1 } else { period };
            let cycle = (0..period).map(|_| self.fresh(variable, &genome)).collect();
            genome.push(Gene { cycle, spike: None });
        }
        genome
    }

    pub fn mutate(&mut self, parent: &Genome) -> Genome {
        let mut genome = parent.clone();
        let position = self.rng.usize(..genome.len());
        let (variable, gene) = (&self.clues.variables[position], &mut genome[position]);
        let is_buffer = matches!(variable.input, Input::Buffer(_));
        match self.rng.u8(..12) {
            _ if gene.cycle.is_empty() => gene.cycle.push(self.fresh(variable, parent)),
            0 if is_buffer => gene.spike = Some((self.rng.u64(..3), self.fresh(variable, parent))),
            1 if is_buffer && gene.cycle.len() < 4 => gene.cycle.push(self.fresh(variable, parent)),
            // Scaling everything keeps the ratios that a cancellation rests on.
            2 => {
                let factor = self.factor();
                for (variable, gene) in self.clues.variables.iter().zip(&mut genome) {
                    gene.values().for_each(|value| *value = nearest(variable, *value * factor));
                }
            }
            choice => {
                let index = self.rng.usize(..gene.values().count());
                if let Some(value) = gene.values().nth(index) {
                    *value = if choice < 6 {
                        self.fresh(variable, parent)
                    } else {
                        self.near(variable, *value)
                    };
                }
            }
        }
        genome
    }

    fn factor(&mut self) -> f64 {
        let reach = 1 << self.rng.u32(..6);
        2f64.powi(self.rng.i32(1..=reach) * if self.rng.bool() { 1 } else { -1 })
    }

    /// A boundary, a special or scattered value, or one that cancels another.
    fn fresh(&mut self, variable: &Variable, others: &Genome) -> f64 {
        let (span, format) = (variable.span.finite_part(), Format::of(variable.ty));
        let sign = if self.rng.bool() { 1.0 } else { -1.0 };
        let ends: Vec<f64> = variable.span.pieces().flat_map(|(lo, hi)| [lo, hi]).collect();
        let used: Vec<f64> = others.iter().flat_map(|gene| gene.cycle.iter().copied()).collect();
        let value = match self.rng.u8(..12) {
            0 | 1 => self.rng.choice(ends),
            2 => self
                .rng
                .choice([0.0, 1.0, 2.0, 0.5, format.least_normal, format.tiniest()])
                .map(|size| size * sign),
            3 => self.rng.choice(&self.clues.constants).map(|value| value * sign),
            4 | 5 => self.rng.choice(used).map(|value| value * sign),
            6 => Some(sign * (1.0 + self.rng.f64()) * self.factor()),
            7 => Some(sign * span.size() * 2f64.powi(-self.rng.i32(..160).rem_euclid(160))),
            8 if variable.span.nan => return f64::NAN,
            _ => None,
        };
        let share = self.rng.f64();
        nearest(variable, value.unwrap_or(span.lo() * share + span.hi() * (1.0 - share)))
    }

    /// A value with another sign, exponent or last bits.
    fn near(&mut self, variable: &Variable, value: f64) -> f64 {
        let ty = if variable.ty.is_float() { variable.ty } else { Type::F32 };
        let digits = -Format::of(ty).epsilon.log2() as i32;
        let step = Format::of(ty).ulp(value) * 2f64.powi(self.rng.i32(0..=digits));
        let moved = match self.rng.u8(..8) {
            0 => -value,
            1 | 2 => value * self.factor(),
            choice => value + if choice % 2 == 0 { step } else { -step },
        };
        nearest(variable, moved)
    }
}

/// Rounder numbers to try in place of one, the roundest first.
pub fn rounder(value: f64) -> Vec<f64> {
    let number = |text: String| text.parse::<f64>().ok();
    let exponent = if value.is_normal() { value.abs().log10() as i32 } else { 0 };
    let exponents =
        [1, 2, 3, 5, 10, 20, 30, 100, 200].into_iter().filter(|&each| each < exponent.abs());
    let powers = exponents.map(|each| each * exponent.signum()).chain([exponent]);
    let powers = powers.filter_map(|each| number(format!("1e{each}")));
    let sizes = [1.0, 2.0].into_iter().chain(powers).map(|size| size.copysign(value));
    let shorter = (0..7).filter_map(|digits| number(format!("{value:.digits$e}")));
    [0.0, 1.0].into_iter().chain(sizes).chain(shorter).take_while(|&other| other != value).collect()
}
