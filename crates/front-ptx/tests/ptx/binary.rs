//! Finding PTX in fatbins and cubins.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use warpvet_front_ptx::binary::{Code, NoPtx, image_length};
use warpvet_ir::Op;

const PTX: u16 = 1;
const ELF: u16 = 2;
/// An ELF file with no sections.
const EMPTY_CUBIN: &[u8] = &{
    let mut header = [0; 64];
    header.split_at_mut(7).0.copy_from_slice(b"\x7fELF\x02\x01\x01");
    header
};

/// Each entry has a kind, an architecture, flags and its stored bytes, which unpack to 4.
fn fatbin(entries: &[(u16, u32, u64, &[u8])]) -> Vec<u8> {
    let mut image = vec![0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    for &(kind, architecture, flags, bytes) in entries {
        let (start, padded) = (image.len(), bytes.len().next_multiple_of(8));
        image.resize(start + 64 + padded, 0);
        let numbers = [(4, 64), (8, padded), (16, bytes.len()), (40, flags as usize), (56, 4)];
        for (at, number) in numbers.into_iter().chain([(0, kind.into()), (28, architecture as _)]) {
            image[start + at..][..4].copy_from_slice(&(number as u32).to_le_bytes());
        }
        image[start + 64..][..bytes.len()].copy_from_slice(bytes);
    }
    let length = image.len() as u64 - 16;
    image[8..16].copy_from_slice(&length.to_le_bytes());
    image
}

fn ptx(image: &[u8], architecture: u32) -> Result<Vec<u8>, NoPtx> {
    Ok(Code::select(image, architecture)?.ptx()?.concat())
}

#[test]
fn the_ptx_is_that_of_the_code_that_would_run() {
    let lz4 = b"\x40new!";
    let zstd = b"\x28\xb5\x2f\xfd\x20\x04\x21\x00\x00one!";
    let image = fatbin(&[
        (PTX, 75, 0, b"old"),
        (ELF, 80, 0, EMPTY_CUBIN),
        (PTX, 90, 0x2000, lz4),
        (PTX, 100, 0x10_8000, zstd),
    ]);
    assert_eq!(image_length(|bytes| &image[..bytes]), Some(image.len()));
    assert_eq!(ptx(&image, 70), Err(NoPtx::Absent));
    assert_eq!(ptx(&image, 86), Err(NoPtx::OtherArchitecture { ptx: 75, machine: 80 }));
    for (architecture, text) in [(75, "old"), (90, "new!"), (100, "one!"), (120, "new!")] {
        assert_eq!(ptx(&image, architecture), Ok(text.into()));
    }
    for length in 4..image.len() {
        assert!(matches!(ptx(&image[..length], 90), Err(NoPtx::Malformed(_))));
    }
    assert_eq!(image_length(|bytes| &b"P\0"[..bytes]), None);
}

#[test]
fn a_cubin_gives_its_ptx_with_the_source_lines() {
    let source = "#line 1 \"a b.cu\"
        __device__ void put(int *y, int i) { y[i] = 1; }
        __global__ void first(int *y) { y[7] = 2; }
        __global__ void second(int *y, int i) {
            y[0] = y[i];
            put(y, i + 2);
        }";
    let mut nvcc = Command::new("nvcc");
    nvcc.args("-x cu -arch=sm_90 -lineinfo -cubin -o /dev/stdout -".split(' '));
    let Ok(mut nvcc) = nvcc.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn() else {
        return eprintln!("skipped: there is no nvcc");
    };
    nvcc.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let cubin = nvcc.wait_with_output().unwrap().stdout;
    assert_eq!(image_length(|bytes| &cubin[..bytes]), Some(cubin.len()));
    let kernels = warpvet_front_ptx::load(Path::new("k.ptx"), &ptx(&cubin, 90).unwrap()).unwrap();
    let lines = kernels.iter().flat_map(|kernel| {
        let stores = kernel.placed_insts().map(|inst| &kernel.insts[inst]);
        stores.filter(|inst| matches!(inst.op, Op::Store { .. })).map(|inst| {
            let chain = kernel.sources.chain(inst.loc);
            Vec::from_iter(chain.map(|loc| kernel.sources.locations[loc].line))
        })
    });
    assert_eq!(Vec::from_iter(lines), [&[2][..], &[4], &[1, 5]]);
}
