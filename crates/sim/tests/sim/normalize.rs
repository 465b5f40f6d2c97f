//! Random kernels in the style of `clang -O0` behave the same before and after `normalize`.

use fastrand::Rng;
use warpvet_ir::launch::{Argument, Buffer, Launch, Run, Values};
use warpvet_ir::transform::{attach_checks, normalize};
use warpvet_ir::*;
use warpvet_sim::{Options, run};

const SEEDS: u64 = 400;
const VARIABLE_BYTES: u64 = 16;
const BUFFER_BYTES: u64 = 64;
const TYPES: [Type; 6] = [Type::I8, Type::I16, Type::I32, Type::I32, Type::F32, Type::I64];

struct Generator {
    rng: Rng,
    builder: Builder,
    buffer: Value,
    variables: Vec<Value>,
    /// A variable that always holds the address of one of `variables`.
    reference: Value,
    /// A source `bool`.
    flag: Value,
}

impl Generator {
    fn kernel(seed: u64) -> Kernel {
        let mut builder = Builder::new("k", SourceFile { path: "k.cu".into(), library: false }, 1);
        let object = Object::new("buffer", Space::Global, None, 256, Scalar::BYTE.into());
        let object = builder.kernel.objects.push(object);
        let buffer = builder.param("buffer", ParamKind::Pointer { object, nullable: false });
        let mut variable = |name, bytes| {
            builder.variable(name, bytes, 8, Element { bytes, ..Scalar::BYTE.into() })
        };
        let variables = ["a", "b", "c"].map(|name| variable(name, VARIABLE_BYTES)).to_vec();
        let (reference, flag) = (variable("reference", 8), variable("flag", 1));
        let mut generator =
            Generator { rng: Rng::with_seed(seed), builder, buffer, variables, reference, flag };
        generator.store(reference, generator.variables[0]);
        for variable in generator.variables.clone() {
            if generator.rng.u32(..8) > 0 {
                generator.copy(variable, buffer, VARIABLE_BYTES, 8);
            }
        }
        if generator.rng.u32(..8) > 0 {
            let unraised = generator.builder.constant(Type::I8, 0);
            generator.store(flag, unraised);
        }
        generator.statements(3);
        generator.copy(buffer, generator.variables[0], VARIABLE_BYTES, 8);
        generator.builder.terminate(Terminator::Exit);
        generator.builder.kernel
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn variable(&mut self) -> Value {
        self.variables[self.rng.usize(..self.variables.len())]
    }

    fn load(&mut self, from: Value, ty: Type) -> Value {
        self.builder.value(Op::Load(Access::plain(ty.bytes())), &[from], ty)
    }

    fn store(&mut self, to: Value, value: Value) {
        self.builder.effect(Op::Store(Access::plain(self.builder.ty(value).bytes())), &[to, value]);
    }

    fn copy(&mut self, to: Value, from: Value, bytes: u64, align: u64) {
        let bytes = self.builder.constant(Type::I64, bytes);
        self.builder.effect(Op::Copy { to_align: align, from_align: align }, &[to, from, bytes]);
    }

    /// The address of `bytes`, which is now and then out of bounds or misaligned.
    fn place(&mut self, bytes: u64, align: u64) -> Value {
        let base = match self.rng.u32(..40) {
            0..8 => self.buffer,
            8..12 => self.load(self.reference, Type::Ptr),
            12 => {
                let [a, b] = [self.variable(), self.variable()];
                let condition = self.condition(0);
                self.choice(condition, |_| a, |_| b)
            }
            _ => self.variable(),
        };
        let offset = match self.rng.u32(..300) {
            0 if base != self.buffer => self.pick(&[1, VARIABLE_BYTES]),
            _ => self.rng.u64(..=(VARIABLE_BYTES - bytes) / align) * align,
        };
        self.builder.offset(base, offset as i64)
    }

    fn choice(
        &mut self,
        condition: Value,
        if_true: impl Fn(&mut Self) -> Value,
        if_false: impl Fn(&mut Self) -> Value,
    ) -> Value {
        let [yes, no, join] = [(); 3].map(|()| self.builder.new_block());
        self.builder.branch(condition, yes, no);
        let mut arm = |block, value: &dyn Fn(&mut Self) -> Value| {
            self.builder.block = block;
            let value = value(self);
            self.builder.jump(Edge { block: join, args: vec![value] });
            self.builder.ty(value)
        };
        let ty = [arm(yes, &if_true), arm(no, &if_false)][0];
        self.builder.block = join;
        self.builder.block_param(join, ty)
    }

    fn expression(&mut self, ty: Type, depth: u32) -> Value {
        use BinaryOp::*;
        let sign = self.pick(&[Sign::Signed, Sign::Unsigned]);
        match self.rng.u32(..if depth == 0 { 3 } else { 9 }) {
            0 => {
                let bits = self.pick(&[0, 1, 2, 8, 16, 32, 0xff, u64::MAX, ty.mask() >> 1]);
                self.builder.constant(ty, bits)
            }
            3 | 4 => {
                let from = self.pick(&TYPES).as_int();
                let value = self.expression(from, depth - 1);
                let resized = self.builder.resize(value, ty.as_int(), sign);
                self.builder.reinterpret(resized, ty)
            }
            5..8 if ty.is_int() => {
                let (op, checks) = self.pick(&[
                    (Add, Kind::IntOverflow.into()),
                    (Sub, Kinds::empty()),
                    (Mul, Kind::UnsignedWrap.into()),
                    (Rem(sign), Kind::DivByZero.into()),
                    (Shl, Kind::ShiftRange.into()),
                    (Shr(sign), Kinds::empty()),
                    (Min(sign), Kinds::empty()),
                    (And, Kinds::empty()),
                    (Or, Kinds::empty()),
                    (Xor, Kinds::empty()),
                ]);
                let checks = if self.rng.u32(..4) == 0 { checks } else { Kinds::empty() };
                let (a, b) = (self.expression(ty, depth - 1), self.expression(ty, depth - 1));
                self.builder.checked(op, a, b, checks)
            }
            8 if ty.is_int() => {
                let condition = self.condition(depth - 1);
                self.builder.resize(condition, ty, sign)
            }
            _ => {
                let from = self.place(ty.bytes(), ty.bytes());
                self.load(from, ty)
            }
        }
    }

    fn condition(&mut self, depth: u32) -> Value {
        match self.rng.u32(..if depth == 0 { 1 } else { 5 }) {
            3 => {
                let byte = self.load(self.flag, Type::I8);
                let next = self.condition(depth - 1);
                let next = self.builder.resize(next, Type::I8, Sign::Unsigned);
                self.store(self.flag, next);
                self.builder.resize(byte, Type::Bool, Sign::Unsigned)
            }
            1 => {
                let (left, decided) = (self.condition(depth - 1), self.rng.u64(..2));
                let shortcut = |this: &mut Self| this.builder.constant(Type::Bool, decided);
                self.choice(left, |this| this.condition(depth - 1), shortcut)
            }
            2 => {
                let condition = self.condition(depth - 1);
                self.builder.binary_const(BinaryOp::Xor, condition, 1)
            }
            _ => {
                use Comparison::*;
                let comparison = self.pick(&[Eq, Ne, Lt(Sign::Signed), Le(Sign::Unsigned)]);
                let ty = self.pick(&TYPES).as_int();
                let (a, b) = (self.expression(ty, depth), self.expression(ty, 0));
                self.builder.compare(comparison, a, b)
            }
        }
    }

    fn statements(&mut self, depth: u32) {
        (0..self.rng.u32(1..5)).for_each(|_| self.statement(depth));
    }

    fn statement(&mut self, depth: u32) {
        let align = self.pick(&[1, 2, 4, 8]);
        let bytes = self.rng.u64(1..=VARIABLE_BYTES / align) * align;
        match self.rng.u32(..if depth == 0 { 30 } else { 50 }) {
            0 => {
                let variable = self.variable();
                let Def::Object(object) = self.builder.kernel.values[variable].def else { return };
                self.builder.effect(Op::Forget(object), &[]);
            }
            1 => {
                let variable = self.variable();
                self.store(self.reference, variable);
            }
            2..4 => {
                let (to, byte) = (self.place(bytes, align), self.expression(Type::I8, 1));
                let bytes = self.builder.constant(Type::I64, bytes);
                self.builder.effect(Op::Fill { align }, &[to, byte, bytes]);
            }
            4..10 => {
                let (to, from) = (self.place(bytes, align), self.place(bytes, align));
                self.copy(to, from, bytes, align);
            }
            10..30 => {
                let ty = self.pick(&TYPES);
                let (to, value) = (self.place(ty.bytes(), ty.bytes()), self.expression(ty, 3));
                self.store(to, value);
            }
            30..42 => {
                let condition = self.condition(2);
                let arm = |this: &mut Self| {
                    this.statements(depth - 1);
                    condition
                };
                self.choice(condition, arm, arm);
            }
            _ => self.counted_loop(depth),
        }
    }

    /// A loop whose body may be entered, continued or broken half way.
    fn counted_loop(&mut self, depth: u32) {
        let counter = self.builder.variable("i", 1, 1, Scalar::BYTE.into());
        let [rounds, zero] = [self.rng.u64(..4), 0].map(|n| self.builder.constant(Type::I8, n));
        self.store(counter, rounds);
        let [head, body, rest, done] = [(); 4].map(|()| self.builder.new_block());
        if self.rng.u32(..4) == 0 {
            let condition = self.condition(0);
            self.builder.branch(condition, head, rest);
        } else {
            self.builder.jump(head);
        }
        self.builder.block = head;
        let left = self.load(counter, Type::I8);
        let more = self.builder.compare(Comparison::Ne, left, zero);
        self.builder.branch(more, body, done);
        self.builder.block = body;
        let fewer = self.builder.binary_const(BinaryOp::Sub, left, 1);
        self.store(counter, fewer);
        self.statements(depth - 1);
        let (condition, early) = (self.condition(1), self.pick(&[head, done]));
        self.builder.branch(condition, early, rest);
        self.builder.block = rest;
        self.statement(depth - 1);
        self.builder.jump(head);
        self.builder.block = done;
    }
}

/// The buffer as the kernel leaves it, or the kind of its fault.
fn behaviour(kernel: &Kernel, seed: u64) -> Result<Vec<u8>, Kind> {
    let mut rng = Rng::with_seed(seed);
    let bytes = (0..BUFFER_BYTES).map(|_| if rng.bool() { 0 } else { rng.u64(..256) });
    let runs = vec![Run { offset: 0, ty: Type::I8, values: Values::List(bytes.collect()) }];
    let object = kernel.objects.keys().next().unwrap();
    let launch = Launch {
        grid: [1; 3],
        block: [1; 3],
        args: vec![Argument::Buffer],
        buffers: [(object, Buffer { bytes: BUFFER_BYTES, misalignment: 0, runs })].into(),
        ..Launch::default()
    };
    let outcome = run(kernel, &launch, &Options::default()).unwrap();
    match outcome.faults.first() {
        Some(fault) => Err(fault.kind),
        None => Ok(outcome.memory.read(&launch, object, 0..BUFFER_BYTES)),
    }
}

#[test]
fn normalizing_keeps_results_and_faults() {
    let (mut clean, mut faults, mut promoted) = (0, Kinds::empty(), 0);
    for seed in 0..SEEDS {
        let mut before = Generator::kernel(seed);
        let mut after = before.clone();
        attach_checks(&mut before);
        normalize(&mut after);
        assert_eq!(validate(&after), Ok(()), "seed {seed}");
        assert_eq!(text::parse(&after.to_string()).unwrap().to_string(), after.to_string());
        let expected = behaviour(&before, seed);
        assert_eq!(behaviour(&after, seed), expected, "seed {seed}\n{before:#}\n{after:#}");
        promoted += u64::from(after.objects.len() == 1);
        match expected {
            Ok(_) => clean += 1,
            Err(kind) => faults |= kind,
        }
    }
    assert!(
        clean > SEEDS / 4 && promoted > SEEDS / 4 && faults.len() >= 6,
        "{clean} {promoted} {faults}"
    );
}
