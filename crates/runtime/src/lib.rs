//! The library that `warpvet run` preloads into a program.
//!
//! `hooks` stands between the program and the CUDA driver, and turns each call into a step of
//! `watch`, which feeds the host model, swaps kernels for guarded ones and writes the journal.
//! `watch` reaches the device only through the table of functions that `loader` fills, so another
//! library can stand in for the driver.
//!
//! C entry points take no context, so `hooks` holds the process's one `Watch` in a static.
//!
//! # Safety
//! A hook has the contract of the function that it replaces, and reads the program's pointers only
//! as that function would. Calls of the driver pass live handles and pointers to enough memory.

#![cfg(target_os = "linux")]

mod cache;
mod contract;
mod cuda;
mod hooks;
mod host_access;
mod loader;
mod log;
mod opencl;
mod process;
mod python;
mod selection;
mod simulated;
mod sizes;
mod stack;
mod stand_in;
mod watch;

/// The program's heap must be as it is in a native run: many read fresh memory and expect zeros.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
