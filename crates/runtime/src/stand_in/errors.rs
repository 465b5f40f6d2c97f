//! The errors that the stand-ins give. The driver and the runtime number them alike.

use std::ffi::CStr;

use crate::cuda::Status;

macro_rules! errors {
    ($($code:literal $name:ident $runtime:literal $text:literal;)*) => {
        $(#[allow(dead_code)] pub const $name: Status = $code;)*
        const ALL: &[(Status, Names)] = &[
            (0, Names { driver: c"CUDA_SUCCESS", runtime: c"cudaSuccess", text: c"no error" }),
            $(($code, Names {
                driver: crate::hooks::c_name(concat!("CUDA_ERROR_", stringify!($name), "\0")),
                runtime: crate::hooks::c_name(concat!("cudaError", $runtime, "\0")),
                text: $text,
            }),)*
        ];
    };
}

pub struct Names {
    pub driver: &'static CStr,
    pub runtime: &'static CStr,
    pub text: &'static CStr,
}

pub fn names(status: Status) -> Option<&'static Names> {
    ALL.iter().find(|(code, _)| *code == status).map(|(_, names)| names)
}

errors! {
    1 INVALID_VALUE "InvalidValue" c"invalid argument";
    2 OUT_OF_MEMORY "MemoryAllocation" c"out of memory";
    3 NOT_INITIALIZED "InitializationError" c"initialization error";
    4 DEINITIALIZED "CudartUnloading" c"driver shutting down";
    9 INVALID_CONFIGURATION "InvalidConfiguration" c"invalid configuration argument";
    12 INVALID_PITCH "InvalidPitchValue" c"invalid pitch argument";
    13 INVALID_SYMBOL "InvalidSymbol" c"invalid device symbol";
    21 INVALID_DIRECTION "InvalidMemcpyDirection" c"invalid copy direction for memcpy";
    52 MISSING_CONFIGURATION "MissingConfiguration" c"__global__ function call is not configured";
    98 INVALID_FUNCTION "InvalidDeviceFunction" c"invalid device function";
    100 NO_DEVICE "NoDevice" c"no CUDA-capable device is detected";
    101 INVALID_DEVICE "InvalidDevice" c"invalid device ordinal";
    200 INVALID_IMAGE "InvalidKernelImage" c"device kernel image is invalid";
    201 INVALID_CONTEXT "DeviceUninitialized" c"invalid device context";
    209 NO_BINARY_FOR_GPU "NoKernelImageForDevice"
        c"no kernel image is available for execution on the device";
    215 UNSUPPORTED_LIMIT "UnsupportedLimit" c"limit is not supported on this architecture";
    218 INVALID_PTX "InvalidPtx" c"a PTX JIT compilation failed";
    301 FILE_NOT_FOUND "FileNotFound" c"file not found";
    400 INVALID_HANDLE "InvalidResourceHandle" c"invalid resource handle";
    401 ILLEGAL_STATE "IllegalState" c"the operation cannot be performed in the present state";
    500 NOT_FOUND "SymbolNotFound" c"named symbol not found";
    600 NOT_READY "NotReady" c"device not ready";
    700 ILLEGAL_ADDRESS "IllegalAddress" c"an illegal memory access was encountered";
    701 LAUNCH_OUT_OF_RESOURCES "LaunchOutOfResources" c"too many resources requested for launch";
    702 LAUNCH_TIMEOUT "LaunchTimeout" c"the launch timed out and was terminated";
    710 ASSERT "Assert" c"device-side assert triggered";
    712 HOST_MEMORY_ALREADY_REGISTERED "HostMemoryAlreadyRegistered"
        c"part or all of the requested memory range is already mapped";
    719 LAUNCH_FAILED "LaunchFailure" c"unspecified launch failure";
    720 COOPERATIVE_LAUNCH_TOO_LARGE "CooperativeLaunchTooLarge"
        c"too many blocks in cooperative launch";
    800 NOT_PERMITTED "NotPermitted" c"operation not permitted";
    801 NOT_SUPPORTED "NotSupported" c"operation not supported";
    900 STREAM_CAPTURE_UNSUPPORTED "StreamCaptureUnsupported"
        c"operation not permitted when stream is capturing";
    901 STREAM_CAPTURE_INVALIDATED "StreamCaptureInvalidated"
        c"operation failed due to a previous error during capture";
    902 STREAM_CAPTURE_MERGE "StreamCaptureMerge"
        c"operation would result in a merge of separate capture sequences";
    903 STREAM_CAPTURE_UNMATCHED "StreamCaptureUnmatched"
        c"capture was not ended in the same stream as it began";
    904 STREAM_CAPTURE_UNJOINED "StreamCaptureUnjoined" c"capturing stream has unjoined work";
    905 STREAM_CAPTURE_ISOLATION "StreamCaptureIsolation"
        c"dependency created on uncaptured work in another stream";
    906 STREAM_CAPTURE_IMPLICIT "StreamCaptureImplicit"
        c"operation would make the legacy stream depend on a capturing blocking stream";
    907 CAPTURED_EVENT "CapturedEvent"
        c"operation not permitted on an event last recorded in a capturing stream";
    910 GRAPH_EXEC_UPDATE_FAILURE "GraphExecUpdateFailure" c"the graph update was not performed";
    912 INVALID_CLUSTER_SIZE "InvalidClusterSize" c"the cluster size is not allowed";
    999 UNKNOWN "Unknown" c"unknown error";
}
