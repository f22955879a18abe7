//! Statistics that are kept: applied to other data, refilled, merged, and moved through the host.

use anyhow::{Context, Result};
use fastrand::Rng;
use ndarray::{ArrayD, Axis, Ix0, Ix1, IxDyn, array};
use warpkit::{ErrorKind, Moments, NanPolicy, Real, Stats, StatsOptions};
use warpkit_workspace::number::{Number, normal};

use super::model::{Model, Request};
use crate::support::*;

fn check_merge<T: Real + Number>(rng: &mut Rng) -> Result<()> {
    let rank = rng.usize(1..=3);
    let shape = random_shape(rng, rank, scaled(2_000, 100_000));
    let axis = rng.usize(..rank);
    let request = Request {
        ddof: 1,
        nan: NanPolicy::Omit,
        ..Request::along(rng.bool().then_some(axis))
    };
    let scale = pick(
        rng,
        if size_of::<T>() == 8 {
            &[1.0, 1e200, 1e-200]
        } else {
            &[1.0, 1e30, 1e-30]
        },
    );
    let host = ArrayD::from_shape_simple_fn(&shape[..], || {
        T::narrow(if rng.u8(..10) == 0 {
            f64::NAN
        } else {
            scale * (100.0 + normal(rng))
        })
    });
    let model = Model::new(&shape, host.iter().map(|x| x.widen()).collect(), request);
    let x = device().upload(&host)?;
    // Either part may be empty.
    let cut = rng.usize(..=shape[axis]);
    let what = format!(
        "{request:?} of {} {shape:?} near {scale:e}, cut at {cut} of axis {axis}",
        T::DTYPE
    );
    let (front, back) = x.split_at(Axis(axis), cut)?;
    let (front, back) = (
        front.stats_with(request.options())?,
        back.stats_with(request.options())?,
    );

    let merged = front.merge(&back)?;
    model
        .check_stats(&merged)
        .with_context(|| format!("merged: {what}"))?;
    model
        .check_z_scores::<T>(&shape, &values(&merged.normalize(&x)?)?)
        .context(what.clone())?;

    let mut moments = front.moments::<IxDyn>()?;
    for (mine, other) in moments.iter_mut().zip(back.moments::<IxDyn>()?) {
        *mine = mine.merge(Moments::from_bytes(&other.to_bytes())?);
    }
    let through_host = Stats::<T>::from_moments(device(), &moments, request.options())?;
    model
        .check_stats(&through_host)
        .with_context(|| format!("merged on the host: {what}"))
}

#[test]
fn merged_parts_give_the_statistics_of_the_whole() -> Result<()> {
    repeat(30, &[check_merge::<f32>, check_merge::<f64>])
}

#[test]
fn moments_are_count_mean_and_m2() -> Result<()> {
    let x = device().upload(&array![1.0f32, 2.0, f32::NAN, 6.0])?;
    let stats = x.stats_with(StatsOptions::new().nan(NanPolicy::Omit))?;
    let moments = stats.moments::<Ix0>()?.into_scalar();
    assert_eq!(moments.count(), 3);
    let got = [moments.mean(), moments.m2(), moments.variance(1)];
    compare(&[3], &got, &|index| ([3.0, 14.0, 7.0][index], 1e-14))?;
    assert!(Moments::new(3, 0.0, -1.0).is_err());
    assert!(Moments::from_bytes(&[0; 3]).is_err());
    Ok(())
}

#[test]
fn a_fit_applies_to_other_data() -> Result<()> {
    let training = device().upload(&array![[1.0f32, 10.0, 5.0], [3.0, 30.0, 5.0]])?;
    let stats = training.stats_with(StatsOptions::new().axis(Axis(0)).clip(4.0))?;
    let mut other = device().upload(&array![
        [2.0f32, 0.0, 5.0],
        [5.0, 25.0, 7.0],
        [-9.0, 99.0, 4.0]
    ])?;
    // The constant column is centred, and not scaled.
    let wanted = [0.0, -2.0, 0.0, 3.0, 0.5, 2.0, -4.0, 4.0, -1.0];
    assert_eq!(stats.normalize(&other)?.to_vec()?, wanted);
    stats.normalize_in_place(&mut other)?;
    assert_eq!(other.to_vec()?, wanted);
    Ok(())
}

#[test]
fn stats_into_replaces_the_values_and_keeps_the_options() -> Result<()> {
    let options = StatsOptions::new().axis(Axis(1)).ddof(1);
    let mut stats = device().full(&[2, 5], f64::NAN)?.stats_with(options)?;
    device()
        .upload(&array![[1.0, 3.0], [10.0, 14.0]])?
        .stats_into(&mut stats)?;
    assert_eq!(stats.mean().download::<Ix1>()?, array![2.0, 12.0]);
    assert_eq!(stats.variance().download::<Ix1>()?, array![2.0, 8.0]);
    Ok(())
}

#[test]
fn statistics_of_another_shape_are_refused() -> Result<()> {
    let options = StatsOptions::new().axis(Axis(0));
    let (three, four) = (
        device().zeros::<f32>(&[2, 3])?,
        device().zeros::<f32>(&[2, 4])?,
    );
    let mut stats = three.stats_with(options)?;
    assert_refused(stats.normalize(&four), ErrorKind::Shape, &["normalize"]);
    assert_refused(
        stats.merge(&four.stats_with(options)?),
        ErrorKind::Shape,
        &["merge"],
    );
    assert_refused(four.stats_into(&mut stats), ErrorKind::Shape, &["stats"]);
    Ok(())
}
