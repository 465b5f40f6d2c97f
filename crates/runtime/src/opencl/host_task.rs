//! SYCL's host tasks. To the host model each is work in a lane of its own, like a kernel.
//!
//! The runtime's thread waits for what a task depends on, which orders the lane and not the host.
//! The task's loads and stores are gathered while it runs. A *mark* then follows it in its queue.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::AtomicU16;

use rangemap::RangeSet;
use rustc_hash::FxHashMap;
use warpvet_host::{self as host, Access, Effect, QueueKind};
use warpvet_journal::Frame;

use super::command::Command;
use super::passing::Pointer;
use super::sycl::tell;
use super::{Platform, Result};
use crate::host_access::Touch;
use crate::stack::Site;

/// A task shares its lane with the one this many before it, which can only hide a fault.
const MAX_LANES: usize = 64;

#[derive(Default)]
pub struct Tasks {
    /// The last is that of the tasks that have not ended.
    lanes: VecDeque<host::Queue>,
    unfinished: usize,
    /// By the place, the allocation, and whether they are writes.
    touched: FxHashMap<(Site, u64, bool), RangeSet<u64>>,
}

thread_local! {
    static IS_IN_TASK: Cell<bool> = const { Cell::new(false) };
    /// The lane of the last task that this thread submitted.
    static SUBMITTED: Cell<Option<host::Queue>> = const { Cell::new(None) };
}

pub fn is_in_task() -> bool {
    IS_IN_TASK.get()
}

impl Platform {
    /// The lane that the present call waits on behalf of, if only the runtime has a hand in it.
    pub fn lane_of_wait(&self) -> Option<host::Queue> {
        let tasks = Some(&self.sycl.tasks).filter(|tasks| tasks.unfinished > 0)?;
        let program = std::env::current_exe().ok()?;
        let is_own =
            |frame: &Frame| matches!(frame, Frame::Native { file, .. } if *file == program);
        tasks.lanes.back().copied().filter(|_| !self.site.frames().iter().any(is_own))
    }

    /// An observer's work for a load or store of a task.
    pub fn touch_in_task(&mut self, touch: &Touch) -> Range<u64> {
        let Range { start, end } = touch.addresses;
        let found = self.host.allocation(start).map(|(it, _)| (it.addresses(), it.is_owned));
        let effect = if touch.writes { Effect::Write } else { Effect::Read };
        match found.filter(|(around, _)| around.contains(&start)) {
            // Memory that was only lent to a copy may since have been freed, and used for anything.
            Some((_, false)) if self.host.quiet_around(start, effect, start..end).end >= end => {
                start..start
            }
            Some((around, _)) => {
                let key = (Site::here(false), around.start, touch.writes);
                self.sycl.tasks.touched.entry(key).or_default().insert(start..end.min(around.end));
                start..start
            }
            None => self.host.gap_around(start),
        }
    }

    /// Checks what the running task has touched so far. If it `is_awaited`, all that the host does
    /// next comes after that.
    pub fn settle_task(&mut self, is_awaited: bool) {
        let Some(&lane) = self.sycl.tasks.lanes.back() else { return };
        for ((site, _, writes), addresses) in self.sycl.tasks.touched.drain() {
            let effect = if writes { Effect::Write } else { Effect::Read };
            let access = |own: &Range<u64>| Access::all(own.start, own.end - own.start, effect);
            self.host.run_task(&site, lane, &Vec::from_iter(addresses.iter().map(access)));
        }
        self.log_faults();
        if is_awaited {
            self.host.order.wait_queue(lane);
        }
    }

    pub fn enqueue_task_mark(&mut self, command: Command) -> Result {
        let task = SUBMITTED.get().map(|lane| self.host.order.record(lane)).unwrap_or_default();
        self.enqueue(command, move |cl, queue| {
            cl.host.order.enqueue_wait(queue, &task);
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn warpvet_sycl_submit_task() {
    tell(|cl| {
        let tasks = &mut cl.sycl.tasks;
        if tasks.unfinished == 0 && tasks.lanes.len() < MAX_LANES {
            tasks.lanes.push_back(cl.host.order.create_queue(0, QueueKind::NonBlocking));
        } else if tasks.unfinished == 0 {
            tasks.lanes.rotate_left(1);
        }
        tasks.unfinished += 1;
        SUBMITTED.set(tasks.lanes.back().copied());
    });
}

#[unsafe(no_mangle)]
extern "C" fn warpvet_sycl_start_task() {
    IS_IN_TASK.set(true);
    crate::host_access::changed();
}

#[unsafe(no_mangle)]
extern "C" fn warpvet_sycl_end_task(is_awaited: bool) {
    IS_IN_TASK.set(false);
    tell(|cl| {
        cl.settle_task(is_awaited);
        cl.sycl.tasks.unfinished -= 1;
    });
}

/// Two bytes. A copy to the first is the mark of the last task that the thread submitted.
#[unsafe(no_mangle)]
pub extern "C" fn warpvet_sycl_task_mark() -> Pointer {
    static MARK: AtomicU16 = AtomicU16::new(0);
    MARK.as_ptr().cast()
}
