//! What [`columns`](super::columns) adds up: sums, and moments in two passes.
//!
//! The first pass keeps only each column's sum and sum of squares. Zeros keep a mean from being much
//! larger than the deviation, so those nearly always give the variance with no loss. A column where
//! they would not is *doubtful*, and a second pass takes its [`Moments`] as dense statistics do.

use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use warpkit_std::GlobalPtr;

use super::columns::{Columns, Tally};
use super::{Partial, with_zeros};
use crate::number::{Band, Number, Real, power_of_two};
use crate::reduce::sum::Sum;
use crate::stats::Moments;

/// The sum of a column's values, each times its row's weight.
pub(super) struct Summed<T>(PhantomData<T>);

impl<T: Real> Tally for Summed<T> {
    type State = Sum;
    type Term = [T; 2];

    #[inline]
    unsafe fn load(p: &Columns, entry: u64, row: u64) -> [T; 2] {
        // SAFETY: the caller ensures that the entry and its row exist.
        unsafe {
            let weight = match p.weights.is_null() {
                true => T::from_f64(1.0),
                false => p.weights.cast().offset(row as i64).read(),
            };
            [p.csr.values_from(entry).read(), weight]
        }
    }

    #[inline]
    fn add(sum: &mut Sum, [value, weight]: [T; 2], _: &Columns) {
        sum.add_one((value * weight).to_f64());
    }
}

/// Where the moments of columns go.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Verdicts {
    /// Each column's moments.
    pub moments: GlobalPtr<Moments>,
    /// Whether it is doubtful.
    pub doubts: GlobalPtr<u8>,
    /// The number of rows, which is at least one.
    pub rows: u64,
    /// A column is doubtful if taking away the mean leaves less than this share of its squares.
    pub least_share: f64,
}

/// The sum of some values, and that of their squares.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Powers {
    sum: f64,
    squares: f64,
}

impl Partial for Powers {
    type Sink = Verdicts;

    #[inline]
    fn merge(self, other: Self) -> Self {
        Self {
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
        }
    }

    #[inline]
    unsafe fn finish(self, sink: &Verdicts, place: u64) {
        let mean = self.sum / sink.rows as f64;
        let m2 = mean.fma(-self.sum, self.squares);
        let ordinary = power_of_two(-2 * Band::REACH)..=power_of_two(2 * Band::REACH);
        // Comparisons with NaN fail.
        let is_sure = m2 >= self.squares * sink.least_share
            && (self.squares == 0.0 || ordinary.contains(&self.squares));
        // SAFETY: the caller ensures that the place exists and is its own.
        unsafe {
            sink.doubts.offset(place as i64).write((!is_sure).into());
            if is_sure {
                Moments::new(sink.rows, mean, m2).finish(&sink.moments, place);
            }
        }
    }
}

/// The first pass.
pub(super) struct Quick<T>(PhantomData<T>);

impl<T: Real> Tally for Quick<T> {
    type State = Powers;
    type Term = T;

    #[inline]
    unsafe fn load(p: &Columns, entry: u64, _: u64) -> T {
        // SAFETY: the caller ensures that the entry exists.
        unsafe { p.csr.values_from(entry).read() }
    }

    #[inline]
    fn add(powers: &mut Powers, value: T, _: &Columns) {
        let value = Number::to_f64(value);
        powers.sum += value;
        powers.squares = value.fma(value, powers.squares);
        // Squares that underflow must not pass for those of zeros.
        if size_of::<T>() == size_of::<f64>() && value != 0.0 && powers.squares == 0.0 {
            powers.squares = f64::MIN_POSITIVE;
        }
    }
}

/// The moments of some entries, and how many those are, omitted NaNs included.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Counted {
    moments: Moments,
    entries: u64,
}

impl Partial for Counted {
    type Sink = Verdicts;

    #[inline]
    fn merge(self, other: Self) -> Self {
        Self {
            moments: self.moments.merge(other.moments),
            entries: self.entries + other.entries,
        }
    }

    #[inline]
    unsafe fn finish(self, sink: &Verdicts, place: u64) {
        // SAFETY: the caller ensures that the place exists and is its own.
        unsafe { with_zeros(self.moments, sink.rows - self.entries).finish(&sink.moments, place) }
    }
}

/// The second pass.
pub(super) struct Careful;

impl Tally for Careful {
    type State = Counted;
    type Term = f64;
    const IS_SECOND_PASS: bool = true;

    #[inline]
    unsafe fn load(p: &Columns, entry: u64, _: u64) -> f64 {
        // SAFETY: the caller ensures that the entry exists.
        unsafe { p.csr.value(entry) }
    }

    #[inline]
    fn add(state: &mut Counted, value: f64, p: &Columns) {
        state.moments.add([value], 1, p.omit_nan);
        state.entries += 1;
    }
}
