//! Finds the cursors of local lists and stacks: variables below which every element is written.
//!
//! That is so of a number up to 0, of `c + 1` once element `c` is written, and of `c - 1`. A
//! block's parameters are taken to be cursors until an edge gives one something else.

use warpvet_ir::*;

use crate::survey::Survey;

/// How many steps from a parameter or a constant a cursor may be.
const MAX_STEPS: u32 = 8;
const MAX_STORES: usize = 16;

#[derive(Clone, Default)]
pub struct Cursors {
    pub element_bytes: u64,
    pub values: Vec<Value>,
}

struct List<'a> {
    kernel: &'a Kernel,
    survey: &'a Survey,
    /// Where each whole element is stored, with its index.
    stores: Vec<(Block, Index)>,
    cursors: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Index {
    Fixed(u64),
    Of(Value),
}

pub fn find(kernel: &Kernel, survey: &Survey, object: ObjectId, writers: &[Inst]) -> Cursors {
    let element_bytes = kernel.objects[object].element.bytes;
    let indexed = writers.iter().take(MAX_STORES).filter_map(|&inst| {
        Some((survey.block_of[inst]?, stored_index(kernel, object, &kernel.insts[inst])?))
    });
    let mut stores = Vec::from_iter(indexed);
    if stores.iter().all(|store| matches!(store.1, Index::Fixed(_))) {
        return Cursors::default();
    }
    // Only what comes after the array's declaration counts.
    let declarations =
        kernel.placed_insts().filter(|&it| kernel.insts[it].op == Op::Forget(object));
    let declarations = Vec::from_iter(declarations.filter_map(|inst| survey.block_of[inst]));
    let is_later = |block| {
        declarations.iter().all(|&first| first != block && survey.flow.dominates(first, block))
    };
    stores.retain(|store| is_later(store.0));
    let params =
        kernel.blocks.iter().filter(|each| is_later(each.0)).flat_map(|each| &each.1.params);
    let cursors = params.copied().filter(|&param| kernel.ty(param) == Type::I32).collect();
    let mut list = List { kernel, survey, stores, cursors };
    loop {
        let kept = Vec::from_iter(list.cursors.iter().copied().filter(|&it| list.is_kept(it)));
        if kept.len() == list.cursors.len() {
            return Cursors { element_bytes, values: kept };
        }
        list.cursors = kept;
    }
}

fn stored_index(kernel: &Kernel, object: ObjectId, store: &InstData) -> Option<Index> {
    let size = kernel.objects[object].element.bytes;
    let bytes = match store.op {
        Op::Store(_) => kernel.ty(store.args[1]).bytes(),
        Op::Copy { .. } => kernel.constant(store.args[2])?,
        _ => return None,
    };
    let is_start = |value: Value| bytes == size && kernel.values[value].def == Def::Object(object);
    let Some((Op::Offset, &[base, offset])) = kernel.definition(store.args[0]) else {
        return is_start(store.args[0]).then_some(Index::Fixed(0));
    };
    is_start(base).then_some(())?;
    let wide = match (kernel.constant(offset), kernel.definition(offset)) {
        (Some(offset), _) => return (offset % size == 0).then_some(Index::Fixed(offset / size)),
        (_, Some((Op::Binary(BinaryOp::Mul), &[wide, by])))
            if kernel.constant(by) == Some(size) =>
        {
            wide
        }
        _ => (size == 1).then_some(offset)?,
    };
    match kernel.definition(wide)? {
        (Op::Cast(CastOp::Extend(_)), &[index]) => Some(Index::Of(index)),
        _ => None,
    }
}

impl List<'_> {
    fn is_kept(&self, param: Value) -> bool {
        let Def::BlockParam(block) = self.kernel.values[param].def else { return false };
        let place = self.kernel.blocks[block].params.iter().position(|&other| other == param);
        place.is_some_and(|place| {
            let mut edges = self.survey.incoming(self.kernel, block, place);
            edges.all(|(from, value)| self.is_cursor(value, from, MAX_STEPS))
        })
    }

    /// Whether the elements below `value`, read as signed, are written when block `at` ends.
    fn is_cursor(&self, value: Value, at: Block, steps: u32) -> bool {
        let kernel = self.kernel;
        let number = |value| Some(Type::I32.interpret(kernel.constant(value)?, Sign::Signed));
        let is_stored = |index| {
            self.stores
                .iter()
                .any(|store| store.1 == index && self.survey.flow.dominates(store.0, at))
        };
        if let Some(count) = number(value) {
            return (0..count).all(|index| is_stored(Index::Fixed(index as u64)));
        }
        let Def::Result(inst) = kernel.values[value].def else {
            return self.cursors.contains(&value);
        };
        let InstData { op, args, checks, .. } = &kernel.insts[inst];
        let step = match op {
            Op::Binary(BinaryOp::Add) => number(args[1]),
            Op::Binary(BinaryOp::Sub) => number(args[1]).map(|step| -step),
            _ => None,
        };
        let is_safe = match step {
            Some(1) => is_stored(Index::Of(args[0])),
            Some(..=0) => checks.contains(Kind::IntOverflow),
            _ => false,
        };
        is_safe && steps > 0 && self.is_cursor(args[0], at, steps - 1)
    }
}
