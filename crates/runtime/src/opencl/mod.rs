//! An OpenCL 3.0 platform whose one device is the simulator.
//!
//! Each entry point runs under one lock, on the process's one [`Platform`]. A command runs in the
//! call that enqueues it, unless it waits for a user event. The host model is told its true order,
//! so a `missing-sync` does not depend on that.
//!
//! | file | job |
//! |---|---|
//! | `entry` | the lock, blocking and callbacks |
//! | `dispatch` | finding functions by name or through an ICD loader, and those that are refused |
//! | `objects` | handles and their reference counts |
//! | `device`, `context` | what the platform says of itself |
//! | `queue`, `command`, `event` | commands and their order |
//! | `buffer`, `image`, `svm`, `usm`, `lent` | memory |
//! | `transfer`, `mapping` | commands that move it |
//! | `program`, `compiler`, `kernel`, `launch`, `permission` | code |
//! | `sycl`, `host_task` | what DPC++'s runtime needs besides |

#![allow(non_snake_case)]

/// Defines entry points, and lists them in `FUNCTIONS`. A body has the platform under the name
/// before the semicolon, and gives a [`Result`]. A function with a result takes a last parameter
/// for its status. After `extension:`, they have no place in an ICD loader's table.
macro_rules! functions {
    (extension: $($name:ident($cl:ident; $($params:tt)*) $(-> $made:ty)? $body:block)*) => {
        $(functions!(@one $name($cl; $($params)*) $(-> $made)? $body);)*
        pub const FUNCTIONS: &[super::dispatch::Function] =
            &[$(super::dispatch::Function::new(stringify!($name), $name as *mut _, None),)*];
    };
    (@one $name:ident($cl:ident; $($arg:ident: $ty:ty),*) $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($arg: $ty),*) -> cl_int {
            super::entry::call(stringify!($name), &mut |$cl| $body)
        }
    };
    (@one $name:ident($cl:ident; $($arg:ident: $ty:ty),*) -> $made:ty $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($arg: $ty,)* status: *mut cl_int) -> $made {
            super::entry::make(stringify!($name), status, |$cl| $body)
        }
    };
    ($($name:ident($cl:ident; $($params:tt)*) $(-> $made:ty)? $body:block)*) => {
        $(functions!(@one $name($cl; $($params)*) $(-> $made)? $body);)*
        pub const FUNCTIONS: &[super::dispatch::Function] = &[$(dispatched!($name),)*];
    };
}

macro_rules! dispatched {
    ($name:ident) => {
        super::dispatch::Function::new(
            stringify!($name),
            $name as *mut _,
            Some(std::mem::offset_of!(opencl_sys::cl_icd::cl_icd_dispatch, $name)),
        )
    };
}

mod buffer;
mod command;
mod compiler;
mod context;
mod device;
mod dispatch;
mod entry;
mod event;
mod format;
mod host_task;
mod image;
mod kernel;
mod launch;
mod lent;
mod mapping;
mod objects;
mod passing;
mod permission;
mod program;
mod queue;
mod sampler;
mod svm;
mod sycl;
mod transfer;
mod usm;

use std::time::Instant;

use opencl_sys::{CL_INVALID_OPERATION, cl_int};
use warpvet_host::{self as host, Fault, Host, QueueKind};
use warpvet_ir::Kind;
use warpvet_journal::Settings;

pub use self::dispatch::function;
use self::objects::Handle;
use crate::log::Log;
use crate::simulated::{Call, Simulated};
use crate::stack::Site;

/// An error is the status that the program gets.
type Result<T = ()> = std::result::Result<T, cl_int>;

/// A call of the program's code, which is made once the lock is released.
type Callback = Box<dyn FnOnce()>;

struct Platform {
    settings: Settings,
    host: Host<Site>,
    log: Log,
    device: Simulated,
    /// The call that is being served, or the one that enqueued the command that is running.
    site: Site,
    objects: objects::Objects,
    /// The commands that wait for a user event, from the oldest.
    deferred: Vec<command::Deferred>,
    /// What the present call waits for before it returns.
    awaited: Vec<Handle>,
    /// How many threads are blocked in a call.
    sleepers: usize,
    callbacks: Vec<Callback>,
    lent: lent::Lent,
    /// The mappings that commands have opened and not yet closed.
    mapped: Vec<mapping::Mapping>,
    /// For work that a call does and waits for, with no queue of the program's.
    own_queue: host::Queue,
    modules: u64,
    sycl: sycl::State,
    start: Instant,
}

// SAFETY: OpenCL's pointers and callbacks are valid on every thread, and no `Rc` leaves the lock.
unsafe impl Send for Platform {}

impl Platform {
    fn new(settings: Settings) -> std::result::Result<Platform, Box<dyn std::error::Error>> {
        let mut host = Host::default();
        Ok(Platform {
            own_queue: host.order.create_queue(0, QueueKind::NonBlocking),
            host,
            log: Log::create(&settings)?,
            device: Simulated::new(&settings, device::profile(&settings))?,
            settings,
            site: Site::unknown(),
            objects: Default::default(),
            deferred: Vec::new(),
            awaited: Vec::new(),
            sleepers: 0,
            callbacks: Vec::new(),
            mapped: Vec::new(),
            lent: Default::default(),
            modules: 0,
            sycl: sycl::State::new(),
            start: Instant::now(),
        })
    }

    fn simulate<T>(&mut self, work: impl FnOnce(&mut Simulated, &mut Call) -> T) -> T {
        let Platform { device, host, log, site, .. } = self;
        work(device, &mut Call { host, log, site: *site })
    }

    fn log_faults(&mut self) {
        self.host.take_faults().iter().for_each(|fault| self.log.fault(None, fault));
    }

    /// Reports a fault of the present call, which returns `status`.
    fn fail<T>(&mut self, kind: Kind, message: String, status: cl_int) -> Result<T> {
        self.log.fault(None, &Fault::new(kind, &self.site, message));
        Err(status)
    }

    /// Refuses something that OpenCL allows and this platform lacks, so that the run is partial.
    fn unsupported<T>(&mut self, what: &str) -> Result<T> {
        self.log.gap(None, &format!("{what}, which is not supported, and returned an error"));
        Err(CL_INVALID_OPERATION)
    }

    fn nanoseconds(&self) -> u64 {
        self.start.elapsed().as_nanos() as u64
    }

    /// The process is ending.
    fn finish(&mut self) {
        self.report_leaks();
        self.host.finish();
        self.log_faults();
    }
}

fn require(condition: bool, status: cl_int) -> Result {
    if condition { Ok(()) } else { Err(status) }
}
