//! Checks launches against the preconditions in `warpvet.toml`.

use std::cell::RefCell;
use std::ops::Range;

use warpvet_guard::{self as guard, Source};
use warpvet_host::Fault;
use warpvet_ir::launch::{Argument, Buffer, Launch, Run, Values};
use warpvet_ir::{Kernel, Kind, ParamKind, Slot, Space, Type};
use warpvet_sim::{Options, Simulator};

use super::{Lane, Reason, Watch, aside, context};
use crate::contract;
use crate::cuda::call;
use crate::process::analyse;
use crate::sizes::{Pointer, Seen};
use crate::stack::Site;

/// The most bytes of one buffer that are fetched for a clause about its contents.
const MAX_CONTENTS: u64 = 256 << 20;

self_cell::self_cell! {
    struct Checker {
        owner: Kernel,
        #[covariant]
        dependent: Simulator,
    }
}

pub struct Contract {
    checker: Checker,
    /// Whether a clause reads a buffer.
    reads_contents: bool,
    seen: Option<RefCell<Seen>>,
}

impl Watch {
    pub(super) fn contract(
        &mut self,
        name: &str,
        lift: impl FnOnce() -> Result<Kernel, Reason>,
    ) -> Option<Contract> {
        let clauses = contract::clauses(&self.settings, name);
        if clauses.is_empty() && self.settings.proofs_per_kernel.is_none() {
            return None;
        }
        let contract = analyse(|| {
            let mut kernel = lift()?;
            contract::add(&mut kernel, name, &self.settings)?;
            let reads = |clause: &&String| clause.contains('[') || clause.contains("distinct");
            warpvet_ir::transform::size_boxes(&mut kernel);
            let seen = Seen::new(&kernel, &self.settings, &mut self.log).map(RefCell::new);
            let checker = Checker::new(kernel, |kernel| Simulator::new(kernel));
            Ok(Contract { checker, reads_contents: clauses.iter().any(reads), seen })
        });
        contract.map_err(|why| self.log.gap(Some(name), &format!("precondition: {why}"))).ok()
    }

    pub(super) fn check_contract(
        &mut self,
        (lane, site): (Lane, Site),
        name: &str,
        contract: &Contract,
        launch: (&guard::Launch, &[Range<u32>]),
    ) {
        let options = Options {
            enabled: Kind::Precondition.into(),
            standing_assumptions: false,
            ..Options::default()
        };
        let fault = self.describe_launch(lane, contract, launch).and_then(|(launch, pointers)| {
            if let Some(seen) = &contract.seen {
                let kernel = contract.checker.borrow_owner();
                seen.borrow_mut().note(
                    (&mut self.log, site),
                    kernel,
                    &launch,
                    &pointers,
                    (&[], |_| true),
                );
            }
            let simulator = contract.checker.borrow_dependent();
            simulator.check_launch(&launch, &options).map_err(|why| why.to_string())
        });
        match fault {
            Ok(Some(fault)) => {
                self.log.fault(Some(name), &Fault::new(fault.kind, &site, fault.message))
            }
            Ok(None) => {}
            Err(why) => self.log.gap(Some(name), &format!("precondition: {why}")),
        }
    }

    fn describe_launch(
        &self,
        lane: Lane,
        contract: &Contract,
        (real, layout): (&guard::Launch, &[Range<u32>]),
    ) -> Result<(Launch, Vec<Pointer>), Reason> {
        let kernel = contract.checker.borrow_owner();
        let mut launch = Launch { grid: real.grid, block: real.block, ..Launch::default() };
        let mut pointers = Vec::new();
        for param in kernel.params.values() {
            let place =
                |slot: Slot| Some(layout.get(slot.argument as usize)?.start + slot.offset as u32);
            let at = param.slot.and_then(place).ok_or("its parameters are not understood")?;
            let bytes = real.params.iter().skip(at as usize).take(param.kind.ty().bytes() as usize);
            let bits = bytes.rfold(0, |high, &byte| high << 8 | u64::from(byte));
            launch.args.push(match param.kind {
                ParamKind::Scalar(_) => Argument::Scalar(bits),
                ParamKind::Pointer { .. } if bits == 0 => Argument::Null,
                ParamKind::Pointer { object, .. } => {
                    let given = real.buffers.iter().find(|it| it.source == Source::Param(at));
                    let bytes = given.map_or(0, |given| given.object.end - bits);
                    pointers.push((object, bits, given.map_or(bits..bits, |it| it.object.clone())));
                    let wanted = contract.reads_contents && bytes > 0;
                    let runs =
                        Vec::from_iter(wanted.then(|| self.fetch(lane, bits, bytes)).transpose()?);
                    launch.buffers.insert(object, Buffer { bytes, misalignment: bits % 256, runs });
                    Argument::Buffer
                }
            });
        }
        for (id, object) in &kernel.objects {
            if object.space == Space::Shared && object.bytes.is_none() {
                launch
                    .buffers
                    .insert(id, Buffer { bytes: real.dynamic_shared.into(), ..Buffer::default() });
            }
        }
        Ok((launch, pointers))
    }

    /// What the launch will find at `address`. This waits for its stream.
    fn fetch(&self, lane: Lane, address: u64, bytes: u64) -> Result<Run, Reason> {
        if bytes > MAX_CONTENTS {
            return Err("a clause reads contents, and a buffer is larger than 256 MiB".into());
        }
        let ty = if bytes.is_multiple_of(4) { Type::I32 } else { Type::I8 };
        let mut contents = vec![0u8; bytes as usize];
        let to = contents.as_mut_ptr() as u64;
        aside(self.api, || call!(self.api, cuMemcpyAsync(to, address, bytes, lane.stream)))
            .map_err(context::failed)?;
        context::settle(self.api, lane.stream)?;
        let number =
            |bytes: &[u8]| bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte));
        let values = contents.chunks(ty.bytes() as usize).map(number).collect();
        Ok(Run { offset: 0, ty, values: Values::List(values) })
    }
}
