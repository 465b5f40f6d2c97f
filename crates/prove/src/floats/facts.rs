//! Narrows a float by the comparisons that a contract states or a path has made.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpvet_ir::*;

use super::arithmetic;
use super::graph::{Def, Graph, NodeId};
use super::record::EventId;
use super::span::{Grid, Span};
use crate::algebra;
use crate::clause::{FROM_INTEGER, stored_scalar};
use crate::ledger::Question;
use crate::path::{Path, Paths};
use crate::term::{Atom, Cond, Head, Poly, Shape, Terms};
use crate::trace::Trace;

/// Only the latest so many of a path's facts about floats are used.
const MAX_FACTS: usize = 24;
/// How deeply a contract's bounds may rest on each other, and its conditions nest.
const MAX_BOUNDS: u32 = 3;
const MAX_NESTING: u32 = 8;
const MAX_LISTED: i128 = 32;

/// One side of a comparison.
#[derive(Clone, PartialEq)]
pub enum Side {
    Node(NodeId),
    /// A term of a clause.
    Term(Poly),
}

/// What is narrowed.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    One(&'a Side),
    /// The difference of two values, of which only the sign is learned.
    Gap(&'a Side, &'a Side),
}

/// What is looked up once, whatever the spans are.
#[derive(Default)]
pub struct Memo {
    compares: FxHashMap<Cond, bool>,
    facts: FxHashMap<Path, SmallVec<[Cond; 4]>>,
    refuted: FxHashMap<(Path, Cond), bool>,
}

pub struct Facts<'a> {
    pub kernel: &'a Kernel,
    pub terms: &'a mut Terms,
    pub trace: &'a Trace,
    pub graph: &'a Graph,
    pub spans: &'a [Span],
    pub memo: &'a mut Memo,
    /// Only comparisons made before this event count.
    pub now: EventId,
    /// Where integer conditions are put to the algebra, if they are.
    pub place: Option<Path>,
    pub depth: u32,
    /// Whether the standing assumption that input floats are finite is used.
    pub assumes_finite: bool,
}

fn reversed(relations: FloatRelations) -> FloatRelations {
    let reverse = |relation| match relation {
        FloatRelation::Less => FloatRelation::Greater,
        FloatRelation::Greater => FloatRelation::Less,
        other => other,
    };
    relations.iter().map(reverse).collect()
}

/// The comparison that a condition is, without its negation, as a clause would state it.
pub fn stated(terms: &Terms, cond: Cond) -> Option<(FloatRelations, Type, [Side; 2])> {
    let flag = terms.as_inequality(cond.positive())? + 1;
    let node = terms.node(flag.as_atom()?);
    match terms.operation_of(node.head)? {
        &(Op::FloatCompare(relations), ty, _) => {
            Some((relations, ty, [0, 1].map(|side| Side::Term(node.args[side].clone()))))
        }
        _ => None,
    }
}

impl Facts<'_> {
    fn compares(&mut self, cond: Cond) -> bool {
        if let Some(&known) = self.memo.compares.get(&cond.positive()) {
            return known;
        }
        let found = match &*self.terms.shape(cond).clone() {
            Shape::All(parts) => parts.iter().any(|&part| self.compares(part)),
            _ => {
                self.graph.tests.contains_key(&cond.positive())
                    || stated(self.terms, cond).is_some()
            }
        };
        self.memo.compares.insert(cond.positive(), found);
        found
    }

    /// The facts of a path that compare floats, earliest first.
    pub fn on(&mut self, path: Path) -> SmallVec<[Cond; 4]> {
        let paths = &self.trace.paths;
        let is_new = |path: &Path| !self.memo.facts.contains_key(path);
        let new: Vec<Path> = paths.back_to(path, Paths::ROOT).take_while(is_new).collect();
        let start = new.last().map_or(path, |&path| paths.parent(path));
        let mut facts = self.memo.facts.get(&start).cloned().unwrap_or_default();
        for &step in new.iter().rev() {
            if self.compares(paths.step(step).fact) {
                facts.push(paths.step(step).fact);
            }
            if facts.len() > MAX_FACTS {
                facts.remove(0);
            }
            self.memo.facts.insert(step, facts.clone());
        }
        facts
    }

    pub fn narrow_by_all(
        &mut self,
        subject: Subject,
        ty: Type,
        span: Span,
        conds: &[Cond],
    ) -> Span {
        conds.iter().fold(span, |span, &cond| self.narrow(subject, ty, span, cond, 0))
    }

    fn narrow(&mut self, subject: Subject, ty: Type, span: Span, cond: Cond, nesting: u32) -> Span {
        if cond == Cond::FALSE {
            return Span::EMPTY;
        }
        if span.is_empty() || nesting > MAX_NESTING || !self.compares(cond) {
            return span;
        }
        let shape = self.terms.shape(cond).clone();
        let Shape::All(parts) = &*shape else { return self.compare(subject, ty, span, cond) };
        if !cond.is_negated() {
            return parts
                .iter()
                .fold(span, |span, &part| self.narrow(subject, ty, span, part, nesting + 1));
        }
        let (floats, integers): (Vec<Cond>, _) =
            parts.iter().partition(|&&part| self.compares(part));
        let cases: Span =
            floats.iter().map(|&part| self.narrow(subject, ty, span, !part, nesting + 1)).collect();
        let escape = !self.terms.all(integers);
        if cases == span || self.refutes(escape) { cases } else { span }
    }

    fn refutes(&mut self, cond: Cond) -> bool {
        let Some(path) = self.place.filter(|_| cond != Cond::FALSE) else {
            return cond == Cond::FALSE;
        };
        *self.memo.refuted.entry((path, cond)).or_insert_with(|| {
            let facts = self.trace.paths.facts(path);
            self.terms
                .conjuncts(!cond)
                .into_iter()
                .all(|part| Question::new(facts.clone(), !part).refute(self.terms).is_some())
        })
    }

    fn compare(&mut self, subject: Subject, ty: Type, span: Span, cond: Cond) -> Span {
        let holding =
            |relations: FloatRelations| if cond.is_negated() { !relations } else { relations };
        let (graph, mut span) = (self.graph, span);
        let tests = graph.tests.get(&cond.positive()).map_or(&[][..], Vec::as_slice);
        let tests = &tests[..tests.partition_point(|test| test.event < self.now)];
        // A clause may state a comparison that the kernel also makes, but only on another path.
        let is_stated =
            self.trace.assumed.iter().any(|&inst| self.kernel.insts[inst].op != Op::Assume);
        if (1..=MAX_FACTS).contains(&tests.len()) && !is_stated {
            let before = span;
            let each = tests.iter().map(|test| {
                let (compared, sides) = (graph.nodes[test.sides[0]].ty, test.sides.map(Side::Node));
                self.relate(subject, ty, before, (holding(test.relations), compared, sides))
            });
            span = each.collect();
        }
        match stated(self.terms, cond) {
            Some((relations, compared, sides)) => {
                self.relate(subject, ty, span, (holding(relations), compared, sides))
            }
            None => span,
        }
    }

    fn relate(
        &mut self,
        subject: Subject,
        ty: Type,
        mut span: Span,
        (relations, compared, [a, b]): (FloatRelations, Type, [Side; 2]),
    ) -> Span {
        for (relations, own, other) in [(relations, &a, &b), (reversed(relations), &b, &a)] {
            // A comparison may take a subnormal number for zero.
            let flush = |this: &Self, span: Span| match this.graph.flushes {
                true => span.with_what_flushes(compared),
                false => span,
            };
            match subject {
                Subject::Gap(x, y) if self.is_same(own, x) && self.is_same(other, y) => {
                    let sign = Span::any(ty).related(relations, Span::point(0.0), ty);
                    span = span.meet(flush(self, sign).join(Span::NAN));
                }
                Subject::One(value) => {
                    let Some(ways) = self.derivation(own, value) else { continue };
                    let bound = self.span_of(other, compared);
                    let allowed =
                        Span::any(compared).related(relations, flush(self, bound), compared);
                    let undo = |span: Span, way: &FloatOp| match way {
                        FloatOp::Neg => span.negated(),
                        _ => span.meet(Span::any(compared).abs()).mirrored(),
                    };
                    span =
                        span.meet(ways.iter().fold(flush(self, allowed), undo).representable(ty));
                }
                Subject::Gap(..) => {}
            }
        }
        span
    }

    fn is_same(&self, a: &Side, b: &Side) -> bool {
        match (a, b) {
            (Side::Node(a), Side::Node(b)) => self.graph.same(*a, *b),
            (Side::Term(a), Side::Term(b)) => a == b,
            (Side::Node(id), Side::Term(poly)) | (Side::Term(poly), Side::Node(id)) => {
                poly.as_constant().is_none() && self.graph.nodes[*id].poly.as_ref() == Some(poly)
            }
        }
    }

    /// The operation of one operand that gives a side, with the types of both.
    fn step(&self, side: &Side) -> Option<(Op, Type, Type, Side)> {
        match side {
            Side::Node(id) => {
                let node = &self.graph.nodes[*id];
                let (Def::Op(op, _), &[input]) = (&node.def, &node.inputs[..]) else { return None };
                Some((op.clone(), self.graph.nodes[input].ty, node.ty, Side::Node(input)))
            }
            Side::Term(poly) => {
                let node = self.terms.node(poly.as_atom()?);
                let (op, from, to) = self.terms.operation_of(node.head)?.clone();
                Some((op, from, to, Side::Term(node.args.first()?.clone())))
            }
        }
    }

    /// The negations and absolute values that make `side` from `value`, outermost first, if that
    /// and exact conversions are all that it takes.
    fn derivation(&self, side: &Side, value: &Side) -> Option<SmallVec<[FloatOp; 2]>> {
        let (mut side, mut ways) = (side.clone(), SmallVec::new());
        for _ in 0..MAX_NESTING {
            if self.is_same(&side, value) {
                return Some(ways);
            }
            let (op, from, to, inner) = self.step(&side)?;
            match op {
                Op::Float(op @ (FloatOp::Neg | FloatOp::Abs), mode) if !mode.flush => ways.push(op),
                Op::Cast(CastOp::FloatToFloat { saturate: false, .. }) if widens(from, to) => {}
                _ => return None,
            }
            side = inner;
        }
        None
    }

    fn span_of(&mut self, side: &Side, ty: Type) -> Span {
        match side {
            Side::Node(id) => self.spans[*id],
            Side::Term(poly) => self.term(poly, ty),
        }
    }

    /// The values of a term, as far as the contract and the standing assumptions tell.
    pub fn term(&mut self, poly: &Poly, ty: Type) -> Span {
        if let Some(bits) = poly.as_constant() {
            return Span::of_bits(ty, bits as u64);
        }
        let Some(atom) = poly.as_atom() else { return Span::any(ty) };
        let node = self.terms.node(atom).clone();
        let param = (self.kernel.params.iter())
            .find(|&(id, param)| self.trace.inputs.params[id] == *poly && param.kind.ty() == ty);
        let mut conds = self.trace.inputs.facts.clone();
        let span = match (node.head, self.terms.operation_of(node.head).cloned()) {
            (Head::Var(_), _) if param.is_some() => {
                self.standing(param.is_some_and(|(_, param)| param.may_be_nonfinite), ty)
            }
            (Head::Input(object, _), _) if holds_floats(&self.kernel.objects[object], ty) => {
                conds.push(self.terms.definition(atom));
                self.standing(self.kernel.objects[object].may_be_nonfinite, ty)
            }
            (_, Some((Op::Arbitrary(name), _, to))) if &*name == FROM_INTEGER && to == ty => {
                let facts = self.trace.paths.facts(self.place.unwrap_or(Paths::ROOT));
                let Some(range) = algebra::ranges(self.terms, &facts, &node.args) else {
                    return Span::EMPTY;
                };
                arithmetic::from_integers(ty, Rounding::NearestEven, range[0].lo, range[0].hi, true)
                    .assuming(Kinds::empty())
            }
            (_, Some((op, from, to))) if to == ty && from.is_float() && self.depth < MAX_BOUNDS => {
                self.depth += 1;
                let operands: Vec<Span> =
                    node.args.iter().map(|arg| self.term(arg, from)).collect();
                self.depth -= 1;
                arithmetic::apply(self.kernel, &op, ty, ty, &operands, arithmetic::Pairing::Apart)
                    .assuming(Kinds::empty())
            }
            _ => return Span::any(ty),
        };
        if self.depth >= MAX_BOUNDS {
            return span;
        }
        let now = std::mem::take(&mut self.now);
        self.depth += 1;
        let span = self.narrow_by_all(Subject::One(&Side::Term(poly.clone())), ty, span, &conds);
        (self.depth, self.now) = (self.depth - 1, now);
        span
    }

    fn standing(&self, is_lifted: bool, ty: Type) -> Span {
        if is_lifted || !self.assumes_finite { Span::any(ty) } else { Span::finite(ty) }
    }

    /// What an input holds at an offset when the kernel starts.
    pub fn first_contents(&mut self, object: ObjectId, offset: Option<&Poly>, ty: Type) -> Span {
        let standing = self.standing(self.kernel.objects[object].may_be_nonfinite, ty);
        let Some(offset) = offset else { return standing };
        let quantified =
            if self.terms.describes(object) { self.element(object, offset, ty) } else { standing };
        // The contract may also speak of a few elements one by one.
        let is_own =
            |&atom: &Atom| matches!(self.terms.head(atom), Head::Input(own, _) if own == object);
        if !self.terms.reachable(&self.trace.inputs.facts).iter().any(is_own) {
            return quantified;
        }
        let facts = self.trace.paths.facts(self.place.unwrap_or(Paths::ROOT));
        let Some(reach) = algebra::ranges(self.terms, &facts, std::slice::from_ref(offset)) else {
            return Span::EMPTY;
        };
        let (reach, stride) = (reach[0], offset.content().max(1));
        if reach.count() / stride > MAX_LISTED {
            return quantified;
        }
        let first = reach.lo + (offset.constant_term() - reach.lo).rem_euclid(stride);
        let places =
            (0..).map(|index| first + index * stride).take_while(|&place| place <= reach.hi);
        places
            .map(|place| self.element(object, &place.into(), ty))
            .collect::<Span>()
            .meet(quantified)
    }

    fn element(&mut self, object: ObjectId, offset: &Poly, ty: Type) -> Span {
        let input =
            self.terms.input(object, stored_scalar(self.kernel, object, ty), offset.clone());
        self.terms.mark_read(&input);
        self.term(&input, ty)
    }

    /// What the contract says of a difference, where each side is a parameter or an input.
    pub fn stated_gap(&mut self, a: &Poly, b: &Poly, ty: Type, is_plain: bool) -> Span {
        let mut conds = self.trace.inputs.facts.clone();
        for atom in [a, b].into_iter().filter_map(Poly::as_atom) {
            if matches!(self.terms.head(atom), Head::Input(..)) {
                conds.push(self.terms.definition(atom));
            }
        }
        let sides = [a, b].map(|side| Side::Term(side.clone()));
        self.now = 0;
        conds.retain(|&cond| self.compares(cond));
        let sign =
            self.narrow_by_all(Subject::Gap(&sides[0], &sides[1]), ty, Span::any(ty), &conds);
        if conds.is_empty() || !is_plain {
            return sign;
        }
        let op = Op::Float(FloatOp::Sub, FloatMode::default());
        let gap = Side::Term(self.terms.operation(&op, ty, ty, vec![a.clone(), b.clone()]));
        self.narrow_by_all(Subject::One(&gap), ty, sign, &conds)
    }
}

/// Whether every float of one type is one of another.
pub fn widens(from: Type, to: Type) -> bool {
    let (from, to) = (Format::of(from), Format::of(to));
    to.epsilon <= from.epsilon && to.largest >= from.largest && to.ulp(0.0) <= from.ulp(0.0)
}

/// Whether floats of this type that are read from an object are input floats. Those of a struct, of
/// untyped bytes, and of the integers that stand for halves are.
pub fn holds_floats(object: &Object, ty: Type) -> bool {
    let declared = object.element.scalar;
    declared.ty == ty || declared == Scalar::BYTE || declared.ty == Type::I16 && ty.bits() == 16
}
