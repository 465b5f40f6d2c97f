//! Mapping. As on a device with memory of its own, the host gets a copy, which is freed when it is
//! unmapped. Memory that is the host's already is mapped in place.

use opencl_sys::*;
use warpvet_host::{self as host, Span};
use warpvet_ir::Kind;

use super::buffer::Memory;
use super::command::Command;
use super::objects::Handle;
use super::passing::{Pointer, put};
use super::transfer::{Triple, packed};
use super::{Platform, Result, require};
use crate::stack::Site;

const WRITING: cl_map_flags = CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION;

#[derive(Clone, Copy)]
pub struct Mapping {
    pub own: Span,
    /// What the host sees, from the pointer that it was given.
    view: Span,
    is_in_place: bool,
    pub writes: bool,
    pub site: Site,
}

impl Platform {
    /// A command that lets the host use `span`, or takes it back, and moves nothing.
    pub fn touch(&mut self, queue: host::Queue, span: Span, writes: bool) -> Result {
        writes.then(|| self.device.hand_over(span.pointer));
        self.copy(queue, Span { bytes: if writes { span.bytes } else { 0 }, ..span }, span)
    }

    /// Maps `own`, which is in the memory object that `command` uses, and gives the host's view.
    fn map(&mut self, command: Command, flags: cl_map_flags, own: Span) -> Result<Span> {
        let is_known =
            flags <= (CL_MAP_READ | CL_MAP_WRITE) || flags == CL_MAP_WRITE_INVALIDATE_REGION;
        require(is_known && own.bytes > 0, CL_INVALID_VALUE)?;
        self.admit(&command)?;
        let (handle, writes) = (command.uses[0], flags & WRITING != 0 || flags == 0);
        let memory = self.get::<Memory>(handle)?;
        memory.check_host_access(flags & CL_MAP_READ != 0, flags & WRITING != 0)?;
        let is_in_place = memory.flags & CL_MEM_USE_HOST_PTR != 0;
        let mut view = Span { pointer: own.pointer + own.offset, offset: 0, ..own };
        if !is_in_place {
            let bytes = own.bytes * own.rows.0 * own.layers.0;
            view = Span { pointer: self.allocate(bytes, host::Memory::Pinned)?, ..packed(own) };
        }
        let mapping = Mapping { own, view, is_in_place, writes, site: self.site };
        self.get::<Memory>(handle)?.mappings.push(mapping);
        self.enqueue(command, move |cl, queue| {
            cl.mapped.push(mapping);
            if is_in_place { cl.touch(queue, own, writes) } else { cl.copy(queue, view, own) }
        })?;
        Ok(view)
    }

    fn unmap(&mut self, queue: host::Queue, mapping: Mapping) -> Result {
        let Mapping { own, view, is_in_place, writes, .. } = mapping;
        let open = self.mapped.iter().position(|it| (it.view, it.writes) == (view, writes));
        open.map(|index| self.mapped.swap_remove(index));
        if is_in_place {
            return self.touch(queue, own, writes);
        }
        if writes {
            self.copy(queue, own, view)?;
        }
        let memory = host::Memory::Pinned;
        self.simulate(|device, call| device.free(call, view.pointer, memory, Some(queue)));
        Ok(())
    }
}

functions! {
    clEnqueueMapBuffer(cl; queue: Handle, buffer: Handle, blocks: cl_bool, flags: u64,
        offset: usize, size: usize, waits: cl_uint, list: *const Handle, event: *mut Handle)
        -> Pointer {
        let own = cl.bytes_in(buffer, offset, size, "the program maps")?;
        let command = Command::new(queue, CL_COMMAND_MAP_BUFFER, (waits, list, event));
        Ok(cl.map(command.using(&[buffer]).blocking(blocks), flags, own)?.pointer as Pointer)
    }
    clEnqueueMapImage(cl; queue: Handle, handle: Handle, blocks: cl_bool, flags: u64,
        origin: Triple, region: Triple, row: *mut usize, layer: *mut usize, waits: cl_uint,
        list: *const Handle, event: *mut Handle) -> Pointer {
        let own = cl.texels_in(handle, origin, region, "the program maps")?;
        let image = cl.image(handle)?;
        require(!row.is_null(), CL_INVALID_VALUE)?;
        require(!layer.is_null() || !image.has_layers(), CL_INVALID_VALUE)?;
        let command = Command::new(queue, CL_COMMAND_MAP_IMAGE, (waits, list, event));
        let view = cl.map(command.using(&[handle]).blocking(blocks), flags, own)?;
        let [row_pitch, layer_pitch] = image.public_pitches(&view);
        put(row, row_pitch);
        put(layer, layer_pitch);
        Ok(view.pointer as Pointer)
    }
    clEnqueueUnmapMemObject(cl; queue: Handle, handle: Handle, pointer: Pointer, waits: cl_uint,
        list: *const Handle, event: *mut Handle) {
        cl.check::<Memory>(handle)?;
        let uses = [handle];
        let command = Command::new(queue, CL_COMMAND_UNMAP_MEM_OBJECT, (waits, list, event));
        let command = command.using(&uses);
        cl.admit(&command)?;
        let mappings = &mut cl.get::<Memory>(handle)?.mappings;
        let Some(index) = mappings.iter().rposition(|it| it.view.pointer == pointer as u64) else {
            let message = format!("the program unmaps {pointer:?}, which this object has not mapped");
            return cl.fail(Kind::InvalidFree, message, CL_INVALID_VALUE);
        };
        let mapping = mappings.remove(index);
        cl.enqueue(command, move |cl, queue| cl.unmap(queue, mapping))
    }
}
