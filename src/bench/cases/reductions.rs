//! Sums and extremes. Each is timed with the allocation of its result.

use anyhow::Result;
use ndarray::Axis;
use warpkit::{DeviceArray, Float};

use crate::bench::data::{Pattern, repeats, spots};
use crate::bench::{Bench, Contest};
use crate::number::Number;
use crate::reference::{WideSum, check};

/// How many results are checked, each of which takes a pass over its line.
pub(super) const CHECKED_RESULTS: usize = 64;

/// The lines of a row-major array along an axis, or all its elements as one line.
#[derive(Clone, Copy)]
pub(super) struct Lines {
    pub len: usize,
    pub stride: usize,
}

impl Lines {
    pub fn new(shape: &[usize], axis: Option<usize>) -> Self {
        let (len, stride) = match axis {
            Some(axis) => (shape[axis], shape[axis + 1..].iter().product()),
            None => (shape.iter().product(), 1),
        };
        Self { len, stride }
    }

    /// The line that has the element at this flat `index`.
    pub fn number_of(self, index: usize) -> usize {
        index / (self.len * self.stride) * self.stride + index % self.stride
    }

    /// The first values of line `number`, with how often each occurs in it.
    pub fn values<T: Number>(
        self,
        of: &Pattern<T>,
        number: usize,
    ) -> impl Iterator<Item = (f64, f64)> + Clone {
        let start = number / self.stride * self.len * self.stride + number % self.stride;
        of.line(start, self.stride).zip(repeats(self.len))
    }
}

pub(super) fn check_sum<T: Number>(
    index: usize,
    got: f64,
    terms: impl Iterator<Item = f64>,
    roundings: f64,
) -> Result<()> {
    let terms: Vec<_> = terms.collect();
    let sum = terms.iter().copied().collect::<WideSum>().value();
    let magnitude: f64 = terms.iter().map(|term| term.abs()).sum();
    let bound = roundings * T::ROUNDING * sum.abs() + 1e-14 * magnitude + T::TINIEST;
    check(index, got, T::narrow(sum).widen(), bound)
}

pub(super) fn contest<U>(
    bench: &Bench,
    bytes: usize,
    reduce: impl Fn() -> warpkit::Result<DeviceArray<U>> + 'static,
) -> Result<Contest> {
    let ours = move || Ok(reduce().map(drop)?);
    Ok(Contest::on_device(ours, bench.copy_baseline(bytes)?))
}

pub fn sum<T: Float + Number>(
    bench: &Bench,
    shape: &[usize],
    axis: Option<usize>,
) -> Result<Contest> {
    let (values, lines) = (Pattern::<T>::normal(1), Lines::new(shape, axis));
    let x = values.tile(bench.device(), shape)?;
    let len = x.len();
    let reduce = move || axis.map_or_else(|| x.sum(), |axis| x.sum_axis(Axis(axis)));
    let sums = reduce()?;
    for (index, got) in spots(&sums, CHECKED_RESULTS)? {
        let terms = lines.values(&values, index).map(|(x, times)| x * times);
        check_sum::<T>(index, got, terms, 2.0)?;
    }
    contest(bench, size_of::<T>() * (len + sums.len()), reduce)
}

pub fn squared_difference<T: Float + Number>(bench: &Bench, shape: &[usize]) -> Result<Contest> {
    let (patterns, lines) = ([1, 2].map(Pattern::<T>::normal), Lines::new(shape, None));
    let [a, b] = [0, 1].map(|i| patterns[i].tile(bench.device(), shape));
    let (a, b) = (a?, b?);
    let reduce = move || {
        let difference = a.lazy() - &b;
        (&difference * &difference).sum()
    };
    let pairs = lines
        .values(&patterns[0], 0)
        .zip(lines.values(&patterns[1], 0));
    let terms = pairs.map(|((a, times), (b, _))| (a - b).powi(2) * times);
    check_sum::<T>(0, reduce()?.item()?.widen(), terms, 6.0)?;
    contest(bench, 2 * size_of::<T>() * lines.len, reduce)
}

pub fn argmax<T: Float + Number>(
    bench: &Bench,
    shape: &[usize],
    axis: Option<usize>,
) -> Result<Contest> {
    let (values, lines) = (Pattern::<T>::normal(1), Lines::new(shape, axis));
    let x = values.tile(bench.device(), shape)?;
    let len = x.len();
    let reduce = move || axis.map_or_else(|| x.argmax(), |axis| x.argmax_axis(Axis(axis)));
    let places = reduce()?;
    for (index, got) in spots(&places.cast::<f64>()?, CHECKED_RESULTS)? {
        let line = lines.values(&values, index).map(|(x, _)| x).enumerate();
        let first_largest = line.reduce(|best, next| if next.1 > best.1 { next } else { best });
        check(
            index,
            got,
            first_largest.map_or(f64::NAN, |(place, _)| place as f64),
            0.0,
        )?;
    }
    contest(
        bench,
        size_of::<T>() * len + size_of::<i64>() * places.len(),
        reduce,
    )
}
