//! GPU kernels written in Rust, with a safe API over ndarray.
