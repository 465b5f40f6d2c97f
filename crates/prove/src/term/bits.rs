//! Bit operations on natural numbers, as arithmetic wherever possible.

use super::{Head, INFINITY, Poly, Range, Terms};

/// A mask with more runs of equal bits than this stays a bit operation.
const MAX_RUNS: u32 = 6;
/// Exponents are clamped here, past every shift of a machine integer.
const MAX_EXPONENT: i128 = 100;

fn bit_length(value: i128) -> u32 {
    128 - value.max(0).leading_zeros()
}

impl Terms {
    /// `And`, `Or` or `Xor`, wherever both operands are natural.
    pub fn bitwise(&mut self, head: Head, a: &Poly, b: &Poly) -> Poly {
        if a == b {
            return if head == Head::Xor { Poly::ZERO } else { a.clone() };
        }
        if a.as_constant().or(b.as_constant()).is_none()
            && let (Some(own), Some(theirs)) = (self.possible_bits(a, 0), self.possible_bits(b, 0))
            && own & theirs == 0
        {
            return if head == Head::And { Poly::ZERO } else { a + b };
        }
        for (x, mask) in [(a, b), (b, a)] {
            if let Some(result) = self.bitwise_as_arithmetic(head, x, mask) {
                return result;
            }
        }
        // Low bits that are zero in both stay outside, where alignments can see them.
        let weights = a.terms().iter().chain(b.terms());
        let unit = 1 << weights.map(|term| term.1.trailing_zeros()).min().unwrap_or(0);
        if unit > 1 {
            return self.bitwise(head, &a.div_floor(unit), &b.div_floor(unit)) * unit;
        }
        let (most_a, most_b) = (self.range(a).hi.max(0), self.range(b).hi.max(0));
        let hi = match head {
            Head::And => most_a.min(most_b),
            _ => INFINITY >> (127 - bit_length(most_a.max(most_b))),
        };
        let mut args = vec![a.clone(), b.clone()];
        args.sort();
        self.atom(head, args, Range::new(0, hi))
    }

    /// `And`, `Or` or `Xor` in endless two's complement, if one operand is a constant.
    pub fn bitwise_with_constant(&mut self, head: Head, a: &Poly, b: &Poly) -> Option<Poly> {
        let (x, mask) =
            b.as_constant().map(|mask| (a, mask)).or(a.as_constant().map(|mask| (b, mask)))?;
        // Any function of two neighbouring numbers is linear.
        let Range { lo, hi } = self.range(x);
        if hi.checked_sub(lo) == Some(1) && lo < 0 {
            let [low, high] = [lo, hi].map(|end| bitwise(head, end, mask));
            // A sign bit comes as `(y + 1) % 2 - 1`, which is minus `y % 2`.
            let upper = match self.by_constant(&(x - lo), Head::Mod) {
                Some((y, 2)) => -self.modulo(&(y + 1), &2.into()) + 1,
                _ => x - lo,
            };
            return Some(upper * (high - low) + low);
        }
        // From this bit up, the mask is all zeros or all ones.
        let unit = 1i128 << bit_length(if mask < 0 { !mask } else { mask });
        let low = self.modulo(x, &unit.into());
        let high = if self.has_base(x) { x - &low } else { self.div(x, &unit.into()) * unit };
        let high = match (head, mask < 0) {
            (Head::And, false) => Poly::ZERO,
            (Head::Or, true) => (-unit).into(),
            (Head::Xor, true) => -high - unit,
            _ => high,
        };
        Some(high + self.bitwise(head, &low, &mask.rem_euclid(unit).into()))
    }

    /// The bits that can be set in a sum of natural terms.
    fn possible_bits(&self, x: &Poly, depth: u32) -> Option<i128> {
        const MAX_DEPTH: u32 = 3;
        let up_to = |most: i128| (most < 1 << 100).then(|| (1i128 << bit_length(most)) - 1);
        let (mut bits, mut carries) = (0, false);
        for &(mono, weight) in x.terms() {
            let factor =
                mono.atoms().fold(Poly::from(1), |product, atom| product * Poly::from(atom));
            let range = Some(self.range(&factor)).filter(|range| range.lo >= 0 && weight > 0)?;
            let node = factor.as_atom().filter(|_| depth < MAX_DEPTH).map(|atom| self.node(atom));
            let joined =
                node.filter(|node| matches!(node.head, Head::Or | Head::Xor)).and_then(|node| {
                    Some(
                        self.possible_bits(&node.args[0], depth + 1)?
                            | self.possible_bits(&node.args[1], depth + 1)?,
                    )
                });
            let own = match joined.or(up_to(range.hi))? {
                own if own == 1 || weight.count_ones() == 1 => own.checked_mul(weight)?,
                own => up_to(own.checked_mul(weight)?)? & -(1 << weight.trailing_zeros()),
            };
            carries |= bits & own != 0;
            bits |= own;
        }
        if carries {
            Some(up_to(self.range(x).hi)? & -(1 << bits.trailing_zeros()))
        } else {
            Some(bits)
        }
    }

    fn bitwise_as_arithmetic(&mut self, head: Head, x: &Poly, other: &Poly) -> Option<Poly> {
        if let Some(mask) = other.as_constant().filter(|&mask| mask >= 0) {
            if let Some(x) = x.as_constant() {
                return Some(bitwise(head, x, mask).into());
            }
            if (mask ^ (mask >> 1)).count_ones() <= MAX_RUNS {
                return Some(self.with_mask(head, x, mask));
            }
        }
        // The bits of `x` above all of `other`'s pass through.
        let width = bit_length(self.range(other).hi);
        if width < 64 {
            let (high, low) = x.partition(|_, value| value.trailing_zeros() >= width);
            if !high.is_zero() && self.range(&low).within(Range::new(0, (1 << width) - 1)) {
                let low = self.bitwise(head, &low, other);
                return Some(if head == Head::And { low } else { high + low });
            }
        }
        let power = other + 1;
        (head == Head::And && self.is_power_of_two(&power)).then(|| self.modulo(x, &power))
    }

    pub(super) fn is_power_of_two(&self, poly: &Poly) -> bool {
        let [(mono, value)] = poly.terms() else { return false };
        let is_power = |atom| {
            self.head(atom) == Head::Pow2
                && self.range(&self.node(atom).args[0]).within(Range::new(0, 64))
        };
        *value > 0 && value.count_ones() == 1 && mono.atoms().all(is_power)
    }

    /// Cuts `x` into one digit for each run of equal bits in `mask`.
    fn with_mask(&mut self, head: Head, x: &Poly, mask: i128) -> Poly {
        let (mut result, mut position) = (Poly::ZERO, 0);
        while mask >> position != 0 {
            let rest = mask >> position;
            let ones = rest & 1 == 1;
            let size = 1i128 << if ones { rest.trailing_ones() } else { rest.trailing_zeros() };
            if ones || head != Head::And {
                let shifted = self.div(x, &(1i128 << position).into());
                let digit = self.modulo(&shifted, &size.into());
                let digit = match head {
                    Head::Or if ones => Poly::from(size - 1),
                    Head::Xor if ones => -digit + (size - 1),
                    _ => digit,
                };
                result = result + digit * (1i128 << position);
            }
            position += size.ilog2();
        }
        if head == Head::And {
            result
        } else {
            result + self.div(x, &(1i128 << position).into()) * (1i128 << position)
        }
    }

    /// 2 to the power of `exponent`, wherever that is in `0..=MAX_EXPONENT`.
    pub fn pow2(&mut self, exponent: &Poly) -> Poly {
        let offset = exponent.constant_term();
        if (1..64).contains(&offset) && self.range(exponent).lo >= offset {
            return self.pow2(&(exponent - offset)) * (1i128 << offset);
        }
        let range = self.range(exponent);
        let [lo, hi] = [range.lo, range.hi].map(|end| 1 << end.clamp(0, MAX_EXPONENT));
        self.atom(Head::Pow2, vec![exponent.clone()], Range::new(lo, hi))
    }

    pub fn reversed(&mut self, x: &Poly, width: &Poly) -> Poly {
        let both = x.as_constant().zip(width.as_constant());
        let range = Range::new(0, (1 << self.range(width).hi.clamp(0, 64)) - 1);
        both.and_then(|(x, width)| Head::Reversed.evaluate(&[x, width])).map_or_else(
            || self.atom(Head::Reversed, vec![x.clone(), width.clone()], range),
            Poly::from,
        )
    }

    /// `CountOnes`, `BitLength` or `TrailingZeros`.
    pub fn count_bits(&mut self, head: Head, x: &Poly) -> Poly {
        if let Some(x) = x.as_constant() {
            return count_bits(head, x).into();
        }
        let width = i128::from(bit_length(self.range(x).hi));
        let hi = if head == Head::TrailingZeros { (width - 1).max(0) } else { width };
        self.atom(head, vec![x.clone()], Range::new(0, hi))
    }
}

fn bitwise(head: Head, a: i128, b: i128) -> i128 {
    match head {
        Head::And => a & b,
        Head::Or => a | b,
        _ => a ^ b,
    }
}

fn count_bits(head: Head, x: i128) -> i128 {
    match head {
        _ if x <= 0 => 0,
        Head::CountOnes => x.count_ones().into(),
        Head::BitLength => bit_length(x).into(),
        _ => x.trailing_zeros().into(),
    }
}

impl Head {
    /// The value of an interpreted function, where it has one.
    pub fn evaluate(self, args: &[i128]) -> Option<i128> {
        match (self, args) {
            (Head::Div, &[x, divisor]) if divisor > 0 => Some(x.div_euclid(divisor)),
            (Head::Mod, &[x, divisor]) if divisor > 0 => Some(x.rem_euclid(divisor)),
            (Head::Reversed, &[x, width @ 0..=64]) => {
                Some(i128::from((x as u64).reverse_bits()) >> (64 - width))
            }
            (Head::Min, &[a, b]) => Some(a.min(b)),
            (Head::Max, &[a, b]) => Some(a.max(b)),
            (Head::And | Head::Or | Head::Xor, &[a, b]) if a >= 0 && b >= 0 => {
                Some(bitwise(self, a, b))
            }
            (Head::Pow2, &[exponent @ 0..=MAX_EXPONENT]) => Some(1 << exponent),
            (Head::CountOnes | Head::BitLength | Head::TrailingZeros, &[x])
                if x >= i128::from(self == Head::TrailingZeros) =>
            {
                Some(count_bits(self, x))
            }
            _ => None,
        }
    }
}
