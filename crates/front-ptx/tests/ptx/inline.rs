//! Inline assembly on constants, whose results normalizing computes.

use warpvet_front_ptx::{Asm, InlineAssembly};
use warpvet_ir::{Builder, Op, SourceFile, Terminator, Type, transform};

/// Runs statements whose operands are all `i32`, and gives the last one's outputs, or else what
/// was not understood.
fn run(statements: &[(&str, &str, &[u64])]) -> Result<Vec<u64>, String> {
    let mut ir = Builder::new("k", SourceFile { path: "k.cu".into(), library: false }, 1);
    let (mut assembly, mut results) = (InlineAssembly::default(), Vec::new());
    for &(template, constraints, inputs) in statements {
        let inputs: Vec<_> = inputs.iter().map(|&bits| ir.constant(Type::I32, bits)).collect();
        let outputs = vec![Type::I32; constraints.matches('=').count()];
        results = assembly
            .lift(&mut ir, Asm { template, constraints, inputs: &inputs, outputs: &outputs });
    }
    ir.effect(Op::Unknown("results".into()), &results);
    ir.terminate(Terminator::Exit);
    let mut kernel = ir.kernel;
    transform::normalize(&mut kernel);
    warpvet_ir::validate(&kernel).unwrap();
    let first = &kernel.insts[kernel.placed_insts().next().unwrap()];
    match &first.op {
        Op::Unknown(name) if &**name != "results" => Err(name.to_string()),
        _ => Ok(first.args.iter().map(|&arg| kernel.constant(arg).unwrap()).collect()),
    }
}

#[test]
fn operands_are_registers_immediates_or_tied() {
    let statement = (
        "mad.lo.s32 $0, $0, ${2}, $3; mov.b$4 $1, $5;",
        "=r,=&r,r,n,n,0,~{memory}",
        &[3, u64::MAX, 32, 5][..],
    );
    assert_eq!(run(&[statement]), Ok(vec![14, 14]));
}

#[test]
fn registers_and_labels_are_local_to_their_braces() {
    let template = "{ .reg .pred p; mov.b32 $0, 1; setp.eq.u32 p, $1, 0; @p bra $$L${:uid}; mov.b32 $0, 2; $$L${:uid}: }";
    assert_eq!(run(&[(template, "=r,r", &[7]), (template, "=r,r", &[0])]), Ok(vec![1]));
    assert_eq!(run(&[(template, "=r,r", &[7])]), Ok(vec![2]));
}

#[test]
fn statements_share_the_carry_and_outer_registers() {
    let first = (".reg .b32 kept; add.cc.u32 kept, $0, 5;", "r", &[0xffff_ffff][..]);
    assert_eq!(run(&[first, ("addc.u32 $0, kept, 0;", "=r", &[])]), Ok(vec![5]));
}

#[test]
fn arbitrary_results_depend_on_the_inputs() {
    let mut ir = Builder::new("k", SourceFile { path: "k.cu".into(), library: false }, 1);
    let inputs = [ir.constant(Type::I64, 1), ir.constant(Type::I32, 2)];
    let template = "suld.b.1d.b32.trap {$0}, [$1, {$2}];";
    let asm = Asm { template, constraints: "=r,l,r", inputs: &inputs, outputs: &[Type::I32] };
    InlineAssembly::default().lift(&mut ir, asm);
    let fetch = ir.kernel.insts.values().find(|inst| matches!(inst.op, Op::Arbitrary(_))).unwrap();
    assert_eq!(fetch.args[..], inputs);
}

#[test]
fn what_is_not_understood_is_named() {
    for (template, constraints, expected) in [
        ("tcgen05.ld.b32 $0, [$1];", "=r,r", "the PTX instruction `tcgen05.ld.b32`"),
        ("mov.b32 $0, $1", "=r,r", "inline assembly in which this statement does not end with `;`"),
        ("mov.b32 $0, $7;", "=r,r", "inline assembly in which `%7` names no operand"),
        (
            "mov.b32 $0, $1;",
            "=r,m",
            "inline assembly in which the constraint `m` is not understood",
        ),
        ("exit; bra away;", "=r,r", "inline assembly in which `away` is not declared"),
    ] {
        assert_eq!(run(&[(template, constraints, &[1])]), Err(expected.into()));
    }
}
