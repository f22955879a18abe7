//! Scans, masks and indices. Each is timed with the allocation of its result.

use std::num::NonZeroU32;

use anyhow::{Result, ensure};
use fastrand::Rng;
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

/// Every position of the axis, in a random order.
pub fn select<T: Number>(bench: &Bench, shape: &[usize], axis: usize) -> Result<Contest> {
    let (values, lines) = (Pattern::<T>::normal(1), Lines::new(shape, Some(axis)));
    let mut order: Vec<_> = (0..lines.len as i64).collect();
    Rng::with_seed(2).shuffle(&mut order);
    let (x, indices) = (
        values.tile(bench.device(), shape)?,
        bench.device().upload_slice(&order)?,
    );
    let bytes = 2 * size_of::<T>() * x.len() + size_of_val(&order[..]);
    let select = move || x.select(Axis(axis), &indices);
    for (index, got) in spots(&*select()?, SPOT_CHECKS)? {
        let position = index / lines.stride % lines.len;
        let from = index - position * lines.stride + order[position] as usize * lines.stride;
        check(index, got, values.at(from), 0.0)?;
    }
    contest(bench, bytes, select)
}

/// Each row has one of `count` labels, at random.
pub fn sum_by_label<T: Float + Number>(
    bench: &Bench,
    shape: &[usize],
    count: NonZeroU32,
) -> Result<Contest> {
    let (values, columns) = (Pattern::<T>::normal(1), Lines::new(shape, Some(0)).stride);
    let draws = Pattern::<u32>::new(2, |rng| rng.u32(..).into());
    let x = values.tile(bench.device(), shape)?;
    let labels = draws
        .tile(bench.device(), &shape[..1])?
        .map(|draw| draw % count.get())?;
    let (rows, len) = (labels.len(), x.len());
    let sum = move || x.sum_by_label(Axis(0), &labels, count.get() as usize);
    let sums = sum()?;
    for (index, got) in spots(&sums, CHECKED_SUMS)? {
        let column = values
            .line(index % columns, columns)
            .zip(repeats(rows))
            .enumerate();
        let own =
            column.filter(|&(row, _)| (draws.at(row) as u32 % count) as usize == index / columns);
        check_sum::<T>(index, got, own.map(|(_, (x, times))| x * times), 2.0)?;
    }
    contest(
        bench,
        size_of::<T>() * (len + sums.len()) + size_of::<u32>() * rows,
        sum,
    )
}
