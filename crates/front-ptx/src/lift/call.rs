//! Inlines calls.

use warpvet_ir::{Def, Op, Sign, Type, Value, printf};

use super::{Form, Lifted, Lifter, Refusal, Scopes, Symbol, require};
use crate::demangle;
use crate::link::Callee;
use crate::syntax::{Declaration, Operand};

impl Lifter<'_, '_> {
    pub(super) fn call(&mut self, form: &mut Form) -> Lifted {
        form.flag("uni");
        let (results, rest) = match form.operands {
            [Operand::List(results), rest @ ..] => (&results[..], rest),
            rest => (&[][..], rest),
        };
        let (name, args) = match rest {
            [Operand::Name(name)] => (*name, &[][..]),
            [Operand::Name(name), args] => (*name, args.items()),
            _ => return Err(Refusal::Described("a call through a pointer".into())),
        };
        let linker = self.linker.as_mut().ok_or(Refusal::Unsupported)?;
        match (linker.enter(name, self.ir.loc), name) {
            (Ok(callee), _) => {
                let inlined = self.inline(&callee, results, args);
                if let Some(linker) = &mut self.linker {
                    linker.leave();
                }
                inlined
            }
            (Err(_), "vprintf") => self.printf(results, args),
            (Err(_), "__assertfail") => {
                self.abort("`assert` holds");
                Ok(())
            }
            (Err(_), _) if demangle(name).starts_with("core::panicking::") => {
                self.abort("the kernel does not panic");
                Ok(())
            }
            (Err(why), _) => {
                Err(Refusal::Described(format!("a call of `{}`, {why}", demangle(name))))
            }
        }
    }

    fn printf(&mut self, results: &[Operand], args: &[Operand]) -> Lifted {
        let mut addresses = Vec::new();
        for arg in args {
            addresses.push(match self.parameter_variable(arg)? {
                Some(Symbol::Variable(pointer, _)) => self.load(pointer, Type::I64),
                _ => self.read(arg, Type::I64)?,
            });
        }
        let value = self.ir.value(Op::Opaque(printf::PACKED.into()), &addresses, Type::I32);
        for result in results {
            match self.parameter_variable(result)? {
                Some(Symbol::Variable(pointer, _)) => self.store(pointer, value),
                _ => self.write(result, value)?,
            }
        }
        Ok(())
    }

    /// The caller's `.param` variable, if the operand names one.
    fn parameter_variable(&mut self, operand: &Operand) -> Lifted<Option<Symbol>> {
        let Operand::Name(name) = operand else { return Ok(None) };
        Ok(self.find(name)?.filter(|symbol| matches!(symbol, Symbol::Variable(..))))
    }

    fn inline(&mut self, callee: &Callee, results: &[Operand], args: &[Operand]) -> Lifted {
        let header = callee.header.header()?;
        if header.params.len() != args.len() || header.results.len() != results.len() {
            return Err(Refusal::Invalid(format!("the call does not fit `{}`", header.name)));
        }
        let mut scopes = Scopes::default();
        for (formal, actual) in header.params.iter().zip(args) {
            if let Some((place, ty)) = self.bind(&mut scopes, formal, actual)? {
                let value = self.read(actual, ty)?;
                self.store(place, value);
            }
        }
        let mut returned = Vec::new();
        for (formal, actual) in header.results.iter().zip(results) {
            returned.extend(self.bind(&mut scopes, formal, actual)?.map(|slot| (actual, slot)));
        }
        let (after, call_site) = (self.ir.new_block(), self.ir.loc);
        scopes.return_to = Some(after);
        Lifter::new(self.ir, &mut scopes, self.linker.as_deref_mut()).body(callee.body)?;
        self.ir.jump(after);
        (self.ir.block, self.ir.loc) = (after, call_site);
        for (actual, (place, ty)) in returned {
            let value = self.load(place, ty);
            self.write_extended(actual, value, Sign::Unsigned)?;
        }
        Ok(())
    }

    /// Defines a callee's parameter. A `.param` variable is shared with the caller. Anything else
    /// gets a variable of its own, which is returned so that the value can be copied.
    fn bind(
        &mut self,
        scopes: &mut Scopes,
        formal: &Declaration,
        actual: &Operand,
    ) -> Lifted<Option<(Value, Type)>> {
        let name = formal.variables[0].name;
        if let Some(variable) = self.parameter_variable(actual)? {
            require(formal.space == "param")?;
            scopes.define(name, variable);
            return Ok(None);
        }
        let mut callee = Lifter::new(self.ir, scopes, None);
        callee.declare(formal)?;
        match callee.symbol(name)? {
            Symbol::Register(register) => Ok(Some((register.place, register.ty))),
            Symbol::Variable(pointer, _) if formal.variables[0].extents.is_empty() => {
                let Def::Object(object) = self.ir.kernel.values[pointer].def else {
                    return Err(Refusal::Unsupported);
                };
                Ok(Some((pointer, self.ir.kernel.objects[object].element.scalar.ty)))
            }
            _ => Err(Refusal::Unsupported),
        }
    }
}
