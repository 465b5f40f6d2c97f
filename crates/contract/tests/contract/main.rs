mod clauses;
mod edits;
mod sources;
