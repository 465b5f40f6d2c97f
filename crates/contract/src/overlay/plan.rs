//! Decides what each annotation belongs to, and where its marker goes.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use warpvet_ir::finding::Position;
use warpvet_ir::{ClauseRole, Kind};

use super::{Allowance, Complaint, File, Overlay, Question, Role, Site, write};
use crate::Error;
use crate::error::{Problem, Result, fail};
use crate::lex::{self, Class};
use crate::query::queries;
use crate::source::{Annotation, Function, Kernelness, Keyword, Outline, Slot};
use crate::syntax::parse;

pub const NO_KERNEL: &str = "this clause belongs to no kernel; put it just above one";

pub fn plan(files: &[File], is_sycl: bool) -> Overlay {
    let mut planner = Planner {
        is_sycl,
        files,
        outlines: &files.iter().map(|_| Default::default()).collect::<Vec<_>>(),
        definitions: FxHashMap::default(),
        overlay: Overlay {
            paths: files.iter().map(|file| file.path.clone()).collect(),
            sites: Vec::new(),
            allowances: Vec::new(),
            host_functions: Vec::new(),
            complaints: Vec::new(),
            copies: Vec::new(),
            marks: Vec::new(),
        },
    };
    for file in (0..files.len()).filter(|&file| Overlay::is_annotated(&files[file].bytes)) {
        for annotation in planner.outline(file).annotations() {
            if let Err(Problem { at, message }) = planner.add(file, &annotation) {
                let (line, column) = annotation.text.place(at);
                let position = Position { file: files[file].path.clone(), line, column };
                let error = Error { position, message };
                planner.overlay.complaints.push(Complaint { file, offset: annotation.end, error });
            }
        }
    }
    for file in 0..files.len() {
        if let Some(outline) = planner.outlines[file].get() {
            let copy = write::Copy::new(&planner.overlay, file, outline);
            planner.overlay.copies.extend(copy);
        }
    }
    planner.overlay
}

struct Planner<'a, 'b> {
    is_sycl: bool,
    files: &'a [File],
    outlines: &'b [std::cell::OnceCell<Outline<'a>>],
    /// The definitions in the files that have been searched for some.
    definitions: FxHashMap<usize, Vec<Function>>,
    overlay: Overlay,
}

/// A definition that an annotation applies to.
struct Target<'a> {
    file: usize,
    function: Function,
    /// For a prototype's annotation, the definition's name for each of the prototype's parameters.
    renames: Option<FxHashMap<&'a str, &'a str>>,
}

impl<'a, 'b> Planner<'a, 'b> {
    fn outline(&self, file: usize) -> &'b Outline<'a> {
        self.outlines[file].get_or_init(|| Outline::new(&self.files[file].bytes))
    }

    fn add(&mut self, file: usize, annotation: &Annotation) -> Result<()> {
        let keyword = annotation.keyword.clone().map_err(|message| Problem::new(0, message))?;
        let outline = self.outline(file);
        let (role, slot) = match keyword {
            Keyword::Allow => return self.allow(file, annotation),
            Keyword::Requires | Keyword::Ensures => {
                return self.requires(file, annotation, keyword == Keyword::Ensures);
            }
            Keyword::Assert => {
                (ClauseRole::Assert, outline.statement_slot(annotation.before, annotation.end))
            }
            Keyword::Assume => {
                (ClauseRole::Assume, outline.statement_slot(annotation.before, annotation.end))
            }
            Keyword::Invariant => (ClauseRole::Invariant, outline.loop_slot(annotation.before)),
        };
        let slot = slot.map_err(|rule| Problem::new(0, format!("an `{keyword}` {rule}")))?;
        let site = site(file, annotation, Role::Body(role), (file, slot), &FxHashMap::default())?;
        self.overlay.sites.push(site);
        Ok(())
    }

    fn requires(&mut self, file: usize, annotation: &Annotation, at_end: bool) -> Result<()> {
        parse(&annotation.text.text)?;
        let functions = match self.is_sycl {
            true => Vec::from_iter(self.outline(file).sycl_kernel_at(annotation.before)),
            false => self.outline(file).functions_after(annotation.before, annotation.start),
        };
        let is_opencl = self.files[0].path.extension().is_some_and(|extension| extension == "cl");
        let may_be_hosts = |function: &Function| {
            let outline = self.outline(file);
            !is_opencl
                && !at_end
                && (function.start..function.name).all(|index| outline.text(index) != "__device__")
                && outline.namespaces(function.start).is_some()
        };
        if functions
            .first()
            .is_none_or(|function| function.kernelness == Kernelness::No && !may_be_hosts(function))
        {
            return fail(0, NO_KERNEL);
        }
        for Target { file: host, function, renames } in self.targets(file, &functions)? {
            let outline = self.outline(host);
            let role = Role::Requires {
                kernelness: function.kernelness,
                on_prototype: renames.is_some(),
                at_end,
            };
            if function.kernelness != Kernelness::Yes {
                let [first, last] = [function.start, function.end]
                    .map(|index| outline.presumed_line(outline.code[index].start));
                self.overlay.host_functions.push((host, first..=last));
            }
            let body = outline.code[function.end].end();
            let is_inside = host == file && renames.is_none() && body < annotation.end;
            let slot = Slot::statement(if is_inside { annotation.end } else { body });
            let mut site =
                site(file, annotation, role, (host, slot), &renames.unwrap_or_default())?;
            site.comment_end.take_if(|_| is_inside);
            let parameters = outline.parameters(&function);
            for word in lex::code(&site.code).iter().filter(|token| token.class == Class::Word) {
                let word = word.text();
                if !parameters.iter().any(|parameter| parameter.name == Some(word))
                    && let Some(offset) = outline.local_declaration(&function, word)
                {
                    site.declared_at.insert(word.to_owned(), offset);
                }
            }
            self.overlay.sites.push(site);
        }
        Ok(())
    }

    /// The definitions that `functions` are or declare.
    fn targets(&mut self, file: usize, functions: &[Function]) -> Result<Vec<Target<'a>>> {
        let mut targets = Vec::new();
        for &function in functions {
            match self.outline(file).text(function.end) {
                "{" => targets.push(Target { file, function, renames: None }),
                _ => targets.extend(self.definitions_of(file, &function)?),
            }
        }
        Ok(targets)
    }

    fn definitions_of(&mut self, file: usize, prototype: &Function) -> Result<Vec<Target<'a>>> {
        let outline = self.outline(file);
        let (name, declared) = (outline.qualified_name(prototype), outline.parameters(prototype));
        let word = outline.code[prototype.name].bytes;
        let (mut targets, mut has_namesake) = (Vec::new(), false);
        for (host, File { bytes, .. }) in self.files.iter().enumerate() {
            if memchr::memmem::find(bytes, word).is_none() {
                continue;
            }
            let outline = self.outline(host);
            let definitions =
                self.definitions.entry(host).or_insert_with(|| outline.definitions().collect());
            for &function in
                definitions.iter().filter(|function| outline.code[function.name].bytes == word)
            {
                let defined = outline.parameters(&function);
                if outline.qualified_name(&function) != name || defined.len() != declared.len() {
                    continue;
                }
                has_namesake = true;
                let pairs = || declared.iter().zip(&defined);
                if pairs().all(|(a, b)| a.ty == b.ty) {
                    let renames = pairs().filter_map(|(a, b)| a.name.zip(b.name)).collect();
                    targets.push(Target { file: host, function, renames: Some(renames) });
                }
            }
        }
        if has_namesake && targets.is_empty() {
            return fail(
                0,
                "this prototype spells its types differently from the definition; move the contract there",
            );
        }
        Ok(targets)
    }

    fn allow(&mut self, file: usize, annotation: &Annotation) -> Result<()> {
        let (kinds, reason) = kinds_and_reason(&annotation.text.text)?;
        for (file, lines) in self.allowed_lines(file, annotation)? {
            let allowance =
                |&kind| Allowance { kind, file, lines: lines.clone(), reason: reason.clone() };
            self.overlay.allowances.extend(kinds.iter().map(allowance));
        }
        Ok(())
    }

    fn allowed_lines(
        &mut self,
        file: usize,
        annotation: &Annotation,
    ) -> Result<Vec<(usize, RangeInclusive<u32>)>> {
        let (outline, next) = (self.outline(file), annotation.before);
        if annotation.trailing {
            let line = outline.presumed_line(annotation.start);
            return Ok(vec![(file, line..=line)]);
        }
        if matches!(outline.text(next), "" | "}" | ")" | "]") {
            return fail(0, "an `allow` on a line of its own stands above a statement or a kernel");
        }
        if outline.leaves_branch(annotation.end, next) {
            return fail(0, "an `allow` stands in the same `#if` branch as what it covers");
        }
        let lines = |outline: &Outline, first: usize, last: usize| {
            let end = outline.code[outline.statement_end(last)].start;
            outline.presumed_line(outline.code[first].start)..=outline.presumed_line(end)
        };
        let functions = match outline.namespaces(next) {
            Some(_) => outline.functions_after(next, annotation.start),
            None => Vec::new(),
        };
        if functions.is_empty() {
            return Ok(vec![(file, lines(outline, next, next))]);
        }
        let targets = self.targets(file, &functions)?.into_iter();
        Ok(targets
            .map(|Target { file, function, .. }| {
                (file, lines(self.outline(file), function.start, function.end))
            })
            .collect())
    }
}

fn site(
    file: usize,
    annotation: &Annotation,
    role: Role,
    (host, slot): (usize, Slot),
    renames: &FxHashMap<&str, &str>,
) -> Result<Site> {
    let text = &annotation.text;
    let original = queries(&parse(&text.text)?);
    // Spaces keep `0..N` from being one preprocessing number, in which no macro expands.
    let (mut code, mut last) = (String::new(), "");
    for token in lex::code(&text.text).iter().map(lex::Token::text).filter(|token| *token != ";") {
        let is_member = matches!(std::mem::replace(&mut last, token), "." | "->" | "::");
        code.extend([renames.get(token).filter(|_| !is_member).unwrap_or(&token), " "]);
    }
    let renamed = parse(&code).map_err(|problem| Problem::new(0, problem.message))?;
    let places = original.iter().map(|(_, at)| *at).chain(std::iter::repeat(0));
    let questions =
        queries(&renamed).into_iter().zip(places).map(|((query, _), at)| Question { query, at });
    Ok(Site {
        role,
        file,
        text: text.clone(),
        code,
        questions: questions.collect(),
        may_name_macros: true,
        host,
        slot,
        comment_end: (!matches!(role, Role::Body(ClauseRole::Assert | ClauseRole::Assume)))
            .then_some(annotation.end),
        declared_at: FxHashMap::default(),
    })
}

/// Reads `KIND, KIND: reason`.
fn kinds_and_reason(text: &str) -> Result<(Vec<Kind>, String)> {
    let (names, reason) = text.split_once(':').unwrap_or((text, ""));
    let reason = reason.split_whitespace().collect::<Vec<_>>().join(" ");
    if reason.is_empty() {
        return fail(
            0,
            "an `allow` needs a kind and a reason, as in `allow int-overflow: the hash wraps`",
        );
    }
    let kind = |name: &str| {
        name.parse().or_else(|_| {
            let known: Vec<&str> = warpvet_ir::Kinds::all().iter().map(Into::into).collect();
            fail(0, format!("`{name}` is not a kind of check; the kinds are {}", known.join(", ")))
        })
    };
    Ok((names.split(',').map(str::trim).map(kind).collect::<Result<_>>()?, reason))
}
