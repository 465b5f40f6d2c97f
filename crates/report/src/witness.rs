//! A launch in the names and number formats of the user's source.

use std::path::{Path, PathBuf};

use serde_json::Value;
use warpvet_ir::host::ProgramInput;
use warpvet_ir::launch::{Argument, Launch, Run, Values};
use warpvet_ir::{Kernel, Object, ParamKind, Scalar, Sign, Type, eval};

/// How many runs of a buffer, and values of a run, a report shows. The launch file has them all.
const SHOWN: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Witness {
    /// The grid and the block. A fault of the host may have no launch.
    pub(crate) shape: Option<([u32; 3], [u32; 3])>,
    /// What the program was given, if it was run from its start.
    pub input: Option<ProgramInput>,
    /// Each argument but those that point to their own buffer.
    pub(crate) args: Vec<(String, Value)>,
    /// The elements in each object that the launch sizes.
    pub(crate) lengths: Vec<(String, u64)>,
    /// The first few inputs that are not zero, as `x[3] = 7`.
    pub(crate) contents: Vec<String>,
    /// The launch file that it was saved as.
    pub file: Option<PathBuf>,
}

impl Witness {
    pub fn new(kernel: &Kernel, launch: &Launch) -> Self {
        let args = kernel.params.values().zip(&launch.args).filter_map(|(param, argument)| {
            let value = match (*argument, param.kind) {
                (Argument::Scalar(bits), ParamKind::Scalar(scalar)) => number(scalar, bits),
                (Argument::Null, _) => Value::Null,
                (Argument::Alias { object, offset }, _) => {
                    format!("{} + {offset} bytes", kernel.objects[object].name).into()
                }
                _ => return None,
            };
            Some((param.name.clone(), value))
        });
        let (mut lengths, mut contents) = (Vec::new(), Vec::new());
        for (&id, buffer) in &launch.buffers {
            let object = &kernel.objects[id];
            if object.bytes.is_none() {
                lengths.push((object.name.clone(), buffer.bytes / object.element.bytes));
            }
            if buffer.misalignment != 0 {
                contents.push(format!("{} at address 256k + {}", object.name, buffer.misalignment));
            }
            // Later runs overwrite earlier ones, so the last are the ones that are surely true.
            let hidden = buffer.runs.len().saturating_sub(SHOWN);
            contents.extend(buffer.runs[hidden..].iter().map(|run| describe(object, run)));
        }
        let shape = Some((launch.grid, launch.block));
        Witness { shape, input: None, args: args.collect(), lengths, contents, file: None }
    }

    /// A run of a program, with the launch that has the fault.
    pub fn of_program(input: ProgramInput, launch: Option<(&Kernel, &Launch)>) -> Self {
        let launch = launch.map(|(kernel, launch)| Witness::new(kernel, launch));
        Witness { input: Some(input), ..launch.unwrap_or_default() }
    }

    pub(crate) fn replay_command(&self, base: &Path) -> Option<String> {
        let file = crate::shown(self.file.as_ref()?, base);
        Some(format!("warpvet replay {}", shlex::try_quote(&file).unwrap_or(file.as_str().into())))
    }

    /// The launch on one line.
    pub(crate) fn summary(&self) -> String {
        let shape = |name: &str, sizes: [u32; 3]| {
            let axes = sizes.iter().rposition(|&size| size != 1).unwrap_or(0) + 1;
            let sizes: Vec<_> = sizes[..axes].iter().map(u32::to_string).collect();
            format!("{name} {}", sizes.join("x"))
        };
        let args = self.args.iter().map(|(name, value)| format!("{name} = {}", plain(value)));
        let lengths = self.lengths.iter().map(|(name, length)| format!("len({name}) = {length}"));
        let shapes = self
            .shape
            .into_iter()
            .flat_map(|(grid, block)| [shape("grid", grid), shape("block", block)]);
        crate::list(self.input.iter().flat_map(given).chain(shapes).chain(args).chain(lengths))
    }
}

fn given(input: &ProgramInput) -> Vec<String> {
    const MOST: usize = 4 * SHOWN;
    let words = shlex::try_join(input.arguments.iter().map(String::as_str)).unwrap_or_default();
    let mut parts = vec![if words.is_empty() {
        "no arguments".into()
    } else {
        format!("the arguments `{words}`")
    }];
    let numbers = input.numbers.iter().take(MOST).map(i64::to_string);
    let numbers: Vec<String> =
        numbers.chain((input.numbers.len() > MOST).then(|| "...".into())).collect();
    parts.extend((!numbers.is_empty()).then(|| format!("the input `{}`", numbers.join(" "))));
    parts
}

/// JSON has no NaN or infinity, so those are strings.
fn number(scalar: Scalar, bits: u64) -> Value {
    let Scalar { ty, sign } = scalar;
    if ty.is_float() {
        let exact = eval::to_f64(ty, bits);
        // The shortest decimal that reads back as this float: 0.1, not 0.10000000149011612.
        let short = (exact as f32).to_string().parse().ok().filter(|_| ty != Type::F64);
        return match exact.is_finite() {
            true => short.unwrap_or(exact).into(),
            false => exact.to_string().to_lowercase().into(),
        };
    }
    match (ty, sign) {
        (Type::Bool, _) => (bits != 0).into(),
        (_, Sign::Signed) => (ty.interpret(bits, sign) as i64).into(),
        (_, Sign::Unsigned) => bits.into(),
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn describe(object: &Object, run: &Run) -> String {
    let Run { offset, ty, .. } = *run;
    let show = |bits: u64| plain(&number(Scalar { ty, sign: object.element.scalar.sign }, bits));
    let (count, values) = match run.values {
        Values::Constant { bits, count } => (count, show(bits)),
        Values::Range { start, step, count } => {
            let step = plain(&number(Scalar { ty, sign: Sign::Signed }, step));
            (count, format!("from {} in steps of {step}", show(start)))
        }
        Values::List(ref all) => {
            let first = all.iter().take(SHOWN).map(|&bits| show(bits));
            let values = crate::list(first.chain((all.len() > SHOWN).then(|| "...".into())));
            (all.len() as u64, if all.len() == 1 { values } else { format!("[{values}]") })
        }
    };
    let (name, size) = (&object.name, ty.bytes());
    if size != object.element.bytes || offset % size != 0 {
        return format!("{count} {ty} at byte {offset} of {name} = {values}");
    }
    let first = offset / size;
    match count {
        1 => format!("{name}[{first}] = {values}"),
        _ => format!("{name}[{first}..{}] = {values}", first.saturating_add(count)),
    }
}
