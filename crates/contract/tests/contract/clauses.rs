//! Clauses that are lowered against a lifted kernel, with no compiler.

use warpvet_contract::require;
use warpvet_ir::spec::{Bool, Origin};
use warpvet_ir::*;

const INT: Scalar = Scalar { ty: Type::I32, sign: Sign::Signed };
const FLOAT: Scalar = Scalar { ty: Type::F32, sign: Sign::Unsigned };

fn kernel() -> Kernel {
    let mut builder = Builder::new("k", SourceFile { path: "k.cu".into(), library: false }, 1);
    for (name, scalar) in [("x", FLOAT), ("y", FLOAT), ("ids", INT)] {
        let buffer = Object::new(name, Space::Global, None, Object::BUFFER_ALIGN, scalar.into());
        let object = builder.kernel.objects.push(buffer);
        builder.param(name, ParamKind::Pointer { object, nullable: false });
    }
    for (name, scalar) in [("n", INT), ("gain", FLOAT), ("s.dims[0]", INT), ("s.dims[1]", INT)] {
        builder.param(name, ParamKind::Scalar(scalar));
    }
    builder.kernel.objects.push(Object::new("scratch", Space::Shared, None, 16, INT.into()));
    builder.kernel.objects.push(Object::new("limit", Space::Constant, Some(4), 4, INT.into()));
    builder.terminate(Terminator::Exit);
    builder.kernel
}

fn with(clauses: &[&str]) -> Kernel {
    let mut kernel = kernel();
    for clause in clauses {
        require(&mut kernel, clause, Origin::Contract).unwrap();
    }
    kernel
}

fn lines(data: &str) -> impl Iterator<Item = &str> {
    data.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn meaning(clause: &str) -> (Bool, Vec<Def>) {
    let kernel = with(&[clause]);
    let requirement = &kernel.requires[0];
    let args = requirement.args.iter().map(|&arg| kernel.values[arg].def).collect();
    (kernel.clauses[requirement.clause].condition.clone(), args)
}

#[test]
fn clauses_mean_what_their_plainer_forms_do() {
    for line in lines(include_str!("../data/same.txt")) {
        let (clause, plainer) = line.split_once("  <=>  ").unwrap_or((line, "true"));
        assert_eq!(meaning(clause), meaning(plainer), "{line}");
    }
}

#[test]
fn bad_clauses_are_explained_and_change_nothing() {
    for line in lines(include_str!("../data/errors.txt")) {
        let (clause, expected) = line.split_once("  =>  ").unwrap();
        let mut changed = kernel();
        let error = require(&mut changed, clause, Origin::Contract).expect_err(line);
        assert!(error.message.contains(expected), "{line}: {error}");
        assert_eq!(changed, kernel());
    }
}

#[test]
fn huge_clauses_are_refused() {
    let nest = |open: &str, close: &str, count| {
        format!("{}n{} > 0", open.repeat(count), close.repeat(count))
    };
    for clause in [
        nest("(", ")", 1000),
        nest("-", "", 100_000),
        nest("", " + n", 1000),
        nest("ids[", "]", 1000),
        nest("forall k in 0..1, ", "", 1000),
        nest("n ==> ", "", 1000),
        nest("abs(", ")", 60),
        nest("s.dims[", "]", 60),
    ] {
        let error = require(&mut kernel(), &clause, Origin::Contract).unwrap_err();
        assert!(error.message.contains("split it"), "{error}");
    }
    assert_eq!(with(&[&nest("ids[(", ")]", 90), &nest("", " + n", 190)]).requires.len(), 2);
}

fn object<'a>(kernel: &'a Kernel, name: &str) -> (ObjectId, &'a Object) {
    kernel.objects.iter().find(|(_, object)| object.name == name).unwrap()
}

#[test]
fn clauses_lift_standing_assumptions() {
    let kernel = with(&["may_alias(x, y) && uninitialized(ids)", "n > 0 && may_be_nonfinite(x)"]);
    let ((x_id, x), (y_id, y)) = (object(&kernel, "x"), object(&kernel, "y"));
    assert_eq!((&x.may_alias[..], &y.may_alias[..]), (&[y_id][..], &[x_id][..]));
    assert_eq!((x.may_be_nonfinite, y.may_be_nonfinite), (true, false));
    assert_eq!(object(&kernel, "ids").1.initial, Initial::Unset);
}

#[test]
fn a_stated_alignment_replaces_the_standing_one() {
    let align = |clauses: &[&str]| object(&with(clauses), "x").1.align;
    assert_eq!(align(&["aligned(y, 8)"]), 256);
    assert_eq!(align(&["n > 0 && aligned(x, 8)"]), 8);
    assert_eq!(align(&["aligned(x, 256)", "aligned(x, 8)"]), 256);
    assert_eq!(align(&["n % 4 == 0 ==> aligned(x, 16)"]), 4);
}

#[test]
fn mentions_name_axes_and_allow_null() {
    let kernel =
        with(&["blockDim.y == 2 && get_global_size(2) == 4", "y == nullptr || len(y) > 0"]);
    assert_eq!(kernel.rules.named_block, [false, true, true]);
    assert_eq!(kernel.rules.named_grid, [false, false, true]);
    let is_nullable =
        |param: &&Param| matches!(param.kind, ParamKind::Pointer { nullable: true, .. });
    let nullable: Vec<_> = kernel.params.values().filter(is_nullable).map(|p| &p.name).collect();
    assert_eq!(nullable, ["y"]);
}
