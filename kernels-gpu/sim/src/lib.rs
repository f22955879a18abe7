//! Runs GPU kernels written in Rust on the CPU.
