//! Reads the fields of a variable that is set up once, even if it must stay in memory.
//!
//! A struct parameter that holds an array is such a variable: one varying index keeps it from
//! being promoted, and its pointers and sizes would be hidden behind loads.

use std::collections::BTreeMap;

use cranelift_entity::EntitySet;

use super::address::{Address, root};
use crate::{CastOp, Inst, Kernel, ObjectId, Op, Space, Value};

pub(super) fn forward_initial_stores(kernel: &mut Kernel) -> bool {
    let fields = fields(kernel);
    let stored = |inst: Inst| {
        let data = &kernel.insts[inst];
        let Op::Load(access) = data.op else { return None };
        let (address, ty) = (Address::of(kernel, data.args[0])?, kernel.ty(data.results[0]));
        let value = *fields.get(&(address.object, address.offset))?;
        let fits = kernel.ty(value).bits() == ty.bits()
            && address.admits(kernel, ty.bytes(), access.align);
        (fits && data.all_checks().is_empty()).then_some((inst, value))
    };
    let forwarded: Vec<_> = kernel.placed_insts().filter_map(stored).collect();
    for &(inst, value) in &forwarded {
        let data = &mut kernel.insts[inst];
        (data.op, data.args[0]) = (Op::Cast(CastOp::Bits), value);
    }
    !forwarded.is_empty()
}

/// The parameters that the entry block stores, without overlap and before any load, in private
/// objects that are otherwise only read.
fn fields(kernel: &Kernel) -> BTreeMap<(ObjectId, u64), Value> {
    let mut fields: BTreeMap<(ObjectId, u64), Value> = BTreeMap::new();
    let (mut loaded, mut spoilt) = (EntitySet::new(), EntitySet::new());
    for (block, data) in &kernel.blocks {
        spoilt.extend(data.terminator.args().filter_map(|arg| root(kernel, arg)));
        for inst in data.insts.iter().map(|&inst| &kernel.insts[inst]) {
            let objects = inst.args.iter().filter_map(|&arg| root(kernel, arg));
            match (&inst.op, inst.args.first().and_then(|&arg| Address::of(kernel, arg))) {
                (Op::Offset, _) => {}
                (Op::Load(_), _) => loaded.extend(objects),
                (Op::Store(_), Some(Address { object, offset }))
                    if block == kernel.entry()
                        && !loaded.contains(object)
                        && root(kernel, inst.args[1]).is_none() =>
                {
                    let end = offset.saturating_add(kernel.ty(inst.args[1]).bytes());
                    let before = fields.range((object, 0)..(object, end)).next_back();
                    if before.is_some_and(|(at, &value)| {
                        at.1.saturating_add(kernel.ty(value).bytes()) > offset
                    }) {
                        spoilt.insert(object);
                    }
                    fields.insert((object, offset), inst.args[1]);
                }
                _ => spoilt.extend(objects),
            }
        }
    }
    fields.retain(|&(object, _), &mut value| {
        let is_param = matches!(kernel.values[value].def, crate::Def::Param(_));
        is_param && kernel.objects[object].space == Space::Private && !spoilt.contains(object)
    });
    fields
}
