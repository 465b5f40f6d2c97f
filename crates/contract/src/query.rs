//! The questions about a clause's names that only the compiler can answer.

use warpvet_ir::{LaunchVar, Quantity, Scalar, Sign, Type};

use crate::lower::Function;
use crate::syntax::{Expr, Node, Path, Step, builtin_type};

/// Each holds C text, to be read in the clause's scope.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    /// The value of a number or pointer, or the address of an array.
    Value(String),
    /// The [`Shape`] of a type or an expression.
    Shape(String),
    /// Where a field lies in the struct that `base` is.
    Offset { base: String, field: String },
}

/// What a contract needs to know of a C type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub form: Form,
    /// 0 if the type is incomplete.
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Number(Scalar),
    Pointer,
    Array,
    /// One of OpenCL's, whose lanes are not fields.
    Vector,
    Other,
}

impl From<Scalar> for Shape {
    fn from(scalar: Scalar) -> Self {
        Shape { form: Form::Number(scalar), bytes: scalar.ty.bytes() }
    }
}

impl Shape {
    pub const POINTER: Shape = Shape { form: Form::Pointer, bytes: 8 };

    /// Reads the number that the prelude's `__WARPVET_SHAPE` gives.
    pub fn unpack(packed: u64) -> Self {
        let bytes = packed >> 8;
        let int = || Type::int(u32::try_from(bytes * 8).ok()?);
        let number =
            |ty: Option<Type>, sign| ty.map_or(Form::Other, |ty| Form::Number(Scalar { ty, sign }));
        let form = match (packed as u8, bytes) {
            (b'b', _) => number(Some(Type::Bool), Sign::Unsigned),
            (b'i', _) => number(int(), Sign::Signed),
            (b'u', _) => number(int(), Sign::Unsigned),
            (b'B', _) => number(Some(Type::BF16), Sign::Unsigned),
            (b'f', 2) => number(Some(Type::F16), Sign::Unsigned),
            (b'f', 4) => number(Some(Type::F32), Sign::Unsigned),
            (b'f', 8) => number(Some(Type::F64), Sign::Unsigned),
            (b'p', _) => Form::Pointer,
            (b'a', _) => Form::Array,
            (b'v', _) => Form::Vector,
            _ => Form::Other,
        };
        Shape { form, bytes }
    }
}

/// Everything that lowering `expr` can ask, each with the offset of its first use.
pub fn queries(expr: &Expr) -> Vec<(Query, usize)> {
    let mut asker = Asker::default();
    asker.visit(expr);
    asker.queries
}

#[derive(Default)]
struct Asker<'a> {
    queries: Vec<(Query, usize)>,
    bound: Vec<&'a str>,
}

impl<'a> Asker<'a> {
    fn ask(&mut self, query: Query, at: usize) {
        if !self.queries.iter().any(|(known, _)| *known == query) {
            self.queries.push((query, at));
        }
    }

    fn ask_value(&mut self, spelling: &str, at: usize) {
        self.ask(Query::Value(spelling.to_owned()), at);
        self.ask(Query::Shape(spelling.to_owned()), at);
    }

    fn visit(&mut self, expr: &'a Expr) {
        match &expr.node {
            _ if let Some(path) = Path::of(expr) => return self.path(&path, false),
            Node::Quantified { variable, range, body, .. } => {
                self.visit(range);
                self.bound.push(variable);
                self.visit(body);
                self.bound.pop();
                return;
            }
            Node::Call { function, args, spelling } => match Function::named(function) {
                Some(Function::Len | Function::Distinct) => {
                    args.first().and_then(Path::of).inspect(|path| self.path(path, true));
                }
                Some(Function::BoxBytes) => return,
                Some(_) => {}
                None => self.ask_value(spelling, expr.at),
            },
            Node::Cast(ty, _) if crate::syntax::pointee(ty).is_some() => {}
            Node::Cast(ty, _) | Node::SizeOf(ty) if builtin_type(ty).is_none() => {
                self.ask(Query::Shape(ty.clone()), expr.at);
            }
            _ => {}
        }
        expr.node.children().into_iter().for_each(|child| self.visit(child));
    }

    fn path(&mut self, path: &Path<'a>, with_element: bool) {
        let (mut spelling, rest) = path.split();
        if self.bound.contains(&path.root)
            || launch_variable(path).is_some()
            || spelling == WARP_SIZE
        {
            return;
        }
        self.ask_value(&spelling, path.at);
        for step in rest {
            let base = std::mem::take(&mut spelling);
            spelling = step.after(&base);
            self.ask(Query::Shape(spelling.clone()), path.at);
            match *step {
                Step::Field(field) if field.ends_with(')') => {}
                Step::Field(field) => {
                    self.ask(Query::Offset { base, field: field.to_owned() }, path.at)
                }
                Step::Index(index) if !with_element => self.visit(index),
                Step::Index(_) => {}
            }
        }
        if with_element {
            self.ask(Query::Shape(format!("{spelling}[0]")), path.at);
        }
    }
}

/// CUDA's name for it, which contracts know in every language.
pub const WARP_SIZE: &str = "warpSize";

/// The launch variable that a path such as `blockDim.x` names.
pub fn launch_variable(path: &Path) -> Option<LaunchVar> {
    let quantity: Quantity = path.root.parse().ok()?;
    let axis = match path.steps[..] {
        [Step::Field("x")] => 0,
        [Step::Field("y")] => 1,
        [Step::Field("z")] => 2,
        _ => return None,
    };
    Some(LaunchVar { quantity, axis })
}
