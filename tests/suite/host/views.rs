//! Device views against ndarray's.

use anyhow::{Result, ensure};
use fastrand::Rng;
use ndarray::{ArrayD, ArrayViewD, Axis, IxDyn, Order, SliceInfoElem, array, s};
use warpkit::{DeviceView, ErrorKind};

use crate::support::{assert_refused, device, for_each, pick, random_shape};

fn counting(shape: &[usize]) -> Result<ArrayD<i32>> {
    Ok(ArrayD::from_shape_vec(
        shape,
        (0..).take(shape.iter().product()).collect(),
    )?)
}

fn random_slices(rng: &mut Rng, shape: &[usize]) -> Vec<SliceInfoElem> {
    let mut slices = Vec::new();
    for &side in shape {
        let side = side as isize;
        slices.push(match rng.u8(..8) {
            0 if side > 0 => SliceInfoElem::Index(rng.isize(-side..side)),
            1 | 2 => SliceInfoElem::Slice {
                start: rng.isize(-side..=side),
                end: rng.bool().then(|| rng.isize(-side..=side)),
                step: pick(rng, &[1, -1, 2, -3]),
            },
            _ => SliceInfoElem::Slice {
                start: 0,
                end: None,
                step: pick(rng, &[1, 1, -1, 2]),
            },
        });
    }
    if rng.u8(..4) == 0 {
        slices.insert(rng.usize(..=slices.len()), SliceInfoElem::NewAxis);
    }
    slices
}

/// The same number of elements, with neighbouring axes merged or one split.
fn regrouped(rng: &mut Rng, shape: &[usize]) -> Vec<usize> {
    let mut sides = vec![1];
    for &side in shape {
        let factor = pick(rng, &[1, 2, 3]);
        let parts = if side.is_multiple_of(factor) {
            [factor, side / factor]
        } else {
            [1, side]
        };
        for part in parts {
            match sides.last_mut() {
                Some(last) if rng.bool() => *last *= part,
                _ => sides.push(part),
            }
        }
    }
    sides
}

/// Takes `depth` random steps on both sides, and compares after each.
fn walk(
    rng: &mut Rng,
    x: DeviceView<'_, i32>,
    host: ArrayViewD<'_, i32>,
    depth: u32,
) -> Result<()> {
    ensure!(
        x.download::<IxDyn>()? == host,
        "{x:?} differs from {host:?}"
    );
    ensure!(
        x.is_contiguous() == host.is_standard_layout() || host.is_empty(),
        "{x:?}"
    );
    let Some(depth) = depth.checked_sub(1) else {
        return Ok(());
    };
    match rng.u8(..6) {
        0 => walk(rng, x.t(), host.t(), depth),
        1 => {
            let mut order: Vec<_> = (0..x.ndim()).collect();
            rng.shuffle(&mut order);
            walk(
                rng,
                x.permuted_axes(&order)?,
                host.permuted_axes(order),
                depth,
            )
        }
        2 => {
            let stretched = x
                .shape()
                .iter()
                .map(|&side| if side == 1 { 2 } else { side });
            let shape: Vec<_> = [rng.usize(1..3)].into_iter().chain(stretched).collect();
            walk(
                rng,
                x.broadcast(&shape)?,
                host.broadcast(shape).expect("it stretches"),
                depth,
            )
        }
        3 if x.ndim() > 0 => {
            let axis = Axis(rng.usize(..x.ndim()));
            let index = rng.usize(..=host.len_of(axis));
            let (ours, theirs) = (x.split_at(axis, index)?, host.split_at(axis, index));
            walk(rng, ours.0, theirs.0, 0)?;
            walk(rng, ours.1, theirs.1, depth)
        }
        4 => {
            let shape = regrouped(rng, x.shape());
            let theirs = host.to_shape((shape.clone(), Order::RowMajor))?;
            match x.reshape(&shape) {
                Ok(ours) if theirs.is_view() => walk(rng, ours, theirs.view(), depth),
                Ok(ours) => {
                    ensure!(ours.download::<IxDyn>()? == theirs, "{x:?} as {shape:?}");
                    Ok(())
                }
                Err(error) => {
                    ensure!(!theirs.is_view(), "{error}");
                    Ok(())
                }
            }
        }
        _ => {
            let slices = random_slices(rng, x.shape());
            walk(rng, x.slice(&slices)?, host.slice(&slices[..]), depth)
        }
    }
}

#[test]
fn chains_of_views_match_ndarray() -> Result<()> {
    for_each(0..300, |case, rng| {
        let host = counting(&random_shape(rng, case % 5, 200))?;
        walk(rng, device().upload(&host)?.view(), host.view(), 4)
    })
}

#[test]
fn writing_through_a_view_leaves_the_rest_alone() -> Result<()> {
    for_each(0..200, |case, rng| {
        let mut host = counting(&random_shape(rng, case % 5, 300))?;
        let (mut x, slices) = (device().upload(&host)?, random_slices(rng, host.shape()));
        let mut part = host.slice_mut(&slices[..]).reversed_axes();
        part.mapv_inplace(|value| -1 - value);
        x.slice_mut(&slices)?.t_mut().upload_from(&part)?;
        ensure!(x.download::<IxDyn>()? == host, "{slices:?} of {x:?}");
        Ok(())
    })
}

#[test]
fn the_other_mutable_views_reach_the_right_elements() -> Result<()> {
    let mut x = device().zeros::<i32>(&[6])?;
    x.reshape_mut(&[2, 3])?
        .permuted_axes_mut(&[1, 0])?
        .upload_from(&array![[1, 4], [2, 5], [3, 6]])?;
    let (mut head, mut tail) = x.split_at_mut(Axis(0), 5)?;
    tail.fill(9)?;
    head.view_mut().slice_mut(s![0])?.fill(8)?;
    assert_eq!(x.to_vec()?, [8, 2, 3, 4, 5, 9]);
    Ok(())
}

#[test]
fn views_take_no_memory_and_outlive_the_views_they_came_from() -> Result<()> {
    let device = super::own_device()?;
    let x = device.upload(&counting(&[2, 3])?)?;
    let view = x
        .slice(s![.., 1..])?
        .t()
        .broadcast(&[1 << 40, 2, 2])?
        .slice(s![-1, 1, 1])?;
    assert_eq!((view.item()?, device.memory()?.peak()), (5, 24));
    assert_eq!(view.as_device_ptr(), x.as_device_ptr() + 20);
    Ok(())
}

#[test]
fn views_that_do_not_fit_are_refused() -> Result<()> {
    let x = device().zeros::<f32>(&[2, 3])?;
    let refused =
        |view, words: &[&str]| assert_refused::<DeviceView<'_, f32>>(view, ErrorKind::Shape, words);
    refused(x.slice(s![..]), &["slice", "1 axes", "[2, 3]"]);
    refused(x.slice(s![2, ..]), &["slice", "axis 0"]);
    refused(x.slice(s![.., -4..]), &["slice", "axis 1"]);
    refused(x.slice(s![.., ..isize::MAX]), &["slice", "axis 1"]);
    refused(
        x.slice(
            [SliceInfoElem::Slice {
                start: 0,
                end: None,
                step: 0,
            }; 2],
        ),
        &["slice"],
    );
    refused(x.permuted_axes(&[0, 0]), &["permuted_axes", "[0, 0]"]);
    refused(x.reshape(&[5]), &["reshape", "[5]"]);
    refused(x.reshape(&[usize::MAX, 2]), &["reshape", "too many"]);
    refused(x.t().reshape(&[6]), &["reshape", "to_contiguous"]);
    refused(x.broadcast(&[3]), &["broadcast", "[2, 3]"]);
    refused(x.broadcast(&[usize::MAX, 2, 3]), &["broadcast", "too many"]);
    assert_refused(
        x.split_at(Axis(2), 0),
        ErrorKind::Shape,
        &["split_at", "axis 2"],
    );
    assert_refused(x.split_at(Axis(1), 4), ErrorKind::Shape, &["split_at", "4"]);
    assert_eq!(x.slice(s![..;isize::MAX, ..;-isize::MAX])?.shape(), [1, 1]);
    Ok(())
}
