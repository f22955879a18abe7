//! Sums of floats that neither stall nor drift, and the mean and norm that are built on them.
//!
//! A batch is summed pairwise in `f64`. Adding that to the total keeps the rounding error, so the
//! result is within 2^-50 of the sum of the magnitudes, however many values there are.

use bytemuck::{Pod, Zeroable};
use warpkit_std::math;

use super::{Output, Reducer, Values, pairwise};
use crate::number::{Band, Real, two_sum};

/// A sum, and what rounding has taken from it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Sum {
    sum: f64,
    rest: f64,
}

impl Sum {
    #[inline]
    pub(crate) fn add_one(&mut self, value: f64) {
        let (sum, error) = two_sum(self.sum, value);
        self.sum = sum;
        self.rest += error;
    }

    #[inline]
    fn total(self) -> f64 {
        // An infinite sum has a NaN for its rest.
        match self.rest.is_finite() {
            true => self.sum + self.rest,
            false => self.sum,
        }
    }
}

impl Reducer for Sum {
    type Value = f64;
    type State = Self;
    type Sink = Output;

    #[inline]
    fn start() -> Self {
        Self::zeroed()
    }

    #[inline]
    fn add(state: &mut Self, values: &Values<f64>, _: &Output) {
        state.add_one(pairwise(values.padded(0.0), |a, b| a + b));
    }

    #[inline]
    fn merge(mut first: Self, second: Self) -> Self {
        first.add_one(second.sum);
        first.rest += second.rest;
        first
    }

    #[inline]
    unsafe fn finish(state: Self, sink: &Output, place: i64) {
        let mut total = state.total();
        if sink.divisor != 1.0 {
            total /= sink.divisor;
        }
        // SAFETY: the caller ensures that the place exists and is its own.
        unsafe { sink.write_float(place, total) }
    }
}

/// The sum and the count of the values that are not NaN.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct MeanOfNumbers {
    sum: Sum,
    count: u64,
}

impl Reducer for MeanOfNumbers {
    type Value = f64;
    type State = Self;
    type Sink = Output;

    #[inline]
    fn start() -> Self {
        Self::zeroed()
    }

    #[inline]
    fn add(state: &mut Self, values: &Values<f64>, _: &Output) {
        let counted = |x: f64| if x.is_nan() { (0.0, 0_u32) } else { (x, 1) };
        let terms = values.padded(f64::NAN).map(counted);
        let (sum, count) = pairwise(terms, |a, b| (a.0 + b.0, a.1 + b.1));
        state.sum.add_one(sum);
        state.count += u64::from(count);
    }

    #[inline]
    fn merge(first: Self, second: Self) -> Self {
        Self {
            sum: Sum::merge(first.sum, second.sum),
            count: first.count + second.count,
        }
    }

    #[inline]
    unsafe fn finish(state: Self, sink: &Output, place: i64) {
        // SAFETY: the caller ensures that the place exists and is its own.
        unsafe { sink.write_float(place, state.sum.total() / state.count as f64) }
    }
}

/// A sum of squares, of values that were scaled to keep those in range.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Norm {
    squares: Sum,
    band: Band,
    padding: u32,
}

impl Norm {
    #[inline]
    fn raise_to(&mut self, band: Band) {
        if let Some(factor) = self.band.raise_to(band) {
            self.squares.sum = self.squares.sum * factor * factor;
            self.squares.rest = self.squares.rest * factor * factor;
        }
    }
}

impl Reducer for Norm {
    type Value = f64;
    type State = Self;
    type Sink = Output;

    #[inline]
    fn start() -> Self {
        Self::zeroed()
    }

    #[inline]
    fn add(state: &mut Self, values: &Values<f64>, _: &Output) {
        let values = values.padded(0.0);
        let largest = pairwise(values.map(Real::magnitude_bits), u32::max);
        state.raise_to(Band::of_magnitude_bits(largest));
        let scale = state.band.scale();
        let squares = values.map(|x| (x * scale) * (x * scale));
        state.squares.add_one(pairwise(squares, |a, b| a + b));
    }

    #[inline]
    fn merge(mut first: Self, mut second: Self) -> Self {
        first.raise_to(second.band);
        second.raise_to(first.band);
        first.squares = Sum::merge(first.squares, second.squares);
        first
    }

    #[inline]
    unsafe fn finish(state: Self, sink: &Output, place: i64) {
        let norm = math::sqrt(state.squares.total()) * state.band.unscale();
        // SAFETY: the caller ensures that the place exists and is its own.
        unsafe { sink.write_float(place, norm) }
    }
}
