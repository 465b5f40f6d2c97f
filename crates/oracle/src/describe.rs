//! The math table in words.

use warpvet_ir::math::{Accuracy, FloatRange, Library, MathFn, Poles};
use warpvet_ir::{FloatOp, Kind, Kinds, Op};

use crate::{Function, Operands};

/// What C calls each fault, the flag that it raises, and what it sets `errno` to.
const ERRORS_IN_C: [(Kind, &str, &str, &str); 4] = [
    (Kind::FpInvalid, "a domain error", "FE_INVALID", "EDOM"),
    (Kind::FpDivByZero, "a pole error", "FE_DIVBYZERO", "ERANGE"),
    (Kind::FpOverflow, "a range error, by overflow", "FE_OVERFLOW", "ERANGE"),
    (Kind::FpUnderflow, "a range error, by underflow", "FE_UNDERFLOW", "ERANGE"),
];

/// Every function, with its error and the default kinds of fault that it can have.
pub fn list() -> String {
    let row = |name: &str, faults: &str, error: &str| format!("{name:21}{faults:41}{error}\n");
    let rows = Function::all().into_iter().map(|function| {
        let faults = warpvet_ir::eval::float_checks(&function.op, function.ty, function.ty);
        row(&function.name, &kinds(faults & Kind::nonfinite()), &error(&function, Library::Cuda))
    });
    row("function", "faults", "error in CUDA") + &rows.collect::<String>()
}

/// A function's entry in the table.
pub fn function(function: &Function) -> String {
    let limits = function.overflow_limits().map(|bits| {
        let side = if function.value(bits) < 0.0 { "below" } else { "above" };
        format!("{side} {}", function.show(bits))
    });
    let limits = Some(Vec::from_iter(limits).join(" and ")).filter(|limits| !limits.is_empty());
    let entry = function.math().map(MathFn::entry);
    let may_overflow =
        entry.is_some_and(|entry| entry.overflows).then(|| "for some operands".into());
    let in_opencl = entry.and_then(|entry| entry.opencl).map(|_| error(function, Library::OpenCl));
    let rows = [
        ("domain", Some(domain(function))),
        ("poles", entry.and_then(|entry| poles(entry.poles))),
        ("overflows", limits.or(may_overflow)),
        ("results", entry.map(|entry| interval(function, entry.range))),
        ("error", Some(error(function, Library::Cuda))),
        ("in OpenCL", in_opencl),
    ];
    let rows = rows.into_iter().filter_map(|(label, text)| Some(row(label, &text?)));
    format!("{function}, on {}\n{}", function.ty, rows.collect::<String>())
}

/// What one call does. `measured` is the name of a GPU and what it returned.
pub fn call(function: &Function, operands: Operands, measured: Option<(&str, u64)>) -> String {
    let (precise, result) = (function.precise(), function.evaluate(operands));
    let (faults, exact) = (function.faults(operands, result), precise.evaluate(operands));
    let error_of = |faults: Kinds| ERRORS_IN_C.into_iter().find(|error| faults.contains(error.0));
    let call = function.call(operands);
    let mut text = match error_of(faults) {
        Some((_, error, ..)) => {
            format!(
                "{call} is {error}. Its result is specified: this is not undefined behaviour.\n"
            )
        }
        None => format!("{call} is {}, with no error.\n", function.show(result)),
    };
    if faults.contains(Kind::FpInvalid) {
        text += &row("domain", &domain(function));
    }
    let raised = match error_of(precise.faults(operands, exact)) {
        Some((_, _, flag, code)) => format!("raises {flag} and may set errno to {code}"),
        None => "raises no exception but FE_INEXACT".to_owned(),
    };
    let whose = if is_in_c(function) { "" } else { "has no such function; by its rules one " };
    text += &row("C", &format!("{whose}returns {}, {raised}", function.show(exact)));
    let [last, value] = [operands[function.arity() - 1], result].map(|bits| function.value(bits));
    let allowed = match function.math().filter(|math| !math.is_fast()) {
        Some(math) => math.allowed(function.ty, Library::Cuda, last, value),
        None => function.image(operands).0,
    };
    let returned = match value.is_finite() && allowed.lo < allowed.hi {
        true => format!("a value {}", interval(function, allowed)),
        false => function.show(result),
    };
    let silently =
        if error_of(faults).is_some() { " silently: it has no flag, errno or trap" } else { "" };
    text += &row("GPU", &format!("returns {returned}{silently}"));
    if let Some((gpu, bits)) = measured {
        text += &row("measured", &format!("{} ({bits:#x}) on {gpu}", function.show(bits)));
    }
    text + &row("checks", &kinds(faults))
}

fn row(label: &str, text: &str) -> String {
    format!("  {:11}{text}\n", format!("{label}:"))
}

fn kinds(kinds: Kinds) -> String {
    let names = Vec::from_iter(kinds.iter().map(<&str>::from));
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

/// In C23 or POSIX.
fn is_in_c(function: &Function) -> bool {
    use MathFn::*;
    function.math().is_none_or(|math| {
        let is_nvidias = matches!(
            math,
            Erfcinv
                | Erfcx
                | Erfinv
                | Normcdf
                | Normcdfinv
                | Rcbrt
                | Rhypot
                | CylBesselI0
                | CylBesselI1
        );
        !is_nvidias && !math.is_fast()
    })
}

fn domain(function: &Function) -> String {
    let text = match function.op {
        Op::Float(FloatOp::Sqrt, _) => "from 0.0 up",
        Op::Float(FloatOp::Fma, _) => "all but 0 * inf and inf - inf",
        Op::Math(MathFn::Tgamma) => "all but negative integers and -inf",
        Op::Math(MathFn::Pow) => {
            "all but a finite negative base with an exponent that is no integer"
        }
        Op::Math(MathFn::FastPow) => "a base from 0.0 up, but for 0^0, inf^0 and 1^inf",
        Op::Math(MathFn::Fmod | MathFn::Remainder) => {
            "a finite dividend, and a divisor that is not zero"
        }
        Op::Math(MathFn::FastDivide) => "all but 0/0, and inf over a divisor above 2^126",
        Op::Math(MathFn::Jn) => "an order from 0 up",
        Op::Math(MathFn::Yn) => "an order and an operand from 0 up",
        Op::Math(math) => return interval(function, math.entry().domain),
        _ => "all numbers",
    };
    text.to_owned()
}

fn interval(function: &Function, range: FloatRange) -> String {
    let [lo, hi] = [range.lo, range.hi].map(|end| function.show(function.bits(end)));
    match (range.lo, range.hi) {
        (f64::NEG_INFINITY, f64::INFINITY) => "all numbers".to_owned(),
        (f64::MIN, f64::MAX) => "all finite numbers".to_owned(),
        (_, f64::INFINITY) => format!("from {lo} up"),
        _ => format!("from {lo} to {hi}"),
    }
}

fn poles(poles: Poles) -> Option<String> {
    let text = match poles {
        Poles::At([]) => return None,
        Poles::At(poles) => &Vec::from_iter(poles.iter().map(f64::to_string)).join(" and "),
        Poles::NonPositiveIntegers => "0 and the negative integers",
        Poles::HalfIntegers => "halfway between integers",
        Poles::ZeroSecondOperand => "a second operand of 0",
        Poles::BothZero => "both operands 0",
        Poles::ZeroToNegativePower => "0 to a negative power",
    };
    Some(text.to_owned())
}

fn error(function: &Function, library: Library) -> String {
    let Some(math) = function.math() else { return "0 ulps".to_owned() };
    match math.accuracy(function.ty, library) {
        Accuracy::Everywhere(error) if error.absolute.is_infinite() => {
            "that of its parts".to_owned()
        }
        Accuracy::Everywhere(error) => error.to_string(),
        Accuracy::Growing { rate } => format!("2 + {rate} * |x| ulps"),
        Accuracy::Split { within, inside, outside } => {
            format!("{inside} {}, else {outside}", interval(function, within))
        }
    }
}
