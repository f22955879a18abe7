//! Pure choices: from a problem and a device to a kernel and its grid.

pub(crate) mod axes;
pub(crate) mod filter;
pub(crate) mod fusion;
pub(crate) mod matmul;
pub(crate) mod neighbors;
pub(crate) mod sparse;
pub(crate) mod transpose;

use std::num::NonZeroU32;

/// A count for a kernel to divide by. One too large for a grid saturates, and the launch refuses it.
pub(crate) fn divisor(count: u64) -> NonZeroU32 {
    NonZeroU32::new(count.try_into().unwrap_or(u32::MAX)).unwrap_or(NonZeroU32::MIN)
}
