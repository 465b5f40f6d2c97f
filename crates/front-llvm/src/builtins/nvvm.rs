//! The `llvm.nvvm` intrinsics.

use smallvec::smallvec;
use warpvet_ir::{Op, Quantity, ShuffleMode, WarpOp};

use super::{Call, Scalars};

/// `name` is without its `llvm.nvvm.`.
pub fn lift(call: &mut Call, name: &str) -> Option<Scalars> {
    let words: Vec<&str> = name.split('.').collect();
    match words[..] {
        ["read", "ptx", "sreg", register, axis @ ("x" | "y" | "z")] => {
            let quantity = match register {
                "tid" => Quantity::ThreadIdx,
                "ntid" => Quantity::BlockDim,
                "ctaid" => Quantity::BlockIdx,
                "nctaid" => Quantity::GridDim,
                _ => return None,
            };
            Some(smallvec![call.launch(quantity, axis.as_bytes()[0] - b'x')])
        }
        ["barrier", "cta", "sync", "aligned", "all"] => {
            call.b.effect(Op::Barrier { shared: true, global: true }, &[]);
            Some(smallvec![])
        }
        ["bar", "warp", "sync"] => Some(call.opaque(Op::Warp(WarpOp::Sync))),
        ["shfl", "sync", mode, _] => {
            let mode = match mode {
                "idx" => ShuffleMode::Index,
                "up" => ShuffleMode::Up,
                "down" => ShuffleMode::Down,
                _ => ShuffleMode::Xor,
            };
            let [mask, value, lane, clamp] = call.exactly()?;
            Some(smallvec![call.b.shuffle(mode, mask, value, lane, clamp).0])
        }
        ["vote", "ballot", "sync"] => Some(call.opaque(Op::Warp(WarpOp::Ballot))),
        _ => None,
    }
}
