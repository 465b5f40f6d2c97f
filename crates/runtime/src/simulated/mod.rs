//! The simulated device, which the entry points of every API share.
//!
//! Its memory lies at real addresses of the process, and its work is done by the time that a call
//! returns. Each call also tells the caller's [`Host`] what happened, and sends the faults to the
//! caller's [`Log`]. Queues, events and waits are the caller's own business, through
//! [`Host::order`].
//!
//! | file | job |
//! |---|---|
//! | `memory` | allocations, module variables, copies and fills |
//! | `kernel` | a loaded kernel |
//! | `launch` | one launch, from its arguments to its findings and footprints |
//! | `proofs` | the checks that a long launch can do without |

mod kernel;
mod launch;
mod memory;
mod proofs;

use rustc_hash::FxHashMap;
use warpvet_host::{Host, Span};
use warpvet_ir::Kind;
use warpvet_ir::device::Device;
use warpvet_journal::Settings;
use warpvet_sim::live::Regions;

pub use self::kernel::Kernel;
pub use self::launch::{Argument, Failure, Launch};
use crate::host_access::heap;
use crate::log::Log;
use crate::selection::Selection;
use crate::stack::Site;

/// One call of the program's.
pub struct Call<'a> {
    pub host: &'a mut Host<Site>,
    pub log: &'a mut Log,
    pub site: Site,
}

impl Call<'_> {
    /// False if a span leaves a block of the program's heap. That is logged, with a message that
    /// `deed` starts. So is the use of a block that was freed, whose bytes are still there.
    pub fn fits_heap(&mut self, span: &Span, deed: &str) -> bool {
        let fault =
            span.addresses().and_then(|all| heap::check(&self.site, deed, span.pointer, all));
        fault
            .inspect(|fault| self.log.fault(None, fault))
            .is_none_or(|it| it.kind != Kind::OutOfBounds)
    }

    /// Logs what the host model has found.
    fn log_faults(&mut self, kernel: Option<&str>) {
        self.host.take_faults().iter().for_each(|fault| self.log.fault(kernel, fault));
    }
}

/// Any number that tells one module from the others. Its kernels share its variables.
pub type ModuleId = u64;

pub struct Simulated {
    pub profile: &'static Device,
    /// What the last launch touched, if it was checked.
    pub footprints: Vec<warpvet_sim::live::Footprint>,
    settings: Settings,
    selection: Selection,
    workers: usize,
    regions: Regions,
    mappings: memory::Mappings,
    variables: FxHashMap<(ModuleId, String), u64>,
}

impl Simulated {
    pub fn new(settings: &Settings, profile: &'static Device) -> Result<Self, regex::Error> {
        Ok(Simulated {
            profile,
            selection: Selection::new(settings)?,
            settings: settings.clone(),

            workers: std::thread::available_parallelism().map_or(1, usize::from),
            footprints: Vec::new(),
            regions: Regions::default(),
            mappings: memory::Mappings::default(),
            variables: FxHashMap::default(),
        })
    }
}
