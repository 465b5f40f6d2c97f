//! Types as the source declared them, from debug information.

use cranelift_entity::{PrimaryMap, entity_impl};
use warpvet_ir::{Element, Scalar, Sign, Type};

use super::ty::{Cover, MAX_PADDED_ELEMENTS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceTypeId(u32);
entity_impl!(SourceTypeId);

/// Qualifiers and typedefs are left out.
pub struct SourceType {
    pub bytes: u64,
    pub shape: Shape,
}

pub enum Shape {
    Number(Scalar),
    Pointer(Option<SourceTypeId>),
    /// With the count of each dimension.
    Array(SourceTypeId, Vec<u64>),
    Vector(SourceTypeId, u64),
    Struct(Vec<Field>),
    Union(Vec<Field>),
    Function,
    Opaque,
}

pub struct Field {
    /// Empty for a base class or an anonymous member.
    pub name: String,
    pub offset: u64,
    pub ty: SourceTypeId,
    /// For a bit-field, the number of bytes that it touches.
    pub bit_field: Option<u64>,
}

impl Field {
    fn path(&self, owner: &str) -> String {
        if self.name.is_empty() { owner.to_owned() } else { format!("{owner}.{}", self.name) }
    }
}

const MAX_POINTERS: usize = 32;

/// A number or a pointer inside a value.
pub struct Leaf {
    pub path: String,
    pub offset: u64,
    pub scalar: Scalar,
    pub pointee: Option<SourceTypeId>,
}

const POINTER: Scalar = Scalar { ty: Type::Ptr, sign: Sign::Unsigned };

#[derive(Default)]
pub struct SourceTypes(pub PrimaryMap<SourceTypeId, SourceType>);

impl SourceTypes {
    /// The layout of a variable: that of its elements, if it is an array.
    pub fn variable_element(&self, id: SourceTypeId) -> Option<Element> {
        self.element(self.innermost(id))
    }

    /// The elements of nested arrays, or else the type itself.
    pub fn innermost(&self, mut id: SourceTypeId) -> SourceTypeId {
        while let Shape::Array(element, _) = self.0[id].shape {
            id = element;
        }
        id
    }

    pub fn element(&self, id: SourceTypeId) -> Option<Element> {
        let bytes = self.0[id].bytes;
        let mut cover = Cover::default();
        self.cover(id, 0, &mut cover);
        (bytes > 0).then(|| cover.element(bytes))
    }

    fn cover(&self, id: SourceTypeId, offset: u64, cover: &mut Cover) {
        let SourceType { bytes, shape } = &self.0[id];
        let whole = offset..offset + bytes;
        match shape {
            Shape::Number(scalar) => cover.add(whole, *scalar),
            Shape::Pointer(_) => cover.add(whole, POINTER),
            Shape::Function | Shape::Opaque => cover.add(whole, Scalar::BYTE),
            Shape::Vector(lane, count) => {
                (0..*count)
                    .for_each(|i| self.cover(*lane, offset + i * self.0[*lane].bytes, cover));
            }
            Shape::Array(id, _) => match self.element(*id) {
                Some(element)
                    if element.padding.is_empty()
                        || bytes / element.bytes > MAX_PADDED_ELEMENTS =>
                {
                    cover.add(whole, element.scalar)
                }
                Some(element) => {
                    whole.step_by(element.bytes as usize).for_each(|at| self.cover(*id, at, cover));
                }
                None => {}
            },
            // Writing a bit-field reads its neighbours, so their bytes count as written.
            Shape::Struct(fields) | Shape::Union(fields) => (fields.iter())
                .filter(|field| field.bit_field.is_none())
                .for_each(|field| self.cover(field.ty, offset + field.offset, cover)),
        }
    }

    /// Appends the pointers to data in a value named `path`, but for those in unions and past the
    /// first [`MAX_POINTERS`].
    pub fn pointers(&self, id: SourceTypeId, path: &str, offset: u64, found: &mut Vec<Leaf>) {
        match &self.0[id].shape {
            _ if found.len() >= MAX_POINTERS => {}
            &Shape::Pointer(Some(pointee)) if matches!(self.0[pointee].shape, Shape::Function) => {}
            &Shape::Pointer(pointee) => {
                found.push(Leaf { path: path.to_owned(), offset, scalar: POINTER, pointee });
            }
            Shape::Array(element, counts) => {
                for index in 0..counts.iter().product() {
                    let (before, mut rest, mut subscripts) = (found.len(), index, String::new());
                    for count in counts.iter().rev() {
                        subscripts.insert_str(0, &format!("[{}]", rest % count));
                        rest /= count;
                    }
                    let start = offset + index * self.0[*element].bytes;
                    self.pointers(*element, &format!("{path}{subscripts}"), start, found);
                    if found.len() == before {
                        break;
                    }
                }
            }
            Shape::Struct(fields) => {
                for field in fields.iter().filter(|field| !field.name.starts_with("_vptr")) {
                    self.pointers(field.ty, &field.path(path), offset + field.offset, found);
                }
            }
            _ => {}
        }
    }

    /// Appends the numbers and pointers of a value named `path`, which do not overlap.
    pub fn leaves(&self, id: SourceTypeId, path: &str, offset: u64, leaves: &mut Vec<Leaf>) {
        let mut leaf = |scalar, pointee| {
            leaves.push(Leaf { path: path.to_owned(), offset, scalar, pointee });
        };
        match &self.0[id].shape {
            Shape::Number(scalar) => leaf(*scalar, None),
            Shape::Pointer(pointee) => leaf(POINTER, *pointee),
            Shape::Function | Shape::Opaque => raw_bytes(path, offset, self.0[id].bytes, leaves),
            Shape::Vector(lane, count) => {
                for i in 0..*count {
                    let path = match count {
                        ..=4 => format!("{path}.{}", ['x', 'y', 'z', 'w'][i as usize]),
                        _ => format!("{path}.s{i:x}"),
                    };
                    self.leaves(*lane, &path, offset + i * self.0[*lane].bytes, leaves);
                }
            }
            Shape::Array(element, counts) => {
                let mut paths = vec![path.to_owned()];
                for &count in counts {
                    let indexed = |path: String| (0..count).map(move |i| format!("{path}[{i}]"));
                    paths = paths.into_iter().flat_map(indexed).collect();
                }
                for (path, i) in paths.iter().zip(0..) {
                    self.leaves(*element, path, offset + i * self.0[*element].bytes, leaves);
                }
            }
            Shape::Struct(fields) => {
                fields.iter().for_each(|field| self.field_leaves(field, path, offset, leaves));
            }
            Shape::Union(fields) => {
                let widest = fields.iter().rev().max_by_key(|field| self.0[field.ty].bytes);
                widest.into_iter().for_each(|field| self.field_leaves(field, path, offset, leaves));
            }
        }
    }

    fn field_leaves(&self, field: &Field, owner: &str, offset: u64, leaves: &mut Vec<Leaf>) {
        let path = field.path(owner);
        match field.bit_field {
            Some(bytes) => raw_bytes(&path, offset + field.offset, bytes, leaves),
            None => self.leaves(field.ty, &path, offset + field.offset, leaves),
        }
    }

    /// The fields at `offset` in the structs of `bytes` bytes.
    pub fn fields_at(&self, bytes: u64, offset: u64) -> impl Iterator<Item = &Field> {
        let fields = self.0.values().flat_map(move |ty| match &ty.shape {
            Shape::Struct(fields) | Shape::Union(fields) if ty.bytes == bytes => &fields[..],
            _ => &[],
        });
        fields.filter(move |field| field.offset == offset)
    }

    /// The names that an array at `offset` in a struct of `bytes` bytes has in the source.
    pub fn array_fields(&self, bytes: u64, offset: u64) -> impl Iterator<Item = &str> {
        self.fields_at(bytes, offset)
            .filter(|field| matches!(self.0[field.ty].shape, Shape::Array(..)))
            .map(|field| field.name.as_str())
    }
}

/// One leaf for each byte that the last leaf does not already stand for.
fn raw_bytes(path: &str, start: u64, bytes: u64, leaves: &mut Vec<Leaf>) {
    for offset in start..start + bytes {
        if leaves.last().is_none_or(|last| last.offset < offset) {
            let path = format!("{path}.byte{}", offset - start);
            leaves.push(Leaf { path, offset, scalar: Scalar::BYTE, pointee: None });
        }
    }
}
