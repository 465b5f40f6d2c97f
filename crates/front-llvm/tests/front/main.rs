//! Tests of the front end, with the real clang.

mod files;
mod kernels;
