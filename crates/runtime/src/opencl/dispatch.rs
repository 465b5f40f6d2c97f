//! How a program that does not link our functions finds them: by name, or through an ICD loader.
//! The functions of what the device lacks are here too.

use std::ffi::c_char;
use std::sync::OnceLock;

use opencl_sys::*;

use super::objects::Handle;
use super::passing::{Pointer, c_bytes};
use super::{
    buffer, context, device, event, image, kernel, launch, mapping, program, queue, sampler, svm,
    sycl, transfer, usm,
};

pub struct Function {
    name: &'static str,
    address: Pointer,
    /// Its place in the [`Table`], in bytes.
    offset: Option<usize>,
}

impl Function {
    pub const fn new(name: &'static str, address: Pointer, offset: Option<usize>) -> Self {
        Function { name, address, offset }
    }
}

fn all() -> impl Iterator<Item = &'static Function> {
    const LISTS: &[&[Function]] = &[
        FUNCTIONS,
        LOOKUPS,
        buffer::FUNCTIONS,
        context::FUNCTIONS,
        device::FUNCTIONS,
        event::FUNCTIONS,
        image::FUNCTIONS,
        kernel::FUNCTIONS,
        launch::FUNCTIONS,
        mapping::FUNCTIONS,
        program::FUNCTIONS,
        program::LINKING,
        queue::FUNCTIONS,
        sampler::FUNCTIONS,
        svm::FUNCTIONS,
        svm::ALLOCATING,
        sycl::FUNCTIONS,
        transfer::FUNCTIONS,
        usm::FUNCTIONS,
    ];
    LISTS.iter().copied().flatten()
}

/// The address of our function of this name.
pub fn function(name: &[u8]) -> Option<Pointer> {
    let name: &[u8] = match name {
        b"clIcdGetPlatformIDsKHR" => b"clGetPlatformIDs",
        b"clCreateCommandQueueWithPropertiesKHR" => b"clCreateCommandQueueWithProperties",
        other => other,
    };
    all().find(|function| function.name.as_bytes() == name).map(|function| function.address)
}

pub type Table = [usize; size_of::<cl_icd::cl_icd_dispatch>() / size_of::<usize>()];

pub fn table() -> &'static Table {
    static TABLE: OnceLock<Table> = OnceLock::new();
    TABLE.get_or_init(|| {
        let mut table: Table = std::array::repeat(0);
        for (function, offset) in all().filter_map(|it| Some((it, it.offset?))) {
            table[offset / size_of::<usize>()] = function.address as usize;
        }
        table
    })
}

const LOOKUPS: &[Function] = &[
    dispatched!(clGetExtensionFunctionAddress),
    dispatched!(clGetExtensionFunctionAddressForPlatform),
];

#[unsafe(no_mangle)]
extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> Pointer {
    c_bytes(name).and_then(function).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn clGetExtensionFunctionAddressForPlatform(_: Handle, name: *const c_char) -> Pointer {
    c_bytes(name).and_then(function).unwrap_or_default()
}

/// A function that makes something has its other parameters listed, to find the one for its status.
macro_rules! refused {
    ($($name:ident $(($($arg:ident)*) -> $made:ty)?,)*) => {
        functions! {
            $($name(cl; $($($arg: usize),*)?) $(-> $made)? {
                cl.unsupported(concat!("a call of ", stringify!($name)))
            })*
        }
    };
}

refused! {
    clCreateSubDevices,
    clCreateSubDevicesEXT,
    clSetCommandQueueProperty,
    clSetDefaultDeviceCommandQueue,
    clEnqueueNativeKernel,
    clCreatePipe(_context _flags _size _packets _properties) -> Handle,
    clGetPipeInfo,
    clCreateProgramWithBuiltInKernels(_context _count _devices _names) -> Handle,
    clSetProgramSpecializationConstant,
    clCreateFromGLBuffer(_context _flags _buffer) -> Handle,
    clCreateFromGLTexture(_context _flags _target _level _texture) -> Handle,
    clCreateFromGLTexture2D(_context _flags _target _level _texture) -> Handle,
    clCreateFromGLTexture3D(_context _flags _target _level _texture) -> Handle,
    clCreateFromGLRenderbuffer(_context _flags _buffer) -> Handle,
    clCreateEventFromGLsyncKHR(_context _sync) -> Handle,
    clGetGLObjectInfo,
    clGetGLTextureInfo,
    clGetGLContextInfoKHR,
    clEnqueueAcquireGLObjects,
    clEnqueueReleaseGLObjects,
    clCreateFromEGLImageKHR(_context _display _image _flags _properties) -> Handle,
    clCreateEventFromEGLSyncKHR(_context _sync _display) -> Handle,
    clEnqueueAcquireEGLObjectsKHR,
    clEnqueueReleaseEGLObjectsKHR,
}
