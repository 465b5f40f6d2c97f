//! Checks launches against the preconditions in `warpvet.toml`.

use std::ops::Range;

use warpvet_guard::{self as guard, Source};
use warpvet_host::Fault;
use warpvet_ir::launch::{Argument, Buffer, Launch, Run, Values};
use warpvet_ir::spec::Origin;
use warpvet_ir::{Kernel, Kind, ParamKind, Space, Type};
use warpvet_journal::tables_of;
use warpvet_sim::{Options, Simulator};

use super::{Lane, Reason, Watch, analyse, aside, context};
use crate::cuda::call;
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
    /// For each of the kernel's scalars and pointers: which parameter it is in, and at what offset.
    places: Vec<(usize, u32)>,
    /// Whether a clause reads a buffer.
    reads_contents: bool,
}

/// `param_2_at_8` is 8 bytes into the third. Other names are those of whole parameters, in order.
fn place(name: &str, position: usize) -> (usize, u32) {
    let (whole, offset) = name.rsplit_once("_at_").unwrap_or((name, "0"));
    let index = whole.rsplit_once("param_").and_then(|(_, index)| index.parse().ok());
    (index.unwrap_or(position), offset.parse().unwrap_or(0))
}

impl Watch {
    pub(super) fn contract(
        &mut self,
        name: &str,
        lift: impl FnOnce() -> Result<Kernel, Reason>,
    ) -> Option<Contract> {
        let tables = || tables_of(&self.settings.contracts, name);
        let clauses = Vec::from_iter(tables().flat_map(|table| &table.requires));
        if clauses.is_empty() || !self.settings.enabled().contains(Kind::Precondition) {
            return None;
        }
        let names = tables().map(|table| &table.params).find(|names| !names.is_empty());
        let contract = analyse(|| {
            let mut kernel = lift()?;
            let mut places = Vec::new();
            for (position, param) in kernel.params.values_mut().enumerate() {
                let (index, offset) = place(&param.name, position);
                places.push((index, offset));
                if let Some(name) = names.and_then(|names| names.get(index)) {
                    let field = param.name.find("_at_").map_or("", |at| &param.name[at..]);
                    param.name = format!("{name}{field}");
                }
                if let ParamKind::Pointer { object, .. } = param.kind {
                    kernel.objects[object].name = param.name.clone();
                }
            }
            for clause in &clauses {
                let added = warpvet_contract::require(&mut kernel, clause, Origin::Contract);
                added.map_err(|error| error.message)?;
            }
            let reads = |clause: &&String| clause.contains('[') || clause.contains("distinct");
            let checker = Checker::new(kernel, |kernel| Simulator::new(kernel));
            Ok(Contract { checker, places, reads_contents: clauses.iter().any(reads) })
        });
        let help = if names.is_none() { " (PTX has no names: list them in `params`)" } else { "" };
        contract.map_err(|why| self.log.gap(Some(name), &format!("precondition: {why}{help}"))).ok()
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
        let fault = self.describe_launch(lane, contract, launch).and_then(|launch| {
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
    ) -> Result<Launch, Reason> {
        let kernel = contract.checker.borrow_owner();
        let mut launch = Launch { grid: real.grid, block: real.block, ..Launch::default() };
        for (param, &(index, offset)) in kernel.params.values().zip(&contract.places) {
            let at = layout.get(index).ok_or("its parameters are not understood")?.start + offset;
            let bytes = real.params.iter().skip(at as usize).take(param.kind.ty().bytes() as usize);
            let bits = bytes.rfold(0, |high, &byte| high << 8 | u64::from(byte));
            launch.args.push(match param.kind {
                ParamKind::Scalar(_) => Argument::Scalar(bits),
                ParamKind::Pointer { .. } if bits == 0 => Argument::Null,
                ParamKind::Pointer { object, .. } => {
                    let given = real.buffers.iter().find(|it| it.source == Source::Param(at));
                    let bytes = given.map_or(0, |given| given.object.end - bits);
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
        Ok(launch)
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
