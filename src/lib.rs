//! What the examples, benchmarks and tests share.

pub mod bench;
pub mod cli;
pub mod counts;
mod exit;
pub mod images;
pub mod memory;
pub mod normalizing;
pub mod npy;
pub mod number;
pub mod output;
pub mod reference;
pub mod single_cell;
pub mod textbook;

/// Runs that page's samples.
#[cfg(doctest)]
#[doc = include_str!("../docs/from-ndarray.md")]
struct FromNdarray;
