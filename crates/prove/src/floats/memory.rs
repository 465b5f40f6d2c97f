//! Which writes a read may see.
//!
//! Where every access to an object is checked for races, a read sees only writes that the
//! executor ran before it, in any thread, or ran in earlier iterations of the loops around it.
//! That rests on the race check. In any other object it may see every write of the launch.

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::{SmallVec, smallvec};
use warpvet_ir::*;

use super::facts::holds_floats;
use super::graph::{Def, Key, Made, Maker, NodeId, fixed};
use super::record::{EventId, Executed, LAUNCH, What};
use super::span::Span;
use crate::Task;
use crate::term::{Cond, Poly, Range, Role, gcd};
use crate::threads::{initialization, races};
use crate::trace::{Access, Trace};

/// How many of the latest writes a read tells apart.
const MAX_WRITES: usize = 48;
/// For how many writes of one read the algebra is asked whether they hide the earlier ones.
const MAX_COVERS: usize = 10;

pub struct Writes {
    /// The accesses that write each object, in order.
    of: SecondaryMap<ObjectId, Vec<usize>>,
    /// The event of each access.
    events: Vec<EventId>,
    unordered: EntitySet<ObjectId>,
    /// Objects that may be written in ways that are not followed.
    lost: EntitySet<ObjectId>,
}

impl Writes {
    pub fn new(task: &Task, trace: &Trace) -> Self {
        let kernel = task.kernel;
        let (of, unordered, lost) = Default::default();
        let mut writes = Writes { of, events: vec![LAUNCH; trace.accesses.len()], unordered, lost };
        for (id, event) in trace.events.iter().enumerate() {
            let accesses = event.executed().map_or(0..0, |executed| executed.accesses.clone());
            writes.events[accesses].fill(id);
        }
        let hands_over = kernel.placed_insts().any(|inst| match kernel.insts[inst].op {
            Op::Fence(_) => trace.accesses.iter().any(|access| access.atomic.is_some()),
            Op::Atomic(_, how) | Op::Load(warpvet_ir::Access { atomic: Some(how), .. }) => {
                how.order.acquires()
            }
            Op::NamedBarrier { .. } => true,
            _ => false,
        });
        for (index, access) in trace.accesses.iter().enumerate() {
            let object = &kernel.objects[access.object];
            let may_race = !kernel.insts[access.inst].checks.contains(Kind::DataRace)
                || access.atomic.is_some()
                || task.waives_races
                || hands_over
                || trace.stragglers.writes.contains(access.object)
                || task.survey.mapped.contains(access.object);
            let aliases = object.may_alias.iter().copied();
            if access.writes {
                aliases.clone().chain([access.object]).for_each(|id| writes.of[id].push(index));
            }
            if may_race && object.space != Space::Private {
                writes.unordered.extend(aliases.chain([access.object]));
            }
        }
        for &(inst, _) in trace.strays.iter().filter(|stray| stray.1) {
            for object in task.survey.targets(kernel, kernel.insts[inst].args[0]) {
                writes
                    .lost
                    .extend(kernel.objects[object].may_alias.iter().copied().chain([object]));
            }
        }
        if !trace.unknown.is_empty() {
            writes.lost.extend(kernel.objects.keys());
        }
        writes
    }

    pub fn is_ordered(&self, object: ObjectId) -> bool {
        !self.lost.contains(object)
            && (self.of[object].is_empty() || !self.unordered.contains(object))
    }
}

/// The most times that a thread comes to the header of the trace's loop number `index`.
pub fn visits(terms: &crate::term::Terms, trace: &Trace, index: usize) -> f64 {
    terms.atom_range(trace.loops[index].counter).count() as f64
}

impl Maker<'_> {
    pub fn count_unordered_writes(&self) -> f64 {
        let (terms, trace) = (&*self.terms, self.trace);
        let most = |poly: &Poly| terms.range(poly).hi as f64;
        let threads = most(&trace.inputs.threads()).min(self.task.device.max_threads.into());
        let blocks: f64 = trace.inputs.grid_dim.iter().map(most).product();
        let times = |access: &Access| {
            let is_shared = self.task.kernel.objects[access.object].space == Space::Shared;
            let rounds: f64 =
                access.loops.iter().map(|&index| visits(terms, trace, index)).product();
            rounds * threads * if is_shared { 1.0 } else { blocks }
        };
        let writes = trace.accesses.iter().filter(|access| access.writes);
        writes.filter(|access| !self.writes.is_ordered(access.object)).map(times).sum()
    }

    /// What a load, an atomic or a copy reads.
    pub fn make_read(&mut self, event: EventId, executed: &Executed, ty: Type, bit: u32) -> Made {
        if self.trace.strays.iter().any(|stray| stray.0 == executed.inst) {
            return fixed(Span::any(ty));
        }
        let reads: Vec<usize> =
            executed.accesses.clone().filter(|&access| self.trace.accesses[access].reads).collect();
        match reads[..] {
            [only] if !self.is_copy(only) => self.make_load(event, only, ty, bit),
            _ => {
                let places = reads.iter().map(|&read| self.node(event, ty, Key::Load(read, bit)));
                (Def::Join, places.collect())
            }
        }
    }

    fn inst_of(&self, access: usize) -> &InstData {
        &self.task.kernel.insts[self.trace.accesses[access].inst]
    }

    fn is_copy(&self, access: usize) -> bool {
        matches!(
            self.inst_of(access).op,
            Op::Copy { .. } | Op::AsyncCopy { .. } | Op::Background(BackgroundOp::Copy(_))
        )
    }

    /// Whether an access starts at a multiple of a float's size, and holds whole floats.
    fn is_aligned(&self, index: usize, ty: Type) -> bool {
        let access = &self.trace.accesses[index];
        let divides =
            |poly: &Poly| gcd(poly.content(), poly.constant_term()) % i128::from(ty.bytes()) == 0;
        let align = match self.inst_of(index).op {
            Op::Load(access) | Op::Store(access) => access.align,
            Op::Background(_) => 16,
            _ => 1,
        };
        let object = &self.task.kernel.objects[access.object];
        divides(&access.bytes) && (divides(&access.offset) || align.min(object.align) >= ty.bytes())
    }

    /// The offset of the float that an access reads. For a copy it is that of any of its floats.
    fn offset(&mut self, access: usize, ty: Type, bit: u32) -> Option<Poly> {
        let Access { offset, bytes, .. } = &self.trace.accesses[access];
        if !self.is_copy(access) {
            return Some(offset + i128::from(bit / 8));
        }
        let (size, most) = (i128::from(ty.bytes()), self.terms.range(bytes).hi);
        let piece = self.terms.var("piece", Range::new(0, (most / size - 1).max(0)), Role::Local);
        (most <= 1 << 16).then(|| offset + Poly::from(piece) * size)
    }

    pub fn make_first(&mut self, access: usize, ty: Type, bit: u32) -> Made {
        let id = self.trace.accesses[access].object;
        let object = &self.task.kernel.objects[id];

        match &object.initial {
            Initial::Unset if object.may_alias.is_empty() => fixed(self.unwritten(ty)),
            Initial::Input if holds_floats(object, ty) => {
                (Def::First(id, self.offset(access, ty, bit)), SmallVec::new())
            }
            Initial::Bytes(bytes) => {
                let reach = self.terms.range(&self.trace.accesses[access].offset)
                    + self.terms.range(&self.trace.accesses[access].bytes).hull(Range::point(1))
                    + Range::point(-1);
                fixed(table_span(bytes, object.bytes, reach, ty))
            }
            _ => fixed(Span::any(ty)),
        }
    }

    /// The loops around an event, innermost first.
    fn scopes(&self, event: EventId) -> Vec<EventId> {
        let outward = |&event: &EventId| Some(self.trace.events[event].scope);
        std::iter::successors(outward(&event), outward)
            .take_while(|&scope| scope != LAUNCH)
            .collect()
    }

    pub fn make_load(&mut self, event: EventId, access: usize, ty: Type, bit: u32) -> Made {
        let read = &self.trace.accesses[access];
        if self.writes.lost.contains(read.object)
            || !self.is_aligned(access, ty)
            || !bit.is_multiple_of(ty.bits())
        {
            return fixed(Span::any(ty));
        }
        let offset = self.offset(access, ty, bit);
        let def = offset.clone().map_or(Def::Join, |offset| Def::Load(access, offset));
        if !self.writes.is_ordered(read.object) {
            let first = self.node(event, ty, Key::First(access, bit));
            return (def, smallvec![first, self.node(LAUNCH, ty, Key::Carried(read.object))]);
        }
        let (around, mut inputs) = (self.scopes(event), SmallVec::new());
        let earlier = self.writes.of[read.object].partition_point(|&write| write < access);
        // Once a write is known to hide the earlier ones, this is where they end.
        let mut since: Option<EventId> = None;
        let mut covers = if self.thorough { MAX_COVERS } else { 0 };
        for position in (0..earlier).rev() {
            let write = self.writes.of[read.object][position];
            let written = self.writes.events[write];
            if since.is_some_and(|since| written < since) {
                break;
            }
            if earlier - position > MAX_WRITES {
                inputs.push(self.node(written, ty, Key::Written(write)));
                break;
            }
            let lanes = self.lanes(write, offset.as_ref().filter(|_| !self.is_copy(access)), ty);
            if self.are_apart(access, write)
                || lanes.is_empty()
                || self.is_other_branch(write, access)
            {
                continue;
            }
            inputs
                .extend(lanes.iter().map(|&lane| self.node(written, ty, Key::Stored(write, lane))));
            if since.is_none() && self.covers(write, access, &mut covers) {
                let own = self.scopes(written).into_iter().rfind(|scope| !around.contains(scope));
                since = Some(own.unwrap_or(written));
            }
        }
        for scope in around.into_iter().filter(|&scope| since.is_none_or(|since| since < scope)) {
            if self.may_carry(scope, access) {
                inputs.push(self.node(scope, ty, Key::Carried(read.object)));
            }
        }
        let Some(since) = since else {
            inputs.push(self.node(event, ty, Key::First(access, bit)));
            return (def, inputs);
        };
        if let ([_], Some(store)) = (&inputs[..], self.trace.events[since].executed())
            && self.is_own_write(store.accesses.start, access)
        {
            return (Def::Choice(vec![Cond::TRUE]), smallvec![self.value(store.args[1], ty, bit)]);
        }
        (def, inputs)
    }

    /// Whether a read may see what an earlier iteration of a loop wrote. One that updates each
    /// element in place does not.
    fn may_carry(&mut self, scope: EventId, read: usize) -> bool {
        let writes = self.writes_in(scope, self.trace.accesses[read].object).to_vec();
        !(writes.is_empty()
            || writes.iter().all(|&write| write > read || !self.is_own_write(write, read))
                && self.sees_none_of(read, &writes))
    }

    /// Whether a write to a read's very place is on a path that never leads to the read.
    fn is_other_branch(&mut self, write: usize, read: usize) -> bool {
        let [own, other] = [write, read].map(|index| &self.trace.accesses[index]);
        (&own.offset, &own.loops) == (&other.offset, &other.loops)
            && self.task.kernel.objects[own.object].space == Space::Global
            && !self.is_own_write(write, read)
            && self.sees_none_of(read, &[write])
    }

    fn sees_none_of(&mut self, read: usize, writes: &[usize]) -> bool {
        let is_prompt = |&access: &usize| !self.trace.accesses[access].asynchronous;
        self.thorough
            && writes.len() <= MAX_COVERS
            && writes.iter().chain([&read]).all(is_prompt)
            && !self.task.is_late()
            && races::sees_none_of(self.terms, self.trace, read, writes.iter().copied())
    }

    /// Whether the same thread has certainly stored to the very place, in the same iteration.
    fn is_own_write(&self, write: usize, read: usize) -> bool {
        let is_plain = matches!(self.inst_of(write).op, Op::Store(_)) && !self.is_copy(read);
        let (write, read) = (&self.trace.accesses[write], &self.trace.accesses[read]);
        is_plain
            && (write.object, &write.offset, &write.bytes)
                == (read.object, &read.offset, &read.bytes)
            && read.loops.starts_with(&write.loops)
            && self.trace.paths.starts_with(read.path, write.path)
    }

    fn covers(&mut self, write: usize, read: usize, budget: &mut usize) -> bool {
        let data = &self.trace.accesses[write];
        if data.asynchronous || data.reads || data.object != self.trace.accesses[read].object {
            return false;
        }
        self.is_own_write(write, read)
            || *budget > 0 && !self.task.is_late() && {
                *budget -= 1;
                initialization::is_covered_by(self.task, self.terms, self.trace, read, write)
            }
    }

    fn are_apart(&self, a: usize, b: usize) -> bool {
        let [a, b] = [a, b].map(|index| &self.trace.accesses[index]);
        let extent = |access: &Access| {
            self.terms.range(&access.offset) + Range::new(0, self.terms.range(&access.bytes).hi - 1)
        };
        a.object == b.object && extent(a).meet(extent(b)).is_empty()
    }

    /// The bits of a stored value at which a float at `offset` may start. `None` is any.
    fn lanes(&self, write: usize, offset: Option<&Poly>, ty: Type) -> Vec<Option<u32>> {
        let data = &self.trace.accesses[write];
        let is_exact = self.task.kernel.objects[data.object].may_alias.is_empty()
            && matches!(self.inst_of(write).op, Op::Store(_) | Op::Atomic(..));
        let (Some(offset), Some(bytes), true) = (offset, data.bytes.as_constant(), is_exact) else {
            return vec![None];
        };
        let (stride, size) = (gcd(offset.content(), data.offset.content()), i128::from(ty.bytes()));
        let gap = offset.constant_term() - data.offset.constant_term();
        let starts = (1 - size..bytes)
            .filter(|start| if stride == 0 { *start == gap } else { (gap - start) % stride == 0 });
        match self.is_aligned(write, ty) {
            true => starts
                .filter(|start| start % size == 0)
                .map(|start| Some(8 * start as u32))
                .collect(),
            false => starts.take(1).map(|_| None).collect(),
        }
    }

    pub fn make_stored(
        &mut self,
        event: EventId,
        access: usize,
        ty: Type,
        bit: Option<u32>,
    ) -> Made {
        let kernel = self.task.kernel;
        let Some(executed) = self.trace.events[event].executed() else {
            return fixed(Span::any(ty));
        };
        let data = &kernel.insts[executed.inst];
        let stored = kernel.ty(data.args[1]);
        let mut lanes = |source| -> SmallVec<[NodeId; 3]> {
            let all = (0..stored.bits()).step_by(ty.bits() as usize);
            let wanted = all.filter(|&lane| bit.is_none_or(|bit| bit == lane));
            wanted.map(|lane| self.value(source, ty, lane)).collect()
        };
        let inputs = match data.op {
            Op::Fill { .. } => {
                let bits =
                    kernel.constant(data.args[1]).map(|byte| (u64::MAX / 255 * byte) & ty.mask());
                let span = bits.filter(|_| self.is_aligned(access, ty));
                return fixed(span.map_or(Span::any(ty), |bits| Span::of_bits(ty, bits)));
            }
            _ if stored.bits() < ty.bits() => return fixed(Span::any(ty)),
            Op::Store(_) | Op::Atomic(AtomicOp::Swap, _) => lanes(executed.args[1]),
            Op::Atomic(AtomicOp::CompareSwap, _) => lanes(executed.args[2]),
            Op::Atomic(AtomicOp::Min(_) | AtomicOp::Max(_), _) if stored.is_int() => {
                lanes(executed.args[1])
            }
            Op::Atomic(..) if stored == ty => smallvec![self.node(event, ty, Key::Updated)],
            Op::Copy { .. } | Op::AsyncCopy { .. } | Op::Background(BackgroundOp::Copy(_)) => {
                let (Def::Join, mut inputs) = self.make_read(event, executed, ty, 0) else {
                    return fixed(Span::any(ty));
                };
                if let Op::AsyncCopy { bytes } = data.op
                    && kernel.constant(data.args[2]) != Some(bytes)
                {
                    inputs.push(self.node(LAUNCH, ty, Key::Zero));
                }
                inputs
            }
            _ => return fixed(Span::any(ty)),
        };
        if self.is_aligned(access, ty) {
            (Def::Stored(access), inputs)
        } else {
            fixed(Span::any(ty))
        }
    }

    fn anything_stored(&mut self, write: usize, ty: Type) -> NodeId {
        self.node(self.writes.events[write], ty, Key::Stored(write, None))
    }

    pub fn make_written(&mut self, write: usize, ty: Type) -> Made {
        let object = self.trace.accesses[write].object;
        if !self.task.kernel.objects[object].may_alias.is_empty() {
            return fixed(Span::any(ty));
        }
        let mut inputs = smallvec![self.anything_stored(write, ty)];
        let all = &self.writes.of[object];
        if let Some(&before) = all[..all.partition_point(|&other| other < write)].last() {
            inputs.push(self.node(self.writes.events[before], ty, Key::Written(before)));
        }
        (Def::Join, inputs)
    }

    fn end_of(&self, scope: EventId) -> EventId {
        match self.trace.events[scope].what {
            What::Loop { end, .. } if scope != LAUNCH => end,
            _ => self.trace.events.len(),
        }
    }

    fn writes_in(&self, scope: EventId, object: ObjectId) -> &[usize] {
        let all = &self.writes.of[object];
        let before = |event| all.partition_point(|&write| self.writes.events[write] < event);
        &all[before(scope)..before(self.end_of(scope))]
    }

    pub fn make_carried(&mut self, scope: EventId, ty: Type, object: ObjectId) -> Made {
        self.node(scope, Type::F64, Key::Loop);
        let round = self.node(self.end_of(scope) - 1, ty, Key::Round(object, scope));
        (Def::Slot, smallvec![self.node(LAUNCH, ty, Key::Empty), round])
    }

    pub fn make_round(&mut self, scope: EventId, ty: Type, object: ObjectId) -> Made {
        let writes = self.writes_in(scope, object).to_vec();
        (Def::Join, writes.into_iter().map(|write| self.anything_stored(write, ty)).collect())
    }
}

/// The floats of a constant table that have a byte in `reach`.
fn table_span(bytes: &[u8], size: Option<u64>, reach: Range, ty: Type) -> Span {
    let width = ty.bytes() as usize;
    let entries = bytes.chunks(width).enumerate().filter(|&(index, _)| {
        let start = (index * width) as i128;
        !reach.meet(Range::new(start, start + width as i128 - 1)).is_empty()
    });
    let value =
        |entry: &[u8]| entry.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let padded = size != Some(bytes.len() as u64) && reach.hi >= bytes.len() as i128;
    let entries = entries.map(|(_, entry)| eval::to_f64(ty, value(entry)));
    entries.chain(padded.then_some(0.0)).map(Span::point).collect()
}
