//! Capturing, instantiating, changing and launching graphs.

use std::ffi::{c_int, c_void};

use super::{Call, read};
use crate::cuda::{Copy3d, FillNode, Handle, KernelNode, KernelNodeV2};
use crate::watch::Change;

/// Such a graph may be launched by a kernel, which we would not see.
const DEVICE_LAUNCH: u64 = 4;

fn instantiated(call: &Call, out: *mut Handle, graph: Handle, flags: u64) {
    call.then(|watch| {
        watch.instantiate(read(out), graph);
        if flags & DEVICE_LAUNCH != 0 {
            watch.log.gap(None, "graphs that the device launches");
        }
    });
}

fn capturing(call: &Call, stream: Handle) {
    call.watch(|watch| {
        if call.run() == crate::cuda::SUCCESS {
            watch.begin_capture(call.stream(stream));
        }
    });
}

hooks! {
    cuStreamBeginCapture_v2 | cuStreamBeginCapture_v2_ptsz (stream: Handle, mode: c_int) |call| {
        capturing(call, stream);
    }
    cuStreamBeginCaptureToGraph | cuStreamBeginCaptureToGraph_ptsz (
        stream: Handle, graph: Handle, nodes: *mut c_void, edges: *mut c_void, count: usize,
        mode: c_int
    ) |call| {
        capturing(call, stream);
    }
    cuStreamEndCapture | cuStreamEndCapture_ptsz (stream: Handle, out: *mut Handle) |call| {
        call.run();
        call.watch(|watch| watch.end_capture(call.stream(stream)));
    }
    cuGraphInstantiate | cuGraphInstantiate_v2
    (out: *mut Handle, graph: Handle, node: *mut Handle, log: *mut c_void, bytes: usize) |call| {
        instantiated(call, out, graph, 0);
    }
    cuGraphInstantiateWithFlags (out: *mut Handle, graph: Handle, flags: u64) |call| {
        instantiated(call, out, graph, flags);
    }
    cuGraphInstantiateWithParams | cuGraphInstantiateWithParams_ptsz
    (out: *mut Handle, graph: Handle, flags: *mut u64) |call| {
        instantiated(call, out, graph, if flags.is_null() { 0 } else { read(flags) });
    }
    cuGraphExecDestroy (instance: Handle) |call| {
        call.watch(|watch| watch.destroy_graph(instance));
    }
    cuGraphLaunch | cuGraphLaunch_ptsz (instance: Handle, stream: Handle) |call| {
        let site = call.site();
        call.on(stream, |watch, lane| {
            call.answer(watch.launch_graph(site, lane, instance, &|| call.run()));
        });
    }
    cuGraphExecUpdate
    (instance: Handle, graph: Handle, node: *mut Handle, result: *mut c_int) |call| {
        call.then(|watch| watch.instantiate(instance, graph));
    }
    cuGraphExecUpdate_v2 (instance: Handle, graph: Handle, result: *mut c_void) |call| {
        call.then(|watch| watch.instantiate(instance, graph));
    }
    cuGraphExecKernelNodeSetParams (instance: Handle, node: Handle, new: *const KernelNode) |call| {
        call.then(|watch| watch.change_node(instance, node, Change::Kernel(read(new))));
    }
    cuGraphExecKernelNodeSetParams_v2
    (instance: Handle, node: Handle, new: *const KernelNodeV2) |call| {
        call.then(|watch| watch.change_node(instance, node, Change::Kernel(read(new).flatten())));
    }
    cuGraphExecMemcpyNodeSetParams
    (instance: Handle, node: Handle, new: *const Copy3d, context: Handle) |call| {
        call.then(|watch| watch.change_node(instance, node, Change::Copy(&read(new))));
    }
    cuGraphExecMemsetNodeSetParams
    (instance: Handle, node: Handle, new: *const FillNode, context: Handle) |call| {
        call.then(|watch| watch.change_node(instance, node, Change::Fill(read(new))));
    }
    cuGraphNodeSetEnabled (instance: Handle, node: Handle, is_enabled: u32) |call| {
        call.then(|watch| watch.change_node(instance, node, Change::Enabled(is_enabled != 0)));
    }
    cuGraphExecNodeSetParams | cuGraphExecHostNodeSetParams | cuGraphExecChildGraphNodeSetParams
        | cuGraphExecEventRecordNodeSetEvent | cuGraphExecEventWaitNodeSetEvent
    (instance: Handle, node: Handle, new: *mut c_void) |call| {
        call.then(|watch| watch.change_node(instance, node, Change::Other));
    }
}
