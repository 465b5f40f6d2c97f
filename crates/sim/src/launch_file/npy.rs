//! Reads the values of a NumPy array.

use std::io::{Error, Result};
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use warpvet_ir::{Scalar, Type};

use super::{MAX_NPY_BYTES, number, read_at_most};

/// An array of plain numbers has two in its header. The header's parser recurses on each.
const MAX_BRACKETS: usize = 4;

/// The bits of the array's values in C order. Integers of the right width stand for any type, so
/// that NumPy can hold the floats which it lacks.
pub fn read(path: &Path, scalar: Scalar) -> Result<Vec<u64>> {
    let bytes = read_at_most(path, MAX_NPY_BYTES)?;
    let description = bytes.iter().skip(12).take_while(|&&byte| byte != b'\n');
    if description.filter(|byte| b"([{".contains(byte)).count() > MAX_BRACKETS {
        return Err(Error::other("it is not an array of plain numbers"));
    }
    let mut data = bytes.as_slice();
    let header = NpyHeader::from_reader(&mut data)?;
    let DType::Plain(element) = header.dtype() else {
        return Err(Error::other("it is not an array of plain numbers"));
    };
    let (ty, width) = (scalar.ty, scalar.ty.bytes());
    let suits = match element.type_char() {
        TypeChar::Float => matches!(ty, Type::F16 | Type::F32 | Type::F64),
        TypeChar::Int | TypeChar::Uint | TypeChar::Bool => !matches!(ty, Type::F32 | Type::F64),
        _ => false,
    };
    if !suits || element.size_field() != width {
        let wanted = number::type_name(scalar);
        return Err(Error::other(format!(
            "its type is `{element}`, but the buffer holds {wanted}"
        )));
    }
    if header.order() == Order::Fortran && header.shape().len() > 1 {
        return Err(Error::other("it is in Fortran order; save `numpy.ascontiguousarray` of it"));
    }
    let size = header.shape().iter().try_fold(width, |size, &axis| size.checked_mul(axis));
    let data = size
        .and_then(|size| data.get(..size as usize))
        .ok_or_else(|| Error::other("it is cut short"))?;
    let push = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
    let value = |bytes: &[u8]| match element.endianness() {
        Endianness::Big => bytes.iter().fold(0, push),
        Endianness::Little | Endianness::Irrelevant => bytes.iter().rfold(0, push),
    };
    Ok(data.chunks_exact(width as usize).map(value).collect())
}
