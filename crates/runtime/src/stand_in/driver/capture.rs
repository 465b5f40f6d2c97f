//! Streams whose work goes into a graph.

use std::cell::Cell;
use std::ffi::c_int;

use rustc_hash::FxHashSet;

use super::graph::Work;
use super::*;
use crate::cuda::LEGACY_STREAM;
use crate::stand_in::{enter, put, require, take};

/// A `CUstreamCaptureMode`. The other two forbid calls that a graph cannot repeat.
const RELAXED: c_int = 2;

pub struct Capture {
    /// The key of the stream that began it.
    origin: Handle,
    /// Unless it is relaxed, the thread that began it.
    guarded: Option<libc::pthread_t>,
    is_invalid: bool,
}

/// Where a stream's next work goes.
#[derive(Clone)]
pub struct Position {
    pub graph: Handle,
    after: Vec<Handle>,
}

thread_local! {
    static MODE: Cell<c_int> = const { Cell::new(0) };
}

impl Books {
    /// A call that these captures cannot hold ends them.
    pub(super) fn forbid_captures(&mut self, is_affected: impl Fn(Handle) -> bool) -> Done {
        let affected = self.captures.0.iter_mut().filter(|(graph, _)| is_affected(**graph));
        let count = affected.map(|(_, capture)| capture.is_invalid = true).count();
        require(count == 0, STREAM_CAPTURE_UNSUPPORTED)
    }

    /// The thread makes a call that is no stream's work, such as an allocation.
    pub(super) fn act_outside_captures(&mut self) -> Done {
        let thread = Some(unsafe { libc::pthread_self() });
        let own = self.captures.0.iter().filter(|(_, it)| it.guarded == thread);
        let own = Vec::from_iter(own.map(|(&graph, _)| graph).filter(|_| MODE.get() != RELAXED));
        self.usable().and(self.forbid_captures(|graph| own.contains(&graph)))
    }

    /// None if the stream's work runs.
    pub(super) fn position(&mut self, stream: Handle) -> Done<Option<Position>> {
        let implied = self.implied_captures(stream)?;
        self.forbid_captures(|graph| implied.contains(&graph)).or(Err(STREAM_CAPTURE_IMPLICIT))?;
        let Some(position) = self.stream(stream)?.capture.clone() else { return Ok(None) };
        require(!self.captures.get(position.graph)?.is_invalid, STREAM_CAPTURE_INVALIDATED)?;
        Ok(Some(position))
    }

    /// Adds work to the stream's graph, if it has one. Otherwise this says that the work is to run.
    pub(super) fn enqueue(
        &mut self,
        stream: Handle,
        work: impl FnOnce() -> Done<Work>,
    ) -> Done<bool> {
        self.usable()?;
        let Some(Position { graph, after }) = self.position(stream)? else { return Ok(true) };
        let after = vec![self.add_node(graph, after, work()?)?];
        self.stream(stream)?.capture = Some(Position { graph, after });
        Ok(false)
    }

    /// The stream waits for an event, which may have been recorded in a capture.
    pub(super) fn join(&mut self, stream: Handle, event: Option<Position>) -> Done {
        let event = event.filter(|event| self.captures.0.contains_key(&event.graph));
        let (own, Some(mut event)) = (self.position(stream)?, event) else { return Ok(()) };
        require(self.key(stream)? != LEGACY_STREAM, STREAM_CAPTURE_IMPLICIT)?;
        if let Some(Position { graph, after }) = own {
            require(graph == event.graph, STREAM_CAPTURE_MERGE)?;
            event.after.extend(after);
            event.after.sort();
            event.after.dedup();
        }
        self.stream(stream)?.capture = Some(event);
        Ok(())
    }

    fn status(&mut self, stream: Handle) -> Done<c_int> {
        require(self.implied_captures(stream)?.is_empty(), STREAM_CAPTURE_IMPLICIT)?;
        let Some(Position { graph, .. }) = self.stream(stream)?.capture else { return Ok(0) };
        Ok(1 + c_int::from(self.captures.get(graph)?.is_invalid))
    }

    fn end_capture(&mut self, stream: Handle) -> Done<Handle> {
        let Position { graph, mut after } =
            self.stream(stream)?.capture.clone().ok_or(ILLEGAL_STATE)?;
        require(self.key(stream)? == self.captures.get(graph)?.origin, STREAM_CAPTURE_UNMATCHED)?;
        let mut joined = FxHashSet::default();
        while let Some(node) = after.pop() {
            if joined.insert(node) {
                after.extend(&self.nodes.get(node)?.after);
            }
        }
        let streams = self.streams.0.values_mut();
        let ends = streams.filter_map(|it| it.capture.take_if(|position| position.graph == graph));
        let unjoined = ends.flat_map(|end| end.after).filter(|node| !joined.contains(node)).count();
        require(!self.captures.remove(graph)?.is_invalid, STREAM_CAPTURE_INVALIDATED)?;
        require(unjoined == 0, STREAM_CAPTURE_UNJOINED).map(|()| graph)
    }
}

/// The results other than the status are optional. Gives how many `dependencies` there are.
fn describe(
    stream: Handle,
    (status, id, graph): (*mut c_int, *mut Handle, *mut Handle),
    dependencies: *mut *const Handle,
) -> Done<usize> {
    let mut books = books();
    put(status, books.status(stream)?)?;
    let Some(position) = &books.stream(stream)?.capture else { return Ok(0) };
    [id, graph].into_iter().for_each(|out| _ = put(out, position.graph));
    put(dependencies, position.after.as_ptr()).ok();
    Ok(position.after.len())
}

entries! { enter;
    cuStreamBeginCapture_v2(stream: Handle, mode: c_int) {
        let mut books = books();
        let origin = books.key(stream)?;
        require(origin != LEGACY_STREAM, STREAM_CAPTURE_UNSUPPORTED)?;
        require(books.status(stream)? == 0, ILLEGAL_STATE)?;
        let graph = books.graphs.add(Default::default());
        let guarded = (mode != RELAXED).then(|| unsafe { libc::pthread_self() });
        books.captures.0.insert(graph, Capture { origin, guarded, is_invalid: false });
        books.stream(stream)?.capture = Some(Position { graph, after: Vec::new() });
        Ok(())
    }
    cuStreamEndCapture(stream: Handle, out: *mut Handle) {
        let graph = books().end_capture(stream);
        put(out, graph.unwrap_or_default()).and(graph.map(drop))
    }
    cuStreamIsCapturing(stream: Handle, out: *mut c_int) {
        put(out, books().status(stream)?)
    }
    cuStreamGetCaptureInfo_v2(
        stream: Handle, status: *mut c_int, id: *mut Handle, graph: *mut Handle,
        dependencies: *mut *const Handle, count: *mut usize
    ) {
        put(count, describe(stream, (status, id, graph), dependencies)?).or(Ok(()))
    }
    cuStreamGetCaptureInfo_v3(
        stream: Handle, status: *mut c_int, id: *mut Handle, graph: *mut Handle,
        dependencies: *mut *const Handle, edges: *mut usize, count: *mut usize
    ) {
        put(edges, 0).ok();
        put(count, describe(stream, (status, id, graph), dependencies)?).or(Ok(()))
    }
    cuThreadExchangeStreamCaptureMode(mode: *mut c_int) {
        put(mode, MODE.replace(take(mode)?))
    }
}
