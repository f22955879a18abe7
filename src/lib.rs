//! What the examples, benchmarks and tests share.

pub mod bench;
pub mod cli;
pub mod images;
pub mod normalizing;
pub mod npy;
pub mod number;
pub mod output;
pub mod reference;
