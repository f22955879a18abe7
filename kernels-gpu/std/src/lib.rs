//! The device library for GPU kernels written in Rust.

#![no_std]

pub mod tensor;
