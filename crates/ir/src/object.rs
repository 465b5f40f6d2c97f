//! Memory objects and kernel parameters.

use std::ops::Range;

use cranelift_entity::entity_impl;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::{Scalar, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectId(u32);
entity_impl!(ObjectId, "obj");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ParamId(u32);
entity_impl!(ParamId, "param");

/// Who shares an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Space {
    /// One copy for the launch.
    Global,
    /// One copy for the launch, which kernels only read.
    Constant,
    /// One copy for each block.
    Shared,
    /// One copy for each thread.
    Private,
}

/// What an object holds when the kernel starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Initial {
    /// Nothing has written it.
    Unset,
    /// Whatever the launch gives it: a buffer, or a variable that the host can change.
    Input,
    /// These bytes, then zeros: a constant table.
    Bytes(Vec<u8>),
}

/// The layout of one element of an object, for `len`, messages and launch files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Element {
    /// `sizeof` the element, at least 1.
    pub bytes: u64,
    /// The scalar that the element is made of (`float` for `float4`), or bytes for a mixture.
    pub scalar: Scalar,
    /// Byte ranges of an element that belong to no field. They count as written.
    pub padding: Vec<Range<u64>>,
}

impl From<Scalar> for Element {
    fn from(scalar: Scalar) -> Self {
        Element { bytes: scalar.ty.bytes(), scalar, padding: Vec::new() }
    }
}

/// A range of memory that pointers derived from it may not leave. Distinct objects do not
/// overlap unless `may_alias` says so. All `extern __shared__` arrays are one object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    pub name: String,
    pub space: Space,
    /// The size in bytes, or `None` if the launch chooses it, below [`Object::MAX_BYTES`].
    pub bytes: Option<u64>,
    /// The power of two that the first byte's address is known to be a multiple of.
    pub align: u64,
    pub element: Element,
    pub initial: Initial,
    /// Objects that may overlap this one in any way. The relation is symmetric.
    pub may_alias: Vec<ObjectId>,
    /// Whether input floats in it may be NaN or infinite.
    pub may_be_nonfinite: bool,
    /// The linker's name for a variable that the host can reach.
    pub symbol: Option<String>,
    /// With this, the object is a *pointee*: it stands for one buffer for each element of the
    /// holder. Those buffers are apart from each other and from all other objects, and the launch
    /// chooses each one's size. The pointer to an empty one is null.
    pub holder: Option<Holder>,
}

/// Where the pointers to a pointee's buffers are when the kernel starts: `offset` bytes into each
/// element of an earlier object, which is an input and no pointee itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    pub object: ObjectId,
    pub offset: u64,
}

impl Object {
    /// No object is this large (4 TiB).
    pub const MAX_BYTES: u64 = 1 << 42;
    /// The alignment of a buffer whose contract does not give one.
    pub const BUFFER_ALIGN: u64 = 256;

    /// How the source spells the pointer to a pointee's buffer, in the holder's element `index`.
    /// A pointee's own name has `[]` for the index, or is `*g` for the lone pointer `g`.
    pub fn pointer_name(&self, index: &str) -> String {
        self.name.trim_start_matches('*').replacen("[]", &format!("[{index}]"), 1)
    }

    /// An object with the standing assumptions of its space.
    pub fn new(
        name: impl Into<String>,
        space: Space,
        bytes: Option<u64>,
        align: u64,
        element: Element,
    ) -> Self {
        let initial = match space {
            Space::Global | Space::Constant => Initial::Input,
            Space::Shared | Space::Private => Initial::Unset,
        };
        Object {
            name: name.into(),
            space,
            bytes,
            align,
            element,
            initial,
            may_alias: Vec::new(),
            may_be_nonfinite: false,
            symbol: None,
            holder: None,
        }
    }
}

/// A scalar argument. A struct or vector passed by value is one parameter for each of its
/// fields, named by its path (`shape.dims[1]`).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Param {
    pub name: String,
    pub kind: ParamKind,
    /// Whether a float may be NaN or infinite.
    pub may_be_nonfinite: bool,
    /// None if the host passes no such bytes, as for a function pointer.
    pub slot: Option<Slot>,
}

/// Where a parameter lies among the arguments that the host passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub argument: u32,
    /// In bytes, within that argument.
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParamKind {
    /// A number. A source `bool` has type `Bool`.
    Scalar(Scalar),
    /// The address of the first byte of `object`, or else null if `nullable`. A null pointer's
    /// object has size 0.
    Pointer { object: ObjectId, nullable: bool },
}

impl ParamKind {
    pub fn ty(self) -> Type {
        match self {
            ParamKind::Scalar(scalar) => scalar.ty,
            ParamKind::Pointer { .. } => Type::Ptr,
        }
    }
}
