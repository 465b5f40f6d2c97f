//! Contract clauses as conditions.

mod ending;

use cranelift_entity::EntitySet;
use warpvet_ir::spec::{Bool, Float, FloatNode, Int, IntOp, Place, Relation, Span};
use warpvet_ir::{CastOp, FloatMode, Kernel, ObjectId, Op, Rounding, Scalar, Sign, Type, eval};

pub use self::ending::{Ending, Sum};
use crate::algebra::{self, Effort};
use crate::inputs::{Inputs, Target};
use crate::pointees;
use crate::term::{Atom, Cond, Head, Poly, Range, Role, Terms, Universal};

/// Quantifiers over this many numbers or fewer are written out.
const SHORT_SPAN: i128 = 8;
/// Names the conversion of a mathematical integer to a float.
pub const FROM_INTEGER: &str = "float";

/// The direction in which a condition may err where a clause cannot be said exactly.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Polarity {
    /// The clause implies the condition, for every value of [`Lowering::universal`].
    Hypothesis,
    /// The condition, if it holds for every value of them, implies the clause.
    Goal,
    /// Neither: quantifiers are left unknown.
    Both,
}

impl Polarity {
    fn flip(self) -> Self {
        match self {
            Polarity::Hypothesis => Polarity::Goal,
            Polarity::Goal => Polarity::Hypothesis,
            Polarity::Both => Polarity::Both,
        }
    }
}

pub struct Lowering<'a> {
    pub kernel: &'a Kernel,
    pub inputs: &'a Inputs,
    pub terms: &'a mut Terms,
    /// Each is congruent to its argument.
    pub args: Vec<(Type, Poly)>,
    /// The objects whose present contents may differ from their first.
    pub changed: Option<&'a EntitySet<ObjectId>>,
    /// The variables on which anything unknown may depend.
    pub scope: Vec<Atom>,
    pub universal: Vec<Atom>,
    /// What holds wherever the clause does, and may simplify it.
    pub given: Vec<Cond>,
    /// For an `ensures`, whose memory is read when the launch has ended.
    pub ending: Option<Ending>,
    bound: Vec<Poly>,
    /// Whether an odd number of negations stands around the part being lowered.
    negated: bool,
}

impl<'a> Lowering<'a> {
    pub fn at_start(
        kernel: &'a Kernel,
        inputs: &'a Inputs,
        terms: &'a mut Terms,
        args: Vec<(Type, Poly)>,
    ) -> Self {
        let (scope, universal, given, bound) = Default::default();
        Lowering {
            kernel,
            inputs,
            terms,
            args,
            changed: None,
            ending: None,
            scope,
            universal,
            given,
            bound,
            negated: false,
        }
    }

    /// Splits a hypothesis into plain facts and those about all values of a variable.
    pub fn separate(&self, hypothesis: Cond) -> (Vec<Cond>, Vec<Universal>) {
        let (mut facts, mut universals) = (Vec::new(), Vec::new());
        for body in self.terms.conjuncts(hypothesis) {
            let vars: Vec<Atom> = self
                .universal
                .iter()
                .copied()
                .filter(|&var| self.terms.cond_depends_on(body, &[var]))
                .collect();
            if vars.is_empty() {
                facts.push(body)
            } else {
                universals.push(Universal { vars, body })
            }
        }
        (facts, universals)
    }

    fn unknown(&mut self, range: Range) -> Poly {
        let vars = [&self.scope[..], &self.terms.locals_of_all(&self.bound)].concat();
        self.terms.unknown(range, &vars)
    }

    fn unknown_condition(&mut self) -> Cond {
        let flag = self.unknown(Range::new(0, 1));
        self.terms.at_least_zero(flag - 1)
    }

    fn negation(&mut self, inner: &Bool, polarity: Polarity) -> Cond {
        self.negated ^= true;
        let cond = self.condition(inner, polarity.flip());
        self.negated ^= true;
        !cond
    }

    pub fn condition(&mut self, clause: &Bool, polarity: Polarity) -> Cond {
        match clause {
            Bool::Const(value) => (*value).into(),
            Bool::Not(inner) => self.negation(inner, polarity),
            Bool::And(a, b)
                if polarity == Polarity::Hypothesis && !self.negated && self.bound.is_empty() =>
            {
                let (first, known) = (self.condition(a, polarity), self.given.len());
                self.given.push(first);
                let second = self.condition(b, polarity);
                self.given.truncate(known);
                self.terms.and(first, second)
            }
            Bool::And(a, b) | Bool::Or(a, b) => {
                let parts = [self.condition(a, polarity), self.condition(b, polarity)];
                if matches!(clause, Bool::And(..)) {
                    self.terms.all(parts)
                } else {
                    self.terms.any(parts)
                }
            }
            Bool::Implies(a, b) => {
                let parts = [self.negation(a, polarity), self.condition(b, polarity)];
                self.terms.any(parts)
            }
            Bool::Compare(relation, a, b) => {
                let (a, b) = (self.integer(a), self.integer(b));
                match relation {
                    Relation::Eq => self.terms.eq(&a, &b),
                    Relation::Ne => !self.terms.eq(&a, &b),
                    Relation::Lt => self.at_least_zero(b - a - 1),
                    Relation::Le => self.at_least_zero(b - a),
                    Relation::Gt => self.at_least_zero(a - b - 1),
                    Relation::Ge => self.at_least_zero(a - b),
                }
            }
            Bool::FloatCompare(relations, a, b) => {
                let (ty, args) = (a.ty, vec![self.float(a), self.float(b)]);
                self.terms.float_compare(*relations, ty, args)
            }
            Bool::Forall(span, body) => {
                self.quantifier(span, polarity, false, |this| this.condition(body, polarity))
            }
            Bool::Exists(span, body) => {
                self.quantifier(span, polarity, true, |this| this.condition(body, polarity))
            }
            Bool::Distinct { pointer, scalar, span }
                if polarity == Polarity::Hypothesis && !self.negated =>
            {
                // Values are distinct if some function gives back the index of each.
                let index_of = self.terms.function(Range::ALL);
                self.quantifier(span, polarity, false, |this| {
                    let index = this.bound[this.bound.len() - 1].clone();
                    let value =
                        this.read(*pointer, &index * i128::from(scalar.ty.bytes()), *scalar, false);
                    let args = this.bound[..this.bound.len() - 1].iter().cloned().chain([value]);
                    let args = args.chain(this.scope.iter().map(|&var| var.into())).collect();
                    let found = this.terms.apply(index_of, args);
                    this.terms.eq(&found, &index)
                })
            }
            Bool::Distinct { .. } => self.unknown_condition(),
            Bool::Aligned { pointer, bytes } => {
                self.terms.divides((*bytes).into(), &self.args[*pointer].1)
            }
            Bool::IsNull(pointer) => {
                let address =
                    self.terms.wrap(&self.args[*pointer].1, Type::Ptr.limits(Sign::Signed).into());
                self.terms.zero(address)
            }
        }
    }

    /// Compares a length in bytes, which spares the algebra a division.
    fn at_least_zero(&mut self, slack: Poly) -> Cond {
        let in_bytes = slack.variable_terms().iter().find_map(|&(mono, value)| {
            let length = Poly::term(mono, 1);
            let (bytes, stride) = self.terms.by_constant(&length, Head::Div)?;
            let is_size = self.inputs.objects.values().any(|object| object.bytes == bytes);
            (is_size && value == 1).then(|| bytes + (&slack - length) * stride)
        });
        self.terms.at_least_zero(in_bytes.filter(|poly| !poly.is_too_big()).unwrap_or(slack))
    }

    fn quantifier(
        &mut self,
        span: &Span,
        polarity: Polarity,
        exists: bool,
        mut body: impl FnMut(&mut Self) -> Cond,
    ) -> Cond {
        let (start, end) = (self.integer(&span.start), self.integer(&span.end));
        let mut at = |this: &mut Self, index: Poly| {
            this.bound.push(index);
            let cond = body(this);
            this.bound.pop();
            cond
        };
        let mut instances = Cond::TRUE;
        if let Some(count) = (&end - &start)
            .as_constant()
            .filter(|&count| count <= SHORT_SPAN && self.bound.len() < 2)
        {
            let cases: Vec<Cond> = (0..count).map(|step| at(self, &start + step)).collect();
            instances = if exists { self.terms.any(cases) } else { self.terms.all(cases) };
            // Instances say nothing of an element at an index that varies, so a hypothesis is kept whole too.
            let is_kept = !exists
                && polarity == Polarity::Hypothesis
                && !self.negated
                && self.ending.is_none()
                && self.bound.is_empty()
                && count > 1;
            if !is_kept {
                return instances;
            }
        }
        // Seen from outside all negations: a `forall` is a new variable, an `exists` that is
        // assumed has an unknown instance, and one that is to be proved is left to the proof of an `ensures`.
        let assumed = (polarity == Polarity::Hypothesis) != self.negated;
        // Each instance of an `exists` would need its own variables for the `forall`s inside it.
        let is_existential = |bound: &Poly| {
            self.ending
                .iter()
                .flat_map(|ending| &ending.existential)
                .any(|each| bound.contains(each.0))
        };
        let within_exists = self.bound.iter().any(is_existential);
        let index = match (exists == self.negated, assumed) {
            _ if polarity == Polarity::Both => return self.unknown_condition(),
            (true, _) if within_exists => return self.unknown_condition(),
            (true, _) => {
                let var = self.terms.var("k", Range::ALL, Role::Local);
                self.universal.push(var);
                self.ending
                    .iter_mut()
                    .for_each(|ending| ending.universal.push((var, start.clone())));
                var.into()
            }
            (false, false) if let Some(ending) = &mut self.ending => {
                let var = self.terms.var("e", Range::ALL, Role::Local);
                ending.existential.push((var, start.clone()));
                var.into()
            }
            (false, true) => self.unknown(Range::ALL),
            (false, false) => return self.unknown_condition(),
        };
        let (inside, body) = (self.terms.between(&start, &index, &end), at(self, index));
        if exists {
            return self.terms.and(inside, body);
        }
        // An order between neighbours is seen only in a claim of its own.
        let is_input = |atom: &&Atom| matches!(self.terms.head(**atom), Head::Input(..));
        let relates = assumed && self.terms.reachable(&[body]).iter().filter(is_input).count() > 1;
        let claims = if relates { self.terms.conjuncts(body) } else { vec![body] };
        let claims: Vec<Cond> =
            claims.into_iter().map(|claim| self.terms.implies(inside, claim)).collect();
        self.terms.all(claims.into_iter().chain([instances]))
    }

    fn integer(&mut self, expression: &Int) -> Poly {
        let value = match expression {
            Int::Const(value) => (*value).into(),
            Int::Arg(index, sign) => {
                let (ty, value) = &self.args[*index];
                self.terms.wrap(
                    value,
                    ty.limits(if *ty == Type::Bool { Sign::Unsigned } else { *sign }).into(),
                )
            }
            Int::Launch(var) => self.inputs.launch(*var),
            Int::Bound(depth) => self.bound[*depth].clone(),
            Int::Len { pointer, stride } => {
                self.by_target(*pointer, |this, target| match target.object {
                    Some(object) => this.terms.div(
                        &(&this.inputs.objects[object].bytes - &target.offset),
                        &i128::from(*stride).into(),
                    ),
                    None if target.offset.is_zero() => Poly::ZERO,
                    None => this.unknown(Range::ALL),
                })
            }
            Int::Load(place, scalar) => self.load(place, *scalar),
            Int::Bytes(place) => self.behind(place, Range::ALL, |this, pointee, slot, offset| {
                Some(pointees::size(this.terms, pointee, slot) - offset)
            }),
            Int::Binary(op, a, b) => {
                let (a, b) = (self.integer(a), self.integer(b));
                self.binary(*op, &a, &b)
            }
            Int::If(cond, a, b) => {
                let (cond, a, b) =
                    (self.condition(cond, Polarity::Both), self.integer(a), self.integer(b));
                self.terms.ite(cond, &a, &b)
            }
            Int::Sum(span, term) => self.sum(span, term),
        };
        if value.is_too_big() { self.unknown(Range::ALL) } else { value }
    }

    fn binary(&mut self, op: IntOp, a: &Poly, b: &Poly) -> Poly {
        match op {
            IntOp::Add => a + b,
            IntOp::Sub => a - b,
            IntOp::Mul => a * b,
            IntOp::Min => self.terms.min(a, b),
            IntOp::Max => self.terms.max(a, b),
            IntOp::Div | IntOp::Rem => {
                let signs = [a, b].map(|operand| {
                    let natural = self.terms.at_least_zero(operand.clone());
                    let known = natural != Cond::TRUE
                        && algebra::proves(self.terms, &self.given, natural, Effort::Quick);
                    if known { Cond::TRUE } else { natural }
                });
                let (quotient, remainder) = self.terms.truncating_division(a, b, signs);
                let defined = !self.terms.zero(b.clone());
                self.where_defined(defined, if op == IntOp::Div { quotient } else { remainder })
            }
            IntOp::Shl | IntOp::Shr => {
                let (defined, power) =
                    (self.terms.within(b, Range::new(0, 64)), self.terms.pow2(b));
                let value = if op == IntOp::Shl { a * power } else { self.terms.div(a, &power) };
                self.where_defined(defined, value)
            }
            IntOp::And | IntOp::Or | IntOp::Xor => {
                let head = match op {
                    IntOp::And => Head::And,
                    IntOp::Or => Head::Or,
                    _ => Head::Xor,
                };
                if let Some(value) = self.terms.bitwise_with_constant(head, a, b) {
                    return value;
                }
                let natural =
                    [self.terms.at_least_zero(a.clone()), self.terms.at_least_zero(b.clone())];
                let (defined, value) = (self.terms.all(natural), self.terms.bitwise(head, a, b));
                self.where_defined(defined, value)
            }
        }
    }

    fn where_defined(&mut self, defined: Cond, value: Poly) -> Poly {
        if defined == Cond::TRUE {
            return value;
        }
        let otherwise = self.unknown(Range::ALL);
        if value.is_too_big() { otherwise } else { self.terms.ite(defined, &value, &otherwise) }
    }

    fn float(&mut self, float: &Float) -> Poly {
        match &*float.node {
            FloatNode::Const(bits) => i128::from(*bits).into(),
            FloatNode::Arg(index) => self.args[*index].1.clone(),
            FloatNode::Load(place) => {
                self.load(place, Scalar { ty: float.ty, sign: Sign::Unsigned })
            }
            FloatNode::FromInt(number) => {
                let number = self.integer(number);
                match number.as_constant().and_then(|value| i64::try_from(value).ok()) {
                    Some(value) => {
                        let cast = CastOp::IntToFloat(Sign::Signed, Rounding::NearestEven);
                        i128::from(eval::cast(cast, Type::I64, float.ty, value as u64)).into()
                    }
                    None => self.terms.operation(
                        &Op::Arbitrary(FROM_INTEGER.into()),
                        Type::I64,
                        float.ty,
                        vec![number],
                    ),
                }
            }
            FloatNode::Convert(inner) => {
                let cast =
                    CastOp::FloatToFloat { rounding: Rounding::NearestEven, saturate: false };
                self.operation(Op::Cast(cast), float.ty, std::slice::from_ref(inner))
            }
            FloatNode::Op(op, args) => {
                self.operation(Op::Float(*op, FloatMode::default()), float.ty, args)
            }
            FloatNode::Math(function, args) => self.operation(Op::Math(*function), float.ty, args),
            FloatNode::If(cond, a, b) => {
                let (cond, a, b) =
                    (self.condition(cond, Polarity::Both), self.float(a), self.float(b));
                self.terms.ite(cond, &a, &b)
            }
        }
    }

    fn is_changed(&self, object: ObjectId, old: bool) -> bool {
        !old && self.changed.is_some_and(|changed| changed.contains(object))
    }

    /// A value at a place behind a pointer in memory, given its pointee, slot and offset.
    fn behind(
        &mut self,
        place: &Place,
        range: Range,
        value_at: impl Fn(&mut Self, ObjectId, &Poly, &Poly) -> Option<Poly>,
    ) -> Poly {
        let Some(via) = &place.via else { return self.unknown(range) };
        let (via, offset) = (self.integer(via), self.integer(&place.offset));
        self.by_target(place.pointer, |this, target| {
            let slot = &target.offset + &via;
            let holder = target.object.filter(|&holder| !this.is_changed(holder, place.old));
            let pointee =
                holder.and_then(|holder| pointees::at(this.kernel, this.terms, holder, &slot));
            pointee
                .and_then(|pointee| value_at(this, pointee, &slot, &offset))
                .unwrap_or_else(|| this.unknown(range))
        })
    }

    fn operation(&mut self, op: Op, ty: Type, args: &[Float]) -> Poly {
        let operands = args.iter().map(|arg| self.float(arg)).collect();
        self.terms.operation(&op, args[0].ty, ty, operands)
    }

    fn load(&mut self, place: &Place, scalar: Scalar) -> Poly {
        if place.via.is_some() {
            let range = scalar.ty.limits(scalar.sign).into();
            return self.behind(place, range, |this, pointee, slot, offset| {
                let stored = stored_scalar(this.kernel, pointee, scalar.ty);
                let value = this.terms.input(pointee, stored, pointees::flatten(slot, offset));
                (!this.is_changed(pointee, place.old)).then(|| this.terms.wrap(&value, range))
            });
        }
        let offset = self.integer(&place.offset);
        self.read(place.pointer, offset, scalar, place.old)
    }

    fn read(&mut self, pointer: usize, offset: Poly, scalar: Scalar, old: bool) -> Poly {
        let range = scalar.ty.limits(scalar.sign).into();
        self.by_target(pointer, |this, target| match target.object {
            Some(object) if !this.is_changed(object, old) => {
                let stored = stored_scalar(this.kernel, object, scalar.ty);
                let value = this.terms.input(object, stored, &target.offset + &offset);
                this.terms.wrap(&value, range)
            }
            Some(object) if let Some(ending) = &mut this.ending => {
                let stored = stored_scalar(this.kernel, object, scalar.ty);
                let value = ending.read(this.terms, object, stored, &target.offset + &offset);
                this.terms.wrap(&value, range)
            }
            _ => this.unknown(range),
        })
    }

    fn by_target(
        &mut self,
        pointer: usize,
        mut value_at: impl FnMut(&mut Self, &Target) -> Poly,
    ) -> Poly {
        let mut result: Option<Poly> = None;
        for mut target in self.inputs.resolve(self.terms, &self.args[pointer].1) {
            target.offset = self.terms.wrap(&target.offset, Type::Ptr.limits(Sign::Signed).into());
            if target.slot.is_some() {
                return self.unknown(Range::ALL);
            }
            let value = value_at(self, &target);
            result = Some(result.map_or_else(
                || value.clone(),
                |others| self.terms.ite(target.when, &value, &others),
            ));
        }
        result.unwrap_or_default()
    }
}

/// The one reading under which an object's contents of type `ty` become atoms.
pub fn stored_scalar(kernel: &Kernel, object: ObjectId, ty: Type) -> Scalar {
    let declared = kernel.objects[object].element.scalar;
    let sign = if ty.is_int() && ty.bits() >= 32 { Sign::Signed } else { Sign::Unsigned };
    if declared.ty == ty { declared } else { Scalar { ty, sign } }
}
