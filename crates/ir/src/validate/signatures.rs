//! The types and checks that each operation can have.

use crate::Type::{Bool, I8, I32, I64, Ptr};
use crate::{
    AtomicOp, BackgroundOp, BinaryOp, CastOp, ClauseRole, Kind, Kinds, MbarrierOp, Op, Sign, Type,
    WarpOp,
};

pub(super) fn admits(op: &Op, args: &[Type], results: &[Type]) -> bool {
    let is_number = |ty: Type| ty.is_int() && ty != Bool;
    let floats =
        |arity, ty: Type| ty.is_float() && args.len() == arity && args.iter().all(|&arg| arg == ty);
    let aligned = u64::is_power_of_two;
    match (op, args, results) {
        (Op::Launch(variable), [], [I32]) => variable.axis < 3,
        (Op::Unary(_), &[a], &[r]) => is_number(a) && a == r,
        (&Op::Binary(op), &[a, b], &[r]) => {
            let is_logical = matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor);
            a == b && a == r && (is_number(a) || a == Bool && is_logical)
        }
        (Op::Compare(_), &[a, b], [Bool]) => a == b && !a.is_float(),
        (Op::Select, &[Bool, a, b], &[r]) => a == b && a == r,
        (&Op::Cast(op), &[from], &[to]) => casts(op, from, to),
        (Op::Float(op, _), _, &[r]) => floats(op.arity(), r),
        (Op::FloatCompare(_), &[a, _], [Bool]) => floats(2, a),
        (Op::Math(function), _, &[r]) => floats(function.arity(), r),
        (Op::Load(access), [Ptr], &[ty]) | (Op::Store(access), &[Ptr, ty], []) => {
            ty != Bool && aligned(access.align)
        }
        (&Op::Atomic(op, _), [Ptr, operands @ ..], &[r]) => {
            let takes_type = match op {
                AtomicOp::Swap | AtomicOp::CompareSwap => r != Bool,
                AtomicOp::Add | AtomicOp::Min(_) | AtomicOp::Max(_) => is_number(r) || r.is_float(),
                _ => is_number(r),
            };
            takes_type && operands == &[r, r][usize::from(op != AtomicOp::CompareSwap)..]
        }
        (&Op::Copy { to_align, from_align }, [Ptr, Ptr, I64], []) => {
            aligned(to_align) && aligned(from_align)
        }
        (&Op::Fill { align }, [Ptr, I8, I64], []) => aligned(align),
        (&Op::AsyncCopy { bytes }, [Ptr, Ptr, I64], []) => aligned(bytes),
        (Op::Read(_), [a], [r]) | (Op::Warp(WarpOp::Shuffle), [I32, a, I32], [r]) => a == r,
        (Op::Background(op), args, []) => match op {
            BackgroundOp::Copy(_) => args == [Ptr, Ptr, I64],
            BackgroundOp::Read(_) | BackgroundOp::Write(_) => args == [Ptr, I64],
            BackgroundOp::Commit(_) | BackgroundOp::Wait { .. } => args.is_empty(),
            BackgroundOp::Attach(_) | BackgroundOp::Complete => args == [Ptr, I32],
        },
        (Op::Mbarrier(MbarrierOp::Init), [Ptr, I32], [])
        | (Op::Mbarrier(MbarrierOp::Arrive { .. }), [Ptr, I32, I32, I64], [])
        | (Op::Mbarrier(MbarrierOp::Pass { .. }), [Ptr, I32 | I64], [])
        | (Op::Mbarrier(MbarrierOp::Advance | MbarrierOp::Other), [Ptr], [])
        | (Op::MapShared, [Ptr, I32], [Ptr])
        | (Op::BoxBytes, [I64], [I32])
        | (Op::ClusterArrive { .. } | Op::ClusterWait, [], [])
        | (Op::Offset, [Ptr, I64], [Ptr])
        | (Op::InSpace(_), [Ptr], [Bool])
        | (Op::AsyncCommit | Op::AsyncWait { .. } | Op::Forget(_) | Op::Fence(_), [], [])
        | (Op::Unset, [], [_])
        | (Op::Arbitrary(_) | Op::Opaque(_) | Op::Unknown(_) | Op::Host(_), _, _)
        | (Op::Barrier { .. } | Op::GridBarrier, [], [])
        | (Op::Barrier { .. }, [Bool], [I32])
        | (Op::NamedBarrier { .. }, [I32, I32], [])
        | (Op::Warp(WarpOp::Sync), [I32], [])
        | (Op::Warp(WarpOp::Ballot), [I32, Bool], [I32])
        | (Op::Warp(WarpOp::Match), [I32, _], [I32])
        | (Op::Warp(WarpOp::Reduce(_)), [I32, I32], [I32])
        | (Op::ActiveMask, [], [I32])
        | (Op::Assert(_) | Op::Assume, [Bool], [])
        | (Op::Subscript { .. }, [I64] | [I64, I32, I32], [])
        | (Op::Clause(..), _, []) => true,
        _ => false,
    }
}

fn casts(op: CastOp, from: Type, to: Type) -> bool {
    match op {
        CastOp::Extend(_) => from.is_int() && to.is_int() && from < to,
        CastOp::Truncate => from.is_int() && to.is_int() && from > to,
        CastOp::Bits => from.bits() == to.bits(),
        CastOp::FloatToInt(..) => from.is_float() && to.is_int(),
        CastOp::IntToFloat(..) => from.is_int() && to.is_float(),
        CastOp::FloatToFloat { .. } => from.is_float() && to.is_float(),
        CastOp::ToSharedAddress => (from, to) == (Ptr, I32),
        CastOp::FromSharedAddress => (from, to) == (I32, Ptr),
    }
}

pub(super) fn possible_checks(op: &Op) -> Kinds {
    use Kind::*;
    let access = OutOfBounds | Misaligned | DataRace | SameValueRace;
    match op {
        Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) => IntOverflow | UnsignedWrap,
        Op::Binary(BinaryOp::Div(Sign::Signed) | BinaryOp::Rem(Sign::Signed)) => {
            DivByZero | IntOverflow
        }
        Op::Binary(BinaryOp::Div(_) | BinaryOp::Rem(_)) => DivByZero.into(),
        Op::Binary(BinaryOp::Shl | BinaryOp::Shr(_)) => ShiftRange.into(),
        Op::Cast(CastOp::FloatToInt(..)) => Conversion.into(),
        Op::Float(..)
        | Op::Math(_)
        | Op::Cast(CastOp::IntToFloat(..) | CastOp::FloatToFloat { .. }) => {
            Kind::nonfinite() | Kind::tiny()
        }
        Op::Atomic(..) => access | Uninitialized | Kind::nonfinite() | Kind::tiny(),
        Op::Store(_) | Op::Fill { .. } | Op::Background(BackgroundOp::Write(_)) => access,
        Op::Load(_)
        | Op::Copy { .. }
        | Op::AsyncCopy { .. }
        | Op::Background(BackgroundOp::Copy(_) | BackgroundOp::Read(_)) => access | Uninitialized,
        Op::Read(_) => Uninitialized.into(),
        Op::Unknown(_) => Kinds::all(),
        Op::Barrier { .. } | Op::NamedBarrier { .. } | Op::GridBarrier | Op::ClusterWait => {
            BarrierDivergence | ExitBeforeBarrier | Deadlock
        }
        Op::Warp(_) => WarpMask | Deadlock,
        Op::Assert(_) => Assertion | AddressSpace,
        Op::Clause(ClauseRole::Assert, _) => Assertion.into(),
        Op::Clause(ClauseRole::Invariant | ClauseRole::Ensures, _) => Postcondition.into(),
        Op::Subscript { .. } | Op::MapShared => OutOfBounds.into(),
        _ => Kinds::empty(),
    }
}
