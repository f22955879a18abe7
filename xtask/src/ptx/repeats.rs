//! Checks the bodies of a skeleton's `repeat` loops, which the host copies as text.

use std::collections::HashSet;

use warpkit_ptx::Function;
use warpkit_ptx::flow::Flow;

/// What keeps `body` from being run several times in a row.
fn fault(body: &str) -> Option<String> {
    let (mut inputs, mut written) = (HashSet::new(), HashSet::new());
    for code in &Flow::of(body).instructions {
        if code.is_jump() || ["hole", "repeat", "ret", "brx.idx"].contains(&code.opcode) {
            return Some(format!("has a {}", code.opcode));
        }
        inputs.extend(code.sources().filter(|source| !written.contains(source)));
        if let Some(input) = code.results().find(|result| inputs.contains(result)) {
            return Some(format!("overwrites its input {input}"));
        }
        written.extend(code.results());
    }
    None
}

/// Reports a loop whose body the compiler has not kept in one piece, or has mixed with other work.
pub fn find_uncopyable(entry: &Function<'_>) -> Option<String> {
    let mut loops = entry.body?.split("repeat ").skip(1).enumerate();
    loops.find_map(|(number, rest)| {
        let fault = match rest.split_once("repeated;") {
            Some((body, _)) => fault(body)?,
            None => "has no end".to_owned(),
        };
        Some(format!("repeat {} of {} {fault}", number + 1, entry.name))
    })
}

#[test]
fn a_body_keeps_to_itself() {
    assert_eq!(fault("add.s32 %r2, %r1, 1;\nmov.b32 %w$25, %r2;"), None);
    assert!(fault("add.s32 %r1, %r1, 1;").is_some());
    assert!(fault("@%p1 bra $L__BB0_1;").is_some());
}
