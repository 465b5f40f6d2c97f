//! Sub-groups of any device. One is a warp, a part of one, or a pair that trades through memory.

use warpvet_ir::BinaryOp::{Add, And, Div, Min, Mul, Or, Shl, Shr, Sub, Xor};
use warpvet_ir::Sign::{Signed, Unsigned};
use warpvet_ir::{
    Access, Atomicity, Builder, Comparison, FIRST_SPARE_BARRIER, Initial, Op, Order, Scope, Sign,
    Type, Value, WARP_SIZE, WarpOp,
};

use super::control::equals;
use super::group::{Extent, Fold, vote};
use super::work_item::group_size;
use super::{element, modelling_array};

const WARP: u64 = WARP_SIZE as u64;
/// No device has more work-items in a work-group.
pub const MOST_ITEMS: u64 = 1024;

#[derive(Default)]
pub struct SubGroups {
    /// A power of two.
    pub width: u64,
    /// The address of a cell for each work-item, if a sub-group is wider than a warp.
    cells: Option<Value>,
}

impl SubGroups {
    pub fn shape(&self, b: &mut Builder, name: &str) -> Option<Value> {
        Some(match name {
            "get_sub_group_local_id" => self.lane(b),
            "get_sub_group_size" => self.size(b),
            "get_max_sub_group_size" => b.constant(Type::I32, self.width),
            "get_sub_group_id" => self.id(b),
            "get_num_sub_groups" | "get_enqueued_num_sub_groups" => {
                let size = group_size(b);
                let rounded_up = b.binary_const(Add, size, self.width - 1);
                b.binary_const(Div(Unsigned), rounded_up, self.width)
            }
            _ => return None,
        })
    }

    pub fn barrier(&self, b: &mut Builder) {
        if self.width <= WARP {
            let mask = self.members(b);
            return b.effect(Op::Warp(WarpOp::Sync), &[mask]);
        }
        let (id, size) = (self.id(b), self.size(b));
        let id = b.binary_const(Add, id, FIRST_SPARE_BARRIER.into());
        b.effect(Op::NamedBarrier { wait: true }, &[id, size]);
    }

    /// The function `sub_group_NAME`, on one scalar.
    pub fn combine(
        &mut self,
        b: &mut Builder,
        name: &str,
        sign: Sign,
        value: Value,
        rest: &[Value],
    ) -> Option<Value> {
        Some(match (name, rest) {
            ("any" | "all", []) => {
                let mask = self.members(b);
                let own = vote(b, name, value, Op::Warp(WarpOp::Ballot), &[mask]);
                if self.width <= WARP {
                    return Some(own);
                }
                let (first, last) = (b.constant(Type::I32, 0), self.last_lane(b));
                let [first, last] = [first, last].map(|lane| self.value_of_lane(b, own, lane));
                b.binary(if name == "any" { Or } else { And }, first, last)
            }
            ("broadcast", &[source]) => {
                self.convene(b);
                if b.kernel.constant(source).is_none() && self.width <= WARP {
                    let zero = b.constant(Type::I32, 0);
                    let first = self.value_of_lane(b, source, zero);
                    let agrees = b.compare(Comparison::Eq, source, first);
                    b.effect(Op::Assert("a broadcast has one source".into()), &[agrees]);
                }
                self.value_of_any_lane(b, value, source)
            }
            ("shuffle", &[source]) => self.value_of_any_lane(b, value, source),
            ("shuffle_xor" | "shuffle_up" | "shuffle_down", &[step]) => {
                let op = match name {
                    "shuffle_xor" => Xor,
                    "shuffle_up" => Sub,
                    _ => Add,
                };
                let lane = self.lane(b);
                let source = b.binary(op, lane, step);

                self.value_of_any_lane(b, value, source)
            }
            (_, []) => self.fold(b, Fold::named(name, sign)?, value),
            _ => return None,
        })
    }

    /// The work-items for which `holds` is true, as bits, if they are all in one warp.
    pub fn ballot(&self, b: &mut Builder, holds: Value) -> Option<Value> {
        (self.width <= WARP).then(|| {
            let (mask, start) = (self.members(b), self.start_in_warp(b));
            let lanes = b.value(Op::Warp(WarpOp::Ballot), &[mask, holds], Type::I32);
            b.binary(Shr(Unsigned), lanes, start)
        })
    }

    /// Checks that the whole sub-group is here, which a shuffle does not need.
    fn convene(&self, b: &mut Builder) {
        let (mask, yes) = (self.members(b), b.constant(Type::Bool, 1));
        b.value(Op::Warp(WarpOp::Ballot), &[mask, yes], Type::I32);
    }

    fn id(&self, b: &mut Builder) -> Value {
        let rank = b.thread_rank();
        b.binary_const(Div(Unsigned), rank, self.width)
    }

    fn lane(&self, b: &mut Builder) -> Value {
        if self.width == WARP {
            return b.lane();
        }
        let rank = b.thread_rank();
        b.binary_const(And, rank, self.width - 1)
    }

    /// The rank of its first work-item.
    fn start(&self, b: &mut Builder) -> Value {
        let id = self.id(b);
        b.binary_const(Mul, id, self.width)
    }

    /// The last sub-group of a work-group may be short.
    fn size(&self, b: &mut Builder) -> Value {
        let (size, start) = (group_size(b), self.start(b));
        let remaining = b.binary(Sub, size, start);
        b.binary_const(Min(Unsigned), remaining, self.width)
    }

    fn last_lane(&self, b: &mut Builder) -> Value {
        let size = self.size(b);
        b.binary_const(Sub, size, 1)
    }

    /// The lane of the warp at which a narrow sub-group starts.
    fn start_in_warp(&self, b: &mut Builder) -> Value {
        let lane = b.lane();
        b.binary_const(And, lane, WARP - self.width)
    }

    /// The sub-group's lanes in this warp. A mask may name lanes that do not exist.
    fn members(&self, b: &mut Builder) -> Value {
        if self.width >= WARP {
            return b.constant(Type::I32, u64::MAX);
        }
        let (lanes, start) = (b.constant(Type::I32, (1 << self.width) - 1), self.start_in_warp(b));
        b.binary(Shl, lanes, start)
    }

    fn value_of_any_lane(&mut self, b: &mut Builder, value: Value, lane: Value) -> Value {
        let beyond = b.binary_const(Shr(Unsigned), lane, self.width.ilog2().into());
        let (is_inside, found) = (equals(b, beyond, 0), self.value_of_lane(b, value, lane));
        inside_or_undefined(b, is_inside, found)
    }

    fn value_of_lane(&mut self, b: &mut Builder, value: Value, lane: Value) -> Value {
        let mut lane = b.binary_const(And, lane, self.width - 1);
        if self.width > WARP {
            return self.trade(b, value, lane);
        } else if self.width < WARP {
            let start = self.start_in_warp(b);
            lane = b.binary(Add, start, lane);
        }
        let mask = self.members(b);
        b.value(Op::Warp(WarpOp::Shuffle), &[mask, value, lane], b.ty(value))
    }

    fn trade(&mut self, b: &mut Builder, value: Value, lane: Value) -> Value {
        // A cell is written before it is read, but in an order that no proof may rest on.
        let array = || modelling_array(b, "the sub-group's lanes", 8 * MOST_ITEMS, Initial::Input);
        let (cells, ty) = (*self.cells.get_or_insert_with(array), b.ty(value));
        let atomicity = Atomicity { scope: Scope::Block, order: Order::Relaxed };
        let access = Access { atomic: Some(atomicity), ..Access::plain(ty.bytes()) };
        let (rank, start) = (b.thread_rank(), self.start(b));
        let source = b.binary(Add, start, lane);
        let [own, source] = [rank, source].map(|index| element(b, cells, index, 8));
        b.effect(Op::Store(access), &[own, value]);
        self.barrier(b);
        let found = b.value(Op::Load(access), &[source], ty);
        self.barrier(b);
        let size = self.size(b);
        let exists = b.compare(Comparison::Lt(Unsigned), lane, size);
        inside_or_undefined(b, exists, found)
    }

    /// The value from `distance` lanes before, or `otherwise` if there is no such lane.
    fn earlier(&mut self, b: &mut Builder, value: Value, distance: u64, otherwise: Value) -> Value {
        let (lane, zero) = (self.lane(b), b.constant(Type::I32, 0));
        let source = b.binary_const(Sub, lane, distance);
        let exists = b.compare(Comparison::Le(Signed), zero, source);
        let source = b.select(exists, source, lane);
        let found = self.value_of_lane(b, value, source);
        b.select(exists, found, otherwise)
    }

    fn fold(&mut self, b: &mut Builder, fold: Fold, value: Value) -> Value {
        self.convene(b);
        let identity = fold.identity(b, b.ty(value));
        let inclusive = (0..self.width.ilog2()).fold(value, |partial, step| {
            let before = self.earlier(b, partial, 1 << step, identity);
            fold.combine(b, before, partial)
        });
        match fold.extent {
            Extent::Inclusive => inclusive,
            Extent::Exclusive => self.earlier(b, inclusive, 1, identity),
            Extent::Whole => {
                let last = self.last_lane(b);
                self.value_of_lane(b, inclusive, last)
            }
        }
    }
}

fn inside_or_undefined(b: &mut Builder, is_inside: Value, found: Value) -> Value {
    let undefined = b.value(Op::Arbitrary("a lane beyond the sub-group".into()), &[], b.ty(found));
    b.select(is_inside, found, undefined)
}
