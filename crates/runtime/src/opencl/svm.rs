//! Shared virtual memory, in coarse-grained and fine-grained buffers.

use opencl_sys::*;
use warpvet_host::{Memory, Span};

use super::command::Command;
use super::context::Context;
use super::device::MAX_ALLOCATION;
use super::dispatch::Function;
use super::objects::Handle;
use super::passing::{Pointer, counted};
use super::transfer::{on_host, pattern};
use super::{Result, entry, require};

/// No page is smaller, and memory starts at a page.
pub const MAX_ALIGNMENT: cl_uint = 4096;

type Free = Option<unsafe extern "C" fn(Handle, cl_uint, *const Pointer, Pointer)>;

pub const ALLOCATING: &[Function] = &[dispatched!(clSVMAlloc), dispatched!(clSVMFree)];

#[unsafe(no_mangle)]
extern "C" fn clSVMAlloc(context: Handle, flags: u64, size: usize, alignment: cl_uint) -> Pointer {
    entry::make("clSVMAlloc", std::ptr::null_mut(), |cl| {
        cl.check::<Context>(context)?;
        if flags & CL_MEM_SVM_ATOMICS != 0 {
            return cl.unsupported("clSVMAlloc with CL_MEM_SVM_ATOMICS");
        }
        let is_aligned = MAX_ALIGNMENT.is_multiple_of(alignment.max(1));
        require(is_aligned && (1..=MAX_ALLOCATION).contains(&(size as u64)), CL_INVALID_VALUE)?;
        Ok(cl.allocate(size as u64, Memory::Managed)? as Pointer)
    })
}

#[unsafe(no_mangle)]
extern "C" fn clSVMFree(_context: Handle, pointer: Pointer) {
    entry::call("clSVMFree", &mut |cl| {
        cl.simulate(|device, call| device.free(call, pointer as u64, Memory::Managed, None));
        Ok(())
    });
}

pub fn linear(pointer: Pointer, size: usize) -> Result<Span> {
    on_host(pointer, Span::linear(0, size as u64, None))
}

functions! {
    clEnqueueSVMFree(cl; handle: Handle, count: cl_uint, first: *const Pointer, free: Free,
        data: Pointer, waits: cl_uint, list: *const Handle, event: *mut Handle) {
        let pointers = counted(count, first, CL_INVALID_VALUE)?.to_vec();
        let command = Command::new(handle, CL_COMMAND_SVM_FREE, (waits, list, event));
        cl.enqueue(command, move |cl, queue| {
            if let Some(free) = free {
                cl.host.order.wait_queue(queue);
                let call = move || unsafe { free(handle, count, pointers.as_ptr(), data) };
                cl.callbacks.push(Box::new(call));
            } else {
                for pointer in pointers.into_iter().map(|pointer| pointer as u64) {
                    cl.simulate(|it, call| it.free(call, pointer, Memory::Managed, Some(queue)));
                }
            }
            Ok(())
        })
    }
    clEnqueueSVMMemcpy(cl; queue: Handle, blocks: cl_bool, to: Pointer, from: Pointer, size: usize,
        waits: cl_uint, list: *const Handle, event: *mut Handle) {
        let command = Command::new(queue, CL_COMMAND_SVM_MEMCPY, (waits, list, event));
        cl.enqueue_device_copy(command.blocking(blocks), linear(to, size)?, linear(from, size)?)
    }
    clEnqueueSVMMemFill(cl; queue: Handle, to: Pointer, first: Pointer, bytes: usize, size: usize,
        waits: cl_uint, list: *const Handle, event: *mut Handle) {
        let command = Command::new(queue, CL_COMMAND_SVM_MEMFILL, (waits, list, event));
        cl.enqueue_fill(command, linear(to, size)?, pattern(first, bytes, [to as usize, size])?)
    }
    clEnqueueSVMMap(cl; queue: Handle, blocks: cl_bool, flags: u64, pointer: Pointer, size: usize,
        waits: cl_uint, list: *const Handle, event: *mut Handle) {
        require(size > 0, CL_INVALID_VALUE)?;
        let span = linear(pointer, size)?;
        let command = Command::new(queue, CL_COMMAND_SVM_MAP, (waits, list, event));
        cl.enqueue(command.blocking(blocks), move |cl, queue| {
            cl.touch(queue, span, flags != CL_MAP_READ)
        })
    }
    clEnqueueSVMUnmap(cl; queue: Handle, pointer: Pointer, waits: cl_uint, list: *const Handle,
        event: *mut Handle) {
        require(!pointer.is_null(), CL_INVALID_VALUE)?;
        cl.enqueue(Command::new(queue, CL_COMMAND_SVM_UNMAP, (waits, list, event)), |_, _| Ok(()))
    }
    clEnqueueSVMMigrateMem(cl; queue: Handle, count: cl_uint, first: *const Pointer,
        _sizes: *const usize, _flags: u64, waits: cl_uint, list: *const Handle,
        event: *mut Handle) {
        require(count > 0 && !first.is_null(), CL_INVALID_VALUE)?;
        let command = Command::new(queue, CL_COMMAND_SVM_MIGRATE_MEM, (waits, list, event));
        cl.enqueue(command, |_, _| Ok(()))
    }
}
