//! What a clause's names stand for: the compiler's answers where there are some, and otherwise
//! the names that the kernel keeps.

use rustc_hash::FxHashMap;
use warpvet_ir::{
    Def, Element, Kernel, Object, ObjectId, Param, ParamKind, Space, Type, Value, ValueData,
};

use crate::query::{Form, Query, Shape};

/// Something that a clause can take as an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Value(Value),
    /// A parameter or an object, which the kernel need not have a value for yet.
    Leaf(ValueData),
}

impl Operand {
    pub fn data(self, kernel: &Kernel) -> ValueData {
        match self {
            Operand::Value(value) => kernel.values[value],
            Operand::Leaf(data) => data,
        }
    }

    pub fn into_value(self, kernel: &mut Kernel) -> Value {
        match self {
            Operand::Value(value) => value,
            Operand::Leaf(data) => {
                let known = kernel.values.iter().find(|(_, known)| **known == data);
                known.map(|(value, _)| value).unwrap_or_else(|| kernel.values.push(data))
            }
        }
    }
}

/// The object whose first byte a value points to, if that is plain.
pub fn object_of(kernel: &Kernel, def: Def) -> Option<ObjectId> {
    match def {
        Def::Object(object) => Some(object),
        Def::Param(param) => match kernel.params[param].kind {
            ParamKind::Pointer { object, .. } => Some(object),
            ParamKind::Scalar(_) => None,
        },
        _ => None,
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Binding {
    Is(Operand),
    /// A variable or an array that lies so many bytes past a pointer.
    At(Operand, i64),
}

/// What the compiler said about one clause, in one place of one kernel.
#[derive(Default)]
pub struct Answers {
    pub values: FxHashMap<String, Binding>,
    /// For [`Query::Shape`].
    pub shapes: FxHashMap<String, Shape>,
    /// For [`Query::Offset`].
    pub offsets: FxHashMap<Query, u64>,
}

#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub kernel: &'a Kernel,
    pub answers: &'a Answers,
    /// Whether the kernel's parameters are in scope, as they are not in a function that it calls.
    pub in_kernel: bool,
}

impl Names<'_> {
    pub fn compiled(&self, spelling: &str) -> Option<(Binding, Shape)> {
        Some((*self.answers.values.get(spelling)?, *self.answers.shapes.get(spelling)?))
    }

    pub fn parameter(&self, name: &str) -> Option<(Binding, Shape)> {
        let (id, Param { kind, .. }) =
            self.kernel.params.iter().find(|(_, param)| self.in_kernel && param.name == name)?;
        let (ty, shape) = match *kind {
            ParamKind::Scalar(scalar) => (scalar.ty, scalar.into()),
            ParamKind::Pointer { .. } => (Type::Ptr, Shape::POINTER),
        };
        Some((Binding::Is(Operand::Leaf(ValueData { ty, def: Def::Param(id) })), shape))
    }

    /// Whether `name` is a parameter, or a struct or array that is split into some.
    pub fn covers_parameter(&self, name: &str) -> bool {
        let mut rests =
            self.kernel.params.values().filter_map(|param| param.name.strip_prefix(name));
        self.in_kernel && rests.any(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }

    /// A variable outside the kernel's threads. One of a single scalar is taken to be a number.
    pub fn object(&self, name: &str, subscripted: bool) -> Option<(Binding, Shape)> {
        let mut objects = self.kernel.objects.iter();
        let (id, object) = objects.find(|(_, object)| {
            object.name == name && object.space != Space::Private && object.holder.is_none()
        })?;
        let scalar = object.element.scalar;
        let shape = match object.bytes {
            _ if self.pointee(name).is_some() => Shape::POINTER,
            Some(bytes) if bytes == scalar.ty.bytes() && !subscripted => scalar.into(),
            bytes => Shape { form: Form::Array, bytes: bytes.unwrap_or(0) },
        };
        let address = Operand::Leaf(ValueData { ty: Type::Ptr, def: Def::Object(id) });
        Some((Binding::At(address, 0), shape))
    }

    /// The shape of `element`, which is what `pointer` points to.
    pub fn element(&self, element: &str, pointer: Operand) -> Option<Shape> {
        let own = object_of(self.kernel, pointer.data(self.kernel).def)
            .map(|object| shape_of(&self.kernel.objects[object].element));
        // One subscript of an accessor with more dimensions gives no element.
        let is_row = |shape: &Shape| {
            self.kernel.rules.spelling.is_sycl() && shape.form == Form::Other && own.is_some()
        };
        self.answers.shapes.get(element).copied().filter(|shape| !is_row(shape)).or(own)
    }

    /// What the pointer in memory that is spelt so, with every subscript 0, points to.
    pub fn pointee(&self, spelling: &str) -> Option<&Object> {
        let mut pointees = self.kernel.objects.values().filter(|object| object.holder.is_some());
        pointees.find(|pointee| pointee.pointer_name("0") == spelling)
    }

    pub fn pointee_element(&self, spelling: &str) -> Option<Shape> {
        let compiled = self.answers.shapes.get(&format!("{spelling}[0]")).copied();
        compiled.or_else(|| Some(shape_of(&self.pointee(spelling)?.element)))
    }
}

fn shape_of(element: &Element) -> Shape {
    let form = match element.scalar.ty {
        ty if element.bytes != ty.bytes() => Form::Other,
        Type::Ptr => Form::Pointer,
        _ => Form::Number(element.scalar),
    };
    Shape { form, bytes: element.bytes }
}
