//! A clause's expression, before its names are resolved.

mod literal;
mod parse;
mod type_name;

use warpvet_ir::Type;
use warpvet_ir::spec::{IntOp, Relation};

pub use parse::parse;
pub use type_name::{builtin_type, pointee};

#[derive(Debug)]
pub struct Expr {
    pub node: Node,
    /// The offset in the clause's text at which errors about it point.
    pub at: usize,
    height: usize,
}

/// `*p` is `p[0]`, and `p->x` is `p[0].x`.
#[derive(Debug)]
pub enum Node {
    /// With the width of its C type, if that is unsigned.
    Int(i128, Option<Type>),
    /// A bit pattern.
    Float(Type, u64),
    Bool(bool),
    Null,
    /// With its qualifiers and template arguments.
    Name(String),
    Field(Box<Expr>, String),
    Index(Box<Expr>, Box<Expr>),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<Expr>, Box<Expr>),
    If(Box<[Expr; 3]>),
    Call {
        function: String,
        args: Vec<Expr>,
        /// The whole call, for the compiler.
        spelling: String,
    },
    /// To the type that is spelt so.
    Cast(String, Box<Expr>),
    /// Of the type or expression that is spelt so.
    SizeOf(String),
    /// `start..end`, as an argument or under a quantifier.
    Range(Box<Expr>, Box<Expr>),
    Quantified {
        quantifier: Quantifier,
        variable: String,
        range: Box<Expr>,
        body: Box<Expr>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Plus,
    Negate,
    Not,
    Complement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Implies,
    Or,
    And,
    Compare(Relation),
    Arithmetic(IntOp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    Forall,
    Exists,
    Sum,
}

impl Node {
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Node::Int(..)
            | Node::Float(..)
            | Node::Bool(_)
            | Node::Null
            | Node::Name(_)
            | Node::SizeOf(_) => Vec::new(),
            Node::Field(a, _) | Node::Unary(_, a) | Node::Cast(_, a) => vec![a],
            Node::Index(a, b)
            | Node::Binary(_, a, b)
            | Node::Range(a, b)
            | Node::Quantified { range: a, body: b, .. } => vec![a, b],
            Node::If(parts) => parts.iter().collect(),
            Node::Call { args, .. } => args.iter().collect(),
        }
    }
}

/// A name with the fields and subscripts that follow it.
pub struct Path<'a> {
    pub root: &'a str,
    pub steps: Vec<Step<'a>>,
    pub at: usize,
}

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Field(&'a str),
    Index(&'a Expr),
}

impl Step<'_> {
    /// `base` with this step, for asking about its type: every subscript is 0.
    pub fn after(self, base: &str) -> String {
        match self {
            Step::Field(field) => format!("{base}.{field}"),
            Step::Index(_) => format!("{base}[0]"),
        }
    }
}

impl<'a> Path<'a> {
    pub fn of(mut expr: &'a Expr) -> Option<Self> {
        let mut steps = Vec::new();
        loop {
            let (base, step) = match &expr.node {
                Node::Name(root) => {
                    steps.reverse();
                    return Some(Path { root, steps, at: expr.at });
                }
                Node::Field(base, field) => (base, Step::Field(field)),
                Node::Index(base, index) => (base, Step::Index(index)),
                _ => return None,
            };
            steps.push(step);
            expr = base;
        }
    }

    /// The spelling of the part before the first subscript, and the steps from there on.
    pub fn split(&self) -> (String, &[Step<'a>]) {
        let fields = self.steps.iter().take_while(|step| matches!(step, Step::Field(_))).count();
        let (head, rest) = self.steps.split_at(fields);
        (head.iter().fold(self.root.to_owned(), |base, step| step.after(&base)), rest)
    }

    /// The spelling of the whole path, with every subscript 0.
    pub fn spelling(&self) -> String {
        self.steps.iter().fold(self.root.to_owned(), |base, step| step.after(&base))
    }
}
