//! SYCL's kernels: lambdas, and the `operator()` of function objects.

use super::{Function, Kernelness, Outline};

const LAUNCHES: [&str; 4] = ["parallel_for", "single_task", "nd_launch", "parallel_for_work_group"];

impl Outline<'_> {
    /// The kernel that a comment before `index` belongs to: the one in the statement or
    /// declaration that starts there, or else the one whose body starts there.
    pub fn sycl_kernel_at(&self, index: usize) -> Option<Function> {
        let start = self.declaration_start(index);
        if index > start {
            return self.lambda(index).or_else(|| self.kernel_in(start));
        }
        let opened = || {
            let body = index.checked_sub(1)?;
            let header = (0..body).rev().take(LONGEST_HEADER);
            header.filter_map(|at| self.callable(at)).find(|function| function.end == body)
        };
        self.kernel_in(start).or_else(opened)
    }

    /// Each kernel that its place shows to be one, with the token that a contract stands above.
    pub fn sycl_kernels(&self) -> impl Iterator<Item = (Function, usize)> {
        (0..self.code.len()).filter_map(|index| {
            let kernel = self.callable(index)?;
            let start = self.declaration_start(index);
            (self.kernel_in(start)?.end == kernel.end).then_some((kernel, start))
        })
    }

    fn kernel_in(&self, start: usize) -> Option<Function> {
        let is_class = |index| matches!(self.text(index), "struct" | "class");
        let mut header = self.top_level(start);
        let end = header.find(|&index| matches!(self.text(index), ";" | "{" | "}"))?;
        let own = || self.top_level(start).take_while(|&index| index < end);
        if let Some(operator) = own().find_map(|index| self.call_operator(index)) {
            return Some(operator);
        }
        let has_call = own().any(|index| self.text(index) == "(");
        if self.text(end) == "{" && !has_call && own().any(is_class) {
            let members = self.top_level(end + 1).take_while(|&index| index < self.skip(end));
            return members.into_iter().find_map(|index| self.call_operator(index));
        }
        if let Some(lambda) = own().find_map(|index| self.lambda(index)) {
            return self.launched(lambda.end..self.skip(lambda.end)).or(Some(lambda));
        }
        self.launched(start..end).or_else(|| (start..end).find_map(|index| self.lambda(index)))
    }

    /// The lambda that the first launch among these tokens is given last.
    fn launched(&self, mut tokens: std::ops::Range<usize>) -> Option<Function> {
        let launch = tokens.find(|&index| LAUNCHES.contains(&self.text(index)))?;
        let open = self.top_level(launch).find(|&index| self.text(index) == "(")?;
        let arguments = self.top_level(open + 1).take_while(|&index| index < self.skip(open));
        let lambda = arguments.filter_map(|index| self.lambda(index)).last()?;
        Some(Function { kernelness: Kernelness::Yes, ..lambda })
    }

    fn callable(&self, index: usize) -> Option<Function> {
        self.lambda(index).or_else(|| self.call_operator(index))
    }

    /// The lambda that starts at `index`, unless it captures by reference or takes a `handler`.
    fn lambda(&self, index: usize) -> Option<Function> {
        let follows_operand = matches!(self.text_before(index), ")" | "]" | "[")
            || index > 0 && self.is_word(index - 1) && self.text(index - 1) != "return";
        if self.text(index) != "[" || self.text(index + 1) == "[" || follows_operand {
            return None;
        }
        let after = self.skip(index);
        let takes_handler = (after..self.skip(after)).any(|at| self.text(at) == "handler");
        if self.text(index + 1) == "&" || self.text(after) == "(" && takes_handler {
            return None;
        }
        self.with_body(index, if self.text(after) == "(" { after } else { index })
    }

    fn call_operator(&self, index: usize) -> Option<Function> {
        let words = [0, 1, 2, 3].map(|distance| self.text(index + distance));
        (words == ["operator", "(", ")", "("]).then(|| self.with_body(index, index + 3))?
    }

    fn with_body(&self, name: usize, open: usize) -> Option<Function> {
        let mut rest = self.top_level(open).take(LONGEST_HEADER);
        let end = rest.find(|&at| matches!(self.text(at), "{" | ";" | "," | ")" | "}"))?;
        let function = Function { start: name, name, open, end, kernelness: Kernelness::Perhaps };
        (self.text(end) == "{").then_some(function)
    }
}

/// In tokens.
const LONGEST_HEADER: usize = 256;
