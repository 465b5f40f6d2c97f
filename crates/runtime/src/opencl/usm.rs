//! Intel's extension for unified shared memory, on which SYCL's pointers rest.

use opencl_sys::*;
use warpvet_host::{Allocation, Memory};

use super::command::Command;
use super::context::Context;
use super::device::{MAX_ALLOCATION, device};
use super::objects::Handle;
use super::passing::{Info, Pointer, slice, value};
use super::svm::{MAX_ALIGNMENT, linear};
use super::{Platform, Result, host_task, require};

pub fn device_info(name: cl_device_info) -> Result<Info> {
    let usable =
        CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL;
    match name {
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL
        | CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL
        | CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL => Ok(value(usable)),
        CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL
        | CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => Ok(value(0u64)),
        _ => Err(CL_INVALID_VALUE),
    }
}

impl Platform {
    fn allocate_unified(
        &mut self,
        context: Handle,
        (size, alignment): (usize, cl_uint),
        memory: Memory,
    ) -> Result<Pointer> {
        self.check::<Context>(context)?;
        require((1..=MAX_ALLOCATION).contains(&(size as u64)), CL_INVALID_BUFFER_SIZE)?;
        if !MAX_ALIGNMENT.is_multiple_of(alignment.max(1)) {
            return self.unsupported(&format!("memory that is aligned to {alignment} bytes"));
        }
        Ok(self.allocate(size as u64, memory)? as Pointer)
    }

    /// The live allocation that holds `pointer`, if the program made it.
    fn unified(&self, pointer: Pointer) -> Option<&Allocation> {
        let (allocation, is_live) = self.host.allocation(pointer as u64)?;
        let holds = allocation.addresses().contains(&(pointer as u64));
        (is_live && allocation.is_owned && holds).then_some(allocation)
    }

    fn free_unified(&mut self, pointer: Pointer) -> Result {
        let memory = self.unified(pointer).map_or(Memory::Device, |own| own.memory);
        self.simulate(|device, call| device.free(call, pointer as u64, memory, None));
        Ok(())
    }
}

functions! {
    extension:
    clHostMemAllocINTEL(cl; context: Handle, _properties: Pointer, size: usize, alignment: cl_uint)
        -> Pointer {
        cl.allocate_unified(context, (size, alignment), Memory::Pinned)
    }
    clDeviceMemAllocINTEL(cl; context: Handle, _device: Handle, _properties: Pointer, size: usize,
        alignment: cl_uint) -> Pointer {
        cl.allocate_unified(context, (size, alignment), Memory::Device)
    }
    clSharedMemAllocINTEL(cl; context: Handle, _device: Handle, _properties: Pointer, size: usize,
        alignment: cl_uint) -> Pointer {
        cl.allocate_unified(context, (size, alignment), Memory::Managed)
    }
    clMemFreeINTEL(cl; _context: Handle, pointer: Pointer) { cl.free_unified(pointer) }
    clMemBlockingFreeINTEL(cl; _context: Handle, pointer: Pointer) {
        // SYCL's `free` comes here, and promises no wait.
        if !cl.sycl.is_in_use && cl.unified(pointer).is_some() {
            cl.host.settle(pointer as u64);
        }
        cl.free_unified(pointer)
    }
    clGetMemAllocInfoINTEL(cl; context: Handle, pointer: Pointer, name: cl_uint, room: usize,
        to: Pointer, size: *mut usize) {
        cl.check::<Context>(context)?;
        let found = cl.unified(pointer);
        let memory = found.map(|own| own.memory);
        let info = match name {
            CL_MEM_ALLOC_TYPE_INTEL => value(match memory {
                Some(Memory::Device) => CL_MEM_TYPE_DEVICE_INTEL,
                Some(Memory::Managed) => CL_MEM_TYPE_SHARED_INTEL,
                Some(Memory::Pinned) => CL_MEM_TYPE_HOST_INTEL,
                _ => CL_MEM_TYPE_UNKNOWN_INTEL,
            }),
            CL_MEM_ALLOC_BASE_PTR_INTEL => value(found.map_or(0, |own| own.address)),
            CL_MEM_ALLOC_SIZE_INTEL => value(found.map_or(0, |own| own.bytes)),
            CL_MEM_ALLOC_DEVICE_INTEL => value(match memory {
                Some(Memory::Device | Memory::Managed) => device(),
                _ => Handle::NULL,
            }),
            _ if u64::from(name) == CL_MEM_ALLOC_FLAGS_INTEL => value(0u64),
            _ => return Err(CL_INVALID_VALUE),
        };
        info.give(room, to, size)
    }
    clSetKernelArgMemPointerINTEL(cl; kernel: Handle, index: cl_uint, pointer: Pointer) {
        cl.set_pointer(kernel, index, pointer)
    }
    clEnqueueMemcpyINTEL(cl; queue: Handle, blocks: cl_bool, to: Pointer, from: Pointer,
        size: usize, waits: cl_uint, list: *const Handle, event: *mut Handle) {
        let command = Command::new(queue, CL_COMMAND_MEMCPY_INTEL, (waits, list, event));
        if to == host_task::warpvet_sycl_task_mark() {
            return cl.enqueue_task_mark(command);
        }
        let (to, from) = (linear(to, size)?, linear(from, size)?);
        cl.enqueue_device_copy(command.blocking(blocks), to, from)
    }
    clEnqueueMemFillINTEL(cl; queue: Handle, to: Pointer, first: Pointer, bytes: usize,
        size: usize, waits: cl_uint, list: *const Handle, event: *mut Handle) {
        require(!first.is_null() && bytes > 0 && size.is_multiple_of(bytes), CL_INVALID_VALUE)?;
        let command = Command::new(queue, CL_COMMAND_MEMFILL_INTEL, (waits, list, event));
        cl.enqueue_fill(command, linear(to, size)?, slice(first.cast(), bytes).into())
    }
}
