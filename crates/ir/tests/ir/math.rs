//! The math table against the functions' values, and the faults of float operations.

use strum::IntoEnumIterator;
use warpvet_ir::eval::{self, float_faults, from_f64, to_f64};
use warpvet_ir::math::{FloatRange, Library, MathFn, image};
use warpvet_ir::{CastOp, FloatMode, FloatOp, Format, Kind, Kinds, Op, Rounding, Sign, Type};

fn interesting(rng: &mut fastrand::Rng, ty: Type) -> f64 {
    let format = Format::of(ty);
    let special = [0.0, 0.5, 1.0, 2.0, format.tiniest(), format.largest, f64::INFINITY];
    let size = match rng.u8(..5) {
        0 => special[rng.usize(..special.len())],
        1 => f64::from(rng.u8(..24)) / 2.0,
        2 => rng.f64() * 4.0,
        3 => rng.f64() * 200.0,
        _ => to_f64(ty, rng.u64(..=from_f64(ty, format.largest))),
    };
    let bits = from_f64(ty, size).saturating_add_signed(rng.i64(-1..=1) * i64::from(rng.bool()));
    to_f64(ty, bits.min(from_f64(ty, f64::INFINITY))) * if rng.bool() { 1.0 } else { -1.0 }
}

#[test]
fn an_image_holds_every_result_and_fault() {
    let mut rng = fastrand::Rng::with_seed(4);
    for function in MathFn::iter() {
        for round in 0..1500 {
            let ty = [Type::F32, Type::F64, Type::F16, Type::BF16][round % 4];
            let (mut ranges, mut args) = (Vec::new(), Vec::new());
            for index in 0..function.arity() {
                let mut values = [(); 3].map(|()| interesting(&mut rng, ty));
                if (index, true) == (0, matches!(function, MathFn::Jn | MathFn::Yn))
                    || (index, function) == (1, MathFn::Ldexp)
                {
                    values = values.map(|value| value.clamp(-200.0, 200.0).round());
                }
                values.sort_by(f64::total_cmp);
                let [lo, x, hi] = values;
                let [lo, hi] = [lo, hi].map(|end| if rng.u8(..4) == 0 { x } else { end });
                let nan = rng.u8(..16) == 0;
                ranges.push(FloatRange { lo, hi, nan });
                args.push(from_f64(ty, if nan && rng.bool() { f64::NAN } else { x }));
            }
            let (results, possible) = image(function, ty, Library::Cuda, &ranges);
            let result = eval::math(function, ty, &args);
            let faults = float_faults(&Op::Math(function), ty, ty, &args, result);
            let values: Vec<f64> = args.iter().map(|&arg| to_f64(ty, arg)).collect();
            let value = to_f64(ty, result);
            let is_made = !value.is_finite() && values.iter().all(|x| x.is_finite());
            assert!(
                results.contains(value)
                    && possible.is_superset(faults)
                    && !(is_made && faults.is_empty()),
                "{function}.{ty}{values:?} = {value:?} with {faults:?}, \
                 but {ranges:?} give {results:?} with {possible:?}"
            );
        }
    }
}

#[test]
fn images_are_tight_where_proofs_need_them() {
    use MathFn::*;
    let most = f64::from(f32::MAX);
    for (function, operand, bounds) in [
        (Exp, (-most, 0.0), (0.0, 1.000001)),
        (Exp, (0.0, 0.0), (1.0, 1.0)),
        (Exp, (-87.0, 88.72), (1e-38, most)),
        (FastExp, (-most, 0.0), (0.0, 1.000001)),
        (Log, (1e-45, 1.0), (-104.0, 0.0)),
        (Log, (1.0, most), (0.0, 89.0)),
        (Acos, (-1.0, 1.0), (0.0, 3.145)),
        (Sin, (0.0, 3.0), (0.0, 1.0)),
        (Tan, (-1.5, 1.5), (-14.2, 14.2)),
        (Tanh, (-most, most), (-1.0, 1.0)),
        (Tgamma, (0.5, 35.0), (0.88, most)),
        (Y0, (1e-30, most), (-45.0, 0.53)),
        (Rsqrt, (1e-6, most), (5e-20, 1000.01)),
    ] {
        let operand = FloatRange::new(operand.0, operand.1);
        let (results, faults) = image(function, Type::F32, Library::Cuda, &[operand]);
        assert!(bounds.0 <= results.lo && results.hi <= bounds.1, "{function}: {results:?}");
        assert!(!results.nan && faults.is_disjoint(Kind::nonfinite()), "{function}: {faults:?}");
    }
}

#[test]
fn each_operation_has_the_fault_that_its_operands_cause() {
    use Kind::*;
    let plain = |op| Op::Float(op, FloatMode::default());
    let flushing = Op::Float(FloatOp::Div, FloatMode { flush: true, ..FloatMode::default() });
    let narrow =
        |saturate| Op::Cast(CastOp::FloatToFloat { rounding: Rounding::NearestEven, saturate });
    let truncate = |sign| Op::Cast(CastOp::FloatToInt(sign, Rounding::TowardZero));
    let (inf, none) = (f64::INFINITY, Kinds::empty());
    let cases: [(Op, &[f64], Type, Kinds); _] = [
        (plain(FloatOp::Div), &[0.0, 0.0], Type::F32, FpInvalid.into()),
        (plain(FloatOp::Div), &[1.0, 0.0], Type::F32, FpDivByZero.into()),
        (plain(FloatOp::Div), &[inf, 0.0], Type::F32, none),
        (plain(FloatOp::Div), &[1.0, 1e-40], Type::F32, FpOverflow.into()),
        (flushing, &[1.0, 1e-40], Type::F32, FpDivByZero.into()),
        (plain(FloatOp::Sub), &[inf, inf], Type::F32, FpInvalid.into()),
        (plain(FloatOp::Add), &[f64::NAN, 1.0], Type::F32, none),
        (plain(FloatOp::Neg), &[inf], Type::F32, none),
        (plain(FloatOp::Mul), &[1e-30, 1e-30], Type::F32, FpUnderflow.into()),
        (plain(FloatOp::Mul), &[1e-20, 1e-20], Type::F32, FpSubnormal.into()),
        (plain(FloatOp::Mul), &[-1.0, 0.0], Type::F32, FpNegativeZero.into()),
        (Op::Math(MathFn::Log), &[0.0], Type::F32, FpDivByZero.into()),
        (Op::Math(MathFn::Exp), &[89.0], Type::F32, FpOverflow.into()),
        (Op::Math(MathFn::Exp), &[-1000.0], Type::F32, FpUnderflow.into()),
        (Op::Math(MathFn::Exp), &[-inf], Type::F32, none),
        (narrow(false), &[65520.0], Type::F16, FpOverflow.into()),
        (narrow(false), &[500.0], Type::E4M3, FpOverflow.into()),
        (narrow(true), &[500.0], Type::E4M3, none),
        (narrow(false), &[-inf], Type::F16, none),
        (truncate(Sign::Signed), &[2147483648.0], Type::I32, Conversion.into()),
        (truncate(Sign::Signed), &[-2147483648.0], Type::I32, none),
        (truncate(Sign::Signed), &[f64::NAN], Type::I64, Conversion.into()),
        (truncate(Sign::Unsigned), &[-0.9], Type::I8, none),
        (truncate(Sign::Unsigned), &[-1.0], Type::I8, Conversion.into()),
    ];
    for (op, values, to, expected) in cases {
        let args: Vec<u64> = values.iter().map(|&value| from_f64(Type::F32, value)).collect();
        let result = match op {
            Op::Float(op, mode) => eval::float(op, mode, to, &args),
            Op::Math(function) => eval::math(function, to, &args),
            Op::Cast(op) => eval::cast(op, Type::F32, to, args[0]),
            _ => unreachable!(),
        };
        assert_eq!(float_faults(&op, Type::F32, to, &args, result), expected, "{op:?} {values:?}");
    }
}

/// Where CUDA's library, or a plain formula, departs from the true value.
#[test]
fn the_table_allows_for_what_the_audit_found() {
    use MathFn::*;
    for (function, ty, operands, result) in [
        (J0, Type::F32, &[0.0][..], 1f32.next_up().into()),
        (J0, Type::F64, &[-2.404825557695773], -6.108765259736729e-17),
        (Jn, Type::F32, &[2.0, 0.0], f64::NAN),
        (Yn, Type::F64, &[2.0, -0.0], f64::INFINITY),
        (Yn, Type::F64, &[10.0, 9.72078336376633e-309], -6.549058327341657e307),
        (Normcdf, Type::F64, &[-37.35287655213669], 1.1384823476295934e-305),
        (CylBesselI0, Type::F64, &[-702.1675652618652], 1.3343384985644055e303),
        (Rhypot, Type::F64, &[f64::MAX, f64::MAX], 3.9334120349784e-309),
    ] {
        let points = Vec::from_iter(operands.iter().copied().map(FloatRange::point));
        let (allowed, _) = image(function, ty, Library::Cuda, &points);
        assert!(allowed.contains(result), "{function}{operands:?}: {allowed:?}");
    }
    let away_from_zero = [FloatRange::point(2.0), FloatRange::new(0.1, 9.0)];
    assert!(!image(Jn, Type::F32, Library::Cuda, &away_from_zero).0.nan);
}
