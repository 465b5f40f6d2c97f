//! Launches.

use std::ffi::c_void;
use std::ptr::null_mut;

use super::Call;
use crate::cuda::{Arguments, Handle, KernelNode, LaunchAttribute, LaunchConfig, Shape};
use crate::process::slice;
use crate::stack::Site;
use crate::watch::Request;

type Pointers = *mut *mut c_void;

fn launch(call: &Call, node: KernelNode, stream: Handle, attributes: &[LaunchAttribute]) {
    let site = Site::here(call.process.scans_nan);
    let request = Request { site, node, attributes, tensors: None, original: &|| call.run() };
    call.watch(|watch| match watch.lane(call.stream(stream)) {
        Some(lane) => call.answer(watch.launch(lane, &request)),
        None => watch.captured(site, node),
    });
}

hooks! {
    cuLaunchKernel | cuLaunchKernel_ptsz (
        function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32,
        dynamic_shared: u32, stream: Handle, each: Pointers, extra: Pointers
    ) |call| {
        let shape = Shape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared };
        let arguments = Arguments { each, extra };
        launch(call, KernelNode { function, shape, arguments }, stream, &[]);
    }
    cuLaunchCooperativeKernel | cuLaunchCooperativeKernel_ptsz (
        function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32,
        dynamic_shared: u32, stream: Handle, each: Pointers
    ) |call| {
        let shape = Shape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared };
        let arguments = Arguments { each, extra: null_mut() };
        launch(call, KernelNode { function, shape, arguments }, stream, &[LaunchAttribute::TOGETHER]);
    }
    // Those with fewer parameters ignore the rest.
    cuLaunch | cuLaunchGrid | cuLaunchGridAsync | cuLaunchCooperativeKernelMultiDevice
    (a: u64, b: u64, c: u64, d: u64) |call| {
        call.then(|watch| {
            watch.written.assume_all();
            watch.log.gap(None, "launches through the driver's deprecated functions");
        });
    }
    cuLaunchKernelEx | cuLaunchKernelEx_ptsz
    (config: *const LaunchConfig, function: Handle, each: Pointers, extra: Pointers) |call| {
        if let [config] = slice(config, 1) {
            let LaunchConfig { grid, block, dynamic_shared, stream, .. } = *config;
            let shape = Shape { grid, block, dynamic_shared };
            let arguments = Arguments { each, extra };
            let attributes = slice(config.attributes, config.attribute_count as usize);
            launch(call, KernelNode { function, shape, arguments }, stream, attributes);
        }
    }
}
