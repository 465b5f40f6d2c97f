//! Integers whose width no scalar has, such as a bit-field's `i24` or `__int128`. They are held
//! in `i64` limbs, lowest first, with their spare bits zero.

use warpvet_ir::BinaryOp::{self, Add, And, Div, Mul, MulHigh, Or, Rem, Shl, Shr, Sub, Xor};
use warpvet_ir::Sign::{self, Signed, Unsigned};
use warpvet_ir::{CastOp, Comparison, Def, Edge, Kind};

use super::*;

fn width(ty: &TyData) -> Option<u32> {
    match ty.kind {
        TyKind::Int(bits) => Some(bits),
        _ => None,
    }
}

impl Lifter<'_> {
    pub(super) fn odd_arithmetic(
        &mut self,
        instr: &Instr,
        tys: &[&Ty],
        args: &[Lifted],
    ) -> Option<Scalars> {
        let (from, to) = (width(tys.first()?)?, width(&instr.ty)?);
        let sign = match instr.opcode {
            Opcode::Cast(CastOp::Extend(sign))
            | Opcode::Binary(Div(sign) | Rem(sign) | Shr(sign), _)
            | Opcode::Compare { comparison: Comparison::Lt(sign) | Comparison::Le(sign), .. } => {
                sign
            }
            _ => Unsigned,
        };
        let count = from.max(to).div_ceil(64) as usize;
        let args: Vec<Scalars> =
            args.iter().map(|arg| self.limbs(&arg.scalars, from, sign, count)).collect();
        let limbs = match (&instr.opcode, &args[..]) {
            (Opcode::Cast(CastOp::Extend(_) | CastOp::Truncate), [value]) => value.clone(),
            (&Opcode::Compare { comparison, swapped: false }, [a, b])
            | (&Opcode::Compare { comparison, swapped: true }, [b, a]) => {
                return Some(smallvec![self.compare_limbs(comparison, a, b)]);
            }
            (&Opcode::Binary(op, overflow), [a, b]) => {
                // Only arithmetic that widened its operands is known not to overflow.
                let is_safe = from == 128 && self.fits_i64(a) && self.fits_i64(b);
                if overflow == Overflow::Signed && !is_safe {
                    return None;
                }
                self.binary_limbs(op, a, b, from)?
            }
            _ => return None,
        };
        Some(self.narrow_limbs(&limbs, to))
    }

    /// Whether the upper limb is plainly the sign of the lower one.
    fn fits_i64(&self, limbs: &[Value]) -> bool {
        let kernel = &self.b.kernel;
        match (kernel.values[limbs[1]].def, kernel.constant(limbs[0])) {
            (Def::Const(high), Some(low)) => high as i64 == low as i64 >> 63,
            (Def::Result(inst), _) => {
                let inst = &kernel.insts[inst];
                inst.op == Op::Binary(Shr(Signed))
                    && inst.args[0] == limbs[0]
                    && kernel.constant(inst.args[1]) == Some(63)
            }
            _ => false,
        }
    }

    /// An integer of any width, extended to `count` whole limbs.
    pub(super) fn limbs(
        &mut self,
        value: &[Value],
        bits: u32,
        sign: Sign,
        count: usize,
    ) -> Scalars {
        let mut limbs: Scalars =
            value.iter().map(|&limb| self.resize(limb, Type::I64, sign)).collect();
        let top = limbs.len() - 1;
        if sign == Signed && Type::int(bits).is_none() {
            let spare = u64::from(bits.wrapping_neg() % 64);
            let raised = self.binary_const(Shl, limbs[top], spare);
            limbs[top] = self.binary_const(Shr(Signed), raised, spare);
        }
        if limbs.len() < count {
            let fill = self.fill(limbs[top], sign);
            limbs.resize(count, fill);
        }
        limbs
    }

    fn fill(&mut self, top: Value, sign: Sign) -> Value {
        match sign {
            Signed => self.binary_const(Shr(Signed), top, 63),
            Unsigned => self.b.constant(Type::I64, 0),
        }
    }

    /// The low `bits` of some limbs, held as an integer of that width is.
    pub(super) fn narrow_limbs(&mut self, limbs: &[Value], bits: u32) -> Scalars {
        if let Some(ty) = Type::int(bits) {
            return smallvec![self.resize(limbs[0], ty, Unsigned)];
        }
        let top = (bits as usize - 1) / 64;
        let mut kept = Scalars::from(&limbs[..top]);
        kept.push(self.binary_const(And, limbs[top], u64::MAX >> (bits.wrapping_neg() % 64)));
        kept
    }

    pub(super) fn compare_limbs(
        &mut self,
        comparison: Comparison,
        a: &[Value],
        b: &[Value],
    ) -> Value {
        let ([low_a @ .., top_a], [low_b @ .., top_b]) = (a, b) else {
            return self.b.constant(Type::Bool, 0);
        };
        if low_a.is_empty() {
            return self.compare(comparison, *top_a, *top_b);
        }
        let (lower, upper) = match comparison {
            Comparison::Lt(_) => (Comparison::Lt(Unsigned), comparison),
            Comparison::Le(_) => (Comparison::Le(Unsigned), comparison),
            _ => (comparison, comparison),
        };
        let tied = self.compare(Comparison::Eq, *top_a, *top_b);
        let lower = self.compare_limbs(lower, low_a, low_b);
        let upper = self.compare(upper, *top_a, *top_b);
        self.b.select(tied, lower, upper)
    }

    fn binary_limbs(
        &mut self,
        op: BinaryOp,
        a: &[Value],
        b: &[Value],
        bits: u32,
    ) -> Option<Scalars> {
        Some(match (op, a, b) {
            (And | Or | Xor, ..) | (Add | Sub | Mul, [_], _) => {
                a.iter().zip(b).map(|(&a, &b)| self.binary(op, a, b)).collect()
            }
            (Div(Unsigned) | Rem(Unsigned), &[a], &[b]) => {
                smallvec![self.b.checked(op, a, b, Kind::DivByZero.into())]
            }
            (Div(Unsigned) | Rem(Unsigned), &[a0, a1], &[b0, b1]) => {
                let (quotient, remainder) = self.long_division([a0, a1], [b0, b1]);
                if op == Div(Unsigned) { quotient } else { remainder }
            }
            (Shl | Shr(_), ..) => self.shift_by(op, a, b, bits),
            (Add | Sub, &[a0, a1], &[b0, b1]) => self.add_limbs(op, [a0, a1], [b0, b1]),
            (Mul, &[a0, a1], &[b0, b1]) => {
                let mut high = self.binary(MulHigh(Unsigned), a0, b0);
                for (x, y) in [(a0, b1), (a1, b0)] {
                    let cross = self.binary(Mul, x, y);
                    high = self.binary(Add, high, cross);
                }
                smallvec![self.binary(Mul, a0, b0), high]
            }
            _ => return None,
        })
    }

    /// Divides 128 bits by 128, in a loop that finds one bit of the quotient each time.
    fn long_division(&mut self, dividend: [Value; 2], divisor: [Value; 2]) -> (Scalars, Scalars) {
        let [zero, one, steps] = [0, 1, 128].map(|bits| self.b.constant(Type::I64, bits));
        let is_narrow = self.b.kernel.constant(divisor[1]) == Some(0);
        let any_bit = if is_narrow { divisor[0] } else { self.binary(Or, divisor[0], divisor[1]) };
        self.b.checked(Div(Unsigned), one, any_bit, Kind::DivByZero.into());

        let (body, done) = (self.b.new_block(), self.b.new_block());
        self.b.jump(Edge { block: body, args: [&dividend[..], &[zero, zero, steps]].concat() });
        self.b.block = body;
        let [low, high, rest_low, rest_high, left] =
            [(); 5].map(|()| self.b.block_param(body, Type::I64));
        // The dividend moves up into the remainder as the quotient moves in below it.
        let moved = self.shift_limbs(Shl, &[low, high, rest_low, rest_high, zero], 1);
        let fits = self.compare_limbs(
            Comparison::Le(Unsigned),
            &[divisor[0], divisor[1], zero],
            &moved[2..],
        );
        let reduced = self.add_limbs(Sub, [moved[2], moved[3]], divisor);
        let [rest_low, rest_high] = [0, 1].map(|i| self.b.select(fits, reduced[i], moved[2 + i]));
        let digit = self.resize(fits, Type::I64, Unsigned);
        let (low, left) = (self.binary(Or, moved[0], digit), self.binary(Sub, left, one));
        let goes_on = self.compare(Comparison::Ne, left, zero);
        let again = Edge { block: body, args: vec![low, moved[1], rest_low, rest_high, left] };
        self.b.branch(goes_on, again, done);
        self.b.block = done;

        // This changes no value, but shows the prover that the remainder is below the divisor.
        let remainder = if is_narrow {
            let greatest = self.binary(Sub, divisor[0], one);
            smallvec![self.binary(BinaryOp::Min(Unsigned), rest_low, greatest), zero]
        } else {
            smallvec![rest_low, rest_high]
        };
        (smallvec![low, moved[1]], remainder)
    }

    /// `Add` or `Sub`.
    fn add_limbs(&mut self, op: BinaryOp, [a0, a1]: [Value; 2], [b0, b1]: [Value; 2]) -> Scalars {
        let low = self.binary(op, a0, b0);
        let (smaller, larger) = if op == Add { (low, a0) } else { (a0, b0) };
        let carry = self.compare(Comparison::Lt(Unsigned), smaller, larger);
        let carry = self.resize(carry, Type::I64, Unsigned);
        let high = self.binary(op, a1, b1);
        smallvec![low, self.binary(op, high, carry)]
    }

    /// Shifts an integer of `bits` bits by each power of two that `count` holds.
    fn shift_by(&mut self, op: BinaryOp, limbs: &[Value], count: &[Value], bits: u32) -> Scalars {
        let [zero, one, width] = [0, 1, bits.into()].map(|bits| self.b.constant(Type::I64, bits));
        let width = self.limbs(&[width], 64, Unsigned, count.len());
        let is_inside = self.compare_limbs(Comparison::Lt(Unsigned), count, &width);
        if let (Some(1), Some(count)) =
            (self.b.kernel.constant(is_inside), self.b.kernel.constant(count[0]))
        {
            return self.shift_limbs(op, limbs, count);
        }
        // A shift of one limb carries the check.
        let beyond = self.b.constant(Type::I64, bits.max(64).into());
        let checked_count = self.b.select(is_inside, zero, beyond);
        self.b.checked(
            Shl,
            one,
            checked_count,
            Kinds::only(Kind::ShiftRange) - self.b.kernel.inexpressible,
        );
        let mut shifted = Scalars::from(limbs);
        for step in (0..bits.next_power_of_two().ilog2()).map(|power| 1 << power) {
            let digit = self.binary_const(And, count[0], step);
            let moves = self.compare(Comparison::Ne, digit, zero);
            let moved = self.shift_limbs(op, &shifted, step);
            shifted = self.select(&[moves.into(), moved.into(), shifted.into()]).scalars;
        }
        shifted
    }

    fn shift_limbs(&mut self, op: BinaryOp, limbs: &[Value], count: u64) -> Scalars {
        let zero = self.b.constant(Type::I64, 0);
        let (right, above) = match op {
            Shr(sign) => (count as i64, self.fill(limbs[limbs.len() - 1], sign)),
            _ => (-(count as i64), zero),
        };
        let limb =
            |index: i64| usize::try_from(index).map_or(zero, |i| *limbs.get(i).unwrap_or(&above));
        let (whole, part) = (right.div_euclid(64), right.rem_euclid(64) as u64);
        (0..limbs.len() as i64)
            .map(|index| {
                let low = self.binary_const(Shr(Unsigned), limb(index + whole), part);
                if part == 0 {
                    return low;
                }
                let high = self.binary_const(Shl, limb(index + whole + 1), 64 - part);
                self.binary(Or, low, high)
            })
            .collect()
    }
}
