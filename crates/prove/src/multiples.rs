//! Writes a parameter or block size that the contract makes a multiple of a constant as that constant times a new
//! variable, so that alignments and divisions simplify as terms are built.

use num_integer::Integer;
use warpvet_ir::spec::{Bool, Int, IntOp, Relation};
use warpvet_ir::{Def, Kernel, ParamKind, Quantity};

use crate::inputs::{Choice, Inputs};
use crate::term::{Atom, Poly, Range, Role, Terms};

const MAX_UNIT: i128 = 1 << 20;

/// `whole = unit * factor`. From here on only `factor` is used, and it stands for the choice.
#[derive(Clone, Copy)]
pub struct Multiple {
    pub whole: Atom,
    pub unit: i128,
    pub factor: Atom,
}

impl Inputs {
    pub fn factor_multiples(&mut self, kernel: &Kernel, terms: &mut Terms) {
        for (choice, var) in &mut self.choices {
            let unit = stated_unit(kernel, *choice);
            if unit > 1 {
                let Range { lo, hi } = terms.atom_range(*var);
                let name = format!("({} / {unit})", terms.name(*var));
                let factor = terms.var(
                    name,
                    Range::new(Integer::div_ceil(&lo, &unit), hi / unit),
                    Role::Input,
                );
                self.multiples.push(Multiple { whole: *var, unit, factor });
                for poly in self.params.values_mut().chain(&mut self.block_dim) {
                    *poly = poly.replace(*var, &(Poly::from(factor) * unit));
                }
                *var = factor;
            }
        }
    }
}

/// The least common multiple of each `m` in an unconditional `choice % m == 0`.
fn stated_unit(kernel: &Kernel, choice: Choice) -> i128 {
    let mut unit = 1;
    for requirement in &kernel.requires {
        let mut parts = vec![&kernel.clauses[requirement.clause].condition];
        while let Some(part) = parts.pop() {
            match part {
                Bool::And(a, b) => parts.extend([&**a, &**b]),
                Bool::Compare(Relation::Eq, Int::Binary(IntOp::Rem, x, by), Int::Const(0)) => {
                    let is_choice = match (&**x, choice) {
                        (&Int::Arg(arg, sign), Choice::Param(id)) => {
                            kernel.values[requirement.args[arg]].def == Def::Param(id)
                                && matches!(kernel.params[id].kind, ParamKind::Scalar(scalar) if scalar.sign == sign)
                        }
                        (&Int::Launch(var), Choice::Dimension(own)) => {
                            var == own && var.quantity == Quantity::BlockDim
                        }
                        _ => false,
                    };
                    if let Int::Const(by @ 1..=MAX_UNIT) = **by
                        && is_choice
                        && unit.lcm(&by) <= MAX_UNIT
                    {
                        unit = unit.lcm(&by);
                    }
                }
                _ => {}
            }
        }
    }
    unit
}
