//! Group algorithms, shuffles and a work-group's copies.

use smallvec::smallvec;
use warpvet_ir::Sign::{Signed, Unsigned};
use warpvet_ir::{Type, Value};

use super::super::control::differs;
use super::{Call, Scalars, Signature, State, call_opencl, lift_as};

/// SPIR-V's numbers for these scopes.
pub const WORK_GROUP: u64 = 2;
pub const SUB_GROUP: u64 = 3;

pub fn lift(call: &mut Call, name: &str, state: &mut State) -> Option<Scalars> {
    let args = call.args;
    if let Some(mode) = name.strip_prefix("SubgroupShuffle") {
        let function = match mode {
            "INTEL" => "sub_group_shuffle",
            "XorINTEL" => "sub_group_shuffle_xor",
            "UpINTEL" => "sub_group_shuffle_up",
            "DownINTEL" => "sub_group_shuffle_down",
            _ => return None,
        };
        let (value, lane) = (args.first()?, args.last()?);
        return call_opencl(
            call,
            state,
            (function, Type::I32, Unsigned),
            &[&value.values, &lane.values],
        );
    }
    let name = name.strip_prefix("Group")?;
    let (scope, rest) = args.split_first()?;
    let group = match call.b.kernel.constant(scope.values[0])? {
        WORK_GROUP => "work_group",
        SUB_GROUP => "sub_group",
        _ => return None,
    };
    let (function, value, ids) = match (name, rest) {
        ("All" | "Any", [value]) => (name.to_lowercase(), value, &[][..]),
        ("Broadcast", [value, id]) => ("broadcast".to_owned(), value, &id.values[..]),
        ("NonUniformBallot", [value]) => {
            let none = call.b.constant(Type::I32, 0);
            return Some(smallvec![
                state.sub_groups.ballot(call.b, value.values[0])?,
                none,
                none,
                none
            ]);
        }
        ("AsyncCopy" | "WaitEvents", _) if group == "work_group" => return copy(call, name, state),
        (_, [extent, value]) => {
            let extents = ["reduce", "scan_inclusive", "scan_exclusive"];
            let extent = extents.get(call.b.kernel.constant(extent.values[0])? as usize)?;
            (format!("{extent}_{}", operation(name)?), value, &[][..])
        }
        _ => return None,
    };
    let ids: Scalars = ids.iter().map(|&id| call.b.resize(id, Type::I32, Unsigned)).collect();
    let function = format!("{group}_{function}");
    // Only the mangled type of the last parameter gives the sign of a sum.
    let is_signed = match name.starts_with('I') {
        true => call.symbol.ends_with(['i', 'l', 'x']),
        false => !name.starts_with('U'),
    };
    let sign = if is_signed { Signed } else { Unsigned };
    let lane = |&value: &Value| {
        let is_truth = call.b.ty(value) == Type::Bool;
        let value = if is_truth { call.b.resize(value, Type::I32, Unsigned) } else { value };
        let ty = call.b.ty(value);
        let result = call_opencl(call, state, (&function, ty, sign), &[&[value], &ids])?[0];
        Some(if is_truth { differs(call.b, result, 0) } else { result })
    };
    value.values.iter().map(lane).collect()
}

fn operation(name: &str) -> Option<&'static str> {
    Some(match name.trim_end_matches("KHR") {
        "IAdd" | "FAdd" => "add",
        "IMul" | "FMul" => "mul",
        "SMin" | "UMin" | "FMin" => "min",
        "SMax" | "UMax" | "FMax" => "max",
        "BitwiseAnd" | "LogicalAnd" => "and",
        "BitwiseOr" | "LogicalOr" => "or",
        "BitwiseXor" => "xor",
        _ => return None,
    })
}

/// These are OpenCL's functions, after a scope.
fn copy(call: &mut Call, name: &str, state: &mut State) -> Option<Scalars> {
    let without_scope = format!("_Z1f{}", call.symbol.split_once(name)?.1.get(1..)?);
    let name =
        if name == "AsyncCopy" { "async_work_group_strided_copy" } else { "wait_group_events" };
    let signature = Signature { name, ..Signature::parse(&without_scope) };
    lift_as(&mut Call { b: call.b, args: &call.args[1..], ..*call }, &signature, state)
}
