//! The one device, and what it says of itself.

use std::ffi::{c_char, c_int};

use warpvet_ir::device::Device;

use super::*;
use crate::hooks;
use crate::stand_in::{enter, put, require};

/// Programs size their grids by this, so a small number saves time.
pub const MULTIPROCESSORS: u32 = 4;
/// No device that has a profile has more.
pub const MOST_MULTIPROCESSORS: u32 = 192;
pub const UUID: [u8; 16] = *b"warpvet-sim-0000";

const RESERVED_SHARED: u64 = 1024;
const ATTRIBUTES: std::ops::Range<c_int> = 1..148;

pub fn profile() -> Done<&'static Device> {
    hooks::simulated_device()
}

pub fn check(ordinal: c_int) -> Done {
    require(ordinal == 0, INVALID_DEVICE)
}

pub fn name() -> Done<String> {
    Ok(format!("warpvet simulator ({})", profile()?.name))
}

/// The host's, since that is where it lies.
pub fn total_memory() -> u64 {
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// The most threads and blocks that a multiprocessor holds.
fn residents(device: &Device) -> (u32, u32) {
    match device.architecture {
        75 => (1024, 16),
        86 | 87 => (1536, 16),
        89 | 110.. => (1536, 24),
        _ => (2048, 32),
    }
}

/// How many such blocks a multiprocessor holds. Registers are taken to be no limit.
pub fn resident_blocks(device: &Device, threads: u32, shared: u64) -> u32 {
    let (most_threads, most_blocks) = residents(device);
    let by_shared = (device.max_shared + RESERVED_SHARED) / shared.saturating_add(RESERVED_SHARED);
    let by_threads = most_threads / threads.clamp(1, 1 << 30).next_multiple_of(32);
    most_blocks.min(by_threads).min(by_shared as u32)
}

/// By its number in `CUdevice_attribute`. What the simulator lacks is 0.
pub fn attribute(key: c_int) -> Done<c_int> {
    require(ATTRIBUTES.contains(&key), INVALID_VALUE)?;
    let device = profile()?;
    let value: u64 = match key {
        1 => device.max_threads.into(),
        2..=4 => device.max_block[key as usize - 2].into(),
        5..=7 => device.max_grid[key as usize - 5].into(),
        8 => crate::cuda::DEFAULT_SHARED,
        9 => device.max_constant,
        // The size of a warp, and the alignment of a texture's pitch.
        10 | 51 => 32,
        // The greatest pitch.
        11 => i32::MAX as u64,
        // Registers.
        12 | 82 => 64 << 10,
        // Clocks, in kHz.
        13 | 36 => 1_000_000,
        // The alignment of textures and surfaces, and the width of the memory bus.
        14 | 30 | 37 => 512,
        16 => MULTIPROCESSORS.into(),
        // The L2 cache, how much of it can persist, and the window for that.
        38 | 108 | 109 => 4 << 20,
        39 => residents(device).0.into(),
        // Copy engines, and how much faster floats are than doubles.
        40 | 87 => 2,
        75 => (device.architecture / 10).into(),
        76 => (device.architecture % 10).into(),
        81 => device.max_shared + RESERVED_SHARED,
        97 => device.max_shared,
        106 => residents(device).1.into(),
        111 => RESERVED_SHARED,
        // Clusters.
        120 => (device.architecture >= 90).into(),
        // Overlapping copies, mapped memory, concurrent kernels, unified addresses, priorities, L1
        // caches, managed memory and its concurrent use, preemption, registered memory by the
        // host's pointer, cooperative launches, registering, and pools.
        15 | 19 | 31 | 41 | 78..=80 | 83 | 89..=91 | 95 | 99 | 113 | 115 => 1,
        _ => 0,
    };
    Ok(value as c_int)
}

fn put_text(out: *mut c_char, room: c_int, text: &str) -> Done {
    require(room > 0, INVALID_VALUE)?;
    let bytes = text.bytes().take(room as usize - 1).chain([0]);
    bytes.zip(0..).try_for_each(|(byte, at)| put(out.wrapping_add(at), byte as c_char))
}

entries! { enter;
    cuDeviceGetCount(out: *mut c_int) {
        put(out, 1)
    }
    cuDeviceGet(out: *mut c_int, ordinal: c_int) {
        check(ordinal).and_then(|()| put(out, ordinal))
    }
    cuDeviceGetAttribute(out: *mut c_int, key: c_int, device: c_int) {
        check(device).and_then(|()| put(out, attribute(key)?))
    }
    cuDeviceComputeCapability(major: *mut c_int, minor: *mut c_int, device: c_int) {
        check(device)?;
        put(major, attribute(75)?).and(put(minor, attribute(76)?))
    }
    cuDeviceGetName(out: *mut c_char, room: c_int, device: c_int) {
        check(device).and_then(|()| put_text(out, room, &name()?))
    }
    cuDeviceGetPCIBusId(out: *mut c_char, room: c_int, device: c_int) {
        check(device).and_then(|()| put_text(out, room, "0000:00:00.0"))
    }
    cuDeviceGetUuid | cuDeviceGetUuid_v2(out: *mut [u8; 16], device: c_int) {
        check(device).and_then(|()| put(out, UUID))
    }
    cuDeviceTotalMem_v2(out: *mut u64, device: c_int) {
        check(device).and_then(|()| put(out, total_memory()))
    }
    cuDeviceCanAccessPeer(out: *mut c_int, device: c_int, peer: c_int) {
        check(device).and(check(peer)).and_then(|()| put(out, 0))
    }
}
