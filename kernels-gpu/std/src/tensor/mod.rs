//! Tensor cores, and the asynchronous copies that feed them.
//!
//! [`mma`] and [`async_copy`] need sm_80. The rest needs Hopper: its Tensor Memory Accelerator
//! ([`tma`]) loads tiles through a [`TensorMap`] into the stages of a [`Pipeline`], and [`wgmma`]
//! multiplies them straight from shared memory, where a [`Descriptor`] gives their layout.
//!
//! These exist only as `asm!`, which the compiler may copy into both sides of a branch. So keep
//! those that a whole warp must run together away from branches that depend on the lane.

pub mod async_copy;
pub mod cluster;
pub mod convert;
pub mod dependent_launch;
mod descriptor;
mod map;
pub mod mma;
mod pipeline;
pub mod special;
pub mod tma;
#[cfg(not(target_arch = "nvptx64"))]
mod twin;
pub mod warpgroup;
pub mod wgmma;

pub use descriptor::{Descriptor, PANEL_BYTES, PANEL_LINES, ROW_BYTES, swizzle};
pub use map::{MapElement, TensorMap, TensorMapSpec};
pub use pipeline::{Mbarrier, Pipeline, PipelineState};
