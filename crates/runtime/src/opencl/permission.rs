//! Holds what a kernel has touched against what its memory objects allow.

use std::ops::Range;

use opencl_sys::*;
use warpvet_host::Fault;
use warpvet_ir::Kind;
use warpvet_journal::Limit;
use warpvet_sim::live::{Footprint, Use};

use super::Platform;
use super::program::Code;
use crate::stack::Site;

/// A memory object that is an argument of a launch.
pub struct Passed {
    pub index: usize,
    pub addresses: Range<u64>,
    pub flags: cl_mem_flags,
    pub created: Site,
}

/// The bytes of `addresses` that a footprint surely touches some of.
fn touched(footprint: &Footprint, addresses: &Range<u64>) -> Option<Range<u64>> {
    let own = &footprint.addresses;
    let shared = own.start.max(addresses.start)..own.end.min(addresses.end);
    (!shared.is_empty() && (footprint.is_exact || shared == *own)).then_some(shared)
}

impl Passed {
    pub fn limit(&self) -> Option<Limit> {
        let limits = [(CL_MEM_READ_ONLY, Limit::ReadOnly), (CL_MEM_WRITE_ONLY, Limit::WriteOnly)];
        limits.into_iter().find(|(flag, _)| self.flags & flag != 0).map(|(_, limit)| limit)
    }

    fn forbids(&self, how: Use) -> Option<Limit> {
        self.limit()
            .filter(|&limit| how != if limit == Limit::ReadOnly { Use::Read } else { Use::Write })
    }

    fn describe(&self, code: &Code, bytes: Range<u64>) -> String {
        let offsets = bytes.start - self.addresses.start..bytes.end - self.addresses.start;
        format!("bytes {offsets:?} of `{}`", code.declared[self.index].name)
    }

    fn against_flags(&self, all: &[Passed], code: &Code, print: &Footprint) -> Option<String> {
        let ((verb, flag), bytes) =
            (self.forbids(print.how)?.words(), touched(print, &self.addresses)?);
        // Another argument may have the same bytes, with other flags.
        let mut allowing = all.iter().filter(|other| other.forbids(print.how).is_none());
        (!allowing
            .any(|other| other.addresses.start < bytes.end && bytes.start < other.addresses.end))
        .then(|| format!("the kernel {verb} {}, which is {flag}", self.describe(code, bytes)))
    }
}

impl Platform {
    /// For the launch that has just run.
    pub fn check_permissions(&mut self, code: &Code, all: &[Passed]) {
        let mut report = |kind, message, (site, note): (&Site, _)| {
            let fault = Fault::new(kind, &self.site, message).with(site, note);
            self.log.fault(Some(&code.ir.name), &fault);
        };
        let footprints = &self.device.footprints;
        for passed in all {
            if let Some(why) = footprints.iter().find_map(|it| passed.against_flags(all, code, it))
            {
                report(Kind::AddressSpace, why, (&passed.created, "created here"));
            }
            // A mapping of a box has gaps, which a kernel may use.
            for open in self.mapped.iter().filter(|open| open.own.is_linear()) {
                let Some(Range { start, end }) = open.own.addresses() else { continue };
                let mapped = start.max(passed.addresses.start)..end.min(passed.addresses.end);
                let mut at_odds = footprints.iter().filter(|it| open.writes || it.how != Use::Read);
                if let Some(bytes) = at_odds.find_map(|it| touched(it, &mapped)) {
                    let bytes = passed.describe(code, bytes);
                    let why = format!("the kernel uses {bytes} while the host has them mapped");
                    report(Kind::MissingSync, why, (&open.site, "mapped here"));
                }
            }
        }
    }
}
