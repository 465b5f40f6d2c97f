//! Which work comes before which.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A device or a context: whatever has a default queue of its own.
pub type DeviceId = u64;

/// A queue that runs its work in order. An out-of-order queue, or a graph, is several of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Queue(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueKind {
    /// Takes turns with its device's [default queue](Order::default_queue).
    Blocking,
    /// Ordered with other queues only by events and waits.
    NonBlocking,
}

/// One piece of work, by its place in its queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Epoch {
    pub queue: Queue,
    pub tick: u64,
}

/// The work that comes before some point. The default, like an event that was never recorded,
/// holds none.
#[derive(Clone, Debug, Default)]
pub struct Event(SmallVec<[Epoch; 2]>);

struct Timeline {
    device: DeviceId,
    /// The default queue that this one takes turns with, which may be itself.
    default: Option<Queue>,
    issued: u64,
    /// How much of its work the host has waited for.
    done: u64,
    /// The work of other queues that its next work comes after.
    after: Event,
    /// The default queue's `issued` when this one last waited for it.
    seen_default: u64,
    /// Of a default queue: the blocking queues that were used since it was.
    used_since: Vec<Queue>,
    is_in_used_since: bool,
    is_busy: bool,
}

#[derive(Default)]
pub struct Order {
    queues: Vec<Timeline>,
    defaults: FxHashMap<DeviceId, Queue>,
    per_thread: FxHashMap<(DeviceId, u64), Queue>,
    /// The queues that were used since the host last waited for their whole device.
    busy: Vec<Queue>,
}

impl Order {
    pub fn create_queue(&mut self, device: DeviceId, kind: QueueKind) -> Queue {
        let default = (kind == QueueKind::Blocking).then(|| self.default_queue(device));
        self.queues.push(Timeline {
            device,
            default,
            issued: 0,
            done: 0,
            after: Event::default(),
            seen_default: 0,
            used_since: Vec::new(),
            is_in_used_since: false,
            is_busy: false,
        });
        Queue(self.queues.len() - 1)
    }

    /// How many have been created.
    pub fn queue_count(&self) -> usize {
        self.queues.len()
    }

    /// CUDA's legacy default stream.
    pub fn default_queue(&mut self, device: DeviceId) -> Queue {
        self.defaults.get(&device).copied().unwrap_or_else(|| {
            let queue = self.create_queue(device, QueueKind::NonBlocking);
            self.queues[queue.0].default = Some(queue);
            self.defaults.insert(device, queue);
            queue
        })
    }

    /// CUDA's per-thread default stream.
    pub fn thread_queue(&mut self, device: DeviceId, thread: u64) -> Queue {
        self.per_thread.get(&(device, thread)).copied().unwrap_or_else(|| {
            let queue = self.create_queue(device, QueueKind::Blocking);
            self.per_thread.insert((device, thread), queue);
            queue
        })
    }

    /// All that is in `queue` so far, and all that it comes after.
    pub fn record(&mut self, queue: Queue) -> Event {
        self.issue(queue);
        self.snapshot(queue)
    }

    /// Later work in `queue` comes after `event`.
    pub fn enqueue_wait(&mut self, queue: Queue, event: &Event) {
        self.issue(queue);
        self.join(queue, event);
    }

    /// The host waits for `event`, or learns that it has happened.
    pub fn wait_event(&mut self, event: &Event) {
        for epoch in &event.0 {
            let done = &mut self.queues[epoch.queue.0].done;
            *done = epoch.tick.max(*done);
        }
    }

    pub fn has_waited_for(&self, event: &Event) -> bool {
        event.0.iter().all(|&epoch| self.is_done(epoch))
    }

    pub fn wait_queue(&mut self, queue: Queue) {
        let event = self.record(queue);
        self.wait_event(&event);
    }

    /// The host waits for every queue of one device, or of all.
    pub fn wait_device(&mut self, device: Option<DeviceId>) {
        for queue in std::mem::take(&mut self.busy) {
            if device.is_none_or(|device| device == self.queues[queue.0].device) {
                self.wait_event(&self.snapshot(queue));
                self.queues[queue.0].is_busy = false;
            } else {
                self.busy.push(queue);
            }
        }
    }

    /// Puts one piece of work in `queue`.
    pub(crate) fn issue(&mut self, queue: Queue) -> Epoch {
        match self.queues[queue.0].default {
            Some(default) if default == queue => {
                while let Some(other) = self.queues[queue.0].used_since.pop() {
                    self.queues[other.0].is_in_used_since = false;
                    self.join(queue, &self.snapshot(other));
                }
            }
            Some(default) => {
                let latest = self.queues[default.0].issued;
                if std::mem::replace(&mut self.queues[queue.0].seen_default, latest) != latest {
                    self.join(queue, &self.snapshot(default));
                }
                if !std::mem::replace(&mut self.queues[queue.0].is_in_used_since, true) {
                    self.queues[default.0].used_since.push(queue);
                }
            }
            None => {}
        }
        let timeline = &mut self.queues[queue.0];
        if !std::mem::replace(&mut timeline.is_busy, true) {
            self.busy.push(queue);
        }
        timeline.issued += 1;
        Epoch { queue, tick: timeline.issued }
    }

    pub(crate) fn is_done(&self, epoch: Epoch) -> bool {
        epoch.tick <= self.queues[epoch.queue.0].done
    }

    /// Whether `earlier` comes before the newest work in `queue`, or with none, before the host.
    pub(crate) fn precedes(&self, earlier: Epoch, queue: Option<Queue>) -> bool {
        let covers = |known: &Epoch| known.queue == earlier.queue && earlier.tick <= known.tick;
        let follows = |queue: Queue| {
            queue == earlier.queue || self.queues[queue.0].after.0.iter().any(covers)
        };
        self.is_done(earlier) || queue.is_some_and(follows)
    }

    fn snapshot(&self, queue: Queue) -> Event {
        let timeline = &self.queues[queue.0];
        let own = Epoch { queue, tick: timeline.issued };
        let all = timeline.after.0.iter().copied().chain([own]);
        Event(all.filter(|&epoch| !self.is_done(epoch)).collect())
    }

    /// Work that the host has waited for is dropped, which keeps clocks short.
    fn join(&mut self, queue: Queue, event: &Event) {
        let mut after = std::mem::take(&mut self.queues[queue.0].after).0;
        after.extend_from_slice(&event.0);
        after.retain(|epoch| epoch.queue != queue && !self.is_done(*epoch));
        after.sort_by_key(|epoch| (epoch.queue.0, std::cmp::Reverse(epoch.tick)));
        after.dedup_by_key(|epoch| epoch.queue);
        self.queues[queue.0].after = Event(after);
    }
}
