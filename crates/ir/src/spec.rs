//! Contract clauses, with names resolved and types checked.

use cranelift_entity::entity_impl;
use serde::{Deserialize, Serialize};

use crate::math::MathFn;
use crate::{FloatOp, FloatRelations, LaunchVar, Loc, Scalar, Sign, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ClauseId(u32);
entity_impl!(ClauseId, "clause");

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clause {
    /// The expression as the user wrote it, without its keyword.
    pub text: String,
    pub loc: Loc,
    pub condition: Bool,
}

/// A clause that holds when the kernel starts. Its arguments are constants, parameters and
/// objects, and it reads no `ThreadIdx` or `BlockIdx`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requirement {
    pub clause: ClauseId,
    pub args: Vec<Value>,
    pub origin: Origin,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, Serialize, Deserialize,
)]
#[strum(serialize_all = "lowercase")]
pub enum Origin {
    /// A `requires` in the source, on the command line or in the settings.
    Contract,
    /// `--block` or `--grid`, which do not make the contract complete.
    Flag,
    Inferred,
}

/// The position of a value among a clause's arguments.
pub type Arg = usize;

/// A truth value. `And`, `Or`, `Implies` and `If` do not look at an operand that cannot matter.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Bool {
    Const(bool),
    Not(Box<Bool>),
    And(Box<Bool>, Box<Bool>),
    Or(Box<Bool>, Box<Bool>),
    Implies(Box<Bool>, Box<Bool>),
    Compare(Relation, Int, Int),
    /// Both sides have one type.
    FloatCompare(FloatRelations, Float, Float),
    /// Binds the next [`Int::Bound`] to each number of the range.
    Forall(Span, Box<Bool>),
    Exists(Span, Box<Bool>),
    /// The integers `pointer[k]`, for `k` in `span`, differ from each other.
    Distinct {
        pointer: Arg,
        scalar: Scalar,
        span: Span,
    },
    Aligned {
        pointer: Arg,
        bytes: u64,
    },
    IsNull(Arg),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Relation {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// `start..end`, which leaves out `end`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    pub start: Int,
    pub end: Int,
}

/// The memory `offset` bytes past a pointer. Outside the pointer's object its value is
/// unspecified, and no witness may rest on it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub pointer: Arg,
    /// If given, `offset` counts from the pointer that lies this many bytes past `pointer`, which
    /// must be one to a pointee's buffer.
    pub via: Option<Box<Int>>,
    pub offset: Box<Int>,
    /// Whether it is read as the kernel found it. A requirement always does.
    pub old: bool,
}

/// A mathematical integer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Int {
    Const(i128),
    /// An integer or `Bool` argument.
    Arg(Arg, Sign),
    Launch(LaunchVar),
    /// The variable of an enclosing quantifier; 0 is the outermost.
    Bound(usize),
    /// The whole elements of `stride` bytes from a pointer to the end of its object.
    Len {
        pointer: Arg,
        stride: u64,
    },
    Load(Place, Scalar),
    /// The bytes from a place to the end of its object.
    Bytes(Place),
    Binary(IntOp, Box<Int>, Box<Int>),
    If(Box<Bool>, Box<Int>, Box<Int>),
    Sum(Box<Span>, Box<Int>),
}

/// `Div` and `Rem` round toward zero, as in C, and `Shr` rounds down. Bit operations see an
/// endless two's complement. A zero divisor or a count outside `0..128` gives an unspecified
/// value, on which no witness may rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
    Shl,
    Shr,
    And,
    Or,
    Xor,
}

/// A float, rounded to nearest at each step.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Float {
    pub ty: Type,
    pub node: Box<FloatNode>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FloatNode {
    /// A bit pattern.
    Const(u64),
    Arg(Arg),
    Load(Place),
    FromInt(Int),
    Convert(Float),
    Op(FloatOp, Vec<Float>),
    Math(MathFn, Vec<Float>),
    If(Bool, Float, Float),
}
