//! The host's call stack, cheaply enough for every launch.
//!
//! Unwinding takes microseconds, so it is done once for each stack, noting where each return
//! address lay. Later calls at the same depth only check that those words are still the same.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};

use rustc_hash::FxHashMap;
use warpvet_journal::Frame;

use crate::loader::{self, LoadedFile};
use crate::python;

const MAX_FRAMES: usize = 64;
/// A return address lies this near to the edge of a frame.
const SEARCHED_WORDS: usize = 64;
/// The stacks that are kept for one depth. Others are unwound each time.
const MAX_ALIKE: usize = 256;

/// A place in the program. Equal stacks of one thread are one object, which is never freed.
#[derive(Clone, Copy)]
pub struct Site(&'static Stack);

impl PartialEq for Site {
    fn eq(&self, other: &Site) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Site {}

impl std::hash::Hash for Site {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        std::ptr::hash(self.0, hasher);
    }
}

enum Stack {
    Native(Vec<usize>),
    Python(Vec<Frame>),
}

struct Unwound {
    /// Where each return address lies on the stack, and its value, from the innermost.
    words: Vec<(usize, usize)>,
    site: Site,
    is_from_python: bool,
}

#[derive(Default)]
struct Known {
    by_depth: FxHashMap<usize, Vec<Unwound>>,
    native: FxHashMap<Vec<usize>, Site>,
    python: FxHashMap<python::Lines, Site>,
}

thread_local! {
    static KNOWN: RefCell<Known> = RefCell::default();
}

impl Site {
    pub fn unknown() -> Site {
        static UNKNOWN: Stack = Stack::Native(Vec::new());
        Site(&UNKNOWN)
    }

    /// The current call's place. It is in Python if a binding made the call, or with
    /// `prefers_python`, if the thread runs Python at all. The caller holds none of our locks.
    #[inline(never)]
    pub fn here(prefers_python: bool) -> Site {
        let marker = 0u8;
        let depth = std::hint::black_box(&raw const marker) as usize;
        let capture = |known: &RefCell<Known>| {
            let mut known = known.try_borrow_mut().ok()?;
            let (native, is_from_python) = known.native_site(depth);
            let python = (is_from_python || prefers_python).then(|| known.python_site());
            Some(python.flatten().unwrap_or(native))
        };
        KNOWN.try_with(capture).ok().flatten().unwrap_or_else(Site::unknown)
    }

    pub fn frames(self) -> Vec<Frame> {
        match self.0 {
            Stack::Python(frames) => frames.clone(),
            Stack::Native(addresses) => {
                let files = loader::loaded_files();
                let frame = |&address: &usize| {
                    let file = loader::file_at(&files, address)?;
                    Some(Frame::Native { file: file.path(), address: (address - file.bias) as u64 })
                };
                addresses.iter().filter_map(frame).collect()
            }
        }
    }
}

fn intern(stack: Stack) -> Site {
    Site(Box::leak(Box::new(stack)))
}

impl Known {
    fn native_site(&mut self, depth: usize) -> (Site, bool) {
        // A word is read only if the frames below it are there, so it is on the stack too.
        let is_there = |&(at, value): &(usize, usize)| unsafe { read_word(at) == value };
        let alike = self.by_depth.entry(depth).or_default();
        if let Some(known) = alike.iter().find(|known| known.words.iter().all(is_there)) {
            return (known.site, known.is_from_python);
        }
        let (words, own) = (unwind(depth), loader::own_file().addresses);
        let addresses = words.iter().map(|word| word.1).skip_while(|at| own.contains(at));
        let addresses: Vec<usize> = addresses.collect();
        let files = loader::loaded_files();
        let caller = addresses.first().and_then(|&address| loader::file_at(&files, address));
        let is_from_python = caller.is_some_and(is_python_binding);
        let site = self.native.entry(addresses);
        let site = *site.or_insert_with_key(|addresses| intern(Stack::Native(addresses.clone())));
        if alike.len() < MAX_ALIKE {
            alike.push(Unwound { words, site, is_from_python });
        }
        (site, is_from_python)
    }

    fn python_site(&mut self) -> Option<Site> {
        python::with_stack(MAX_FRAMES, |stack| {
            let site = self.python.entry(stack.lines.clone());
            *site.or_insert_with(|| intern(Stack::Python(stack.keep())))
        })
    }
}

/// Such code holds no lock of its own when it calls the driver, so it can wait for Python's.
fn is_python_binding(file: &LoadedFile) -> bool {
    [".cpython-", ".abi3.", "libffi", "libtorch_python"].iter().any(|part| file.has_in_name(part))
}

unsafe fn read_word(at: usize) -> usize {
    unsafe { (at as *const usize).read_volatile() }
}

unsafe extern "C" {
    fn _Unwind_Backtrace(
        step: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    /// The stack pointer of the context's function, as it made its call.
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

/// The return addresses that lie above `depth`, and where they lie.
#[inline(never)]
fn unwind(depth: usize) -> Vec<(usize, usize)> {
    extern "C" fn step(context: *mut c_void, frames: *mut c_void) -> c_int {
        let frames = unsafe { &mut *frames.cast::<Vec<(usize, usize)>>() };
        frames.push(unsafe { (_Unwind_GetCFA(context), _Unwind_GetIP(context)) });
        c_int::from(frames.len() >= MAX_FRAMES)
    }
    let mut frames: Vec<(usize, usize)> = Vec::with_capacity(MAX_FRAMES);
    unsafe { _Unwind_Backtrace(step, (&raw mut frames).cast()) };
    let locate = |pair: &[(usize, usize)]| {
        let (callee, address) = (pair[0].0..pair[1].0, pair[1].1);
        let words = callee.step_by(size_of::<usize>());
        let near = words.clone().rev().take(SEARCHED_WORDS).chain(words.take(SEARCHED_WORDS));
        near.filter(|&at| at > depth)
            .find(|&at| unsafe { read_word(at) } == address)
            .zip(Some(address))
    };
    frames.windows(2).filter_map(locate).filter(|word| word.1 != 0).collect()
}
