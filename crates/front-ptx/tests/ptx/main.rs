mod binary;
mod cases;
mod differential;
mod inline;
mod modules;
mod syntax;

use std::path::Path;

use warpvet_front_ptx::{Error, load};
use warpvet_ir::launch::{Argument, Launch};
use warpvet_ir::{Kernel, ObjectId, ParamKind};

/// The last kernel of a module, which must come out valid.
fn lift(text: &str) -> Result<Kernel, Error> {
    let kernel = load(Path::new("test.ptx"), text.as_bytes())?.pop().expect("a kernel");
    warpvet_ir::validate(&kernel).unwrap_or_else(|error| panic!("{error}\n{text}"));
    Ok(kernel)
}

/// One block, for a kernel whose parameters are all pointers.
fn launch(kernel: &Kernel, threads: u32) -> Launch {
    let args = vec![Argument::Buffer; kernel.params.len()];
    Launch { grid: [1; 3], block: [threads, 1, 1], args, ..Launch::default() }
}

fn buffer_of(kernel: &Kernel, param: usize) -> ObjectId {
    match kernel.params.values().nth(param).map(|param| param.kind) {
        Some(ParamKind::Pointer { object, .. }) => object,
        other => panic!("parameter {param} is {other:?}"),
    }
}
