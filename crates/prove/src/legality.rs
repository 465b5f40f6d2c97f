//! The contract itself: that something satisfies it, and that every choice of arguments that it
//! allows leaves a launch that the device accepts.

use warpvet_ir::finding::{Finding, Position, Verdict};
use warpvet_ir::{Kind, Space};

use crate::algebra::{self, Effort};
use crate::inputs::{Choice, Inputs};
use crate::ledger::Question;
use crate::smt::{Answer, Model, Solver};
use crate::term::{Atom, Cond, Poly, Subst, Terms};
use crate::witness::shape::Chooser;
use crate::{ContractError, Task};

/// Gives the `invalid-launch` finding, if there is one.
pub fn decide(task: &Task, solver: &mut Solver) -> Result<Option<Finding>, ContractError> {
    if task.setting == crate::Setting::Launched {
        return Ok(None);
    }
    let mut terms = Terms::until(task.deadline);
    let inputs = Inputs::unconstrained(task.kernel, &mut terms);
    let limits = inputs.limits(task.kernel, task.device, &mut terms);
    let mut legality =
        Legality { task, legal: terms.all(limits), terms, inputs, contract: Vec::new(), solver };
    legality.read_contract()?;
    if legality.has_launch_in_lone_items() || legality.always_has_launch() {
        return Ok(None);
    }
    let message =
        "some arguments that the contract allows may leave no launch that the device accepts"
            .to_owned();
    let unproved = || Finding {
        help: Some(
            "bound the sizes that the grid, the block and the shared memory depend on".to_owned(),
        ),
        ..Finding::new(
            &task.kernel.sources,
            task.kernel.loc,
            Kind::InvalidLaunch,
            Verdict::Unproved,
            message,
        )
    };
    Ok(Some(legality.witness().unwrap_or_else(unproved)))
}

struct Legality<'a> {
    task: &'a Task<'a>,
    terms: Terms,
    inputs: Inputs,
    contract: Vec<Cond>,
    legal: Cond,
    solver: &'a mut Solver,
}

impl Legality<'_> {
    fn choose(
        &mut self,
        question: &Question,
        hints: &Model,
    ) -> Option<crate::witness::shape::Shape> {
        Chooser::new(self.task.kernel, &self.inputs, &mut self.terms, hints, false).choose(question)
    }

    fn read_contract(&mut self) -> Result<(), ContractError> {
        let kernel = self.task.kernel;
        let mut lengths = Vec::new();
        for requirement in &kernel.requires {
            let (facts, universals) =
                self.inputs.requirement(kernel, &mut self.terms, requirement, &self.contract);
            self.contract.extend(facts);
            // Each end of a quantifier's range is an instance that must be satisfiable too.
            for universal in universals.into_iter().filter(|universal| universal.vars.len() == 1) {
                for start in self.range_ends(universal.vars[0], universal.body) {
                    self.contract.push(self.terms.cond_at(
                        universal.body,
                        universal.vars[0],
                        start,
                    ));
                }
            }
            lengths.push(self.contract.len());
        }
        let all = Question::new(self.contract.clone(), Cond::TRUE);
        if kernel.requires.is_empty()
            || self.choose(&all, &Model::default()).is_some()
            || !self.is_impossible(&all)
        {
            return Ok(());
        }
        let contract = self.contract.clone();
        let culprit = lengths.partition_point(|&length| {
            !self.is_impossible(&Question::new(contract[..length].to_vec(), Cond::TRUE))
        });
        let clause = &kernel.clauses[kernel.requires[culprit.min(lengths.len() - 1)].clause];
        let message = format!(
            "nothing satisfies the contract of `{}`: `{}` cannot hold{}",
            kernel.name,
            clause.text,
            if culprit > 0 { " with the clauses before it" } else { "" }
        );
        Err(ContractError { position: Position::of(&kernel.sources, clause.loc), message })
    }

    fn range_ends(&self, var: Atom, body: Cond) -> Vec<Poly> {
        let bounds = self
            .terms
            .conjuncts(!body)
            .into_iter()
            .filter_map(|cond| self.terms.as_inequality(cond)?.linear_in(var));
        let plain = bounds.filter(|(weight, rest)| {
            matches!(weight.as_constant(), Some(1 | -1)) && self.terms.locals(rest).is_empty()
        });
        plain.map(|(weight, rest)| -weight * rest).collect()
    }

    fn is_impossible(&mut self, question: &Question) -> bool {
        question.refute(&mut self.terms).is_some()
            || matches!(
                self.solver.decide(&mut self.terms, question, self.task.deadline),
                Answer::Impossible
            )
    }

    /// The choices that belong to the launch and not to its arguments.
    fn launch_vars(&self) -> Vec<(Choice, Atom)> {
        let belongs = |choice: Choice| match choice {
            Choice::Dimension(_) => true,
            Choice::Bytes(object) => self.task.kernel.objects[object].space == Space::Shared,
            _ => false,
        };
        self.inputs.choices.iter().copied().filter(|each| belongs(each.0)).collect()
    }

    /// SYCL's runtime splits a plain range into work-groups, and any range can be split into groups
    /// of one. The count of those has no limit of its own.
    fn has_launch_in_lone_items(&mut self) -> bool {
        if !self.task.kernel.rules.spelling.is_sycl() {
            return false;
        }
        let (mut picks, mut grids) = (Vec::new(), Vec::new());
        for (block, grid) in self.inputs.block_dim.iter().zip(&self.inputs.grid_dim) {
            if let (Some(size), Some(count)) = (block.as_atom(), grid.as_atom()) {
                picks.extend([(size, Poly::from(1)), (count, block.clone() * grid.clone())]);
                grids.push(count);
            }
        }
        grids.sort_unstable();
        let mut wanted = self.terms.conjuncts(self.legal);
        wanted.retain(|&limit| !crate::term::overlap(&self.terms.support(limit), &grids));
        let goal = self.terms.all(wanted.into_iter().chain(self.contract.iter().copied()));
        let claim = Subst::new(&self.terms, picks).cond(&mut self.terms, goal);
        algebra::proves(&mut self.terms, &self.contract, claim, Effort::Quick)
    }

    /// Looks for a rule that turns any launch that the contract allows into a legal one.
    fn always_has_launch(&mut self) -> bool {
        if algebra::proves(&mut self.terms, &self.contract, self.legal, Effort::Quick) {
            return true;
        }
        // A buffer can be allocated to suit the launch.
        let is_buffer = |choice: Choice| matches!(choice, Choice::Bytes(object) if self.task.kernel.objects[object].space != Space::Shared);
        let buffers: Vec<Atom> = self
            .inputs
            .choices
            .iter()
            .filter(|each| is_buffer(each.0))
            .map(|each| each.1)
            .collect();
        let mut wanted = self.contract.clone();
        wanted.retain(|&fact| !crate::term::overlap(&self.terms.support(fact), &buffers));
        wanted.extend(self.terms.conjuncts(self.legal));
        let vars = self.launch_vars();
        let polys: Vec<Poly> = vars.iter().map(|each| each.1.into()).collect();
        let Some(legal_ranges) = algebra::ranges(&mut self.terms, &wanted, &polys) else {
            return false;
        };
        let example = self.choose(&Question::new(wanted.clone(), Cond::TRUE), &Model::default());
        let mut options: Vec<Vec<Poly>> = Vec::new();
        for ((&(choice, var), value), range) in vars.iter().zip(&polys).zip(legal_ranges) {
            let shown = example.as_ref().and_then(|shape| match choice {
                Choice::Dimension(dimension)
                    if dimension.quantity == warpvet_ir::Quantity::BlockDim =>
                {
                    Some(shape.block[usize::from(dimension.axis)].into())
                }
                Choice::Dimension(dimension) => {
                    Some(shape.grid[usize::from(dimension.axis)].into())
                }
                Choice::Bytes(object) => {
                    shape.buffers.get(&object).map(|buffer| i128::from(buffer.0))
                }
                _ => None,
            });
            let mut own: Vec<Poly> = [shown.unwrap_or(range.lo), range.hi].map(Poly::from).into();
            own.extend([value.clone(), self.terms.min(value, &range.hi.into())]);
            // A size that the contract computes from the others is computed again.
            let defines = |fact: &Cond| match &**self.terms.shape(*fact) {
                crate::term::Shape::Zero(poly) if !fact.is_negated() => {
                    poly.linear_in(var).filter(|(weight, rest)| {
                        matches!(weight.as_constant(), Some(1 | -1)) && !rest.contains(var)
                    })
                }
                _ => None,
            };
            options.push(
                self.contract
                    .iter()
                    .find_map(defines)
                    .map_or(own, |(weight, rest)| vec![-weight * rest]),
            );
        }
        let goal = self.terms.all(wanted);
        let combinations: usize = options.iter().map(Vec::len).product();
        (0..combinations.min(256)).any(|mut number| {
            let mut claim = goal;
            let mut picks: Vec<(Atom, Poly)> = Vec::new();
            for (&(_, var), own) in vars.iter().zip(&options) {
                picks.push((var, own[number % own.len()].clone()));
                number /= own.len();
            }
            let (computed, free): (Vec<_>, Vec<_>) =
                picks.into_iter().zip(&options).partition(|(_, own)| own.len() == 1);
            for group in [computed, free] {
                let ranges: Vec<Cond> = group
                    .iter()
                    .map(|((var, value), _)| self.terms.within(value, self.terms.atom_range(*var)))
                    .collect();
                claim = Subst::new(&self.terms, group.into_iter().map(|each| each.0))
                    .cond(&mut self.terms, claim);
                claim = self.terms.all(ranges.into_iter().chain([claim]));
            }
            algebra::proves(&mut self.terms, &self.contract, claim, Effort::Quick)
        })
    }

    /// Arguments for which the contract allows a launch, but no legal one.
    fn witness(&mut self) -> Option<Finding> {
        let kernel = self.task.kernel;
        for limit in self.terms.conjuncts(self.legal) {
            let Some(shape) =
                self.choose(&Question::new(self.contract.clone(), !limit), &Model::default())
            else {
                continue;
            };
            let mut facts = self.contract.clone();
            for &(choice, var) in &self.inputs.choices {
                if let Choice::Param(id) = choice
                    && let (warpvet_ir::ParamKind::Scalar(scalar), Some(bits)) = (
                        kernel.params[id].kind,
                        shape.params[cranelift_entity::EntityRef::index(id)],
                    )
                {
                    facts.push(
                        self.terms.zero(Poly::from(var) - scalar.ty.interpret(bits, scalar.sign)),
                    );
                }
            }
            facts.push(self.legal);
            if self.is_impossible(&Question::new(facts, Cond::TRUE)) {
                let launch = shape.launch(kernel);
                let options =
                    warpvet_sim::Options { device: self.task.device, ..Default::default() };
                let fault =
                    warpvet_sim::Simulator::new(kernel).check_launch(&launch, &options).ok()?;
                let fault = fault.filter(|fault| fault.kind == Kind::InvalidLaunch)?;
                return Some(Finding { witness: Some(launch), ..fault.finding(kernel) });
            }
        }
        None
    }
}
