//! One launch, from its arguments to its findings and footprints.

use std::ops::Range;

use warpvet_host::{Access, Coverage, Effect, Memory, Queue};
use warpvet_ir::finding::Finding;
use warpvet_ir::launch::{self as described, Buffer};
use warpvet_ir::{Initial, Kind, Kinds, ObjectId, Op, ParamKind, Slot, Space, Type};
use warpvet_journal::{Entry, Limit, Outcome};
use warpvet_sim::live::{Footprint, Pointer, Start, Use};
use warpvet_sim::{Fault, Options};

use super::proofs::PATIENCE;
use super::{Call, Kernel, Simulated};
use crate::host_access::blanks::{self, Cause};
use crate::host_access::heap;

/// The most pieces of a ragged footprint that the host model is given, before one for all the rest.
/// They take it longer than the launch, and matter only if other work may touch the same bytes.
const FEW_PIECES: usize = 64;
const MANY_PIECES: usize = 1 << 18;

pub struct Launch<'a> {
    /// In blocks, or work-groups.
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// The bytes of the shared arrays whose size neither the kernel nor an argument gives.
    pub dynamic_shared: u64,
    /// By [`Slot::argument`].
    pub arguments: &'a [Argument<'a>],
    /// By argument too, for the proofs of `--prove`.
    pub limits: &'a [(usize, Limit)],
}

#[derive(Clone, Debug)]
pub enum Argument<'a> {
    /// As the host passes it. A pointer among the bytes may go anywhere in its allocation.
    Bytes(&'a [u8]),
    /// A pointer to the first of these addresses, which may not leave them: a sub-buffer.
    Buffer(Range<u64>),
    /// A pointer to this many bytes of shared memory.
    Shared(u64),
}

/// Why a launch gives the program an error. The journal has been told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The device refuses its shape or its sizes. Nothing has run.
    Invalid(String),
    /// A thread failed an assertion.
    Aborted,
    Trapped,
    /// It would never have ended.
    Deadlocked,
    /// The simulator cannot run all of it.
    Unsupported(String),
}

/// A launch in the simulator's terms.
struct Bound {
    launch: described::Launch,
    pointers: Vec<Pointer>,
    limits: Vec<(ObjectId, Limit)>,
}

impl Argument<'_> {
    /// The number of type `ty` that lies `offset` bytes into it.
    fn bits(&self, offset: u64, ty: Type) -> Option<u64> {
        match self {
            Argument::Bytes(bytes) => {
                let field = bytes.get(offset as usize..)?.get(..ty.bytes() as usize)?;
                let bits = field.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte));
                Some(if ty == Type::Bool { (bits != 0).into() } else { bits })
            }
            Argument::Buffer(addresses) => Some(addresses.start),
            Argument::Shared(_) => None,
        }
    }

    fn pointer(&self, object: ObjectId, offset: u64) -> Option<Pointer> {
        let bounds = if let Argument::Buffer(bounds) = self { Some(bounds.clone()) } else { None };
        Some(Pointer { object, address: self.bits(offset, Type::Ptr)?, bounds })
    }
}

impl Launch<'_> {
    fn bind(&self, kernel: &Kernel) -> Result<Bound, String> {
        let ir = kernel.ir();
        let mut launch =
            described::Launch { grid: self.grid, block: self.block, ..Default::default() };
        let variable = |&(object, address)| Pointer { object, address, bounds: None };
        let mut pointers: Vec<Pointer> = kernel.variables.iter().map(variable).collect();
        let mut limits = Vec::new();
        let sized = |bytes| Buffer { bytes, ..Buffer::default() };
        for param in ir.params.values() {
            let unfit = || format!("its argument for `{}` is missing or does not fit", param.name);
            let Slot { argument: index, offset } = param.slot.ok_or_else(unfit)?;
            let argument = self.arguments.get(index as usize).ok_or_else(unfit)?;
            launch.args.push(match (param.kind, argument) {
                (ParamKind::Scalar(scalar), _) => {
                    described::Argument::Scalar(argument.bits(offset, scalar.ty).ok_or_else(unfit)?)
                }
                (ParamKind::Pointer { object, .. }, _)
                    if ir.objects[object].space == Space::Shared =>
                {
                    let &Argument::Shared(bytes) = argument else { return Err(unfit()) };
                    launch.buffers.insert(object, sized(bytes));
                    described::Argument::Buffer
                }
                (ParamKind::Pointer { object, .. }, _) => {
                    let pointer = argument.pointer(object, offset).ok_or_else(unfit)?;
                    let is_null = pointer.address == 0;
                    pointers.push(pointer);
                    let limit = self.limits.iter().find(|limit| limit.0 == index as usize);
                    limits.extend(limit.map(|limit| (object, limit.1)));
                    if is_null { described::Argument::Null } else { described::Argument::Buffer }
                }
            });
        }
        for (id, object) in &ir.objects {
            if object.space == Space::Shared && object.bytes.is_none() {
                launch.buffers.entry(id).or_insert_with(|| sized(self.dynamic_shared));
            } else if object.initial == Initial::Input
                && object.holder.is_none()
                && pointers.iter().all(|pointer| pointer.object != id)
            {
                return Err(format!("`{}` has no memory", object.name));
            }
        }
        Ok(Bound { launch, pointers, limits })
    }

    fn shared_bytes(&self) -> u64 {
        self.arguments.iter().fold(self.dynamic_shared, |sum, argument| match argument {
            Argument::Shared(bytes) => sum.saturating_add(*bytes),
            _ => sum,
        })
    }
}

impl Simulated {
    /// Runs a launch to its end, as the next work in `queue`. A fault such as a race or an overrun
    /// is a finding, and no failure: the access is skipped, and the threads go on.
    pub fn launch(
        &mut self,
        call: &mut Call,
        queue: Queue,
        kernel: &Kernel,
        launch: &Launch,
    ) -> Result<(), Failure> {
        let name = kernel.ir().name.as_str();
        let is_checked = kernel.is_selected && self.selection.takes_launch();
        self.footprints.clear();

        let (grid, block, shared) = (launch.grid, launch.block, launch.shared_bytes());
        if let Err(why) = self.profile.check_needs(&kernel.needs, grid, block, shared) {
            if is_checked {
                let fault = warpvet_host::Fault::new(Kind::InvalidLaunch, &call.site, why.clone());
                call.log.fault(Some(name), &fault);
            }
            return Err(Failure::Invalid(why));
        }
        let ran = launch.bind(kernel).map_err(Failure::Unsupported);
        let ran = ran.and_then(|bound| self.run(call, queue, kernel, &bound, is_checked));
        let outcome = match &ran {
            Err(Failure::Unsupported(why)) => Outcome::Unchecked(why.clone()),
            _ if is_checked => Outcome::Checked,
            _ => Outcome::Skipped,
        };
        call.log.launches(name, outcome).add_one();
        ran
    }

    fn run(
        &mut self,
        call: &mut Call,
        queue: Queue,
        kernel: &Kernel,
        Bound { launch, pointers, limits }: &Bound,
        is_checked: bool,
    ) -> Result<(), Failure> {
        let name = kernel.ir().name.as_str();
        let enabled = if is_checked { self.settings.enabled() } else { Kinds::empty() };
        if let Some(seen) = kernel.seen.as_ref().filter(|_| is_checked) {
            let bound = |&Pointer { object, address, ref bounds }: &Pointer| {
                let own = call.host.allocation(address).filter(|found| found.1);
                let bounds = bounds.clone().or(own.map(|found| found.0.addresses()));
                (object, address, bounds.unwrap_or(address..address))
            };
            let pointers = Vec::from_iter(pointers.iter().map(bound));
            let is_written = |addresses| self.regions.is_written(addresses);
            seen.borrow_mut().note(
                (call.log, call.site),
                kernel.ir(),
                launch,
                &pointers,
                (limits, is_written),
            );
        }
        let is_on_device = |pointer: &Pointer| {
            call.host.allocation(pointer.address).is_none_or(|it| it.0.memory == Memory::Device)
        };
        let is_alone = call.host.order.queue_count() <= 2 && pointers.iter().all(is_on_device);
        let mut options = Options {
            device: self.profile,
            enabled,
            workers: self.workers,
            patience: enabled.contains(Kind::DataRace).then_some(PATIENCE),
            max_pieces: if is_alone { FEW_PIECES } else { MANY_PIECES },
            ..Options::of_programs()
        };
        let simulator = kernel.simulator(is_checked);
        let mut ran = simulator.run_live(launch, pointers, &mut self.regions, &options);
        if ran.is_undone {
            let mut proofs = kernel.proofs.borrow_mut();
            let lighter = proofs.lighter(kernel.ir(), (launch, pointers), &self.regions, ran.steps);
            let simulator = lighter.as_ref().map_or(simulator, |it| it.borrow_dependent());
            options.patience = None;
            ran = simulator.run_live(launch, pointers, &mut self.regions, &options);
        }
        print(&ran.printed);
        call.log.has_kernel_fault |= !ran.faults.is_empty();
        ran.faults.iter().for_each(|fault| log_fault(call, kernel, fault, enabled));
        ran.gaps.iter().for_each(|gap| call.log.gap(Some(name), gap));
        call.host.launch(&call.site, queue, &Vec::from_iter(ran.footprints.iter().map(access)));
        match is_checked {
            true => call.log_faults(Some(name)),
            false => drop(call.host.take_faults()),
        }
        ran.excused.iter().for_each(|&address| call.host.assume_written(address));
        self.follow_into_host_memory(call, name, &ran.footprints);
        self.footprints.extend(ran.footprints.into_iter().filter(|_| is_checked));
        match ran.interrupted {
            _ if ran.is_deadlocked => Err(Failure::Deadlocked),
            Some(error) => Err(Failure::Unsupported(error.to_string())),
            None => ran.aborted_by.map_or(Ok(()), |inst| {
                let is_trap =
                    kernel.ir().insts[inst].op == Op::Assert(warpvet_front_ptx::TRAP.into());
                Err(if is_trap { Failure::Trapped } else { Failure::Aborted })
            }),
        }
    }

    /// Notes a launch's part in memory whose life and contents the host sees to.
    fn follow_into_host_memory(&self, call: &mut Call, kernel: &str, footprints: &[Footprint]) {
        if !heap::is_watched() {
            return;
        }
        let is_alike = |a: &Footprint, b: &Footprint| {
            a.how == b.how
                && self
                    .regions
                    .around(a.addresses.start)
                    .is_some_and(|it| it.contains(&b.addresses.start))
        };
        for pieces in footprints.chunk_by(is_alike) {
            let Footprint { ref addresses, how, .. } = pieces[0];
            let at = addresses.start;
            match self.regions.start_of(at).zip(self.regions.around(at)) {
                Some((Start::Blank, all)) if how != Use::Read => {
                    // Between several pieces there may be padding.
                    let cause =
                        if pieces.len() == 1 { Cause::Launch(call.site) } else { Cause::Harmless };
                    blanks::note(all, cause);
                }
                Some((Start::Written | Start::Unwritten, _)) => {
                    let fault = heap::check(&call.site, "the kernel uses", at, at..at + 1);
                    fault.inspect(|fault| call.log.fault(Some(kernel), fault));
                }
                _ => {}
            }
        }
    }
}

/// Goes through C's `stdout`, to stay in order with what the host prints.
fn print(text: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    if !text.is_empty() {
        // SAFETY: the stream is libc's own.
        unsafe {
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
            libc::fflush(stdout);
        }
    }
}

fn access(footprint: &Footprint) -> Access {
    let effect = match footprint.how {
        Use::Read => Effect::Read,
        Use::Write => Effect::Write,
        Use::Atomic => Effect::Atomic,
    };
    let Range { start, end } = footprint.addresses;
    let coverage = if footprint.is_exact { Coverage::All } else { Coverage::Some };
    Access { coverage, ..Access::all(start, end - start, effect) }
}

fn log_fault(call: &mut Call, kernel: &Kernel, fault: &Fault, enabled: Kinds) {
    // Only the host knows what a pointer is that lies in none of the device's memory.
    let life = fault.stray.and_then(|address| call.host.life(address));
    let (kind, calls) = match (fault.stray, life) {
        (_, Some((&made, Some(&freed)))) => {
            (Kind::UseAfterFree, vec![(made, "allocated here"), (freed, "freed here")])
        }
        (Some(_), _) => (Kind::AddressSpace, Vec::new()),
        (None, _) => (fault.kind, Vec::new()),
    };
    if !enabled.contains(kind) {
        return;
    }
    let mut findings = kernel.findings.borrow_mut();
    let counter = findings.entry((kind, fault.inst, fault.other, call.site)).or_insert_with(|| {
        let mut finding = fault.finding(kernel.ir());
        if kind != fault.kind {
            let why = if calls.is_empty() { "is not device memory" } else { "has been freed" };
            let message = format!("{}: it {why}", finding.message);
            finding = Finding { kind, message, help: None, ..finding };
        }
        call.log.counted(|count| Entry::Finding {
            finding: Box::new(finding),
            kernel: kernel.ir().name.clone(),
            thread: fault.threads.first().map(|thread| (thread.block, thread.thread)),
            calls: calls.iter().map(|&(site, note)| (site.frames(), note.into())).collect(),
            stack: call.site.frames(),
            count,
        })
    });
    counter.add(fault.count);
}
