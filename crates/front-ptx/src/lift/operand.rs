//! Reads and writes operands.

use warpvet_ir::{BinaryOp, CastOp, Op, Sign, Space, Type, Value};

use super::{Format, Lifted, Lifter, Refusal, Register, Symbol, require};
use crate::storage;
use crate::syntax::Operand;

/// The position that `.x` or `.g` selects in a vector.
pub(super) fn component(part: &str) -> Option<usize> {
    ["xyzw", "rgba"].iter().find_map(|names| names.find(part)).filter(|_| part.len() == 1)
}

impl Lifter<'_, '_> {
    /// An operand's low bits as `ty`.
    pub(super) fn read(&mut self, operand: &Operand, ty: Type) -> Lifted<Value> {
        if let Some(bits) = storage::literal(operand, ty) {
            return Ok(self.ir.constant(ty, bits));
        }
        if let Operand::Vector(items) = operand {
            let part =
                Type::int(ty.bits() / items.len().max(1) as u32).ok_or(Refusal::Unsupported)?;
            let parts = self.read_all(items, part)?;
            return Ok(self.pack(&parts, ty));
        }
        let value = self.read_whole(operand)?;
        require(self.ir.ty(value).bits() >= ty.bits())?;
        Ok(self.fit(value, ty, Sign::Unsigned))
    }

    pub(super) fn read_all(&mut self, operands: &[Operand], ty: Type) -> Lifted<Vec<Value>> {
        operands.iter().map(|operand| self.read(operand, ty)).collect()
    }

    pub(super) fn read_each<const N: usize>(
        &mut self,
        operands: [&Operand; N],
        ty: Type,
    ) -> Lifted<[Value; N]> {
        let values: Lifted<Vec<_>> =
            operands.iter().map(|operand| self.read(operand, ty)).collect();
        values?.try_into().map_err(|_| Refusal::Unsupported)
    }

    /// An operand in its own type.
    pub(super) fn read_whole(&mut self, operand: &Operand) -> Lifted<Value> {
        match operand {
            Operand::Not(inner) => {
                let value = self.read(inner, Type::Bool)?;
                Ok(self.not(value))
            }
            Operand::Displaced(base, offset) => {
                let base = self.read_whole(base)?;
                let base = self.as_int(base);
                Ok(self.ir.binary_const(BinaryOp::Add, base, *offset as u64))
            }
            Operand::Int { bits, .. } => Ok(self.ir.constant(Type::I64, *bits)),
            Operand::Name(name) => match self.find(name)? {
                Some(Symbol::Register(register)) => Ok(self.load(register.place, register.ty)),
                Some(Symbol::Input(value)) => Ok(value),
                Some(Symbol::Variable(pointer, space)) => Ok(self.address_in(space, pointer)),
                Some(Symbol::Handle) => {
                    Ok(self.ir.value(Op::Arbitrary(format!("`{name}`").into()), &[], Type::I64))
                }
                Some(_) => Err(Refusal::Unsupported),
                None => self.special(name, None),
            },
            Operand::Part(name, part) if self.find(name)?.is_none() => {
                self.special(name, Some(part))
            }
            _ => {
                let register = self.register(operand)?;
                Ok(self.load(register.place, register.ty))
            }
        }
    }

    /// The 64-bit number by which instructions on `space` name a pointer.
    pub(crate) fn address_in(&mut self, space: Space, pointer: Value) -> Value {
        let address = match space {
            Space::Shared => self.ir.cast(CastOp::ToSharedAddress, pointer, Type::I32),
            _ => pointer,
        };
        self.fit(address, Type::I64, Sign::Unsigned)
    }

    /// The reverse of [`Self::address_in`].
    pub(super) fn pointer_from(&mut self, space: Option<Space>, address: Value) -> Lifted<Value> {
        match (self.ir.ty(address), space) {
            (Type::Ptr, _) => Ok(address),
            (Type::I32 | Type::I64, Some(Space::Shared)) => {
                let address = self.ir.resize(address, Type::I32, Sign::Unsigned);
                Ok(self.ir.cast(CastOp::FromSharedAddress, address, Type::Ptr))
            }
            (Type::I64, _) => Ok(self.ir.reinterpret(address, Type::Ptr)),
            _ => Err(Refusal::Unsupported),
        }
    }

    /// What `[base + offset]` points to.
    pub(super) fn pointer(&mut self, operand: &Operand, space: Option<Space>) -> Lifted<Value> {
        let Operand::Address(items) = operand else { return Err(Refusal::Unsupported) };
        let [address] = &items[..] else { return Err(Refusal::Unsupported) };
        let (base, offset) = match address {
            Operand::Displaced(base, offset) => (&**base, *offset),
            base => (base, 0),
        };
        if let Operand::Name(name) = base
            && let Some(Symbol::Variable(pointer, _)) = self.find(name)?
        {
            return Ok(self.ir.offset(pointer, offset));
        }
        let base = self.read_whole(base)?;
        if space == Some(Space::Shared) && self.ir.ty(base).is_int() {
            // The sum wraps within the window, so the base alone may lie outside it.
            let address = self.ir.binary_const(BinaryOp::Add, base, offset as u64);
            return self.pointer_from(space, address);
        }
        let pointer = self.pointer_from(space, base)?;
        Ok(self.ir.offset(pointer, offset))
    }

    fn register(&mut self, operand: &Operand) -> Lifted<Register> {
        let (name, part) = match *operand {
            Operand::Name(name) => (name, None),
            Operand::Part(name, part) => (name, Some(part)),
            _ => return Err(Refusal::Unsupported),
        };
        match (self.symbol(name)?, part.map(component)) {
            (Symbol::Register(register), None) => Ok(register),
            (Symbol::Vector(lanes), Some(Some(index))) if index < lanes.len() => Ok(lanes[index]),
            _ => Err(Refusal::Unsupported),
        }
    }

    /// The registers of a vector that the operand names as a whole.
    fn vector(&mut self, operand: &Operand) -> Lifted<Option<Vec<Register>>> {
        Ok(match operand {
            Operand::Name(name) => match self.find(name)? {
                Some(Symbol::Vector(lanes)) => Some(lanes),
                _ => None,
            },
            _ => None,
        })
    }

    /// Every register that the operand names.
    pub(super) fn registers(&mut self, operand: &Operand) -> Vec<Register> {
        let registers = |name: &Operand| match self.vector(name) {
            Ok(Some(lanes)) => lanes,
            _ => self.register(name).into_iter().collect(),
        };
        operand.names().into_iter().flat_map(registers).collect()
    }

    pub(super) fn write(&mut self, operand: &Operand, value: Value) -> Lifted {
        self.write_extended(operand, value, Sign::Unsigned)
    }

    /// Writes a value, extended by `sign` if the register is wider.
    pub(super) fn write_extended(&mut self, operand: &Operand, value: Value, sign: Sign) -> Lifted {
        match operand {
            Operand::Name("_") => Ok(()),
            Operand::Vector(items) => {
                let part = Type::int(self.ir.ty(value).bits() / items.len().max(1) as u32);
                let parts = self.unpack(value, part.ok_or(Refusal::Unsupported)?);
                self.write_vector(operand, &parts, sign)
            }
            _ => {
                let register = self.register(operand)?;
                self.write_register(register, value, sign)
            }
        }
    }

    pub(super) fn write_register(
        &mut self,
        register: Register,
        value: Value,
        sign: Sign,
    ) -> Lifted {
        require(register.ty.bits() >= self.ir.ty(value).bits())?;
        let value = self.fit(value, register.ty, sign);
        self.writes.push((register.place, value));
        Ok(())
    }

    /// Writes `d`, or both parts of `d|p`.
    pub(super) fn write_pair(&mut self, operand: &Operand, first: Value, second: Value) -> Lifted {
        let Operand::Pair(pair) = operand else { return self.write(operand, first) };
        self.write(&pair[0], first)?;
        self.write(&pair[1], second)
    }

    /// The `count` values of `{a, b}`, of a vector register, or of one scalar.
    pub(super) fn read_vector(
        &mut self,
        operand: &Operand,
        ty: Type,
        count: usize,
    ) -> Lifted<Vec<Value>> {
        let values = match self.vector(operand)? {
            Some(lanes) => {
                let read = |lane: Register| {
                    let value = self.load(lane.place, lane.ty);
                    self.fit(value, ty, Sign::Unsigned)
                };
                lanes.into_iter().map(read).collect()
            }
            None if count == 1 => vec![self.read(operand, ty)?],
            None => self.read_all(operand.items(), ty)?,
        };
        require(values.len() == count)?;
        Ok(values)
    }

    pub(super) fn write_vector(
        &mut self,
        operand: &Operand,
        values: &[Value],
        sign: Sign,
    ) -> Lifted {
        if let Some(lanes) = self.vector(operand)? {
            require(lanes.len() == values.len())?;
            return lanes
                .iter()
                .zip(values)
                .try_for_each(|(&lane, &value)| self.write_register(lane, value, sign));
        }
        match (operand.items(), values) {
            (items, _) if items.len() == values.len() => items
                .iter()
                .zip(values)
                .try_for_each(|(item, &value)| self.write_extended(item, value, sign)),
            (_, &[value]) => self.write_extended(operand, value, sign),
            _ => Err(Refusal::Unsupported),
        }
    }

    /// The scalars that are packed in an operand.
    pub(super) fn read_lanes(&mut self, operand: &Operand, format: Format) -> Lifted<Vec<Value>> {
        let packed = self.read(operand, format.container().ok_or(Refusal::Unsupported)?)?;
        Ok(self.unpack(packed, format.ty))
    }

    pub(super) fn write_lanes(
        &mut self,
        operand: &Operand,
        lanes: &[Value],
        format: Format,
    ) -> Lifted {
        let packed = self.pack(lanes, format.container().ok_or(Refusal::Unsupported)?);
        self.write_extended(operand, packed, format.sign)
    }

    /// Writes `compute` of the sources' corresponding scalars to each scalar of the destination.
    pub(super) fn lanewise(
        &mut self,
        (destination, sources): (&Operand, &[Operand]),
        format: Format,
        compute: impl Fn(&mut Self, &[Value]) -> Value,
    ) -> Lifted {
        let sources: Vec<_> =
            sources.iter().map(|source| self.read_lanes(source, format)).collect::<Lifted<_>>()?;
        let lane = |index: usize| {
            compute(self, &sources.iter().map(|lanes| lanes[index]).collect::<Vec<_>>())
        };
        let results: Vec<_> = (0..format.lanes as usize).map(lane).collect();
        self.write_lanes(destination, &results, format)
    }
}
