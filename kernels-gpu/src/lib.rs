//! The GPU kernels of warpkit, in `no_std` Rust.
//!
//! Programs use these through the `warpkit` crate, which pins this one's exact version: its
//! interface is not stable. It is meant to be read. Each file holds one technique, and its header
//! says what that gains, what a thread and a block own, and what the host's plan guarantees.
//!
//! Start with [`textbook`], whose kernels are written as a user's are.
//!
//! Any other kernel is an `unsafe fn` of one parameter struct, and that guarantee is its safety condition.

#![no_std]
#![allow(
    clippy::needless_range_loop,
    reason = "an array stays in registers only if its loop unrolls, and zipped iterators may not"
)]

pub mod dtype;
pub mod filter;
pub mod fusion;
pub mod gray;
pub mod histogram;
pub mod index;
pub mod matmul;
pub mod matrix;
pub mod neighbors;
pub mod number;
pub mod reduce;
pub mod scan;
pub mod score;
pub mod sort;
pub mod sparse;
pub mod stats;
pub mod textbook;
pub mod transpose;
pub mod vector;
pub mod walk;

pub use dtype::DType;
use warpkit_std::Module;

/// Every module, each of which becomes one PTX file.
pub static MODULES: &[&Module] = &[
    &fusion::FRAGMENTS,
    &reduce::MODULE,
    &scan::MODULE,
    &index::MODULE,
    &sort::MODULE,
    &sparse::ROWS,
    &sparse::COLUMNS,
    &sparse::PRODUCTS,
    &filter::FILTER,
    &gray::GRAY,
    &transpose::MODULE,
    &stats::wide::MODULE,
    &stats::narrow::MODULE,
    &score::softmax::MODULE,
    &histogram::MODULE,
    &neighbors::MODULE,
    &neighbors::ampere::MODULE,
    &matmul::simple_f16::MODULE,
    &matmul::simple_bf16::MODULE,
    &matmul::simple_f32::MODULE,
    &matmul::simple_f64::MODULE,
    &matmul::blocked::large_f32::MODULE,
    &matmul::blocked::small_f32::MODULE,
    &matmul::blocked::sliced_f32::MODULE,
    &matmul::blocked::short_f32::MODULE,
    &matmul::blocked::small_f16::MODULE,
    &matmul::blocked::small_bf16::MODULE,
    &matmul::blocked::small_f64::MODULE,
    &matmul::small::for_f16::MODULE,
    &matmul::small::for_bf16::MODULE,
    &matmul::small::for_f32::MODULE,
    &matmul::small::for_f64::MODULE,
    &matmul::emulation::split::MODULE,
    &matmul::mma_sync::f16_128x128::MODULE,
    &matmul::mma_sync::f16_128x64::MODULE,
    &matmul::mma_sync::bf16_128x128::MODULE,
    &matmul::mma_sync::bf16_128x64::MODULE,
    &matmul::mma_sync::tf32_128x128::MODULE,
    &matmul::mma_sync::tf32_128x64::MODULE,
    &matmul::mma_sync::emulated_128x64::MODULE,
    &matmul::mma_sync::f64_ampere_128x64::MODULE,
    &matmul::mma_sync::f64_128x64::MODULE,
    &matmul::mma_sync::f64_64x64::MODULE,
    &matmul::mma_sync::f64_32x32::MODULE,
    &matmul::hopper::f16_cluster::MODULE,
    &matmul::hopper::f16_block::MODULE,
    &matmul::hopper::f16_wide::MODULE,
    &matmul::hopper::bf16_cluster::MODULE,
    &matmul::hopper::bf16_block::MODULE,
    &matmul::hopper::bf16_wide::MODULE,
    &matmul::hopper::tf32_cluster::MODULE,
    &matmul::hopper::tf32_block::MODULE,
    &matmul::hopper::emulated_cluster::MODULE,
    &matmul::hopper::emulated_block::MODULE,
];
