//! A whole program: host code in the same IR as a kernel, and the kernels that it launches.
//!
//! Host code is a [`Kernel`] of one thread whose calls into the GPU's runtime and the C library are
//! [`Op::Host`](crate::Op::Host). Its private objects are the host's variables, its constant ones are
//! literals, and its global ones are the device variables that it names. Calls of the runtime
//! succeed. `Exit` and `Abort` both end the program.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::{Kernel, Sign};

#[derive(Clone, Debug)]
pub struct Program {
    pub host: Kernel,
    /// What [`HostOp::Launch`] counts in.
    pub kernels: Vec<Kernel>,
    /// Each device variable's [`identity`], with the bytes that it starts with before its zeros.
    pub variables: Vec<(String, Vec<u8>)>,
}

/// The part of a device variable's symbol that the host and the device agree on.
pub fn identity(symbol: &str) -> &str {
    symbol.split('.').next().and_then(|name| name.split("__static__").next()).unwrap_or(symbol)
}

/// What a run of a program is given from outside. Files that it reads in bulk hold zeros.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProgramInput {
    /// The command line, without the program's name.
    pub arguments: Vec<String>,
    /// The numbers that it reads from its standard input and from files, in order.
    pub numbers: Vec<i64>,
}

/// Streams and events are pointers. The stream 0, or 1, is the default one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HostOp {
    /// `(bytes: i64) -> ptr`. With a stream as a further argument, the memory is made in its order.
    Allocate(Allocator),
    /// `(ptr)`, and perhaps a stream. Without one, the runtime first waits for the device.
    Free(Allocator),
    /// `(to: ptr, to_pitch: i64, from: ptr, from_pitch: i64, bytes: i64, rows: i64, stream,
    /// direction: i32)`. The direction is 0 to 3 with bit 1 set for a source on the device and bit 0
    /// for a destination there, or else 4 for any.
    Transfer { is_blocking: bool },
    /// `(to: ptr, pitch: i64, i8, bytes: i64, rows: i64, stream)`.
    Set,
    /// `(grid: 3 i32, block: 3 i32, shared_bytes: i64, stream, ...)`, with one more argument for each
    /// parameter of this one of [`Program::kernels`], and last the most shared bytes that the
    /// kernel is allowed, as an `i64`.
    Launch(u32),
    /// `(is_non_blocking: bool) -> ptr`.
    CreateStream,
    /// `() -> ptr`.
    CreateEvent,
    /// `(event, stream)`.
    Record,
    /// `(stream, event)`: later work in the stream comes after the event.
    Follow,
    /// `(stream)`: the host waits.
    WaitStream,
    /// `(event)`: the host waits.
    WaitEvent,
    /// `()`: the host waits for every stream.
    WaitDevice,
    /// `()`: the host waits, and all that the runtime has allocated is freed.
    Reset,

    /// `() -> (count: i32, ptr)`: the command line.
    Arguments,
    /// `(options: ptr) -> (letter: i32, text: ptr, index: i32)`: C's `getopt`, with its `optarg` and
    /// `optind`.
    NextOption,
    /// `(text: ptr, base: i32) -> (T, length: i64)`: the number that a text starts with.
    Parse(Sign),
    /// `() -> T`: the next number of the standard input or of a file.
    Input(Sign),
    /// `(to: ptr, bytes: i64)`: fills memory from a file.
    ReadFile,
    /// `() -> T`: anything that the program's surroundings decide, such as the time. This is an
    /// everyday value of it, which a witness may rest on. Any arguments are the program's output.
    Outside(u64),
    /// `() -> i32`: C's `rand`.
    Random,
    /// `(i32)`: C's `srand`.
    Seed,
    /// `(text: ptr) -> i64`: C's `strlen`.
    TextLength,
    /// `(ptr, ptr, most: i64) -> i32`: C's `memcmp`, or if it `stops` at a zero, `strncmp`.
    Order { stops: bool },
    /// `(...) -> T...`: a function whose code is not followed.
    Foreign { name: Arc<str>, reach: Reach },
}

impl HostOp {
    /// Whether it makes, uses or orders what the device has.
    pub fn concerns_device(&self) -> bool {
        use HostOp::*;
        match self {
            Allocate(allocator) | Free(allocator) => *allocator != Allocator::Heap,
            Transfer { .. } | Set | Launch(_) | CreateStream | CreateEvent | Record | Follow => {
                true
            }
            WaitStream | WaitEvent | WaitDevice | Reset => true,
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Allocator {
    /// It frees `Managed` memory too.
    Device,
    Managed,
    Pinned,
    /// Ordinary host memory.
    Heap,
}

/// What a function whose code is not followed can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Reach {
    /// Change whatever its arguments lead to, as the C library's may.
    Arguments,
    /// Do that on the device too, as cuBLAS's may.
    Device,
    /// Also free that memory, or keep it for a later call, as the user's own may.
    Everything,
}
