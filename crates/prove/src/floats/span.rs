//! Sets of floats: an interval of magnitudes for each sign, the infinities, and NaN.
//!
//! Keeping the signs apart leaves room for a hole around zero, as after `fabsf(x) > eps`.

use warpvet_ir::{FloatRelation, FloatRelations, Format, Type};

/// Moves between the numbers of a float type, as if it had no greatest.
pub trait Grid: Copy {
    /// The gap from the magnitude of a finite `value` to the next number.
    fn ulp(self, value: f64) -> f64;

    /// Rounds as `to_whole` rounds to an integer.
    fn round(self, value: f64, to_whole: fn(f64) -> f64) -> f64 {
        if value.is_finite() { to_whole(value / self.ulp(value)) * self.ulp(value) } else { value }
    }

    fn above(self, value: f64) -> f64 {
        self.round(value.next_up(), f64::ceil)
    }

    fn below(self, value: f64) -> f64 {
        -self.above(-value)
    }
}

impl Grid for Format {
    fn ulp(self, value: f64) -> f64 {
        let binade = f64::from_bits(value.to_bits() & 0x7ff << 52);
        binade.max(self.least_normal) * self.epsilon
    }
}

/// The members of one sign.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Side {
    /// The finite magnitudes.
    lo: f64,
    hi: f64,
    infinite: bool,
}

impl Side {
    const EMPTY: Side = Side { lo: f64::INFINITY, hi: -1.0, infinite: false };

    fn new(lo: f64, hi: f64, infinite: bool) -> Side {
        match lo <= hi && lo.is_finite() {
            true => Side { lo: lo.abs(), hi: hi.abs().min(f64::MAX), infinite },
            false => Side { infinite, ..Side::EMPTY },
        }
    }

    fn join(self, other: Side) -> Side {
        Side::new(self.lo.min(other.lo), self.hi.max(other.hi), self.infinite | other.infinite)
    }

    fn meet(self, other: Side) -> Side {
        Side::new(self.lo.max(other.lo), self.hi.min(other.hi), self.infinite & other.infinite)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    positive: Side,
    negative: Side,
    pub nan: bool,
}

impl Span {
    pub const EMPTY: Span = Span { positive: Side::EMPTY, negative: Side::EMPTY, nan: false };
    pub const NAN: Span = Span { nan: true, ..Span::EMPTY };

    /// The numbers from `lo` to `hi`, where -0 is below +0.
    pub fn exactly(lo: f64, hi: f64) -> Span {
        let side = |lo: f64, hi: f64| match hi.is_sign_positive() {
            true => Side::new(lo.max(0.0), hi, hi == f64::INFINITY),
            false => Side::EMPTY,
        };
        Span { positive: side(lo, hi), negative: side(-hi, -lo), nan: false }
    }

    /// The numbers from `lo` to `hi`, with both zeros or neither.
    pub fn between(lo: f64, hi: f64) -> Span {
        Span::exactly(if lo == 0.0 { -0.0 } else { lo }, hi + 0.0)
    }

    pub fn point(value: f64) -> Span {
        if value.is_nan() { Span::NAN } else { Span::exactly(value, value) }
    }

    pub fn of_bits(ty: Type, bits: u64) -> Span {
        Span::point(warpvet_ir::eval::to_f64(ty, bits & ty.mask()))
    }

    pub fn finite(ty: Type) -> Span {
        Span::between(-Format::of(ty).largest, Format::of(ty).largest)
    }

    pub fn any(ty: Type) -> Span {
        let infinities = Span::point(f64::INFINITY).mirrored();
        Span::finite(ty).join(infinities).join(Span::NAN)
    }

    pub fn at_least(lo: f64) -> Span {
        Span::between(lo, f64::INFINITY).join(Span::NAN)
    }

    pub fn join(self, other: Span) -> Span {
        Span {
            positive: self.positive.join(other.positive),
            negative: self.negative.join(other.negative),
            nan: self.nan | other.nan,
        }
    }

    pub fn meet(self, other: Span) -> Span {
        Span {
            positive: self.positive.meet(other.positive),
            negative: self.negative.meet(other.negative),
            nan: self.nan & other.nan,
        }
    }

    pub fn within(self, other: Span) -> bool {
        self.join(other) == other
    }

    pub fn is_empty(self) -> bool {
        self == Span::EMPTY
    }

    pub fn negated(self) -> Span {
        Span { positive: self.negative, negative: self.positive, ..self }
    }

    pub fn abs(self) -> Span {
        Span { positive: self.positive.join(self.negative), negative: Side::EMPTY, ..self }
    }

    /// The members with either sign.
    pub fn mirrored(self) -> Span {
        self.join(self.negated())
    }

    /// The members that are neither infinite nor NaN.
    pub fn finite_part(self) -> Span {
        self.meet(Span::finite(Type::F64))
    }

    /// The members that are infinite or NaN.
    pub fn special_part(self) -> Span {
        self.meet(Span::point(f64::INFINITY).mirrored().join(Span::NAN))
    }

    pub fn is_finite(self) -> bool {
        !(self.nan || self.positive.infinite || self.negative.infinite)
    }

    /// The intervals that make up the members other than NaN. Each has one sign, and is finite or
    /// one infinity.
    pub fn pieces(self) -> impl Iterator<Item = (f64, f64)> + Clone {
        let (Span { positive, negative, .. }, infinity) = (self, f64::INFINITY);
        [
            negative.infinite.then_some((-infinity, -infinity)),
            (negative.hi >= 0.0).then_some((-negative.hi, -negative.lo)),
            (positive.hi >= 0.0).then_some((positive.lo, positive.hi)),
            positive.infinite.then_some((infinity, infinity)),
        ]
        .into_iter()
        .flatten()
    }

    /// The least member, or infinity if there is none.
    pub fn lo(self) -> f64 {
        self.pieces().next().map_or(f64::INFINITY, |piece| piece.0)
    }

    pub fn hi(self) -> f64 {
        -self.negated().lo()
    }

    /// The greatest finite magnitude.
    pub fn size(self) -> f64 {
        self.positive.hi.max(self.negative.hi).max(0.0)
    }

    /// The members that can stand in one of `relations` to a member of `other`.
    pub fn related(self, relations: FloatRelations, other: Span, ty: Type) -> Span {
        let format = Format::of(ty);
        let kept = relations.iter().map(|relation| match relation {
            FloatRelation::Unordered if other.nan => self,
            FloatRelation::Unordered => Span::NAN,
            FloatRelation::Equal => other.pieces().map(|(lo, hi)| Span::between(lo, hi)).collect(),
            FloatRelation::Less if other.hi() > f64::NEG_INFINITY => {
                Span::between(f64::NEG_INFINITY, format.below(other.hi()))
            }
            FloatRelation::Greater if other.lo() < f64::INFINITY => {
                Span::between(format.above(other.lo()), f64::INFINITY)
            }
            _ => Span::EMPTY,
        });
        kept.map(|kept| kept.meet(self)).collect()
    }

    /// Adds the zero that each subnormal member may be flushed to.
    pub fn flushed(self, ty: Type) -> Span {
        let flush = |side: Side| match side.lo < Format::of(ty).least_normal {
            true => Side { lo: 0.0, ..side },
            false => side,
        };
        Span { positive: flush(self.positive), negative: flush(self.negative), ..self }
    }

    pub fn flushed_if(self, flushes: bool, ty: Type) -> Span {
        if flushes { self.flushed(ty) } else { self }
    }

    /// Adds the subnormal numbers and zeros, if one of them is a member.
    pub fn with_what_flushes(self, ty: Type) -> Span {
        let tiny = Span::between(-Format::of(ty).least_normal, Format::of(ty).least_normal);
        if self.meet(tiny).is_empty() { self } else { self.join(tiny) }
    }

    /// Adds the neighbours of the finite members.
    pub fn with_neighbours(self, ty: Type) -> Span {
        let format = Format::of(ty);
        let wider = |(lo, hi): (f64, f64)| Span::between(format.below(lo), format.above(hi));
        self.finite_part().pieces().map(wider).chain([self]).collect()
    }

    /// The members that a type has, of a span that was computed without regard to it.
    pub fn representable(self, ty: Type) -> Span {
        let format = Format::of(ty);
        let inward = |side: Side| {
            let hi = format.round(side.hi, f64::floor).min(format.largest);
            Side::new(format.round(side.lo, f64::ceil), hi, side.infinite)
        };
        Span { positive: inward(self.positive), negative: inward(self.negative), ..self }
    }

    /// Moves each end that has grown since `before` outward, by a factor.
    pub fn widened(self, before: Span, factor: f64, ty: Type) -> Span {
        let widen = |side: Side, old: Side| {
            let lo = if side.lo < old.lo { 0.0 } else { side.lo };
            let hi = if side.hi > old.hi { side.hi.max(1.0 / factor) * factor } else { side.hi };
            Side::new(lo, hi, side.infinite)
        };
        let positive = widen(self.positive, before.positive);
        let wide = Span { positive, negative: widen(self.negative, before.negative), ..self };
        wide.representable(ty).join(self)
    }
}

impl FromIterator<Span> for Span {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Span {
        spans.into_iter().fold(Span::EMPTY, Span::join)
    }
}
