//! Constants, and the objects that stand for global variables and functions.

use std::sync::Arc;

use warpvet_ir::{Initial, Object, ObjectId, Scalar, Space};

use super::*;

#[derive(Default)]
pub(super) struct Addresses {
    pub variables: FxHashMap<GlobalId, Value>,
    pub functions: FxHashMap<FunctionId, Value>,
    dynamic_shared: Option<ObjectId>,
}

impl Language {
    /// Where an address space's objects are. Generic pointers from the host are global.
    pub(super) fn space(self, address_space: u32) -> Space {
        match (self, address_space) {
            (_, SHARED_SPACE) => Space::Shared,
            (Language::Cuda, 4) | (Language::OpenCl | Language::Sycl, 2) => Space::Constant,
            _ => Space::Global,
        }
    }
}

/// Writes the numbers of `constant` at `offset`, and lists the addresses in it.
pub fn flatten<'c>(
    constant: &'c Arc<Constant>,
    offset: u64,
    bytes: &mut Vec<u8>,
    addresses: &mut Vec<(u64, &'c Arc<Constant>)>,
) {
    match &constant.kind {
        ConstantKind::Zero | ConstantKind::Undefined => {}
        ConstantKind::Bytes(number) => {
            bytes.resize(offset as usize, 0);
            bytes.extend(number);
        }
        ConstantKind::Aggregate(parts) => (parts.iter().zip(constant.ty.parts()))
            .for_each(|(part, (at, _))| flatten(part, offset + at, bytes, addresses)),
        _ => addresses.push((offset, constant)),
    }
}

fn starts_with_addresses(global: &Global) -> bool {
    let mut aimed = Vec::new();
    global.initializer.iter().for_each(|value| flatten(value, 0, &mut Vec::new(), &mut aimed));
    !aimed.is_empty()
}

impl Lifter<'_> {
    pub(super) fn constant(&mut self, constant: &Constant) -> Lifted {
        let ty = &constant.ty;
        let scalars: Scalars = match &constant.kind {
            ConstantKind::Undefined if ty.scalar().is_some() => {
                results(&mut self.b, Op::Arbitrary("an undefined value".into()), &[], &ty.scalars())
            }
            // Clang builds vectors and structs by overwriting undefined ones.
            ConstantKind::Zero | ConstantKind::Undefined => {
                ty.scalars().into_iter().map(|ty| self.b.constant(ty, 0)).collect()
            }
            ConstantKind::Bytes(bytes) => {
                let scalars = ty.scalars();
                let chunks = bytes.chunks(scalars[0].bytes() as usize);
                chunks
                    .zip(scalars)
                    .map(|(bytes, ty)| self.b.constant(ty, little_endian(bytes)))
                    .collect()
            }
            ConstantKind::Aggregate(parts) => {
                parts.iter().flat_map(|part| self.constant(part).scalars).collect()
            }
            &ConstantKind::Global(id) => {
                return Lifted::pointer_to(self.global(id), &self.module.globals[id].ty);
            }
            &ConstantKind::Function(id) => smallvec![self.function_address(id)],
            ConstantKind::Expression(instr) => {
                let operands = instr.args.iter().filter_map(Operand::constant);
                let (tys, args): (Vec<_>, Vec<_>) =
                    operands.map(|operand| (&operand.ty, self.constant(operand))).unzip();
                return self.compute(instr, &tys, &args);
            }
        };
        scalars.into()
    }

    pub(super) fn function_address(&mut self, id: FunctionId) -> Value {
        if let Some(&known) = self.addresses.functions.get(&id) {
            return known;
        }
        let address = self.function_object(&self.module.functions[id].name);
        self.addresses.functions.insert(id, address);
        address
    }

    /// An address that stands for a function.
    pub(super) fn function_object(&mut self, name: &str) -> Value {
        let mut object = Object::new(name, Space::Constant, Some(1), 1, Scalar::BYTE.into());
        object.initial = Initial::Bytes(Vec::new());
        let object = self.b.kernel.objects.push(object);
        self.b.address_of(object)
    }

    pub(super) fn global(&mut self, id: GlobalId) -> Value {
        let global = &self.module.globals[id];
        if self.module.is_for_running && !global.is_constant && starts_with_addresses(global) {
            let what = format!("`{}`, a variable that starts as an address", global.variable.name);
            self.b.effect(Op::Unknown(what.into()), &[]);
        }
        if let Some(&known) = self.addresses.variables.get(&id) {
            return known;
        }
        if self.host.is_some() && !(global.is_constant && global.initializer.is_some()) {
            return self.host_variable(id);
        }
        let space = self.module.language.space(global.address_space);
        let element = global.variable.element.clone().unwrap_or_else(|| global.ty.element());
        let is_unsized =
            global.initializer.is_none() && (global.ty.bytes == 0 || space == Space::Shared);
        let bytes = (!is_unsized).then_some(global.ty.bytes);
        let mut object = Object::new(&global.variable.name, space, bytes, global.align, element);
        let (mut table, mut pointers) = (Vec::new(), Vec::new());
        if let Some(initializer) =
            global.initializer.as_ref().filter(|_| global.is_constant && space != Space::Shared)
        {
            flatten(initializer, 0, &mut table, &mut pointers);
            (object.space, object.initial) = (Space::Constant, Initial::Bytes(table));
        }
        // Bytes cannot hold a pointer, so each thread builds its own copy of a table of them.
        if !pointers.is_empty() {
            (object.space, object.initial) = (Space::Private, Initial::Unset);
        }
        object.symbol = (object.initial == Initial::Input).then(|| global.symbol.clone());
        let object = match space {
            Space::Shared if is_unsized => self.dynamic_shared(object),
            _ => self.b.kernel.objects.push(object),
        };
        // A pointer that the source aims at a variable does not have its own buffer.
        if let Some(ty) = global.variable.ty.filter(|_| !starts_with_addresses(global)) {
            let element = self.module.source_types.innermost(ty);
            self.add_pointees(object, element, element != ty);
        }
        let address = self.b.address_of(object);
        self.addresses.variables.insert(id, address);
        if let Some(initializer) = global.initializer.as_ref().filter(|_| !pointers.is_empty()) {
            let entry = self.b.kernel.entry();
            let resume = std::mem::replace(&mut self.b.block, entry);
            let value = self.constant(initializer).scalars;
            self.store(&global.ty, &address.into(), &value, Memory::plain(global.align));
            self.b.block = resume;
        }
        address
    }

    /// The one object that all `extern __shared__` arrays are. It is named after the first.
    fn dynamic_shared(&mut self, array: Object) -> ObjectId {
        /// What nvcc gives every such array.
        const LEAST_ALIGN: u64 = 16;
        let (objects, align) = (&mut self.b.kernel.objects, array.align.max(LEAST_ALIGN));
        let id = *self.addresses.dynamic_shared.get_or_insert_with(|| objects.push(array));
        objects[id].align = objects[id].align.max(align);
        id
    }
}
