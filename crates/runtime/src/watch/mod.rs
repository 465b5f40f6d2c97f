//! All that is known about the process's use of CUDA.

mod catalog;
mod context;
mod contract;
mod graph;
mod kernel;
mod launch;
mod memory;
mod pointers;
mod replay;
mod scan;
mod simulation;
mod streams;
mod written;

use std::cell::RefCell;
use std::rc::Rc;

pub use catalog::Owner;
pub use graph::Change;
pub use launch::Request;
use rustc_hash::FxHashMap;
pub use streams::Lane;
use warpvet_host::Host;
use warpvet_journal::{Entry, Settings};

use crate::cuda::{Api, Handle, call};
use crate::log::Log;
use crate::selection::Selection;
use crate::stack::Site;

/// Why a launch runs untouched, as a phrase that follows "not checked: ".
pub type Reason = String;

pub struct Watch {
    pub api: &'static Api,
    pub log: Log,
    pub host: Host<Site>,
    pub written: written::Written,
    pub catalog: catalog::Catalog,
    pub settings: Settings,
    /// None on a GPU.
    simulation: Option<simulation::Simulation>,
    selection: Selection,
    /// To be run at exit.
    finish: extern "C" fn(),
    contexts: FxHashMap<Handle, context::Context>,
    streams: streams::Streams,
    heap: memory::Heap,
    tensors: pointers::Tensors,
    /// By context and function.
    kernels: FxHashMap<(Handle, Handle), Rc<RefCell<kernel::Kernel>>>,
    graphs: FxHashMap<Handle, graph::Graph>,
    captured: FxHashMap<replay::LaunchKey, replay::Captured>,
}

// SAFETY: handles are valid on every thread, and no `Rc` is shared with anything outside.
unsafe impl Send for Watch {}

impl Watch {
    pub fn new(
        api: &'static Api,
        settings: Settings,
        finish: extern "C" fn(),
    ) -> Result<Watch, Box<dyn std::error::Error>> {
        let mut log = Log::create(&settings)?;
        log.writer.append(&Entry::UsesCuda)?;
        Ok(Watch {
            api,
            log,
            host: Host::default(),
            written: written::Written::new(api),
            catalog: catalog::Catalog::default(),
            selection: Selection::new(&settings)?,
            simulation: settings
                .simulates_cuda
                .then(|| simulation::Simulation::new(&settings))
                .transpose()?,
            settings,

            finish,
            contexts: Default::default(),
            streams: Default::default(),
            heap: Default::default(),
            tensors: Default::default(),
            kernels: Default::default(),
            graphs: Default::default(),
            captured: Default::default(),
        })
    }

    /// Runs `work`, and logs the faults that it shows.
    pub fn step<T>(&mut self, work: impl FnOnce(&mut Watch) -> T) -> T {
        let result = work(self);
        self.log_faults(None);
        result
    }

    fn log_faults(&mut self, kernel: Option<&str>) {
        for fault in self.host.take_faults() {
            self.log.fault(kernel, &fault);
        }
    }
}

/// Lets our own calls through while a stream captures. Otherwise they would end the capture.
fn aside<T>(api: &Api, work: impl FnOnce() -> T) -> T {
    const RELAXED: i32 = 2;
    let mut mode = RELAXED;
    call!(api, cuThreadExchangeStreamCaptureMode(&mut mode)).ok();
    let result = work();
    call!(api, cuThreadExchangeStreamCaptureMode(&mut mode)).ok();
    result
}
