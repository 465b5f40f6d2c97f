//! The lossless parser.
//!
//! [`Module::parse`] only cuts the text into statements and pairs up their braces, so it needs
//! to know no instruction and is quick on large modules. A statement's parts are parsed when
//! someone asks for them. The text is bytes, since comments come in any encoding.

mod debug;
mod declaration;
mod operand;
mod split;
mod token;

use std::ops::Range;

pub use debug::{LineInfo, SourcePlace};
pub use declaration::{Declaration, Header, Variable};
pub use operand::{Instruction, Operand};
use token::Tokens;

use crate::{Error, Position};

/// The most bytes of PTX that are read.
pub const MAX_BYTES: usize = 1 << 30;
/// The deepest nesting of blocks, and of brackets in an operand.
pub const MAX_NESTING: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatementKind {
    Instruction,
    /// `name:`
    Label,
    /// Declares variables or registers.
    Declaration,
    /// The header of a kernel or function. If it has a body, that block comes next.
    Header,
    Open,
    Close,
    /// Any other directive, known or not. A whole `.section` is one.
    Directive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statement<'a> {
    pub kind: StatementKind,
    /// The space and comments since the previous statement.
    pub leading: &'a [u8],
    pub text: &'a [u8],
    pub position: Position,
}

/// A kernel or function, as indexes of [`Module::statements`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    pub header: usize,
    /// From its opening brace to its closing one. Empty for a prototype.
    pub body: Range<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module<'a> {
    pub statements: Vec<Statement<'a>>,
    pub functions: Vec<Function>,
    /// The statements that stand outside every function.
    pub globals: Vec<usize>,
    /// The space and comments after the last statement.
    pub trailing: &'a [u8],
}

impl<'a> Module<'a> {
    pub fn parse(text: &'a [u8]) -> Result<Self, Error> {
        let (statements, trailing) = split::split(text)?;
        let mut module = Module { statements, trailing, ..Module::default() };
        let mut open: Vec<usize> = Vec::new();
        for (index, statement) in module.statements.iter().enumerate() {
            let refuse = |message: &str| Err(statement.position.error(message));
            match statement.kind {
                StatementKind::Open if open.len() == MAX_NESTING => {
                    return refuse(&format!("blocks are nested more than {MAX_NESTING} deep"));
                }
                StatementKind::Open => {
                    let follows_header =
                        module.functions.last().is_some_and(|last| last.header + 1 == index);
                    if open.is_empty() && !follows_header {
                        return refuse("this block belongs to no function");
                    }
                    open.push(index);
                }
                StatementKind::Close => match (open.pop(), module.functions.last_mut()) {
                    (Some(start), Some(function)) => function.body = start..index + 1,
                    _ => return refuse("this `}` closes nothing"),
                },
                _ if !open.is_empty() => {}
                StatementKind::Header => {
                    module.functions.push(Function { header: index, body: 0..0 });
                }
                StatementKind::Instruction => return refuse("expected a PTX directive"),
                _ => module.globals.push(index),
            }
        }
        match open.last() {
            Some(&index) => {
                Err(module.statements[index].position.error("this `{` is never closed"))
            }
            None => Ok(module),
        }
    }

    /// The text that was parsed, byte for byte.
    pub fn print(&self) -> Vec<u8> {
        let mut text = Vec::new();
        for statement in &self.statements {
            text.extend_from_slice(statement.leading);
            text.extend_from_slice(statement.text);
        }
        text.extend_from_slice(self.trailing);
        text
    }
}

/// The statements of a piece of a function's body, whose braces need not pair up.
pub fn parse_fragment(text: &[u8]) -> Result<Vec<Statement<'_>>, Error> {
    Ok(split::split(text)?.0)
}

/// The labels outside any block, and then those of each block in the order of its `{`.
pub fn labels_by_block<'s, 'a>(statements: &'s [Statement<'a>]) -> Vec<Vec<&'s Statement<'a>>> {
    let mut blocks = vec![Vec::new()];
    let mut open = Vec::new();
    for statement in statements {
        match statement.kind {
            StatementKind::Open => {
                open.push(blocks.len());
                blocks.push(Vec::new());
            }
            StatementKind::Close => drop(open.pop()),
            StatementKind::Label => blocks[open.last().copied().unwrap_or(0)].push(statement),
            _ => {}
        }
    }
    blocks
}

impl<'a> Statement<'a> {
    fn tokens(&self) -> Result<Tokens<'a>, Error> {
        Tokens::new(self.text, self.position, 0)
    }

    /// A label's name, or a directive's without its dot.
    pub fn keyword(&self) -> &'a str {
        match self.tokens().map(|tokens| tokens.next) {
            Ok(token::Token::Name(word) | token::Token::Dotted(word)) => word,
            _ => "",
        }
    }
}
