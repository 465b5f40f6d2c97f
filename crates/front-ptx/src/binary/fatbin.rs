//! A fatbin: a header, then entries that each hold code for one architecture.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;

use super::{Code, NoPtx, Part, malformed, number};

pub const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
pub const HEADER: usize = 16;
const PTX: usize = 1;
const ELF: usize = 2;
const LZ4: usize = 0x2000;
const ZSTD: usize = 0x8000;
/// Code such as `sm_90a`, which runs on no other architecture.
const ONE_ARCHITECTURE: usize = 0x10_0000;
/// As for PTX files.
const MAX_UNPACKED: usize = 1 << 30;

/// With the size once unpacked.
#[derive(Clone, Copy, Debug)]
pub enum Packing {
    None,
    Lz4(usize),
    Zstd(usize),
}

impl Packing {
    pub fn unpack(self, bytes: &[u8]) -> Result<Cow<'_, [u8]>, NoPtx> {
        match self {
            Packing::None => Ok(bytes.into()),
            Packing::Lz4(size) | Packing::Zstd(size) if size > MAX_UNPACKED => {
                Err(malformed("an entry is larger than 1 GiB"))
            }
            Packing::Lz4(size) => {
                lz4_flex::block::decompress(bytes, size).map(Cow::from).map_err(malformed)
            }
            Packing::Zstd(size) => {
                let decoder = ruzstd::decoding::StreamingDecoder::new(bytes).map_err(malformed)?;
                let mut unpacked = Vec::new();
                decoder.take(size as u64).read_to_end(&mut unpacked).map_err(malformed)?;
                Ok(unpacked.into())
            }
        }
    }
}

struct Entry<'a> {
    kind: usize,
    architecture: u32,
    is_specific: bool,
    packing: Packing,
    bytes: &'a [u8],
}

/// Where the entries are.
pub fn extent(header: &[u8]) -> Option<Range<usize>> {
    let start = number(header, 6, 2)?;
    Some(start..start.checked_add(number(header, 8, 8)?)?)
}

fn take_entry<'a>(rest: &mut &'a [u8]) -> Option<Entry<'a>> {
    let header = rest.split_off(..number(rest, 4, 4)?)?;
    let padded = rest.split_off(..number(header, 8, 8)?)?;
    let flags = number(header, 40, 8)?;
    let packed = || padded.get(..number(header, 16, 4)?);
    let (packing, bytes) = match flags & (LZ4 | ZSTD) {
        0 => (Packing::None, padded),
        LZ4 => (Packing::Lz4(number(header, 56, 8)?), packed()?),
        _ => (Packing::Zstd(number(header, 56, 8)?), packed()?),
    };
    let (kind, architecture) = (number(header, 0, 2)?, number(header, 28, 4)? as u32);
    Some(Entry { kind, architecture, is_specific: flags & ONE_ARCHITECTURE != 0, packing, bytes })
}

pub fn select(image: &[u8], device: u32) -> Result<Code, NoPtx> {
    let cut_short = || malformed("the fatbin is cut short");
    let mut rest = extent(image).and_then(|entries| image.get(entries)).ok_or_else(cut_short)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        entries.push(take_entry(&mut rest).ok_or_else(cut_short)?);
    }
    let newest = |kind: usize, oldest: u32| {
        let runs = |entry: &&Entry| {
            let oldest = if entry.is_specific { device } else { oldest };
            entry.kind == kind && (oldest..=device).contains(&entry.architecture)
        };
        let newest = entries.iter().filter(runs).max_by_key(|e| (e.architecture, e.is_specific))?;
        let Entry { architecture, packing, bytes, .. } = *newest;
        Some(Part { architecture, packing, bytes: bytes.to_vec() })
    };
    // Machine code runs within one major version, and PTX on anything newer.
    Ok(Code { machine: newest(ELF, device / 10 * 10), ptx: Vec::from_iter(newest(PTX, 0)) })
}
