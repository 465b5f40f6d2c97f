//! Streams, events, contexts and waits.

use std::ffi::{c_int, c_void};

use super::{Call, read};
use crate::cuda::{Handle, IpcHandle};

/// The order that this call sets up cannot be seen, so all earlier work is taken to be done.
fn unseen_order(call: &Call) {
    call.then(|watch| watch.host.order.wait_device(None));
}

fn wait_for_stream(call: &Call, stream: Handle) {
    call.then_on(stream, |watch, lane| watch.host.order.wait_queue(lane.queue));
}

/// A callback can tell any thread that the stream's work is done, even before the call returns.
fn call_back(call: &Call, stream: Handle) {
    call.on(stream, |watch, lane| watch.host.order.wait_queue(lane.queue));
}

hooks! {
    cuStreamSynchronize | cuStreamSynchronize_ptsz | cuStreamQuery | cuStreamQuery_ptsz
    (stream: Handle) |call| {
        wait_for_stream(call, stream);
    }
    cuLaunchHostFunc | cuLaunchHostFunc_ptsz
    (stream: Handle, function: *mut c_void, data: *mut c_void) |call| {
        call_back(call, stream);
    }
    cuStreamAddCallback | cuStreamAddCallback_ptsz
    (stream: Handle, function: *mut c_void, data: *mut c_void, flags: u32) |call| {
        call_back(call, stream);
    }
    cuStreamDestroy | cuStreamDestroy_v2 (stream: Handle) |call| {
        call.watch(|watch| watch.destroy_stream(stream));
    }
    cuStreamWaitEvent | cuStreamWaitEvent_ptsz (stream: Handle, event: Handle, flags: u32) |call| {
        call.then_on(stream, |watch, lane| watch.enqueue_wait(lane, event));
    }
    cuEventRecord | cuEventRecord_ptsz (event: Handle, stream: Handle) |call| {
        call.then_on(stream, |watch, lane| watch.record(lane, event));
    }
    cuEventRecordWithFlags | cuEventRecordWithFlags_ptsz
    (event: Handle, stream: Handle, flags: u32) |call| {
        call.then_on(stream, |watch, lane| watch.record(lane, event));
    }
    cuEventSynchronize | cuEventQuery (event: Handle) |call| {
        call.then(|watch| watch.wait_event(event));
    }
    cuEventElapsedTime | cuEventElapsedTime_v2 (out: *mut f32, start: Handle, end: Handle) |call| {
        call.then(|watch| [start, end].into_iter().for_each(|event| watch.wait_event(event)));
    }
    cuIpcOpenEventHandle (out: *mut Handle, handle: IpcHandle) |call| {
        call.then(|watch| watch.import_event(read(out)));
    }
    cuEventDestroy | cuEventDestroy_v2 (event: Handle) |call| {
        call.watch(|watch| watch.destroy_event(event));
    }
    cuCtxSynchronize () |call| {
        call.then(|watch| watch.wait_context(std::ptr::null_mut()));
    }
    cuCtxSynchronize_v2 (context: Handle) |call| {
        call.then(|watch| watch.wait_context(context));
    }
    cuCtxRecordEvent | cuCtxWaitEvent | cuGreenCtxRecordEvent | cuGreenCtxWaitEvent
    (context: Handle, event: Handle) |call| {
        unseen_order(call);
    }
    cuWaitExternalSemaphoresAsync | cuWaitExternalSemaphoresAsync_ptsz
    (semaphores: *mut c_void, values: *mut c_void, count: u32, stream: Handle) |call| {
        unseen_order(call);
    }
    cuStreamWaitValue32 | cuStreamWaitValue32_ptsz | cuStreamWaitValue32_v2
        | cuStreamWaitValue32_v2_ptsz | cuStreamWaitValue64 | cuStreamWaitValue64_ptsz
        | cuStreamWaitValue64_v2 | cuStreamWaitValue64_v2_ptsz
    (stream: Handle, address: u64, value: u64, flags: u32) |call| {
        unseen_order(call);
    }
    cuStreamWriteValue32 | cuStreamWriteValue32_ptsz | cuStreamWriteValue32_v2
        | cuStreamWriteValue32_v2_ptsz | cuStreamWriteValue64 | cuStreamWriteValue64_ptsz
        | cuStreamWriteValue64_v2 | cuStreamWriteValue64_v2_ptsz
    (stream: Handle, address: u64, value: u64, flags: u32) |call| {
        call.then(|watch| watch.assume_written(address));
        wait_for_stream(call, stream);
    }
    cuStreamBatchMemOp | cuStreamBatchMemOp_ptsz | cuStreamBatchMemOp_v2
        | cuStreamBatchMemOp_v2_ptsz
    (stream: Handle, count: u32, operations: *mut c_void, flags: u32) |call| {
        call.then(|watch| watch.written.assume_all());
        unseen_order(call);
    }

    cuDevicePrimaryCtxRelease | cuDevicePrimaryCtxRelease_v2 (device: c_int) |call| {
        call.watch(|watch| watch.release_primary(device, || call.run()));
    }
    cuDevicePrimaryCtxReset | cuDevicePrimaryCtxReset_v2 (device: c_int) |call| {
        call.watch(|watch| watch.reset_primary(device));
    }
    cuCtxDestroy | cuCtxDestroy_v2 (context: Handle) |call| {
        call.watch(|watch| watch.destroy_context(context));
    }
}
