//! Operations. Each variant's comment gives its signature as `(arguments) -> results`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::host::HostOp;
use crate::math::MathFn;
use crate::spec::ClauseId;
use crate::{ObjectId, Sign, Space, Spelling};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// `() -> i32`: the thread's place in the launch, or the launch's shape. Lanes are numbered
    /// along x, then y, then z; each run of [`WARP_SIZE`] is a warp.
    Launch(LaunchVar),
    /// `(T) -> T` on integers.
    Unary(UnaryOp),
    /// `(T, T) -> T` on integers, wrapping. `And`, `Or` and `Xor` also take `Bool`.
    Binary(BinaryOp),
    /// `(T, T) -> bool` on integers or pointers.
    Compare(Comparison),
    /// `(bool, T, T) -> T`.
    Select,
    /// `(T) -> U`.
    Cast(CastOp),
    /// `(F, ...) -> F`: IEEE 754 arithmetic.
    Float(FloatOp, FloatMode),
    /// `(F, F) -> bool`: true if the operands stand in one of these relations.
    FloatCompare(FloatRelations),
    /// `(F, ...) -> F`: a library function, within its documented error.
    Math(MathFn),
    /// `(ptr, i64) -> ptr`: adds a signed byte count, wrapping, and keeps the object.
    Offset,
    /// `(ptr) -> bool`: whether the pointer's object is in this space. Null counts as global.
    InSpace(Space),
    /// `(ptr, rank: i32) -> ptr`: the same place in the shared memory of that block of the
    /// cluster, which can be accessed only while that block runs.
    MapShared,
    /// `(map: i64) -> i32`: the bytes that one copy through the tensor map at this address moves.
    /// [`crate::transform::size_boxes`] replaces it before any engine runs.
    BoxBytes,

    /// `(ptr) -> T`.
    Load(Access),
    /// `(ptr, T)`.
    Store(Access),
    /// `(ptr, T) -> T`, or `(ptr, expected, new) -> T` for `CompareSwap`. Gives the old value.
    /// The address must be aligned to the size of `T`.
    Atomic(AtomicOp, Atomicity),
    /// `(to: ptr, from: ptr, bytes: i64)`: reads all, then writes all. No bytes, no access.
    Copy { to_align: u64, from_align: u64 },
    /// `(to: ptr, i8, bytes: i64)`.
    Fill { align: u64 },
    /// `(to: ptr, from: ptr, read: i64)`: starts to copy `read` bytes and pad them with zeros to
    /// `bytes`, which is also both alignments. The accesses happen at any time before the thread
    /// has waited for their group, and until then conflict even with the thread's own.
    AsyncCopy { bytes: u64 },
    /// `()`: closes the thread's current group of asynchronous copies, even an empty one.
    AsyncCommit,
    /// `()`: waits until at most the newest `pending` committed groups are incomplete.
    AsyncWait { pending: u32 },
    /// The other ways in which asynchronous accesses start and complete.
    Background(BackgroundOp),
    /// `()`: a private object's declaration is reached again, so its bytes are unset again.
    Forget(ObjectId),

    /// `() -> T`: the value of a variable that nothing has written.
    Unset,
    /// `(T) -> T`: a read of the named variable, whose value may come from `Unset`.
    Read(Arc<str>),
    /// `(...) -> T...`: any values, with no other effect: a clock, a texture fetch.
    Arbitrary(Arc<str>),
    /// `(...) -> T...`: values that are fixed in a way that is not modelled, with no other effect:
    /// a matrix product. A proof must hold for any, and no witness may rest on one.
    /// [`printf`](crate::printf) is one too.
    Opaque(Arc<str>),
    /// `(...) -> T...`: something not understood, which may do anything. The text names it
    /// ("a call of `f`, which has no definition").
    Unknown(Arc<str>),
    /// A call that only host code makes.
    Host(HostOp),

    /// `()`: waits for the whole block at this instruction, and orders its accesses to the
    /// chosen spaces, and in any space the asynchronous copies that its threads have waited for.
    /// With a `bool` argument, `-> i32` counts the threads that passed true.
    Barrier { shared: bool, global: bool },
    /// `(id: i32, threads: i32)`: arrives at the barrier `id`, which opens and orders all memory
    /// once `threads` have arrived, from any instructions. 0 threads is the whole block. No proof
    /// may rest on the order that an id from [`FIRST_SPARE_BARRIER`] up gives.
    NamedBarrier { wait: bool },
    /// `()`: waits for every thread of the grid, and orders their accesses to global memory. It
    /// stands right after a `Barrier`.
    GridBarrier,
    /// `()`: arrives at the barrier of the cluster. If it `releases`, the thread's accesses so far
    /// come before whatever follows the matching waits.
    ClusterArrive { releases: bool },
    /// `()`: waits until every live thread of the cluster has arrived as often as this one.
    ClusterWait,
    /// Says what the atomics just before it do to an mbarrier.
    Mbarrier(MbarrierOp),
    /// `()`.
    Fence(Atomicity),
    /// `(mask: i32, ...)`: waits for the live lanes in `mask` to run the same kind of operation
    /// with the same mask.
    Warp(WarpOp),
    /// `() -> i32`: some set of the lanes now at this instruction, the caller among them. Each
    /// lane of the set gets the same answer.
    ActiveMask,

    /// `(bool)`: must be true, or the thread stops. The text says what is asserted. With an
    /// `address-space` check, it says what a thread does wrong if the argument is false.
    Assert(Arc<str>),
    /// `(bool)`: executions in which it is false are ruled out.
    Assume,
    /// `(i64)`: an index into the named array inside a struct, which, read as unsigned, must be
    /// below `count`. An image's axis adds `(coordinate: i32, size: i32)`, for messages alone.
    Subscript { array: Arc<str>, count: u64 },
    /// `(...)`: a contract clause in the body, over these arguments and the present memory.
    Clause(ClauseRole, ClauseId),
}

impl Op {
    /// Whether a thread always gets the same single result from the same arguments, with no effect.
    pub fn is_pure(&self) -> bool {
        matches!(
            self,
            Op::Launch(_)
                | Op::Unary(_)
                | Op::Binary(_)
                | Op::Compare(_)
                | Op::Select
                | Op::Cast(_)
                | Op::Float(..)
                | Op::FloatCompare(_)
                | Op::Math(_)
                | Op::Offset
                | Op::InSpace(_)
        )
    }
}

pub const WARP_SIZE: u32 = 32;

/// The hardware's barriers have the ids below this. The rest only excuse what it might order.
pub const FIRST_SPARE_BARRIER: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LaunchVar {
    pub quantity: Quantity,
    /// 0, 1 or 2 for x, y or z.
    pub axis: u8,
}

impl LaunchVar {
    /// As a user of that language writes it: `blockDim.x` or `get_local_size(0)`.
    pub fn spelled(self, spelling: Spelling) -> String {
        let function = match (self.quantity, spelling.is_sycl()) {
            (Quantity::ThreadIdx, _) => "get_local_id",
            (Quantity::BlockIdx, _) => "get_group_id",
            (Quantity::BlockDim, false) => "get_local_size",
            (Quantity::BlockDim, true) => "get_local_range",
            (Quantity::GridDim, false) => "get_num_groups",
            (Quantity::GridDim, true) => "get_group_range",
        };
        match spelling.renumber(self.axis).filter(|_| spelling != Spelling::Cuda) {
            Some(dimension) => format!("{function}({dimension})"),
            None => self.to_string(),
        }
    }
}

impl std::fmt::Display for LaunchVar {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}.{}", self.quantity, char::from(b'x'.wrapping_add(self.axis)))
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "camelCase")]
pub enum Quantity {
    ThreadIdx,
    BlockIdx,
    BlockDim,
    GridDim,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum UnaryOp {
    /// Of zero, the width.
    LeadingZeros,
    /// Of zero, the width.
    TrailingZeros,
    CountOnes,
    ReverseBits,
}

/// Where a check of the operation fails, its result is the hardware's: `x / 0` and `x % 0` are
/// all ones, `MIN / -1` is `MIN` with remainder 0, and a shift count is clamped to the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// The upper half of the double-width product.
    MulHigh(Sign),
    /// Rounds toward zero.
    Div(Sign),
    Rem(Sign),
    Min(Sign),
    Max(Sign),
    Shl,
    Shr(Sign),
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Comparison {
    Eq,
    Ne,
    Lt(Sign),
    Le(Sign),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CastOp {
    /// To a wider integer.
    Extend(Sign),
    /// To a narrower integer.
    Truncate,
    /// The same bits as another type of the same width. A pointer that goes through `i64`
    /// arithmetic and back keeps its object.
    Bits,
    /// Saturates. NaN gives 0 from `f32` or narrower to 32 bits or fewer, else the sign bit alone.
    FloatToInt(Sign, Rounding),
    IntToFloat(Sign, Rounding),
    /// With `saturate`, a result too large for the type is its largest finite value.
    FloatToFloat {
        rounding: Rounding,
        saturate: bool,
    },
    /// `ptr -> i32`: the address of a shared byte within the block's shared window.
    ToSharedAddress,
    /// `i32 -> ptr`: the reverse.
    FromSharedAddress,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, EnumString, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
pub enum Rounding {
    #[default]
    NearestEven,
    NearestAway,
    TowardZero,
    Down,
    Up,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FloatMode {
    pub rounding: Rounding,
    /// Subnormal operands and results become zero.
    pub flush: bool,
    /// The compiler may fuse or approximate the operation, so its last bits are not fixed.
    pub loose: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum FloatOp {
    Neg,
    Abs,
    Sqrt,
    /// To an integral value, by the mode's rounding.
    Round,
    Add,
    Sub,
    Mul,
    Div,
    /// Ignores a NaN operand.
    Min,
    /// Ignores a NaN operand.
    Max,
    CopySign,
    Fma,
}

impl FloatOp {
    pub fn arity(self) -> usize {
        match self {
            FloatOp::Neg | FloatOp::Abs | FloatOp::Sqrt | FloatOp::Round => 1,
            FloatOp::Fma => 3,
            _ => 2,
        }
    }
}

#[derive(enumset::EnumSetType, Debug, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum FloatRelation {
    Less,
    Equal,
    Greater,
    Unordered,
}

pub type FloatRelations = enumset::EnumSet<FloatRelation>;

/// Accesses that, like those of [`Op::AsyncCopy`], conflict with all others until they complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BackgroundOp {
    /// `(to: ptr, from: ptr, bytes: i64)`: starts a copy between addresses that are multiples
    /// of 16, in the thread's current group of the queue.
    Copy(Queue),
    /// `(from: ptr, bytes: i64)`: as `Copy`, to somewhere that is not checked. That is a use of
    /// the bytes.
    Read(Queue),
    /// `(to: ptr, bytes: i64)`: as `Copy`, of any values.
    Write(Queue),
    /// `()`: closes the current group.
    Commit(Queue),
    /// `()`: completes all but the newest `pending` committed groups, or only their reads.
    Wait { queue: Queue, pending: u32, reads_only: bool },
    /// `(signal: ptr, phase: i32)`: lets a `Complete` with the same arguments, in any thread of
    /// its block, complete what the thread has started in the queue. Those accesses then count
    /// as made here.
    Attach(Queue),
    /// `(signal: ptr, phase: i32)`.
    Complete,
}

/// The first argument of each is the mbarrier's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MbarrierOp {
    /// `(ptr, arrivals: i32)`: follows the store that makes each phase expect so many.
    Init,
    /// `(ptr, arrivals: i32, bytes: i32, state: i64)`: has expected more bytes, and arrived so
    /// often, in the phase that `state` names.
    Arrive { releases: bool },
    /// `(ptr)`: has ended a phase.
    Advance,
    /// `(ptr, parity: i32)` or `(ptr, state: i64)`: has seen that such a phase is over. The load
    /// before it acquires only what was released before the last `Advance`.
    Pass { acquires: bool },
    /// `(ptr)`: changes its counts in a way that neither these nor an `Attach` describe.
    Other,
}

/// A thread has one series of groups for each of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum Queue {
    /// The one that [`Op::AsyncCopy`] uses.
    Plain,
    /// Bulk copies that complete by groups.
    Bulk,
    /// Bulk copies that complete by a signal.
    Signalled,
    /// The reads of matrix products.
    Matrix,
}

/// How a load or store touches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    /// The power of two that the address must be a multiple of.
    pub align: u64,
    pub atomic: Option<Atomicity>,
    /// In global memory a volatile access is a relaxed, system-scoped atomic. Elsewhere it is plain.
    pub volatile: bool,
}

impl Access {
    pub fn plain(align: u64) -> Self {
        Access { align, atomic: None, volatile: false }
    }

    /// The access's atomicity when it lands in `space`.
    pub fn atomicity(self, space: Space) -> Option<Atomicity> {
        let volatile = Atomicity { scope: Scope::System, order: Order::Relaxed };
        self.atomic.or((self.volatile && space == Space::Global).then_some(volatile))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Atomicity {
    pub scope: Scope,
    pub order: Order,
}

/// The threads with which an operation is atomic, or which a fence orders.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    Thread,
    Block,
    Cluster,
    Device,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

impl Order {
    pub fn acquires(self) -> bool {
        !matches!(self, Order::Relaxed | Order::Release)
    }

    pub fn releases(self) -> bool {
        !matches!(self, Order::Relaxed | Order::Acquire)
    }
}

/// `Add`, `Min` and `Max` also take floats. Integer atomics wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AtomicOp {
    Add,
    Min(Sign),
    Max(Sign),
    And,
    Or,
    Xor,
    Swap,
    CompareSwap,
    /// `old >= limit ? 0 : old + 1`, unsigned.
    WrappingInc,
    /// `old == 0 || old > limit ? limit : old - 1`, unsigned.
    WrappingDec,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum WarpOp {
    /// `(mask)`: orders the lanes' memory accesses. The other warp operations do not.
    Sync,
    /// `(mask, T, lane: i32) -> T`: the value of the given lane, which is below [`WARP_SIZE`].
    Shuffle,
    /// `(mask, bool) -> i32`: the lanes that took part and passed true.
    Ballot,
    /// `(mask, T) -> i32`: the lanes that took part and passed the same bits.
    Match,
    /// `(mask, i32) -> i32`: the operation folded over the lanes that took part.
    Reduce(BinaryOp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum ClauseRole {
    Assert,
    Assume,
    /// Stands at a loop's header, before its condition, and is checked like `Assert`.
    Invariant,
    /// Stands in the entry block, with the arguments that a requirement may have, but is checked
    /// once, when the whole launch has ended.
    Ensures,
}
