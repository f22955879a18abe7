//! Reads of global memory that does not change while the kernel runs.

use crate::GlobalPtr;

/// Reads a word that the compiler may then reuse, even across stores and barriers.
///
/// # Safety
/// The word exists, and nothing writes it during the launch.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn read(word: GlobalPtr<u32>) -> u32 {
    on_target! {
        gpu: pure_asm!("ld.global.nc.b32 {}, [{}];", reg32, in(reg64) word.address()),
        // SAFETY: the caller's promise.
        cpu: unsafe { word.read() },
    }
}
