//! Numbers of about 46 bits, as the sum of two `f32` (Dekker's double-word arithmetic).

use core::ops::{Add, Div, Mul, Neg};

use bytemuck::{Pod, Zeroable};
use warpkit_std::math;

use crate::number::{Real, two_sum};

/// The number `high + low`, where `low` is at most a few units in the last place of `high`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Pair {
    pub high: f32,
    pub low: f32,
}

impl Pair {
    pub const ONE: Self = Self {
        high: 1.0,
        low: 0.0,
    };

    /// `a + b`, exactly.
    #[inline]
    pub fn sum(a: f32, b: f32) -> Self {
        let (high, low) = two_sum(a, b);
        Self { high, low }
    }

    /// `large + small`, exactly if `large` is zero or the larger.
    #[inline]
    pub fn ordered_sum(large: f32, small: f32) -> Self {
        let high = large + small;
        let low = (large - high) + small;
        Self { high, low }
    }

    /// `count`, exactly up to 2^48.
    #[inline]
    pub fn of_count(count: u64) -> Self {
        const BITS: u32 = f32::MANTISSA_DIGITS;
        let [high, low] = [count >> BITS, count % (1 << BITS)].map(|part| part as u32 as f32);
        Self::ordered_sum(high * (1 << BITS) as f32, low)
    }

    #[inline]
    pub fn of_f64(value: f64) -> Self {
        let high = value as f32;
        let low = (value - f64::from(high)) as f32;
        Self { high, low }
    }

    #[inline]
    pub fn to_f64(self) -> f64 {
        f64::from(self.high) + f64::from(self.low)
    }

    /// The product with a power of two.
    #[inline]
    pub fn scaled(self, factor: f32) -> Self {
        let [high, low] = [self.high, self.low].map(|part| part * factor);
        Self { high, low }
    }

    /// One over the root, by a step of Newton's from that in `f32`.
    #[inline]
    pub fn inverse_root(self) -> Self {
        let high = 1.0 / math::sqrt(self.high);
        let guess = Self { high, low: 0.0 };
        let nearly_one = self * guess * guess;
        let low = 0.5 * high * ((1.0 - nearly_one.high) - nearly_one.low);
        Self { high, low }
    }
}

impl Neg for Pair {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        let [high, low] = [-self.high, -self.low];
        Self { high, low }
    }
}

impl Add for Pair {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let Self { high, low } = Self::sum(self.high, other.high);
        Self::ordered_sum(high, low + (self.low + other.low))
    }
}

impl Mul for Pair {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        let high = self.high * other.high;
        let error = self.high.fma(other.high, -high);
        let low = self.low.fma(other.high, self.high.fma(other.low, error));
        Self { high, low }
    }
}

impl Div for Pair {
    type Output = Self;

    #[inline]
    fn div(self, other: Self) -> Self {
        let inverse = 1.0 / other.high;
        let high = self.high * inverse;
        let remainder = (-high).fma(other.low, (-high).fma(other.high, self.high) + self.low);
        let low = remainder * inverse;
        Self { high, low }
    }
}
