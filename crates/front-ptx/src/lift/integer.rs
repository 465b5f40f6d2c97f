//! Integer arithmetic.

use warpvet_ir::BinaryOp::{Add, Div, Max, Min, Mul, MulHigh, Or, Rem, Shr, Sub};
use warpvet_ir::{Comparison, Kind, Kinds, Scalar, Sign, Type, Value};

use super::{Form, Lifted, Lifter, Refusal, require};
use crate::syntax::Operand;

impl Lifter<'_, '_> {
    pub(super) fn integer(&mut self, form: &mut Form) -> Lifted {
        if form.flag("cc") {
            return self.with_carry(form, false, true);
        }
        if matches!(form.opcode, "mul" | "mad") {
            return self.multiply(form);
        }
        let format = form.format()?;
        require(format.ty != Type::Bool)?;
        let (op, checks) = match form.opcode {
            "abs" => {
                return self.lanewise(form.with_sources(1)?, format, |this, x| this.absolute(x[0]));
            }
            "neg" => {
                let negate = |this: &mut Self, x: &[Value]| this.subtract_from(0, x[0]);
                return self.lanewise(form.with_sources(1)?, format, negate);
            }
            "add" => (Add, Kinds::empty()),
            "sub" => (Sub, Kinds::empty()),
            "min" => (Min(format.sign), Kinds::empty()),
            "max" => (Max(format.sign), Kinds::empty()),
            "div" => (Div(format.sign), Kind::DivByZero.into()),
            _ => (Rem(format.sign), Kind::DivByZero.into()),
        };
        let is_s32 = format.scalar() == Scalar { ty: Type::I32, sign: Sign::Signed };
        let saturate = matches!(op, Add | Sub) && is_s32 && form.flag("sat");
        let relu = matches!(op, Min(_) | Max(_)) && form.flag("relu");
        self.lanewise(form.with_sources(2)?, format, |this, x| {
            if saturate {
                return this.saturating(op, x[0], x[1]);
            }
            let result = this.ir.checked(op, x[0], x[1], checks);
            if relu { this.ir.binary_const(Max(Sign::Signed), result, 0) } else { result }
        })
    }

    fn multiply(&mut self, form: &mut Form) -> Lifted {
        let scalar = form.integer()?;
        let (destination, sources) = form.with_sources(2 + usize::from(form.opcode == "mad"))?;
        let product = self.product(form, scalar, sources)?;
        self.accumulate(form, destination, product, sources.get(2))
    }

    /// The `.lo`, `.hi` or `.wide` product of the first two sources.
    fn product(&mut self, form: &mut Form, scalar: Scalar, sources: &[Operand]) -> Lifted<Value> {
        let [a, b] = self.read_each([&sources[0], &sources[1]], scalar.ty)?;
        Ok(match form.word(&["lo", "hi", "wide"])? {
            "lo" => self.ir.binary(Mul, a, b),
            "hi" => self.ir.binary(MulHigh(scalar.sign), a, b),
            _ => {
                let wide = Type::int(2 * scalar.ty.bits()).ok_or(Refusal::Unsupported)?;
                let [a, b] = [a, b].map(|value| self.ir.resize(value, wide, scalar.sign));
                self.ir.binary(Mul, a, b)
            }
        })
    }

    fn accumulate(
        &mut self,
        form: &mut Form,
        destination: &Operand,
        product: Value,
        addend: Option<&Operand>,
    ) -> Lifted {
        let Some(addend) = addend else { return self.write(destination, product) };
        let ty = self.ir.ty(product);
        let addend = self.read(addend, ty)?;
        let sum = match ty == Type::I32 && form.flag("sat") {
            true => self.saturating(Add, product, addend),
            false => self.ir.binary(Add, product, addend),
        };
        self.write(destination, sum)
    }

    pub(super) fn multiply_24(&mut self, form: &mut Form) -> Lifted {
        let sign = form.word_sign()?;
        let (destination, sources) = form.with_sources(2 + usize::from(form.opcode == "mad24"))?;
        let factors = self.read_each([&sources[0], &sources[1]], Type::I32)?;
        let [a, b] = factors.map(|value| self.fixed_field(value, 0, 24, sign));
        let product = if form.one_of(&[("lo", true), ("hi", false)])? {
            self.ir.binary(Mul, a, b)
        } else {
            let [a, b] = [a, b].map(|value| self.ir.resize(value, Type::I64, sign));
            let product = self.ir.binary(Mul, a, b);
            let high = self.ir.binary_const(Shr(sign), product, 16);
            self.ir.resize(high, Type::I32, sign)
        };
        self.accumulate(form, destination, product, sources.get(2))
    }

    pub(super) fn carry_chain(&mut self, form: &mut Form) -> Lifted {
        let carry_out = form.flag("cc");
        self.with_carry(form, true, carry_out)
    }

    fn with_carry(&mut self, form: &mut Form, carry_in: bool, carry_out: bool) -> Lifted {
        let scalar = form.integer()?;
        let (op, count) = match form.opcode {
            "add" | "addc" => (Add, 2),
            "sub" | "subc" => (Sub, 2),
            "mad" | "madc" => (Add, 3),
            _ => return Err(Refusal::Unsupported),
        };
        let (destination, sources) = form.with_sources(count)?;
        let mut result = match count {
            3 => self.product(form, scalar, sources)?,
            _ => self.read(&sources[0], scalar.ty)?,
        };
        require(self.ir.ty(result) == scalar.ty)?;
        let flag = self.carry();
        let mut terms = vec![self.read(&sources[count - 1], scalar.ty)?];
        if carry_in {
            let carry = self.load(flag.place, flag.ty);
            terms.push(self.ir.resize(carry, scalar.ty, Sign::Unsigned));
        }
        let mut carried = self.ir.constant(Type::Bool, 0);
        for term in terms {
            let next = self.ir.binary(op, result, term);
            let lower = if op == Add { next } else { result };
            let wrapped = self.ir.compare(Comparison::Lt(Sign::Unsigned), lower, term);
            carried = self.ir.binary(Or, carried, wrapped);
            result = next;
        }
        if carry_out {
            self.write_register(flag, carried, Sign::Unsigned)?;
        }
        self.write(destination, result)
    }

    pub(super) fn sum_of_difference(&mut self, form: &mut Form) -> Lifted {
        let Scalar { ty, sign } = form.integer()?;
        let [destination, a, b, c] = form.exactly()?;
        let [a, b, c] = self.read_each([a, b, c], ty)?;
        let [high, low] = [Max(sign), Min(sign)].map(|op| self.ir.binary(op, a, b));
        let difference = self.ir.binary(Sub, high, low);
        let sum = self.ir.binary(Add, c, difference);
        self.write(destination, sum)
    }

    pub(super) fn dot_product(&mut self, form: &mut Form) -> Lifted {
        let (count, first_byte) = match form.opcode {
            "dp4a" => (4, 0),
            _ => (2, form.one_of(&[("lo", 0), ("hi", 2)])?),
        };
        let (a_sign, b_sign) = (form.word_sign()?, form.word_sign()?);
        let [destination, a, b, c] = form.exactly()?;
        let [a, b, mut sum] = self.read_each([a, b, c], Type::I32)?;
        for index in 0..count {
            let a = self.fixed_field(a, index * 32 / count, 32 / count, a_sign);
            let b = self.fixed_field(b, (first_byte + index) * 8, 8, b_sign);
            let product = self.ir.binary(Mul, a, b);
            sum = self.ir.binary(Add, sum, product);
        }
        self.write(destination, sum)
    }
}
