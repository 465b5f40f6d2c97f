//! Any clause is refused, or leaves a valid kernel.
#![no_main]

use warpvet_ir::spec::Origin;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut kernel = warpvet_ir::text::parse(include_str!("kernel.ir")).unwrap();
    if warpvet_contract::require(&mut kernel, text, Origin::Contract).is_ok() {
        warpvet_ir::validate(&kernel).unwrap();
    }
});
