//! Labels, branches and exits.

use warpvet_ir::{Block, Comparison, Op, Terminator, Type, Value};

use super::{Form, Lifted, Lifter, Refusal, Symbol, require};
use crate::Error;
use crate::syntax::{Operand, Statement, StatementKind};

impl Lifter<'_, '_> {
    pub(super) fn label(
        &mut self,
        label: &Statement,
        next: Option<&Statement>,
    ) -> Result<(), Error> {
        let name = label.keyword();
        let misused = |_| label.position.error(format!("`{name}` is not a valid label"));
        let block = self.target(&Operand::Name(name)).map_err(misused)?;
        self.ir.jump(block);
        self.ir.block = block;
        if let Some(table) = next
            && table.kind == StatementKind::Directive
            && table.keyword() == "branchtargets"
        {
            let targets: Lifted<_> =
                table.arguments()?.iter().map(|name| self.target(name)).collect();
            let targets = targets.map_err(|_| table.position.error("expected a list of labels"))?;
            self.scopes.define(name, Symbol::Targets(targets));
        }
        Ok(())
    }

    fn target(&mut self, operand: &Operand) -> Lifted<Block> {
        let Operand::Name(name) = operand else { return Err(Refusal::Unsupported) };
        match self.symbol(name)? {
            Symbol::Label(block) => Ok(block),
            _ => Err(Refusal::Invalid(format!("`{name}` is not a label"))),
        }
    }

    /// Ends the block. Whatever follows, up to the next label, cannot be reached.
    fn end_block(&mut self, terminator: Terminator) {
        self.ir.terminate(terminator);
        self.ir.block = self.ir.new_block();
    }

    pub(super) fn only_if(&mut self, condition: Value, emit: impl FnOnce(&mut Self)) {
        let (taken, after) = (self.ir.new_block(), self.ir.new_block());
        self.ir.branch(condition, taken, after);
        self.ir.block = taken;
        emit(self);
        self.ir.jump(after);
        self.ir.block = after;
    }

    /// Fails the assertion that `text` describes.
    pub(super) fn abort(&mut self, text: &str) {
        let no = self.ir.constant(Type::Bool, 0);
        self.ir.effect(Op::Assert(text.into()), &[no]);
        self.end_block(Terminator::Abort);
    }

    pub(super) fn branch(&mut self, form: &mut Form) -> Lifted {
        form.flag("uni");
        let [label] = form.exactly()?;
        let target = self.target(label)?;
        self.end_block(Terminator::Jump(target.into()));
        Ok(())
    }

    pub(super) fn indexed_branch(&mut self, form: &mut Form) -> Lifted {
        form.flag("uni");
        require(form.flag("idx"))?;
        let [index, Operand::Name(table)] = form.exactly()? else {
            return Err(Refusal::Unsupported);
        };
        let Symbol::Targets(targets) = self.symbol(table)? else {
            return Err(Refusal::Unsupported);
        };
        let index = self.read(index, Type::I32)?;
        for (position, target) in targets.into_iter().enumerate() {
            let chosen = self.compare_const(Comparison::Eq, index, position as u64);
            let next = self.ir.new_block();
            self.ir.branch(chosen, target, next);
            self.ir.block = next;
        }
        self.abort("`brx.idx` stays within its targets");
        Ok(())
    }

    pub(super) fn leave(&mut self, form: &mut Form) -> Lifted {
        form.flag("uni");
        let [] = form.exactly()?;
        match (form.opcode, self.scopes.return_to) {
            ("trap", _) => self.abort(crate::TRAP),
            ("ret", Some(caller)) => self.end_block(Terminator::Jump(caller.into())),
            // Inline assembly does not know whether its function is the kernel.
            ("ret", None) if self.linker.is_none() => return Err(Refusal::Unsupported),
            _ => self.end_block(Terminator::Exit),
        }
        Ok(())
    }
}
