//! Prints a body as a module.

use std::fmt::{self, Display, Write};

use warpvet_ir::Space;

use super::{Arg, Body, Home, Reg, Registers, Step, StepKind};

/// By the logarithm of the width.
const PREFIXES: [&str; 8] = ["p", "", "", "b", "h", "r", "d", "q"];

impl Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%{}{}", PREFIXES[self.bits.ilog2() as usize], self.index)
    }
}

impl Display for Registers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (width, &count) in self.0.iter().enumerate().filter(|(_, count)| **count > 0) {
            let ty = if width == 0 { "pred".into() } else { format!("b{}", 1 << width) };
            writeln!(f, ".reg .{ty} %{}<{count}>;", PREFIXES[width])?;
        }
        Ok(())
    }
}

fn joined(items: &[Arg], separator: &str) -> String {
    items.iter().map(Arg::to_string).collect::<Vec<_>>().join(separator)
}

impl Display for Arg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Arg::Reg(reg) => reg.fmt(f),
            Arg::Int(i64::MIN) => f.write_str("0x8000000000000000"),
            Arg::Int(number) => number.fmt(f),
            Arg::Single(bits) => write!(f, "0f{bits:08X}"),
            Arg::Double(bits) => write!(f, "0d{bits:016X}"),
            // The lifter trusts the initialiser of a name that starts like this.
            Arg::Variable(index) => write!(f, "__v{index}"),
            Arg::Word(word) => f.write_str(word),
            Arg::Part(whole, part) => write!(f, "{whole}.{part}"),
            Arg::Prefixed(sign, operand) => write!(f, "{sign}{operand}"),
            Arg::Displaced(base, offset) => write!(f, "{base}+{offset}"),
            Arg::Pair(items) => f.write_str(&joined(items, "|")),
            Arg::Vector(items) => write!(f, "{{{}}}", joined(items, ", ")),
            Arg::List(items) => write!(f, "({})", joined(items, ", ")),
            Arg::Address(items) => write!(f, "[{}]", joined(items, ", ")),
        }
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.kind == StepKind::Label {
            return write!(f, "{}:", self.opcode);
        }
        if let Some(guard) = &self.guard {
            write!(f, "@{guard} ")?;
        }
        write!(f, "{} {};", self.spelling(), joined(&self.args, ", "))
    }
}

impl Body {
    pub fn param_name(index: usize) -> String {
        format!("param{index}")
    }

    /// The module up to the kernel's first instruction. `functions` come before the kernel, and
    /// `extra_params` after its own.
    pub fn head(&self, functions: &str, extra_params: &[String]) -> String {
        let (mut outside, mut inside) = (self.preamble.clone(), self.registers.to_string());
        for (index, variable) in self.variables.iter().enumerate() {
            let (text, space) = match (&variable.home, variable.space()) {
                (Home::Gone, _) => continue,
                (Home::Call, _) => (&mut inside, "param"),
                (_, Space::Private) => (&mut inside, "local"),
                (_, Space::Shared) if variable.bytes.is_none() => (&mut outside, "extern .shared"),
                (_, Space::Shared) => (&mut inside, "shared"),
                (_, Space::Constant) => (&mut outside, "visible .const"),
                (_, Space::Global) => (&mut outside, "global"),
            };
            let (name, align) = (Arg::Variable(index), variable.align);
            let bytes = variable.bytes.map(|bytes| bytes.to_string()).unwrap_or_default();
            _ = match &variable.home {
                Home::Table(_, rest) => {
                    writeln!(
                        text,
                        ".{space} .align {align} {}",
                        rest.replace('@', &name.to_string())
                    )
                }
                Home::Call if variable.bytes == Some(align) && align <= 8 => {
                    writeln!(text, ".param .b{} {name};", 8 * align)
                }
                _ => writeln!(text, ".{space} .align {align} .b8 {name}[{bytes}];"),
            };
        }
        let params = self.params.iter().enumerate().map(|(index, param)| {
            let (name, align) = (Body::param_name(index), param.align);
            match &param.ty {
                Some(ty) => format!(".param .align {align} .{ty} {name}"),
                None => format!(".param .align {align} .b8 {name}[{}]", param.bytes.len()),
            }
        });
        let params = params.chain(extra_params.iter().cloned()).collect::<Vec<_>>().join(",\n");
        let (entry, directives) = (crate::ENTRY, self.directives.join("\n"));
        format!(
            "{outside}{functions}.visible .entry {entry}(\n{params}\n)\n{directives}\n{{\n{inside}"
        )
    }
}
