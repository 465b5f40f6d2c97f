//! The parser loses nothing, and says where bad input is.

use std::path::Path;

use warpvet_front_ptx::load;
use warpvet_front_ptx::syntax::{Module, StatementKind};

use crate::cases;

const ODD: &[u8] =
    b"\xef\xbb\xbf// caf\xe9\r\n.version 9.9 .target sm_999, debug .address_size 64\r\n\
    .future 1 (2,\n3)\n#line 4 \"a;b\"\n.file 1 \"dir\" \"a \\\"b\\\".cu\", 0, 0\n\
    .entry k() .pragma \"nounroll\"; { /* } \xff */ .loc 1 2 3\n\
    L: @!%p new.op::x {%a, %b}, [%c + 1] <?>; ; }\n\
    .section .debug_str { $L: .b8 0 }  \0\0";

#[test]
fn unknown_text_is_split_and_printed_back() {
    use StatementKind::*;
    let module = Module::parse(ODD).unwrap();
    assert_eq!(module.print(), ODD);
    let kinds: Vec<_> = module.statements.iter().map(|statement| statement.kind).collect();
    let body = [Header, Open, Directive, Label, Instruction, Directive, Close, Directive];
    assert_eq!(kinds, [&[Directive; 6][..], &body].concat());
    assert_eq!(module.statements[5].file().unwrap(), (1, "dir/a \"b\".cu".into()));
    assert_eq!(module.functions[0].body, 7..13);
}

#[test]
fn errors_have_a_line_and_a_column() {
    let deep = |open: &str| open.repeat(100_000);
    for (body, expected) in [
        ("add.u32 r, r, 1\n}", "3:1: this statement does not end with `;`"),
        ("add.u32 r, r, 1\n  add.u32 r, r, 1; }", "4:3: expected `,` or `;`, found `add`"),
        ("  add.u32 r, r, x; }", "3:3: `x` is not declared"),
        ("bra nowhere; }", "3:1: `nowhere` is not declared"),
        ("a: a: }", "3:4: `a` is defined twice"),
        ("mov.b32 r, 1 / 0; }", "3:14: `/` cannot take these operands"),
        (
            "mov.b32 r, 99999999999999999999; }",
            "3:12: expected a number, found `99999999999999999999`",
        ),
        (".shared .b64 x[1 << 62][8]; }", "3:1: `x` is too large"),
        (".reg .b33 x; }", "3:1: `.b33` is not a type"),
        ("/* }", "3:1: this comment is never closed"),
        ("\u{1} }", "3:1: byte 0x01 cannot appear in PTX text"),
        ("", "2:12: this `{` is never closed"),
        ("} }", "3:3: this `}` closes nothing"),
        (&deep("{"), "3:100: blocks are nested more than 100 deep"),
        (
            &format!("mov.b32 r, {}; }}", deep("(")),
            "3:113: an operand is nested more than 100 deep",
        ),
        (
            &format!("mov.b32 r, {}; }}", deep("-")),
            "3:113: an operand is nested more than 100 deep",
        ),
    ] {
        let text = format!(".address_size 64\n.entry k() {{ .reg .b32 r;\n{body}");
        assert_eq!(crate::lift(&text).unwrap_err().to_string(), expected);
    }
}

/// Swaps words between the cases, and damages their bytes.
#[test]
fn damaged_modules_are_refused_or_give_valid_kernels() {
    let modules =
        [cases::ARITHMETIC, cases::MEMORY, cases::COLLECTIVE].map(cases::modules).concat();
    let words = |text: &'_ str| -> Vec<String> {
        text.split_inclusive(['.', ' ']).map(Into::into).collect()
    };
    let body_start = words(&cases::modules("=> clean")[0]).len() - 1;
    let rounds =
        std::env::var("WARPVET_FUZZ_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let [mut module, donor] = [(); 2].map(|()| words(random.choice(&modules).unwrap()));
        for _ in 0..random.usize(1..4) {
            let at = random.usize(if seed % 8 == 0 { 0 } else { body_start }..module.len());
            let fits = |word: &&String| word.chars().last() == module[at].chars().last();
            let choices: Vec<_> = donor[body_start..].iter().filter(fits).cloned().collect();
            module[at] = random.choice(choices).unwrap_or_default();
        }
        let mut text = module.concat().into_bytes();
        if seed % 4 == 0 {
            let at = random.usize(..text.len());
            text[at] = random.u8(..);
        }
        if let Ok(module) = Module::parse(&text) {
            assert_eq!(module.print(), text);
        }
        for kernel in load(Path::new("fuzz.ptx"), &text).unwrap_or_default() {
            let text = String::from_utf8_lossy(&text);
            warpvet_ir::validate(&kernel).unwrap_or_else(|error| panic!("{error}\n{text}"));
        }
    }
}
