//! The executor's integers and paths, for code that has its own memory and control flow: the host's.

use warpvet_ir::{Inst, Sign, Type, Value};

use super::merge::Fork;
use super::value::Val;
use super::{Exec, Plan};
use crate::Task;
use crate::inputs::Inputs;
use crate::path::Path;
use crate::term::{Cond, Poly, Terms};
use crate::trace::Trace;

pub struct Scalars<'a>(Exec<'a>);

impl<'a> Scalars<'a> {
    pub fn new(task: &'a Task<'a>, plan: &'a Plan, terms: &'a mut Terms, inputs: Inputs) -> Self {
        Scalars(super::start(task, plan, terms, inputs))
    }

    pub fn terms(&mut self) -> &mut Terms {
        self.0.terms
    }

    pub fn trace(&mut self) -> &mut Trace {
        &mut self.0.trace
    }

    pub fn parts(&mut self) -> (&mut Terms, &mut Trace) {
        (self.0.terms, &mut self.0.trace)
    }

    pub fn into_trace(self) -> Trace {
        self.0.trace
    }

    pub fn path(&self) -> Path {
        self.0.state.path
    }

    pub fn go_to(&mut self, path: Path) {
        self.0.state.path = path;
    }

    /// Runs an instruction that touches no memory.
    pub fn run(&mut self, inst: Inst) {
        self.0.run_instruction(inst);
    }

    pub fn get(&mut self, value: Value) -> Val {
        self.0.get(value)
    }

    pub fn set(&mut self, value: Value, val: Val) {
        self.0.set(value, val);
    }

    pub fn typed(&mut self, poly: Poly, ty: Type) -> Val {
        self.0.typed(poly, ty)
    }

    pub fn number(&mut self, val: &Val, ty: Type, sign: Sign) -> Poly {
        self.0.number(val, ty, sign)
    }

    pub fn choose(&mut self, cond: Cond, then: &Val, otherwise: &Val) -> Val {
        self.0.choose(cond, then, otherwise)
    }

    pub fn holds(&mut self, claim: Cond) -> bool {
        self.0.holds(claim)
    }

    pub fn settled(&mut self, cond: Cond) -> Cond {
        self.0.settled(cond)
    }

    pub fn assume(&mut self, fact: Cond) {
        self.0.assume(fact);
    }

    pub fn facts(&self) -> Vec<Cond> {
        self.0.facts()
    }

    pub fn fork(&mut self, paths: &[Path]) -> Fork {
        self.0.fork(paths)
    }

    pub fn merge_values(&mut self, fork: &Fork, values: &[Option<&Val>]) -> Option<Val> {
        self.0.merge_values(fork, values)
    }

    pub fn merge_paths(&mut self, fork: &Fork, paths: &[Path]) -> Path {
        self.0.merge_paths(fork, paths)
    }
}
