//! Cuts one kernel out of its module, and inlines its calls.

use std::fmt::Write;
use std::path::Path;

use rustc_hash::FxHashMap;
use warpvet_front_ptx::syntax::{self, Declaration, Operand, Statement, StatementKind};
use warpvet_front_ptx::{Entry, Lines, Program, demangle, variable_name, variable_size};
use warpvet_ir::{Builder, SourceFile, Space};

use super::{Arg, Body, Home, Param, Step, StepKind, Variable, tidy, type_bits};
use crate::Error;

const MAX_STEPS: usize = 400_000;
const MAX_CALL_DEPTH: usize = 100;
/// The functions that the driver provides.
const SYSTEM_CALLS: [&str; 4] = ["vprintf", "__assertfail", "malloc", "free"];

#[derive(Default)]
struct Scope<'a> {
    names: FxHashMap<&'a str, Arg>,
    /// The count, bits and lanes of each `%r<8>`.
    ranges: FxHashMap<&'a str, (u32, u8, u32)>,
}

struct Flattener<'a> {
    program: &'a Program<'a>,
    body: Body,
    ir: Builder,
    lines: Lines<'a>,
    /// The blocks of the function that is being copied, innermost last.
    scopes: Vec<Scope<'a>>,
    /// What exists once however often its function is inlined, by its line and name.
    statics: FxHashMap<(u32, &'a str), Arg>,
    /// The functions that are being inlined, and the labels that they return to.
    calls: Vec<(&'a str, String)>,
    labels: u32,
}

fn unsupported<T>(what: String) -> Result<T, Error> {
    Err(Error::Unsupported(what))
}

pub fn flatten<'a>(
    program: &'a Program<'a>,
    entry: &Entry<'a>,
    path: &Path,
) -> Result<Body, Error> {
    let statements = &program.module.statements;
    let file = SourceFile { path: path.to_owned(), library: false };
    let ir = Builder::new(&entry.name, file, statements[entry.function.header].position.line);
    let mut this = Flattener {
        program,
        body: Body::default(),
        lines: Lines::new(program, &ir),
        ir,
        scopes: vec![Scope::default()],
        statics: FxHashMap::default(),
        calls: Vec::new(),
        labels: 0,
    };
    this.signature(entry)?;
    this.function(&statements[entry.function.body.clone()])?;
    this.push(StepKind::Instruction, "ret", Vec::new());
    let mut body = Body { sources: this.ir.kernel.sources, ..this.body };
    tidy::tidy(&mut body);
    Ok(body)
}

impl<'a> Flattener<'a> {
    fn signature(&mut self, entry: &Entry<'a>) -> Result<(), Error> {
        let module = &self.program.module;
        for statement in module.globals.iter().map(|&index| &module.statements[index]).take(8) {
            if matches!(statement.keyword(), "version" | "target" | "address_size") {
                let text = String::from_utf8_lossy(statement.text);
                let kept: Vec<_> = text.split(',').filter(|part| part.trim() != "debug").collect();
                _ = writeln!(self.body.preamble, "{}", kept.join(","));
            }
        }
        for (param, bytes) in entry.header.params.iter().zip(entry.param_layout()?) {
            let Some(bits) = type_bits(param.ty) else {
                return unsupported(format!("it has a `.{}` parameter", param.ty));
            };
            let variable = &param.variables[0];
            self.define(variable.name, Arg::Word(Body::param_name(self.body.params.len())));
            let align = param.align.unwrap_or(u64::from(bits / 8 * param.lanes));
            let is_scalar = variable.extents.is_empty() && param.lanes == 1;
            self.body.params.push(Param { bytes, align, ty: is_scalar.then(|| param.ty.into()) });
        }
        for (name, numbers) in entry.header.directives.iter().filter(|(name, _)| *name != "pragma")
        {
            let numbers: Vec<_> = numbers.iter().map(u32::to_string).collect();
            self.body.directives.push(format!(".{name} {}", numbers.join(", ")));
        }
        Ok(())
    }

    fn define(&mut self, name: &'a str, meaning: Arg) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.names.insert(name, meaning);
        }
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    fn push(&mut self, kind: StepKind, opcode: &str, args: Vec<Arg>) -> &mut Step {
        let (opcode, loc) = (opcode.to_owned(), self.ir.loc);
        self.body.steps.push(Step { kind, guard: None, opcode, modifiers: Vec::new(), args, loc });
        let last = self.body.steps.len() - 1;
        &mut self.body.steps[last]
    }

    fn function(&mut self, statements: &'a [Statement<'a>]) -> Result<(), Error> {
        let mut labels = syntax::labels_by_block(statements).into_iter().skip(1);
        for statement in statements {
            if self.body.steps.len() > MAX_STEPS {
                return unsupported(format!("it has over {MAX_STEPS} instructions once inlined"));
            }
            match (statement.kind, statement.keyword()) {
                (StatementKind::Open, _) => {
                    self.scopes.push(Scope::default());
                    for label in labels.next().unwrap_or_default() {
                        let name = self.label();
                        self.define(label.keyword(), Arg::Word(name));
                    }
                }
                (StatementKind::Close, _) => _ = self.scopes.pop(),
                (StatementKind::Label, name) => {
                    let name = self.name(name)?.to_string();
                    self.push(StepKind::Label, &name, Vec::new());
                }
                (StatementKind::Declaration, _) => self.declare(statement)?,
                (StatementKind::Instruction, _) => self.instruction(statement)?,
                (_, "loc") => self.lines.advance(&mut self.ir, statement.line_info()?),
                (_, "branchtargets") => {
                    let targets = self.args(&statement.arguments()?)?;
                    self.push(StepKind::Directive, ".branchtargets", targets);
                }
                (_, "pragma") => {
                    let text = String::from_utf8_lossy(&statement.text[".pragma".len()..]);
                    let words: Vec<_> = text.trim_end_matches(';').split_whitespace().collect();
                    self.push(StepKind::Directive, ".pragma", vec![Arg::Word(words.join(" "))]);
                }
                (_, "callprototype" | "calltargets") => {
                    return unsupported("it calls through a pointer".into());
                }
                (_, "file" | "") => {}
                (_, other) => return unsupported(format!("it has the directive `.{other}`")),
            }
        }
        Ok(())
    }

    fn registers(&mut self, bits: u8, lanes: u32) -> Arg {
        let mut fresh = || Arg::Reg(self.body.registers.fresh(bits));
        if lanes == 1 { fresh() } else { Arg::Vector((0..lanes).map(|_| fresh()).collect()) }
    }

    fn declare(&mut self, statement: &Statement<'a>) -> Result<(), Error> {
        let declaration = statement.declaration()?;
        for variable in &declaration.variables {
            self.declare_one(&declaration, variable)?;
        }
        Ok(())
    }

    fn declare_one(
        &mut self,
        declaration: &Declaration<'a>,
        variable: &syntax::Variable<'a>,
    ) -> Result<(), Error> {
        let meaning = match (declaration.space, type_bits(declaration.ty), variable.range) {
            ("reg", Some(bits), Some(count)) => {
                if let Some(scope) = self.scopes.last_mut() {
                    scope.ranges.insert(variable.name, (count, bits as u8, declaration.lanes));
                }
                return Ok(());
            }
            ("reg", Some(bits), None) => self.registers(bits as u8, declaration.lanes),
            ("local" | "param", ..) => self.variable(declaration, variable)?,
            _ => self.static_variable(declaration, variable)?,
        };
        self.define(variable.name, meaning);
        Ok(())
    }

    fn static_variable(
        &mut self,
        declaration: &Declaration<'a>,
        variable: &syntax::Variable<'a>,
    ) -> Result<Arg, Error> {
        let key = (declaration.position.line, variable.name);
        if let Some(known) = self.statics.get(&key) {
            return Ok(known.clone());
        }
        let meaning = self.variable(declaration, variable)?;
        Ok(self.statics.entry(key).or_insert(meaning).clone())
    }

    fn variable(
        &mut self,
        declaration: &Declaration,
        variable: &syntax::Variable,
    ) -> Result<Arg, Error> {
        let symbol = variable.name;
        let Some(bits) = type_bits(declaration.ty).filter(|&bits| bits >= 8) else {
            return unsupported(format!("it names the `.{}` `{symbol}`", declaration.ty));
        };
        let bytes = variable_size(declaration, variable)?;
        let align = declaration.align.unwrap_or(u64::from(bits / 8 * declaration.lanes));
        let is_compilers = symbol.contains('$') || symbol.starts_with("__");
        let name = (!is_compilers).then(|| variable_name(symbol));
        let home = match (declaration.space, table(declaration, variable).filter(|_| is_compilers))
        {
            ("global", Some(text)) => Home::Table(Space::Global, text),
            ("const", Some(text)) => Home::Table(Space::Constant, text),
            ("global", None) => {
                let address = self.body.registers.fresh(64);
                self.body.globals.push((symbol.to_owned(), address));
                return Ok(Arg::Reg(address));
            }
            ("shared", _) if bytes.is_none() => {
                let index = self.body.dynamic_shared();
                let known = &mut self.body.variables[index];
                known.align = known.align.max(align);
                return Ok(Arg::Variable(index));
            }
            _ if bytes.is_none() => return unsupported(format!("`{symbol}` has no size")),
            ("const", None) => {
                self.body.constants.push((symbol.to_owned(), self.body.variables.len()));
                Home::Own(Space::Constant)
            }
            ("shared", _) => Home::Own(Space::Shared),
            ("param", _) => Home::Call,
            _ => Home::Own(Space::Private),
        };
        self.body.variables.push(Variable { name, home, bytes, align });
        Ok(Arg::Variable(self.body.variables.len() - 1))
    }

    fn name(&mut self, name: &'a str) -> Result<Arg, Error> {
        let digits = name.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        for depth in (0..self.scopes.len()).rev() {
            let scope = &self.scopes[depth];
            if let Some(known) = scope.names.get(name) {
                return Ok(known.clone());
            }
            let shape = (digits..name.len()).take(10).find_map(|split| {
                let &(count, bits, lanes) = scope.ranges.get(&name[..split])?;
                (name[split..].parse::<u32>().ok()? < count).then_some((bits, lanes))
            });
            if let Some((bits, lanes)) = shape {
                let registers = self.registers(bits, lanes);
                return Ok(self.scopes[depth].names.entry(name).or_insert(registers).clone());
            }
        }
        let program = self.program;
        if let Some(&(declaration, index)) = program.variables.get(name) {
            let declaration = &program.declarations[declaration];
            return self.static_variable(declaration, &declaration.variables[index]);
        }
        match name {
            "%dynamic_smem_size" => {
                let Body { dynamic_size, registers, .. } = &mut self.body;
                Ok(Arg::Reg(*dynamic_size.get_or_insert_with(|| registers.fresh(32))))
            }
            _ if name == "_" || name.starts_with('%') => Ok(Arg::Word(name.to_owned())),
            _ => unsupported(format!("it takes the address of `{}`", demangle(name))),
        }
    }

    fn args(&mut self, operands: &[Operand<'a>]) -> Result<Vec<Arg>, Error> {
        operands.iter().map(|operand| self.arg(operand)).collect()
    }

    fn arg(&mut self, operand: &Operand<'a>) -> Result<Arg, Error> {
        Ok(match operand {
            Operand::Name(name) => self.name(name)?,
            Operand::Part(name, part) => {
                let lane = ["xyzw", "rgba"].iter().find_map(|names| names.find(part));
                match (self.name(name)?, lane) {
                    (Arg::Vector(lanes), Some(lane)) if lane < lanes.len() => lanes[lane].clone(),
                    (whole, _) => Arg::Part(Box::new(whole), (*part).to_owned()),
                }
            }
            Operand::Int { bits, .. } => Arg::Int(*bits as i64),
            Operand::Single(bits) => Arg::Single(*bits),
            Operand::Double(number) => Arg::Double(number.to_bits()),
            Operand::Not(inner) => Arg::Prefixed('!', Box::new(self.arg(inner)?)),
            Operand::Negated(inner) => Arg::Prefixed('-', Box::new(self.arg(inner)?)),
            Operand::Displaced(base, offset) => Arg::Displaced(Box::new(self.arg(base)?), *offset),
            Operand::Pair(items) => Arg::Pair(self.args(&items[..])?),
            Operand::Vector(items) => Arg::Vector(self.args(items)?),
            Operand::List(items) => Arg::List(self.args(items)?),
            Operand::Address(items) => Arg::Address(self.args(items)?),
            Operand::Element(..) | Operand::Applied(..) => {
                return unsupported("it has an operand that indexes or applies a name".into());
            }
        })
    }

    fn instruction(&mut self, statement: &Statement<'a>) -> Result<(), Error> {
        let instruction = statement.instruction()?;
        self.ir.loc = self.lines.locate(&mut self.ir, statement.position);
        let guard = instruction.guard.as_ref().map(|guard| self.arg(guard)).transpose()?;
        let step = match (instruction.opcode, self.calls.last()) {
            ("call", _) => return self.call(&instruction.operands, guard),
            ("ret", Some((_, after))) => {
                self.push(StepKind::Instruction, "bra", vec![Arg::Word(after.clone())])
            }
            (opcode, _) => {
                let args = self.args(&instruction.operands)?;
                let step = self.push(StepKind::Instruction, opcode, args);
                step.modifiers = instruction.modifiers.iter().map(|&word| word.into()).collect();
                step
            }
        };
        step.guard = guard;
        Ok(())
    }

    fn call(&mut self, operands: &[Operand<'a>], guard: Option<Arg>) -> Result<(), Error> {
        let (results, rest) = match operands {
            [Operand::List(results), rest @ ..] => (self.args(results)?, rest),
            rest => (Vec::new(), rest),
        };
        let (name, args) = match rest {
            [Operand::Name(name)] => (*name, Vec::new()),
            [Operand::Name(name), args] => (*name, self.args(args.items())?),
            _ => return unsupported("it calls through a pointer".into()),
        };
        let statements = &self.program.module.statements;
        let function = self.program.functions.get(name);
        let Some(function) =
            function.filter(|it| !it.body.is_empty() || SYSTEM_CALLS.contains(&name))
        else {
            return unsupported(format!("it calls `{}`, which has no definition", demangle(name)));
        };
        let header = &statements[function.header];
        if function.body.is_empty() {
            let prototype = String::from_utf8_lossy(header.text);
            if !self.body.preamble.contains(&*prototype) {
                _ = writeln!(self.body.preamble, "{prototype}");
            }
            let results = (!results.is_empty()).then_some(Arg::List(results));
            let args = results.into_iter().chain([Arg::Word(name.into()), Arg::List(args)]);
            self.push(StepKind::Instruction, "call", args.collect()).guard = guard;
            return Ok(());
        }
        if self.calls.len() == MAX_CALL_DEPTH || self.calls.iter().any(|call| call.0 == name) {
            return unsupported(format!("it calls `{}`, which is recursive", demangle(name)));
        }
        let (header, skipped, after) = (header.header()?, self.label(), self.label());
        if let Some(guard) = guard {
            self.push(StepKind::Instruction, "bra", vec![Arg::Word(skipped.clone())]).guard =
                Some(match guard {
                    Arg::Prefixed(_, predicate) => *predicate,
                    predicate => Arg::Prefixed('!', Box::new(predicate)),
                });
        }
        let caller = std::mem::replace(&mut self.scopes, vec![Scope::default()]);
        for (formal, actual) in header.params.iter().zip(args) {
            if let Some(own) = self.bind(formal, &actual)? {
                self.copy(formal, own, actual);
            }
        }
        let mut returned = Vec::new();
        for (formal, actual) in header.results.iter().zip(results) {
            returned.extend(self.bind(formal, &actual)?.map(|own| (formal, actual, own)));
        }
        let call_site = self.ir.loc;
        self.calls.push((name, after.clone()));
        self.lines.enter(&demangle(name), call_site);
        self.function(&statements[function.body.clone()])?;
        self.lines.leave();
        self.calls.pop();
        (self.scopes, self.ir.loc) = (caller, call_site);
        self.push(StepKind::Label, &after, Vec::new());
        returned.into_iter().for_each(|(formal, actual, own)| self.copy(formal, actual, own));
        self.push(StepKind::Label, &skipped, Vec::new());
        Ok(())
    }

    /// Defines a callee's parameter. It shares a caller's `.param` variable, and otherwise has a
    /// register of its own, which is returned.
    fn bind(&mut self, formal: &Declaration<'a>, actual: &Arg) -> Result<Option<Arg>, Error> {
        let variable = &formal.variables[0];
        match (formal.space, actual) {
            ("param", &Arg::Variable(index)) => {
                self.body.variables[index].home = Home::Own(Space::Private);
                self.define(variable.name, actual.clone());
                Ok(None)
            }
            ("reg", _) if formal.lanes == 1 => {
                self.declare_one(formal, variable)?;
                self.name(variable.name).map(Some)
            }
            _ => unsupported("it passes a register for a `.param`".into()),
        }
    }

    fn copy(&mut self, formal: &Declaration, to: Arg, from: Arg) {
        self.push(StepKind::Instruction, "mov", vec![to, from]).modifiers = vec![formal.ty.into()];
    }
}

/// The rest of the declaration of an array of integers, with `@` for its name.
fn table(declaration: &Declaration, variable: &syntax::Variable) -> Option<String> {
    let (Some(Operand::Vector(values)), &[extent]) = (&variable.initializer, &variable.extents[..])
    else {
        return None;
    };
    let numbers = values.iter().map(|value| Some(Arg::Int(value.int()? as i64).to_string()));
    let numbers = numbers.collect::<Option<Vec<_>>>()?.join(",");
    let extent = extent.unwrap_or(values.len() as u64);
    Some(format!(".{} @[{extent}] = {{{numbers}}};", declaration.ty))
}
