//! The one platform and its one device, whose limits are those of the chosen profile.

use std::sync::LazyLock;

use opencl_sys::*;
use warpvet_ir::device::Device;
use warpvet_journal::Settings;

use super::objects::{Handle, Header};
use super::passing::{Info, Pointer, flag, list, put, put_some, text, value};
use super::{Platform, Result, image, require};

/// What a buffer's address, and so a sub-buffer's offset, is a multiple of.
pub const ALIGNMENT: usize = 128;
pub const MAX_ALLOCATION: u64 = GLOBAL_MEMORY / 4;
const GLOBAL_MEMORY: u64 = 16 << 30;

const NAME: &str = "warpvet";
const VERSION: &str = concat!("OpenCL 3.0 warpvet ", env!("CARGO_PKG_VERSION"));

const EXTENSIONS: &[&str] = &[
    "cl_intel_devicelib_assert",
    "cl_intel_required_subgroup_size",
    "cl_intel_unified_shared_memory",
    "cl_khr_3d_image_writes",
    "cl_khr_byte_addressable_store",
    "cl_khr_create_command_queue",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_icd",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_subgroups",
];

const FEATURES: &[&str] = &[
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
];

pub const QUEUE_PROPERTIES: u64 =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

static HEADERS: LazyLock<[Header; 2]> = LazyLock::new(|| [Header::new(), Header::new()]);

pub fn platform() -> Handle {
    Handle::of(&HEADERS[0])
}

pub fn device() -> Handle {
    Handle::of(&HEADERS[1])
}

/// OpenCL puts no limit on the number of work-groups, and cannot opt in to more local memory.
pub fn profile(settings: &Settings) -> &'static Device {
    let chosen = settings.device();
    let (max_grid, max_shared) = ([i32::MAX as u32; 3], chosen.max_static_shared);
    Box::leak(Box::new(Device { max_grid, max_shared, ..chosen.clone() }))
}

pub fn check_platform(handle: Handle) -> Result {
    require([Handle::NULL, platform()].contains(&handle), CL_INVALID_PLATFORM)
}

pub fn check_devices(handles: &[Handle]) -> Result {
    require(handles.iter().all(|&handle| handle == device()), CL_INVALID_DEVICE)
}

/// The device stands in for any type, since many programs have one written into them.
pub fn check_type(wanted: cl_device_type) -> Result {
    require(wanted != CL_DEVICE_TYPE_CUSTOM, CL_DEVICE_NOT_FOUND)?;
    let is_known = wanted < CL_DEVICE_TYPE_CUSTOM << 1 || wanted as u32 == u32::MAX;
    require(wanted != 0 && is_known, CL_INVALID_DEVICE_TYPE)
}

fn versioned<'a>(names: impl IntoIterator<Item = (&'a str, cl_version)>) -> Info {
    let entry = |(own, version): (&str, _)| {
        let mut name = [0; CL_NAME_VERSION_MAX_NAME_SIZE];
        name[..own.len()].copy_from_slice(own.as_bytes());
        cl_name_version { version, name }
    };
    list(&Vec::from_iter(names.into_iter().map(entry)))
}

/// Those of `names` that the device has.
fn supported(names: &[&'static str], profile: &Device) -> Vec<&'static str> {
    names.iter().copied().filter(|name| profile.has_double || !name.ends_with("_fp64")).collect()
}

/// The flags with which clang has the device's extensions and features, and no others.
pub fn language_flags(profile: &Device) -> [String; 2] {
    let names = [EXTENSIONS, FEATURES].map(|names| supported(names, profile).join(",+"));
    ["-Xclang".into(), format!("-cl-ext=-all,+{}", names.join(",+"))]
}

fn versioned_extensions(profile: &Device) -> Info {
    versioned(supported(EXTENSIONS, profile).into_iter().map(|name| (name, make_version(1, 0, 0))))
}

functions! {
    clGetPlatformIDs(_cl; room: cl_uint, first: *mut Handle, count: *mut cl_uint) {
        require(!first.is_null() || !count.is_null(), CL_INVALID_VALUE)?;
        put_some(&[platform()], room, first, count)
    }
    clGetPlatformInfo(cl; handle: Handle, name: cl_uint, room: usize, to: Pointer,
        size: *mut usize) {
        check_platform(handle)?;
        platform_info(name, cl.device.profile)?.give(room, to, size)
    }
    clGetDeviceIDs(_cl; handle: Handle, wanted: cl_device_type, room: cl_uint, first: *mut Handle,
        count: *mut cl_uint) {
        check_platform(handle)?;
        require(!first.is_null() || !count.is_null(), CL_INVALID_VALUE)?;
        check_type(wanted).inspect_err(|_| put(count, 0))?;
        put_some(&[device()], room, first, count)
    }
    clGetDeviceInfo(cl; handle: Handle, name: cl_uint, room: usize, to: Pointer, size: *mut usize) {
        check_devices(&[handle])?;
        cl.device_info(name)?.give(room, to, size)
    }
    clRetainDevice(_cl; handle: Handle) { check_devices(&[handle]) }
    clReleaseDevice(_cl; handle: Handle) { check_devices(&[handle]) }
    clUnloadCompiler(_cl;) { Ok(()) }
    clUnloadPlatformCompiler(_cl; handle: Handle) { check_platform(handle) }
    clGetHostTimer(cl; handle: Handle, time: *mut u64) {
        check_devices(&[handle])?;
        require(!time.is_null(), CL_INVALID_VALUE).map(|()| put(time, cl.nanoseconds()))
    }
    clGetDeviceAndHostTimer(cl; handle: Handle, on_device: *mut u64, on_host: *mut u64) {
        check_devices(&[handle])?;
        require(!on_device.is_null() && !on_host.is_null(), CL_INVALID_VALUE)?;
        let now = cl.nanoseconds();
        [on_device, on_host].into_iter().for_each(|time| put(time, now));
        Ok(())
    }
}

fn platform_info(name: cl_platform_info, profile: &Device) -> Result<Info> {
    Ok(match name {
        CL_PLATFORM_PROFILE => text("FULL_PROFILE"),
        CL_PLATFORM_VERSION => text(VERSION),
        CL_PLATFORM_NUMERIC_VERSION => value(make_version(3, 0, 0)),
        CL_PLATFORM_NAME | CL_PLATFORM_VENDOR | CL_PLATFORM_ICD_SUFFIX_KHR => text(NAME),
        CL_PLATFORM_EXTENSIONS => text(supported(EXTENSIONS, profile).join(" ")),
        CL_PLATFORM_EXTENSIONS_WITH_VERSION => versioned_extensions(profile),
        CL_PLATFORM_HOST_TIMER_RESOLUTION => value(1u64),
        _ => return Err(CL_INVALID_VALUE),
    })
}

impl Platform {
    fn device_info(&self, name: cl_device_info) -> Result<Info> {
        let profile = self.device.profile;
        let (uint, ulong, size) = (value::<cl_uint>, value::<cl_ulong>, value::<usize>);
        let atomics = CL_DEVICE_ATOMIC_ORDER_RELAXED
            | CL_DEVICE_ATOMIC_ORDER_ACQ_REL
            | CL_DEVICE_ATOMIC_ORDER_SEQ_CST
            | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
            | CL_DEVICE_ATOMIC_SCOPE_DEVICE
            | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES;
        Ok(match name {
            CL_DEVICE_TYPE => ulong(CL_DEVICE_TYPE_GPU),
            CL_DEVICE_PLATFORM => value(platform()),
            CL_DEVICE_PARENT_DEVICE => value(Handle::NULL),
            CL_DEVICE_NAME => text(format!("{NAME} simulator ({})", profile.name)),
            CL_DEVICE_VENDOR => text(NAME),
            CL_DEVICE_PROFILE => text("FULL_PROFILE"),
            CL_DRIVER_VERSION => text(env!("CARGO_PKG_VERSION")),
            CL_DEVICE_VERSION => text(VERSION),
            CL_DEVICE_NUMERIC_VERSION => uint(make_version(3, 0, 0)),
            CL_DEVICE_OPENCL_C_VERSION => text("OpenCL C 1.2 "),
            CL_DEVICE_OPENCL_C_ALL_VERSIONS => {
                let all = [(1, 0), (1, 1), (1, 2), (3, 0)];
                versioned(all.map(|(major, minor)| ("OpenCL C", make_version(major, minor, 0))))
            }
            CL_DEVICE_OPENCL_C_FEATURES => versioned(
                supported(FEATURES, profile).into_iter().map(|name| (name, make_version(3, 0, 0))),
            ),
            CL_DEVICE_EXTENSIONS => text(supported(EXTENSIONS, profile).join(" ")),
            CL_DEVICE_EXTENSIONS_WITH_VERSION => versioned_extensions(profile),
            CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => text("v0000-01-01-00"),
            CL_DEVICE_BUILT_IN_KERNELS | CL_DEVICE_IL_VERSION => text(""),
            CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION
            | CL_DEVICE_ILS_WITH_VERSION
            | CL_DEVICE_PARTITION_TYPE => list::<u8>(&[]),

            CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => uint(3),
            CL_DEVICE_MAX_WORK_GROUP_SIZE => size(profile.max_threads as usize),
            CL_DEVICE_MAX_WORK_ITEM_SIZES => list(&profile.max_block.map(|most| most as usize)),
            CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => size(profile.sub_groups[0] as usize),
            CL_DEVICE_MAX_NUM_SUB_GROUPS => uint(profile.max_threads / profile.sub_groups[0]),
            CL_DEVICE_LOCAL_MEM_SIZE => ulong(profile.max_shared),
            CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => ulong(profile.max_constant),
            CL_DEVICE_GLOBAL_MEM_SIZE => ulong(GLOBAL_MEMORY),
            CL_DEVICE_MAX_MEM_ALLOC_SIZE => ulong(MAX_ALLOCATION),
            CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
                size(MAX_ALLOCATION as usize)
            }
            // Programs size their launches by this, and a few units keep those small.
            CL_DEVICE_MAX_COMPUTE_UNITS => uint(4),
            CL_DEVICE_MAX_CLOCK_FREQUENCY => uint(1000),
            CL_DEVICE_ADDRESS_BITS => uint(64),
            CL_DEVICE_MAX_PARAMETER_SIZE => size(4096),
            CL_DEVICE_MAX_CONSTANT_ARGS => uint(8),
            CL_DEVICE_PRINTF_BUFFER_SIZE => size(1 << 20),
            CL_DEVICE_PROFILING_TIMER_RESOLUTION => size(1),
            CL_DEVICE_MEM_BASE_ADDR_ALIGN => uint(8 * ALIGNMENT as cl_uint),
            CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE | CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => {
                uint(ALIGNMENT as cl_uint)
            }
            CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => uint(CL_READ_WRITE_CACHE),
            CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => ulong(1 << 20),
            CL_DEVICE_LOCAL_MEM_TYPE => uint(CL_LOCAL),

            CL_DEVICE_MAX_SAMPLERS => uint(16),
            CL_DEVICE_MAX_READ_IMAGE_ARGS
            | CL_DEVICE_MAX_WRITE_IMAGE_ARGS
            | CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => uint(128),
            CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => size(image::MAX_SIDE),
            CL_DEVICE_IMAGE3D_MAX_WIDTH
            | CL_DEVICE_IMAGE3D_MAX_HEIGHT
            | CL_DEVICE_IMAGE3D_MAX_DEPTH
            | CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => size(image::MAX_DEPTH),
            CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => size(image::MAX_BUFFER),
            CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => uint(1),

            CL_DEVICE_DOUBLE_FP_CONFIG if !profile.has_double => ulong(0),
            CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => {
                uint(profile.has_double.into())
            }
            CL_DEVICE_SINGLE_FP_CONFIG | CL_DEVICE_DOUBLE_FP_CONFIG | CL_DEVICE_HALF_FP_CONFIG => {
                let rounding = CL_FP_ROUND_TO_NEAREST | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF;
                ulong(CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_FMA | rounding)
            }
            CL_DEVICE_EXECUTION_CAPABILITIES => ulong(CL_EXEC_KERNEL),
            CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => ulong(QUEUE_PROPERTIES),
            CL_DEVICE_SVM_CAPABILITIES => {
                ulong(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER)
            }
            CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => ulong(atomics),
            CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => {
                ulong(atomics | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM)
            }

            CL_DEVICE_SUB_GROUP_SIZES_INTEL => {
                list(&Vec::from_iter(profile.sub_groups.iter().map(|&lanes| lanes as usize)))
            }
            // SYCL's buffers then lie in the memory that they own, where a stale read can be seen.
            CL_DEVICE_HOST_UNIFIED_MEMORY => flag(self.sycl.is_in_use),

            CL_DEVICE_AVAILABLE
            | CL_DEVICE_COMPILER_AVAILABLE
            | CL_DEVICE_LINKER_AVAILABLE
            | CL_DEVICE_ENDIAN_LITTLE
            | CL_DEVICE_IMAGE_SUPPORT
            | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC
            | CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
            | CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT
            | CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => flag(true),
            CL_DEVICE_ERROR_CORRECTION_SUPPORT
            | CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT
            | CL_DEVICE_PIPE_SUPPORT => flag(false),
            CL_DEVICE_REFERENCE_COUNT
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR..=CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR..=CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => uint(1),
            CL_DEVICE_VENDOR_ID
            | CL_DEVICE_PARTITION_MAX_SUB_DEVICES
            | CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE..=CL_DEVICE_MAX_ON_DEVICE_EVENTS
            | CL_DEVICE_MAX_PIPE_ARGS..=CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => uint(0),
            CL_DEVICE_PARTITION_PROPERTIES
            | CL_DEVICE_PARTITION_AFFINITY_DOMAIN
            | CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES
            | CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => ulong(0),
            _ => return super::usm::device_info(name),
        })
    }
}
