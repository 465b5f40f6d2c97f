//! A kernel's parameters: one for each number and pointer that the host passes.

use rustc_hash::FxHashSet;
use warpvet_ir::{
    Access, Comparison, Holder, Initial, Object, ObjectId, ParamKind, Scalar, Sign, Slot, Space,
};

use super::*;

impl Lifter<'_> {
    pub(super) fn params(&mut self, function: &Function) -> Vec<Lifted> {
        let mut names = FxHashSet::default();
        (function.params.iter().enumerate())
            .map(|(index, param)| {
                // The members of a parameter pack share one name.
                let name = match param.name.as_str() {
                    "" => format!("arg{index}"),
                    name if !names.insert(name) => format!("{name}{index}"),
                    name => name.to_owned(),
                };
                self.param(index as u32, &name, param)
            })
            .collect()
    }

    pub(super) fn param(&mut self, argument: u32, name: &str, param: &Parameter) -> Lifted {
        if let Some(handle) = self.opencl.handle_param(&mut self.b, argument, name, &param.ty) {
            return handle.into();
        }
        let types = &self.module.source_types;
        let ty = param.by_value.as_ref().map_or(&param.ty, |(ty, _)| ty);
        let source = param.source_type.filter(|&source| types.0[source].bytes == ty.bytes);
        let mut leaves = Vec::new();
        source.into_iter().for_each(|source| types.leaves(source, name, 0, &mut leaves));
        let Some((ty, align)) = &param.by_value else {
            if !leaves.iter().map(|leaf| leaf.scalar.ty).eq(ty.scalars()) {
                leaves = plain_leaves(ty, name);
            }
            let space = match ty.kind {
                TyKind::Pointer { address_space } => self.module.language.space(address_space),
                _ => Space::Global,
            };
            let scalars =
                leaves.iter().map(|leaf| self.leaf(argument, leaf, space, !param.is_reference));
            return scalars.collect::<Scalars>().into();
        };
        if source.is_none() {
            leaves = plain_leaves(ty, name);
        }
        let element = source.and_then(|source| types.element(source));
        let copy = self.b.variable(name, ty.bytes, *align, element.unwrap_or_else(|| ty.element()));
        for leaf in &leaves {
            let mut value = self.leaf(argument, leaf, Space::Global, true);
            if leaf.scalar.ty == Type::Bool {
                value = self.b.resize(value, Type::I8, Sign::Unsigned);
            }
            let address = self.b.offset(copy, leaf.offset as i64);
            self.b.effect(Op::Store(Access::plain(1)), &[address, value]);
        }
        Lifted::pointer_to(copy, ty)
    }

    pub(super) fn leaf(
        &mut self,
        argument: u32,
        leaf: &Leaf,
        space: Space,
        may_be_null: bool,
    ) -> Value {
        let slot = Some(Slot { argument, offset: leaf.offset });
        if leaf.scalar.ty != Type::Ptr {
            return self.b.param_in(slot, &leaf.path, ParamKind::Scalar(leaf.scalar));
        }
        let types = &self.module.source_types.0;
        if leaf.pointee.is_some_and(|pointee| matches!(types[pointee].shape, Shape::Function)) {
            return self.function_pointer(&leaf.path);
        }
        let object = self.b.kernel.objects.push(self.buffer(leaf, space));
        leaf.pointee.into_iter().for_each(|element| self.add_pointees(object, element, true));
        // Until `settle_nullable`, so that normalizing keeps the kernel's tests for null.
        let nullable = may_be_null && space != Space::Shared;
        self.b.param_in(slot, &leaf.path, ParamKind::Pointer { object, nullable })
    }

    fn buffer(&self, pointer: &Leaf, space: Space) -> Object {
        let element = pointer.pointee.and_then(|pointee| self.module.source_types.element(pointee));
        let element = element.unwrap_or_else(|| Scalar::BYTE.into());
        Object::new(&pointer.path, space, None, Object::BUFFER_ALIGN, element)
    }

    /// Gives each pointer in the elements of an input its own buffers.
    pub(super) fn add_pointees(&mut self, holder: ObjectId, element: SourceTypeId, is_array: bool) {
        let (object, mut pointers) = (&self.b.kernel.objects[holder], Vec::new());
        if object.initial != Initial::Input {
            return;
        }
        let is_lone = matches!(self.module.source_types.0[element].shape, Shape::Pointer(_));
        let path = match (is_array, is_lone) {
            (true, _) => format!("{}[]", object.name),
            (false, true) => format!("*{}", object.name),
            (false, false) => object.name.clone(),
        };
        self.module.source_types.pointers(element, &path, 0, &mut pointers);
        for pointer in pointers {
            let holder = Some(Holder { object: holder, offset: pointer.offset });
            self.b.kernel.objects.push(Object { holder, ..self.buffer(&pointer, Space::Global) });
        }
    }

    /// A buffer's address never equals a function's, so the parameter is a number instead: 0 for
    /// null, then one for each function whose address is taken, then some other function.
    fn function_pointer(&mut self, name: &str) -> Value {
        let number = Scalar { ty: Type::I32, sign: Sign::Unsigned };
        let choice = self.b.param(name, ParamKind::Scalar(number));
        let mut targets = vec![self.b.constant(Type::Ptr, 0)];
        targets.extend(self.module.address_taken.iter().map(|&id| self.function_address(id)));
        let other = self.function_object(name);
        targets.into_iter().zip(0..).fold(other, |otherwise, (target, number)| {
            let number = self.b.constant(Type::I32, number);
            let is_chosen = self.b.compare(Comparison::Eq, choice, number);
            self.b.select(is_chosen, target, otherwise)
        })
    }
}

/// The leaves of a parameter that has no source type.
fn plain_leaves(ty: &TyData, name: &str) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    ty.each_leaf(0, &mut |start, leaf| {
        for (ty, offset) in leaf.scalars().into_iter().zip((start..).step_by(8)) {
            let is_signed = matches!(leaf.kind, TyKind::Int(2..));
            let scalar = Scalar { ty, sign: if is_signed { Sign::Signed } else { Sign::Unsigned } };
            leaves.push(Leaf {
                path: format!("{name}.f{}", leaves.len()),
                offset,
                scalar,
                pointee: None,
            });
        }
    });
    if let [only] = &mut leaves[..] {
        only.path = name.to_owned();
    }
    leaves
}
