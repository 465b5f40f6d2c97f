//! Any text is refused as a launch file, or gives a launch.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(file) = warpvet_sim::launch_file::parse("launch.toml".as_ref(), text.to_owned()) {
        let _ = file.bind(&warpvet_ir::text::parse(include_str!("kernel.ir")).unwrap());
    }
});
