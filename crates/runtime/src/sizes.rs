//! Tells the journal of each launch at new sizes, for `run --prove`.

use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use warpvet_ir::launch::{Argument, Launch};
use warpvet_ir::{Kernel, Object, ObjectId, Space};
use warpvet_journal::{Entry, Limit, Placement, Settings, Sizes};

use crate::log::Log;
use crate::stack::Site;

/// The launches so far of one kernel.
pub struct Seen {
    /// Where the kernel is saved.
    file: PathBuf,
    limit: usize,
    /// By parameter.
    is_deciding: Vec<bool>,
    /// By the sizes with only their deciding numbers: the position among the kernel's launches, and
    /// the numbers that have not varied.
    known: FxHashMap<Sizes, (usize, Vec<Option<u64>>)>,
}

/// An input object's pointer, and the addresses that it may not leave.
pub type Pointer = (ObjectId, u64, Range<u64>);

impl Seen {
    /// None unless launches are to be proved.
    pub fn new(kernel: &Kernel, settings: &Settings, log: &mut Log) -> Option<Seen> {
        let limit = settings.proofs_per_kernel?;
        let save = || -> Result<PathBuf, Box<dyn std::error::Error>> {
            let (mut file, path) = tempfile::NamedTempFile::new_in(&settings.journals)?.keep()?;
            file.write_all(&postcard::to_allocvec(kernel)?)?;
            Ok(path)
        };
        let unsaved = |why| log.gap(Some(&kernel.name), &format!("its proofs: {why}"));
        let (file, deciding) =
            (save().map_err(unsaved).ok()?, warpvet_guard::deciding_params(kernel));
        let is_deciding = kernel.params.keys().map(|param| deciding.contains(param)).collect();
        Some(Seen { file, limit, is_deciding, known: FxHashMap::default() })
    }

    pub fn note(
        &mut self,
        (log, site): (&mut Log, Site),
        kernel: &Kernel,
        launch: &Launch,
        pointers: &[Pointer],
        (limits, is_written): (&[(ObjectId, Limit)], impl Fn(Range<u64>) -> bool),
    ) {
        let number = |argument: &Argument| match *argument {
            Argument::Scalar(bits) => Some(bits),
            Argument::Null => Some(0),
            _ => None,
        };
        let numbers = Vec::from_iter(launch.args.iter().map(number));
        let decides = |((number, argument), &is_deciding): ((&Option<u64>, _), _)| {
            number.filter(|_| is_deciding || argument == &Argument::Null)
        };
        let deciding = numbers.iter().zip(&launch.args).zip(&self.is_deciding).map(decides);
        let (grid, block) = (launch.grid, launch.block);
        let mut objects = place(kernel, launch, pointers, is_written);
        for placement in &mut objects {
            placement.limit = limits.iter().find(|it| it.0 == placement.object).map(|it| it.1);
        }
        let sizes = Sizes { grid, block, numbers: deciding.collect(), objects };
        let position = self.known.len();
        let (position, numbers) = match self.known.get_mut(&sizes) {
            Some((position, steady)) => {
                let pairs = steady.iter_mut().zip(numbers);
                if pairs.filter_map(|(old, new)| old.take_if(|old| Some(*old) != new)).count() == 0
                {
                    return;
                }
                (*position, steady.clone())
            }
            None if position == self.limit => {
                let why =
                    format!("proofs at other sizes than its first {position} (--prove-limit)");
                return log.gap(Some(&kernel.name), &why);
            }
            None => {
                self.known.insert(sizes.clone(), (position, numbers.clone()));
                (position, numbers)
            }
        };
        let (kernel, sizes) = (self.file.clone(), Box::new(Sizes { numbers, ..sizes }));
        log.append(&Entry::Sizes { kernel, position, sizes, stack: site.frames() });
    }
}

/// Says nothing of where the allocations are, so that launches on other buffers are alike.
fn place(
    kernel: &Kernel,
    launch: &Launch,
    pointers: &[Pointer],
    is_written: impl Fn(Range<u64>) -> bool,
) -> Vec<Placement> {
    let given = pointers.iter().map(|(object, address, bounds)| {
        let first = pointers.iter().find(|other| other.2 == *bounds && !bounds.is_empty());
        let meets = |other: &Range<u64>| other.start < bounds.end && bounds.start < other.end;
        let overlaps = pointers.iter().filter(|other| other.2 != *bounds && meets(&other.2));
        Placement {
            overlaps: overlaps.map(|other| other.0).collect(),
            object: *object,
            within: first.map_or(*object, |first| first.0),
            offset: address - bounds.start,
            bytes: bounds.end - bounds.start,
            align: 1 << (bounds.start | Object::BUFFER_ALIGN).trailing_zeros(),
            has_unwritten: !is_written(bounds.clone()),
            limit: None,
        }
    });
    let shared =
        launch.buffers.iter().filter(|(id, _)| kernel.objects[**id].space == Space::Shared);
    let shared = shared.map(|(&object, buffer)| {
        let align = kernel.objects[object].align;
        Placement {
            object,
            within: object,
            overlaps: Vec::new(),
            offset: 0,
            bytes: buffer.bytes,
            align,
            has_unwritten: true,
            limit: None,
        }
    });
    given.chain(shared).collect()
}
