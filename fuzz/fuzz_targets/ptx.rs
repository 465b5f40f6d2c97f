//! Any bytes are refused as PTX, or give valid kernels.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for kernel in warpvet_front_ptx::load("k.ptx".as_ref(), bytes).unwrap_or_default() {
        warpvet_ir::validate(&kernel).unwrap();
    }
});
