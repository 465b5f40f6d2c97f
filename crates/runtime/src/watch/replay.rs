//! Launches a graph one node at a time, so that each is checked as any other call is.
//!
//! The nodes run in order on the program's stream, which is one of the schedules that the graph
//! allows. The host model still sees its branches apart, so a missing edge is a `missing-sync`.

use std::ops::Range;
use std::ptr::null_mut;

use warpvet_host::{DeviceId, Event, QueueKind, Span};
use warpvet_journal::Outcome;

use super::graph::{Graph, KernelWork, Work};
use super::pointers::candidates;
use super::{Lane, Reason, Request, Watch, aside};
use crate::cuda::{self, Arguments, FillNode, Handle, KernelNode, LaunchConfig, Status, call, get};
use crate::stack::Site;

/// A kernel's name and the bytes of its arguments.
pub type LaunchKey = (String, Vec<u8>);

/// What held when a launch was captured. PyTorch reuses a graph's blocks for other tensors, so
/// their bounds at a later time say nothing.
pub struct Captured {
    site: Site,
    tensors: Vec<Range<u64>>,
}

fn key(work: &KernelWork) -> LaunchKey {
    (work.symbol.clone(), work.params.clone())
}

impl Watch {
    pub fn captured(&mut self, site: Site, node: KernelNode) {
        let Ok(work) = aside(self.api, || self.kernel_work(node, Vec::new())) else { return };
        let bounds = |(_, pointer)| self.tensors.bounds(pointer);
        let tensors = Vec::from_iter(candidates(&work.layout, &work.params).filter_map(bounds));
        let known =
            self.captured.entry(key(&work)).or_insert(Captured { site, tensors: tensors.clone() });
        // Two launches look alike, so the bounds of neither can be used.
        if known.tensors != tensors {
            known.tensors.clear();
        }
    }

    pub fn launch_graph(
        &mut self,
        site: Site,
        lane: Lane,
        instance: Handle,
        original: &dyn Fn() -> Status,
    ) -> Status {
        let Some(mut graph) = self.graphs.remove(&instance) else { return original() };
        let api = self.api;
        if let Some((event, end)) = &graph.last {
            call!(api, cuStreamWaitEvent(lane.stream, *event, 0)).ok();
            self.host.order.enqueue_wait(lane.queue, end);
        }
        let status = match self.obstacle(lane, &graph) {
            Some(reason) => self.launch_whole(&graph, &reason, original),
            None => self.replay(site, lane, &mut graph),
        };
        let create = || aside(api, || get!(api, cuEventCreate(_, cuda::NO_TIMING))).ok();
        let event = graph.last.take().map(|(event, _)| event).or_else(create);
        let event = event.filter(|&event| call!(api, cuEventRecord(event, lane.stream)).is_ok());
        graph.last = event.zip(Some(self.host.order.record(lane.queue)));
        self.graphs.insert(instance, graph);
        status
    }

    fn obstacle(&mut self, lane: Lane, graph: &Graph) -> Option<Reason> {
        if self.is_simulating() {
            return graph.obstacle.clone();
        }
        let works = || graph.nodes.iter().map(|node| &node.work);
        let mut has_pageable_end = |work: &Work| {
            let Work::Copy(copy) = work else { return false };
            copy.ends().iter().flatten().any(|end| self.resolve(end.pointer).is_none())
        };
        // On a stream, such a copy would read its source before the host function has run.
        let is_early =
            works().any(|work| matches!(work, Work::Host(_))) && works().any(&mut has_pageable_end);
        let reasons = [
            (is_early, "its graph has a host function and a copy of pageable memory"),
            (self.contexts.len() > 1, "it is in a graph, and the process has several contexts"),
            (self.current_context() != Some(lane.context), "its stream's context is not current"),
        ];
        let first = || reasons.into_iter().find(|reason| reason.0).map(|reason| reason.1.into());
        graph.obstacle.clone().or_else(first)
    }

    fn launch_whole(
        &mut self,
        graph: &Graph,
        reason: &str,
        original: &dyn Fn() -> Status,
    ) -> Status {
        // It may write and allocate anything, and its events may order any work.
        self.written.assume_all();
        self.host.forget_freed();
        self.host.order.wait_device(None);
        let mut is_named = false;
        for node in graph.nodes.iter().filter(|node| node.is_enabled) {
            if let Work::Kernel(work) = &node.work {
                let name = warpvet_front_ptx::demangle(&work.symbol);
                self.log.launches(&name, Outcome::Unchecked(reason.into())).add_one();
                is_named = true;
            }
        }
        if !is_named {
            self.log.gap(None, &format!("some work, since {reason}"));
        }
        original()
    }

    fn replay(&mut self, site: Site, lane: Lane, graph: &mut Graph) -> Status {
        let start = self.host.order.record(lane.queue);
        let mut ends: Vec<Event> = Vec::with_capacity(graph.nodes.len());
        let mut status = cuda::SUCCESS;
        for node in &graph.nodes {
            let order = &mut self.host.order;
            while graph.queues.len() <= node.branch {
                graph
                    .queues
                    .push(order.create_queue(lane.context as DeviceId, QueueKind::NonBlocking));
            }
            let branch = lane.with_queue(graph.queues[node.branch]);
            let before = node.after.iter().map(|&before| &ends[before]);
            before.chain([&start]).for_each(|end| order.enqueue_wait(branch.queue, end));
            if node.is_enabled && status == cuda::SUCCESS {
                status = self.perform(site, branch, &node.work);
            }
            ends.push(self.host.order.record(branch.queue));
        }
        for &queue in &graph.queues {
            let end = self.host.order.record(queue);
            self.host.order.enqueue_wait(lane.queue, &end);
        }
        status
    }

    fn perform(&mut self, site: Site, lane: Lane, work: &Work) -> Status {
        if let Some(status) = self.perform_simulated(site, lane, work) {
            return status;
        }
        let (api, stream) = (self.api, lane.stream);
        match work {
            Work::Kernel(work) => self.perform_kernel(site, lane, work),
            Work::Copy(copy) => {
                self.copy(site, lane, copy.ends(), false);
                match copy.ends().map(|end| end.filter(Span::is_linear)) {
                    [Some(to), Some(from)] => unsafe {
                        (api.cuMemcpyAsync)(
                            to.pointer + to.offset,
                            from.pointer + from.offset,
                            to.bytes,
                            stream,
                        )
                    },
                    _ => unsafe { (api.cuMemcpy3DAsync_v2)((&raw const **copy).cast(), stream) },
                }
            }
            Work::Fill(fill) => {
                self.fill(site, lane, fill, false);
                let FillNode { pointer, pitch, value, width, height, .. } = *fill;
                let (line, rows) = match fill.element_bytes {
                    1 => (api.cuMemsetD8Async, api.cuMemsetD2D8Async),
                    2 => (api.cuMemsetD16Async, api.cuMemsetD2D16Async),
                    _ => (api.cuMemsetD32Async, api.cuMemsetD2D32Async),
                };
                match height {
                    1 => unsafe { line(pointer, value, width, stream) },
                    _ => unsafe { rows(pointer, pitch, value, width, height, stream) },
                }
            }
            Work::Host(host) => {
                self.host.order.wait_queue(lane.queue);
                unsafe { (api.cuLaunchHostFunc)(stream, host.function, host.data) }
            }
            &Work::Wait(event) => {
                self.enqueue_wait(lane, event);
                unsafe { (api.cuStreamWaitEvent)(stream, event, 0) }
            }
            &Work::Record(event) => {
                self.record(lane, event);
                unsafe { (api.cuEventRecord)(event, stream) }
            }
            Work::Allocate(_) | Work::Free(_) | Work::Nothing => cuda::SUCCESS,
        }
    }

    fn perform_kernel(&mut self, site: Site, lane: Lane, work: &KernelWork) -> Status {
        let KernelWork { function, shape, ref attributes, .. } = *work;
        let place =
            |place: &Range<u32>| work.params[place.start as usize..].as_ptr().cast_mut().cast();
        let mut each = Vec::from_iter(work.layout.iter().map(place));
        let arguments = Arguments { each: each.as_mut_ptr(), extra: null_mut() };
        let (api, config) = (self.api, LaunchConfig::new(shape, lane.stream, attributes));
        let original = || unsafe {
            (api.cuLaunchKernelEx)((&raw const config).cast(), function, arguments.each, null_mut())
        };
        let captured = self.captured.get(&key(work));
        let (site, tensors) =
            captured.map_or((site, Vec::new()), |it| (it.site, it.tensors.clone()));
        let node = KernelNode { function, shape, arguments };
        self.launch(
            lane,
            &Request { site, node, attributes, tensors: Some(&tensors), original: &original },
        )
    }
}
