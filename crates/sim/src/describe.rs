//! The phrases that messages are made of.

use warpvet_ir::launch::{Argument, Launch};
use warpvet_ir::{CastOp, FloatOp, Kernel, Op, Scalar, Sign, Spelling, Type};

use crate::Thread;
use crate::lanes::{Mask, volume};
use crate::memory::{Layout, Placed, Window};

/// "thread 3", or "thread (0, 2) of block 1".
pub fn thread(kernel: &Kernel, launch: &Launch, thread: Thread) -> String {
    let (member, group) = match kernel.rules.spelling {
        Spelling::Cuda => ("thread", "block"),
        _ => ("work-item", "group"),
    };
    let name = format!("{member} {}", index(kernel, thread.thread, launch.block));
    match volume(launch.grid) {
        1 => name,
        _ => format!("{name} of {group} {}", index(kernel, thread.block, launch.grid)),
    }
}

fn index(kernel: &Kernel, [x, y, z]: [u32; 3], shape: [u32; 3]) -> String {
    match (kernel.rules.spelling, shape) {
        (Spelling::Sycl2, _) => format!("({y}, {x})"),
        (Spelling::Sycl3, _) => format!("({z}, {y}, {x})"),
        (_, [_, 1, 1]) => x.to_string(),
        (_, [_, _, 1]) => format!("({x}, {y})"),
        _ => format!("({x}, {y}, {z})"),
    }
}

/// "y[3]", "byte 2 of y[3]", or just the name of a variable that is no array.
pub fn element(placed: &Placed, offset: i64) -> String {
    let (name, size) = (placed.name(), placed.object.element.bytes as i64);
    let offset = offset.wrapping_sub(placed.origin as i64);
    let (index, within) = (offset.div_euclid(size), offset.rem_euclid(size));
    let is_variable = index == 0 && placed.object.bytes == Some(size as u64);
    let whole = if is_variable { name.clone() } else { format!("{name}[{index}]") };
    if within == 0 { whole } else { format!("byte {within} of {whole}") }
}

/// The element at an address that lies in an object.
pub fn address(layout: &Layout, address: u64) -> String {
    match layout.placed(Window::of(address)) {
        Some(placed) => element(placed, address.wrapping_sub(placed.base) as i64),
        None => format!("address {address:#x}"),
    }
}

/// As [`element`], with the size of an access that is wider than an element.
pub fn span(placed: &Placed, offset: i64, bytes: u64) -> String {
    let element = element(placed, offset);
    if bytes > placed.object.element.bytes {
        format!("{bytes} bytes at {element}")
    } else {
        element
    }
}

/// "3 elements", or "10 bytes" if that is no whole number of them.
pub fn size(placed: &Placed) -> String {
    let element = placed.object.element.bytes;
    let bytes = placed.bytes - placed.origin.min(placed.bytes);
    match bytes % element {
        0 => count(bytes / element, "element"),
        _ => count(bytes, "byte"),
    }
}

pub fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Whether an address that is in no object could be one of the process's.
pub fn is_stray(layout: &Layout, window: Window, address: u64) -> bool {
    /// What an index can add to null. Heaps and mappings lie higher, but for a fixed program's.
    const NEAR_NULL: u64 = 4 << 20;
    layout.is_live() && window == Window::NULL && (NEAR_NULL..1 << 48).contains(&address)
}

/// A pointer that is in no object.
pub fn stray_pointer(layout: &Layout, window: Window, address: u64) -> String {
    let arguments = layout.kernel.params.values().zip(&layout.launch.args);
    let mut nulls = arguments.filter(|(_, argument)| **argument == Argument::Null);
    match (nulls.next(), nulls.next()) {
        _ if is_stray(layout, window, address) => format!("address {address:#x}"),
        _ if window != Window::NULL => format!("address {address:#x}, which is in no object"),
        (Some((param, _)), None) => format!("through a null pointer ({} is null)", param.name),
        _ => "through a null pointer".to_owned(),
    }
}

/// The C name of an integer type.
pub fn integer_type(kernel: &Kernel, Scalar { ty, sign }: Scalar) -> String {
    let name = match (ty, kernel.rules.spelling) {
        (Type::I8, _) => "char",
        (Type::I16, _) => "short",
        (Type::I32, _) => "int",
        (Type::I64, Spelling::Cuda) => "long long",
        (Type::I64, _) => "long",
        _ => return ty.to_string(),
    };
    if sign == Sign::Signed { name.to_owned() } else { format!("unsigned {name}") }
}

pub fn float_type(ty: Type) -> String {
    match ty {
        Type::F16 => "half".to_owned(),
        Type::F32 => "float".to_owned(),
        Type::F64 => "double".to_owned(),
        _ => ty.to_string(),
    }
}

/// "computes acosf(2.0)", "computes 1.0 / 0.0" or "converts 300.0 to unsigned char".
pub fn operation(kernel: &Kernel, op: &Op, from: Type, to: Type, operands: &[u64]) -> String {
    let sign = if let Op::Cast(CastOp::IntToFloat(sign, _)) = *op { sign } else { Sign::Signed };
    let shown: Vec<String> =
        operands.iter().map(|&bits| Scalar { ty: from, sign }.show(bits)).collect();
    let spelling = kernel.rules.spelling;
    let call = |name: String| format!("computes {name}({})", shown.join(", "));
    match (op, &shown[..]) {
        (&Op::Cast(CastOp::FloatToInt(sign, _)), [x]) => {
            format!("converts {x} to {}", integer_type(kernel, Scalar { ty: to, sign }))
        }
        (Op::Cast(_), [x]) => format!("converts {x} to {}", float_type(to)),
        (Op::Atomic(..), [old, x]) => format!("atomically adds {x} to {old}"),
        (Op::Float(FloatOp::Neg, _), [x]) => format!("negates {x}"),
        (Op::Float(FloatOp::Add, _), [x, y]) => format!("computes {x} + {y}"),
        (Op::Float(FloatOp::Sub, _), [x, y]) => format!("computes {x} - {y}"),
        (Op::Float(FloatOp::Mul, _), [x, y]) => format!("computes {x} * {y}"),
        (Op::Float(FloatOp::Div, _), [x, y]) => format!("computes {x} / {y}"),
        (Op::Float(FloatOp::Fma, _), [x, y, z]) => format!("computes {x} * {y} + {z}"),
        (Op::Math(function), _) => call(function.spelled(from, spelling)),
        (Op::Float(op, _), _) => {
            let suffix = if (from, spelling) == (Type::F32, Spelling::Cuda) { "f" } else { "" };
            call(op.to_string().replace('_', "") + suffix)
        }
        _ => call(format!("{op:?}")),
    }
}

/// "lane 3", or "lane 3 and 4 more".
pub fn lanes(mask: Mask) -> String {
    match mask.count_ones() {
        1 => format!("lane {}", mask.trailing_zeros()),
        count => format!("lane {} and {} more", mask.trailing_zeros(), count - 1),
    }
}
