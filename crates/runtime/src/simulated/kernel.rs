//! A kernel that is ready to be launched.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashMap;
use warpvet_host::Memory;
use warpvet_ir::device::Needs;
use warpvet_ir::{self as ir, Inst, Kind, Kinds, ObjectId, transform};
use warpvet_journal::Counter;
use warpvet_sim::Simulator;

use super::proofs::Proofs;
use super::{Call, ModuleId, Simulated};
use crate::contract;
use crate::sizes::Seen;
use crate::stack::Site;

self_cell::self_cell! {
    pub(super) struct Decoded {
        owner: ir::Kernel,
        #[covariant]
        dependent: Simulator,
    }
}

impl Decoded {
    fn with_checks(mut kernel: ir::Kernel, enabled: Kinds) -> Self {
        transform::select_checks(&mut kernel, enabled);
        Decoded::new(kernel, |kernel| Simulator::new(kernel))
    }
}

/// What tells one finding of a kernel from another: its kind, its two ends, and the launch's place.
pub(super) type FindingKey = (Kind, Option<Inst>, Option<Inst>, Site);

pub struct Kernel {
    checked: Decoded,
    /// For the launches that the user's flags leave out.
    unchecked: OnceCell<Decoded>,
    pub(super) needs: Needs,
    pub(super) seen: Option<RefCell<Seen>>,
    pub(super) is_selected: bool,
    pub(super) variables: Vec<(ObjectId, u64)>,
    pub(super) proofs: RefCell<Proofs>,
    pub(super) findings: RefCell<FxHashMap<FindingKey, Counter>>,
}

impl Kernel {
    pub fn ir(&self) -> &ir::Kernel {
        self.checked.borrow_owner()
    }

    pub(super) fn simulator(&self, is_checked: bool) -> &Simulator<'_> {
        let unchecked = || Decoded::with_checks(self.ir().clone(), Kinds::empty());
        if is_checked { &self.checked } else { self.unchecked.get_or_init(unchecked) }
            .borrow_dependent()
    }
}

impl Simulated {
    /// Takes a kernel as its front end gives it. This adds the contract from the settings, and
    /// drops the checks that are off or waived.
    pub fn load(&mut self, call: &mut Call, module: ModuleId, mut kernel: ir::Kernel) -> Kernel {
        let name = kernel.name.clone();
        if let Err(why) = contract::add(&mut kernel, &name, &self.settings) {
            call.log.gap(Some(&name), &format!("precondition: {why}"));
        }
        warpvet_sim::live::doubt_inputs(&mut kernel);
        transform::size_boxes(&mut kernel);
        let variable = |(id, object): (ObjectId, &ir::Object)| {
            let (name, kind) = ((module, object.symbol.as_deref()?), Memory::Device);
            Some((id, self.variable(call, name, (object.bytes.unwrap_or(0), kind), &[])?))
        };
        Kernel {
            variables: kernel.objects.iter().filter_map(variable).collect(),
            seen: Seen::new(&kernel, &self.settings, call.log).map(RefCell::new),
            needs: Needs::of(&kernel),
            is_selected: self.selection.has_kernel(&kernel.name),
            checked: Decoded::with_checks(kernel, self.settings.enabled()),
            unchecked: OnceCell::new(),
            proofs: RefCell::default(),
            findings: RefCell::default(),
        }
    }
}
