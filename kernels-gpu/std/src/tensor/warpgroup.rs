//! Warpgroups: four neighbouring warps, which run `wgmma` together. Needs sm_90a.

use crate::{thread, warp};

/// The threads in a warpgroup.
pub const THREADS: u32 = 128;

/// This thread's warpgroup. It comes through a shuffle, which shows the compiler that the whole
/// warp has one value.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub fn index() -> u32 {
    warp::warp_shuffle_idx(thread::thread_idx_x() / THREADS, 0)
}

/// Keeps `COUNT` registers for each thread and gives the rest to the block.
///
/// # Safety
/// The whole warpgroup calls this, with a multiple of 8 from 24 up to what it has.
#[inline(always)]
pub unsafe fn shrink_registers<const COUNT: u32>() {
    on_target! { gpu: effect_asm!("setmaxnreg.dec.sync.aligned.u32 {};", const COUNT), cpu: {} }
}

/// Waits until the block can spare enough for `COUNT` registers for each thread.
///
/// # Safety
/// The whole warpgroup calls this, with a multiple of 8 from what it has up to 256.
#[inline(always)]
pub unsafe fn grow_registers<const COUNT: u32>() {
    on_target! { gpu: effect_asm!("setmaxnreg.inc.sync.aligned.u32 {};", const COUNT), cpu: {} }
}
