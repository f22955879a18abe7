//! The choices that the register-blocked kernels have: the tile, and whether to repack an operand.

use warpkit_kernels::matmul::{A, B};
use warpkit_kernels::vector::VECTOR_BYTES;

use super::cost::{Choice, Search};
use super::{Technique, catalog};

/// An operand may be repacked if the other is at least this many times its size.
const LEAST_SIZE_RATIO: f64 = 64.0;
const IN_PLACE: [bool; 2] = [false; 2];

pub(super) fn fastest(search: Search<'_>) -> Option<Choice> {
    let repackings: &[_] = match [may_pay(search, A, B), may_pay(search, B, A)] {
        IN_PLACE => &[IN_PLACE],
        repacked => &[IN_PLACE, repacked],
    };
    search.fastest(
        catalog::blocked(search.device, search.product),
        Technique::Blocked,
        repackings,
    )
}

/// Every block reads a small operand. If its rows are not aligned, as those of 50 columns are not,
/// each does so an element at a time, which takes longer than one aligned copy.
fn may_pay(search: Search<'_>, operand: usize, other: usize) -> bool {
    let product = search.product;
    search.may_repack(operand, VECTOR_BYTES as u64)
        && LEAST_SIZE_RATIO * product.operand_size(operand) <= product.operand_size(other)
}
