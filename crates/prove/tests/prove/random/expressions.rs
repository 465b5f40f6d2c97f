//! Random numbers and conditions.

use warpvet_ir::BinaryOp::*;
use warpvet_ir::Sign::{Signed, Unsigned};
use warpvet_ir::math::MathFn;
use warpvet_ir::spec::{Bool, Clause, Int, Relation};
use warpvet_ir::*;

use super::program::Writer;

impl Writer {
    pub fn int(&mut self, value: i64) -> Value {
        self.b.constant(Type::I32, value as u64)
    }

    pub fn one_of(&mut self, values: &[i64]) -> Value {
        let value = self.pick(values);
        self.int(value)
    }

    pub fn with(&mut self, op: BinaryOp, value: Value, constants: &[i64]) -> Value {
        let constant = self.pick(constants);
        let constant = self.b.constant(self.b.ty(value), constant as u64);
        self.apply(op, value, constant)
    }

    /// The operation, with or without the checks that a language might give it.
    pub fn apply(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let checks = match op {
            _ if self.rng.u8(..8) >= self.checking => Kinds::empty(),
            Add | Sub | Mul if self.rarely(4) => Kind::UnsignedWrap.into(),
            Add | Sub | Mul => Kind::IntOverflow.into(),
            Div(Signed) | Rem(Signed) => Kind::DivByZero | Kind::IntOverflow,
            Div(_) | Rem(_) => Kind::DivByZero.into(),
            Shl | Shr(_) => Kind::ShiftRange.into(),
            _ => Kinds::empty(),
        };
        self.b.checked(op, a, b, checks)
    }

    pub fn sign(&mut self) -> Sign {
        self.pick(&[Signed, Signed, Unsigned])
    }

    pub fn get(&mut self, address: Value, ty: Type) -> Value {
        self.b.value(Op::Load(Access::plain(ty.bytes())), &[address], ty)
    }

    pub fn set(&mut self, address: Value, value: Value) {
        self.b.effect(Op::Store(Access::plain(self.b.ty(value).bytes())), &[address, value]);
    }

    fn any_variable(&mut self) -> Value {
        let at = self.pick(&[0, 0, 1, 2]);
        self.variables[at]
    }

    pub fn variable(&mut self) -> Value {
        let variable = self.any_variable();
        self.get(variable, Type::I32)
    }

    fn recent(&mut self, values: Vec<Value>) -> Value {
        let age = self.rng.usize(..values.len()).min(self.rng.usize(..values.len()));
        values[values.len() - 1 - age]
    }

    /// A constant or a value in scope.
    pub fn operand(&mut self) -> Value {
        match self.rng.u8(..12) {
            0 | 1 => self.one_of(&[0, 1, 1, 2, 3, 4, 5, 7, 8, 16, 31, 32, -1, -2]),
            2 if self.rarely(2) => {
                self.one_of(&[i32::MAX.into(), i32::MIN.into(), 255, 1 << 16, 1 << 30])
            }
            _ if self.rng.u8(..8) < self.uniformity => self.recent(self.uniform.clone()),
            _ => self.recent(self.values.clone()),
        }
    }

    pub fn expression(&mut self, depth: u32) -> Value {
        if depth == 0 || self.rarely(5) {
            return if self.rarely(3) { self.variable() } else { self.operand() };
        }
        let a = self.expression(depth - 1);
        match self.rng.u8(..12) {
            0 => {
                let (condition, other) = (self.condition(depth - 1), self.expression(depth - 1));
                self.b.select(condition, a, other)
            }
            1 => {
                let (condition, sign) = (self.condition(depth - 1), self.sign());
                let flag = self.b.resize(condition, Type::I32, sign);
                let op = self.pick(&[Add, Mul, And, Or]);
                self.apply(op, a, flag)
            }
            2 if self.rarely(2) => {
                use UnaryOp::*;
                let op = self.pick(&[LeadingZeros, TrailingZeros, CountOnes, ReverseBits]);
                self.b.value(Op::Unary(op), &[a], Type::I32)
            }
            3 | 4 => {
                let (ty, sign) =
                    (self.pick(&[Type::I8, Type::I16, Type::I64, Type::I64]), self.sign());
                let other = self.expression(depth - 1);
                let [a, other] = [a, other].map(|value| self.b.resize(value, ty, sign));
                let result = self.combine(a, other);
                let (result, sign) = (self.combine(result, other), self.sign());
                self.b.resize(result, Type::I32, sign)
            }
            _ => {
                let other = self.expression(depth - 1);
                self.combine(a, other)
            }
        }
    }

    /// An operation on `a`, and on `b` or a constant.
    fn combine(&mut self, a: Value, b: Value) -> Value {
        let sign = self.sign();
        let rare = self.pick(&[MulHigh(sign), Min(sign), Max(sign), Or]);
        let op =
            self.pick(&[Add, Add, Sub, Mul, Div(sign), Rem(sign), Shl, Shr(sign), And, Xor, rare]);
        match op {
            _ if self.rarely(3) => self.apply(op, a, b),
            Add | Sub if self.rng.bool() => self.apply(op, a, b),
            Shl | Shr(_) if self.rarely(3) => {
                let count = self.with(And, b, &[3, 7, 31]);
                let value = if self.rng.bool() { a } else { self.b.constant(self.b.ty(a), 1) };
                self.apply(op, value, count)
            }
            Shl | Shr(_) => self.with(op, a, &[1, 1, 2, 3, 5, 7, 28, 31]),
            And | Or | Xor => self.with(op, a, &[1, 3, 4, 6, 7, 31, -1, -2, -8, 0x55, 0xff00]),
            _ => self.with(op, a, &[1, 2, 2, 3, 4, 5, 8, 32, -1, -3, 100, 1 << 16, 0x6000_0001]),
        }
    }

    pub fn condition(&mut self, depth: u32) -> Value {
        if depth > 0 && self.rarely(5) {
            let (a, b, op) =
                (self.condition(depth - 1), self.condition(depth - 1), self.pick(&[And, Or, Xor]));
            return self.b.binary(op, a, b);
        }
        let (a, b, sign) = (self.expression(depth), self.operand(), self.sign());
        let b = if self.rarely(3) { self.one_of(&[0, 0, 1, 2, 16, 32]) } else { b };
        let (less, at_most) = (Comparison::Lt(sign), Comparison::Le(sign));
        let comparison = self.pick(&[less, less, at_most, Comparison::Eq, Comparison::Ne]);
        if self.rarely(3) {
            self.b.compare(comparison, b, a)
        } else {
            self.b.compare(comparison, a, b)
        }
    }

    pub fn define(&mut self) {
        let value = self.expression(3);
        self.values.push(value);
    }

    pub fn assign(&mut self) {
        let variable = self.any_variable();
        let (old, other) = (self.get(variable, Type::I32), self.expression(1));
        let new = match self.rng.u8(..8) {
            0 | 1 => self.with(Add, old, &[1, 1, 2, 4, -1, 1 << 30]),
            2 => self.apply(Add, old, other),
            3 => self.combine(old, other),
            4 => self.variable(),
            5 => {
                let next = self.with(Add, old, &[1]);
                self.with(Rem(Signed), next, &[2, 3, 4])
            }
            _ => other,
        };
        self.set(variable, new);
    }

    /// An assertion or an assumption.
    pub fn claim(&mut self) {
        match self.rng.u8(..4) {
            0 => self.clause(ClauseRole::Assume),
            1 => self.clause(ClauseRole::Assert),
            choice => {
                let op = if choice == 2 { Op::Assume } else { Op::Assert("a claim".into()) };
                let condition = self.condition(1);
                self.b.effect(op, &[condition]);
            }
        }
    }

    pub fn clause(&mut self, role: ClauseRole) {
        let args = [if self.rng.bool() { self.variable() } else { self.operand() }, self.operand()];
        let relation = self.pick(&[Relation::Le, Relation::Ge, Relation::Ne]);
        let [a, b] = [0, 1].map(|arg| Int::Arg(arg, self.sign()));
        let condition = Bool::Compare(relation, a, b);
        let clause = Clause { text: "a clause".into(), loc: self.b.loc, condition };
        let clause = self.b.kernel.clauses.push(clause);
        self.b.effect(Op::Clause(role, clause), &args);
    }

    fn float_operand(&mut self) -> Value {
        if !self.rarely(4) {
            return self.recent(self.floats.clone());
        }
        let value = self.pick(&[0.0, 1.0, -1.0, 0.5, 2.0, 1e-5, 1e20, 88.0]);
        self.b.constant(Type::F32, eval::from_f64(Type::F32, value))
    }

    pub fn float(&mut self) {
        use FloatOp as F;
        let args = [self.float_operand(), self.float_operand(), self.float_operand()];
        let result = match self.rng.u8(..12) {
            0 => {
                let cast = CastOp::FloatToInt(self.sign(), Rounding::TowardZero);
                let number = self.b.cast(cast, args[0], Type::I32);
                return self.values.push(number);
            }
            1 => {
                let (number, sign) = (self.expression(1), self.sign());
                self.b.cast(CastOp::IntToFloat(sign, Rounding::NearestEven), number, Type::F32)
            }
            2 | 3 => {
                let relations = FloatRelations::all().iter().filter(|_| self.rng.bool()).collect();
                let test = self.b.value(Op::FloatCompare(relations), &args[..2], Type::Bool);
                if self.depth < 3 && self.rng.bool() {
                    return self.when(test, Writer::float);
                }
                self.b.select(test, args[0], args[2])
            }
            4 | 5 => {
                let data = self.arrays[7];
                let element = self.element(data.start, self.global, 4);
                let inside = self.b.compare(Comparison::Lt(Signed), self.global, data.length);
                let own =
                    self.b.variable("f", 4, 4, Scalar { ty: Type::F32, sign: Unsigned }.into());
                self.set(own, args[1]);
                self.when(inside, |this| {
                    let old = this.get(element, Type::F32);
                    this.set(own, old);
                    this.set(element, args[0]);
                });
                self.get(own, Type::F32)
            }
            6 => {
                let function = self.pick(&[MathFn::Exp, MathFn::Log, MathFn::Acos, MathFn::Tanh]);
                self.b.value(Op::Math(function), &args[..1], Type::F32)
            }
            _ => {
                let rare = self.pick(&[F::Neg, F::Abs, F::Min, F::Max, F::Fma, F::Round]);
                let op = self.pick(&[F::Add, F::Sub, F::Mul, F::Div, F::Sqrt, rare, rare]);
                self.b.value(Op::Float(op, FloatMode::default()), &args[..op.arity()], Type::F32)
            }
        };
        self.floats.push(result);
    }
}
