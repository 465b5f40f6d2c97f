//! The limits that a device puts on launches.

use crate::{Kernel, LaunchRules, LaunchVar, Quantity, Space};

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
