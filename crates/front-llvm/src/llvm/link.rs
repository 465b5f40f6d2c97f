//! Links host code as a linker would an archive: each entry's file gets the files that define what
//! it lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::*;

/// The host code that one file's entries can reach.
pub struct Linked {
    pub module: Module,
    /// The files that it is made of, as indexes. The first has the entries.
    pub files: Vec<usize>,
    pub entries: Vec<FunctionId>,
    /// What initialises the global variables.
    pub constructors: Vec<FunctionId>,
    /// Functions that are left without code because several files define them.
    pub ambiguous: Vec<String>,
}

struct Symbols {
    source: ModuleRef,
    defined: BTreeSet<String>,
    lacking: BTreeSet<String>,
}

/// Whether one of the files has an entry with this symbol, defined at this path and line.
pub type IsEntry<'a> = &'a dyn Fn(usize, &str, &Path, u32) -> bool;

/// Gives one module for each of `files` that has entries, or the file that cannot be read and why.
pub fn read_programs(
    api: &Api,
    files: &[Request],
    is_entry: IsEntry,
) -> Result<Vec<Linked>, (PathBuf, String)> {
    let context = new_context(api);
    ignore_diagnostics(api, context);
    let result = Linker::new(api, context, files).and_then(|linker| {
        (0..files.len()).filter_map(|root| linker.program(root, is_entry).transpose()).collect()
    });
    api.dispose_context(context);
    result
}

struct Linker<'a> {
    api: &'a Api,
    context: ContextRef,
    files: &'a [Request<'a>],
    symbols: Vec<Symbols>,
    definers: BTreeMap<String, Vec<usize>>,
}

impl<'a> Linker<'a> {
    fn new(
        api: &'a Api,
        context: ContextRef,
        files: &'a [Request<'a>],
    ) -> Result<Self, (PathBuf, String)> {
        const EXTERNAL: i32 = 0;
        let (mut symbols, mut definers) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (index, file) in files.iter().enumerate() {
            let source = parse(api, context, file).map_err(|why| (file.path.to_owned(), why))?;
            let variables = api.first_global(source).chain(|global| api.next_global(global));
            let (mut defined, mut lacking) = (BTreeSet::new(), BTreeSet::new());
            for global in functions(api, source).chain(variables) {
                if api.is_declaration(global) != 0 {
                    lacking.insert(api.name(global));
                    continue;
                }
                defined.insert(api.name(global));
                // An explicit instance of a template is weak, and may be all that a file is for.
                const WEAK_ODR: i32 = 6;
                if [EXTERNAL, WEAK_ODR].contains(&api.linkage(global)) {
                    definers.entry(api.name(global)).or_default().push(index);
                }
            }
            symbols.push(Symbols { source, defined, lacking });
        }
        Ok(Linker { api, context, files, symbols, definers })
    }

    fn program(&self, root: usize, is_entry: IsEntry) -> Result<Option<Linked>, (PathBuf, String)> {
        let (api, request) = (self.api, &self.files[root]);
        let reader = |source| Reader::new(api, self.context, source, request, Language::Cuda);
        let own = self.symbols[root].source;
        let mut scout = reader(own);
        let mut entries: Vec<ValueRef> = functions(api, own).collect();
        entries.retain(|&function| {
            let place = scout.function_place(function).map(|place| &scout.module.places[place]);
            place.is_some_and(|place| {
                is_entry(root, &api.name(function), &place.file.path, place.line)
            })
        });
        if entries.is_empty() {
            return Ok(None);
        }
        let (files, ambiguous) = self.members(root);
        let source = if self.files.len() == 1 { own } else { api.clone_module(own) };
        let entries: Vec<ValueRef> = (functions(api, own).zip(functions(api, source)))
            .filter_map(|(original, copy)| entries.contains(&original).then_some(copy))
            .collect();
        for &file in &files[1..] {
            if api.link(source, api.clone_module(self.symbols[file].source)) != 0 {
                let why = format!("it defines a name that {} has too", request.path.display());
                return Err((self.files[file].path.to_owned(), why));
            }
        }
        let mut reader = reader(source);
        let entries = entries.into_iter().map(|entry| reader.function(entry)).collect();
        let constructors = functions(api, source)
            .filter(|&function| api.name(function).starts_with("_GLOBAL__sub_I_"))
            .map(|function| reader.function(function))
            .collect();
        Ok(Some(Linked { module: reader.finish(), files, entries, constructors, ambiguous }))
    }

    /// The files that `root` needs, itself first. Of several that define one name, the nearest in
    /// the tree of folders is taken, if there is only one.
    fn members(&self, root: usize) -> (Vec<usize>, Vec<String>) {
        let (mut files, mut ambiguous, mut next) = (vec![root], Vec::new(), 0);
        let nearness = |&file: &usize| {
            let steps = self.files[file].path.iter().zip(self.files[root].path);
            steps.take_while(|(a, b)| a == b).count()
        };
        while let Some(&file) = files.get(next) {
            next += 1;
            for name in &self.symbols[file].lacking {
                if files.iter().any(|&member| self.symbols[member].defined.contains(name)) {
                    continue;
                }
                let mut definers = self.definers.get(name).cloned().unwrap_or_default();
                definers.retain(|&other| !self.symbols[other].defined.contains("main"));
                let nearest = definers.iter().map(nearness).max();
                definers.retain(|other| Some(nearness(other)) == nearest);
                match definers[..] {
                    [] => {}
                    [only] => files.push(only),
                    _ => ambiguous.push(demangle(name)),
                }
            }
        }
        (files, ambiguous)
    }
}

/// LLVM's own handler ends the process.
pub(super) fn ignore_diagnostics(api: &Api, context: ContextRef) {
    extern "C" fn ignore(_: OtherRef, _: *mut std::ffi::c_void) {}
    api.on_diagnostic(context, ignore, std::ptr::null_mut());
}

pub(super) fn functions(api: &Api, module: ModuleRef) -> impl Iterator<Item = ValueRef> {
    api.first_function(module).chain(|function| api.next_function(function))
}
