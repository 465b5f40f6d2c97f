//! Command queues, and how the host model sees them.
//!
//! The model knows only queues that run in order. An out-of-order queue spreads its commands over
//! several, its *lanes*, and uses a lane again only for a command that comes after all that is in it.

use std::collections::VecDeque;

use opencl_sys::*;
use warpvet_host::{self as host, Order, QueueKind};

use super::command::{Command, Role, Sequence};
use super::context::Context;
use super::device::{QUEUE_PROPERTIES, check_devices, device};
use super::objects::{Class, Handle};
use super::passing::{Pointer, list, pairs, properties, value};
use super::{Platform, Result, require};

/// More commands than this that nothing orders share lanes, which can only hide a fault.
const MAX_LANES: usize = 256;

pub struct Queue {
    pub flags: cl_command_queue_properties,
    properties: Vec<u64>,
    /// Each lane that is in use, with the number of its last command, from the oldest.
    busy: VecDeque<Place>,
    idle: Vec<host::Queue>,
    commands: u64,
    /// What every later command comes after.
    barrier: host::Event,
    /// The events of its commands that have yet to run, from the oldest.
    pub deferred: VecDeque<(Handle, Role)>,
}

/// A command's lane, and its number in its queue.
pub type Place = (host::Queue, u64);

impl Class for Queue {
    const NAME: &str = "queue";
    const INVALID: cl_int = CL_INVALID_COMMAND_QUEUE;
}

impl Queue {
    pub fn is_in_order(&self) -> bool {
        self.flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0
    }

    /// Gives the next command a lane, in which it comes after all that the queue says it must. It
    /// will also wait for the commands at `awaited`.
    pub fn place(&mut self, order: &mut Order, role: Role, awaited: &[Place]) -> Place {
        let is_shared = self.is_in_order() || role.follows_all || self.busy.len() >= MAX_LANES;
        let followed = self.busy.iter().position(|last| is_shared || awaited.contains(last));
        let lane = followed.and_then(|index| Some(self.busy.remove(index)?.0));
        let lane = lane.or_else(|| self.idle.pop());
        let lane = lane.unwrap_or_else(|| order.create_queue(0, QueueKind::NonBlocking));
        if !self.is_in_order() {
            order.enqueue_wait(lane, &self.barrier);
        }
        for &(other, _) in self.busy.iter().filter(|_| role.follows_all) {
            let event = order.record(other);
            order.enqueue_wait(lane, &event);
        }
        self.commands += 1;
        self.busy.push_back((lane, self.commands));
        (lane, self.commands)
    }

    /// The newest command, which comes after `event`, is one that all later ones follow.
    pub fn raise_barrier(&mut self, role: Role, event: &host::Event) {
        self.barrier = event.clone();
        let others = if role.follows_all { self.busy.len() - 1 } else { 0 };
        self.idle.extend(self.busy.drain(..others).map(|(lane, _)| lane));
    }

    /// The host has waited for the command at `place`.
    pub fn retire(&mut self, place: Place) {
        let index = self.busy.iter().rposition(|&last| last == place);
        self.idle.extend(index.and_then(|index| self.busy.remove(index)).map(|(lane, _)| lane));
    }
}

impl Platform {
    fn create_queue(
        &mut self,
        (context, device): (Handle, Handle),
        flags: cl_command_queue_properties,
        properties: Vec<u64>,
    ) -> Result<Handle> {
        self.check::<Context>(context)?;
        check_devices(&[device])?;
        if flags & CL_QUEUE_ON_DEVICE != 0 {
            let refused = self.unsupported("a queue on the device");
            return refused.map_err(|_| CL_INVALID_QUEUE_PROPERTIES);
        }
        require(flags & !QUEUE_PROPERTIES == 0, CL_INVALID_VALUE)?;
        let (busy, idle, commands, barrier, deferred) = Default::default();
        let queue = Queue { flags, properties, busy, idle, commands, barrier, deferred };
        Ok(self.create(queue, &[context]))
    }

    /// A command that does nothing but order others.
    fn mark(&mut self, queue: Handle, kind: cl_command_type, sequence: Sequence) -> Result {
        let role = Role { follows_all: sequence.0 == 0, is_barrier: kind == CL_COMMAND_BARRIER };
        self.enqueue(Command { role, ..Command::new(queue, kind, sequence) }, |_, _| Ok(()))
    }
}

const NONE: *const Handle = std::ptr::null();

functions! {
    clCreateCommandQueue(cl; context: Handle, device: Handle, flags: u64) -> Handle {
        cl.create_queue((context, device), flags, Vec::new())
    }
    clCreateCommandQueueWithProperties(cl; context: Handle, device: Handle, given: *const u64)
        -> Handle {
        let (properties, mut flags) = (properties(given), 0);
        for (key, value) in pairs(&properties) {
            match key as cl_uint {
                CL_QUEUE_PROPERTIES => flags = value,
                CL_QUEUE_SIZE => {}
                _ => return Err(CL_INVALID_VALUE),
            }
        }
        cl.create_queue((context, device), flags, properties)
    }
    clRetainCommandQueue(cl; queue: Handle) { cl.retain::<Queue>(queue) }
    clReleaseCommandQueue(cl; queue: Handle) { cl.release::<Queue>(queue) }
    clGetCommandQueueInfo(cl; queue: Handle, name: cl_uint, room: usize, to: Pointer,
        size: *mut usize) {
        let Queue { flags, properties, .. } = cl.get(queue)?;
        let info = match name {
            CL_QUEUE_PROPERTIES => value(*flags),
            CL_QUEUE_PROPERTIES_ARRAY => list(properties),
            CL_QUEUE_CONTEXT => value(cl.objects.slot(queue).context),
            CL_QUEUE_REFERENCE_COUNT => value(cl.objects.slot(queue).references),
            CL_QUEUE_DEVICE => value(device()),
            CL_QUEUE_DEVICE_DEFAULT => value(Handle::NULL),
            CL_QUEUE_SIZE => return Err(CL_INVALID_COMMAND_QUEUE),
            _ => return Err(CL_INVALID_VALUE),
        };
        info.give(room, to, size)
    }
    clFlush(cl; queue: Handle) { cl.check::<Queue>(queue) }
    clFinish(cl; queue: Handle) {
        let role = Role { follows_all: true, is_barrier: true };
        let command = Command::new(queue, CL_COMMAND_BARRIER, (0, NONE, NONE.cast_mut()));
        cl.enqueue(Command { role, is_blocking: true, ..command }, |_, _| Ok(()))
    }
    clEnqueueMarker(cl; queue: Handle, event: *mut Handle) {
        require(!event.is_null(), CL_INVALID_VALUE)?;
        cl.mark(queue, CL_COMMAND_MARKER, (0, NONE, event))
    }
    clEnqueueBarrier(cl; queue: Handle) {
        cl.mark(queue, CL_COMMAND_BARRIER, (0, NONE, NONE.cast_mut()))
    }
    clEnqueueWaitForEvents(cl; queue: Handle, waits: cl_uint, list: *const Handle) {
        require(waits > 0 && !list.is_null(), CL_INVALID_VALUE)?;
        cl.mark(queue, CL_COMMAND_BARRIER, (waits, list, NONE.cast_mut()))
    }
    clEnqueueMarkerWithWaitList(cl; queue: Handle, waits: cl_uint, list: *const Handle,
        event: *mut Handle) {
        cl.mark(queue, CL_COMMAND_MARKER, (waits, list, event))
    }
    clEnqueueBarrierWithWaitList(cl; queue: Handle, waits: cl_uint, list: *const Handle,
        event: *mut Handle) {
        cl.mark(queue, CL_COMMAND_BARRIER, (waits, list, event))
    }
}
