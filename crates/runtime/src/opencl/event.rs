//! Events. Whatever tells the host that a command has ended counts as waiting for it.

use opencl_sys::*;
use warpvet_host as host;

use super::context::Context;
use super::objects::{Class, Handle};
use super::passing::{Pointer, counted, value};
use super::queue::{Place, Queue};
use super::{Platform, Result, require};

type Notify = unsafe extern "C" fn(Handle, cl_int, Pointer);

pub struct Event {
    /// Null for a user event.
    queue: Handle,
    kind: cl_command_type,
    pub status: cl_int,
    /// Once its command has run.
    pub place: Option<Place>,
    pub clock: host::Event,
    /// How the host model names its error.
    pub error: Option<host::Queue>,
    /// From [`CL_PROFILING_COMMAND_QUEUED`] on.
    pub times: [u64; 5],
    /// How often its status has been asked for.
    pub polls: u32,
    /// Each with the status that it is for.
    callbacks: Vec<(cl_int, Notify, Pointer)>,
}

impl Class for Event {
    const NAME: &str = "event";
    const INVALID: cl_int = CL_INVALID_EVENT;
}

impl Event {
    pub fn new(queue: Handle, kind: cl_command_type, now: u64) -> Event {
        let status = if kind == CL_COMMAND_USER { CL_SUBMITTED } else { CL_QUEUED };
        let (place, clock, error, callbacks) = Default::default();
        Event { queue, kind, status, place, clock, error, times: [now; 5], polls: 0, callbacks }
    }

    pub fn has_ended(&self) -> bool {
        self.status <= CL_COMPLETE
    }
}

impl Platform {
    /// Tells the program an event's status.
    fn disclose(&mut self, handle: Handle) -> Result<cl_int> {
        let task = self.lane_of_wait();
        let event = self.objects.find::<Event>(handle).ok_or(CL_INVALID_EVENT)?;
        let Event { queue, status, place, error, .. } = *event;
        if let Some(lane) = task {
            self.host.order.enqueue_wait(lane, &event.clock);
            return Ok(status);
        }
        self.host.order.wait_event(&event.clock);
        error.inspect(|&error| self.host.collect_errors(Some(error)));
        if let Some((queue, place)) = self.objects.find::<Queue>(queue).zip(place) {
            queue.retire(place);
        }
        Ok(status)
    }

    /// The present call is not to return before the event has ended.
    pub fn await_event(&mut self, event: Handle) {
        self.objects.hold(event);
        self.awaited.push(event);
    }

    /// Undoes [`Self::await_event`] and gives the result of the wait, if the event has ended.
    pub fn stop_awaiting(&mut self, event: Handle) -> Option<Result> {
        self.objects.find::<Event>(event).filter(|event| event.has_ended())?;
        let is_complete = self.disclose(event) == Ok(CL_COMPLETE);
        self.let_go(event);
        Some(require(is_complete, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST))
    }

    pub fn end_event(&mut self, handle: Handle, status: cl_int) -> Result {
        self.get::<Event>(handle)?.status = status;
        self.notify(handle)
    }

    /// Schedules the callbacks whose status the event has reached.
    fn notify(&mut self, handle: Handle) -> Result {
        let Event { status, callbacks, .. } = self.get(handle)?;
        let status = *status;
        let due = Vec::from_iter(callbacks.extract_if(.., |callback| status <= callback.0));
        for (wanted, notify, data) in due {
            if wanted == CL_COMPLETE {
                self.disclose(handle)?;
            }
            // The program may have released the event already, and may still use it in the callback.
            self.objects.hold(handle);
            self.callbacks.push(Box::new(move || {
                unsafe { notify(handle, if status < 0 { status } else { wanted }, data) };
                super::entry::call("a callback", &mut |cl| {
                    cl.let_go(handle);
                    Ok(())
                });
            }));
        }
        Ok(())
    }
}

functions! {
    clCreateUserEvent(cl; context: Handle) -> Handle {
        cl.check::<Context>(context)?;
        Ok(cl.create(Event::new(Handle::NULL, CL_COMMAND_USER, 0), &[context]))
    }
    clSetUserEventStatus(cl; handle: Handle, status: cl_int) {
        let event = cl.get::<Event>(handle)?;
        require(event.kind == CL_COMMAND_USER, CL_INVALID_EVENT)?;
        require(status <= CL_COMPLETE, CL_INVALID_VALUE)?;
        require(!event.has_ended(), CL_INVALID_OPERATION)?;
        cl.end_event(handle, status)?;
        cl.run_deferred()
    }
    clRetainEvent(cl; event: Handle) { cl.retain::<Event>(event) }
    clReleaseEvent(cl; event: Handle) { cl.release::<Event>(event) }
    clWaitForEvents(cl; count: cl_uint, list: *const Handle) {
        require(count > 0, CL_INVALID_VALUE)?;
        let events = counted(count, list, CL_INVALID_VALUE)?;
        events.iter().try_for_each(|&event| cl.check::<Event>(event))?;
        events.iter().for_each(|&event| cl.await_event(event));
        Ok(())
    }
    clSetEventCallback(cl; handle: Handle, status: cl_int, notify: Option<Notify>, data: Pointer) {
        let event = cl.get::<Event>(handle)?;
        require((CL_COMPLETE..=CL_SUBMITTED).contains(&status), CL_INVALID_VALUE)?;
        event.callbacks.push((status, notify.ok_or(CL_INVALID_VALUE)?, data));
        cl.notify(handle)
    }
    clGetEventInfo(cl; event: Handle, name: cl_uint, room: usize, to: Pointer, size: *mut usize) {
        let Event { queue, kind, .. } = *cl.get(event)?;
        let info = match name {
            CL_EVENT_COMMAND_QUEUE => value(queue),
            CL_EVENT_COMMAND_TYPE => value(kind),
            CL_EVENT_COMMAND_EXECUTION_STATUS if cl.keeps_running(event) => value(CL_RUNNING),
            CL_EVENT_COMMAND_EXECUTION_STATUS => value(cl.disclose(event)?),
            CL_EVENT_CONTEXT => value(cl.objects.slot(event).context),
            CL_EVENT_REFERENCE_COUNT => value(cl.objects.slot(event).references),
            _ => return Err(CL_INVALID_VALUE),
        };
        info.give(room, to, size)
    }
    clGetEventProfilingInfo(cl; event: Handle, name: cl_uint, room: usize, to: Pointer,
        size: *mut usize) {
        let Event { queue, times, .. } = *cl.get(event)?;
        let flags = cl.objects.find::<Queue>(queue).map_or(0, |queue| queue.flags);
        require(flags & CL_QUEUE_PROFILING_ENABLE != 0, CL_PROFILING_INFO_NOT_AVAILABLE)?;
        let time = times.get(name.wrapping_sub(CL_PROFILING_COMMAND_QUEUED) as usize);
        let time = *time.ok_or(CL_INVALID_VALUE)?;
        require(cl.disclose(event)? == CL_COMPLETE, CL_PROFILING_INFO_NOT_AVAILABLE)?;
        value(time).give(room, to, size)
    }
}
