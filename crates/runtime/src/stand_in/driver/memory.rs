//! Allocations. `watch` knows them all, and has freed one by the time that the call comes here.

use std::ffi::{c_int, c_void};

use warpvet_host::{Allocation, Memory};

use super::graph::Work;
use super::*;
use crate::hooks;
use crate::stack::Site;
use crate::stand_in::{enter, put, require, take, unsupported};

const PITCH: u64 = 512;
const DEFAULT_POOL: Handle = 0x100 as Handle;

fn allocate(out: *mut u64, bytes: u64, memory: Memory) -> Done {
    require(!out.is_null() && bytes > 0, INVALID_VALUE)?;
    require(bytes <= device::total_memory(), OUT_OF_MEMORY)?;
    let site = Site::here(false);
    let address = hooks::simulate(|watch| watch.allocate_simulated(site, bytes, memory))?;
    put(out, address.ok_or(OUT_OF_MEMORY)?)
}

fn allocate_now(out: *mut u64, bytes: u64, memory: Memory) -> Done {
    books().act_outside_captures()?;
    allocate(out, bytes, memory)
}

fn allocate_on(out: *mut u64, bytes: u64, stream: Handle) -> Done {
    if bytes == 0 {
        return put(out, 0);
    }
    let runs = books().enqueue(stream, || Work::allocation(out, bytes))?;
    if runs { allocate(out, bytes, Memory::Device) } else { Ok(()) }
}

/// The live allocation that holds `pointer`.
fn allocation(pointer: u64) -> Done<Option<Allocation>> {
    hooks::simulate(|watch| watch.live_allocation(pointer))
}

/// By its number in `CUpointer_attribute`. For ordinary host memory each is 0.
fn describe(pointer: u64, found: Option<&Allocation>, key: c_int, out: *mut c_void) -> Done {
    let (word, int) = (|value: u64| put(out.cast(), value), |value: u32| put(out.cast(), value));
    let memory = found.map(|found| found.memory);
    let known = |value: u64| if found.is_some() { value } else { 0 };
    match key {
        1 => word(known(context::current() as u64)),
        2 => int(known(if memory == Some(Memory::Pinned) { 1 } else { 2 }) as u32),
        3 => word(known(pointer)),
        4 => word(if memory == Some(Memory::Device) { 0 } else { pointer }),
        7 | 11 => word(found.map_or(0, |found| found.address)),
        8 => int((memory == Some(Memory::Managed)).into()),
        9 => int(0),
        12 => word(found.map_or(0, |found| found.bytes)),
        _ => unsupported(&format!("a pointer's attribute {key}")),
    }
}

entries! { enter;
    cuMemAlloc_v2(out: *mut u64, bytes: u64) {
        allocate_now(out, bytes, Memory::Device)
    }
    cuMemAllocManaged(out: *mut u64, bytes: u64) {
        allocate_now(out, bytes, Memory::Managed)
    }
    cuMemAllocHost_v2 | cuMemHostAlloc(out: *mut u64, bytes: u64) {
        allocate_now(out, bytes, Memory::Pinned)
    }
    cuMemAllocPitch_v2(out: *mut u64, pitch: *mut u64, width: u64, rows: u64) {
        let row = width.checked_next_multiple_of(PITCH).ok_or(OUT_OF_MEMORY)?;
        put(pitch, row).and_then(|()| allocate_now(out, row.saturating_mul(rows), Memory::Device))
    }
    cuMemAllocAsync(out: *mut u64, bytes: u64, stream: Handle) {
        allocate_on(out, bytes, stream)
    }
    cuMemAllocFromPoolAsync(out: *mut u64, bytes: u64, pool: Handle, stream: Handle) {
        require(pool == DEFAULT_POOL, INVALID_VALUE).and_then(|()| allocate_on(out, bytes, stream))
    }
    cuMemFree_v2 | cuMemFreeHost() {
        books().wait()
    }
    cuMemFreeAsync(address: u64, stream: Handle) {
        books().enqueue(stream, || Ok(Work::Free(address))).map(drop)
    }
    cuMemHostRegister_v2(address: u64, bytes: u64) {
        books().usable().and(require(address != 0 && bytes > 0, INVALID_VALUE))?;
        let site = Site::here(false);
        let is_new = hooks::simulate(|watch| watch.share(site, address, bytes, Memory::Pinned))?;
        require(is_new, HOST_MEMORY_ALREADY_REGISTERED)
    }
    cuMemHostUnregister() {
        books().usable()
    }
    cuMemHostGetDevicePointer_v2(out: *mut u64, pointer: u64) {
        allocation(pointer)?.filter(|found| found.memory == Memory::Pinned).ok_or(INVALID_VALUE)?;
        put(out, pointer)
    }
    cuMemGetAddressRange_v2(start: *mut u64, bytes: *mut u64, pointer: u64) {
        let found = allocation(pointer)?.ok_or(NOT_FOUND)?;
        put(start, found.address).ok();
        put(bytes, found.bytes).or(Ok(()))
    }
    cuMemGetInfo_v2(free: *mut u64, total: *mut u64) {
        let used: u64 = hooks::simulate(|watch| watch.host.live().map(|it| it.bytes).sum())?;
        put(free, device::total_memory().saturating_sub(used)).ok();
        put(total, device::total_memory()).or(Ok(()))
    }
    cuPointerGetAttribute(out: *mut c_void, key: c_int, pointer: u64) {
        describe(pointer, Some(&allocation(pointer)?.ok_or(INVALID_VALUE)?), key, out)
    }
    cuPointerGetAttributes(count: u32, keys: *const c_int, outs: *const *mut c_void, pointer: u64) {
        let found = allocation(pointer)?;
        (0..count as usize).try_for_each(|index| {
            let (key, out) = (take(keys.wrapping_add(index))?, take(outs.wrapping_add(index))?);
            describe(pointer, found.as_ref(), key, out)
        })
    }

    cuDeviceGetDefaultMemPool | cuDeviceGetMemPool(out: *mut Handle, device: c_int) {
        device::check(device).and_then(|()| put(out, DEFAULT_POOL))
    }
    // Nothing is kept in a pool, so all pools are alike.
    cuMemPoolCreate(out: *mut Handle, properties: *const [c_int; 3]) {
        match take(properties)? {
            [1, 0, 1] => put(out, DEFAULT_POOL),
            _ => unsupported("a pool of memory that is shared or not the device's"),
        }
    }
    cuMemPoolDestroy | cuMemPoolTrimTo | cuMemPoolSetAttribute(pool: Handle) {
        require(pool == DEFAULT_POOL, INVALID_VALUE)
    }
    // These change only how fast a GPU is.
    cuMemAdvise | cuMemAdvise_v2 | cuMemPrefetchAsync | cuMemPrefetchAsync_v2(pointer: u64) {
        books().usable()?;
        allocation(pointer)?.map(drop).ok_or(INVALID_VALUE)
    }
}
