//! States the sizes of a launch in its kernel.

use warpvet_ir::spec::{Bool, Clause, Float, FloatNode, Int, Origin, Relation, Requirement};
use warpvet_ir::{
    Def, FloatRelation, Initial, InstData, Kernel, Kind, Kinds, LaunchVar, ObjectId, Op, ParamId,
    ParamKind, Quantity, Type, Value, ValueData, eval, transform,
};
use warpvet_journal::{Placement, Sizes};

pub struct Pinned {
    /// A sentence that lists the sizes.
    pub description: String,
    /// The kinds of which a witness may differ from the launch, since not all is stated.
    pub loose: Kinds,
}

pub fn pin(kernel: &mut Kernel, sizes: &Sizes) -> Pinned {
    let shape = |[x, y, z]: [u32; 3]| format!("({x}, {y}, {z})");
    let mut facts =
        vec![format!("grid {}", shape(sizes.grid)), format!("block {}", shape(sizes.block))];
    for (quantity, shape) in [(Quantity::GridDim, sizes.grid), (Quantity::BlockDim, sizes.block)] {
        for (axis, size) in (0..).zip(shape) {
            let (number, size) =
                (Int::Launch(LaunchVar { quantity, axis }), Int::Const(size.into()));
            require(kernel, Bool::Compare(Relation::Eq, number, size), Vec::new());
        }
    }
    (kernel.rules.named_grid, kernel.rules.named_block) = ([true; 3], [true; 3]);
    for (param, number) in kernel.params.keys().zip(&sizes.numbers) {
        facts.extend(pin_param(kernel, param, *number));
    }
    let mut loose = super::limits::check(kernel, &sizes.objects);
    for placement in &sizes.objects {
        facts.extend(place(kernel, placement, &mut loose));
    }
    transform::attach_checks(kernel);
    Pinned { description: format!("the launch has {}", facts.join(", ")), loose }
}

fn require(kernel: &mut Kernel, condition: Bool, args: Vec<Value>) {
    let clause = Clause { text: "the sizes of the launch".into(), loc: kernel.loc, condition };
    let clause = kernel.clauses.push(clause);
    kernel.requires.push(Requirement { clause, args, origin: Origin::Contract });
}

pub fn leaf(kernel: &mut Kernel, ty: Type, def: Def) -> Value {
    let known = kernel.values.iter().find(|(_, data)| **data == ValueData { ty, def });
    known.map(|(value, _)| value).unwrap_or_else(|| kernel.values.push(ValueData { ty, def }))
}

fn pin_param(kernel: &mut Kernel, id: ParamId, number: Option<u64>) -> Option<String> {
    let param = &mut kernel.params[id];
    let (condition, shown) = match (&mut param.kind, number) {
        (ParamKind::Pointer { nullable, .. }, _) => {
            *nullable = number.is_some();
            (number.map(|_| Bool::IsNull(0))?, "null".into())
        }
        (ParamKind::Scalar(scalar), Some(bits)) if !scalar.ty.is_float() => {
            let number = Int::Const(scalar.ty.interpret(bits, scalar.sign));
            (Bool::Compare(Relation::Eq, Int::Arg(0, scalar.sign), number), scalar.show(bits))
        }
        (&mut ParamKind::Scalar(scalar), Some(bits)) => {
            let float = |node| Float { ty: scalar.ty, node: Box::new(node) };
            let (own, number) = (float(FloatNode::Arg(0)), float(FloatNode::Const(bits)));
            let value = eval::to_f64(scalar.ty, bits);
            param.may_be_nonfinite |= !value.is_finite();
            let equal = Bool::FloatCompare(FloatRelation::Equal.into(), own, number);
            (Some(equal).filter(|_| !value.is_nan())?, scalar.show(bits))
        }
        (ParamKind::Scalar(_), None) => return None,
    };
    let (fact, ty) = (format!("{} = {shown}", param.name), param.kind.ty());
    let value = leaf(kernel, ty, Def::Param(id));
    require(kernel, condition, vec![value]);
    Some(fact)
}

fn param_of(kernel: &Kernel, wanted: ObjectId) -> Option<ParamId> {
    let points = |kind| matches!(kind, ParamKind::Pointer { object, .. } if object == wanted);
    kernel.params.iter().find(|(_, param)| points(param.kind)).map(|(id, _)| id)
}

/// Whether a requirement speaks of what an object's parameter points to.
fn is_described(kernel: &Kernel, object: ObjectId) -> bool {
    let mut args = kernel.requires.iter().flat_map(|requirement| &requirement.args);
    param_of(kernel, object)
        .is_some_and(|id| args.any(|&arg| kernel.values[arg].def == Def::Param(id)))
}

/// A pointer into the middle of an allocation may step back, and pointers into one allocation are
/// at known distances. So they become offsets into one object, unless a contract needs them apart.
fn place(kernel: &mut Kernel, placement: &Placement, loose: &mut Kinds) -> Option<String> {
    let Placement { object, within, offset, bytes, align, .. } = *placement;
    let joins = !is_described(kernel, object) && !is_described(kernel, within);
    let is_displaced = offset > 0 || within != object;
    let param = param_of(kernel, object).filter(|_| joins && is_displaced);
    if is_displaced && param.is_none() || !placement.overlaps.is_empty() {
        *loose = Kinds::all();
    }
    let own = &mut kernel.objects[object];
    if placement.has_unwritten && own.initial == Initial::Input {
        // Some of it may have been written.
        (own.initial, *loose) = (Initial::Unset, *loose | Kind::Uninitialized);
    }
    let ahead = (bytes - offset) / own.element.bytes;
    let fact = own.bytes.is_none().then(|| format!("len({}) = {ahead}", own.name));
    match param {
        Some(param) => {
            (own.bytes, own.align) = (Some(if within == object { bytes } else { 0 }), align);
            displace(kernel, param, within, offset);
        }
        None if own.bytes.is_some() => {}
        None => {
            (own.bytes, own.align) = (Some(bytes - offset), 1 << (align | offset).trailing_zeros());
            let others = [&kernel.objects[within].may_alias[..], &[within]].concat();
            others
                .into_iter()
                .filter(|_| within != object)
                .for_each(|it| alias(kernel, object, it));
        }
    }
    placement.overlaps.iter().for_each(|&other| alias(kernel, object, other));
    fact
}

fn alias(kernel: &mut Kernel, a: ObjectId, b: ObjectId) {
    if a != b && !kernel.objects[a].may_alias.contains(&b) {
        kernel.objects[a].may_alias.push(b);
        kernel.objects[b].may_alias.push(a);
    }
}

/// Has the kernel use a place in `object` wherever it used `param`.
fn displace(kernel: &mut Kernel, param: ParamId, object: ObjectId, offset: u64) {
    let value = leaf(kernel, Type::Ptr, Def::Param(param));
    let args =
        [leaf(kernel, Type::Ptr, Def::Object(object)), leaf(kernel, Type::I64, Def::Const(offset))];
    let inst = kernel.insts.push(InstData {
        op: Op::Offset,
        args: args[..].into(),
        results: [value][..].into(),
        checks: Kinds::empty(),
        waived: Kinds::empty(),
        loc: kernel.loc,
    });
    kernel.values[value].def = Def::Result(inst);
    let entry = kernel.entry();
    kernel.blocks[entry].insts.insert(0, inst);
}
