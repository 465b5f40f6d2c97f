//! Comparisons and selections.

use warpvet_ir::BinaryOp::{And, Or, Xor};
use warpvet_ir::FloatRelation::{Equal, Greater, Less, Unordered};
use warpvet_ir::{Comparison, FloatMode, FloatOp, FloatRelations, Sign, Type, Value};

use super::{Form, Lifted, Lifter, Refusal, require};
use crate::syntax::Operand;

#[derive(Clone, Copy)]
pub(super) enum Test {
    Int { comparison: Comparison, swapped: bool },
    Float(FloatRelations),
}

impl Test {
    pub fn on_integers(name: &str, sign: Sign) -> Option<Test> {
        let sign = if matches!(name, "lo" | "ls" | "hi" | "hs") { Sign::Unsigned } else { sign };
        let comparison = match name {
            "eq" => Comparison::Eq,
            "ne" => Comparison::Ne,
            "lt" | "lo" | "gt" | "hi" => Comparison::Lt(sign),
            "le" | "ls" | "ge" | "hs" => Comparison::Le(sign),
            _ => return None,
        };
        Some(Test::Int { comparison, swapped: matches!(name, "gt" | "hi" | "ge" | "hs") })
    }

    fn on_floats(name: &str) -> Option<Test> {
        let ordered = match name.strip_suffix('u').unwrap_or(name) {
            "eq" => Equal.into(),
            "ne" => Less | Greater,
            "lt" => Less.into(),
            "le" => Less | Equal,
            "gt" => Greater.into(),
            "ge" => Greater | Equal,
            "num" => !Unordered,
            "nan" => Unordered.into(),
            _ => return None,
        };
        Some(Test::Float(if name.ends_with('u') { ordered | Unordered } else { ordered }))
    }
}

impl Lifter<'_, '_> {
    pub(super) fn test(&mut self, test: Test, a: Value, b: Value) -> Value {
        match test {
            Test::Int { comparison, swapped: false } => self.ir.compare(comparison, a, b),
            Test::Int { comparison, swapped: true } => self.ir.compare(comparison, b, a),
            Test::Float(relations) => self.relate(relations, a, b),
        }
    }

    pub(super) fn set(&mut self, form: &mut Form) -> Lifted {
        let result = if form.opcode == "set" { Some(form.format()?) } else { None };
        let format = form.format()?;
        require(format.ty != Type::Bool)?;
        let test = match format.ty.is_float() {
            true => form.take(Test::on_floats),
            false => form.take(|name| Test::on_integers(name, format.sign)),
        };
        let (test, flush) = (test.ok_or(Refusal::Unsupported)?, form.flag("ftz"));
        let combine = form.option(&[("and", And), ("or", Or), ("xor", Xor)]);
        let (destination, sources) = form.with_sources(2 + usize::from(combine.is_some()))?;
        let (a, b) = (self.read_lanes(&sources[0], format)?, self.read_lanes(&sources[1], format)?);
        let mut truths = Vec::new();
        for (a, b) in a.into_iter().zip(b) {
            let [a, b] = [a, b].map(|value| self.flush_if(flush, value));
            truths.push(self.test(test, a, b));
        }
        if let (Operand::Pair(_), &[truth]) = (destination, &truths[..]) {
            truths.push(self.not(truth));
        }
        if let Some(op) = combine {
            let other = self.read(&sources[2], Type::Bool)?;
            truths.iter_mut().for_each(|truth| *truth = self.ir.binary(op, *truth, other));
        }
        let Some(result) = result else {
            return self.write_pair(destination, truths[0], truths[truths.len() - 1]);
        };
        let yes = if result.ty.is_float() {
            require(result.lanes == format.lanes)?;
            self.float_const(result.ty, 1.0)
        } else {
            let lane = Type::int(result.ty.bits() / format.lanes).ok_or(Refusal::Unsupported)?;
            self.ir.constant(lane, u64::MAX)
        };
        let no = self.same(yes, 0);
        let lanes: Vec<_> = truths.iter().map(|&truth| self.ir.select(truth, yes, no)).collect();
        self.write_lanes(destination, &lanes, result)
    }

    pub(super) fn choose(&mut self, form: &mut Form) -> Lifted {
        let ty = form.scalar()?.ty;
        let [destination, a, b, chooser] = form.exactly()?;
        let condition = if form.opcode == "selp" {
            self.read(chooser, Type::Bool)?
        } else {
            let (ty, test) = form.one_of(&[
                ("s32", (Type::I32, Test::on_integers("ge", Sign::Signed))),
                ("f32", (Type::F32, Test::on_floats("ge"))),
            ])?;
            let value = self.read(chooser, ty)?;
            let (value, zero) = (self.flush_if(form.flag("ftz"), value), self.same(value, 0));
            self.test(test.ok_or(Refusal::Unsupported)?, value, zero)
        };
        let [a, b] = self.read_each([a, b], ty)?;
        let result = self.ir.select(condition, a, b);
        self.write(destination, result)
    }

    pub(super) fn classify(&mut self, form: &mut Form) -> Lifted {
        let (ty, least_normal) = form.one_of(&[
            ("f32", (Type::F32, f32::MIN_POSITIVE.into())),
            ("f64", (Type::F64, f64::MIN_POSITIVE)),
        ])?;
        let [destination, source] = form.exactly()?;
        let value = self.read(source, ty)?;
        let size = self.float_op(FloatOp::Abs, FloatMode::default(), &[value]);
        let [zero, least_normal, infinity] =
            [0.0, least_normal, f64::INFINITY].map(|number| self.float_const(ty, number));
        let finite = self.relate(Less, size, infinity);
        let (nonzero, small) =
            (self.relate(Greater, size, zero), self.relate(Less, size, least_normal));
        let subnormal = self.ir.binary(And, nonzero, small);
        // Zero counts as normal.
        let normal = self.ir.binary(Xor, finite, subnormal);
        let result = form.one_of(&[
            ("finite", finite),
            ("subnormal", subnormal),
            ("normal", normal),
            ("infinite", self.relate(Equal, size, infinity)),
            ("number", self.relate(!Unordered, size, size)),
            ("notanumber", self.relate(Unordered, size, size)),
        ])?;
        self.write(destination, result)
    }
}
