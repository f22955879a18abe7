//! Softmax. It is timed with the allocation of its result.

use anyhow::Result;
use ndarray::Axis;
use warpkit::Float;

use super::reductions::{CHECKED_RESULTS, Lines, contest};
use crate::bench::data::{Pattern, spots};
use crate::bench::{Bench, Contest};
use crate::number::Number;
use crate::reference::{WideSum, check};

/// Along the last axis, unless another is named.
pub fn softmax<T: Float + Number>(
    bench: &Bench,
    shape: &[usize],
    axis: Option<usize>,
) -> Result<Contest> {
    let axis = axis.unwrap_or(shape.len() - 1);
    let (values, lines) = (Pattern::<T>::normal(1), Lines::new(shape, Some(axis)));
    let x = values.tile(bench.device(), shape)?;
    let bytes = 2 * size_of::<T>() * x.len();
    let softmax = move || x.softmax(Axis(axis));
    for (index, got) in spots(&softmax()?, CHECKED_RESULTS)? {
        let line = lines.values(&values, lines.number_of(index));
        let sum: WideSum = line.map(|(x, times)| times * x.exp()).collect();
        let wanted = values.at(index).exp() / sum.value();
        // 16-bit values are computed in `f32`, and rounded once.
        let share = T::ROUNDING + 24.0 * T::ROUNDING.min(f32::ROUNDING);
        check(index, got, wanted, share * wanted + T::TINIEST)?;
    }
    contest(bench, bytes, softmax)
}
