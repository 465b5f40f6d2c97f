//! The limits that a device puts on launches.

use crate::{Kernel, LaunchRules, LaunchVar, Quantity, Space};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Nvidia,
    Amd,
    Intel,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    pub name: &'static str,
    /// A well-known GPU of this kind.
    pub product: &'static str,
    pub vendor: Vendor,
    /// The compute capability that CUDA source is compiled for, such as 90. It is 0 for other vendors.
    pub architecture: u32,
    /// The sizes of sub-group that a kernel may require. One that requires none gets the first.
    pub sub_groups: &'static [u32],
    pub has_double: bool,
    pub max_threads: u32,
    pub max_block: [u32; 3],
    pub max_grid: [u32; 3],
    /// The most bytes of shared arrays whose size the kernel fixes.
    pub max_static_shared: u64,
    /// The most shared bytes of a block, static and dynamic, once a program has opted in.
    pub max_shared: u64,
    pub max_constant: u64,
}

/// What a kernel asks of every launch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub rules: LaunchRules,
    pub static_shared: u64,
    pub constant: u64,
}

impl Needs {
    pub fn of(kernel: &Kernel) -> Self {
        Needs {
            rules: kernel.rules.clone(),
            static_shared: kernel.static_bytes(Space::Shared),
            constant: kernel.static_bytes(Space::Constant),
        }
    }
}

const fn nvidia(
    name: &'static str,
    product: &'static str,
    architecture: u32,
    shared_kib: u64,
) -> Device {
    Device {
        name,
        product,
        vendor: Vendor::Nvidia,
        architecture,
        sub_groups: &[32],
        has_double: true,
        max_threads: 1024,
        max_block: [1024, 1024, 64],
        max_grid: [i32::MAX as u32, 65535, 65535],
        max_static_shared: 48 << 10,
        max_shared: shared_kib << 10,
        max_constant: 64 << 10,
    }
}

const fn amd(
    name: &'static str,
    product: &'static str,
    sub_groups: &'static [u32],
    shared_kib: u64,
) -> Device {
    Device {
        vendor: Vendor::Amd,
        sub_groups,
        max_block: [1024; 3],
        max_grid: [i32::MAX as u32; 3],
        max_static_shared: shared_kib << 10,
        // Constants are ordinary global memory.
        max_constant: 1 << 30,
        ..nvidia(name, product, 0, shared_kib)
    }
}

const fn intel(
    name: &'static str,
    product: &'static str,
    sub_groups: &'static [u32],
    (max_threads, shared_kib): (u32, u64),
    has_double: bool,
) -> Device {
    Device {
        vendor: Vendor::Intel,
        has_double,
        max_threads,
        max_block: [max_threads; 3],
        ..amd(name, product, sub_groups, shared_kib)
    }
}

/// The known profiles. The first is the default.
pub static DEVICES: [Device; 16] = [
    nvidia("sm_90", "H100", 90, 227),
    nvidia("sm_75", "T4", 75, 64),
    nvidia("sm_80", "A100", 80, 163),
    nvidia("sm_86", "GeForce RTX 30", 86, 99),
    nvidia("sm_87", "Jetson Orin", 87, 163),
    nvidia("sm_89", "GeForce RTX 40", 89, 99),
    nvidia("sm_100", "B200", 100, 227),
    nvidia("sm_110", "Jetson Thor", 110, 227),
    nvidia("sm_120", "GeForce RTX 50", 120, 99),
    amd("gfx90a", "Instinct MI250", &[64], 64),
    amd("gfx942", "Instinct MI300", &[64], 64),
    amd("gfx950", "Instinct MI350", &[64], 160),
    amd("gfx1100", "Radeon RX 7900", &[32, 64], 64),
    intel("xe-lp", "Iris Xe", &[8, 16, 32], (512, 64), false),
    intel("xe-hpg", "Arc A770", &[8, 16, 32], (1024, 64), false),
    intel("xe-hpc", "Data Center GPU Max", &[16, 32], (1024, 128), true),
];

/// Between them, these have every size of sub-group and the least of every limit.
const PORTABLE: [&str; 5] = ["sm_90", "sm_75", "gfx942", "xe-lp", "xe-hpc"];

impl Device {
    pub fn named(name: &str) -> Option<&'static Device> {
        DEVICES.iter().find(|device| device.name == name)
    }

    /// The profiles that code must suit to suit them all. The default comes first.
    pub fn portable() -> impl Iterator<Item = &'static Device> {
        PORTABLE.into_iter().filter_map(Device::named)
    }

    /// The newest profile that is no newer than a compute capability, or else the oldest.
    pub fn nearest(architecture: u32) -> &'static Device {
        let distance = |device: &&Device| {
            (device.architecture > architecture, device.architecture.abs_diff(architecture))
        };
        DEVICES.iter().filter(|it| it.runs_cuda()).min_by_key(distance).unwrap_or(&DEVICES[0])
    }

    pub fn runs_cuda(&self) -> bool {
        self.vendor == Vendor::Nvidia
    }

    /// The lanes of a kernel's sub-groups, or why it cannot have those that it requires.
    pub fn sub_group_for(&self, rules: &LaunchRules) -> Result<u32, String> {
        match rules.sub_group {
            None => Ok(self.sub_groups[0]),
            Some(lanes) if self.sub_groups.contains(&lanes) => Ok(lanes),
            Some(lanes) => {
                let sizes: Vec<_> = self.sub_groups.iter().map(u32::to_string).collect();
                let (device, sizes) = (self.name, sizes.join(" or "));
                Err(format!("the kernel requires sub-groups of {lanes}, but {device} has {sizes}"))
            }
        }
    }

    /// Says why this device, or the kernel's own attributes, forbid a launch.
    pub fn check_launch(
        &self,
        kernel: &Kernel,
        grid: [u32; 3],
        block: [u32; 3],
        dynamic_shared: u64,
    ) -> Result<(), String> {
        self.check_needs(&Needs::of(kernel), grid, block, dynamic_shared)
    }

    /// As [`Self::check_launch`], where the kernel's code is not at hand.
    pub fn check_needs(
        &self,
        needs: &Needs,
        grid: [u32; 3],
        block: [u32; 3],
        dynamic_shared: u64,
    ) -> Result<(), String> {
        let device = self.name;
        let Needs { ref rules, static_shared: shared, constant } = *needs;
        self.sub_group_for(rules)?;
        let shapes =
            [(Quantity::BlockDim, block, self.max_block), (Quantity::GridDim, grid, self.max_grid)];
        for (quantity, sizes, limits) in shapes {
            for (axis, (size, limit)) in (0..).zip(sizes.into_iter().zip(limits)) {
                if !(1..=limit).contains(&size) {
                    let name = LaunchVar { quantity, axis }.spelled(rules.spelling);
                    return Err(format!("{name} is {size}, but {device} allows 1 to {limit}"));
                }
            }
        }
        if let Some(required) = rules.block.filter(|&required| required != block) {
            return Err(format!("the block is {block:?}, but the kernel requires {required:?}"));
        }
        let cluster = rules.cluster_shape();
        if (0..3).any(|axis| !grid[axis].is_multiple_of(cluster[axis])) {
            return Err(format!("the grid is {grid:?}, but the kernel's cluster is {cluster:?}"));
        }
        let threads = block.into_iter().map(u64::from).product();
        let bound = rules.max_threads.unwrap_or(u32::MAX);
        let all_shared = shared.saturating_add(dynamic_shared);
        let totals = [
            (threads, "threads in a block", device, self.max_threads.into()),
            (threads, "threads in a block", "the kernel's launch bound", bound.into()),
            (shared, "bytes of static shared memory", device, self.max_static_shared),
            (all_shared, "bytes of shared memory", device, self.max_shared),
            (constant, "bytes of constant memory", device, self.max_constant),
        ];
        match totals.into_iter().find(|&(used, _, _, limit)| used > limit) {
            Some((used, what, who, limit)) => {
                Err(format!("the launch has {used} {what}, but {who} allows {limit}"))
            }
            None => Ok(()),
        }
    }
}
