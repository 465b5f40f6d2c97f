//! Any text is refused as IR, or prints as text that reads back.
#![no_main]

use warpvet_ir::text::parse;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(kernel) = parse(text) {
        parse(&kernel.to_string()).unwrap();
    }
});
