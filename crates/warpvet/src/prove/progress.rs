//! The progress bar. It is drawn on standard error, and only if that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Counts steps: one to compile each file, and one to prove each kernel.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(files: usize) -> Self {
        let style = ProgressStyle::with_template("{elapsed:>4} [{bar:30}] {pos}/{len} {wide_msg}");
        let bar = ProgressBar::new(files as u64)
            .with_style(style.expect("the template is valid").progress_chars("=> "))
            .with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Progress(bar)
    }

    pub fn add_steps(&self, steps: usize) {
        self.0.inc_length(steps as u64);
    }

    pub fn step<T>(&self, name: String, work: impl FnOnce() -> T) -> T {
        self.0.set_message(name);
        let result = work();
        self.0.inc(1);
        result
    }
}
