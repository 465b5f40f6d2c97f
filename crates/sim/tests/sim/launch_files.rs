//! Reading and writing launch files.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use warpvet_ir::device::Device;
use warpvet_ir::launch::{Argument, Buffer, Launch, Run, Values};
use warpvet_ir::{Kernel, Kind, ParamKind, Space, Type};
use warpvet_sim::launch_file::{self, Header};
use warpvet_sim::{FinalMemory, Options, run};

use crate::shorthand::expand;

const HEAD: &str = "version = 1\nsource = 'k.cu'\nkernel = 'k'\ngrid = 2\nblock = [4, 2]\n";
const ARGS: &str = "[args]\nn = 1\nshape = { dims = [1, 2], scale = 0.5 }\nflag = true\nh = {}\n";

fn kernel() -> Kernel {
    let source = r#"kernel "k"
        object @x global element(f32)
        object @h global element(f16, 4)
        object @table constant bytes(8) element(i32 signed)
        object @twin global name("table") bytes(8) element(i64)
        object @dynamic shared element(i32)
        param x pointer(@x)
        param h pointer(@h)
        param n i64
        param d0 i16 signed name("shape.dims[0]")
        param d1 i16 signed name("shape.dims[1]")
        param scale f32 name("shape.scale")
        param flag bool
        start:
          exit"#;
    expand(source, &[]).kernel
}

fn bind(folder: &Path, text: &str) -> Result<Launch, String> {
    let file = launch_file::parse(&folder.join("l.toml"), text.to_owned());
    let launch = file.and_then(|file| file.bind(&kernel()));
    launch.map_err(|error| format!("{}: {}", error.line.unwrap_or(0), error.message))
}

/// The floats of `x`, when it is given as `value`.
fn floats(folder: &Path, value: &str) -> Result<Vec<f32>, String> {
    let launch = bind(folder, &format!("{HEAD}{ARGS}x = {value}"))?;
    let (&id, buffer) = launch.buffers.first_key_value().unwrap();
    let bytes = FinalMemory::default().read(&launch, id, 0..buffer.bytes);
    Ok(bytes.as_chunks().0.iter().map(|&float| f32::from_le_bytes(float)).collect())
}

#[test]
fn buffers_take_every_form() {
    let cases: [(&str, &[f32]); 6] = [
        ("[1, 2.5, '0x40400000']", &[1.0, 2.5, 3.0]),
        ("{ len = 2 }", &[0.0, 0.0]),
        ("{ bytes = 8, fill = -1e3 }", &[-1000.0, -1000.0]),
        ("{ len = 3, start = 1 }", &[1.0, 2.0, 3.0]),
        ("{ count = 2, at = 1, start = 1, step = -0.25 }", &[0.0, 1.0, 0.75]),
        (
            "{ len = 5, fill = 1, set = [{ at = 1, count = 3, fill = 2 }, { at_byte = 11, type = 'u8', value = 192 }, { values = [7] }] }",
            &[7.0, 2.0, -2.0, 2.0, 1.0],
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(floats(Path::new(""), text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn mistakes_name_their_line_and_key() {
    let cases = [
        ("", "6: `args` gives no value for the parameter `x`"),
        ("x = 3", "11: `args.x` must be a list of values, or a table"),
        ("x = { fill = 1 }", "11: `args.x` needs a `len`"),
        ("x = { len = -1 }", "11: `args.x.len` must be a whole number"),
        ("x = { len = 9999999999999 }", "11: `args.x.len` must come to less than 4 TiB"),
        ("x = { len = 1, fil = 1 }", "11: `args.x.fil` is not known"),
        ("x = { len = 1, fill = 1, start = 2 }", "11: `args.x.start` cannot be used with `fill`"),
        ("x = { len = 1, step = 2 }", "11: `args.x.step` does not go with"),
        ("x = { len = 1, values = [1, 2] }", "11: `args.x` has values up to byte 8"),
        ("x = [1,\n1e39]", "12: `args.x[1]` must be a number that f32 can hold"),
        ("x = { len = 1, misalign = 256 }", "11: `args.x.misalign` must be below 256"),
        ("x = { alias = 'x' }", "11: `args.x.alias` must name an argument that has its own buffer"),
        ("x = { file = 'none.npy' }", "11: `args.x.file` cannot be used"),
        ("x = {}\ny = 1", "12: `args.y` is not a parameter; the kernel has x, h, n"),
        ("x = {}\n'shape.scale' = 1", "12: `args.shape.scale` is given twice"),
        (
            "x = {}\n[variables]\ntable = [1, 2147483648]",
            "13: `variables.table[1]` must be a whole number from",
        ),
        ("x = {}\n[variables]\ntable.len = 3", "13: `variables.table` has 8 bytes in the source"),
        ("x = {}\n[variables]\nother = 3", "13: `variables.other` is not a variable"),
        ("x = {}\n[extra]", "12: `extra` is not known"),
        ("x = = 1", "11: this is not TOML"),
    ];
    let whole = [
        (String::new(), "0: the file has no `version`"),
        ("version = 2\nnew = 1".to_owned(), "1: `version` is not 1"),
        (format!("{HEAD}checks = ['races']"), "6: `checks[0]` is not a kind of check"),
        (format!("{HEAD}device = 'sm_1'"), "6: `device` must be one of sm_90"),
        (format!("{HEAD}only_blocks = [[0, 1]]"), "6: `only_blocks[0]` is outside the grid"),
        (format!("a = {}", "[".repeat(100_000)), "1: this is not TOML"),
    ];
    let cases = cases.map(|(tail, error)| (format!("{HEAD}{ARGS}{tail}"), error));
    for (text, expected) in cases.into_iter().chain(whole) {
        let error = bind(Path::new(""), &text).unwrap_err();
        assert!(error.starts_with(expected), "{error}, not {expected}");
    }
}

fn npy(description: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{{description}}}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

#[test]
fn npy_files_are_read_or_refused_with_a_reason() {
    let folder = tempfile::tempdir().unwrap();
    let little = [1.5f32.to_le_bytes(), 2f32.to_le_bytes()].concat();
    let big = [1.5f32.to_be_bytes(), 2f32.to_be_bytes()].concat();
    let nested = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    let cases = [
        ("'<f4'", "False", "(2,)", &little, ""),
        ("'>f4'", "False", "(1, 2)", &big, ""),
        ("'<f8'", "False", "(1,)", &little, "its type is `<f8`, but the buffer holds f32"),
        ("'<f4'", "True", "(1, 2)", &little, "Fortran order"),
        ("'<f4'", "False", "(3,)", &little, "cut short"),
        ("'<f4'", "False", "(4294967296, 4294967296, 4)", &little, "cannot be used"),
        (&nested, "False", "(2,)", &little, "not an array of plain numbers"),
    ];
    for (ty, fortran, shape, data, error) in cases {
        let description = format!("'descr': {ty}, 'fortran_order': {fortran}, 'shape': {shape}");
        fs::write(folder.path().join("a b.npy"), npy(&description, data)).unwrap();
        match floats(folder.path(), "{ file = 'a b.npy' }") {
            Ok(values) => assert_eq!((values, error), (vec![1.5, 2.0], "")),
            Err(found) => assert!(!error.is_empty() && found.contains(error), "{found}"),
        }
    }
}

#[test]
fn a_file_from_windows_reads_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let (path, text) = (folder.path().join("my launch.toml"), format!("{HEAD}{ARGS}x = [1]\n"));
    fs::write(
        &path,
        [b"\xef\xbb\xbf# caf\xe9\r\n", text.replace('\n', "\r\n").as_bytes()].concat(),
    )
    .unwrap();
    let file = launch_file::read(&path).unwrap();
    assert_eq!(file.header.source, folder.path().join("k.cu"));
    assert_eq!(Ok(file.bind(&kernel()).unwrap()), bind(folder.path(), &text));
}

fn random_bits(rng: &mut Rng, ty: Type) -> u64 {
    let edges = [
        0,
        1,
        u64::MAX,
        1 << (ty.bits() - 1),
        0x7f80_0000,
        0x7fc0_0001,
        0x15ae_43fd,
        rng.u64(..),
        rng.u64(..),
    ];
    edges[rng.usize(..edges.len())] & ty.mask()
}

fn random_buffer(rng: &mut Rng, bytes: u64) -> Buffer {
    let types = [
        Type::I8,
        Type::I32,
        Type::I64,
        Type::E4M3,
        Type::F16,
        Type::BF16,
        Type::F32,
        Type::F64,
        Type::Ptr,
    ];
    let runs = (0..rng.usize(..5)).map(|_| {
        let (ty, offset) = (types[rng.usize(..types.len())], rng.u64(..=bytes) & rng.u64(..));
        let count = ((bytes - offset) / ty.bytes()).saturating_sub(rng.u64(..2));
        let values = match rng.u8(..3) {
            0 => Values::Constant { bits: random_bits(rng, ty), count },
            1 => Values::Range { start: random_bits(rng, ty), step: random_bits(rng, ty), count },
            _ => Values::List((0..count.min(5)).map(|_| random_bits(rng, ty)).collect()),
        };
        Run { offset, ty, values }
    });
    Buffer { bytes, runs: runs.collect(), misalignment: rng.u64(..2) * 4 }
}

fn random_launch(rng: &mut Rng, kernel: &Kernel) -> Launch {
    let mut launch = Launch {
        grid: [rng.u32(5..9), 2, 1],
        block: [rng.u32(1..9), 1, 3],
        only_blocks: rng.bool().then(|| vec![[4, 1, 0], [0, 0, 0]]),
        schedule: random_bits(rng, Type::I64),
        ..Launch::default()
    };
    let first = kernel.objects.keys().next().unwrap();
    for (id, object) in
        kernel.objects.iter().filter(|&(id, _)| id == first || rng.bool()).collect::<Vec<_>>()
    {
        let most = if object.space == Space::Shared { 40 } else { 1 << rng.u32(..40) };
        let bytes = object.bytes.unwrap_or(rng.u64(..most));
        launch.buffers.insert(id, random_buffer(rng, bytes));
    }
    for param in kernel.params.values() {
        launch.args.push(match (param.kind, rng.u8(..3)) {
            (ParamKind::Scalar(scalar), _) => Argument::Scalar(random_bits(rng, scalar.ty)),
            (ParamKind::Pointer { object, .. }, _) if launch.buffers.contains_key(&object) => {
                Argument::Buffer
            }
            (_, 0) => Argument::Null,
            (_, 1) => Argument::Alias { object: first, offset: rng.u64(..9) },
            _ => Argument::Buffer,
        });
    }
    launch
}

#[test]
fn what_is_written_reads_back_exactly() {
    let (folder, kernel, mut rng) = (tempfile::tempdir().unwrap(), kernel(), Rng::with_seed(1));
    let witnesses = folder.path().join("witnesses");
    fs::create_dir(&witnesses).unwrap();
    let header = Header {
        source: folder.path().join("my \"k\".cu"),
        kernel: "k<half, 'a'>".to_owned(),
        flags: vec!["-DTEXT=\"a\\b\"\n".to_owned()],
        instantiate: vec!["k<half, 'a'>".to_owned()],
        requires: vec!["n > 0".to_owned()],
        checks: Some(Kind::DataRace | Kind::UnsignedWrap),
        device: Device::named("sm_80"),
        packed: Some(launch_file::Packed {
            by: "0.1.0".to_owned(),
            ir: "kernel \"k\"\n'''\\".to_owned(),
            ptx: None,
        }),
    };
    let path = witnesses.join("k.toml");
    for _ in 0..200 {
        let launch = random_launch(&mut rng, &kernel);
        launch_file::write(&path, &header, &kernel, &launch).unwrap();
        let (file, text) = (launch_file::read(&path).unwrap(), fs::read_to_string(&path).unwrap());
        assert_eq!(file.bind(&kernel).map_err(|error| error.to_string()), Ok(launch), "{text}");
        assert_eq!(
            file.header,
            Header { source: witnesses.join("../my \"k\".cu"), ..header.clone() }
        );
    }
    assert_eq!(fs::read_dir(&witnesses).unwrap().count(), 1);
}

#[test]
fn a_damaged_file_gives_an_error_or_a_launch_that_runs() {
    let (kernel, mut rng) = (kernel(), Rng::with_seed(2));
    let text = format!(
        "{HEAD}shared_bytes = 8\n{ARGS}x = {{ len = 9, start = 1, set = [{{ at = 2, count = 3, fill = 1 }}] }}"
    );
    let pieces =
        ["9223372036854775807", "4294967295", "-", "[", "}", "'", "0x", ".", "nan", "\n", "0"];
    let mut launches = 0;
    for _ in 0..2000 {
        let mut damaged = text.clone();
        let at = rng.usize(..text.len());
        damaged.replace_range(at..at + rng.usize(..2), pieces[rng.usize(..pieces.len())]);
        if let Ok(launch) = bind(Path::new(""), &damaged) {
            launches += usize::from(
                run(&kernel, &launch, &Options { max_steps: 100, ..Options::default() }).is_ok(),
            );
        }
    }
    assert!(launches > 20, "{launches}");
}
