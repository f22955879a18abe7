//! Every operation on every kind of matrix.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use ndarray::Axis;
use warpkit::{CsrMatrix, Device, NanPolicy, Real};
use warpkit_workspace::number::{Number, normal, two_to};
use warpkit_workspace::reference::WideSum;

use super::{KINDS, Kind, Sample};
use crate::stats::{Model, Request};
use crate::support::*;

type Check = fn(&Device, Kind, &mut Rng) -> Result<()>;

/// Runs the checks of both types on each kind, and on more small matrices.
fn for_each_kind(checks: [Check; 2]) -> Result<()> {
    let kinds = KINDS.into_iter().chain([Kind::Small; 4]);
    let cases = kinds.flat_map(|kind| checks.map(|check| (kind, check)));
    for_each(cases, |(kind, check), rng| {
        check(device(), kind, rng).with_context(|| format!("{kind:?}"))
    })
}

/// Whole numbers other than zero, whose sums and products are exact.
fn whole(rng: &mut Rng, _: usize) -> f64 {
    f64::from(rng.i8(1..100)) * pick(rng, &[1.0, -1.0])
}

/// The sum of the terms at each of `count` places, and that of their magnitudes.
fn sums(count: usize, terms: impl Iterator<Item = (usize, f64)>) -> Vec<(f64, f64)> {
    let mut sums = vec![(WideSum::default(), 0.0); count];
    for (place, term) in terms {
        sums[place].0.add(term);
        sums[place].1 += term.abs();
    }
    sums.into_iter()
        .map(|(sum, size)| (sum.value(), size))
        .collect()
}

fn check_sums<T: Real + Number>(device: &Device, kind: Kind, rng: &mut Rng) -> Result<()> {
    let sample = Sample::random::<T>(rng, kind, |rng, _| match rng.u16(..4_000) {
        0 => pick(rng, &[f64::NAN, f64::INFINITY, 0.0]),
        _ => normal(rng) * two_to(rng.i32(-20..20)),
    });
    let matrix = sample.upload::<T>(device)?;
    for axis in 0..2 {
        let (side, length) = (sample.shape[1 - axis], sample.shape[axis] as f64);
        let terms = sample
            .entries
            .iter()
            .map(|&(place, value)| (place[1 - axis], value));
        let wanted = sums(side, terms.clone());
        let results = [
            (matrix.sum_axis(Axis(axis))?, 1.0),
            (matrix.mean_axis(Axis(axis))?, length),
        ];
        for (got, divisor) in results {
            compare(&[side], &values(&got)?, &|index| {
                let (sum, size) = wanted[index];
                (
                    sum / divisor,
                    (2.0 * T::ROUNDING * sum.abs() + two_to(-50) * size) / divisor,
                )
            })
            .with_context(|| format!("{sample} along {axis}, over {divisor}"))?;
        }
        let counts = sums(side, terms.map(|(place, _)| (place, 1.0)));
        let counts: Vec<_> = counts.iter().map(|&(count, _)| count as i64).collect();
        ensure!(
            matrix.count_axis(Axis(axis))?.to_vec()? == counts,
            "counts of {sample}"
        );
    }
    Ok(())
}

#[test]
fn sums_means_and_counts() -> Result<()> {
    for_each_kind([check_sums::<f32>, check_sums::<f64>])
}

fn check_stats<T: Real + Number>(device: &Device, kind: Kind, rng: &mut Rng) -> Result<()> {
    let extreme = if size_of::<T>() == 4 { 1e30 } else { 1e200 };
    let mut sample = Sample::random::<T>(rng, kind, |rng, column| match column % 16 {
        0 => 1e5 + normal(rng),
        1 => 0.1,
        3 => normal(rng) * extreme,
        4 => normal(rng) / extreme,
        5 if rng.u8(..8) == 0 => pick(rng, &[f64::NAN, f64::NAN, f64::INFINITY]),
        _ => normal(rng),
    });
    // The reference is dense.
    sample.shape[0] = sample.shape[0].min(2_000_000 / sample.shape[1].max(1));
    sample
        .entries
        .retain(|(place, _)| place[0] < sample.shape[0]);
    let (matrix, dense) = (sample.upload::<T>(device)?, sample.dense());
    for axis in [Some(0), Some(1), None] {
        let request = Request {
            ddof: rng.u32(..2),
            nan: pick(rng, &[NanPolicy::Propagate, NanPolicy::Omit]),
            ..Request::along(axis)
        };
        Model::new(&sample.shape, dense.clone(), request)
            .check_stats(&matrix.stats_with(request.options())?)
            .with_context(|| format!("{sample}, {request:?}"))?;
    }
    Ok(())
}

#[test]
fn statistics_are_those_of_the_dense_matrix() -> Result<()> {
    for_each_kind([check_stats::<f32>, check_stats::<f64>])
}

fn check_making<T: Real + Number>(device: &Device, kind: Kind, rng: &mut Rng) -> Result<()> {
    let mut given = Sample::random::<T>(rng, kind, whole);
    let (shape, matrix) = (given.shape, given.upload::<T>(device)?);
    given.check(&matrix).context("sorted parts")?;
    let dense = matrix.to_dense()?;
    let wanted = given.dense();
    compare_exactly(&shape, &values(&dense)?, &|index| wanted[index]).context("to dense")?;
    let flipped = given
        .entries
        .iter()
        .map(|&([row, column], value)| ([column, row], value));
    let transposed = Sample::summing([shape[1], shape[0]], flipped);
    transposed
        .check(&matrix.transpose()?)
        .context("transpose")?;
    transposed
        .check(&CsrMatrix::from_dense(&dense.t())?)
        .context("from dense")?;

    // One entry is repeated very often, and some others once.
    if let Some(&common) = rng.choice(&given.entries).filter(|_| rng.u8(..4) > 0) {
        given.entries.extend([common; 300]);
        given.entries.extend_from_within(..given.entries.len() / 8);
    }
    rng.shuffle(&mut given.entries);
    let summed = Sample::summing(shape, given.entries.iter().copied());
    let length = [given.entries.len()];
    let [rows, columns] = [0, 1].map(|axis| {
        let layout = Layout::random(rng, &length);
        Placed::<i32>::input(device, layout, &mut |entry| {
            given.entries[entry].0[axis] as f64
        })
    });
    let terms = Placed::<T>::input(device, Layout::random(rng, &length), &mut |entry| {
        given.entries[entry].1
    })?;
    let matrix =
        CsrMatrix::from_triplets(shape, &rows?.view()?, &columns?.view()?, &*terms.view()?)?;
    summed.check(&matrix).context("triplets")?;
    given.entries.sort_by_key(|(place, _)| place[0]);
    summed
        .check(&given.upload::<T>(device)?)
        .context("unsorted parts")
}

#[test]
fn each_way_of_making_one_gives_the_same_parts() -> Result<()> {
    for_each_kind([check_making::<f32>, check_making::<f64>])
}

fn check_scaling<T: Real + Number>(device: &Device, kind: Kind, rng: &mut Rng) -> Result<()> {
    let mut sample = Sample::random::<T>(rng, kind, whole);
    let mut matrix = sample.upload::<T>(device)?;
    for axis in 0..2 {
        let layout = Layout::random_input(rng, &[sample.shape[axis]]);
        let factors = Placed::<T>::input(device, layout, &mut |index| whole(rng, index))?;
        [CsrMatrix::scale_rows, CsrMatrix::scale_columns][axis](&mut matrix, &*factors.view()?)?;
        let factors = factors.initial();
        for (place, value) in &mut sample.entries {
            *value *= factors[place[axis]];
        }
        sample
            .check(&matrix)
            .with_context(|| format!("{sample} along {axis}"))?;
    }
    Ok(())
}

#[test]
fn scaling() -> Result<()> {
    for_each_kind([check_scaling::<f32>, check_scaling::<f64>])
}

fn check_selecting<T: Real + Number>(device: &Device, kind: Kind, rng: &mut Rng) -> Result<()> {
    let sample = Sample::random::<T>(rng, kind, whole);
    let matrix = sample.upload::<T>(device)?;
    for axis in 0..2 {
        let side = sample.shape[axis];
        let count = rng.usize(..=side.min(1_000_000 / sample.shape[1 - axis].max(1)).min(900));
        let mut picked: Vec<_> = (0..count).map(|_| rng.usize(..side)).collect();
        // With repeats, ascending, or different but in any order.
        let order = rng.u8(..3);
        if order > 0 {
            picked.sort_unstable();
            picked.dedup();
        }
        if order > 1 {
            rng.shuffle(&mut picked);
        }
        let (mut shape, mut targets) = (sample.shape, vec![Vec::new(); side]);
        shape[axis] = picked.len();
        for (target, &source) in picked.iter().enumerate() {
            targets[source].push(target);
        }
        let moved = sample.entries.iter().flat_map(|&(mut place, value)| {
            targets[place[axis]].iter().map(move |&target| {
                place[axis] = target;
                (place, value)
            })
        });
        let wanted = Sample::summing(shape, moved);

        let indices =
            Placed::<i32>::input(device, Layout::random(rng, &[picked.len()]), &mut |index| {
                picked[index] as f64 - pick(rng, &[0.0, side as f64])
            })?;
        let what = || format!("{} of {sample} along {axis}, order {order}", picked.len());
        wanted
            .check(&matrix.select(Axis(axis), &*indices.view()?)?)
            .with_context(what)?;
        let (got, dense) = (
            matrix.select_dense(Axis(axis), &*indices.view()?)?,
            wanted.dense(),
        );
        ensure!(got.shape() == shape, "the shape is {:?}", got.shape());
        compare_exactly(&shape, &values(&got)?, &|index| dense[index]).with_context(what)?;
    }
    Ok(())
}

#[test]
fn selecting() -> Result<()> {
    for_each_kind([check_selecting::<f32>, check_selecting::<f64>])
}

fn check_products<T: Real + Number>(device: &Device, kind: Kind, rng: &mut Rng) -> Result<()> {
    let sample = Sample::random::<T>(rng, kind, |rng, _| normal(rng));
    let matrix = sample.upload::<T>(device)?;
    let widest = if matches!(kind, Kind::Even) { 70 } else { 18 };
    let (few, many) = (Some(rng.usize(..6)), Some(widest - rng.usize(..2)));
    // The dense operand meets this axis of the matrix.
    for (axis, width) in [
        (1, None),
        (1, few),
        (1, many),
        (0, None),
        (0, few),
        (0, Some(17)),
    ] {
        let oriented = |side: usize| match (axis, width) {
            (_, None) => vec![side],
            (0, Some(width)) => vec![width, side],
            (_, Some(width)) => vec![side, width],
        };
        let index = |side: usize, position: usize, line: usize| match axis {
            0 => line * side + position,
            _ => position * width.unwrap_or(1) + line,
        };
        let [inner, outer] = [sample.shape[axis], sample.shape[1 - axis]];
        let layout = Layout::random_input(rng, &oriented(inner));
        let dense = Placed::<T>::input(device, layout, &mut |_| rng.f64() - 0.5)?;
        let got = [CsrMatrix::rmatmul, CsrMatrix::matmul][axis](&matrix, &*dense.view()?)?;
        ensure!(
            got.shape() == oriented(outer),
            "the shape is {:?}",
            got.shape()
        );

        let (factors, index) = (&dense.initial(), &index);
        let terms = sample.entries.iter().flat_map(|&(place, value)| {
            (0..width.unwrap_or(1)).map(move |line| {
                (
                    index(outer, place[1 - axis], line),
                    value * factors[index(inner, place[axis], line)],
                )
            })
        });
        let wanted = sums(got.len(), terms);
        compare(got.shape(), &values(&got)?, &|index| {
            (wanted[index].0, 16.0 * T::ROUNDING * wanted[index].1)
        })
        .with_context(|| format!("{sample} with {dense} along {axis}"))?;
    }
    Ok(())
}

#[test]
fn products_from_either_side() -> Result<()> {
    for_each_kind([check_products::<f32>, check_products::<f64>])
}

/// A T4 has a quarter of the shared memory, so its bands are narrower.
#[test]
fn a_card_with_little_shared_memory() -> Result<()> {
    let turing = device().posing_as(7, 5)?;
    let cases: [(Kind, Check); 3] = [
        (Kind::Wide, check_sums::<f32>),
        (Kind::Skewed, check_stats::<f64>),
        (Kind::Even, check_products::<f32>),
    ];
    for_each(cases, |(kind, check), rng| check(&turing, kind, rng))
}

#[test]
fn the_same_call_gives_the_same_bits() -> Result<()> {
    for_each([Kind::Even, Kind::Skewed], |kind, rng| {
        let sample =
            Sample::random::<f64>(rng, kind, |rng, _| normal(rng) * two_to(rng.i32(-9..9)));
        let matrix = sample.upload::<f64>(device())?;
        let [left, right] = sample
            .shape
            .map(|side| device().random_normal::<f64>(&[side], 1));
        let (left, right) = (left?, right?);
        let results = || -> Result<Vec<Vec<f64>>> {
            let mut all = vec![
                matrix.rmatmul(&left)?.to_vec()?,
                matrix.matmul(&right)?.to_vec()?,
            ];
            for axis in 0..2 {
                all.push(matrix.sum_axis(Axis(axis))?.to_vec()?);
                all.push(
                    matrix
                        .stats_with(Request::along(Some(axis)).options())?
                        .std()
                        .to_vec()?,
                );
            }
            Ok(all)
        };
        let first = results()?;
        for _ in 0..scaled(1, 10) {
            ensure!(results()? == first, "{sample} gave other bits");
        }
        Ok(())
    })
}
