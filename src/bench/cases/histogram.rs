//! Histograms. Each is timed with the allocation of its result.

use anyhow::{Context, Result, bail};
use warpkit::{Bins, Numeric};

use super::reductions::{Lines, contest};
use crate::bench::data::Pattern;
use crate::bench::{Bench, Contest};
use crate::number::Number;
use crate::reference::check;

/// The `variant` is any of `skewed`, `constant` and a number of bins, joined by dashes.
pub fn histogram<T: Numeric + Number>(
    bench: &Bench,
    shape: &[usize],
    variant: &str,
) -> Result<Contest> {
    let (mut values, mut count) = (Pattern::<T>::normal(1), 256);
    for word in variant.split_terminator('-') {
        match (word, word.parse()) {
            // Half of these are below 0.001.
            ("skewed", _) => values = Pattern::new(1, |rng| 4.0 * rng.f64().powi(12)),
            ("constant", _) => values = Pattern::new(1, |_| 1.0),
            (_, Ok(number)) => count = number,
            _ => bail!("{word} is not skewed, constant or a number of bins"),
        }
    }
    let range = if T::ROUNDING == 0.0 {
        0.0..=256.0
    } else {
        -4.0..=4.0
    };
    let bins = Bins::equal(count, range.clone())?;
    let rounded = |edge| {
        if T::ROUNDING == 0.0 {
            edge
        } else {
            T::narrow(edge).widen()
        }
    };
    let edges: Vec<_> = bins.edges().into_iter().map(rounded).collect();
    let mut wanted = vec![0.0; count];
    for (x, times) in Lines::new(shape, None).values(&values, 0) {
        if range.contains(&x) {
            wanted[edges[..count].partition_point(|&edge| edge <= x) - 1] += times;
        }
    }

    let x = values.tile(bench.device(), shape)?;
    let bytes = size_of::<T>() * x.len() + size_of::<i64>() * count;
    let histogram = move || x.histogram(&bins);
    for (bin, got) in histogram()?.to_vec()?.into_iter().enumerate() {
        check(bin, got as f64, wanted[bin], 0.0).context("counts")?;
    }
    contest(bench, bytes, histogram)
}
