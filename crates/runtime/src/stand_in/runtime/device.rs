//! The device and its properties.

use std::ffi::c_int;

use super::{enter, kernels};
use crate::cuda::Handle;
use crate::stand_in::driver::device;
use crate::stand_in::errors::INVALID_VALUE;
use crate::stand_in::{Done, put, require};

/// The fields of `cudaDeviceProp` after its total memory, each as the attribute that it holds.
const FIELDS: &[u8] = &[
    8, 12, 10, 11, 1, 2, 3, 4, 5, 6, 7, 13, 9, 75, 76, 14, 51, 15, 16, 17, 18, 19, 20, 21, 77, 69,
    22, 23, 73, 74, 70, 71, 72, 45, 46, 24, 25, 26, 47, 48, 49, 52, 42, 43, 27, 28, 29, 53, 54, 55,
    56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 30, 31, 32, 33, 34, 50, 35, 40, 41, 36, 37,
    38, 108, 39, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 95, 96, 97, 100, 101, 106,
    109, 111, 99, 112, 113, 114, 115, 116, 117, 118, 119, 121, 125, 120, 129,
];
/// Those of type `size_t`. The others are `int`s.
const WIDE: [u8; 9] = [8, 9, 11, 14, 30, 51, 81, 97, 111];
const GONE_IN_13: [u8; 8] = [13, 15, 17, 20, 36, 69, 87, 96];
/// How many `int`s follow those, all 0.
const RESERVED: usize = 63;

fn properties(out: *mut u8, ordinal: c_int, is_gone: &[u8]) -> Done {
    device::check(ordinal).and(require(!out.is_null(), INVALID_VALUE))?;
    let mut bytes = device::name()?.into_bytes();
    bytes.resize(256, 0);
    bytes.extend(
        device::UUID.into_iter().chain([0; 16]).chain(device::total_memory().to_ne_bytes()),
    );
    for &key in FIELDS.iter().filter(|key| !is_gone.contains(key)) {
        let value = device::attribute(key.into())?;
        if WIDE.contains(&key) {
            bytes.resize(bytes.len().next_multiple_of(8), 0);
            bytes.extend((value as u64).to_ne_bytes());
        } else {
            bytes.extend(value.to_ne_bytes());
        }
    }
    bytes.extend([0; 4 * RESERVED]);
    unsafe { out.copy_from(bytes.as_ptr(), bytes.len()) };
    Ok(())
}

entries! { enter;
    cudaGetDeviceProperties_v2(out: *mut u8, ordinal: c_int) {
        properties(out, ordinal, &[])
    }
    properties_13(out: *mut u8, ordinal: c_int) {
        properties(out, ordinal, &GONE_IN_13)
    }
    cudaRuntimeGetVersion(out: *mut c_int) {
        put(out, 12090)
    }
    cudaSetDevice | cudaInitDevice(ordinal: c_int) {
        device::check(ordinal)
    }
    cudaDeviceReset | cudaThreadExit() {
        cu!(cuDevicePrimaryCtxReset_v2(0))?;
        kernels::unload_all()
    }
    cudaStreamCreate(out: *mut Handle) {
        cu!(cuStreamCreate(out, 0))
    }
    cudaEventCreate(out: *mut Handle) {
        cu!(cuEventCreate(out, 0))
    }
}
