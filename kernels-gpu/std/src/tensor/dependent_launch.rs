//! Programmatic dependent launch: a kernel starts while the one before it in the stream is still
//! running. Needs sm_90.

/// Waits until the kernel before this one has ended, and then lets the next one start. A kernel
/// that was launched in this way must not touch global memory before this call.
///
/// The host adds the wait to the top of every built-in kernel that does not call this.
#[inline(always)]
pub fn wait_and_launch_dependents() {
    on_target! { gpu: effect_asm!("griddepcontrol.wait; griddepcontrol.launch_dependents;"), cpu: {} }
}

/// Lets the next kernel set up while this one runs. That pays only in a kernel that is brief.
///
/// It builds for any architecture: this is a comment, which the host turns into the instruction when it
/// loads a built-in kernel on sm_90 or later.
#[inline(always)]
pub fn launch_dependents_if_able() {
    on_target! { gpu: effect_asm!("/*launch_dependents*/"), cpu: {} }
}
