//! Handles, and the lives of the objects that they name.
//!
//! An object lives while the program or another object refers to it. Its handle is remembered for
//! long afterwards, so that a later use is a finding.

use std::any::Any;
use std::collections::VecDeque;

use opencl_sys::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpvet_host::Fault;
use warpvet_ir::Kind;

use super::passing::Pointer;
use super::{Callback, Platform, Result, dispatch};
use crate::stack::Site;

/// The most handles of destroyed objects that are remembered.
const REMEMBERED: usize = 1 << 16;

/// The address of a [`Header`].
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Handle(pub usize);

impl Handle {
    pub const NULL: Handle = Handle(0);

    pub fn of(header: &Header) -> Handle {
        Handle(std::ptr::from_ref(header) as usize)
    }
}

/// What an ICD loader expects at every handle.
#[repr(C)]
pub struct Header(&'static dispatch::Table);

impl Header {
    pub fn new() -> Header {
        Header(dispatch::table())
    }
}

/// A sort of object.
pub trait Class: Any + Sized {
    const NAME: &str;
    /// The status for a handle that names no such object.
    const INVALID: cl_int;

    fn destroy(self, _: &mut Platform) {}

    /// Whether the host model reports its leak.
    fn is_an_allocation(&self) -> bool {
        false
    }
}

/// [`Class`], for an object whose type is not known.
trait Object: Any {
    fn end(self: Box<Self>, platform: &mut Platform);
    fn leak(&self) -> Option<String>;
}

impl<T: Class> Object for T {
    fn end(self: Box<Self>, platform: &mut Platform) {
        (*self).destroy(platform);
    }

    fn leak(&self) -> Option<String> {
        (!self.is_an_allocation()).then(|| format!("this {} is never released", T::NAME))
    }
}

pub struct Slot {
    /// The program's own count.
    pub references: cl_uint,
    pub context: Handle,
    pub created: Site,
    /// How many objects and commands keep it alive.
    holders: usize,
    holds: SmallVec<[Handle; 2]>,
    /// The call that gave up the program's last reference.
    released: Option<Site>,
    on_destruction: Vec<Callback>,
    header: Box<Header>,
    object: Box<dyn Object>,
}

#[derive(Default)]
pub struct Objects {
    live: FxHashMap<Handle, Slot>,
    /// Where each was created and released.
    destroyed: FxHashMap<Handle, (Site, Site)>,
    /// Their headers, from the oldest, which keep their addresses from being used again.
    quarantine: VecDeque<Box<Header>>,
}

impl Objects {
    /// The object, if it is alive and of this class.
    pub fn find<T: Class>(&mut self, handle: Handle) -> Option<&mut T> {
        (&mut *self.live.get_mut(&handle)?.object as &mut dyn Any).downcast_mut()
    }

    /// Of a live object.
    pub fn slot(&self, handle: Handle) -> &Slot {
        &self.live[&handle]
    }

    pub fn hold(&mut self, handle: Handle) {
        self.live.entry(handle).and_modify(|slot| slot.holders += 1);
    }

    /// Makes an object that only commands have referred to the program's too.
    pub fn hand_out(&mut self, handle: Handle) -> Handle {
        self.live.entry(handle).and_modify(|slot| slot.references += 1);
        handle
    }
}

impl Platform {
    /// An object that keeps `holds` alive, and has the context of the first. The program has no
    /// reference to it yet.
    pub fn insert<T: Class>(&mut self, object: T, holds: &[Handle]) -> Handle {
        let header = Box::new(Header::new());
        let handle = Handle::of(&header);
        holds.iter().for_each(|&held| self.objects.hold(held));
        let slot = Slot {
            references: 0,
            context: holds.first().map_or(handle, |&first| self.objects.slot(first).context),
            created: self.site,
            holders: 0,
            holds: holds.into(),
            released: None,
            on_destruction: Vec::new(),
            header,
            object: Box::new(object),
        };
        self.objects.live.insert(handle, slot);
        handle
    }

    /// [`Self::insert`], for the program.
    pub fn create<T: Class>(&mut self, object: T, holds: &[Handle]) -> Handle {
        let handle = self.insert(object, holds);
        self.objects.hand_out(handle)
    }

    /// The object that the program names.
    pub fn get<T: Class>(&mut self, handle: Handle) -> Result<&mut T> {
        if self.objects.find::<T>(handle).is_none()
            && let Some(&life) = self.objects.destroyed.get(&handle)
        {
            let message = format!("the program uses this {} after it was released", T::NAME);
            self.report_life(Kind::UseAfterFree, message, life);
        }
        self.objects.find(handle).ok_or(T::INVALID)
    }

    pub fn check<T: Class>(&mut self, handle: Handle) -> Result {
        self.get::<T>(handle).map(drop)
    }

    fn report_life(&mut self, kind: Kind, message: String, (created, released): (Site, Site)) {
        let fault = Fault::new(kind, &self.site, message).with(&created, "created here");
        self.log.fault(None, &fault.with(&released, "released here"));
    }

    pub fn retain<T: Class>(&mut self, handle: Handle) -> Result {
        self.check::<T>(handle)?;
        self.objects.hand_out(handle);
        Ok(())
    }

    pub fn release<T: Class>(&mut self, handle: Handle) -> Result {
        let (site, is_right_class) = (self.site, self.objects.find::<T>(handle).is_some());
        let life = match self.objects.live.get_mut(&handle).filter(|_| is_right_class) {
            Some(slot) if slot.references > 0 => {
                slot.references -= 1;
                slot.released = Some(site);
                self.destroy_if_unused(handle);
                return Ok(());
            }
            Some(slot) => slot.released.map(|released| (slot.created, released)),
            None => self.objects.destroyed.get(&handle).copied(),
        };
        if let Some(life) = life {
            let message = format!("the program releases this {} once too often", T::NAME);
            self.report_life(Kind::InvalidFree, message, life);
        } else if handle != Handle::NULL {
            let message = format!("the program releases {:#x}, which is no {}", handle.0, T::NAME);
            return self.fail(Kind::InvalidFree, message, T::INVALID);
        }
        Err(T::INVALID)
    }

    /// Undoes [`Objects::hold`].
    pub fn let_go(&mut self, handle: Handle) {
        self.objects.live.entry(handle).and_modify(|slot| slot.holders -= 1);
        self.destroy_if_unused(handle);
    }

    fn destroy_if_unused(&mut self, handle: Handle) {
        let is_unused = |slot: &Slot| slot.references == 0 && slot.holders == 0;
        let Objects { live, destroyed, quarantine } = &mut self.objects;
        let is_unused = live.get(&handle).is_some_and(is_unused);
        let Some(slot) = is_unused.then(|| live.remove(&handle)).flatten() else { return };
        if let Some(released) = slot.released {
            destroyed.insert(handle, (slot.created, released));
            quarantine.push_back(slot.header);
            if quarantine.len() > REMEMBERED {
                quarantine.pop_front().map(|oldest| destroyed.remove(&Handle::of(&oldest)));
            }
        }
        self.callbacks.extend(slot.on_destruction.into_iter().rev());
        slot.object.end(self);
        slot.holds.into_iter().for_each(|held| self.let_go(held));
    }

    pub fn call_on_destruction<T: Class>(
        &mut self,
        handle: Handle,
        (notify, data): (Notify, Pointer),
    ) -> Result {
        self.check::<T>(handle)?;
        let notify = notify.ok_or(CL_INVALID_VALUE)?;
        let callback = Box::new(move || unsafe { notify(handle, data) });
        self.objects.live.entry(handle).and_modify(|slot| slot.on_destruction.push(callback));
        Ok(())
    }

    pub fn report_leaks(&mut self) {
        let mut kept = Vec::from_iter(self.objects.live.iter().filter(|it| it.1.references > 0));
        kept.sort_by_key(|(handle, _)| **handle);
        for (_, slot) in kept {
            let leak = slot.object.leak().map(|text| Fault::new(Kind::Leak, &slot.created, text));
            leak.inspect(|leak| self.log.fault(None, leak));
        }
    }
}

/// A callback of the program's that is given an object.
pub type Notify = Option<unsafe extern "C" fn(Handle, Pointer)>;
