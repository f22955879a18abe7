//! The CPU twins of the GPU's primitives, for `warpkit-std`.
//!
//! Each acts for the current thread of the current launch, and panics outside one. Misuse does not
//! return: it ends the launch with a [`Fault`](crate::Fault) that names the caller's source line.

mod async_copy;
mod atomic;
mod barrier;
mod indices;
mod mbarrier;
mod memory;
mod profile;
mod warp;

pub use async_copy::{async_commit, async_wait, async_write_shared};
pub use atomic::{Update, fence, update_global, update_shared};
pub use barrier::{cluster_sync, named_barrier, sync_threads};
pub use indices::{block_dim, block_idx, cluster_rank, grid_dim, lane_id, thread_idx};
pub use mbarrier::{bulk_write_shared, mbarrier_arrive, mbarrier_init, mbarrier_wait};
pub use memory::{
    borrow_global, borrow_global_mut, dynamic_shared_bytes, read_global, read_shared,
    static_shared, write_global, write_shared,
};
pub use profile::{Unprofiled, is_profiling, note_plain_read, note_plain_write};
pub use warp::{sync_warp, warp_ballot, warp_gather, warp_match, warp_shuffle};

pub use crate::access::Scope;
pub use crate::shared::DYNAMIC_SHARED_ADDRESS;
