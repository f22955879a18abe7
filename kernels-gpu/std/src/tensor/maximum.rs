//! A running maximum in global memory.

use crate::GlobalPtr;

/// Raises `word` to at least `value`, atomically.
///
/// # Safety
/// The word exists, and the launch uses it in no other way.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn max_global(word: GlobalPtr<u32>, value: u32) {
    on_target! {
        gpu: effect_asm!("red.global.max.u32 [{}], {};", in(reg64) word.address(), in(reg32) value),
        // SAFETY: the caller's promise.
        cpu: unsafe {
            warpkit_sim::hooks::atomic_global(word.address(), false, Some(&|old| old.max(value.into())));
        },
    }
}
