//! Contexts, and the error that a failed kernel leaves in one.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use super::*;
use crate::cuda::Status;
use crate::stand_in::{enter, put, require};

/// By `CUlimit`.
const LIMITS: [u64; 7] = [1024, 1 << 20, 8 << 20, 2, 2048, 64, 0];

#[derive(Default)]
pub struct Context {
    flags: u32,
    limits: FxHashMap<usize, u64>,
    cache_preference: c_int,
    /// How a kernel failed, and whether the program has waited for it since.
    failure: Option<(Status, bool)>,
}

#[derive(Default)]
pub struct Primary {
    /// It keeps its handle when it is reset.
    handle: Option<Handle>,
    references: u32,
    flags: u32,
}

thread_local! {
    static STACK: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
    static CURRENT: std::cell::Cell<Handle> = const { std::cell::Cell::new(null_mut()) };
}

/// Null if there is none.
pub fn current() -> Handle {
    CURRENT.get()
}

/// A kernel in the current context has ended with `status`.
pub fn fail(status: Status) {
    if let Ok(context) = books().context() {
        context.failure.get_or_insert((status, false));
    }
}

/// The failure that the program has been told of, after which the current context does no work.
pub fn is_lost() -> Option<Status> {
    books().usable().err()
}

impl Books {
    fn context(&mut self) -> Done<&mut Context> {
        self.contexts.get(current()).or(Err(INVALID_CONTEXT))
    }

    /// Once the program has been told of a failure, every call gives it.
    pub(super) fn usable(&mut self) -> Done {
        self.context()?.failure.filter(|failure| failure.1).map_or(Ok(()), |it| Err(it.0))
    }

    /// The program waits for work, and so learns of its failure.
    pub(super) fn wait(&mut self) -> Done {
        let Some((status, is_known)) = &mut self.context()?.failure else { return Ok(()) };
        *is_known = true;
        Err(*status)
    }

    fn destroy_context(&mut self, handle: Handle) -> Done {
        self.streams.0.retain(|_, stream| stream.context != handle);
        self.contexts.remove(handle).map(drop).or(Err(INVALID_CONTEXT))
    }

    fn activate_primary(&mut self) -> Handle {
        let (handle, flags) =
            (*self.primary.handle.get_or_insert_with(new_handle), self.primary.flags);
        self.contexts.0.entry(handle).or_insert_with(|| Context { flags, ..Context::default() });
        handle
    }

    fn reset_primary(&mut self) {
        self.primary.handle.map(|handle| self.destroy_context(handle));
    }
}

fn push(context: Handle) {
    // A thread's variables are gone by the time that its last destructors run.
    STACK.try_with(|stack| stack.borrow_mut().push(current())).ok();
    CURRENT.set(context);
}

fn pop() -> Handle {
    let below = STACK.try_with(|stack| stack.borrow_mut().pop());
    CURRENT.replace(below.ok().flatten().unwrap_or_default())
}

fn create(out: *mut Handle, flags: u32, device: c_int) -> Done {
    device::check(device)?;
    push(books().contexts.add(Context { flags, ..Context::default() }));
    put(out, current())
}

entries! { enter;
    cuCtxCreate_v2(out: *mut Handle, flags: u32, device: c_int) {
        create(out, flags, device)
    }
    cuCtxCreate_v3(out: *mut Handle, _a: *mut c_void, _count: c_int, flags: u32, device: c_int) {
        create(out, flags, device)
    }
    cuCtxCreate_v4(out: *mut Handle, _params: *mut c_void, flags: u32, device: c_int) {
        create(out, flags, device)
    }
    cuCtxDestroy | cuCtxDestroy_v2(context: Handle) {
        (context == current()).then(pop);
        books().destroy_context(context)
    }
    cuCtxGetCurrent(out: *mut Handle) {
        put(out, current())
    }
    cuCtxSetCurrent(context: Handle) {
        if context.is_null() { _ = pop() } else { CURRENT.set(context) }
        Ok(())
    }
    cuCtxPushCurrent | cuCtxPushCurrent_v2(context: Handle) {
        books().contexts.get(context).map(|_| push(context)).or(Err(INVALID_CONTEXT))
    }
    cuCtxPopCurrent | cuCtxPopCurrent_v2(out: *mut Handle) {
        require(!current().is_null(), INVALID_CONTEXT)?;
        put(out, pop()).or(Ok(()))
    }
    cuCtxGetDevice | cuCtxGetDevice_v2(out: *mut c_int) {
        books().context().and_then(|_| put(out, 0))
    }
    cuCtxGetApiVersion(_context: Handle, out: *mut u32) {
        put(out, 3020)
    }
    cuCtxGetId(context: Handle, out: *mut Handle) {
        put(out, if context.is_null() { current() } else { context })
    }
    cuCtxGetFlags(out: *mut u32) {
        put(out, books().context()?.flags)
    }
    cuCtxSetFlags(flags: u32) {
        books().context().map(|context| context.flags = flags)
    }
    cuCtxSynchronize | cuCtxSynchronize_v2() {
        let mut books = books();
        books.forbid_captures(|_| true)?;
        books.wait()
    }
    cuCtxGetLimit(out: *mut u64, limit: u32) {
        let usual = LIMITS.get(limit as usize).ok_or(UNSUPPORTED_LIMIT)?;
        put(out, *books().context()?.limits.get(&(limit as usize)).unwrap_or(usual))
    }
    cuCtxSetLimit(limit: u32, value: u64) {
        LIMITS.get(limit as usize).ok_or(UNSUPPORTED_LIMIT)?;
        books().context().map(|context| _ = context.limits.insert(limit as usize, value))
    }
    cuCtxGetCacheConfig(out: *mut c_int) {
        put(out, books().context()?.cache_preference)
    }
    cuCtxSetCacheConfig(preference: c_int) {
        books().context().map(|context| context.cache_preference = preference)
    }
    // These change only how fast a GPU is.
    cuCtxSetSharedMemConfig | cuCtxResetPersistingL2Cache() {
        books().usable()
    }
    cuCtxGetStreamPriorityRange(least: *mut c_int, greatest: *mut c_int) {
        put(least, 0).ok();
        put(greatest, stream::HIGHEST_PRIORITY).or(Ok(()))
    }

    cuDevicePrimaryCtxRetain(out: *mut Handle, device: c_int) {
        device::check(device)?;
        let mut books = books();
        books.primary.references += 1;
        put(out, books.activate_primary())
    }
    cuDevicePrimaryCtxRelease | cuDevicePrimaryCtxRelease_v2(device: c_int) {
        device::check(device)?;
        let mut books = books();
        books.primary.references = books.primary.references.checked_sub(1).ok_or(INVALID_CONTEXT)?;
        (books.primary.references == 0).then(|| books.reset_primary());
        Ok(())
    }
    cuDevicePrimaryCtxReset | cuDevicePrimaryCtxReset_v2(device: c_int) {
        device::check(device)?;
        let mut books = books();
        books.reset_primary();
        // Threads that have it current go on with a fresh one.
        (books.primary.references > 0).then(|| books.activate_primary());
        Ok(())
    }
    cuDevicePrimaryCtxGetState(device: c_int, flags: *mut u32, is_active: *mut c_int) {
        device::check(device)?;
        let primary = &books().primary;
        put(flags, primary.flags).and(put(is_active, (primary.references > 0).into()))
    }
    cuDevicePrimaryCtxSetFlags | cuDevicePrimaryCtxSetFlags_v2(device: c_int, flags: u32) {
        device::check(device).map(|()| books().primary.flags = flags)
    }
}
