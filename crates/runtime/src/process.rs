//! What the entry points of every API need of the process that they are in.

use std::any::Any;
use std::error::Error;
use std::io::Write;
use std::path::Path;

use warpvet_journal::{SETTINGS_VARIABLE, Settings};

pub fn warn(message: &str) {
    writeln!(std::io::stderr(), "warpvet: {message}").ok();
}

/// An API's state, if the process is under `run`. From now on, panics are for callers to report.
pub fn start<T>(create: impl FnOnce(Settings) -> Result<T, Box<dyn Error>>) -> Option<T> {
    let path = std::env::var_os(SETTINGS_VARIABLE)?;
    std::panic::set_hook(Box::new(|_| {}));
    let state = Settings::load(Path::new(&path)).map_err(Into::into).and_then(create);
    state.inspect_err(|why| warn(&format!("this process is not checked: {why}"))).ok()
}

pub fn is_traced() -> bool {
    std::env::var_os("WARPVET_TRACE").is_some()
}

pub fn describe_panic(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    format!("an internal error in warpvet: {text}")
}

/// Runs an analysis. They recurse over expressions, and the program's thread may have little stack.
pub fn analyse<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    /// The calling thread only waits, so nothing is used by two threads at once.
    struct Lent<T>(T);
    unsafe impl<T> Send for Lent<T> {}
    impl<T> Lent<T> {
        fn take(self) -> T {
            self.0
        }
    }
    let work = Lent(work);
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(256 << 20);
        let thread = thread.spawn_scoped(scope, move || Lent(work.take()()));
        let thread = thread.map_err(|error| format!("no thread could be started: {error}"))?;
        thread.join().map_err(|panic| describe_panic(&*panic))?.take()
    })
}

/// An array that the program passed. Empty for a null pointer.
pub fn slice<'a, T>(first: *const T, count: usize) -> &'a [T] {
    if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}
