//! Instructions, their operands, and constant expressions.

use smallvec::SmallVec;

use super::token::{Token, Tokens};
use super::{MAX_NESTING, Statement};
use crate::Error;

#[derive(Clone, Debug, PartialEq)]
pub enum Operand<'a> {
    /// A register, variable, label or function, or the sink `_`.
    Name(&'a str),
    /// `%tid.x`, `a.b0`.
    Part(&'a str, &'a str),
    Int {
        bits: u64,
        unsigned: bool,
    },
    /// The bits of `0f3F800000`.
    Single(u32),
    Double(f64),
    /// `!p`
    Not(Box<Operand<'a>>),
    /// `-a`
    Negated(Box<Operand<'a>>),
    /// `a+4`
    Displaced(Box<Operand<'a>>, i64),
    /// `d|p`
    Pair(Box<[Operand<'a>; 2]>),
    /// `array[3]`
    Element(&'a str, Box<Operand<'a>>),
    /// `generic(x)` or `0xFF(x)` in an initialiser.
    Applied(Box<Operand<'a>>, Vec<Operand<'a>>),
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
    /// `(a, b)`
    List(Vec<Operand<'a>>),
    /// `[a+4]`, `[texture, {x, y}]`
    Address(Vec<Operand<'a>>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instruction<'a> {
    /// `@p` or `@!p`.
    pub guard: Option<Operand<'a>>,
    pub opcode: &'a str,
    /// Without their dots.
    pub modifiers: SmallVec<[&'a str; 8]>,
    pub operands: Vec<Operand<'a>>,
}

impl<'a> Statement<'a> {
    pub fn instruction(&self) -> Result<Instruction<'a>, Error> {
        let mut tokens = self.tokens()?;
        let mut guard = None;
        if tokens.eat(b'@')? {
            let negated = tokens.eat(b'!')?;
            let name = Operand::Name(tokens.name()?);
            guard = Some(if negated { Operand::Not(Box::new(name)) } else { name });
        }
        let opcode = tokens.name()?;
        let mut modifiers = SmallVec::new();
        while let Some(modifier) = tokens.dotted()? {
            modifiers.push(modifier);
        }
        Ok(Instruction { guard, opcode, modifiers, operands: tokens.list(b';', 0)? })
    }

    /// The operands of a directive that ends with `;`, such as `.branchtargets`.
    pub fn arguments(&self) -> Result<Vec<Operand<'a>>, Error> {
        let mut tokens = self.tokens()?;
        tokens.take()?;
        tokens.list(b';', 0)
    }
}

impl Operand<'_> {
    pub fn int(&self) -> Option<u64> {
        match *self {
            Operand::Int { bits, .. } => Some(bits),
            _ => None,
        }
    }

    /// Every name in the operand, with its selector.
    pub fn names(&self) -> Vec<&Self> {
        let items = match self {
            Operand::Name(_) | Operand::Part(..) => return vec![self],
            Operand::Vector(items) | Operand::List(items) | Operand::Address(items) => items,
            Operand::Pair(items) => &items[..],
            _ => &[],
        };
        items.iter().flat_map(Operand::names).collect()
    }

    /// The items of a vector or list, or else the operand alone.
    pub fn items(&self) -> &[Self] {
        match self {
            Operand::Vector(items) | Operand::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }
}

fn signed(bits: u64) -> Operand<'static> {
    Operand::Int { bits, unsigned: false }
}

/// C's binary operators with their precedence, longer spellings first.
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1),
    ("&&", 2),
    ("==", 6),
    ("!=", 6),
    ("<=", 7),
    (">=", 7),
    ("<<", 8),
    (">>", 8),
    ("|", 3),
    ("^", 4),
    ("&", 5),
    ("<", 7),
    (">", 7),
    ("+", 9),
    ("-", 9),
    ("*", 10),
    ("/", 10),
    ("%", 10),
];

impl<'a> Tokens<'a> {
    /// Operands between commas, up to and including `close`.
    fn list(&mut self, close: u8, depth: usize) -> Result<Vec<Operand<'a>>, Error> {
        let mut operands = Vec::new();
        while !self.eat(close)? {
            if !operands.is_empty() && !self.eat(b',')? {
                return Err(self.expected(&format!("`,` or `{}`", close as char)));
            }
            operands.push(self.operand(depth)?);
        }
        Ok(operands)
    }

    pub(super) fn operand(&mut self, depth: usize) -> Result<Operand<'a>, Error> {
        let operand = self.binary(0, depth)?;
        let (Some(condition), Token::Symbol(b'?')) = (operand.int(), self.next) else {
            return Ok(operand);
        };
        self.take()?;
        let if_true = self.operand(depth + 1)?;
        self.expect(b':')?;
        let if_false = self.operand(depth + 1)?;
        Ok(if condition != 0 { if_true } else { if_false })
    }

    /// An integer literal.
    pub(super) fn integer<T: TryFrom<u64>>(&mut self) -> Result<T, Error> {
        let Token::Number(text) = self.next else { return Err(self.expected("a number")) };
        let value = number(text).and_then(|number| T::try_from(number.int()?).ok());
        let value = value.ok_or_else(|| self.expected("a whole number in range"))?;
        self.take()?;
        Ok(value)
    }

    fn binary(&mut self, above: u8, depth: usize) -> Result<Operand<'a>, Error> {
        let mut left = self.unary(depth)?;
        while !matches!(self.next, Token::Symbol(b',' | b';') | Token::Name(_))
            && let Some(&(operator, precedence)) =
                OPERATORS.iter().find(|(text, _)| self.rest().starts_with(text.as_bytes()))
            && precedence > above
        {
            let at = self.clone();
            for _ in 0..operator.len() {
                self.take()?;
            }
            let right = self.binary(precedence, depth + 1)?;
            left = combine(operator, left, right)
                .ok_or_else(|| at.error(format!("`{operator}` cannot take these operands")))?;
        }
        Ok(left)
    }

    fn unary(&mut self, depth: usize) -> Result<Operand<'a>, Error> {
        if depth > MAX_NESTING {
            return Err(self.error(format!("an operand is nested more than {MAX_NESTING} deep")));
        }
        let Token::Symbol(operator @ (b'+' | b'-' | b'!' | b'~')) = self.next else {
            return self.primary(depth + 1);
        };
        self.take()?;
        Ok(match (operator, self.unary(depth + 1)?) {
            (b'+', operand) => operand,
            (b'-', Operand::Int { bits, unsigned }) => {
                Operand::Int { bits: bits.wrapping_neg(), unsigned }
            }
            (b'-', Operand::Single(bits)) => Operand::Single(bits ^ (1 << 31)),
            (b'-', Operand::Double(value)) => Operand::Double(-value),
            (b'-', operand) => Operand::Negated(Box::new(operand)),
            (b'!', Operand::Int { bits, .. }) => signed((bits == 0).into()),
            (b'!', operand) => Operand::Not(Box::new(operand)),
            (_, Operand::Int { bits, .. }) => Operand::Int { bits: !bits, unsigned: true },
            _ => return Err(self.error("`~` takes a whole number")),
        })
    }

    fn primary(&mut self, depth: usize) -> Result<Operand<'a>, Error> {
        let before = self.clone();
        let operand = match self.take()? {
            Token::Symbol(b'{') => return Ok(Operand::Vector(self.list(b'}', depth)?)),
            Token::Symbol(b'[') => return Ok(Operand::Address(self.list(b']', depth)?)),
            Token::Symbol(b'(') => return self.parenthesized(depth),
            Token::Number(text) => number(text).ok_or_else(|| before.expected("a number"))?,
            Token::Dotted(fraction) if fraction.starts_with(|c: char| c.is_ascii_digit()) => {
                number(&format!("0.{fraction}")).ok_or_else(|| before.expected("a number"))?
            }
            Token::Name("WARP_SZ") => signed(warpvet_ir::WARP_SIZE.into()),
            Token::Name(name) if self.eat(b'[')? => {
                let index = self.operand(depth)?;
                self.expect(b']')?;
                Operand::Element(name, Box::new(index))
            }
            Token::Name(name) => match self.dotted()? {
                Some(part) => Operand::Part(name, part),
                None => Operand::Name(name),
            },
            _ => return Err(before.expected("an operand")),
        };
        if self.eat(b'(')? {
            return Ok(Operand::Applied(Box::new(operand), self.list(b')', depth)?));
        }
        Ok(operand)
    }

    /// After `(`: a cast, a constant in brackets, or the arguments of a call.
    fn parenthesized(&mut self, depth: usize) -> Result<Operand<'a>, Error> {
        if let Token::Dotted(cast @ ("s64" | "u64")) = self.next {
            self.take()?;
            self.expect(b')')?;
            let bits = self.unary(depth)?.int();
            let bits = bits.ok_or_else(|| self.error("a cast takes a whole number"))?;
            return Ok(Operand::Int { bits, unsigned: cast == "u64" });
        }
        let items = self.list(b')', depth)?;
        Ok(match &items[..] {
            [constant @ (Operand::Int { .. } | Operand::Double(_))] => constant.clone(),
            _ => Operand::List(items),
        })
    }
}

fn number(text: &str) -> Option<Operand<'static>> {
    let digits = text.strip_suffix('U').unwrap_or(text);
    let bits = match digits.as_bytes() {
        [b'0', b'f' | b'F', ..] => {
            return u32::from_str_radix(&digits[2..], 16).ok().map(Operand::Single);
        }
        [b'0', b'd' | b'D', ..] => {
            let bits = u64::from_str_radix(&digits[2..], 16).ok()?;
            return Some(Operand::Double(f64::from_bits(bits)));
        }
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16),
        [b'0', b'b' | b'B', ..] => u64::from_str_radix(&digits[2..], 2),
        _ if digits.contains(['.', 'e', 'E']) => return digits.parse().ok().map(Operand::Double),
        [b'0', ..] => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    let bits = bits.ok()?;
    Some(Operand::Int { bits, unsigned: digits.len() < text.len() || bits >> 63 == 1 })
}

fn combine<'a>(operator: &str, left: Operand<'a>, right: Operand<'a>) -> Option<Operand<'a>> {
    use Operand::{Applied, Displaced, Double, Int, Name, Pair, Part, Vector};
    match (operator, left, right) {
        (_, Int { bits: a, unsigned: left }, Int { bits: b, unsigned: right }) => {
            let is_shift = matches!(operator, "<<" | ">>");
            fold(operator, a, b, left || (right && !is_shift))
        }
        ("+", Double(a), Double(b)) => Some(Double(a + b)),
        ("-", Double(a), Double(b)) => Some(Double(a - b)),
        ("*", Double(a), Double(b)) => Some(Double(a * b)),
        ("/", Double(a), Double(b)) => Some(Double(a / b)),
        ("|", left @ (Name(_) | Vector(_)), right @ Name(_)) => Some(Pair(Box::new([left, right]))),
        ("+" | "-", base, Int { bits, .. }) => {
            let step = if operator == "-" { bits.wrapping_neg() } else { bits } as i64;
            match base {
                Displaced(base, offset) => Some(Displaced(base, offset.wrapping_add(step))),
                Name(_) | Part(..) | Applied(..) => Some(Displaced(Box::new(base), step)),
                _ => None,
            }
        }
        _ => None,
    }
}

fn fold(operator: &str, a: u64, b: u64, unsigned: bool) -> Option<Operand<'static>> {
    let value = |bits: u64| if unsigned { i128::from(bits) } else { i128::from(bits as i64) };
    let truth = |holds: bool| Some(signed(holds.into()));
    let bits = match operator {
        "||" => return truth(a != 0 || b != 0),
        "&&" => return truth(a != 0 && b != 0),
        "==" => return truth(a == b),
        "!=" => return truth(a != b),
        "<=" => return truth(value(a) <= value(b)),
        ">=" => return truth(value(a) >= value(b)),
        "<" => return truth(value(a) < value(b)),
        ">" => return truth(value(a) > value(b)),
        "%" => return a.checked_rem(b).map(signed),
        "<<" => (value(a) << b.min(64)) as u64,
        ">>" => (value(a) >> b.min(64)) as u64,
        "|" => a | b,
        "^" => a ^ b,
        "&" => a & b,
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        _ => value(a).checked_div(value(b))? as u64,
    };
    Some(Operand::Int { bits, unsigned })
}
