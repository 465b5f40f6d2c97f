//! The part of LLVM's C API that is used, loaded at run time.
//!
//! The wrappers are as unchecked as the C functions: each must be given a live handle of the kind
//! that it expects. No handle leaves the `llvm` module, whose readers test each kind first.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::Path;

use libloading::Library;

macro_rules! handles {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(*mut c_void);
        impl Handle for $name {
            const NULL: Self = $name(std::ptr::null_mut());
        }
    )*};
}
handles!(ContextRef, ModuleRef, TypeRef, ValueRef, BlockRef, MetadataRef, OtherRef);

pub trait Handle: Copy + PartialEq {
    const NULL: Self;

    fn present(self) -> Option<Self> {
        (self != Self::NULL).then_some(self)
    }

    /// This handle and those that `next` gives, up to a null one.
    fn chain(self, next: impl Fn(Self) -> Self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.present(), move |&handle| next(handle).present())
    }
}

macro_rules! functions {
    ($($name:ident = $symbol:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Api {
            $($name: unsafe extern "C" fn($($ty),*) $(-> $result)?,)*
        }

        impl Api {
            pub fn open(path: &Path) -> Result<Api, libloading::Error> {
                // SAFETY: this is the libLLVM of the user's clang, and the signatures are those of
                // its headers. It is never unloaded, so the functions stay valid.
                unsafe {
                    let library = std::mem::ManuallyDrop::new(Library::new(path)?);
                    Ok(Api { $($name: *library.get(stringify!($symbol))?,)* })
                }
            }

            $(pub(super) fn $name(&self, $($arg: $ty),*) $(-> $result)? {
                // SAFETY: see the module's comment.
                unsafe { (self.$name)($($arg),*) }
            })*
        }
    };
}

type Text = *const c_char;
type Message = *mut c_char;

functions! {
    set_options = LLVMParseCommandLineOptions(count: c_int, words: *const Text, overview: Text);
    new_context = LLVMContextCreate() -> ContextRef;
    dispose_context = LLVMContextDispose(context: ContextRef);
    dispose_message = LLVMDisposeMessage(message: Message);
    new_buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(data: Text, len: usize, name: Text) -> OtherRef;
    parse = LLVMParseIRInContext(context: ContextRef, buffer: OtherRef, module: *mut ModuleRef, message: *mut Message) -> c_int;
    verify = LLVMVerifyModule(module: ModuleRef, action: c_int, message: *mut Message) -> c_int;
    target = LLVMGetTarget(module: ModuleRef) -> Text;
    layout = LLVMGetModuleDataLayout(module: ModuleRef) -> OtherRef;
    pointer_size = LLVMPointerSize(layout: OtherRef) -> c_uint;
    first_function = LLVMGetFirstFunction(module: ModuleRef) -> ValueRef;
    next_function = LLVMGetNextFunction(function: ValueRef) -> ValueRef;
    named_global = LLVMGetNamedGlobalWithLength(module: ModuleRef, name: Text, len: usize) -> ValueRef;
    named_function = LLVMGetNamedFunctionWithLength(module: ModuleRef, name: Text, len: usize) -> ValueRef;

    first_global = LLVMGetFirstGlobal(module: ModuleRef) -> ValueRef;
    next_global = LLVMGetNextGlobal(global: ValueRef) -> ValueRef;
    is_declaration = LLVMIsDeclaration(global: ValueRef) -> c_int;
    section = LLVMGetSection(global: ValueRef) -> Text;
    linkage = LLVMGetLinkage(global: ValueRef) -> c_int;
    clone_module = LLVMCloneModule(module: ModuleRef) -> ModuleRef;
    link = LLVMLinkModules2(into: ModuleRef, consumed: ModuleRef) -> c_int;
    on_diagnostic = LLVMContextSetDiagnosticHandler(context: ContextRef, handler: extern "C" fn(OtherRef, *mut c_void), data: *mut c_void);

    type_of = LLVMTypeOf(value: ValueRef) -> TypeRef;
    type_kind = LLVMGetTypeKind(ty: TypeRef) -> c_int;
    is_sized = LLVMTypeIsSized(ty: TypeRef) -> c_int;
    size_of = LLVMABISizeOfType(layout: OtherRef, ty: TypeRef) -> u64;
    align_of = LLVMABIAlignmentOfType(layout: OtherRef, ty: TypeRef) -> c_uint;
    offset_of = LLVMOffsetOfElement(layout: OtherRef, ty: TypeRef, field: c_uint) -> u64;
    int_width = LLVMGetIntTypeWidth(ty: TypeRef) -> c_uint;
    element_type = LLVMGetElementType(ty: TypeRef) -> TypeRef;
    array_length = LLVMGetArrayLength2(ty: TypeRef) -> u64;
    vector_length = LLVMGetVectorSize(ty: TypeRef) -> c_uint;
    field_count = LLVMCountStructElementTypes(ty: TypeRef) -> c_uint;
    field_type = LLVMStructGetTypeAtIndex(ty: TypeRef, field: c_uint) -> TypeRef;
    address_space = LLVMGetPointerAddressSpace(ty: TypeRef) -> c_uint;
    handle_name = LLVMGetTargetExtTypeName(ty: TypeRef) -> Text;
    return_type = LLVMGetReturnType(ty: TypeRef) -> TypeRef;
    int_type = LLVMIntTypeInContext(context: ContextRef, bits: c_uint) -> TypeRef;
    void_type = LLVMVoidTypeInContext(context: ContextRef) -> TypeRef;
    struct_name = LLVMGetStructName(ty: TypeRef) -> Text;
    print_type = LLVMPrintTypeToString(ty: TypeRef) -> Message;

    value_kind = LLVMGetValueKind(value: ValueRef) -> c_int;
    value_name = LLVMGetValueName2(value: ValueRef, len: *mut usize) -> Text;
    print_value = LLVMPrintValueToString(value: ValueRef) -> Message;
    operand_count = LLVMGetNumOperands(value: ValueRef) -> c_int;
    operand = LLVMGetOperand(value: ValueRef, index: c_uint) -> ValueRef;
    is_zero = LLVMIsNull(value: ValueRef) -> c_int;
    int_value = LLVMConstIntGetZExtValue(value: ValueRef) -> u64;
    const_bitcast = LLVMConstBitCast(value: ValueRef, ty: TypeRef) -> ValueRef;
    const_opcode = LLVMGetConstOpcode(value: ValueRef) -> c_int;
    raw_data = LLVMGetRawDataValues(value: ValueRef, len: *mut usize) -> Text;
    aggregate_element = LLVMGetAggregateElement(value: ValueRef, index: c_uint) -> ValueRef;
    aliasee = LLVMAliasGetAliasee(alias: ValueRef) -> ValueRef;

    global_type = LLVMGlobalGetValueType(global: ValueRef) -> TypeRef;
    initializer = LLVMGetInitializer(global: ValueRef) -> ValueRef;
    is_constant = LLVMIsGlobalConstant(global: ValueRef) -> c_int;
    is_set_by_host = LLVMIsExternallyInitialized(global: ValueRef) -> c_int;
    alignment = LLVMGetAlignment(value: ValueRef) -> c_uint;
    copy_attachments = LLVMGlobalCopyAllMetadata(global: ValueRef, count: *mut usize) -> OtherRef;
    attachment_kind = LLVMValueMetadataEntriesGetKind(entries: OtherRef, index: c_uint) -> c_uint;
    attachment = LLVMValueMetadataEntriesGetMetadata(entries: OtherRef, index: c_uint) -> MetadataRef;
    dispose_attachments = LLVMDisposeValueMetadataEntries(entries: OtherRef);
    instr_attachment = LLVMGetMetadata(instr: ValueRef, kind: c_uint) -> ValueRef;
    attachment_id = LLVMGetMDKindIDInContext(context: ContextRef, name: Text, len: c_uint) -> c_uint;

    convention = LLVMGetFunctionCallConv(function: ValueRef) -> c_uint;
    set_convention = LLVMSetFunctionCallConv(function: ValueRef, convention: c_uint);
    first_param = LLVMGetFirstParam(function: ValueRef) -> ValueRef;
    next_param = LLVMGetNextParam(param: ValueRef) -> ValueRef;
    attribute_id = LLVMGetEnumAttributeKindForName(name: Text, len: usize) -> c_uint;
    attribute = LLVMGetEnumAttributeAtIndex(function: ValueRef, index: c_uint, id: c_uint) -> OtherRef;
    call_attribute = LLVMGetCallSiteEnumAttribute(call: ValueRef, index: c_uint, id: c_uint) -> OtherRef;
    text_attribute = LLVMGetStringAttributeAtIndex(function: ValueRef, index: c_uint, name: Text, len: c_uint) -> OtherRef;
    attribute_number = LLVMGetEnumAttributeValue(attribute: OtherRef) -> u64;
    attribute_type = LLVMGetTypeAttributeValue(attribute: OtherRef) -> TypeRef;
    attribute_text = LLVMGetStringAttributeValue(attribute: OtherRef, len: *mut c_uint) -> Text;
    first_block = LLVMGetFirstBasicBlock(function: ValueRef) -> BlockRef;
    next_block = LLVMGetNextBasicBlock(block: BlockRef) -> BlockRef;
    first_instr = LLVMGetFirstInstruction(block: BlockRef) -> ValueRef;
    next_instr = LLVMGetNextInstruction(instr: ValueRef) -> ValueRef;

    opcode = LLVMGetInstructionOpcode(instr: ValueRef) -> c_int;
    no_signed_wrap = LLVMGetNSW(instr: ValueRef) -> c_int;
    fast_math_flags = LLVMGetFastMathFlags(instr: ValueRef) -> c_uint;
    int_predicate = LLVMGetICmpPredicate(instr: ValueRef) -> c_int;
    float_predicate = LLVMGetFCmpPredicate(instr: ValueRef) -> c_int;
    allocated_type = LLVMGetAllocatedType(instr: ValueRef) -> TypeRef;
    indexed_type = LLVMGetGEPSourceElementType(instr: ValueRef) -> TypeRef;
    is_volatile = LLVMGetVolatile(instr: ValueRef) -> c_int;
    ordering = LLVMGetOrdering(instr: ValueRef) -> c_int;
    success_ordering = LLVMGetCmpXchgSuccessOrdering(instr: ValueRef) -> c_int;
    atomic_op = LLVMGetAtomicRMWBinOp(instr: ValueRef) -> c_int;
    sync_scope = LLVMGetAtomicSyncScopeID(instr: ValueRef) -> c_uint;
    sync_scope_id = LLVMGetSyncScopeID(context: ContextRef, name: Text, len: usize) -> c_uint;
    index_count = LLVMGetNumIndices(instr: ValueRef) -> c_uint;
    indices = LLVMGetIndices(instr: ValueRef) -> *const c_uint;
    mask_length = LLVMGetNumMaskElements(instr: ValueRef) -> c_uint;
    mask_value = LLVMGetMaskValue(instr: ValueRef, index: c_uint) -> c_int;
    incoming_block = LLVMGetIncomingBlock(phi: ValueRef, index: c_uint) -> BlockRef;
    successor_count = LLVMGetNumSuccessors(instr: ValueRef) -> c_uint;
    successor = LLVMGetSuccessor(instr: ValueRef, index: c_uint) -> BlockRef;
    case_value = LLVMGetSwitchCaseValue(instr: ValueRef, index: c_uint) -> ValueRef;
    argument_count = LLVMGetNumArgOperands(call: ValueRef) -> c_uint;
    bundle_count = LLVMGetNumOperandBundles(call: ValueRef) -> c_uint;
    bundle = LLVMGetOperandBundleAtIndex(call: ValueRef, index: c_uint) -> OtherRef;
    bundle_tag = LLVMGetOperandBundleTag(bundle: OtherRef, len: *mut usize) -> Text;
    dispose_bundle = LLVMDisposeOperandBundle(bundle: OtherRef);
    callee = LLVMGetCalledValue(call: ValueRef) -> ValueRef;
    assembly = LLVMGetInlineAsmAsmString(value: ValueRef, len: *mut usize) -> Text;
    constraints = LLVMGetInlineAsmConstraintString(value: ValueRef, len: *mut usize) -> Text;

    as_value = LLVMMetadataAsValue(context: ContextRef, node: MetadataRef) -> ValueRef;
    as_metadata = LLVMValueAsMetadata(value: ValueRef) -> MetadataRef;
    metadata_kind = LLVMGetMetadataKind(node: MetadataRef) -> c_uint;
    metadata_text = LLVMGetMDString(value: ValueRef, len: *mut c_uint) -> Text;
    debug_location = LLVMInstructionGetDebugLoc(instr: ValueRef) -> MetadataRef;
    line = LLVMDILocationGetLine(location: MetadataRef) -> c_uint;
    column = LLVMDILocationGetColumn(location: MetadataRef) -> c_uint;
    scope = LLVMDILocationGetScope(location: MetadataRef) -> MetadataRef;
    inlined_at = LLVMDILocationGetInlinedAt(location: MetadataRef) -> MetadataRef;
    file = LLVMDIScopeGetFile(scope: MetadataRef) -> MetadataRef;
    file_name = LLVMDIFileGetFilename(file: MetadataRef, len: *mut c_uint) -> Text;
    file_directory = LLVMDIFileGetDirectory(file: MetadataRef, len: *mut c_uint) -> Text;
    subprogram = LLVMGetSubprogram(function: ValueRef) -> MetadataRef;
    subprogram_line = LLVMDISubprogramGetLine(subprogram: MetadataRef) -> c_uint;
    named_node_count = LLVMGetNamedMetadataNumOperands(module: ModuleRef, name: Text) -> c_uint;
    named_nodes = LLVMGetNamedMetadataOperands(module: ModuleRef, name: Text, nodes: *mut ValueRef);
    tag = LLVMGetDINodeTag(node: MetadataRef) -> u16;
    debug_bits = LLVMDITypeGetSizeInBits(ty: MetadataRef) -> u64;
    debug_align = LLVMDITypeGetAlignInBits(ty: MetadataRef) -> u32;
    debug_line = LLVMDITypeGetLine(ty: MetadataRef) -> c_uint;
    debug_offset = LLVMDITypeGetOffsetInBits(ty: MetadataRef) -> u64;
    debug_flags = LLVMDITypeGetFlags(ty: MetadataRef) -> c_uint;
    first_record = LLVMGetFirstDbgRecord(instr: ValueRef) -> OtherRef;
    next_record = LLVMGetNextDbgRecord(record: OtherRef) -> OtherRef;
    record_kind = LLVMDbgRecordGetKind(record: OtherRef) -> c_int;
    record_value = LLVMDbgVariableRecordGetValue(record: OtherRef, index: c_uint) -> ValueRef;
    record_variable = LLVMDbgVariableRecordGetVariable(record: OtherRef) -> MetadataRef;
}

/// Copies the bytes that `get` points to and gives the length of.
pub fn bytes<N: Default + TryInto<usize>>(get: impl FnOnce(*mut N) -> Text) -> Vec<u8> {
    let mut len = N::default();
    let start = get(&raw mut len);
    if start.is_null() {
        return Vec::new();
    }
    // SAFETY: LLVM gave this pointer with this length.
    unsafe { std::slice::from_raw_parts(start.cast(), len.try_into().unwrap_or(0)) }.to_vec()
}

pub fn text<N: Default + TryInto<usize>>(get: impl FnOnce(*mut N) -> Text) -> String {
    String::from_utf8_lossy(&bytes(get)).into_owned()
}

pub fn terminated_text(start: Text) -> String {
    if start.is_null() {
        return String::new();
    }
    // SAFETY: LLVM gave this C string.
    unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned()
}

impl Api {
    pub(super) fn take_message(&self, message: Message) -> String {
        let text = terminated_text(message);
        self.dispose_message(message);
        text
    }

    pub(super) fn name(&self, value: ValueRef) -> String {
        text(|len| self.value_name(value, len))
    }

    pub(super) fn operands(&self, value: ValueRef) -> impl Iterator<Item = ValueRef> {
        (0..self.operand_count(value) as c_uint).map(move |index| self.operand(value, index))
    }

    /// The indices of an `extractvalue` or `insertvalue`.
    pub(super) fn path(&self, instr: ValueRef) -> Vec<usize> {
        let (start, count) = (self.indices(instr), self.index_count(instr) as usize);
        // SAFETY: the instruction has that many indices.
        unsafe { std::slice::from_raw_parts(start, count) }.iter().map(|&i| i as usize).collect()
    }

    pub(super) fn attribute_named(&self, name: &str) -> c_uint {
        self.attribute_id(name.as_ptr().cast(), name.len())
    }
}

/// `LLVMValueKind`.
pub mod value_kind {
    pub const ARGUMENT: i32 = 0;
    pub const FUNCTION: i32 = 5;
    pub const ALIAS: i32 = 6;
    pub const VARIABLE: i32 = 8;
    pub const EXPRESSION: i32 = 10;
    pub const ARRAY: i32 = 11;
    pub const STRUCT: i32 = 12;
    pub const VECTOR: i32 = 13;
    pub const UNDEF: i32 = 14;
    pub const DATA_ARRAY: i32 = 16;
    pub const DATA_VECTOR: i32 = 17;
    pub const INT: i32 = 18;
    pub const FLOAT: i32 = 19;
    pub const METADATA: i32 = 22;
    pub const ASSEMBLY: i32 = 23;
    pub const INSTRUCTION: i32 = 24;
    pub const POISON: i32 = 25;
}
