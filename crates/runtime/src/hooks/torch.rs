//! Learns where PyTorch's tensors lie in its pools, from two functions that its libraries call in
//! each other. This needs no Python, and no part of PyTorch at build time.

use std::cell::Cell;
use std::ffi::c_void;

use super::{observe, read};
use crate::loader::{self, Found};

/// `c10::Device`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Device {
    kind: i8,
    index: i8,
}

const CUDA: i8 = 1;

thread_local! {
    /// The block that this thread has just taken from a pool.
    static FRESH: Cell<Option<u64>> = const { Cell::new(None) };
}

/// `c10::reportMemoryUsageToProfiler`, which the allocator calls for each block that it gives out
/// or, with a negative size, takes back.
#[unsafe(export_name = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE")]
unsafe extern "C-unwind" fn report_memory(
    block: u64,
    bytes: i64,
    allocated: usize,
    reserved: usize,
    device: Device,
) {
    type Real = unsafe extern "C-unwind" fn(u64, i64, usize, usize, Device);
    static REAL: Found = Found::new();
    if device.kind == CUDA {
        let bytes = u64::try_from(bytes).ok();
        FRESH.set(bytes.and(Some(block)));
        observe(|process| process.with(|watch| watch.pool_block(block, bytes)));
    }
    let name = c"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
    let real = REAL.get_or(|| loader::hidden_function(name));
    if let Some(real) = unsafe { std::mem::transmute::<*mut c_void, Option<Real>>(real) } {
        unsafe { real(block, bytes, allocated, reserved, device) };
    }
}

/// `c10::TensorImpl::TensorImpl(Storage&&, DispatchKeySet, TypeMeta)`. A block is rounded up, but
/// the storage that is put in it has the exact size.
#[unsafe(export_name = "_ZN3c1010TensorImplC1EONS_7StorageENS_14DispatchKeySetEN6caffe28TypeMetaE")]
unsafe extern "C-unwind" fn new_tensor(
    tensor: *mut c_void,
    storage: *const *const u64,
    keys: u64,
    scalar_type: usize,
) {
    type Real = unsafe extern "C-unwind" fn(*mut c_void, *const *const u64, u64, usize);
    static REAL: Found = Found::new();
    /// A storage has a table of functions, one or two words of reference counts, a pointer to its
    /// data that takes four words, and then its size.
    const DATA: [usize; 2] = [2, 3];
    const DATA_TO_SIZE: usize = 4;
    if let Some(block) = FRESH.take()
        && let words = read(storage)
        && !words.is_null()
        && let Some(data) = DATA.into_iter().find(|&at| read(words.wrapping_add(at)) == block)
    {
        let bytes = read(words.wrapping_add(data + DATA_TO_SIZE));
        observe(|process| process.with(|watch| watch.tensor(block, bytes, scalar_type as u16)));
    }
    let name = c"_ZN3c1010TensorImplC1EONS_7StorageENS_14DispatchKeySetEN6caffe28TypeMetaE";
    let real = REAL.get_or(|| loader::hidden_function(name));
    if let Some(real) = unsafe { std::mem::transmute::<*mut c_void, Option<Real>>(real) } {
        unsafe { real(tensor, storage, keys, scalar_type) };
    }
}
