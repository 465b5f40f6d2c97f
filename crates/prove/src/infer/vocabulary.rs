//! The atoms that a clause can name.

use rustc_hash::FxHashMap;
use warpvet_ir::{Kernel, ObjectId, ParamKind, Quantity, Scalar, Sign, Space, Spelling};

use crate::inputs::{Choice, Inputs};
use crate::term::{Atom, Cond, Head, Poly, Spellings, Terms};

/// A number of this size is a limit of some type, and not one that the programmer chose.
pub const HUGE: i128 = 1 << 27;

pub struct Vocabulary<'a> {
    pub kernel: &'a Kernel,
    pub spellings: Spellings,
    choices: FxHashMap<Atom, Choice>,
}

impl<'a> Vocabulary<'a> {
    pub fn new(kernel: &'a Kernel, inputs: &Inputs) -> Self {
        let choices = inputs.choices.iter().map(|&(choice, atom)| (atom, choice)).collect();
        let mut vocabulary = Vocabulary { kernel, spellings: Spellings::default(), choices };
        for (id, object) in inputs.objects.iter().filter(|(_, object)| object.null != Cond::FALSE) {
            let name = vocabulary.object_name(id);
            let texts = match kernel.rules.spelling {
                Spelling::OpenCl => [format!("!{name}"), name.to_owned()],
                _ => [format!("{name} == nullptr"), format!("{name} != nullptr")],
            };
            vocabulary.spellings.conds.extend([object.null, !object.null].into_iter().zip(texts));
        }
        let fractions = inputs.multiples.iter().map(|each| (each.factor, (each.whole, each.unit)));
        vocabulary.spellings.fractions.extend(fractions);
        vocabulary
    }

    pub fn choice(&self, atom: Atom) -> Option<Choice> {
        self.choices.get(&atom).copied()
    }

    /// The parameter or size that a variable stands for.
    pub fn whole(&self, var: Atom) -> Poly {
        Poly::from(var) * self.spellings.fractions.get(&var).map_or(1, |fraction| fraction.1)
    }

    pub fn object_name(&self, id: ObjectId) -> &'a str {
        let points_to_it = |kind| matches!(kind, ParamKind::Pointer { object, .. } if object == id);
        let param = self.kernel.params.values().find(|param| points_to_it(param.kind));
        param.map_or(&self.kernel.objects[id].name, |param| &param.name)
    }

    /// The name of an object, or of any one of a pointee's buffers, after the quantifier that it needs.
    pub fn each_buffer(&self, id: ObjectId) -> (String, String) {
        let object = &self.kernel.objects[id];
        let Some(holder) = object.holder else {
            return (String::new(), self.object_name(id).to_owned());
        };
        let is_free = |name: &&str| self.kernel.params.values().all(|param| param.name != *name);
        let index = ["p", "q", "which"].into_iter().find(is_free).unwrap_or("which_");
        let each = format!("forall {index} in 0..len({}): ", self.object_name(holder.object));
        (if object.name.contains("[]") { each } else { String::new() }, object.pointer_name(index))
    }

    pub fn is_parameter(&self, atom: Atom) -> bool {
        let Some(Choice::Param(id)) = self.choice(atom) else { return false };
        self.kernel.params[id].kind.ty().is_int()
    }

    pub fn is_dimension(&self, atom: Atom, quantity: Quantity) -> bool {
        matches!(self.choice(atom), Some(Choice::Dimension(var)) if var.quantity == quantity)
    }

    /// The object whose size `atom` is.
    pub fn measured(&self, atom: Atom) -> Option<ObjectId> {
        if let Some(Choice::Bytes(object)) = self.choice(atom) { Some(object) } else { None }
    }

    /// The array that an input is read from: its buffer, cast if that holds structs or vectors.
    pub fn array(&self, id: ObjectId, scalar: Scalar) -> String {
        let name = self.object_name(id);
        if self.kernel.objects[id].element.bytes == scalar.ty.bytes() {
            return name.to_owned();
        }
        let sign = if scalar.sign == Sign::Signed { "" } else { "unsigned " };
        let ty = ["char", "short", "int", "long"][scalar.ty.bytes().ilog2() as usize];
        format!("((const {sign}{ty} *){name})")
    }

    /// The object of an atom that is an integer element or field of an input, and its index in
    /// the [array](Vocabulary::array).
    pub fn element(&self, terms: &Terms, atom: Atom) -> Option<(ObjectId, Poly)> {
        let Head::Input(id, scalar @ Scalar { ty, .. }) = terms.head(atom) else { return None };
        let (object, offset) = (&self.kernel.objects[id], &terms.node(atom).args[0]);
        let size = i128::from(ty.bytes());
        let is_field = object.element.bytes > ty.bytes() && object.bytes.is_none();
        let is_whole = (is_field || object.element == scalar.into())
            && offset.terms().iter().all(|term| term.1 % size == 0);
        (is_whole && object.holder.is_none() && ty.is_int() && object.space != Space::Private)
            .then(|| (id, offset.div_floor(size)))
    }

    /// Whether a clause can name an atom without a quantifier.
    pub fn is_plain(&self, terms: &Terms, atom: Atom) -> bool {
        !terms.is_local(atom) && self.can_name(terms, atom)
    }

    /// Whether a clause can name an atom, given an index for each element that it reads.
    pub fn can_name(&self, terms: &Terms, atom: Atom) -> bool {
        let node = terms.node(atom);
        let operands =
            || node.args.iter().flat_map(Poly::atoms).all(|arg| self.can_name(terms, arg));
        match node.head {
            Head::Var(_) => {
                self.is_parameter(atom) || matches!(self.choice(atom), Some(Choice::Dimension(_)))
            }
            Head::Input(..) => {
                self.element(terms, atom).is_some() && (terms.is_local(atom) || operands())
            }
            Head::Div | Head::Mod => {
                node.args[0].as_constant().is_none_or(|value| value > 0)
                    && node.args[1].as_constant().is_none_or(|divisor| divisor < HUGE)
                    && operands()
            }
            Head::Ite(cond) => !terms.is_base(atom) && operands() && self.can_state(terms, cond),
            Head::Min | Head::Max | Head::And | Head::Or | Head::Xor | Head::Pow2 => operands(),
            _ => false,
        }
    }

    pub fn can_state(&self, terms: &Terms, cond: Cond) -> bool {
        let is_null = |atom| matches!(self.choice(atom), Some(Choice::Null(_)));
        terms
            .walk(&[cond], |_| false)
            .into_iter()
            .all(|atom| is_null(atom) || self.can_name(terms, atom))
    }

    /// The elements that `conds` read, but not those that only their indexes read.
    pub fn elements(&self, terms: &Terms, conds: &[Cond]) -> Vec<Atom> {
        let is_input = |atom| matches!(terms.head(atom), Head::Input(..));
        let mut atoms = terms.walk(conds, |atom| !is_input(atom) || !terms.is_local(atom));
        atoms.retain(|&atom| is_input(atom));
        atoms
    }
}
