//! Reads and writes what the program passes by address.

use std::ffi::{CStr, c_char, c_void};

use opencl_sys::*;

use super::{Result, require};
pub use crate::process::slice;

/// A pointer to memory, or to the program's own data.
pub type Pointer = *mut c_void;

/// Writes a result, unless the program does not want it.
pub fn put<T>(place: *mut T, value: T) {
    if !place.is_null() {
        unsafe { place.write_unaligned(value) };
    }
}

pub fn read<T: Copy>(place: *const T) -> Option<T> {
    (!place.is_null()).then(|| unsafe { place.read_unaligned() })
}

/// A list that is null if, and only if, it is empty.
pub fn counted<'a, T>(count: cl_uint, first: *const T, status: cl_int) -> Result<&'a [T]> {
    require(first.is_null() == (count == 0), status)?;
    Ok(slice(first, count as usize))
}

pub fn c_bytes<'a>(string: *const c_char) -> Option<&'a [u8]> {
    (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) }.to_bytes())
}

/// Keys and values, with the zero that ends them. Empty for a null pointer.
pub fn properties(first: *const u64) -> Vec<u64> {
    let mut all = Vec::new();
    while let Some(key) = read(first).and_then(|_| read(first.wrapping_add(all.len()))) {
        all.push(key);
        if key == 0 {
            break;
        }
        all.extend(read(first.wrapping_add(all.len())));
    }
    all
}

pub fn pairs(properties: &[u64]) -> impl Iterator<Item = (u64, u64)> {
    properties.as_chunks().0.iter().map(|&[key, value]| (key, value))
}

/// Gives as many of `all` as there is room for, and how many there are.
pub fn put_some<T: Copy>(all: &[T], room: cl_uint, first: *mut T, count: *mut cl_uint) -> Result {
    require(first.is_null() || room > 0, CL_INVALID_VALUE)?;
    for (index, &each) in all.iter().take(if first.is_null() { 0 } else { room as _ }).enumerate() {
        put(first.wrapping_add(index), each);
    }
    put(count, all.len() as cl_uint);
    Ok(())
}

/// The value of a query.
pub struct Info(Vec<u8>);

/// `T` has no padding.
pub fn bytes_of<T: Copy>(values: &[T]) -> &[u8] {
    slice(values.as_ptr().cast(), size_of_val(values))
}

pub fn list<T: Copy>(values: &[T]) -> Info {
    Info(bytes_of(values).into())
}

pub fn value<T: Copy>(value: T) -> Info {
    list(&[value])
}

pub fn flag(holds: bool) -> Info {
    value(cl_bool::from(holds))
}

pub fn text(text: impl AsRef<[u8]>) -> Info {
    Info([text.as_ref(), b"\0"].concat())
}

impl Info {
    pub fn give(self, room: usize, place: Pointer, size: *mut usize) -> Result {
        if !place.is_null() {
            require(room >= self.0.len(), CL_INVALID_VALUE)?;
            unsafe { place.cast::<u8>().copy_from(self.0.as_ptr(), self.0.len()) };
        }
        put(size, self.0.len());
        Ok(())
    }
}
