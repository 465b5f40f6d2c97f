//! Prints a kernel.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cursor::quoted;
use super::syntax::{Syntax, default_object, flag, joined};
use crate::*;

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut printer = Printer {
            kernel: self,
            objects: labels("@", self.objects.values().map(|object| &object.name)),
            params: labels("", self.params.values().map(|param| &param.name)),
            locations: (!f.alternate()).then(FxHashMap::default),
            location_lines: Vec::new(),
        };
        let (head, body) = (printer.head(), printer.body());
        let mut lines = head.iter().chain(&printer.location_lines).chain(&body);
        lines.try_for_each(|line| writeln!(f, "{line}"))
    }
}

/// A different word for each name, and none that a numbered value or a constant could have.
fn labels<'a, K: EntityRef>(
    sigil: &str,
    names: impl Iterator<Item = &'a String>,
) -> PrimaryMap<K, String> {
    let mut taken: FxHashSet<String> =
        super::parse::RESERVED.map(String::from).into_iter().collect();
    let label = |(index, name): (usize, &String)| {
        let word = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_");
        let is_numbered =
            !word.trim_start_matches('v').starts_with(|c: char| c.is_alphabetic() || c == '_');
        let label = format!("{sigil}{word}");
        let is_clear = sigil == "@" || word == "v" || !is_numbered;
        if is_clear && taken.insert(label.clone()) {
            label
        } else {
            format!("{sigil}_{word}-{index}")
        }
    };
    names.enumerate().map(label).collect()
}

fn attribute(name: &str, value: Option<String>) -> String {
    value.map(|value| format!("{name}({value})")).unwrap_or_default()
}

fn unless_default<T: Syntax + PartialEq>(name: &str, value: &T, default: &T) -> String {
    attribute(name, (value != default).then(|| value.print()))
}

fn line<const N: usize>(parts: [String; N]) -> String {
    joined(parts, " ")
}

struct Printer<'a> {
    kernel: &'a Kernel,
    objects: PrimaryMap<ObjectId, String>,
    params: PrimaryMap<ParamId, String>,
    /// The number of each location that has a line of its own, unless locations are left out.
    locations: Option<FxHashMap<&'a Location, usize>>,
    location_lines: Vec<String>,
}

impl Printer<'_> {
    fn head(&mut self) -> Vec<String> {
        let Kernel { name, rules, sources, .. } = self.kernel;
        let default = LaunchRules::default();
        let mut lines = vec![line([
            format!("kernel {}", quoted(name)),
            unless_default("spelling", &rules.spelling, &default.spelling),
            flag("exit_arrives", rules.exit_arrives),
            attribute("max_threads", rules.max_threads.map(|threads| threads.print())),
            attribute("block", rules.block.map(|block| block.print())),
            attribute("sub_group", rules.sub_group.map(|lanes| lanes.print())),
            unless_default("modelling_shared", &rules.modelling_shared, &default.modelling_shared),
            attribute("cluster", rules.cluster.map(|cluster| cluster.print())),
            joined(rules.boxes.iter().map(|(map, n)| format!("box({}, {n})", quoted(map))), " "),
            unless_default("named_block", &rules.named_block, &default.named_block),
            unless_default("named_grid", &rules.named_grid, &default.named_grid),
            unless_default("inexpressible", &self.kernel.inexpressible, &Kinds::empty()),
            self.symbol(&self.kernel.symbol),
            self.at(self.kernel.loc),
        ])];
        for (id, file) in sources.files.iter().filter(|_| self.locations.is_some()) {
            let path = quoted(&file.path.to_string_lossy());
            lines.push(line([format!("file {id} {path}"), flag("library", file.library)]));
        }
        lines
    }

    fn body(&mut self) -> Vec<String> {
        let kernel = self.kernel;
        let mut lines: Vec<String> = kernel.objects.keys().map(|id| self.object(id)).collect();
        lines.extend(kernel.params.keys().map(|id| self.param(id)));
        for (block, data) in &kernel.blocks {
            let params = (!data.params.is_empty()).then(|| self.definitions(&data.params));
            lines.push(format!("{block}{}:", attribute("", params)));
            lines.extend(data.insts.iter().map(|&inst| format!("  {}", self.inst(inst))));
            lines.push(format!("  {}", self.terminator(&data.terminator)));
        }
        for (id, clause) in &kernel.clauses {
            let head = format!("clause {id} {}", quoted(&clause.text));
            lines.push(line([head, clause.condition.print(), self.at(clause.loc)]));
        }
        for spec::Requirement { clause, args, origin } in &kernel.requires {
            lines.push(line([format!("requires {origin} {clause}"), self.values(args)]));
        }
        for Waiver { kind, file, lines: range, reason } in &kernel.waivers {
            let (first, last) = (range.start(), range.end());
            lines.push(format!("waiver {kind} {file} {first} {last} {}", quoted(reason)));
        }
        lines
    }

    fn object(&self, id: ObjectId) -> String {
        let (object, label) = (&self.kernel.objects[id], &self.objects[id]);
        let default = default_object(label, object.space, object.element.clone());
        let aliases = object.may_alias.iter().map(|&other| self.objects[other].clone());
        line([
            format!("object {label} {}", object.space),
            attribute("name", (object.name != default.name).then(|| quoted(&object.name))),
            attribute("bytes", object.bytes.map(|bytes| bytes.print())),
            unless_default("align", &object.align, &default.align),
            unless_default("element", &object.element, &Scalar::BYTE.into()),
            unless_default("initial", &object.initial, &default.initial),
            attribute("may_alias", (aliases.len() > 0).then(|| joined(aliases, ", "))),
            flag("may_be_nonfinite", object.may_be_nonfinite),
            attribute(
                "holder",
                object
                    .holder
                    .map(|Holder { object, offset }| format!("{} {offset}", self.objects[object])),
            ),
            self.symbol(&object.symbol),
        ])
    }

    fn symbol(&self, symbol: &Option<String>) -> String {
        attribute("symbol", symbol.as_deref().filter(|_| self.locations.is_some()).map(quoted))
    }

    fn param(&self, id: ParamId) -> String {
        let (Param { name, kind, may_be_nonfinite, slot }, label) =
            (&self.kernel.params[id], &self.params[id]);
        let kind = match *kind {
            ParamKind::Scalar(scalar) => scalar.print(),
            ParamKind::Pointer { object, nullable } => {
                line([format!("pointer({})", self.objects[object]), flag("nullable", nullable)])
            }
        };
        line([
            format!("param {label}"),
            kind,
            flag("may_be_nonfinite", *may_be_nonfinite),
            attribute("name", (name != label).then(|| quoted(name))),
            attribute("slot", slot.filter(|_| self.locations.is_some()).map(|slot| slot.print())),
        ])
    }

    fn inst(&mut self, inst: Inst) -> String {
        let InstData { op, args, results, checks, waived, loc } = &self.kernel.insts[inst];
        line([
            self.definitions(results),
            flag("=", !results.is_empty()),
            match op {
                Op::Forget(object) => format!("forget {}", self.objects[*object]),
                _ => op.print(),
            },
            self.values(args),
            unless_default("checks", checks, &Kinds::empty()),
            unless_default("waived", waived, &Kinds::empty()),
            self.at(*loc),
        ])
    }

    fn terminator(&mut self, terminator: &Terminator) -> String {
        let edge = |Edge { block, args }: &Edge| {
            format!("{block}{}", attribute("", (!args.is_empty()).then(|| self.values(args))))
        };
        let edges = joined(terminator.edges().iter().map(edge), ", ");
        match *terminator {
            Terminator::Jump(_) => format!("jump {edges}"),
            Terminator::Branch { condition, loc, .. } => {
                line([format!("branch {}, {edges}", self.value(condition)), self.at(loc)])
            }
            Terminator::Exit => "exit".into(),
            Terminator::Abort => "abort".into(),
        }
    }

    fn definitions(&self, values: &[Value]) -> String {
        joined(values.iter().map(|&value| format!("{value}: {}", self.kernel.ty(value))), ", ")
    }

    fn values(&self, values: &[Value]) -> String {
        joined(values.iter().map(|&value| self.value(value)), ", ")
    }

    fn value(&self, value: Value) -> String {
        match self.kernel.values[value].def {
            Def::Const(bits) => constant(self.kernel.ty(value), bits),
            Def::Param(param) => self.params[param].clone(),
            Def::Object(object) => self.objects[object].clone(),
            Def::Result(_) | Def::BlockParam(_) => value.to_string(),
        }
    }

    /// `at LINE:COLUMN` in the kernel's own function and first file, and `at locN` elsewhere.
    fn at(&mut self, loc: Loc) -> String {
        let Kernel { sources, name, .. } = self.kernel;
        let Some(numbers) = &mut self.locations else { return String::new() };
        let spelled = |numbers: &FxHashMap<&Location, usize>, loc: Loc| {
            let place = &sources.locations[loc];
            if place.caller.is_none() && place.file.index() == 0 && *place.function == **name {
                return Some(format!("at {}:{}", place.line, place.column));
            }
            numbers.get(place).map(|number| format!("at loc{number}"))
        };
        let new: Vec<Loc> =
            sources.chain(loc).take_while(|&loc| spelled(numbers, loc).is_none()).collect();
        for place in new.into_iter().rev().map(|loc| &sources.locations[loc]) {
            let Location { file, line: row, column, function, caller } = place;
            let number = numbers.len();
            self.location_lines.push(line([
                format!("location loc{number} {file} {row}:{column} {}", quoted(function)),
                caller.and_then(|caller| spelled(numbers, caller)).unwrap_or_default(),
            ]));
            numbers.insert(place, number);
        }
        spelled(numbers, loc).unwrap_or_default()
    }
}

fn constant(ty: Type, bits: u64) -> String {
    match ty {
        Type::Bool => (bits == 1).to_string(),
        Type::Ptr if bits == 0 => "null".into(),
        _ if ty.is_int() => format!("{}:{ty}", ty.interpret(bits, Sign::Signed)),
        Type::F32 if f32::from_bits(bits as u32).is_finite() => {
            let short = format!("{:?}", f32::from_bits(bits as u32));
            match short.parse().is_ok_and(|value| eval::from_f64(ty, value) == bits) {
                true => format!("{short}:{ty}"),
                false => format!("{bits:#x}:{ty}"),
            }
        }
        _ if ty.is_float() && !eval::to_f64(ty, bits).is_nan() => {
            format!("{:?}:{ty}", eval::to_f64(ty, bits))
        }
        _ => format!("{bits:#x}:{ty}"),
    }
}
