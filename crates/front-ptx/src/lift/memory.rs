//! Loads, stores and atomics.

use std::sync::Arc;

use warpvet_ir::{Access, AtomicOp, Atomicity, Op, Order, Scope, Sign, Type, Value};

use super::{Form, Lifted, Lifter, Refusal, require};
use crate::syntax::Operand;

fn vector_length(form: &mut Form) -> usize {
    form.option(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
}

/// The type, sign and number of the values that a move, load or store transfers.
pub(super) fn transferred(form: &mut Form) -> Lifted<(Type, Sign, usize)> {
    let (format, count) = (form.format()?, vector_length(form));
    Ok(match format.container() {
        Some(ty) => (ty, format.sign, count),
        None => (format.ty, format.sign, count * format.lanes as usize),
    })
}

/// The access to a whole vector of `count` values.
fn access(form: &mut Form, ty: Type, count: usize) -> Lifted<Access> {
    require(ty != Type::Bool)?;
    form.flag("weak");
    form.flag("mmio");
    let atomic = match form.order() {
        Some(order) => Some(Atomicity { order, scope: form.scope().ok_or(Refusal::Unsupported)? }),
        None => None,
    };
    Ok(Access { align: ty.bytes() * count as u64, atomic, volatile: form.flag("volatile") })
}

impl Lifter<'_, '_> {
    /// Where a vector's element lies. The first one answers for the vector's alignment.
    fn element(
        &mut self,
        pointer: Value,
        whole: Access,
        ty: Type,
        index: usize,
    ) -> (Value, Access) {
        let align = if index == 0 { whole.align } else { 1 };
        (self.ir.offset(pointer, (index as u64 * ty.bytes()) as i64), Access { align, ..whole })
    }

    pub(super) fn load_vector(
        &mut self,
        pointer: Value,
        whole: Access,
        ty: Type,
        count: usize,
    ) -> Vec<Value> {
        let load = |index| {
            let (pointer, access) = self.element(pointer, whole, ty, index);
            self.ir.value(Op::Load(access), &[pointer], ty)
        };
        (0..count).map(load).collect()
    }

    pub(super) fn store_vector(&mut self, pointer: Value, whole: Access, values: &[Value]) {
        for (index, &value) in values.iter().enumerate() {
            let (pointer, access) = self.element(pointer, whole, self.ir.ty(value), index);
            self.ir.effect(Op::Store(access), &[pointer, value]);
        }
    }

    pub(super) fn ld(&mut self, form: &mut Form) -> Lifted {
        form.drop_cache_hints();
        let (ty, sign, count) = transferred(form)?;
        let access = access(form, ty, count)?;
        let [destination, address] = form.exactly()?;
        // With a sink, which elements are read is not specified.
        require(!destination.items().contains(&Operand::Name("_")))?;
        let pointer = self.pointer(address, form.space())?;
        let values = self.load_vector(pointer, access, ty, count);
        self.write_vector(destination, &values, sign)
    }

    pub(super) fn st(&mut self, form: &mut Form) -> Lifted {
        form.drop_cache_hints();
        let (ty, _, count) = transferred(form)?;
        let access = access(form, ty, count)?;
        let [address, source] = form.exactly()?;
        require(!source.items().contains(&Operand::Name("_")))?;
        let pointer = self.pointer(address, form.space())?;
        let values = self.read_vector(source, ty, count)?;
        self.store_vector(pointer, access, &values);
        Ok(())
    }

    pub(super) fn atomic(&mut self, form: &mut Form) -> Lifted {
        form.drop_cache_hints();
        form.flag("noftz");
        let (format, count) = (form.format()?, vector_length(form));
        let container =
            format.container().filter(|ty| ty.bits() >= 16).ok_or(Refusal::Unsupported)?;
        let op = form.one_of(&[
            ("add", AtomicOp::Add),
            ("min", AtomicOp::Min(format.sign)),
            ("max", AtomicOp::Max(format.sign)),
            ("and", AtomicOp::And),
            ("or", AtomicOp::Or),
            ("xor", AtomicOp::Xor),
            ("exch", AtomicOp::Swap),
            ("cas", AtomicOp::CompareSwap),
            ("inc", AtomicOp::WrappingInc),
            ("dec", AtomicOp::WrappingDec),
        ])?;
        require(
            format.ty.is_int() || matches!(op, AtomicOp::Add | AtomicOp::Min(_) | AtomicOp::Max(_)),
        )?;
        let atomicity = Atomicity {
            order: form.order().unwrap_or(Order::Relaxed),
            scope: form.scope().unwrap_or(Scope::Device),
        };
        let (destination, address, sources) = match (form.opcode, form.operands) {
            ("atom", [destination, address, sources @ ..]) => (Some(destination), address, sources),
            ("red", [address, sources @ ..]) => (None, address, sources),
            _ => return Err(Refusal::Unsupported),
        };
        require(sources.len() == 1 + usize::from(op == AtomicOp::CompareSwap))?;
        let pointer = self.pointer(address, form.space())?;
        let scalars = count * format.lanes as usize;
        if scalars > 1 {
            // Each scalar is updated on its own, but the address must suit them all.
            let align = format.bytes() * count as u64;
            let atomic = Some(Atomicity { order: Order::Relaxed, ..atomicity });
            self.load_vector(pointer, Access { align, atomic, volatile: false }, format.ty, 1);
        }
        let mut inputs = Vec::new();
        for source in sources {
            let values = self.read_vector(source, container, count)?;
            inputs.push(values.iter().flat_map(|&v| self.unpack(v, format.ty)).collect::<Vec<_>>());
        }
        let update = |index: usize| {
            let mut args = vec![self.ir.offset(pointer, (index as u64 * format.ty.bytes()) as i64)];
            args.extend(inputs.iter().map(|values| values[index]));
            self.ir.value(Op::Atomic(op, atomicity), &args, format.ty)
        };
        let old: Vec<_> = (0..scalars).map(update).collect();
        let old: Vec<_> =
            old.chunks(format.lanes as usize).map(|lanes| self.pack(lanes, container)).collect();
        destination.map_or(Ok(()), |destination| self.write_vector(destination, &old, format.sign))
    }

    /// An instruction whose results may be anything, and which touches no memory that is checked.
    pub(super) fn arbitrary(&mut self, form: &mut Form) -> Lifted {
        self.unfollowed(form, Op::Arbitrary)
    }

    /// Gives an instruction's results by `op`, which is told its name.
    pub(super) fn unfollowed(&mut self, form: &mut Form, op: fn(Arc<str>) -> Op) -> Lifted {
        let (destination, sources) = form.operands.split_first().ok_or(Refusal::Unsupported)?;
        // Passed on, so that the results are no more defined than the sources.
        let names = sources.iter().flat_map(Operand::names);
        let args: Vec<_> = names.filter_map(|name| self.read_whole(name).ok()).collect();
        self.opaque(op(format!("`{}`", form.opcode).into()), Some(destination), &args);
        form.ignore_rest()
    }
}
