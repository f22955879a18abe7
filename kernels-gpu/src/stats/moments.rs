//! Count, mean and M2 (the sum of squared deviations), kept so that nothing cancels or overflows.
//!
//! Values arrive a batch at a time, and are summed as deviations from the mean so far (Welford's
//! update, with one division a batch). The mean is the sum of two `f64`, so it is wider than any
//! element type. Samples of huge or tiny `f64` are scaled by a power of two, so that their squares
//! stay in range.

use bytemuck::{Pod, Zeroable};
use warpkit_std::{hint, math};

use crate::number::{Band, Real, two_sum};

/// The partial statistics of a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Moments {
    pub(super) count: f64,
    pub(super) mean: f64,
    /// What rounding took from `mean`.
    mean_rest: f64,
    m2: f64,
    /// The sum of the values that are not finite, which take no part in the fields above.
    pub(super) special: f32,
    band: Band,
}

impl Moments {
    /// The moments of `count` values. A `mean` that is not finite stands for such values.
    pub fn new(count: u64, mean: f64, m2: f64) -> Self {
        let count = count as f64;
        if !mean.is_finite() {
            return Self {
                count,
                special: mean as f32,
                ..Self::default()
            };
        }
        let mut moments = Self {
            count,
            band: Band::of(mean.abs().max(math::sqrt(m2))),
            ..Self::default()
        };
        moments.mean = mean * moments.band.scale();
        moments.m2 = m2 * moments.band.scale() * moments.band.scale();
        moments
    }

    /// Whether some sample could have these moments.
    pub fn is_valid(&self) -> bool {
        (Band::TINY..=Band::HUGE).contains(&self.band)
            && self.count == self.count() as f64
            && [self.mean, self.mean_rest, self.m2]
                .iter()
                .all(|x| x.is_finite())
            && self.m2 >= 0.0
            && (self.special == 0.0 || !self.special.is_finite())
    }

    /// The number of values.
    #[inline]
    pub fn count(&self) -> u64 {
        self.count as u64
    }

    /// The mean, which is NaN for no values.
    #[inline]
    pub fn mean(&self) -> f64 {
        if self.count == 0.0 {
            f64::NAN
        } else if self.special == 0.0 {
            self.mean * self.band.unscale()
        } else {
            self.special.into()
        }
    }

    /// The sum of squared deviations from the mean.
    #[inline]
    pub fn m2(&self) -> f64 {
        if self.special == 0.0 {
            self.m2 * self.band.unscale() * self.band.unscale()
        } else {
            f64::NAN
        }
    }

    /// M2 over `count - ddof`, or NaN if that is not positive.
    #[inline]
    pub fn variance(&self, ddof: f64) -> f64 {
        self.scaled_variance(ddof) * self.band.unscale() * self.band.unscale()
    }

    /// The root of the variance, right even where the variance itself is out of range.
    #[inline]
    pub fn std(&self, ddof: f64) -> f64 {
        math::sqrt(self.scaled_variance(ddof)) * self.band.unscale()
    }

    #[inline]
    fn scaled_variance(&self, ddof: f64) -> f64 {
        if self.count > ddof && self.special == 0.0 {
            self.m2 / (self.count - ddof)
        } else {
            f64::NAN
        }
    }

    #[inline]
    fn raise_to(&mut self, band: Band) {
        if let Some(factor) = self.band.raise_to(band) {
            self.mean *= factor;
            self.mean_rest *= factor;
            self.m2 = self.m2 * factor * factor;
        }
    }

    /// Adds `step` to the mean, keeping the rounding error.
    #[inline]
    fn move_mean(&mut self, step: f64) {
        (self.mean, self.mean_rest) = two_sum(self.mean, step + self.mean_rest);
    }

    /// The moments of both samples together (Chan, Golub and LeVeque).
    #[inline]
    #[must_use]
    pub fn merge(mut self, mut other: Self) -> Self {
        self.raise_to(other.band);
        other.raise_to(self.band);
        if self.count == 0.0 {
            (self.mean, self.mean_rest) = (other.mean, other.mean_rest);
        }
        let count = self.count + other.count;
        let distance = (other.mean - self.mean) + (other.mean_rest - self.mean_rest);
        let step = distance * other.count / count.max(1.0);
        self.m2 += (distance * step).fma(self.count, other.m2);
        self.move_mean(step);
        self.count = count;
        self.special += other.special;
        self
    }

    /// Adds the first `count` of `values`, which is at least one. The others are zero.
    #[inline]
    pub fn add<T: Real, const N: usize>(
        &mut self,
        mut values: [T; N],
        mut count: u32,
        omit_nan: bool,
    ) {
        let top = |values: &[T; N]| (0..N).fold(0, |top, i| top.max(values[i].magnitude_bits()));
        // A bit for each value that takes part in the sums.
        let mut present = (1 << count) - 1;
        let (mut pivot, mut largest) = (values[0], top(&values));
        if largest >= T::INFINITY_BITS {
            pivot = T::ZERO;
            for i in 0..N {
                let value = values[i];
                let (special, nan) = (
                    value * T::ZERO != T::ZERO,
                    value.partial_cmp(&value).is_none(),
                );
                let omitted = omit_nan & nan;
                self.special += if special & !omitted {
                    value.to_f32()
                } else {
                    0.0
                };
                count -= u32::from(omitted);
                present &= !(u32::from(special) << i);
                values[i] = if special { T::ZERO } else { value };
                pivot = if present & (1 << i) == 0 {
                    pivot
                } else {
                    value
                };
                present = hint::opaque(present);
            }
            if count == 0 {
                return;
            }
            largest = top(&values);
        }

        if size_of::<T>() == size_of::<f64>() {
            self.raise_to(Band::of_magnitude_bits(largest));
        } else {
            // Squares of `f32` cannot leave the range of `f64`.
            self.band = Band::ORDINARY;
        }
        let scale = self.band.scale();
        if self.count == 0.0 {
            self.mean = pivot.to_f64() * scale;
        }
        let (mut sum, mut squares) = (0.0, 0.0);
        for i in 0..N {
            let deviation = values[i].to_f64().fma(scale, -self.mean);
            let deviation = if present & (1 << i) == 0 {
                0.0
            } else {
                deviation
            };
            sum += deviation;
            squares = deviation.fma(deviation, squares);
        }
        self.absorb(count.into(), sum, squares);
    }

    /// The moments that have `deviations` from `pivot`, which is near their mean. Both are scaled
    /// for `band`. They may be anything if there are no values, or some are not finite.
    #[inline]
    pub(super) fn about(pivot: f64, band: Band, deviations: Deviations) -> Self {
        let Deviations { count, special, .. } = deviations;
        let mut moments = Self {
            special,
            ..Self::default()
        };
        if count > 0.0 && special == 0.0 {
            (moments.mean, moments.band) = (pivot, band);
            moments.absorb(count, deviations.sum, deviations.squares);
        }
        Self { count, ..moments }
    }

    /// The deviations from `pivot`, in these moments' own band.
    #[inline]
    pub(super) fn deviations(&self, pivot: f64) -> Deviations {
        let distance = (self.mean - pivot) + self.mean_rest;
        let sum = distance * self.count;
        Deviations::new(self.count, [sum, distance.fma(sum, self.m2)], self.special)
    }

    /// Takes in `count` values, given the sum and squares of their deviations from `self.mean`.
    #[inline]
    fn absorb(&mut self, count: f64, sum: f64, squares: f64) {
        let centred_sum = count.fma(-self.mean_rest, sum);
        let centred_squares = (sum + centred_sum).fma(-self.mean_rest, squares);
        self.count += count;
        let step = centred_sum / self.count.max(1.0);
        self.m2 += centred_sum.fma(-step, centred_squares).max(0.0);
        self.move_mean(step);
    }

    /// What turns a value into its z-score. Where nothing varies, it only takes the mean away.
    #[inline]
    pub(super) fn scaler(&self, ddof: f64) -> Scaler {
        let std = math::sqrt(self.scaled_variance(ddof));
        // Scaling up could overflow values that were not in the sample, so do it only if need be.
        if std == 0.0 || (self.band == Band::TINY && std > 1.0) {
            let unscale = self.band.unscale();
            let factor = if std == 0.0 {
                1.0
            } else {
                self.band.scale() / std
            };
            return Scaler {
                scale: 1.0,
                mean: self.mean * unscale,
                mean_rest: self.mean_rest * unscale,
                factor,
            };
        }
        Scaler {
            scale: self.band.scale(),
            mean: self.mean,
            mean_rest: self.mean_rest,
            factor: 1.0 / std,
        }
    }
}

/// The map from a value to its z-score.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Scaler {
    scale: f64,
    mean: f64,
    mean_rest: f64,
    factor: f64,
}

impl Scaler {
    #[inline]
    pub(super) fn apply(&self, value: f64) -> f64 {
        (value.fma(self.scale, -self.mean) - self.mean_rest) * self.factor
    }
}

/// The sum and the squares of some values' deviations from a pivot. Those from one pivot add up.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Deviations {
    count: f64,
    sum: f64,
    squares: f64,
    /// The sum of the values that are not finite.
    special: f32,
    padding: u32,
}

impl Deviations {
    #[inline]
    pub fn new(count: f64, [sum, squares]: [f64; 2], special: f32) -> Self {
        Self {
            count,
            sum,
            squares,
            special,
            padding: 0,
        }
    }

    #[inline]
    pub fn plus(self, other: Self) -> Self {
        let totals = [self.sum + other.sum, self.squares + other.squares];
        Self::new(
            self.count + other.count,
            totals,
            self.special + other.special,
        )
    }
}
