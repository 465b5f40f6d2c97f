//! Any bytes can be scanned for contracts, overlaid and edited.
#![no_main]

use warpvet_contract::{File, Overlay, write_requires};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let files = [File { path: "k.cu".into(), bytes: bytes.to_vec() }];
    Overlay::new(&files).copies(&files);
    for line in 1..=2 {
        let _ = write_requires(bytes, &[(line, vec!["n > 0".to_owned()])].into());
    }
});
