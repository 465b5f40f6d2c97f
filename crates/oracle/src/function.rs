//! The math library's functions, as a user calls them.

use std::fmt;

use strum::IntoEnumIterator;
use warpvet_ir::math::{self, Error, FloatRange, Library, MathFn};
use warpvet_ir::{
    FloatMode, FloatOp, Format, Kind, Kinds, Op, Rounding, Scalar, Sign, Spelling, Type, eval,
};

/// Bit patterns. Those past a function's arity are zero.
pub type Operands = [u64; 3];

/// The functions that IEEE 754 defines to the last bit.
const EXACT: [(&str, FloatOp, Rounding); 11] = [
    ("ceil", FloatOp::Round, Rounding::Up),
    ("copysign", FloatOp::CopySign, Rounding::NearestEven),
    ("fabs", FloatOp::Abs, Rounding::NearestEven),
    ("floor", FloatOp::Round, Rounding::Down),
    ("fma", FloatOp::Fma, Rounding::NearestEven),
    ("fmax", FloatOp::Max, Rounding::NearestEven),
    ("fmin", FloatOp::Min, Rounding::NearestEven),
    ("rint", FloatOp::Round, Rounding::NearestEven),
    ("round", FloatOp::Round, Rounding::NearestAway),
    ("sqrt", FloatOp::Sqrt, Rounding::NearestEven),
    ("trunc", FloatOp::Round, Rounding::TowardZero),
];

/// The approximations that CUDA's headers reach through inline assembly.
const INSTRUCTIONS: [(&str, MathFn, Type); 6] = [
    ("ex2.approx.f32", MathFn::FastExp2, Type::F32),
    ("ex2.approx.f16", MathFn::FastExp2, Type::F16),
    ("ex2.approx.ftz.bf16", MathFn::FastExp2, Type::BF16),
    ("tanh.approx.f32", MathFn::FastTanh, Type::F32),
    ("tanh.approx.f16", MathFn::FastTanh, Type::F16),
    ("tanh.approx.bf16", MathFn::FastTanh, Type::BF16),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// In CUDA, or else in PTX.
    pub name: String,
    pub ty: Type,
    pub(crate) op: Op,
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.name)
    }
}

impl Function {
    /// In the order of their names.
    pub fn all() -> Vec<Function> {
        let instructions = INSTRUCTIONS.map(|(name, math, ty)| Function {
            name: name.into(),
            ty,
            op: Op::Math(math),
        });
        let mut all = instructions.to_vec();
        for (ty, suffix) in [(Type::F32, "f"), (Type::F64, "")] {
            let is_callable = |math: &MathFn| {
                (ty == Type::F32 || !math.is_fast())
                    && INSTRUCTIONS.iter().all(|known| known.1 != *math)
            };
            all.extend(MathFn::iter().filter(is_callable).map(|math| Function {
                name: math.spelled(ty, Spelling::Cuda),
                ty,
                op: Op::Math(math),
            }));
            all.extend(EXACT.map(|(name, op, rounding)| Function {
                name: format!("{name}{suffix}"),
                ty,
                op: Op::Float(op, FloatMode { rounding, ..FloatMode::default() }),
            }));
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }

    /// Also knows OpenCL's `native_` names.
    pub fn named(name: &str) -> Result<Function, String> {
        let all = Function::all();
        let is_native = |function: &&Function| {
            let math = function.math().filter(|_| function.ty == Type::F32);
            math.is_some_and(|math| math.spelled(Type::F32, Spelling::OpenCl) == name)
        };
        let found = all
            .iter()
            .find(|function| function.name == name)
            .or_else(|| all.iter().find(is_native));
        found.cloned().ok_or_else(|| {
            let distance = |function: &&Function| strsim::damerau_levenshtein(&function.name, name);
            match all.iter().min_by_key(distance).filter(|near| distance(near) <= 2) {
                Some(near) => format!("`{name}` is no math function; did you mean `{near}`?"),
                None => format!("`{name}` is no math function; `warpvet math` lists them"),
            }
        })
    }

    pub(crate) fn math(&self) -> Option<MathFn> {
        if let Op::Math(math) = self.op { Some(math) } else { None }
    }

    pub fn arity(&self) -> usize {
        match self.op {
            Op::Float(op, _) => op.arity(),
            _ => self.math().map_or(0, MathFn::arity),
        }
    }

    /// The position of the operand that is an `int` in C.
    pub(crate) fn integer_operand(&self) -> Option<usize> {
        match self.math()? {
            MathFn::Jn | MathFn::Yn => Some(0),
            MathFn::Ldexp => Some(1),
            _ => None,
        }
    }

    /// The least compute capability that has it, if CUDA has it at all.
    pub fn least_architecture(&self) -> Option<u32> {
        (self.math() != Some(MathFn::Tanpi)).then_some(if self.ty == Type::BF16 { 90 } else { 75 })
    }

    /// The function that this one approximates, or itself.
    pub(crate) fn precise(&self) -> Function {
        let op = match self.math() {
            Some(MathFn::FastDivide) => Op::Float(FloatOp::Div, FloatMode::default()),
            Some(math) => {
                Op::Math(math.to_string().trim_start_matches("fast_").parse().unwrap_or(math))
            }
            None => self.op.clone(),
        };
        Function { op, ..self.clone() }
    }

    /// Reads numbers as C writes them, or as their bits after `0x`.
    pub fn parse(&self, values: &[String]) -> Result<Operands, String> {
        if values.len() != self.arity() {
            let wanted = ["one value", "two values", "three values"][self.arity() - 1];
            return Err(format!("`{self}` takes {wanted}, but is given {}", values.len()));
        }
        let mut operands = [0; 3];
        for (index, text) in values.iter().enumerate() {
            operands[index] = match self.integer_operand() == Some(index) {
                true => (text.parse::<i32>().map(|whole| self.bits(whole.into())))
                    .map_err(|_| format!("`{text}` is not an int"))?,
                false => self
                    .number(text)
                    .ok_or_else(|| format!("`{text}` is not a number that {} can hold", self.ty))?,
            };
        }
        Ok(operands)
    }

    fn number(&self, text: &str) -> Option<u64> {
        if let Some(digits) = text.strip_prefix("0x") {
            return u64::from_str_radix(digits, 16).ok().filter(|&bits| bits <= self.ty.mask());
        }
        let is_special = !text.contains(|c: char| c.is_ascii_digit());
        let text = text.strip_suffix('f').filter(|_| !is_special).unwrap_or(text);
        let value = if self.ty == Type::F32 {
            text.parse::<f32>().ok()?.into()
        } else {
            text.parse().ok()?
        };
        Some(self.bits(value)).filter(|&bits| is_special || self.value(bits).is_finite())
    }

    pub(crate) fn value(&self, bits: u64) -> f64 {
        eval::to_f64(self.ty, bits)
    }

    pub(crate) fn bits(&self, value: f64) -> u64 {
        eval::from_f64(self.ty, value)
    }

    pub(crate) fn show(&self, bits: u64) -> String {
        Scalar { ty: self.ty, sign: Sign::Signed }.show(bits)
    }

    /// As `powf(2.0, 0.5)`.
    pub(crate) fn call(&self, operands: Operands) -> String {
        let shown = (0..self.arity()).map(|index| match self.integer_operand() == Some(index) {
            true => self.value(operands[index]).to_string(),
            false => self.show(operands[index]),
        });
        format!("{self}({})", Vec::from_iter(shown).join(", "))
    }

    /// What the simulator gives.
    pub fn evaluate(&self, operands: Operands) -> u64 {
        let operands = &operands[..self.arity()];
        match self.op {
            Op::Float(op, mode) => eval::float(op, mode, self.ty, operands),
            _ => self.math().map_or(0, |math| eval::math(math, self.ty, operands)),
        }
    }

    pub(crate) fn faults(&self, operands: Operands, result: u64) -> Kinds {
        eval::float_faults(&self.op, self.ty, self.ty, &operands[..self.arity()], result)
    }

    /// The error that NVIDIA allows itself here.
    pub(crate) fn stated_error(&self, operands: Operands) -> Error {
        let exact = Error { ulps: 0.0, absolute: 0.0, documented: true };
        let last = self.value(operands[self.arity() - 1]);
        self.math().map_or(exact, |math| math.accuracy(self.ty, Library::Cuda).at(last))
    }

    /// The results and the faults that proofs allow for.
    pub(crate) fn image(&self, operands: Operands) -> (FloatRange, Kinds) {
        let Some(math) = self.math() else {
            let result = self.evaluate(operands);
            return (FloatRange::point(self.value(result)), self.faults(operands, result));
        };
        let points = operands.map(|bits| FloatRange::point(self.value(bits)));
        math::image(math, self.ty, Library::Cuda, &points[..self.arity()])
    }

    /// The last operand that does not overflow, on each side of zero where the largest does.
    pub(crate) fn overflow_limits(&self) -> impl Iterator<Item = u64> {
        let overflows = |bits| {
            self.faults([bits, 0, 0], self.evaluate([bits, 0, 0])).contains(Kind::FpOverflow)
        };
        [-1.0, 1.0].into_iter().filter(|_| self.arity() == 1).filter_map(move |sign: f64| {
            let (mut safe, mut past) =
                (self.bits(sign), self.bits(sign * Format::of(self.ty).largest));
            overflows(past).then(|| {
                while past - safe > 1 {
                    let middle = safe.midpoint(past);
                    *(if overflows(middle) { &mut past } else { &mut safe }) = middle;
                }
                safe
            })
        })
    }
}
