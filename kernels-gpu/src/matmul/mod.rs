//! `C = alpha A B + beta C`, as a ladder of kernels. Each header says what its rung adds.
//!
//! | Rung | A value from memory is reused by | Multiplies on |
//! |---|---|---|
//! | [`naive`] | nobody | CUDA cores |
//! | [`tiled`] | a block, through shared memory | CUDA cores |
//! | [`blocked`] | a thread too, through registers | CUDA cores |
//! | [`mma_sync`] | a warp's fragments | tensor cores |
//! | [`hopper`] | a cluster, through TMA multicast | tensor cores, asynchronously |
//!
//! [`dot`] serves products with nothing to reuse, and [`small`] batches of small matrices. [`Splits`]
//! fill a last wave of blocks, and [`emulation`] runs `f32` on `f16` tensor cores.
//!
//! A is `m` by `k`, and B is `k` by `n`. Much of the code treats the two alike: an *operand* is [`A`]
//! or [`B`], and its lines are those along K, so the rows of A or the columns of B. An operand is
//! *K-major* if K is its fast axis in memory. A *step* is as much of K as a block loads at once.
//!
//! Every kernel takes a [`Problem`], for which the plan guarantees that:
//! - the matrices lie within their arrays, and have the kernel's element type;
//! - C overlaps neither A nor B, nor another C of the batch;
//! - the grid gives each element of C one owner.

pub mod blocked;
pub mod dot;
pub mod emulation;
mod epilogue;
pub mod hopper;
pub mod mma_sync;
pub mod naive;
mod order;
mod problem;
pub mod small;
pub mod split_k;
mod store;
pub mod tiled;

pub use epilogue::{Activation, Epilogue};
pub use order::{Splits, TileOrder};
pub use problem::{A, B, C, Problem};
use warpkit_std::{Arch, Kernel};

/// A kernel, with the sizes that a plan needs to know.
#[derive(Debug)]
pub struct TiledKernel<P: 'static = Problem> {
    /// The kernel.
    pub kernel: &'static Kernel<P>,
    /// The rows of C that a block or cluster owns.
    pub rows: u32,
    /// The columns of C that a block or cluster owns.
    pub columns: u32,
    /// How much of K one step takes.
    pub depth: u32,
}

/// The CUDA-core kernels for one element type.
#[derive(Debug)]
pub struct Kernels {
    /// See [`naive`].
    pub naive: &'static Kernel<Problem>,
    /// See [`tiled`].
    pub tiled: &'static Kernel<Problem>,
    /// See [`dot`].
    pub dot: &'static Kernel<dot::Dot>,
    /// See [`split_k`].
    pub add_splits: &'static Kernel<split_k::AddSplits>,
}

macro_rules! kernels_for {
    ($module:ident, $name:literal, $T:ty) => {
        #[doc = concat!("The simple kernels for `", stringify!($T), "`.")]
        pub mod $module {
            use super::*;

            warpkit_std::module! {
                /// The lower rungs, and the sum over splits.
                pub static MODULE: $name, Arch::Sm75;
                NAIVE: Problem = naive::naive::<$T>, naive::BOUNDS;
                TILED: Problem = tiled::tiled::<$T>, tiled::bounds::<$T>();
                DOT: dot::Dot = dot::dot::<$T>, naive::BOUNDS;
                ADD_SPLITS: split_k::AddSplits = split_k::add_splits::<$T>, naive::BOUNDS;
            }

            /// The module's kernels by role.
            pub static KERNELS: Kernels = Kernels {
                naive: &NAIVE,
                tiled: &TILED,
                dot: &DOT,
                add_splits: &ADD_SPLITS,
            };
        }
    };
}
kernels_for!(simple_f16, "matmul_f16", half::f16);
kernels_for!(simple_bf16, "matmul_bf16", half::bf16);
kernels_for!(simple_f32, "matmul_f32", f32);
kernels_for!(simple_f64, "matmul_f64", f64);
