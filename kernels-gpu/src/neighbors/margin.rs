//! How far a score can be from the truth.
//!
//! Let `n` be the length of the rounded query, `r` its true distance from a point, and `r'` the
//! distance once both are rounded. The rounded point is no longer than `n + r'`, so one far point
//! widens no other's margin.
//!
//! - Rounding moves a vector by at most `u` of its length, and `a` more where it underflows. So
//!   `|r - r'| <= u (2n + r') + 2a`.
//! - A score `s` stands for `r'² = n² - 2s`. Sums in `f32` put that off by at most `g (2n + r')²`,
//!   which is at most `5g (n² + r'²)`.

use warpkit_std::math::GpuFloat;

use super::SLICE;

/// `u`, for `f16` by way of `f32`. The extra percent covers the rounding in this file.
const ROUNDING: f32 = 1.01 / 2048.0;
/// The spacing of subnormal `f16`, which is twice their error.
const SUBNORMAL: f32 = 1.0 / (1 << 24) as f32;
/// What 16 dimensions add to `g`. Tensor cores cut each of 17 terms to the largest one's 23 bits or
/// more, which is 0.6 of this. The rest covers the sums of squares.
const STEP_ERROR: f32 = 1.0 / (1 << 18) as f32;

/// The terms of the bounds that depend on the dimensions.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Margin {
    /// `5g`.
    sums: f32,
    /// `2a`.
    underflow: f32,
}

/// What a query's `k`th highest maximum proves.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// At least `k` points are truly no further than this, in the scores' scale.
    pub distance: f32,
    /// No such point has a lower score.
    pub score: f32,
}

impl Margin {
    pub(super) const ZERO: Self = Self {
        sums: 0.0,
        underflow: 0.0,
    };

    /// `None` if so many `dimensions` leave too wide a margin to be of use.
    pub fn new(dimensions: u32) -> Option<Self> {
        let steps = dimensions.div_ceil(SLICE) * (SLICE / 16) + 1;
        let sums = 5.0 * steps as f32 * STEP_ERROR;
        let underflow = 2.0 * SUBNORMAL * (dimensions.isqrt() + 1) as f32;
        (sums < 0.25).then_some(Self { sums, underflow })
    }

    /// The limits for a query with this `bias`, whose `k`th highest maximum is `score`. If that is minus
    /// infinity, they exclude nothing.
    #[inline]
    pub(super) fn limits(self, bias: f32, score: f32) -> Limits {
        let square = -2.0 * bias;
        let moved = 2.0 * ROUNDING * GpuFloat::sqrt(square) + self.underflow;
        // 1 / (1 - x) is at most 1 + 2x, for x up to a half.
        let widest = (square * (1.0 + self.sums) - 2.0 * score) * (1.0 + 2.0 * self.sums);
        let distance = GpuFloat::sqrt(widest.max(0.0)) * (1.0 + ROUNDING) + moved;
        let rounded = (distance + moved) * (1.0 + ROUNDING * (1.0 + 2.0 * ROUNDING));
        let score = 0.5 * (square * (1.0 - self.sums) - rounded * rounded * (1.0 + self.sums));
        Limits { distance, score }
    }
}
