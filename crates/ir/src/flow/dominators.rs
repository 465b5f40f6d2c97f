//! Depth-first search and dominators (the semi-NCA algorithm) of a graph of numbered nodes.

use smallvec::SmallVec;

pub(super) const NONE: usize = usize::MAX;

/// The successors of each node.
pub(super) type Graph = Vec<SmallVec<[usize; 2]>>;

pub(super) struct Search {
    pub preorder: Vec<usize>,
    pub postorder: Vec<usize>,
    /// Each node's place in `preorder`, or `NONE`.
    pub number: Vec<usize>,
    /// By number, the number of the node that it was reached from.
    parent: Vec<usize>,
}

impl Search {
    /// Visits later successors first, so that reverse postorder lists earlier ones first.
    pub fn new(graph: &Graph, root: usize) -> Self {
        let mut number = vec![NONE; graph.len()];
        number[root] = 0;
        let (mut preorder, mut postorder, mut parent) = (vec![root], Vec::new(), vec![0]);
        let mut stack = vec![(root, graph[root].len())];
        while let Some((node, left)) = stack.last_mut() {
            if *left == 0 {
                postorder.push(*node);
                stack.pop();
                continue;
            }
            *left -= 1;
            let next = graph[*node][*left];
            if number[next] == NONE {
                number[next] = preorder.len();
                preorder.push(next);
                parent.push(number[*node]);
                stack.push((next, graph[next].len()));
            }
        }
        Search { preorder, postorder, number, parent }
    }

    /// The searched part of `graph`, with its edges turned round.
    pub fn reversed(&self, graph: &Graph) -> Graph {
        let mut reversed = vec![SmallVec::new(); graph.len()];
        for &node in self.postorder.iter().rev() {
            graph[node].iter().for_each(|&next| reversed[next].push(node));
        }
        reversed
    }

    /// Each node's immediate dominator; `NONE` for the root and what it does not reach.
    pub fn dominators(&self, reversed: &Graph) -> Vec<usize> {
        let count = self.preorder.len();
        let mut semi: Vec<usize> = (0..count).collect();
        // The least semidominator on the compressed path from a node up to its `ancestor`.
        let mut least = semi.clone();
        let mut ancestor = self.parent.clone();
        let mut path = Vec::new();
        for node in (1..count).rev() {
            for &from in &reversed[self.preorder[node]] {
                let from = self.number[from];
                let mut top = from;
                while top > node && ancestor[top] > node {
                    path.push(top);
                    top = ancestor[top];
                }
                while let Some(below) = path.pop() {
                    least[below] = least[below].min(least[top]);
                    ancestor[below] = ancestor[top];
                    top = below;
                }
                semi[node] = semi[node].min(least[from]);
            }
            least[node] = semi[node];
        }
        let mut by_number = self.parent.clone();
        let mut dominators = vec![NONE; self.number.len()];
        for node in 1..count {
            while by_number[node] > semi[node] {
                by_number[node] = by_number[by_number[node]];
            }
            dominators[self.preorder[node]] = self.preorder[by_number[node]];
        }
        dominators
    }
}
