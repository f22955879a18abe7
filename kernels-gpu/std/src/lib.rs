//! The device library for GPU kernels written in Rust.

#![no_std]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(
        abi_unadjusted,
        allow_internal_unstable,
        asm_experimental_arch,
        core_float_math,
        link_llvm_intrinsics,
        stdarch_nvptx
    ),
    allow(internal_features, unused_features)
)]

#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

/// Chooses between a primitive's PTX body and its CPU twin.
macro_rules! on_target {
    (gpu: $gpu:expr, cpu: $cpu:expr $(,)?) => {{
        #[cfg(target_arch = "nvptx64")]
        {
            $gpu
        }
        #[cfg(not(target_arch = "nvptx64"))]
        {
            $cpu
        }
    }};
}

mod access;
#[doc(hidden)]
pub mod entry;
mod kernel;
pub mod math;
#[cfg(target_arch = "nvptx64")]
mod nvvm;
#[cfg(target_arch = "nvptx64")]
mod panic;
mod pointer;
pub mod shared;
pub mod tensor;
pub mod texture;
pub mod thread;
pub mod warp;

pub use kernel::{Arch, Bounds, Kernel, KernelInfo, Module};
pub use pointer::{GlobalPtr, SharedPtr};
