//! Appends blocks and instructions to a kernel.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use crate::*;

/// Which lane a shuffle reads, as in PTX's `shfl.sync`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShuffleMode {
    Index,
    Up,
    Down,
    Xor,
}

pub struct Builder {
    pub kernel: Kernel,
    /// Where instructions are appended.
    pub block: Block,
    /// The place that new instructions are given.
    pub loc: Loc,
    leaves: FxHashMap<ValueData, Value>,
    locations: FxHashMap<Location, Loc>,
}

impl Builder {
    /// Starts a kernel that is declared at `line` of `file`, positioned in its entry block.
    pub fn new(name: &str, file: SourceFile, line: u32) -> Self {
        let mut sources = Sources::default();
        let file = sources.files.push(file);
        let loc = sources.locations.push(Location {
            file,
            line,
            column: 0,
            function: name.into(),
            caller: None,
        });
        let mut blocks = PrimaryMap::new();
        let block = blocks.push(BlockData::default());
        let kernel = Kernel {
            name: name.to_owned(),
            symbol: None,
            loc,
            sources,
            rules: LaunchRules::default(),
            inexpressible: Kinds::empty(),
            params: PrimaryMap::new(),
            objects: PrimaryMap::new(),
            clauses: PrimaryMap::new(),
            requires: Vec::new(),
            waivers: Vec::new(),
            values: PrimaryMap::new(),
            insts: PrimaryMap::new(),
            blocks,
        };
        Builder {
            kernel,
            block,
            loc,
            leaves: FxHashMap::default(),
            locations: FxHashMap::default(),
        }
    }

    /// Lends `change` a builder for an existing kernel, positioned in its entry block.
    pub fn edit<T>(kernel: &mut Kernel, change: impl FnOnce(&mut Builder) -> T) -> T {
        let mut builder = Builder::new("", SourceFile { path: "".into(), library: false }, 0);
        std::mem::swap(kernel, &mut builder.kernel);
        builder.loc = builder.kernel.loc;
        let values = builder.kernel.values.iter().map(|(value, &data)| (data, value));
        builder.leaves = values.filter(|(data, _)| data.def.is_leaf()).collect();
        let result = change(&mut builder);
        *kernel = builder.kernel;
        result
    }

    pub fn file(&mut self, file: SourceFile) -> FileId {
        let files = &mut self.kernel.sources.files;
        let known = files.iter().find(|(_, known)| known.path == file.path).map(|(id, _)| id);
        known.unwrap_or_else(|| files.push(file))
    }

    pub fn location(&mut self, location: Location) -> Loc {
        let locations = &mut self.kernel.sources.locations;
        *self
            .locations
            .entry(location)
            .or_insert_with_key(|location| locations.push(location.clone()))
    }

    pub fn ty(&self, value: Value) -> Type {
        self.kernel.ty(value)
    }

    fn leaf(&mut self, ty: Type, def: Def) -> Value {
        *self
            .leaves
            .entry(ValueData { ty, def })
            .or_insert_with_key(|&data| self.kernel.values.push(data))
    }

    /// A constant with the low bits of `bits`.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.leaf(ty, Def::Const(bits & ty.mask()))
    }

    pub fn param(&mut self, name: impl Into<String>, kind: ParamKind) -> Value {
        self.param_in(None, name, kind)
    }

    pub fn param_in(
        &mut self,
        slot: Option<Slot>,
        name: impl Into<String>,
        kind: ParamKind,
    ) -> Value {
        let param = self.kernel.params.push(Param {
            name: name.into(),
            kind,
            may_be_nonfinite: false,
            slot,
        });
        self.leaf(kind.ty(), Def::Param(param))
    }

    pub fn address_of(&mut self, object: ObjectId) -> Value {
        self.leaf(Type::Ptr, Def::Object(object))
    }

    /// Adds a private object, and gives its address. Registers and source variables start as
    /// these, and are promoted to SSA values afterwards.
    pub fn variable(
        &mut self,
        name: impl Into<String>,
        bytes: u64,
        align: u64,
        element: Element,
    ) -> Value {
        let object = self.kernel.objects.push(Object::new(
            name,
            Space::Private,
            Some(bytes),
            align,
            element,
        ));
        self.address_of(object)
    }

    pub fn new_block(&mut self) -> Block {
        self.kernel.blocks.push(BlockData::default())
    }

    pub fn block_param(&mut self, block: Block, ty: Type) -> Value {
        let value = self.kernel.values.push(ValueData { ty, def: Def::BlockParam(block) });
        self.kernel.blocks[block].params.push(value);
        value
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        self.kernel.blocks[self.block].terminator = terminator;
    }

    pub fn jump(&mut self, to: impl Into<Edge>) {
        self.terminate(Terminator::Jump(to.into()));
    }

    pub fn branch(
        &mut self,
        condition: Value,
        if_true: impl Into<Edge>,
        if_false: impl Into<Edge>,
    ) {
        let mut edges = [if_true.into(), if_false.into()];
        if edges[0].block == edges[1].block {
            let detour = self.new_block();
            self.kernel.blocks[detour].terminator =
                Terminator::Jump(std::mem::replace(&mut edges[1], detour.into()));
        }
        self.terminate(Terminator::Branch { condition, edges, loc: self.loc });
    }

    /// Appends an instruction. `checks` are those that depend on the source language
    /// (`int-overflow`, `unsigned-wrap`, `div-by-zero`, `shift-range`, `conversion`); the rest follow from `op`.
    pub fn inst(&mut self, op: Op, args: &[Value], results: &[Type], checks: Kinds) -> Inst {
        let inst = self.kernel.insts.next_key();
        let values = &mut self.kernel.values;
        let results = results
            .iter()
            .map(|&ty| values.push(ValueData { ty, def: Def::Result(inst) }))
            .collect();
        self.kernel.insts.push(InstData {
            op,
            args: args.into(),
            results,
            checks,
            waived: Kinds::empty(),
            loc: self.loc,
        });
        self.kernel.blocks[self.block].insts.push(inst);
        inst
    }

    /// Appends an instruction with no result.
    pub fn effect(&mut self, op: Op, args: &[Value]) {
        self.inst(op, args, &[], Kinds::empty());
    }

    /// Appends an instruction with one result.
    pub fn value(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        let inst = self.inst(op, args, &[ty], Kinds::empty());
        self.kernel.insts[inst].results[0]
    }

    pub fn checked(&mut self, op: BinaryOp, a: Value, b: Value, checks: Kinds) -> Value {
        let inst = self.inst(Op::Binary(op), &[a, b], &[self.ty(a)], checks);
        self.kernel.insts[inst].results[0]
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.checked(op, a, b, Kinds::empty())
    }

    pub fn binary_const(&mut self, op: BinaryOp, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Value {
        self.value(Op::Compare(comparison), &[a, b], Type::Bool)
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.value(Op::Select, &[condition, a, b], self.ty(a))
    }

    pub fn cast(&mut self, op: CastOp, value: Value, to: Type) -> Value {
        self.value(Op::Cast(op), &[value], to)
    }

    /// A cast which, from a float to an integer, the language defines only if the result fits.
    pub fn checked_cast(&mut self, op: CastOp, value: Value, to: Type) -> Value {
        let checks = eval::float_checks(&Op::Cast(op), self.ty(value), to) & Kind::Conversion;
        let inst = self.inst(Op::Cast(op), &[value], &[to], checks);
        self.kernel.insts[inst].results[0]
    }

    /// Extends or truncates an integer, if its width differs.
    pub fn resize(&mut self, value: Value, to: Type, sign: Sign) -> Value {
        match self.ty(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Less => self.cast(CastOp::Extend(sign), value, to),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.cast(CastOp::Truncate, value, to),
        }
    }

    /// The same bits as another type of the same width, if the type differs.
    pub fn reinterpret(&mut self, value: Value, to: Type) -> Value {
        if self.ty(value) == to { value } else { self.cast(CastOp::Bits, value, to) }
    }

    pub fn offset(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let bytes = self.constant(Type::I64, bytes as u64);
        self.value(Op::Offset, &[pointer, bytes], Type::Ptr)
    }

    pub fn launch(&mut self, quantity: Quantity, axis: u8) -> Value {
        self.value(Op::Launch(LaunchVar { quantity, axis }), &[], Type::I32)
    }

    /// The thread's number within its block.
    pub fn thread_rank(&mut self) -> Value {
        let mut rank = self.launch(Quantity::ThreadIdx, 2);
        for axis in [1, 0] {
            let (size, index) =
                (self.launch(Quantity::BlockDim, axis), self.launch(Quantity::ThreadIdx, axis));
            let scaled = self.binary(BinaryOp::Mul, rank, size);
            rank = self.binary(BinaryOp::Add, scaled, index);
        }
        rank
    }

    pub fn lane(&mut self) -> Value {
        let rank = self.thread_rank();
        self.binary_const(BinaryOp::Rem(Sign::Unsigned), rank, WARP_SIZE.into())
    }

    /// PTX's `shfl.sync` with operands `b` and `c`. Gives the value, and whether the source lane
    /// was in range; a lane whose source is not keeps its own value.
    pub fn shuffle(
        &mut self,
        mode: ShuffleMode,
        mask: Value,
        value: Value,
        b: Value,
        c: Value,
    ) -> (Value, Value) {
        use BinaryOp::{Add, And, Or, Shr, Sub, Xor};
        let lane = self.lane();
        let b = self.binary_const(And, b, 31);
        let segment = self.binary_const(Shr(Sign::Unsigned), c, 8);
        let segment = self.binary_const(And, segment, 31);
        let within = self.binary_const(Xor, segment, 31);
        let first = self.binary(And, lane, segment);
        let clamp = self.binary(And, c, within);
        let limit = self.binary(Or, first, clamp);
        let source = match mode {
            ShuffleMode::Up => self.binary(Sub, lane, b),
            ShuffleMode::Down => self.binary(Add, lane, b),
            ShuffleMode::Xor => self.binary(Xor, lane, b),
            ShuffleMode::Index => {
                let index = self.binary(And, b, within);
                self.binary(Or, first, index)
            }
        };
        let (low, high) = if mode == ShuffleMode::Up { (limit, source) } else { (source, limit) };
        let in_range = self.compare(Comparison::Le(Sign::Signed), low, high);
        let source = self.select(in_range, source, lane);
        (self.value(Op::Warp(WarpOp::Shuffle), &[mask, value, source], self.ty(value)), in_range)
    }
}
