//! Reads debug information: places, variables and source types.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use warpvet_ir::{Scalar, Sign, SourceFile, Type};

use super::alignment::CastTarget;
use super::*;

/// `LLVMMetadataKind`.
mod kind {
    pub const TUPLE: u32 = 4;
    pub const SUBRANGE: u32 = 9;
    pub const BASIC_TYPE: u32 = 11;
    pub const DERIVED_TYPE: u32 = 12;
    pub const COMPOSITE_TYPE: u32 = 13;
    pub const SUBROUTINE_TYPE: u32 = 14;
    pub const SUBPROGRAM: u32 = 17;
    pub const LEXICAL_BLOCK_FILE: u32 = 19;
    pub const NAMESPACE: u32 = 20;
}

/// DWARF's tags.
mod tag {
    pub const ARRAY: u16 = 0x01;
    pub const ENUMERATION: u16 = 0x04;
    pub const MEMBER: u16 = 0x0d;
    pub const UNION: u16 = 0x17;
    pub const INHERITANCE: u16 = 0x1c;
    pub const POINTERS: [u16; 3] = [0x0f, 0x10, 0x42];
    pub const MEMBER_POINTER: u16 = 0x1f;
    pub const VARIANT_PART: u16 = 0x33;
}

/// `LLVMDIFlags`.
mod flag {
    pub const VECTOR: u32 = 1 << 11;
    pub const STATIC_MEMBER: u32 = 1 << 12;
    pub const BIT_FIELD: u32 = 1 << 19;
}

/// The positions of a node's operands, which the C API does not name.
mod slot {
    pub const SCOPE: u32 = 1;
    pub const NAME: u32 = 2;
    pub const BASE_TYPE: u32 = 5;
    pub const ELEMENTS: u32 = 6;
    pub const IDENTIFIER: u32 = 9;
    pub const RETAINED_TYPES: u32 = 5;
    pub const VARIABLE_SCOPE: u32 = 0;
    pub const VARIABLE_NAME: u32 = 1;
    pub const VARIABLE_TYPE: u32 = 3;
}

/// The longest chain of typedefs or scopes that is followed, in case one is a cycle.
const MAX_CHAIN: usize = 1000;

#[derive(Default)]
pub struct Seen {
    places: FxHashMap<MetadataRef, PlaceId>,
    files: FxHashMap<MetadataRef, Arc<SourceFile>>,
    function_names: FxHashMap<MetadataRef, Arc<str>>,
    types: FxHashMap<MetadataRef, SourceTypeId>,
    /// Types that have an id and no shape yet. Structs that point to each other make long chains.
    unread: Vec<(SourceTypeId, MetadataRef)>,
}

impl Reader<'_> {
    fn child_value(&self, node: MetadataRef, index: u32) -> Option<ValueRef> {
        let value = self.api.as_value(self.context, node);
        let exists = (index as i32) < self.api.operand_count(value);
        exists.then(|| self.api.operand(value, index))?.present()
    }

    pub(super) fn child(&self, node: MetadataRef, index: u32) -> Option<MetadataRef> {
        self.child_value(node, index).map(|value| self.api.as_metadata(value))
    }

    pub(super) fn child_text(&self, node: MetadataRef, index: u32) -> String {
        let value = self.child_value(node, index);
        value.map(|value| text(|len| self.api.metadata_text(value, len))).unwrap_or_default()
    }

    fn elements(&self, composite: MetadataRef) -> Vec<MetadataRef> {
        self.list(composite, slot::ELEMENTS)
    }

    fn list(&self, node: MetadataRef, index: u32) -> Vec<MetadataRef> {
        let api = self.api;
        let list = self.child(node, index);
        (list.filter(|&list| api.metadata_kind(list) == kind::TUPLE).into_iter())
            .flat_map(|list| api.operands(api.as_value(self.context, list)))
            .filter_map(|element| Some(api.as_metadata(element.present()?)))
            .collect()
    }

    /// `scope` and those around it, while they are of these kinds.
    fn scopes(&self, scope: MetadataRef, kinds: &[u32]) -> impl Iterator<Item = MetadataRef> {
        std::iter::successors(Some(scope), |&scope| self.child(scope, slot::SCOPE))
            .take(MAX_CHAIN)
            .take_while(|&scope| kinds.contains(&self.api.metadata_kind(scope)))
    }

    /// `scope` and those around it, up to its function.
    pub(super) fn local_scopes(&self, scope: MetadataRef) -> impl Iterator<Item = MetadataRef> {
        std::iter::successors(Some(scope), |&scope| {
            let is_function = self.api.metadata_kind(scope) == kind::SUBPROGRAM;
            self.child(scope, slot::SCOPE).filter(|_| !is_function)
        })
        .take(MAX_CHAIN)
    }

    pub(super) fn variable_scope(&self, variable: MetadataRef) -> Option<MetadataRef> {
        let mut scopes = self.local_scopes(self.child(variable, slot::VARIABLE_SCOPE)?);
        scopes.find(|&scope| self.api.metadata_kind(scope) != kind::LEXICAL_BLOCK_FILE)
    }

    pub(super) fn qualified_name(&self, function: ValueRef) -> String {
        let Some(subprogram) = self.api.subprogram(function).present() else {
            return demangle(&self.api.name(function));
        };
        let mut names: Vec<String> = (self
            .scopes(subprogram, &[kind::SUBPROGRAM, kind::NAMESPACE]))
        .map(|scope| self.child_text(scope, slot::NAME))
        .filter(|name| !name.is_empty())
        .collect();
        names.reverse();
        names.join("::")
    }

    pub(super) fn own_name(&self, subprogram: MetadataRef) -> String {
        self.child_text(subprogram, slot::NAME)
    }

    pub(super) fn is_in_library(&self, scope: MetadataRef) -> bool {
        let file = self.api.file(scope).present();
        let name = file.map(|file| bytes(|len| self.api.file_name(file, len)));
        name.is_none_or(|name| (self.request.is_library)(Path::new(&OsString::from_vec(name))))
    }

    pub(super) fn place(&mut self, location: MetadataRef) -> Option<PlaceId> {
        let api = self.api;
        let mut outer = None;
        let mut unseen = Vec::new();
        for location in location.chain(|location| api.inlined_at(location)).take(MAX_CHAIN) {
            outer = self.debug.places.get(&location).copied();
            if outer.is_some() {
                break;
            }
            unseen.push(location);
        }
        for location in unseen.into_iter().rev() {
            let (line, column) = (api.line(location), api.column(location));
            let place = self.place_in(api.scope(location), line, column, outer);
            self.debug.places.insert(location, place);
            outer = Some(place);
        }
        outer
    }

    pub(super) fn function_place(&mut self, function: ValueRef) -> Option<PlaceId> {
        let subprogram = self.api.subprogram(function).present()?;
        Some(self.place_in(subprogram, self.api.subprogram_line(subprogram), 0, None))
    }

    fn place_in(
        &mut self,
        scope: MetadataRef,
        line: u32,
        column: u32,
        inlined_at: Option<PlaceId>,
    ) -> PlaceId {
        if !self.debug.function_names.contains_key(&scope) {
            let name = (self.local_scopes(scope))
                .find(|&scope| self.api.metadata_kind(scope) == kind::SUBPROGRAM)
                .map(|subprogram| self.child_text(subprogram, slot::NAME));
            self.debug.function_names.insert(scope, name.unwrap_or_default().into());
        }
        let function = self.debug.function_names[&scope].clone();
        let file = self.file(self.api.file(scope));
        self.module.places.push(Place { file, line, column, function, inlined_at })
    }

    fn file(&mut self, file: MetadataRef) -> Arc<SourceFile> {
        let (api, request) = (self.api, self.request);
        let read = || {
            let path_of = |bytes| PathBuf::from(OsString::from_vec(bytes));
            let path = file.present().map_or(request.path.to_owned(), |file| {
                let name = path_of(bytes(|len| api.file_name(file, len)));
                let directory = path_of(bytes(|len| api.file_directory(file, len)));
                if request.from_source { name } else { directory.join(name) }
            });
            // Clang drops a leading `./` in some places and adds one in others.
            let bare = |path: &Path| path.strip_prefix(".").unwrap_or(path).to_owned();
            let is_main = bare(&path) == bare(request.path);
            let path = if is_main { request.path.to_owned() } else { bare(&path) };
            Arc::new(SourceFile { library: !is_main && (request.is_library)(&path), path })
        };
        self.debug.files.entry(file).or_insert_with(read).clone()
    }

    /// A local or global variable, which is called `fallback` if it has no name.
    pub(super) fn variable(&mut self, node: Option<MetadataRef>, fallback: &str) -> Arc<Variable> {
        let name = node.map(|node| self.child_text(node, slot::VARIABLE_NAME));
        let ty = node.and_then(|node| self.source_type(self.child(node, slot::VARIABLE_TYPE)));
        while let Some((id, node)) = self.debug.unread.pop() {
            self.module.source_types.0[id].shape = self.shape(node).unwrap_or(Shape::Opaque);
        }
        Arc::new(Variable {
            name: name.filter(|name| !name.is_empty()).unwrap_or_else(|| fallback.to_owned()),
            ty,
            element: ty.and_then(|ty| self.module.source_types.variable_element(ty)),
        })
    }

    /// The type behind typedefs, qualifiers and enumerations.
    fn underlying(&self, node: MetadataRef) -> Option<MetadataRef> {
        let api = self.api;
        let base = |&node: &MetadataRef| self.child(node, slot::BASE_TYPE);
        std::iter::successors(Some(node), base).take(MAX_CHAIN).find(|node| {
            match api.metadata_kind(*node) {
                kind::BASIC_TYPE | kind::SUBROUTINE_TYPE => true,
                kind::COMPOSITE_TYPE => api.tag(*node) != tag::ENUMERATION || base(node).is_none(),
                kind::DERIVED_TYPE => {
                    tag::POINTERS.contains(&api.tag(*node)) || api.tag(*node) == tag::MEMBER_POINTER
                }
                _ => false,
            }
        })
    }

    fn source_type(&mut self, node: Option<MetadataRef>) -> Option<SourceTypeId> {
        let node = self.underlying(node?)?;
        Some(*self.debug.types.entry(node).or_insert_with(|| {
            let ty = SourceType { bytes: self.api.debug_bits(node) / 8, shape: Shape::Opaque };
            let id = self.module.source_types.0.push(ty);
            self.debug.unread.push((id, node));
            id
        }))
    }

    fn shape(&mut self, node: MetadataRef) -> Option<Shape> {
        let api = self.api;
        if api.metadata_kind(node) == kind::SUBROUTINE_TYPE {
            return Some(Shape::Function);
        }
        let bits = api.debug_bits(node) as u32;
        let name = self.child_text(node, slot::NAME);
        if api.metadata_kind(node) == kind::BASIC_TYPE {
            return number(&name, bits).map(Shape::Number);
        }
        if let Some(ty) = wrapped_float(&name).filter(|ty| ty.bits() == bits) {
            return Some(Shape::Number(Scalar { ty, sign: Sign::Unsigned }));
        }
        let base = self.child(node, slot::BASE_TYPE);
        match api.tag(node) {
            tag if tag::POINTERS.contains(&tag) => Some(Shape::Pointer(self.source_type(base))),
            tag::MEMBER_POINTER => None,
            tag::ENUMERATION => number("int", bits).map(Shape::Number),
            tag::ARRAY => {
                let counts: Vec<u64> = (self.elements(node).into_iter())
                    .filter(|&range| api.metadata_kind(range) == kind::SUBRANGE)
                    .map(|range| self.child_value(range, 0).and_then(|count| self.small_int(count)))
                    .map(|count| count.filter(|&count| count != u64::MAX).unwrap_or(0))
                    .collect();
                let element = self.source_type(base)?;
                Some(match api.debug_flags(node) & flag::VECTOR {
                    0 => Shape::Array(element, counts),
                    _ => Shape::Vector(element, *counts.first()?),
                })
            }
            tag::UNION => self.fields(node).map(Shape::Union),
            _ => self.fields(node).map(Shape::Struct),
        }
    }

    /// The bases and data members of a struct or union. A Rust enum has no such list.
    fn members(&self, composite: MetadataRef) -> Option<Vec<MetadataRef>> {
        let api = self.api;
        let mut members = Vec::new();
        for member in self.elements(composite) {
            match api.metadata_kind(member) {
                kind::COMPOSITE_TYPE if api.tag(member) == tag::VARIANT_PART => return None,
                kind::DERIVED_TYPE
                    if [tag::MEMBER, tag::INHERITANCE].contains(&api.tag(member))
                        && api.debug_flags(member) & flag::STATIC_MEMBER == 0 =>
                {
                    members.push(member)
                }
                _ => {}
            }
        }
        Some(members)
    }

    /// Clang retains the type of every explicit cast.
    pub(super) fn read_cast_targets(&mut self) -> Vec<CastTarget> {
        let (api, units) = (self.api, c"llvm.dbg.cu".as_ptr());
        let mut nodes = vec![ValueRef::NULL; api.named_node_count(self.source, units) as usize];
        api.named_nodes(self.source, units, nodes.as_mut_ptr());
        let retained = |unit| self.list(api.as_metadata(unit), slot::RETAINED_TYPES);
        let retained: Vec<MetadataRef> = nodes.into_iter().flat_map(retained).collect();
        if self.module.language == Language::OpenCl {
            self.module.cast_types =
                retained.iter().filter_map(|&ty| self.source_type(Some(ty))).collect();
        }
        retained.into_iter().filter_map(|ty| self.cast_target(ty)).collect()
    }

    fn cast_target(&mut self, cast: MetadataRef) -> Option<CastTarget> {
        let api = self.api;
        let pointer = self.underlying(cast).filter(|&ty| tag::POINTERS.contains(&api.tag(ty)))?;
        let chain = std::iter::successors(Some(pointer), |&ty| {
            let has_base =
                [kind::DERIVED_TYPE, kind::COMPOSITE_TYPE].contains(&api.metadata_kind(ty));
            self.child(ty, slot::BASE_TYPE).filter(|_| has_base)
        });
        let chain: Vec<MetadataRef> = chain.take(MAX_CHAIN).collect();
        let record = *chain.last().filter(|&&ty| api.metadata_kind(ty) == kind::COMPOSITE_TYPE)?;
        let mut names = chain.iter().rev().map(|&ty| self.child_text(ty, slot::NAME));
        let name = names.find(|name| !name.is_empty()).unwrap_or_default();
        Some(CastTarget {
            identifier: self.child_text(record, slot::IDENTIFIER),
            name: name.split('<').next()?.to_owned(),
            is_anonymous: self.child_text(record, slot::NAME).is_empty(),
            bytes: api.debug_bits(record) / 8,
            align: self.alignment_of(record)?,
        })
    }

    /// The alignment in bytes of a type or member. It is recorded only where the source gives it.
    fn alignment_of(&mut self, node: MetadataRef) -> Option<u64> {
        let api = self.api;
        let (stated, ty) = (u64::from(api.debug_align(node) / 8), self.underlying(node)?);
        let bytes = api.debug_bits(ty) / 8;
        let is_scalar = api.metadata_kind(ty) != kind::COMPOSITE_TYPE
            || api.debug_flags(ty) & flag::VECTOR != 0;
        let natural = match api.tag(ty) {
            _ if is_scalar => bytes,
            tag::ARRAY => self.alignment_of(self.child(ty, slot::BASE_TYPE)?)?,
            _ if api.debug_align(ty) > 0 => (api.debug_align(ty) / 8).into(),
            _ => {
                let members = self.members(ty)?;
                let aligns = members.iter().map(|&member| self.alignment_of(member));
                let widest = aligns.collect::<Option<Vec<_>>>()?.into_iter().max().unwrap_or(1);
                if widest > 1 && !self.is_packed(ty, &members) { widest } else { 1 }
            }
        };
        Some(1 << (natural.max(stated).max(1) | bytes).trailing_zeros())
    }

    /// Where `__attribute__((packed))` moves no field, only the declaration's text shows it.
    fn is_packed(&mut self, record: MetadataRef, members: &[MetadataRef]) -> bool {
        let api = self.api;
        let first = api.debug_line(record) as usize;
        let last = members.last().map_or(first, |&member| api.debug_line(member) as usize);
        let file = self.file(api.file(record));
        let text = if file.library { None } else { std::fs::read(&file.path).ok() };
        let text = String::from_utf8_lossy(&text.unwrap_or_default()).to_lowercase();
        let lines = text.lines().map(|line| line.split("//").next().unwrap_or_default());
        let lines: Vec<&str> = lines.collect();
        let closes = |line: &&str| line.contains('}');
        let end =
            lines.iter().skip(last.saturating_sub(1)).position(closes).map_or(0, |n| last + n);
        let name = self.child_text(record, slot::NAME).to_lowercase();
        (lines.iter().take(end).skip(first.saturating_sub(1)))
            .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'))
            .any(|word| word != name && word.trim_matches('_') == "packed")
    }

    fn fields(&mut self, composite: MetadataRef) -> Option<Vec<Field>> {
        let api = self.api;
        let mut fields = Vec::new();
        for member in self.members(composite)? {
            let (start, bits) = (api.debug_offset(member), api.debug_bits(member));
            fields.push(Field {
                name: self.child_text(member, slot::NAME),
                offset: start / 8,
                ty: self.source_type(self.child(member, slot::BASE_TYPE))?,
                bit_field: (api.debug_flags(member) & flag::BIT_FIELD != 0)
                    .then(|| (start % 8 + bits).div_ceil(8)),
            });
        }
        Some(fields)
    }
}

/// A basic type of C or Rust. The C API gives its name but not its encoding.
fn number(name: &str, bits: u32) -> Option<Scalar> {
    let ty = match name {
        "bool" | "_Bool" => Type::Bool,
        "half" | "_Float16" | "__fp16" | "f16" => Type::F16,
        "__bf16" => Type::BF16,
        "float" | "f32" => Type::F32,
        "double" | "f64" => Type::F64,
        _ => Type::int(bits)?,
    };
    let is_unsigned = name.starts_with('u') || name.contains("unsigned") || name.ends_with("_t");
    let is_signed = ty.is_int() && ty != Type::Bool && !is_unsigned;
    Some(Scalar { ty, sign: if is_signed { Sign::Signed } else { Sign::Unsigned } })
}

/// The float that one of CUDA's or SYCL's structs holds as bits.
fn wrapped_float(name: &str) -> Option<Type> {
    match name {
        "__half" | "half" => Some(Type::F16),
        "__nv_bfloat16" => Some(Type::BF16),
        "__nv_fp8_e4m3" => Some(Type::E4M3),
        "__nv_fp8_e5m2" => Some(Type::E5M2),
        _ => None,
    }
}
