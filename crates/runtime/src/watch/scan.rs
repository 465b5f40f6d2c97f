//! Names the first kernel without guards that leaves a NaN in a tensor.
//!
//! Its tensors are counted before and after it, since a fresh one holds whatever was there.

use std::ptr::null_mut;

use warpvet_host::Fault;
use warpvet_ir::Kind;

use super::context::{failed, settle};
use super::kernel::Kernel;
use super::pointers::candidates;
use super::{Lane, Reason, Request, Watch, aside};
use crate::cuda::{self, Handle, Status, call, get};

const GRID: u32 = 512;
const BLOCK: u32 = 256;

#[derive(Default)]
pub struct Scanner {
    function: Option<Handle>,
    /// Every later NaN may be the first one, passed on.
    has_found: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Floats {
    address: u64,
    count: u64,
    width: u64,
    infinity: u64,
    name: &'static str,
}

/// The name, width and infinity of a `c10::ScalarType`.
fn float_type(scalar_type: u16) -> Option<(&'static str, u64, u64)> {
    match scalar_type {
        5 => Some(("float16", 2, 0x7c00)),
        6 => Some(("float32", 4, 0x7f80_0000)),
        7 => Some(("float64", 8, 0x7ff << 52)),
        15 => Some(("bfloat16", 2, 0x7f80)),
        _ => None,
    }
}

impl Watch {
    pub(super) fn launch_and_scan(
        &mut self,
        lane: Lane,
        kernel: &Kernel,
        request: &Request,
    ) -> Status {
        let is_done = self.contexts.get(&lane.context).is_none_or(|it| it.scanner.has_found);
        let tensors = if is_done || request.tensors.is_some() {
            Vec::new()
        } else {
            self.floats(kernel, request)
        };
        if tensors.is_empty() {
            return (request.original)();
        }
        let before = self.count_nan(lane, &tensors);
        let status = (request.original)();
        match before.and_then(|before| Ok((before, self.count_nan(lane, &tensors)?))) {
            Ok((before, after)) => {
                if let Some(index) = (0..tensors.len()).find(|&index| after[index] > before[index])
                {
                    let (Floats { count, name, .. }, found) = (tensors[index], after[index]);
                    let mut message = format!(
                        "the launch leaves NaN in {found} of a {name} tensor's {count} elements"
                    );
                    if before.iter().any(|&count| count > 0) {
                        message += ", though its tensors held some before";
                    }
                    self.log.fault(
                        Some(&kernel.name),
                        &Fault::new(Kind::FpInvalid, &request.site, message),
                    );
                    self.contexts.values_mut().for_each(|context| context.scanner.has_found = true);
                }
            }
            Err(why) => self.log.gap(Some(&kernel.name), &format!("the scan for NaN: {why}")),
        }
        status
    }

    /// The tensors of floats that a launch's parameters point into.
    fn floats(&self, kernel: &Kernel, request: &Request) -> Vec<Floats> {
        let layout = kernel.function.layout(self.api, kernel.handle);
        let params = request.node.arguments.pack(&layout).unwrap_or_default();
        let floats = |(_, pointer)| {
            let (address, tensor) = self.tensors.at(pointer)?;
            let (name, width, infinity) = float_type(tensor.scalar_type?)?;
            Some(Floats { address, count: tensor.bytes / width, width, infinity, name })
        };
        let mut all = Vec::from_iter(candidates(&layout, &params).filter_map(floats));
        all.sort();
        all.dedup();
        all
    }

    fn count_nan(&mut self, lane: Lane, tensors: &[Floats]) -> Result<Vec<u64>, Reason> {
        let api = self.api;
        let load = || {
            let module = api.load_ptx(include_str!("scan.ptx"))?;
            get!(api, cuModuleGetFunction(_, module, c"count_nan".as_ptr()))
        };
        let known = &mut self.context(lane.context)?.scanner.function;
        let function = *known.insert(known.map_or_else(|| aside(api, load), Ok).map_err(failed)?);
        let mut counts = vec![0u64; tensors.len()];
        let bytes = size_of_val(&*counts) as u64;
        let totals = self.scratch(lane, bytes)?;
        for (total, floats) in (totals..).step_by(8).zip(tensors) {
            let mut params = [floats.address, floats.count, floats.width, floats.infinity, total];
            let mut each = params.each_mut().map(|param| std::ptr::from_mut(param).cast());
            let shape = cuda::Shape { grid: [GRID, 1, 1], block: [BLOCK, 1, 1], dynamic_shared: 0 };
            let config = cuda::LaunchConfig::new(shape, lane.stream, &[]);
            call!(
                api,
                cuLaunchKernelEx(
                    (&raw const config).cast(),
                    function,
                    each.as_mut_ptr(),
                    null_mut()
                )
            )
            .map_err(failed)?;
        }
        let to = counts.as_mut_ptr() as u64;
        aside(api, || call!(api, cuMemcpyAsync(to, totals, bytes, lane.stream))).map_err(failed)?;
        settle(api, lane.stream).map(|()| counts)
    }
}
