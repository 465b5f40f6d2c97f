//! Allocations, copies and fills.

use std::ffi::c_int;
use std::ptr::null_mut;

use warpvet_host::{Side, Span};

use super::{enter, kernels};
use crate::cuda::{Copy3d, Handle};
use crate::stand_in::errors::*;
use crate::stand_in::{Done, put, require, take};

/// A `cudaMemcpyKind` below this has a bit for each end that is on the device.
const ANY_DIRECTION: c_int = 4;

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Pitched {
    pointer: u64,
    pitch: u64,
    width: u64,
    height: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Extent([u64; 3]);

#[repr(C)]
#[derive(Clone, Copy)]
struct End {
    array: Handle,
    start: [u64; 3],
    memory: Pitched,
}

/// A `cudaMemcpy3DParms`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Plan {
    from: End,
    to: End,
    size: [u64; 3],
    kind: c_int,
}

impl Plan {
    fn rows(to: (u64, u64), from: (u64, u64), [width, height]: [u64; 2], kind: c_int) -> Plan {
        let end = |(pointer, pitch)| {
            let memory = Pitched { pointer, pitch, width, height };
            End { array: null_mut(), start: [0; 3], memory }
        };
        Plan { from: end(from), to: end(to), size: [width, height, 1], kind }
    }

    pub fn linear(to: u64, from: u64, bytes: u64, kind: c_int) -> Plan {
        Plan::rows((to, bytes), (from, bytes), [bytes, 1], kind)
    }

    /// The offset stays apart from the variable's address, which it may not lead away from.
    pub fn to_symbol(
        shadow: usize,
        from: u64,
        [bytes, offset]: [u64; 2],
        kind: c_int,
    ) -> Done<Plan> {
        let mut plan = Plan::linear(kernels::variable(shadow)?.start, from, bytes, kind);
        plan.to.start[0] = offset;
        Ok(plan)
    }

    pub fn from_symbol(to: u64, shadow: usize, size: [u64; 2], kind: c_int) -> Done<Plan> {
        let plan = Plan::to_symbol(shadow, to, size, kind)?;
        Ok(Plan { from: plan.to, to: plan.from, ..plan })
    }

    pub fn for_driver(self) -> Done<Copy3d> {
        let sides = match self.kind {
            0..ANY_DIRECTION => {
                [1, 2].map(|bit| Some(if self.kind & bit == 0 { Side::Host } else { Side::Device }))
            }
            ANY_DIRECTION => [None; 2],
            _ => return Err(INVALID_DIRECTION),
        };
        let [bytes, rows, layers] = self.size;
        let span = |End { array, start: [x, y, z], memory }: End, side| {
            let Pitched { pointer, pitch, height, .. } = memory;
            require(array.is_null(), INVALID_VALUE)?;
            require(bytes <= pitch || rows.saturating_mul(layers) <= 1, INVALID_PITCH)?;
            let layer = pitch.saturating_mul(height);
            let offset = z.saturating_mul(layer).saturating_add(y.saturating_mul(pitch));
            let (offset, rows, layers) = (offset.saturating_add(x), (rows, pitch), (layers, layer));
            Ok::<_, c_int>(Span { pointer, side, offset, bytes, rows, layers })
        };
        Ok(Copy3d::of([span(self.to, sides[0])?, span(self.from, sides[1])?]))
    }

    /// With no stream, the call waits.
    fn copy(self, stream: Option<Handle>) -> Done {
        let plan = self.for_driver()?;
        match stream {
            Some(stream) => cu!(cuMemcpy3DAsync_v2(&raw const plan, stream)),
            None => cu!(cuMemcpy3D_v2(&raw const plan)),
        }
    }
}

/// The driver refuses to allocate nothing, where the runtime gives null.
fn allocate(out: *mut u64, bytes: u64, allocate: impl FnOnce() -> Done) -> Done {
    if bytes == 0 { put(out, 0) } else { allocate() }
}

fn allocate_rows(out: *mut u64, pitch: *mut u64, width: u64, rows: u64) -> Done {
    put(pitch, 0)?;
    allocate(out, width.min(rows), || cu!(cuMemAllocPitch_v2(out, pitch, width, rows, 4)))
}

fn fill(to: Pitched, value: c_int, Extent([width, rows, layers]): Extent, stream: Handle) -> Done {
    (0..layers).try_for_each(|layer| {
        let start =
            to.pointer.saturating_add(layer.saturating_mul(to.pitch.saturating_mul(to.height)));
        cu!(cuMemsetD2D8Async(start, to.pitch, value, width, rows, stream))
    })
}

#[repr(C)]
#[derive(Default)]
struct PointerAttributes {
    kind: c_int,
    device: c_int,
    on_device: u64,
    on_host: u64,
}

fn describe(pointer: u64) -> Done<PointerAttributes> {
    let mut answers = [0u64; 4];
    let places = answers.each_mut().map(std::ptr::from_mut);
    cu!(cuPointerGetAttributes(4, [2, 8, 3, 4].as_ptr(), places.as_ptr(), pointer))?;
    let [kind, is_managed, on_device, on_host] = answers;
    let device = if kind == 0 { -2 } else { 0 };
    Ok(PointerAttributes { kind: (kind + is_managed) as c_int, device, on_device, on_host })
}

entries! { enter;
    cudaMalloc(out: *mut u64, bytes: u64) {
        allocate(out, bytes, || cu!(cuMemAlloc_v2(out, bytes)))
    }
    cudaMallocManaged(out: *mut u64, bytes: u64, flags: u32) {
        allocate(out, bytes, || cu!(cuMemAllocManaged(out, bytes, flags)))
    }
    cudaMallocHost | cudaHostAlloc(out: *mut u64, bytes: u64) {
        allocate(out, bytes, || cu!(cuMemAllocHost_v2(out, bytes)))
    }
    cudaMallocPitch(out: *mut u64, pitch: *mut u64, width: u64, rows: u64) {
        allocate_rows(out, pitch, width, rows)
    }
    cudaMalloc3D(out: *mut Pitched, extent: Extent) {
        let Extent([width, height, layers]) = extent;
        let mut made = Pitched { width, height, ..Pitched::default() };
        allocate_rows(&mut made.pointer, &mut made.pitch, width, height.saturating_mul(layers))?;
        put(out, made)
    }
    cudaPointerGetAttributes(out: *mut PointerAttributes, pointer: u64) {
        put(out, describe(pointer)?)
    }

    cudaMemcpy(to: u64, from: u64, bytes: u64, kind: c_int) {
        Plan::linear(to, from, bytes, kind).copy(None)
    }
    cudaMemcpyAsync(to: u64, from: u64, bytes: u64, kind: c_int, stream: Handle) {
        Plan::linear(to, from, bytes, kind).copy(Some(stream))
    }
    cudaMemcpyPeer(to: u64, _a: c_int, from: u64, _b: c_int, bytes: u64) {
        cu!(cuMemcpyPeer(to, 0u64, from, 0u64, bytes))
    }
    cudaMemcpyPeerAsync(to: u64, _a: c_int, from: u64, _b: c_int, bytes: u64, stream: Handle) {
        cu!(cuMemcpyAsync(to, from, bytes, stream))
    }
    cudaMemcpyToSymbol(shadow: usize, from: u64, bytes: u64, offset: u64, kind: c_int) {
        Plan::to_symbol(shadow, from, [bytes, offset], kind)?.copy(None)
    }
    cudaMemcpyToSymbolAsync
    (shadow: usize, from: u64, bytes: u64, offset: u64, kind: c_int, stream: Handle) {
        Plan::to_symbol(shadow, from, [bytes, offset], kind)?.copy(Some(stream))
    }
    cudaMemcpyFromSymbol(to: u64, shadow: usize, bytes: u64, offset: u64, kind: c_int) {
        Plan::from_symbol(to, shadow, [bytes, offset], kind)?.copy(None)
    }
    cudaMemcpyFromSymbolAsync
    (to: u64, shadow: usize, bytes: u64, offset: u64, kind: c_int, stream: Handle) {
        Plan::from_symbol(to, shadow, [bytes, offset], kind)?.copy(Some(stream))
    }
    cudaMemcpy2D
    (to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64, kind: c_int) {
        Plan::rows((to, to_pitch), (from, from_pitch), [width, height], kind).copy(None)
    }
    cudaMemcpy2DAsync(
        to: u64, to_pitch: u64, from: u64, from_pitch: u64, width: u64, height: u64, kind: c_int,
        stream: Handle
    ) {
        Plan::rows((to, to_pitch), (from, from_pitch), [width, height], kind).copy(Some(stream))
    }
    cudaMemcpy3D(plan: *const Plan) {
        take(plan)?.copy(None)
    }
    cudaMemcpy3DAsync(plan: *const Plan, stream: Handle) {
        take(plan)?.copy(Some(stream))
    }
    cudaMemset3D(to: Pitched, value: c_int, extent: Extent) {
        fill(to, value, extent, null_mut())
    }
    cudaMemset3DAsync(to: Pitched, value: c_int, extent: Extent, stream: Handle) {
        fill(to, value, extent, stream)
    }
}
