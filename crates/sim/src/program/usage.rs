//! How a kernel uses memory, which decides what must be watched when it runs in place.

use cranelift_entity::SecondaryMap;
use warpvet_ir::provenance::Provenance;
use warpvet_ir::*;

/// Copies move this many bytes at a time. It is the width of a shared address, which so keeps its
/// object.
pub const COPY_CHUNK: u64 = 4;

/// What all of some accesses have in common.
#[derive(Clone, Copy, Default, PartialEq)]
enum Common<T> {
    #[default]
    Unseen,
    Always(T),
    Mixed,
}

impl<T: Copy + PartialEq> Common<T> {
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Common::Unseen, only) | (only, Common::Unseen) => only,
            _ if self == other => self,
            _ => Common::Mixed,
        }
    }
}

/// Some accesses, taken together.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// Their sizes and alignments, joined by `|`.
    grain: u64,
    pub writes: bool,
    has_plain: bool,
    /// They are atomic, except in shared memory.
    has_volatile: bool,
    /// Whether any has a race check, even a waived one.
    pub may_race: bool,
    /// Whether any is asynchronous or has a scope narrower than a block, and whether any has a
    /// scope narrower than the device.
    is_subtle: bool,
    is_narrow: bool,
    /// The constant or parameter that every plain write stores.
    stored: Common<Value>,
    /// The operation of every atomic, if their order makes no difference.
    update: Common<(AtomicOp, Type)>,
}

impl Usage {
    pub fn join(self, other: Usage) -> Usage {
        Usage {
            grain: self.grain | other.grain,
            writes: self.writes || other.writes,
            has_plain: self.has_plain || other.has_plain,
            has_volatile: self.has_volatile || other.has_volatile,
            may_race: self.may_race || other.may_race,
            is_subtle: self.is_subtle || other.is_subtle,
            is_narrow: self.is_narrow || other.is_narrow,
            stored: self.stored.join(other.stored),
            update: self.update.join(other.update),
        }
    }

    /// A power of two that divides the size of each, and should divide its address.
    pub fn granule(self) -> u64 {
        1 << (self.grain | 8).trailing_zeros()
    }

    /// Whether it takes more than barriers and atomicity to tell if they race.
    pub fn needs_history(self, space: Space) -> bool {
        self.is_subtle || self.is_narrow && space != Space::Shared
    }

    pub fn can_conflict(self, space: Space) -> bool {
        let has_plain = self.has_plain || self.has_volatile && space == Space::Shared;
        self.writes && (has_plain || self.needs_history(space))
    }

    /// Whether any two plain writes of one granule store the same.
    pub fn writes_agree(self, kernel: &Kernel) -> bool {
        matches!(self.stored, Common::Always(value) if kernel.ty(value).bytes() == self.granule())
    }

    /// Whether the order of the atomics could show, in memory or in what a thread is given.
    pub fn depends_on_order(self) -> bool {
        self.writes && self.update == Common::Mixed
    }
}

#[derive(Default)]
pub struct Usages {
    pub of: SecondaryMap<ObjectId, Usage>,
    /// Of the accesses through pointers that are found in memory or made from numbers.
    pub elsewhere: Option<Usage>,
}

impl Usages {
    /// `is_used` says whether the instruction's result is.
    pub fn add(&mut self, kernel: &Kernel, origins: &Provenance, data: &InstData, is_used: bool) {
        let width = |value: Value| kernel.ty(value).bytes();
        let length = || kernel.constant(data.args[2]).unwrap_or(1) | COPY_CHUNK;
        let may_race = data.all_checks().contains(Kind::DataRace);
        let read = |grain| Usage { grain, may_race, has_plain: true, ..Usage::default() };
        let write = |grain| Usage { writes: true, stored: Common::Mixed, ..read(grain) };
        let later = |usage| Usage { is_subtle: true, ..usage };
        let scoped = |usage, atomicity: Option<Atomicity>| match atomicity {
            None => usage,
            Some(Atomicity { scope, .. }) => Usage {
                is_subtle: scope < Scope::Block,
                is_narrow: scope < Scope::Device,
                has_plain: false,
                update: Common::Mixed,
                ..usage
            },
        };
        let accessed = |usage, access: Access| Usage {
            has_volatile: access.volatile,
            ..scoped(usage, access.atomicity(Space::Global))
        };
        let usages: &[Usage] = match data.op {
            Op::Load(access) => &[accessed(read(access.align | width(data.results[0])), access)],
            Op::Store(access) => {
                let (value, mut usage) = (data.args[1], write(access.align | width(data.args[1])));
                if matches!(kernel.values[value].def, Def::Const(_) | Def::Param(_)) {
                    usage.stored = Common::Always(value);
                }
                &[accessed(usage, access)]
            }
            Op::Atomic(op, atomicity) => {
                let ty = kernel.ty(data.args[1]);
                let usage = Usage { writes: true, ..read(ty.bytes()) };
                let mut usage = scoped(usage, Some(atomicity));
                if ty.is_int() && !is_used && !matches!(op, AtomicOp::Swap | AtomicOp::CompareSwap)
                {
                    let has_limit = matches!(op, AtomicOp::WrappingInc | AtomicOp::WrappingDec);
                    usage.update = if has_limit { Common::Mixed } else { Common::Always((op, ty)) };
                }
                &[usage]
            }
            Op::Copy { to_align, from_align } => {
                &[write(to_align | length()), read(from_align | length())]
            }
            Op::Fill { align } => &[write(align | length())],
            Op::AsyncCopy { bytes } => &[later(write(bytes | COPY_CHUNK)), later(read(length()))],
            Op::Background(BackgroundOp::Copy(_)) => {
                &[later(write(length())), later(read(length()))]
            }
            Op::Background(BackgroundOp::Read(_)) => &[later(read(1))],
            Op::Background(BackgroundOp::Write(_)) => &[later(write(1))],
            _ => return,
        };
        for (&pointer, &usage) in data.args.iter().zip(usages) {
            let objects = origins.objects(pointer).unwrap_or_default();
            objects.iter().for_each(|&object| self.of[object] = self.of[object].join(usage));
            if objects.is_empty() || objects.iter().any(|&it| kernel.objects[it].holder.is_some()) {
                self.elsewhere = Some(self.elsewhere.unwrap_or_default().join(usage));
            }
        }
    }

    /// Of all the accesses that may reach some objects.
    pub fn reaching(&self, objects: impl IntoIterator<Item = ObjectId>) -> Usage {
        let own = objects.into_iter().map(|object| self.of[object]);
        own.fold(self.elsewhere.unwrap_or_default(), Usage::join)
    }
}
