//! The driver's structs and constants, as `cuda.h` has them.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

pub use warpvet_driver::{Api, Error, Handle, Status};
use warpvet_host::{Side, Span};

pub const SUCCESS: Status = 0;
pub const INVALID_VALUE: Status = 1;
pub const OUT_OF_MEMORY: Status = 2;
pub const NOT_INITIALIZED: Status = 3;
pub const UNSUPPORTED_PTX_VERSION: Status = 222;
/// The ways to say that a launch's shape or resources are not allowed.
pub const REFUSALS: [Status; 4] = [INVALID_VALUE, 701, 720, 912];
/// A kernel has failed, and its context is lost.
pub const DEVICE_FAILURES: [Status; 9] = [700, 702, 710, 714, 715, 716, 717, 718, 719];

pub const LEGACY_STREAM: Handle = 1 as Handle;
pub const PER_THREAD_STREAM: Handle = 2 as Handle;
pub const NON_BLOCKING: u32 = 1;
/// A flag of an event.
pub const NO_TIMING: u32 = 2;
/// The shared bytes that a block may use before the program opts in to more.
pub const DEFAULT_SHARED: u64 = 48 << 10;

/// Calls the driver, and gives a `Result`.
macro_rules! call {
    ($api:expr, $name:ident($($arg:expr),*)) => {
        $api.check(unsafe { ($api.$name)($($arg),*) })
    };
}

/// Calls a function of the driver that puts its result through its first argument.
macro_rules! get {
    ($api:expr, $name:ident(_ $(, $arg:expr)*)) => {{
        let mut result = unsafe { std::mem::zeroed() };
        $crate::cuda::call!($api, $name(&raw mut result $(, $arg)*)).map(|()| result)
    }};
    ($api:expr, $name:ident($subject:expr, _)) => {{
        let mut result = unsafe { std::mem::zeroed() };
        let place = $crate::cuda::untyped(&mut result);
        $crate::cuda::call!($api, $name($subject, place)).map(|()| result)
    }};
}
pub(crate) use {call, get};

pub fn untyped<T, U>(place: &mut T) -> *mut U {
    std::ptr::from_mut(place).cast()
}

pub mod function_attribute {
    use std::ffi::c_int;

    pub const MAX_THREADS: c_int = 0;
    pub const STATIC_SHARED: c_int = 1;
    pub const MAX_DYNAMIC_SHARED: c_int = 8;
    /// The preferred carve-out, the three sizes of a cluster, and whether one may be large.
    pub const INHERITED: [c_int; 5] = [9, 11, 12, 13, 14];
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    pub stream: Handle,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: u32,
}

impl LaunchConfig {
    pub fn new(shape: Shape, stream: Handle, attributes: &[LaunchAttribute]) -> Self {
        let Shape { grid, block, dynamic_shared } = shape;
        let attribute_count = attributes.len() as u32;
        let attributes = if attributes.is_empty() { std::ptr::null() } else { attributes.as_ptr() };
        LaunchConfig { grid, block, dynamic_shared, stream, attributes, attribute_count }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct LaunchAttribute {
    pub id: c_int,
    pub value: [u64; 8],
}

impl LaunchAttribute {
    pub const COOPERATIVE: c_int = 2;
    pub const CLUSTER: c_int = 4;
    pub const DEVICE_UPDATABLE: c_int = 13;
    pub const TOGETHER: Self = LaunchAttribute { id: Self::COOPERATIVE, value: [1; 8] };
    /// Those whose value starts with an event that the launch records.
    pub const EVENTS: [c_int; 2] = [7, 12];
}

/// A kernel's arguments, in either form that the driver takes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments {
    pub each: *mut *mut c_void,
    pub extra: *mut *mut c_void,
}

impl Arguments {
    /// Their bytes, laid out as `layout` says, unless the program gave too few.
    pub fn pack(self, layout: &[std::ops::Range<u32>]) -> Option<smallvec::SmallVec<[u8; 256]>> {
        const BUFFER: usize = 1;
        const BUFFER_SIZE: usize = 2;
        let mut bytes = smallvec::smallvec![0; layout.last().map_or(0, |last| last.end as usize)];
        let fill = |to: &mut [u8], from: *mut c_void| {
            let copy = || unsafe { from.cast::<u8>().copy_to(to.as_mut_ptr(), to.len()) };
            (!from.is_null()).then(copy)
        };
        if !self.each.is_null() {
            for (index, place) in layout.iter().enumerate() {
                let to = &mut bytes[place.start as usize..place.end as usize];
                fill(to, unsafe { *self.each.add(index) })?;
            }
        } else if !layout.is_empty() {
            let (mut buffer, mut size, mut next) = (null_mut(), 0, self.extra.cast::<[usize; 2]>());
            while unsafe { *next.cast::<usize>().as_ref()? } != 0 {
                match unsafe { *next } {
                    [BUFFER, value] => buffer = value as *mut c_void,
                    [BUFFER_SIZE, value] => size = unsafe { *(value as *const usize).as_ref()? },
                    _ => return None,
                }
                next = next.wrapping_add(1);
            }
            let size = size.min(bytes.len());
            fill(&mut bytes[..size], buffer)?;
        }
        Some(bytes)
    }
}

/// The first version of a kernel node's parameters.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct KernelNode {
    pub function: Handle,
    pub shape: Shape,
    pub arguments: Arguments,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct KernelNodeV2 {
    pub first: KernelNode,
    /// Used if there is no function.
    pub kernel: Handle,
    pub context: Handle,
}

impl KernelNodeV2 {
    pub fn flatten(self) -> KernelNode {
        let function =
            if self.first.function.is_null() { self.kernel } else { self.first.function };
        KernelNode { function, ..self.first }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct FillNode {
    pub pointer: u64,
    pub pitch: u64,
    pub value: u32,
    pub element_bytes: u32,
    pub width: u64,
    pub height: u64,
}

impl FillNode {
    pub fn span(&self) -> Span {
        let bytes = self.width.saturating_mul(self.element_bytes.into());
        Span { rows: (self.height, self.pitch), ..Span::linear(self.pointer, bytes, None) }
    }
}

/// For memory or an event of another process. It is passed by value.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct IpcHandle([u8; 64]);

#[repr(C)]
#[derive(Clone, Copy)]
pub struct HostNode {
    pub function: *mut c_void,
    pub data: *mut c_void,
}

impl HostNode {
    pub fn closure(self) -> impl FnOnce() + Send {
        let (function, data) = (self.function as usize, self.data as usize);
        move || unsafe { std::mem::transmute::<usize, extern "C" fn(usize)>(function)(data) }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Location {
    memory_type: c_int,
    host: u64,
    device: u64,
    array: Handle,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct End2d {
    start: [u64; 2],
    location: Location,
    pitch: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Copy2d {
    from: End2d,
    to: End2d,
    size: [u64; 2],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct End3d {
    start: [u64; 3],
    level: u64,
    location: Location,
    context: Handle,
    pitch: u64,
    height: u64,
}

/// Also a copy between peers.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Copy3d {
    from: End3d,
    to: End3d,
    size: [u64; 3],
}

/// Where a copy goes and where it comes from. An end in an array has no address.
pub type Ends = [Option<Span>; 2];

impl Copy2d {
    pub fn ends(&self) -> Ends {
        let end = |End2d { start: [x, y], location, pitch }| End3d {
            start: [x, y, 0],
            level: 0,
            location,
            context: null_mut(),
            pitch,
            height: 0,
        };
        let [width, height] = self.size;
        Copy3d { from: end(self.from), to: end(self.to), size: [width, height, 1] }.ends()
    }
}

impl Copy3d {
    /// The copy with these [`ends`](Self::ends), which have one shape.
    pub fn of([to, from]: [Span; 2]) -> Copy3d {
        let end = |Span { pointer, side, offset, rows: (_, pitch), layers, .. }| {
            let memory_type = side.map_or(4, |side| if side == Side::Host { 1 } else { 2 });
            let (array, context) = (null_mut(), null_mut());
            let location = Location { memory_type, host: pointer, device: pointer, array };
            let height = layers.1.checked_div(pitch).unwrap_or(0);
            End3d { start: [offset, 0, 0], level: 0, location, context, pitch, height }
        };
        Copy3d { from: end(from), to: end(to), size: [to.bytes, to.rows.0, to.layers.0] }
    }

    pub fn ends(&self) -> Ends {
        let [bytes, rows, layers] = self.size;
        [self.to, self.from].map(|End3d { start: [x, y, z], location, pitch, height, .. }| {
            let (pointer, side) = match location.memory_type {
                1 => (location.host, Some(Side::Host)),
                2 => (location.device, Some(Side::Device)),
                4 => (location.device, None),
                _ => return None,
            };
            let layer = pitch.saturating_mul(height);
            let offset = z.saturating_mul(layer).saturating_add(y.saturating_mul(pitch));
            let (offset, rows, layers) = (offset.saturating_add(x), (rows, pitch), (layers, layer));
            Some(Span { pointer, side, offset, bytes, rows, layers })
        })
    }
}

/// A string that the driver or the program owns.
pub fn text(string: *const std::ffi::c_char) -> String {
    match string.is_null() {
        true => String::new(),
        false => unsafe { std::ffi::CStr::from_ptr(string) }.to_string_lossy().into_owned(),
    }
}

pub fn c_string(text: &str) -> std::ffi::CString {
    std::ffi::CString::new(text).unwrap_or_default()
}
