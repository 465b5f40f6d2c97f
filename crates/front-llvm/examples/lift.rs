//! Prints the kernel IR of a file: `cargo run --example lift -- FILE [COMPILER FLAGS]`.

use std::path::PathBuf;
use std::process::ExitCode;

use warpvet_front_llvm::{Options, load};
use warpvet_toolchain::Toolchain;

fn main() -> ExitCode {
    let mut args = std::env::args_os().skip(1);
    let path = PathBuf::from(args.next().unwrap_or_default());
    let options = Options { compiler_flags: args.collect(), ..Options::default() };
    match load(&path, &options, &Toolchain::locate()) {
        Ok(unit) => {
            for kernel in &unit.kernels {
                println!("{kernel}");
                if let Err(fault) = warpvet_ir::validate(kernel) {
                    println!("invalid IR: {fault}");
                }
            }
            for template in &unit.unchecked {
                println!("not instantiated: {}", template.name);
            }
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
