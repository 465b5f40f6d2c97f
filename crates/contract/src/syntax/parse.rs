//! Precedence climbing over a clause's tokens.

use warpvet_ir::spec::{IntOp, Relation};

use super::{Binary, Expr, Node, Quantifier, Unary, builtin_type, literal};
use crate::error::{Problem, Result, fail};
use crate::lex::{self, Class, Token};
use crate::lower::Function;

const MAX_TOKENS: usize = 4096;
/// Bounds the recursion of the parser, and of everything that walks a clause later.
const MAX_DEPTH: usize = 200;

const IMPLIES: u8 = 1;
const CHOICE: u8 = 2;
const EQUALITY: u8 = 8;
const ORDER: u8 = 9;
const SHIFT: u8 = 10;
const PREFIX: u8 = 13;

fn binary_operator(text: &str) -> Option<(Binary, u8)> {
    use Binary::{Arithmetic, Compare};
    Some(match text {
        "==>" => (Binary::Implies, IMPLIES),
        "||" | "or" => (Binary::Or, 3),
        "&&" | "and" => (Binary::And, 4),
        "|" => (Arithmetic(IntOp::Or), 5),
        "^" => (Arithmetic(IntOp::Xor), 6),
        "&" => (Arithmetic(IntOp::And), 7),
        "==" => (Compare(Relation::Eq), EQUALITY),
        "!=" => (Compare(Relation::Ne), EQUALITY),
        "<" => (Compare(Relation::Lt), ORDER),
        "<=" => (Compare(Relation::Le), ORDER),
        ">" => (Compare(Relation::Gt), ORDER),
        ">=" => (Compare(Relation::Ge), ORDER),
        "<<" => (Arithmetic(IntOp::Shl), SHIFT),
        ">>" => (Arithmetic(IntOp::Shr), SHIFT),
        "+" => (Arithmetic(IntOp::Add), 11),
        "-" => (Arithmetic(IntOp::Sub), 11),
        "*" => (Arithmetic(IntOp::Mul), 12),
        "/" => (Arithmetic(IntOp::Div), 12),
        "%" => (Arithmetic(IntOp::Rem), 12),
        _ => return None,
    })
}

/// Parses a whole clause, which may end in a semicolon.
pub fn parse(text: &str) -> Result<Expr> {
    let tokens = lex::code(text);
    if tokens.len() > MAX_TOKENS {
        return fail(0, format!("the clause has more than {MAX_TOKENS} tokens; split it"));
    }
    let mut parser = Parser { text, tokens, next: 0, depth: 0 };
    let expr = parser.expression(0)?;
    parser.eat(";");
    if parser.next < parser.tokens.len() {
        return Err(parser.expected("an operator or the end of the clause"));
    }
    Ok(expr)
}

fn too_deep<T>(at: usize) -> Result<T> {
    fail(at, format!("the clause nests more than {MAX_DEPTH} operators; split it"))
}

fn build(at: usize, node: Node) -> Result<Expr> {
    let height = 1 + node.children().iter().map(|child| child.height).max().unwrap_or(0);
    if height > MAX_DEPTH { too_deep(at) } else { Ok(Expr { node, at, height }) }
}

fn dereference(at: usize, pointer: Expr) -> Result<Expr> {
    build(at, Node::Index(pointer.into(), build(at, Node::Int(0, None))?.into()))
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// The text of a token, which is empty past the end.
    fn text_of(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", Token::text)
    }

    fn class_of(&self, index: usize) -> Option<Class> {
        self.tokens.get(index).map(|token| token.class)
    }

    fn peek(&self) -> &'a str {
        self.text_of(self.next)
    }

    fn at(&self) -> usize {
        self.tokens.get(self.next).map_or(self.text.trim_end().len(), |token| token.start)
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.next += usize::from(found);
        found
    }

    fn expected(&self, what: &str) -> Problem {
        let message = match self.peek() {
            "" => format!("expected {what}, but the clause ends"),
            "=" => "`=` assigns; compare with `==`, and imply with `==>`".to_owned(),
            "++" | "--" => "a contract cannot change a variable".to_owned(),
            found => format!("expected {what}, found `{found}`"),
        };
        Problem::new(self.at(), message)
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn word(&mut self) -> Result<&'a str> {
        if self.class_of(self.next) != Some(Class::Word) {
            return Err(self.expected("a name"));
        }
        self.next += 1;
        Ok(self.text_of(self.next - 1))
    }

    /// The user's text for the tokens from `first` to here.
    fn source_since(&self, first: usize) -> &'a str {
        &self.text[self.tokens[first].start..self.tokens[self.next - 1].end()]
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Expr> {
        self.depth += 1;
        let expr = if self.depth > MAX_DEPTH { too_deep(self.at()) } else { parse(self) };
        self.depth -= 1;
        expr
    }

    /// An expression whose operators bind at least as tightly as `least`.
    fn expression(&mut self, least: u8) -> Result<Expr> {
        self.nested(|parser| {
            let first = parser.next;
            let operand = parser.operand()?;
            parser.operators(first, operand, least)
        })
    }

    fn operators(&mut self, first: usize, mut left: Expr, least: u8) -> Result<Expr> {
        loop {
            let at = self.at();
            if least <= CHOICE && self.eat("?") {
                let if_true = self.expression(0)?;
                self.expect(":")?;
                left = build(at, Node::If([left, if_true, self.expression(CHOICE)?].into()))?;
                continue;
            }
            let Some((op, level)) = binary_operator(self.peek()).filter(|op| op.1 >= least) else {
                return Ok(left);
            };
            self.next += 1;
            let middle = self.next;
            let right = self.expression(if op == Binary::Implies { level } else { level + 1 })?;
            if matches!(level, EQUALITY | ORDER)
                && binary_operator(self.peek()).is_some_and(|next| next.1 == level)
            {
                return self.chained_comparison(first, middle, level);
            }
            left = build(at, Node::Binary(op, left.into(), right.into()))?;
        }
    }

    fn chained_comparison(&mut self, first: usize, middle: usize, level: u8) -> Result<Expr> {
        let (at, left) = (self.at(), self.source_since(first));
        self.next += 1;
        self.expression(level + 1)?;
        let right = self.source_since(middle);
        fail(at, format!("comparisons do not chain; write `{left} && {right}`"))
    }

    fn operand(&mut self) -> Result<Expr> {
        let at = self.at();
        let unary = match self.peek() {
            "+" => Unary::Plus,
            "-" => Unary::Negate,
            "!" | "not" => Unary::Not,
            "~" => Unary::Complement,
            "*" => {
                self.next += 1;
                return dereference(at, self.expression(PREFIX)?);
            }
            "(" if let Some(close) = self.cast_end() => {
                let ty = lex::spell(&self.tokens[self.next + 1..close]);
                self.next = close + 1;
                return build(at, Node::Cast(ty, self.expression(PREFIX)?.into()));
            }
            _ if let Some(quantifier) = self.quantifier() => {
                self.next += 1;
                return self.quantified(at, quantifier);
            }
            _ => {
                let primary = self.primary()?;
                return self.postfix(primary);
            }
        };
        self.next += 1;
        build(at, Node::Unary(unary, self.expression(PREFIX)?.into()))
    }

    fn quantifier(&self) -> Option<Quantifier> {
        let quantifier = match self.peek() {
            "forall" => Quantifier::Forall,
            "exists" => Quantifier::Exists,
            "sum" => Quantifier::Sum,
            _ => return None,
        };
        self.starts_name(self.next + 1).then_some(quantifier)
    }

    fn quantified(&mut self, at: usize, quantifier: Quantifier) -> Result<Expr> {
        let variable = self.word()?.to_owned();
        self.expect("in")?;
        let range = self.argument()?;
        if !matches!(range.node, Node::Range(..)) {
            return Err(self.expected("`..`"));
        }
        let body = if self.eat(",") {
            self.nested(|parser| parser.quantified(at, quantifier))?
        } else {
            self.expect(":")?;
            self.expression(if quantifier == Quantifier::Sum { SHIFT } else { 0 })?
        };
        build(at, Node::Quantified { quantifier, variable, range: range.into(), body: body.into() })
    }

    /// An expression or a range.
    fn argument(&mut self) -> Result<Expr> {
        let (at, start) = (self.at(), self.expression(0)?);
        if !self.eat("..") {
            return Ok(start);
        }
        build(at, Node::Range(start.into(), self.expression(0)?.into()))
    }

    fn postfix(&mut self, mut base: Expr) -> Result<Expr> {
        loop {
            let at = self.at();
            let node = if self.eat("[") {
                let index = self.expression(0)?;
                self.expect("]")?;
                Node::Index(base.into(), index.into())
            } else if self.eat(".") {
                Node::Field(base.into(), self.word()?.to_owned())
            } else if self.eat("->") {
                Node::Field(dereference(at, base)?.into(), self.word()?.to_owned())
            } else if self.peek() == "("
                && let Node::Field(object, name) = base.node
            {
                self.method(*object, name)?
            } else {
                return Ok(base);
            };
            base = build(at, node)?;
        }
    }

    /// The methods of SYCL's accessors and items. An accessor's extents are parameters.
    fn method(&mut self, object: Expr, name: String) -> Result<Node> {
        let at = self.at();
        let is_bare = self.text_of(self.next + 1) == ")";
        let call = |function: &str, arg| Node::Call {
            function: function.to_owned(),
            args: vec![arg],
            spelling: name.clone(),
        };
        if Function::named(&name).is_some_and(Function::reads_launch) {
            return Ok(call(&name, self.parenthesized()?));
        }
        let node = match name.as_str() {
            "size" if is_bare && matches!(object.node, Node::Name(_) | Node::Field(..)) => {
                call("len", object)
            }
            "get_range" | "get_offset" if is_bare => Node::Field(object.into(), name + "()"),
            _ => return fail(at, "a contract cannot call a method; name the fields instead"),
        };
        self.next += 2;
        Ok(node)
    }

    fn primary(&mut self) -> Result<Expr> {
        let (at, text) = (self.at(), self.peek());
        let literal = match (self.class_of(self.next), text) {
            (Some(Class::Number), _) => literal::number(text),
            (Some(Class::Character), _) => literal::character(text),
            (_, "true" | "false") => Some(Node::Bool(text == "true")),
            (_, "nullptr" | "NULL" | "__null") => Some(Node::Null),
            (_, "(") => return self.parenthesized(),
            (_, "sizeof") => return self.size_of(),
            (_, "static_cast") => return self.static_cast(),
            (Some(Class::Word), _) | (_, "::") => return self.name_or_call(),
            _ => return Err(self.expected("an expression")),
        };
        self.next += 1;
        let invalid = || Problem::new(at, format!("`{text}` is malformed or out of range"));
        build(at, literal.ok_or_else(invalid)?)
    }

    fn parenthesized(&mut self) -> Result<Expr> {
        self.expect("(")?;
        let inner = self.expression(0)?;
        self.expect(")")?;
        Ok(inner)
    }

    fn size_of(&mut self) -> Result<Expr> {
        let (at, first) = (self.at(), self.next + 1);
        self.next = first;
        if !self.eat("(") {
            self.expression(PREFIX)?;
            return build(at, Node::SizeOf(lex::spell(&self.tokens[first..self.next])));
        }
        let mut depth = 1;
        while depth > 0 {
            match self.peek() {
                "(" => depth += 1,
                ")" => depth -= 1,
                "" | ";" | "{" | "}" | "#" => return Err(self.expected("`)`")),
                _ if matches!(self.class_of(self.next), Some(Class::String | Class::Character)) => {
                    return Err(self.expected("a type or a variable"));
                }
                _ => {}
            }
            self.next += 1;
        }
        build(at, Node::SizeOf(lex::spell(&self.tokens[first + 1..self.next - 1])))
    }

    fn static_cast(&mut self) -> Result<Expr> {
        let (at, open) = (self.at(), self.next + 1);
        self.next = open;
        self.next = self.template_end(open).ok_or_else(|| self.expected("`<`, a type and `>`"))?;
        let brackets = lex::spell(&self.tokens[open..self.next]);
        let ty = brackets[1..brackets.len() - 1].trim().to_owned();
        build(at, Node::Cast(ty, self.parenthesized()?.into()))
    }

    fn name_or_call(&mut self) -> Result<Expr> {
        let (at, first) = (self.at(), self.next);
        self.next = self.name_end(first).ok_or_else(|| self.expected("a name"))?;
        let name = lex::spell(&self.tokens[first..self.next]);
        if builtin_type(&name).is_some() && self.peek() == "(" {
            return build(at, Node::Cast(name, self.parenthesized()?.into()));
        }
        if !self.eat("(") {
            return build(at, Node::Name(name));
        }
        let mut args = Vec::new();
        while !self.eat(")") {
            if !args.is_empty() && !self.eat(",") {
                return Err(self.expected("`,` or `)`"));
            }
            args.push(self.argument()?);
        }
        let spelling = lex::spell(&self.tokens[first..self.next]);
        build(at, Node::Call { function: name, args, spelling })
    }

    fn starts_name(&self, index: usize) -> bool {
        self.class_of(index) == Some(Class::Word) && binary_operator(self.text_of(index)).is_none()
    }

    /// Whether a token can start an operand, and cannot follow one.
    fn only_starts_operand(&self, index: usize) -> bool {
        self.starts_name(index)
            || matches!(self.class_of(index), Some(Class::Number | Class::Character))
            || matches!(self.text_of(index), "(" | "!" | "~")
    }

    /// The token after the qualified name that starts at `index`. With no symbol table, `<` opens
    /// template arguments only where a comparison would be malformed.
    fn name_end(&self, mut index: usize) -> Option<usize> {
        index += usize::from(self.text_of(index) == "::");
        loop {
            if !self.starts_name(index) {
                return None;
            }
            index += 1;
            if let Some(end) = self.template_end(index) {
                let is_call = (self.text_of(end), self.text_of(end + 1)) == ("(", ")");
                let compares =
                    self.only_starts_operand(end) || matches!(self.text_of(end), "-" | "*");
                if is_call || !compares {
                    index = end;
                }
            }
            if self.text_of(index) != "::" {
                return Some(index);
            }
            index += 1;
        }
    }

    /// The token after the template arguments that could open at `open`.
    fn template_end(&self, open: usize) -> Option<usize> {
        if self.text_of(open) != "<" {
            return None;
        }
        let (mut angles, mut parens) = (0u32, 0u32);
        for (index, token) in self.tokens.iter().enumerate().skip(open) {
            match token.text() {
                "(" => parens += 1,
                ")" => parens = parens.checked_sub(1)?,
                "<" if parens == 0 => angles += 1,
                ">" if parens == 0 => angles = angles.checked_sub(1)?,
                ">>" if parens == 0 => angles = angles.checked_sub(2)?,
                "::" | "," | "+" | "-" | "*" | "/" | "%" => {}
                _ if matches!(token.class, Class::Word | Class::Number) => {}
                _ => return None,
            }
            if angles == 0 {
                return Some(index + 1);
            }
        }
        None
    }

    /// The `)` of the cast that opens here, if one does.
    fn cast_end(&self) -> Option<usize> {
        let first = self.next + 1;
        let mut close = self.name_end(first)?;
        while let Some(end) = self.name_end(close) {
            close = end;
        }
        let is_pointer = self.text_of(close) == "*";
        close += usize::from(is_pointer);
        let is_type =
            || is_pointer || builtin_type(&lex::spell(&self.tokens[first..close])).is_some();
        (self.text_of(close) == ")" && (self.only_starts_operand(close + 1) || is_type()))
            .then_some(close)
    }
}
