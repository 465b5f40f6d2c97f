//! A seeded search for wrong results: special values first, then mutations of the worst so far.

use std::f64::consts::{E, FRAC_PI_2, PI};

use fastrand::Rng;
use warpvet_driver::Error;
use warpvet_ir::{Format, Type};

use super::{Audit, Sample, Subject};
use crate::{Function, Operands};

const ROUNDS: usize = 16;
const POPULATION: usize = 1 << 14;
/// How many of the worst samples breed.
const PARENTS: usize = 128;
/// Bessel functions take time in proportion to their order.
const MAX_ORDER: f64 = 256.0;
/// Past this every `ldexp` has overflowed or underflowed.
const MAX_EXPONENT: f64 = 4096.0;

pub(super) fn search(subject: &dyn Subject, audit: &mut Audit) -> Result<(), Error> {
    let function = audit.function.clone();
    let mut breeder =
        Breeder { function: &function, specials: specials(&function), random: Rng::with_seed(0) };
    let (mut population, mut parents) = (breeder.combinations(), Vec::<Sample>::new());
    for _ in 0..ROUNDS {
        while population.len() < POPULATION {
            population.push(breeder.child(&parents));
        }
        population.iter_mut().for_each(|operands| make_callable(&function, operands));
        population.sort_unstable();
        population.dedup();
        audit.tried += population.len() as u64;
        parents.extend(audit.test(subject, &population)?);
        parents.sort_by(|a, b| b.share.total_cmp(&a.share).then(a.operands.cmp(&b.operands)));
        parents.dedup_by_key(|sample| sample.operands);
        parents.truncate(PARENTS);
        population.clear();
    }
    Ok(())
}

fn specials(function: &Function) -> Vec<u64> {
    let format = Format::of(function.ty);
    let Format { epsilon, least_normal, largest } = format;
    let small = [0.0, format.tiniest(), least_normal, least_normal.sqrt(), epsilon];
    let middling = [0.5, 1.0, 1.5, 2.0, 3.0, 8.0, 10.0, E, FRAC_PI_2, PI];
    let large = [epsilon.recip(), largest.sqrt(), least_normal.recip(), largest, f64::INFINITY];
    let sizes = [&small[..], &middling, &large].concat();
    let values = sizes.into_iter().flat_map(|size| [size, -size]).map(|value| function.bits(value));
    let values = Vec::from_iter(values.chain(function.overflow_limits()));
    let steps: &[i64] = if function.arity() < 3 { &[0, -1, 1] } else { &[0] };
    let near =
        values.iter().flat_map(|bits| steps.iter().map(|&step| bits.wrapping_add_signed(step)));
    near.map(|bits| bits & function.ty.mask()).chain([function.bits(f64::NAN)]).collect()
}

fn make_callable(function: &Function, operands: &mut Operands) {
    if let Some(index) = function.integer_operand() {
        let limit = if index == 0 { MAX_ORDER } else { MAX_EXPONENT };
        let whole = (function.value(operands[index]) % limit) as i32;
        operands[index] = function.bits(whole.into());
    }
}

struct Breeder<'a> {
    function: &'a Function,
    specials: Vec<u64>,
    random: Rng,
}

impl Breeder<'_> {
    fn combinations(&self) -> Vec<Operands> {
        (0..self.function.arity()).fold(vec![[0; 3]], |partial, index| {
            let with = |mut operands: Operands, special| {
                operands[index] = special;
                operands
            };
            let all = partial
                .into_iter()
                .flat_map(|known| self.specials.iter().map(move |&bits| with(known, bits)));
            all.collect()
        })
    }

    /// Half are new, so that one bad region does not take the whole search.
    fn child(&mut self, parents: &[Sample]) -> Operands {
        let arity = self.function.arity();
        let mut child = match self.random.choice(parents).filter(|_| self.random.bool()) {
            Some(parent) => parent.operands,
            None => std::array::from_fn(|index| if index < arity { self.fresh() } else { 0 }),
        };
        let (index, other) = (self.random.usize(..arity), self.random.usize(..arity));
        child[index] = self.mutated(child[index], child[other]) & self.function.ty.mask();
        child
    }

    fn fresh(&mut self) -> u64 {
        match self.random.u8(..4) {
            0 => self.specials[self.random.usize(..self.specials.len())],
            1 => self.random.u64(..) & self.function.ty.mask(),
            _ => self
                .function
                .bits((self.random.f64() - 0.5) * f64::from(self.random.i8(-4..12)).exp2()),
        }
    }

    fn mutated(&mut self, bits: u64, other: u64) -> u64 {
        let (function, random) = (self.function, &mut self.random);
        let (value, width) = (function.value(bits), function.ty.bits());
        let exponents = if function.ty == Type::F64 { 1000 } else { 120 };
        match random.u8(..8) {
            0 | 1 => bits ^ 1 << random.u32(..width),
            2 | 3 => bits.wrapping_add_signed(random.i64(..) >> random.u32(76 - width..64)),
            4 => function.bits(
                value * f64::from(random.i32(-exponents..=exponents) >> random.u32(..8)).exp2(),
            ),
            5 => function.bits((2.0 * value).round() / 2.0).wrapping_add_signed(random.i64(-1..=1)),
            // Cancellation.
            6 => (other ^ u64::from(random.bool()) << (width - 1))
                .wrapping_add_signed(random.i64(-2..=2)),
            _ => bits,
        }
    }
}
