//! The stand-in for the driver.

mod capture;
mod context;
pub mod device;
pub mod graph;
mod lookup;
mod memory;
pub mod module;
mod stream;
mod work;

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

pub use self::context::{fail, is_lost};
pub use self::work::call_back;
use super::errors::*;
use super::{Done, Entry};
use crate::cuda::Handle;

pub const ENTRIES: &[&[Entry]] = &[
    capture::ENTRIES,
    context::ENTRIES,
    device::ENTRIES,
    graph::ENTRIES,
    lookup::ENTRIES,
    memory::ENTRIES,
    module::ENTRIES,
    stream::ENTRIES,
    work::ENTRIES,
];

/// The version of CUDA that it claims.
pub const VERSION: i32 = 13000;

/// Things of one sort. A handle is a number that is never used again, so a stale one is an error.
struct Table<T>(FxHashMap<Handle, T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table(FxHashMap::default())
    }
}

impl<T> Table<T> {
    fn add(&mut self, thing: T) -> Handle {
        let handle = new_handle();
        self.0.insert(handle, thing);
        handle
    }

    fn get(&mut self, handle: Handle) -> Done<&mut T> {
        self.0.get_mut(&handle).ok_or(INVALID_HANDLE)
    }

    fn remove(&mut self, handle: Handle) -> Done<T> {
        self.0.remove(&handle).ok_or(INVALID_HANDLE)
    }
}

fn new_handle() -> Handle {
    use std::sync::atomic::{AtomicUsize, Ordering};
    static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
    NEXT.fetch_add(16, Ordering::Relaxed) as Handle
}

#[derive(Default)]
struct Books {
    contexts: Table<context::Context>,
    primary: context::Primary,
    streams: Table<stream::Stream>,
    events: Table<stream::Event>,
    /// By their graphs.
    captures: Table<capture::Capture>,
    graphs: Table<graph::Graph>,
    nodes: Table<graph::Node>,
    /// The type and the number of dependencies of each of their nodes, which an update must keep.
    instances: Table<Vec<(i32, usize)>>,
    modules: Table<module::Module>,
    functions: Table<module::Function>,
}

// SAFETY: handles are only numbers, and the program's pointers are only handed back to it.
unsafe impl Send for Books {}

fn books() -> MutexGuard<'static, Books> {
    static BOOKS: LazyLock<Mutex<Books>> = LazyLock::new(Mutex::default);
    BOOKS.lock().unwrap_or_else(PoisonError::into_inner)
}
