//! Arithmetic, comparisons and casts, lane by lane. Operations on constants that cannot fault
//! are folded at once, so that dead branches need not be lifted.

use warpvet_ir::{BinaryOp, CastOp, Comparison, FloatMode, Kind, Sign, eval, math::MathFn};

use super::*;

impl Lifter<'_> {
    pub(super) fn arithmetic(&mut self, instr: &Instr, args: &[Lifted]) -> Option<Scalars> {
        let ty = instr.ty.lane().scalar()?;
        (0..args.first()?.scalars.len())
            .map(|lane| {
                let operands: Scalars = args.iter().map(|arg| arg.scalars[lane]).collect();
                self.scalar_arithmetic(&instr.opcode, &operands, ty)
            })
            .collect()
    }

    fn scalar_arithmetic(&mut self, opcode: &Opcode, args: &[Value], ty: Type) -> Option<Value> {
        Some(match (opcode, args) {
            (&Opcode::Binary(op, _), &[a, b]) if ty == Type::Bool => match op {
                BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor => self.binary(BinaryOp::Xor, a, b),
                BinaryOp::Mul | BinaryOp::And => self.binary(BinaryOp::And, a, b),
                BinaryOp::Or => self.binary(op, a, b),
                _ => return None,
            },
            (&Opcode::Binary(op, overflow), &[a, b]) => {
                self.checked(op, a, b, self.checks(op, overflow) - self.b.kernel.inexpressible)
            }
            // A count that truncation would bring into range must stay out of it.
            (Opcode::NarrowCount, &[count]) if self.module.language != Language::OpenCl => {
                let most = self.b.constant(self.b.ty(count), ty.mask());
                let count = self.binary(BinaryOp::Min(Sign::Unsigned), count, most);
                self.resize(count, ty, Sign::Unsigned)
            }
            (Opcode::NarrowCount, &[count]) => self.resize(count, ty, Sign::Unsigned),
            (&Opcode::Float { op, loose }, _) => {
                self.b.value(Op::Float(op, FloatMode { loose, ..FloatMode::default() }), args, ty)
            }
            (Opcode::FloatRemainder, _) => self.b.value(Op::Math(MathFn::Fmod), args, ty),
            (&Opcode::Compare { comparison, swapped: false }, &[a, b])
            | (&Opcode::Compare { comparison, swapped: true }, &[b, a]) => {
                self.compare(comparison, a, b)
            }
            (&Opcode::FloatCompare(relations), _) => {
                self.b.value(Op::FloatCompare(relations), args, Type::Bool)
            }
            (&Opcode::Cast(CastOp::Extend(sign)), &[value]) => self.resize(value, ty, sign),
            (Opcode::Cast(CastOp::Truncate), &[value]) => self.resize(value, ty, Sign::Unsigned),
            (&Opcode::Cast(op), &[value]) => self.b.checked_cast(op, value, ty),
            (Opcode::PointerToInt, &[pointer]) => {
                let address = self.b.reinterpret(pointer, Type::I64);
                self.resize(address, ty, Sign::Unsigned)
            }
            (Opcode::IntToPointer, &[address]) => {
                let address = self.resize(address, Type::I64, Sign::Unsigned);
                self.b.reinterpret(address, Type::Ptr)
            }
            _ => return None,
        })
    }

    /// Converts between a shared pointer and its address, which in CUDA counts from the start of
    /// the block's shared memory.
    pub(super) fn shared_window(&mut self, value: Value, to: &TyData) -> Option<Value> {
        Some(match to.scalar()? {
            Type::Ptr => {
                let address = self.resize(value, Type::I32, Sign::Unsigned);
                self.b.cast(CastOp::FromSharedAddress, address, Type::Ptr)
            }
            int => {
                let address = self.b.cast(CastOp::ToSharedAddress, value, Type::I32);
                self.resize(address, int, Sign::Unsigned)
            }
        })
    }

    fn checks(&self, op: BinaryOp, overflow: Overflow) -> Kinds {
        match (op, overflow) {
            (BinaryOp::Div(Sign::Signed) | BinaryOp::Rem(Sign::Signed), _) => {
                Kind::DivByZero | Kind::IntOverflow
            }
            (BinaryOp::Div(_) | BinaryOp::Rem(_), _) => Kind::DivByZero.into(),
            // OpenCL defines every count, and clang has masked it.
            (BinaryOp::Shl | BinaryOp::Shr(_), _) if self.module.language != Language::OpenCl => {
                Kind::ShiftRange.into()
            }
            (_, Overflow::Signed) => Kind::IntOverflow.into(),
            (_, Overflow::Unsigned) => Kind::UnsignedWrap.into(),
            (_, Overflow::Wraps) => Kinds::empty(),
        }
    }

    /// Stands in for a faulty operation on constants, whose operands clang has dropped.
    pub(super) fn folded_fault(&mut self, kind: Kind) {
        let (op, operand) = match kind {
            Kind::DivByZero => (BinaryOp::Div(Sign::Signed), 0),
            _ => (BinaryOp::Shl, 32),
        };
        let [a, b] = [1, operand].map(|bits| self.b.constant(Type::I32, bits));
        self.b.checked(op, a, b, kind.into());
    }

    fn constants(&self, a: Value, b: Value) -> Option<(Type, u64, u64)> {
        Some((self.b.ty(a), self.b.kernel.constant(a)?, self.b.kernel.constant(b)?))
    }

    fn checked(&mut self, op: BinaryOp, a: Value, b: Value, checks: Kinds) -> Value {
        match self.constants(a, b) {
            Some((ty, a, b)) if eval::binary_faults(op, ty, a, b).is_disjoint(checks) => {
                self.b.constant(ty, eval::binary(op, ty, a, b))
            }
            _ => self.b.checked(op, a, b, checks),
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.checked(op, a, b, Kinds::empty())
    }

    pub(super) fn binary_const(&mut self, op: BinaryOp, a: Value, bits: u64) -> Value {
        let is_identity = match op {
            BinaryOp::Mul => bits == 1,
            BinaryOp::And => bits == self.b.ty(a).mask(),
            _ => bits == 0 && matches!(op, BinaryOp::Shl | BinaryOp::Shr(_)),
        };
        let b = self.b.constant(self.b.ty(a), bits);
        if is_identity { a } else { self.binary(op, a, b) }
    }

    pub(super) fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Value {
        match self.constants(a, b) {
            Some((ty, a, b)) => {
                self.b.constant(Type::Bool, eval::compare(comparison, ty, a, b).into())
            }
            None => self.b.compare(comparison, a, b),
        }
    }

    pub(super) fn resize(&mut self, value: Value, to: Type, sign: Sign) -> Value {
        match self.b.kernel.constant(value) {
            Some(bits) => self.b.constant(to, self.b.ty(value).interpret(bits, sign) as u64),
            None => self.b.resize(value, to, sign),
        }
    }

    /// Has one condition, or one for each lane.
    pub(super) fn select(&mut self, args: &[Lifted]) -> Lifted {
        if let [condition] = args[0].scalars[..]
            && let Some(taken) = self.b.kernel.constant(condition)
        {
            return args[if taken == 0 { 2 } else { 1 }].clone();
        }
        let limbs = (args[1].scalars.len() / args[0].scalars.len()).max(1);
        let conditions = args[0].scalars.iter().flat_map(|c| std::iter::repeat_n(*c, limbs));
        let pairs = args[1].scalars.iter().zip(&args[2].scalars);
        let lanes =
            conditions.zip(pairs).map(|(condition, (&a, &b))| self.b.select(condition, a, b));
        lanes.collect::<Scalars>().into()
    }
}
