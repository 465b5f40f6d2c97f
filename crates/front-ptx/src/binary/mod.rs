//! Finds the PTX in what a program gives the driver: a fatbin, a cubin, or PTX itself.

mod cubin;
mod fatbin;

use std::borrow::Cow;

const ELF_MAGIC: &[u8] = b"\x7fELF";

/// The part of an image that a device would run, not yet unpacked. It is cheap to make.
#[derive(Clone, Debug, Default)]
pub struct Code {
    machine: Option<Part>,
    ptx: Vec<Part>,
}

#[derive(Clone, Debug)]
struct Part {
    /// The compute capability, or 0 if the image does not say.
    architecture: u32,
    packing: fatbin::Packing,
    bytes: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoPtx {
    #[error("it has no PTX")]
    Absent,
    #[error("its PTX is for sm_{ptx}, but the code that runs is for sm_{machine}")]
    OtherArchitecture { ptx: u32, machine: u32 },
    #[error("its binary cannot be read: {0}")]
    Malformed(String),
}

fn malformed(why: impl ToString) -> NoPtx {
    NoPtx::Malformed(why.to_string())
}

impl Code {
    /// Copies from `image` what a device of compute capability `architecture` would use.
    pub fn select(image: &[u8], architecture: u32) -> Result<Code, NoPtx> {
        if image.starts_with(&fatbin::MAGIC) {
            return fatbin::select(image, architecture);
        }
        let part = Part { architecture: 0, packing: fatbin::Packing::None, bytes: image.to_vec() };
        Ok(match image.starts_with(ELF_MAGIC) {
            true => Code { machine: Some(part), ptx: Vec::new() },
            false => Code { machine: None, ptx: vec![part] },
        })
    }

    /// Adds the PTX of one of the units that were linked to make this code.
    pub fn add_unit(&mut self, unit: Code) {
        self.ptx.extend(unit.ptx);
    }

    /// The bytes that identify it.
    pub fn parts(&self) -> impl Iterator<Item = &[u8]> {
        self.machine.iter().chain(&self.ptx).map(|part| &*part.bytes)
    }

    /// One text for each translation unit. PTX for an older architecture than the machine code's
    /// is another program, since source can test `__CUDA_ARCH__`, so it is not given.
    pub fn ptx(&self) -> Result<Vec<Vec<u8>>, NoPtx> {
        let machine = self.machine.as_ref().map_or(0, |part| part.architecture);
        let same = self.ptx.iter().filter(|part| part.architecture >= machine);
        let text = |part: &Part| Ok(until_zero(&part.unpack()?).to_vec());
        let mut texts: Vec<_> = same.map(text).collect::<Result<_, _>>()?;
        if let Some(part) = self.machine.as_ref().filter(|_| texts.is_empty()) {
            texts = cubin::ptx(&part.unpack()?)?;
        }
        match (texts.is_empty(), self.ptx.first()) {
            (false, _) => Ok(texts),
            (true, Some(part)) => Err(NoPtx::OtherArchitecture { ptx: part.architecture, machine }),
            (true, None) => Err(NoPtx::Absent),
        }
    }
}

impl Part {
    fn unpack(&self) -> Result<Cow<'_, [u8]>, NoPtx> {
        self.packing.unpack(&self.bytes)
    }
}

fn until_zero(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// The length of a fatbin or cubin that is known only by its address, or `None` for text.
/// `first(n)` gives its first `n` bytes, and is asked only for bytes that such an image has.
pub fn image_length<'a>(first: impl Fn(usize) -> &'a [u8]) -> Option<usize> {
    let starts_with = |magic: &[u8]| (1..=magic.len()).all(|n| first(n) == &magic[..n]);
    if starts_with(&fatbin::MAGIC) {
        return fatbin::extent(first(fatbin::HEADER)).map(|entries| entries.end);
    }
    starts_with(ELF_MAGIC).then(|| cubin::length(first))?
}

/// The little-endian number of `width` bytes at `offset`.
fn number(bytes: &[u8], offset: usize, width: usize) -> Option<usize> {
    let field = bytes.get(offset..offset.checked_add(width)?)?;
    Some(field.iter().rfold(0, |high, &byte| high << 8 | usize::from(byte)))
}
