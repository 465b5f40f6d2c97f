//! Runs each kernel of the files in the folders here in the simulator.
//!
//! The kernels check their own results against values from their language's specification. Comments
//! directly above one may say:
//!
//! - `// run block=8,2 grid=4`: the launch, which is otherwise one thread.
//! - `// scalars 2`: the value of every scalar argument, which is otherwise 40.
//! - `// expect KIND`: its one kind of fault, or `unknown`. Otherwise it has none.
//! - `// without floats`: the float checks are off.
//! - `// names block=xy grid=x`: the axes that it names.
//! - `// has TEXT`, `// lacks TEXT`: what its IR does and does not contain.

use std::collections::BTreeSet;
use std::path::Path;

use warpvet_front_llvm::{Options, load};
use warpvet_ir::launch::{Argument, Buffer, Launch};
use warpvet_ir::{Kernel, Kind, ParamKind, transform, validate};
use warpvet_sim::SimError;
use warpvet_toolchain::Toolchain;

const SCALAR_ARGUMENT: u64 = 40;
const BUFFER_BYTES: u64 = 4096;

struct Comments<'a>(Vec<&'a str>);

impl<'a> Comments<'a> {
    fn above(kernel: &Kernel, source: &'a str) -> Self {
        let mut before: Vec<&str> = match kernel.sources.locations[kernel.loc].line {
            1 => source
                .lines()
                .take_while(|line| !line.contains(&format!("@{}(", kernel.name)))
                .collect(),
            line => source.lines().take(line as usize - 1).collect(),
        };
        before.pop_if(|line| line.starts_with("template"));
        Comments(
            before
                .iter()
                .rev()
                .map_while(|line| line.strip_prefix("// ").or(line.strip_prefix("; ")))
                .collect(),
        )
    }

    fn all(&self, keyword: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter_map(move |comment| comment.strip_prefix(keyword)?.strip_prefix(' '))
    }

    fn get(&self, keyword: &str) -> Option<&'a str> {
        self.all(keyword).next()
    }

    fn shape(&self, key: &str) -> [u32; 3] {
        let given =
            self.get("run").and_then(|run| run.split(' ').find_map(|w| w.strip_prefix(key)));
        let mut sizes = given.unwrap_or("1").split(',');
        [(); 3].map(|()| sizes.next().map_or(1, |size| size.parse().unwrap()))
    }
}

fn launch(kernel: &Kernel, comments: &Comments) -> Launch {
    let scalar = comments.get("scalars").map_or(SCALAR_ARGUMENT, |text| text.parse().unwrap());
    let args = kernel.params.values().map(|param| match param.kind {
        ParamKind::Scalar(_) => Argument::Scalar(scalar),
        ParamKind::Pointer { .. } => Argument::Buffer,
    });
    let buffers = (kernel.objects.iter())
        .filter(|(_, object)| object.bytes.is_none())
        .map(|(id, _)| (id, Buffer { bytes: BUFFER_BYTES, ..Buffer::default() }));
    Launch {
        block: comments.shape("block="),
        grid: comments.shape("grid="),
        args: args.collect(),
        buffers: buffers.collect(),
        ..Launch::default()
    }
}

fn check(mut kernel: Kernel, comments: &Comments) -> Result<(), String> {
    validate(&kernel).map_err(|fault| fault.to_string())?;
    let letters = |named: [bool; 3]| -> String {
        "xyz".chars().zip(named).filter_map(|(axis, is_named)| is_named.then_some(axis)).collect()
    };
    let (block, grid) = (letters(kernel.rules.named_block), letters(kernel.rules.named_grid));
    let named = format!("block={block} grid={grid}");
    if comments.get("names").is_some_and(|expected| expected != named) {
        return Err(format!("names {named}"));
    }
    let ir = kernel.to_string();
    let missing = comments.all("has").find(|text| !ir.contains(text));
    if let Some(text) = missing.or_else(|| comments.all("lacks").find(|text| ir.contains(text))) {
        return Err(format!("is wrong about `{text}` in\n{ir}"));
    }
    let off = comments.get("without").map_or(Default::default(), |_| Kind::floats());
    transform::select_checks(&mut kernel, Kind::defaults() - off);
    let outcome = match warpvet_sim::run(&kernel, &launch(&kernel, comments), &Default::default()) {
        Err(SimError::Unknown { .. }) if comments.get("expect") == Some("unknown") => return Ok(()),
        outcome => outcome.map_err(|error| error.to_string())?,
    };
    let found: BTreeSet<&str> = outcome.faults.iter().map(|fault| fault.kind.into()).collect();
    if found.into_iter().eq(comments.get("expect")) {
        return Ok(());
    }
    let faults = outcome.faults.iter().map(|fault| {
        let line = kernel.sources.locations[fault.loc].line;
        format!("line {line}: {}: {}", fault.kind, fault.message)
    });
    Err(format!("found {:?}", faults.collect::<Vec<_>>()))
}

/// Each kernel's definition has a line that contains `marker`.
fn check_folder(name: &str, extension: &str, marker: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/front").join(name);
    let mut failures = Vec::new();
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension() == Some(extension.as_ref())) {
        let source = std::fs::read_to_string(&path).unwrap();
        let unit = load(&path, &Options::default(), &Toolchain::locate())
            .unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(unit.kernels.len(), source.matches(marker).count(), "{}", path.display());
        for kernel in unit.kernels {
            let (name, comments) = (kernel.name.clone(), Comments::above(&kernel, &source));
            failures.extend(check(kernel, &comments).err().map(|why| format!("{name}: {why}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn opencl() {
    check_folder("opencl", "cl", "\nkernel void");
}

#[test]
fn cuda() {
    check_folder("cuda", "cu", "__global__");
}

#[test]
fn llvm() {
    check_folder("llvm", "ll", "define ptx_kernel");
}
