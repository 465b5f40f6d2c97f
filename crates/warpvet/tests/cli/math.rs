//! `warpvet math`, but for what needs a GPU.

use crate::support::*;

fn math(arguments: &str) -> Run {
    Project::new().run(&format!("math {arguments}"))
}

#[test]
fn a_call_outside_the_domain_is_a_specified_error() {
    for call in [
        "acosf 16384",
        "acoshf 0.5",
        "asinf -255.999924",
        "atanhf 131072",
        "logf -0.00152587902",
        "log10f -4396717056",
        "log1pf -268440576",
        "log2f -0.00376838213",
        "sqrtf -0.502075195f",
        "tgammaf -1048584",
        "y0f -1.16415766e-10",
        "y1f -4.39804625e12",
        "sin -inf",
        "pow -2 0.5",
    ] {
        let run = math(call).exits(0).says("a domain error").says("not undefined behaviour");
        run.says("returns nan, raises FE_INVALID").says("returns nan silently").says("fp-invalid");
    }
}

#[test]
fn other_calls_are_told_apart() {
    math("logf 0").exits(0).says("a pole error").says("-inf, raises FE_DIVBYZERO");
    math("expf 89").exits(0).says("FE_OVERFLOW").says("fp-overflow");
    math("exp 89").exits(0).says("with no error").says("a value from 4.48");
    math("acosf nan").exits(0).says("acosf(nan) is nan, with no error");
    math("ldexpf 0x3f800000 -3").exits(0).says("ldexpf(1.0, -3) is 0.125");
    math("fmaf 2 3 -1").exits(0).says("is 5.0");
    math("__powf -2 2").exits(0).says("a domain error").says("returns 4.0");
}

#[test]
fn the_table_is_listed() {
    math("").exits(0).says("__expf").says("sqrt").says("tgammaf");
    math("expf").exits(0).says("above 88.72283").says("2 ulps");
    math("native_log").exits(0).says("from 0.0 up");
}

#[test]
fn bad_input_is_refused() {
    math("acsof 1").exits(2).says("did you mean `acosf`");
    math("powf 1").exits(2).says("takes two values");
    math("acosf 1e39").exits(2).says("`1e39` is not a number");
    math("acosf one").exits(2).says("`one` is not a number");
    math("jnf 1.5 2").exits(2).says("`1.5` is not an int");
    math("acosf 1 --audit").exits(2).says("cannot be used with");
}
