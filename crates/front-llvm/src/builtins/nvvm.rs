//! The `llvm.nvvm` intrinsics. Each stands for a PTX instruction, so most are spelled as that and
//! left to the PTX front end.

use smallvec::smallvec;
use warpvet_ir::{Access, BinaryOp, Builder, Op, Quantity, ShuffleMode, Type, Value};

use super::assembly::instruction;
use super::opencl::control::equals;
use super::{Call, Scalars};

/// `name` is without its `llvm.nvvm.`.
pub fn lift(call: &mut Call, name: &str) -> Option<Scalars> {
    let words: Vec<&str> = name.split('.').collect();
    direct(call, &words).or_else(|| {
        let (opcode, operands) = as_ptx(call, &words)?;
        Some(instruction(call, &opcode, &operands))
    })
}

/// Any other width gives undefined results. It cannot be told from the intrinsic's operands.
pub fn check_shuffle_width(b: &mut Builder, width: Value) {
    let widths = (0..=warpvet_ir::WARP_SIZE.ilog2()).map(|power| 1 << power);
    let is_valid = widths.fold(b.constant(Type::Bool, 0), |so_far, valid| {
        let matches = equals(b, width, valid);
        b.binary(BinaryOp::Or, so_far, matches)
    });
    b.effect(Op::Assert("a shuffle's width is a power of two, up to 32".into()), &[is_valid]);
}

/// The commonest ones, and those that are no instruction.
fn direct(call: &mut Call, words: &[&str]) -> Option<Scalars> {
    let value = match *words {
        ["read", "ptx", "sreg", register, axis @ ("x" | "y" | "z")] => {
            let quantity = match register {
                "tid" => Quantity::ThreadIdx,
                "ntid" => Quantity::BlockDim,
                "ctaid" => Quantity::BlockIdx,
                "nctaid" => Quantity::GridDim,
                _ => return None,
            };
            call.launch(quantity, axis.as_bytes()[0] - b'x')
        }
        ["read", "ptx", "sreg", "warpsize"] => {
            call.b.constant(Type::I32, warpvet_ir::WARP_SIZE.into())
        }
        ["read", "ptx", "sreg", counter] if counter.starts_with("pm") => {
            return Some(call.opaque(Op::Arbitrary("a performance counter".into())));
        }
        ["shfl", "sync", mode, "i32" | "f32"] => {
            let mode = match mode {
                "idx" => ShuffleMode::Index,
                "up" => ShuffleMode::Up,
                "down" => ShuffleMode::Down,
                _ => ShuffleMode::Xor,
            };
            let [mask, value, lane, clamp] = call.exactly()?;
            call.b.shuffle(mode, mask, value, lane, clamp).0
        }
        ["ldu", "global", ..] => {
            let ([address, align], ty) = (call.exactly()?, call.result.scalar()?);
            let align = call.b.kernel.constant(align).filter(|align| align.is_power_of_two())?;
            call.b.value(Op::Load(Access::plain(align)), &[address], ty)
        }
        // A block's `sync()` is documented as `__syncthreads()`.
        ["barrier", "cta", "sync", "all"] if call.is_within("cooperative_groups") => {
            call.b.effect(Op::Barrier { shared: true, global: true }, &[]);
            return Some(smallvec![]);
        }
        ["texsurf", "handle", ..] => call.b.constant(Type::I64, 0),
        _ => return None,
    };
    Some(smallvec![value])
}

/// The opcode, and the operands as [`instruction`] takes them.
fn as_ptx(call: &Call, words: &[&str]) -> Option<(String, String)> {
    let has_result = !call.result.scalars().is_empty();
    let plain = match (has_result, call.args.is_empty()) {
        (true, true) => "{d}",
        (true, false) => "{d}, {*}",
        (false, _) => "{*}",
    };
    let result = if call.result.scalars().len() == 2 { "$0|$1" } else { "{d}" };
    let bits = |arg: usize| Some(call.args.get(arg)?.ty.scalar()?.bits());
    let spelled = |opcode: String, operands: &str| Some((opcode, operands.to_owned()));
    match *words {
        ["read", "ptx", "sreg", ref register @ ..] => {
            let register = register.join("_");
            let register = match register.rsplit_once('_') {
                Some((vector, axis @ ("x" | "y" | "z"))) => format!("{vector}.{axis}"),
                _ => register,
            };
            let opcode = match call.result.scalar()? {
                Type::Bool => "mov.pred".to_owned(),
                ty => format!("mov.u{}", ty.bits()),
            };
            spelled(opcode, &format!("{{d}}, %{register}"))
        }
        ["barrier", "cta", "red", op, ref form @ .., "all" | "count"] => {
            let ty = if op == "popc" { "u32" } else { "pred" };
            spelled([&["barrier.cta.red", op], form, &[ty]].concat().join("."), plain)
        }
        ["barrier", "cta", ref form @ .., "all" | "count"] => {
            spelled(format!("barrier.cta.{}", form.join(".")), plain)
        }
        ["shfl", "sync", mode, _] => spelled(
            format!("shfl.sync.{mode}.b32"),
            &format!("{result}, {{1}}, {{2}}, {{3}}, {{0}}"),
        ),
        ["shfl", mode, _] => spelled(format!("shfl.{mode}.b32"), &format!("{result}, {{*}}")),
        ["vote", mode, ref sync @ ..] => {
            let ty = if mode == "ballot" { "b32" } else { "pred" };
            let operands = if sync.is_empty() { plain } else { "{d}, {1}, {0}" };
            spelled([&["vote"], sync, &[mode, ty]].concat().join("."), operands)
        }
        ["match", mode, "sync", _] => {
            spelled(format!("match.{mode}.sync.b{}", bits(1)?), &format!("{result}, {{1}}, {{0}}"))
        }
        ["redux", "sync", op] => {
            let op = match op {
                "and" | "or" | "xor" => format!("{op}.b32"),
                "umin" | "umax" => format!("{}.u32", &op[1..]),
                _ => format!("{op}.s32"),
            };
            spelled(format!("redux.sync.{op}"), plain)
        }
        ["elect", "sync"] => spelled("elect.sync".into(), "$0|$1, {0}"),
        ["activemask" | "prmt" | "fns"] => spelled(format!("{}.b32", words[0]), plain),
        ["nanosleep"] => spelled("nanosleep.u32".into(), plain),
        ["atomic", op, "gen", class, scope, ..] => {
            // Clang uses one intrinsic for both signs, so only its caller's name tells them apart.
            let caller = &call.b.kernel.sources.locations[call.b.loc].function;
            let kind = match (op, class) {
                (_, "f") => 'f',
                ("min" | "max", _) if !caller.starts_with("__u") => 's',
                ("add" | "min" | "max" | "inc" | "dec", _) => 'u',
                _ => 'b',
            };
            let operands = if op == "cas" { "{d}, [{0}], {1}, {2}" } else { "{d}, [{0}], {1}" };
            spelled(format!("atom.relaxed.{scope}.{op}.{kind}{}", bits(1)?), operands)
        }
        ["cp", "async", cache @ ("ca" | "cg"), "shared", "global", bytes, ref sized @ ..] => {
            let read = if sized.is_empty() { "" } else { ", {2}" };
            spelled(
                format!("cp.async.{cache}.shared.global"),
                &format!("[{{0}}], [{{1}}], {bytes}{read}"),
            )
        }
        ["cp", "async", action @ ("commit" | "wait"), what] => {
            spelled(format!("cp.async.{action}_{what}"), plain)
        }
        ["wmma", shape, "mma", ..] => {
            spelled(format!("wmma.mma.sync.aligned.{shape}"), "{{d}}, {{*}}")
        }
        ["wmma", shape, action, matrix, layout, "stride", ty, _] => {
            let last = call.args.len().checked_sub(1)?;
            let fragment: Vec<String> = (1..last).map(|arg| format!("{{{arg}}}")).collect();
            let operands = match action {
                "load" => "{{d}}, [{0}], {1}".to_owned(),
                _ => format!("[{{0}}], {{{}}}, {{{last}}}", fragment.join(", ")),
            };
            spelled(format!("wmma.{action}.{matrix}.sync.aligned.{layout}.{shape}.{ty}"), &operands)
        }
        ["mapa"] => spelled("mapa.u64".into(), plain),
        ["is_explicit_cluster"] => spelled("mov.pred".into(), "{d}, %is_explicit_cluster"),
        // The shared memory of the cluster's blocks is one space.
        ["isspacep", "shared", "cluster"] => spelled("isspacep.shared".into(), plain),
        ["bar" | "barrier" | "membar" | "fence" | "isspacep" | "exit" | "griddepcontrol", ..] => {
            spelled(words.join("."), plain)
        }
        // Arithmetic, such as `ex2.approx.ftz.f` or `mul24.ui`.
        [op, ref modifiers @ .., letters] if has_result => {
            let types = [
                ("f", "f32"),
                ("d", "f64"),
                ("i", "s32"),
                ("ui", "u32"),
                ("ll", "s64"),
                ("ull", "u64"),
                ("f32", "f32"),
            ];
            let ty = types.into_iter().find(|(suffix, _)| *suffix == letters)?.1;
            let op = match op {
                "mulhi" => "mul.hi",
                "mul24" => "mul24.lo",
                "fmin" => "min",
                "fmax" => "max",
                "fabs" => "abs",
                op => op,
            };
            spelled([&[op], modifiers, &[ty]].concat().join("."), plain)
        }
        _ => None,
    }
}
