//! More entries than 32 bits count.

use anyhow::{Context, Result};
use ndarray::{Axis, s};
use warpkit::{CsrMatrix, Device, DeviceRef, StatsOptions};

use crate::heavy::gpu;
use crate::support::*;

const LENGTH: usize = 1_000;
const COLUMNS: usize = 4 * LENGTH;

/// Each entry of row `r` is `r % 5 + 1`, and they are in every fourth column from `r % 4` on. The
/// number of rows is a multiple of 20.
fn check_striped(device: &Device, rows: usize) -> Result<()> {
    let (entries, length) = (rows * LENGTH, LENGTH as i64);
    let (mut indices, mut stored) = (
        device.zeros::<i32>(&[entries])?,
        device.zeros::<f32>(&[entries])?,
    );
    indices
        .map_in_place(|v| (v.index(Axis(0)) % length * 4 + v.index(Axis(0)) / length % 4).cast())?;
    stored.map_in_place(|v| (v.index(Axis(0)) / length % 5 + 1).cast())?;
    let offsets = device.arange(0, entries as i64 + 1, length)?;
    let mut matrix = CsrMatrix::from_parts([rows, COLUMNS], offsets, indices, stored)?;

    let check = |name: &'static str, got: &DeviceRef<f32>, wanted: &dyn Fn(usize) -> f64| {
        compare(got.shape(), &values(got)?, &|index| {
            (wanted(index), 1e-6 * wanted(index))
        })
        .context(name)
    };
    let value = |row: usize| (row % 5 + 1) as f64;
    let (row_sum, column_sum) = (|row| value(row) * LENGTH as f64, |_| 0.75 * rows as f64);
    let totals = matrix.sum_axis(Axis(1))?;
    check("row sums", &totals, &row_sum)?;
    check("column sums", &matrix.sum_axis(Axis(0))?, &column_sum)?;
    let along = |axis| matrix.stats_with(StatsOptions::new().axis(Axis(axis)));
    check("column variances", along(0)?.variance(), &|_| 2.1875)?;
    check("row variances", along(1)?.variance(), &|row| {
        0.1875 * value(row).powi(2)
    })?;
    check(
        "times a vector",
        &matrix.matmul(&*device.full(&[COLUMNS], 1.0)?)?,
        &row_sum,
    )?;
    let product = matrix.matmul(&*device.full(&[COLUMNS, 4], 1.0)?)?;
    check("times a matrix", &product.slice(s![.., 3])?, &row_sum)?;
    check(
        "from the left",
        &matrix.rmatmul(&*device.full(&[rows], 1.0)?)?,
        &column_sum,
    )?;

    matrix.scale_rows(&totals)?;
    let last = device.upload_slice(&[-1])?;
    let element = |row: usize, column: usize| match row % 4 == column % 4 {
        true => value(row) * row_sum(row),
        false => 0.0,
    };
    check(
        "the last column",
        &matrix.select_dense(Axis(1), &last)?,
        &|row| element(row, COLUMNS - 1),
    )?;
    check(
        "the last row",
        &matrix.select_dense(Axis(0), &last)?,
        &|column| element(rows - 1, column),
    )
}

#[test]
fn a_striped_matrix() -> Result<()> {
    check_striped(device(), scaled(40, 20_000))
}

#[test]
#[ignore = "needs a GPU"]
fn heavy_sparse_entries_past_32_bits() -> Result<()> {
    let (_turn, device) = gpu();
    check_striped(&device, 4_300_000)
}
