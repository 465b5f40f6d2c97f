//! Turns a kernel's markers into its requirements, clauses and waivers.

use std::collections::BTreeSet;
use std::path::Path;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use warpvet_ir::spec::Origin;
use warpvet_ir::{
    CastOp, Def, FileId, Inst, Kernel, Loc, Location, Op, SourceFile, Type, Value, Waiver,
};

use super::marker::{Call, Passes};
use super::plan::NO_KERNEL;
use super::{Allowance, Overlay, Role};
use crate::error::Problem;
use crate::lower::{Lowered, When, lower};
use crate::names::{Answers, Binding, Names, Operand};
use crate::query::{Form, Query, Shape};
use crate::require::{abridge, add_clause, add_requirement};
use crate::source::Kernelness;
use crate::syntax::parse;
use crate::{Error, lex};

/// Gives the index, among an overlay's files, of the file that a path leads to.
pub type Identify<'a> = &'a dyn Fn(&Path) -> Option<usize>;

impl Overlay {
    /// The first step for a kernel that is just lifted. Then simplify it, and [`bind`](Self::bind).
    pub fn prepare(&self, kernel: &mut Kernel, identify: Identify) {
        self.add_waivers(kernel, identify);
        // A `requires` finds parameters by name. Were the address of an array inside one still
        // passed, the whole argument would have to stay in memory.
        let calls = self.calls(kernel);
        for pair in calls.windows(2) {
            let (Passes::Answer(Query::Value(name), _), Passes::Answer(_, shape)) =
                (pair[0].passes, pair[1].passes)
            else {
                continue;
            };
            let names = Names { kernel, answers: &Answers::default(), in_kernel: true };
            let is_parameter =
                match (kernel.constant(shape).map(Shape::unpack), names.parameter(name)) {
                    (Some(shape), Some((_, parameter))) => shape.form == parameter.form,
                    (Some(shape), None) => {
                        shape.form == Form::Array && names.covers_parameter(name)
                    }
                    (None, _) => false,
                };
            let is_requirement = matches!(self.sites[pair[0].site].role, Role::Requires { .. });
            if is_parameter && (is_requirement || name.ends_with("()")) {
                kernel.insts[pair[0].inst].args.truncate(2);
            }
        }
    }

    /// Adds the waivers that cover some line of the kernel.
    pub fn add_waivers(&self, kernel: &mut Kernel, identify: Identify) {
        if self.allowances.is_empty() {
            return;
        }
        let locations = kernel.sources.locations.values();
        let lines: BTreeSet<(FileId, u32)> =
            locations.map(|location| (location.file, location.line)).collect();
        for (file, source) in &kernel.sources.files {
            let index = identify(&source.path);
            for Allowance { kind, lines: allowed, reason, .. } in
                self.allowances.iter().filter(|allowance| Some(allowance.file) == index)
            {
                let first = lines.range((file, *allowed.start())..).next();
                if first.is_some_and(|&first| first <= (file, *allowed.end())) {
                    kernel.waivers.push(Waiver {
                        kind: *kind,
                        file,
                        lines: allowed.clone(),
                        reason: reason.clone(),
                    });
                }
            }
        }
    }

    /// Replaces the markers of a simplified kernel by clauses. It leaves dead code behind.
    pub fn bind(&self, kernel: &mut Kernel, identify: Identify) -> Result<(), Error> {
        let sites = self.sites_of_locations(kernel);
        let site_of = |kernel: &Kernel, inst: Inst| sites[kernel.insts[inst].loc];
        bypass_reads(kernel, &site_of);
        let calls = self.calls(kernel);
        let placeholders = std::mem::take(&mut kernel.clauses);
        // The front end's own requirements stay.
        for requirement in &mut kernel.requires {
            requirement.clause = kernel.clauses.push(placeholders[requirement.clause].clone());
        }
        let mut obsolete: FxHashSet<Inst> = calls.iter().map(|call| call.inst).collect();
        let mut pending = FxHashMap::<(usize, Option<Loc>), Vec<(&Query, Value)>>::default();
        // A `requires` may get answers from further down, where the body declares a name.
        let is_late = |call: &&Call| {
            matches!(call.passes, Passes::Text(_))
                && matches!(self.sites[call.site].role, Role::Requires { .. })
        };
        for &Call { inst, site, passes } in
            calls.iter().filter(|call| !is_late(call)).chain(calls.iter().filter(is_late))
        {
            let caller = kernel.sources.locations[kernel.insts[inst].loc].caller;
            match passes {
                Passes::Answer(query, value) => {
                    pending.entry((site, caller)).or_default().push((query, value))
                }
                Passes::Text(clause) => {
                    let answers = gather(
                        kernel,
                        &pending.remove(&(site, caller)).unwrap_or_default(),
                        &site_of,
                    );
                    if self.bind_site(
                        kernel,
                        inst,
                        site,
                        &placeholders[clause].text,
                        &answers,
                        identify,
                    )? {
                        obsolete.remove(&inst);
                    }
                }
                Passes::Nothing => {}
            }
        }
        self.sweep(kernel, &obsolete, &site_of)?;
        // What is left of a marker, and of the functions that it called, is located at its clause.
        let locations = &mut kernel.sources.locations;
        for (loc, site) in sites.iter().filter_map(|(loc, site)| Some((loc, (*site)?))) {
            match locations[loc].caller.filter(|&caller| sites[caller].is_some()) {
                Some(caller) => locations[loc] = locations[caller].clone(),
                None => {
                    (locations[loc].line, locations[loc].column) = self.sites[site].text.place(0)
                }
            }
        }
        Ok(())
    }

    /// For each location, the site whose marker it is in, or is called from.
    fn sites_of_locations(&self, kernel: &Kernel) -> SecondaryMap<Loc, Option<usize>> {
        let mut sites = SecondaryMap::new();
        for (loc, location) in &kernel.sources.locations {
            sites[loc] =
                location.caller.and_then(|caller| sites[caller]).or(self.site_at(location.line));
        }
        sites
    }

    /// Adds one clause, and says whether `inst` has become it.
    fn bind_site(
        &self,
        kernel: &mut Kernel,
        inst: Inst,
        number: usize,
        expanded: &str,
        answers: &Answers,
        identify: Identify,
    ) -> Result<bool, Error> {
        let site = &self.sites[number];
        let marker = kernel.sources.locations[kernel.insts[inst].loc].clone();
        let in_kernel = marker.caller.is_none();
        let when = match site.role {
            Role::Body(_) => When::Body,
            Role::Requires { at_end: true, .. } if in_kernel => When::End,
            Role::Requires { .. } if in_kernel => When::Launch,
            // One kernel calls another, whose body is then checked for what it is really given.
            Role::Requires { kernelness: Kernelness::Yes, .. } => return Ok(false),
            Role::Requires { .. } => return Err(self.error(number, 0, NO_KERNEL.into())),
        };
        let lowered = self.lower(number, expanded, Names { kernel, answers, in_kernel }, when)?;
        let file = if site.file == site.host {
            marker.file
        } else {
            self.file_in(kernel, site.file, identify)
        };
        let (line, column) = site.text.place(0);
        let loc = kernel.sources.locations.push(Location { file, line, column, ..marker });
        let role = match site.role {
            Role::Body(role) => role,
            Role::Requires { at_end: true, .. } => warpvet_ir::ClauseRole::Ensures,
            Role::Requires { .. } => {
                add_requirement(kernel, lowered, &site.text.clause(), loc, Origin::Contract);
                return Ok(false);
            }
        };
        let (clause, args) = add_clause(kernel, lowered, &site.text.clause(), loc);
        let inst = &mut kernel.insts[inst];
        (inst.op, inst.args, inst.loc) = (Op::Clause(role, clause), args.into(), loc);
        Ok(true)
    }

    fn lower(
        &self,
        site: usize,
        expanded: &str,
        names: Names,
        when: When,
    ) -> Result<Lowered, Error> {
        let text = &self.sites[site].text;
        let tokens = |text| {
            lex::code(text).into_iter().map(|token| token.bytes).filter(|token| token != b";")
        };
        let is_as_written = tokens(&text.text).eq(tokens(expanded));
        let lowered = parse(if is_as_written { &text.text } else { expanded })
            .and_then(|expr| lower(&expr, names, when));
        lowered.map_err(|Problem { at, message }| match is_as_written {
            true => self.error(site, at, message),
            false => self.error(
                site,
                0,
                format!("{message} (the clause expands to `{}`)", abridge(expanded)),
            ),
        })
    }

    fn file_in(&self, kernel: &mut Kernel, index: usize, identify: Identify) -> FileId {
        let files = &mut kernel.sources.files;
        let known =
            files.iter().find(|(_, file)| identify(&file.path) == Some(index)).map(|(id, _)| id);
        known.unwrap_or_else(|| {
            files.push(SourceFile { path: self.paths[index].clone(), library: false })
        })
    }

    /// Removes the placeholders, and the loads that served only them.
    fn sweep(
        &self,
        kernel: &mut Kernel,
        obsolete: &FxHashSet<Inst>,
        site_of: SiteOf,
    ) -> Result<(), Error> {
        let mut used: FxHashSet<Value> =
            kernel.blocks.values().flat_map(|block| block.terminator.args()).collect();
        for block in kernel.blocks.keys().rev() {
            let mut kept = Vec::new();
            for &inst in
                kernel.blocks[block].insts.iter().rev().filter(|inst| !obsolete.contains(inst))
            {
                let data = &kernel.insts[inst];
                if let Some(site) = site_of(kernel, inst) {
                    if !(data.op.is_pure()
                        || matches!(data.op, Op::Load(_) | Op::Read(_) | Op::Unset | Op::Forget(_)))
                    {
                        return Err(self.error(
                            site,
                            0,
                            "a function that the clause calls has an effect".into(),
                        ));
                    }
                    if !data.results.iter().any(|result| used.contains(result)) {
                        continue;
                    }
                }
                used.extend(data.args.iter().copied());
                kept.push(inst);
            }
            kept.reverse();
            kernel.blocks[block].insts = kept;
        }
        Ok(())
    }
}

/// Gives the site whose marker an instruction is part of.
type SiteOf<'a> = &'a dyn Fn(&Kernel, Inst) -> Option<usize>;

/// Makes markers pass the values of variables without reading them, since a read is checked.
fn bypass_reads(kernel: &mut Kernel, site_of: SiteOf) {
    let mut read = FxHashMap::default();
    for inst in
        kernel.placed_insts().filter(|&inst| site_of(kernel, inst).is_some()).collect::<Vec<_>>()
    {
        let data = &mut kernel.insts[inst];
        data.args.iter_mut().for_each(|arg| *arg = *read.get(arg).unwrap_or(arg));
        if let Op::Read(_) = data.op {
            read.insert(data.results[0], data.args[0]);
        }
    }
}

fn gather(kernel: &Kernel, passed: &[(&Query, Value)], site_of: SiteOf) -> Answers {
    let mut answers = Answers::default();
    for &(query, value) in passed {
        match (query, kernel.constant(value)) {
            (Query::Shape(name), Some(packed)) => {
                _ = answers.shapes.insert(name.clone(), Shape::unpack(packed))
            }
            (Query::Offset { .. }, Some(offset)) => {
                _ = answers.offsets.insert(query.clone(), offset)
            }
            _ => {}
        }
    }
    for &(query, value) in passed {
        let Query::Value(name) = query else { continue };
        let address = match answers.shapes.get(name).map(|shape| shape.form) {
            Some(Form::Array) => Some(value),
            Some(Form::Number(_)) => loaded_from(kernel, value, site_of),
            Some(Form::Pointer) => {
                loaded_from(kernel, value, site_of).filter(|&address| is_in_holder(kernel, address))
            }
            _ => None,
        };
        let binding =
            address.map_or(Binding::Is(Operand::Value(value)), |address| at(kernel, address));
        answers.values.insert(name.clone(), binding);
    }
    answers
}

/// The address of the variable that a marker loaded `value` from. The clause reads it instead, so
/// that there is no access to check.
fn loaded_from(kernel: &Kernel, mut value: Value, site_of: SiteOf) -> Option<Value> {
    loop {
        let Def::Result(inst) = kernel.values[value].def else { return None };
        site_of(kernel, inst)?;
        value = *kernel.insts[inst].args.first()?;
        match kernel.insts[inst].op {
            Op::Load(_) => return Some(value),
            // A `bool` is a byte in memory.
            Op::Cast(CastOp::Truncate) | Op::Compare(_) if kernel.ty(value) == Type::I8 => {}
            _ => return None,
        }
    }
}

fn is_in_holder(kernel: &Kernel, address: Value) -> bool {
    let (Binding::At(base, _) | Binding::Is(base)) = at(kernel, address);
    let holder = crate::names::object_of(kernel, base.data(kernel).def);
    holder.is_some_and(|holder| kernel.pointees(holder).next().is_some())
}

/// What lies at `address`, as a constant distance from its base.
fn at(kernel: &Kernel, mut address: Value) -> Binding {
    let mut offset = 0i64;
    while let Some((Op::Offset, &[base, distance])) = kernel.definition(address)
        && let Some(distance) = kernel.constant(distance)
    {
        (address, offset) = (base, offset.wrapping_add(distance.cast_signed()));
    }
    Binding::At(Operand::Value(address), offset)
}
