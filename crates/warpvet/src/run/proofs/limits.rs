//! Has a proof check that a kernel keeps to `CL_MEM_READ_ONLY` and `CL_MEM_WRITE_ONLY`.

use warpvet_ir::provenance::Provenance;
use warpvet_ir::{BackgroundOp, Def, Inst, InstData, Kernel, Kind, Kinds, Op, Type};
use warpvet_journal::{Limit, Placement};

use super::pin::leaf;

/// Puts a check that fails before each access that may break a limit. Gives the kinds of which a
/// witness may then be no fault, since its access could be to another object.
pub fn check(kernel: &mut Kernel, objects: &[Placement]) -> Kinds {
    let (provenance, mut loose) = (Provenance::new(kernel), Kinds::empty());
    let never = leaf(kernel, Type::Bool, Def::Const(0));
    for block in kernel.blocks.keys() {
        for inst in std::mem::take(&mut kernel.blocks[block].insts) {
            if let Some((message, is_certain)) = breach(kernel, &provenance, objects, inst) {
                let check = kernel.insts.push(InstData {
                    op: Op::Assert(message.into()),
                    args: [never][..].into(),
                    results: Default::default(),
                    checks: Kind::AddressSpace.into(),
                    waived: Kinds::empty(),
                    loc: kernel.insts[inst].loc,
                });
                kernel.blocks[block].insts.push(check);
                loose.extend((!is_certain).then_some(Kind::AddressSpace));
            }
            kernel.blocks[block].insts.push(inst);
        }
    }
    loose
}

/// What an instruction may do that is forbidden, and whether it surely does.
fn breach(
    kernel: &Kernel,
    provenance: &Provenance,
    objects: &[Placement],
    inst: Inst,
) -> Option<(String, bool)> {
    use Limit::{ReadOnly, WriteOnly};
    let data = &kernel.insts[inst];
    let at_odds: &[(usize, Limit)] = match data.op {
        Op::Load(_) => &[(0, WriteOnly)],
        Op::Store(_) | Op::Fill { .. } => &[(0, ReadOnly)],
        Op::Atomic(..) => &[(0, ReadOnly), (0, WriteOnly)],
        Op::Copy { .. } | Op::AsyncCopy { .. } | Op::Background(BackgroundOp::Copy(_)) => {
            &[(0, ReadOnly), (1, WriteOnly)]
        }
        _ => &[],
    };
    at_odds.iter().find_map(|&(arg, limit)| {
        let reached = provenance.objects(data.args[arg]);
        let may_reach = |it: &&Placement| reached.is_none_or(|all| all.contains(&it.object));
        let object = objects.iter().filter(may_reach).find(|it| it.limit == Some(limit))?.object;
        let ((verb, flag), name) = (limit.words(), &kernel.objects[object].name);
        Some((format!("{verb} `{name}`, which is {flag}"), reached == Some(&[object])))
    })
}
