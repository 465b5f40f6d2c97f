//! The manual page of each kind. They are the pages of `docs/checks`.

use warpvet_ir::Kind;

macro_rules! page {
    ($name:literal) => {
        include_str!(concat!("../../../docs/checks/", $name, ".md"))
    };
}

/// What `kind` is and why it matters, with a faulty example and its fix, in Markdown.
pub fn manual_page(kind: Kind) -> &'static str {
    match kind {
        Kind::OutOfBounds => page!("out-of-bounds"),
        Kind::Misaligned => page!("misaligned"),
        Kind::Uninitialized => page!("uninitialized"),
        Kind::DataRace => page!("data-race"),
        Kind::BarrierDivergence => page!("barrier-divergence"),
        Kind::Deadlock => page!("deadlock"),
        Kind::WarpMask => page!("warp-mask"),
        Kind::IntOverflow => page!("int-overflow"),
        Kind::DivByZero => page!("div-by-zero"),
        Kind::ShiftRange => page!("shift-range"),
        Kind::Conversion => page!("conversion"),
        Kind::FpInvalid => page!("fp-invalid"),
        Kind::FpOverflow => page!("fp-overflow"),
        Kind::FpDivByZero => page!("fp-div-by-zero"),
        Kind::Assertion => page!("assertion"),
        Kind::Postcondition => page!("postcondition"),
        Kind::Precondition => page!("precondition"),
        Kind::InvalidLaunch => page!("invalid-launch"),
        Kind::AddressSpace => page!("address-space"),
        Kind::UseAfterFree => page!("use-after-free"),
        Kind::InvalidFree => page!("invalid-free"),
        Kind::MissingSync => page!("missing-sync"),
        Kind::StaleRead => page!("stale-read"),
        Kind::IgnoredError => page!("ignored-error"),
        Kind::Leak => page!("leak"),
        Kind::SameValueRace => page!("same-value-race"),
        Kind::ExitBeforeBarrier => page!("exit-before-barrier"),
        Kind::UnsignedWrap => page!("unsigned-wrap"),
        Kind::FpUnderflow => page!("fp-underflow"),
        Kind::FpSubnormal => page!("fp-subnormal"),
        Kind::FpNegativeZero => page!("fp-negative-zero"),
    }
}

/// The first paragraph of a kind's page.
pub(crate) fn summary(kind: Kind) -> String {
    manual_page(kind).split("\n\n").nth(1).unwrap_or_default().replace('\n', " ")
}

/// The entries of MITRE's Common Weakness Enumeration that a kind is a case of.
pub(crate) fn cwe(kind: Kind) -> &'static [u32] {
    match kind {
        Kind::OutOfBounds => &[125, 787, 476],
        Kind::Misaligned | Kind::ShiftRange => &[758],
        Kind::Uninitialized => &[457, 908],
        Kind::DataRace | Kind::SameValueRace => &[362, 366],
        Kind::BarrierDivergence | Kind::ExitBeforeBarrier | Kind::WarpMask => &[662],
        Kind::Deadlock => &[833],
        Kind::IntOverflow | Kind::UnsignedWrap => &[190, 191],
        Kind::DivByZero | Kind::FpDivByZero => &[369],
        Kind::Conversion => &[681],
        Kind::FpInvalid | Kind::FpOverflow | Kind::FpNegativeZero | Kind::Postcondition => &[682],
        Kind::FpUnderflow | Kind::FpSubnormal => &[1339],
        Kind::Assertion => &[617],
        Kind::Precondition | Kind::InvalidLaunch | Kind::AddressSpace => &[573],
        Kind::UseAfterFree => &[416],
        Kind::InvalidFree => &[415, 763],
        Kind::MissingSync | Kind::StaleRead => &[820],
        Kind::IgnoredError => &[252],
        Kind::Leak => &[401],
    }
}
