//! A random contract, and launches at and between its limits.

use fastrand::Rng;
use warpvet_ir::launch::{Argument, Buffer, Launch, Run, Values};
use warpvet_ir::{Kernel, Object, ParamKind, Type, eval};

use super::pick;

const MIN: i64 = i32::MIN as i64;
const MAX: i64 = i32::MAX as i64;
/// The length of `index`, and of a buffer whose length is not meant to matter.
pub const AMPLE: i64 = 1024;
pub const MAX_THREADS: u64 = 256;

type Limits = (i64, i64);

/// The numbers of one launch that lengths depend on.
pub struct Sizes {
    n: i64,
    m: i64,
    block: i64,
    grid: i64,
}

type Length = (&'static str, fn(&Sizes) -> i64);

const LENGTHS: [Length; 8] = [
    ("n", |sizes| sizes.n),
    ("n + 1", |sizes| sizes.n + 1),
    ("n * m", |sizes| sizes.n * sizes.m),
    ("gridDim.x * blockDim.x", |sizes| sizes.grid * sizes.block),
    ("2 * gridDim.x * blockDim.x", |sizes| 2 * sizes.grid * sizes.block),
    ("n * blockDim.x", |sizes| sizes.n * sizes.block),
    ("1024", |_| AMPLE),
    ("1024", |_| AMPLE),
];

#[derive(Clone)]
pub struct Contract {
    /// Of `n`, `m` and `u`.
    scalars: [Limits; 3],
    /// Of `blockDim.x`, `blockDim.y` and `gridDim.x`.
    shape: [Limits; 3],
    /// Of `a` and `b`, which `data` and `dynamic` share.
    lengths: [Length; 2],
    /// Of the elements of `index`, and how many of them the contract describes.
    contents: (Limits, i64),
    /// Of the magnitude of `data` and `x`.
    magnitude: f64,
    others: Vec<&'static str>,
}

impl Contract {
    pub fn new(rng: &mut Rng) -> Self {
        let small = [(0, 9), (1, 9), (1, 40), (1, 40), (-5, 5), (2, 3), (0, 100), (4, 4)];
        let large = [(1, MAX), (0, MAX), (MIN, MAX), (MAX - 3, MAX), (MIN, MIN + 3), (0, 70_000)];
        let mut signed = || if rng.u8(..4) == 0 { pick(rng, &large) } else { pick(rng, &small) };
        let (n, m) = (signed(), signed());
        let u = pick(rng, &[(0, 7), (1, 31), (0, 33), (0, 2 * MAX + 1), (MAX - 2, MAX + 2)]);
        let size = pick(rng, &[1, 2, 3, 4, 4, 8, 8, 16, 32, 32, 33, 64, 64]);
        let width = pick(rng, &[(size, size), (size, size), (size, size), (1, size), (2, 40)]);
        let height = if size <= 16 && rng.u8(..6) == 0 { (rng.i64(1..=2), 2) } else { (1, 1) };
        let grid = pick(rng, &[(1, 1), (1, 1), (2, 2), (1, 3), (1, 3)]);
        let relations = [
            "m <= n",
            "n % 4 == 0",
            "n % 2 != 0 || m > 1",
            "n <= blockDim.x",
            "n <= gridDim.x * blockDim.x",
            "n / 2 < m + 3",
            "n > 2 ==> u < 5",
            "(n & 1) == (m & 1)",
            "may_alias(a, b)",
            "uninitialized(b)",
            "aligned(b, 8)",
            "b != 0 || n > 1",
            "distinct(index, 0..64)",
            "forall k in 0..63: index[k] <= index[k + 1]",
            "exists k in 0..20: index[k] == 1",
            "!(exists k in 0..n: k < 64 && index[k] == 2)",
        ];
        let mut others: Vec<_> = relations.into_iter().filter(|_| rng.u8(..14) == 0).collect();
        let mut contents = pick(rng, &[(0, 3), (0, 63), (-1, 8), (1, 64), (MIN, MAX)]);
        if others.iter().any(|clause| clause.starts_with("distinct")) {
            others.retain(|clause| !clause.contains(" k in"));
            contents = (0, 63);
        }
        Contract {
            scalars: [n, m, u],
            shape: [width, height, grid],
            lengths: [pick(rng, &LENGTHS), pick(rng, &LENGTHS)],
            contents: (contents, pick(rng, &[200, 64, 64, 32, 7])),
            magnitude: pick(rng, &[1.0, 100.0, 1e19, 3e38]),
            others,
        }
    }

    /// One under which a reduction over `data` is in bounds, and mostly has whole warps.
    pub fn for_floats(rng: &mut Rng) -> Self {
        let width = pick(rng, &[(1, 1), (4, 4), (32, 32), (32, 32), (32, 32), (64, 64), (1, 8)]);
        Contract {
            scalars: [pick(rng, &[(1, 9), (1, 40), (0, 100), (1, 100), (2, 3)]), (1, 9), (0, 7)],
            shape: [width, (1, 1), (1, 1)],
            lengths: [LENGTHS[1]; 2],
            contents: ((0, 3), 7),
            magnitude: pick(rng, &[1.0, 1.0, 100.0, 1e4, 1e4, 1e10, 1e19]),
            others: Vec::new(),
        }
    }

    pub fn clauses(&self, has_floats: bool) -> Vec<String> {
        let names = ["n", "m", "u", "blockDim.x", "blockDim.y", "gridDim.x"];
        let limits = self.scalars.iter().chain(&self.shape);
        let within =
            |(name, (lo, hi)): (&str, &Limits)| format!("{lo} <= {name} && {name} <= {hi}");
        let mut clauses: Vec<String> = names.into_iter().zip(limits).map(within).collect();
        let ([(a, _), (b, _)], (contents, count)) = (self.lengths, self.contents);
        let magnitude = format!("{:e}f", self.magnitude);
        clauses.extend([
            format!("len(a) >= {a} && len(data) >= {a}"),
            format!("b == 0 || len(b) >= {b}"),
            format!("len(index) >= {AMPLE} && len(log) >= {AMPLE}"),
            "len(dynamic) >= blockDim.x".to_owned(),
            format!("forall k in 0..{count}: {}", within(("index[k]", &contents))),
            format!("-{magnitude} <= x && x <= {magnitude}"),
        ]);
        if has_floats {
            clauses.push(format!(
                "forall k in 0..len(data): -{magnitude} <= data[k] && data[k] <= {magnitude}"
            ));
        }
        if !self.others.iter().any(|clause| clause.starts_with("b != 0")) {
            clauses[7] = format!("len(b) >= {b}");
        }
        clauses.extend(self.others.iter().map(|&clause| clause.to_owned()));
        clauses
    }

    /// A launch that is likely to satisfy the contract.
    pub fn launch(&self, rng: &mut Rng, kernel: &Kernel) -> Launch {
        let [n, m, u] = self.scalars.map(|limits| number(rng, limits));
        let [width, height, grid] = self.shape.map(|limits| number(rng, limits));
        let sizes = Sizes { n, m, block: width, grid };
        let mut launch = Launch {
            block: [width as u32, height as u32, 1],
            grid: [grid as u32, 1, 1],
            schedule: rng.u64(..4),
            ..Launch::default()
        };
        for (id, object) in kernel.objects.iter().filter(|(_, object)| object.bytes.is_none()) {
            let length = match object.name.as_str() {
                "a" | "data" => self.lengths[0].1(&sizes),
                "b" => self.lengths[1].1(&sizes),
                "dynamic" => width,
                _ => AMPLE,
            };
            let length = length.clamp(0, 1 << 38) as u64 + pick(rng, &[0, 0, 0, 1, 2000]);
            let runs = self.contents(rng, object, length.min(MAX_THREADS) as usize);
            let misalignment = object.align % Object::BUFFER_ALIGN * rng.u64(..2);
            let bytes = length * object.element.bytes;
            launch.buffers.insert(id, Buffer { bytes, misalignment, runs });
        }
        for param in kernel.params.values() {
            launch.args.push(match (param.name.as_str(), param.kind) {
                ("n", _) => Argument::Scalar(n as u32 as u64),
                ("m", _) => Argument::Scalar(m as u32 as u64),
                ("u", _) => Argument::Scalar(u as u64),
                (_, ParamKind::Scalar(_)) => Argument::Scalar(self.float(rng)),
                (_, ParamKind::Pointer { object, nullable }) => {
                    let alias =
                        kernel.objects[object].may_alias.iter().find(|&&other| other < object);
                    let argument = match alias {
                        _ if nullable && rng.u8(..3) == 0 => Argument::Null,
                        Some(&object) if rng.bool() => Argument::Alias { object, offset: 0 },
                        _ => Argument::Buffer,
                    };
                    if argument != Argument::Buffer {
                        launch.buffers.remove(&object);
                    }
                    argument
                }
            });
        }
        launch
    }

    fn float(&self, rng: &mut Rng) -> u64 {
        let any = self.magnitude * rng.f64();
        let size = pick(rng, &[0.0, 1e-30, 0.5, 1.0, self.magnitude, self.magnitude / 2.0, any]);
        eval::from_f64(Type::F32, if rng.bool() { size } else { -size })
    }

    fn contents(&self, rng: &mut Rng, object: &Object, count: usize) -> Vec<Run> {
        let anything = pick(rng, &[(0, 1), (0, 70), (-3, 3), (MIN, MAX)]);
        let has = |word: &str| self.others.iter().any(|clause| clause.starts_with(word));
        let values: Vec<u64> = match object.name.as_str() {
            "log" | "dynamic" => return Vec::new(),
            "b" if has("uninitialized") => return Vec::new(),
            "data" if count > 0 && rng.bool() => {
                let mut values = vec![self.float(rng); count];
                let (early, any) = (rng.usize(..count.min(4)), rng.usize(..count));
                values[pick(rng, &[early, any, count.saturating_sub(2)])] = self.float(rng);
                values
            }
            "data" => (0..count).map(|_| self.float(rng)).collect(),
            "index" => {
                let (limits, described) = self.contents;
                let limits = |at| if at < described as usize { limits } else { anything };
                let mut values: Vec<i64> = (0..count).map(|at| number(rng, limits(at))).collect();
                if has("distinct") {
                    values[..64].copy_from_slice(&Vec::from_iter(0..64));
                    rng.shuffle(&mut values[..64]);
                } else if has("forall") {
                    values[..64].sort_unstable();
                }
                values.into_iter().map(|value| value as u64).collect()
            }
            _ => (0..count).map(|_| number(rng, anything) as u64).collect(),
        };
        let ty = object.element.scalar.ty;
        let values = Values::List(values.into_iter().map(|value| value & ty.mask()).collect());
        vec![Run { offset: 0, ty, values }]
    }
}

fn number(rng: &mut Rng, (lo, hi): Limits) -> i64 {
    let (small, any) = (rng.i64(-2..=9), rng.i64(lo..=hi));
    pick(rng, &[lo, lo + 1, hi - 1, hi, hi, small, small, any, any]).clamp(lo, hi)
}
