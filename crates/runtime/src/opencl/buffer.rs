//! Memory objects: buffers, sub-buffers, and what images share with them.

use std::ops::Range;

use opencl_sys::*;
use warpvet_host::{Memory as Kind, Span};

use super::command::Command;
use super::context::Context;
use super::device::{ALIGNMENT, MAX_ALLOCATION};
use super::image::Image;
use super::mapping::Mapping;
use super::objects::{Class, Handle, Notify};
use super::passing::{Pointer, counted, flag, list, properties, read, value};
use super::{Platform, Result, require};

const KERNEL_ACCESS: u64 = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: u64 = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const FROM_HOST: u64 = CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;
const PLACEMENT: u64 = FROM_HOST | CL_MEM_ALLOC_HOST_PTR;

/// Whose bytes a memory object has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Own,
    /// The program's ordinary memory.
    Lent,
    /// Memory that the program has allocated on the device, or mapped.
    Shared,
    /// Those of a buffer, from an offset.
    Part(Handle, usize),
}

pub struct Memory {
    pub flags: cl_mem_flags,
    pub addresses: Range<u64>,
    pub storage: Storage,
    pub image: Option<Image>,
    pub mappings: Vec<Mapping>,
    /// Whether it was created with a list of properties, which can only be empty.
    has_properties: bool,
}

impl Class for Memory {
    const NAME: &str = "memory object";
    const INVALID: cl_int = CL_INVALID_MEM_OBJECT;

    fn destroy(self, cl: &mut Platform) {
        let address = self.addresses.start;
        cl.mapped.retain(|open| self.mappings.iter().all(|own| own.own != open.own));
        match self.storage {
            Storage::Own => {
                // OpenCL keeps the memory until the commands that use it have ended.
                cl.host.settle(address);
                cl.simulate(|device, call| device.free(call, address, Kind::Device, None));
            }
            Storage::Lent => cl.give_back(address),
            Storage::Shared | Storage::Part(..) => {}
        }
    }

    fn is_an_allocation(&self) -> bool {
        self.storage == Storage::Own
    }
}

impl Memory {
    pub fn bytes(&self) -> usize {
        (self.addresses.end - self.addresses.start) as usize
    }

    pub fn check_host_access(&self, reads: bool, writes: bool) -> Result {
        let forbidding = CL_MEM_HOST_NO_ACCESS
            | if reads { CL_MEM_HOST_WRITE_ONLY } else { 0 }
            | if writes { CL_MEM_HOST_READ_ONLY } else { 0 };
        require(self.flags & forbidding == 0, CL_INVALID_OPERATION)
    }
}

/// Gives the flags with their default.
fn check_flags(flags: cl_mem_flags) -> Result<cl_mem_flags> {
    let groups =
        [KERNEL_ACCESS, HOST_ACCESS, FROM_HOST, CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR];
    let is_consistent = groups.iter().all(|group| (flags & group).count_ones() <= 1);
    let is_known = flags & !(KERNEL_ACCESS | HOST_ACCESS | PLACEMENT) == 0;
    require(is_consistent && is_known, CL_INVALID_VALUE)?;
    Ok(if flags & KERNEL_ACCESS == 0 { flags | CL_MEM_READ_WRITE } else { flags })
}

impl Platform {
    pub fn allocate(&mut self, bytes: u64, kind: Kind) -> Result<u64> {
        let address = self.simulate(|device, call| device.allocate(call, bytes, kind, None));
        let address = address.ok_or(CL_MEM_OBJECT_ALLOCATION_FAILURE)?;
        self.reclaim(address..address + bytes);
        Ok(address)
    }

    /// A memory object of `bytes`. Copying from the host, if `flags` ask for that, fills `filled`,
    /// whose pointer is not used, from `given`.
    pub fn create_memory(
        &mut self,
        (context, flags): (Handle, cl_mem_flags),
        bytes: u64,
        (filled, given): (Span, Span),
        image: Option<Image>,
    ) -> Result<Handle> {
        let flags = check_flags(flags)?;
        require((1..=MAX_ALLOCATION).contains(&bytes), CL_INVALID_BUFFER_SIZE)?;
        require((given.pointer != 0) == (flags & FROM_HOST != 0), CL_INVALID_HOST_PTR)?;
        let (address, storage) = if flags & CL_MEM_USE_HOST_PTR == 0 {
            (self.allocate(bytes, Kind::Device)?, Storage::Own)
        } else if let Some((around, _)) =
            self.host.allocation(given.pointer).filter(|it| it.0.is_owned)
        {
            require(given.pointer + bytes <= around.addresses().end, CL_INVALID_BUFFER_SIZE)?;
            (given.pointer, Storage::Shared)
        } else {
            let whole = Span::linear(given.pointer, bytes, None);
            let fits = self.simulate(|_, call| call.fits_heap(&whole, "the new object has"));
            require(fits, CL_INVALID_HOST_PTR)?;
            self.borrow(given.pointer..given.pointer + bytes, 1);
            (given.pointer, Storage::Lent)
        };
        if flags & CL_MEM_COPY_HOST_PTR != 0 {
            // If that fails there is a finding, and the object is made all the same.
            self.copy(self.own_queue, Span { pointer: address, ..filled }, given).ok();
            self.host.order.wait_queue(self.own_queue);
        }
        let (addresses, mappings) = (address..address + bytes, Vec::new());
        let memory = Memory { flags, addresses, storage, image, mappings, has_properties: false };
        Ok(self.create(memory, &[context]))
    }

    /// A memory object with some of the bytes of a buffer, whose flags it inherits.
    pub fn create_part(
        &mut self,
        (buffer, flags): (Handle, cl_mem_flags),
        cl_buffer_region { origin, size }: cl_buffer_region,
        image: Option<Image>,
    ) -> Result<Handle> {
        let whole = self.buffer(buffer)?;
        check_flags(flags)?;
        let inherit = |group| if flags & group == 0 { whole.flags & group } else { flags & group };
        let (access, host_access) = (inherit(KERNEL_ACCESS), inherit(HOST_ACCESS));
        let is_narrower = whole.flags & (access | CL_MEM_READ_WRITE) != 0
            && (whole.flags & HOST_ACCESS & !host_access == 0
                || host_access == CL_MEM_HOST_NO_ACCESS);
        require(is_narrower && flags & PLACEMENT == 0, CL_INVALID_VALUE)?;
        require(size > 0, CL_INVALID_BUFFER_SIZE)?;
        let flags = access | host_access | (whole.flags & PLACEMENT);
        let addresses = self.bytes_in(buffer, origin, size, "the new object has")?.addresses();
        let (addresses, storage) = (addresses.unwrap_or_default(), Storage::Part(buffer, origin));
        require(origin.is_multiple_of(ALIGNMENT), CL_MISALIGNED_SUB_BUFFER_OFFSET)?;
        let mappings = Vec::new();
        let memory = Memory { flags, addresses, storage, image, mappings, has_properties: false };
        Ok(self.create(memory, &[buffer]))
    }

    pub fn buffer(&mut self, handle: Handle) -> Result<&mut Memory> {
        Some(self.get::<Memory>(handle)?)
            .filter(|it| it.image.is_none())
            .ok_or(CL_INVALID_MEM_OBJECT)
    }

    /// Makes a memory object with OpenCL 3.0's list of properties.
    pub fn with_properties(
        &mut self,
        given: *const u64,
        create: impl FnOnce(&mut Platform) -> Result<Handle>,
    ) -> Result<Handle> {
        require(properties(given).len() <= 1, CL_INVALID_PROPERTY)?;
        let handle = create(self)?;
        self.get::<Memory>(handle)?.has_properties = !given.is_null();
        Ok(handle)
    }

    fn create_buffer(&mut self, of: (Handle, u64), size: usize, host: Pointer) -> Result<Handle> {
        self.check::<Context>(of.0)?;
        let whole = Span::linear(host as u64, size as u64, None);
        self.create_memory(of, size as u64, (whole, whole), None)
    }
}

functions! {
    clCreateBuffer(cl; context: Handle, flags: u64, size: usize, host: Pointer) -> Handle {
        cl.create_buffer((context, flags), size, host)
    }
    clCreateBufferWithProperties(cl; context: Handle, given: *const u64, flags: u64, size: usize,
        host: Pointer) -> Handle {
        cl.with_properties(given, |cl| cl.create_buffer((context, flags), size, host))
    }
    clCreateSubBuffer(cl; buffer: Handle, flags: u64, kind: cl_uint,
        region: *const cl_buffer_region) -> Handle {
        require(!matches!(cl.buffer(buffer)?.storage, Storage::Part(..)), CL_INVALID_MEM_OBJECT)?;
        let region = read(region).filter(|_| kind == CL_BUFFER_CREATE_TYPE_REGION);
        cl.create_part((buffer, flags), region.ok_or(CL_INVALID_VALUE)?, None)
    }
    clRetainMemObject(cl; memory: Handle) { cl.retain::<Memory>(memory) }
    clReleaseMemObject(cl; memory: Handle) { cl.release::<Memory>(memory) }
    clSetMemObjectDestructorCallback(cl; memory: Handle, notify: Notify, data: Pointer) {
        cl.call_on_destruction::<Memory>(memory, (notify, data))
    }
    clGetMemObjectInfo(cl; handle: Handle, name: cl_uint, room: usize, to: Pointer,
        size: *mut usize) {
        let memory = cl.get::<Memory>(handle)?;
        let (whole, offset) = match memory.storage {
            Storage::Part(whole, offset) => (whole, offset),
            _ => (Handle::NULL, 0),
        };
        let is_on_host = memory.flags & CL_MEM_USE_HOST_PTR != 0;
        let info = match name {
            CL_MEM_TYPE => value(memory.image.map_or(CL_MEM_OBJECT_BUFFER, |image| image.kind)),
            CL_MEM_FLAGS => value(memory.flags),
            CL_MEM_SIZE => value(memory.bytes()),
            CL_MEM_HOST_PTR => value(if is_on_host { memory.addresses.start } else { 0 }),
            CL_MEM_MAP_COUNT => value(memory.mappings.len() as cl_uint),
            CL_MEM_ASSOCIATED_MEMOBJECT => value(whole),
            CL_MEM_OFFSET => value(offset),
            CL_MEM_USES_SVM_POINTER => flag(memory.storage == Storage::Shared),
            CL_MEM_PROPERTIES => list(&[0u64][..memory.has_properties.into()]),
            CL_MEM_REFERENCE_COUNT => value(cl.objects.slot(handle).references),
            CL_MEM_CONTEXT => value(cl.objects.slot(handle).context),
            _ => return Err(CL_INVALID_VALUE),
        };
        info.give(room, to, size)
    }
    clEnqueueMigrateMemObjects(cl; queue: Handle, count: cl_uint, objects: *const Handle,
        _flags: u64, waits: cl_uint, list: *const Handle, event: *mut Handle) {
        require(count > 0, CL_INVALID_VALUE)?;
        let objects = counted(count, objects, CL_INVALID_VALUE)?;
        objects.iter().try_for_each(|&object| cl.check::<Memory>(object))?;
        let command = Command::new(queue, CL_COMMAND_MIGRATE_MEM_OBJECTS, (waits, list, event));
        cl.enqueue(command.using(objects), |_, _| Ok(()))
    }
}
