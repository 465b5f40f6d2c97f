//! LLVM's types with their layout, and how each is split into scalars.

use std::ops::Range;
use std::sync::Arc;

use warpvet_ir::{Element, Scalar, Sign, Type};

pub type Ty = Arc<TyData>;

#[derive(Debug, PartialEq, Eq)]
pub struct TyData {
    pub kind: TyKind,
    /// The distance between elements of an array of this type.
    pub bytes: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum TyKind {
    Void,
    Int(u32),
    Float(Type),
    Pointer {
        address_space: u32,
    },
    /// An image, sampler or event, such as `spirv.Image`, held as an `i64`.
    Handle(String),
    Vector(Ty, u64),
    Array(Ty, u64),
    /// The fields with their offsets.
    Struct(Vec<(u64, Ty)>),
    /// The text names it.
    Unsupported(String),
}

impl TyData {
    /// The one scalar that holds this type exactly.
    pub fn scalar(&self) -> Option<Type> {
        match self.kind {
            TyKind::Int(bits) => Type::int(bits),
            TyKind::Float(ty) => Some(ty),
            TyKind::Pointer { .. } => Some(Type::Ptr),
            TyKind::Handle(_) => Some(Type::I64),
            _ => None,
        }
    }

    /// The type of a vector's lanes, or else this type.
    pub fn lane(&self) -> &TyData {
        match &self.kind {
            TyKind::Vector(lane, _) => lane,
            _ => self,
        }
    }

    /// The width of an integer that no scalar has, such as `i24` or `i128`.
    pub fn odd_width(&self) -> Option<u32> {
        match self.kind {
            TyKind::Int(bits) if Type::int(bits).is_none() => Some(bits),
            _ => None,
        }
    }

    /// The offset and type of a field, element or lane.
    pub fn part(&self, index: usize) -> Option<(u64, &Ty)> {
        match &self.kind {
            TyKind::Struct(fields) => fields.get(index).map(|(offset, ty)| (*offset, ty)),
            TyKind::Array(element, count) | TyKind::Vector(element, count) => {
                ((index as u64) < *count).then(|| (element.bytes * index as u64, element))
            }
            _ => None,
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = (u64, &Ty)> {
        (0..).map_while(|index| self.part(index))
    }

    /// The innermost element of nested arrays, and how many of them there are.
    pub fn flat(&self) -> (&TyData, u64) {
        match &self.kind {
            TyKind::Array(element, count) => {
                let (innermost, inner) = element.flat();
                (innermost, inner.saturating_mul(*count))
            }
            _ => (self, 1),
        }
    }

    /// Visits the types that have no parts, with their offsets, in order.
    pub fn each_leaf<'a>(&'a self, offset: u64, visit: &mut impl FnMut(u64, &'a TyData)) {
        match self.kind {
            TyKind::Void => {}
            TyKind::Struct(_) | TyKind::Array(..) | TyKind::Vector(..) => {
                self.parts().for_each(|(at, part)| part.each_leaf(offset + at, visit));
            }
            _ => visit(offset, self),
        }
    }

    /// The scalars that hold a value of this type. An integer of odd width is held in `i64`
    /// limbs, lowest first, with its spare bits zero.
    pub fn scalars(&self) -> Vec<Type> {
        let mut scalars = Vec::new();
        self.each_leaf(0, &mut |_, leaf| match leaf.odd_width() {
            Some(bits) => scalars.extend((0..bits.div_ceil(64)).map(|_| Type::I64)),
            None => scalars.push(leaf.scalar().unwrap_or(Type::I64)),
        });
        scalars
    }

    /// The layout of an object of this type that has no source type. Clang spells padding as
    /// bytes inside a struct, so those count as padding.
    pub fn element(&self) -> Element {
        let element = self.flat().0;
        let mut cover = Cover::default();
        element.cover(0, &mut cover);
        cover.element(element.bytes)
    }

    fn cover(&self, offset: u64, cover: &mut Cover) {
        let innermost = self.flat().0;
        if let Some(ty) = innermost.lane().scalar() {
            let sign = if ty.is_int() { Sign::Signed } else { Sign::Unsigned };
            return cover.add(offset..offset + self.bytes, Scalar { ty, sign });
        }
        if self.flat().1 > MAX_PADDED_ELEMENTS {
            return cover.add(offset..offset + self.bytes, Scalar::BYTE);
        }
        for (at, part) in self.parts().filter(|(_, part)| part.flat().0.kind != TyKind::Int(8)) {
            part.cover(offset + at, cover);
        }
    }
}

/// In a longer array inside a struct, the elements' padding is not listed.
pub(super) const MAX_PADDED_ELEMENTS: u64 = 1 << 16;

/// The bytes of an element that its fields cover, and what they are made of.
#[derive(Default)]
pub(super) struct Cover {
    ranges: Vec<Range<u64>>,
    scalar: Option<Scalar>,
}

impl Cover {
    pub fn add(&mut self, range: Range<u64>, scalar: Scalar) {
        let scalar = if scalar.ty == Type::Bool { Scalar::BYTE } else { scalar };
        let is_mixed = self.scalar.is_some_and(|known| known.ty != scalar.ty);
        self.scalar = Some(if is_mixed { Scalar::BYTE } else { self.scalar.unwrap_or(scalar) });
        self.ranges.push(range);
    }

    pub fn element(mut self, bytes: u64) -> Element {
        self.ranges.sort_by_key(|range| range.start);
        self.ranges.push(bytes..bytes);
        let (mut padding, mut covered) = (Vec::new(), 0);
        for range in self.ranges {
            if covered < range.start.min(bytes) {
                padding.push(covered..range.start.min(bytes));
            }
            covered = covered.max(range.end);
        }
        let scalar = self.scalar.filter(|scalar| bytes.is_multiple_of(scalar.ty.bytes()));
        Element { bytes: bytes.max(1), scalar: scalar.unwrap_or(Scalar::BYTE), padding }
    }
}
