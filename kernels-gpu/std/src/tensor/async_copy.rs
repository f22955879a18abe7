//! `cp.async`: copies from global to shared memory that take no registers. Needs sm_80.

#[cfg(not(target_arch = "nvptx64"))]
use warpkit_sim::hooks;

use crate::{GlobalPtr, SharedPtr};

/// Starts filling the 16 bytes at `target` with the first `bytes` at `source`, then zeros.
///
/// # Safety
/// Both are aligned to 16, `bytes` is at most 16, that many exist at `source`, and nothing uses
/// `target` until a [`wait`] covers this copy.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn copy_16(target: SharedPtr<u8>, source: GlobalPtr<u8>, bytes: u32) {
    on_target! {
        gpu: effect_asm!(
            "cp.async.cg.shared.global [{}], [{}], 16, {};",
            in(reg32) target.address(), in(reg64) source.address(), in(reg32) bytes
        ),
        cpu: {
            let mut data = [0; 16];
            if bytes > 0 {
                // SAFETY: the caller ensures that `bytes` bytes exist at `source`.
                unsafe { hooks::read_global(source.address(), &mut data[..bytes as usize], 16) };
            }
            hooks::async_write_shared(target.address(), &data);
        },
    }
}

/// Starts filling `target` with the element at `source` if it `exists`, or else with zeros. `T` has 4
/// or 8 bytes.
///
/// # Safety
/// Both are aligned to the size of `T`, `source` is allocated if it `exists`, and nothing uses
/// `target` until a [`wait`] covers this copy.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn copy_element<T>(target: SharedPtr<T>, source: GlobalPtr<T>, exists: bool) {
    const { assert!(matches!(size_of::<T>(), 4 | 8)) };
    on_target! {
        gpu: effect_asm!(
            "cp.async.ca.shared.global [{}], [{}], {}, {};",
            in(reg32) target.address(), in(reg64) source.address(), const size_of::<T>(),
            in(reg32) if exists { size_of::<T>() as u32 } else { 0 }
        ),
        cpu: {
            let data = &mut [0; 8][..size_of::<T>()];
            if exists {
                // SAFETY: the caller ensures that the element is allocated.
                unsafe { hooks::read_global(source.address(), data, size_of::<T>()) };
            }
            hooks::async_write_shared(target.address(), data);
        },
    }
}

/// Closes the group of this thread's copies since the last commit.
#[inline(always)]
pub fn commit() {
    on_target! { gpu: effect_asm!("cp.async.commit_group;"), cpu: hooks::async_commit() }
}

/// Waits until at most `PENDING` of this thread's groups, the newest, are still on their way.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub fn wait<const PENDING: u32>() {
    on_target! { gpu: effect_asm!("cp.async.wait_group {};", const PENDING), cpu: hooks::async_wait(PENDING) }
}
