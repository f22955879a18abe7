//! Scans, masks and indices. Each is timed with the allocation of its result.

use anyhow::{Result, ensure};
use ndarray::Axis;
use warpkit::{Float, Mask};

use super::SPOT_CHECKS;
use super::reductions::{Lines, check_sum, contest};
use crate::bench::data::{Pattern, repeats, spots};
use crate::bench::{Bench, Contest};
use crate::number::Number;
use crate::reference::check;

/// How many sums are checked, each of which takes a pass over its terms.
const CHECKED_SUMS: usize = 64;

pub fn cumsum<T: Float + Number>(
    bench: &Bench,
    shape: &[usize],
    axis: Option<usize>,
) -> Result<Contest> {
    let (values, lines) = (Pattern::<T>::normal(1), Lines::new(shape, axis));
    let x = values.tile(bench.device(), shape)?;
    let len = x.len();
    let scan = move || match axis {
        Some(axis) => x.cumsum(Axis(axis)),
        None => x.reshape(&[len])?.cumsum(Axis(0)),
    };
    for (index, got) in spots(&*scan()?, CHECKED_SUMS)? {
        let position = index / lines.stride % lines.len;
        let line = values.line(index - position * lines.stride, lines.stride);
        let terms = line.zip(repeats(position + 1)).map(|(x, times)| x * times);
        check_sum::<T>(index, got, terms, 2.0)?;
    }
    contest(bench, 2 * size_of::<T>() * len, scan)
}

/// A mask that was made beforehand keeps a random half.
pub fn extract<T: Number>(bench: &Bench, shape: &[usize]) -> Result<Contest> {
    let (values, coins) = (
        Pattern::<T>::normal(1),
        Pattern::<u8>::new(2, |rng| rng.u8(..2).into()),
    );
    let x = values.tile(bench.device(), shape)?;
    let mask = coins.tile(bench.device(), shape)?.cast::<Mask>()?;
    let len = x.len();
    let extract = move || x.extract(&mask);

    let kept = extract()?;
    let times = repeats(len)
        .enumerate()
        .filter(|&(index, _)| coins.at(index) != 0.0);
    let (places, times): (Vec<_>, Vec<_>) = times.unzip();
    let count = times.iter().sum::<f64>() as usize;
    ensure!(
        kept.len() == count && count > 0,
        "{} are kept of {count} that are marked",
        kept.len()
    );
    for (index, got) in spots(&kept, SPOT_CHECKS)? {
        check(index, got, values.at(places[index % places.len()]), 0.0)?;
    }
    contest(bench, size_of::<T>() * (len + count) + len, extract)
}
