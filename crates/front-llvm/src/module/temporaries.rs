//! Gives a scope to each temporary that a declaration's initialiser passes to a call, as in
//! `const int &least = min(a + 1, b)`. It dies when the variable has its value.

use super::simplify::Users;
use super::*;

pub fn add_scopes(function: &mut Function, users: &Users) {
    for (id, instr) in &function.instrs {
        if let Opcode::Alloca { name, variable: None, .. } = &instr.opcode
            && name.starts_with("ref.tmp")
            && let Some(end) = end_of_initialiser(function, users, id)
            && let (Some(&first), Some(&last)) = (users[id].first(), users[id].last())
        {
            function.scopes.push((id, first..=last.max(end)));
        }
    }
}

/// The store that initialises a variable with a pointer that calls have made of the temporary.
fn end_of_initialiser(function: &Function, users: &Users, temporary: InstrId) -> Option<InstrId> {
    let (mut work, mut end) = (vec![(temporary, false)], None);
    while let Some((pointer, is_returned)) = work.pop() {
        for &user in &users[pointer] {
            let Instr { opcode, args, ty, .. } = &function.instrs[user];
            match opcode {
                Opcode::Address { .. } | Opcode::Same => work.push((user, is_returned)),
                Opcode::Call { .. } if matches!(ty.kind, TyKind::Pointer { .. }) => {
                    work.push((user, true))
                }
                Opcode::Store(_) if args[0].instr() == Some(pointer) => {
                    let variable = args[1].instr()?;
                    let is_declared = matches!(
                        function.instrs[variable].opcode,
                        Opcode::Alloca { variable: Some(_), .. }
                    );
                    let mut uses = users[variable].iter();
                    let first =
                        uses.find(|&&it| !matches!(function.instrs[it].opcode, Opcode::Declare));
                    // A reference that is bound to the temporary itself keeps it alive.
                    (is_returned && is_declared && first == Some(&user)).then_some(())?;
                    end = end.max(Some(user));
                }
                Opcode::Call { .. } | Opcode::Load(_) | Opcode::Store(_) => {}
                _ => return None,
            }
        }
    }
    end
}
