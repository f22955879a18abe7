//! Sums and counts by label against loops on the host.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use ndarray::Axis;
use warpkit::{DType, Device, ErrorKind};
use warpkit_workspace::number::{normal, two_to};
use warpkit_workspace::reference::WideSum;

use crate::support::*;

fn check(
    device: &Device,
    rng: &mut Rng,
    dtype: DType,
    layout: Layout,
    [axis, count]: [usize; 2],
) -> Result<()> {
    let mut shape = layout.shape.clone();
    let (rows, inner) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
    let x = Stored::new(device, dtype, layout, &mut || match is_float(dtype) {
        true if rng.usize(..4 * rows) == 0 => Value::Float(pick(rng, &[f64::NAN, f64::INFINITY])),
        true => Value::Float(normal(rng)),
        false => Value::wrapping(rng.i64(..).into(), dtype),
    })?;
    // Some labels may be far commoner than others.
    let (skew, layout) = (pick(rng, &[1, 1, 30]), Layout::random_input(rng, &[rows]));
    let labels = Stored::new(device, DType::I32, layout, &mut || {
        Value::Int((rng.f64().powi(skew) * count as f64) as i64)
    })?;

    shape[axis] = count;
    let mut wanted = vec![(0_i64, WideSum::default(), 0.0); shape.iter().product()];
    for (index, value) in x.values.iter().enumerate() {
        let label = labels.values[index / inner % rows].int() as usize;
        let (whole, sum, magnitude) =
            &mut wanted[(index / inner / rows * count + label) * inner + index % inner];
        *whole = whole.wrapping_add(value.int());
        sum.add(value.float());
        *magnitude += value.float().abs();
    }
    let got: Array = with_type!(Numeric, dtype, T => {
        x.lazy()?.typed::<T>().sum_by_label(Axis(axis), &labels.view::<i32>()?, count)?.into()
    });
    ensure!(got.shape() == shape, "the shape is {:?}", got.shape());
    let got = got.values()?;
    match FloatFormat::of(dtype) {
        None => compare_values(&shape, &got, &|i| Value::Int(wanted[i].0)),
        Some(format) => {
            let got: Vec<_> = got.iter().map(|value| value.float()).collect();
            compare(&shape, &got, &|i| {
                let sum = (format.round)(wanted[i].1.value());
                let ulp = format.epsilon() * sum.abs().max(format.min_positive);
                (sum, ulp + two_to(-46) * wanted[i].2)
            })
        }
    }
    .with_context(|| format!("{x} along {axis} by {labels} into {count}"))
}

#[test]
fn every_type_is_summed_from_random_views() -> Result<()> {
    for_each(DTYPES[1..].repeat(scaled(4, 2)), |dtype, rng| {
        let rank = rng.usize(1..=3);
        let shape = random_shape(rng, rank, 2_000);
        let (layout, axis) = (Layout::random_input(rng, &shape), rng.usize(..rank));
        let count = pick(rng, &[1, 2, 7, 120]);
        check(device(), rng, dtype, layout, [axis, count])
    })
}

/// An H100 has room for the sums of 113 labels in each thread, and a T4 for 32.
#[test]
fn counts_on_both_sides_of_every_change_of_method() -> Result<()> {
    let turing = device().posing_as(7, 5)?;
    let counts = [113, 114, 256, 257, 65_536, 65_537].map(|count| (device(), count));
    let cases = counts.into_iter().chain([(&turing, 32), (&turing, 33)]);
    for_each(cases, |(device, count), rng| {
        check(
            device,
            rng,
            DType::F32,
            Layout::row_major(&[1_100], 0),
            [0, count],
        )?;
        check(
            device,
            rng,
            DType::I32,
            Layout::row_major(&[1_100], 0),
            [0, count],
        )
    })
}

/// With several splits, copies, levels of heads, and parts that are sorted.
#[test]
fn long_and_wide_tables() -> Result<()> {
    let (long, tall) = (scaled(17_000, 1_700_000), scaled(1_025, 40_000));
    let cases = [
        (DType::F64, [long, 1], 5),
        (DType::F32, [long, 1], 130),
        (DType::U8, [long, 1], 130),
        (DType::F32, [tall, 11], 3),
        (DType::F64, [tall, 11], 200),
        (DType::I64, [40, 259], 2),
        (DType::F32, [32, 3], 200),
        (DType::F32, [33, 3], 200),
    ];
    for_each(cases, |(dtype, shape, count), rng| {
        check(
            device(),
            rng,
            dtype,
            Layout::row_major(&shape, 0),
            [0, count],
        )
    })
}

#[test]
fn bincount_counts_up_to_the_largest_label() -> Result<()> {
    for_each([1, 9, 300, 70_000], |end, rng| {
        let labels: Vec<_> = (0..scaled(6_000, 2_000_000))
            .map(|_| rng.u32(..end))
            .collect();
        let mut wanted = vec![0; 5.max(labels.iter().max().map_or(0, |&last| last as usize + 1))];
        for &label in &labels {
            wanted[label as usize] += 1;
        }
        ensure!(
            device().upload_slice(&labels)?.bincount(5)?.to_vec()? == wanted,
            "the counts below {end} differ"
        );
        Ok(())
    })
}

#[test]
fn every_run_gives_the_same_bits() -> Result<()> {
    let rows = scaled(3_000, 3_000_000);
    let x = device().random_normal::<f64>(&[rows, 3], 1)?;
    for count in [6, 500] {
        let labels = device()
            .random_uniform::<f64>(&[rows], 2)?
            .map(|v| (v * count as f64).cast::<u16>())?;
        let sums = || x.sum_by_label(Axis(0), &labels, count)?.to_vec();
        let first = sums()?;
        for _ in 0..scaled(1, 10) {
            assert_eq!(sums()?, first);
        }
    }
    Ok(())
}

#[test]
fn no_values_give_zeros() -> Result<()> {
    let (x, none) = (
        device().zeros::<f32>(&[0, 2])?,
        device().zeros::<i64>(&[0])?,
    );
    assert_eq!(x.sum_by_label(Axis(0), &none, 2)?.to_vec()?, [0.0; 4]);
    assert_eq!(
        x.sum_by_label(Axis(1), &*device().zeros::<u8>(&[2])?, 3)?
            .shape(),
        [0, 3]
    );
    assert_eq!(
        [none.bincount(0)?.to_vec()?, none.bincount(1)?.to_vec()?],
        [vec![], vec![0]]
    );
    Ok(())
}

#[test]
fn labels_that_do_not_fit_are_refused() -> Result<()> {
    let (x, shape) = (device().zeros::<f32>(&[3, 2])?, ErrorKind::Shape);
    let (labels, negative) = (
        device().upload_slice(&[0, 1, 4])?,
        device().upload_slice(&[0, -1, 0])?,
    );
    assert_refused(
        x.sum_by_label(Axis(0), &labels, 4),
        shape,
        &["sum_by_label", "label 4 at [2]", "4 labels"],
    );
    assert_refused(
        x.sum_by_label(Axis(0), &negative, 4),
        shape,
        &["label -1 at [1] is negative"],
    );
    assert_refused(
        x.sum_by_label(Axis(1), &labels, 5),
        shape,
        &["[3]", "axis 1 of [3, 2]"],
    );
    assert_refused(x.sum_by_label(Axis(2), &labels, 5), shape, &["axis 2"]);
    assert_refused(negative.bincount(0), shape, &["bincount", "label -1"]);
    assert_refused(
        labels.insert_axis(Axis(0))?.bincount(0),
        shape,
        &["one axis", "[1, 3]"],
    );
    assert_refused(
        device().upload_slice(&[1_i64 << 61])?.bincount(0),
        ErrorKind::OutOfMemory,
        &["bincount"],
    );
    Ok(())
}
