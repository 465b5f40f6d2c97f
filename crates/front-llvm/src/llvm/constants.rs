//! Reads types, constants and global variables.

use warpvet_ir::Type;

use super::*;

impl Reader<'_> {
    pub(super) fn ty(&mut self, ty: TypeRef) -> Ty {
        if let Some(known) = self.types.get(&ty) {
            return known.clone();
        }
        let api = self.api;
        let is_sized = api.is_sized(ty) != 0;
        // The numbers are those of `LLVMTypeKind`.
        let kind = match api.type_kind(ty) {
            0 | 14 => TyKind::Void,
            1 => TyKind::Float(Type::F16),
            2 => TyKind::Float(Type::F32),
            3 => TyKind::Float(Type::F64),
            18 => TyKind::Float(Type::BF16),
            8 if api.int_width(ty) <= 1024 => TyKind::Int(api.int_width(ty)),
            10 if is_sized => TyKind::Struct(
                (0..api.field_count(ty))
                    .map(|i| (api.offset_of(self.layout, ty, i), self.ty(api.field_type(ty, i))))
                    .collect(),
            ),
            11 => TyKind::Array(self.ty(api.element_type(ty)), api.array_length(ty)),
            12 => TyKind::Pointer { address_space: self.pointer_space(ty) },
            13 => TyKind::Vector(self.ty(api.element_type(ty)), api.vector_length(ty).into()),
            20 => TyKind::Handle(terminated_text(api.handle_name(ty))),
            _ => TyKind::Unsupported(api.take_message(api.print_type(ty))),
        };
        let has_size =
            is_sized && !matches!(&kind, TyKind::Unsupported(name) if name.contains("vscale"));
        let bytes = if has_size { api.size_of(self.layout, ty) } else { 0 };
        self.types.entry(ty).or_insert(Arc::new(TyData { kind, bytes })).clone()
    }

    pub(super) fn small_int(&self, value: ValueRef) -> Option<u64> {
        let api = self.api;
        let is_int = api.value_kind(value.present()?) == value_kind::INT
            && api.type_kind(api.type_of(value)) == 8;
        (is_int && api.int_width(api.type_of(value)) <= 64).then(|| api.int_value(value))
    }

    pub(super) fn constant(&mut self, value: ValueRef) -> Arc<Constant> {
        if let Some(known) = self.constants.get(&value) {
            return known.clone();
        }
        let api = self.api;
        let ty = self.ty(api.type_of(value));
        let unsupported = |ty: &Ty| {
            let text = api.take_message(api.print_value(value));
            let opcode = Opcode::Unsupported(format!("the constant `{text}`"));
            ConstantKind::Expression(Instr {
                opcode,
                args: [].into_iter().collect(),
                ty: ty.clone(),
                place: None,
            })
        };
        let kind = match api.value_kind(value) {
            value_kind::ALIAS => return self.constant(api.aliasee(value)),
            value_kind::VARIABLE => ConstantKind::Global(self.global(value)),
            value_kind::FUNCTION => {
                let function = self.function(value);
                self.module.address_taken.push(function);
                ConstantKind::Function(function)
            }
            value_kind::UNDEF | value_kind::POISON | value_kind::METADATA => {
                ConstantKind::Undefined
            }
            _ if api.is_zero(value) != 0 => ConstantKind::Zero,
            value_kind::DATA_ARRAY | value_kind::DATA_VECTOR => {
                ConstantKind::Bytes(bytes(|len| api.raw_data(value, len)))
            }
            value_kind::INT | value_kind::FLOAT if ty.part(0).is_none() => {
                self.number(value, &ty).map_or_else(|| unsupported(&ty), ConstantKind::Bytes)
            }
            value_kind::ARRAY
            | value_kind::STRUCT
            | value_kind::VECTOR
            | value_kind::INT
            | value_kind::FLOAT => ConstantKind::Aggregate(
                (0..ty.parts().count() as u32)
                    .map(|index| self.constant(api.aggregate_element(value, index)))
                    .collect(),
            ),
            value_kind::EXPRESSION => ConstantKind::Expression(Instr {
                opcode: self.expression_opcode(value),
                args: api
                    .operands(value)
                    .map(|arg| Operand::Constant(self.constant(arg)))
                    .collect(),
                ty: ty.clone(),
                place: None,
            }),
            _ => unsupported(&ty),
        };
        self.constants.entry(value).or_insert(Arc::new(Constant { ty, kind })).clone()
    }

    fn number(&self, value: ValueRef, ty: &Ty) -> Option<Vec<u8>> {
        let api = self.api;
        let (bits, width) = match ty.kind {
            TyKind::Float(float) => {
                let int = api.const_bitcast(value, api.int_type(self.context, float.bits()));
                (self.small_int(int)?.into(), float.bits())
            }
            TyKind::Int(width @ ..=64) => (api.int_value(value).into(), width),
            // The C API gives a wider number only as text.
            TyKind::Int(width @ ..=128) => {
                let text = api.take_message(api.print_value(value));
                let number: i128 = text.rsplit(' ').next()?.parse().ok()?;
                (number as u128 & u128::MAX >> (128 - width), width)
            }
            _ => return None,
        };
        Some(u128::to_le_bytes(bits)[..width.div_ceil(8) as usize].to_vec())
    }

    fn global(&mut self, value: ValueRef) -> GlobalId {
        let api = self.api;
        let symbol = api.name(value);
        let ty = self.ty(api.global_type(value));
        let declared = self.attached(value, "dbg").and_then(|expression| self.child(expression, 0));
        let fallback = demangle(&symbol);
        let fallback = fallback.rsplit("::").next().unwrap_or_default();
        let global = Global {
            symbol: symbol.to_string(),
            variable: self.variable(declared, fallback),
            align: match api.alignment(value) {
                0 if ty.bytes > 0 => api.align_of(self.layout, api.global_type(value)).into(),
                align => align.max(1).into(),
            },
            ty,
            address_space: api.address_space(api.type_of(value)),
            initializer: None,
            is_managed: terminated_text(api.section(value)) == "managed",
            is_constant: api.is_constant(value) != 0 && api.is_set_by_host(value) == 0,
        };
        let id = self.module.globals.push(global);
        let initializer = api.initializer(value).present();
        self.unread.extend(initializer.map(|value| Unread::Initializer(id, value)));
        id
    }
}
