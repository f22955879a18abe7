//! The layout of a product's one block of scratch memory.

use warpkit_kernels::matmul::emulation::BAND;
use warpkit_kernels::matmul::{A, B};
use warpkit_kernels::vector::VECTOR_BYTES;

use super::Product;

pub(super) const CACHE_LINE_BYTES: u64 = 128;

/// Whether a copy's rows of `k` start on cache lines: only if that adds at most an eighth.
pub(super) fn pads_to_cache_lines(k: u64, size: u64) -> bool {
    k >= 8 * CACHE_LINE_BYTES / size
}

/// The elements between a copy's rows of `k`.
pub(super) fn copy_pitch(k: u64, size: u64) -> u64 {
    let alignment = match pads_to_cache_lines(k, size) {
        true => CACHE_LINE_BYTES,
        false => VECTOR_BYTES as u64,
    };
    k.next_multiple_of(alignment / size)
}

/// A repacked operand. Places are in bytes from the start of the scratch, lengths in its elements.
#[derive(Clone, Debug)]
pub(crate) struct OperandCopy {
    pub offset: usize,
    /// Between lines.
    pub pitch: u64,
    /// Between matrices, with both halves if it is split.
    pub matrix_length: u64,
    /// Where a split operand's largest magnitudes and marks are.
    pub largest: usize,
    pub marks: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Scratch {
    /// The start of the block, which must be zeros.
    pub zeroed_bytes: usize,
    /// The two are the same if the product has one operand.
    pub copies: [Option<OperandCopy>; 2],
    /// Where the partial tiles are.
    pub partials: usize,
    pub bytes: usize,
}

impl Scratch {
    pub(super) fn new(
        product: &Product,
        repacked: [bool; 2],
        emulated: bool,
        partial_bytes: u64,
    ) -> Self {
        let mut scratch = Self::default();
        let is_shared = product.has_one_operand && repacked[A];
        let matrices = [A, B].map(|operand| product.matrix_count(operand));
        let tables = [A, B].map(|operand| {
            let lines = if emulated && !(operand == B && is_shared) {
                product.line_count(operand)
            } else {
                0
            };
            (
                scratch.take(&[matrices[operand], lines, 4]),
                scratch.take(&[lines.div_ceil(BAND.into()), 4]),
            )
        });
        scratch.zeroed_bytes = scratch.bytes;

        let (size, halves) = if emulated {
            (2, 2)
        } else {
            (product.operand_bytes() as u64, 1)
        };
        for operand in [A, B].into_iter().filter(|&operand| repacked[operand]) {
            if operand == B && is_shared {
                scratch.copies[B] = scratch.copies[A].clone();
                continue;
            }
            let pitch = copy_pitch(product.k, size);
            let matrix_length = pitch
                .saturating_mul(product.line_count(operand))
                .saturating_mul(halves);
            let (offset, (largest, marks)) = (
                scratch.take(&[matrices[operand], matrix_length, size]),
                tables[operand],
            );
            scratch.copies[operand] = Some(OperandCopy {
                offset,
                pitch,
                matrix_length,
                largest,
                marks,
            });
        }
        if partial_bytes > 0 {
            scratch.partials = scratch.take(&[partial_bytes]);
        }
        scratch
    }

    /// Whether one copy serves as both operands.
    pub fn shares_one_copy(&self) -> bool {
        matches!(&self.copies, [Some(a), Some(b)] if a.offset == b.offset)
    }

    /// Reserves the product of `factors` in bytes. A size that overflows is one no allocation has.
    fn take(&mut self, factors: &[u64]) -> usize {
        let bytes = factors
            .iter()
            .fold(1, |bytes: u64, &factor| bytes.saturating_mul(factor));

        let alignment = if bytes >= 8 * CACHE_LINE_BYTES {
            CACHE_LINE_BYTES as usize
        } else {
            VECTOR_BYTES
        };
        let start = self
            .bytes
            .checked_next_multiple_of(alignment)
            .unwrap_or(usize::MAX);
        self.bytes = start.saturating_add(bytes as usize);
        start
    }
}
