//! Guards a memory access: its bounds and alignment, and then its shadows.

use warpvet_ir::{Kind, Space};

use super::Splicer;
use super::text::under;
use crate::plan::Touch;
use crate::proof::Region;
use crate::ptx::{Arg, Reg, Step};
use crate::report::Event;
use crate::variant::{PointerWord, Word};

pub(super) const LOOKUP: &str = include_str!("lookup.ptx");

/// Where an access lands in one of the regions that it may.
pub struct Landing {
    pub region: Region,
    pub offset: Reg,
    /// Whether it happens there, with all its bytes.
    pub is_whole: Reg,
}

/// What the guards of one address have worked out.
struct Verdict {
    address: Reg,
    /// Whether it would fault, if it has a guard against that.
    is_fault: Option<Reg>,
    landings: Vec<Landing>,
}

impl Splicer<'_> {
    pub(super) fn access(&mut self, index: usize) {
        let (plan, step) = (self.plan, &self.plan.body.steps[index]);
        let touches = &plan.touches[index];
        if !touches.iter().any(|touch| plan.has_guard(touch)) {
            self.pass_poison(step);
            return self.around_matrix_access(step, |this| emit!(this.out, "{step}"));
        }
        let verdicts: Vec<Verdict> = touches.iter().map(|touch| self.locate(touch)).collect();
        let faults = verdicts.iter().filter_map(|verdict| verdict.is_fault).collect();
        let is_fault = self.out.fold("or.pred", faults);
        let source = step.is(&["cp"]).then(|| self.out.resize(verdicts[0].address, 32));
        let mut marks = Vec::new();
        self.around_matrix_access(step, |this| {
            for (touch, verdict) in touches.iter().zip(&verdicts) {
                for landing in verdict.landings.iter().filter(|it| plan.is_raced(touch, it.region))
                {
                    this.check_race(touch, landing, source);
                }
                this.follow_writes(touch, &verdict.landings, &mut marks);
            }
            this.unless_faulty(step, &touches[0], verdicts[0].address, is_fault);
        });
    }

    /// Writes the step so that it does nothing, and gives zeros, if it would fault.
    fn unless_faulty(&mut self, step: &Step, touch: &Touch, address: Reg, is_fault: Option<Reg>) {
        let Some(is_fault) = is_fault else { return emit!(self.out, "{step}") };
        let mut guarded = step.clone();
        if touch.access.lanes.is_some() {
            // Every lane must take part, so one that would fault takes the first row instead.
            if let Some(&region) = touch.regions.first() {
                let start = self.start_of(region, touch.access.space, address.bits);
                let row = op!(
                    self.out,
                    address.bits,
                    format!("selp.b{}", address.bits),
                    start,
                    address,
                    is_fault
                );
                guarded.args[touch.access.operand] = Arg::Address(vec![Arg::Reg(row)]);
            }
            return emit!(self.out, "{guarded}");
        }
        let is_fine = op!(self.out, 1, "not.pred", is_fault);
        guarded.guard = Some(Arg::Reg(self.out.and(step.guard.as_ref(), is_fine)));
        let (results, sources) = (step.results(), step.sources());
        // Zeros that come first spare the assembler from keeping the old values.
        let come_first = step.guard.is_none() && !results.iter().any(|it| sources.contains(it));
        if !come_first {
            emit!(self.out, "{guarded}");
        }
        for result in results.iter().filter(|result| matches!(result.bits, 16..=64)) {
            let condition = under((!come_first).then_some(&Arg::Reg(is_fault)));
            emit!(self.out, "{condition}mov.b{} {result}, 0;", result.bits);
        }
        if come_first {
            emit!(self.out, "{guarded}");
        }
    }

    /// A region's first byte, as an access to `space` names it.
    fn start_of(&mut self, region: Region, space: Option<Space>, bits: u8) -> Reg {
        match (region, space) {
            (Region::Buffer(index), _) => self.out.word(Word::Pointer(index, PointerWord::Start)),
            (Region::Variable(index), Some(_)) => {
                op!(self.out, bits, format!("mov.u{bits}"), Arg::Variable(index))
            }
            (Region::Variable(index), None) => {
                let space = match self.plan.space(region) {
                    Space::Global => "global",
                    Space::Constant => "const",
                    Space::Shared => "shared",
                    Space::Private => "local",
                };
                op!(self.out, 64, format!("cvta.{space}.u64"), Arg::Variable(index))
            }
        }
    }

    fn size_of(&mut self, region: Region) -> Arg {
        match region {
            Region::Buffer(index) => {
                Arg::Reg(self.out.word(Word::Pointer(index, PointerWord::Bytes)))
            }
            Region::Variable(index) => {
                let bytes = self.plan.body.variables[index].bytes;
                Arg::Int(bytes.unwrap_or(self.launch.dynamic_shared.into()) as i64)
            }
        }
    }

    /// Shared addresses have 32 bits.
    fn address(&mut self, touch: &Touch) -> Reg {
        let operand = &self.plan.body.steps[touch.step].args[touch.access.operand];
        let (base, offset) = operand.address().unwrap_or((&Arg::Int(0), 0));
        let bits = if touch.access.space == Some(Space::Shared) { 32 } else { 64 };
        let base = match *base {
            Arg::Reg(base) => self.out.resize(base, bits),
            Arg::Variable(index) => {
                self.start_of(Region::Variable(index), touch.access.space, bits)
            }
            _ => op!(self.out, bits, format!("mov.u{bits}"), base),
        };
        op!(self.out, bits, format!("add.s{bits}"), base, offset)
    }

    /// Whether the access happens at all, whether with all its bytes, and with how many.
    fn extent(&mut self, touch: &Touch) -> (Option<Arg>, Option<Arg>, Arg) {
        let (access, guard) = (&touch.access, self.plan.body.steps[touch.step].guard.as_ref());
        let mut bytes = Arg::Int(access.bytes as i64);
        let (happens, is_whole) = match (access.lanes, access.limit) {
            (Some(lanes @ ..32), _) => {
                let lane = op!(self.out, 32, "mov.u32", "%laneid");
                let has_row = op!(self.out, 1, "setp.lt.u32", lane, lanes);
                (has_row, has_row)
            }
            (_, Some(&Arg::Reg(ignored @ Reg { bits: 1, .. }))) => {
                let happens = op!(self.out, 1, "not.pred", ignored);
                (happens, happens)
            }
            (_, Some(limit)) if *limit != bytes => {
                let limit = op!(self.out, 32, "mov.u32", limit);
                let is_whole = op!(self.out, 1, "setp.eq.u32", limit, bytes);
                bytes = Arg::Reg(self.out.resize(limit, 64));
                (op!(self.out, 1, "setp.ne.u32", limit, 0), is_whole)
            }
            _ => return (guard.cloned(), guard.cloned(), bytes),
        };
        let [happens, is_whole] =
            [happens, is_whole].map(|it| Some(Arg::Reg(self.out.and(guard, it))));
        (happens, is_whole, bytes)
    }

    fn locate(&mut self, touch: &Touch) -> Verdict {
        let (access, address) = (&touch.access, self.address(touch));
        let (happens, is_whole, bytes) = self.extent(touch);
        let (bits, wide) = (address.bits, self.out.resize(address, 64));
        let mut places = Vec::new();
        for &region in &touch.regions {
            let start = self.start_of(region, access.space, bits);
            let offset = op!(self.out, bits, format!("sub.s{bits}"), address, start);
            let size = self.size_of(region);
            let limit = match (&size, &bytes) {
                (Arg::Int(size), Arg::Int(bytes)) => Arg::Int((size - bytes + 1).max(0)),
                _ => {
                    let last = op!(self.out, 64, "sub.s64", size, bytes);
                    let last = op!(self.out, 64, "max.s64", last, -1);
                    Arg::Reg(op!(self.out, 64, "add.s64", last, 1))
                }
            };
            let is_inside = op!(self.out, 1, format!("setp.lt.u{bits}"), offset, limit);
            let offset = if bits == 64 { offset } else { op!(self.out, 64, "cvt.s64.s32", offset) };
            places.push((region, offset, size, is_inside));
        }
        let mut faults = Vec::new();
        if touch.open.contains(Kind::OutOfBounds) {
            let mut inside: Vec<Reg> = places.iter().map(|place| place.3).collect();
            inside.extend(touch.is_foreign.then(|| self.look_up(wide, &bytes)));
            let is_inside = self.out.fold("or.pred", inside);
            let is_outside = match is_inside {
                Some(is_inside) => op!(self.out, 1, "not.pred", is_inside),
                None => op!(self.out, 1, "setp.eq.u32", 0, 0),
            };
            let (is_fault, action) = (self.out.and(happens.as_ref(), is_outside), access.action());
            let (event, details) = match &places[..] {
                [(region, offset, size, _)] if !touch.is_foreign => (
                    Event::Outside {
                        action,
                        object: self.name(*region),
                        buffer: match *region {
                            Region::Buffer(index) => Some(index),
                            Region::Variable(_) => None,
                        },
                    },
                    [Arg::Reg(*offset), size.clone()],
                ),
                _ => (Event::Nowhere { action }, [Arg::Reg(wide), Arg::Int(0)]),
            };
            let site = self.site(touch.step, event);
            self.report(is_fault, site, details);
            faults.push(is_fault);
        }
        let mut is_aligned = None;
        if touch.open.contains(Kind::Misaligned) && access.bytes > 1 {
            let low = self.out.resize(address, 32);
            let rest = op!(self.out, 32, "and.b32", low, access.bytes - 1);
            let is_odd = op!(self.out, 1, "setp.ne.u32", rest, 0);
            is_aligned = Some(Arg::Prefixed('!', Box::new(Arg::Reg(is_odd))));
            let is_fault = self.out.and(happens.as_ref(), is_odd);
            let site = self.site(touch.step, Event::Misaligned { action: access.action() });
            self.report(is_fault, site, [Arg::Reg(wide), Arg::Int(0)]);
            faults.push(is_fault);
        }
        let is_certain = self.plan.enabled.contains(Kind::OutOfBounds)
            && !self.plan.facts[touch.step].open.contains(Kind::OutOfBounds)
            && self.plan.facts[touch.step].targets[usize::from(access.writes)].is_some()
            && places.len() == 1;
        places.retain(|place| {
            self.plan.tracked.contains_key(&place.0) || self.plan.is_raced(touch, place.0)
        });
        let land = |(region, offset, _, is_inside)| {
            let is_inside =
                if is_certain { op!(self.out, 1, "setp.eq.u32", 0, 0) } else { is_inside };
            let is_inside = self.out.and(is_aligned.as_ref(), is_inside);
            Landing { region, offset, is_whole: self.out.and(is_whole.as_ref(), is_inside) }
        };
        let landings = places.into_iter().map(land).collect();
        Verdict { address, is_fault: self.out.fold("or.pred", faults), landings }
    }

    /// Whether an address lies in any live object.
    fn look_up(&mut self, address: Reg, bytes: &Arg) -> Reg {
        let (table, count) = (self.out.word(Word::Objects), self.out.word(Word::ObjectCount));
        let (count, end) =
            (self.out.resize(count, 32), op!(self.out, 64, "add.u64", address, bytes));
        let found = self.out.fresh(32);
        emit!(self.out, "call ({found}), warpvet_lookup, ({table}, {count}, {address}, {end});");
        op!(self.out, 1, "setp.ne.u32", found, 0)
    }
}
