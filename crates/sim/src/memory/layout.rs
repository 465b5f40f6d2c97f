//! The addresses of a launch's objects.
//!
//! Each object lies in the middle of its own window of 2^48 addresses, so an address names its
//! object unless it has strayed absurdly far. The low 32 bits of a shared object's address are
//! its place in the block's shared memory.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use warpvet_ir::launch::{Argument, Launch};
use warpvet_ir::*;

use super::Contents;
use super::in_place::InPlace;
use crate::SimError;
use crate::live::Region;
use crate::program::{Program, Usage};

/// The upper 16 bits of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window(pub u16);

impl Window {
    pub const NULL: Window = Window(0);
    /// Where the pointers lead that are past [`MAX_POINTEES`].
    pub const UNLISTED: Window = Window(0xf800);
    /// Far from the bits of small numbers, so that data is not mistaken for an address.
    const FIRST: u16 = 0x1000;

    #[inline]
    pub fn of(address: u64) -> Window {
        Window((address >> 48) as u16)
    }

    /// Of the object at a position of the layout.
    #[inline]
    pub fn at(index: usize) -> Window {
        Window(Window::FIRST + index as u16)
    }

    #[inline]
    pub fn start(self) -> u64 {
        u64::from(self.0) << 48
    }
}

/// Shared objects start at multiples of this, but for their misalignment.
const SHARED_ALIGN: u64 = 1024;
/// How far apart the blocks of a cluster lie among 32-bit shared addresses.
const RANK_STRIDE: u64 = 1 << 24;
pub const MAX_OBJECTS: usize = 0xa000;
/// The most buffers that pointers in memory lead to.
pub const MAX_POINTEES: u64 = 0x4000;

pub struct Layout<'a> {
    pub kernel: &'a Kernel,
    pub launch: &'a Launch,
    pub objects: Vec<Placed<'a>>,
    /// Where each object of the kernel starts: in another if it is an alias, or at null.
    pub(super) addresses: SecondaryMap<ObjectId, u64>,
    pub(super) in_place: Option<InPlace<'a>>,
}

pub struct Placed<'a> {
    pub id: ObjectId,
    pub object: &'a Object,
    pub base: u64,
    pub bytes: u64,
    pub contents: Contents<'a>,
    /// Whether the kernel may write it.
    pub written: bool,
    /// For one of a pointee's buffers, the index of the holder's element that points to it.
    pub member: Option<u64>,
    /// For a shared object as the whole cluster sees it, whose copy it is.
    pub owner: Option<Owner>,
    /// The process's memory that it lies in, and the number of that region's track.
    pub region: Option<(&'a Region, usize)>,
    /// The position of the object whose store holds its bytes, and where they start in that.
    pub home: usize,
    pub start: u64,
    /// The offset of its element 0, if the kernel was given a pointer into its middle.
    pub origin: u64,
    pub watch: Watch,
    /// The offsets in its store that a history covers.
    pub focus: Range<u64>,
    /// For its screen: a granule has `1 << shift` bytes, and all writes may be known to agree.
    pub shift: u32,
    pub writes_agree: bool,
    /// In a live launch, the accesses that may reach its bytes.
    pub(super) usage: Usage,
    pointers: Vec<Pointers>,
}

/// How an object's races are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    /// It has none, or none that is wanted.
    Off,
    Screen,
    History,
}

#[derive(Clone, Copy)]
pub struct Owner {
    /// Of the block, in its cluster.
    pub rank: usize,
    /// The position of the object as that block sees it.
    pub object: usize,
}

/// The pointers at one offset of all of an object's elements. Their buffers have consecutive windows.
#[derive(Clone, Copy)]
struct Pointers {
    offset: u64,
    first: u64,
    count: u64,
}

impl Pointers {
    fn address(self, index: u64) -> u64 {
        match self.first {
            0 => 0,
            first if index < self.count => first + (index << 48),
            _ => u64::from(Window::UNLISTED.0) << 48 | 1 << 47,
        }
    }
}

impl<'a> Placed<'a> {
    pub(super) fn new(
        home: usize,
        id: ObjectId,
        object: &'a Object,
        base: u64,
        bytes: u64,
    ) -> Self {
        Placed {
            id,
            object,
            base,
            bytes,
            contents: Contents::default(),
            written: false,
            member: None,
            owner: None,
            region: None,
            home,
            start: 0,
            origin: 0,
            watch: Watch::Off,
            focus: 0..u64::MAX,
            shift: 0,
            writes_agree: false,
            usage: Usage::default(),
            pointers: Vec::new(),
        }
    }

    /// Whether one thread may write what another uses.
    #[inline]
    pub fn is_contested(&self) -> bool {
        self.written && self.object.space != Space::Private
    }

    pub fn name(&self) -> String {
        let own = |index: u64| self.object.pointer_name(&index.to_string());
        self.member.map_or_else(|| self.object.name.clone(), own)
    }

    /// The distance between the threads' copies of a private object.
    #[inline]
    pub fn stride(&self) -> u64 {
        self.bytes.next_multiple_of(8).max(8)
    }

    /// Whether the byte at `offset` belongs to no field.
    pub fn is_padding(&self, offset: u64) -> bool {
        let element = &self.object.element;
        let within =
            || (offset as i64 - self.origin as i64).rem_euclid(element.bytes as i64) as u64;
        element.padding.iter().any(|range| range.contains(&within()))
    }

    /// Gives `out`, which is zeroed, the bytes that the object has from `start` when the kernel
    /// begins.
    pub fn initial_bytes(&self, start: u64, out: &mut [u8]) {
        if let Initial::Bytes(bytes) = &self.object.initial {
            let given = bytes.get(start as usize..).unwrap_or_default();
            out.iter_mut().zip(given).for_each(|(out, byte)| *out = *byte);
        }
        self.contents.copy_to(start, out);
        let size = self.object.element.bytes;
        for pointers in &self.pointers {
            for (at, out) in (start..).zip(&mut *out) {
                let address = pointers.address(at / size).to_le_bytes();
                *out =
                    *address.get((at % size).wrapping_sub(pointers.offset) as usize).unwrap_or(out);
            }
        }
    }

    pub fn initial_value(&self, offset: u64, width: u64) -> u64 {
        let mut bytes = [0; 8];
        self.initial_bytes(offset, &mut bytes[..width as usize]);
        u64::from_le_bytes(bytes)
    }
}

impl<'a> Layout<'a> {
    pub fn new(program: &Program<'a>, launch: &'a Launch) -> Result<Self, SimError> {
        let mut layout = Layout::of_some(program, launch, |_| true)?;
        for (own, argument) in pointer_arguments(program.kernel, launch) {
            match argument {
                Argument::Null => layout.addresses[own] = 0,
                Argument::Alias { object, offset } => {
                    layout.addresses[own] = layout.addresses[object] + offset;
                    if let Some(index) = layout.index(Window::of(layout.addresses[object])) {
                        layout.objects[index].written |= program.effects.may_write(own);
                    }
                }
                Argument::Buffer | Argument::Scalar(_) => {}
            }
        }
        for placed in layout.objects.iter_mut().filter(|placed| placed.is_contested()) {
            placed.watch = Watch::History;
        }
        Ok(layout)
    }

    /// Places the objects that pass `test`.
    pub(super) fn of_some(
        program: &Program<'a>,
        launch: &'a Launch,
        test: impl Fn(&Object) -> bool,
    ) -> Result<Self, SimError> {
        let kernel = program.kernel;
        check_shape(kernel, launch).map_err(SimError::BadLaunch)?;
        let (objects, addresses) = (Vec::new(), SecondaryMap::new());
        let mut layout = Layout { kernel, launch, objects, addresses, in_place: None };
        let leaves = program.registers.leaves.iter().map(|&(_, value)| kernel.values[value].def);
        let private = leaves.filter_map(|def| match def {
            Def::Object(id) if kernel.objects[id].space == Space::Private => Some(id),
            _ => None,
        });
        let others = kernel.objects.keys().filter(|&id| kernel.objects[id].space != Space::Private);
        let mut shared_end = SHARED_ALIGN;
        for id in others.chain(private).filter(|&id| test(&kernel.objects[id])) {
            if layout.objects.len() == MAX_OBJECTS {
                return Err(SimError::BadLaunch(format!("it has over {MAX_OBJECTS} objects")));
            }
            let (object, buffer) = (&kernel.objects[id], launch.buffers.get(&id));
            let bytes = object.bytes.or(buffer.map(|buffer| buffer.bytes)).unwrap_or(0);
            let window = u64::from(Window::FIRST) + layout.objects.len() as u64;
            let mut base = (window << 48 | 1 << 47) + buffer.map_or(0, |b| b.misalignment);
            if object.space == Space::Shared {
                base += shared_end;
                shared_end += (bytes + Object::BUFFER_ALIGN).next_multiple_of(SHARED_ALIGN);
            }
            let contents = buffer.map(|buffer| Contents::new(&buffer.runs)).unwrap_or_default();
            let written = program.effects.may_write(id) && object.space != Space::Constant;
            layout.addresses[id] = base;
            let placed = Placed::new(layout.objects.len(), id, object, base, bytes);
            layout.objects.push(Placed { contents, written, ..placed });
        }
        layout.place_pointees();
        layout.place_cluster();
        Ok(layout)
    }

    /// Gives each pointer in an input its own copy of its pointee's buffer.
    fn place_pointees(&mut self) {
        let pointees = self.objects.iter().filter(|placed| placed.object.holder.is_some()).count();
        for model in 0..self.objects.len() {
            let Placed { id, object, base, bytes, written, .. } = self.objects[model];
            let Some(Holder { object: holder, offset }) = object.holder else { continue };
            let Some(holder) = self.index(Window::of(self.addresses[holder])) else { continue };
            let held =
                self.objects[holder].bytes.div_ceil(self.objects[holder].object.element.bytes);
            let count = if bytes == 0 { 0 } else { held.min(MAX_POINTEES / pointees as u64) };
            let distance = (self.objects.len() - model) as u64;
            let pointers = Pointers {
                offset,
                first: if bytes == 0 { 0 } else { base + (distance << 48) },
                count,
            };
            self.objects[holder].pointers.push(pointers);
            for index in 0..count {
                let (base, contents) =
                    (pointers.address(index), self.objects[model].contents.clone());
                let placed = Placed::new(self.objects.len(), id, object, base, bytes);
                self.objects.push(Placed { contents, written, member: Some(index), ..placed });
            }
        }
    }

    /// Gives each block's shared objects the addresses by which its cluster reaches them.
    fn place_cluster(&mut self) {
        let (count, rules) = (self.objects.len(), &self.kernel.rules);
        for rank in 0..rules.cluster.map_or(0, |_| rules.cluster_blocks() as usize) {
            for index in 0..count {
                let Placed { id, object, base, bytes, written, .. } = self.objects[index];
                if object.space == Space::Shared {
                    let windows = (self.objects.len() - index) as u64;
                    let base = base + (windows << 48) + (rank as u64 + 1) * RANK_STRIDE;
                    let placed = Placed::new(self.objects.len(), id, object, base, bytes);
                    let owner = Some(Owner { rank, object: index });
                    self.objects.push(Placed { written, owner, ..placed });
                }
            }
        }
    }

    /// The position in [`Self::objects`] of a window's object.
    #[inline]
    pub fn index(&self, window: Window) -> Option<usize> {
        let index = usize::from(window.0.wrapping_sub(Window::FIRST));
        (index < self.objects.len()).then_some(index)
    }

    #[inline]
    pub fn placed(&self, window: Window) -> Option<&Placed<'a>> {
        self.index(window).map(|index| &self.objects[index])
    }

    pub fn address(&self, object: ObjectId) -> u64 {
        self.addresses[object]
    }

    /// The shared object that holds a 32-bit address, or else the nearest below it.
    pub fn shared_window(&self, address: u32) -> Window {
        let mut shared = self.objects.iter().filter(|placed| placed.object.space == Space::Shared);
        let below = shared.rfind(|placed| placed.base as u32 <= address);
        below.map_or(Window::NULL, |placed| Window::of(placed.base))
    }

    /// The bits of a constant, a parameter or an object's address.
    pub fn leaf(&self, value: Value) -> u64 {
        let data = self.kernel.values[value];
        match data.def {
            Def::Const(bits) => bits,
            Def::Object(object) => self.address(object),
            Def::Param(param) => {
                match (self.kernel.params[param].kind, self.launch.args[param.as_u32() as usize]) {
                    (ParamKind::Pointer { object, .. }, _) => self.address(object),
                    (_, Argument::Scalar(bits)) => bits & data.ty.mask(),
                    _ => unreachable!("the launch's shape is checked"),
                }
            }
            Def::Result(_) | Def::BlockParam(_) => unreachable!("a leaf needs no running"),
        }
    }
}

/// The object of each pointer parameter, with its argument.
fn pointer_arguments(
    kernel: &Kernel,
    launch: &Launch,
) -> impl Iterator<Item = (ObjectId, Argument)> {
    kernel.params.values().zip(&launch.args).filter_map(|(param, &argument)| match param.kind {
        ParamKind::Pointer { object, .. } => Some((object, argument)),
        ParamKind::Scalar(_) => None,
    })
}

/// Refuses a launch that was not made for this kernel.
fn check_shape(kernel: &Kernel, launch: &Launch) -> Result<(), String> {
    let (given, wanted) = (launch.args.len(), kernel.params.len());
    if given != wanted {
        return Err(format!("it has {given} arguments for {wanted} parameters"));
    }
    for (Param { name, kind, .. }, argument) in kernel.params.values().zip(&launch.args) {
        if matches!(kind, ParamKind::Scalar(_)) != matches!(argument, Argument::Scalar(_)) {
            return Err(format!("the argument for `{name}` is of the wrong kind"));
        }
        if let Argument::Alias { object, offset } = *argument {
            let is_bufferless = |(id, argument)| id == object && argument != Argument::Buffer;
            if !kernel.objects.is_valid(object)
                || pointer_arguments(kernel, launch).any(is_bufferless)
            {
                return Err(format!("`{name}` points into an argument that has no buffer"));
            }
            let buffer = launch.buffers.get(&object).map(|buffer| buffer.bytes);
            if offset > kernel.objects[object].bytes.or(buffer).unwrap_or(0) {
                return Err(format!("`{name}` starts past the end of the buffer it points into"));
            }
        }
    }
    for (&id, buffer) in &launch.buffers {
        let object = kernel.objects.get(id).ok_or("it has a buffer for no object")?;
        if buffer.bytes >= Object::MAX_BYTES || buffer.misalignment >= Object::BUFFER_ALIGN {
            return Err(format!("the size or misalignment of `{}` is too large", object.name));
        }
    }
    let cluster = kernel.rules.cluster_shape();
    if (0..3).any(|axis| !launch.grid[axis].is_multiple_of(cluster[axis])) {
        return Err(format!("its grid is no multiple of the cluster {cluster:?}"));
    }
    let is_outside = |block: &&[u32; 3]| (0..3).any(|axis| block[axis] >= launch.grid[axis]);
    match launch.only_blocks.iter().flatten().find(is_outside) {
        Some(block) => Err(format!("block {block:?} is outside the grid")),
        None => Ok(()),
    }
}
