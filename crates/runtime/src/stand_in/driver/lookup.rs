//! What a binding asks before it uses the driver.

use std::ffi::{c_char, c_int, c_void};

use super::*;
use crate::cuda::{self, Status};
use crate::stand_in::{enter, errors, put, require};
use crate::{hooks, loader};

/// The versions of functions that came after CUDA 11.0, each with the first CUDA that means it.
const LATER: [(&str, c_int); 17] = [
    ("cuCtxCreate_v3", 11040),
    ("cuCtxCreate_v4", 12050),
    ("cuCtxGetDevice_v2", 13000),
    ("cuCtxSynchronize_v2", 13000),
    ("cuGetProcAddress_v2", 12000),
    ("cuGraphAddDependencies_v2", 12030),
    ("cuGraphAddKernelNode_v2", 12000),
    ("cuGraphExecKernelNodeSetParams_v2", 12000),
    ("cuGraphExecUpdate_v2", 12000),
    ("cuGraphGetEdges_v2", 12030),
    ("cuGraphKernelNodeGetParams_v2", 12000),
    ("cuGraphKernelNodeSetParams_v2", 12000),
    ("cuMemAdvise_v2", 12020),
    ("cuMemPrefetchAsync_v2", 12020),
    ("cuStreamGetCaptureInfo_v2", 11030),
    ("cuStreamGetCaptureInfo_v3", 12030),
    ("cuStreamGetCtx_v2", 12050),
];

/// Null if there is no such function.
fn function(name: &str, version: c_int, flags: u64) -> *mut c_void {
    const PER_THREAD: u64 = 2;
    let is_meant =
        |name: &String| LATER.iter().all(|&(own, first)| own != name || first <= version);
    let names = ["_v4", "_v3", "_v2", ""].map(|end| format!("{name}{end}"));
    let ends = if flags & PER_THREAD == 0 { &[""][..] } else { &["_ptsz", "_ptds", ""] };
    let names = names.into_iter().filter(is_meant);
    let names = names.flat_map(|name| ends.iter().map(move |end| format!("{name}{end}")));
    let mut found = names.map(|name| loader::driver_function(&cuda::c_string(&name)));
    found.find(|address| !address.is_null()).unwrap_or_default()
}

entries! { enter;
    cuInit(flags: u32) {
        require(flags == 0, INVALID_VALUE)
    }
    cuDriverGetVersion(out: *mut c_int) {
        put(out, VERSION)
    }
    cuGetErrorName(status: Status, out: *mut *const c_char) {
        put(out, errors::names(status).ok_or(INVALID_VALUE)?.driver.as_ptr())
    }
    cuGetErrorString(status: Status, out: *mut *const c_char) {
        put(out, errors::names(status).ok_or(INVALID_VALUE)?.text.as_ptr())
    }
    cuGetProcAddress(name: *const c_char, out: *mut *mut c_void, version: c_int, flags: u64) {
        let address = function(&cuda::text(name), version, flags);
        put(out, address).and(require(!address.is_null(), NOT_FOUND))
    }
    cuGetProcAddress_v2
    (name: *const c_char, out: *mut *mut c_void, version: c_int, flags: u64, why: *mut c_int) {
        let address = function(&cuda::text(name), version, flags);
        put(why, address.is_null().into()).ok();
        put(out, address)
    }
    // NVIDIA's own runtime needs these tables, which are not documented.
    cuGetExportTable() {
        let what = "code with CUDA's runtime linked in, as in NVIDIA's libraries and by nvcc's \
            default: for the simulator, build with `-cudart shared`, or give `run` the sources";
        hooks::simulate(|watch| watch.refuse(what)).and(Err(NOT_SUPPORTED))
    }
    // There is no profiler to tell.
    cuProfilerStart | cuProfilerStop() {
        Ok(())
    }
}
