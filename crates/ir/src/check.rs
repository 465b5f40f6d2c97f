//! The kinds of fault, and the identity of a check.

use std::ops::RangeInclusive;

use enumset::{EnumSet, EnumSetType};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

use crate::{FileId, Inst, Loc, Sources};

/// A kind of fault. Each variant says which operations can carry it.
#[derive(
    EnumSetType,
    Debug,
    Hash,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    IntoStaticStr,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "kebab-case")]
#[enumset(repr = "u32")]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A memory access leaves the object that its pointer came from; a `Subscript` is too large.
    OutOfBounds,
    /// A memory access's address is no multiple of its alignment.
    Misaligned,
    /// A `Load`, `Atomic`, `Copy` or `Read` reads what nothing wrote, and the value reaches a
    /// branch, an address, an atomic, an assertion or a store to global memory.
    Uninitialized,
    /// A memory access conflicts with another thread's, and nothing orders them.
    DataRace,
    /// Threads of a block do not all reach the same `Barrier`.
    BarrierDivergence,
    /// In a run, every live thread waits for something that cannot come.
    Deadlock,
    /// A warp operation names a live lane that does not take part, omits its caller, or gives a
    /// value from an absent lane that is then used as under `Uninitialized`.
    WarpMask,
    /// The exact signed result of `Add`, `Sub`, `Mul`, or the quotient of a signed `Div` or `Rem`,
    /// does not fit.
    IntOverflow,
    /// The divisor of `Div` or `Rem` is zero.
    DivByZero,
    /// A shift's count, read as unsigned, is not below the width.
    ShiftRange,
    /// The rounded operand of a `FloatToInt` cast is NaN or does not fit.
    Conversion,
    /// A float operation makes NaN from operands that are not NaN.
    FpInvalid,
    /// A float operation makes infinity from finite operands, by size.
    FpOverflow,
    /// A float operation makes infinity from finite operands, at a pole.
    FpDivByZero,
    /// The condition of an `Assert`, or an asserted `Clause`, is false.
    Assertion,
    /// An invariant or `ensures` `Clause` is false.
    Postcondition,
    /// A launch breaks the kernel's contract. It belongs to no instruction.
    Precondition,
    /// The device forbids the launch. It belongs to no instruction.
    InvalidLaunch,
    /// A pointer is used in a space that it is not in, such as a host pointer on the device.
    AddressSpace,
    /// Memory is used after it was freed, or freed while work may still use it.
    UseAfterFree,
    /// What is freed is not the start of a live allocation.
    InvalidFree,
    /// Two kernels, copies or host accesses conflict, and no queue, event or wait orders them.
    MissingSync,
    /// The host reads memory that a live SYCL buffer owns, and that the device has written.
    StaleRead,
    /// Work on the device fails, and the program never collects the error.
    IgnoredError,
    /// As `DataRace`, for two stores of one value.
    SameValueRace,
    /// A thread has exited while others of its block reach a `Barrier`.
    ExitBeforeBarrier,
    /// The exact unsigned result of `Add`, `Sub` or `Mul` does not fit.
    UnsignedWrap,
    /// A float operation gives zero, and its exact result is not zero.
    FpUnderflow,
    /// A float operation makes a subnormal number from operands that are not subnormal.
    FpSubnormal,
    /// A float operation makes -0 from operands that are not -0.
    FpNegativeZero,
    /// An allocation is never freed.
    Leak,
}

pub type Kinds = EnumSet<Kind>;

impl Kind {
    /// The kinds that are checked unless the user says otherwise.
    pub fn defaults() -> Kinds {
        !(Kind::SameValueRace
            | Kind::ExitBeforeBarrier
            | Kind::UnsignedWrap
            | Kind::tiny()
            | Kind::Leak)
    }

    /// The kinds that only a program's host side can show. They belong to no instruction.
    pub fn host() -> Kinds {
        let lifetime = Kind::UseAfterFree | Kind::InvalidFree | Kind::Leak;
        lifetime | Kind::AddressSpace | Kind::MissingSync | Kind::StaleRead | Kind::IgnoredError
    }

    /// The kinds that [`float_faults`](crate::eval::float_faults) decides.
    ///
    /// An engine checks them wherever their instruction runs, and needs to know no exemption:
    /// [`normalize`](crate::transform::normalize) has applied those.
    pub fn floats() -> Kinds {
        Kind::Conversion | Kind::nonfinite() | Kind::tiny()
    }

    /// The ways to make NaN or infinity.
    pub fn nonfinite() -> Kinds {
        Kind::FpInvalid | Kind::FpOverflow | Kind::FpDivByZero
    }

    /// The float faults whose result is zero or close to it.
    pub fn tiny() -> Kinds {
        Kind::FpUnderflow | Kind::FpSubnormal | Kind::FpNegativeZero
    }
}

/// One way in which one instruction could go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Check {
    pub inst: Inst,
    pub kind: Kind,
}

/// The user's reason to accept a kind of fault in instructions whose inlining chain touches
/// `lines` of `file`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiver {
    pub kind: Kind,
    pub file: FileId,
    pub lines: RangeInclusive<u32>,
    pub reason: String,
}

impl Waiver {
    pub fn covers(&self, sources: &Sources, loc: Loc) -> bool {
        let mut frames = sources.chain(loc).map(|frame| &sources.locations[frame]);
        frames.any(|frame| frame.file == self.file && self.lines.contains(&frame.line))
    }
}
