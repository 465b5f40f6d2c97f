//! The program's streams and events, as queues of the host model.

use rustc_hash::FxHashMap;
use warpvet_host::{DeviceId, Event, Queue, QueueKind};

use super::{Reason, Watch, aside, context};
use crate::cuda::{self, Api, Handle, call, get};

/// Where one piece of work goes.
#[derive(Clone, Copy)]
pub struct Lane {
    pub context: Handle,
    pub stream: Handle,
    /// In a graph, each branch has its own, although all run on one stream.
    pub queue: Queue,
    key: Key,
}

impl Lane {
    pub fn with_queue(self, queue: Queue) -> Lane {
        Lane { queue, ..self }
    }
}

/// A stream's handle, and for a default stream its context and thread.
type Key = (Handle, Handle, u64);

struct Stream {
    context: Handle,
    queue: Queue,
    scratch: Growing,
    objects: Growing,
    /// The heap's version when `objects` was filled, and how many it lists.
    listed: Option<(u64, u32)>,
}

/// Device memory that only one stream's work uses.
#[derive(Default)]
struct Growing {
    address: u64,
    bytes: u64,
}

impl Growing {
    fn reserve(&mut self, api: &Api, stream: Handle, bytes: u64) -> Result<u64, Reason> {
        if bytes > self.bytes {
            self.release(api, stream);
            *self = Growing { address: context::allocate(api, bytes)?, bytes };
        }
        Ok(self.address)
    }

    fn release(&mut self, api: &Api, stream: Handle) {
        let Growing { address, .. } = std::mem::take(self);
        if address != 0 {
            aside(api, || call!(api, cuMemFreeAsync(address, stream))).ok();
        }
    }
}

#[derive(Default)]
pub struct Streams {
    all: FxHashMap<Key, Stream>,
    /// `None` for an event that another process records.
    events: FxHashMap<Handle, Option<Event>>,
    /// The streams on which captures began.
    capturing: Vec<Handle>,
}

impl Streams {
    pub fn drop_context(&mut self, context: Handle) {
        self.all.retain(|_, stream| stream.context != context);
    }
}

impl Watch {
    /// `None` if the stream is capturing, so that work for it does not run now, or is not valid.
    pub fn lane(&mut self, stream: Handle) -> Option<Lane> {
        let api = self.api;
        if !self.streams.capturing.is_empty()
            && get!(api, cuStreamIsCapturing(stream, _)) != Ok::<i32, _>(0)
        {
            return None;
        }
        let key = match stream {
            cuda::LEGACY_STREAM => (stream, self.current_context()?, 0),
            cuda::PER_THREAD_STREAM => {
                (stream, self.current_context()?, unsafe { libc::pthread_self() } as u64)
            }
            _ => (stream, std::ptr::null_mut(), 0),
        };
        if let Some(&Stream { context, queue, .. }) = self.streams.all.get(&key) {
            return Some(Lane { context, stream, queue, key });
        }
        let context: Handle = get!(api, cuStreamGetCtx(stream, _)).ok()?;
        let (order, device) = (&mut self.host.order, context as DeviceId);
        let queue = match stream {
            cuda::LEGACY_STREAM => order.default_queue(device),
            cuda::PER_THREAD_STREAM => order.thread_queue(device, key.2),
            _ => {
                let flags: u32 = get!(api, cuStreamGetFlags(stream, _)).ok()?;
                let blocks = flags & cuda::NON_BLOCKING == 0;
                let kind = if blocks { QueueKind::Blocking } else { QueueKind::NonBlocking };
                order.create_queue(device, kind)
            }
        };
        let (scratch, objects) = Default::default();
        self.streams.all.insert(key, Stream { context, queue, scratch, objects, listed: None });
        Some(Lane { context, stream, queue, key })
    }

    pub fn destroy_stream(&mut self, handle: Handle) {
        if let Some(mut stream) = self.streams.all.remove(&(handle, std::ptr::null_mut(), 0)) {
            stream.scratch.release(self.api, handle);
            stream.objects.release(self.api, handle);
        }
    }

    pub fn begin_capture(&mut self, stream: Handle) {
        self.streams.capturing.push(stream);
    }

    pub fn end_capture(&mut self, stream: Handle) {
        if let Some(index) = self.streams.capturing.iter().position(|&known| known == stream) {
            self.streams.capturing.swap_remove(index);
        }
    }

    pub fn record(&mut self, lane: Lane, event: Handle) {
        self.streams.events.insert(event, Some(self.host.order.record(lane.queue)));
    }

    pub fn import_event(&mut self, event: Handle) {
        self.streams.events.insert(event, None);
    }

    pub fn destroy_event(&mut self, event: Handle) {
        self.streams.events.remove(&event);
    }

    pub fn enqueue_wait(&mut self, lane: Lane, event: Handle) {
        match self.streams.events.get(&event) {
            Some(Some(event)) => self.host.order.enqueue_wait(lane.queue, event),
            _ => self.wait_event(event),
        }
    }

    pub fn wait_event(&mut self, event: Handle) {
        match self.streams.events.get(&event) {
            Some(Some(event)) => self.host.order.wait_event(event),
            // The other process may have waited for any of our work.
            Some(None) => self.host.order.wait_device(None),
            None => {}
        }
    }

    /// Null is the current one.
    pub fn wait_context(&mut self, context: Handle) {
        let context = Some(context).filter(|it| !it.is_null()).or_else(|| self.current_context());
        self.host.order.wait_device(context.map(|context| context as DeviceId));
    }

    /// Memory that is zeros for the next work of `lane`, and that no other stream uses.
    pub(super) fn scratch(&mut self, lane: Lane, bytes: u64) -> Result<u64, Reason> {
        let Some(stream) = self.streams.all.get_mut(&lane.key).filter(|_| bytes > 0) else {
            return Ok(0);
        };
        let address = stream.scratch.reserve(self.api, lane.stream, bytes)?;
        call!(self.api, cuMemsetD8Async(address, 0, bytes, lane.stream))
            .map_err(context::failed)?;
        Ok(address)
    }

    /// The program is out of memory, so we give back what we can. That waits for the device.
    pub fn release_scratch(&mut self) {
        let streams = self.streams.all.values_mut().filter(|stream| stream.scratch.bytes > 0);
        for stream in streams.filter(|_| self.streams.capturing.is_empty()) {
            call!(self.api, cuMemFree_v2(std::mem::take(&mut stream.scratch).address)).ok();
        }
    }

    /// The table of live objects for the next work of `lane`, and its length.
    pub(super) fn objects(&mut self, lane: Lane) -> Result<(u64, u32), Reason> {
        let Some(stream) = self.streams.all.get_mut(&lane.key) else { return Ok((0, 0)) };
        if stream.listed.is_none_or(|(version, _)| version != self.heap.version) {
            let pair = |range: std::ops::Range<u64>| [range.start, range.end];
            let table = Vec::from_iter(self.host.live().map(|live| pair(live.addresses())));
            let bytes = size_of_val(&*table) as u64;
            let to = stream.objects.reserve(self.api, lane.stream, bytes.next_power_of_two())?;
            // The driver takes its own copy of pageable memory before it returns.
            call!(self.api, cuMemcpyAsync(to, table.as_ptr() as u64, bytes, lane.stream))
                .map_err(context::failed)?;
            stream.listed = Some((self.heap.version, table.len() as u32));
        }
        Ok((stream.objects.address, stream.listed.map_or(0, |(_, count)| count)))
    }
}
