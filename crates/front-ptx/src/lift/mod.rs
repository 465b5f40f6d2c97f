//! Lifts the statements of a function's body, or of inline assembly, to IR.
//!
//! Registers are private variables and addresses are integers, as in PTX itself. Normalizing
//! the kernel afterwards promotes the one and turns the other back into objects and offsets.
//!
//! A handler takes the modifiers that it understands from its [`Form`]. If it refuses, or any
//! modifier is left, all that it emitted is dropped and the instruction becomes [`Op::Unknown`].

mod background;
mod bits;
mod call;
mod cluster;
mod compare;
mod control;
mod convert;
mod emit;
mod float;
mod form;
mod integer;
mod matrix;
mod mbarrier;
mod memory;
mod operand;
mod scope;
mod special;
mod sync;
mod video;
mod warp;

use warpvet_ir::{BinaryOp, Builder, Op, Terminator, Type, Value};

use crate::Error;
use crate::link::Linker;
use crate::syntax::{Instruction, Operand, Statement, StatementKind, labels_by_block};
use form::Form;
pub(crate) use form::Format;
pub(crate) use scope::{Register, Scopes, Symbol};

/// A kernel may grow to this many IR instructions as its calls are inlined.
const MAX_INSTS: usize = 4_000_000;

pub(crate) enum Refusal {
    /// PTX that may well be valid, and is not modelled.
    Unsupported,
    /// The same, with a full description of the construct.
    Described(String),
    /// What is wrong with this instruction.
    Invalid(String),
    Error(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Refusal::Error(error)
    }
}

type Lifted<T = ()> = Result<T, Refusal>;

fn require(condition: bool) -> Lifted {
    if condition { Ok(()) } else { Err(Refusal::Unsupported) }
}

pub(crate) struct Lifter<'l, 'm> {
    pub ir: &'l mut Builder,
    pub scopes: &'l mut Scopes,
    /// Absent in inline assembly.
    pub linker: Option<&'l mut Linker<'m>>,
    /// The current instruction's stores to registers, made once it has read all its operands.
    writes: Vec<(Value, Value)>,
}

type Handler<'l, 'm> = fn(&mut Lifter<'l, 'm>, &mut Form) -> Lifted;

/// How an instruction is made conditional.
#[derive(PartialEq)]
enum Guarding {
    /// It cannot fault and only writes registers, so its results are selected.
    Select,
    Branch,
}

impl<'l, 'm> Lifter<'l, 'm> {
    pub fn new(
        ir: &'l mut Builder,
        scopes: &'l mut Scopes,
        linker: Option<&'l mut Linker<'m>>,
    ) -> Self {
        Lifter { ir, scopes, linker, writes: Vec::new() }
    }

    pub fn body(&mut self, statements: &[Statement]) -> Result<(), Error> {
        let mut labels = labels_by_block(statements).into_iter();
        self.declare_labels(labels.next().unwrap_or_default())?;
        for (index, statement) in statements.iter().enumerate() {
            if self.ir.kernel.insts.len() > MAX_INSTS {
                let message = format!("the kernel has over {MAX_INSTS} operations once inlined");
                return Err(statement.position.error(message));
            }
            match statement.kind {
                StatementKind::Open => {
                    self.scopes.open();
                    self.declare_labels(labels.next().unwrap_or_default())?;
                }
                StatementKind::Close => self.scopes.close(),
                StatementKind::Label => self.label(statement, statements.get(index + 1))?,
                StatementKind::Declaration => self.declare(&statement.declaration()?)?,
                StatementKind::Instruction => self.instruction(statement)?,
                StatementKind::Directive => self.directive(statement)?,
                StatementKind::Header => {
                    return Err(statement.position.error("a function cannot be declared here"));
                }
            }
        }
        Ok(())
    }

    fn directive(&mut self, statement: &Statement) -> Result<(), Error> {
        match (statement.keyword(), &mut self.linker) {
            ("loc", Some(linker)) => linker.lines.advance(self.ir, statement.line_info()?),
            ("loc" | "file" | "pragma" | "branchtargets" | "calltargets" | "callprototype", _) => {}
            _ if statement.text == b";" => {}
            _ => {
                let word = statement.text.split(u8::is_ascii_whitespace).next().unwrap_or_default();
                let name = format!("the PTX directive `{}`", String::from_utf8_lossy(word));
                self.locate(statement);
                self.ir.effect(Op::Unknown(name.into()), &[]);
            }
        }
        Ok(())
    }

    fn locate(&mut self, statement: &Statement) {
        if let Some(linker) = &mut self.linker {
            self.ir.loc = linker.lines.locate(self.ir, statement.position);
        }
    }

    fn instruction(&mut self, statement: &Statement) -> Result<(), Error> {
        let instruction = statement.instruction()?;
        self.locate(statement);
        let (handler, guarding) = Self::handler(instruction.opcode);
        let guard = instruction.guard.as_ref().map(|guard| self.read(guard, Type::Bool));
        let mut guard = guard.transpose().map_err(|refusal| match refusal {
            Refusal::Invalid(message) => statement.position.error(message),
            _ => statement.position.error("the guard is not a declared predicate"),
        })?;
        let mut skipped = None;
        if guarding == Guarding::Branch
            && let Some(condition) = guard.take()
        {
            let (taken, after) = (self.ir.new_block(), self.ir.new_block());
            self.ir.branch(condition, taken, after);
            self.ir.block = taken;
            skipped = Some(after);
        }
        self.attempt(handler, &instruction, statement)?;
        for (place, mut value) in std::mem::take(&mut self.writes) {
            if let Some(condition) = guard {
                let old = self.load(place, self.ir.ty(value));
                value = self.ir.select(condition, value, old);
            }
            self.store(place, value);
        }
        if let Some(after) = skipped {
            self.ir.jump(after);
            self.ir.block = after;
        }
        Ok(())
    }

    /// Runs a handler, and leaves `Unknown` in place of its work if it refuses.
    fn attempt(
        &mut self,
        handler: Handler<'l, 'm>,
        instruction: &Instruction,
        statement: &Statement,
    ) -> Result<(), Error> {
        let (block, kept) = (self.ir.block, self.ir.kernel.blocks[self.ir.block].insts.len());
        let mut form = Form::new(instruction);
        let name = match handler(self, &mut form).and_then(|()| form.finish()) {
            Ok(()) => return Ok(()),
            Err(Refusal::Error(error)) => return Err(error),
            Err(Refusal::Invalid(message)) => return Err(statement.position.error(message)),
            Err(Refusal::Described(name)) => name,
            Err(Refusal::Unsupported) => format!("the PTX instruction `{}`", form.spelling()),
        };
        self.ir.block = block;
        self.ir.kernel.blocks[block].insts.truncate(kept);
        self.ir.terminate(Terminator::Abort);
        self.writes.clear();
        self.opaque(Op::Unknown(name.into()), instruction.operands.first(), &[]);
        Ok(())
    }

    /// Emits `op` with a result for each register in `destination`.
    fn opaque(&mut self, op: Op, destination: Option<&Operand>, args: &[Value]) {
        let destination = destination.filter(|operand| !matches!(operand, Operand::Address(_)));
        let registers = destination.map(|operand| self.registers(operand)).unwrap_or_default();
        let types: Vec<Type> = registers.iter().map(|register| register.ty).collect();
        let inst = self.ir.inst(op, args, &types, Default::default());
        let results = self.ir.kernel.insts[inst].results.clone();
        for (register, result) in registers.into_iter().zip(results) {
            self.writes.push((register.place, result));
        }
    }

    fn handler(opcode: &str) -> (Handler<'l, 'm>, Guarding) {
        let pure: Handler<'l, 'm> = match opcode {
            "add" | "sub" | "mul" | "mad" | "min" | "max" | "abs" | "neg" => Self::arithmetic,
            "addc" | "subc" | "madc" => Self::carry_chain,
            "mul24" | "mad24" => Self::multiply_24,
            "sad" => Self::sum_of_difference,
            "dp4a" | "dp2a" => Self::dot_product,
            "fma" | "rcp" | "sqrt" | "copysign" => Self::float,
            "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => Self::approximation,
            "and" => |this, form| this.logic(form, BinaryOp::And),
            "or" => |this, form| this.logic(form, BinaryOp::Or),
            "xor" => |this, form| this.logic(form, BinaryOp::Xor),
            "not" | "cnot" | "brev" | "popc" | "clz" | "bfind" => Self::unary_bits,
            "shl" | "shr" => Self::shift,
            "shf" => Self::funnel_shift,
            "bfe" => Self::extract_field,
            "bfi" => Self::insert_field,
            "szext" | "bmsk" => Self::field_mask,
            "lop3" => Self::lookup_logic,
            "prmt" => Self::permute,
            "fns" => Self::find_nth_set,
            "setp" | "set" => Self::set,
            "selp" | "slct" => Self::choose,
            "testp" => Self::classify,
            "mov" => Self::mov,
            "cvt" => Self::convert,
            "isspacep" => Self::test_space,
            "cvta" => Self::convert_address,
            _ => return (Self::effectful_handler(opcode), Guarding::Branch),
        };
        (pure, Guarding::Select)
    }

    fn effectful_handler(opcode: &str) -> Handler<'l, 'm> {
        match opcode {
            "div" | "rem" => Self::arithmetic,
            "ld" | "ldu" => Self::ld,
            "st" => Self::st,
            "atom" | "red" => Self::atomic,
            "cp" => Self::copy,
            "tex" | "tld4" | "txq" | "suld" | "suq" | "createpolicy" => Self::arbitrary,
            "prefetch" | "prefetchu" | "applypriority" | "nanosleep" | "pmevent" | "setmaxnreg"
            | "griddepcontrol" => |_, form| form.ignore_rest(),
            "bar" | "barrier" => Self::barrier,
            "membar" | "fence" => Self::fence,
            "mbarrier" => Self::mbarrier,
            "mapa" => Self::map_address,
            "shfl" => Self::shuffle,
            "vote" => Self::vote,
            "match" => Self::match_lanes,
            "redux" => Self::reduce_lanes,
            "activemask" => Self::active_mask,
            "elect" => Self::elect,
            "ldmatrix" => Self::load_matrix,
            "stmatrix" => Self::store_matrix,
            "movmatrix" => Self::transpose_matrix,
            "mma" => Self::mma,
            "wmma" => Self::wmma,
            "wgmma" => Self::wgmma,
            "bra" => Self::branch,
            "brx" => Self::indexed_branch,
            "call" => Self::call,
            "ret" | "exit" | "trap" => Self::leave,
            _ if opcode.starts_with('v') => Self::video,
            _ => |_, _| Err(Refusal::Unsupported),
        }
    }

    fn arithmetic(&mut self, form: &mut Form) -> Lifted {
        if form.is_float() { self.float(form) } else { self.integer(form) }
    }
}
