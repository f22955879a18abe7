//! Overlapping a kernel's start with the end of the one before it in the stream. Needs sm_90.

/// Waits until the kernel before this one has ended, and lets the next one start setting up. A
/// kernel that was launched to start early must not touch global memory before this.
#[inline(always)]
pub fn take_over() {
    on_target! { gpu: effect_asm!("griddepcontrol.wait; griddepcontrol.launch_dependents;"), cpu: {} }
}
