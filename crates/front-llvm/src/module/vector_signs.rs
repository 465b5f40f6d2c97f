//! Finds which arithmetic on integer vectors is signed, since clang marks none of it `nsw`.
//!
//! Vectors are never converted implicitly, so the operands and result of an operation, and the
//! variables that they are kept in, all have one type. Values are grouped by such links, and a
//! group takes the sign that the source declares for any of its members.

use rustc_hash::FxHashMap;
use warpvet_ir::{BinaryOp, Comparison, Sign};

use super::*;

/// What the OpenCL prelude wraps `as_int4(x)` and its kin in, which are otherwise invisible.
pub const RETYPE: &str = "__warpvet_retyped";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    /// A value, or the contents of an `alloca`.
    Instr(FunctionId, InstrId),
    Param(FunctionId, usize),
    Result(FunctionId),
}

/// How sure a hint is. A pointer may have been cast, and clang's own masks are signed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Suggested,
    Declared,
}

#[derive(Default)]
struct Groups {
    parents: FxHashMap<Node, Node>,
    hints: Vec<(Node, Strength, Sign)>,
}

impl Groups {
    fn root(&mut self, mut node: Node) -> Node {
        while let Some(&parent) = self.parents.get(&node) {
            if let Some(&grandparent) = self.parents.get(&parent) {
                self.parents.insert(node, grandparent);
            }
            node = parent;
        }
        node
    }

    fn link(&mut self, nodes: impl IntoIterator<Item = Option<Node>>) {
        let roots: Vec<Node> = nodes.into_iter().flatten().map(|node| self.root(node)).collect();
        for &root in roots.iter().filter(|&&root| root != roots[0]) {
            self.parents.insert(root, roots[0]);
        }
    }

    fn hint(&mut self, node: Option<Node>, strength: Strength, sign: Option<Sign>) {
        self.hints.extend(node.zip(sign).map(|(node, sign)| (node, strength, sign)));
    }
}

fn is_int_vector(ty: &TyData) -> bool {
    matches!(&ty.kind, TyKind::Vector(lane, _) if matches!(lane.kind, TyKind::Int(8..)))
}

fn is_unmarked(instr: &Instr) -> bool {
    matches!(instr.opcode, Opcode::Binary(_, Overflow::Unsigned)) && is_int_vector(&instr.ty)
}

pub fn infer(module: &mut Module) {
    if !module.functions.values().flat_map(|function| function.instrs.values()).any(is_unmarked) {
        return;
    }
    let mut groups = Groups::default();
    for (id, function) in module.functions.iter() {
        Survey { module, id, function, groups: &mut groups }.run();
    }
    // For each group, its surest hints, and their sign if they agree.
    let mut signs = FxHashMap::<Node, (Strength, Option<Sign>)>::default();
    for (node, strength, sign) in std::mem::take(&mut groups.hints) {
        let known = signs.entry(groups.root(node)).or_insert((strength, Some(sign)));
        if strength > known.0 {
            *known = (strength, Some(sign));
        } else if strength == known.0 && known.1 != Some(sign) {
            known.1 = None;
        }
    }
    for (id, function) in module.functions.iter_mut() {
        for (result, instr) in function.instrs.iter_mut().filter(|(_, instr)| is_unmarked(instr)) {
            let sign = signs.get(&groups.root(Node::Instr(id, result))).and_then(|known| known.1);
            match (sign, &mut instr.opcode) {
                (Some(Sign::Signed), Opcode::Binary(_, overflow)) => *overflow = Overflow::Signed,
                (Some(_), _) => {}
                (None, opcode) => {
                    let what =
                        "arithmetic on a vector whose signedness is lost (keep it in a variable)";
                    *opcode = Opcode::Unsupported(what.to_owned());
                }
            }
        }
    }
}

struct Survey<'a> {
    module: &'a Module,
    id: FunctionId,
    function: &'a Function,
    groups: &'a mut Groups,
}

impl Survey<'_> {
    fn node(&self, operand: &Operand) -> Option<Node> {
        match *operand {
            _ if !is_int_vector(self.function.type_of(operand)) => None,
            Operand::Param(index) => Some(Node::Param(self.id, index)),
            Operand::Result(instr) => Some(Node::Instr(self.id, instr)),
            Operand::Constant(_) => None,
        }
    }

    fn run(&mut self) {
        use BinaryOp::{Div, Rem, Shl, Shr};
        use Strength::{Declared, Suggested};
        for (id, instr) in self.function.instrs.iter() {
            let result = self.node(&Operand::Result(id));
            let args: Vec<Option<Node>> = instr.args.iter().map(|arg| self.node(arg)).collect();
            match instr.opcode {
                Opcode::Binary(op, _) => {
                    let linked = if matches!(op, Shl | Shr(_)) { &args[..1] } else { &args };
                    self.groups.link(linked.iter().copied().chain([result]));
                    if let Div(sign) | Rem(sign) | Shr(sign) = op {
                        self.groups.hint(result, Declared, Some(sign));
                    }
                }
                Opcode::Shuffle(_) | Opcode::InsertElement | Opcode::Phi(_) | Opcode::Select => {
                    self.groups.link(args.into_iter().chain([result]));
                }
                Opcode::Compare { comparison, .. } => {
                    if let Comparison::Lt(sign) | Comparison::Le(sign) = comparison {
                        self.groups.hint(args[0].or(args[1]), Suggested, Some(sign));
                    }
                    self.groups.link(args);
                }
                Opcode::Cast(CastOp::Extend(sign)) => {
                    self.groups.hint(result, Suggested, Some(sign))
                }
                Opcode::Load(_) => self.access(result, &instr.args[0]),
                Opcode::Store(_) => self.access(args[0], &instr.args[1]),
                Opcode::Return => {
                    self.groups.link(args.into_iter().chain([Some(Node::Result(self.id))]))
                }
                Opcode::Call { callee: Callee::Direct(callee), .. } => {
                    self.call(callee, &args, result)
                }
                _ => {}
            }
        }
    }

    fn access(&mut self, value: Option<Node>, address: &Operand) {
        let Some(value) = value else { return };
        let sign = self.pointee(address, 0).and_then(|pointee| self.lane_sign(pointee));
        let is_variable = |&instr: &InstrId| matches!(&self.function.instrs[instr].opcode, Opcode::Alloca { ty, .. } if is_int_vector(ty));
        match address.instr().filter(is_variable) {
            Some(variable) => {
                self.groups.link([Some(value), Some(Node::Instr(self.id, variable))]);
                self.groups.hint(Some(value), Strength::Declared, sign);
            }
            None => {
                self.groups.hint(Some(value), Strength::Suggested, sign);
                // A cast leaves no trace on a pointer, so any that the source has may apply.
                let types = &self.module.source_types.0;
                for &cast in self.module.cast_types.iter().filter(|_| sign.is_some()) {
                    if let Shape::Pointer(Some(target)) = types[cast].shape {
                        self.groups.hint(Some(value), Strength::Suggested, self.lane_sign(target));
                    }
                }
            }
        }
    }

    fn lane_sign(&self, vector: SourceTypeId) -> Option<Sign> {
        let types = &self.module.source_types.0;
        let Shape::Vector(lane, _) = types[vector].shape else { return None };
        match types[lane].shape {
            Shape::Number(scalar) if scalar.ty.is_int() => Some(scalar.sign),
            _ => None,
        }
    }

    /// The declared type of what a pointer points to, or of its elements if that is an array.
    fn pointee(&self, pointer: &Operand, depth: u32) -> Option<SourceTypeId> {
        let types = &self.module.source_types.0;
        let through = |instr: &Instr| {
            let base = || self.pointee(&instr.args[0], depth + 1);
            match &instr.opcode {
                _ if depth > 100 => None,
                Opcode::Alloca { variable, .. } => variable.as_ref()?.ty,
                Opcode::Same => base(),
                Opcode::Load(_) => match types[base()?].shape {
                    Shape::Pointer(pointee) => pointee,
                    _ => None,
                },
                Opcode::Address { source, .. } => {
                    match (&source.kind, &instr.args[..], &types[base()?].shape) {
                        (TyKind::Struct(_), [_, _, field], Shape::Struct(fields)) => {
                            let offset = source.part(field.number()? as usize)?.0;
                            fields.iter().find(|field| field.offset == offset).map(|field| field.ty)
                        }
                        _ => base(),
                    }
                }
                _ => None,
            }
        };
        let declared = match pointer {
            Operand::Param(index) => self.function.params[*index].source_type,
            Operand::Result(instr) => through(&self.function.instrs[*instr]),
            Operand::Constant(constant) => match &constant.kind {
                ConstantKind::Global(global) => self.module.globals[*global].variable.ty,
                ConstantKind::Expression(instr) => through(instr),
                _ => None,
            },
        };
        declared.map(|declared| self.module.source_types.innermost(declared))
    }

    fn call(&mut self, id: FunctionId, args: &[Option<Node>], result: Option<Node>) {
        let callee = &self.module.functions[id];
        if !callee.blocks.is_empty() {
            for (index, &arg) in args.iter().enumerate() {
                self.groups.link([arg, Some(Node::Param(id, index))]);
            }
            return self.groups.link([result, Some(Node::Result(id))]);
        }
        // An OpenCL built-in, whose symbol spells the lanes of its first vector, or else what its
        // last parameter points to.
        let name = callee.name.as_str();
        let lanes = match callee.symbol.split_once("Dv") {
            Some((_, vector)) => vector.split_once('_').and_then(|(_, rest)| rest.chars().next()),
            None => callee.symbol.chars().last(),
        };
        let spelled = [("csil", Sign::Signed), ("htjm", Sign::Unsigned)]
            .into_iter()
            .find_map(|(letters, sign)| letters.contains(lanes?).then_some(sign));
        let first =
            callee.params.iter().position(|param| matches!(param.ty.kind, TyKind::Vector(..)));
        if name != RETYPE {
            self.groups.hint(
                first.and_then(|first| *args.get(first)?),
                Strength::Declared,
                spelled,
            );
        }
        let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        let sign = if starts(&["convert_u", "read_imageui", "abs"]) {
            Some(Sign::Unsigned)
        } else if starts(&["convert_", "read_imagei", "get_image", "is", "signbit", "ilogb"]) {
            Some(Sign::Signed)
        } else {
            spelled
        };
        self.groups.hint(result, Strength::Declared, sign);
    }
}
