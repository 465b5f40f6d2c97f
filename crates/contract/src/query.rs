//! The questions about a clause's names that only the compiler can answer.

use warpvet_ir::{LaunchVar, Quantity, Scalar};

use crate::syntax::{Path, Step};

/// Each holds C text, to be read in the clause's scope.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    /// The value of a number or pointer, or the address of an array.
    Value(String),
    /// The [`Shape`] of a type or an expression.
    Shape(String),
    /// Where a field lies in the struct that `base` is.
    Offset { base: String, field: String },
}

/// What a contract needs to know of a C type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub form: Form,
    /// 0 if the type is incomplete.
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Number(Scalar),
    Pointer,
    Array,
    /// One of OpenCL's, whose lanes are not fields.
    Vector,
    Other,
}

impl From<Scalar> for Shape {
    fn from(scalar: Scalar) -> Self {
        Shape { form: Form::Number(scalar), bytes: scalar.ty.bytes() }
    }
}

/// The launch variable that a path such as `blockDim.x` names.
pub fn launch_variable(path: &Path) -> Option<LaunchVar> {
    let quantity: Quantity = path.root.parse().ok()?;
    let axis = match path.steps[..] {
        [Step::Field("x")] => 0,
        [Step::Field("y")] => 1,
        [Step::Field("z")] => 2,
        _ => return None,
    };
    Some(LaunchVar { quantity, axis })
}
