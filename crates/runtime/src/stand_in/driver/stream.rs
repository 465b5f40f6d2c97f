//! Streams and events. Their work is always done, so a wait only reports errors.

use std::ffi::{c_int, c_void};
use std::time::Instant;

use super::capture::Position;
use super::graph::Work;
use super::*;
use crate::cuda::{LEGACY_STREAM, NO_TIMING, NON_BLOCKING, PER_THREAD_STREAM};
use crate::stand_in::{IS_PER_THREAD, enter, put, require};

pub const HIGHEST_PRIORITY: c_int = -5;

/// In a capture, makes an event's use a node of the graph.
const EXTERNAL: u32 = 1;

pub struct Stream {
    pub context: Handle,
    flags: u32,
    priority: c_int,
    pub capture: Option<Position>,
}

pub struct Event {
    flags: u32,
    time: Option<Instant>,
    captured: Option<Position>,
}

impl Stream {
    fn new(flags: u32, priority: c_int) -> Stream {
        Stream { context: context::current(), flags, priority, capture: None }
    }
}

impl Books {
    /// The key in `streams` of what the program means by `stream`.
    pub(super) fn key(&mut self, stream: Handle) -> Done<Handle> {
        let key = match stream {
            _ if stream == PER_THREAD_STREAM || stream.is_null() && IS_PER_THREAD.get() => {
                (unsafe { libc::pthread_self() } as usize + 1) as Handle
            }
            _ if stream == LEGACY_STREAM || stream.is_null() => LEGACY_STREAM,
            _ => return self.streams.get(stream).map(|_| stream),
        };
        require(!context::current().is_null(), INVALID_CONTEXT)?;
        self.streams.0.entry(key).or_insert_with(|| Stream::new(0, 0)).context = context::current();
        Ok(key)
    }

    pub(super) fn stream(&mut self, stream: Handle) -> Done<&mut Stream> {
        let key = self.key(stream)?;
        self.streams.get(key)
    }

    /// The graphs being captured on the streams that `stream` takes turns with.
    pub(super) fn implied_captures(&mut self, stream: Handle) -> Done<Vec<Handle>> {
        if self.key(stream)? != LEGACY_STREAM || self.captures.0.is_empty() {
            return Ok(Vec::new());
        }
        let blocking = self.streams.0.values().filter(|it| it.flags & NON_BLOCKING == 0);
        Ok(blocking.filter_map(|stream| Some(stream.capture.as_ref()?.graph)).collect())
    }

    /// The host waits for a stream.
    pub(super) fn wait_for(&mut self, stream: Handle) -> Done {
        if let Some(Position { graph, .. }) = self.position(stream)? {
            self.forbid_captures(|own| own == graph)?;
        }
        self.wait()
    }

    fn wait_for_event(&mut self, event: Handle) -> Done<Option<Instant>> {
        let Event { flags, time, ref captured } = *self.events.get(event)?;
        let graph = captured.as_ref().map(|position| position.graph);
        self.forbid_captures(|own| Some(own) == graph).or(Err(CAPTURED_EVENT))?;
        self.wait().map(|()| time.filter(|_| flags & NO_TIMING == 0))
    }
}

fn create(out: *mut Handle, flags: u32, priority: c_int) -> Done {
    let mut books = books();
    books.usable().and(require(flags <= NON_BLOCKING, INVALID_VALUE))?;
    put(out, books.streams.add(Stream::new(flags, priority.clamp(HIGHEST_PRIORITY, 0))))
}

fn record(event: Handle, stream: Handle, flags: u32) -> Done {
    let mut books = books();
    books.events.get(event)?;
    if flags == EXTERNAL {
        return books.enqueue(stream, || Ok(Work::Record(event))).map(drop);
    }
    books.usable()?;
    let captured = books.position(stream)?;
    let event = books.events.get(event)?;
    (event.time, event.captured) = (captured.is_none().then(Instant::now), captured);
    Ok(())
}

entries! { enter;
    cuStreamCreate(out: *mut Handle, flags: u32) {
        create(out, flags, 0)
    }
    cuStreamCreateWithPriority(out: *mut Handle, flags: u32, priority: c_int) {
        create(out, flags, priority)
    }
    cuStreamDestroy | cuStreamDestroy_v2(stream: Handle) {
        require(stream != LEGACY_STREAM, INVALID_HANDLE)?;
        books().streams.remove(stream).map(drop)
    }
    cuStreamSynchronize | cuStreamQuery(stream: Handle) {
        books().wait_for(stream)
    }
    cuStreamGetCtx(stream: Handle, out: *mut Handle) {
        put(out, books().stream(stream)?.context)
    }
    cuStreamGetDevice(stream: Handle, out: *mut c_int) {
        books().key(stream).and_then(|_| put(out, 0))
    }
    cuStreamGetId(stream: Handle, out: *mut Handle) {
        put(out, books().key(stream)?)
    }
    cuStreamGetFlags(stream: Handle, out: *mut u32) {
        put(out, books().stream(stream)?.flags)
    }
    cuStreamGetPriority(stream: Handle, out: *mut c_int) {
        put(out, books().stream(stream)?.priority)
    }
    // These change only how fast a GPU is.
    cuStreamSetAttribute | cuStreamAttachMemAsync(stream: Handle, _what: *mut c_void) {
        books().key(stream).map(drop)
    }
    cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) {
        let mut books = books();
        let captured = books.events.get(event)?.captured.clone();
        match flags {
            EXTERNAL => books.enqueue(stream, || Ok(Work::Wait(event))).map(drop),
            _ => books.usable().and_then(|()| books.join(stream, captured)),
        }
    }

    cuEventCreate(out: *mut Handle, flags: u32) {
        let mut books = books();
        books.usable()?;
        put(out, books.events.add(Event { flags, time: None, captured: None }))
    }
    cuEventDestroy | cuEventDestroy_v2(event: Handle) {
        books().events.remove(event).map(drop)
    }
    cuEventRecord(event: Handle, stream: Handle) {
        record(event, stream, 0)
    }
    cuEventRecordWithFlags(event: Handle, stream: Handle, flags: u32) {
        record(event, stream, flags)
    }
    cuEventSynchronize | cuEventQuery(event: Handle) {
        books().wait_for_event(event).map(drop)
    }
    cuEventElapsedTime | cuEventElapsedTime_v2(out: *mut f32, start: Handle, end: Handle) {
        let mut books = books();
        let times = books.wait_for_event(start)?.zip(books.wait_for_event(end)?);
        let (start, end) = times.ok_or(INVALID_HANDLE)?;
        put(out, 1e3 * ((end - start).as_secs_f32() - (start - end).as_secs_f32()))
    }
}
