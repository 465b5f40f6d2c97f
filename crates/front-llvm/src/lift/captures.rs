//! DPC++ passes a captured struct that holds an accessor field by field, each under its bare name.
//! Where the kernel's wrapper puts a field gives its whole name back.

use super::*;

impl Module {
    /// The path, such as `views.input`, of the field `name` that is the wrapper's parameter `index`.
    pub(super) fn captured_path(
        &self,
        wrapper: &Function,
        index: usize,
        name: &str,
    ) -> Option<String> {
        let is_it =
            |arg: &Operand| matches!(origin(wrapper, arg), Operand::Param(own) if *own == index);
        let users = wrapper.instrs.values().filter(|instr| instr.args.iter().any(is_it));
        let mut paths = users.flat_map(|instr| &instr.args).map(|arg| self.fields_to(wrapper, arg));
        paths.find_map(|path| Some(path.filter(|path| path.last() == Some(&name))?.join(".")))
    }

    /// The fields that lead from a variable to `address`.
    fn fields_to(&self, function: &Function, address: &Operand) -> Option<Vec<&str>> {
        let instr = &function.instrs[origin(function, address).instr()?];
        let (Opcode::Address { source, name }, [base, _, index]) = (&instr.opcode, &instr.args[..])
        else {
            return matches!(instr.opcode, Opcode::Alloca { .. }).then(Vec::new);
        };
        let (offset, _) = source.part(index.number()? as usize)?;
        let fields = self.source_types.fields_at(source.bytes, offset);
        // Clang names the address after its field, perhaps with a number after that.
        let names = fields.map(|field| field.name.as_str()).filter(|own| name.starts_with(own));
        let own = names.max_by_key(|own| own.len()).filter(|own| !own.is_empty())?;
        Some([self.fields_to(function, base)?, vec![own]].concat())
    }
}

fn origin<'a>(function: &'a Function, mut operand: &'a Operand) -> &'a Operand {
    while let Some(instr) = operand.instr().map(|id| &function.instrs[id])
        && matches!(instr.opcode, Opcode::Same)
    {
        operand = &instr.args[0];
    }
    operand
}
