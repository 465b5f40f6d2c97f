//! A random kernel: its signature, its mix of statements, and the probe of one of its values.

use fastrand::Rng;
use warpvet_ir::launch::{Argument, Launch};
use warpvet_ir::spec::Origin;
use warpvet_ir::*;
use warpvet_sim::{Outcome, Simulator};

use super::contract::{Contract, MAX_THREADS};
use super::pick;

pub const INT: Scalar = Scalar { ty: Type::I32, sign: Sign::Signed };
pub const SHARED_LENGTH: i64 = 64;

/// What stands at one place in the kernel. It draws no random numbers, so the rest is the same.
#[derive(Clone)]
pub enum Probe {
    None,
    /// Each thread logs a flag and two values.
    Log,
    Claim(Sighting),
}

/// That the first value is not related to `value` like this, wherever the pinned numbers are these.
#[derive(Clone)]
pub struct Sighting {
    relation: (Comparison, bool),
    value: i32,
    /// The second value, the thread, `n`, `m`, `u`, `blockDim.x` and `gridDim.x`.
    pins: [Option<u32>; 7],
}

pub struct Program {
    pub kernel: Kernel,
    pub enabled: Kinds,
    /// Whether clauses were left out, for the prover to infer.
    pub is_partial: bool,
    contract: Contract,
}

/// An object as the kernel sees it.
#[derive(Clone, Copy)]
pub struct Array {
    pub start: Value,
    /// A number of elements that it may well have.
    pub length: Value,
    pub space: Space,
}

pub type Statement = fn(&mut Writer);

pub struct Writer {
    pub b: Builder,
    pub rng: Rng,
    pub n: Value,
    pub m: Value,
    pub thread: Value,
    pub block_dim: Value,
    /// The thread's index in the grid, and the grid's threads.
    pub global: Value,
    pub total: Value,
    /// The 32-bit values in scope, and those among them on which a block agrees.
    pub values: Vec<Value>,
    pub uniform: Vec<Value>,
    pub floats: Vec<Value>,
    pub variables: Vec<Value>,
    pub pointer: Value,
    /// `a`, `b`, `index`, `tile`, `dynamic`, `own`, `table` and `data`.
    pub arrays: [Array; 8],
    /// The array that most accesses go to, so that they meet.
    pub focus: Array,
    /// Where `continue` and `break` go.
    pub loops: Vec<[Block; 2]>,
    pub depth: u32,
    /// Out of 8, how often arithmetic is checked, and how often operands are uniform.
    pub checking: u8,
    pub uniformity: u8,
    statements: Vec<Statement>,
    pub log: Value,
    pins: [Value; 6],
    /// With the number of statements that are still to come before it.
    probe: Option<(Probe, u32)>,
}

/// Programs that each use a few kinds of statement find more than those that use them all.
fn theme(rng: &mut Rng) -> (Vec<Statement>, Kinds) {
    use Kind::*;
    let values: &[Statement] = &[Writer::define, Writer::assign, Writer::assign];
    let control: &[Statement] = &[Writer::choice, Writer::repeat, Writer::repeat, Writer::leave];
    let memory: &[Statement] = &[Writer::load, Writer::load, Writer::store, Writer::store];
    let barriers: &[Statement] = &[Writer::barrier, Writer::barrier, Writer::exchange];
    let warps: &[Statement] = &[Writer::warp_operation, Writer::warp_operation, Writer::exchange];
    let copies: &[Statement] = &[Writer::async_copy, Writer::async_wait, Writer::pipeline];
    let ordering: &[Statement] = &[Writer::atomic, Writer::hand_over, Writer::fence];
    let odd: &[Statement] = &[Writer::move_pointer, Writer::copy, Writer::atomic, Writer::claim];
    let floats: &[Statement] = &[Writer::float, Writer::float, Writer::float];
    let meetings = BarrierDivergence | WarpMask | DataRace;
    let (groups, kinds) = match rng.u8(..14) {
        0 => (vec![values], Kind::defaults()),
        1 | 2 => (vec![values, control], Kind::defaults()),
        3 => (vec![values, control, memory], Kind::defaults()),
        4 => (vec![memory, odd, control], Kind::defaults()),
        5 => (vec![memory, control, barriers], meetings.union(Assertion.into())),
        6 => (vec![memory, barriers], Kind::defaults()),
        7 => (vec![values, control, barriers, memory], meetings | Uninitialized | Assertion),
        8 => (vec![values, control, warps], Kind::defaults()),
        9 => (vec![warps, memory, barriers], meetings | Uninitialized | Assertion),
        10 => (vec![copies, barriers, memory], meetings | Uninitialized),
        11 => (vec![ordering, memory], meetings | Uninitialized | Assertion),
        12 => (vec![floats, control], Kind::defaults()),
        _ => (vec![values, control, memory, barriers, warps, odd], Kind::defaults()),
    };
    let toggled: Kinds = Kinds::all().iter().filter(|_| rng.u8(..16) == 0).collect();
    (groups.concat(), (kinds ^ toggled) - InvalidLaunch)
}

impl Program {
    pub fn new(seed: u64, probe: Probe, ignored: Kinds) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (contract, (statements, enabled)) = match seed < super::FLOAT_SEEDS.start {
            true => (Contract::new(&mut rng), theme(&mut rng)),
            false => (Contract::for_floats(&mut rng), super::floats::theme(&mut rng)),
        };
        let mut writer = Writer::new(rng.fork(), statements, probe);
        writer.body();
        let mut kernel = writer.b.kernel;
        transform::normalize(&mut kernel);
        let is_partial = rng.u8(..8) == 0;
        let has_floats = kernel.values.values().filter(|value| value.ty.is_float()).count() > 1;
        for (at, clause) in contract.clauses(has_floats).iter().enumerate() {
            // A large block or grid would only slow the simulator down.
            if !is_partial || rng.bool() || (3..6).contains(&at) {
                warpvet_contract::require(&mut kernel, clause, Origin::Contract).unwrap();
            }
        }
        let place = kernel.sources.locations[kernel.loc].clone();
        for (inst, line) in kernel.insts.values_mut().zip(2..) {
            inst.loc = kernel.sources.locations.push(Location { line, ..place.clone() });
        }
        let kind = rng.choice(enabled.iter().collect::<Vec<_>>());
        if let Some(kind) = kind.filter(|_| rng.u8(..6) == 0) {
            let lines = rng.u32(2..20)..=rng.u32(10..60);
            kernel.waivers.push(Waiver { kind, file: place.file, lines, reason: "none".into() });
        }
        let enabled = enabled - ignored;
        transform::select_checks(&mut kernel, enabled);
        validate(&kernel).unwrap();
        Program { kernel, enabled, is_partial, contract }
    }

    /// Up to `count` launches that satisfy the contract.
    pub fn launches(&self, rng: &mut Rng, count: usize) -> Vec<Launch> {
        let simulator = Simulator::new(&self.kernel);
        let launches = (0..2 * count).map(|_| self.contract.launch(rng, &self.kernel));
        let is_allowed =
            |launch: &Launch| simulator.check_launch(launch, &Default::default()) == Ok(None);
        launches.filter(is_allowed).take(count).collect()
    }

    /// A claim about what some thread has logged.
    pub fn sighting(&self, rng: &mut Rng, launch: &Launch, run: &Outcome) -> Option<Sighting> {
        let (log, _) = self.kernel.objects.iter().find(|(_, object)| object.name == "log")?;
        let bytes = run.memory.read(launch, log, 0..MAX_THREADS * 12);
        let words: Vec<u32> =
            bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let entries = words.chunks(3).zip(0..).filter(|(entry, _)| entry[0] == 1);
        let mut entries: Vec<(&[u32], u32)> = entries.collect();
        entries.sort_by_key(|(entry, _)| entry[1] as i32);
        let (any, last) = (rng.usize(..entries.len().max(1)), entries.len().checked_sub(1)?);
        let at_least = (Comparison::Le(Sign::Signed), true);
        let at_most = (Comparison::Le(Sign::Signed), false);
        let equal = (Comparison::Eq, false);
        let (relation, at, beyond) =
            pick(rng, &[(at_least, last, 1), (at_most, 0, -1), (equal, any, 1), (equal, any, -1)]);
        let (entry, thread) = entries[at];
        let scalar = |at: usize| match launch.args[at] {
            Argument::Scalar(bits) => bits as u32,
            _ => 0,
        };
        let pins =
            [entry[2], thread, scalar(0), scalar(1), scalar(2), launch.block[0], launch.grid[0]];
        let pinning = pick(rng, &[2, 7, 8, 8, 8, 8]);
        Some(Sighting {
            relation,
            value: (entry[1] as i32).wrapping_add(beyond * i32::from(rng.u8(..5) < 3)),
            pins: pins.map(|pin| (rng.u8(..8) < pinning).then_some(pin)),
        })
    }
}

impl Writer {
    fn new(mut rng: Rng, statements: Vec<Statement>, probe: Probe) -> Self {
        let mut b = Builder::new("random", SourceFile { path: "random".into(), library: false }, 1);
        b.kernel.rules.exit_arrives = rng.u8(..4) > 0;
        let unsigned = Scalar { sign: Sign::Unsigned, ..INT };
        let float = Scalar { ty: Type::F32, sign: Sign::Unsigned };
        let [n, m, u, x] = [("n", INT), ("m", INT), ("u", unsigned), ("x", float)]
            .map(|(name, scalar)| b.param(name, ParamKind::Scalar(scalar)));
        let [first, second, index, data, log] =
            [("a", INT), ("b", INT), ("index", INT), ("data", float), ("log", INT)].map(
                |(name, scalar)| {
                    let object =
                        Object::new(name, Space::Global, None, Object::BUFFER_ALIGN, scalar.into());
                    let object = b.kernel.objects.push(object);
                    b.param(name, ParamKind::Pointer { object, nullable: false })
                },
            );
        let mut declare = |name, space, length: Option<i64>, initial| {
            let object =
                Object::new(name, space, length.map(|length| 4 * length as u64), 16, INT.into());
            let object = b.kernel.objects.push(Object { initial, ..object });
            b.address_of(object)
        };
        let tile = declare("tile", Space::Shared, Some(SHARED_LENGTH), Initial::Unset);
        let dynamic = declare("dynamic", Space::Shared, None, Initial::Unset);
        let own = declare("own", Space::Private, Some(4), Initial::Unset);
        let entries = (0..7).flat_map(|_| rng.i32(-1..9).to_le_bytes()).collect();
        let table = declare("table", Space::Constant, Some(8), Initial::Bytes(entries));

        let [column, block_dim, block, grid_dim] =
            [Quantity::ThreadIdx, Quantity::BlockDim, Quantity::BlockIdx, Quantity::GridDim]
                .map(|quantity| b.launch(quantity, 0));
        let (row, height) = (b.launch(Quantity::ThreadIdx, 1), b.launch(Quantity::BlockDim, 1));
        let (thread, threads) = (b.thread_rank(), b.binary(BinaryOp::Mul, block_dim, height));
        let start = b.binary(BinaryOp::Mul, block, threads);
        let (global, total) =
            (b.binary(BinaryOp::Add, start, thread), b.binary(BinaryOp::Mul, grid_dim, threads));
        let [four, eight, full] =
            [4, 8, SHARED_LENGTH as u64].map(|count| b.constant(Type::I32, count));
        let arrays = [
            (first, pick(&mut rng, &[n, n, total]), Space::Global),
            (second, pick(&mut rng, &[n, n, total]), Space::Global),
            (index, full, Space::Global),
            (tile, full, Space::Shared),
            (dynamic, block_dim, Space::Shared),
            (own, four, Space::Private),
            (table, eight, Space::Constant),
            (data, n, Space::Global),
        ]
        .map(|(start, length, space)| Array { start, length, space });
        let variables = ["p", "q", "r"].map(|name| b.variable(name, 4, 4, INT.into())).into();
        let address = Scalar { ty: Type::Ptr, sign: Sign::Unsigned };
        Writer {
            pointer: b.variable("cursor", 8, 8, address.into()),
            values: vec![column, row, block, u, n, m, global, thread],
            uniform: vec![block, grid_dim, block_dim, u, m, n],
            floats: vec![x],
            focus: arrays[pick(&mut rng, &[0, 0, 1, 2, 3, 3, 3, 3, 4, 5])],
            checking: pick(&mut rng, &[0, 0, 2, 8]),
            uniformity: pick(&mut rng, &[1, 4, 7]),
            probe: Some((probe, rng.u32(..12))),
            pins: [global, n, m, u, block_dim, grid_dim],
            loops: Vec::new(),
            depth: 0,
            block_dim: threads,
            b,
            rng,
            n,
            m,
            thread,
            global,
            total,
            variables,
            arrays,
            statements,
            log,
        }
    }

    fn body(&mut self) {
        for variable in self.variables.clone() {
            if self.rng.u8(..12) > 0 {
                let value = self.operand();
                self.set(variable, value);
            }
        }
        self.set(self.pointer, self.focus.start);
        if self.focus.space != Space::Global && self.rng.u8(..4) > 0 {
            self.initialize();
        }
        (0..self.rng.u8(1..6)).for_each(|_| self.statement());
        self.probe.iter_mut().for_each(|probe| probe.1 = 0);
        self.approach_probe();
        self.b.terminate(Terminator::Exit);
    }

    pub fn statement(&mut self) {
        self.pick(&self.statements.clone())(self);
        self.approach_probe();
    }

    fn approach_probe(&mut self) {
        let Some((probe, distance)) = self.probe.take() else { return };
        if distance > 0 {
            self.probe = Some((probe, distance - 1));
            return;
        }
        let latest = self.values[self.values.len() - 1];
        let variable = self.variable();
        let watched = if self.rng.bool() { [latest, variable] } else { [variable, latest] };
        match probe {
            Probe::None => {}
            Probe::Log => {
                let (one, entry) =
                    (self.int(1), self.b.binary_const(BinaryOp::Mul, self.global, 3));
                let entry = self.element(self.log, entry, 4);
                for (value, offset) in [one, watched[0], watched[1]].into_iter().zip([0, 4, 8]) {
                    let address = self.b.offset(entry, offset);
                    self.set(address, value);
                }
            }
            Probe::Claim(Sighting { relation: (comparison, is_swapped), value, pins }) => {
                let mut sides = [watched[0], self.int(value.into())];
                sides.rotate_left(is_swapped.into());
                let mut seen = self.b.compare(comparison, sides[0], sides[1]);
                for (value, pin) in [watched[1]].into_iter().chain(self.pins).zip(pins) {
                    let Some(pin) = pin.map(|pin| self.int(pin.into())) else { continue };
                    let is_pinned = self.b.compare(Comparison::Eq, value, pin);
                    seen = self.b.binary(BinaryOp::And, seen, is_pinned);
                }
                let unseen = self.b.binary_const(BinaryOp::Xor, seen, 1);
                self.b.effect(Op::Assert("the probe".into()), &[unseen]);
            }
        }
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        pick(&mut self.rng, items)
    }

    /// True once in `count` times.
    pub fn rarely(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }
}
