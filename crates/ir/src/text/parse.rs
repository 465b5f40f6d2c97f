//! Reads a kernel.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use super::cursor::{Cursor, ParseError, Parsed};
use super::syntax::{Syntax, default_object};
use crate::spec::{Clause, ClauseId, Requirement};
use crate::*;

/// Words that cannot name a value.
pub(super) const RESERVED: [&str; 6] = ["true", "false", "null", "at", "checks", "waived"];

pub(super) fn kernel(text: &str) -> Result<Kernel, ParseError> {
    let mut lines = Vec::new();
    for (line, text) in (1..).zip(text.lines()) {
        let cursor = Cursor::new(text).map_err(|message| ParseError { line, message })?;
        lines.extend((!cursor.rest().is_empty()).then_some((line, cursor)));
    }
    let mut parser = Parser::new(&lines)?;
    let mut lines = lines.into_iter();
    let Some((first_line, mut head)) = lines.next() else {
        return Err(ParseError { line: 1, message: "there is no kernel".into() });
    };
    parser.on_line(first_line, &mut head, Parser::head)?;
    lines
        .try_for_each(|(line, mut cursor)| parser.on_line(line, &mut cursor, Parser::statement))?;
    parser.on_line(first_line, &mut head, |parser, cursor| {
        parser.builder.kernel.loc = parser.at(cursor)?;
        Ok(())
    })?;
    parser.finish(first_line)
}

fn is_label(cursor: &Cursor) -> bool {
    cursor.rest().last() == Some(&":")
}

/// `name(inside)`, if it comes next.
fn attribute<T: Syntax>(cursor: &mut Cursor, name: &str) -> Parsed<Option<T>> {
    cursor.eat(name).then(|| cursor.in_parentheses(T::parse)).transpose()
}

fn symbol(cursor: &mut Cursor) -> Parsed<Option<String>> {
    Ok(attribute::<std::sync::Arc<str>>(cursor, "symbol")?.map(|symbol| symbol.to_string()))
}

fn look_up<T: Copy>(names: &FxHashMap<&str, T>, cursor: &mut Cursor, what: &str) -> Parsed<T> {
    let name = cursor.word()?;
    names.get(name).copied().ok_or_else(|| format!("there is no {what} `{name}`"))
}

fn next_in_order<K: Syntax + PartialEq>(cursor: &mut Cursor, expected: K) -> Parsed<()> {
    cursor.expect(&expected.print())
}

struct Parser<'a> {
    builder: Builder,
    line: u32,
    blocks: FxHashMap<&'a str, Block>,
    objects: FxHashMap<&'a str, ObjectId>,
    locations: FxHashMap<&'a str, Loc>,
    values: FxHashMap<&'a str, Value>,
    /// The values that have been used but not yet defined, with the line of the first use.
    undefined: FxHashMap<&'a str, u32>,
    files: usize,
    /// Whether a label has been read and its terminator has not.
    in_block: bool,
    inst_lines: SecondaryMap<Inst, u32>,
    block_lines: SecondaryMap<Block, u32>,
}

impl<'a> Parser<'a> {
    /// Numbers the blocks and objects, which may be named before they are declared.
    fn new(lines: &[(u32, Cursor<'a>)]) -> Result<Self, ParseError> {
        let mut builder =
            Builder::new("", SourceFile { path: "kernel.ir".into(), library: false }, 0);
        builder.kernel.blocks.clear();
        builder.kernel.sources.locations.clear();
        let (mut blocks, mut objects) = (FxHashMap::default(), FxHashMap::default());
        for (line, cursor) in lines {
            let repeated = match *cursor.rest() {
                [label, ..] if is_label(cursor) => {
                    blocks.insert(label, builder.new_block()).map(|_| label)
                }
                ["object", label, ..] if label != ":" => {
                    objects.insert(label, ObjectId::new(objects.len())).map(|_| label)
                }
                _ => None,
            };
            if let Some(label) = repeated {
                return Err(ParseError {
                    line: *line,
                    message: format!("`{label}` is declared twice"),
                });
            }
        }
        Ok(Parser {
            builder,
            line: 1,
            blocks,
            objects,
            locations: FxHashMap::default(),
            values: FxHashMap::default(),
            undefined: FxHashMap::default(),
            files: 0,
            in_block: false,
            inst_lines: SecondaryMap::new(),
            block_lines: SecondaryMap::new(),
        })
    }

    fn on_line(
        &mut self,
        line: u32,
        cursor: &mut Cursor<'a>,
        read: impl FnOnce(&mut Self, &mut Cursor<'a>) -> Parsed<()>,
    ) -> Result<(), ParseError> {
        self.line = line;
        read(self, cursor).map_err(|message| ParseError { line, message })
    }

    fn finish(self, first_line: u32) -> Result<Kernel, ParseError> {
        if let Some((line, name)) = self.undefined.iter().map(|(name, &line)| (line, name)).min() {
            return Err(ParseError { line, message: format!("there is no value `{name}`") });
        }
        if self.in_block {
            let line = self.block_lines[self.builder.block];
            return Err(ParseError { line, message: "this block has no terminator".into() });
        }
        let Err(Invalid { site, message }) = validate(&self.builder.kernel) else {
            return Ok(self.builder.kernel);
        };
        let line = match site {
            Site::Kernel => first_line,
            Site::Block(block) => self.block_lines[block],
            Site::Inst(inst) => self.inst_lines[inst],
        };
        Err(ParseError { line, message })
    }

    /// Stops before the kernel's location, which may name one that is declared later.
    fn head(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        cursor.expect("kernel")?;
        let kernel = &mut self.builder.kernel;
        kernel.name = cursor.string()?;
        kernel.rules = LaunchRules {
            spelling: attribute(cursor, "spelling")?.unwrap_or_default(),
            exit_arrives: cursor.eat("exit_arrives"),
            max_threads: attribute(cursor, "max_threads")?,
            block: attribute(cursor, "block")?,
            sub_group: attribute(cursor, "sub_group")?,
            modelling_shared: attribute(cursor, "modelling_shared")?.unwrap_or_default(),
            cluster: attribute(cursor, "cluster")?,
            boxes: boxes(cursor)?,
            named_block: attribute(cursor, "named_block")?.unwrap_or_default(),
            named_grid: attribute(cursor, "named_grid")?.unwrap_or_default(),
        };
        kernel.inexpressible = attribute(cursor, "inexpressible")?.unwrap_or_default();
        kernel.symbol = symbol(cursor)?;
        if matches!(cursor.rest(), [] | ["at", _] | ["at", _, ":", _]) {
            Ok(())
        } else {
            cursor.expected("an attribute, in order")
        }
    }

    fn statement(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        match (self.in_block, is_label(cursor)) {
            (true, true) => return Err("the block before this has no terminator".into()),
            (true, false) => self.step(cursor)?,
            (false, true) => self.label(cursor)?,
            (false, false) => self.declaration(cursor)?,
        }
        if cursor.rest().is_empty() { Ok(()) } else { cursor.expected("the end of the line") }
    }

    fn declaration(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        match cursor.word()? {
            "file" => {
                let (id, files) = (FileId::new(self.files), &mut self.builder.kernel.sources.files);
                next_in_order(cursor, id)?;
                let file =
                    SourceFile { path: cursor.string()?.into(), library: cursor.eat("library") };
                if self.files == 0 {
                    files.clear();
                }
                files.push(file);
                self.files += 1;
            }
            "location" => {
                let (label, file) = (cursor.word()?, FileId::parse(cursor)?);
                let ((line, column), function) = (line_and_column(cursor)?, Syntax::parse(cursor)?);
                let caller = (cursor.peek() == "at").then(|| self.at(cursor)).transpose()?;
                let loc = self.builder.location(Location { file, line, column, function, caller });
                self.locations.insert(label, loc);
            }
            "object" => self.object(cursor)?,
            "param" => self.param(cursor)?,
            "clause" => {
                next_in_order(cursor, self.builder.kernel.clauses.next_key())?;
                let (text, condition) = (cursor.string()?, Syntax::parse(cursor)?);
                let loc = self.at(cursor)?;
                self.builder.kernel.clauses.push(Clause { text, loc, condition });
            }
            "requires" => {
                let (origin, clause) = (Syntax::parse(cursor)?, ClauseId::parse(cursor)?);
                let args = self.operands(cursor)?;
                self.builder.kernel.requires.push(Requirement { clause, args, origin });
            }
            "waiver" => self.builder.kernel.waivers.push(Waiver {
                kind: Kind::parse(cursor)?,
                file: FileId::parse(cursor)?,
                lines: u32::parse(cursor)?..=u32::parse(cursor)?,
                reason: cursor.string()?,
            }),
            other => return Err(format!("expected a declaration or a label, found `{other}`")),
        }
        Ok(())
    }

    fn object(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        if !cursor.peek().starts_with('@') {
            return cursor.expected("a name like `@x`");
        }
        let (label, space) = (cursor.word()?, Space::parse(cursor)?);
        let name: Option<std::sync::Arc<str>> = attribute(cursor, "name")?;
        let (bytes, align) = (attribute(cursor, "bytes")?, attribute(cursor, "align")?);
        let element = attribute(cursor, "element")?.unwrap_or(Scalar::BYTE.into());
        let default = default_object(label, space, element);
        let initial = attribute(cursor, "initial")?.unwrap_or(default.initial);
        let aliases =
            |cursor: &mut Cursor| cursor.list(|cursor| look_up(&self.objects, cursor, "object"));
        let may_alias = if cursor.eat("may_alias") { aliases(cursor)? } else { Vec::new() };
        let may_be_nonfinite = cursor.eat("may_be_nonfinite");
        let holder = |cursor: &mut Cursor| {
            Ok(Holder {
                object: look_up(&self.objects, cursor, "object")?,
                offset: u64::parse(cursor)?,
            })
        };
        let holder = cursor.eat("holder").then(|| cursor.in_parentheses(holder)).transpose()?;
        self.builder.kernel.objects.push(Object {
            name: name.map_or(default.name, |name| name.to_string()),
            bytes,
            align: align.unwrap_or(default.align),
            initial,
            may_alias,
            may_be_nonfinite,
            holder,
            symbol: symbol(cursor)?,
            ..default
        });
        Ok(())
    }

    fn param(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let label = cursor.word()?;
        let kind = if cursor.eat("pointer") {
            let object =
                cursor.in_parentheses(|cursor| look_up(&self.objects, cursor, "object"))?;
            ParamKind::Pointer { object, nullable: cursor.eat("nullable") }
        } else {
            ParamKind::Scalar(Scalar::parse(cursor)?)
        };
        let may_be_nonfinite = cursor.eat("may_be_nonfinite");
        let name: Option<std::sync::Arc<str>> = attribute(cursor, "name")?;
        let name = name.as_deref().unwrap_or(label).to_owned();
        let slot = attribute(cursor, "slot")?;
        let param = self.builder.kernel.params.push(Param { name, kind, may_be_nonfinite, slot });
        self.define(label, kind.ty(), Def::Param(param)).map(drop)
    }

    fn label(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let block = look_up(&self.blocks, cursor, "block")?;
        if block.index() == 0 {
            self.builder
                .kernel
                .objects
                .keys()
                .for_each(|object| _ = self.builder.address_of(object));
        }
        (self.builder.block, self.in_block, self.block_lines[block]) = (block, true, self.line);
        for (name, ty) in if cursor.peek() == "(" { cursor.list(typed_name)? } else { Vec::new() } {
            let param = self.define(name, ty, Def::BlockParam(block))?;
            self.builder.kernel.blocks[block].params.push(param);
        }
        cursor.expect(":")
    }

    /// An instruction or a terminator.
    fn step(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let terminator = if cursor.rest().contains(&"=") {
            return self.inst(cursor);
        } else if cursor.eat("jump") {
            Terminator::Jump(self.edge(cursor)?)
        } else if cursor.eat("branch") {
            let (condition, edges) =
                (self.operand(cursor)?, [self.edge(cursor)?, self.edge(cursor)?]);
            Terminator::Branch { condition, edges, loc: self.at(cursor)? }
        } else if cursor.eat("exit") {
            Terminator::Exit
        } else if cursor.eat("abort") {
            Terminator::Abort
        } else {
            return self.inst(cursor);
        };
        self.builder.terminate(terminator);
        self.in_block = false;
        Ok(())
    }

    fn inst(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let mut results = Vec::new();
        if cursor.rest().contains(&"=") {
            while !cursor.eat("=") {
                results.push(typed_name(cursor)?);
            }
        }
        let op = match cursor.eat("forget") {
            true => Op::Forget(look_up(&self.objects, cursor, "object")?),
            false => Op::parse(cursor)?,
        };
        let args = self.operands(cursor)?;
        let checks = attribute(cursor, "checks")?.unwrap_or_default();
        let waived = attribute(cursor, "waived")?.unwrap_or_default();
        self.builder.loc = self.at(cursor)?;
        let inst = self.builder.inst(op, &args, &[], checks);
        self.builder.kernel.insts[inst].waived = waived;
        self.inst_lines[inst] = self.line;
        for (name, ty) in results {
            let result = self.define(name, ty, Def::Result(inst))?;
            self.builder.kernel.insts[inst].results.push(result);
        }
        Ok(())
    }

    fn edge(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Edge> {
        let block = look_up(&self.blocks, cursor, "block")?;
        let args =
            if cursor.peek() == "(" { cursor.list(|c| self.operand(c))? } else { Vec::new() };
        Ok(Edge { block, args })
    }

    fn operands(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Vec<Value>> {
        let is_end = |token| matches!(token, "" | "checks" | "waived" | "at");
        std::iter::from_fn(|| (!is_end(cursor.peek())).then(|| self.operand(cursor))).collect()
    }

    fn operand(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Value> {
        if cursor.peek().starts_with('@') {
            return Ok(self.builder.address_of(look_up(&self.objects, cursor, "object")?));
        }
        let (ty, bits) = match cursor.word()? {
            "true" => (Type::Bool, 1),
            "false" => (Type::Bool, 0),
            "null" => (Type::Ptr, 0),
            number if cursor.eat(":") => {
                let ty = Type::parse(cursor)?;
                (ty, literal(number, ty).ok_or_else(|| format!("`{number}` is no {ty}"))?)
            }
            name => return Ok(self.named(name)),
        };
        Ok(self.builder.constant(ty, bits))
    }

    fn named(&mut self, name: &'a str) -> Value {
        *self.values.entry(name).or_insert_with(|| {
            self.undefined.insert(name, self.line);
            self.builder.kernel.values.push(ValueData { ty: Type::Bool, def: Def::Const(0) })
        })
    }

    fn define(&mut self, name: &'a str, ty: Type, def: Def) -> Parsed<Value> {
        let value = self.named(name);
        if RESERVED.contains(&name) || self.undefined.remove(name).is_none() {
            return Err(format!("the name `{name}` is taken"));
        }
        self.builder.kernel.values[value] = ValueData { ty, def };
        Ok(value)
    }

    fn at(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Loc> {
        let (line, column) = match cursor.eat("at") {
            false => (self.line, 0),
            true if cursor.rest().contains(&":") => line_and_column(cursor)?,
            true => return look_up(&self.locations, cursor, "location"),
        };
        let (file, function) = (FileId::new(0), self.builder.kernel.name.as_str().into());
        Ok(self.builder.location(Location { file, line, column, function, caller: None }))
    }
}

fn typed_name<'a>(cursor: &mut Cursor<'a>) -> Parsed<(&'a str, Type)> {
    let name = cursor.word()?;
    cursor.expect(":")?;
    Ok((name, Type::parse(cursor)?))
}

fn line_and_column(cursor: &mut Cursor) -> Parsed<(u32, u32)> {
    let line = u32::parse(cursor)?;
    cursor.expect(":")?;
    Ok((line, u32::parse(cursor)?))
}

/// Hexadecimal gives the bits of any type.
fn literal(text: &str, ty: Type) -> Option<u64> {
    let number: i128 = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?.into(),
        None if ty.is_float() => return Some(eval::from_f64(ty, text.parse().ok()?)),
        None => text.parse().ok()?,
    };
    (ty.limits(Sign::Signed).0..=ty.limits(Sign::Unsigned).1)
        .contains(&number)
        .then_some(number as u64)
}

fn boxes(cursor: &mut Cursor) -> Parsed<Vec<(String, u32)>> {
    let mut boxes = Vec::new();
    while cursor.eat("box") {
        boxes.push(cursor.in_parentheses(|cursor| {
            let map = cursor.string()?;
            cursor.expect(",")?;
            Ok((map, Syntax::parse(cursor)?))
        })?);
    }
    Ok(boxes)
}
