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

#[doc(hidden)]
pub mod entry;
mod kernel;
pub mod tensor;

pub use kernel::{Arch, Bounds, Kernel, KernelInfo, Module};
