//! A stream's work. `watch` has done it by the time that a call comes here, unless it is captured.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use warpvet_host::Span;

use super::graph::Work;
use super::*;
use crate::cuda::{Arguments, Copy2d, Copy3d, FillNode, HostNode, KernelNode, Shape, Status};
use crate::cuda::{LaunchAttribute, LaunchConfig};
use crate::hooks;
use crate::process;
use crate::stand_in::{enter, require, take};

/// How long a host function may take before it is thought to be waiting for the program.
const PATIENCE: Duration = Duration::from_secs(10);

type Pointers = *mut *mut c_void;

/// With no stream, the call waits.
fn transfer(stream: Option<Handle>, work: Work) -> Done {
    hooks::require_watch()?;
    match stream {
        Some(stream) => books().enqueue(stream, || Ok(work)).map(drop),
        None => books().wait_for(null_mut()),
    }
}

fn copy(to: u64, from: u64, bytes: u64, stream: Option<Handle>) -> Done {
    transfer(stream, Work::Copy(Copy3d::of([to, from].map(|at| Span::linear(at, bytes, None)))))
}

fn fill(
    element_bytes: u32,
    value: u32,
    [pointer, pitch, width, height]: [u64; 4],
    on: Handle,
) -> Done {
    transfer(Some(on), Work::Fill(FillNode { pointer, pitch, value, element_bytes, width, height }))
}

fn launch(node: KernelNode, attributes: &[LaunchAttribute], stream: Handle) -> Done {
    hooks::require_watch()?;
    let work = Work::kernel(node, attributes)?;
    require(!books().enqueue(stream, || Ok(work))?, INVALID_CONTEXT)
}

/// Runs a function of the program's, on another thread as the driver does, and waits for it.
pub fn call_back(function: impl FnOnce() + Send + 'static) -> Done<bool> {
    let (sender, receiver) = mpsc::channel::<()>();
    let run = move || {
        hooks::unwatched(function);
        drop(sender);
    };
    std::thread::Builder::new().stack_size(8 << 20).spawn(run).or(Err(OUT_OF_MEMORY))?;
    Ok(receiver.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Disconnected))
}

fn call_back_now(function: impl FnOnce() + Send + 'static) -> Done {
    if call_back(function)? { Ok(()) } else { hooks::simulate(|watch| watch.note_slow_function()) }
}

entries! { enter;
    cuMemcpy | cuMemcpyHtoD_v2 | cuMemcpyDtoH_v2 | cuMemcpyDtoD_v2(to: u64, from: u64, bytes: u64) {
        copy(to, from, bytes, None)
    }
    cuMemcpyAsync | cuMemcpyHtoDAsync_v2 | cuMemcpyDtoHAsync_v2 | cuMemcpyDtoDAsync_v2
    (to: u64, from: u64, bytes: u64, stream: Handle) {
        copy(to, from, bytes, Some(stream))
    }
    cuMemcpyPeer(to: u64, _a: Handle, from: u64, _b: Handle, bytes: u64) {
        copy(to, from, bytes, None)
    }
    cuMemcpyPeerAsync(to: u64, _a: Handle, from: u64, _b: Handle, bytes: u64, stream: Handle) {
        copy(to, from, bytes, Some(stream))
    }
    cuMemcpy2D_v2 | cuMemcpy2DUnaligned_v2(plan: *const Copy2d) {
        transfer(None, Work::copy(take(plan)?.ends())?)
    }
    cuMemcpy2DAsync_v2(plan: *const Copy2d, stream: Handle) {
        transfer(Some(stream), Work::copy(take(plan)?.ends())?)
    }
    cuMemcpy3D_v2 | cuMemcpy3DPeer(plan: *const Copy3d) {
        transfer(None, Work::copy(take(plan)?.ends())?)
    }
    cuMemcpy3DAsync_v2 | cuMemcpy3DPeerAsync(plan: *const Copy3d, stream: Handle) {
        transfer(Some(stream), Work::copy(take(plan)?.ends())?)
    }

    cuMemsetD8_v2(to: u64, value: u8, count: u64) {
        fill(1, value.into(), [to, 0, count, 1], null_mut())
    }
    cuMemsetD16_v2(to: u64, value: u16, count: u64) {
        fill(2, value.into(), [to, 0, count, 1], null_mut())
    }
    cuMemsetD32_v2(to: u64, value: u32, count: u64) {
        fill(4, value, [to, 0, count, 1], null_mut())
    }
    cuMemsetD8Async(to: u64, value: u8, count: u64, stream: Handle) {
        fill(1, value.into(), [to, 0, count, 1], stream)
    }
    cuMemsetD16Async(to: u64, value: u16, count: u64, stream: Handle) {
        fill(2, value.into(), [to, 0, count, 1], stream)
    }
    cuMemsetD32Async(to: u64, value: u32, count: u64, stream: Handle) {
        fill(4, value, [to, 0, count, 1], stream)
    }
    cuMemsetD2D8_v2(to: u64, pitch: u64, value: u8, width: u64, height: u64) {
        fill(1, value.into(), [to, pitch, width, height], null_mut())
    }
    cuMemsetD2D16_v2(to: u64, pitch: u64, value: u16, width: u64, height: u64) {
        fill(2, value.into(), [to, pitch, width, height], null_mut())
    }
    cuMemsetD2D32_v2(to: u64, pitch: u64, value: u32, width: u64, height: u64) {
        fill(4, value, [to, pitch, width, height], null_mut())
    }
    cuMemsetD2D8Async(to: u64, pitch: u64, value: u8, width: u64, height: u64, stream: Handle) {
        fill(1, value.into(), [to, pitch, width, height], stream)
    }
    cuMemsetD2D16Async(to: u64, pitch: u64, value: u16, width: u64, height: u64, stream: Handle) {
        fill(2, value.into(), [to, pitch, width, height], stream)
    }
    cuMemsetD2D32Async(to: u64, pitch: u64, value: u32, width: u64, height: u64, stream: Handle) {
        fill(4, value, [to, pitch, width, height], stream)
    }

    cuLaunchKernel(
        function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32,
        dynamic_shared: u32, stream: Handle, each: Pointers, extra: Pointers
    ) {
        let shape = Shape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared };
        launch(KernelNode { function, shape, arguments: Arguments { each, extra } }, &[], stream)
    }
    cuLaunchCooperativeKernel(
        function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32,
        dynamic_shared: u32, stream: Handle, each: Pointers
    ) {
        let shape = Shape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared };
        let arguments = Arguments { each, extra: null_mut() };
        launch(KernelNode { function, shape, arguments }, &[LaunchAttribute::TOGETHER], stream)
    }
    cuLaunchKernelEx(config: *const LaunchConfig, function: Handle, each: Pointers, extra: Pointers) {
        let LaunchConfig { grid, block, dynamic_shared, stream, attributes, attribute_count } =
            take(config)?;
        let (shape, arguments) = (Shape { grid, block, dynamic_shared }, Arguments { each, extra });
        let attributes = process::slice(attributes, attribute_count as usize);
        launch(KernelNode { function, shape, arguments }, attributes, stream)
    }

    cuLaunchHostFunc(stream: Handle, function: *mut c_void, data: *mut c_void) {
        let node = HostNode { function, data };
        require(!function.is_null(), INVALID_VALUE)?;
        let runs = books().enqueue(stream, || Ok(Work::Host(node)))?;
        if runs { call_back_now(node.closure()) } else { Ok(()) }
    }
    cuStreamAddCallback
    (stream: Handle, function: Option<extern "C" fn(usize, Status, usize)>, data: usize) {
        let function = function.ok_or(INVALID_VALUE)?;
        let status = books().wait_for(stream).err().unwrap_or_default();
        require(status == 0 || crate::cuda::DEVICE_FAILURES.contains(&status), status)?;
        let stream = stream as usize;
        call_back_now(move || function(stream, status, data))
    }
}
