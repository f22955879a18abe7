//! Sorting and ranking. Each is timed with the allocation of its results.

use anyhow::Result;
use ndarray::Axis;
use warpkit::{DeviceArray, Float};

use super::reductions::{Lines, contest};
use crate::bench::data::{PERIOD, Pattern, spots};
use crate::bench::{Baseline, Bench, Contest};
use crate::number::Number;
use crate::reference::check;

/// How many results are checked, each of which may take a sort of its line.
const CHECKED_RESULTS: usize = 128;

/// The value and the index of the element that has `rank` in a line, once that is sorted.
fn ranked(line: &[(f64, f64, usize)], mut rank: usize) -> (f64, usize) {
    for ties in line.chunk_by(|a, b| a.0 == b.0) {
        let count = ties.iter().map(|&(_, times, _)| times as usize).sum();
        if rank < count {
            // Each period of the line has these again.
            let (value, _, index) = ties[rank % ties.len()];
            return (value, index + rank / ties.len() * PERIOD);
        }
        rank -= count;
    }
    (f64::NAN, usize::MAX)
}

/// A case's input, with what it takes to check the results.
struct Input<T> {
    values: Pattern<T>,
    lines: Lines,
    /// -1 for descending order.
    sign: f64,
}

impl<T: Float + Number> Input<T> {
    /// One period of line `number` in order: each value, how often it recurs, and its first index.
    fn sorted(&self, number: usize) -> Vec<(f64, f64, usize)> {
        let line = self.lines.values(&self.values, number).enumerate();
        let mut line: Vec<_> = line
            .map(|(index, (x, times))| (x + 0.0, times, index))
            .collect();
        line.sort_by(|a, b| (self.sign * a.0).total_cmp(&(self.sign * b.0)));
        line
    }

    /// Checks some of `results`, which has `kept` for each line. `wanted` picks the value or index.
    fn check(
        &self,
        results: &[(usize, f64)],
        kept: usize,
        wanted: fn((f64, usize)) -> f64,
    ) -> Result<()> {
        let stride = self.lines.stride;
        let line_of = |at: usize| at / (kept * stride) * stride + at % stride;
        for results in results.chunk_by(|a, b| line_of(a.0) == line_of(b.0)) {
            let line = self.sorted(line_of(results[0].0));
            for &(at, got) in results {
                check(at, got, wanted(ranked(&line, at / stride % kept)), 0.0)?;
            }
        }
        Ok(())
    }

    fn check_values(&self, values: &DeviceArray<T>, kept: usize) -> Result<()> {
        self.check(&spots(values, CHECKED_RESULTS)?, kept, |(value, _)| value)
    }

    fn check_indices(&self, indices: &DeviceArray<i64>, kept: usize) -> Result<()> {
        let found = spots(&indices.cast::<f64>()?, CHECKED_RESULTS)?;
        self.check(&found, kept, |(_, index)| index as f64)
    }

    fn check_medians(&self, medians: &DeviceArray<T>) -> Result<()> {
        for (number, got) in spots(medians, CHECKED_RESULTS)? {
            let (line, length) = (self.sorted(number), self.lines.len);
            let wanted = (ranked(&line, (length - 1) / 2).0 + ranked(&line, length / 2).0) / 2.0;
            check(
                number,
                got,
                wanted,
                2.0 * T::ROUNDING * wanted.abs() + T::TINIEST,
            )?;
        }
        Ok(())
    }
}

/// What a case times.
#[derive(Clone, Copy)]
pub enum Call {
    Sort,
    Argsort,
    Top(usize),
    Median,
}

impl Call {
    pub fn parse(name: &str) -> Option<Self> {
        match name {
            "sort" => Some(Self::Sort),
            "argsort" => Some(Self::Argsort),
            "median" => Some(Self::Median),
            _ => name
                .strip_prefix("top")?
                .parse()
                .ok()
                .filter(|&k| k > 0)
                .map(Self::Top),
        }
    }
}

/// With no axis, `Top` takes the last, and the others take all the elements as one line.
pub fn order<T: Float + Number>(
    bench: &Bench,
    call: Call,
    shape: &[usize],
    axis: Option<usize>,
) -> Result<Contest> {
    let (axis, sign) = match call {
        Call::Top(_) => (axis.or(Some(shape.len() - 1)), -1.0),
        Call::Sort | Call::Argsort | Call::Median => (axis, 1.0),
    };
    let (values, lines) = (Pattern::<T>::normal(1), Lines::new(shape, axis));
    let flat = [lines.len];
    let x = values.tile(bench.device(), if axis.is_some() { shape } else { &flat })?;
    let (input, along) = (
        Input {
            values,
            lines,
            sign,
        },
        Axis(axis.unwrap_or(0)),
    );
    let [value, index] = [size_of::<T>(), size_of::<i64>()];
    let (len, count) = (x.len(), x.len() / lines.len);
    let mut contest = match call {
        Call::Sort => {
            input.check_values(&x.sort(along)?, lines.len)?;
            contest(bench, 2 * value * len, move || x.sort(along))
        }
        Call::Argsort => {
            input.check_indices(&x.argsort(along)?, lines.len)?;
            contest(bench, (value + index) * len, move || x.argsort(along))
        }
        Call::Top(k) => {
            let (values, indices) = x.top_k(k, along)?;
            input.check_values(&values, k)?;
            input.check_indices(&indices, k)?;
            let bytes = value * len + (value + index) * k * count;
            contest(bench, bytes, move || Ok(x.top_k(k, along)?.1))
        }
        Call::Median => {
            input.check_medians(&x.median_axis(along)?)?;
            contest(bench, value * (len + count), move || x.median_axis(along))
        }
    }?;
    // A sort of one long line takes several passes, so one copy says little about it.
    if axis.is_none() && matches!(call, Call::Sort | Call::Argsort) {
        contest.baseline = Baseline::TimeOnly;
    }
    Ok(contest)
}
