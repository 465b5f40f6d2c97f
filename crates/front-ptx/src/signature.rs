//! Gives a kernel its parameters.

use warpvet_ir::{Builder, Object, Op, ParamKind, Scalar, Sign, Slot, Space, Type};

use crate::lift::{Lifter, Scopes, Symbol};
use crate::syntax::{Declaration, Header};
use crate::{Error, storage};

/// No device takes more bytes of parameters.
const MAX_PARAM_BYTES: u64 = 1 << 16;

/// A scalar or pointer within a declared parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    pub offset: u64,
    pub ty: Type,
}

pub(crate) struct Signature {
    /// The fields of each declared parameter, by offset.
    pub fields: Vec<Vec<Field>>,
    /// Whether some address could come from either of several values.
    pub is_doubtful: bool,
}

pub(crate) fn size(param: &Declaration) -> Result<u64, Error> {
    let is_opaque = matches!(param.ty, "texref" | "samplerref" | "surfref");
    let bytes = if is_opaque { Some(8) } else { storage::size(param, &param.variables[0])? };
    let bytes = bytes.filter(|&bytes| bytes <= MAX_PARAM_BYTES && param.ty != "pred");
    bytes.ok_or_else(|| param.position.error("no kernel can take this parameter"))
}

pub(crate) fn align(param: &Declaration) -> u64 {
    let element =
        storage::format(param).map_or(8, |format| format.bytes() * u64::from(param.lanes));
    param.align.unwrap_or(element)
}

/// In a draft, the name of the constant object that stands for a parameter. No variable has it.
pub(crate) fn draft_name(index: usize) -> String {
    format!("parameter {index}")
}

/// Defines each parameter as a variable that holds its fields, or without a `signature`, as an
/// object of unknown contents.
pub(crate) fn declare(
    ir: &mut Builder,
    scopes: &mut Scopes,
    header: &Header,
    signature: Option<&Signature>,
) -> Result<(), Error> {
    for (index, param) in header.params.iter().enumerate() {
        let (symbol, bytes) = (param.variables[0].name, size(param)?);
        let name = symbol.strip_prefix(header.name).and_then(|rest| rest.strip_prefix('_'));
        let name = name.filter(|name| name.starts_with("param")).unwrap_or(symbol);
        let align = param.align.unwrap_or(bytes.next_power_of_two().min(16));
        let (object_name, space) = match signature {
            Some(_) => (name.to_owned(), Space::Private),
            None => (draft_name(index), Space::Constant),
        };
        let object = Object::new(object_name, space, Some(bytes), align, Scalar::BYTE.into());
        let object = ir.kernel.objects.push(object);
        let variable = ir.address_of(object);
        scopes.define(symbol, Symbol::Variable(variable, Space::Private));
        for field in signature.iter().flat_map(|signature| &signature.fields[index]) {
            let is_whole = field.ty.bytes() == bytes;
            let name =
                if is_whole { name.to_owned() } else { format!("{name}_at_{}", field.offset) };
            let kind = kind(ir, &name, field.ty, param.pointee);
            let slot = Some(Slot { argument: index as u32, offset: field.offset });
            let (value, place) =
                (ir.param_in(slot, name, kind), ir.offset(variable, field.offset as i64));
            let mut lifter = Lifter::new(ir, scopes, None);
            let value = match (field.ty, param.pointee) {
                (Type::Ptr, Some("shared")) => lifter.address_in(Space::Shared, value),
                _ => value,
            };
            lifter.store(place, value);
        }
    }
    if signature.is_some_and(|signature| signature.is_doubtful) {
        ir.effect(Op::Unknown("a 64-bit parameter that may or may not be a pointer".into()), &[]);
    }
    Ok(())
}

fn kind(ir: &mut Builder, name: &str, ty: Type, pointee: Option<&str>) -> ParamKind {
    let (space, align) = match (ty, pointee) {
        (Type::Ptr, Some("shared")) => (Space::Shared, 16),
        (Type::Ptr, Some("const")) => (Space::Constant, Object::BUFFER_ALIGN),
        (Type::Ptr, _) => (Space::Global, Object::BUFFER_ALIGN),
        _ => return ParamKind::Scalar(Scalar { ty, sign: Sign::Unsigned }),
    };
    let object = ir.kernel.objects.push(Object::new(name, space, None, align, Scalar::BYTE.into()));
    ParamKind::Pointer { object, nullable: true }
}
