//! Inline assembly, as LLVM IR carries it.

use warpvet_ir::{Builder, Op, Sign, Terminator, Type, Value};

use crate::lift::{Lifter, Register, Scopes, Symbol};
use crate::syntax::parse_fragment;

/// Lifts the `asm` statements of one kernel, in their order. They can share the carry flag and
/// registers that are declared outside braces.
#[derive(Default)]
pub struct InlineAssembly {
    scopes: Scopes,
}

/// One call of inline assembly.
#[derive(Clone, Copy, Debug)]
pub struct Asm<'a> {
    /// With operands written `$0` or `${0}`, outputs first, and `$$` for a dollar sign.
    pub template: &'a str,
    /// Such as `=r,r,0,~{memory}`.
    pub constraints: &'a str,
    pub inputs: &'a [Value],
    pub outputs: &'a [Type],
}

impl InlineAssembly {
    /// Appends the statement at the builder's place, which may move to another block, and gives
    /// its outputs. Whatever is not understood, or not valid, becomes [`Op::Unknown`].
    pub fn lift(&mut self, ir: &mut Builder, asm: Asm) -> Vec<Value> {
        let (block, kept) = (ir.block, ir.kernel.blocks[ir.block].insts.len());
        let lifted = lift(&mut Lifter::new(ir, &mut self.scopes, None), asm);
        self.scopes.forget_labels();
        lifted.unwrap_or_else(|why| {
            *self = InlineAssembly::default();
            ir.block = block;
            ir.kernel.blocks[block].insts.truncate(kept);
            ir.terminate(Terminator::Abort);
            let name = format!("inline assembly in which {why}");
            let inst =
                ir.inst(Op::Unknown(name.into()), asm.inputs, asm.outputs, Default::default());
            ir.kernel.insts[inst].results.to_vec()
        })
    }
}

fn register_type(constraint: &str) -> Result<Type, String> {
    Ok(match constraint.trim_start_matches(['=', '&']) {
        "b" => Type::Bool,
        "c" | "h" => Type::I16,
        "r" => Type::I32,
        "l" | "N" => Type::I64,
        "f" => Type::F32,
        "d" => Type::F64,
        _ => return Err(format!("the constraint `{constraint}` is not understood")),
    })
}

fn lift(lifter: &mut Lifter, asm: Asm) -> Result<Vec<Value>, String> {
    let is_operand = |constraint: &&str| !constraint.is_empty() && !constraint.starts_with('~');
    let constraints: Vec<&str> = asm.constraints.split(',').filter(is_operand).collect();
    if constraints.len() != asm.outputs.len() + asm.inputs.len() {
        return Err("an operand does not fit one register".into());
    }
    let (output_constraints, input_constraints) = constraints.split_at(asm.outputs.len());
    let (mut outputs, mut spellings) = (Vec::new(), Vec::new());
    for constraint in output_constraints {
        let name = format!("%{}", spellings.len());
        let register = Register::new(lifter.ir, &name, register_type(constraint)?);
        lifter.scopes.define_outermost(&name, Symbol::Register(register));
        outputs.push(register);
        spellings.push(name);
    }
    for (&constraint, &input) in input_constraints.iter().zip(asm.inputs) {
        let ty = lifter.ir.ty(input);
        let spelling = if let Ok(tied) = constraint.parse::<usize>() {
            let register = outputs.get(tied).ok_or("an input is tied to no output")?;
            let value = lifter.fit(input, register.ty, Sign::Unsigned);
            lifter.store(register.place, value);
            format!("%{tied}")
        } else if matches!(constraint, "n" | "i") {
            let bits = lifter.ir.kernel.constant(input).ok_or("an immediate is not constant")?;
            ty.interpret(bits, if ty == Type::Bool { Sign::Unsigned } else { Sign::Signed })
                .to_string()
        } else {
            let (name, register) = (format!("%{}", spellings.len()), register_type(constraint)?);
            let is_pointer = ty == Type::Ptr && register == Type::I64;
            let value =
                if is_pointer { input } else { lifter.fit(input, register, Sign::Unsigned) };
            lifter.scopes.define_outermost(&name, Symbol::Input(value));
            name
        };
        spellings.push(spelling);
    }
    let text = expand(asm.template, &spellings, lifter.ir.kernel.insts.len())?;
    parse_fragment(text.as_bytes()).and_then(|body| lifter.body(&body)).map_err(|e| e.message)?;
    let results = outputs.iter().zip(asm.outputs).map(|(register, &ty)| {
        let value = lifter.load(register.place, register.ty);
        lifter.fit(value, ty, Sign::Unsigned)
    });
    Ok(results.collect())
}

/// Puts each operand's spelling in its place, and `unique` in that of `${:uid}`.
fn expand(template: &str, spellings: &[String], unique: usize) -> Result<String, String> {
    let (mut text, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('$') {
        text.push_str(before);
        let reference;
        (reference, rest) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            Some(braced) => braced,
            None if after.starts_with('$') => after.split_at(1),
            None => after.split_at(after.bytes().take_while(u8::is_ascii_digit).count()),
        };
        match reference {
            "$" => text.push('$'),
            ":uid" => text.push_str(&unique.to_string()),
            _ => {
                let spelling = reference.parse().ok().and_then(|index: usize| spellings.get(index));
                text.push_str(spelling.ok_or_else(|| format!("`%{reference}` names no operand"))?);
            }
        }
    }
    Ok(text + rest)
}
