//! Finds where the user wrote a text that a program compiled while it ran: in a file that it read,
//! or in a string in its own source.
//!
//! Texts are compared without white space, quotes and escapes, so a literal of any language
//! matches however it is split. A place that is not surely found stays in warpvet's copy.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use memchr::memmem;
use walkdir::WalkDir;
use warpvet_ir::finding::Position;

/// The endings of the files that are searched, besides those on the stack.
const EXTENSIONS: [&str; 12] =
    ["cl", "clh", "ocl", "opencl", "h", "hpp", "inc", "c", "cc", "cpp", "cxx", "py"];
const MAX_DEPTH: usize = 3;
/// For each folder that is searched.
const MAX_ENTRIES: usize = 4000;
const MAX_FILE_BYTES: u64 = 4 << 20;
/// In a file on the stack, which may have put the text together, a match this long is enough.
const CONVINCING: usize = 48;
const ANCHOR: usize = 8;

#[derive(Default)]
pub struct Origins {
    /// By warpvet's copy.
    clues: HashMap<PathBuf, Clues>,
    searches: HashMap<PathBuf, Search>,
    /// By the user's file.
    texts: HashMap<PathBuf, Text>,
}

#[derive(Default)]
struct Clues {
    /// The files on the stacks that gave the text, from the innermost.
    callers: Vec<PathBuf>,
    folders: BTreeSet<PathBuf>,
}

/// What is known of one copy, from its clues so far.
struct Search {
    copy: Text,
    /// The files that it may be from, each with whether it is on a stack.
    files: Vec<(PathBuf, bool)>,
    /// By line and column.
    found: HashMap<(u32, u32), Option<Position>>,
}

/// The bytes of a file that count, and the line and column of each.
#[derive(Default)]
struct Text {
    bytes: Vec<u8>,
    places: Vec<(u32, u32)>,
}

impl Text {
    fn read(path: &Path) -> Text {
        let is_small = path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE_BYTES);
        let contents = is_small.then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
        let mut text = Text::default();
        for (line, number) in contents.split(|&byte| byte == b'\n').zip(1..) {
            for (index, &byte) in without_remark(line).iter().enumerate() {
                let is_escape = index > 0 && line[index - 1] == b'\\' && b"nrt".contains(&byte);
                if byte.is_ascii_graphic() && !b"\"'\\".contains(&byte) && !is_escape {
                    text.bytes.push(byte);
                    text.places.push((number, index as u32 + 1));
                }
            }
        }
        text
    }

    /// The one place in `other` that agrees best with the bytes around `at`, and for how long.
    fn find_in(&self, at: usize, other: &Text) -> Option<(usize, usize)> {
        let (before, after) = self.bytes.split_at(at);
        let agreement = |found: usize| {
            let (other_before, other_after) = other.bytes.split_at(found);
            let backward = before.iter().rev().zip(other_before.iter().rev());
            let forward = after.iter().zip(other_after).take_while(|(a, b)| a == b).count();
            (forward + backward.take_while(|(a, b)| a == b).count(), found)
        };
        // Either side of the place may be where the program joined two strings.
        let anchors =
            [at..self.bytes.len().min(at + ANCHOR), (at + 1).saturating_sub(ANCHOR)..at + 1];
        let found = anchors.into_iter().flat_map(|anchor| {
            let lead = at - anchor.start;
            memmem::find_iter(&other.bytes, &self.bytes[anchor]).map(move |start| start + lead)
        });
        let mut matches =
            BTreeSet::from_iter(BTreeSet::from_iter(found).into_iter().map(agreement));
        let (length, found) = matches.pop_last()?;
        matches.last().is_none_or(|second| second.0 < length).then_some((found, length))
    }
}

/// A comment between two literals is no part of their string.
fn without_remark(line: &[u8]) -> &[u8] {
    let after_quote = line.iter().rposition(|&byte| byte == b'"').map_or(0, |quote| quote + 1);
    let rest = line[after_quote..].trim_ascii_start();
    let is_remark =
        after_quote > 0 && [&b"//"[..], b"/*", b"#"].iter().any(|it| rest.starts_with(it));
    if is_remark { &line[..after_quote] } else { line }
}

impl Clues {
    /// Each with whether it is on a stack.
    fn candidates(&self) -> impl Iterator<Item = (PathBuf, bool)> {
        let is_hidden = |entry: &walkdir::DirEntry| {
            entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let nearby = self.folders.iter().flat_map(move |folder| {
            let walk = WalkDir::new(folder).max_depth(MAX_DEPTH).sort_by_file_name();
            walk.into_iter().filter_entry(move |entry| !is_hidden(entry)).take(MAX_ENTRIES)
        });
        let nearby = nearby.flatten().map(walkdir::DirEntry::into_path).filter(|path| {
            path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own == *known))
        });
        self.callers.iter().map(|path| (path.clone(), true)).chain(nearby.map(|path| (path, false)))
    }
}

impl Origins {
    /// `callers` are the files on the stack, and `folder` is where the program was running.
    pub fn add(&mut self, copy: &Path, callers: &[PathBuf], folder: &Path) {
        self.searches.remove(copy);
        let clues = self.clues.entry(copy.into()).or_default();
        for caller in callers.iter().map(|caller| folder.join(caller)) {
            if !clues.callers.contains(&caller) {
                clues.folders.extend(caller.parent().map(PathBuf::from));
                clues.callers.push(caller);
            }
        }
        clues.folders.insert(folder.into());
    }

    /// Moves a position in one of warpvet's copies to the user's own file.
    pub fn restore(&mut self, position: &mut Position) {
        let Origins { clues, searches, texts } = self;
        let Some(clues) = clues.get(&position.file) else { return };
        let search = searches.entry(position.file.clone());
        let search = search.or_insert_with_key(|copy| Search::new(copy, clues, texts));
        let place = (position.line, position.column);
        if !search.found.contains_key(&place) {
            search.found.insert(place, search.find(position, texts));
        }
        if let Some(found) = &search.found[&place] {
            position.clone_from(found);
        }
    }
}

impl Search {
    /// A file that is on no stack must hold all of the copy, or be a part of it.
    fn new(copy: &Path, clues: &Clues, texts: &mut HashMap<PathBuf, Text>) -> Self {
        let (copy, mut files) = (Text::read(copy), Vec::new());
        let whole = memmem::Finder::new(&copy.bytes);
        for (file, is_caller) in clues.candidates() {
            let text = &texts.entry(file.clone()).or_insert_with(|| Text::read(&file)).bytes;
            let copies = whole.find_iter(text).take(2).count();
            if is_caller || copies > 0 || memmem::find(&copy.bytes, text).is_some() {
                files.push((file, is_caller));
            }
            if copies == 1 {
                break;
            }
        }
        Search { copy, files, found: HashMap::new() }
    }

    fn find(&self, position: &Position, texts: &HashMap<PathBuf, Text>) -> Option<Position> {
        let copy = &self.copy;
        let at = copy.places.partition_point(|&place| place < (position.line, position.column));
        copy.places.get(at).filter(|place| place.0 == position.line)?;
        let mut best: Option<(usize, Position)> = None;
        for &(ref file, is_caller) in &self.files {
            let text = &texts[file];
            let Some((found, length)) = copy.find_in(at, text) else { continue };
            let is_whole = length == copy.bytes.len() || length == text.bytes.len();
            let is_better = best.as_ref().is_none_or(|best| best.0 < length);
            if is_better && (is_whole || is_caller && length >= CONVINCING) {
                let (line, column) = text.places[found];
                let column = if position.column == 0 { 0 } else { column };
                best = Some((length, Position { file: file.clone(), line, column }));
            }
        }
        best.map(|(_, position)| position)
    }
}
