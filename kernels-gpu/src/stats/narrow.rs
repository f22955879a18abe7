//! Statistics and z-scores of `f32` in `f32` arithmetic, for cards where `f64` is slow.
//!
//! Only writing a sample's statistics, or reading fitted ones, takes `f64` instructions. Three
//! things make up for the missing bits:
//!
//! - Values are scaled by a power of two, so that squares stay in range.
//! - Deviations are exact. They are taken from the smallest value if all are within a factor of
//!   two (Sterbenz's lemma). If they are not, little can cancel, and they are taken from zero.
//! - Sums start at a *bias* that is larger than all their terms together, so that the error of each
//!   addition takes two more instructions to find. Sums of sums are `Pair`s.

use core::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};

use super::Sink;
use super::moments::{Deviations, Moments};
use super::pair::Pair;
use crate::fusion::{Batch, Expression};
use crate::number::{Band, Real, power_of_two};
use crate::reduce::team::Team;
use crate::reduce::{Reducer, Values};
use crate::score::one_pass::PART_BYTES;
use crate::score::{Fold, Part, Scoring, scorings};

/// In units of the largest term. A thread's sum then stays within a factor of two of its bias.
const BIAS: f32 = 2.0 * (PART_BYTES / 4) as f32 + 2.0;

/// The exponent field of an `f32`, whose power of two is the unit of a sample's values.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
struct Unit(u32);

impl Unit {
    const ONE: Self = Self(127);
    const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;

    /// The unit in which `magnitude` is below 4.
    #[inline]
    fn of(magnitude: f32) -> Self {
        Self((magnitude.magnitude_bits() >> Self::FRACTION_BITS).min(2 * Self::ONE.0 - 1))
    }

    /// This unit in terms of another, or 0 if that is far larger.
    #[inline]
    fn over(self, other: Self) -> f32 {
        f32::from_bits((Self::ONE.0 + self.0).saturating_sub(other.0) << Self::FRACTION_BITS)
    }

    #[inline]
    fn to_f64(self) -> f64 {
        power_of_two(self.0 as i32 - Self::ONE.0 as i32)
    }
}

/// What adds up, among values that have one unit and one pivot.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Sums {
    count: u64,
    /// Of the deviations from the pivot, and of their squares.
    sum: Pair,
    squares: Pair,
    /// The sum of the values that are not finite. Unless it is zero, the others mean nothing.
    special: f32,
    padding: u32,
}

impl Sums {
    #[inline]
    fn plus(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
            special: self.special + other.special,
            padding: 0,
        }
    }

    /// The count, to divide by.
    #[inline]
    fn divisor(&self) -> Pair {
        Pair::of_count(self.count.max(1))
    }
}

/// The sums of one thread's deviations and of their squares, each with its bias.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Biased {
    sums: [Pair; 2],
    /// How many of the values are not NaN.
    numbers: u32,
}

/// The partial statistics of a sample.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Centred {
    sums: Sums,
    pivot: f32,
    unit: Unit,
}

impl Centred {
    /// Those of the values in `part` that are not NaN, and their extremes.
    #[inline]
    fn of(part: &mut impl Fold<f32>) -> (Self, [f32; 2]) {
        let extremes @ [low, high] = part.extremes();
        let largest = (-low).max(high).max(0.0);
        let unit = Unit::of(largest);
        let scale = Unit::ONE.over(unit);
        let (pivot, reach) = match (low <= high) & (high - low < low.abs().min(high.abs())) {
            true => (low * scale, (high - low) * scale),
            false => (0.0, largest * scale),
        };
        let biases = [BIAS * reach, BIAS * reach * reach];

        let start = Biased {
            sums: biases.map(|high| Pair { high, low: 0.0 }),
            numbers: 0,
        };
        let Biased { sums, numbers } = part.fold(start, |state, value, number| {
            let scaled = value.fma(scale, -pivot);
            let deviation = if value.is_nan() { 0.0 } else { scaled };
            state.numbers += u32::from(!value.is_nan());
            let [sum, squares] = &mut state.sums;
            let next = [sum.high + deviation, deviation.fma(deviation, squares.high)];
            sum.low += deviation + (sum.high - next[0]);
            squares.low += deviation.fma(deviation, squares.high - next[1]);
            [sum.high, squares.high] = next;
            // The low parts are kept small, so that their own roundings are too.
            for sum in &mut state.sums {
                let Pair { high, low } = Pair::ordered_sum(sum.high, sum.low);
                sum.high = select_unpredictable(number % 8 == 7, high, sum.high);
                sum.low = select_unpredictable(number % 8 == 7, low, sum.low);
            }
        });
        let [sum, squares] = [0, 1].map(|i| Pair::sum(sums[i].high - biases[i], sums[i].low));
        let sums = Sums {
            count: numbers.into(),
            sum,
            squares,
            ..Sums::zeroed()
        };
        (Self { sums, pivot, unit }, extremes)
    }

    /// Takes in `count` values, which are followed by padding.
    #[inline]
    fn take(&mut self, values: &mut impl Fold<f32>, count: u32, sink: &Sink) {
        let (mut more, extremes) = Self::of(values);
        let (count, special) = sink.tally(count, more.sums.count as u32, extremes);
        (more.sums.count, more.sums.special) = (count.into(), special);
        *self = Self::merge(*self, more);
    }

    /// The same in a unit that is no smaller. What underflows is negligible beside the value that
    /// asked for that.
    #[inline]
    fn in_unit(mut self, unit: Unit) -> Self {
        let factor = self.unit.over(unit);
        self.sums.sum = self.sums.sum.scaled(factor);
        self.sums.squares = self.sums.squares.scaled(factor * factor);
        (self.pivot, self.unit) = (self.pivot * factor, unit);
        self
    }

    /// The same about another pivot.
    #[inline]
    fn about(mut self, pivot: f32) -> Self {
        let distance = Pair::sum(self.pivot, -pivot);
        let sum = self.sums.sum + Pair::of_count(self.sums.count) * distance;
        self.sums.squares = self.sums.squares + distance * (self.sums.sum + sum);
        (self.sums.sum, self.pivot) = (sum, pivot);
        self
    }

    /// The same about the `f32` that is nearest to the mean.
    #[inline]
    fn about_mean(self) -> Self {
        let offset = self.sums.sum / self.sums.divisor();
        let mean = Pair::sum(self.pivot, offset.high);
        self.about(mean.high + (mean.low + offset.low))
    }

    #[inline]
    fn to_moments(self) -> Moments {
        let Self { sums, pivot, unit } = self;
        let unit = unit.to_f64();
        let totals = [
            sums.sum.to_f64() * unit,
            sums.squares.to_f64() * unit * unit,
        ];
        let deviations = Deviations::new(sums.count as f64, totals, sums.special);
        Moments::about(f64::from(pivot) * unit, Band::ORDINARY, deviations)
    }
}

impl Reducer for Centred {
    type Value = f32;
    type State = Self;
    type Sink = Sink;

    #[inline]
    fn start() -> Self {
        Self::zeroed()
    }

    #[inline]
    fn add(state: &mut Self, values: &Values<f32>, sink: &Sink) {
        match values.count {
            1 => state.take(&mut [values.values[0]], 1, sink),
            count => state.take(&mut values.padded(Self::PADDING), count, sink),
        }
    }

    #[inline]
    fn add_batch(state: &mut Self, expression: &mut Expression, batch: Batch, sink: &Sink) {
        let count = batch.vectors << expression.settings.width_shift;
        state.take(
            &mut Part::padded(expression, batch, Self::PADDING),
            count,
            sink,
        );
    }

    #[inline]
    fn merge(first: Self, second: Self) -> Self {
        let unit = first.unit.max(second.unit);
        let (mut first, second) = (first.in_unit(unit), second.in_unit(unit));
        let counts = [first.sums.count, second.sums.count];
        // A pivot that is near the mean of half the values loses next to nothing. So it moves only
        // when the count passes a power of two.
        if counts[0] ^ (counts[0] + counts[1]) > counts[0] {
            if counts[0] == 0 {
                first.pivot = second.pivot;
            }
            let sum = first.sums.sum.high + second.sums.sum.high;
            let sum = (second.pivot - first.pivot).fma(Pair::of_count(counts[1]).high, sum);
            first = first.about(first.pivot + sum / Pair::of_count(counts[0] + counts[1]).high);
        }
        first.sums = first.sums.plus(second.about(first.pivot).sums);
        first
    }

    #[inline]
    fn merge_team(state: Self, team: &mut Team) -> Self {
        if team.lanes() == 1 {
            return state;
        }
        let state = state.in_unit(team.reduce(state.unit, Unit::max));
        // The mean of a lane with the most values.
        let count = state.sums.divisor().high;
        let weight = if state.sums.count == 0 { 0.0 } else { count };
        let [_, pivot] = team.reduce(
            [weight, state.pivot + state.sums.sum.high / count],
            |a, b| {
                let is_first = (a[0] > b[0]) | (a[0] == b[0]) & (a[1] > b[1]);
                if is_first { a } else { b }
            },
        );
        let state = state.about(pivot);
        let sums = team.reduce(state.sums, Sums::plus);
        Self { sums, ..state }
    }

    #[inline]
    unsafe fn finish(state: Self, sink: &Sink, place: i64) {
        // SAFETY: the plan's summary holds `f32`, and the caller owns the place.
        unsafe { sink.write::<f32>(place, || state.to_moments()) }
    }
}

/// The map from a value to its z-score, `(value * scale - pivot) * factor + offset`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Scaler {
    scale: f32,
    pivot: f32,
    factor: Pair,
    offset: Pair,
}

impl Scaler {
    /// For a sample whose mean is `pivot + rest`, where `pivot` is the `f32` that is nearest to it.
    /// Where nothing varies, it only takes the mean away. `freedom` is 0 if there is no variance.
    #[inline]
    fn new(unit: Unit, (mut pivot, mut rest): (f32, Pair), m2: Pair, freedom: u64) -> Self {
        let mut factor = (m2 / Pair::of_count(freedom)).inverse_root();
        let mut scale = Unit::ONE.over(unit);
        if m2.high <= 0.0 {
            let unscale = 1.0 / scale;
            (pivot, rest) = (pivot * unscale, rest.scaled(unscale));
            (scale, factor) = (1.0, Pair::ONE);
        }
        let offset = -rest * factor;
        // With both parts positive, an infinite value has an infinite score.
        let lowered = f32::from_bits(factor.high.to_bits().wrapping_sub(4));
        factor = Pair {
            high: if freedom == 0 { f32::NAN } else { lowered },
            low: (factor.high - lowered) + factor.low,
        };
        Self {
            scale,
            pivot,
            factor,
            offset,
        }
    }
}

/// What M2 is divided by, or 0 if there is no variance.
#[inline]
fn freedom(count: u64, special: f32, sink: &Sink) -> u64 {
    match special == 0.0 {
        true => count.saturating_sub(sink.ddof.into()),
        false => 0,
    }
}

impl Scoring for Centred {
    type Scaler = Scaler;
    const PADDING: f32 = f32::NAN;

    #[inline]
    fn reduce_line(part: &mut Part<'_, f32>, team: &mut Team, length: u32, sink: &Sink) -> Self {
        let (mut own, extremes) = Self::of(part);
        own.sums.special = sink.tally(0, 0, extremes).1;
        let mut whole = Self::merge_team(own, team);
        let (count, nan) = sink.tally(length, whole.sums.count as u32, [0.0_f32; 2]);
        (whole.sums.count, whole.sums.special) = (count.into(), whole.sums.special + nan);
        whole
    }

    #[inline]
    fn scaler(state: Self, sink: &Sink) -> Scaler {
        let Self { sums, pivot, unit } = state.about_mean();
        let rest = sums.sum / sums.divisor();
        let m2 = sums.squares + -(sums.sum * rest);
        let freedom = freedom(sums.count, sums.special, sink);
        Scaler::new(unit, (pivot, rest), m2, freedom)
    }

    /// The deviation is exact wherever the offset matters, so only two roundings count.
    #[inline]
    fn score(scaler: &Scaler, value: f32) -> f32 {
        let Scaler { factor, offset, .. } = scaler;
        let deviation = value.fma(scaler.scale, -scaler.pivot);
        let small = deviation.fma(factor.low, offset.low) + offset.high;
        deviation.fma(factor.high, small)
    }

    #[inline]
    unsafe fn fitted(sink: &Sink, place: i64) -> Scaler {
        // SAFETY: the caller ensures that there are moments at this place.
        let moments = unsafe { sink.fitted.offset(place).read() };
        let (mean, m2) = (moments.mean(), moments.m2());
        // Halving an exponent is as good as a root.
        let root = f64::from_bits((m2.to_bits() >> 1) + (1.0_f64.to_bits() >> 1));
        let unit = Unit::of(mean as f32).max(Unit::of(root as f32));
        let scale = Unit(2 * Unit::ONE.0 - unit.0).to_f64();
        let pivot = (mean * scale) as f32;
        let rest = Pair::of_f64(mean.fma(scale, -f64::from(pivot)));
        let freedom = freedom(moments.count(), moments.special, sink);
        Scaler::new(
            unit,
            (pivot, rest),
            Pair::of_f64(m2 * scale * scale),
            freedom,
        )
    }
}

scorings! {
    /// The skeletons of statistics and z-scores in `f32` arithmetic.
    MODULE: "stats_narrow", Sink;
    /// For `f32`.
    F32: Centred = [MEASURE_NARROW, MERGE_NARROW, Z_SCORE_NARROW, Z_SCORE_LINES_NARROW], 3, 3;
}
