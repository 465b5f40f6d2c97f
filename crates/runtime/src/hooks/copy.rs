//! Copies and fills. Each is noted before it is made, so that one that is refused is explained.

use std::ffi::c_void;
use std::ptr::null_mut;

use warpvet_host::Side::{self, Device, Host};
use warpvet_host::Span;

use super::Call;
use crate::cuda::{Copy2d, Copy3d, Ends, FillNode, Handle};
use crate::process::slice;

/// With no stream, the call waits.
fn copy(call: &Call, ends: Ends, stream: Option<Handle>) {
    let site = call.site();
    call.on(stream.unwrap_or(null_mut()), |watch, lane| {
        call.refuse_unless(watch.copy(site, lane, ends, stream.is_none()));
    });
}

fn linear(to: (u64, Option<Side>), from: (u64, Option<Side>), bytes: u64) -> Ends {
    [to, from].map(|(pointer, side)| Some(Span::linear(pointer, bytes, side)))
}

fn fill(call: &Call, fill: FillNode, stream: Option<Handle>) {
    let site = call.site();
    call.on(stream.unwrap_or(null_mut()), |watch, lane| {
        call.refuse_unless(watch.fill(site, lane, &fill, stream.is_none()));
    });
}

fn rows<T: Into<u32>>(value: T, pointer: u64, pitch: u64, width: u64, height: u64) -> FillNode {
    let (value, element_bytes) = (value.into(), size_of::<T>() as u32);
    FillNode { pointer, pitch, value, element_bytes, width, height }
}

fn batch(call: &Call, [to, from, sizes]: [*const u64; 3], count: usize, stream: Handle) {
    let ends = slice(to, count).iter().zip(slice(from, count));
    for ((&to, &from), &bytes) in ends.zip(slice(sizes, count)) {
        copy(call, linear((to, None), (from, None), bytes), Some(stream));
    }
}

/// It may write any device memory.
fn not_followed(call: &Call) {
    call.then(|watch| watch.written.assume_all());
}

hooks! {
    cuMemcpy | cuMemcpy_ptds | cuMemcpyDtoD_v2 | cuMemcpyDtoD_v2_ptds
    (to: u64, from: u64, bytes: u64) |call| {
        copy(call, linear((to, None), (from, None), bytes), None);
    }
    cuMemcpyAsync | cuMemcpyAsync_ptsz | cuMemcpyDtoDAsync_v2 | cuMemcpyDtoDAsync_v2_ptsz
    (to: u64, from: u64, bytes: u64, stream: Handle) |call| {
        copy(call, linear((to, None), (from, None), bytes), Some(stream));
    }
    cuMemcpyHtoD_v2 | cuMemcpyHtoD_v2_ptds (to: u64, from: u64, bytes: u64) |call| {
        copy(call, linear((to, Some(Device)), (from, Some(Host)), bytes), None);
    }
    cuMemcpyHtoDAsync_v2 | cuMemcpyHtoDAsync_v2_ptsz
    (to: u64, from: u64, bytes: u64, stream: Handle) |call| {
        copy(call, linear((to, Some(Device)), (from, Some(Host)), bytes), Some(stream));
    }
    cuMemcpyDtoH_v2 | cuMemcpyDtoH_v2_ptds (to: u64, from: u64, bytes: u64) |call| {
        copy(call, linear((to, Some(Host)), (from, Some(Device)), bytes), None);
    }
    cuMemcpyDtoHAsync_v2 | cuMemcpyDtoHAsync_v2_ptsz
    (to: u64, from: u64, bytes: u64, stream: Handle) |call| {
        copy(call, linear((to, Some(Host)), (from, Some(Device)), bytes), Some(stream));
    }
    cuMemcpyPeer | cuMemcpyPeer_ptds (to: u64, a: Handle, from: u64, b: Handle, bytes: u64) |call| {
        call.watch(|watch| watch.host.order.wait_device(None));
        copy(call, linear((to, None), (from, None), bytes), None);
        call.watch(|watch| watch.host.order.wait_device(None));
    }
    cuMemcpyPeerAsync | cuMemcpyPeerAsync_ptsz
    (to: u64, a: Handle, from: u64, b: Handle, bytes: u64, stream: Handle) |call| {
        copy(call, linear((to, None), (from, None), bytes), Some(stream));
    }
    cuMemcpy2D_v2 | cuMemcpy2D_v2_ptds | cuMemcpy2DUnaligned_v2 | cuMemcpy2DUnaligned_v2_ptds
    (plan: *const Copy2d) |call| {
        slice(plan, 1).iter().for_each(|plan| copy(call, plan.ends(), None));
    }
    cuMemcpy2DAsync_v2 | cuMemcpy2DAsync_v2_ptsz (plan: *const Copy2d, stream: Handle) |call| {
        slice(plan, 1).iter().for_each(|plan| copy(call, plan.ends(), Some(stream)));
    }
    cuMemcpy3D_v2 | cuMemcpy3D_v2_ptds | cuMemcpy3DPeer | cuMemcpy3DPeer_ptds
    (plan: *const Copy3d) |call| {
        slice(plan, 1).iter().for_each(|plan| copy(call, plan.ends(), None));
    }
    cuMemcpy3DAsync_v2 | cuMemcpy3DAsync_v2_ptsz | cuMemcpy3DPeerAsync | cuMemcpy3DPeerAsync_ptsz
    (plan: *const Copy3d, stream: Handle) |call| {
        slice(plan, 1).iter().for_each(|plan| copy(call, plan.ends(), Some(stream)));
    }
    cuMemcpyBatchAsync_v2 | cuMemcpyBatchAsync_v2_ptsz (
        to: *const u64, from: *const u64, sizes: *const u64, count: usize,
        attributes: *mut c_void, starts: *mut usize, attribute_count: usize, stream: Handle
    ) |call| {
        batch(call, [to, from, sizes], count, stream);
    }
    cuMemcpyBatchAsync | cuMemcpyBatchAsync_ptsz (
        to: *const u64, from: *const u64, sizes: *const u64, count: usize, attributes: *mut c_void,
        starts: *mut usize, attribute_count: usize, failed: *mut usize, stream: Handle
    ) |call| {
        batch(call, [to, from, sizes], count, stream);
    }
    cuMemcpyAtoH_v2 | cuMemcpyAtoH_v2_ptds | cuMemcpyAtoD_v2 | cuMemcpyAtoD_v2_ptds
    (to: u64, array: Handle, offset: u64, bytes: u64) |call| {
        copy(call, [Some(Span::linear(to, bytes, None)), None], None);
    }
    cuMemcpyHtoA_v2 | cuMemcpyHtoA_v2_ptds | cuMemcpyDtoA_v2 | cuMemcpyDtoA_v2_ptds
    (array: Handle, offset: u64, from: u64, bytes: u64) |call| {
        copy(call, [None, Some(Span::linear(from, bytes, None))], None);
    }
    cuMemcpy3DBatchAsync_v2 | cuMemcpy3DBatchAsync_v2_ptsz (a: u64, b: u64, c: u64, d: u64) |call| {
        not_followed(call);
    }
    cuMemcpy3DBatchAsync | cuMemcpy3DBatchAsync_ptsz
        | cuMemBatchDecompressAsync | cuMemBatchDecompressAsync_ptsz
    (a: u64, b: u64, c: u64, d: u64, e: u64) |call| {
        not_followed(call);
    }

    cuMemsetD8_v2 | cuMemsetD8_v2_ptds (to: u64, value: u8, count: u64) |call| {
        fill(call, rows(value, to, 0, count, 1), None);
    }
    cuMemsetD16_v2 | cuMemsetD16_v2_ptds (to: u64, value: u16, count: u64) |call| {
        fill(call, rows(value, to, 0, count, 1), None);
    }
    cuMemsetD32_v2 | cuMemsetD32_v2_ptds (to: u64, value: u32, count: u64) |call| {
        fill(call, rows(value, to, 0, count, 1), None);
    }
    cuMemsetD8Async | cuMemsetD8Async_ptsz (to: u64, value: u8, count: u64, stream: Handle) |call| {
        fill(call, rows(value, to, 0, count, 1), Some(stream));
    }
    cuMemsetD16Async | cuMemsetD16Async_ptsz
    (to: u64, value: u16, count: u64, stream: Handle) |call| {
        fill(call, rows(value, to, 0, count, 1), Some(stream));
    }
    cuMemsetD32Async | cuMemsetD32Async_ptsz
    (to: u64, value: u32, count: u64, stream: Handle) |call| {
        fill(call, rows(value, to, 0, count, 1), Some(stream));
    }
    cuMemsetD2D8_v2 | cuMemsetD2D8_v2_ptds
    (to: u64, pitch: u64, value: u8, width: u64, height: u64) |call| {
        fill(call, rows(value, to, pitch, width, height), None);
    }
    cuMemsetD2D16_v2 | cuMemsetD2D16_v2_ptds
    (to: u64, pitch: u64, value: u16, width: u64, height: u64) |call| {
        fill(call, rows(value, to, pitch, width, height), None);
    }
    cuMemsetD2D32_v2 | cuMemsetD2D32_v2_ptds
    (to: u64, pitch: u64, value: u32, width: u64, height: u64) |call| {
        fill(call, rows(value, to, pitch, width, height), None);
    }
    cuMemsetD2D8Async | cuMemsetD2D8Async_ptsz
    (to: u64, pitch: u64, value: u8, width: u64, height: u64, stream: Handle) |call| {
        fill(call, rows(value, to, pitch, width, height), Some(stream));
    }
    cuMemsetD2D16Async | cuMemsetD2D16Async_ptsz
    (to: u64, pitch: u64, value: u16, width: u64, height: u64, stream: Handle) |call| {
        fill(call, rows(value, to, pitch, width, height), Some(stream));
    }
    cuMemsetD2D32Async | cuMemsetD2D32Async_ptsz
    (to: u64, pitch: u64, value: u32, width: u64, height: u64, stream: Handle) |call| {
        fill(call, rows(value, to, pitch, width, height), Some(stream));
    }
}
