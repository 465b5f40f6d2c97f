//! Finds where each statement ends.

use super::token::{Token, Tokens};
use super::{MAX_BYTES, Statement, StatementKind};
use crate::{Error, Position};

/// The statements of `text`, and what follows the last one.
pub(super) fn split(text: &[u8]) -> Result<(Vec<Statement<'_>>, &[u8]), Error> {
    if text.len() > MAX_BYTES {
        return Err(Position::START.error(format!("PTX over {} MiB is not read", MAX_BYTES >> 20)));
    }
    if matches!(text, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Err(Position::START.error("the file is UTF-16; save it as UTF-8"));
    }
    let mut tokens = Tokens::new(text, Position::START, 0)?;
    let mut statements = Vec::new();
    let mut position = Position::START;
    while tokens.next != Token::End {
        let (start, leading) = (tokens.start, &text[tokens.consumed..tokens.start]);
        position = position.after(leading);
        let kind = skip_statement(&mut tokens, position)?;
        let text = &text[start..tokens.consumed];
        statements.push(Statement { kind, leading, text, position });
        position = position.after(text);
    }
    Ok((statements, &text[tokens.consumed..]))
}

fn skip_statement(tokens: &mut Tokens, position: Position) -> Result<StatementKind, Error> {
    let first = tokens.take()?;
    match first {
        Token::Symbol(b'{') => return Ok(StatementKind::Open),
        Token::Symbol(b'}') => return Ok(StatementKind::Close),
        Token::Symbol(b';') => {}
        Token::Name(_) if tokens.eat(b':')? => return Ok(StatementKind::Label),
        Token::Symbol(b'#') => skip_line(tokens, |_| false)?,
        Token::Symbol(b'@') if tokens.next == Token::Symbol(b'@') => skip_line(tokens, |_| false)?,
        Token::Name(_) | Token::Symbol(b'@') => {
            skip_to_semicolon(tokens, position)?;
            return Ok(StatementKind::Instruction);
        }
        Token::Dotted("version" | "target" | "address_size" | "file") => {
            skip_line(tokens, |token| matches!(token, Token::Dotted(_)))?;
        }
        Token::Dotted("section") => {
            while tokens.take()? != Token::Symbol(b'}') {
                if tokens.next == Token::End {
                    return Err(position.error("this section is never closed"));
                }
            }
        }
        Token::Dotted("pragma" | "alias" | "branchtargets" | "calltargets" | "callprototype") => {
            skip_to_semicolon(tokens, position)?;
        }
        Token::Dotted(word) => return skip_definition(tokens, word, position),
        _ => return Err(position.error("expected an instruction, a label or a directive")),
    }
    Ok(StatementKind::Directive)
}

fn skip_definition<'a>(
    tokens: &mut Tokens<'a>,
    mut word: &'a str,
    position: Position,
) -> Result<StatementKind, Error> {
    while matches!(word, "extern" | "visible" | "weak" | "common") {
        word = tokens.dotted()?.ok_or_else(|| tokens.expected("a directive"))?;
    }
    match word {
        "entry" | "func" => {
            while tokens.next != Token::Symbol(b'{') {
                match tokens.take()? {
                    Token::Symbol(b';') => break,
                    Token::Dotted("pragma") => skip_to_semicolon(tokens, position)?,
                    Token::End => return Err(position.error("this function has no body or `;`")),
                    _ => {}
                }
            }
            Ok(StatementKind::Header)
        }
        "reg" | "global" | "const" | "shared" | "local" | "param" | "tex" => {
            skip_to_semicolon(tokens, position)?;
            Ok(StatementKind::Declaration)
        }
        _ => {
            skip_line(tokens, |_| false)?;
            Ok(StatementKind::Directive)
        }
    }
}

/// Skips a directive that needs no `;`: to the end of its line, its `;`, or an `ends` token.
fn skip_line(tokens: &mut Tokens, ends: impl Fn(Token) -> bool) -> Result<(), Error> {
    let mut depth = 0usize;
    while tokens.next != Token::End && !ends(tokens.next) {
        if depth == 0 && (tokens.starts_line() || tokens.next == Token::Symbol(b'}')) {
            break;
        }
        match tokens.take()? {
            Token::Symbol(b'{' | b'(') => depth += 1,
            Token::Symbol(b'}' | b')') => depth = depth.saturating_sub(1),
            Token::Symbol(b';') if depth == 0 => break,
            _ => {}
        }
    }
    Ok(())
}

fn skip_to_semicolon(tokens: &mut Tokens, position: Position) -> Result<(), Error> {
    let mut depth = 0usize;
    loop {
        match tokens.take()? {
            Token::Symbol(b';') => return Ok(()),
            Token::Symbol(b'{') => depth += 1,
            Token::Symbol(b'}') if depth > 0 => depth -= 1,
            Token::Symbol(b'}') | Token::End => {
                return Err(position.error("this statement does not end with `;`"));
            }
            _ => {}
        }
    }
}
