//! The choices that the register-blocked kernels have: the tile, and whether to repack an operand.

use warpkit_kernels::matmul::{A, B};
use warpkit_kernels::vector::VECTOR_BYTES;

use super::cost::{Choice, Search};
use super::scratch::pads_to_cache_lines;
use super::{Technique, catalog};

/// An operand may be repacked if the other is at least this many times its size.
const LEAST_SIZE_RATIO: f64 = 64.0;

pub(super) fn fastest(search: Search<'_>) -> Option<Choice> {
    let repacked = [may_repack(search, A, B), may_repack(search, B, A)];
    let ways = [[false; 2], repacked];
    search.fastest(
        catalog::blocked(search.device, search.product),
        Technique::Blocked,
        &ways[..=usize::from(repacked.contains(&true))],
    )
}

/// Every block reads a small operand. If its rows are not aligned, as those of 50 columns are not,
/// each does so an element at a time, which takes longer than one aligned copy.
fn may_repack(search: Search<'_>, operand: usize, other: usize) -> bool {
    let product = search.product;
    search.may_take_scratch
        && product.row_alignment(operand) < VECTOR_BYTES as u64
        && pads_to_cache_lines(product.k, product.operand_bytes() as u64)
        && LEAST_SIZE_RATIO * product.operand_size(operand) <= product.operand_size(other)
}
