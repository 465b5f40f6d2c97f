//! The functions that contracts know.

use warpvet_ir::math::MathFn;
use warpvet_ir::spec::{Arg, Bool, Float, FloatNode, Int, IntOp, Relation};
use warpvet_ir::{Def, FloatOp, LaunchVar, Quantity, Scalar, Type, eval};

use super::path::Pointer;
use super::{Effect, Lowerer, Term, When, arithmetic, choose, common_float, float_of, fold};
use crate::error::{Result, fail};
use crate::query::Form;
use crate::syntax::{Binary, Expr, Node, Path};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Len,
    Bytes,
    Old,
    Distinct,
    Aligned,
    MayAlias,
    Uninitialized,
    MayBeNonfinite,
    BoxBytes,
    Launch(Quantity),
    GlobalSize,
    GlobalId,
    Extreme(IntOp),
    Abs,
    /// With the type that its name fixes, as `sqrtf` does.
    Float(FloatOp, Option<Type>),
    Math(MathFn, Option<Type>),
    /// `floor` or `ceil`: the nearest integer, moved by this step if it stands so to the operand.
    Integral(Relation, IntOp),
    Widen,
    IsNan,
    /// Whether the magnitude stands so to infinity.
    Magnitude(Relation),
    /// What `INFINITY` expands to.
    Infinity(Type),
}

impl Function {
    pub fn named(name: &str) -> Option<Self> {
        use Function::*;
        let name = name.strip_prefix("std::").unwrap_or(name);
        Some(match name {
            "len" => Len,
            "bytes" => Bytes,
            "old" => Old,
            "distinct" => Distinct,
            "aligned" => Aligned,
            "may_alias" => MayAlias,
            "uninitialized" => Uninitialized,
            "may_be_nonfinite" => MayBeNonfinite,
            "box_bytes" => BoxBytes,
            "get_local_id" => Launch(Quantity::ThreadIdx),
            "get_group_id" => Launch(Quantity::BlockIdx),
            "get_local_size" | "get_local_range" => Launch(Quantity::BlockDim),
            "get_num_groups" | "get_group_range" => Launch(Quantity::GridDim),
            "get_global_size" | "get_global_range" => GlobalSize,
            "get_global_id" => GlobalId,
            "min" => Extreme(IntOp::Min),
            "max" => Extreme(IntOp::Max),
            "abs" | "labs" | "llabs" => Abs,
            "floor" | "floorf" => Integral(Relation::Gt, IntOp::Sub),
            "ceil" | "ceilf" => Integral(Relation::Lt, IntOp::Add),
            "__half2float" | "__bfloat162float" => Widen,
            "isnan" => IsNan,
            "isinf" => Magnitude(Relation::Eq),
            "isfinite" => Magnitude(Relation::Lt),
            "__warpvet_inff" | "__builtin_inff" | "__builtin_huge_valf" => Infinity(Type::F32),
            "__builtin_inf" | "__builtin_huge_val" => Infinity(Type::F64),
            _ => Self::on_floats(name, None)
                .or_else(|| Self::on_floats(name.strip_suffix('f')?, Some(Type::F32)))?,
        })
    }

    /// Whether it reads the launch, as SYCL's `nd_item` has methods to do.
    pub fn reads_launch(self) -> bool {
        matches!(self, Function::Launch(_) | Function::GlobalSize | Function::GlobalId)
    }

    fn on_floats(name: &str, ty: Option<Type>) -> Option<Self> {
        let op = match name {
            "fabs" => FloatOp::Abs,
            "sqrt" => FloatOp::Sqrt,
            "rint" | "nearbyint" => FloatOp::Round,
            "fmin" => FloatOp::Min,
            "fmax" => FloatOp::Max,
            "copysign" => FloatOp::CopySign,
            "fma" => FloatOp::Fma,
            _ if name.starts_with("fast_") => return None,
            _ => return Some(Function::Math(name.parse().ok()?, ty)),
        };
        Some(Function::Float(op, ty))
    }

    fn arity(self) -> usize {
        match self {
            Function::Infinity(_) => 0,
            Function::Distinct | Function::Aligned | Function::MayAlias | Function::Extreme(_) => 2,
            Function::Float(op, _) => op.arity(),
            Function::Math(function, _) => function.arity(),
            _ => 1,
        }
    }
}

fn check_arity(name: &str, function: Function, args: &[Expr], at: usize) -> Result<()> {
    match function.arity() {
        arity if arity == args.len() => Ok(()),
        1 => fail(at, format!("`{name}` takes 1 argument")),
        arity => fail(at, format!("`{name}` takes {arity} arguments")),
    }
}

impl Lowerer<'_> {
    /// Records the standing assumption that `expr` lifts, and says whether it lifts one.
    pub(super) fn lift(&mut self, expr: &Expr) -> Result<bool> {
        if let Node::Binary(Binary::Compare(Relation::Eq), call, bytes) = &expr.node
            && let Node::Call { function: name, args, .. } = &call.node
            && Function::named(name) == Some(Function::BoxBytes)
        {
            check_arity(name, Function::BoxBytes, args, expr.at)?;
            return self.box_bytes(&args[0], bytes).map(|()| true);
        }
        let Node::Call { function: name, args, .. } = &expr.node else { return Ok(false) };
        let Some(
            function @ (Function::MayAlias | Function::Uninitialized | Function::MayBeNonfinite),
        ) = Function::named(name)
        else {
            return Ok(false);
        };
        check_arity(name, function, args, expr.at)?;
        if function == Function::MayBeNonfinite
            && let Term::Float(number) = self.term(&args[0])?
        {
            let FloatNode::Arg(arg) = *number.node else {
                return fail(args[0].at, "expected a buffer or a float parameter");
            };
            self.effects.push(Effect::MayBeNonfinite(arg));
            return Ok(true);
        }
        let first = self.buffer(&args[0])?;
        let effect = match function {
            Function::MayAlias => Effect::MayAlias(first, self.buffer(&args[1])?),
            Function::Uninitialized => Effect::Uninitialized(first),
            _ => Effect::MayBeNonfinite(first),
        };
        self.effects.push(effect);
        Ok(true)
    }

    fn box_bytes(&mut self, map: &Expr, bytes: &Expr) -> Result<()> {
        let maps = warpvet_ir::transform::tensor_maps(self.names.kernel);
        let name = Path::of(map).map(|path| path.spelling());
        let Some(name) =
            maps.into_iter().find_map(|(_, own)| own.filter(|own| Some(own) == name.as_ref()))
        else {
            return fail(map.at, "the kernel copies through no tensor map of this name");
        };
        match self.int(bytes)? {
            Int::Const(bytes @ 1..=0xf_ffff) if bytes % 16 == 0 => {
                self.effects.push(Effect::BoxBytes(name, bytes as u32));
                Ok(())
            }
            _ => fail(bytes.at, "a box's size is a constant multiple of 16, below 2^20"),
        }
    }

    pub(super) fn call(
        &mut self,
        name: &str,
        args: &[Expr],
        spelling: &str,
        at: usize,
    ) -> Result<Term> {
        let Some(function) = Function::named(name) else {
            return self.constant_call(spelling, at).unwrap_or_else(|| {
                fail(
                    at,
                    format!("`{name}` is no contract function, and this call is not a constant"),
                )
            });
        };
        check_arity(name, function, args, at)?;
        match function {
            Function::Len | Function::Bytes => self.length(function, &args[0]),
            Function::Old => self.old(&args[0], at),
            Function::Distinct => self.distinct(&args[0], &args[1]).map(Term::Bool),
            Function::Aligned => self.aligned(&args[0], &args[1]).map(Term::Bool),
            Function::MayAlias | Function::Uninitialized | Function::MayBeNonfinite => {
                fail(at, format!("`{name}` stands alone in a `requires`, or joined to it by `&&`"))
            }
            Function::BoxBytes => fail(
                at,
                "`box_bytes(map) == N` stands alone in a `requires`, or joined to it by `&&`",
            ),
            Function::Launch(_) | Function::GlobalSize | Function::GlobalId => {
                self.work_item(function, &args[0], at).map(Term::Int)
            }
            Function::Extreme(op) => arithmetic(op, self.term(&args[0])?, self.term(&args[1])?, at),
            Function::Abs => self.abs(&args[0]),
            Function::Float(op, ty) => {
                let (ty, args) = self.floats(ty, args, at)?;
                Ok(Term::Float(fold::float_op(op, ty, args)))
            }
            Function::Math(function, ty) => {
                let (ty, args) = self.floats(ty, args, at)?;
                Ok(Term::Float(fold::float(ty, FloatNode::Math(function, args))))
            }
            Function::Integral(overshoots, step) => self.integral(overshoots, step, args, at),
            Function::Widen => float_of(self.term(&args[0])?, Type::F32, at).map(Term::Float),
            Function::IsNan => {
                let (a, b) = (self.term(&args[0])?, self.term(&args[0])?);
                self.compare(Relation::Ne, a, b, at).map(Term::Bool)
            }
            Function::Magnitude(relation) => {
                let magnitude = self.abs(&args[0])?;
                self.compare(relation, magnitude, infinity(Type::F32), at).map(Term::Bool)
            }
            Function::Infinity(ty) => Ok(infinity(ty)),
        }
    }

    fn pointer(&mut self, expr: &Expr) -> Result<Pointer> {
        as_pointer(self.term(expr)?, expr)
    }

    fn buffer(&mut self, expr: &Expr) -> Result<Arg> {
        let pointer = self.pointer(expr)?;
        if let Def::Const(_) = pointer.base.data(self.names.kernel).def {
            return fail(expr.at, format!("`{}` is a constant, not a buffer", pointer.name));
        }
        self.pointer_arg(&pointer, expr.at)
    }

    fn length(&mut self, function: Function, expr: &Expr) -> Result<Term> {
        // An array inside an argument has a type, but no address.
        let shape =
            |name: &str| self.names.answers.shapes.get(name).filter(|shape| shape.bytes > 0);
        if let Some(name) = Path::of(expr).map(|path| path.spelling())
            && let Some(array) = shape(&name).filter(|shape| shape.form == Form::Array)
        {
            let element = shape(&format!("{name}[0]")).filter(|_| function == Function::Len);
            let length = array.bytes / element.map_or(1, |shape| shape.bytes);
            return Ok(Term::Int(Int::Const(length.into())));
        }
        let measure = |this: &mut Lowerer, term| this.measure(function, term, expr).map(Term::Int);
        match Path::of(expr) {
            Some(path) => self.path_then(&path, &measure),
            None => self.term(expr).and_then(|term| measure(self, term)),
        }
    }

    fn measure(&mut self, function: Function, term: Term, expr: &Expr) -> Result<Int> {
        let pointer = as_pointer(term, expr)?;
        let stride =
            if function == Function::Len { self.element(&pointer, expr.at)?.bytes } else { 1 };
        if pointer.via.is_some() {
            let bytes = self.bytes_behind(pointer, expr.at)?;
            return Ok(fold::int_op(IntOp::Div, bytes, Int::Const(stride.into())));
        }
        Ok(Int::Len { pointer: self.pointer_arg(&pointer, expr.at)?, stride })
    }

    fn old(&mut self, expr: &Expr, at: usize) -> Result<Term> {
        if self.when == When::Launch || self.old_reads.is_some() {
            return self.term(expr);
        }
        self.old_reads = Some(0);
        let term = self.term(expr)?;
        match (self.old_reads.take(), term) {
            (Some(0), _) => fail(at, "`old` applies to memory and to the kernel's parameters"),
            (_, Term::Pointer(_)) => fail(at, "write `old(p[k])` or `old(len(p))`"),
            (_, term) => Ok(term),
        }
    }

    fn distinct(&mut self, array: &Expr, range: &Expr) -> Result<Bool> {
        let (at, array) = (array.at, self.pointer(array)?);
        let scalar = match self.element(&array, at)?.form {
            _ if self.old_reads.is_some() => {
                return fail(at, "`distinct` cannot stand inside `old`");
            }
            Form::Number(Scalar { ty: Type::Bool, .. }) => Scalar::BYTE,
            Form::Number(scalar) if scalar.ty.is_int() => scalar,
            _ => return fail(at, "`distinct` applies to an array of integers"),
        };
        self.memory_arg(array.base, &array.name, at)?;
        Ok(Bool::Distinct {
            pointer: self.pointer_arg(&array, at)?,
            scalar,
            span: self.span(range)?,
        })
    }

    fn aligned(&mut self, pointer: &Expr, bytes: &Expr) -> Result<Bool> {
        const MAX_ALIGNMENT: i128 = 1 << 30;
        let pointer = self.buffer(pointer)?;
        self.effects.push(Effect::TestsAlignment(pointer));
        match self.int(bytes)? {
            Int::Const(bytes @ 1..=MAX_ALIGNMENT) if bytes.count_ones() == 1 => {
                Ok(Bool::Aligned { pointer, bytes: bytes as u64 })
            }
            _ => fail(bytes.at, "an alignment is a constant power of two, up to 2^30"),
        }
    }

    fn work_item(&mut self, function: Function, axis: &Expr, at: usize) -> Result<Int> {
        let Int::Const(axis @ 0..=2) = self.int(axis)? else {
            return fail(axis.at, "a dimension is the constant 0, 1 or 2");
        };
        let Some(axis) = self.names.kernel.rules.spelling.renumber(axis as u8) else {
            return fail(at, format!("the kernel has no dimension {axis}"));
        };
        let mut read = |quantity| self.launch(LaunchVar { quantity, axis }, at);
        Ok(match function {
            Function::Launch(quantity) => read(quantity)?,
            Function::GlobalSize => {
                fold::int_op(IntOp::Mul, read(Quantity::BlockDim)?, read(Quantity::GridDim)?)
            }
            _ => {
                let first =
                    fold::int_op(IntOp::Mul, read(Quantity::BlockIdx)?, read(Quantity::BlockDim)?);
                fold::int_op(IntOp::Add, first, read(Quantity::ThreadIdx)?)
            }
        })
    }

    fn abs(&mut self, expr: &Expr) -> Result<Term> {
        match self.term(expr)? {
            Term::Float(value) => {
                Ok(Term::Float(fold::float_op(FloatOp::Abs, value.ty, vec![value])))
            }
            term => {
                let negated = fold::int_op(IntOp::Sub, Int::Const(0), self.int(expr)?);
                arithmetic(IntOp::Max, term, Term::Int(negated), expr.at)
            }
        }
    }

    fn integral(
        &mut self,
        overshoots: Relation,
        step: IntOp,
        args: &[Expr],
        at: usize,
    ) -> Result<Term> {
        let mut nearest = || {
            let (ty, args) = self.floats(None, args, at)?;
            Ok(Term::Float(fold::float_op(FloatOp::Round, ty, args)))
        };
        let (tested, moved, kept) = (nearest()?, nearest()?, nearest()?);
        let operand = self.term(&args[0])?;
        let moved = arithmetic(step, moved, Term::Int(Int::Const(1)), at)?;
        choose(self.compare(overshoots, tested, operand, at)?, moved, kept, at)
    }

    /// `args` as floats of one type, which is `ty` if the function fixes it.
    fn floats(&mut self, ty: Option<Type>, args: &[Expr], at: usize) -> Result<(Type, Vec<Float>)> {
        let terms = args.iter().map(|arg| self.term(arg)).collect::<Result<Vec<_>>>()?;
        let ty = ty.or(common_float(&terms)).unwrap_or(Type::F64);
        let args = terms.into_iter().map(|term| float_of(term, ty, at)).collect::<Result<_>>()?;
        Ok((ty, args))
    }
}

fn infinity(ty: Type) -> Term {
    Term::Float(fold::float(ty, FloatNode::Const(eval::from_f64(ty, f64::INFINITY))))
}

fn as_pointer(term: Term, expr: &Expr) -> Result<Pointer> {
    match term {
        Term::Pointer(pointer) => Ok(pointer),
        _ => fail(expr.at, "expected a pointer or an array"),
    }
}
