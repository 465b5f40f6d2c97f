//! Checks a clause's types and lowers it to [`warpvet_ir::spec`].

mod call;
mod fold;
mod path;

use warpvet_ir::spec::{Arg, Bool, Float, FloatNode, Int, IntOp, Relation, Span};
use warpvet_ir::{FloatOp, LaunchVar, Quantity, Type};

pub use call::Function;

use crate::error::{Result, fail};
use crate::names::{Names, Operand};
use crate::query::Form;
use crate::syntax::{Binary, Expr, Node, Path, Quantifier, Unary, builtin_type};

/// Some forms repeat an operand, so a short clause could lower to an enormous one.
const MAX_NODES: usize = 100_000;

/// What a clause changes about its kernel by saying it at all.
#[derive(Clone, Debug)]
pub enum Effect {
    NamesAxis(LaunchVar),
    TestsForNull(Arg),
    TestsAlignment(Arg),
    MayAlias(Arg, Arg),
    Uninitialized(Arg),
    MayBeNonfinite(Arg),
    BoxBytes(String, u32),
}

pub struct Lowered {
    pub condition: Bool,
    pub args: Vec<Operand>,
    pub effects: Vec<Effect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Launch,
    Body,
    /// When the whole launch has ended.
    End,
}

pub fn lower(expr: &Expr, names: Names, when: When) -> Result<Lowered> {
    let mut lowerer = Lowerer {
        names,
        when,
        args: Vec::new(),
        effects: Vec::new(),
        bound: Vec::new(),
        old_reads: None,
        nodes: 0,
    };
    let condition = lowerer.conjuncts(expr)?;
    Ok(Lowered { condition, args: lowerer.args, effects: lowerer.effects })
}

enum Term {
    Bool(Bool),
    Int(Int),
    Float(Float),
    Pointer(path::Pointer),
    Null,
}

/// Two numbers after C's usual conversions.
enum Pair {
    Ints(Int, Int),
    Floats(Float, Float),
}

struct Lowerer<'a> {
    names: Names<'a>,
    when: When,
    args: Vec<Operand>,
    effects: Vec<Effect>,
    /// The variables of the enclosing quantifiers, outermost first.
    bound: Vec<String>,
    /// Inside `old`, the number of things read as the kernel found them.
    old_reads: Option<usize>,
    nodes: usize,
}

impl Lowerer<'_> {
    /// The clause's top level, the only place where a standing assumption can be lifted.
    fn conjuncts(&mut self, expr: &Expr) -> Result<Bool> {
        match &expr.node {
            Node::Binary(Binary::And, a, b) => {
                Ok(fold::and(self.conjuncts(a)?, self.conjuncts(b)?))
            }
            _ if self.when == When::Launch && self.lift(expr)? => Ok(Bool::Const(true)),
            _ => self.truth(expr),
        }
    }

    fn arg(&mut self, operand: Operand, name: &str, at: usize) -> Result<Arg> {
        let data = operand.data(self.names.kernel);
        if self.when != When::Body && !data.def.is_leaf() {
            return fail(at, format!("`{name}` is not a parameter or constant"));
        }
        let is_same = |known: &Operand| {
            *known == operand || (data.def.is_leaf() && known.data(self.names.kernel) == data)
        };
        Ok(self.args.iter().position(is_same).unwrap_or_else(|| {
            self.args.push(operand);
            self.args.len() - 1
        }))
    }

    fn launch(&mut self, variable: LaunchVar, at: usize) -> Result<Int> {
        if self.when != When::Body
            && matches!(variable.quantity, Quantity::ThreadIdx | Quantity::BlockIdx)
        {
            return fail(at, "this clause describes the whole launch, so it cannot use an index");
        }
        self.effects.push(Effect::NamesAxis(variable));
        Ok(Int::Launch(variable))
    }

    fn spend(&mut self, at: usize) -> Result<()> {
        self.nodes += 1;
        if self.nodes > MAX_NODES { fail(at, "the clause is too large; split it") } else { Ok(()) }
    }

    fn term(&mut self, expr: &Expr) -> Result<Term> {
        let at = expr.at;
        self.spend(at)?;
        match &expr.node {
            Node::Int(value, _) => Ok(Term::Int(Int::Const(*value))),
            Node::Float(ty, bits) => Ok(Term::Float(fold::float(*ty, FloatNode::Const(*bits)))),
            Node::Bool(value) => Ok(Term::Bool(Bool::Const(*value))),
            Node::Null => Ok(Term::Null),
            Node::Name(_) | Node::Field(..) | Node::Index(..) => match Path::of(expr) {
                Some(path) => self.path(&path),
                None => self.reinterpreted(expr),
            },
            Node::Unary(op, operand) => self.unary(*op, operand),
            Node::Binary(op, a, b) => self.binary(*op, a, b, at),
            Node::If(parts) => self.conditional(parts, at),
            Node::Call { function, args, spelling } => self.call(function, args, spelling, at),
            Node::Cast(ty, operand) => self.cast(ty, operand, at),
            Node::SizeOf(operand) => self.size_of(operand, at),
            Node::Range(..) => fail(at, "a range belongs in a quantifier or in `distinct`"),
            Node::Quantified { quantifier, variable, range, body } => {
                self.quantified(*quantifier, variable, range, body)
            }
        }
    }

    fn truth(&mut self, expr: &Expr) -> Result<Bool> {
        let term = self.term(expr)?;
        self.truth_of(term, expr.at)
    }

    fn truth_of(&mut self, term: Term, at: usize) -> Result<Bool> {
        match term {
            Term::Bool(condition) => Ok(condition),
            term => self.compare(Relation::Ne, term, Term::Int(Int::Const(0)), at),
        }
    }

    fn int(&mut self, expr: &Expr) -> Result<Int> {
        int_of(self.term(expr)?, expr.at)
    }

    fn span(&mut self, range: &Expr) -> Result<Span> {
        match &range.node {
            Node::Range(start, end) => Ok(Span { start: self.int(start)?, end: self.int(end)? }),
            _ => fail(range.at, "expected a range such as `0..n`"),
        }
    }

    fn unary(&mut self, op: Unary, operand: &Expr) -> Result<Term> {
        if op == Unary::Not {
            return Ok(Term::Bool(fold::not(self.truth(operand)?)));
        }
        let value = match (op, self.term(operand)?) {
            (Unary::Plus, term @ Term::Float(_)) => return Ok(term),
            (Unary::Negate, Term::Float(value)) => {
                return Ok(Term::Float(fold::float_op(FloatOp::Neg, value.ty, vec![value])));
            }
            (Unary::Plus, term) => int_of(term, operand.at)?,
            (_, term) => {
                let from = Int::Const(if op == Unary::Negate { 0 } else { -1 });
                fold::int_op(IntOp::Sub, from, int_of(term, operand.at)?)
            }
        };
        // `~0u` and `-1u` are how C spells the largest unsigned number.
        Ok(Term::Int(match operand.node {
            Node::Int(_, Some(ty)) => fold::int_op(IntOp::And, value, Int::Const(ty.mask().into())),
            _ => value,
        }))
    }

    fn binary(&mut self, op: Binary, a: &Expr, b: &Expr, at: usize) -> Result<Term> {
        let connect = match op {
            Binary::And => fold::and,
            Binary::Or => fold::or,
            Binary::Implies => fold::implies,
            Binary::Compare(relation) => {
                let (a, b) = (self.term(a)?, self.term(b)?);
                return self.compare(relation, a, b, at).map(Term::Bool);
            }
            Binary::Arithmetic(op) => return arithmetic(op, self.term(a)?, self.term(b)?, at),
        };
        Ok(Term::Bool(connect(self.truth(a)?, self.truth(b)?)))
    }

    fn compare(&mut self, relation: Relation, a: Term, b: Term, at: usize) -> Result<Bool> {
        let is_null = match (a, b) {
            (Term::Pointer(pointer), Term::Null | Term::Int(Int::Const(0)))
            | (Term::Null | Term::Int(Int::Const(0)), Term::Pointer(pointer))
                if matches!(relation, Relation::Eq | Relation::Ne) =>
            {
                if pointer.via.is_some() {
                    return Ok(fold::compare(
                        relation,
                        self.bytes_behind(pointer, at)?,
                        Int::Const(0),
                    ));
                }
                let arg = self.pointer_arg(&pointer, at)?;
                self.effects.push(Effect::TestsForNull(arg));
                Bool::IsNull(arg)
            }
            (Term::Pointer(_), Term::Pointer(_)) => {
                let advice = "buffers are apart unless `may_alias(p, q)` says otherwise";
                return fail(at, format!("a pointer can only be compared with null; {advice}"));
            }
            (a, b) => {
                return Ok(match pair(a, b, at)? {
                    Pair::Ints(a, b) => fold::compare(relation, a, b),
                    Pair::Floats(a, b) => fold::float_compare(relation, a, b),
                });
            }
        };
        Ok(if relation == Relation::Eq { is_null } else { fold::not(is_null) })
    }

    fn conditional(&mut self, [condition, a, b]: &[Expr; 3], at: usize) -> Result<Term> {
        choose(self.truth(condition)?, self.term(a)?, self.term(b)?, at)
    }

    fn quantified(
        &mut self,
        quantifier: Quantifier,
        variable: &str,
        range: &Expr,
        body: &Expr,
    ) -> Result<Term> {
        let span = self.span(range)?;
        self.bound.push(variable.to_owned());
        let term = match quantifier {
            Quantifier::Forall => Term::Bool(Bool::Forall(span, self.truth(body)?.into())),
            Quantifier::Exists => Term::Bool(Bool::Exists(span, self.truth(body)?.into())),
            Quantifier::Sum => Term::Int(Int::Sum(span.into(), self.int(body)?.into())),
        };
        self.bound.pop();
        Ok(term)
    }

    fn size_of(&mut self, operand: &str, at: usize) -> Result<Term> {
        let compiled = || self.names.answers.shapes.get(operand).copied();
        match builtin_type(operand).map(Into::into).or_else(compiled) {
            Some(shape) if shape.bytes > 0 => Ok(Term::Int(Int::Const(shape.bytes.into()))),
            _ => fail(at, format!("the size of `{operand}` is not known here")),
        }
    }

    fn cast(&mut self, ty: &str, operand: &Expr, at: usize) -> Result<Term> {
        let term = self.term(operand)?;
        if ty.ends_with('*') && matches!(term, Term::Null | Term::Int(Int::Const(0))) {
            return Ok(Term::Null);
        }
        let compiled = || self.names.answers.shapes.get(ty).map(|shape| shape.form);
        let Some(Form::Number(to)) = builtin_type(ty).map(Form::Number).or_else(compiled) else {
            return fail(at, format!("a contract can only cast to a number, which `{ty}` is not"));
        };
        Ok(match term {
            term if to.ty == Type::Bool => Term::Bool(self.truth_of(term, at)?),
            term if to.ty.is_float() => Term::Float(float_of(term, to.ty, at)?),
            Term::Float(value) => match fold::truncate(&value, to) {
                Some(value) => Term::Int(Int::Const(value)),
                None => return fail(at, "a contract can cast only a constant float to an integer"),
            },
            term => Term::Int(match int_of(term, at)? {
                Int::Const(value) => Int::Const(to.ty.interpret(value as u64, to.sign)),
                value => value,
            }),
        })
    }
}

fn int_of(term: Term, at: usize) -> Result<Int> {
    match term {
        Term::Int(value) => Ok(value),
        Term::Bool(condition) => Ok(fold::int_if(condition, Int::Const(1), Int::Const(0))),
        Term::Float(_) => fail(at, "expected an integer, found a float"),
        Term::Pointer(pointer) => {
            let name = pointer.name;
            let advice =
                format!("write `len({name})` for its length, or `{name}[k]` for an element");
            fail(at, format!("`{name}` is not a number; {advice}"))
        }
        Term::Null => fail(at, "only a pointer can be compared with null"),
    }
}

fn float_of(term: Term, ty: Type, at: usize) -> Result<Float> {
    match term {
        Term::Float(value) => Ok(fold::convert(value, ty)),
        term => Ok(fold::from_int(int_of(term, at)?, ty)),
    }
}

/// The type in which C computes with these terms, if any is a float. Narrow floats widen.
fn common_float<'a>(terms: impl IntoIterator<Item = &'a Term>) -> Option<Type> {
    let types = terms.into_iter().filter_map(|term| match term {
        Term::Float(value) => Some(value.ty.max(Type::F32)),
        _ => None,
    });
    types.max()
}

fn pair(a: Term, b: Term, at: usize) -> Result<Pair> {
    Ok(match common_float([&a, &b]) {
        Some(ty) => Pair::Floats(float_of(a, ty, at)?, float_of(b, ty, at)?),
        None => Pair::Ints(int_of(a, at)?, int_of(b, at)?),
    })
}

fn arithmetic(op: IntOp, a: Term, b: Term, at: usize) -> Result<Term> {
    let (a, b) = match pair(a, b, at)? {
        Pair::Ints(a, b) => return Ok(Term::Int(fold::int_op(op, a, b))),
        Pair::Floats(a, b) => (a, b),
    };
    let op = match op {
        IntOp::Add => FloatOp::Add,
        IntOp::Sub => FloatOp::Sub,
        IntOp::Mul => FloatOp::Mul,
        IntOp::Div => FloatOp::Div,
        IntOp::Min => FloatOp::Min,
        IntOp::Max => FloatOp::Max,
        _ => return fail(at, "this operator takes integers, not floats"),
    };
    Ok(Term::Float(fold::float_op(op, a.ty, vec![a, b])))
}

fn choose(condition: Bool, a: Term, b: Term, at: usize) -> Result<Term> {
    Ok(match pair(a, b, at)? {
        Pair::Ints(a, b) => Term::Int(fold::int_if(condition, a, b)),
        Pair::Floats(a, b) => Term::Float(fold::float_if(condition, a, b)),
    })
}
