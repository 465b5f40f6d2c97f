//! SYCL programs, which reach the platform through DPC++'s OpenCL back end.
//!
//! That runtime asks about events for its own ends, and keeps buffers and host tasks to itself. In
//! a program that `run` has built, `sycl_hooks.cpp` tells us of those through the functions here
//! and in `host_task`.

use std::cell::RefCell;
use std::ffi::c_char;

use opencl_sys::*;
use warpvet_front_llvm::Unit;
use warpvet_host::Fault;
use warpvet_ir::Kind;
use warpvet_ir::finding::Position;
use warpvet_journal::{Entry, LIFTED_SYCL};

use super::context::Context;
use super::event::Event;
use super::host_task::Tasks;
use super::objects::Handle;
use super::passing::{c_bytes, slice};
use super::program::Program;
use super::{Platform, Result, entry, require};

/// An event seems to be running until the program has waited for it, or it is polled this often.
/// Otherwise the runtime's own polls would count as the program's waits.
const POLLS_TO_COMPLETE: u32 = 32;

pub struct State {
    pub is_in_use: bool,
    pub tasks: Tasks,
}

impl State {
    pub fn new() -> Self {
        let runtime = crate::loader::symbol(libc::RTLD_DEFAULT, c"__sycl_register_lib");
        State { is_in_use: !runtime.is_null(), tasks: Tasks::default() }
    }
}

thread_local! {
    /// The buffers whose contents the submission under way gives up with `no_init`, by address.
    static DISCARDED: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

/// Whether a launch that is given the buffer at `address` is to find it unwritten.
pub fn take_discarded(address: u64) -> bool {
    let take =
        |all: &RefCell<Vec<u64>>| all.borrow_mut().extract_if(.., |it| *it == address).count();
    DISCARDED.try_with(take).is_ok_and(|count| count > 0)
}

impl Platform {
    /// Whether a poll of the event is to be told that its command is still running.
    pub fn keeps_running(&mut self, handle: Handle) -> bool {
        let Some(event) = self.objects.find::<Event>(handle).filter(|_| self.sycl.is_in_use) else {
            return false;
        };
        event.polls = event.polls.saturating_add(1);
        event.status == CL_COMPLETE
            && event.polls < POLLS_TO_COMPLETE
            && !self.host.order.has_waited_for(&event.clock)
    }

    /// The kernels that `run` has lifted and put in the image, or else those of its SPIR-V.
    fn units_in(&mut self, image: &[u8]) -> Result<Vec<Unit>> {
        let units = match image.strip_prefix(LIFTED_SYCL) {
            Some(lifted) => postcard::from_bytes(lifted).map_err(|_| {
                "the program and its library are from different builds of warpvet".to_owned()
            }),
            None => self.translate(image),
        };
        units.map_err(|why| {
            self.log
                .gap(None, &format!("a program in SPIR-V, which warpvet could not read: {why}"));
            CL_INVALID_VALUE
        })
    }
}

functions! {
    clCreateProgramWithIL(cl; context: Handle, first: *const u8, length: usize) -> Handle {
        cl.check::<Context>(context)?;
        require(!first.is_null() && length > 0, CL_INVALID_VALUE)?;
        let units = cl.units_in(slice(first, length))?;
        for kernel in units.iter().flat_map(|unit| &unit.kernels) {
            let position = Position::of(&kernel.sources, kernel.loc);
            cl.log.append(&Entry::Definition { kernel: kernel.name.clone(), position });
        }
        let program = Program::lifted(cl.install(units));
        Ok(cl.create(program, &[context]))
    }
}

#[unsafe(no_mangle)]
extern "C" fn warpvet_sycl_own(first: u64, bytes: u64) {
    tell(|cl| cl.host.own(&cl.site, first..first.saturating_add(bytes)));
}

#[unsafe(no_mangle)]
extern "C" fn warpvet_sycl_release(first: u64) {
    tell(|cl| cl.host.release(first));
}

#[unsafe(no_mangle)]
extern "C" fn warpvet_sycl_view(first: u64, is_open: bool) {
    tell(|cl| cl.host.view(first, is_open));
}

#[unsafe(no_mangle)]
extern "C" fn warpvet_sycl_refresh(first: u64) {
    tell(|cl| cl.host.refresh(first));
}

/// Null ends the submission. A launch that the runtime has put off keeps the contents.
#[unsafe(no_mangle)]
extern "C" fn warpvet_sycl_discard(first: u64) {
    let note = |all: &RefCell<Vec<u64>>| match first {
        0 => all.borrow_mut().clear(),
        _ => all.borrow_mut().push(first),
    };
    DISCARDED.try_with(note).ok();
}

/// SYCL's headers have refused a launch.
#[unsafe(no_mangle)]
extern "C" fn warpvet_sycl_refuse(why: *const c_char) {
    let why = String::from_utf8_lossy(c_bytes(why).unwrap_or_default());
    let message = format!("SYCL refuses the launch: {why}");
    tell(|cl| cl.log.fault(None, &Fault::new(Kind::InvalidLaunch, &cl.site, message.clone())));
}

pub fn tell(mut note: impl FnMut(&mut Platform)) {
    entry::call("a hook of SYCL's", &mut |cl| {
        note(cl);
        Ok(())
    });
}
