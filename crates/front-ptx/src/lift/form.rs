//! An instruction whose modifiers are being taken off, and PTX's types.

use smallvec::SmallVec;
use warpvet_ir::{Order, Rounding, Scalar, Scope, Sign, Space, Type};

use super::{Lifted, Refusal, require};
use crate::syntax::{Instruction, Operand};

/// A PTX type: `lanes` scalars packed into one register, the first in the low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    pub ty: Type,
    pub sign: Sign,
    pub lanes: u32,
}

impl Format {
    pub fn named(name: &str) -> Option<Format> {
        let (element, lanes) = name.strip_suffix("x2").map_or((name, 1), |element| (element, 2));
        let ty = match element {
            "pred" => Type::Bool,
            "b8" | "u8" | "s8" => Type::I8,
            "b16" | "u16" | "s16" => Type::I16,
            "b32" | "u32" | "s32" => Type::I32,
            "b64" | "u64" | "s64" => Type::I64,
            "b128" if lanes == 1 => return Some(Format { lanes: 2, ..Format::named("b64")? }),
            "e4m3" => Type::E4M3,
            "e5m2" => Type::E5M2,
            "f16" => Type::F16,
            "bf16" => Type::BF16,
            "f32" => Type::F32,
            "f64" => Type::F64,
            _ => return None,
        };
        let sign = if name.starts_with('s') { Sign::Signed } else { Sign::Unsigned };
        (lanes == 1 || (8..=32).contains(&ty.bits())).then_some(Format { ty, sign, lanes })
    }

    pub fn scalar(self) -> Scalar {
        Scalar { ty: self.ty, sign: self.sign }
    }

    pub fn bytes(self) -> u64 {
        self.ty.bytes() * u64::from(self.lanes)
    }

    /// The type of the register that holds it. `b128` has none.
    pub fn container(self) -> Option<Type> {
        if self.lanes == 1 { Some(self.ty) } else { Type::int(self.ty.bits() * self.lanes) }
    }
}

pub(super) struct Form<'i, 'a> {
    instruction: &'i Instruction<'a>,
    pub opcode: &'a str,
    pub operands: &'i [Operand<'a>],
    /// Those that no handler has taken yet.
    modifiers: SmallVec<[&'a str; 8]>,
}

impl<'i, 'a> Form<'i, 'a> {
    pub fn new(instruction: &'i Instruction<'a>) -> Self {
        Form {
            instruction,
            opcode: instruction.opcode,
            operands: &instruction.operands,
            modifiers: instruction.modifiers.clone(),
        }
    }

    pub fn spelling(&self) -> String {
        [&[self.opcode], &self.instruction.modifiers[..]].concat().join(".")
    }

    pub fn finish(&self) -> Lifted {
        require(self.modifiers.is_empty())
    }

    pub fn ignore_rest(&mut self) -> Lifted {
        self.modifiers.clear();
        Ok(())
    }

    pub fn exactly<const N: usize>(&self) -> Lifted<&'i [Operand<'a>; N]> {
        self.operands.try_into().map_err(|_| Refusal::Unsupported)
    }

    /// The destination, and the sources, of which there must be `count`.
    pub fn with_sources(&self, count: usize) -> Lifted<(&'i Operand<'a>, &'i [Operand<'a>])> {
        let split = self.operands.split_first().filter(|(_, sources)| sources.len() == count);
        split.ok_or(Refusal::Unsupported)
    }

    /// Takes the first modifier to which `meaning` gives one.
    pub fn take<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let mut modifiers = self.modifiers.iter().enumerate();
        let (index, found) = modifiers.find_map(|(index, word)| Some((index, meaning(word)?)))?;
        self.modifiers.remove(index);
        Some(found)
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.take(|word| (word == name).then_some(())).is_some()
    }

    pub fn option<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take(|word| choices.iter().find(|(name, _)| *name == word).map(|&(_, value)| value))
    }

    pub fn one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Lifted<T> {
        self.option(choices).ok_or(Refusal::Unsupported)
    }

    pub fn word(&mut self, choices: &[&str]) -> Lifted<&'a str> {
        self.take(|word| choices.contains(&word).then_some(word)).ok_or(Refusal::Unsupported)
    }

    pub fn is_float(&self) -> bool {
        self.modifiers.iter().filter_map(|word| Format::named(word)).any(|f| f.ty.is_float())
    }

    pub fn format(&mut self) -> Lifted<Format> {
        self.take(Format::named).ok_or(Refusal::Unsupported)
    }

    pub fn scalar(&mut self) -> Lifted<Scalar> {
        let format = self.format()?;
        require(format.lanes == 1)?;
        Ok(format.scalar())
    }

    /// An integer type of 16 bits or more.
    pub fn integer(&mut self) -> Lifted<Scalar> {
        let scalar = self.scalar()?;
        require(matches!(scalar.ty, Type::I16 | Type::I32 | Type::I64))?;
        Ok(scalar)
    }

    /// The sign of a 32-bit integer type.
    pub fn word_sign(&mut self) -> Lifted<Sign> {
        self.one_of(&[("s32", Sign::Signed), ("u32", Sign::Unsigned), ("b32", Sign::Unsigned)])
    }

    pub fn rounding(&mut self) -> Option<Rounding> {
        use Rounding::*;
        self.option(&[("rn", NearestEven), ("rz", TowardZero), ("rm", Down), ("rp", Up)])
    }

    /// The state space, or `None` for generic addressing.
    pub fn space(&mut self) -> Option<Space> {
        self.take(|word| match word {
            "global" => Some(Space::Global),
            "const" => Some(Space::Constant),
            "shared" | "shared::cta" | "shared::cluster" => Some(Space::Shared),
            "local" | "param" | "param::entry" | "param::func" => Some(Space::Private),
            _ => None,
        })
    }

    pub fn order(&mut self) -> Option<Order> {
        use Order::*;
        self.option(&[
            ("relaxed", Relaxed),
            ("acquire", Acquire),
            ("release", Release),
            ("acq_rel", AcqRel),
            ("sc", SeqCst),
        ])
    }

    pub fn scope(&mut self) -> Option<Scope> {
        use Scope::*;
        self.option(&[
            ("cta", Block),
            ("cluster", Cluster),
            ("gpu", Device),
            ("gl", Device),
            ("sys", System),
        ])
    }

    /// Drops cache hints, and the policy operand that one of them adds.
    pub fn drop_cache_hints(&mut self) {
        if self.flag("L2::cache_hint") {
            self.operands = self.operands.split_last().map_or(&[], |(_, rest)| rest);
        }
        self.modifiers.retain(|word| {
            !matches!(*word, "ca" | "cg" | "cs" | "lu" | "cv" | "wb" | "wt" | "nc")
                && !word.starts_with("L1::")
                && !word.starts_with("L2::")
        });
    }
}
