//! Locations: from `.loc` where there is one, and else the PTX file's own lines.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpvet_ir::{Builder, FileId, Loc, Location, SourceFile};

use crate::demangle;
use crate::syntax::{LineInfo, SourcePlace};
use crate::{Position, Program};

/// Parts of the paths of toolkits' and compilers' own files.
const LIBRARY_PATHS: [&str; 9] = [
    "/cuda/include/",
    "/targets/x86_64-linux/",
    "/targets/sbsa-linux/",
    "/include/cccl/",
    "/include/crt/",
    "/include/c++/",
    "/lib/clang/",
    "/site-packages/nvidia/",
    "/triton/language/",
];

struct Frame {
    function: Arc<str>,
    caller: Option<Loc>,
    /// What the latest `.loc` says.
    current: Option<Loc>,
    /// The latest location of each place, for `inlined_at` to refer to.
    places: FxHashMap<SourcePlace, Loc>,
}

impl Frame {
    fn new(function: &str, caller: Option<Loc>) -> Self {
        Frame { function: function.into(), caller, current: None, places: FxHashMap::default() }
    }
}

/// Follows the `.loc` directives of a kernel and of the functions that are inlined into it.
pub struct Lines<'m> {
    program: &'m Program<'m>,
    own_file: FileId,
    files: FxHashMap<u32, FileId>,
    names: FxHashMap<&'m str, Arc<str>>,
    frame: Frame,
    callers: Vec<Frame>,
}

impl<'m> Lines<'m> {
    pub fn new(program: &'m Program<'m>, ir: &Builder) -> Self {
        Lines {
            program,
            own_file: ir.kernel.sources.locations[ir.kernel.loc].file,
            files: FxHashMap::default(),
            names: FxHashMap::default(),
            frame: Frame::new(&ir.kernel.name, None),
            callers: Vec::new(),
        }
    }

    pub fn enter(&mut self, function: &str, call_site: Loc) {
        self.callers
            .push(std::mem::replace(&mut self.frame, Frame::new(function, Some(call_site))));
    }

    pub fn leave(&mut self) {
        if let Some(caller) = self.callers.pop() {
            self.frame = caller;
        }
    }

    /// The location of the instruction at `position`.
    pub fn locate(&self, ir: &mut Builder, Position { line, column }: Position) -> Loc {
        let Frame { function, caller, current, .. } = &self.frame;
        current.unwrap_or_else(|| {
            let (file, function) = (self.own_file, function.clone());
            ir.location(Location { file, line, column, function, caller: *caller })
        })
    }

    pub fn advance(&mut self, ir: &mut Builder, info: LineInfo) {
        let (function, caller) = (self.frame.function.clone(), self.frame.caller);
        let inlined_at = info.inlined_at.and_then(|place| {
            let known = self.frame.places.get(&place).copied();
            known.or_else(|| self.location(ir, place, function.clone(), caller))
        });
        let function = info.function.and_then(|label| self.name(label)).unwrap_or(function);
        if let Some(loc) = self.location(ir, info.place, function, inlined_at.or(caller)) {
            self.frame.places.insert(info.place, loc);
            self.frame.current = Some(loc);
        }
    }

    fn name(&mut self, label: &str) -> Option<Arc<str>> {
        let (label, symbol) = self.program.debug_strings.get_key_value(label)?;
        Some(self.names.entry(label).or_insert_with(|| demangle(symbol).into()).clone())
    }

    /// `None` for code that belongs to no line.
    fn location(
        &mut self,
        ir: &mut Builder,
        place: SourcePlace,
        function: Arc<str>,
        caller: Option<Loc>,
    ) -> Option<Loc> {
        let path = self.program.files.get(&place.file).filter(|_| place.line > 0)?;
        let file = *self.files.entry(place.file).or_insert_with(|| {
            let library = LIBRARY_PATHS.iter().any(|part| path.contains(part));
            ir.file(SourceFile { path: path.into(), library })
        });
        Some(ir.location(Location {
            file,
            line: place.line,
            column: place.column,
            function,
            caller,
        }))
    }
}
