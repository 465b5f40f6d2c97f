//! A kernel computes the same whether it is lifted from its source or from clang's PTX.

use std::path::Path;
use std::process::Command;

use warpvet_ir::launch::{Buffer, Run, Values};
use warpvet_ir::{Kernel, Kind, Type, transform};
use warpvet_toolchain::Toolchain;

use crate::{buffer_of, launch};

const BYTES: u64 = 1024;

fn results(kernel: &Kernel) -> Vec<u8> {
    warpvet_ir::validate(kernel).unwrap();
    let kernel = &mut kernel.clone();
    transform::select_checks(kernel, Kind::defaults());
    let mut random = fastrand::Rng::with_seed(1);
    let values = Values::List((0..BYTES / 4).map(|_| random.u32(..).into()).collect());
    let mut launch = launch(kernel, 64);
    for (param, runs) in
        [vec![Run { offset: 0, ty: Type::I32, values }], vec![]].into_iter().enumerate()
    {
        launch
            .buffers
            .insert(buffer_of(kernel, param), Buffer { bytes: BYTES, runs, misalignment: 0 });
    }
    let options = warpvet_sim::Options { standing_assumptions: false, ..Default::default() };
    let outcome = warpvet_sim::run(kernel, &launch, &options)
        .unwrap_or_else(|error| panic!("{}: {error}", kernel.name));
    assert!(outcome.faults.is_empty(), "{}: {:?}", kernel.name, outcome.faults);
    outcome.memory.read(&launch, buffer_of(kernel, 1), 0..BYTES)
}

#[test]
fn source_and_ptx_agree() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/differential.cu");
    let toolchain = Toolchain::locate();
    let source = warpvet_front_llvm::load(&path, &Default::default(), &toolchain).unwrap().kernels;
    let expected: Vec<_> = source.iter().map(results).collect();
    assert!(expected.iter().all(|bytes| bytes.iter().any(|&byte| byte != 0)));
    for flags in [["-O2", "-gline-tables-only"], ["-O0", "-g"]] {
        let compiled = Command::new(toolchain.clang().unwrap().program)
            .args([
                "--cuda-device-only",
                "--cuda-gpu-arch=sm_90",
                "-nocudalib",
                "-w",
                "-S",
                "-o",
                "-",
            ])
            .args(toolchain.cuda().unwrap().flags)
            .args(flags)
            .arg(&path)
            .output()
            .unwrap();
        assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
        let module = warpvet_front_ptx::syntax::Module::parse(&compiled.stdout).unwrap();
        assert!(module.print() == compiled.stdout);
        let kernels = warpvet_front_ptx::load(&path, &compiled.stdout).unwrap();
        assert_eq!(kernels.len(), source.len());
        for (kernel, expected) in kernels.iter().zip(&expected) {
            assert!(results(kernel) == *expected, "{} differs with {flags:?}", kernel.name);
        }
    }
}
