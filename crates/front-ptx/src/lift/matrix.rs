//! Matrix instructions that a whole warp executes.
//!
//! In the layouts that PTX specifies, lane `4 * group + member` holds part `member` of row
//! `group` of each 8-row tile.

use warpvet_ir::BinaryOp::{Add, And, Div, Mul, Rem, Shr};
use warpvet_ir::Sign::Unsigned;
use warpvet_ir::{
    Access, CastOp, Comparison, FloatMode, FloatOp, Op, Rounding, Space, Type, Value, WARP_SIZE,
    WarpOp,
};

use super::convert::TF32_SPARE;
use super::{Form, Format, Lifted, Lifter, Refusal, require};
use crate::syntax::Operand;

/// Each `mma` takes some hundred operations to compute. Once a kernel has this many, the results
/// of further ones are arbitrary.
const EXACT_PRODUCT_BUDGET: usize = 10_000;

/// `[m, n, k]` of `m16n8k16`.
pub(super) fn shape(word: &str) -> Option<[u32; 3]> {
    let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    let extent = |text: &str| text.parse::<u16>().ok().filter(|&size| size <= 256).map(u32::from);
    Some([extent(m)?, extent(n)?, extent(k)?])
}

/// A matrix's element type, and the bits of each element that count.
fn element(word: &str) -> Option<(Format, u64)> {
    match word {
        "tf32" => Some((Format::named("f32")?, !TF32_SPARE)),
        _ => Some((Format::named(word)?, u64::MAX)),
    }
}

impl Lifter<'_, '_> {
    /// Takes `.sync.aligned`: every lane of the warp must be here.
    pub(super) fn whole_warp(&mut self, form: &mut Form) -> Lifted {
        require(form.flag("sync"))?;
        form.flag("aligned");
        let everyone = self.word(u32::MAX);
        self.gather_lanes(everyone);
        Ok(())
    }

    fn group_and_member(&mut self) -> (Value, Value) {
        let lane = self.ir.lane();
        (self.ir.binary_const(Div(Unsigned), lane, 4), self.ir.binary_const(Rem(Unsigned), lane, 4))
    }

    /// `value` as lane `index * scale + first` has it.
    fn fetch(&mut self, value: Value, index: Value, scale: u32, first: u32) -> Value {
        let scaled = self.ir.binary_const(Mul, index, scale.into());
        let (lane, everyone) =
            (self.ir.binary_const(Add, scaled, first.into()), self.word(u32::MAX));
        self.ir.value(Op::Warp(WarpOp::Shuffle), &[everyone, value, lane], self.ir.ty(value))
    }

    /// `values[index]`.
    fn pick(&mut self, values: &[Value], index: Value) -> Value {
        let mut picked = values[0];
        for (position, &value) in values.iter().enumerate().skip(1) {
            let chosen = self.compare_const(Comparison::Eq, index, position as u64);
            picked = self.ir.select(chosen, value, picked);
        }
        picked
    }

    /// Transposes an 8 by 8 tile of 16-bit elements.
    fn transposed(&mut self, fragment: Value) -> Value {
        let (group, member) = self.group_and_member();
        let column = self.ir.binary_const(Shr(Unsigned), group, 1);
        let rows = self.ir.binary_const(Mul, member, 8);
        let (source, half) =
            (self.ir.binary(Add, rows, column), self.ir.binary_const(And, group, 1));
        let halves = [0, 4].map(|next_row| {
            let pair = self.fetch(fragment, source, 1, next_row);
            let pair = self.unpack(pair, Type::I16);
            self.pick(&pair, half)
        });
        self.pack(&halves, Type::I32)
    }

    pub(super) fn transpose_matrix(&mut self, form: &mut Form) -> Lifted {
        require(form.flag("m8n8") && form.flag("trans") && form.flag("b16"))?;
        self.whole_warp(form)?;
        let [destination, source] = form.exactly()?;
        let fragment = self.read(source, Type::I32)?;
        let result = self.transposed(fragment);
        self.write(destination, result)
    }

    /// For `ldmatrix` and `stmatrix`: the tiles, this lane's row, and whether it names one.
    fn tile_rows(&mut self, form: &mut Form, address: &Operand) -> Lifted<(u32, Value, Value)> {
        require(form.flag("m8n8") && form.flag("b16"))?;
        self.whole_warp(form)?;
        let tiles = form.one_of(&[("x1", 1), ("x2", 2), ("x4", 4)])?;
        let (row, lane) = (self.pointer(address, form.space())?, self.ir.lane());
        let has_row = match tiles {
            4 => self.ir.constant(Type::Bool, 1),
            _ => self.compare_const(Comparison::Lt(Unsigned), lane, (8 * tiles).into()),
        };
        Ok((tiles, row, has_row))
    }

    pub(super) fn load_matrix(&mut self, form: &mut Form) -> Lifted {
        let [destination, address] = form.exactly()?;
        let (tiles, row, has_row) = self.tile_rows(form, address)?;
        let (loads, after, zero) = (self.ir.new_block(), self.ir.new_block(), self.word(0));
        self.ir.branch(has_row, loads, warpvet_ir::Edge { block: after, args: vec![zero; 4] });
        self.ir.block = loads;
        let args = self.load_vector(row, Access::plain(16), Type::I32, 4);
        self.ir.jump(warpvet_ir::Edge { block: after, args });
        self.ir.block = after;
        let words = [(); 4].map(|()| self.ir.block_param(after, Type::I32));
        let ((group, member), transpose) = (self.group_and_member(), form.flag("trans"));
        let fragment = |tile: u32| {
            let words = words.map(|word| self.fetch(word, group, 1, 8 * tile));
            let fragment = self.pick(&words, member);
            if transpose { self.transposed(fragment) } else { fragment }
        };
        let fragments: Vec<_> = (0..tiles).map(fragment).collect();
        self.write_vector(destination, &fragments, Unsigned)
    }

    pub(super) fn store_matrix(&mut self, form: &mut Form) -> Lifted {
        let [address, source] = form.exactly()?;
        let (tiles, row, has_row) = self.tile_rows(form, address)?;
        let mut fragments = self.read_vector(source, Type::I32, tiles as usize)?;
        if form.flag("trans") {
            fragments.iter_mut().for_each(|fragment| *fragment = self.transposed(*fragment));
        }
        let lane = self.ir.lane();
        let [tile, group] =
            [Div(Unsigned), Rem(Unsigned)].map(|op| self.ir.binary_const(op, lane, 8));
        let words = [0, 1, 2, 3].map(|member| {
            let words: Vec<_> =
                fragments.iter().map(|&f| self.fetch(f, group, 4, member)).collect();
            self.pick(&words, tile)
        });
        self.only_if(has_row, |this| this.store_vector(row, Access::plain(16), &words));
        Ok(())
    }

    pub(super) fn mma(&mut self, form: &mut Form) -> Lifted {
        self.whole_warp(form)?;
        let block = self.ir.block;
        let (kept, writes) = (self.ir.kernel.blocks[block].insts.len(), self.writes.len());
        let affordable = self.ir.kernel.insts.len() < EXACT_PRODUCT_BUDGET;
        if affordable && self.exact_product(form).and_then(|()| form.finish()).is_ok() {
            return Ok(());
        }
        self.ir.kernel.blocks[block].insts.truncate(kept);
        self.writes.truncate(writes);
        self.unfollowed(form, Op::Opaque)
    }

    fn exact_product(&mut self, form: &mut Form) -> Lifted {
        let [m, n, k] = form.take(shape).ok_or(Refusal::Unsupported)?;
        require(form.word(&["row", "col"])? == "row" && form.flag("col"))?;
        let [Some((sum, _)), Some(a_element), Some(b_element), Some((addend, _))] =
            [(); 4].map(|()| form.take(element))
        else {
            return Err(Refusal::Unsupported);
        };
        let word = if sum.ty == Type::F64 { Type::F64 } else { Type::I32 };
        let wide = if sum.ty == Type::F16 { Type::F32 } else { sum.ty };
        let ty = a_element.0.ty;
        require(sum == addend && matches!(wide, Type::I32 | Type::F32 | Type::F64))?;
        require(
            [ty, b_element.0.ty]
                .iter()
                .all(|t| t.is_int() == wide.is_int() && t.bits() == ty.bits()),
        )?;
        // A row is `k` elements, spread over the four members of a group.
        let row_bits = k * ty.bits();
        require(
            matches!(m, 8 | 16) && n == 8 && row_bits > 0 && row_bits % (4 * word.bits()) == 0,
        )?;
        let (halves, depth) = ((m / 8) as usize, (row_bits / (4 * word.bits())) as usize);
        let [destination, a, b, c] = form.exactly()?;
        let a = self.read_vector(a, word, halves * depth)?;
        let b = self.read_vector(b, word, depth)?;
        let per_register = if sum.ty == Type::F16 { 2 } else { 1 };
        let register = if per_register == 2 { Type::I32 } else { sum.ty };
        let c = self.read_vector(c, register, 2 * halves / per_register)?;
        let c: Vec<_> = c.into_iter().flat_map(|value| self.unpack(value, sum.ty)).collect();
        let (group, member) = self.group_and_member();
        let columns = [0, 4].map(|first| self.gather_line(&b, (member, 8, first), b_element, wide));
        let mut results = Vec::new();
        for half in 0..halves {
            let registers: Vec<_> = a.iter().copied().skip(half).step_by(halves).collect();
            let row = self.gather_line(&registers, (group, 4, 0), a_element, wide);
            for column in &columns {
                let start = self.widen(c[results.len()], sum, wide);
                let terms = row.iter().zip(column);
                let total = terms.fold(start, |total, (&x, &y)| self.multiply_add(x, y, total));
                results.push(self.widen(total, sum, sum.ty));
            }
        }
        let results: Vec<_> =
            results.chunks(per_register).map(|lanes| self.pack(lanes, register)).collect();
        self.write_vector(destination, &results, sum.sign)
    }

    /// The elements in `registers` of the four lanes from `index * scale + first`.
    fn gather_line(
        &mut self,
        registers: &[Value],
        (index, scale, first): (Value, u32, u32),
        (format, significant): (Format, u64),
        wide: Type,
    ) -> Vec<Value> {
        let mut line = Vec::new();
        for &register in registers {
            let register = match significant {
                u64::MAX => register,
                mask => {
                    let bits = self.as_int(register);
                    self.ir.binary_const(And, bits, mask)
                }
            };
            for member in 0..4 {
                let fetched = self.fetch(register, index, scale, first + member);
                for value in self.unpack(fetched, format.ty) {
                    line.push(self.widen(value, format, wide));
                }
            }
        }
        line
    }

    fn widen(&mut self, value: Value, from: Format, to: Type) -> Value {
        if to.is_int() || self.ir.ty(value) == to {
            return self.fit(value, to, from.sign);
        }
        self.ir.cast(
            CastOp::FloatToFloat { rounding: Rounding::NearestEven, saturate: false },
            value,
            to,
        )
    }

    fn multiply_add(&mut self, a: Value, b: Value, sum: Value) -> Value {
        if self.ir.ty(sum).is_float() {
            // The order and rounding of the additions are not specified.
            let mode = FloatMode { loose: true, ..FloatMode::default() };
            return self.float_op(FloatOp::Fma, mode, &[a, b, sum]);
        }
        let product = self.ir.binary(Mul, a, b);
        self.ir.binary(Add, sum, product)
    }

    /// Which lane holds which element is not specified, so the lanes share the matrix's memory
    /// evenly, and every value that they get or store is arbitrary.
    pub(super) fn wmma(&mut self, form: &mut Form) -> Lifted {
        self.whole_warp(form)?;
        let action = form.word(&["load", "store", "mma"])?;
        if action == "mma" {
            return self.unfollowed(form, Op::Opaque);
        }
        let [m, n, k] = form.take(shape).ok_or(Refusal::Unsupported)?;
        let (rows, columns) =
            form.one_of(&[("a", (m, k)), ("b", (k, n)), ("c", (m, n)), ("d", (m, n))])?;
        let (lines, length) = form.one_of(&[("row", (rows, columns)), ("col", (columns, rows))])?;
        let ty = form.take(element).ok_or(Refusal::Unsupported)?.0.ty;
        require(matches!(lines, 4 | 8 | 16 | 32) && ty != Type::Bool)?;
        let (address, fragment, stride) = match (action, form.operands) {
            ("load", [fragment, address, stride @ ..])
            | ("store", [address, fragment, stride @ ..]) => (address, fragment, stride),
            _ => return Err(Refusal::Unsupported),
        };
        let stride = match stride {
            [] => self.word(length),
            [stride] => self.read(stride, Type::I32)?,
            _ => return Err(Refusal::Unsupported),
        };
        let count = lines * length / WARP_SIZE;
        require(count > 0)?;
        let pointer =
            self.matrix_share(address, form.space(), stride, WARP_SIZE / lines, count, ty)?;
        // Each lane's share is aligned only if the matrix and its stride are.
        let access = Access::plain((u64::from(count) * ty.bytes()).next_power_of_two().min(16));
        let name = Op::Opaque("`wmma`".into());
        if action == "load" {
            let values = self.load_vector(pointer, access, ty, count as usize);
            self.opaque(name, Some(fragment), &values);
            return Ok(());
        }
        let held: Vec<_> =
            fragment.items().iter().map(|item| self.read_whole(item)).collect::<Lifted<_>>()?;
        let inst = self.ir.inst(name, &held, &vec![ty; count as usize], Default::default());
        let values = self.ir.kernel.insts[inst].results.clone();
        self.store_vector(pointer, access, &values);
        Ok(())
    }

    /// Where this lane's `count` elements start, when `sharers` lanes share each line.
    fn matrix_share(
        &mut self,
        address: &Operand,
        space: Option<Space>,
        stride: Value,
        sharers: u32,
        count: u32,
        ty: Type,
    ) -> Lifted<Value> {
        let (matrix, lane) = (self.pointer(address, space)?, self.ir.lane());
        let [lane, stride] = [lane, stride].map(|value| self.ir.resize(value, Type::I64, Unsigned));
        let [line, part] =
            [Div(Unsigned), Rem(Unsigned)].map(|op| self.ir.binary_const(op, lane, sharers.into()));
        let (line, part) =
            (self.ir.binary(Mul, line, stride), self.ir.binary_const(Mul, part, count.into()));
        let index = self.ir.binary(Add, line, part);
        let bytes = self.ir.binary_const(Mul, index, ty.bytes());
        Ok(self.ir.value(Op::Offset, &[matrix, bytes], Type::Ptr))
    }
}
