//! Float arithmetic, in every width and packing.

use warpvet_ir::FloatRelation::{Equal, Less, Unordered};
use warpvet_ir::math::MathFn;
use warpvet_ir::{BinaryOp, FloatMode, FloatOp, Op, Type, Value};

use super::{Form, Lifted, Lifter, Refusal, require};

/// The modifiers that limit a float result.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// To `0..=1`, with 0 for NaN.
    saturate: bool,
    /// To 0 or more, keeping NaN.
    relu: bool,
}

impl Limits {
    pub fn take(form: &mut Form) -> Self {
        Limits { saturate: form.flag("sat"), relu: form.flag("relu") }
    }
}

impl Lifter<'_, '_> {
    pub(super) fn float(&mut self, form: &mut Form) -> Lifted {
        let format = form.format()?;
        require(format.ty.is_float())?;
        let op = match form.opcode {
            "add" => FloatOp::Add,
            "sub" => FloatOp::Sub,
            "mul" => FloatOp::Mul,
            "mad" | "fma" => FloatOp::Fma,
            "div" | "rcp" => FloatOp::Div,
            "sqrt" => FloatOp::Sqrt,
            "abs" => FloatOp::Abs,
            "neg" => FloatOp::Neg,
            "copysign" => FloatOp::CopySign,
            "min" => return self.extremum(form, format, FloatOp::Min),
            "max" => return self.extremum(form, format, FloatOp::Max),
            _ => return Err(Refusal::Unsupported),
        };
        let rounding = form.rounding();
        let approximate = form.flag("approx");
        // Without a rounding modifier, `ptxas` may fuse a product into a sum.
        let fusable =
            rounding.is_none() && matches!(op, FloatOp::Add | FloatOp::Sub | FloatOp::Mul);
        let mode = FloatMode {
            rounding: rounding.unwrap_or_default(),
            flush: form.flag("ftz"),
            loose: approximate || fusable || form.flag("full"),
        };
        let limits = Limits::take(form);
        let opcode = form.opcode;
        let count = if opcode == "rcp" { 1 } else { op.arity() };
        self.lanewise(form.with_sources(count)?, format, |this, x| {
            let result = match opcode {
                "rcp" => {
                    let one = this.float_const(format.ty, 1.0);
                    this.float_op(op, mode, &[one, x[0]])
                }
                "div" if approximate => this.math(MathFn::FastDivide, mode.flush, x),
                "copysign" => this.float_op(op, mode, &[x[1], x[0]]),
                _ => this.float_op(op, mode, x),
            };
            this.limit(result, limits)
        })
    }

    fn extremum(&mut self, form: &mut Form, format: super::Format, op: FloatOp) -> Lifted {
        let mode = FloatMode { flush: form.flag("ftz"), ..FloatMode::default() };
        let (keeps_nan, xor_sign, absolute) =
            (form.flag("NaN"), form.flag("xorsign"), form.flag("abs"));
        let count = if form.operands.len() == 4 && !xor_sign { 3 } else { 2 };
        self.lanewise(form.with_sources(count)?, format, |this, x| {
            let mut inputs = x.to_vec();
            if absolute {
                inputs.iter_mut().for_each(|x| *x = this.float_op(FloatOp::Abs, mode, &[*x]));
            }
            let mut result = inputs[0];
            for &input in &inputs[1..] {
                let either_nan = this.relate(Unordered, result, input);
                result = this.float_op(op, mode, &[result, input]);
                if keeps_nan {
                    result = this.const_if(either_nan, format.ty.mask() >> 1, result);
                }
            }
            if xor_sign {
                let [a, b] = [x[0], x[1]].map(|value| this.as_int(value));
                let signs = this.ir.binary(BinaryOp::Xor, a, b);
                let signs = this.ir.reinterpret(signs, format.ty);
                let signed =
                    this.float_op(FloatOp::CopySign, FloatMode::default(), &[result, signs]);
                let is_nan = this.relate(Unordered, result, result);
                result = this.ir.select(is_nan, result, signed);
            }
            result
        })
    }

    pub(super) fn approximation(&mut self, form: &mut Form) -> Lifted {
        let format = form.format()?;
        require(format.ty.is_float() && form.flag("approx"))?;
        let function = match form.opcode {
            "rsqrt" => MathFn::Rsqrt,
            "sin" => MathFn::FastSin,
            "cos" => MathFn::FastCos,
            "lg2" => MathFn::FastLog2,
            "ex2" => MathFn::FastExp2,
            _ => MathFn::FastTanh,
        };
        let flush = form.flag("ftz");
        self.lanewise(form.with_sources(1)?, format, |this, x| this.math(function, flush, x))
    }

    fn math(&mut self, function: MathFn, flush: bool, args: &[Value]) -> Value {
        let args: Vec<_> = args.iter().map(|&arg| self.flush_if(flush, arg)).collect();
        let result = self.ir.value(Op::Math(function), &args, self.ir.ty(args[0]));
        self.flush_if(flush, result)
    }

    /// `.ftz`, for an operation that has no mode of its own.
    pub(super) fn flush_if(&mut self, flush: bool, value: Value) -> Value {
        let ty: Type = self.ir.ty(value);
        if !flush || !ty.is_float() {
            return value;
        }
        let one = self.float_const(ty, 1.0);
        self.float_op(FloatOp::Mul, FloatMode { flush, ..FloatMode::default() }, &[value, one])
    }

    pub(super) fn limit(&mut self, mut value: Value, limits: Limits) -> Value {
        let ty = self.ir.ty(value);
        if limits.saturate {
            for (op, bound) in [(FloatOp::Max, 0.0), (FloatOp::Min, 1.0)] {
                let bound = self.float_const(ty, bound);
                value = self.float_op(op, FloatMode::default(), &[value, bound]);
            }
        }
        if limits.relu {
            let zero = self.same(value, 0);
            let negative = self.relate(Less | Equal, value, zero);
            value = self.ir.select(negative, zero, value);
        }
        value
    }
}
