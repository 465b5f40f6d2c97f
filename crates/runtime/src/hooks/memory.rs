//! Allocating, mapping and freeing.

use std::ffi::c_void;

use warpvet_host::{Allocation, Memory};

use super::{Call, read};
use crate::cuda::{Api, Handle, IpcHandle, OUT_OF_MEMORY, SUCCESS, Status};

/// `allocate_more` makes the same call for another size.
fn allocate(
    call: &Call,
    (out, bytes): (*mut u64, u64),
    (memory, stream): (Memory, Option<Handle>),
    allocate_more: impl Fn(&Api, u64) -> Status,
) {
    let (api, padded) = call.watch(|watch| (watch.api, watch.padded(bytes)));
    if allocate_more(api, padded) == SUCCESS {
        call.answer(SUCCESS);
    } else if call.run() == OUT_OF_MEMORY {
        call.watch(|watch| watch.release_scratch());
        call.answer((call.forward)());
    }
    allocated(call, out, || bytes, memory, stream);
}

fn allocated(
    call: &Call,
    out: *mut u64,
    bytes: impl FnOnce() -> u64,
    memory: Memory,
    stream: Option<Handle>,
) {
    if call.run() != SUCCESS || read(out) == 0 {
        return;
    }
    let site = call.site();
    let allocation = Allocation { memory, ..Allocation::device(read(out), bytes()) };
    match stream {
        Some(stream) => call.on(stream, |watch, lane| watch.allocate(site, allocation, Some(lane))),
        None => call.watch(|watch| watch.allocate(site, allocation, None)),
    }
}

/// Noted before the call, since another thread may be given the address right after it.
fn free(call: &Call, address: u64, memory: Memory) {
    let site = call.site();
    call.refuse_unless(call.watch(|watch| watch.free(site, address, memory, None)));
}

/// The driver has mapped memory that the program did not allocate.
fn mapped(call: &Call, out: *mut u64) {
    let site = call.site();
    call.then(|watch| watch.adopt(site, read(out)));
}

hooks! {
    cuMemAlloc_v2 (out: *mut u64, bytes: u64) |call| {
        let more = |api: &Api, bytes| unsafe { (api.cuMemAlloc_v2)(out, bytes as usize) };
        allocate(call, (out, bytes), (Memory::Device, None), more);
    }
    cuMemAllocManaged (out: *mut u64, bytes: u64, flags: u32) |call| {
        let more = |api: &Api, bytes| unsafe { (api.cuMemAllocManaged)(out, bytes, flags) };
        allocate(call, (out, bytes), (Memory::Managed, None), more);
    }
    cuMemAllocAsync | cuMemAllocAsync_ptsz (out: *mut u64, bytes: u64, stream: Handle) |call| {
        let own = call.stream(stream);
        let more = |api: &Api, bytes| unsafe { (api.cuMemAllocAsync)(out, bytes, own) };
        allocate(call, (out, bytes), (Memory::Device, Some(stream)), more);
    }
    cuMemAllocFromPoolAsync | cuMemAllocFromPoolAsync_ptsz
    (out: *mut u64, bytes: u64, pool: Handle, stream: Handle) |call| {
        let kind = (call.run() == SUCCESS).then(|| call.watch(|watch| watch.memory_at(read(out))));
        allocated(call, out, || bytes, kind.flatten().unwrap_or(Memory::Device), Some(stream));
    }
    cuMemAllocPitch_v2 (out: *mut u64, pitch: *mut u64, width: u64, rows: u64, unit: u32) |call| {
        allocated(call, out, || read(pitch) * rows, Memory::Device, None);
    }
    cuMemAllocHost_v2 (out: *mut u64, bytes: u64) |call| {
        allocated(call, out, || bytes, Memory::Pinned, None);
    }
    cuMemHostAlloc (out: *mut u64, bytes: u64, flags: u32) |call| {
        allocated(call, out, || bytes, Memory::Pinned, None);
    }
    cuMemFree_v2 (address: u64) |call| {
        free(call, address, Memory::Device);
    }
    cuMemFreeHost (address: u64) |call| {
        free(call, address, Memory::Pinned);
    }
    cuMemFreeAsync | cuMemFreeAsync_ptsz (address: u64, stream: Handle) |call| {
        let site = call.site();
        call.on(stream, |watch, lane| {
            call.refuse_unless(watch.free(site, address, Memory::Device, Some(lane)));
        });
    }
    cuMemHostRegister_v2 (address: u64, bytes: u64, flags: u32) |call| {
        let site = call.site();
        call.then(|watch| watch.borrow(site, address, bytes, Memory::Pinned));
    }
    cuMemAddressReserve (out: *mut u64, bytes: u64, align: u64, hint: u64, flags: u64) |call| {
        let site = call.site();
        call.then(|watch| watch.borrow(site, read(out), bytes, Memory::Managed));
    }
    cuMemAddressFree (address: u64, bytes: u64) |call| {
        call.watch(|watch| watch.forget(address));
    }
    cuMemHostUnregister | cuIpcCloseMemHandle (address: u64) |call| {
        call.watch(|watch| watch.forget(address));
    }
    cuIpcGetMemHandle | cuMemPoolExportPointer (out: *mut c_void, address: u64) |call| {
        call.then(|watch| watch.assume_written(address));
    }
    // Network and storage libraries do this before a device of theirs writes the memory.
    cuPointerSetAttribute (value: *const c_void, attribute: u32, address: u64) |call| {
        call.then(|watch| watch.assume_written(address));
    }
    cuIpcOpenMemHandle | cuIpcOpenMemHandle_v2
    (out: *mut u64, handle: IpcHandle, flags: u32) |call| {
        mapped(call, out);
    }
    cuMemHostGetDevicePointer_v2 (out: *mut u64, host: u64, flags: u32) |call| {
        mapped(call, out);
    }
    cuMemPoolImportPointer | cuExternalMemoryGetMappedBuffer | cuGraphicsResourceGetMappedPointer_v2
    (out: *mut u64, first: *mut c_void, second: *mut c_void) |call| {
        mapped(call, out);
    }
}
