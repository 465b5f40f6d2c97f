//! Integer operations and their checks.

use warpvet_ir::*;

use super::Exec;
use super::reversal::reversed;
use super::value::{Form, Val, window};
use crate::term::{Atom, Cond, Head, Poly, Shape, balanced};

/// Leaves room for substitutions that raise the degree.
const MAX_DEGREE: usize = 5;

impl Exec<'_> {
    pub(super) fn binary(&mut self, inst: Inst, op: BinaryOp, a: Value, b: Value) -> Val {
        let ty = self.kernel.ty(a);
        match op {
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul => self.arithmetic(inst, op, a, b),
            BinaryOp::MulHigh(sign) => {
                let (a, b) = (self.number_of(a, sign), self.number_of(b, sign));
                let product = self.product(&a, &b);
                Val::exact(self.terms.div(&product, &window(ty, sign).count().into()), sign)
            }
            BinaryOp::Div(sign) => self.division(inst, sign, a, b)[0].clone(),
            BinaryOp::Rem(sign) => self.division(inst, sign, a, b)[1].clone(),
            BinaryOp::Min(sign) | BinaryOp::Max(sign) => {
                let (a, b) = (self.number_of(a, sign), self.number_of(b, sign));
                Val::exact(
                    if matches!(op, BinaryOp::Min(_)) {
                        self.terms.min(&a, &b)
                    } else {
                        self.terms.max(&a, &b)
                    },
                    sign,
                )
            }
            BinaryOp::Shl | BinaryOp::Shr(_) => self.shift(inst, op, a, b),
            BinaryOp::And => self.bitwise(Head::And, a, b),
            BinaryOp::Or
                if ty.bits() >= 32
                    && self.task.survey.matters.contains(a)
                    && let Some(source) =
                        reversed(self.kernel, self.kernel.insts[inst].results[0]) =>
            {
                self.unary(UnaryOp::ReverseBits, source)
            }
            BinaryOp::Or => self.bitwise(Head::Or, a, b),
            BinaryOp::Xor => self.bitwise(Head::Xor, a, b),
        }
    }

    /// `a * b`, as an unknown if it is too large to write out.
    pub(super) fn product(&mut self, a: &Poly, b: &Poly) -> Poly {
        let product = a * b;
        let huge = |poly: &Poly| poly.terms().iter().any(|term| term.1.unsigned_abs() > 1 << 96);
        if product.is_too_big()
            || product.degree() > MAX_DEGREE
            || product.terms().len() > 64
            || huge(&product)
        {
            let mut range = self.terms.range(a) * self.terms.range(b);
            if a == b {
                range.lo = range.lo.max(0);
            }
            return self.terms.unknown(range, &self.terms.locals_of_all([a, b]));
        }
        product
    }

    /// Keeps coefficients within the width, and the value congruent.
    fn reduced(&mut self, poly: Poly, ty: Type) -> Val {
        let modulus = window(ty, Sign::Unsigned).count();
        let large = poly.terms().iter().any(|term| term.1.abs() >= modulus);
        self.typed(if large { balanced(&poly, modulus) } else { poly }, ty)
    }

    fn arithmetic(&mut self, inst: Inst, op: BinaryOp, a: Value, b: Value) -> Val {
        let ty = self.kernel.ty(a);
        let apply = |this: &mut Self, a: Poly, b: Poly| match op {
            BinaryOp::Add => this.terms.recombined(&(a + b)),
            BinaryOp::Sub => a - b,
            _ => this.product(&a, &b),
        };
        let mut result = None;
        for (kind, sign) in
            [(Kind::UnsignedWrap, Sign::Unsigned), (Kind::IntOverflow, Sign::Signed)]
        {
            if self.is_checked(inst, kind) {
                let (a, b) = (self.number_of(a, sign), self.number_of(b, sign));
                let is_square = op == BinaryOp::Mul && a == b;
                let exact = apply(self, a, b);
                let fits = self.terms.within(&exact, window(ty, sign));
                self.check(inst, kind, fits);
                if is_square {
                    let natural = self.terms.at_least_zero(exact.clone());
                    self.assume(natural);
                }
                result = Some(Val::exact(exact, sign));
            }
        }
        result.unwrap_or_else(|| {
            let (a, b) = (self.poly_of(a), self.poly_of(b));
            let result = apply(self, a, b);
            self.reduced(result, ty)
        })
    }

    /// The quotient and the remainder.
    fn division(&mut self, inst: Inst, sign: Sign, a: Value, b: Value) -> [Val; 2] {
        let ty = self.kernel.ty(a);
        let (x, divisor) = (self.number_of(a, sign), self.number_of(b, sign));
        let nonzero = !self.terms.zero(divisor.clone());
        let nonzero = if self.check(inst, Kind::DivByZero, nonzero) {
            Cond::TRUE
        } else {
            self.settled(nonzero)
        };
        let extreme = [self.terms.zero(&x - window(ty, sign).lo), self.terms.zero(&divisor + 1)];
        let fits = if sign == Sign::Signed { !self.terms.all(extreme) } else { Cond::TRUE };
        let fits = self.check(inst, Kind::IntOverflow, fits) || self.holds(fits);
        let natural = [&x, &divisor].map(|operand| {
            let natural = if sign == Sign::Signed {
                self.terms.at_least_zero(operand.clone())
            } else {
                Cond::TRUE
            };
            self.settled(natural)
        });
        let (quotient, remainder) = self.terms.truncating_division(&x, &divisor, natural);
        if natural == [Cond::TRUE; 2] && nonzero == Cond::TRUE && divisor.as_constant().is_none() {
            // The highest digit of an index is often reduced for no need.
            let is_small = self.terms.lt(&x, &divisor);
            if self.facts().contains(&is_small) {
                return [Poly::ZERO, x].map(|result| Val::exact(result, sign));
            }
            self.bound_quotient(&x, &divisor, &quotient);
        }
        let quotient = if fits { Val::exact(quotient, sign) } else { Val::congruent(quotient) };
        let all_ones = Val::exact(ty.interpret(ty.mask(), sign).into(), sign);
        [quotient, Val::exact(remainder, sign)]
            .map(|result| self.choose(nonzero, &result, &all_ones))
    }

    /// From a fact `x < divisor * limit`, notes `quotient < limit`, which is linear.
    fn bound_quotient(&mut self, x: &Poly, divisor: &Poly, quotient: &Poly) {
        let Some(&(lead, _)) = x.variable_terms().first() else { return };
        let mut facts: Vec<Cond> =
            self.facts().into_iter().flat_map(|fact| self.terms.conjuncts(fact)).collect();
        if let Some(remainder) = self.terms.matching(x, Head::Mod)
            && self.terms.range(&remainder.args[1]).lo > 0
        {
            facts.push(self.terms.lt(x, &remainder.args[1]));
        }
        // The limit may be a parameter that the contract equates with a product.
        let products: Vec<(Atom, Poly)> =
            facts.iter().filter_map(|&fact| self.as_product(fact)).collect();
        for fact in facts {
            let Some(slack) = self
                .terms
                .as_inequality(fact)
                .filter(|slack| slack.coefficient(lead) == -x.coefficient(lead))
            else {
                continue;
            };
            let end = slack + x + 1;
            let product = products.iter().find(|each| end.as_atom() == Some(each.0));
            let (limit, rest) = product.map_or(&end, |each| &each.1).div_rem(divisor);
            if rest.is_zero() && !limit.is_too_big() {
                let bound = self.terms.lt(quotient, &limit);
                self.assume(bound);
            }
        }
    }

    /// The two sides of a fact such as `n == rows * cols`.
    fn as_product(&self, fact: Cond) -> Option<(Atom, Poly)> {
        let Shape::Zero(gap) = &**self.terms.shape(fact) else { return None };
        let (&[a, b], false) = (gap.terms(), fact.is_negated()) else { return None };
        [(a, b), (b, a)].into_iter().find_map(|((own, sign), (product, weight))| {
            let atom = own.as_atom().filter(|_| sign.abs() == 1 && product.degree() > 1)?;
            Some((atom, Poly::term(product, -sign * weight)))
        })
    }

    fn shift(&mut self, inst: Inst, op: BinaryOp, a: Value, b: Value) -> Val {
        let ty = self.kernel.ty(a);
        let width = Poly::from(i128::from(ty.bits()));
        let mut count = self.number_of(b, Sign::Unsigned);
        let small = self.terms.lt(&count, &width);
        if !self.check(inst, Kind::ShiftRange, small) && !self.holds(small) {
            count = self.terms.min(&count, &width);
        }
        let power = self.terms.pow2(&count);
        if let BinaryOp::Shr(sign) = op {
            let x = self.number_of(a, sign);
            if let Some(node) = self.terms.matching(&x, Head::Reversed) {
                let kept = self.terms.max(&(&node.args[1] - count), &Poly::ZERO);
                return Val::exact(self.terms.reversed(&node.args[0], &kept), sign);
            }
            return Val::exact(self.terms.div(&x, &power), sign);
        }
        let x = self.poly_of(a);
        let product = self.product(&x, &power);
        self.reduced(product, ty)
    }

    fn bitwise(&mut self, head: Head, a: Value, b: Value) -> Val {
        let (ty, x, y) = (self.kernel.ty(a), self.get(a), self.get(b));
        if let (&Form::Bool(x), &Form::Bool(y)) = (&x.form, &y.form) {
            return Val::from(match head {
                Head::And => self.terms.and(x, y),
                Head::Or => self.terms.or(x, y),
                _ => self.terms.choose(x, !y, y),
            });
        }
        if !self.task.survey.matters.contains(a) || !self.task.survey.matters.contains(b) {
            let args = vec![x.poly(self.terms), y.poly(self.terms)];
            return self.function_of(ty, args);
        }
        let signed = window(ty, Sign::Signed);
        let [p, q] = [&x, &y].map(|val| match val.poly(self.terms) {
            constant if constant.as_constant().is_some() => self.terms.wrap(&constant, signed),
            other => other,
        });
        if let Some(result) = self.terms.bitwise_with_constant(head, &p, &q) {
            return self.typed(result, ty);
        }
        // C code that combines tests with `&` and `|` means conditions.
        let is_flag = |poly: &Poly| self.terms.range(poly).within((0, 1).into());
        if is_flag(&p) && is_flag(&q) && head != Head::Xor {
            let flags = [self.terms.at_least_zero(p - 1), self.terms.at_least_zero(q - 1)];
            let cond =
                if head == Head::And { self.terms.all(flags) } else { self.terms.any(flags) };
            return Val::new(self.terms.indicator(cond), [true; 2]);
        }
        let (x, y) = (self.number(&x, ty, Sign::Unsigned), self.number(&y, ty, Sign::Unsigned));
        Val::exact(self.terms.bitwise(head, &x, &y), Sign::Unsigned)
    }

    pub(super) fn unary(&mut self, op: UnaryOp, a: Value) -> Val {
        let (ty, x) = (self.kernel.ty(a), self.number_of(a, Sign::Unsigned));
        let width = Poly::from(i128::from(ty.bits()));
        let result = match (op, x.as_constant()) {
            (_, Some(bits)) => i128::from(eval::unary(op, ty, bits as u64)).into(),
            (UnaryOp::ReverseBits, _) => self.terms.reversed(&x, &width),
            (UnaryOp::CountOnes, _) => self.terms.count_bits(Head::CountOnes, &x),
            (UnaryOp::LeadingZeros, _) => width - self.terms.count_bits(Head::BitLength, &x),
            (UnaryOp::TrailingZeros, _) => {
                let (none, zeros) =
                    (self.terms.zero(x.clone()), self.terms.count_bits(Head::TrailingZeros, &x));
                let none = self.settled(none);
                self.terms.ite(none, &width, &zeros)
            }
        };
        self.typed(result, ty)
    }

    pub(super) fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Cond {
        match comparison {
            Comparison::Eq => self.equal(a, b),
            Comparison::Ne => !self.equal(a, b),
            Comparison::Lt(sign) | Comparison::Le(sign) => {
                let (a, b) = (self.number_of(a, sign), self.number_of(b, sign));
                if matches!(comparison, Comparison::Lt(_)) {
                    self.terms.lt(&a, &b)
                } else {
                    self.terms.le(&a, &b)
                }
            }
        }
    }

    fn equal(&mut self, a: Value, b: Value) -> Cond {
        let (ty, a, b) = (self.kernel.ty(a), self.get(a), self.get(b));
        let difference = a.poly(self.terms) - b.poly(self.terms);
        let modulus = window(ty, Sign::Unsigned).count();
        let close = self.terms.within(&difference, (1 - modulus, modulus - 1).into());
        let same_reading =
            [Sign::Signed, Sign::Unsigned].into_iter().any(|sign| a.fits(sign) && b.fits(sign));
        if same_reading || self.holds(close) {
            self.terms.zero(difference)
        } else {
            self.terms.divides(modulus, &difference)
        }
    }

    /// A cast between integers and pointers.
    pub(super) fn resize(&mut self, op: CastOp, value: Value, to: Type) -> Val {
        match op {
            CastOp::Extend(sign) => {
                let matters = self.task.survey.matters.contains(value);
                let (val, ty) = (self.get(value), self.kernel.ty(value));
                let number = if matters || ty == Type::Bool {
                    self.number(&val, ty, sign)
                } else {
                    let poly = val.poly(self.terms);
                    self.terms.wrap(&poly, window(ty, sign))
                };
                Val::new(number, [true, sign == Sign::Unsigned])
            }
            CastOp::ToSharedAddress => {
                let pointer = self.poly_of(value);
                let window = &self.trace.inputs.shared_window;
                let is_shared = window.atoms().all(|atom| pointer.contains(atom));
                if is_shared {
                    self.reduced(&pointer - window, to)
                } else {
                    self.function_of(to, vec![pointer])
                }
            }
            CastOp::FromSharedAddress => {
                Val::congruent(self.shared_address(value) + &self.trace.inputs.shared_window)
            }
            CastOp::Truncate => {
                let poly = self.poly_of(value);
                self.reduced(poly, to)
            }
            _ => self.get(value),
        }
    }

    /// A 32-bit address as a number, with its object's base kept outside any wrapping.
    fn shared_address(&mut self, value: Value) -> Poly {
        let address = self.poly_of(value);
        if !self.terms.has_base(&address) {
            return self.number_of(value, Sign::Unsigned);
        }
        let (base, offset) =
            address.partition(|mono, _| mono.atoms().any(|atom| self.terms.is_base(atom)));
        // An offset that fits its object leaves the sum unwrapped, and any other is out of bounds.
        let offset = self.typed(offset, Type::I32);
        base + self.number(&offset, Type::I32, Sign::Signed)
    }
}
