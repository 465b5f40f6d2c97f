//! What the functions that are inlined into one kernel share: globals, and the stack of calls.

use rustc_hash::FxHashMap;
use warpvet_ir::{Builder, Loc, Op, Value};

use crate::lift::Symbol;
use crate::lines::Lines;
use crate::syntax::{Declaration, Statement, Variable};
use crate::{Error, Program, demangle, storage};

const MAX_CALL_DEPTH: usize = 100;
/// The most statements of other functions that are inlined into one kernel.
const MAX_INLINED: usize = 300_000;

pub(crate) struct Callee<'m> {
    pub header: &'m Statement<'m>,
    pub body: &'m [Statement<'m>],
}

pub(crate) struct Linker<'m> {
    program: &'m Program<'m>,
    pub lines: Lines<'m>,
    /// The variables that exist once however often their function is inlined, by the line and
    /// column of their declaration and their name.
    statics: FxHashMap<(u32, u32, Box<str>), Symbol>,
    /// The headers of the functions that are being inlined.
    calls: Vec<usize>,
    inlined: usize,
    is_draft: bool,
}

impl<'m> Linker<'m> {
    pub fn new(program: &'m Program<'m>, ir: &Builder, is_draft: bool) -> Self {
        Linker {
            program,
            lines: Lines::new(program, ir),
            statics: FxHashMap::default(),
            calls: Vec::new(),
            inlined: 0,
            is_draft,
        }
    }

    pub fn global(&mut self, ir: &mut Builder, name: &str) -> Result<Option<Symbol>, Error> {
        let Some(&(declaration, index)) = self.program.variables.get(name) else {
            return Ok(self.program.functions.contains_key(name).then_some(Symbol::Handle));
        };
        let declaration = &self.program.declarations[declaration];
        if matches!(declaration.space, "reg" | "local" | "param") {
            return Err(declaration
                .position
                .error(format!("`{name}` must be declared in a function")));
        }
        self.allocate(ir, declaration, &declaration.variables[index]).map(Some)
    }

    pub fn allocate(
        &mut self,
        ir: &mut Builder,
        declaration: &Declaration,
        variable: &Variable,
    ) -> Result<Symbol, Error> {
        if matches!(declaration.space, "local" | "param") {
            return storage::allocate(ir, declaration, variable);
        }
        let key = (declaration.position.line, declaration.position.column, variable.name.into());
        if let Some(known) = self.statics.get(&key) {
            return Ok(known.clone());
        }
        let symbol = storage::allocate(ir, declaration, variable)?;
        Ok(self.statics.entry(key).or_insert(symbol).clone())
    }

    /// Starts to inline a function, or says why it cannot be.
    pub fn enter(&mut self, name: &str, call_site: Loc) -> Result<Callee<'m>, &'static str> {
        let function =
            self.program.functions.get(name).filter(|function| !function.body.is_empty());
        let function = function.ok_or("which has no definition")?;
        if self.calls.contains(&function.header) {
            return Err("which is recursive");
        }
        if self.calls.len() == MAX_CALL_DEPTH {
            return Err("which is nested too deeply");
        }
        self.inlined += function.body.len();
        if self.inlined > MAX_INLINED {
            return Err("which makes the kernel too large");
        }
        self.calls.push(function.header);
        self.lines.enter(&demangle(name), call_site);
        let statements = &self.program.module.statements;
        Ok(Callee {
            header: &statements[function.header],
            body: &statements[function.body.clone()],
        })
    }

    pub fn leave(&mut self) {
        self.calls.pop();
        self.lines.leave();
    }

    /// In a draft, keeps the evidence of a `cvta` that a value is a pointer from being folded away.
    pub fn note_pointer(&self, ir: &mut Builder, pointer: Value) {
        if self.is_draft {
            ir.effect(Op::Unknown("`cvta`".into()), &[pointer]);
        }
    }
}
