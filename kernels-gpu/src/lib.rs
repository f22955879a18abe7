//! The GPU kernels of warpkit, in no_std Rust.

#![no_std]

mod dtype;

pub use dtype::DType;
