//! Statistics and z-scores in `f64` arithmetic.
//!
//! Merging two [`Moments`] takes a division, which a tree of merges would wait for at every level.
//! So the lanes of a team agree on a pivot, and add up plain deviations from that.

use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use super::Sink;
use super::moments::{Deviations, Moments, Scaler};
use crate::number::{Band, Real};
use crate::reduce::team::Team;
use crate::reduce::{Reducer, Values};
use crate::score::{Fold, Part, Scoring, scorings};

/// The reducer that gathers the moments of values of `T`.
pub struct Measure<T>(PhantomData<T>);

impl<T> Measure<T> {
    /// Whether the sums have bits to spare. A pivot that is one of n values costs log2(n) of them.
    const HAS_SPARE_BITS: bool = size_of::<T>() < size_of::<f64>();
}

impl<T: Real> Reducer for Measure<T> {
    type Value = T;
    type State = Moments;
    type Sink = Sink;

    #[inline]
    fn start() -> Moments {
        Moments::default()
    }

    #[inline]
    fn add(state: &mut Moments, values: &Values<T>, sink: &Sink) {
        state.add(values.padded(T::ZERO), values.count, sink.omit_nan);
    }

    #[inline]
    fn merge(first: Moments, second: Moments) -> Moments {
        first.merge(second)
    }

    #[inline]
    fn merge_team(state: Moments, team: &mut Team) -> Moments {
        if !Self::HAS_SPARE_BITS {
            return team.reduce(state, Self::merge);
        }
        if team.lanes() == 1 {
            return state;
        }
        // The mean of the lane with the most values.
        let [_, pivot] = team.reduce([state.count, state.mean], |a, b| {
            let is_first = (a[0] > b[0]) | (a[0] == b[0]) & (a[1] > b[1]);
            if is_first { a } else { b }
        });
        let deviations = team.reduce(state.deviations(pivot), Deviations::plus);
        Moments::about(pivot, Band::ORDINARY, deviations)
    }

    #[inline]
    unsafe fn finish(moments: Moments, sink: &Sink, place: i64) {
        // SAFETY: the plan's summary holds `T`, and the caller owns the place.
        unsafe { sink.write::<T>(place, || moments) }
    }
}

/// The deviations of the values that are not NaN, and how many those are.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Sums {
    sum: f64,
    squares: f64,
    numbers: u32,
    padding: u32,
}

impl Sums {
    /// Those of the team's whole line from `pivot`, times `scale`.
    #[inline]
    fn of<T: Real>(part: &mut Part<'_, T>, team: &mut Team, pivot: T, scale: f64) -> Self {
        let offset = -pivot.to_f64() * scale;
        let own = part.fold(Self::zeroed(), |own, value, _| {
            let is_number = value.partial_cmp(&value).is_some();
            let value = if is_number { value } else { pivot };
            let deviation = value.to_f64().fma(scale, offset);
            own.sum += deviation;
            own.squares = deviation.fma(deviation, own.squares);
            own.numbers += u32::from(is_number);
        });
        team.reduce(own, |a, b| Self {
            sum: a.sum + b.sum,
            squares: a.squares + b.squares,
            numbers: a.numbers + b.numbers,
            padding: 0,
        })
    }
}

impl<T: Real> Scoring for Measure<T> {
    type Scaler = Scaler;
    const PADDING: T = T::NAN;
    const WIDENS: bool = Self::HAS_SPARE_BITS;

    #[inline]
    fn reduce_line(part: &mut Part<'_, T>, team: &mut Team, length: u32, sink: &Sink) -> Moments {
        let [low, high] = team.reduce(part.extremes(), |a, b| {
            [a[0].smaller(b[0]), a[1].larger(b[1])]
        });
        let (mut band, mut pivot) = (Band::ORDINARY, low);
        if !Self::HAS_SPARE_BITS {
            band = Band::of_magnitude_bits(low.magnitude_bits().max(high.magnitude_bits()));
            let Sums { sum, numbers, .. } = Sums::of(part, team, low, band.scale());
            let mean = low.to_f64().fma(band.scale(), sum / f64::from(numbers));
            pivot = T::from_f64(mean * band.unscale()).smaller(high);
        }
        let sums = Sums::of(part, team, pivot, band.scale());
        let (count, special) = sink.tally(length, sums.numbers, [low, high]);
        let deviations = Deviations::new(count.into(), [sums.sum, sums.squares], special);
        Moments::about(pivot.to_f64() * band.scale(), band, deviations)
    }

    #[inline]
    fn scaler(moments: Moments, sink: &Sink) -> Scaler {
        moments.scaler(sink.ddof.into())
    }

    #[inline]
    fn score(scaler: &Scaler, value: T) -> T {
        T::from_f64(scaler.apply(value.to_f64()))
    }

    #[inline]
    unsafe fn fitted(sink: &Sink, place: i64) -> Scaler {
        // SAFETY: the caller ensures that there are moments at this place.
        Self::scaler(unsafe { sink.fitted.offset(place).read() }, sink)
    }
}

scorings! {
    /// The skeletons of statistics and z-scores.
    MODULE: "stats", Sink;
    /// For `f32`.
    F32: Measure<f32> = [MEASURE_F32, MERGE_MOMENTS_F32, Z_SCORE_F32, Z_SCORE_LINES_F32], 1, 1;
    /// For `f64`.
    F64: Measure<f64> = [MEASURE_F64, MERGE_MOMENTS_F64, Z_SCORE_F64, Z_SCORE_LINES_F64], 1, 1;
}
