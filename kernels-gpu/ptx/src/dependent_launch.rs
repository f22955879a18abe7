//! Prepares a module for programmatic dependent launch, which needs sm_90.
//!
//! With it, a kernel may start while the one before it in the stream is still running. It must not
//! touch global memory until `griddepcontrol.wait` has told it that the other has ended. One PTX
//! file also serves older cards, which lack that instruction, so it is added to the text on loading.

use std::borrow::Cow;

use crate::Module;

const WAIT: &str = "griddepcontrol.wait;";
/// What a kernel for an older architecture has in place of [`LAUNCH`].
const LAUNCH_MARK: &str = "/*launch_dependents*/";
const LAUNCH: &str = "griddepcontrol.launch_dependents;";
/// The first version of the instruction set that has sm_90.
const VERSION: (u32, u32) = (7, 8);

/// The same module for sm_90 and later, where each kernel first waits for the one before it.
///
/// A kernel that has the wait in its own source is left as it is.
pub fn with_waits(ptx: &str) -> Cow<'_, str> {
    let module = Module::parse(ptx);
    let lacking = module
        .entries()
        .filter(|entry| !entry.body.is_some_and(|body| body.contains(WAIT)));
    let (mut text, mut copied) = (String::new(), 0);
    for start in lacking.filter_map(|entry| entry.body_start()) {
        text.extend([&ptx[copied..start], WAIT]);
        copied = start;
    }
    if copied == 0 {
        return ptx.into();
    }
    text += &ptx[copied..];
    if let Some((major, minor)) = module.version.filter(|&version| version < VERSION) {
        let raised = format!(".version {}.{}", VERSION.0, VERSION.1);
        text = text.replacen(&format!(".version {major}.{minor}"), &raised, 1);
    }
    if let Some(older @ ("sm_75" | "sm_80")) = module.target {
        text = text.replacen(&format!(".target {older}"), ".target sm_90", 1);
    }
    text.replace(LAUNCH_MARK, LAUNCH).into()
}

#[test]
fn every_kernel_waits_once_and_no_other_function_does() {
    let module = |header: &str, wait: &str| {
        format!(
            "{header}\n.func f() {{ ret; }}\n.entry a() {{{wait} ret; }}\n.entry b() {{ x; {WAIT} }}"
        )
    };
    let prepared = module(".version 7.8\n.target sm_90", WAIT);
    assert_eq!(
        with_waits(&module(".version 6.3\n.target sm_75", "")),
        prepared
    );
    assert_eq!(with_waits(&prepared), prepared);
    assert_eq!(
        with_waits(&module(".target sm_90", LAUNCH_MARK)),
        module(".target sm_90", &format!("{WAIT}{LAUNCH}"))
    );
}
