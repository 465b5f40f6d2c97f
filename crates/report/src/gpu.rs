//! What a real GPU did with a launch that the simulator also ran.

use serde_json::{Value, json};

#[derive(Clone, Debug, Default)]
pub struct GpuRun {
    pub device: String,
    /// Why the kernel did not finish.
    pub error: Option<String>,
    /// Those that the kernel may write. None if either run was not whole.
    pub buffers: Option<Vec<BufferComparison>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BufferComparison {
    pub name: String,
    pub values: u64,
    /// How many values differ in any bit.
    pub differing: u64,
    /// How many differ by more than approximations or the order of threads can explain.
    pub unexplained: u64,
    /// The widest gap between two numbers.
    pub ulps: Option<u64>,
    /// The first unexplained differences, or else the first of any.
    pub examples: Vec<Difference>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// In scalars from the buffer's start.
    pub index: u64,
    pub gpu: String,
    pub simulator: String,
}

impl GpuRun {
    pub fn agrees(&self) -> bool {
        self.error.is_none() && self.buffers.iter().flatten().all(|buffer| buffer.unexplained == 0)
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        let device = &self.device;
        let mut lines = vec![match (&self.error, &self.buffers) {
            (Some(error), _) => format!("on {device}, it stopped: {error}"),
            (_, None) => format!(
                "on {device}, it finished; the simulator ran only a part, so nothing is compared"
            ),
            _ => format!("on {device}, it finished; compared with the simulator:"),
        }];
        for buffer in self.buffers.iter().flatten() {
            let BufferComparison { name, values, differing, unexplained, .. } = buffer;
            let gap = buffer.ulps.map(|ulps| format!(" by up to {ulps} ulps")).unwrap_or_default();
            lines.push(match (differing, unexplained) {
                (0, _) => format!("  {name}: all {values} values match bit for bit"),
                (_, 0) => format!("  {name}: {differing} of {values} values differ{gap}, as they may"),
                _ => format!("  {name}: {differing} of {values} values differ{gap}, {unexplained} without cause"),
            });
            let examples =
                buffer.examples.iter().take(if *unexplained > 0 { usize::MAX } else { 1 });
            lines.extend(examples.map(|Difference { index, gpu, simulator }| {
                format!("    {name}[{index}] is {gpu}, and {simulator} in the simulator")
            }));
        }
        lines
    }

    pub(crate) fn json(&self) -> Value {
        let buffer = |buffer: &BufferComparison| {
            let examples = (buffer.examples.iter())
                .map(|example| json!({"index": example.index, "gpu": example.gpu, "simulator": example.simulator}));
            json!({
                "name": buffer.name,
                "values": buffer.values,
                "differing": buffer.differing,
                "unexplained": buffer.unexplained,
                "ulps": buffer.ulps,
                "examples": Value::from_iter(examples),
            })
        };
        let buffers =
            self.buffers.as_ref().map(|buffers| Value::from_iter(buffers.iter().map(buffer)));
        json!({"device": self.device, "error": self.error, "buffers": buffers})
    }
}
