//! The built-ins that DPC++'s headers call, which are named after SPIR-V's instructions. Nearly
//! all are OpenCL's functions under another name, with their arguments in another order.

mod group;
mod memory;

use smallvec::smallvec;
use warpvet_ir::{Builder, Sign, Type, Value};

pub use self::memory::assert_space;
use super::{Call, Scalars, Signature, State, lift_as};
use crate::builtins::{Argument, libdevice, printf};
use crate::module::Ty;

pub fn lift(call: &mut Call, state: &mut State) -> Option<Scalars> {
    let signature = Signature::parse(call.symbol);
    let Some(name) = signature.name.strip_prefix("__spirv_") else {
        return (memory::allocate_local(call))
            .or_else(|| super::lift(call, state))
            .or_else(|| c_library(call));
    };
    if name == "ocl_printf" {
        return printf::lift(call);
    }
    match renamed(name) {
        Some((name, sign)) => {
            let lane = call.args.first()?.ty.lane().scalar();
            lift_as(call, &Signature { name: &name, sign, lane, ..signature }, state)
        }
        None => memory::lift(call, name, state).or_else(|| group::lift(call, name, state)),
    }
}

/// DPC++ links `sinf` and its kin to the same operations.
fn c_library(call: &mut Call) -> Option<Scalars> {
    let (name, first) = (call.symbol, call.args.first()?.ty.scalar()?);
    let is_known = first.is_float() || ["abs", "labs", "llabs"].contains(&name);
    (is_known && !name.starts_with('_')).then(|| libdevice::lift(call, name))?
}

/// OpenCL's name for a function that takes the same arguments, and how it reads integers.
fn renamed(name: &str) -> Option<(String, Sign)> {
    let sign = |is_unsigned| if is_unsigned { Sign::Unsigned } else { Sign::Signed };
    if let Some((op, target)) = name.split_once("_R").filter(|(op, _)| op.contains("Convert")) {
        let target = if op.starts_with("Sat") { format!("{target}_sat") } else { target.into() };
        return Some((format!("convert_{target}"), sign(op == "UConvert" || op.contains("UTo"))));
    }
    let own = match name {
        "ocl_fclamp" => "clamp",
        "ocl_fmax_common" => "max",
        "ocl_fmin_common" => "min",
        "Dot" => "dot",
        "BitCount" => "popcount",
        "FOrdEqual" => "isequal",
        "FUnordNotEqual" => "isnotequal",
        "FOrdNotEqual" | "LessOrGreater" => "islessgreater",
        "FOrdGreaterThan" => "isgreater",
        "FOrdGreaterThanEqual" => "isgreaterequal",
        "FOrdLessThan" => "isless",
        "FOrdLessThanEqual" => "islessequal",
        "Ordered" => "isordered",
        "Unordered" => "isunordered",
        "IsFinite" => "isfinite",
        "IsInf" => "isinf",
        "IsNan" => "isnan",
        "IsNormal" => "isnormal",
        "SignBitSet" => "signbit",
        _ => name.strip_prefix("ocl_")?,
    };
    let unsigned = own.strip_prefix("u_");
    Some((unsigned.or(own.strip_prefix("s_")).unwrap_or(own).to_owned(), sign(unsigned.is_some())))
}

/// OpenCL's function `name` of `args`. Each argument is one value, or the lanes of a vector.
fn call_opencl(
    call: &mut Call,
    state: &mut State,
    (name, lane, sign): (&str, Type, Sign),
    args: &[&[Value]],
) -> Option<Scalars> {
    let argument = |values: &&[Value]| Argument {
        ty: Ty::clone(call.result),
        values: (*values).into(),
        align: 1,
    };
    let args: Vec<Argument> = args.iter().map(argument).collect();
    let signature = Signature { name, sign, lane: Some(lane), lanes: 1, handle: None };
    lift_as(&mut Call { b: call.b, args: &args, ..*call }, &signature, state)
}

/// One lane of the built-in variable `name`, as an integer of any width.
pub fn variable(
    b: &mut Builder,
    state: &mut State,
    name: &str,
    lane: u64,
    ty: &Ty,
) -> Option<Value> {
    let (function, has_axes) = match name.strip_prefix("__spirv_BuiltIn")? {
        "GlobalInvocationId" => ("get_global_id", true),
        "GlobalSize" => ("get_global_size", true),
        "GlobalOffset" => ("get_global_offset", true),
        "LocalInvocationId" => ("get_local_id", true),
        "WorkgroupSize" => ("get_local_size", true),
        "WorkgroupId" => ("get_group_id", true),
        "NumWorkgroups" => ("get_num_groups", true),
        "SubgroupSize" => ("get_sub_group_size", false),
        "SubgroupMaxSize" => ("get_max_sub_group_size", false),
        "NumSubgroups" => ("get_num_sub_groups", false),
        "SubgroupId" => ("get_sub_group_id", false),
        "SubgroupLocalInvocationId" => ("get_sub_group_local_id", false),
        _ => return None,
    };
    let axis: Scalars = if has_axes { smallvec![b.constant(Type::I32, lane)] } else { smallvec![] };
    let mut call = Call { b, name, symbol: name, args: &[], result: ty };
    let value = call_opencl(&mut call, state, (function, Type::I32, Sign::Unsigned), &[&axis])?[0];
    Some(value)
}
