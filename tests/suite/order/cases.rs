//! Particular inputs, with their right results written out.

use anyhow::Result;
use ndarray::{Axis, array, s};
use warpkit::{ErrorKind, Mask, Side, f16};

use crate::support::*;

#[test]
fn padding_is_not_taken_for_data() -> Result<()> {
    for length in [1025, 4097] {
        let mut values = vec![f32::INFINITY; length];
        (values[5], values[length - 1]) = (0.0, f32::NEG_INFINITY);
        let last = length as i64 - 1;
        let wanted = Vec::from_iter([last, 5].into_iter().chain((0..last).filter(|&i| i != 5)));
        assert_eq!(
            device().upload_slice(&values)?.argsort(Axis(0))?.to_vec()?,
            wanted
        );

        // These have the very key that padding has.
        let (lowest, all) = (device().zeros::<u32>(&[length])?, Vec::from_iter(0..=last));
        assert_eq!(lowest.argsort_descending(Axis(0))?.to_vec()?, all);
        assert_eq!(lowest.top_k(100, Axis(0))?.1.to_vec()?, all[..100]);
    }
    Ok(())
}

#[test]
fn zeros_and_nan_keep_their_order_and_their_bits() -> Result<()> {
    for length in [12, 2100] {
        let bits = |i: u32| match i % 4 {
            0 => 0xff80_0001 + i,
            1 => (i / 4 % 2) << 31,
            2 => 0x7fc0_1000 - i,
            _ => f32::INFINITY.to_bits(),
        };
        let of_kinds = |kinds: &[u32]| -> Vec<_> {
            let kept = (0..length).filter(|i| kinds.contains(&(i % 4)));
            kept.map(bits).collect()
        };
        let (zeros, infinities, nan) = (of_kinds(&[1]), of_kinds(&[3]), of_kinds(&[0, 2]));
        let values = Vec::from_iter((0..length).map(bits).map(f32::from_bits));
        let x = device().upload_slice(&values)?;
        let bits_of = |x: &warpkit::DeviceRef<f32>| -> Result<Vec<u32>> {
            Ok(x.to_vec()?.into_iter().map(f32::to_bits).collect())
        };
        let ascending = [&zeros[..], &infinities, &nan].concat();
        assert_eq!(bits_of(&x.sort(Axis(0))?)?, ascending);
        let descending = [nan, infinities, zeros].concat();
        assert_eq!(bits_of(&x.sort_descending(Axis(0))?)?, descending);
        assert_eq!(bits_of(&x.top_k(9, Axis(0))?.0)?, descending[..9]);
    }
    let halves = [0xfc01, 0x8000, 0x7d55, 0].map(f16::from_bits);
    let sorted = device().upload_slice(&halves)?.sort(Axis(0))?.to_vec()?;
    assert!(
        sorted
            .iter()
            .map(|x| x.to_bits())
            .eq([0x8000, 0, 0xfc01, 0x7d55])
    );
    Ok(())
}

#[test]
fn every_true_byte_is_the_same_mask() -> Result<()> {
    let masks = device().upload_slice(bytemuck::cast_slice::<u8, Mask>(&[255, 1, 0, 7]))?;
    assert_eq!(masks.argsort(Axis(0))?.to_vec()?, [2, 0, 1, 3]);
    Ok(())
}

#[test]
fn expressions_are_ordered_without_being_stored() -> Result<()> {
    let x = device().upload_slice(&Vec::from_iter((0..3000).map(|i| i as f32)))?;
    let closeness = -(x.lazy() - 1200.25).abs();
    let (values, indices) = closeness.top_k(3, Axis(0))?;
    assert_eq!(values.to_vec()?, [-0.25, -0.75, -1.25]);
    assert_eq!(indices.to_vec()?, [1200, 1201, 1199]);
    assert_eq!(closeness.argsort(Axis(0))?.to_vec()?[..2], [2999, 2998]);
    Ok(())
}

#[test]
fn quantiles_of_extremes_are_right() -> Result<()> {
    let quantiles = |values: &[f64]| -> Result<Vec<f64>> {
        Ok(device()
            .upload_slice(values)?
            .quantiles(&[0.0, 0.5, 1.0])?
            .to_vec()?)
    };
    let (max, infinity) = (f64::MAX, f64::INFINITY);
    assert_eq!(quantiles(&[max, -max])?, [-max, 0.0, max]);
    assert_eq!(quantiles(&[max, max])?, [max; 3]);
    assert_eq!(quantiles(&[infinity, 1.0])?, [1.0, infinity, infinity]);
    assert_eq!(quantiles(&[infinity, infinity])?, [infinity; 3]);
    assert!(quantiles(&[-infinity, infinity])?[1].is_nan());
    assert!(
        quantiles(&[1.0, 2.0, f64::NAN, 3.0])?
            .iter()
            .all(|q| q.is_nan())
    );

    let x = device().upload(&array![[1u8, 2, 255, 254], [7, 7, 8, 0]])?;
    assert_eq!(x.median()?.item()?, 7.0);
    assert_eq!(x.median_axis(Axis(1))?.to_vec()?, [128.0, 7.0]);
    assert_eq!(
        x.quantile_axis(0.25, Axis(0))?.to_vec()?,
        [2.5, 3.25, 69.75, 63.5]
    );
    assert_eq!(x.slice(s![0, 2])?.quantile(0.3)?.item()?, 255.0);
    Ok(())
}

#[test]
fn empty_input_gives_empty_results() -> Result<()> {
    let (empty, x) = (
        device().zeros::<f32>(&[3, 0])?,
        device().zeros::<f32>(&[3, 2])?,
    );
    for axis in [Axis(0), Axis(1)] {
        assert_eq!(empty.sort(axis)?.shape(), [3, 0]);
        assert_eq!(empty.argsort_descending(axis)?.shape(), [3, 0]);
    }
    assert_eq!(empty.top_k(2, Axis(0))?.1.shape(), [2, 0]);
    assert_eq!(x.top_k(0, Axis(1))?.0.shape(), [3, 0]);
    assert!(empty.median()?.item()?.is_nan());
    let medians = empty.median_axis(Axis(1))?.to_vec()?;
    assert!(medians.len() == 3 && medians.iter().all(|median| median.is_nan()));
    assert_eq!(empty.median_axis(Axis(0))?.shape(), [0]);
    assert_eq!(x.quantiles_axis(&[], Axis(1))?.shape(), [0, 3]);
    assert_eq!(empty.unique()?.shape(), [0]);
    assert_eq!(empty.unique_counts()?.1.shape(), [0]);
    let nothing = empty.slice(s![0, ..])?;
    assert_eq!(nothing.searchsorted(&x, Side::Right)?.to_vec()?, [0; 6]);
    assert_eq!(
        x.slice(s![0, ..])?
            .searchsorted(&empty, Side::Left)?
            .shape(),
        [3, 0]
    );
    Ok(())
}

#[test]
fn mistakes_are_named() -> Result<()> {
    use ErrorKind::{DeviceMismatch, InvalidArgument, Shape};
    let x = device().zeros::<f32>(&[3, 2])?;
    assert_refused(x.sort(Axis(2)), Shape, &["sort", "no axis 2"]);
    assert_refused(x.argsort(Axis(usize::MAX)), Shape, &["argsort", "no axis"]);
    assert_refused(x.slice(s![0, 0])?.sort(Axis(0)), Shape, &["no axis 0"]);
    assert_refused(x.top_k(3, Axis(1)), Shape, &["top_k", "fewer than 3"]);
    assert_refused(x.median_axis(Axis(2)), Shape, &["median_axis", "no axis 2"]);
    assert_refused(x.quantile(50.0), InvalidArgument, &["quantile", "50"]);
    assert_refused(x.quantiles(&[0.5, f64::NAN]), InvalidArgument, &["NaN"]);
    assert_refused(
        x.searchsorted(0.0, Side::Left),
        Shape,
        &["searchsorted", "one axis"],
    );
    let elsewhere = warpkit::Device::cpu().zeros::<f32>(&[2])?;
    assert_refused(
        elsewhere.searchsorted(&x, Side::Left),
        DeviceMismatch,
        &["searchsorted"],
    );
    Ok(())
}
