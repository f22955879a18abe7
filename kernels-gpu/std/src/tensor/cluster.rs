//! Clusters: blocks that run together and can reach each other's shared memory. Needs sm_90.

/// This block's number in its cluster.
#[inline(always)]
pub fn rank() -> u32 {
    on_target! {
        gpu: pure_asm!("mov.u32 {}, %cluster_ctarank;", reg32),
        cpu: warpkit_sim::hooks::cluster_rank(),
    }
}

/// Waits for every thread of the cluster. It orders no memory but the barriers of a new
/// [`Pipeline`](super::Pipeline), which saves a fence.
#[inline(always)]
#[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
pub fn sync() {
    on_target! {
        gpu: effect_asm!("barrier.cluster.arrive.relaxed; barrier.cluster.wait;"),
        cpu: warpkit_sim::hooks::cluster_sync(),
    }
}
