//! Renumbers what is still in use, in the order of the control flow, and drops the rest.

use std::mem::{replace, take};

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::flow::Flow;
use crate::{
    Block, Def, Holder, InstData, Kernel, Object, ObjectId, Op, ParamKind, Type, Value, ValueData,
};

pub(super) fn compact(kernel: &mut Kernel) {
    let flow = Flow::new(kernel);
    let objects = compact_objects(kernel, &flow);
    let mut values = Values {
        old: take(&mut kernel.values),
        new: PrimaryMap::new(),
        renamed: SecondaryMap::new(),
        leaves: FxHashMap::default(),
        objects,
    };
    for (id, param) in &kernel.params {
        values.leaf(param.kind.ty(), Def::Param(id));
    }
    for object in kernel.objects.keys() {
        values.leaf(Type::Ptr, Def::Object(object));
    }
    let (mut old_blocks, mut old_insts) = (take(&mut kernel.blocks), take(&mut kernel.insts));
    for &old in flow.order() {
        let mut block = take(&mut old_blocks[old]);
        values.define(&mut block.params, Def::BlockParam(kernel.blocks.next_key()));
        for inst in &mut block.insts {
            let old = &mut old_insts[*inst];
            let (op, args, results) =
                (replace(&mut old.op, Op::Unset), take(&mut old.args), take(&mut old.results));
            let mut data = InstData { op, args, results, ..*old };
            values.rename(&mut data.args);
            values.define(&mut data.results, Def::Result(kernel.insts.next_key()));
            if let Op::Forget(object) = &mut data.op {
                *object = values.objects[*object].unwrap();
            }
            *inst = kernel.insts.push(data);
        }
        values.rename(block.terminator.args_mut());
        for edge in block.terminator.edges_mut() {
            edge.block = Block::new(flow.position(edge.block));
        }
        kernel.blocks.push(block);
    }
    values.rename(kernel.requires.iter_mut().flat_map(|requirement| &mut requirement.args));
    kernel.values = values.new;
}

type NewObjects = SecondaryMap<ObjectId, PackedOption<ObjectId>>;

/// Keeps the objects that are named, and those whose size the launch gives.
fn compact_objects(kernel: &mut Kernel, flow: &Flow) -> NewObjects {
    let mut named: SecondaryMap<ObjectId, bool> = SecondaryMap::new();
    let blocks = || flow.order().iter().map(|&block| &kernel.blocks[block]);
    let insts = || blocks().flat_map(|block| &block.insts).map(|&inst| &kernel.insts[inst]);
    (insts().flat_map(|inst| inst.args.iter().copied()))
        .chain(blocks().flat_map(|block| block.terminator.args()))
        .chain(kernel.requires.iter().flat_map(|requirement| requirement.args.iter().copied()))
        .for_each(|value| {
            if let Def::Object(object) = kernel.values[value].def {
                named[object] = true;
            }
        });
    for inst in insts() {
        if let Op::Forget(object) = inst.op {
            named[object] = true;
        }
    }
    for param in kernel.params.values() {
        if let ParamKind::Pointer { object, .. } = param.kind {
            named[object] = true;
        }
    }
    let mut new = NewObjects::new();
    for (id, object) in take(&mut kernel.objects) {
        let holder = object
            .holder
            .map(|holder| new[holder.object].expand().map(|object| Holder { object, ..holder }));
        if holder.map_or(named[id] || object.bytes.is_none(), |kept| kept.is_some()) {
            new[id] = kernel.objects.push(Object { holder: holder.flatten(), ..object }).into();
        }
    }
    for object in kernel.objects.values_mut() {
        object.may_alias = object.may_alias.iter().filter_map(|&old| new[old].expand()).collect();
    }
    for param in kernel.params.values_mut() {
        if let ParamKind::Pointer { object, .. } = &mut param.kind {
            *object = new[*object].unwrap();
        }
    }
    new
}

struct Values {
    old: PrimaryMap<Value, ValueData>,
    new: PrimaryMap<Value, ValueData>,
    renamed: SecondaryMap<Value, PackedOption<Value>>,
    leaves: FxHashMap<ValueData, Value>,
    objects: NewObjects,
}

impl Values {
    fn leaf(&mut self, ty: Type, def: Def) -> Value {
        *self.leaves.entry(ValueData { ty, def }).or_insert_with_key(|&data| self.new.push(data))
    }

    fn define(&mut self, values: &mut [Value], def: Def) {
        for value in values {
            let new = self.new.push(ValueData { ty: self.old[*value].ty, def });
            self.renamed[replace(value, new)] = new.into();
        }
    }

    fn rename<'a>(&mut self, uses: impl IntoIterator<Item = &'a mut Value>) {
        for value in uses {
            if self.renamed[*value].is_none() {
                let ValueData { ty, def } = self.old[*value];
                let def = match def {
                    Def::Object(object) => Def::Object(self.objects[object].unwrap()),
                    Def::Const(_) | Def::Param(_) => def,
                    _ => panic!("{value} is used where its definition does not dominate"),
                };
                self.renamed[*value] = self.leaf(ty, def).into();
            }
            *value = self.renamed[*value].unwrap();
        }
    }
}
