//! Warpgroups: four neighbouring warps, which run `wgmma` together. Needs sm_90a.

use crate::{SharedPtr, thread, warp};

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

/// Waits until `groups` warpgroups are at the named barrier `id`. What each wrote before it, all of
/// them can read after it.
///
/// # Safety
/// Whole warpgroups call this. `id` is from 1 to 15, and they agree on `groups`.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn sync(id: u32, groups: u32) {
    on_target! {
        gpu: effect_asm!("bar.sync {}, {};", in(reg32) id, in(reg32) groups * THREADS),
        cpu: warpkit_sim::hooks::named_barrier(id, groups * THREADS),
    }
}

/// `stmatrix.trans`: a warp stores the transposes of four 8 by 8 matrices of 16-bit values. Each of
/// `words` is this lane's pair in one matrix, placed as [accumulators](super::mma) are. Lane
/// `8i + j` gives the `place` of row `j` of transpose `i`.
///
/// # Safety
/// The whole warp calls this. Each `place` is 16 aligned bytes that nothing else is using.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub unsafe fn store_transposed(place: SharedPtr<u32>, words: [u32; 4]) {
    on_target! {
        gpu: effect_asm!(
            "stmatrix.sync.aligned.x4.trans.m8n8.shared.b16 [{}], {{{}, {}, {}, {}}};",
            in(reg32) place.address(),
            in(reg32) words[0], in(reg32) words[1], in(reg32) words[2], in(reg32) words[3]
        ),
        // SAFETY: the caller ensures that the place is aligned and this lane's own.
        cpu: unsafe { place.write_array(super::twin::transposed_row(words)) },
    }
}
