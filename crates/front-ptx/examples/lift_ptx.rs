//! Prints the kernel IR of a PTX file: `cargo run --example lift_ptx -- FILE`.

use std::error::Error;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    let path = PathBuf::from(std::env::args_os().nth(1).ok_or("give a PTX file")?);
    for kernel in warpvet_front_ptx::load(&path, &std::fs::read(&path)?)? {
        warpvet_ir::validate(&kernel)?;
        println!("{kernel}");
    }
    Ok(())
}
