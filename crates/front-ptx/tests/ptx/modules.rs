//! What a module says about its kernels: parameters, objects, launches and locations.

use warpvet_ir::{CastOp, Initial, Kernel, Kind, Op, ParamKind, Type};

fn lift(globals: &str, params: &str, body: &str) -> Kernel {
    let registers = ".reg .b64 %l<9>; .reg .b32 %r<9>; .reg .pred %p; mov.u32 %r0, %tid.x;";
    crate::lift(&format!(
        ".address_size 64\n{globals}\n.entry k({params})\n{{ {registers}\n{body}\n}}"
    ))
    .unwrap()
}

fn signature(kernel: &Kernel) -> String {
    let describe = |param: &warpvet_ir::Param| match param.kind {
        ParamKind::Scalar(scalar) => format!("{}: {}", param.name, scalar.ty),
        ParamKind::Pointer { object, nullable } => {
            let element = kernel.objects[object].element.scalar.ty;
            format!("{}: *{element}{}", param.name, if nullable { "?" } else { "" })
        }
    };
    kernel.params.values().map(describe).collect::<Vec<_>>().join(", ")
}

fn has(kernel: &Kernel, test: impl Fn(&Op) -> bool) -> bool {
    kernel.placed_insts().any(|inst| test(&kernel.insts[inst].op))
}

#[test]
fn pointers_are_told_from_numbers() {
    let params = ".param .u64 k_param_0, .param .u64 k_param_1";
    let loads = "ld.param.u64 %l0, [k_param_0]; ld.param.u64 %l1, [k_param_1];";
    for (body, expected) in [
        (
            "shl.b64 %l2, %l0, 2; add.s64 %l2, %l2, %l1; st.f32 [%l2], 1.0;",
            Some("param_0: i64, param_1: *f32"),
        ),
        (
            "cvta.to.global.u64 %l2, %l1; add.s64 %l2, %l0, %l2; st.global.u8 [%l2], 1;",
            Some("param_0: i64, param_1: *i8"),
        ),
        (
            "setp.eq.u64 %p, %l0, 0; selp.b64 %l2, %l1, %l0, %p; st.u16 [%l2], 1;",
            Some("param_0: *i16?, param_1: *i16"),
        ),
        ("ld.u64 %l2, [%l0]; st.u64 [%l2], %l1;", Some("param_0: *i64, param_1: i64")),
        (
            "setp.lt.s64 %p, %l0, 9; add.s64 %l2, %l0, %l1; @%p st.u8 [%l2], 1;",
            Some("param_0: i64, param_1: *i8"),
        ),
        ("add.s64 %l2, %l0, %l1; st.u8 [%l2], 1;", None),
        (
            "mov.b64 {%r1, %r2}, %l0; add.u32 %r1, %r1, 4; mov.b64 %l2, {%r1, %r2}; st.u8 [%l2], 1;",
            None,
        ),
        ("add.f64 %l1, %l1, %l1; st.f64 [%l0], %l1;", Some("param_0: *f64, param_1: f64")),
        (
            ".local .b64 a[2]; st.local.b64 [a], %l0; st.local.b64 [a+8], %l1; mov.u64 %l2, a;
             mad.wide.u32 %l2, %r0, 8, %l2; ld.local.b64 %l2, [%l2]; st.u8 [%l2], 1;",
            None,
        ),
    ] {
        let kernel = lift("", params, &format!("{loads} {body}"));
        let is_understood = !has(&kernel, |op| matches!(op, Op::Unknown(_)));
        assert_eq!(is_understood.then(|| signature(&kernel)).as_deref(), expected, "{body}");
    }
}

#[test]
fn a_struct_is_cut_into_the_fields_that_are_read() {
    let params = ".param .align 8 .b8 s[24]";
    let body = "mov.b64 %l0, s; ld.param.u64 %l1, [%l0+8]; ld.param.v2.u32 {%r1, %r2}, [s];
                add.u32 %r1, %r1, %r2; st.global.u32 [%l1], %r1;";
    assert_eq!(signature(&lift("", params, body)), "s_at_0: i32, s_at_4: i32, s_at_8: *i32");
    let indexed = format!("{body} mad.wide.u32 %l0, %r0, 4, %l0; ld.param.u32 %r1, [%l0+16];");
    let expected = "s_at_0: i32, s_at_4: i32, s_at_8: *i32, s_at_16: i32, s_at_20: i32";
    assert_eq!(signature(&lift("", params, &indexed)), expected);
}

#[test]
fn calls_that_multiply_are_cut_off() {
    let level = |i| format!(".func f{}() {{ call f{i}; call f{i}; }}\n", i + 1);
    let functions: String = (0..60).map(level).collect();
    let kernel = lift(&format!(".func f0() {{}}\n{functions}"), "", "call f60;");
    assert!(has(&kernel, |op| matches!(op, Op::Unknown(why) if why.ends_with("too large"))));
}

#[test]
fn addresses_become_offsets_even_around_loops() {
    let body = "ld.param.u64 %l0, [p]; add.u64 %l1, %l0, 64; mov.u32 %r1, a; mov.u32 %r2, b;
        again: setp.eq.u32 %p, %r0, 0; selp.b32 %r3, %r1, %r2, %p; ld.shared.u32 %r4, [%r3+4];
        st.global.u32 [%l0], %r4; add.u32 %r1, %r1, 4; xor.b32 %r2, %r2, 8; add.u64 %l0, %l0, 4;
        setp.lt.u64 %p, %l0, %l1; @%p bra again;";
    let kernel = lift(".shared .b32 a[64]; .shared .align 16 .b32 b[64];", ".param .u64 p", body);
    let from_integer = kernel.placed_insts().map(|inst| &kernel.insts[inst]).any(|inst| {
        matches!(inst.op, Op::Cast(CastOp::Bits | CastOp::FromSharedAddress))
            && kernel.ty(inst.results[0]) == Type::Ptr
    });
    assert!(!from_integer, "{kernel}");
}

#[test]
fn globals_become_objects() {
    let globals = ".extern .shared .align 4 .b8 x[]; .extern .shared .align 64 .b8 y[];
        .const .b16 $table[3] = {1, 258}; .const .b16 _ZN2ns7weightsE[] = {1, 2}; .global .b32 unused;";
    let body = "st.shared.u32 [x], 1; st.shared.u32 [y+4], 1;
        mov.u64 %l0, $table; mad.wide.u32 %l0, %r0, 2, %l0; ld.const.u16 %r1, [%l0]; ld.const.u16 %r1, [_ZN2ns7weightsE];";
    let kernel = lift(globals, "", body);
    let objects: Vec<_> =
        kernel.objects.values().map(|o| (&*o.name, o.bytes, o.align, o.initial.clone())).collect();
    let table = ("$table", Some(6), 2, Initial::Bytes(vec![1, 0, 2, 1]));
    assert_eq!(
        objects,
        [("x", None, 64, Initial::Unset), table, ("weights", Some(4), 2, Initial::Input)]
    );
}

#[test]
fn the_header_limits_the_launch() {
    let text = ".address_size 64 .entry _Z4fillILi4EEvv() .maxntid 16, 4 .reqntid 32 { .reg .b32 r; mov.u32 r, %ctaid.y; }";
    let kernel = crate::lift(text).unwrap();
    assert_eq!(kernel.name, "fill<4>");
    assert_eq!((kernel.rules.max_threads, kernel.rules.block), (Some(64), Some([32, 1, 1])));
    assert_eq!(kernel.rules.named_grid, [false, true, false]);
    assert!(kernel.inexpressible.contains(Kind::IntOverflow));
}

#[test]
fn locations_follow_inlining_and_fall_back_to_the_ptx() {
    let globals =
        ".file 1 \"k.cu\" .file 2 \"/usr/local/cuda/include/x.h\"\n.func f() { bar.sync 0; }";
    let body = "bar.sync 0;\n.loc 1 7 3\n.loc 2 9 1, function_name $n, inlined_at 1 7 3\nbar.sync 0;\n.loc 1 8 2\ncall f;";
    let kernel = lift(globals, "", body);
    let sources = &kernel.sources;
    let frame = |loc| {
        let place = &sources.locations[loc];
        let file = &sources.files[place.file];
        format!(
            "{}:{}{}",
            file.path.display(),
            place.line,
            if file.library { " (library)" } else { "" }
        )
    };
    let chain =
        |inst| sources.chain(kernel.insts[inst].loc).map(frame).collect::<Vec<_>>().join(" < ");
    let chains: Vec<_> = kernel.placed_insts().map(chain).collect();
    assert_eq!(
        chains,
        ["test.ptx:6", "/usr/local/cuda/include/x.h:9 (library) < k.cu:7", "test.ptx:3 < k.cu:8"]
    );
}
