//! A seeded search over sizes and integer data, for faults that no question points at: those that
//! need a whole buffer of extremes, or a particular order of values.

use fastrand::Rng;
use warpvet_ir::launch::{Launch, Run, Values};
use warpvet_ir::{Check, Initial, Kernel, ObjectId, Scalar, eval};

use super::Search;
use super::contents::{Filler, Style};
use super::shape::Shape;
use crate::inputs::{Choice, Inputs};
use crate::smt::Model;
use crate::term::Terms;

/// Sizes just below, at and past the usual warp, block and tile sizes.
const SIZES: [i128; 14] = [2, 3, 5, 8, 31, 33, 64, 65, 129, 256, 257, 600, 1025, 4100];
pub const ROUNDS: u64 = 10;
pub const SMALL_ROUND: u64 = 8;
const FILLS_PER_SHAPE: usize = 24;
/// The simulator's steps for all fills of one shape.
const STEPS_PER_SHAPE: u64 = 300_000;
const MAX_LIST: u64 = 2048;

/// Values to prefer for the launch's numbers in the given round. The first has none.
pub fn sizes(terms: &Terms, inputs: &Inputs, round: u64) -> Model {
    let mut rng = Rng::with_seed(round);
    let numbers = inputs
        .choices
        .iter()
        .filter(|each| round > 0 && matches!(each.0, Choice::Param(_) | Choice::Dimension(_)));
    let size = |&(_, var): &(Choice, _)| {
        let wanted = match round {
            1 => 1025,
            SMALL_ROUND => 3,
            9 => 0,
            _ => SIZES[rng.usize(..SIZES.len())],
        };
        (var, wanted.min(terms.atom_range(var).hi))
    };
    let mut sizes: Model = numbers.map(size).collect();
    // The last block is as likely as the first to be special.
    for (index, count) in inputs.block_idx.iter().zip(&inputs.grid_dim).filter(|_| round % 2 == 1) {
        let last = count.as_atom().and_then(|count| Some(sizes.get(&count)? - 1));
        sizes.extend(index.as_atom().zip(last));
    }
    sizes
}

impl Search<'_> {
    /// Runs a shape on many fills of its integer buffers, until each of `wanted` has failed.
    pub fn explore(&mut self, shape: &Shape, wanted: &[Check]) {
        let (kernel, options) = (self.task.kernel, self.options());
        let filler = Filler {
            kernel,
            simulator: &self.simulator,
            options: &options,
            shape,
            style: Style::Ones,
        };
        let Some(mut launch) = filler.fill() else { return };
        // Floats steer only what an `ensures` says; their own checks have a search of their own.
        let is_varied = |id: &ObjectId| {
            let (object, ty) = (&kernel.objects[*id], kernel.objects[*id].element.scalar.ty);
            object.initial == Initial::Input
                && (ty.is_int() || ty.is_float() && self.task.survey.has_ensures)
        };
        let buffers: Vec<ObjectId> = launch.buffers.keys().copied().filter(is_varied).collect();
        let mut pools: Vec<Vec<i128>> =
            buffers.iter().map(|&object| notable_values(&filler, object)).collect();
        for (&object, pool) in buffers.iter().zip(&mut pools) {
            // Only values that the contract allows throughout a buffer are worth mixing.
            let scalar = kernel.objects[object].element.scalar;
            pool.retain(|&value| {
                self.is_allowed(&refilled(kernel, &launch, object, |count| {
                    constant(scalar, value, count)
                }))
            });
        }
        let (mut rng, mut steps) = (Rng::with_seed(0), 0);
        for round in 0..if buffers.is_empty() { 1 } else { FILLS_PER_SHAPE } {
            for (&object, pool) in buffers.iter().zip(&pools).filter(|(_, pool)| !pool.is_empty()) {
                let scalar = kernel.objects[object].element.scalar;
                let changed = refilled(kernel, &launch, object, |count| match round {
                    0 => constant(scalar, pool[pool.len() - 1], count),
                    1 => constant(scalar, pool[0], count),
                    _ => random_values(&mut rng, scalar, pool, count),
                });
                if self.is_allowed(&changed) {
                    launch = changed;
                }
            }
            steps += self.run(&launch).unwrap_or(STEPS_PER_SHAPE);
            if steps >= STEPS_PER_SHAPE
                || self.task.is_late()
                || wanted.iter().all(|&check| self.has_broken(check))
            {
                return;
            }
        }
    }

    pub(super) fn is_allowed(&self, launch: &Launch) -> bool {
        matches!(self.simulator.check_launch(launch, &self.options()), Ok(None))
    }
}

/// The limits of a buffer's type, and the numbers around those that the contract or the launch has, in order.
fn notable_values(filler: &Filler, object: ObjectId) -> Vec<i128> {
    let Scalar { ty, sign } = filler.kernel.objects[object].element.scalar;
    let (least, most) = if ty.is_float() { (-4, 4) } else { ty.limits(sign) };
    let scalars = filler.shape.params.iter().flatten().map(|&bits| i128::from(bits));
    let numbers = filler
        .numbers_for(object)
        .into_iter()
        .map(|number| number as i128)
        .chain(scalars)
        .chain([0, 32, least, most]);
    let mut values: Vec<i128> = numbers
        .flat_map(|number| [-1, 0, 1].map(|step| number.saturating_add(step)))
        .filter(|value| (least..=most).contains(value))
        .collect();
    values.sort_unstable();
    values.dedup();
    values
}

fn refilled(
    kernel: &Kernel,
    launch: &Launch,
    object: ObjectId,
    values: impl FnOnce(u64) -> Values,
) -> Launch {
    let (mut launch, ty) = (launch.clone(), kernel.objects[object].element.scalar.ty);
    if let Some(buffer) =
        launch.buffers.get_mut(&object).filter(|buffer| buffer.bytes >= ty.bytes())
    {
        buffer.runs = vec![Run { offset: 0, ty, values: values(buffer.bytes / ty.bytes()) }];
    }
    launch
}

fn constant(scalar: Scalar, value: i128, count: u64) -> Values {
    Values::Constant { bits: bits_of(scalar, value), count }
}

/// A float's value is counted in halves.
fn bits_of(Scalar { ty, .. }: Scalar, value: i128) -> u64 {
    if ty.is_float() { eval::from_f64(ty, value as f64 / 2.0) } else { value as u64 & ty.mask() }
}

fn random_values(rng: &mut Rng, scalar: Scalar, pool: &[i128], count: u64) -> Values {
    let bits = |value| bits_of(scalar, value);
    let [a, b] = [(); 2].map(|()| pool[rng.usize(..pool.len())]);
    let mut list: Vec<i128> = match rng.u8(..6) {
        0 | 1 => return constant(scalar, a, count),
        2 => {
            return Values::Range { start: bits(a), step: bits(if a < b { 1 } else { -1 }), count };
        }
        _ if count > MAX_LIST => return constant(scalar, b, count),
        3 => (0..count).map(|_| if rng.bool() { a } else { b }).collect(),
        _ => (0..count).map(|_| rng.i128(a.min(b)..=a.max(b))).collect(),
    };
    if rng.u8(..3) == 0 {
        list.sort_unstable();
    }
    Values::List(list.into_iter().map(bits).collect())
}
