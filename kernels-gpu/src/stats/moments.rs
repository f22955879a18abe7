//! Count, mean and M2 (the sum of squared deviations), kept so that nothing cancels or overflows.
//!
//! Values arrive a batch at a time, and are summed as deviations from the mean so far (Welford's
//! update, with one division a batch). The mean is the sum of two `f64`, so it is wider than any
//! element type. Samples of huge or tiny `f64` are scaled by a power of two, so that their squares
//! stay in range.

use bytemuck::{Pod, Zeroable};
use warpkit_std::{hint, math};

use crate::number::{Real, power_of_two};

/// The bands of magnitude. A sample is in the band of its largest value.
const TINY: i32 = 0;
const ORDINARY: i32 = 1;
const HUGE: i32 = 2;
/// Ordinary magnitudes are within this many binades of one.
const ORDINARY_REACH: i32 = 400;
/// Each band is scaled down by this many binades more than the one below.
const BAND_SHIFT: i32 = 600;

#[inline]
fn band_of(value: f64) -> i32 {
    let magnitude = value.abs();
    i32::from(magnitude >= power_of_two(-ORDINARY_REACH))
        + i32::from(magnitude > power_of_two(ORDINARY_REACH))
}

/// The partial statistics of a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Moments {
    count: f64,
    mean: f64,
    /// What rounding took from `mean`.
    mean_rest: f64,
    m2: f64,
    /// The sum of the values that are not finite, which take no part in the fields above.
    special: f32,
    band: i32,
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
            band: band_of(mean.abs().max(math::sqrt(m2))),
            ..Self::default()
        };
        moments.mean = mean * moments.scale();
        moments.m2 = m2 * moments.scale() * moments.scale();
        moments
    }

    /// Whether some sample could have these moments.
    pub fn is_valid(&self) -> bool {
        (TINY..=HUGE).contains(&self.band)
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
            self.mean * self.unscale()
        } else {
            self.special.into()
        }
    }

    /// The sum of squared deviations from the mean.
    pub fn m2(&self) -> f64 {
        if self.special == 0.0 {
            self.m2 * self.unscale() * self.unscale()
        } else {
            f64::NAN
        }
    }

    /// M2 over `count - ddof`, or NaN if that is not positive.
    #[inline]
    pub fn variance(&self, ddof: f64) -> f64 {
        self.scaled_variance(ddof) * self.unscale() * self.unscale()
    }

    /// The root of the variance, right even where the variance itself is out of range.
    #[inline]
    pub fn std(&self, ddof: f64) -> f64 {
        math::sqrt(self.scaled_variance(ddof)) * self.unscale()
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
    fn scale(&self) -> f64 {
        power_of_two((ORDINARY - self.band) * BAND_SHIFT)
    }

    #[inline]
    fn unscale(&self) -> f64 {
        power_of_two((self.band - ORDINARY) * BAND_SHIFT)
    }

    /// Moves up to `band`. Whatever underflows is negligible beside the value that asked for it.
    #[inline]
    fn raise_to(&mut self, band: i32) {
        if band > self.band {
            let factor = if band == self.band + 1 {
                power_of_two(-BAND_SHIFT)
            } else {
                0.0
            };
            self.mean *= factor;
            self.mean_rest *= factor;
            self.m2 = self.m2 * factor * factor;
            self.band = band;
        }
    }

    /// Adds `step` to the mean, keeping the rounding error (Knuth's two-sum).
    #[inline]
    fn move_mean(&mut self, step: f64) {
        let step = step + self.mean_rest;
        let sum = self.mean + step;
        let taken = sum - self.mean;
        self.mean_rest = (self.mean - (sum - taken)) + (step - taken);
        self.mean = sum;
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

    /// Adds those `values` whose bit in `present` is set. The first one's is, and the others are zero.
    #[inline]
    pub fn add<T: Real, const N: usize>(
        &mut self,
        mut values: [T; N],
        mut present: u32,
        omit_nan: bool,
    ) {
        let top = |values: &[T; N]| (0..N).fold(0, |top, i| top.max(values[i].magnitude_bits()));
        let (mut count, mut pivot, mut largest) = (present.count_ones(), values[0], top(&values));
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
            self.raise_to(band_of(f64::from_bits(u64::from(largest) << 32)));
        } else {
            // Squares of `f32` cannot leave the range of `f64`.
            self.band = ORDINARY;
        }
        let scale = self.scale();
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
        self.absorb(count, sum, squares);
    }

    /// The moments of `count` values of `T`, from the sum and squares of their deviations from
    /// `pivot`, which is near their mean. `None` if they needed scaling or were not all finite.
    #[inline]
    pub fn about<T: Real>(pivot: f64, count: u32, [sum, squares]: [f64; 2]) -> Option<Self> {
        let mut moments = Self {
            mean: pivot,
            band: ORDINARY,
            ..Self::default()
        };
        moments.absorb(count, sum, squares);
        // Comparisons with NaN fail.
        let size = pivot.fma(pivot, squares);
        let large_enough =
            size_of::<T>() < size_of::<f64>() || size >= power_of_two(-2 * ORDINARY_REACH);
        (large_enough && size <= power_of_two(2 * ORDINARY_REACH)).then_some(moments)
    }

    /// Takes in `count` values, given the sum and squares of their deviations from `self.mean`.
    #[inline]
    fn absorb(&mut self, count: u32, sum: f64, squares: f64) {
        let count = f64::from(count);
        let centred_sum = count.fma(-self.mean_rest, sum);
        let centred_squares = (sum + centred_sum).fma(-self.mean_rest, squares);
        self.count += count;
        let step = centred_sum / self.count.max(1.0);
        self.m2 += centred_sum.fma(-step, centred_squares).max(0.0);
        self.move_mean(step);
    }

    /// What turns a value into its z-score. Where nothing varies, it only takes the mean away.
    #[inline]
    pub fn scaler(&self, ddof: f64) -> Scaler {
        let std = math::sqrt(self.scaled_variance(ddof));
        // Scaling up could overflow values that were not in the sample, so do it only if need be.
        if std == 0.0 || (self.band == TINY && std > 1.0) {
            let unscale = self.unscale();
            let factor = if std == 0.0 { 1.0 } else { self.scale() / std };
            return Scaler {
                scale: 1.0,
                mean: self.mean * unscale,
                mean_rest: self.mean_rest * unscale,
                factor,
            };
        }
        Scaler {
            scale: self.scale(),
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
    /// The z-scores of `values`, held within `clip` of zero. NaN stays NaN.
    #[inline]
    pub fn apply<T: Real, const N: usize>(&self, values: [T; N], clip: f64) -> [T; N] {
        let deviation = |value: T| value.to_f64().fma(self.scale, -self.mean) - self.mean_rest;
        let scores = values.map(|value| T::from_f64(deviation(value) * self.factor));
        if clip == f64::INFINITY {
            return scores;
        }
        // The hint keeps this a branch, which the usual call skips.
        let clip = T::from_f64(clip * f64::from(hint::opaque(1)));
        scores.map(|score| {
            if score > clip {
                clip
            } else if score < -clip {
                -clip
            } else {
                score
            }
        })
    }
}
