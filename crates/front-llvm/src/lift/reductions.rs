//! The body of a SYCL reduction, as a kernel of its own.
//!
//! The library calls it from kernels whose sizes and scratch buffers a proof cannot know. So its
//! arguments are made here: the captures, the item, and for each reduction a reducer of zeros.

use warpvet_ir::{Access, Scalar, Sign, Space};

use super::*;
use crate::builtins::opencl::spirv;
use crate::sycl::RANGE;

impl Lifter<'_> {
    pub(super) fn reducing_arguments(
        &mut self,
        body: &Function,
        reads_offsets: bool,
    ) -> Vec<Lifted> {
        let dimensions = ["7nd_itemILi", "4itemILi", "2idILi"].iter().filter_map(|ty| {
            let at = body.symbol.rfind(ty)?;
            Some((at, body.symbol.get(at + ty.len()..)?.get(..1)?.parse().ok()?))
        });
        self.sycl.dimensions = dimensions.max().map_or(1, |(_, count)| count);
        let mut args = Vec::new();
        for (index, param) in body.params.iter().enumerate() {
            let arg = self.reducing_argument(index, param).filter(|_| !reads_offsets);
            let what = || "the arguments of this reduction".to_owned();
            args.push(arg.unwrap_or_else(|| self.unknown(what(), &[], &param.ty)));
        }
        args
    }

    fn reducing_argument(&mut self, index: usize, param: &Parameter) -> Option<Lifted> {
        let types = &self.module.source_types;
        let ty = match types.0[param.source_type?].shape {
            Shape::Pointer(pointee) => pointee?,
            Shape::Number(Scalar { ty, .. }) if index == 1 && ty.is_int() => {
                let id = self.along(0, "GlobalInvocationId", &param.ty)?;
                return Some(self.b.resize(id, ty, Sign::Unsigned).into());
            }
            _ => param.source_type.filter(|_| param.by_value.is_some())?,
        };
        let bytes = types.0[ty].bytes;
        let object = self.b.variable(&param.name, bytes, 16, Scalar::BYTE.into());
        let zeros = [object, self.b.constant(Type::I8, 0), self.b.constant(Type::I64, bytes)];
        self.b.effect(Op::Fill { align: 1 }, &zeros);
        let mut leaves = Vec::new();
        types.leaves(ty, "", 0, &mut leaves);
        let values = match index {
            0 => self.captured(&leaves),
            1 => leaves.iter().map(|leaf| self.item_member(leaf, &param.ty)).collect(),
            _ => Vec::new(),
        };
        for (leaf, value) in leaves.iter().zip(values) {
            let Some(mut value) = value else { continue };
            if leaf.scalar.ty == Type::Bool {
                value = self.b.resize(value, Type::I8, Sign::Unsigned);
            }
            let address = self.b.offset(object, leaf.offset as i64);
            self.b.effect(Op::Store(Access::plain(1)), &[address, value]);
        }
        Some(object.into())
    }

    /// A parameter for each member of the function object, but an accessor's as in any kernel.
    fn captured(&mut self, leaves: &[Leaf]) -> Vec<Option<Value>> {
        let (mut ranges, mut space) = (FxHashMap::default(), Space::Global);
        let mut values = Vec::new();
        for leaf in leaves {
            let path = leaf.path.trim_start_matches('.');
            let mut declare = |path: String, space, may_be_null| {
                let Leaf { offset, scalar, pointee, .. } = *leaf;
                self.leaf(0, &Leaf { path, offset, scalar, pointee }, space, may_be_null)
            };
            let member = path.split_once(".impl.").and_then(|(accessor, member)| {
                let (member, index) = member.split_once(".common_array")?;
                ["Offset", "AccessRange", "MemRange"]
                    .contains(&member)
                    .then_some((accessor, member, index))
            });
            values.push(match (member, path.strip_suffix(".MData")) {
                (Some((accessor, member, index)), _) => {
                    // Only in a local accessor is the offset last.
                    space = if member == "Offset" { Space::Shared } else { Space::Global };
                    let range = (member != "Offset").then(|| format!("{accessor}{RANGE}{index}"));
                    range.map(|name| {
                        *ranges.entry(name.clone()).or_insert_with(|| declare(name, space, false))
                    })
                }
                (_, Some(accessor)) => Some(declare(accessor.to_owned(), space, false)),
                _ => Some(declare(path.to_owned(), Space::Global, true)),
            });
        }
        values
    }

    /// Of an `id` or an `item`. None for one that stays 0.
    fn item_member(&mut self, leaf: &Leaf, any: &Ty) -> Option<Value> {
        let (member, index) = leaf.path.split_once(".common_array[")?;
        let dimension = index.trim_end_matches(']').parse().ok()?;
        match member {
            "" | ".MImpl.MIndex" => self.along(dimension, "GlobalInvocationId", any),
            ".MImpl.MExtent" => self.along(dimension, "GlobalSize", any),
            _ => None,
        }
    }

    fn along(&mut self, dimension: usize, variable: &str, any: &Ty) -> Option<Value> {
        let axis = self.sycl.dimensions.checked_sub(dimension + 1)? as u64;
        spirv::variable(
            &mut self.b,
            &mut self.opencl,
            &format!("__spirv_BuiltIn{variable}"),
            axis,
            any,
        )
    }
}
