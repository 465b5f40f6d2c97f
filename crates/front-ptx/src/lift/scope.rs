//! What names mean.

use rustc_hash::FxHashMap;
use warpvet_ir::{Block, Builder, Scalar, Sign, Space, Type, Value};

use super::{Format, Lifted, Lifter, Refusal};
use crate::syntax::{Declaration, Statement};
use crate::{Error, storage};

#[derive(Clone, Copy)]
pub(crate) struct Register {
    /// The address of its variable.
    pub place: Value,
    pub ty: Type,
}

impl Register {
    pub fn new(ir: &mut Builder, name: &str, ty: Type) -> Self {
        let held = if ty == Type::Bool { Type::I8 } else { ty };
        let element = Scalar { ty: held, sign: Sign::Unsigned }.into();
        Register { place: ir.variable(name, ty.bytes(), ty.bytes(), element), ty }
    }
}

#[derive(Clone)]
pub(crate) enum Symbol {
    Register(Register),
    /// A vector register, or the halves of a `b128`.
    Vector(Vec<Register>),
    /// An input of inline assembly.
    Input(Value),
    Variable(Value, Space),
    Label(Block),
    /// The labels of a `.branchtargets`.
    Targets(Vec<Block>),
    /// A texture, sampler, surface or function.
    Handle,
}

/// The type and number of the scalars in a register.
type Shape = (Type, u32);

#[derive(Default)]
struct Scope {
    symbols: FxHashMap<Box<str>, Symbol>,
    /// The prefix and count of each `%r<8>`. Its registers become symbols when first named.
    ranges: FxHashMap<Box<str>, (u32, Shape)>,
}

/// The names of one function, innermost block last.
pub(crate) struct Scopes {
    blocks: Vec<Scope>,
    /// The condition code's carry flag, once an instruction has named it.
    carry: Option<Register>,
    /// Where `ret` goes, in an inlined function.
    pub return_to: Option<Block>,
}

impl Default for Scopes {
    fn default() -> Self {
        Scopes { blocks: vec![Scope::default()], carry: None, return_to: None }
    }
}

impl Scopes {
    pub fn open(&mut self) {
        self.blocks.push(Scope::default());
    }

    pub fn close(&mut self) {
        if self.blocks.len() > 1 {
            self.blocks.pop();
        }
    }

    /// Forgets all labels, so that no jump leaves one piece of inline assembly for another.
    pub fn forget_labels(&mut self) {
        for scope in &mut self.blocks {
            scope
                .symbols
                .retain(|_, symbol| !matches!(symbol, Symbol::Label(_) | Symbol::Targets(_)));
        }
    }

    fn innermost(&mut self) -> &mut Scope {
        let last = self.blocks.len() - 1;
        &mut self.blocks[last]
    }

    pub fn define(&mut self, name: &str, symbol: Symbol) -> Option<Symbol> {
        self.innermost().symbols.insert(name.into(), symbol)
    }

    /// Defines a name that outlives every block.
    pub fn define_outermost(&mut self, name: &str, symbol: Symbol) {
        self.blocks[0].symbols.insert(name.into(), symbol);
    }

    fn find(&mut self, ir: &mut Builder, name: &str) -> Option<Symbol> {
        let digits = name.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        self.blocks.iter_mut().rev().find_map(|scope| {
            if let Some(symbol) = scope.symbols.get(name) {
                return Some(symbol.clone());
            }
            let shape = (digits..name.len()).take(10).find_map(|split| {
                let &(count, shape) = scope.ranges.get(&name[..split])?;
                (name[split..].parse::<u32>().ok()? < count).then_some(shape)
            })?;
            let symbol = registers(ir, name, shape);
            scope.symbols.insert(name.into(), symbol.clone());
            Some(symbol)
        })
    }
}

fn registers(ir: &mut Builder, name: &str, (ty, lanes): Shape) -> Symbol {
    match lanes {
        1 => Symbol::Register(Register::new(ir, name, ty)),
        _ => Symbol::Vector((0..lanes).map(|_| Register::new(ir, name, ty)).collect()),
    }
}

impl Lifter<'_, '_> {
    pub(super) fn declare_labels(&mut self, labels: Vec<&Statement>) -> Result<(), Error> {
        for label in labels {
            let (name, block) = (label.keyword(), self.ir.new_block());
            if self.scopes.define(name, Symbol::Label(block)).is_some() {
                return Err(label.position.error(format!("`{name}` is defined twice")));
            }
        }
        Ok(())
    }

    pub(super) fn declare(&mut self, declaration: &Declaration) -> Result<(), Error> {
        for variable in &declaration.variables {
            if declaration.space != "reg" {
                let symbol = match &mut self.linker {
                    Some(linker) => linker.allocate(self.ir, declaration, variable)?,
                    None => storage::allocate(self.ir, declaration, variable)?,
                };
                self.scopes.define(variable.name, symbol);
                continue;
            }
            let format = storage::format(declaration)?;
            if !variable.extents.is_empty() {
                return Err(declaration.position.error("a register cannot be an array"));
            }
            let shape = match Format::container(format) {
                Some(ty) => (ty, declaration.lanes),
                None => (format.ty, format.lanes),
            };
            if let Some(count) = variable.range {
                self.scopes.innermost().ranges.insert(variable.name.into(), (count, shape));
            } else {
                let symbol = registers(self.ir, variable.name, shape);
                self.scopes.define(variable.name, symbol);
            }
        }
        Ok(())
    }

    pub(super) fn find(&mut self, name: &str) -> Lifted<Option<Symbol>> {
        match (self.scopes.find(self.ir, name), &mut self.linker) {
            (None, Some(linker)) => Ok(linker.global(self.ir, name)?),
            (found, _) => Ok(found),
        }
    }

    pub(super) fn symbol(&mut self, name: &str) -> Lifted<Symbol> {
        self.find(name)?.ok_or_else(|| Refusal::Invalid(format!("`{name}` is not declared")))
    }

    pub(super) fn carry(&mut self) -> Register {
        *self.scopes.carry.get_or_insert_with(|| Register::new(self.ir, "CC.CF", Type::Bool))
    }
}
