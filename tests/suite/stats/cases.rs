//! Inputs whose statistics are known, and have gone wrong in other libraries.

use anyhow::{Context, Result};
use ndarray::{Array2, Axis, array};
use warpkit::{DeviceRef, ErrorKind, NanPolicy, Real, StatsOptions};
use warpkit_workspace::number::{Number, normal, two_to};

use super::model::both_ways;
use crate::support::*;

const NAN: f64 = f64::NAN;
const INFINITY: f64 = f64::INFINITY;

/// Compares with values that are known to six decimals.
fn near<T: Number>(got: &DeviceRef<T>, wanted: &[f64]) -> Result<()> {
    compare(&[wanted.len()], &values(got)?, &|index| {
        (wanted[index], 1e-6)
    })
}

fn mean_variance_std<T: Real + Number>(
    x: &DeviceRef<T>,
    options: StatsOptions,
    wanted: [f64; 3],
) -> Result<()> {
    let stats = x.stats_with(options)?;
    near(stats.mean(), &wanted[..1]).context("mean")?;
    near(stats.variance(), &wanted[1..2]).context("variance")?;
    near(stats.std(), &wanted[2..]).context("std")
}

#[test]
fn a_large_mean_does_not_cancel_the_spread() -> Result<()> {
    let x = device().upload(&array![40000f32, 40001.0, 40002.0, 40003.0])?;
    let sample = StatsOptions::new().ddof(1);
    near(x.stats()?.std(), &[1.118034])?;
    near(x.stats_with(sample)?.std(), &[1.290994])?;
    near(
        &x.normalize_with(sample)?,
        &[-1.161895, -0.387298, 0.387298, 1.161895],
    )
}

fn check_constant<T: Real + Number>(value: T, len: usize) -> Result<()> {
    let x = device().full(&[2, len], value)?;
    let all = StatsOptions::new();
    let cases = both_ways::<T>(all).flat_map(|all| {
        [
            (x.view(), all),
            (x.view(), all.axis(Axis(1))),
            (x.t(), all.axis(Axis(0))),
            (x.view(), all.axis(Axis(0))),
        ]
    });
    for (x, options) in cases {
        let stats = x.stats_with(options)?;
        let shape = stats.mean().shape();
        compare(shape, &values(stats.mean())?, &|_| (value.widen(), 0.0))
            .and(compare(shape, &values(stats.std())?, &|_| (0.0, 0.0)))
            .and(compare(
                x.shape(),
                &values(&x.normalize_with(options)?)?,
                &|_| (0.0, 0.0),
            ))
            .with_context(|| format!("{options:?} of {} {:?}", T::DTYPE, x.shape()))?;
    }
    Ok(())
}

#[test]
fn constant_input_has_no_spread_and_gives_zeros() -> Result<()> {
    let three = device().full(&[3], -0.087f64)?;
    assert_eq!(three.stats()?.std().item()?, 0.0);
    assert_eq!(three.normalize()?.to_vec()?, [0.0; 3]);
    for_each(
        [1, 2, 3, 7, 10, 33, 100, 1_001, scaled(5_003, 1_000_003)],
        |len, _| {
            check_constant(0.1f32, len)?;
            check_constant(0.1f64, len)?;
            check_constant(f64::MAX, len)
        },
    )
}

#[test]
fn the_mean_stays_wider_than_the_data() -> Result<()> {
    let x = device().upload(&array![1.0, 1.0, 1f32.next_up()])?;
    let wanted = [-0.577350, -0.577350, 1.154701];
    both_ways::<f32>(StatsOptions::new().ddof(1)).try_for_each(|sample| {
        near(&x.normalize_with(sample)?, &wanted)?;
        near(&x.normalize_with(sample.axis(Axis(0)))?, &wanted)?;
        near(&x.stats_with(sample)?.normalize(&x)?, &wanted)
    })
}

#[test]
fn moments_in_f32_arithmetic_are_within_their_documented_bound() -> Result<()> {
    let lengths = [3, 50, 1_000, 20_000, scaled(70_000, 5_000_000)];
    let cases = lengths
        .into_iter()
        .flat_map(|len| [0.0, 3.0, 1e5].map(|mean| (len, mean)));
    for_each(cases, |(len, mean), rng| {
        let host: Vec<_> = (0..len)
            .map(|_| (mean + normal(rng).powi(3)) as f32)
            .collect();
        let x = device().upload_slice(&host)?;
        let moments = |options| -> Result<_> {
            Ok(x.stats_with(options)?
                .moments::<ndarray::Ix0>()?
                .into_scalar())
        };
        let all = StatsOptions::new();
        let (wide, narrow) = (moments(all)?, moments(all.avoiding_f64())?);
        let wanted = [
            (wide.mean(), two_to(-28) * wide.std(0)),
            (wide.m2(), two_to(-27) * wide.m2()),
        ];
        compare(&[2], &[narrow.mean(), narrow.m2()], &|i| wanted[i])
    })
}

#[test]
fn a_fit_takes_values_far_beyond_its_sample() -> Result<()> {
    let x = device().upload(&array![1e30f32, f32::INFINITY, f32::NEG_INFINITY, f32::NAN])?;
    // The second sample does not vary, so it only centres.
    let samples = [([0.0f32, 4.0], 0.5), ([1e-30; 2], 1.0)];
    for_each(samples, |(sample, factor), _| {
        both_ways::<f32>(StatsOptions::new()).try_for_each(|options| {
            let fit = device().upload_slice(&sample)?.stats_with(options)?;
            let wanted = [f64::from(1e30f32) * factor, INFINITY, -INFINITY, NAN];
            compare(&[4], &values(&fit.normalize(&x)?)?, &|i| (wanted[i], 0.0))
        })
    })
}

#[test]
fn clipping_is_on_both_sides() -> Result<()> {
    for sign in [-1.0, 1.0] {
        let mut host = [0f32; 200];
        host[0] = sign;
        let x = device().upload_slice(&host)?;
        let sample = StatsOptions::new().ddof(1);
        assert!((x.normalize_with(sample)?.to_vec()?[0] - sign * 14.0714).abs() < 1e-3);
        let clipped = x.normalize_with(sample.clip(10.0))?.to_vec()?;
        assert_eq!(clipped[0], sign * 10.0);
        assert!((clipped[1] + sign * 0.0707107).abs() < 1e-6);
    }
    Ok(())
}

#[test]
fn the_same_call_gives_the_same_bits() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(0);
    let shape = scaled((100, 200), (2_500, 4_000));
    let host = Array2::from_shape_fn(shape, |_| normal(&mut rng) * two_to(rng.i32(-20..20)));
    let x = device().upload(&host)?;
    let all = StatsOptions::new();
    for options in [all, all.axis(Axis(0)), all.axis(Axis(1))] {
        let bits = || -> Result<Vec<u64>> {
            let stats = x.stats_with(options)?;
            let both = [stats.mean().to_vec()?, stats.variance().to_vec()?];
            Ok(both.concat().into_iter().map(f64::to_bits).collect())
        };
        let first = bits()?;
        for run in 1..scaled(10, 100) {
            assert!(bits()? == first, "run {run} of {options:?} differs");
        }
    }
    Ok(())
}

#[test]
fn more_rows_than_a_grid_side_holds() -> Result<()> {
    let rows = 65_536;
    let host = Array2::from_shape_fn((rows, 2), |(row, column)| (row + 2 * column) as f32);
    let stats = device()
        .upload(&host)?
        .stats_with(StatsOptions::new().axis(Axis(1)))?;
    compare_exactly(&[rows], &values(stats.mean())?, &|row| (row + 1) as f64)?;
    compare_exactly(&[rows], &values(stats.std())?, &|_| 1.0)
}

#[test]
fn empty_input_has_nan_statistics() -> Result<()> {
    let x = device().zeros::<f32>(&[0, 3])?;
    let all = StatsOptions::new();
    mean_variance_std(&x, all, [NAN; 3])?;
    near(x.stats_with(all.axis(Axis(0)))?.mean(), &[NAN; 3])?;
    assert_eq!(x.stats_with(all.axis(Axis(1)))?.mean().shape(), [0]);
    for options in [all, all.axis(Axis(0)), all.axis(Axis(1))] {
        assert_eq!(x.normalize_with(options)?.shape(), [0, 3]);
    }
    Ok(())
}

#[test]
fn too_few_values_for_ddof_leave_only_the_mean() -> Result<()> {
    let x = device().upload(&array![1.0f64, 3.0])?;
    for ddof in [2, 3, u32::MAX] {
        let options = StatsOptions::new().ddof(ddof);
        mean_variance_std(&x, options, [2.0, NAN, NAN])?;
        near(&x.normalize_with(options.clip(1.0))?, &[NAN; 2])?;
    }
    Ok(())
}

#[test]
fn a_single_value_of_no_dimensions() -> Result<()> {
    let x = device().full(&[], 7.0f32)?;
    mean_variance_std(&x, StatsOptions::new(), [7.0, 0.0, 0.0])?;
    near(&x.normalize()?, &[0.0])
}

#[test]
fn an_infinity_is_the_mean_and_leaves_no_spread() -> Result<()> {
    for (first, last, mean) in [
        (INFINITY, 1.0, INFINITY),
        (1.0, -INFINITY, -INFINITY),
        (INFINITY, -INFINITY, NAN),
    ] {
        let x = device().upload(&array![first, 2.0, last])?;
        for nan in [NanPolicy::Propagate, NanPolicy::Omit] {
            mean_variance_std(&x, StatsOptions::new().nan(nan), [mean, NAN, NAN])?;
        }
        near(&x.normalize()?, &[NAN; 3])?;
    }
    Ok(())
}

#[test]
fn nan_is_propagated_or_omitted() -> Result<()> {
    let x = device().upload(&array![1.0, NAN, 3.0])?;
    let omit = StatsOptions::new().nan(NanPolicy::Omit);
    mean_variance_std(&x, StatsOptions::new(), [NAN; 3])?;
    mean_variance_std(&x, omit, [2.0, 1.0, 1.0])?;
    near(&x.normalize_with(omit.clip(5.0))?, &[-1.0, NAN, 1.0])?;
    mean_variance_std(&device().full(&[4], NAN)?, omit, [NAN; 3])
}

#[test]
fn bad_options_and_outputs_are_refused() -> Result<()> {
    let x = device().zeros::<f32>(&[2, 3])?;
    let all = StatsOptions::new();
    let error = x
        .stats_with(all.axis(Axis(2)))
        .err()
        .context("there is no axis 2")?;
    assert!(error.to_string().contains("axis 2"), "{error}");
    for clip in [0.0, -1.0, NAN] {
        assert_refused(
            x.normalize_with(all.clip(clip)),
            ErrorKind::InvalidArgument,
            &["clip"],
        );
    }
    let result = x.normalize_into(&mut device().zeros(&[3, 2])?, all);
    assert_refused(result, ErrorKind::Shape, &["normalize", "[3, 2]"]);
    Ok(())
}
