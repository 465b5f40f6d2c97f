mod eval;
mod files;
mod flow;
mod launches;
mod math;
