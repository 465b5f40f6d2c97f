//! CUDA's math library on a GPU.

use std::ops::RangeInclusive;
use std::time::Duration;

use warpvet_driver::{Error, Gpu, Module, Shape};
use warpvet_ir::{Spelling, Type};

use super::Subject;
use crate::{Function, Operands};

/// The ways in which `kernels.cu` scores a result.
const COUNTS: usize = 7;
const BLOCK: u32 = 256;
const PATIENCE: Duration = Duration::from_secs(600);

/// The CUDA source of the kernels for these functions.
pub fn source(functions: &[Function]) -> String {
    let mut text = format!("#define COUNTS {COUNTS}\n{}", include_str!("kernels.cu"));
    for function in functions {
        let (ty, constraint) = match function.ty {
            Type::F64 => ("double", "d"),
            Type::F32 => ("float", "f"),
            _ => ("unsigned short", "h"),
        };
        let callee = identifier(function);
        if callee != function.name {
            text += &format!("INSTRUCTION({callee}, {ty}, \"{function}\", \"{constraint}\")\n");
        }
        let operands = (0..function.arity()).zip(["x", "y", "z"]).map(|(index, name)| {
            if function.integer_operand() == Some(index) {
                format!("(int){name}")
            } else {
                name.into()
            }
        });
        let call = format!("{callee}({})", Vec::from_iter(operands).join(", "));
        text += &format!("EVALUATE(evaluate_{callee}, {ty}, {call})\n");
        if (function.ty, function.arity()) == (Type::F32, 1) {
            let reference = match function.precise().math() {
                Some(math) => math.spelled(Type::F64, Spelling::Cuda),
                None => callee[..callee.len() - 1].to_owned(),
            };
            text += &format!("SWEEP(sweep_{callee}, {call}, {reference})\n");
        }
    }
    text
}

fn identifier(function: &Function) -> String {
    function.name.replace('.', "_")
}

pub struct GpuLibrary<'g> {
    gpu: &'g Gpu,
    module: Module<'g>,
}

impl<'g> GpuLibrary<'g> {
    /// `ptx` is compiled from [`source`].
    pub fn new(gpu: &'g Gpu, ptx: &str) -> Result<Self, Error> {
        Ok(GpuLibrary { gpu, module: gpu.load(ptx)? })
    }

    /// Runs a kernel that takes its input, its results and their count.
    fn run(
        &self,
        kernel: String,
        blocks: usize,
        input: Vec<u8>,
        count: usize,
    ) -> Result<Vec<u64>, Error> {
        let (gpu, bytes) = (self.gpu, 8 * count as u64);
        let (given, results) = (gpu.allocate(input.len() as u64)?, gpu.allocate(bytes)?);
        gpu.write(given.address, &input)?;
        let shape = Shape { grid: [blocks as u32, 1, 1], block: [BLOCK, 1, 1], dynamic_shared: 0 };
        let args =
            [given.address, results.address, count as u64].map(|arg| arg.to_le_bytes().to_vec());
        self.module.run(&kernel, shape, args.into(), PATIENCE)?;
        Ok(gpu
            .read(results.address, bytes)?
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u64::from_le_bytes)
            .collect())
    }
}

impl Subject for GpuLibrary<'_> {
    fn evaluate(&self, function: &Function, operands: &[Operands]) -> Result<Vec<u64>, Error> {
        let input = operands.as_flattened().iter().flat_map(|bits| bits.to_le_bytes()).collect();
        let blocks = operands.len().div_ceil(BLOCK as usize);
        self.run(format!("evaluate_{}", identifier(function)), blocks, input, operands.len())
    }

    fn suspects(
        &self,
        function: &Function,
        buckets: &[RangeInclusive<u32>],
    ) -> Result<Vec<Vec<u32>>, Error> {
        let ends = buckets.iter().flat_map(|bucket| [*bucket.start(), *bucket.end()]);
        let (kernel, input) =
            (format!("sweep_{}", identifier(function)), ends.flat_map(u32::to_le_bytes));
        let keys = self.run(kernel, buckets.len(), input.collect(), COUNTS * buckets.len())?;
        let suspects = buckets.iter().zip(keys.chunks(COUNTS)).map(|(bucket, keys)| {
            let mut own = Vec::from_iter(keys.iter().map(|&key| bucket.start() + key as u32));
            own.push(*bucket.start());
            own.sort_unstable();
            own.dedup();
            own
        });
        Ok(suspects.collect())
    }
}
