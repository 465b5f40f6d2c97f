//! The alignment that an access's type demands.
//!
//! Where the address of a variable or field is cast, as in `*(float4 *)&tile[i]`, clang gives the
//! access only the alignment that it knows the variable to have. GPU compilers emit the full-width
//! instruction all the same. An access that names a type carries a TBAA tag, which `memcpy` and
//! bit-fields lack, and the debug information lists every type that something is cast to.

use super::*;

/// A struct or union that the source casts a pointer or reference to.
pub struct CastTarget {
    /// Its mangled name, if it has linkage.
    pub identifier: String,
    /// Its own name or else its typedef's, without scope and template arguments.
    pub name: String,
    pub is_anonymous: bool,
    pub bytes: u64,
    pub align: u64,
}

impl CastTarget {
    fn has_tag_name(&self, tag: &str) -> bool {
        match self.identifier.as_str() {
            "" => self.is_anonymous || tag.contains(&self.name),
            identifier => identifier == tag,
        }
    }
}

/// What TBAA calls a union's member, a vector, and a copy whose two sides differ in their paths.
const ANY_TYPE: &str = "omnipotent char";

/// The numbers of `LLVMOpcode` and `LLVMTypeKind`.
const ALLOCA: i32 = 26;
const ADDRESS: i32 = 29;
const SPACE_CAST: i32 = 60;
const STRUCT: i32 = 10;
const ARRAY: i32 = 11;
const VECTOR: i32 = 13;

impl Reader<'_> {
    /// The least alignment of a load's or store's address.
    pub(super) fn access_alignment(&self, access: ValueRef) -> u64 {
        let api = self.api;
        let Some(tag) = self.tag_name(access) else { return 1 };
        let (address, ty) = match api.operand_count(access) {
            1 => (api.operand(access, 0), api.type_of(access)),
            _ => (api.operand(access, 1), api.type_of(api.operand(access, 0))),
        };
        let is_in_union = tag == ANY_TYPE && api.type_kind(ty) != VECTOR;
        if is_in_union && self.declared_type(address).is_none() {
            return 1;
        }
        self.demanded(address, self.type_alignment(ty), &|part| self.is_same_type(part, ty))
    }

    /// The least alignments of the two addresses of a call that copies a whole struct, and to
    /// which clang has `given` alignments.
    pub(super) fn copy_alignments(&self, call: ValueRef, given: &[u64]) -> Option<[u64; 2]> {
        let api = self.api;
        let tag = self.tag_name(call).filter(|_| api.argument_count(call) == 4)?;
        let bytes = self.small_int(api.operand(call, 2))?;
        let is_named = tag != ANY_TYPE;
        let targets = self.cast_targets.iter().filter(|target| target.bytes == bytes);
        let targets = targets.filter(|target| !is_named || target.has_tag_name(&tag));
        // Among types of one size, a side that is not cast shows which is meant.
        let shown = given.iter().copied().max()?;
        let target =
            targets.min_by_key(|target| (target.align > shown, target.align.abs_diff(shown)))?;
        let is_copied = |ty| {
            api.type_kind(ty) == STRUCT
                && api.size_of(self.layout, ty) == bytes
                && (!is_named || self.struct_name(ty) == target.name)
        };
        Some([0, 1].map(|side| api.operand(call, side)).map(|address| {
            let is_known = is_named || self.declared_type(address).is_some();
            if is_known { self.demanded(address, target.align, &is_copied) } else { 1 }
        }))
    }

    /// The name of the type in an instruction's TBAA tag.
    fn tag_name(&self, instr: ValueRef) -> Option<String> {
        let api = self.api;
        let kind = api.attachment_id(self.context, c"tbaa".as_ptr(), 4);
        let tag =
            api.instr_attachment(instr, kind).present().filter(|_| self.request.from_source)?;
        Some(self.child_text(self.child(api.as_metadata(tag), 1)?, 2))
    }

    /// What an access at `address` demands, given that its type is one that `is_accessed` and has
    /// the alignment `natural`. A part of something larger, which may be packed, goes by the whole.
    fn demanded(
        &self,
        address: ValueRef,
        natural: u64,
        is_accessed: &dyn Fn(TypeRef) -> bool,
    ) -> u64 {
        let api = self.api;
        let address = self.uncast(address);
        if !self.declared_type(address).is_some_and(|ty| self.starts_with(ty, is_accessed)) {
            return natural;
        }
        if self.operation(address) != Some(ADDRESS) {
            return 1;
        }
        let whole = api.indexed_type(address);
        let base = api.operand(address, 0);
        let of_whole =
            self.demanded(base, self.type_alignment(whole), &|ty| self.is_same_type(ty, whole));
        1 << (of_whole | self.follow_indices(address).1).trailing_zeros()
    }

    /// The opcode of an instruction or constant expression.
    fn operation(&self, value: ValueRef) -> Option<i32> {
        match self.api.value_kind(value) {
            value_kind::INSTRUCTION => Some(self.api.opcode(value)),
            value_kind::EXPRESSION => Some(self.api.const_opcode(value)),
            _ => None,
        }
    }

    fn uncast(&self, mut address: ValueRef) -> ValueRef {
        while self.operation(address) == Some(SPACE_CAST) {
            address = self.api.operand(address, 0);
        }
        address
    }

    /// The type of the variable, field or element that `address` was taken of.
    fn declared_type(&self, address: ValueRef) -> Option<TypeRef> {
        let (api, address) = (self.api, self.uncast(address));
        match self.operation(address) {
            Some(ALLOCA) => Some(api.allocated_type(address)),
            Some(ADDRESS) => Some(self.follow_indices(address).0),
            _ => {
                (api.value_kind(address) == value_kind::VARIABLE).then(|| api.global_type(address))
            }
        }
    }

    /// The type that a `getelementptr` leads to, and the bitwise or of the offsets on its way.
    fn follow_indices(&self, address: ValueRef) -> (TypeRef, u64) {
        let api = self.api;
        let (mut ty, mut offsets) = (api.indexed_type(address), 0);
        for (depth, index) in api.operands(address).skip(1).enumerate() {
            let index = self.small_int(index);
            if depth > 0 && api.type_kind(ty) == STRUCT {
                let field = index.unwrap_or(0) as u32;
                offsets |= api.offset_of(self.layout, ty, field);
                ty = api.field_type(ty, field);
            } else {
                ty = if depth > 0 { api.element_type(ty) } else { ty };
                offsets |= api.size_of(self.layout, ty).wrapping_mul(index.unwrap_or(1));
            }
        }
        (ty, offsets)
    }

    /// Whether `ty`, or its first part at any depth, passes the test. A union hides its members.
    fn starts_with(&self, ty: TypeRef, test: &dyn Fn(TypeRef) -> bool) -> bool {
        let api = self.api;
        test(ty)
            || match api.type_kind(ty) {
                STRUCT if terminated_text(api.struct_name(ty)).starts_with("union.") => true,
                STRUCT => api.field_count(ty) > 0 && self.starts_with(api.field_type(ty, 0), test),
                ARRAY | VECTOR => self.starts_with(api.element_type(ty), test),
                _ => false,
            }
    }

    /// Vectors of three are accessed as vectors of four.
    fn is_same_type(&self, a: TypeRef, b: TypeRef) -> bool {
        let vector_size =
            |ty| (self.api.type_kind(ty) == VECTOR).then(|| self.api.size_of(self.layout, ty));
        a == b || vector_size(a).is_some() && vector_size(a) == vector_size(b)
    }

    /// `Pair` for `%"struct.std::Pair.12"`.
    fn struct_name(&self, ty: TypeRef) -> String {
        let name = terminated_text(self.api.struct_name(ty));
        let qualified = name.split('.').nth(1).unwrap_or_default();
        qualified.rsplit("::").next().unwrap_or_default().to_owned()
    }

    /// For a struct that nothing is cast to it is 1, since clang's own figure is then right.
    fn type_alignment(&self, ty: TypeRef) -> u64 {
        let api = self.api;
        match api.type_kind(ty) {
            ARRAY => self.type_alignment(api.element_type(ty)),
            STRUCT => {
                let bytes = api.size_of(self.layout, ty);
                let targets = self.cast_targets.iter().filter(|target| target.bytes == bytes);
                let same = targets.filter(|target| target.name == self.struct_name(ty));
                same.map(|target| target.align).min().unwrap_or(1)
            }
            _ => api.align_of(self.layout, ty).into(),
        }
    }
}
