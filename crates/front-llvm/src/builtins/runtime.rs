//! The functions that CUDA's driver supplies to device code, and warpvet's own.

use smallvec::smallvec;
use warpvet_ir::{Comparison, Op, Type};

use super::{Call, Scalars};
use crate::lift::fail;
use crate::module::RETYPE;

pub fn lift(call: &mut Call) -> Option<Scalars> {
    match (call.name, &call.scalars()[..]) {
        ("__warpvet_assume", &[condition]) if call.b.ty(condition).is_int() => {
            let zero = call.b.constant(call.b.ty(condition), 0);
            let holds = match call.b.ty(condition) {
                Type::Bool => condition,
                _ => call.b.compare(Comparison::Ne, condition, zero),
            };
            call.b.effect(Op::Assume, &[holds]);
        }
        ("__assertfail" | "__assert_fail", &[text, ..]) => {
            let text = call.string(text).unwrap_or_else(|| "the asserted condition".to_owned());
            fail(call.b, &text);
        }
        (RETYPE, lanes) => return Some(lanes.into()),
        ("vprintf" | "printf", _) => return super::printf::lift(call),
        ("__cudaCDP2GetParameterBuffer" | "__cudaCDP2LaunchDevice", _) => {
            return Some(call.opaque(Op::Unknown("a launch from device code".into())));
        }
        ("malloc" | "free" | "operator new" | "operator new[]", _) => {
            let what = format!("`{}` in device code", call.name);
            return Some(call.opaque(Op::Unknown(what.into())));
        }
        _ => return None,
    }
    Some(smallvec![])
}
