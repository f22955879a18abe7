//! Products of floats, with the exponent kept apart.
//!
//! Threads multiply in another order than a loop would. With a plain float, one's part could
//! overflow and another's underflow, and a product that is near 1 would come out as NaN.

use bytemuck::{Pod, Zeroable};

use super::{Output, Reducer, Values, pairwise};
use crate::number::power_of_two;

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
const BIAS: i32 = f64::MAX_EXP - 1;

/// `value` as a factor from 1 to 2 and a power of two. Zeros, infinities and NaN stay whole.
#[inline]
fn split(value: f64) -> (f64, i32) {
    let lift = if value.is_subnormal() { 64 } else { 0 };
    let value = value * power_of_two(lift);
    let exponent = (value.abs().to_bits() >> FRACTION_BITS) as i32 - BIAS;
    if !value.is_normal() {
        return (value, 0);
    }
    let bits = value
        .to_bits()
        .wrapping_sub((exponent as u64) << FRACTION_BITS);
    (f64::from_bits(bits), exponent - lift)
}

/// `factor * 2^exponent`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Product {
    factor: f64,
    exponent: i64,
}

impl Product {
    /// The product of one value.
    #[inline]
    pub fn of(value: f64) -> Self {
        let (factor, exponent) = split(value);
        let exponent = exponent.into();
        Self { factor, exponent }
    }

    /// The nearest `f64`.
    #[inline]
    pub fn value(self) -> f64 {
        // In two halves, each of which an `f64` can hold. Only the second can round.
        let exponent = self.exponent.clamp(-2000, 2000) as i32;
        let half = exponent / 2;
        self.factor * power_of_two(half) * power_of_two(exponent - half)
    }
}

impl Reducer for Product {
    type Value = f64;
    type State = Self;
    type Sink = Output;

    #[inline]
    fn start() -> Self {
        Self {
            factor: 1.0,
            exponent: 0,
        }
    }

    #[inline]
    fn add(state: &mut Self, values: &Values<f64>, _: &Output) {
        let parts = values.padded(1.0).map(split);
        let (factor, exponent) = pairwise(parts, |a, b| (a.0 * b.0, a.1 + b.1));
        let exponent = exponent.into();
        *state = Self::merge(*state, Self { factor, exponent });
    }

    #[inline]
    fn merge(first: Self, second: Self) -> Self {
        let (factor, carry) = split(first.factor * second.factor);
        let exponent = first.exponent + second.exponent + i64::from(carry);
        Self { factor, exponent }
    }

    #[inline]
    unsafe fn finish(state: Self, sink: &Output, place: i64) {
        // SAFETY: the caller ensures that the place exists and is its own.
        unsafe { sink.write_float(place, state.value()) }
    }
}
