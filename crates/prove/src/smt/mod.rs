//! Z3, for the questions that nothing cheaper decides.

mod encode;
mod process;

use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::time::Instant;

use rustc_hash::FxHashMap;

use self::encode::{Script, Theory};
use self::process::Process;
use crate::ledger::Question;
use crate::term::{Atom, Terms};
use crate::{Options, algebra};

/// The solver's own count of steps for one question, about a second's work.
const STEP_LIMIT: u64 = 3_000_000;

pub type Model = FxHashMap<Atom, i128>;

pub enum Answer {
    Impossible,
    Possible(Model),
    Unknown(&'static str),
}

/// A solver process, started when it is first needed and again after it fails.
pub struct Solver {
    program: Option<PathBuf>,
    process: Option<Process>,
    queries: Option<Sender<String>>,
    pub has_failed: bool,
    /// Whether questions get only a small part of the usual budget.
    pub is_hurried: bool,
}

impl Solver {
    pub fn new(options: &Options) -> Self {
        let (program, queries) = (options.z3.clone(), options.queries.clone());
        Solver { program, process: None, queries, has_failed: false, is_hurried: false }
    }

    pub fn decide(&mut self, terms: &mut Terms, question: &Question, deadline: Instant) -> Answer {
        let mut conds = algebra::relevant(terms, &question.facts, question.fault);
        conds.push(question.fault);
        let script = Script::new(terms, conds);
        let mut answer = Answer::Unknown("the solver's budget ran out");
        for theory in script.theories(terms) {
            answer = self.ask(&script, terms, theory, deadline).unwrap_or_else(|problem| {
                (self.process, self.has_failed) = (None, true);
                Answer::Unknown(problem)
            });
            if !matches!(answer, Answer::Unknown(_)) {
                break;
            }
        }
        answer
    }

    fn ask(
        &mut self,
        script: &Script,
        terms: &Terms,
        theory: Theory,
        deadline: Instant,
    ) -> Result<Answer, &'static str> {
        let program = self.program.as_ref().ok_or("Z3 is not installed; run `warpvet setup`")?;
        let process = match &mut self.process {
            Some(process) => process,
            none => {
                none.insert(Process::start(program).map_err(|_| "the solver could not be started")?)
            }
        };
        let limit = if self.is_hurried { STEP_LIMIT / 30 } else { STEP_LIMIT };
        let query = script.text(terms, theory) + "(check-sat)\n";
        let text = format!("(reset)(set-option :rlimit {limit})\n{query}");
        let reply = process.exchange(text, deadline)?;
        if let (Some(queries), status @ ("sat" | "unsat")) = (&self.queries, reply.trim()) {
            queries.send(format!("(set-logic ALL)\n(set-info :status {status})\n{query}")).ok();
        }
        Ok(match reply.trim() {
            "unsat" => Answer::Impossible,
            "sat" => {
                let reply = process.exchange(script.model_request(), deadline)?;
                Answer::Possible(script.read_model(terms, theory, &reply))
            }
            "unknown" => Answer::Unknown("the solver's budget ran out"),
            _ => return Err("the solver failed"),
        })
    }
}
