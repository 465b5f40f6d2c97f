//! Puts a command in a queue, and runs it as soon as nothing that it waits for is unfinished.

use opencl_sys::*;
use smallvec::SmallVec;
use warpvet_host as host;

use super::event::Event;
use super::objects::Handle;
use super::passing::{counted, put};
use super::queue::{Place, Queue};
use super::{Platform, Result, require};

/// The last three arguments of every command: the events to wait for, and where its own goes.
pub type Sequence = (cl_uint, *const Handle, *mut Handle);

/// How a command orders the others of an out-of-order queue.
#[derive(Clone, Copy, Default)]
pub struct Role {
    /// It comes after all earlier ones.
    pub follows_all: bool,
    /// All later ones come after it.
    pub is_barrier: bool,
}

pub struct Command<'a> {
    pub queue: Handle,
    pub kind: cl_command_type,
    pub sequence: Sequence,
    /// The live objects that must last until it has run.
    pub uses: &'a [Handle],
    pub is_blocking: bool,
    pub role: Role,
}

impl<'a> Command<'a> {
    pub fn new(queue: Handle, kind: cl_command_type, sequence: Sequence) -> Self {
        Command { queue, kind, sequence, uses: &[], is_blocking: false, role: Role::default() }
    }

    pub fn using(self, uses: &'a [Handle]) -> Self {
        Command { uses, ..self }
    }

    pub fn blocking(self, is_blocking: cl_bool) -> Self {
        Command { is_blocking: is_blocking != CL_FALSE, ..self }
    }
}

type Work = Box<dyn FnOnce(&mut Platform, host::Queue) -> Result>;
type Handles = SmallVec<[Handle; 4]>;

/// A command that has yet to run. It holds each object that it names.
pub struct Deferred {
    event: Handle,
    queue: Handle,
    role: Role,
    /// The events that the program listed. If one fails, so does the command.
    waits: Handles,
    /// The events of unfinished commands that its queue puts before it.
    follows: Handles,
    uses: Handles,
    work: Work,
}

impl Platform {
    /// `work` is given the host model's queue to do its work in. If it runs in this call, its error
    /// is the call's, and otherwise it is the status of the command's event.
    pub fn enqueue(
        &mut self,
        command: Command,
        work: impl FnOnce(&mut Platform, host::Queue) -> Result + 'static,
    ) -> Result {
        self.enqueue_boxed(command, Box::new(work))
    }

    /// The checks that every command has, for a caller that must know before it prepares one.
    pub fn admit(&mut self, command: &Command) -> Result<Handles> {
        self.check::<Queue>(command.queue)?;
        let (count, list, _) = command.sequence;
        let waits = counted(count, list, CL_INVALID_EVENT_WAIT_LIST)?;
        for &event in waits {
            self.check::<Event>(event).map_err(|_| CL_INVALID_EVENT_WAIT_LIST)?;
        }
        let context = |handle: &Handle| self.objects.slot(*handle).context;
        let mut contexts = waits.iter().chain(command.uses).map(context);
        require(contexts.all(|own| own == context(&command.queue)), CL_INVALID_CONTEXT)?;
        Ok(waits.into())
    }

    fn enqueue_boxed(&mut self, command: Command, work: Work) -> Result {
        let waits = self.admit(&command)?;
        let Command { queue, kind, sequence: (_, _, out), uses, is_blocking, role } = command;
        let event = self.insert(Event::new(queue, kind, self.nanoseconds()), &[queue]);
        let own = self.get::<Queue>(queue)?;
        let mut earlier = own.deferred.iter().rev();
        let follows: Handles = match (own.is_in_order(), role.follows_all) {
            (true, _) => earlier.next().into_iter().map(|it| it.0).collect(),
            (false, true) => earlier.map(|it| it.0).collect(),
            (false, false) => {
                earlier.find(|it| it.1.is_barrier).into_iter().map(|it| it.0).collect()
            }
        };
        // Another thread's `clFinish` holds nothing back.
        own.deferred
            .push_back((event, Role { is_barrier: role.is_barrier && !is_blocking, ..role }));
        let deferred = Deferred { event, queue, role, waits, follows, uses: uses.into(), work };
        deferred.held().chain([event]).for_each(|held| self.objects.hold(held));
        let mut result = Ok(());
        if self.is_ready(&deferred) {
            result = self.run(deferred, false);
        } else {
            self.deferred.push(deferred);
        }
        if result.is_ok() && !out.is_null() {
            put(out, self.objects.hand_out(event));
        }
        if result.is_ok() && is_blocking {
            self.await_event(event);
        }
        self.let_go(event);
        result
    }

    fn is_ready(&mut self, command: &Deferred) -> bool {
        let mut events = command.waits.iter().chain(&command.follows);
        events.all(|&event| self.objects.find::<Event>(event).is_none_or(|it| it.has_ended()))
    }

    /// A user event has been set. A command waits only for older ones, so one pass is enough.
    pub fn run_deferred(&mut self) -> Result {
        for command in std::mem::take(&mut self.deferred) {
            if self.is_ready(&command) {
                self.site = self.objects.slot(command.event).created;
                self.run(command, true)?;
            } else {
                self.deferred.push(command);
            }
        }
        Ok(())
    }

    fn run(&mut self, command: Deferred, is_late: bool) -> Result {
        let held: Handles = command.held().collect();
        let Deferred { event, queue, role, waits, work, .. } = command;
        let (mut places, mut clocks) = (SmallVec::<[Place; 4]>::new(), Vec::new());
        let mut inherited = None;
        for &awaited in &waits {
            let awaited = self.get::<Event>(awaited)?;
            places.extend(awaited.place);
            clocks.push(awaited.clock.clone());
            inherited = inherited.or((awaited.status < 0).then_some(awaited.error));
        }
        let own = self.objects.find::<Queue>(queue).ok_or(CL_INVALID_COMMAND_QUEUE)?;
        own.deferred.iter().position(|it| it.0 == event).map(|index| own.deferred.remove(index));
        let place = own.place(&mut self.host.order, role, &places);
        clocks.iter().for_each(|clock| self.host.order.enqueue_wait(place.0, clock));

        let started = self.nanoseconds();
        let result = if inherited.is_some() { Ok(()) } else { work(self, place.0) };
        let (clock, ended) = (self.host.order.record(place.0), self.nanoseconds());
        if role.is_barrier {
            self.get::<Queue>(queue)?.raise_barrier(role, &clock);
        }
        let (status, error) = match (inherited, result) {
            (Some(error), _) => {
                let why = "the command did not run, since an event that it waits for failed";
                let error = error.unwrap_or_else(|| self.raise_error(why));
                (CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, Some(error))
            }
            (None, Err(status)) if is_late => {
                (status, Some(self.raise_error(&format!("the command failed with {status}"))))
            }
            (None, result) => (result.err().unwrap_or(CL_COMPLETE), None),
        };
        let own = self.get::<Event>(event)?;
        (own.place, own.clock, own.error) = (Some(place), clock, error);
        own.times[1..].copy_from_slice(&[started, started, ended, ended]);
        self.end_event(event, status)?;
        held.into_iter().for_each(|held| self.let_go(held));
        if is_late { Ok(()) } else { result }
    }

    /// The model collects errors by the queue, so each gets a queue of its own.
    fn raise_error(&mut self, why: &str) -> host::Queue {
        let name = self.host.order.create_queue(0, host::QueueKind::NonBlocking);
        self.host.raise_error(&self.site, name, why);
        name
    }
}

impl Deferred {
    fn held(&self) -> impl Iterator<Item = Handle> {
        self.waits.iter().chain(&self.follows).chain(&self.uses).copied().chain([self.event])
    }
}
