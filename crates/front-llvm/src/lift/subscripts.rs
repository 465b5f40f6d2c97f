//! Address arithmetic, and the subscripts into arrays inside structs that an address rests on.
//!
//! A subscript is checked when the address is used for an access, since forming the address
//! just past an array is legal. An array of arrays counts as one flat array.

use std::sync::Arc;

use warpvet_ir::{BinaryOp, Comparison, Sign};

use super::*;

#[derive(Clone)]
pub(super) struct Target {
    ty: Ty,
    subscripts: Vec<Subscript>,
    /// Whether `ty` is the array of the last subscript, or a row of it.
    is_open: bool,
    /// Of a SYCL accessor's element: each index, with the accessor's range in that dimension.
    coordinates: Vec<(Value, Value)>,
}

#[derive(Clone)]
struct Subscript {
    /// The size of the struct, and the array's offset in it.
    field: (u64, u64),
    /// What clang called the field's address: its name, perhaps with a number after it.
    hint: Arc<str>,
    count: u64,
    index: Option<Value>,
}

impl Lifted {
    pub(super) fn pointer_to(address: Value, ty: &Ty) -> Lifted {
        let has_parts = ty.part(0).is_some();
        Lifted {
            scalars: smallvec![address],
            target: has_parts.then(|| Rc::new(Target::new(ty))),
            is_held: false,
        }
    }
}

impl Lifted {
    /// The same pointer, which may be used only if each index is below its size.
    pub(super) fn at_coordinates(self, ty: &Ty, coordinates: Vec<(Value, Value)>) -> Lifted {
        Lifted { target: Some(Rc::new(Target { coordinates, ..Target::new(ty) })), ..self }
    }
}

impl Target {
    fn new(ty: &Ty) -> Self {
        Target { ty: ty.clone(), subscripts: Vec::new(), is_open: false, coordinates: Vec::new() }
    }

    /// Moves to a field of a struct, and gives its offset.
    fn enter_field(&mut self, index: usize, hint: &str) -> Option<u64> {
        let (offset, field) = self.ty.part(index)?;
        let count = field.flat().1;
        // A last member of one element or none stands for as many as were allocated.
        let is_flexible = count <= 1
            && self.ty.parts().skip(index + 1).all(|(_, ty)| ty.flat().0.kind == TyKind::Int(8));
        self.is_open = matches!(field.kind, TyKind::Array(..)) && !is_flexible;
        if self.is_open {
            let field = (self.ty.bytes, offset);
            self.subscripts.push(Subscript { field, hint: hint.into(), count, index: None });
        }
        self.ty = field.clone();
        Some(offset)
    }

    /// The same address as a pointer to `ty`. LLVM folds away the step to a global's first field.
    fn viewed_as(&self, ty: &Ty) -> Target {
        let mut inner = self.clone();
        while inner.ty != *ty {
            match &inner.ty.kind {
                TyKind::Array(element, _) => inner.ty = element.clone(),
                TyKind::Struct(fields) if !fields.is_empty() => _ = inner.enter_field(0, ""),
                _ => return Target { ty: ty.clone(), is_open: false, ..self.clone() },
            }
        }
        inner
    }
}

impl Lifter<'_> {
    /// `getelementptr`.
    pub(super) fn address(
        &mut self,
        source: &Ty,
        name: &str,
        tys: &[&Ty],
        args: &[Lifted],
    ) -> Option<Lifted> {
        if tys.iter().any(|ty| ty.scalar().is_none()) {
            return None;
        }
        let mut address = args[0].scalars[0];
        let indices: Scalars = args[1..]
            .iter()
            .map(|index| self.resize(index.scalars[0], Type::I64, Sign::Signed))
            .collect();
        let Some((&step, path)) = indices.split_first() else { return Some(args[0].clone()) };
        let mut target = match &args[0].target {
            Some(target) if self.b.kernel.constant(step) == Some(0) => target.viewed_as(source),
            _ => Target::new(source),
        };
        address = self.advance(address, step, source.bytes);
        for &index in path {
            let (TyKind::Array(element, _) | TyKind::Vector(element, _)) = &target.ty.kind else {
                let offset = target.enter_field(self.b.kernel.constant(index)? as usize, name)?;
                address = self.b.offset(address, offset as i64);
                continue;
            };
            address = self.advance(address, index, element.bytes);
            if let Some(open) = target.subscripts.last_mut().filter(|_| target.is_open) {
                let flat = self.binary_const(BinaryOp::Mul, index, element.flat().1);
                open.index =
                    Some(open.index.map_or(flat, |row| self.binary(BinaryOp::Add, row, flat)));
            }
            target.is_open &= matches!(element.kind, TyKind::Array(..));
            target.ty = element.clone();
        }
        // An optimiser may use any array type for any arithmetic.
        let target = self.module.from_source.then(|| Rc::new(target));
        Some(Lifted { scalars: smallvec![address], target, is_held: false })
    }

    fn advance(&mut self, address: Value, index: Value, stride: u64) -> Value {
        let bytes = self.binary_const(BinaryOp::Mul, index, stride);
        match self.b.kernel.constant(bytes) {
            Some(bytes) => self.b.offset(address, bytes as i64),
            None => self.b.value(Op::Offset, &[address, bytes], Type::Ptr),
        }
    }

    /// For a pointer that goes where its coordinates cannot follow. It may be only the end of a row,
    /// so a proof needs them inside, but only an `atomic_ref` is known to use it.
    pub(super) fn check_escaping(&mut self, pointer: &Lifted) {
        for &(mut index, size) in pointer.target.iter().flat_map(|target| &target.coordinates) {
            let functions = &self.module.functions;
            if !self.stack.iter().any(|&id| functions[id].symbol.contains("atomic_ref")) {
                if self.module.is_for_running {
                    return;
                }
                let is_inside = self.b.compare(Comparison::Lt(Sign::Unsigned), index, size);
                let use_of_it =
                    Op::Opaque("the use of an element beyond its accessor's range".into());
                let unknown = self.b.value(use_of_it, &[], Type::I64);
                index = self.b.select(is_inside, index, unknown);
            }
            self.check_coordinate(index, size);
        }
    }

    pub(super) fn check_subscripts(&mut self, pointer: &Lifted) {
        for &(index, size) in pointer.target.iter().flat_map(|target| &target.coordinates) {
            self.check_coordinate(index, size);
        }
        let subscripts = pointer.target.iter().flat_map(|target| &target.subscripts);
        for Subscript { field, hint, count, index } in subscripts {
            if let Some(index) = index.filter(|&index| !self.is_below(index, *count)) {
                let names = self.module.source_types.array_fields(field.0, field.1);
                let name = names.max_by_key(|name| (hint.starts_with(name), name.len()));
                self.subscript(&name.unwrap_or(hint).into(), *count, index);
            }
        }
    }

    fn is_below(&self, index: Value, count: u64) -> bool {
        self.b.kernel.constant(index).is_some_and(|index| index < count)
    }

    pub(super) fn subscript(&mut self, array: &Arc<str>, count: u64, index: Value) {
        if !self.is_below(index, count) {
            self.b.effect(Op::Subscript { array: array.clone(), count }, &[index]);
        }
    }
}
