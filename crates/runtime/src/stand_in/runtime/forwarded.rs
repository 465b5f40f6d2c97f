//! The runtime's functions that have the same parameters as one of the driver's.

use super::enter;

/// A function with fewer parameters ignores the rest.
macro_rules! forwarded {
    ($($($name:ident)|+ => $driver:ident;)*) => {
        entries! { enter;
            $($($name)|+ (a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64) {
                cu!($driver(a, b, c, d, e, f, g))
            })*
        }
    };
}

forwarded! {
    cudaDriverGetVersion => cuDriverGetVersion;
    cudaGetDeviceCount => cuDeviceGetCount;
    cudaGetDevice | cudaChooseDevice => cuCtxGetDevice;
    cudaDeviceGetAttribute => cuDeviceGetAttribute;
    cudaDeviceGetPCIBusId => cuDeviceGetPCIBusId;
    cudaDeviceCanAccessPeer => cuDeviceCanAccessPeer;
    cudaGetDeviceFlags => cuCtxGetFlags;
    cudaSetDeviceFlags => cuCtxSetFlags;
    cudaDeviceSynchronize | cudaThreadSynchronize => cuCtxSynchronize;
    cudaDeviceGetLimit | cudaThreadGetLimit => cuCtxGetLimit;
    cudaDeviceSetLimit | cudaThreadSetLimit => cuCtxSetLimit;
    cudaDeviceGetCacheConfig | cudaThreadGetCacheConfig => cuCtxGetCacheConfig;
    cudaDeviceSetCacheConfig | cudaThreadSetCacheConfig => cuCtxSetCacheConfig;
    cudaDeviceSetSharedMemConfig => cuCtxSetSharedMemConfig;
    cudaCtxResetPersistingL2Cache => cuCtxResetPersistingL2Cache;
    cudaDeviceGetStreamPriorityRange => cuCtxGetStreamPriorityRange;
    cudaProfilerStart => cuProfilerStart;
    cudaProfilerStop => cuProfilerStop;

    cudaFree => cuMemFree_v2;
    cudaFreeHost => cuMemFreeHost;
    cudaMallocAsync => cuMemAllocAsync;
    cudaMallocFromPoolAsync => cuMemAllocFromPoolAsync;
    cudaFreeAsync => cuMemFreeAsync;
    cudaHostRegister => cuMemHostRegister_v2;
    cudaHostUnregister => cuMemHostUnregister;
    cudaHostGetDevicePointer => cuMemHostGetDevicePointer_v2;
    cudaMemGetInfo => cuMemGetInfo_v2;
    cudaMemAdvise | cudaMemAdvise_v2 => cuMemAdvise;
    cudaMemPrefetchAsync | cudaMemPrefetchAsync_v2 => cuMemPrefetchAsync;
    cudaDeviceGetDefaultMemPool | cudaDeviceGetMemPool => cuDeviceGetMemPool;
    cudaMemPoolCreate => cuMemPoolCreate;
    cudaMemPoolDestroy => cuMemPoolDestroy;
    cudaMemPoolTrimTo => cuMemPoolTrimTo;
    cudaMemPoolSetAttribute => cuMemPoolSetAttribute;
    cudaMemset => cuMemsetD8_v2;
    cudaMemsetAsync => cuMemsetD8Async;
    cudaMemset2D => cuMemsetD2D8_v2;
    cudaMemset2DAsync => cuMemsetD2D8Async;

    cudaStreamCreateWithFlags => cuStreamCreate;
    cudaStreamCreateWithPriority => cuStreamCreateWithPriority;
    cudaStreamDestroy => cuStreamDestroy_v2;
    cudaStreamSynchronize => cuStreamSynchronize;
    cudaStreamQuery => cuStreamQuery;
    cudaStreamWaitEvent => cuStreamWaitEvent;
    cudaStreamGetDevice => cuStreamGetDevice;
    cudaStreamGetFlags => cuStreamGetFlags;
    cudaStreamGetId => cuStreamGetId;
    cudaStreamGetPriority => cuStreamGetPriority;
    cudaStreamSetAttribute => cuStreamSetAttribute;
    cudaStreamAttachMemAsync => cuStreamAttachMemAsync;
    cudaStreamAddCallback => cuStreamAddCallback;
    cudaLaunchHostFunc => cuLaunchHostFunc;
    cudaEventCreateWithFlags => cuEventCreate;
    cudaEventDestroy => cuEventDestroy_v2;
    cudaEventRecord => cuEventRecord;
    cudaEventRecordWithFlags => cuEventRecordWithFlags;
    cudaEventSynchronize => cuEventSynchronize;
    cudaEventQuery => cuEventQuery;
    cudaEventElapsedTime | cudaEventElapsedTime_v2 => cuEventElapsedTime;

    cudaLibraryLoadFromFile => cuLibraryLoadFromFile;
    cudaLibraryLoadData => cuLibraryLoadData;
    cudaLibraryUnload => cuLibraryUnload;
    cudaLibraryGetKernel => cuLibraryGetKernel;
    cudaLibraryGetGlobal => cuLibraryGetGlobal;
    cudaLibraryGetManaged => cuLibraryGetManaged;

    cudaStreamBeginCapture => cuStreamBeginCapture_v2;
    cudaStreamEndCapture => cuStreamEndCapture;
    cudaStreamIsCapturing => cuStreamIsCapturing;
    cudaStreamGetCaptureInfo_v2 => cuStreamGetCaptureInfo_v2;
    cudaStreamGetCaptureInfo_v3 => cuStreamGetCaptureInfo_v3;
    cudaThreadExchangeStreamCaptureMode => cuThreadExchangeStreamCaptureMode;
    cudaGraphCreate => cuGraphCreate;
    cudaGraphClone => cuGraphClone;
    cudaGraphDestroy => cuGraphDestroy;
    cudaGraphAddMemsetNode => cuGraphAddMemsetNode;
    cudaGraphAddHostNode => cuGraphAddHostNode;
    cudaGraphAddChildGraphNode => cuGraphAddChildGraphNode;
    cudaGraphAddEmptyNode => cuGraphAddEmptyNode;
    cudaGraphAddEventWaitNode => cuGraphAddEventWaitNode;
    cudaGraphAddEventRecordNode => cuGraphAddEventRecordNode;
    cudaGraphAddMemAllocNode => cuGraphAddMemAllocNode;
    cudaGraphAddMemFreeNode => cuGraphAddMemFreeNode;
    cudaGraphAddDependencies => cuGraphAddDependencies;
    cudaGraphAddDependencies_v2 => cuGraphAddDependencies_v2;
    cudaGraphGetNodes => cuGraphGetNodes;
    cudaGraphGetRootNodes => cuGraphGetRootNodes;
    cudaGraphGetEdges => cuGraphGetEdges;
    cudaGraphGetEdges_v2 => cuGraphGetEdges_v2;
    cudaGraphNodeGetType => cuGraphNodeGetType;
    cudaGraphKernelNodeGetParams => cuGraphKernelNodeGetParams;
    cudaGraphKernelNodeGetAttribute => cuGraphKernelNodeGetAttribute;
    cudaGraphKernelNodeSetAttribute => cuGraphKernelNodeSetAttribute;
    cudaGraphMemsetNodeGetParams => cuGraphMemsetNodeGetParams;
    cudaGraphMemsetNodeSetParams => cuGraphMemsetNodeSetParams;
    cudaGraphHostNodeGetParams => cuGraphHostNodeGetParams;
    cudaGraphHostNodeSetParams => cuGraphHostNodeSetParams;
    cudaGraphChildGraphNodeGetGraph => cuGraphChildGraphNodeGetGraph;
    cudaGraphInstantiate | cudaGraphInstantiateWithFlags => cuGraphInstantiateWithFlags;
    cudaGraphExecDestroy => cuGraphExecDestroy;
    cudaGraphExecUpdate => cuGraphExecUpdate_v2;
    cudaGraphExecMemsetNodeSetParams => cuGraphExecMemsetNodeSetParams;
    cudaGraphNodeSetEnabled => cuGraphNodeSetEnabled;
    cudaGraphUpload => cuGraphUpload;
    cudaGraphLaunch => cuGraphLaunch;
    cudaDeviceGraphMemTrim => cuDeviceGraphMemTrim;
}
