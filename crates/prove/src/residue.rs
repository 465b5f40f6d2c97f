//! What is left to check at run time, once the cheap methods have been tried on one launch.
//!
//! A guard reports a fault and lets the thread go on. So here, unlike in [`prove`](crate::prove),
//! no check of one thread is assumed unless it is proved.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range as Bytes;
use std::time::Instant;

use cranelift_entity::EntitySet;
use warpvet_ir::{Block, Check, Inst, Kernel, Kind, ObjectId};

use crate::algebra::{self, Effort};
use crate::attempt::Attempt;
use crate::exec::Plan;
use crate::survey::Survey;
use crate::term::{Cond, Poly, Range, Terms};
use crate::threads::coverage;
use crate::trace::{Access, Trace};
use crate::{Options, Task};

/// What each part of a proof may take. A guard takes the driver far longer to compile.
const STEPS: i64 = 200_000;
const STEPS_PER_CHECK: i64 = 500;
const FOOTPRINT_STEPS: i64 = 40_000;
/// How many questions may go into tightening one end of a footprint.
const MAX_PROBES: usize = 80;

pub struct Residue {
    pub open: BTreeSet<Check>,
    /// The blocks that some thread may reach.
    pub reached: EntitySet<Block>,
    /// The accesses whose objects are not known, which no footprint holds.
    pub strays: EntitySet<Inst>,
    /// The objects that each other access reaches, and whether it writes them.
    pub targets: BTreeSet<(Inst, bool, ObjectId)>,
    /// By object, and by whether they are of writes.
    pub footprints: BTreeMap<(ObjectId, bool), Footprint>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// The offsets that accesses may name, within the object or not.
    pub offsets: Bytes<i64>,
    /// Whether each of those bytes is certainly accessed.
    pub is_covered: bool,
    /// The size of object that the accesses whose bounds are proved need.
    pub room: u64,
}

/// Decides what it can with no solver and no search, and finds the footprints in `objects`.
/// `None` if the kernel could not be followed in time.
pub fn residue(kernel: &Kernel, objects: &[ObjectId], options: &Options) -> Option<Residue> {
    let survey = Survey::new(kernel);
    let deadline = Instant::now() + options.timeout;
    let allowance = Some(STEPS + STEPS_PER_CHECK * kernel.checks().count() as i64);
    let mut task =
        Task { survives_faults: true, allowance, ..Task::new(kernel, &survey, options, deadline) };
    let mut attempt = Attempt::new(&task, &mut Plan::default()).ok()?;
    let mut open: BTreeSet<Check> = attempt.ledger.open().into_iter().collect();
    if open.iter().any(|check| check.kind == Kind::DataRace) && rests_on_races(&task, &attempt) {
        task.waives_races = true;
        attempt = Attempt::new(&task, &mut Plan::default()).ok()?;
        open = attempt.ledger.open().into_iter().collect();
    }
    attempt.print_leads(&task);
    let Attempt { terms, trace, .. } = &mut attempt;
    let mut footprints = BTreeMap::new();
    for (&object, writes) in objects.iter().flat_map(|object| [(object, false), (object, true)]) {
        terms.allow(Some(FOOTPRINT_STEPS));
        let is_own =
            |it: &&Access| it.object == object && if writes { it.writes } else { it.reads };
        let accesses: Vec<&Access> = trace.accesses.iter().filter(is_own).collect();
        let found = footprint(&task, terms, trace, &accesses, &open);
        footprints.extend(found.map(|found| ((object, writes), found)));
    }
    let mut strays = EntitySet::new();
    strays.extend(trace.strays.iter().map(|stray| stray.0).chain(trace.unknown.iter().copied()));
    let targets = trace.accesses.iter().map(|it| (it.inst, it.writes, it.object)).collect();
    let reached = trace.reached.clone();
    (!terms.overflowed).then_some(Residue { open, reached, strays, targets, footprints })
}

/// Whether a race could change a value that decides a branch or an address.
fn rests_on_races(task: &Task, attempt: &Attempt) -> bool {
    let mut reads = attempt.trace.accesses.iter().filter(|access| access.reads);
    reads.any(|access| {
        let results = &task.kernel.insts[access.inst].results;
        task.survey.writes.contains(access.object)
            && access.atomic.is_none()
            && results.iter().any(|&result| task.survey.matters.contains(result))
    })
}

fn footprint(
    task: &Task,
    terms: &mut Terms,
    trace: &Trace,
    accesses: &[&Access],
    open: &BTreeSet<Check>,
) -> Option<Footprint> {
    let size = terms.range(&trace.inputs.objects[accesses.first()?.object].bytes).hi;
    let (mut starts, mut ends, mut room) = (Vec::new(), Vec::new(), 0);
    for access in accesses {
        let mut facts = trace.paths.facts(access.path);
        let (start, end) = (access.offset.clone(), &access.offset + &access.bytes);
        let probe = terms.equation(end.clone());
        facts = algebra::relevant(terms, &facts, probe);
        let Some(ranges) = algebra::ranges(terms, &facts, &[start.clone(), end.clone()]) else {
            continue;
        };
        let mut range = Range::new(ranges[0].lo, ranges[1].hi);
        let check = Check { inst: access.inst, kind: Kind::OutOfBounds };
        if task.kernel.insts[access.inst].checks.contains(check.kind) && !open.contains(&check) {
            range = range.meet(Range::new(0, size));
            room = room.max(range.hi);
        }
        starts.push(End { value: -start, most: -range.lo, facts: facts.clone() });
        ends.push(End { value: end, most: range.hi, facts });
    }
    let hull = Range::new(-greatest(terms, starts)?, greatest(terms, ends)?);
    let clamp = |end: i128| end.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    (hull.lo < hull.hi).then(|| Footprint {
        offsets: clamp(hull.lo)..clamp(hull.hi),
        is_covered: !terms.is_exhausted()
            && coverage::fills(terms, trace, accesses, hull.lo..hull.hi),
        room: room.min(hull.hi).max(0) as u64,
    })
}

/// One end of an access, which is at `most` where `facts` hold.
struct End {
    value: Poly,
    most: i128,
    facts: Vec<Cond>,
}

/// A bound on all of `ends`. Propagation overshoots by up to a block's worth of a ragged launch,
/// so the highest are lowered by galloping and bisection.
fn greatest(terms: &mut Terms, mut ends: Vec<End>) -> Option<i128> {
    ends.sort_by_key(|end| -end.most);
    let (mut bound, mut probes) = (None::<i128>, 0);
    for End { value, mut most, facts } in ends {
        let mut least = bound.unwrap_or(terms.range(&value).lo).max(most - (1 << 40));
        let mut stride = 0;
        while least < most && probes < MAX_PROBES {
            let probe = most - stride.min((most - least) / 2);
            let reached = terms.at_least_zero(&value - probe);
            if algebra::refutes(terms, &facts, reached, Effort::Quick) {
                most = probe - 1;
            } else {
                least = probe;
            }
            (probes, stride) = (probes + 1, 16 * stride + 15);
            stride = stride.min(1 << 40);
        }
        bound = bound.max(Some(most));
    }
    bound
}
