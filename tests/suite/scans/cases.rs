//! Inputs that scans are known to get wrong.

use anyhow::Result;
use fastrand::Rng;
use ndarray::{Axis, array};
use warpkit::{ErrorKind, f16};

use crate::support::*;

#[test]
fn a_sum_that_overflows_stays_infinite() -> Result<()> {
    let sums = device()
        .upload_slice(&[1e308, 1e308, 1.0, 1.0])?
        .cumsum(Axis(0))?;
    let infinity = f64::INFINITY;
    assert_eq!(sums.to_vec()?, [1e308, infinity, infinity, infinity]);
    Ok(())
}

#[test]
fn a_sum_of_tiny_and_ordinary_values_does_not_step_back() -> Result<()> {
    let mut rng = Rng::with_seed(0);
    let x: Vec<_> = (0..10_000).map(|_| rng.f32().powi(20)).collect();
    assert!(
        device()
            .upload_slice(&x)?
            .cumsum(Axis(0))?
            .to_vec()?
            .is_sorted()
    );
    Ok(())
}

#[test]
fn no_carry_is_lost_at_the_end_of_a_block() -> Result<()> {
    let ones = [255, 511, 1023, 3839, 3840, 4095];
    let x: Vec<_> = (0..5_000).map(|i| i32::from(ones.contains(&i))).collect();
    let wanted: Vec<_> = (0..5_000)
        .map(|i| ones.partition_point(|&one| one <= i) as i64)
        .collect();
    assert_eq!(
        device().upload_slice(&x)?.cumsum(Axis(0))?.to_vec()?,
        wanted
    );
    Ok(())
}

#[test]
fn a_zero_factor_meets_no_overflow() -> Result<()> {
    let mut x = vec![1e30; 5_000];
    x[1] = 0.0;
    let products = values(&*device().upload_slice(&x)?.cumprod(Axis(0))?)?;
    compare_exactly(&[5_000], &products, &|i| if i == 0 { 1e30 } else { 0.0 })
}

#[test]
fn narrow_types_neither_stall_nor_wrap() -> Result<()> {
    let halves = device().full(&[4_096], f16::ONE)?.cumsum(Axis(0))?;
    assert_eq!(halves.to_vec()?[4_095], f16::from_f32(4_096.0));
    let bytes = device().full(&[3], 200_u8)?;
    assert_eq!(bytes.cumsum(Axis(0))?.to_vec()?, [200, 400, 600]);
    let long = device().upload_slice(&[(1_i64 << 53) + 1, 0])?;
    assert_eq!(long.cumsum(Axis(0))?.to_vec()?, [(1 << 53) + 1; 2]);
    Ok(())
}

#[test]
fn zeros_keep_their_sign_and_nan_spreads() -> Result<()> {
    let zeros = values(
        &*device()
            .upload_slice(&[-0.0_f32, -0.0, 0.0])?
            .cumsum(Axis(0))?,
    )?;
    compare_exactly(&[3], &zeros, &|i| [-0.0, -0.0, 0.0][i])?;
    let (nan, x) = (
        f64::NAN,
        device().upload_slice(&[2.0, 9.0, f32::NAN, -4.0])?,
    );
    compare_exactly(&[4], &values(&*x.cummax(Axis(0))?)?, &|i| {
        [2.0, 9.0, nan, nan][i]
    })?;
    compare_exactly(&[4], &values(&*x.cummin(Axis(0))?)?, &|i| {
        [2.0, 2.0, nan, nan][i]
    })
}

#[test]
fn an_expression_is_scanned_in_the_shape_that_it_broadcasts_to() -> Result<()> {
    let (column, row) = (
        device().upload(&array![[1_i32], [10]])?,
        device().upload_slice(&[1, 2, 3])?,
    );
    let table = column.lazy() * &row;
    assert_eq!(table.cumsum(Axis(0))?.to_vec()?, [1, 2, 3, 11, 22, 33]);
    assert_eq!(table.cumsum(Axis(1))?.to_vec()?, [1, 3, 6, 10, 30, 60]);
    assert_eq!(
        table.index(Axis(1)).cumsum(Axis(1))?.to_vec()?,
        [0, 1, 3, 0, 1, 3]
    );
    Ok(())
}

#[test]
fn every_run_gives_the_same_bits() -> Result<()> {
    let len = scaled(24_000, 24_000_000);
    let x = device().random_normal::<f64>(&[len], 1)?;
    for columns in [1, 12, 80] {
        let x = x.reshape(&[len / columns, columns])?;
        let first = x.cumsum(Axis(0))?;
        for _ in 0..scaled(1, 20) {
            assert_eq!(first.lazy().ne(&x.cumsum(Axis(0))?).count()?.item()?, 0);
        }
    }
    Ok(())
}

#[test]
fn an_axis_that_does_not_exist_is_refused() -> Result<()> {
    let x = device().zeros::<f32>(&[2, 3])?;
    assert_refused(
        x.cumprod(Axis(2)),
        ErrorKind::Shape,
        &["cumprod", "[2, 3]", "axis 2"],
    );
    assert_refused(
        x.sum()?.cumsum(Axis(0)),
        ErrorKind::Shape,
        &["cumsum", "axis 0"],
    );
    Ok(())
}
