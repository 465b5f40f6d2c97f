//! The meaning of functions that a module declares and does not define.
//!
//! Each family has a `lift` that takes a [`Call`] and gives the result's scalars, or `None`
//! (having appended nothing that has an effect) if it does not know the function.

mod assembly;
mod generic;
pub mod libdevice;
mod nvvm;
pub mod opencl;
mod printf;
mod runtime;

use std::path::Path;

use warpvet_ir::{Builder, Def, Initial, Op, Quantity, Type, Value};

pub use assembly::{assembly, settle_unmodelled};
pub use nvvm::check_shuffle_width;
pub use printf::reads_strings;

pub use crate::lift::Scalars;
use crate::lift::results;
use crate::module::{Language, Ty};

pub struct Call<'a> {
    /// Positioned at the call.
    pub b: &'a mut Builder,
    /// Demangled, without parameters: `get_global_id`, `llvm.ctpop.i32`.
    pub name: &'a str,
    /// The linker's name. In OpenCL it alone tells signed integers from unsigned ones.
    pub symbol: &'a str,
    pub args: &'a [Argument],
    pub result: &'a Ty,
}

pub struct Argument {
    pub ty: Ty,
    /// One for a number, pointer or handle; one for each lane of a vector.
    pub values: Scalars,
    /// The alignment that the call promises for a pointer, or 1.
    pub align: u64,
}

pub fn lift(call: &mut Call, language: Language, opencl: &mut opencl::State) -> Option<Scalars> {
    if let Some(name) = call.symbol.strip_prefix("llvm.nvvm.") {
        nvvm::lift(call, name)
    } else if let Some(name) = call.name.strip_prefix("llvm.") {
        generic::lift(call, name)
    } else if let Some(name) = call.name.strip_prefix("__nv_") {
        libdevice::lift(call, name)
    } else {
        runtime::lift(call).or_else(|| match language {
            Language::Cuda => None,
            Language::OpenCl => opencl::lift(call, opencl),
            Language::Sycl => opencl::spirv::lift(call, opencl),
        })
    }
}

/// Whether a function that never returns is one of Rust's ways to panic.
pub fn is_rust_panic(name: &str) -> bool {
    name.starts_with("core::") || name.starts_with("alloc::") || name.ends_with("rust_begin_unwind")
}

/// Whether a function is cooperative groups' barrier for the whole grid.
pub fn is_grid_barrier(name: &str) -> bool {
    name.starts_with("cooperative_groups::") && name.ends_with("::grid_group::sync")
}

/// What a library function does, if its body would be misunderstood.
pub fn unmodelled(name: &str) -> Option<&'static str> {
    const GRID_BARRIERS: [&str; 2] = ["::grid_group::barrier_arrive", "::grid_group::barrier_wait"];
    (name.starts_with("cooperative_groups::")
        && GRID_BARRIERS.iter().any(|end| name.ends_with(end)))
    .then_some("a barrier of the grid that is split into arriving and waiting")
}

/// Whether a built-in reads or writes what its pointer arguments point to.
pub fn accesses_its_pointers(name: &str) -> bool {
    ["llvm.mem", "llvm.nvvm.atomic", "atomic_", "atom_", "__spirv_Atomic"]
        .iter()
        .any(|start| name.starts_with(start))
}

/// The constant string that `pointer` is the start of.
pub fn string(kernel: &warpvet_ir::Kernel, pointer: Value) -> Option<String> {
    let Def::Object(object) = kernel.values[pointer].def else { return None };
    let Initial::Bytes(bytes) = &kernel.objects[object].initial else { return None };
    Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into_owned())
}

impl Call<'_> {
    /// The scalars of all arguments, in order.
    pub fn scalars(&self) -> Scalars {
        self.args.iter().flat_map(|arg| arg.values.iter().copied()).collect()
    }

    /// The scalars of all arguments, if there are exactly `N`.
    pub fn exactly<const N: usize>(&self) -> Option<[Value; N]> {
        self.scalars()[..].try_into().ok()
    }

    /// Appends `op`, which takes all the arguments and gives the whole result.
    pub fn opaque(&mut self, op: Op) -> Scalars {
        let args = self.scalars();
        results(self.b, op, &args, &self.result.scalars())
    }

    /// Builds each lane of the result from that lane of each argument and the lane's type. An
    /// argument that is not a vector is the same in every lane.
    pub fn each_lane(
        &mut self,
        mut build: impl FnMut(&mut Builder, &[Value], Type) -> Option<Value>,
    ) -> Option<Scalars> {
        let ty = self.result.lane().scalar()?;
        (0..self.result.scalars().len())
            .map(|lane| {
                let operands = self.args.iter().map(|arg| match arg.values[..] {
                    _ if arg.ty.lane().scalar().is_none() => None,
                    [only] => Some(only),
                    ref lanes => lanes.get(lane).copied(),
                });
                build(self.b, &operands.collect::<Option<Scalars>>()?, ty)
            })
            .collect()
    }

    pub fn string(&self, pointer: Value) -> Option<String> {
        string(&self.b.kernel, pointer)
    }

    /// Reads an index or size of the launch.
    pub fn launch(&mut self, quantity: Quantity, axis: u8) -> Value {
        self.name_axis(quantity, axis);
        self.b.launch(quantity, axis)
    }

    /// An axis that is read on the user's own behalf is no longer taken to be 1.
    fn name_axis(&mut self, quantity: Quantity, axis: u8) {
        if axis == 0 || self.b.kernel.rules.spelling.is_sycl() || self.is_users_own() {
            let rules = &mut self.b.kernel.rules;
            let named = match quantity {
                Quantity::ThreadIdx | Quantity::BlockDim => &mut rules.named_block,
                Quantity::BlockIdx | Quantity::GridDim => &mut rules.named_grid,
            };
            named[usize::from(axis)] = true;
        }
    }

    /// Whether the call comes from a library header in a folder of this name.
    fn is_within(&self, folder: &str) -> bool {
        let sources = &self.b.kernel.sources;
        let mut files =
            sources.chain(self.b.loc).map(|loc| &sources.files[sources.locations[loc].file]);
        files.any(|file| file.library && file.path.iter().any(|part| part == folder))
    }

    /// Whether the user's code made this call, directly or through an accessor that exposes the
    /// launch's axes.
    fn is_users_own(&self) -> bool {
        const VARIABLE_HEADERS: [&str; 2] =
            ["__clang_cuda_builtin_vars.h", "__clang_cuda_runtime_wrapper.h"];
        const GROUP_ACCESSORS: [&str; 7] = [
            "thread_index",
            "group_index",
            "block_index",
            "group_dim",
            "dim_threads",
            "dim_blocks",
            "grid_dim",
        ];
        let sources = &self.b.kernel.sources;
        let frames = sources.chain(self.b.loc).map(|loc| &sources.locations[loc]);
        let called = frames.take_while(|frame| sources.files[frame.file].library).last();
        called.is_none_or(|frame| {
            let path: &Path = &sources.files[frame.file].path;
            VARIABLE_HEADERS.iter().any(|header| path.ends_with(header))
                || GROUP_ACCESSORS.contains(&&*frame.function)
        })
    }
}
