//! Random reductions of floats, and the operations that are safe only by a relation to their
//! results. Any part may be slightly wrong.

use warpvet_ir::FloatOp::*;
use warpvet_ir::math::MathFn;
use warpvet_ir::*;

use super::control::Header;
use super::program::{Statement, Writer};

const FLOAT: Scalar = Scalar { ty: Type::F32, sign: Sign::Unsigned };

/// What is done to each element before it is used.
#[derive(Clone, Copy)]
struct View {
    op: Option<FloatOp>,
    is_strided: bool,
}

pub fn theme(rng: &mut fastrand::Rng) -> (Vec<Statement>, Kinds) {
    // Most kernels have one reduction, so that no other fault hides a false proof.
    let once: Statement = |this| {
        if this.values.len() < 9 {
            this.normalisation();
            this.values.push(this.n)
        }
    };
    let small: [Statement; 4] =
        [Writer::polynomial, Writer::polynomial, Writer::recurrence, Writer::float];
    let statements = if rng.u8(..3) == 0 { small.into() } else { vec![once] };
    (statements, Kind::defaults() - Kind::InvalidLaunch)
}

impl Writer {
    fn number(&mut self, values: &[f64]) -> Value {
        let value = self.pick(values);
        self.b.constant(Type::F32, eval::from_f64(Type::F32, value))
    }

    fn compute(&mut self, op: FloatOp, args: &[Value]) -> Value {
        let mode = FloatMode {
            loose: matches!(op, Add | Sub | Mul),
            flush: self.rarely(60),
            ..FloatMode::default()
        };
        self.b.value(Op::Float(op, mode), &args[..op.arity()], Type::F32)
    }

    fn with_number(&mut self, op: FloatOp, value: Value, numbers: &[f64]) -> Value {
        let number = self.number(numbers);
        self.compute(op, &[value, number])
    }

    fn call(&mut self, function: MathFn, value: Value) -> Value {
        self.b.value(Op::Math(function), &[value], Type::F32)
    }

    fn accumulator(&mut self, first: Value) -> Value {
        let variable = self.b.variable("accumulator", 4, 4, FLOAT.into());
        self.set(variable, first);
        variable
    }

    /// The operation, or for a maximum perhaps the comparison that stands for it.
    fn merge(&mut self, op: FloatOp, a: Value, b: Value) -> Value {
        if op != Max || !self.rarely(3) {
            let op = if self.rarely(40) { self.pick(&[Min, Max, Add, Sub]) } else { op };
            return self.compute(op, &[a, b]);
        }
        let relation = if self.rarely(12) { FloatRelation::Less } else { FloatRelation::Greater };
        let test = self.b.value(Op::FloatCompare(relation.into()), &[a, b], Type::Bool);
        self.b.select(test, a, b)
    }

    fn for_each(&mut self, mut view: View, body: impl FnOnce(&mut Self, Value)) {
        view.is_strided ^= self.rarely(16);
        view.op = view.op.filter(|_| !self.rarely(16));
        let (zero, one) = (self.int(0), self.int(1));
        let (start, step) =
            if view.is_strided { (self.thread, self.block_dim) } else { (zero, one) };
        let mut limits = [start, self.n, step];
        if self.rarely(10) {
            let at = self.rng.usize(..3);
            limits[at] = self.b.binary_const(
                if at == 1 { BinaryOp::Sub } else { BinaryOp::Add },
                limits[at],
                1,
            );
        }
        self.repeat_with(Header::upward(limits[0], limits[1], limits[2]), |this, index| {
            let address = this.element(this.arrays[7].start, index, 4);
            let element = this.get(address, Type::F32);
            let element = view.op.map_or(element, |op| this.with_number(op, element, &[0.3]));
            if this.rarely(16) {
                let condition = this.condition(0);
                return this.when(condition, |this| body(this, element));
            }
            body(this, element);
        });
    }

    fn fold(
        &mut self,
        op: FloatOp,
        view: View,
        term: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let lowest = f64::NEG_INFINITY;
        let first = self.number(&if op == Max { [lowest, lowest, -1e30, 0.0] } else { [0.0; 4] });
        let total = self.accumulator(first);
        self.for_each(view, |this, element| {
            let (new, old) = (term(this, element), this.get(total, Type::F32));
            let merged = this.merge(op, new, old);
            this.set(total, merged);
        });
        let own = self.get(total, Type::F32);
        match self.rng.u8(..8) {
            _ if !view.is_strided => own,
            0 => own,
            1..4 => self.butterfly(op, own),
            _ => self.tree(op, own),
        }
    }

    fn distances(&mut self) -> Vec<i64> {
        [32, 16, 8, 4, 2, 1].into_iter().filter(|_| !self.rarely(24)).collect()
    }

    fn exchanged(&mut self, mode: ShuffleMode, value: Value, distance: i64) -> Value {
        let [mask, lane, limits] = [u32::MAX.into(), distance, 31].map(|number| self.int(number));
        self.b.shuffle(mode, mask, value, lane, limits).0
    }

    fn butterfly(&mut self, op: FloatOp, mut value: Value) -> Value {
        let mode = self.pick(&[ShuffleMode::Xor, ShuffleMode::Xor, ShuffleMode::Down]);
        for distance in self.distances().into_iter().filter(|&distance| distance < 32) {
            let other = self.exchanged(mode, value, distance);
            value = self.merge(op, value, other);
        }
        if mode == ShuffleMode::Down && !self.rarely(4) {
            self.exchanged(ShuffleMode::Index, value, 0)
        } else {
            value
        }
    }

    fn tree(&mut self, op: FloatOp, value: Value) -> Value {
        let (tile, barrier) = (self.arrays[3].start, Op::Barrier { shared: true, global: true });
        let own = self.element(tile, self.thread, 4);
        self.b.effect(barrier.clone(), &[]);
        self.set(own, value);
        for distance in self.distances() {
            self.b.effect(barrier.clone(), &[]);
            let (distance, less) = (self.int(distance), Comparison::Lt(Sign::Signed));
            let partner = self.b.binary(BinaryOp::Add, self.thread, distance);
            let tests = [(self.thread, distance), (partner, self.block_dim)]
                .map(|(a, b)| self.b.compare(less, a, b));
            let takes_part = self.b.binary(BinaryOp::And, tests[0], tests[1]);
            self.when(takes_part, |this| {
                let other = this.element(tile, partner, 4);
                let [a, b] = [own, other].map(|address| this.get(address, Type::F32));
                let merged = this.merge(op, a, b);
                this.set(own, merged);
            });
        }
        self.b.effect(barrier, &[]);
        let root = if self.rarely(12) { own } else { tile };
        self.get(root, Type::F32)
    }

    fn shifted_exp(&mut self, value: Value, top: Value) -> Value {
        let gap = self.compute(Sub, &[value, top]);
        let gap =
            if self.rarely(4) { self.with_number(Mul, gap, &[2.0, 0.5, 1e4, -1.0]) } else { gap };
        let function = self.pick(&[MathFn::Exp, MathFn::FastExp2]);
        self.call(function, gap)
    }

    /// The maximum and the sum of a softmax, in one pass.
    fn running(&mut self, view: View) -> [Value; 2] {
        let firsts = [self.number(&[f64::NEG_INFINITY, -1e30, 0.0]), self.number(&[0.0])];
        let variables = firsts.map(|first| self.accumulator(first));
        let merge =
            |this: &mut Self, [top, sum]: [Value; 2], other: Value, weight: Option<Value>| {
                let next = this.merge(Max, other, top);
                let [old, new] = [top, other].map(|value| this.shifted_exp(value, next));
                let new = weight.map_or(new, |weight| this.compute(Mul, &[weight, new]));
                [next, this.compute(Fma, &[sum, old, new])]
            };
        self.for_each(view, |this, element| {
            let old = variables.map(|variable| this.get(variable, Type::F32));
            let new = merge(this, old, element, None);
            variables.into_iter().zip(new).for_each(|(variable, value)| this.set(variable, value));
        });
        let mut pair = variables.map(|variable| self.get(variable, Type::F32));
        for distance in
            self.distances().into_iter().filter(|&distance| distance < 32 && view.is_strided)
        {
            let lanes = [distance, if self.rarely(24) { 1 } else { distance }];
            let [top, sum] = [0, 1].map(|at| self.exchanged(ShuffleMode::Xor, pair[at], lanes[at]));
            pair = merge(self, pair, top, Some(sum));
        }
        pair
    }

    /// Does something that faults unless a value is about 1 or less, or about 0 or more.
    fn rely_on(&mut self, value: Value) {
        let result = match self.rng.u8(..4) {
            0 => self.compute(Sqrt, &[value]),
            1 => self.with_number(Mul, value, &[3e38, 1e37, 1e30]),
            _ => {
                let share = self.with_number(Mul, value, &[1.0, 0.999, 0.999, 0.1]);
                self.call(MathFn::Asin, share)
            }
        };
        let place = self.element(self.arrays[5].start, self.thread, 0);
        self.set(place, result);
        self.floats.push(result);
    }

    pub fn normalisation(&mut self) {
        let view = View {
            op: self.pick(&[None, None, Some(Mul), Some(Abs), Some(Add)]),
            is_strided: self.rng.bool(),
        };
        let (whole, is_softmax) = match self.rng.u8(..6) {
            0 | 1 => {
                let top = self.fold(Max, view, |_, element| element);
                ([top, self.fold(Add, view, |this, element| this.shifted_exp(element, top))], true)
            }
            2 => (self.running(view), true),
            3 => {
                let squares =
                    self.fold(Add, view, |this, element| this.compute(Mul, &[element, element]));
                let padded = self.with_number(Add, squares, &[1e-6, 1e-30, 0.0]);
                ([self.compute(Sqrt, &[padded]); 2], false)
            }
            choice => {
                let op = if choice == 4 { Add } else { Max };
                let sizes = self.fold(op, view, |this, element| this.compute(Abs, &[element]));
                ([self.with_number(Max, sizes, &[1e-6, 1e-38, 0.0]); 2], false)
            }
        };
        self.for_each(view, |this, element| {
            let part = if is_softmax { this.shifted_exp(element, whole[0]) } else { element };
            let share = match this.rng.u8(..5) {
                0 => this.compute(Sub, &[whole[0], element]),
                1 => {
                    let one = this.number(&[1.0]);
                    let inverse = this.compute(Div, &[one, whole[1]]);
                    this.compute(Mul, &[part, inverse])
                }
                _ => this.compute(Div, &[part, whole[1]]),
            };
            this.rely_on(share);
        });
    }

    fn any_float(&mut self) -> Value {
        match self.rng.u8(..4) {
            0 => self.number(&[0.0, 1.0, 0.5, -1.0, 2.0]),
            _ => self.pick(&self.floats.clone()),
        }
    }

    /// An expression in which values come up several times.
    pub fn polynomial(&mut self) {
        let [a, b, t] = [(); 3].map(|()| self.any_float());
        let share = self.compute(Abs, &[t]);
        let share = self.with_number(Min, share, &[1.0, 1.0, 1.5]);
        let gap = self.compute(Sub, &[b, a]);
        let result = match self.rng.u8(..5) {
            0 => self.compute(Fma, &[share, gap, a]),
            1 => {
                let step = self.with_number(Div, gap, &[1.0, 3.0, 0.9]);
                self.compute(Add, &[a, step])
            }
            2 => {
                let (weight, other) = (self.pick(&[share, t]), self.pick(&[a, a, b]));
                let scaled = self.compute(Mul, &[weight, a]);
                self.compute(Mul, &[scaled, other])
            }
            3 => {
                let rounding = self.pick(&[Rounding::Down, Rounding::Up, Rounding::TowardZero]);
                let whole = self.b.value(
                    Op::Float(Round, FloatMode { rounding, ..FloatMode::default() }),
                    &[a],
                    Type::F32,
                );
                self.compute(Sub, &[a, whole])
            }
            _ => {
                let (kept, scaled) = (self.pick(&[a, b]), self.compute(Mul, &[share, a]));
                self.compute(Sub, &[kept, scaled])
            }
        };
        self.floats.push(result);
        self.rely_on(result);
    }

    /// A value that each iteration scales and adds to.
    pub fn recurrence(&mut self) {
        let first = self.any_float();
        let (total, view) = (self.accumulator(first), View { op: None, is_strided: false });
        self.for_each(view, |this, element| {
            let old = this.get(total, Type::F32);
            let scaled = this.with_number(Mul, old, &[1.0, 0.9, 1.009, -1.0, 2.0, 0.0]);
            let term = this.pick(&[element, element, first, old]);
            let op = this.pick(&[Add, Add, Sub, Max]);
            let new = this.compute(op, &[scaled, term]);
            this.set(total, new);
        });
        let last = self.get(total, Type::F32);
        let share = self.with_number(Mul, last, &[1.0, 0.1, 0.11, 0.024, 1e-3, 1e-5]);
        self.rely_on(share);
    }
}
