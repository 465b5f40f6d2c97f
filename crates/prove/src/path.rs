//! The conditions under which a thread is at a point of the kernel, as a tree of steps.

use crate::term::{Cond, Terms};

/// Questions get the facts of only so many of a path's first steps, and of its last, which keeps
/// the time for a long kernel linear.
const FIRST_STEPS: u32 = 80;
const LAST_STEPS: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Path(u32);

/// A step's conditions are meaningful only for a thread that took the steps before it.
#[derive(Clone, Copy)]
pub struct Step {
    /// Holds for a thread that is here.
    pub fact: Cond,
    /// A thread that took the previous step takes this one if and only if this holds, unless it
    /// faults or never leaves a loop. For a loop's first step see [`Step::repeats`].
    pub control: Cond,
    /// As `control`, for a thread that will yet reach some barrier or warp operation.
    pub staying: Cond,
    /// The index of the summarised loop of which this step begins an arbitrary iteration.
    pub repeats: Option<usize>,
}

impl Step {
    pub fn fact(fact: Cond) -> Self {
        Step { fact, control: Cond::TRUE, staying: Cond::TRUE, repeats: None }
    }
}

struct Node {
    step: Step,
    parent: Path,
    depth: u32,
    /// The prefix of at most [`FIRST_STEPS`].
    beginning: Path,
}

pub struct Paths {
    steps: Vec<Node>,
    /// The facts of the root, which hold everywhere.
    pub everywhere: Vec<Cond>,
}

impl Paths {
    pub const ROOT: Path = Path(0);

    pub fn new(everywhere: Vec<Cond>) -> Self {
        Paths {
            steps: vec![Node {
                step: Step::fact(Cond::TRUE),
                parent: Paths::ROOT,
                depth: 0,
                beginning: Paths::ROOT,
            }],
            everywhere,
        }
    }

    pub fn extend(&mut self, path: Path, step: Step) -> Path {
        if step.fact == Cond::TRUE && step.control == Cond::TRUE && step.repeats.is_none() {
            return path;
        }
        let (longer, depth) = (Path(self.steps.len() as u32), self.depth(path) + 1);
        let beginning =
            if depth <= FIRST_STEPS { longer } else { self.steps[path.0 as usize].beginning };
        self.steps.push(Node { step, parent: path, depth, beginning });
        longer
    }

    pub fn step(&self, path: Path) -> &Step {
        &self.steps[path.0 as usize].step
    }

    pub fn step_mut(&mut self, path: Path) -> &mut Step {
        &mut self.steps[path.0 as usize].step
    }

    pub fn parent(&self, path: Path) -> Path {
        self.steps[path.0 as usize].parent
    }

    fn depth(&self, path: Path) -> u32 {
        self.steps[path.0 as usize].depth
    }

    /// `path` and its prefixes that are longer than `start`, longest first.
    pub fn back_to(&self, path: Path, start: Path) -> impl Iterator<Item = Path> {
        let limit = self.depth(start);
        std::iter::successors(Some(path), |&path| Some(self.parent(path)))
            .take_while(move |&path| self.depth(path) > limit)
    }

    /// The steps of `path` after its prefix `start`, in order.
    pub fn since(&self, path: Path, start: Path) -> Vec<Step> {
        let mut steps: Vec<Step> = self.back_to(path, start).map(|path| *self.step(path)).collect();
        steps.reverse();
        steps
    }

    pub fn common_prefix(&self, mut a: Path, mut b: Path) -> Path {
        while a != b {
            if self.depth(a) >= self.depth(b) { a = self.parent(a) } else { b = self.parent(b) }
        }
        a
    }

    pub fn starts_with(&self, path: Path, prefix: Path) -> bool {
        self.common_prefix(path, prefix) == prefix
    }

    /// What holds for a thread on `path`, latest first.
    pub fn facts(&self, path: Path) -> Vec<Cond> {
        let beginning = self.steps[path.0 as usize].beginning;
        let steps = self
            .back_to(path, beginning)
            .take(LAST_STEPS)
            .chain(self.back_to(beginning, Paths::ROOT));
        let own = steps.map(|path| self.step(path).fact).filter(|&fact| fact != Cond::TRUE);
        own.chain(self.everywhere.iter().copied()).collect()
    }

    /// The conjunction of one part of each step of `path` after `start`.
    pub fn guard(
        &self,
        terms: &mut Terms,
        path: Path,
        start: Path,
        part: fn(&Step) -> Cond,
    ) -> Cond {
        terms.all(self.back_to(path, start).map(|path| part(self.step(path))))
    }
}
