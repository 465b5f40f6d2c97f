//! Times a tiled matrix product with every default check on: `cargo bench -p warpvet-sim`.

use std::path::Path;
use std::time::Instant;

use warpvet_ir::{text, transform};
use warpvet_sim::{Options, Simulator, launch_file};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut kernel = text::parse(include_str!("matmul.ir"))?;
    transform::attach_checks(&mut kernel);
    let (product, _) =
        kernel.objects.iter().find(|(_, object)| object.name == "c").ok_or("no c")?;
    let simulator = Simulator::new(&kernel);
    for (n, rounds) in [(16, 200), (128, 20)] {
        let (tiles, len) = (n / 16, n * n);
        let text = format!(
            "version = 1\nsource = 'matmul.ir'\nkernel = 'matmul'\n\
             grid = [{tiles}, {tiles}]\nblock = [16, 16]\n\
             [args]\nn = {n}\na = {{ len = {len}, fill = 2 }}\nb = {{ len = {len}, fill = 3 }}\nc.len = {len}"
        );
        let launch = launch_file::parse(Path::new("matmul.toml"), text)?.bind(&kernel)?;
        let mut times = Vec::new();
        for _ in 0..rounds {
            let start = Instant::now();
            let outcome = simulator.run(&launch, &Options::default())?;
            times.push(start.elapsed());
            assert_eq!(outcome.faults, []);
            let expected = (6.0 * n as f32).to_le_bytes().repeat(len);
            assert_eq!(outcome.memory.read(&launch, product, 0..4 * len as u64), expected);
        }
        times.sort();
        println!("{n} x {n}: best {:.2?}, median {:.2?}", times[0], times[rounds / 2]);
    }
    Ok(())
}
