//! The stack of the Python interpreter, if the process has one, through its stable functions.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

use smallvec::SmallVec;
use warpvet_journal::Frame;

use crate::{cuda, loader};

type Object = *mut c_void;

/// The code object and line of each frame, from the innermost.
pub type Lines = SmallVec<[(usize, c_int); 16]>;

struct Python {
    is_initialized: unsafe extern "C" fn() -> c_int,
    thread_state: unsafe extern "C" fn() -> *mut c_void,
    lock: unsafe extern "C" fn() -> c_int,
    unlock: unsafe extern "C" fn(c_int),
    top_frame: unsafe extern "C" fn(*mut c_void) -> Object,
    caller: unsafe extern "C" fn(Object) -> Object,
    code: unsafe extern "C" fn(Object) -> Object,
    line: unsafe extern "C" fn(Object) -> c_int,
    attribute: unsafe extern "C" fn(Object, *const c_char) -> Object,
    utf8: unsafe extern "C" fn(Object) -> *const c_char,
    clear_error: unsafe extern "C" fn(),
    hold: unsafe extern "C" fn(Object),
    release: unsafe extern "C" fn(Object),
}

impl Python {
    fn find() -> Option<Python> {
        fn function<F>(name: &CStr) -> Option<F> {
            let address = loader::symbol(libc::RTLD_DEFAULT, name);
            (!address.is_null()).then(|| unsafe { std::mem::transmute_copy(&address) })
        }
        Some(Python {
            is_initialized: function(c"Py_IsInitialized")?,
            thread_state: function(c"PyGILState_GetThisThreadState")?,
            lock: function(c"PyGILState_Ensure")?,
            unlock: function(c"PyGILState_Release")?,
            top_frame: function(c"PyThreadState_GetFrame")?,
            caller: function(c"PyFrame_GetBack")?,
            code: function(c"PyFrame_GetCode")?,
            line: function(c"PyFrame_GetLineNumber")?,
            attribute: function(c"PyObject_GetAttrString")?,
            utf8: function(c"PyUnicode_AsUTF8")?,
            clear_error: function(c"PyErr_Clear")?,
            hold: function(c"Py_IncRef")?,
            release: function(c"Py_DecRef")?,
        })
    }

    fn text(&self, object: Object, attribute: &CStr) -> String {
        let value = unsafe { (self.attribute)(object, attribute.as_ptr()) };
        let utf8 = if value.is_null() { std::ptr::null() } else { unsafe { (self.utf8)(value) } };
        if utf8.is_null() {
            unsafe { (self.clear_error)() };
        }
        let text = cuda::text(utf8);
        unsafe { (self.release)(value) };
        text
    }
}

pub struct Stack<'p> {
    python: &'p Python,
    pub lines: Lines,
}

impl Stack<'_> {
    /// Describes the frames, and keeps their code alive so that its addresses stay unique.
    pub fn keep(&self) -> Vec<Frame> {
        let frame = |&(code, line): &(usize, c_int)| {
            unsafe { (self.python.hold)(code as Object) };
            let text = |attribute| self.python.text(code as Object, attribute);
            let (file, function) = (text(c"co_filename").into(), text(c"co_name"));
            Frame::Python { file, line: line.max(0) as u32, function }
        };
        self.lines.iter().map(frame).collect()
    }
}

/// Holds the interpreter's lock while `look` runs. `None` if this thread is running no Python.
pub fn with_stack<T>(most: usize, look: impl FnOnce(&Stack) -> T) -> Option<T> {
    static PYTHON: OnceLock<Option<Python>> = OnceLock::new();
    let python = PYTHON.get_or_init(Python::find).as_ref()?;
    unsafe {
        let thread = ((python.is_initialized)() != 0).then(|| (python.thread_state)());
        let thread = thread.filter(|thread| !thread.is_null())?;
        let before = (python.lock)();
        let (mut lines, mut frame) = (Lines::new(), (python.top_frame)(thread));
        while !frame.is_null() && lines.len() < most {
            let (code, caller) = ((python.code)(frame), (python.caller)(frame));
            lines.push((code as usize, (python.line)(frame)));
            (python.release)(code);
            (python.release)(std::mem::replace(&mut frame, caller));
        }
        (python.release)(frame);
        let result = (!lines.is_empty()).then(|| look(&Stack { python, lines }));
        (python.unlock)(before);
        result
    }
}
