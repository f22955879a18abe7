//! Tensor cores and the copy engines that feed them.

mod map;

pub use map::{MapElement, TensorMap, TensorMapSpec};
