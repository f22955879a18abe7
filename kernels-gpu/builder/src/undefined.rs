//! Gives a value to the registers that LLVM leaves undefined on some path, as it does for a `None`.
//!
//! Such PTX is valid, but ptxas 13.0 can drop a later write to the register as redundant.

use warpkit_ptx::Module;
use warpkit_ptx::flow::Flow;

/// The type of one of LLVM's registers. Special registers and those of an `asm!` have none.
fn type_of(register: &str) -> Option<&'static str> {
    match register.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "%p" => Some("pred"),
        "%rs" => Some("b16"),
        "%r" => Some("b32"),
        "%rd" => Some("b64"),
        _ => None,
    }
}

/// The same module, where each function starts by zeroing those registers.
pub(crate) fn zero_registers(assembly: &str) -> String {
    let (mut text, mut copied) = (String::new(), 0);
    for function in &Module::parse(assembly).functions {
        let Some((body, start)) = function.body.zip(function.body_start()) else {
            continue;
        };
        // A blank line follows the declarations.
        let Some(declarations) = body.find("\n\n") else {
            continue;
        };
        text += &assembly[copied..start + declarations];
        copied = start + declarations;
        for register in Flow::of(body).read_before_written() {
            if let Some(kind) = type_of(register) {
                text += &format!("\n\tmov.{kind} \t{register}, 0;");
            }
        }
    }
    text + &assembly[copied..]
}

#[test]
fn only_registers_that_a_path_leaves_undefined_are_zeroed() {
    let module = |zeros: &str| {
        format!(
            ".entry k()\n{{\n\t.reg .b32 %r<5>;{zeros}\n\n\
             mov.u32 %r1, %tid.x;\nsetp.eq.b32 %p1, %r1, 0;\n@%p1 bra $L__BB0_1;\nmov.b32 %r2, 7;\n\
             $L__BB0_1:\n@%p1 bra $L__BB0_2;\nadd.s32 %r3, %r2, %r1;\nmov.b32 %r2, %r3;\n\
             $L__BB0_2:\nmov.b32 %r4, %r1;\nsetp.eq.b32 %p1, %r4, 1;\n@%p1 bra $L__BB0_1;\nret;\n}}\n"
        )
    };
    let zeroed = module("\n\tmov.b32 \t%r2, 0;");
    assert_eq!(zero_registers(&module("")), zeroed);
    assert_eq!(zero_registers(&zeroed), zeroed);
}
