//! Finds the fields of a kernel's parameters, and which of them are pointers, from a simplified
//! draft in which each parameter is a constant object.
//!
//! An address is a pointer plus numbers. Where only one term of the sum can be the pointer, it
//! is. Where that stays open, the signature is doubtful and the kernel is not wholly understood.

use rustc_hash::{FxHashMap, FxHashSet};
use warpvet_ir::BinaryOp::{Add, And, Div, Mul, MulHigh, Or, Rem, Shl, Sub, Xor};
use warpvet_ir::{CastOp, Comparison, Def, Kernel, ObjectId, Op, Sign, Space, Type, Value};

use crate::signature::{self, Field, Signature};
use crate::syntax::{Declaration, Header};
use crate::{Error, Slot, storage};

/// An object, and the offset into it if that is constant.
type Place = (ObjectId, Option<u64>);

fn place(kernel: &Kernel, mut pointer: Value) -> Option<Place> {
    let mut offset = Some(0u64);
    while let Some((Op::Offset, &[base, bytes])) = kernel.definition(pointer) {
        offset = offset.zip(kernel.constant(bytes)).map(|(a, b)| a.wrapping_add(b));
        pointer = base;
    }
    match kernel.values[pointer].def {
        Def::Object(object) => Some((object, offset)),
        _ => None,
    }
}

pub(crate) fn survey(
    draft: &Kernel,
    header: &Header,
    known: Option<&[Slot]>,
) -> Result<Signature, Error> {
    let names: FxHashMap<_, _> =
        (0..header.params.len()).map(|i| (signature::draft_name(i), i)).collect();
    let params =
        draft.objects.iter().filter_map(|(id, object)| Some((id, *names.get(&object.name)?)));
    let mut survey = Survey::new(draft, params.collect());
    for (&object, &index) in &survey.params {
        if header.params[index].pointee.is_some() {
            survey.pointers.insert((object, Some(0)));
        }
        let slots = known.into_iter().flatten().filter(|slot| slot.param == index);
        survey.pointers.extend(slots.map(|slot| (object, Some(slot.offset))));
    }
    let is_doubtful = known.is_none() && survey.find_pointers();
    let mut loaded = vec![Vec::new(); header.params.len()];
    let mut escapes = vec![false; header.params.len()];
    survey.find_fields(&mut loaded, &mut escapes);
    let params = header.params.iter().zip(loaded).zip(escapes);
    let fields = params.map(|((param, loaded), escapes)| fields(param, loaded, escapes));
    Ok(Signature { fields: fields.collect::<Result<_, _>>()?, is_doubtful })
}

/// Fields that do not overlap, and cover all that can be read.
fn fields(param: &Declaration, mut loaded: Vec<Field>, escapes: bool) -> Result<Vec<Field>, Error> {
    let bytes = signature::size(param)?;
    loaded.retain(|field| field.offset < bytes && field.offset + field.ty.bytes() <= bytes);
    if param.variables[0].extents.is_empty() && matches!(bytes, 1 | 2 | 4 | 8) && param.lanes == 1 {
        let declared = storage::format(param).ok().and_then(|format| format.container());
        let marked = param.pointee.map(|_| Type::Ptr);
        let types = loaded.iter().map(|field| field.ty).chain(marked).chain(declared);
        // A pointer or a float says more than an integer, and sorts after it.
        let ty = types.filter(|ty| ty.bytes() == bytes).max().unwrap_or(Type::I64);
        return Ok(vec![Field { offset: 0, ty }]);
    }
    let span = |field: &Field| field.offset as usize..(field.offset + field.ty.bytes()) as usize;
    let mut uncovered = vec![escapes; bytes as usize];
    loaded.iter().for_each(|field| uncovered[span(field)].fill(true));
    loaded.sort_by_key(|field| (field.ty != Type::Ptr, field.ty.bytes(), field.offset, field.ty));
    let fillers = [Type::I32, Type::I16, Type::I8].into_iter().flat_map(|ty| {
        (0..bytes / ty.bytes()).map(move |index| Field { offset: index * ty.bytes(), ty })
    });
    let mut chosen = Vec::new();
    for field in loaded.into_iter().chain(fillers) {
        if !uncovered[span(&field)].contains(&false) {
            uncovered[span(&field)].fill(false);
            chosen.push(field);
        }
    }
    chosen.sort_by_key(|field| field.offset);
    Ok(chosen)
}

/// Where following the addresses led.
#[derive(Default)]
struct Trail {
    found: FxHashSet<Place>,
    /// To several values, of which any could be the pointer.
    forks: bool,
    /// To a load of something other than a parameter.
    ends_in_memory: bool,
    /// To something that looks like no pointer, such as two halves being joined.
    ends_in_bits: bool,
}

struct Survey<'k> {
    kernel: &'k Kernel,
    /// The index of the parameter that each of these objects stands for.
    params: FxHashMap<ObjectId, usize>,
    /// For each 64-bit value, those that it may be, or be an offset from. And the reverse.
    sources: FxHashMap<Value, Vec<Value>>,
    derived: FxHashMap<Value, Vec<Value>>,
    /// The 64-bit loads, and where from.
    loads: FxHashMap<Value, Option<Place>>,
    /// The 64-bit stores to objects other than global ones.
    stores: FxHashMap<ObjectId, Vec<(Option<u64>, Value)>>,
    /// The fields that are known to be pointers.
    pointers: FxHashSet<Place>,
}

impl<'k> Survey<'k> {
    fn new(kernel: &'k Kernel, params: FxHashMap<ObjectId, usize>) -> Self {
        let mut survey = Survey {
            kernel,
            params,
            sources: FxHashMap::default(),
            derived: FxHashMap::default(),
            loads: FxHashMap::default(),
            stores: FxHashMap::default(),
            pointers: FxHashSet::default(),
        };
        for inst in kernel.placed_insts().map(|inst| &kernel.insts[inst]) {
            match (&inst.op, &inst.args[..]) {
                (Op::Binary(Add | Or), &[a, b]) | (Op::Select, &[_, a, b]) => {
                    survey.link(a, inst.results[0]);
                    survey.link(b, inst.results[0]);
                }
                (Op::Binary(Sub | And | Xor) | Op::Read(_), &[a, ..]) => {
                    survey.link(a, inst.results[0])
                }
                (Op::Warp(warpvet_ir::WarpOp::Shuffle), &[_, a, _]) => {
                    survey.link(a, inst.results[0])
                }
                (Op::Load(_), &[pointer]) if kernel.ty(inst.results[0]) == Type::I64 => {
                    survey.loads.insert(inst.results[0], place(kernel, pointer));
                }
                (Op::Store(_), &[pointer, value]) if kernel.ty(value) == Type::I64 => {
                    let place = place(kernel, pointer);
                    if let Some((object, offset)) =
                        place.filter(|at| kernel.objects[at.0].space != Space::Global)
                    {
                        survey.stores.entry(object).or_default().push((offset, value));
                    }
                }
                _ => {}
            }
        }
        for edge in kernel.blocks.values().flat_map(|block| block.terminator.edges()) {
            for (&arg, &param) in edge.args.iter().zip(&kernel.blocks[edge.block].params) {
                survey.link(arg, param);
            }
        }
        survey
    }

    fn link(&mut self, source: Value, value: Value) {
        if self.kernel.ty(value) == Type::I64 {
            self.sources.entry(value).or_default().push(source);
            self.derived.entry(source).or_default().push(value);
        }
    }

    /// `seeds` and all that derives from them.
    fn spread(&self, seeds: impl Iterator<Item = Value>) -> FxHashSet<Value> {
        let (mut reached, mut pending) = (FxHashSet::default(), seeds.collect::<Vec<_>>());
        while let Some(value) = pending.pop() {
            if reached.insert(value) {
                pending.extend(self.derived.get(&value).into_iter().flatten());
            }
        }
        reached
    }

    /// The operand and result of each cast that keeps the bits.
    fn casts(&self) -> impl Iterator<Item = (Value, Value)> {
        let insts = self.kernel.placed_insts().map(|inst| &self.kernel.insts[inst]);
        insts
            .filter(|inst| inst.op == Op::Cast(CastOp::Bits))
            .map(|inst| (inst.args[0], inst.results[0]))
    }

    fn loads_of(&self, wanted: impl Fn(Option<Place>) -> bool) -> impl Iterator<Item = Value> {
        self.loads.iter().filter(move |&(_, &place)| wanted(place)).map(|(&value, _)| value)
    }

    /// The places whose contents are used as only numbers are.
    fn numbers(&self) -> FxHashSet<Place> {
        let insts = self.kernel.placed_insts().map(|inst| &self.kernel.insts[inst]);
        let numeric = insts.filter(|inst| match inst.op {
            Op::Binary(op) => matches!(op, Mul | MulHigh(_) | Shl | Div(_) | Rem(Sign::Signed)),
            Op::Compare(Comparison::Lt(sign) | Comparison::Le(sign)) => sign == Sign::Signed,
            _ => false,
        });
        let places = numeric.flat_map(|inst| &inst.args).filter_map(|arg| *self.loads.get(arg)?);
        places.filter(|(_, offset)| offset.is_some()).collect()
    }

    /// Fills `pointers`, and says whether any doubt is left.
    fn find_pointers(&mut self) -> bool {
        let is_pointer = |value| self.kernel.ty(value) == Type::Ptr;
        let addresses: Vec<_> =
            self.casts().filter(|&(_, to)| is_pointer(to)).map(|cast| cast.0).collect();
        let exposed: Vec<_> =
            self.casts().filter(|&(from, _)| is_pointer(from)).map(|cast| cast.1).collect();
        let numbers = self.numbers();
        let possible = self.loads_of(|place| place.is_none_or(|place| !numbers.contains(&place)));
        let possible = self.spread(possible.chain(exposed.iter().copied()));
        loop {
            let known =
                self.loads_of(|place| place.is_some_and(|place| self.pointers.contains(&place)));
            let certain = self.spread(known.chain(exposed.iter().copied()));
            let trail = self.trace(addresses.clone(), &possible, &certain);
            if trail.found.is_subset(&self.pointers) {
                return self.leaves_doubt(&trail, &numbers);
            }
            self.pointers.extend(trail.found);
        }
    }

    /// Follows addresses back to the fields that they must come from.
    fn trace(
        &self,
        mut pending: Vec<Value>,
        possible: &FxHashSet<Value>,
        certain: &FxHashSet<Value>,
    ) -> Trail {
        let mut trail = Trail::default();
        let (mut seen, mut seen_places) = (FxHashSet::default(), FxHashSet::default());
        let is_open = |value: &Value| possible.contains(value) && !certain.contains(value);
        while let Some(value) = pending.pop() {
            if !seen.insert(value) {
                continue;
            }
            let sources = self.sources.get(&value).map_or(&[][..], Vec::as_slice);
            match (self.loads.get(&value), self.kernel.definition(value)) {
                (Some(&Some(place)), _) if self.params.contains_key(&place.0) => {
                    trail.forks |= place.1.is_none();
                    trail.found.insert(place);
                }
                (Some(&Some(place @ (object, Some(offset)))), _) if seen_places.insert(place) => {
                    let stores = self.stores.get(&object).into_iter().flatten();
                    pending.extend(
                        stores.filter(|store| store.0 == Some(offset)).map(|store| store.1),
                    );
                    trail.ends_in_memory = true;
                }
                (Some(_), _) => trail.ends_in_memory = true,
                (_, Some((Op::Binary(Add | Or), _))) => {
                    let terms = if sources.iter().any(|term| certain.contains(term)) {
                        certain
                    } else {
                        possible
                    };
                    if sources.iter().all(is_open) {
                        trail.forks = true;
                    } else {
                        trail.ends_in_bits |= !sources.iter().any(|term| terms.contains(term));
                        pending.extend(sources.iter().filter(|term| terms.contains(term)));
                    }
                }
                (_, Some((op, _))) if sources.is_empty() => {
                    trail.ends_in_bits |= !certain.contains(&value) && *op != Op::Unset;
                }
                _ => pending.extend(sources),
            }
        }
        trail
    }

    /// Whether an address could come from a parameter that was not found to be a pointer.
    fn leaves_doubt(&self, trail: &Trail, numbers: &FxHashSet<Place>) -> bool {
        let is_undecided = |place: Place| {
            self.params.contains_key(&place.0)
                && !self.pointers.contains(&place)
                && !numbers.contains(&place)
        };
        let undecided = self.spread(self.loads_of(|place| place.is_some_and(is_undecided)));
        let is_stored = self.stores.values().flatten().any(|(_, value)| undecided.contains(value));
        trail.forks
            || trail.ends_in_memory && is_stored
            || trail.ends_in_bits && !self.params.is_empty()
    }

    /// For each parameter, what is loaded from it, and whether any more of it could be.
    fn find_fields(&self, loaded: &mut [Vec<Field>], escapes: &mut [bool]) {
        let kernel = self.kernel;
        let recast = self.casts().map(|(from, to)| (from, kernel.ty(to)));
        let floats: FxHashMap<Value, Type> = recast.filter(|(_, ty)| ty.is_float()).collect();
        let param = |value| {
            let place = place(kernel, value)?;
            Some((*self.params.get(&place.0)?, place))
        };
        for inst in kernel.placed_insts().map(|inst| &kernel.insts[inst]) {
            for (index, place) in inst.args.iter().filter_map(|&arg| param(arg)) {
                match (&inst.op, place.1) {
                    (Op::Offset, _) => {}
                    (Op::Load(_), Some(offset)) => {
                        let (value, ty) = (inst.results[0], kernel.ty(inst.results[0]));
                        let ty = match ty == Type::I64 && self.pointers.contains(&place) {
                            true => Type::Ptr,
                            false => floats.get(&value).copied().unwrap_or(ty),
                        };
                        loaded[index].push(Field { offset, ty });
                    }
                    _ => escapes[index] = true,
                }
            }
        }
        let passed_on = kernel.blocks.values().flat_map(|block| block.terminator.args());
        passed_on.filter_map(param).for_each(|(index, _)| escapes[index] = true);
    }
}
