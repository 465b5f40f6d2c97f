//! The PTX in a cubin that was built with `-lineinfo`.
//!
//! That text has blank lines in place of its `.loc` directives. They are restored from two line
//! tables over the machine code: one gives lines of the PTX, and the other lines of the source.

use std::collections::BTreeMap;
use std::fmt::Write;

use gimli::{DebugLine, DebugLineOffset, LineInstruction, LineRow, LittleEndian};
use object::{Object, ObjectSection};

use super::{NoPtx, malformed, number, until_zero};

const TEXT_SECTION: &str = ".nv_debug_ptx_txt";
/// NVIDIA's extension, which names the row of the call that the next rows were inlined into, and
/// the function's name in `.debug_str`.
const INLINED_CALL: gimli::DwLne = gimli::DwLne(0x90);
/// As for inlining.
const MAX_DEPTH: usize = 100;

/// Where the later of the ELF file's two tables ends. In a cubin they follow every section.
pub fn length<'a>(first: impl Fn(usize) -> &'a [u8]) -> Option<usize> {
    let header = first(64);
    let end = |start, size, count| {
        let bytes = number(header, size, 2)? * number(header, count, 2)?;
        number(header, start, 8)?.checked_add(bytes)
    };
    Some(end(0x20, 0x36, 0x38)?.max(end(0x28, 0x3a, 0x3c)?))
}

pub fn ptx(cubin: &[u8]) -> Result<Vec<Vec<u8>>, NoPtx> {
    let file =
        object::read::elf::ElfFile64::<object::Endianness>::parse(cubin).map_err(malformed)?;
    let data = |name| file.section_by_name(name).and_then(|section| section.data().ok());
    let texts: Vec<&[u8]> = (file.sections())
        .filter(|section| section.name().is_ok_and(|name| name.starts_with(TEXT_SECTION)))
        .filter_map(|section| section.data().ok())
        .collect();
    // With several texts, it is not known which one a row means.
    let locations = (texts.len() == 1).then(|| {
        let (source, ptx) = (data(".debug_line")?, data(".nv_debug_line_sass")?);
        let (source, ptx) = (Table::read(source).ok()?, Table::read(ptx).ok()?);
        Some(Locations::join(source, &ptx, data(".debug_str").unwrap_or_default()))
    });
    let locations = locations.flatten().unwrap_or_default();
    Ok(texts.into_iter().map(|text| locations.restore(text)).collect())
}

#[derive(Clone, Copy)]
struct Row {
    address: u64,
    /// Its file's index in [`Table::files`], counted from 1, and its line.
    place: (usize, u64),
    /// The caller's row in the same sequence, counted from 1, and the offset of the callee's name.
    inlined: Option<(usize, usize)>,
}

#[derive(Default)]
struct Table {
    files: Vec<String>,
    /// One for each function.
    sequences: Vec<Vec<Row>>,
}

impl Table {
    fn read(section: &[u8]) -> gimli::Result<Table> {
        let (mut table, mut offset) = (Table::default(), 0);
        while offset < section.len() {
            let lines = DebugLine::new(section, LittleEndian);
            let mut program = lines.program(DebugLineOffset(offset), 8, None, None)?;
            let header = program.header().clone();
            offset += header.unit_length() + 4;
            let first_file = table.files.len();
            table.files.extend(header.file_names().iter().map(|file| {
                let text = |value| match value {
                    Some(gimli::AttributeValue::String(text)) => {
                        gimli::EndianSlice::to_string_lossy(&text).into_owned()
                    }
                    _ => String::new(),
                };
                let folder = std::path::PathBuf::from(text(file.directory(&header)));
                folder.join(text(Some(file.path_name()))).display().to_string()
            }));
            let (mut row, mut rows, mut inlined) = (LineRow::new(&header), Vec::new(), None);
            let mut instructions = header.instructions();
            while let Some(instruction) = instructions.next_instruction(&header)? {
                if let LineInstruction::UnknownExtended(INLINED_CALL, mut operands) = instruction {
                    let mut next = || gimli::leb128::read::unsigned(&mut operands);
                    let (caller, name) = (next()? as usize, next()? as usize);
                    inlined = (caller > 0).then_some((caller, name));
                } else if row.execute(instruction, &mut program)? {
                    if row.end_sequence() {
                        table.sequences.push(std::mem::take(&mut rows));
                        inlined = None;
                    } else {
                        let file = first_file.saturating_add(row.file_index() as usize);
                        let place = (file, row.line().map_or(0, u64::from));
                        rows.push(Row { address: row.address(), place, inlined });
                    }
                    row.reset(&header);
                }
            }
        }
        Ok(table)
    }
}

#[derive(Default)]
struct Locations {
    /// The `.loc` directives that go before a line of the PTX.
    before: BTreeMap<u64, String>,
    /// The files and names that they refer to.
    trailer: String,
}

impl Locations {
    fn join(source: Table, ptx: &Table, strings: &[u8]) -> Locations {
        let (mut locations, mut names) = (Locations::default(), BTreeMap::new());
        if source.sequences.len() != ptx.sequences.len() {
            return locations;
        }
        for (rows, ptx_rows) in source.sequences.iter().zip(&ptx.sequences) {
            for ptx_row in ptx_rows {
                let count = rows.partition_point(|row| row.address <= ptx_row.address);
                let caller = |row: &&Row| rows.get(row.inlined?.0 - 1);
                let chain = std::iter::successors(rows[..count].last(), caller).take(MAX_DEPTH);
                let directive = |row: &Row| {
                    let mut directive = format!(".loc {} {} 0", row.place.0, row.place.1);
                    if let (Some((_, name)), Some(call)) = (row.inlined, caller(&row)) {
                        names.insert(name, until_zero(strings.get(name..).unwrap_or_default()));
                        let (file, line) = call.place;
                        directive += &format!(", function_name $L__name{name}");
                        directive += &format!(", inlined_at {file} {line} 0");
                    }
                    directive + "\n"
                };
                let outermost_first = Vec::from_iter(chain).into_iter().rev();
                let directives = || outermost_first.map(directive).collect();
                locations.before.entry(ptx_row.place.1).or_insert_with(directives);
            }
        }
        let trailer = &mut locations.trailer;
        for (number, path) in (1..).zip(&source.files) {
            let path = path.replace('\\', "\\\\").replace('"', "\\\"");
            writeln!(trailer, ".file {number} \"{path}\"").ok();
        }
        if !names.is_empty() {
            trailer.push_str(".section .debug_str\n{\n");
            for (offset, name) in names {
                let bytes: String = name.iter().map(|byte| format!("{byte},")).collect();
                writeln!(trailer, "$L__name{offset}:\n.b8 {bytes}0").ok();
            }
            trailer.push_str("}\n");
        }
        locations
    }

    /// `text` has a zero after each line. Its debugging sections are hollow, so they are left out.
    fn restore(&self, text: &[u8]) -> Vec<u8> {
        let lines = (1u64..).zip(text.split(|&byte| byte == 0).map(<[u8]>::trim_ascii));
        let (mut restored, mut in_section) = (Vec::new(), false);
        let (mut depth, mut previous, mut starts_run) = (0usize, None, false);
        let mut ends_statement = true;
        for (number, line) in lines {
            if in_section || line.starts_with(b".section") {
                in_section = !line.ends_with(b"}");
                continue;
            }
            if line.is_empty() {
                starts_run = true;
                continue;
            }
            // An instruction that was merged into a later one has no row, and takes that one's.
            let next = self.before.range(number..).next();
            let own = next.filter(|(at, _)| starts_run || **at == number).map(|(_, text)| text);
            let is_instruction = depth > 0 && ends_statement && !line.starts_with(b".");
            if let Some(directives) = own.filter(|_| is_instruction && own != previous) {
                restored.extend_from_slice(directives.as_bytes());
                previous = own;
            }
            starts_run &= !is_instruction;
            let count = |brace: u8| line.iter().filter(|&&byte| byte == brace).count();
            depth = (depth + count(b'{')).saturating_sub(count(b'}'));
            previous = previous.filter(|_| depth > 0);
            ends_statement = matches!(line.last(), Some(b';' | b':' | b'{' | b'}'));
            restored.extend_from_slice(line);
            restored.push(b'\n');
        }
        restored.extend_from_slice(self.trailer.as_bytes());
        restored
    }
}
