//! Principal components: a fit and a transform, with the host's share of the work.

use anyhow::{Context, Result, ensure};
use ndarray::{Array2, ArrayRef2, Axis};
use warpkit::{DType, DeviceRef, Pca, Real, StatsOptions};

use crate::bench::clusters::clustered;
use crate::bench::{Baseline, Bench, Clock, Contest};
use crate::number::Number;
use crate::reference::{WideSum, check};

pub fn pca<T: Real + Number>(bench: &Bench, shape: &[usize], count: usize) -> Result<Contest> {
    let sides = shape.try_into().context("the shape is rows x columns")?;
    let x = clustered::<T>(bench.device(), sides, 1)?;
    check_fit(&x, &x.pca(count)?)?;
    Ok(Contest {
        ours: Box::new(move || {
            x.pca(count)?.transform(&x)?;
            Ok(x.stream().synchronize()?)
        }),
        baseline: Baseline::TimeOnly,
        clock: Clock::Wall,
    })
}

fn widened<T: Number>(array: &DeviceRef<T>) -> Result<Vec<f64>> {
    Ok(array.to_vec()?.into_iter().map(T::widen).collect())
}

/// Both ends of `0..length`, and two places between.
fn places(length: usize) -> [usize; 4] {
    [0, length / 50, length / 2, length - 1]
}

/// The covariance of `column` with each column of `scores`, in `f64`.
fn covariances<T: Number>(column: &[f64], scores: &ArrayRef2<T>) -> Vec<f64> {
    let count = column.len() as f64;
    let mean = column.iter().copied().collect::<WideSum>().value() / count;
    let mut sums = vec![WideSum::default(); scores.ncols()];
    for (value, row) in column.iter().zip(scores.rows()) {
        for (sum, score) in sums.iter_mut().zip(row) {
            sum.add((value - mean) * score.widen());
        }
    }
    sums.iter().map(|sum| sum.value() / (count - 1.0)).collect()
}

/// Holds some rows' scores to their definition, and some columns to the eigenvalue equation.
fn check_fit<T: Real + Number>(x: &DeviceRef<T>, pca: &Pca<T>) -> Result<()> {
    let tolerance = if T::DTYPE == DType::F32 { 1e-5 } else { 1e-12 };
    let (variances, mean) = (widened(pca.variances())?, widened(pca.mean())?);
    let components: Array2<f64> = pca.components().cast::<f64>()?.download()?;
    let scores: Array2<T> = pca.transform(x)?.download()?;
    let bound = tolerance * variances[0];

    for ((a, b), &got) in components.dot(&components.t()).indexed_iter() {
        check(a, got, f64::from(a == b), tolerance).context("orthonormal components")?;
    }
    for row in places(scores.nrows()) {
        let values = widened(&x.index_axis(Axis(0), row)?)?;
        let centred: ndarray::Array1<f64> = values.iter().zip(&mean).map(|(x, m)| x - m).collect();
        let (wanted, length) = (components.dot(&centred), centred.dot(&centred).sqrt());
        for (got, &wanted) in scores.row(row).iter().zip(&wanted) {
            check(row, got.widen(), wanted, tolerance * length).context("scores")?;
        }
    }
    for column in places(mean.len()) {
        let found = covariances(&widened(&x.index_axis(Axis(1), column)?)?, &scores);
        for (index, &got) in found.iter().enumerate() {
            let wanted = variances[index] * components[[index, column]];
            check(column, got, wanted, bound).context("covariances with the scores")?;
        }
    }

    // A column with more variance left than the last component has would show that one was missed.
    let totals = x.stats_with(StatsOptions::new().axis(Axis(0)).ddof(1))?;
    let explained = ndarray::aview1(&variances).dot(&components.pow2());
    for (column, total) in widened(totals.variance())?.into_iter().enumerate() {
        let left = total - explained[column];
        ensure!(
            left <= variances[variances.len() - 1] + bound,
            "column {column} has a variance of {left:e} left"
        );
    }
    Ok(())
}
