//! Tensor cores and the copy engines that feed them.
//!
//! [`mma`] and [`async_copy`] need sm_80. The rest is Hopper's pipeline: the copy engine loads tiles
//! through a [`TensorMap`] into the stages of a [`Ring`], and [`wgmma`] multiplies them straight
//! from shared memory, where a [`Descriptor`] says how they lie.
//!
//! These exist only as `asm!`, which the compiler may copy into both sides of a branch. So keep
//! those that a whole warp must run together away from branches that depend on the lane.

/// An instruction that only computes its first operand from the others.
#[cfg(target_arch = "nvptx64")]
macro_rules! pure_asm {
    ($text:literal, $class:ident $(, $($operand:tt)*)?) => {{
        let result;
        // SAFETY: it has no effect but its result.
        unsafe { core::arch::asm!($text, out($class) result, $($($operand)*,)? options(pure, nomem, nostack)) };
        result
    }};
}

/// An instruction that keeps its place among memory accesses.
#[cfg(target_arch = "nvptx64")]
macro_rules! effect_asm {
    ($($argument:tt)*) => {{
        // SAFETY: each use either touches no memory or has its conditions stated on its function.
        unsafe { core::arch::asm!($($argument)*, options(nostack)) }
    }};
}

pub mod async_copy;
pub mod cluster;
pub mod constant;
pub mod convert;
mod descriptor;
mod map;
pub mod maximum;
pub mod mma;
mod ring;
pub mod tile_copy;
#[cfg(not(target_arch = "nvptx64"))]
mod twin;
pub mod warpgroup;
pub mod wgmma;

pub use descriptor::{Descriptor, PANEL_BYTES, PANEL_LINES, ROW_BYTES, swizzle};
pub use map::{MapElement, TensorMap, TensorMapSpec};
pub use ring::{Mbarrier, Ring, Turn};
