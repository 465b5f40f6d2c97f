//! Names, with their fields and subscripts.

use warpvet_ir::spec::{Arg, FloatNode, Int, IntOp, Place, Relation};
use warpvet_ir::{Def, Initial, Scalar, Space, Type, WARP_SIZE};

use super::{Lowerer, Term, When, choose, fold};
use crate::error::{Problem, Result, fail};
use crate::names::{Binding, Operand, object_of};
use crate::query::{self, Form, Query, Shape, launch_variable};
use crate::syntax::{Expr, Node, Path, Step, pointee};

/// A pointer, or an array, `offset` bytes past `base`.
pub struct Pointer {
    pub name: String,
    pub base: Operand,
    /// As in a [`Place`].
    pub via: Option<Int>,
    pub offset: Int,
}

type Finish<'f> = &'f dyn Fn(&mut Lowerer, Term) -> Result<Term>;

/// The part of a path that has been followed.
struct Cursor {
    /// With every subscript 0.
    spelling: String,
    shape: Shape,
    base: Operand,
    via: Option<Int>,
    /// Where the thing lies past `base`, unless it is `base` itself.
    offset: Option<Int>,
}

impl Lowerer<'_> {
    pub(super) fn path(&mut self, path: &Path) -> Result<Term> {
        self.path_then(path, &|_, term| Ok(term))
    }

    /// What `finish` makes of a path, or of each parameter that it can choose.
    pub(super) fn path_then(&mut self, path: &Path, finish: Finish) -> Result<Term> {
        let (head, rest) = path.split();
        let is_parameter = self.names.covers_parameter(&head)
            && (self.names.compiled(&head).is_none() || self.old_reads.is_some())
            && !self.bound.iter().any(|variable| variable == path.root)
            && launch_variable(path).is_none();
        if is_parameter {
            self.old_reads = self.old_reads.map(|count| count + 1);
            return self.parameter(head.clone(), head, rest, path.at, finish);
        }
        let term = self.other_path(path)?;
        finish(self, term)
    }

    fn other_path(&mut self, path: &Path) -> Result<Term> {
        let Path { root, at, .. } = *path;
        if let Some(depth) = self.bound.iter().rposition(|variable| variable == root) {
            if !path.steps.is_empty() {
                return fail(at, format!("`{root}` is an integer"));
            }
            return Ok(Term::Int(Int::Bound(depth)));
        }
        if let Some(variable) = launch_variable(path) {
            return self.launch(variable, at).map(Term::Int);
        }
        let (head, rest) = path.split();
        let compiled = self.names.compiled(&head);
        match compiled.or_else(|| self.names.object(&head, !rest.is_empty())) {
            Some(found) => self.follow(head, found, rest, at),
            None if head == query::WARP_SIZE => Ok(Term::Int(Int::Const(WARP_SIZE.into()))),
            None => fail(at, format!("`{head}` is not a parameter or constant")),
        }
    }

    /// `((const float *)p)[k]`, which reads a buffer as numbers of another type.
    pub(super) fn reinterpreted(&mut self, expr: &Expr) -> Result<Term> {
        let at = expr.at;
        if let Node::Index(base, index) = &expr.node
            && let Node::Cast(ty, operand) = &base.node
            && let Some(scalar) = pointee(ty)
            && let Term::Pointer(Pointer { name, base, offset, via }) = self.term(operand)?
        {
            let bytes = scalar.ty.bytes();
            let distance = fold::int_op(IntOp::Mul, self.int(index)?, Int::Const(bytes.into()));
            let offset = Some(fold::int_op(IntOp::Add, offset, distance));
            let shape = Shape { form: Form::Number(scalar), bytes };
            return self.number(Cursor { spelling: name, shape, base, offset, via }, scalar, at);
        }
        fail(at, "only a name can have a subscript or a field; write `p[k]`")
    }

    /// A call that the compiler has worked out.
    pub(super) fn constant_call(&mut self, spelling: &str, at: usize) -> Option<Result<Term>> {
        let found @ (Binding::Is(operand), _) = self.names.compiled(spelling)? else { return None };
        matches!(operand.data(self.names.kernel).def, Def::Const(_))
            .then(|| self.follow(spelling.to_owned(), found, &[], at))
    }

    /// Follows `steps` through an argument that was split into one parameter for each field.
    fn parameter(
        &mut self,
        name: String,
        spelling: String,
        steps: &[Step],
        at: usize,
        finish: Finish,
    ) -> Result<Term> {
        self.spend(at)?;
        if let Some(found) = self.names.parameter(&name) {
            let term = self.follow(spelling, found, steps, at)?;
            return finish(self, term);
        }
        let Some((step, rest)) = steps.split_first().filter(|_| self.names.covers_parameter(&name))
        else {
            return fail(at, format!("`{name}` is not a number or pointer among the parameters"));
        };
        let spelling = step.after(&spelling);
        let index = match step {
            Step::Field(_) => return self.parameter(step.after(&name), spelling, rest, at, finish),
            Step::Index(index) => index,
        };
        if let Int::Const(index) = self.int(index)? {
            return self.parameter(format!("{name}[{index}]"), spelling, rest, at, finish);
        }
        const MAX_CHOICES: usize = 64;
        let elements = (0..).map(|number| format!("{name}[{number}]"));
        let elements = elements.take_while(|element| self.names.covers_parameter(element));
        let elements: Vec<String> = elements.take(MAX_CHOICES + 1).collect();
        if !(1..=MAX_CHOICES).contains(&elements.len()) {
            return fail(at, format!("the subscript of `{name}` must be a constant"));
        }
        let unspecified = Int::Binary(IntOp::Div, Int::Const(0).into(), Int::Const(0).into());
        let mut term = Term::Int(unspecified);
        for (number, element) in elements.into_iter().enumerate().rev() {
            let chosen = fold::compare(Relation::Eq, self.int(index)?, Int::Const(number as i128));
            term = choose(
                chosen,
                self.parameter(element, spelling.clone(), rest, at, finish)?,
                term,
                at,
            )?;
        }
        Ok(term)
    }

    fn follow(
        &mut self,
        spelling: String,
        (binding, shape): (Binding, Shape),
        steps: &[Step],
        at: usize,
    ) -> Result<Term> {
        let (base, offset) = match binding {
            Binding::Is(operand) => (operand, None),
            Binding::At(operand, offset) => (operand, Some(Int::Const(offset.into()))),
        };
        let mut cursor = Cursor { spelling, shape, base, via: None, offset };
        for step in steps {
            cursor = self.step(cursor, *step, at)?;
        }
        match cursor.shape.form {
            Form::Number(scalar) => self.number(cursor, scalar, at),
            _ => self.pointer_at(cursor, at).map(Term::Pointer),
        }
    }

    fn step(&mut self, cursor: Cursor, step: Step, at: usize) -> Result<Cursor> {
        let spelling = step.after(&cursor.spelling);
        let base = cursor.base;
        let mut via = cursor.via.clone();
        let (shape, start, distance) = match step {
            Step::Index(index) => {
                let pointer = self.pointer_at(cursor, at)?;
                let element = self.element(&pointer, at)?;
                via = pointer.via;
                let stride = Int::Const(element.bytes.into());
                (element, pointer.offset, fold::int_op(IntOp::Mul, self.int(index)?, stride))
            }
            Step::Field(field) => {
                let (Some((shape, distance)), Some(start)) =
                    (self.field(&cursor, field), cursor.offset)
                else {
                    let name = cursor.spelling;
                    return fail(at, format!("`{name}` has no field `{field}` that is known here"));
                };
                (shape, start, Int::Const(distance.into()))
            }
        };
        Ok(Cursor {
            spelling,
            shape,
            base,
            via,
            offset: Some(fold::int_op(IntOp::Add, start, distance)),
        })
    }

    fn field(&self, cursor: &Cursor, field: &str) -> Option<(Shape, u64)> {
        if let Some(pointee) = self.names.pointee(&Step::Field(field).after(&cursor.spelling))
            && self.names.answers.shapes.is_empty()
            && !cursor.spelling.contains('.')
        {
            return Some((Shape::POINTER, pointee.holder?.offset));
        }
        let answers = self.names.answers;
        let shape = *answers.shapes.get(&Step::Field(field).after(&cursor.spelling))?;
        if cursor.shape.form == Form::Vector {
            return Some((shape, lane(field)? * shape.bytes));
        }
        let query = Query::Offset { base: cursor.spelling.clone(), field: field.to_owned() };
        Some((shape, *answers.offsets.get(&query)?))
    }

    pub(super) fn element(&self, pointer: &Pointer, at: usize) -> Result<Shape> {
        let name = &pointer.name;
        let element = match pointer.via {
            Some(_) => self.names.pointee_element(name),
            None => self.names.element(&format!("{name}[0]"), pointer.base),
        };
        element.filter(|element| element.bytes > 0).ok_or_else(|| {
            Problem::new(at, format!("the elements of `{name}` have no size; use `bytes({name})`"))
        })
    }

    /// The argument for a pointer that is used as a whole.
    pub(super) fn pointer_arg(&mut self, pointer: &Pointer, at: usize) -> Result<Arg> {
        if pointer.via.is_some() {
            return fail(
                at,
                format!("`{}` is a pointer in memory, to which this does not apply", pointer.name),
            );
        }
        if pointer.offset != Int::Const(0) {
            return fail(at, format!("`{}` is a part of an object, not a whole one", pointer.name));
        }
        self.arg(pointer.base, &pointer.name, at)
    }

    /// The bytes from a pointer in memory to the end of its buffer.
    pub(super) fn bytes_behind(&mut self, pointer: Pointer, at: usize) -> Result<Int> {
        let Pointer { name, base, via, offset } = pointer;
        self.place(base, via, offset, &name, at).map(Int::Bytes)
    }

    fn place(
        &mut self,
        base: Operand,
        via: Option<Int>,
        offset: Int,
        name: &str,
        at: usize,
    ) -> Result<Place> {
        let pointer = self.memory_arg(base, name, at)?;
        self.old_reads = self.old_reads.map(|count| count + 1);
        let old = self.when == When::Launch || self.old_reads.is_some();
        Ok(Place { pointer, via: via.map(Box::new), offset: offset.into(), old })
    }

    /// The argument for a pointer whose memory is read.
    pub(super) fn memory_arg(&mut self, base: Operand, name: &str, at: usize) -> Result<Arg> {
        let kernel = self.names.kernel;
        let space = object_of(kernel, base.data(kernel).def).map(|id| kernel.objects[id].space);
        if (self.when == When::Launch || self.old_reads.is_some())
            && matches!(space, Some(Space::Shared | Space::Private))
        {
            return fail(at, format!("`{name}` holds nothing when the kernel starts"));
        }
        if self.when == When::End && matches!(space, Some(Space::Shared | Space::Private)) {
            return fail(at, format!("`{name}` is gone when the launch ends"));
        }
        self.arg(base, name, at)
    }

    /// The bits of a number that is a constant, or an entry of a constant table.
    fn constant(&self, cursor: &Cursor, ty: Type) -> Option<u64> {
        let kernel = self.names.kernel;
        let (object, offset) = match (cursor.base.data(kernel).def, &cursor.offset) {
            (Def::Const(bits), None) => return Some(bits),
            (Def::Object(object), Some(Int::Const(offset))) => {
                (&kernel.objects[object], u64::try_from(*offset).ok()?)
            }
            _ => return None,
        };
        let (Initial::Bytes(table), Space::Constant) = (&object.initial, object.space) else {
            return None;
        };
        let end = offset.checked_add(ty.bytes()).filter(|&end| Some(end) <= object.bytes)?;
        let byte = |at: u64| u64::from(table.get(at as usize).copied().unwrap_or(0));
        Some((offset..end).rev().fold(0, |bits, at| bits << 8 | byte(at)))
    }

    fn number(&mut self, cursor: Cursor, scalar: Scalar, at: usize) -> Result<Term> {
        let Scalar { ty, sign } = scalar;
        let float = |node| Term::Float(fold::float(ty, node));
        match self.constant(&cursor, ty) {
            Some(bits) if ty.is_float() => return Ok(float(FloatNode::Const(bits))),
            Some(bits) => return Ok(Term::Int(Int::Const(ty.interpret(bits, sign)))),
            None => {}
        }
        let Some(offset) = cursor.offset else {
            let arg = self.arg(cursor.base, &cursor.spelling, at)?;
            return Ok(if ty.is_float() {
                float(FloatNode::Arg(arg))
            } else {
                Term::Int(Int::Arg(arg, sign))
            });
        };
        let place = self.place(cursor.base, cursor.via, offset, &cursor.spelling, at)?;
        Ok(match ty {
            Type::Bool => Term::Int(Int::Load(place, Scalar::BYTE)),
            _ if ty.is_float() => float(FloatNode::Load(place)),
            _ => Term::Int(Int::Load(place, scalar)),
        })
    }

    fn pointer_at(&self, cursor: Cursor, at: usize) -> Result<Pointer> {
        let Cursor { spelling: name, shape, base, via, offset } = cursor;
        let kernel = self.names.kernel;
        let holder = object_of(kernel, base.data(kernel).def).filter(|_| via.is_none());
        match shape.form {
            Form::Array => {}
            Form::Pointer if offset.is_none() => {}
            Form::Pointer
                if holder.is_some_and(|holder| kernel.pointees(holder).next().is_some()) =>
            {
                return Ok(Pointer { name, base, via: offset, offset: Int::Const(0) });
            }
            Form::Pointer => {
                return fail(at, format!("a contract cannot follow `{name}`, a pointer in memory"));
            }
            Form::Number(_) => return fail(at, format!("`{name}` is not a pointer or an array")),
            Form::Vector | Form::Other => {
                return fail(at, format!("`{name}` is not a number, a pointer or an array"));
            }
        }
        Ok(Pointer { name, base, via, offset: offset.unwrap_or(Int::Const(0)) })
    }
}

/// The number of the lane that OpenCL calls `x`, `r` or `s0`, and so on.
fn lane(name: &str) -> Option<u64> {
    match name.as_bytes() {
        [letter] => Some(b"xyzwrgba".iter().position(|known| known == letter)? as u64 % 4),
        [b's' | b'S', digit] => char::from(*digit).to_digit(16).map(u64::from),
        _ => None,
    }
}
