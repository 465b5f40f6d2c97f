//! Integer arithmetic.

use super::signed;
use crate::Sign::{Signed, Unsigned};
use crate::spec::IntOp;
use crate::{BinaryOp, Comparison, Kind, Kinds, Type, UnaryOp};

#[inline]
pub fn unary(op: UnaryOp, ty: Type, a: u64) -> u64 {
    let spare = 64 - ty.bits();
    match op {
        UnaryOp::LeadingZeros => (a.leading_zeros() - spare).into(),
        UnaryOp::TrailingZeros => a.trailing_zeros().min(ty.bits()).into(),
        UnaryOp::CountOnes => a.count_ones().into(),
        UnaryOp::ReverseBits => a.reverse_bits() >> spare,
    }
}

#[inline]
pub fn binary(op: BinaryOp, ty: Type, a: u64, b: u64) -> u64 {
    let width = u64::from(ty.bits());
    let less = |sign| compare(Comparison::Lt(sign), ty, a, b);
    let result = match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::MulHigh(sign) => {
            (ty.interpret(a, sign).wrapping_mul(ty.interpret(b, sign)) >> width) as u64
        }
        BinaryOp::Div(_) | BinaryOp::Rem(_) if b == 0 => u64::MAX,
        BinaryOp::Div(Signed) => signed(ty, a).wrapping_div(signed(ty, b)) as u64,
        BinaryOp::Rem(Signed) => signed(ty, a).wrapping_rem(signed(ty, b)) as u64,
        BinaryOp::Div(Unsigned) => a / b,
        BinaryOp::Rem(Unsigned) => a % b,
        BinaryOp::Min(sign) if less(sign) => a,
        BinaryOp::Max(sign) if !less(sign) => a,
        BinaryOp::Min(_) | BinaryOp::Max(_) => b,
        BinaryOp::Shl | BinaryOp::Shr(Unsigned) if b >= width => 0,
        BinaryOp::Shl => a << b,
        BinaryOp::Shr(Unsigned) => a >> b,
        BinaryOp::Shr(Signed) => (signed(ty, a) >> b.min(63)) as u64,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
    };
    result & ty.mask()
}

/// The kinds of check that these operands would fail.
#[inline]
pub fn binary_faults(op: BinaryOp, ty: Type, a: u64, b: u64) -> Kinds {
    let only_if = |fails: bool, kind| if fails { Kinds::only(kind) } else { Kinds::empty() };
    let wraps = |exact: fn(i128, i128) -> i128| {
        let leaves = |sign| {
            let result = exact(ty.interpret(a, sign), ty.interpret(b, sign));
            result != ty.interpret(result as u64, sign)
        };
        only_if(leaves(Signed), Kind::IntOverflow) | only_if(leaves(Unsigned), Kind::UnsignedWrap)
    };
    match op {
        BinaryOp::Add => wraps(i128::wrapping_add),
        BinaryOp::Sub => wraps(i128::wrapping_sub),
        BinaryOp::Mul => wraps(i128::wrapping_mul),
        BinaryOp::Div(sign) | BinaryOp::Rem(sign) => {
            let overflows = sign == Signed && a == super::sign_bit(ty) && b == ty.mask();
            only_if(b == 0, Kind::DivByZero) | only_if(overflows, Kind::IntOverflow)
        }
        BinaryOp::Shl | BinaryOp::Shr(_) => only_if(b >= ty.bits().into(), Kind::ShiftRange),
        _ => Kinds::empty(),
    }
}

#[inline]
pub fn compare(comparison: Comparison, ty: Type, a: u64, b: u64) -> bool {
    match comparison {
        Comparison::Eq => a == b,
        Comparison::Ne => a != b,
        Comparison::Lt(Unsigned) => a < b,
        Comparison::Le(Unsigned) => a <= b,
        Comparison::Lt(Signed) => signed(ty, a) < signed(ty, b),
        Comparison::Le(Signed) => signed(ty, a) <= signed(ty, b),
    }
}

/// A contract's arithmetic. `None` if the value is unspecified, or too large for an `i128`.
pub fn int_op(op: IntOp, a: i128, b: i128) -> Option<i128> {
    let count = || u32::try_from(b).ok().filter(|&count| count < i128::BITS);
    match op {
        IntOp::Add => a.checked_add(b),
        IntOp::Sub => a.checked_sub(b),
        IntOp::Mul => a.checked_mul(b),
        IntOp::Div => a.checked_div(b),
        IntOp::Rem => a.checked_rem(b),
        IntOp::Min => Some(a.min(b)),
        IntOp::Max => Some(a.max(b)),
        IntOp::Shl => count().and_then(|count| Some(a << count).filter(|wide| wide >> count == a)),
        IntOp::Shr => count().map(|count| a >> count),
        IntOp::And => Some(a & b),
        IntOp::Or => Some(a | b),
        IntOp::Xor => Some(a ^ b),
    }
}
