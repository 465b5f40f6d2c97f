//! A whole module, and the lifting of its kernels.

use std::ops::Range;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use warpvet_ir::{Builder, Kernel, Kind, LaunchRules, SourceFile, Terminator, transform};

use crate::demangle;
use crate::lift::{Lifter, Scopes};
use crate::link::Linker;
use crate::signature::{self, Signature};
use crate::syntax::{Declaration, Function, Header, Module, StatementKind};
use crate::{Error, Position, elements, survey};

/// Lifts every kernel of the PTX `text`, which was read from `path`.
pub fn load(path: &Path, text: &[u8]) -> Result<Vec<Kernel>, Error> {
    let program = Program::parse(path, text)?;
    program.entries().iter().map(|entry| program.lift(entry)).collect()
}

/// A kernel that has not been lifted yet.
pub struct Entry<'a> {
    /// As the source spells it.
    pub name: String,
    pub header: Header<'a>,
    pub function: Function,
}

/// Where a kernel's IR parameter comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// The index of the declared parameter.
    pub param: usize,
    pub offset: u64,
}

impl Entry<'_> {
    /// Where each parameter lies among the bytes that a launch passes.
    pub fn param_layout(&self) -> Result<Vec<Range<u32>>, Error> {
        let mut end = 0u32;
        let place = |param| {
            let (bytes, align) = (signature::size(param)?, signature::align(param));
            let start = u64::from(end).next_multiple_of(align);
            end = u32::try_from(start + bytes)
                .map_err(|_| param.position.error("the parameters are too large"))?;
            Ok(start as u32..end)
        };
        self.header.params.iter().map(place).collect()
    }
}

/// A parsed module, whose kernels can be lifted one by one or in parallel.
pub struct Program<'a> {
    pub module: Module<'a>,
    pub(crate) path: PathBuf,
    entries: Vec<Entry<'a>>,
    pub functions: FxHashMap<&'a str, Function>,
    pub declarations: Vec<Declaration<'a>>,
    /// Each global's declaration, and its place in it.
    pub variables: FxHashMap<&'a str, (usize, usize)>,
    pub(crate) files: FxHashMap<u32, String>,
    pub(crate) debug_strings: FxHashMap<&'a str, String>,
}

impl<'a> Program<'a> {
    pub fn parse(path: &Path, text: &'a [u8]) -> Result<Self, Error> {
        let mut program = Program {
            module: Module::parse(text)?,
            path: path.to_owned(),
            entries: Vec::new(),
            functions: FxHashMap::default(),
            declarations: Vec::new(),
            variables: FxHashMap::default(),
            files: FxHashMap::default(),
            debug_strings: FxHashMap::default(),
        };
        program.index_globals()?;
        for function in &program.module.functions {
            let header = program.module.statements[function.header].header()?;
            if !function.body.is_empty() || !program.functions.contains_key(header.name) {
                program.functions.insert(header.name, function.clone());
            }
            if header.is_kernel && !function.body.is_empty() {
                let name = demangle(header.name);
                program.entries.push(Entry { name, header, function: function.clone() });
            }
        }
        Ok(program)
    }

    fn index_globals(&mut self) -> Result<(), Error> {
        let mut has_wide_addresses = false;
        for statement in self.module.globals.iter().map(|&index| &self.module.statements[index]) {
            match (statement.kind, statement.keyword()) {
                (StatementKind::Declaration, _) => {
                    let declaration = statement.declaration()?;
                    for (index, variable) in declaration.variables.iter().enumerate() {
                        self.variables.insert(variable.name, (self.declarations.len(), index));
                    }
                    self.declarations.push(declaration);
                }
                (_, "address_size") => has_wide_addresses = statement.text.ends_with(b"64"),
                (_, "file") => self.files.extend([statement.file()?]),
                (_, "section") => self.debug_strings.extend(statement.debug_strings()?),
                _ => {}
            }
        }
        if !has_wide_addresses {
            return Err(Position::START.error("only PTX with `.address_size 64` is read"));
        }
        Ok(())
    }

    pub fn entries(&self) -> &[Entry<'a>] {
        &self.entries
    }

    /// Lifts one of [`Self::entries`], normalized.
    ///
    /// PTX does not say which parameters are pointers, nor what fields a struct has. So the kernel
    /// is first lifted with its parameters left in memory, to see how it uses them.
    pub fn lift(&self, entry: &Entry<'a>) -> Result<Kernel, Error> {
        Ok(self.lift_knowing(entry, None)?.0)
    }

    /// As [`Self::lift`], for a launch in which just these slots are known to hold `pointers`.
    /// Also gives the slot of each of the kernel's parameters.
    pub fn lift_knowing(
        &self,
        entry: &Entry<'a>,
        pointers: Option<&[Slot]>,
    ) -> Result<(Kernel, Vec<Slot>), Error> {
        let mut draft = self.lift_with(entry, None)?;
        transform::simplify(&mut draft);
        let signature = survey::survey(&draft, &entry.header, pointers)?;
        let mut kernel = self.lift_with(entry, Some(&signature))?;
        transform::normalize(&mut kernel);
        transform::forbid_private_atomics(&mut kernel);
        transform::settle_nullable(&mut kernel);
        elements::describe(&mut kernel);
        let slots = signature.fields.iter().enumerate().flat_map(|(param, fields)| {
            fields.iter().map(move |field| Slot { param, offset: field.offset })
        });
        Ok((kernel, slots.collect()))
    }

    fn lift_with(&self, entry: &Entry<'a>, signature: Option<&Signature>) -> Result<Kernel, Error> {
        let statements = &self.module.statements;
        let file = SourceFile { path: self.path.clone(), library: false };
        let mut ir =
            Builder::new(&entry.name, file, statements[entry.function.header].position.line);
        let threads = |extents: [u32; 3]| extents.into_iter().fold(1, u32::saturating_mul);
        ir.kernel.rules = LaunchRules {
            exit_arrives: true,
            max_threads: entry.header.extents("maxntid").map(threads),
            block: entry.header.extents("reqntid"),
            ..LaunchRules::default()
        };
        ir.kernel.symbol = Some(entry.header.name.to_owned());
        if let Some(shape) = entry.header.extents("reqnctapercluster") {
            ir.kernel.rules.set_cluster(shape);
        }
        ir.kernel.inexpressible = Kind::IntOverflow | Kind::UnsignedWrap;
        let mut scopes = Scopes::default();
        signature::declare(&mut ir, &mut scopes, &entry.header, signature)?;
        let mut linker = Linker::new(self, &ir, signature.is_none());
        Lifter::new(&mut ir, &mut scopes, Some(&mut linker))
            .body(&statements[entry.function.body.clone()])?;
        ir.terminate(Terminator::Exit);
        Ok(ir.kernel)
    }
}
