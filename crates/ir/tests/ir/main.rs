mod eval;
mod files;
mod flow;
mod launches;
