//! What kernels ask of their element types.

use core::ops::{Add, Div, Mul, Neg, Sub};

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};
use warpkit_std::paste::Word;
use warpkit_std::{math, tensor::convert};

/// An element type. Every one of them fits an `f64` exactly.
pub trait Number: Pod {
    /// The same value.
    fn to_f64(self) -> f64;
    /// The nearest float, or the integer that `as` gives.
    fn from_f64(value: f64) -> Self;
}

/// A floating-point element type.
pub trait Float: Number {
    /// The type that its arithmetic is done in.
    type Wide: Real;
    /// The same value.
    fn widen(self) -> Self::Wide;
    /// The nearest value.
    fn narrow(value: Self::Wide) -> Self;
    /// GELU in its tanh form, as closely as this type shows.
    fn gelu(value: Self::Wide) -> Self::Wide;
}

/// A type that CUDA cores compute in.
pub trait Real:
    Float<Wide = Self>
    + Word
    + PartialOrd
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// Positive infinity.
    const INFINITY: Self;
    /// Negative infinity.
    const NEG_INFINITY: Self;
    /// Not a number.
    const NAN: Self;
    /// The [`magnitude_bits`](Self::magnitude_bits) of infinity. Only NaN has as many or more.
    const INFINITY_BITS: u32;
    /// The top 32 bits without the sign, which order as magnitudes do.
    fn magnitude_bits(self) -> u32;
    /// The nearest `f32`.
    fn to_f32(self) -> f32;
    /// `self * factor + addend`, rounded once.
    fn fma(self, factor: Self, addend: Self) -> Self;
    /// The smaller value. A NaN loses to a number.
    fn smaller(self, other: Self) -> Self;
    /// The larger value. A NaN loses to a number.
    fn larger(self, other: Self) -> Self;
    /// Rounded toward zero and held within range, and 0 for NaN.
    fn to_u32(self) -> u32;
}

macro_rules! primitive {
    ($($type:ty),*) => {$(
        impl Number for $type {
            #[inline]
            fn to_f64(self) -> f64 {
                self.into()
            }
            #[inline]
            fn from_f64(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}
primitive!(u8, i32, u32, f32, f64);

macro_rules! real {
    ($($type:ty),*) => {$(
        impl Float for $type {
            type Wide = Self;
            #[inline]
            fn widen(self) -> Self {
                self
            }
            #[inline]
            fn narrow(value: Self) -> Self {
                value
            }
            #[inline]
            fn gelu(value: Self) -> Self {
                math::GpuFloat::gelu(value)
            }
        }

        impl Real for $type {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const INFINITY: Self = Self::INFINITY;
            const NEG_INFINITY: Self = Self::NEG_INFINITY;
            const NAN: Self = Self::NAN;
            const INFINITY_BITS: u32 = (Self::INFINITY.to_bits() >> (8 * size_of::<Self>() - 32)) as u32;
            #[inline]
            fn magnitude_bits(self) -> u32 {
                (self.to_bits() >> (8 * size_of::<Self>() - 32)) as u32 & !(1 << 31)
            }
            #[inline]
            fn to_f32(self) -> f32 {
                self as f32
            }
            #[inline]
            fn fma(self, factor: Self, addend: Self) -> Self {
                math::mul_add(self, factor, addend)
            }
            #[inline]
            fn smaller(self, other: Self) -> Self {
                self.min(other)
            }
            #[inline]
            fn larger(self, other: Self) -> Self {
                self.max(other)
            }
            #[inline]
            fn to_u32(self) -> u32 {
                self as u32
            }
        }
    )*};
}
real!(f32, f64);

macro_rules! half_width {
    ($type:ty, $widen:path, $narrow:path) => {
        impl Number for $type {
            #[inline]
            fn to_f64(self) -> f64 {
                self.widen().into()
            }
            #[inline]
            fn from_f64(value: f64) -> Self {
                Self::narrow(round_to_odd(value))
            }
        }

        impl Float for $type {
            type Wide = f32;
            #[inline]
            fn widen(self) -> f32 {
                $widen(self)
            }
            #[inline]
            fn narrow(value: f32) -> Self {
                $narrow(value)
            }
            #[inline]
            fn gelu(value: f32) -> f32 {
                warpkit_std::tensor::special::gelu_for_half(value)
            }
        }
    };
}
half_width!(f16, convert::f16_to_f32, convert::f32_to_f16);
half_width!(bf16, convert::bf16_to_f32, bf16::from_f32);

/// Rounds toward zero and sets the last bit if anything was lost, so that a second rounding to a
/// narrower type gives what one rounding would have.
#[inline]
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let back = f64::from(nearest);
    if back == value || value.is_nan() {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(back.abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}

/// Two to the power `exponent`, which is in -1022..=1023.
#[inline]
pub const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// `a + b`, and what rounding took from it (Knuth's two-sum).
#[inline]
pub fn two_sum<T: Real>(a: T, b: T) -> (T, T) {
    let sum = a + b;
    let taken = sum - a;
    (sum, (a - (sum - taken)) + (b - taken))
}

/// A range of magnitudes. Its values are scaled by a power of two, so that their squares fit an
/// `f64`. A set of values is in the band of its largest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Band(i32);

impl Band {
    /// Below the ordinary, and the band of no values.
    pub const TINY: Self = Self(0);
    /// Within [`REACH`](Self::REACH) binades of one. These are not scaled.
    pub const ORDINARY: Self = Self(1);
    /// Above the ordinary.
    pub const HUGE: Self = Self(2);
    /// The binades that ordinary magnitudes span on each side of one.
    pub const REACH: i32 = 400;
    /// Each band is scaled down by this many binades more than the one below.
    const SHIFT: i32 = 600;

    /// The band of `value`.
    #[inline]
    pub fn of(value: f64) -> Self {
        let magnitude = value.abs();
        let is_above_tiny = magnitude >= power_of_two(-Self::REACH);
        Self(i32::from(is_above_tiny) + i32::from(magnitude > power_of_two(Self::REACH)))
    }

    /// The band of an `f64` that has these [`magnitude_bits`](Real::magnitude_bits).
    #[inline]
    pub fn of_magnitude_bits(bits: u32) -> Self {
        Self::of(f64::from_bits(u64::from(bits) << 32))
    }

    /// What its values are multiplied by.
    #[inline]
    pub fn scale(self) -> f64 {
        power_of_two((Self::ORDINARY.0 - self.0) * Self::SHIFT)
    }

    /// What undoes [`scale`](Self::scale).
    #[inline]
    pub fn unscale(self) -> f64 {
        power_of_two((self.0 - Self::ORDINARY.0) * Self::SHIFT)
    }

    /// Moves up to `band` if that is higher, and gives the factor for what is scaled already.
    /// Whatever that makes underflow is negligible beside the value that asked for it.
    #[inline]
    pub fn raise_to(&mut self, band: Self) -> Option<f64> {
        (band > *self).then(|| {
            let is_next = band.0 == self.0 + 1;
            *self = band;
            if is_next {
                power_of_two(-Self::SHIFT)
            } else {
                0.0
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_an_f64_rounds_once() {
        let above_a_tie = 1.0 + power_of_two(-11) + power_of_two(-50);
        assert_eq!(
            Number::to_f64(<f16 as Number>::from_f64(above_a_tie)),
            1.0 + power_of_two(-10)
        );
        assert_eq!(<bf16 as Number>::from_f64(1e300), bf16::INFINITY);
        assert_eq!(<bf16 as Number>::from_f64(-1e-300).to_bits(), 0x8000);
    }
}
