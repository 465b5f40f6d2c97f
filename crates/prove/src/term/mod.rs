//! Symbolic values: polynomials over atoms, and conditions on them.
//!
//! Everything is hash-consed and simplified as it is built. Simplification uses only what holds
//! for all values of the variables within their ranges, never a path condition, so every atom is
//! a total function of its variables and its [definition](Terms::definition) may be assumed
//! anywhere.

mod arith;
mod bits;
mod cond;
mod define;
mod poly;
mod print;
mod range;
mod relate;
mod subst;
mod tautology;

use std::rc::Rc;
use std::time::Instant;

pub use arith::balanced;
pub use cond::{Cond, Shape};
pub use define::Universal;
pub use poly::{Atom, Mono, Poly, gcd};
pub use print::{Printer, Spellings};
pub use range::{INFINITY, Range};
use rustc_hash::FxHashMap;
pub use subst::Subst;
use warpvet_ir::{FloatRelations, ObjectId, Op, Scalar, Sign, Type, eval};

/// A function about which nothing is known but its range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    id: u32,
    range: Range,
    /// Whether its values are parts of objects' addresses.
    is_base: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    Var(u32),
    Apply(Function),
    /// What the object held at the byte offset when the kernel started. With two more arguments,
    /// the same wherever that lies between them, and elsewhere anything between them.
    Input(ObjectId, Scalar),
    /// Rounds down. Nothing is known of it, or of `Mod`, unless the divisor is positive.
    Div,
    Mod,
    Ite(Cond),
    Min,
    Max,
    /// This and those below take natural numbers, and nothing is known of them otherwise.
    And,
    Or,
    Xor,
    Pow2,
    CountOnes,
    /// The number of bits up to the highest one.
    BitLength,
    /// Of zero, nothing is known.
    TrailingZeros,
    /// As many low bits as the second argument says, up to 64, in the opposite order.
    Reversed,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub head: Head,
    pub args: Vec<Poly>,
}

/// A sorted set of atoms.
pub type Atoms = Rc<[Atom]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The same for every thread: a parameter, a size.
    Input,
    /// As `Input`, and a part of an object's address.
    Base,
    /// Differs between threads or between a loop's iterations.
    Local,
}

struct AtomData {
    node: Rc<Node>,
    range: Range,
    locals: Atoms,
    depth: u32,
    has_base: bool,
    reads_data: bool,
}

pub struct Terms {
    atoms: Vec<AtomData>,
    atom_ids: FxHashMap<Rc<Node>, Atom>,
    names: Vec<String>,
    functions: u32,
    bytes: usize,
    operations: FxHashMap<(Op, Type, Type), Function>,
    conds: cond::Conds,
    definitions: define::Definitions,
    none: Atoms,
    /// Whether a term outgrew its representation, so that no conclusion may be drawn from any.
    pub overflowed: bool,
    /// The steps that the algebra has taken on these terms, and when it must give up.
    pub work: i64,
    pub deadline: Option<Instant>,
    /// The work after which questions get no answer, until more is allowed.
    work_limit: i64,
}

impl Terms {
    pub fn new() -> Self {
        let none: Atoms = Rc::new([]);
        let mut terms = Terms {
            atoms: Vec::new(),
            atom_ids: FxHashMap::default(),
            names: Vec::new(),
            functions: 0,
            bytes: 0,
            operations: FxHashMap::default(),
            conds: cond::Conds::new(none.clone()),
            definitions: define::Definitions::default(),
            none,
            overflowed: false,
            work: 0,
            deadline: None,
            work_limit: i64::MAX,
        };
        // Monomials use 0 for no atom.
        terms.var("", Range::ALL, Role::Input);
        terms
    }

    pub fn until(deadline: Instant) -> Self {
        Terms { deadline: Some(deadline), ..Terms::new() }
    }

    pub fn var(&mut self, name: impl Into<String>, range: Range, role: Role) -> Atom {
        self.names.push(name.into());
        let atom = self.intern(Head::Var(self.names.len() as u32 - 1), Vec::new(), range);
        let data = &mut self.atoms[atom.0 as usize];
        data.has_base = role == Role::Base;
        if role == Role::Local {
            data.locals = Rc::new([atom]);
        }
        atom
    }

    /// Whether further work on these terms is pointless.
    pub fn is_spent(&self) -> bool {
        self.overflowed || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Limits the steps that all further questions take together.
    pub fn allow(&mut self, steps: Option<i64>) {
        self.work_limit = steps.map_or(i64::MAX, |steps| self.work + steps);
    }

    /// Counts work outside the algebra against the limit.
    pub fn charge(&mut self, steps: i64) {
        self.work_limit -= steps;
    }

    /// Whether further questions get no answer.
    pub fn is_exhausted(&self) -> bool {
        self.work >= self.work_limit || self.is_spent()
    }

    pub fn function(&mut self, range: Range) -> Function {
        self.functions += 1;
        Function { id: self.functions, range, is_base: false }
    }

    /// A function whose values are as variables of [`Role::Base`].
    pub fn base_function(&mut self, range: Range) -> Function {
        Function { is_base: true, ..self.function(range) }
    }

    pub fn apply(&mut self, function: Function, args: Vec<Poly>) -> Poly {
        self.atom(Head::Apply(function), args, function.range)
    }

    /// An operation that is not interpreted, but gives equal results for equal operands.
    pub fn operation(&mut self, op: &Op, from: Type, to: Type, args: Vec<Poly>) -> Poly {
        let range = match to {
            Type::I32 | Type::I64 => to.limits(Sign::Signed),
            _ => to.limits(Sign::Unsigned),
        };
        let fresh = self.function(range.into());
        let function = *self.operations.entry((op.clone(), from, to)).or_insert(fresh);
        self.apply(function, args)
    }

    /// The operation, with its operand and result types, that an atom's head stands for.
    pub fn operation_of(&self, head: Head) -> Option<&(Op, Type, Type)> {
        let Head::Apply(function) = head else { return None };
        self.operations.iter().find(|each| *each.1 == function).map(|each| each.0)
    }

    pub fn float_compare(&mut self, relations: FloatRelations, ty: Type, args: Vec<Poly>) -> Cond {
        if let [Some(a), Some(b)] = [0, 1].map(|side| args[side].as_constant()) {
            return eval::float_compare(relations, ty, a as u64 & ty.mask(), b as u64 & ty.mask())
                .into();
        }
        let flag = self.operation(&Op::FloatCompare(relations), ty, Type::Bool, args);
        self.at_least_zero(flag - 1)
    }

    /// An unknown number in `range` that the variables `of` determine.
    pub fn unknown(&mut self, range: Range, of: &[Atom]) -> Poly {
        let function = self.function(range);
        self.apply(function, of.iter().map(|&var| var.into()).collect())
    }

    pub fn input(&mut self, object: ObjectId, scalar: Scalar, offset: Poly) -> Poly {
        self.atom(Head::Input(object, scalar), vec![offset], scalar.ty.limits(scalar.sign).into())
    }

    /// An input, wherever it lies in `range`, as an atom whose interval says so.
    pub fn input_within(
        &mut self,
        object: ObjectId,
        scalar: Scalar,
        offset: Poly,
        range: Range,
    ) -> Poly {
        self.atom(
            Head::Input(object, scalar),
            vec![offset, range.lo.into(), range.hi.into()],
            range,
        )
    }

    fn atom(&mut self, head: Head, args: Vec<Poly>, range: Range) -> Poly {
        range.as_point().map_or_else(|| self.intern(head, args, range).into(), Poly::from)
    }

    fn intern(&mut self, head: Head, args: Vec<Poly>, range: Range) -> Atom {
        let node = Node { head, args };
        if let Some(&atom) = self.atom_ids.get(&node) {
            return atom;
        }
        self.overflowed |= node.args.iter().any(Poly::is_too_big);
        if self.atoms.len() >= poly::MAX_ATOMS {
            self.overflowed = true;
            return Atom(1);
        }
        let mut locals = self.locals_of_all(&node.args);
        let mut depth = node.args.iter().map(|arg| self.depth(arg)).max().unwrap_or(0);
        let mut has_base = matches!(head, Head::Apply(Function { is_base: true, .. }));
        if let Head::Ite(cond) = head {
            locals = union(&locals, self.cond_locals(cond));
            depth = depth.max(self.cond_depth(cond));
            has_base = node.args.iter().any(|arg| self.has_base(arg));
        }
        let reads_data = matches!(head, Head::Apply(_) | Head::Input(..))
            || node.args.iter().flat_map(Poly::atoms).any(|atom| self.reads_data(atom));
        self.spend(node.args.iter().map(|arg| arg.terms().len()).sum());
        let (atom, node) = (Atom(self.atoms.len() as u32), Rc::new(node));
        self.atoms.push(AtomData {
            node: node.clone(),
            range,
            locals,
            depth: depth + 1,
            has_base,
            reads_data,
        });
        self.atom_ids.insert(node, atom);
        atom
    }

    /// Counts the memory of a new atom or condition with this many parts.
    fn spend(&mut self, parts: usize) {
        const MAX_BYTES: usize = 250 << 20;
        self.bytes += 256 + 32 * parts;
        self.overflowed |= self.bytes > MAX_BYTES;
    }

    pub fn node(&self, atom: Atom) -> &Rc<Node> {
        &self.atoms[atom.0 as usize].node
    }

    pub fn head(&self, atom: Atom) -> Head {
        self.node(atom).head
    }

    /// The node of a polynomial that is one atom with this head.
    pub fn matching(&self, poly: &Poly, head: Head) -> Option<Rc<Node>> {
        poly.as_atom().map(|atom| self.node(atom)).filter(|node| node.head == head).cloned()
    }

    /// The condition and node of a polynomial that is one choice.
    pub fn matching_choice(&self, poly: &Poly) -> Option<(Cond, Rc<Node>)> {
        let node = self.node(poly.as_atom()?);
        if let Head::Ite(cond) = node.head { Some((cond, node.clone())) } else { None }
    }

    pub fn is_var(&self, atom: Atom) -> bool {
        matches!(self.head(atom), Head::Var(_))
    }

    #[inline]
    pub fn atom_range(&self, atom: Atom) -> Range {
        self.atoms[atom.0 as usize].range
    }

    /// Records that, wherever it matters, a variable lies in `range`.
    pub fn narrow(&mut self, var: Atom, range: Range) {
        let known = &mut self.atoms[var.0 as usize].range;
        if !known.meet(range).is_empty() {
            *known = known.meet(range);
        }
    }

    pub fn range(&self, poly: &Poly) -> Range {
        poly.range(|atom| self.atom_range(atom))
    }

    /// The local variables that an atom depends on.
    pub fn atom_locals(&self, atom: Atom) -> &Atoms {
        &self.atoms[atom.0 as usize].locals
    }

    pub fn is_local(&self, atom: Atom) -> bool {
        !self.atom_locals(atom).is_empty()
    }

    pub fn locals(&self, poly: &Poly) -> Atoms {
        self.locals_of_all([poly])
    }

    pub fn locals_of_all<'a>(&self, polys: impl IntoIterator<Item = &'a Poly>) -> Atoms {
        let atoms = polys.into_iter().flat_map(Poly::atoms);
        atoms.fold(self.none.clone(), |all, atom| union(&all, self.atom_locals(atom)))
    }

    pub fn depends_on(&self, poly: &Poly, vars: &[Atom]) -> bool {
        poly.atoms().any(|atom| overlap(self.atom_locals(atom), vars))
    }

    /// How deeply atoms nest.
    pub fn depth(&self, poly: &Poly) -> u32 {
        poly.atoms().map(|atom| self.atoms[atom.0 as usize].depth).max().unwrap_or(0)
    }

    /// Whether an atom is, or chooses between, addresses of objects.
    pub fn is_base(&self, atom: Atom) -> bool {
        self.atoms[atom.0 as usize].has_base
    }

    /// Whether an atom is, or is computed from, an input or an unknown.
    pub fn reads_data(&self, atom: Atom) -> bool {
        self.atoms[atom.0 as usize].reads_data
    }

    pub fn has_base(&self, poly: &Poly) -> bool {
        poly.atoms().any(|atom| self.is_base(atom))
    }
}

pub fn overlap(a: &[Atom], b: &[Atom]) -> bool {
    a.iter().any(|atom| b.contains(atom))
}

pub fn union(a: &Atoms, b: &Atoms) -> Atoms {
    let covers = |a: &Atoms, b: &Atoms| {
        Rc::ptr_eq(a, b) || b.iter().all(|atom| a.binary_search(atom).is_ok())
    };
    if covers(a, b) {
        return a.clone();
    }
    if covers(b, a) {
        return b.clone();
    }
    let mut all = [&a[..], &b[..]].concat();
    all.sort_unstable();
    all.dedup();
    all.into()
}
