//! LLVM's NVVM intrinsics.
//!
//! Barriers, shuffles and votes must come from here and not from `asm!`: LLVM knows that these are
//! convergent, and so never copies them into the two sides of a branch.

pub(crate) const FULL_WARP: u32 = u32::MAX;

unsafe extern "unadjusted" {
    #[link_name = "llvm.nvvm.read.ptx.sreg.laneid"]
    pub(crate) safe fn lane_id() -> u32;
    #[link_name = "llvm.nvvm.barrier.cta.sync.aligned.all"]
    pub(crate) safe fn barrier(id: u32);
    #[link_name = "llvm.nvvm.bar.warp.sync"]
    pub(crate) safe fn warp_barrier(lanes: u32);
    #[link_name = "llvm.nvvm.vote.ballot.sync"]
    pub(crate) safe fn ballot(lanes: u32, predicate: bool) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.bfly.i32"]
    pub(crate) safe fn shuffle_xor(lanes: u32, value: u32, mask: u32, clamp: u32) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.down.i32"]
    pub(crate) safe fn shuffle_down(lanes: u32, value: u32, delta: u32, clamp: u32) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.up.i32"]
    pub(crate) safe fn shuffle_up(lanes: u32, value: u32, delta: u32, clamp: u32) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    pub(crate) safe fn shuffle_idx(lanes: u32, value: u32, lane: u32, clamp: u32) -> u32;
}
