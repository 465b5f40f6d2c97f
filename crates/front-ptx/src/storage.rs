//! Turns declared variables into objects.

use warpvet_ir::{Builder, Initial, Object, Op, Space, Type, eval};

use crate::Error;
use crate::demangle;
use crate::lift::{Format, Symbol};
use crate::syntax::{Declaration, Operand, Variable};

/// The bits of a literal that is used as `ty`.
pub(crate) fn literal(operand: &Operand, ty: Type) -> Option<u64> {
    let number = match *operand {
        Operand::Int { bits, .. } if ty == Type::Bool => return Some((bits != 0).into()),
        Operand::Int { bits, .. } if ty.is_int() => return Some(bits),
        Operand::Int { bits, unsigned: true } => bits as f64,
        Operand::Int { bits, unsigned: false } => bits as i64 as f64,
        Operand::Single(bits) if ty.bits() == 32 => return Some(bits.into()),
        Operand::Single(bits) => f32::from_bits(bits).into(),
        Operand::Double(number) if ty.bits() == 64 => return Some(number.to_bits()),
        Operand::Double(number) => number,
        _ => return None,
    };
    match ty {
        Type::I32 => Some(eval::from_f64(Type::F32, number)),
        _ => ty.is_float().then(|| eval::from_f64(ty, number)),
    }
}

pub(crate) fn format(declaration: &Declaration) -> Result<Format, Error> {
    let unknown = || declaration.position.error(format!("`.{}` is not a type", declaration.ty));
    Format::named(declaration.ty).ok_or_else(unknown)
}

/// The variable's size, if the declaration fixes it.
pub fn size(declaration: &Declaration, variable: &Variable) -> Result<Option<u64>, Error> {
    let mut bytes = format(declaration)?.bytes() * u64::from(declaration.lanes);
    for extent in &variable.extents {
        let listed = variable.initializer.as_ref().map(|values| values.items().len() as u64);
        let Some(extent) = extent.or(listed) else { return Ok(None) };
        bytes = bytes.saturating_mul(extent);
    }
    if bytes >= Object::MAX_BYTES {
        return Err(declaration.position.error(format!("`{}` is too large", variable.name)));
    }
    Ok(Some(bytes))
}

pub(crate) fn allocate(
    ir: &mut Builder,
    declaration: &Declaration,
    variable: &Variable,
) -> Result<Symbol, Error> {
    if declaration.space == "tex" || matches!(declaration.ty, "texref" | "samplerref" | "surfref") {
        return Ok(Symbol::Handle);
    }
    let space = match declaration.space {
        "global" => Space::Global,
        "const" => Space::Constant,
        "shared" => Space::Shared,
        _ => Space::Private,
    };
    let (format, bytes) = (format(declaration)?, size(declaration, variable)?);
    if format.ty == Type::Bool
        || variable.range.is_some()
        || (space == Space::Private && bytes.is_none())
    {
        let message = format!("`{}` cannot be declared like this in memory", variable.name);
        return Err(declaration.position.error(message));
    }
    let align = declaration.align.unwrap_or(format.bytes() * u64::from(declaration.lanes));
    let is_dynamic = |object: &Object| object.space == Space::Shared && object.bytes.is_none();
    let mut object =
        Object::new(variable_name(variable.name), space, bytes, align, format.scalar().into());
    if is_dynamic(&object) {
        object.align = align.max(16);
        let mut objects = ir.kernel.objects.iter_mut();
        if let Some((id, known)) = objects.find(|(_, known)| is_dynamic(known)) {
            known.align = known.align.max(align);
            return Ok(Symbol::Variable(ir.address_of(id), space));
        }
    }
    // The host can overwrite any variable that the source names, but not the compiler's tables.
    let is_compilers = variable.name.contains('$') || variable.name.starts_with("__");
    if let (Some(Operand::Vector(values)), [_], true) =
        (&variable.initializer, &variable.extents[..], is_compilers)
    {
        let width = format.ty.bytes() as usize;
        let values: Option<Vec<u64>> =
            values.iter().map(|value| literal(value, format.ty)).collect();
        if let Some(values) = values.filter(|values| Some((values.len() * width) as u64) <= bytes) {
            let bytes = values.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(width));
            object.initial = Initial::Bytes(bytes.collect());
        }
    }
    object.symbol = (object.initial == Initial::Input).then(|| variable.name.to_owned());
    let id = ir.kernel.objects.push(object);
    if declaration.space == "local" {
        ir.effect(Op::Forget(id), &[]);
    }
    Ok(Symbol::Variable(ir.address_of(id), space))
}

/// `tile` for the mangled `kernel(float*)::tile`.
pub fn variable_name(symbol: &str) -> String {
    let name = demangle(symbol);
    name.rsplit("::").next().unwrap_or(&name).to_owned()
}
