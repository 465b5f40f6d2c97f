//! A kernel: its parameters, objects, contract and control-flow graph.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::spec::{Clause, ClauseId, Requirement};
use crate::{
    Check, Kind, Kinds, Loc, Object, ObjectId, Op, Param, ParamId, Sources, Space, Type, Waiver,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Inst(u32);
entity_impl!(Inst, "inst");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Block(u32);
entity_impl!(Block, "block");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ValueData {
    pub ty: Type,
    pub def: Def,
}

/// Where a value comes from. The first three are available everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Def {
    /// A bit pattern, zero-extended.
    Const(u64),
    Param(ParamId),
    /// The address of an object's first byte.
    Object(ObjectId),
    Result(Inst),
    BlockParam(Block),
}

impl Def {
    /// Whether the value is available everywhere.
    pub fn is_leaf(self) -> bool {
        !matches!(self, Def::Result(_) | Def::BlockParam(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstData {
    pub op: Op,
    pub args: SmallVec<[Value; 4]>,
    pub results: SmallVec<[Value; 2]>,
    /// The faults that are checked here. Later checks may assume that these held.
    pub checks: Kinds,
    /// The faults that a waiver accepts here. They are neither checked nor assumed.
    pub waived: Kinds,
    pub loc: Loc,
}

impl InstData {
    /// The faults that are checked or waived here.
    pub fn all_checks(&self) -> Kinds {
        self.checks | self.waived
    }

    /// The kind of fault that an [`Op::Assert`] stands for.
    pub fn asserted_kind(&self) -> Kind {
        let is_about_space = self.all_checks().contains(Kind::AddressSpace);
        if is_about_space { Kind::AddressSpace } else { Kind::Assertion }
    }
}

/// A jump to `block` that gives `args` to its parameters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge {
    pub block: Block,
    pub args: Vec<Value>,
}

impl From<Block> for Edge {
    fn from(block: Block) -> Self {
        Edge { block, args: Vec::new() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge if `condition` is true. The edges lead to different blocks.
    Branch {
        condition: Value,
        edges: [Edge; 2],
        loc: Loc,
    },
    /// The thread ends.
    Exit,
    /// The launch is aborted. It follows an `Assert` of false, which reports why.
    #[default]
    Abort,
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_ref(edge),
            Terminator::Branch { edges, .. } => edges,
            Terminator::Exit | Terminator::Abort => &[],
        }
    }

    /// The condition, if any, and the arguments of the edges.
    pub fn args(&self) -> impl Iterator<Item = Value> {
        let condition = match self {
            Terminator::Branch { condition, .. } => Some(*condition),
            _ => None,
        };
        condition.into_iter().chain(self.edges().iter().flat_map(|edge| edge.args.iter().copied()))
    }

    pub fn args_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let (condition, edges) = match self {
            Terminator::Branch { condition, edges, .. } => (Some(condition), &mut edges[..]),
            other => (None, other.edges_mut()),
        };
        condition.into_iter().chain(edges.iter_mut().flat_map(|edge| &mut edge.args))
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_mut(edge),
            Terminator::Branch { edges, .. } => edges,
            Terminator::Exit | Terminator::Abort => &mut [],
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub terminator: Terminator,
}

/// How the user's language spells the launch, for messages and inferred clauses.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "lowercase")]
pub enum Spelling {
    #[default]
    Cuda,
    OpenCl,
    /// SYCL, by the count of the kernel's dimensions. The last of those is the x axis.
    Sycl1,
    Sycl2,
    Sycl3,
}

impl Spelling {
    pub const SYCL: [Spelling; 3] = [Spelling::Sycl1, Spelling::Sycl2, Spelling::Sycl3];

    pub fn is_sycl(self) -> bool {
        Self::SYCL.contains(&self)
    }

    /// The source's number for an axis, or the axis for that number, if the kernel has it.
    pub fn renumber(self, axis: u8) -> Option<u8> {
        match Self::SYCL.iter().position(|&own| own == self) {
            Some(last) => (last as u8).checked_sub(axis),
            None => Some(axis),
        }
    }
}

/// What the source language and the kernel's attributes say about its launches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchRules {
    pub spelling: Spelling,
    /// Whether a thread that has exited counts as arrived at every barrier, as in CUDA.
    pub exit_arrives: bool,
    /// `__launch_bounds__`: the most threads in a block.
    pub max_threads: Option<u32>,
    /// `reqd_work_group_size`.
    pub block: Option<[u32; 3]>,
    /// `reqd_sub_group_size`.
    pub sub_group: Option<u32>,
    /// The bytes of shared arrays that only stand in for what the hardware does without them.
    pub modelling_shared: u64,
    /// `__cluster_dims__`: the shape of a cluster of blocks, which divides the grid's.
    pub cluster: Option<[u32; 3]>,
    /// The bytes that one copy moves, for the tensor maps of which that is known, by name.
    pub boxes: Vec<(String, u32)>,
    /// The block's axes whose index or size the source names. With [`Self::named_grid`] and
    /// the contract, these are the dimensions that are not taken to be 1.
    pub named_block: [bool; 3],
    pub named_grid: [bool; 3],
}

impl LaunchRules {
    /// No device has more blocks in a cluster.
    pub const MAX_CLUSTER: u32 = 16;

    /// Fixes the shape of a cluster, unless no device allows it.
    pub fn set_cluster(&mut self, shape: [u32; 3]) {
        let blocks = shape.into_iter().fold(1, u32::saturating_mul);
        if (1..=Self::MAX_CLUSTER).contains(&blocks) {
            self.cluster = Some(shape);
            (0..3).for_each(|axis| self.named_grid[axis] |= shape[axis] > 1);
        }
    }

    /// The shape of a cluster, which is one block unless the kernel says otherwise.
    pub fn cluster_shape(&self) -> [u32; 3] {
        self.cluster.unwrap_or([1; 3])
    }

    pub fn cluster_blocks(&self) -> u32 {
        self.cluster_shape().into_iter().product()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// As the source spells it, with template arguments.
    pub name: String,
    /// The linker's name.
    pub symbol: Option<String>,
    pub loc: Loc,
    pub sources: Sources,
    pub rules: LaunchRules,
    /// Kinds that the input cannot express, such as `int-overflow` in PTX.
    pub inexpressible: Kinds,
    pub params: PrimaryMap<ParamId, Param>,
    pub objects: PrimaryMap<ObjectId, Object>,
    pub clauses: PrimaryMap<ClauseId, Clause>,
    pub requires: Vec<Requirement>,
    pub waivers: Vec<Waiver>,
    pub values: PrimaryMap<Value, ValueData>,
    pub insts: PrimaryMap<Inst, InstData>,
    pub blocks: PrimaryMap<Block, BlockData>,
}

impl Kernel {
    /// The first block. It has no parameters, and no edge leads to it.
    pub fn entry(&self) -> Block {
        Block::new(0)
    }

    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        match self.values[value].def {
            Def::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// The operation that gives `value`, and its arguments.
    pub fn definition(&self, value: Value) -> Option<(&Op, &[Value])> {
        match self.values[value].def {
            Def::Result(inst) => Some((&self.insts[inst].op, &self.insts[inst].args)),
            _ => None,
        }
    }

    /// The total size of the objects in `space` whose size the kernel fixes, without the gaps
    /// that their alignment may need.
    pub fn static_bytes(&self, space: Space) -> u64 {
        let objects = self.objects.values().filter(|object| object.space == space);
        let total = objects.filter_map(|object| object.bytes).fold(0, u64::saturating_add);
        total.saturating_sub(if space == Space::Shared { self.rules.modelling_shared } else { 0 })
    }

    /// The objects that `holder`'s elements point to at first, each with its pointer's offset.
    pub fn pointees(&self, holder: ObjectId) -> impl Iterator<Item = (ObjectId, u64)> {
        let is_input = self.objects[holder].initial == crate::Initial::Input;
        self.objects.iter().filter_map(move |(id, object)| {
            let own = object.holder.filter(|own| is_input && own.object == holder)?;
            Some((id, own.offset))
        })
    }

    /// The instructions that are in a block.
    pub fn placed_insts(&self) -> impl Iterator<Item = Inst> {
        self.blocks.values().flat_map(|block| block.insts.iter().copied())
    }

    /// The `ensures` clauses, each with its instruction, which has its arguments and its check.
    pub fn ensures(&self) -> impl Iterator<Item = (Inst, &Clause)> {
        self.placed_insts().filter_map(|inst| match self.insts[inst].op {
            Op::Clause(crate::ClauseRole::Ensures, clause) => Some((inst, &self.clauses[clause])),
            _ => None,
        })
    }

    pub fn checks(&self) -> impl Iterator<Item = Check> {
        self.placed_insts()
            .flat_map(|inst| self.insts[inst].checks.iter().map(move |kind| Check { inst, kind }))
    }
}
