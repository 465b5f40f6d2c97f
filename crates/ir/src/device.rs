//! The limits that a device puts on launches.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    pub name: &'static str,
    /// The compute capability that CUDA source is compiled for, such as 90.
    pub architecture: u32,
    pub max_threads: u32,
    pub max_block: [u32; 3],
    pub max_grid: [u32; 3],
    /// The most bytes of shared arrays whose size the kernel fixes.
    pub max_static_shared: u64,
    /// The most shared bytes of a block, static and dynamic, once a program has opted in.
    pub max_shared: u64,
    pub max_constant: u64,
}

const fn nvidia(name: &'static str, architecture: u32, shared_kib: u64) -> Device {
    Device {
        name,
        architecture,
        max_threads: 1024,
        max_block: [1024, 1024, 64],
        max_grid: [i32::MAX as u32, 65535, 65535],
        max_static_shared: 48 << 10,
        max_shared: shared_kib << 10,
        max_constant: 64 << 10,
    }
}

/// The known profiles. The first is the default.
pub const DEVICES: [Device; 5] = [
    nvidia("sm_90", 90, 227),
    nvidia("sm_89", 89, 99),
    nvidia("sm_86", 86, 99),
    nvidia("sm_80", 80, 163),
    nvidia("sm_75", 75, 64),
];

impl Device {
    pub fn named(name: &str) -> Option<&'static Device> {
        DEVICES.iter().find(|device| device.name == name)
    }
}
