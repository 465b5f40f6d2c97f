//! Declarations of variables, and the headers of functions.

use super::token::{Token, Tokens};
use super::{Operand, Statement};
use crate::{Error, Position};

/// One declared name.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable<'a> {
    pub name: &'a str,
    /// `%r<8>` declares `%r0` to `%r7`.
    pub range: Option<u32>,
    /// The array's extents; `None` is `[]`.
    pub extents: Vec<Option<u64>>,
    pub initializer: Option<Operand<'a>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declaration<'a> {
    pub position: Position,
    pub is_extern: bool,
    pub is_managed: bool,
    /// `reg`, `shared`, `param` and so on.
    pub space: &'a str,
    pub align: Option<u64>,
    /// 1, or the length of a vector type.
    pub lanes: u32,
    /// `b32`, `pred`, `texref` and so on.
    pub ty: &'a str,
    /// The space that a parameter marked `.ptr` points to; "generic" if it names none.
    pub pointee: Option<&'a str>,
    pub variables: Vec<Variable<'a>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Header<'a> {
    pub is_kernel: bool,
    pub name: &'a str,
    /// Each of these declares one name.
    pub results: Vec<Declaration<'a>>,
    pub params: Vec<Declaration<'a>>,
    /// Such as `maxntid`, with their numbers.
    pub directives: Vec<(&'a str, Vec<u32>)>,
}

impl Header<'_> {
    /// The extents that a directive such as `reqntid` gives, with 1 for those left out.
    pub fn extents(&self, directive: &str) -> Option<[u32; 3]> {
        let (_, numbers) = self.directives.iter().find(|(name, _)| *name == directive)?;
        Some([0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(1)))
    }
}

impl<'a> Statement<'a> {
    pub fn declaration(&self) -> Result<Declaration<'a>, Error> {
        let mut tokens = self.tokens()?;
        let mut declaration = tokens.declaration(self.position)?;
        while tokens.eat(b',')? {
            declaration.variables.push(tokens.variable()?);
        }
        tokens.expect(b';')?;
        Ok(declaration)
    }

    pub fn header(&self) -> Result<Header<'a>, Error> {
        let mut tokens = self.tokens()?;
        let mut is_kernel = false;
        while let Some(word) = tokens.dotted()? {
            is_kernel |= word == "entry";
            if word == "attribute" {
                tokens.skip_attribute()?;
            }
        }
        let results = tokens.parameters(self.position)?;
        let name = tokens.name()?;
        let params = tokens.parameters(self.position)?;
        let mut directives: Vec<(&str, Vec<u32>)> = Vec::new();
        loop {
            match (tokens.next, directives.last_mut()) {
                (Token::End, _) => break,
                (Token::Number(_), Some((_, numbers))) => {
                    numbers.push(tokens.integer()?);
                    continue;
                }
                (Token::Dotted(word), _) => directives.push((word, Vec::new())),
                (Token::Symbol(b',' | b';') | Token::Text(_), _) => {}
                _ => return Err(tokens.expected("a directive or the function's body")),
            }
            tokens.take()?;
        }
        Ok(Header { is_kernel, name, results, params, directives })
    }
}

impl<'a> Tokens<'a> {
    fn parameters(&mut self, position: Position) -> Result<Vec<Declaration<'a>>, Error> {
        let mut parameters = Vec::new();
        if self.eat(b'(')? {
            while !self.eat(b')')? {
                if !parameters.is_empty() {
                    self.expect(b',')?;
                }
                parameters.push(self.declaration(position)?);
            }
        }
        Ok(parameters)
    }

    /// Gives whether it says `.managed`.
    fn skip_attribute(&mut self) -> Result<bool, Error> {
        self.expect(b'(')?;
        let (mut depth, mut is_managed) = (1usize, false);
        while depth > 0 {
            match self.take()? {
                Token::Symbol(b'(') => depth += 1,
                Token::Symbol(b')') => depth -= 1,
                Token::Dotted("managed") => is_managed = true,
                Token::End => return Err(self.expected("`)`")),
                _ => {}
            }
        }
        Ok(is_managed)
    }

    /// A declaration up to the end of its first variable.
    fn declaration(&mut self, position: Position) -> Result<Declaration<'a>, Error> {
        let (mut is_extern, mut is_managed, mut space, mut ty) = (false, false, None, None);
        let (mut align, mut lanes, mut pointee) = (None, 1, None);
        while let Some(word) = self.dotted()? {
            match word {
                "extern" => is_extern = true,
                "visible" | "weak" | "common" => {}
                "attribute" => is_managed |= self.skip_attribute()?,
                "ptr" => pointee = Some("generic"),
                "align" => {
                    let at = self.clone();
                    let bytes: u32 = self.integer()?;
                    if !bytes.is_power_of_two() {
                        return Err(at.expected("a power of two"));
                    }
                    // After `.ptr` it describes the memory pointed to.
                    align = align.or(pointee.is_none().then_some(bytes.into()));
                }
                "v2" => lanes = 2,
                "v4" => lanes = 4,
                _ if pointee.is_some() => pointee = Some(word),
                _ if space.is_none() => space = Some(word),
                _ => ty = Some(word),
            }
        }
        let (Some(space), Some(ty)) = (space, ty) else {
            return Err(self.expected("a state space and a type"));
        };
        let variables = vec![self.variable()?];
        Ok(Declaration {
            position,
            is_extern,
            is_managed,
            space,
            align,
            lanes,
            ty,
            pointee,
            variables,
        })
    }

    fn variable(&mut self) -> Result<Variable<'a>, Error> {
        let mut variable =
            Variable { name: self.name()?, range: None, extents: Vec::new(), initializer: None };
        if self.eat(b'<')? {
            variable.range = Some(self.integer()?);
            self.expect(b'>')?;
        }
        while self.eat(b'[')? {
            let mut extent = None;
            if self.next != Token::Symbol(b']') {
                let at = self.clone();
                extent = Some(self.operand(0)?.int().ok_or_else(|| at.expected("a size"))?);
            }
            self.expect(b']')?;
            variable.extents.push(extent);
        }
        if self.eat(b'=')? {
            variable.initializer = Some(self.initializer()?);
        }
        Ok(variable)
    }

    /// A sampler's `{ filter_mode = nearest }` says nothing that is checked, and reads as `{}`.
    fn initializer(&mut self) -> Result<Operand<'a>, Error> {
        let mut ahead = self.clone();
        let sets_field = ahead.eat(b'{')? && ahead.name().is_ok() && ahead.eat(b'=')?;
        if !sets_field {
            return self.operand(0);
        }
        while !matches!(self.take()?, Token::Symbol(b'}') | Token::End) {}
        Ok(Operand::Vector(Vec::new()))
    }
}
