//! Runs PTX on the first GPU.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use crate::{Api, DevicePointer, Error, Handle, Status};

const PTX_TOO_NEW: Status = 222;
const NOT_FOUND: Status = 500;
const NOT_READY: Status = 600;
const COMPUTE_CAPABILITY: [c_int; 2] = [75, 76];
const MAX_DYNAMIC_SHARED: c_int = 8;
/// The options for a buffer that takes the compiler's errors, and for its size.
const ERROR_LOG: [c_int; 2] = [5, 6];

/// Calls a function of the driver. Each use passes live handles, and pointers to enough memory.
macro_rules! call {
    ($api:expr, $name:ident($($arg:expr),*)) => {
        $api.check(unsafe { ($api.$name)($($arg),*) })
    };
}

impl Api {
    /// A device's compute capability, such as 90.
    pub fn architecture(&self, device: c_int) -> Result<u32, Error> {
        COMPUTE_CAPABILITY.into_iter().try_fold(0, |high, attribute| {
            let mut digit = 0;
            call!(self, cuDeviceGetAttribute(&mut digit, attribute, device))?;
            Ok(10 * high + digit as u32)
        })
    }

    /// Compiles a module into the current context.
    pub fn load_ptx(&self, ptx: &str) -> Result<Handle, Error> {
        let (mut handle, mut log, mut keys) = (null_mut(), vec![0u8; 4096], ERROR_LOG);
        let mut values = [log.as_mut_ptr().cast(), log.len() as *mut c_void];
        let (ptx, keys, values) = (c_string(ptx)?, keys.as_mut_ptr(), values.as_mut_ptr());
        match call!(self, cuModuleLoadDataEx(&mut handle, ptx.as_ptr().cast(), 2, keys, values)) {
            Err(Error::Failed { status, .. }) if log[0] != 0 && status != PTX_TOO_NEW => {
                Err(Error::BadPtx(text(&log)))
            }
            result => result.map(|()| handle),
        }
    }
}

/// The first device, with its primary context current on this thread.
pub struct Gpu {
    api: Api,
    pub name: String,
    /// The compute capability, such as 90.
    pub architecture: u32,
    /// The newest CUDA that the driver supports, such as 13000.
    pub cuda_version: u32,
    /// Whether a kernel is still running, so that freeing anything would wait for it.
    is_stuck: Cell<bool>,
    _context: Handle,
}

impl Gpu {
    pub fn open() -> Result<Gpu, Error> {
        let api = Api::load()?;
        let (mut device, mut context, mut version, mut name) = (0, null_mut(), 0, [0u8; 256]);
        call!(api, cuInit(0))?;
        call!(api, cuDriverGetVersion(&mut version))?;
        call!(api, cuDeviceGet(&mut device, 0))?;
        call!(api, cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, device))?;
        let architecture = api.architecture(device)?;
        call!(api, cuDevicePrimaryCtxRetain(&mut context, device))?;
        call!(api, cuCtxSetCurrent(context))?;
        let (name, cuda_version, is_stuck) = (text(&name), version as u32, Cell::new(false));
        Ok(Gpu { api, name, architecture, cuda_version, is_stuck, _context: context })
    }

    pub fn load(&self, ptx: &str) -> Result<Module<'_>, Error> {
        Ok(Module { gpu: self, handle: self.api.load_ptx(ptx)? })
    }

    /// Zeroed memory, at a multiple of 256.
    pub fn allocate(&self, bytes: u64) -> Result<Memory<'_>, Error> {
        let mut address = 0;
        call!(self.api, cuMemAlloc_v2(&mut address, bytes.max(1) as usize))?;
        let memory = Memory { gpu: self, address };
        call!(self.api, cuMemsetD8_v2(address, 0, bytes as usize))?;
        Ok(memory)
    }

    pub fn write(&self, to: DevicePointer, bytes: &[u8]) -> Result<(), Error> {
        call!(self.api, cuMemcpyHtoD_v2(to, bytes.as_ptr().cast(), bytes.len()))
    }

    pub fn read(&self, from: DevicePointer, bytes: u64) -> Result<Vec<u8>, Error> {
        let mut copy = vec![0u8; bytes as usize];
        call!(self.api, cuMemcpyDtoH_v2(copy.as_mut_ptr().cast(), from, copy.len()))?;
        Ok(copy)
    }

    fn wait(&self, limit: Duration) -> Result<(), Error> {
        let start = Instant::now();
        loop {
            match call!(self.api, cuStreamQuery(null_mut())) {
                Err(Error::Failed { status: NOT_READY, .. }) if start.elapsed() > limit => {
                    self.is_stuck.set(true);
                    return Err(Error::TimedOut);
                }
                Err(Error::Failed { status: NOT_READY, .. }) => {
                    std::thread::sleep(Duration::from_micros(100))
                }
                result => return result,
            }
        }
    }
}

pub struct Memory<'g> {
    gpu: &'g Gpu,
    pub address: DevicePointer,
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        if !self.gpu.is_stuck.get() {
            call!(self.gpu.api, cuMemFree_v2(self.address)).ok();
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
}

pub struct Module<'g> {
    gpu: &'g Gpu,
    handle: Handle,
}

impl Module<'_> {
    /// The address of a `.global` or `.const` variable, unless the compiler has dropped it.
    pub fn variable(&self, symbol: &str) -> Result<Option<DevicePointer>, Error> {
        let (mut address, symbol) = (0, c_string(symbol)?);
        let name = symbol.as_ptr();
        match call!(self.gpu.api, cuModuleGetGlobal_v2(&mut address, null_mut(), self.handle, name))
        {
            Err(Error::Failed { status: NOT_FOUND, .. }) => Ok(None),
            result => result.map(|()| Some(address)),
        }
    }

    /// Runs a kernel to its end. Each argument is padded with zeros to its parameter's size. A
    /// kernel that outlasts `limit` runs on until the process ends.
    pub fn run(
        &self,
        symbol: &str,
        shape: Shape,
        mut args: Vec<Vec<u8>>,
        limit: Duration,
    ) -> Result<(), Error> {
        let (api, mut function, symbol) = (&self.gpu.api, null_mut(), c_string(symbol)?);
        call!(api, cuModuleGetFunction(&mut function, self.handle, symbol.as_ptr()))?;
        let (mut index, mut offset, mut bytes) = (0, 0, 0);
        while call!(api, cuFuncGetParamInfo(function, index, &mut offset, &mut bytes)).is_ok() {
            args.resize(args.len().max(index + 1), Vec::new());
            args[index].resize(bytes, 0);
            index += 1;
        }
        let mut pointers: Vec<*mut c_void> =
            args.iter_mut().map(|arg| arg.as_mut_ptr().cast()).collect();
        let Shape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared: shared } = shape;
        call!(api, cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED, shared as c_int))?;
        let (args, none) = (pointers.as_mut_ptr(), null_mut());
        call!(
            api,
            cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, none, args, none.cast())
        )?;
        self.gpu.wait(limit)
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        if !self.gpu.is_stuck.get() {
            call!(self.gpu.api, cuModuleUnload(self.handle)).ok();
        }
    }
}

fn c_string(text: &str) -> Result<CString, Error> {
    CString::new(text).map_err(|_| Error::BadPtx("it holds a zero byte".into()))
}

fn text(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().trim_end().to_owned()
}
