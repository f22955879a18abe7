//! Runs GPU kernels written in Rust on the CPU.
//!
//! This is the engine behind warpkit's `Device::cpu()`. Kernels reach it through `warpkit-std` and
//! programs through `warpkit`, which both pin its exact version: its own interface is not stable.
//!
//! A [`launch`] spreads clusters of blocks over the cores. Within a cluster one thread runs at a
//! time, until it ends or has to wait, so a kernel that never synchronizes is a plain loop. Every
//! access is checked for bounds and alignment; [`Mode::Checked`] also finds races and reads of
//! memory that nothing wrote.

mod access;
mod async_copy;
mod atomic;
mod check;
mod cluster;
mod fault;
mod fiber;
mod geometry;
mod launch;
pub mod memory;
mod panic;
mod shared;
mod sync;

pub use fault::{Fault, FaultKind};
pub use launch::{Launch, Mode, launch};
pub use memory::Allocation;

/// The CPU twins of the GPU's primitives, for `warpkit-std`.
///
/// Each acts for the current thread of the current launch, and panics outside one. Misuse does not
/// return: it ends the launch with a [`Fault`] that names the caller's source line.
pub mod hooks {
    pub use crate::access::{
        borrow_global, dynamic_shared_bytes, read_global, read_shared, static_shared, write_global,
        write_shared,
    };
    pub use crate::async_copy::{async_commit, async_wait, async_write_shared};
    pub use crate::atomic::{Update, update_global, update_shared};
    pub use crate::cluster::{block_dim, block_idx, cluster_rank, grid_dim, lane_id, thread_idx};
    pub use crate::shared::DYNAMIC_SHARED_ADDRESS;
    pub use crate::sync::barrier::{cluster_sync, named_barrier, sync_threads};
    pub use crate::sync::mbarrier::{
        bulk_write_shared, mbarrier_arrive, mbarrier_init, mbarrier_wait,
    };
    pub use crate::sync::warp::{sync_warp, warp_ballot, warp_gather, warp_shuffle};
}
