//! Finds functions and files through the dynamic loader, past our own `dlsym`.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use warpvet_driver::Api;

pub type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// An address that is looked up until it is found. It takes no lock, since the loader holds its
/// own while it runs a library's initialisers, which may call a hook.
pub struct Found(AtomicUsize);

impl Found {
    pub const fn new() -> Self {
        Found(AtomicUsize::new(0))
    }

    pub fn get_or(&self, look_up: impl FnOnce() -> *mut c_void) -> *mut c_void {
        match self.0.load(Ordering::Relaxed) {
            0 => {
                let address = look_up();
                self.0.store(address as usize, Ordering::Relaxed);
                address
            }
            address => address as *mut c_void,
        }
    }
}

/// The C library's `dlsym`.
pub extern "C" fn real_dlsym() -> Dlsym {
    static REAL: Found = Found::new();
    let version = if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };
    let look_up = || unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), version.as_ptr()) };
    unsafe { std::mem::transmute::<*mut c_void, Dlsym>(REAL.get_or(look_up)) }
}

/// Null if there is none.
pub fn symbol(library: *mut c_void, name: &CStr) -> *mut c_void {
    let address = unsafe { real_dlsym()(library, name.as_ptr()) };
    if address.is_null() {
        // The program must not find our error where it expects none.
        unsafe { libc::dlerror() };
    }
    address
}

/// The driver's own function. This is the only place that says what the driver is.
pub fn driver_function(name: &CStr) -> *mut c_void {
    static DRIVER: Found = Found::new();
    let open =
        || unsafe { libc::dlopen(crate::cuda::c_string(Api::LIBRARY).as_ptr(), libc::RTLD_NOW) };
    let driver = DRIVER.get_or(open);
    if driver.is_null() { driver } else { symbol(driver, name) }
}

/// The function that one of ours hides, in whichever library has it, even one loaded privately.
pub fn hidden_function(name: &CStr) -> *mut c_void {
    let own = own_file();
    let found = loaded_files().into_iter().rev().find_map(|file| {
        let library =
            unsafe { libc::dlopen(file.name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        let address = Some(library).filter(|at| !at.is_null()).map(|it| symbol(it, name))?;
        (!address.is_null() && !own.addresses.contains(&(address as usize))).then_some(address)
    });
    found.unwrap_or_default()
}

#[derive(Clone, Default)]
pub struct LoadedFile {
    /// Empty for the program itself.
    name: CString,
    /// What was added to the file's own addresses.
    pub bias: usize,
    pub addresses: Range<usize>,
}

impl LoadedFile {
    pub fn path(&self) -> PathBuf {
        let name = Path::new(OsStr::from_bytes(self.name.to_bytes()));
        let path = if self.name.is_empty() { std::env::current_exe() } else { name.canonicalize() };
        path.unwrap_or_else(|_| name.into())
    }

    pub fn has_in_name(&self, part: &str) -> bool {
        let mut names = self.name.to_bytes().rsplit(|&byte| byte == b'/');
        names.next().is_some_and(|name| memchr::memmem::find(name, part.as_bytes()).is_some())
    }
}

pub fn loaded_files() -> Vec<LoadedFile> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, list: *mut c_void) -> c_int {
        let (info, list) = unsafe { (&*info, &mut *list.cast::<Vec<LoadedFile>>()) };
        let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let segments = || headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        let start = segments().map(|header| header.p_vaddr).min().unwrap_or(0);
        let end = segments().map(|header| header.p_vaddr + header.p_memsz).max().unwrap_or(0);
        let (name, bias) =
            (unsafe { CStr::from_ptr(info.dlpi_name) }.into(), info.dlpi_addr as usize);
        let addresses = bias.wrapping_add(start as usize)..bias.wrapping_add(end as usize);
        list.push(LoadedFile { name, bias, addresses });
        0
    }
    let mut list = Vec::new();
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut list).cast()) };
    list
}

pub fn file_at(files: &[LoadedFile], address: usize) -> Option<&LoadedFile> {
    files.iter().find(|file| file.addresses.contains(&address))
}

pub fn own_file() -> LoadedFile {
    file_at(&loaded_files(), own_file as *const () as usize).cloned().unwrap_or_default()
}

/// Whether the host can read the byte at `address`.
pub fn is_readable(address: u64) -> bool {
    // `access` reads a path from there, and a bad address is an error and not a signal.
    let status = unsafe { libc::access(address as *const c_char, libc::F_OK) };
    status == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}
