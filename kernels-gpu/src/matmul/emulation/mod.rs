//! `f32` products from `f16` tensor cores (Ootomo and Yokota, arXiv 2203.03341).
//!
//! Each row of A and column of B is scaled by a power of two into the range of `f16`. Each value is
//! then split into a *high* `f16` and a *low* one that holds 2048 times what was rounded away.
//! The product is `high high + (high low + low high) / 2048`, scaled back.
//!
//! A value far below the largest in its line loses bits in the split, and one that is not finite
//! has no split. Either marks its band of lines, and CUDA cores compute those tiles of C instead.

pub mod split;

use warpkit_std::{GlobalPtr, hint};

use super::problem::WorkItem;
use super::{A, B, Problem};
use crate::number::{Real, power_of_two};
use crate::walk::Divisor;

/// The lines that share a mark. The tiles of both kernels lie within one band in each direction.
pub const BAND: u32 = 128;

/// What the low half is multiplied by, which keeps it as far from underflow as the high half.
const LOW_SCALE: f32 = 2048.0;

/// The factor of a product with one low half, which undoes [`LOW_SCALE`].
#[inline]
pub(super) fn low_weight<W: Real>() -> W {
    W::from_f64(f64::from(LOW_SCALE).recip())
}

/// The power of two that brings a line's largest magnitude, given as its bits, into [2^14, 2^15).
#[inline]
fn scale_exponent(largest: u32) -> i32 {
    14 + 127 - (largest >> 23).max(1) as i32
}

/// The marks of both operands.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Fallback {
    /// For the bands of A's rows and of B's columns.
    pub marks: [GlobalPtr<u32>; 2],
}

impl Fallback {
    /// For a product that is not emulated.
    pub const NONE: Self = Self {
        marks: [GlobalPtr::null(); 2],
    };

    #[inline]
    pub(super) fn is_planned(&self) -> bool {
        !self.marks[A].is_null()
    }

    /// Whether `tile` is left to CUDA cores.
    ///
    /// # Safety
    /// A fallback is planned, and the tile starts within C.
    #[inline]
    pub(super) unsafe fn takes(&self, tile: &WorkItem) -> bool {
        // SAFETY: the caller ensures that the marks exist and that the line is within the operand.
        let mark = |operand: usize, line: u64| unsafe {
            self.marks[operand]
                .offset((line / u64::from(BAND)) as i64)
                .read()
        };
        mark(A, tile.row) | mark(B, tile.column) != 0
    }
}

/// What a tensor-core kernel needs to know of split operands.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Scales {
    /// [`Split::largest`](split::Split::largest) of A and of B.
    pub largest: [GlobalPtr<u32>; 2],
    /// The elements in one half of one matrix of A and of B. The low half follows the high one.
    pub half_lengths: [Divisor; 2],
}

impl Scales {
    /// For operands that are not split.
    pub const NONE: Self = Self {
        largest: [GlobalPtr::null(); 2],
        half_lengths: [Divisor::new(1); 2],
    };

    /// Undoes the scaling of the accumulator for row and column `place` of `tile`.
    ///
    /// # Safety
    /// The operands are split, and nothing writes their scales.
    #[inline]
    pub(super) unsafe fn undo<W: Real>(
        &self,
        p: &Problem,
        tile: &WorkItem,
        place: [u32; 2],
        scaled: W,
    ) -> W {
        let unscale = |operand: usize, first: u64, lines: u64| {
            let matrix = self.half_lengths[operand]
                .div_rem(tile.offsets[operand] as u64)
                .0
                / 2;
            // A line beyond the edge, whose results are never stored, takes the last one's scale.
            let line = (first + u64::from(place[operand])).min(lines - 1);
            // SAFETY: `line` is cut to the operand, and the caller ensures that its entry exists and
            // is constant.
            let largest = unsafe {
                hint::read_constant(self.largest[operand].offset((matrix * lines + line) as i64))
            };
            power_of_two(-scale_exponent(largest))
        };
        W::from_f64(
            scaled.to_f64() * unscale(A, tile.row, p.m.get()) * unscale(B, tile.column, p.n.get()),
        )
    }
}
