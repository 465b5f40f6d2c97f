//! The driver's functions, under their own names.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use libloading::Library;

use crate::Error;

/// `CUresult`, where 0 is success.
pub type Status = c_int;
/// A context, module, function or stream.
pub type Handle = *mut c_void;
pub type DevicePointer = u64;

macro_rules! functions {
    ($($name:ident($($param:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($param),*) -> Status,)*
        }

        impl Api {
            /// For a caller that hooks `dlsym`, and so must do its own looking up.
            ///
            /// # Safety
            /// `look_up` gives the driver's function of that name, or null, and the driver stays
            /// loaded.
            pub unsafe fn resolve(look_up: impl Fn(&CStr) -> *mut c_void) -> Result<Api, Error> {
                let find = |name: &'static str| {
                    let symbol = std::ffi::CString::new(name).unwrap_or_default();
                    Some(look_up(&symbol)).filter(|at| !at.is_null()).ok_or(Error::NoFunction(name))
                };
                Ok(Api {$(
                    // SAFETY: these are the signatures in `cuda.h`.
                    $name: unsafe {
                        std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($param),*) -> Status>(
                            find(stringify!($name))?,
                        )
                    },
                )*})
            }
        }
    };
}

functions! {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(Status, *mut *const c_char);
    cuGetErrorString(Status, *mut *const c_char);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuCtxSetCurrent(Handle);
    cuStreamQuery(Handle);
    cuModuleLoadDataEx(*mut Handle, *const c_void, c_uint, *mut c_int, *mut *mut c_void);
    cuModuleUnload(Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuModuleGetGlobal_v2(*mut DevicePointer, *mut usize, Handle, *const c_char);
    cuFuncGetParamInfo(Handle, usize, *mut usize, *mut usize);
    cuFuncSetAttribute(Handle, c_int, c_int);
    cuMemAlloc_v2(*mut DevicePointer, usize);
    cuMemFree_v2(DevicePointer);
    cuMemsetD8_v2(DevicePointer, u8, usize);
    cuMemcpyHtoD_v2(DevicePointer, *const c_void, usize);
    cuMemcpyDtoH_v2(*mut c_void, DevicePointer, usize);
    cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
        *mut *mut c_void, *mut *mut c_void
    );

    cuCtxGetCurrent(*mut Handle);
    cuCtxGetDevice(*mut c_int);
    cuCtxPopCurrent_v2(*mut Handle);
    cuCtxPushCurrent_v2(Handle);
    cuCtxSynchronize();
    cuDevicePrimaryCtxGetState(c_int, *mut c_uint, *mut c_int);
    cuDevicePrimaryCtxRelease_v2(c_int);
    cuEventCreate(*mut Handle, c_uint);
    cuEventDestroy_v2(Handle);
    cuEventRecord(Handle, Handle);
    cuFuncGetAttribute(*mut c_int, c_int, Handle);
    cuFuncGetModule(*mut Handle, Handle);
    cuFuncGetName(*mut *const c_char, Handle);
    cuGraphChildGraphNodeGetGraph(Handle, *mut Handle);
    cuGraphEventRecordNodeGetEvent(Handle, *mut Handle);
    cuGraphEventWaitNodeGetEvent(Handle, *mut Handle);
    cuGraphGetEdges_v2(Handle, *mut Handle, *mut Handle, *mut u64, *mut usize);
    cuGraphGetNodes(Handle, *mut Handle, *mut usize);
    cuGraphHostNodeGetParams(Handle, *mut c_void);
    cuGraphKernelNodeGetAttribute(Handle, c_int, *mut c_void);
    cuGraphKernelNodeGetParams_v2(Handle, *mut c_void);
    cuGraphMemcpyNodeGetParams(Handle, *mut c_void);
    cuGraphMemsetNodeGetParams(Handle, *mut c_void);
    cuGraphNodeGetType(Handle, *mut c_int);
    cuKernelGetAttribute(*mut c_int, c_int, Handle, c_int);
    cuKernelGetFunction(*mut Handle, Handle);
    cuKernelGetName(*mut *const c_char, Handle);
    cuKernelGetParamInfo(Handle, usize, *mut usize, *mut usize);
    cuLaunchHostFunc(Handle, *mut c_void, *mut c_void);
    cuLaunchKernelEx(*const c_void, Handle, *mut *mut c_void, *mut *mut c_void);
    cuLibraryGetGlobal(*mut DevicePointer, *mut usize, Handle, *const c_char);
    cuLibraryGetManaged(*mut DevicePointer, *mut usize, Handle, *const c_char);
    cuMemAllocAsync(*mut DevicePointer, u64, Handle);
    cuMemAllocManaged(*mut DevicePointer, u64, c_uint);
    cuMemFreeAsync(DevicePointer, Handle);
    cuMemHostGetDevicePointer_v2(*mut DevicePointer, u64, c_uint);
    cuMemHostRegister_v2(u64, u64, c_uint);
    cuMemHostUnregister(u64);
    cuMemcpy3DAsync_v2(*const c_void, Handle);
    cuMemcpyAsync(DevicePointer, DevicePointer, u64, Handle);
    cuMemsetD16Async(DevicePointer, c_uint, u64, Handle);
    cuMemsetD2D16Async(DevicePointer, u64, c_uint, u64, u64, Handle);
    cuMemsetD2D32Async(DevicePointer, u64, c_uint, u64, u64, Handle);
    cuMemsetD2D8Async(DevicePointer, u64, c_uint, u64, u64, Handle);
    cuMemsetD32Async(DevicePointer, c_uint, u64, Handle);
    cuMemsetD8Async(DevicePointer, c_uint, u64, Handle);
    cuPointerGetAttributes(c_uint, *const c_int, *mut *mut c_void, DevicePointer);
    cuStreamCreate(*mut Handle, c_uint);
    cuStreamGetCtx(Handle, *mut Handle);
    cuStreamGetFlags(Handle, *mut c_uint);
    cuStreamIsCapturing(Handle, *mut c_int);
    cuStreamSynchronize(Handle);
    cuStreamWaitEvent(Handle, Handle, c_uint);
    cuThreadExchangeStreamCaptureMode(*mut c_int);
}

impl Api {
    pub const LIBRARY: &str = "libcuda.so.1";

    /// Loads the driver for the rest of the process's life. It must be of CUDA 12.4 or later.
    pub fn load() -> Result<Api, Error> {
        // SAFETY: the driver's initialisers have no preconditions.
        let library = unsafe { Library::new(Self::LIBRARY) }.map_err(|error| {
            Error::NoDriver(std::error::Error::source(&error).unwrap_or(&error).to_string())
        })?;
        let library = std::mem::ManuallyDrop::new(library);
        // SAFETY: a symbol is read only as an address, and the library is never unloaded.
        unsafe {
            Api::resolve(|name| {
                library.get::<*mut c_void>(name).map_or(std::ptr::null_mut(), |at| *at)
            })
        }
    }

    pub fn check(&self, status: Status) -> Result<(), Error> {
        if status == 0 {
            return Ok(());
        }
        let [name, description] = [self.cuGetErrorName, self.cuGetErrorString].map(|describe| {
            let mut text = std::ptr::null();
            // SAFETY: the driver gives a static string, or else fails.
            match unsafe { describe(status, &mut text) } {
                0 => unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned(),
                _ => format!("error {status}"),
            }
        });
        Err(Error::Failed { status, name, description })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_function_is_named() {
        // SAFETY: null is always allowed.
        let api = unsafe { Api::resolve(|_| std::ptr::null_mut()) };
        assert_eq!(api.err(), Some(Error::NoFunction("cuInit")));
    }
}
