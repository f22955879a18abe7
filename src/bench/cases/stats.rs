//! Statistics and z-scores.

use std::collections::HashMap;

use anyhow::{Context, Result};
use ndarray::{ArrayD, Axis};
use warpkit::{PinnedArray, Real, StatsOptions};

use super::reductions::Lines;
use super::{SPOT_CHECKS, parse_axis};
use crate::bench::data::{Pattern, poisoned, spots};
use crate::bench::{Baseline, Bench, Clock, Contest};
use crate::number::{Number, normal};
use crate::reference::{WideSum, check};

/// The data of a case, and its statistics.
struct Samples<T> {
    values: Pattern<T>,
    lines: Lines,
    options: StatsOptions,
    /// The mean and standard deviation of the lines worked out so far.
    known: HashMap<usize, (f64, f64)>,
}

impl<T: Number> Samples<T> {
    /// The `variant` names an axis or none, after `narrow` for the arithmetic of cards with slow `f64`.
    fn new(shape: &[usize], variant: &str) -> Result<Self> {
        let (options, variant) = match variant.strip_prefix("narrow") {
            Some(rest) => (StatsOptions::new().avoiding_f64(), rest),
            None => (StatsOptions::new(), variant),
        };
        let axis = parse_axis(variant.trim_start_matches('-'), shape)?;
        Ok(Self {
            // Neither centred nor scaled, so that an untouched copy fails the check.
            values: Pattern::new(1, |rng| 3.0 + 2.0 * normal(rng)),
            lines: Lines::new(shape, axis),
            options: axis.map_or(options, |axis| options.axis(Axis(axis))),
            known: HashMap::new(),
        })
    }

    fn mean_and_std(&mut self, line: usize) -> (f64, f64) {
        *self.known.entry(line).or_insert_with(|| {
            let weighted = self.lines.values(&self.values, line);
            let sum: WideSum = weighted.clone().map(|(x, times)| times * x).collect();
            let mean = sum.value() / self.lines.len as f64;
            let m2: WideSum = weighted
                .map(|(x, times)| times * (x - mean).powi(2))
                .collect();
            (mean, (m2.value() / self.lines.len as f64).sqrt())
        })
    }

    fn check_z_score(&mut self, index: usize, got: f64) -> Result<()> {
        let (mean, std) = self.mean_and_std(self.lines.number_of(index));
        if std == 0.0 {
            return check(index, got, 0.0, 0.0);
        }
        let wanted = (self.values.at(index) - mean) / std;
        check(
            index,
            got,
            wanted,
            bound::<T>(wanted.abs() + mean.abs() / std),
        )
    }
}

/// A few roundings to `T`, and room for a long sum in `f64`.
fn bound<T: Number>(magnitude: f64) -> f64 {
    (4.0 * T::ROUNDING + 1e-13) * magnitude
}

pub fn stats<T: Real + Number>(bench: &Bench, shape: &[usize], variant: &str) -> Result<Contest> {
    let mut samples = Samples::<T>::new(shape, variant)?;
    let x = samples.values.tile(bench.device(), shape)?;
    // Starts from other data, so that the check sees what the timed call writes.
    let mut stats = poisoned::<T>(bench.device(), shape)?.stats_with(samples.options)?;
    x.stats_into(&mut stats)?;
    for ((line, got_mean), (_, got_std)) in std::iter::zip(
        spots(stats.mean(), SPOT_CHECKS)?,
        spots(stats.std(), SPOT_CHECKS)?,
    ) {
        let (mean, std) = samples.mean_and_std(line);
        check(line, got_mean, mean, bound::<T>(mean.abs() + std)).context("mean")?;
        check(line, got_std, std, bound::<T>(mean.abs() + std)).context("std")?;
    }
    let copy = bench.copy_baseline(size_of::<T>() * x.len())?;
    let ours = move || Ok(x.stats_into(&mut stats)?);
    Ok(Contest::on_device(ours, copy))
}

pub fn normalize<T: Real + Number>(
    bench: &Bench,
    shape: &[usize],
    variant: &str,
) -> Result<Contest> {
    let mut samples = Samples::<T>::new(shape, variant)?;
    let options = samples.options;
    let x = samples.values.tile(bench.device(), shape)?;
    let mut out = poisoned(bench.device(), shape)?;
    x.normalize_into(&mut out, options)?;
    for (index, got) in spots(&out, SPOT_CHECKS)? {
        samples.check_z_score(index, got)?;
    }
    // A row can be held on chip; anything else has to be read twice.
    let along_rows = shape.len() > 1 && variant.ends_with(&format!("axis{}", shape.len() - 1));
    let passes = if along_rows { 2 } else { 3 };
    let copy = bench.copy_baseline(passes * size_of::<T>() * x.len())?;
    let ours = move || Ok(x.normalize_into(&mut out, options)?);
    Ok(Contest::on_device(ours, copy))
}

/// From an ordinary ndarray into another, against one upload and one download of pinned memory.
pub fn normalize_host<T: Real + Number>(
    bench: &Bench,
    shape: &[usize],
    variant: &str,
) -> Result<Contest> {
    let device = bench.device().clone();
    let mut samples = Samples::<T>::new(shape, variant)?;
    let options = samples.options;
    let mut on_device = samples.values.tile(&device, shape)?;
    let x: ArrayD<T> = on_device.download()?;
    let mut out: ArrayD<T> = poisoned(&device, shape)?.download()?;
    device.normalize_host(&x, &mut out, options)?;
    for (index, got) in spots(&device.upload(&out)?, SPOT_CHECKS)? {
        samples.check_z_score(index, got)?;
    }
    let mut pinned = PinnedArray::from_array(&device, &x)?;
    let round_trip = Baseline::new("pinned", move || {
        on_device.upload_from_pinned(&pinned)?;
        on_device.download_into_pinned(&mut pinned)?;
        Ok(on_device.stream().synchronize()?)
    });
    Ok(Contest {
        ours: Box::new(move || Ok(device.normalize_host(&x, &mut out, options)?)),
        baseline: round_trip,
        clock: Clock::Wall,
    })
}
