//! `softmax`, `log_softmax` and `logsumexp`.
//!
//! All three need a line's largest value, and the sum of the exponentials of the values less that,
//! none of which can overflow. A line that is on chip finds one and then the other. Any other
//! finds both as it goes, and scales the sum down when the largest value grows (Milakov and
//! Gimelshein).

use bytemuck::{Pod, Zeroable};
use warpkit_std::GlobalPtr;
use warpkit_std::math::{self, GpuFloat};

use super::{Fold, Part, Scoring, scorings};
use crate::dtype::DType;
use crate::fusion::{Batch, Expression};
use crate::number::{Real, two_sum};
use crate::reduce::team::Team;
use crate::reduce::{Output, Reducer, Values};

/// Where the results of `logsumexp` go, and which scores are wanted.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sink {
    /// The first result, or null if there are only scores.
    pub results: GlobalPtr<()>,
    /// The type of the results.
    pub dtype: DType,
    /// Whether a score is the logarithm of the value's share, and not that share.
    pub is_log: bool,
}

/// The sum of `exp(value - shift)` over some values.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Exponentials<T> {
    /// The largest value that is not NaN, the shift, the sum, and what rounding took from that.
    fields: [T; 4],
}

/// Four sums that take turns, so that fewer roundings pile up in each.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Sums<T>([T; 4]);

impl<T: Real> Sums<T> {
    #[inline]
    fn add(&mut self, term: T) {
        let [a, b, c, d] = self.0;
        self.0 = [b, c, d, a + term];
    }

    #[inline]
    fn total(self) -> T {
        let [a, b, c, d] = self.0;
        (a + b) + (c + d)
    }
}

/// What is taken from the values of a line, so that none is positive. As in SciPy, an infinite
/// value shifts nothing.
#[inline]
fn finite_or_zero<T: Real>(largest: T) -> T {
    match largest.magnitude_bits() < T::INFINITY_BITS {
        true => largest,
        false => T::ZERO,
    }
}

impl<T: Real + GpuFloat> Exponentials<T> {
    /// The same sum, ready for values up to `largest`. The shift moves only in whole numbers, so a
    /// sum that is scaled shrinks by e or more, and the errors of many scalings do not add up.
    #[inline]
    fn raised_to(self, largest: T) -> Self {
        let [own, shift, sum, rest] = self.fields;
        let largest = own.larger(largest);
        let raised = finite_or_zero(GpuFloat::ceil(largest));
        let factor = math::exp((shift - raised).smaller(T::ZERO));
        let fields = [largest, raised, sum * factor, rest * factor];
        Self { fields }
    }

    #[inline]
    fn plus(self, term: T, terms_rest: T) -> Self {
        let [largest, shift, sum, rest] = self.fields;
        let (sum, error) = two_sum(sum, term);
        let fields = [largest, shift, sum, rest + (terms_rest + error)];
        Self { fields }
    }

    #[inline]
    fn take(&mut self, values: &mut impl Fold<T>) {
        let raised = self.raised_to(values.extremes()[1]);
        let shift = raised.fields[1];
        let sums = values.fold(Sums::zeroed(), |sums, value, _| {
            sums.add(math::exp(value - shift))
        });
        *self = raised.plus(sums.total(), T::ZERO);
    }

    /// The largest value if that is finite, and the sum with that as the shift.
    #[inline]
    fn total(self) -> (T, T) {
        let [largest, shift, sum, rest] = self.fields;
        // An infinite sum has a NaN for its rest.
        let (largest, sum) = (finite_or_zero(largest), sum + finite_or_zero(rest));
        match largest.to_word() == shift.to_word() {
            true => (largest, sum),
            // Dividing by the largest value's own term leaves exactly 1 if the others are nothing.
            false => (largest, sum / math::exp(largest - shift)),
        }
    }
}

impl<T: Real + GpuFloat> Reducer for Exponentials<T> {
    type Value = T;
    type State = Self;
    type Sink = Sink;

    #[inline]
    fn start() -> Self {
        let fields = [-T::INFINITY, T::ZERO, T::ZERO, T::ZERO];
        Self { fields }
    }

    #[inline]
    fn add(state: &mut Self, values: &Values<T>, _: &Sink) {
        match values.count {
            1 => state.take(&mut [values.values[0]]),
            _ => state.take(&mut values.padded(Self::PADDING)),
        }
    }

    #[inline]
    fn add_batch(state: &mut Self, expression: &mut Expression, batch: Batch, _: &Sink) {
        state.take(&mut Part::padded(expression, batch, Self::PADDING));
    }

    #[inline]
    fn merge(first: Self, second: Self) -> Self {
        let (larger, smaller) = match first.fields[0] < second.fields[0] {
            true => (second, first),
            false => (first, second),
        };
        let [.., sum, rest] = smaller.raised_to(larger.fields[0]).fields;
        larger.plus(sum, rest)
    }

    #[inline]
    unsafe fn finish(state: Self, sink: &Sink, place: i64) {
        if !sink.results.is_null() {
            let (largest, sum) = state.total();
            let result = (largest + math::log(sum)).to_f64();
            // SAFETY: the caller ensures that the place exists and is its own.
            unsafe { Output::new(sink.results, sink.dtype).write_float(place, result) }
        }
    }
}

impl<T: Real + GpuFloat> Scoring for Exponentials<T> {
    /// The shift, and then the factor and the offset for a prepared value.
    type Scaler = [T; 3];
    const PADDING: T = T::NEG_INFINITY;

    #[inline]
    fn reduce_line(part: &mut Part<'_, T>, team: &mut Team, _: u32, sink: &Sink) -> Self {
        let largest = team.reduce(part.extremes()[1], T::larger);
        let shift = finite_or_zero(largest);
        let sums = part.update(Sums::zeroed(), |sums, value, _| {
            let term = math::exp(value - shift);
            sums.add(term);
            if sink.is_log { value - shift } else { term }
        });
        let sum = team.reduce(sums.total(), |a, b| a + b);
        let fields = [largest, shift, sum, T::ZERO];
        Self { fields }
    }

    #[inline]
    fn scaler(state: Self, sink: &Sink) -> [T; 3] {
        let (shift, sum) = state.total();
        if sink.is_log {
            return [shift, T::ONE, -math::log(sum)];
        }
        // The offset is 0, or NaN if the largest value is infinite: then no value has a share.
        let largest = state.fields[0];
        [shift, T::ONE / sum, largest * T::ZERO]
    }

    #[inline]
    fn prepare(&[shift, ..]: &[T; 3], value: T, sink: &Sink) -> T {
        let term = math::exp(value - shift);
        if sink.is_log { value - shift } else { term }
    }

    #[inline]
    fn score(&[_, factor, offset]: &[T; 3], value: T) -> T {
        value.fma(factor, offset)
    }
}

scorings! {
    /// The skeletons of softmax and its kin.
    MODULE: "softmax", Sink;
    /// For values that are computed in `f32`.
    F32: Exponentials<f32>
        = [SUM_EXP_F32, MERGE_SUM_EXP_F32, SOFTMAX_F32, SOFTMAX_LINES_F32], 2, 1;
    /// For `f64`.
    F64: Exponentials<f64>
        = [SUM_EXP_F64, MERGE_SUM_EXP_F64, SOFTMAX_F64, SOFTMAX_LINES_F64], 2, 1;
}
