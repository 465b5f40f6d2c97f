//! SYCL's kernels. DPC++ wraps each in a function that takes the captures one by one, rebuilds the
//! function object and calls it. An accessor is four arguments: a pointer, its own range, its
//! buffer's range and its offset.

use rustc_hash::FxHashSet;
use warpvet_ir::{BinaryOp, Comparison, Def, ParamKind, Scalar, Sign};

use super::calls::Site;
use super::*;
use crate::builtins::opencl::spirv;
use crate::sycl::{BUFFER_RANGE, RANGE, UNNAMED_RANGE};

const GENERIC_SPACE: u32 = 4;
/// Of a `range` or an `id`, in each dimension.
const EXTENT_BYTES: u64 = 8;

#[derive(Default)]
pub(super) struct State {
    /// The `operator()` that the user wrote as the kernel.
    body: Option<FunctionId>,
    /// As the type of the kernel's item gives them.
    pub dimensions: usize,
}

impl Function {
    fn callees(&self) -> impl Iterator<Item = FunctionId> {
        self.blocks.values().flatten().filter_map(|&instr| match self.instrs[instr].opcode {
            Opcode::Call { callee: Callee::Direct(callee), .. } => Some(callee),
            _ => None,
        })
    }

    /// Whether it is the member `name` of SYCL's class `class`, or of a class in that one.
    fn is_member(&self, class: &str, name: &str) -> bool {
        let rest = self.symbol.strip_prefix("_ZN").map(|rest| rest.trim_start_matches('K'));
        let rest = rest.and_then(|rest| rest.strip_prefix("4sycl3_V1"));
        rest.and_then(|rest| rest.strip_prefix(&format!("{}{class}", class.len())))
            .is_some_and(|rest| rest.contains(name))
    }
}

impl Module {
    pub fn is_users(&self, function: FunctionId) -> bool {
        self.functions[function].place.is_some_and(|place| !self.places[place].file.library)
    }

    /// `start` and all that it can call, nearest first.
    fn reach(&self, start: FunctionId) -> Vec<FunctionId> {
        let (mut found, mut seen, mut next) = (vec![start], FxHashSet::default(), 0);
        while let Some(&function) = found.get(next) {
            found.extend(self.functions[function].callees().filter(|&id| seen.insert(id)));
            next += 1;
        }
        found
    }
}

impl Lifter<'_> {
    /// Gives the wrapper's arguments, and the place that it seems to be called from.
    pub(super) fn enter_sycl_kernel(&mut self, entry: &KernelEntry) -> (Vec<Lifted>, Option<Loc>) {
        let (module, wrapper) = (self.module, &self.module.functions[entry.function]);
        self.b.kernel.rules.spelling = Spelling::Sycl3;
        let reached = module.reach(entry.function);
        let place = |id: FunctionId| module.functions[id].place;
        let mut operators = reached.iter().copied().filter(|&id| {
            let is_operator = |place| module.places[place].function.starts_with("operator()");
            module.is_users(id) && place(id).is_some_and(is_operator)
        });
        let reducing =
            operators.clone().find(|&id| module.functions[id].symbol.contains("7reducer"));
        self.sycl.body = reducing.filter(|_| !module.is_users(entry.function)).or(operators.next());
        if let Some(place) = self.sycl.body.and_then(place) {
            self.b.loc = self.loc(place, None);
            self.b.kernel.loc = self.b.loc;
        }
        let callees = wrapper.callees().map(|id| module.functions[id].symbol.as_str());
        if let Some((_, item)) = callees.filter_map(|it| it.split_once("10getElementILi")).next() {
            self.sycl.dimensions = item[..1].parse().unwrap_or(0);
            if item.contains("5groupI") {
                self.b.effect(Op::Unknown("`parallel_for_work_group`".into()), &[]);
            }
        }
        let mut own_calls = (reached.iter().filter(|&&id| module.is_users(id)))
            .flat_map(|&id| module.functions[id].callees());
        let reads_offsets =
            own_calls.any(|id| module.functions[id].is_member("accessor", "10get_offset"));
        if self.sycl.body == Some(entry.function) {
            return (self.reducing_arguments(wrapper, reads_offsets), None);
        }
        let args = self.captures(wrapper, reads_offsets);
        (args, (!module.is_users(entry.function)).then_some(self.b.kernel.loc))
    }

    fn captures(&mut self, wrapper: &Function, reads_offsets: bool) -> Vec<Lifted> {
        let params = &wrapper.params;
        let (mut args, mut names) = (Vec::new(), FxHashSet::default());
        while let Some((param, rest)) = params[args.len()..].split_first() {
            let index = args.len();
            let bare = param.name.strip_prefix("_arg_").unwrap_or(&param.name);
            let path = self.module.captured_path(wrapper, index, bare);
            let name = match path.as_deref().unwrap_or(bare) {
                "" => format!("arg{index}"),
                name if !names.insert(name.to_owned()) => format!("{name}{index}"),
                name => name.to_owned(),
            };
            args.push(self.param(index as u32, &name, param));
            let is_extent =
                |other: &Parameter| other.by_value.is_some() && other.name == param.name;
            if let Some(extents) = rest.first_chunk().filter(|extents| {
                param.by_value.is_none()
                    && param.ty.scalar() == Some(Type::Ptr)
                    && extents.iter().all(is_extent)
            }) {
                let extents =
                    self.accessor(index as u32, &name, &mut args[index], extents, reads_offsets);
                args.extend(extents);
            }
        }
        args
    }

    /// Gives the three arguments after an accessor's pointer. For a proof, the pointer's object is
    /// just what the accessor covers, and its offset is 0 unless the kernel asks for it.
    fn accessor(
        &mut self,
        argument: u32,
        name: &str,
        pointer: &mut Lifted,
        [range, whole, offset]: &[Parameter; 3],
        reads_offsets: bool,
    ) -> [Lifted; 3] {
        let mut element_bytes = 1;
        if let Def::Param(param) = self.b.kernel.values[pointer.scalars[0]].def
            && let ParamKind::Pointer { nullable, object } = &mut self.b.kernel.params[param].kind
        {
            *nullable &= self.module.is_for_running;
            element_bytes = self.b.kernel.objects[*object].element.bytes;
        }
        let bytes = range.by_value.as_ref().map_or(0, |(ty, _)| ty.bytes);
        let mut extent = |place, member: &str, param| {
            self.param(argument + place, &format!("{name}{member}"), param)
        };
        let range = extent(1, RANGE, range);
        if self.module.is_for_running {
            let mut extent = |place, member: &str, param| {
                self.param(argument + place, &format!("{name}{member}"), param)
            };
            return [range, extent(2, BUFFER_RANGE, whole), extent(3, ".get_offset()", offset)];
        }
        if !reads_offsets {
            let zeros = self.b.variable("an offset", bytes, EXTENT_BYTES, Scalar::BYTE.into());
            let args = [zeros, self.b.constant(Type::I8, 0), self.b.constant(Type::I64, bytes)];
            self.b.effect(Op::Fill { align: 1 }, &args);
            return [range.clone(), range, zeros.into()];
        }
        let offset = self.param(argument + 3, &format!("{name}.get_offset()"), offset);
        let mut skipped = self.b.constant(Type::I64, 0);
        for at in (0..bytes).step_by(EXTENT_BYTES as usize) {
            let (size, start) = (self.extent_at(&range, at), self.extent_at(&offset, at));
            let rows = self.b.binary(BinaryOp::Mul, skipped, size);
            skipped = self.b.binary(BinaryOp::Add, rows, start);
        }
        let back = self.b.binary_const(BinaryOp::Mul, skipped, element_bytes.wrapping_neg());
        *pointer = self.b.value(Op::Offset, &[pointer.scalars[0], back], Type::Ptr).into();
        [range.clone(), range, offset]
    }

    fn extent_at(&mut self, holder: &Lifted, offset: u64) -> Value {
        let address = self.b.offset(holder.scalars[0], offset as i64);
        self.b.value(Op::Load(warpvet_ir::Access::plain(1)), &[address], Type::I64)
    }

    /// Inlines a call. The user's `operator()` becomes the outermost frame, and an accessor's
    /// element gets its coordinates.
    pub(super) fn inline_sycl(&mut self, id: FunctionId, args: Vec<Lifted>, site: &Site) -> Lifted {
        let (function, loc) = (&self.module.functions[id], self.b.loc);
        let is_body = self.sycl.body == Some(id);
        let coordinates = self.coordinates(function, &args);
        let result = self.inline(id, args, (!is_body).then_some(loc), site.in_loop);
        self.b.loc = loc;
        if coordinates.is_empty() {
            result
        } else {
            result.at_coordinates(site.result, coordinates)
        }
    }

    /// For an accessor's `operator[]` of an `id`: the indexes that its object does not bound, each
    /// with its range.
    fn coordinates(&mut self, function: &Function, args: &[Lifted]) -> Vec<(Value, Value)> {
        let ([this, index], [_, Parameter { by_value: Some((id, _)), .. }]) =
            (args, &function.params[..])
        else {
            return Vec::new();
        };
        let is_subscript = function
            .place
            .is_some_and(|place| self.module.places[place].function.starts_with("operator[]"));
        let is_exact = match function.result.scalar() {
            Some(Type::Ptr) if !is_subscript => return Vec::new(),
            Some(Type::Ptr) if function.is_member("accessor", "") => !self.module.is_for_running,
            Some(Type::Ptr) if function.is_member("local_accessor_base", "") => true,
            _ => return Vec::new(),
        };
        // In both classes the range is the second member.
        let places = (0..id.bytes).step_by(EXTENT_BYTES as usize).skip(is_exact.into());
        places.map(|at| (self.extent_at(index, at), self.extent_at(this, id.bytes + at))).collect()
    }

    pub(super) fn check_coordinate(&mut self, index: Value, size: Value) {
        let is_beyond = self.b.compare(Comparison::Le(Sign::Unsigned), size, index);
        let beyond = self.b.resize(is_beyond, Type::I64, Sign::Unsigned);
        let [index, size] = [index, size].map(|it| self.b.resize(it, Type::I32, Sign::Unsigned));
        let subscript = Op::Subscript { array: UNNAMED_RANGE.into(), count: 1 };
        self.b.effect(subscript, &[beyond, index, size]);
    }

    /// The calls in SYCL's own headers that do not mean what they seem to.
    pub(super) fn sycl_library_call(&mut self, function: &Function, site: &Site) -> Option<Lifted> {
        let caller = *self.stack.last().filter(|_| self.module.language == Language::Sycl)?;
        // The headers assume that indexes fit an `int`, which the runtime has seen to.
        if function.symbol == "llvm.assume" && site.args.len() == 1 && !self.module.is_users(caller)
        {
            return Some(Lifted::default());
        }
        // A stream keeps to its own buffers, whose sizes a proof does not know.
        let takes_stream =
            function.symbol.starts_with("_ZN4sycl3_V1ls") && function.symbol.contains("6stream");
        let is_stream = takes_stream
            || function.is_member("stream", "__finalize")
            || function.is_member("stream", "__init");
        (is_stream && !self.module.is_for_running).then(|| match takes_stream {
            true => site.args[0].clone(),
            false => Lifted::default(),
        })
    }

    /// A pointer that is given a space must be in it. An `atomic_ref` is checked where it is used.
    pub(super) fn check_space_cast(&mut self, from: &TyData, to: &TyData, pointer: &Lifted) {
        let functions = &self.module.functions;
        if let TyKind::Pointer { address_space } = to.kind
            && self.module.language == Language::Sycl
            && from.kind == (TyKind::Pointer { address_space: GENERIC_SPACE })
            && address_space != GENERIC_SPACE
            && !self.stack.iter().any(|&id| functions[id].symbol.contains("15atomic_ref_base"))
        {
            spirv::assert_space(&mut self.b, pointer.scalars[0], address_space, "a pointer");
        }
    }

    /// A load from one of SPIR-V's built-in variables.
    pub(super) fn read_built_in(
        &mut self,
        ty: &Ty,
        from: &Lifted,
        memory: Memory,
    ) -> Option<Scalars> {
        let kernel = Some(&self.b.kernel).filter(|_| self.module.language == Language::Sycl)?;
        let (base, offset) = match kernel.definition(from.scalars[0]) {
            Some((Op::Offset, &[base, offset])) => (base, kernel.constant(offset)?),
            _ => (from.scalars[0], 0),
        };
        let Def::Object(object) = kernel.values[base].def else { return None };
        let name = kernel.objects[object].symbol.clone().filter(|it| it.starts_with("__spirv_"))?;
        let lanes = (0..ty.scalars().len() as u64).map(|lane| match memory.lanes >> lane & 1 {
            0 => Some(self.b.constant(ty.lane().scalar()?, 0)),
            _ => {
                let value =
                    spirv::variable(&mut self.b, &mut self.opencl, &name, lane + offset / 8, ty)?;
                Some(self.b.resize(value, ty.lane().scalar()?, Sign::Unsigned))
            }
        });
        let read = lanes.collect::<Option<Scalars>>();
        Some(read.unwrap_or_else(|| self.unknown(format!("`{name}`"), &[], ty).scalars))
    }

    /// A kernel that asks about its work-group, or about the others, does so in every dimension.
    /// The elements of a `range` or an `id` are named as an array's.
    pub(super) fn settle_sycl_dimensions(&mut self) {
        let Kernel { rules, params, .. } = &mut self.b.kernel;
        if !rules.spelling.is_sycl() {
            return;
        }
        params.values_mut().for_each(|param| param.name = param.name.replace(".common_array", ""));
        let is_named = |&axis: &usize| rules.named_block[axis] || rules.named_grid[axis];
        let last = (0..3).rfind(is_named).unwrap_or(0).max(self.sycl.dimensions.clamp(1, 3) - 1);
        rules.spelling = Spelling::SYCL[last];
        for named in [&mut rules.named_block, &mut rules.named_grid] {
            let is_any = named.contains(&true);
            named[..=last].fill(is_any);
        }
    }
}
