//! Asynchronous accesses: `cp.async`, bulk copies and `wgmma`.

use warpvet_ir::BinaryOp::{Add, And, Div, Mul, Rem, Shl, Shr, Xor};
use warpvet_ir::Sign::Unsigned;
use warpvet_ir::{BackgroundOp, Comparison, FIRST_SPARE_BARRIER, Op, Queue, Space, Type, Value};

use super::matrix::shape;
use super::{Form, Lifted, Lifter, Refusal, require};
use crate::syntax::Operand;

const WARPGROUP_SIZE: u32 = 128;
/// Matrices lie in shared memory in pieces of this many bytes.
const PIECE: u64 = 16;

/// The operand of a `wait_group`.
fn pending(form: &Form) -> Lifted<u32> {
    let [count] = form.exactly()?;
    count.int().and_then(|count| count.try_into().ok()).ok_or(Refusal::Unsupported)
}

impl Lifter<'_, '_> {
    pub(super) fn background(&mut self, op: BackgroundOp, args: &[Value]) {
        self.ir.effect(Op::Background(op), args);
    }

    pub(super) fn copy(&mut self, form: &mut Form) -> Lifted {
        require(form.flag("async"))?;
        // What a tensor holds is not followed, so to combine with it is the same as to write it.
        if form.flag("reduce") {
            form.word(&["add", "min", "max", "inc", "dec", "and", "or", "xor"])?;
            require(form.flag("bulk") && form.flag("tensor"))?;
            return self.start_bulk_copy(form, true);
        }
        if form.flag("bulk") {
            return self.bulk_copy(form);
        }
        match form.word(&["commit_group", "wait_group", "wait_all", "mbarrier"]) {
            Ok("commit_group") => self.ir.effect(Op::AsyncCommit, &[]),
            Ok("wait_group") => self.ir.effect(Op::AsyncWait { pending: pending(form)? }, &[]),
            Ok("wait_all") => {
                self.ir.effect(Op::AsyncCommit, &[]);
                self.ir.effect(Op::AsyncWait { pending: 0 }, &[]);
            }
            Ok(_) => return self.arrive_after_copies(form),
            Err(_) => return self.start_copy(form),
        }
        Ok(())
    }

    fn start_copy(&mut self, form: &mut Form) -> Lifted {
        form.drop_cache_hints();
        require(form.space() == Some(Space::Shared) && form.space() == Some(Space::Global))?;
        let [to, from, size, rest @ ..] = form.operands else { return Err(Refusal::Unsupported) };
        let bytes =
            size.int().filter(|size| matches!(size, 4 | 8 | 16)).ok_or(Refusal::Unsupported)?;
        let to = self.pointer(to, Some(Space::Shared))?;
        let from = self.pointer(from, Some(Space::Global))?;
        let whole = self.ir.constant(Type::I64, bytes);
        let read = match rest {
            [] => whole,
            [limit] => match self.read_whole(limit)? {
                ignored if self.ir.ty(ignored) == Type::Bool => self.const_if(ignored, 0, whole),
                read => {
                    let read = self.fit(read, Type::I64, Unsigned);
                    let fits = self.ir.compare(Comparison::Le(Unsigned), read, whole);
                    self.ir.effect(
                        Op::Assert("`cp.async` reads no more than it copies".into()),
                        &[fits],
                    );
                    read
                }
            },
            _ => return Err(Refusal::Unsupported),
        };
        self.ir.effect(Op::AsyncCopy { bytes }, &[to, from, read]);
        Ok(())
    }

    fn bulk_copy(&mut self, form: &mut Form) -> Lifted {
        match form.word(&["commit_group", "wait_group", "prefetch"]) {
            Ok("commit_group") => self.background(BackgroundOp::Commit(Queue::Bulk), &[]),
            Ok("wait_group") => {
                let (pending, reads_only) = (pending(form)?, form.flag("read"));
                self.background(
                    BackgroundOp::Wait { queue: Queue::Bulk, pending, reads_only },
                    &[],
                );
            }
            Ok(_) => return form.ignore_rest(),
            Err(_) => {
                let is_tensor = form.flag("tensor");
                return self.start_bulk_copy(form, is_tensor);
            }
        }
        Ok(())
    }

    fn start_bulk_copy(&mut self, form: &mut Form, is_tensor: bool) -> Lifted {
        form.drop_cache_hints();
        let queue = form.one_of(&[
            ("bulk_group", Queue::Bulk),
            ("mbarrier::complete_tx::bytes", Queue::Signalled),
        ])?;
        let spaces = [form.space(), form.space()];
        let mut operands = form.operands.iter();
        let mut next = || operands.next().ok_or(Refusal::Unsupported);
        let (to, from) = (next()?, next()?);
        // A tensor copy has only the end that is in shared memory.
        let (op, first, source, size) = if is_tensor {
            form.word(&["1d", "2d", "3d", "4d", "5d"])?;
            form.flag("tile");
            let (op, shared, tensor) = match queue {
                Queue::Bulk => (BackgroundOp::Read(queue), from, to),
                _ => (BackgroundOp::Write(queue), to, from),
            };
            (op, self.pointer(shared, Some(Space::Shared))?, None, self.box_bytes(tensor)?)
        } else {
            let (to, from) = (self.pointer(to, spaces[0])?, self.pointer(from, spaces[1])?);
            (BackgroundOp::Copy(queue), to, Some(from), self.bulk_size(next()?)?)
        };
        let bytes = self.ir.resize(size, Type::I64, Unsigned);
        let start = |this: &mut Self, first| {
            this.background(op, &Vec::from_iter([first].into_iter().chain(source).chain([bytes])));
        };
        if queue == Queue::Bulk {
            start(self, first);
        } else {
            let barrier = self.pointer(next()?, Some(Space::Shared))?;
            let mask = form.flag("multicast::cluster").then(&mut next).transpose()?;
            self.multicast(mask, [first, barrier], |this, [first, barrier]| {
                start(this, first);
                let change = this.subtract_from(0, bytes);
                this.signal_when_complete(queue, barrier, change);
            })?;
        }
        require(next().is_err())
    }

    fn bulk_size(&mut self, size: &Operand) -> Lifted<Value> {
        let size = self.read(size, Type::I32)?;
        let odd = self.ir.binary_const(And, size, PIECE - 1);
        let is_whole = self.compare_const(Comparison::Eq, odd, 0);
        self.ir.effect(Op::Assert("a bulk copy's size is a multiple of 16".into()), &[is_whole]);
        Ok(size)
    }

    /// The size of a copy to or from `[map, {coordinates}]`.
    fn box_bytes(&mut self, tensor: &Operand) -> Lifted<Value> {
        let Operand::Address(parts) = tensor else { return Err(Refusal::Unsupported) };
        let map = self.read(parts.first().ok_or(Refusal::Unsupported)?, Type::I64)?;
        Ok(self.ir.value(Op::BoxBytes, &[map], Type::I32))
    }

    /// The threads of a warpgroup share the reading of the matrices evenly, and the product is
    /// arbitrary. As any one of them may tell others that the reading is over, they wait together.
    pub(super) fn wgmma(&mut self, form: &mut Form) -> Lifted {
        self.whole_warp(form)?;
        let queue = Queue::Matrix;
        match form.word(&["fence", "commit_group", "wait_group", "mma_async"])? {
            "fence" => {}
            "commit_group" => self.background(BackgroundOp::Commit(queue), &[]),
            "wait_group" => {
                self.background(
                    BackgroundOp::Wait { queue, pending: pending(form)?, reads_only: false },
                    &[],
                );
                let rank = self.ir.thread_rank();
                let group = self.ir.binary_const(Div(Unsigned), rank, WARPGROUP_SIZE.into());
                let id = self.ir.binary_const(Add, group, FIRST_SPARE_BARRIER.into());
                let threads = self.word(WARPGROUP_SIZE);
                self.ir.effect(Op::NamedBarrier { wait: true }, &[id, threads]);
            }
            _ => return self.warpgroup_product(form),
        }
        Ok(())
    }

    fn warpgroup_product(&mut self, form: &mut Form) -> Lifted {
        let [m, n, _] = form.take(shape).ok_or(Refusal::Unsupported)?;
        require(!form.flag("sp") && m == 64 && n > 0)?;
        let [destination, a, b, rest @ ..] = form.operands else {
            return Err(Refusal::Unsupported);
        };
        // After the three scales come the transpositions of the matrices that are in memory.
        let in_memory =
            if matches!(a, Operand::Vector(_)) { vec![(b, n)] } else { vec![(a, m), (b, n)] };
        for (index, (descriptor, lines)) in in_memory.into_iter().enumerate() {
            let transposed =
                rest.get(3 + index).map_or(Some(0), Operand::int).ok_or(Refusal::Unsupported)?;
            let descriptor = self.read(descriptor, Type::I64)?;
            self.read_matrix(descriptor, lines, transposed != 0)?;
        }
        self.opaque(Op::Opaque("`wgmma`".into()), Some(destination), &[]);
        form.ignore_rest()
    }

    /// Starts to read this thread's pieces of a matrix, which has two for each of its `lines`.
    fn read_matrix(&mut self, descriptor: Value, lines: u32, transposed: bool) -> Lifted {
        // The upper word is nearly always constant, and folds once it stands alone.
        let words = self.unpack(descriptor, Type::I32);
        let [start, leading, stride, base_offset, mode] =
            [(0, 14), (16, 14), (32, 14), (49, 3), (62, 2)].map(|(bit, length)| {
                self.fixed_field(words[bit as usize / 32], bit % 32, length, Unsigned)
            });
        let has_base_offset = self.compare_const(Comparison::Ne, base_offset, 0);
        self.only_if(has_base_offset, |this| {
            this.ir.effect(Op::Unknown("a `wgmma` descriptor with a base offset".into()), &[]);
        });
        // Modes 1, 2 and 3 swizzle rows of 8, 4 and 2 pieces.
        let (is_plain, sixteen) = (self.compare_const(Comparison::Eq, mode, 0), self.word(16));
        let width = self.ir.binary(Shr(Unsigned), sixteen, mode);
        let layout = Layout { leading, stride, is_plain, width: self.const_if(is_plain, 1, width) };
        let (rank, bytes) = (self.ir.thread_rank(), self.ir.constant(Type::I64, PIECE));
        let thread = self.ir.binary_const(Rem(Unsigned), rank, WARPGROUP_SIZE.into());
        for first in (0..2 * lines).step_by(WARPGROUP_SIZE as usize) {
            let piece = self.ir.binary_const(Add, thread, first.into());
            let piece = self.ir.binary_const(Rem(Unsigned), piece, (2 * lines).into());
            let mut place = start;
            for (index, scale) in self.piece_terms(layout, piece, transposed) {
                let term = self.ir.binary(Mul, index, scale);
                place = self.ir.binary(Add, place, term);
            }
            let row = self.ir.binary_const(Shr(Unsigned), place, 3);
            let swizzle = self.ir.binary(Rem(Unsigned), row, layout.width);
            let place = self.ir.binary(Xor, place, swizzle);
            let address = self.ir.binary_const(Shl, place, PIECE.ilog2().into());
            let pointer = self.pointer_from(Some(Space::Shared), address)?;
            self.background(BackgroundOp::Read(Queue::Matrix), &[pointer, bytes]);
        }
        Ok(())
    }

    /// PTX's canonical layouts, as indexes and their strides.
    fn piece_terms(
        &mut self,
        layout: Layout,
        piece: Value,
        transposed: bool,
    ) -> Vec<(Value, Value)> {
        let Layout { leading, stride, is_plain, width } = layout;
        let (row, half) =
            (self.fixed_field(piece, 0, 3, Unsigned), self.fixed_field(piece, 3, 1, Unsigned));
        let (tile, one) = (self.ir.binary_const(Shr(Unsigned), piece, 4), self.word(1));
        if !transposed {
            return vec![
                (row, width),
                (half, self.ir.select(is_plain, leading, one)),
                (tile, stride),
            ];
        }
        let [across, down] =
            [(stride, leading), (leading, stride)].map(|(a, b)| self.ir.select(is_plain, a, b));
        let [outer, inner] =
            [Div(Unsigned), Rem(Unsigned)].map(|op| self.ir.binary(op, tile, width));
        vec![(row, width), (half, down), (inner, one), (outer, across)]
    }
}

/// What a matrix descriptor says, in pieces.
#[derive(Clone, Copy)]
struct Layout {
    leading: Value,
    stride: Value,
    is_plain: Value,
    /// Of a row of the swizzle pattern.
    width: Value,
}
