//! Compares the analyses with their definitions on random graphs.

use warpvet_ir::flow::Flow;
use warpvet_ir::transform::simplify;
use warpvet_ir::{Block, Builder, Kernel, Op, SourceFile, Terminator, Type, validate};

fn random_graph(rng: &mut fastrand::Rng) -> Kernel {
    let mut builder = Builder::new("k", SourceFile { path: "k".into(), library: false }, 1);
    let targets: Vec<Block> = (0..rng.usize(1..10)).map(|_| builder.new_block()).collect();
    for block in builder.kernel.blocks.keys() {
        builder.block = block;
        let condition = builder.value(Op::Unknown("a call".into()), &[], Type::Bool);
        let [a, b] = [(); 2].map(|()| targets[rng.usize(..targets.len())]);
        match rng.u32(..10) {
            0 => builder.terminate(Terminator::Abort),
            1 => builder.terminate(Terminator::Exit),
            2..5 => builder.jump(a),
            _ => builder.branch(condition, a, b),
        }
    }
    builder.kernel
}

fn reached(kernel: &Kernel, from: Block, avoiding: Option<Block>) -> Vec<Block> {
    let (mut seen, mut pending) = (Vec::new(), vec![from]);
    while let Some(block) = pending.pop() {
        if Some(block) != avoiding && !seen.contains(&block) {
            seen.push(block);
            pending.extend(kernel.blocks[block].terminator.edges().iter().map(|edge| edge.block));
        }
    }
    seen
}

fn for_random_graphs(check: impl Fn(&Kernel, &Flow)) {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..2000 {
        let kernel = random_graph(&mut rng);
        check(&kernel, &Flow::new(&kernel));
    }
}

#[test]
fn dominators_are_on_every_path() {
    for_random_graphs(|kernel, flow| {
        assert_eq!(flow.order().len(), reached(kernel, kernel.entry(), None).len());
        for &a in flow.order() {
            let without = reached(kernel, kernel.entry(), Some(a));
            for &b in flow.order() {
                assert_eq!(flow.dominates(a, b), !without.contains(&b), "{a} {b}\n{kernel}");
            }
        }
    });
}

#[test]
fn post_dominators_are_on_every_path_that_exits() {
    for_random_graphs(|kernel, flow| {
        let ends_in = |from, avoiding, end: Terminator| {
            reached(kernel, from, avoiding)
                .iter()
                .any(|&block| kernel.blocks[block].terminator == end)
        };
        let exits = |from, avoiding| ends_in(from, avoiding, Terminator::Exit);
        if !flow
            .order()
            .iter()
            .all(|&block| exits(block, None) || ends_in(block, None, Terminator::Abort))
        {
            return;
        }
        for &block in flow.order().iter().filter(|&&block| exits(block, None)) {
            let mut expected: Vec<Block> = flow.order().to_vec();
            expected.retain(|&other| !exits(block, Some(other)));
            let mut found: Vec<Block> =
                std::iter::successors(Some(block), |&b| flow.post_dominator(b)).collect();
            found.sort_by_key(|&block| flow.position(block));
            assert_eq!(found, expected, "{block}\n{kernel}");
        }
    });
}

#[test]
fn loops_are_contiguous_and_hold_their_cycles() {
    for_random_graphs(|kernel, flow| {
        for &header in flow.order() {
            let is_latch = |block: &Block| {
                flow.predecessors(header).contains(block) && flow.dominates(header, *block)
            };
            let mut body: Vec<Block> = flow.order().to_vec();
            body.retain(|&block| {
                let avoided = Some(header).filter(|_| block != header);
                flow.dominates(header, block)
                    && reached(kernel, block, avoided).iter().any(is_latch)
            });
            let found = flow.loop_of(header).filter(|_| flow.is_header(header));
            let positions = found.map_or(0..0, |id| flow.loops()[id].positions.clone());
            assert_eq!(flow.order()[positions], body, "{header}\n{kernel}");
        }
    });
}

#[test]
fn simplified_graphs_are_reducible_with_two_edges_to_each_header() {
    for_random_graphs(|kernel, _| {
        let mut simple = kernel.clone();
        simplify(&mut simple);
        let flow = Flow::new(&simple);
        assert_eq!((validate(&simple), flow.is_reducible()), (Ok(()), true), "{kernel}");
        assert!(
            flow.loops().values().all(|found| flow.predecessors(found.header).len() == 2),
            "{kernel}"
        );
    });
}
