//! Sparse matrices. Each call is timed with the allocation of its result.

use anyhow::{Result, bail, ensure};
use ndarray::{Axis, s};
use warpkit::{CsrMatrix, Device, DeviceArray, Expr, Mask, Real, StatsOptions};

use super::reductions::{check_sum, contest};
use crate::bench::data::{Pattern, spots};
use crate::bench::{Baseline, Bench, Contest};
use crate::number::Number;
use crate::reference::{WideSum, check};

/// About how many results are checked, each of which takes a pass over its row or column.
const CHECKED_RESULTS: usize = 64;

/// In an uneven matrix, a long row has this many times the entries of a short one.
const SKEW: i64 = 1_000;

/// For each row, `length` ascending columns. Exponential gaps make them a random subset.
fn subsets(
    device: &Device,
    [rows, columns]: [usize; 2],
    length: usize,
) -> Result<DeviceArray<i32>> {
    ensure!(
        length <= columns,
        "{columns} columns have no room for {length} entries"
    );
    let gaps = Pattern::<u32>::new(2, |rng| 1.0 - 1e4 * (1.0 - rng.f64()).ln());
    let ends = gaps.tile(device, &[rows, length + 1])?.cumsum(Axis(1))?;
    let (before, total) = (
        ends.slice(s![.., ..length])?.lazy(),
        ends.slice(s![.., length..])?,
    );
    let skipped = &before * (columns - length + 1) as i64 / total;
    Ok((skipped + before.index(Axis(1))).cast().eval()?)
}

fn is_merged<'a>(row: &Expr<'a, i64>) -> Expr<'a, Mask> {
    (row / SKEW % 2).eq(1)
}

/// Normal values, with `length` in each row. If it `is_uneven`, every other run of [`SKEW`] rows has
/// all its entries in the last of them.
fn random<T: Real + Number>(
    device: &Device,
    shape @ [rows, columns]: [usize; 2],
    length: usize,
    is_uneven: bool,
) -> Result<CsrMatrix<T>> {
    let (entries, mut starts) = (rows * length, device.arange(0, rows as i64 + 1, 1)?);
    let indices = if is_uneven {
        ensure!(
            rows.is_multiple_of(2 * SKEW as usize),
            "an uneven matrix's rows are a multiple of {}",
            2 * SKEW
        );
        let width = columns as i64 / SKEW;
        let narrow = subsets(device, [rows, width as usize], length)?;
        let (row, column) = (narrow.lazy().index(Axis(0)), narrow.lazy().cast::<i64>());
        starts.map_in_place(|row| is_merged(&row).if_else(&row - &row % SKEW, &row))?;
        let (side_by_side, spread) = (&row % SKEW * width + &column, &column * SKEW + &row % SKEW);
        is_merged(&row)
            .if_else(side_by_side, spread)
            .cast()
            .eval()?
    } else {
        subsets(device, shape, length)?
    };
    let matrix = CsrMatrix::from_parts(
        shape,
        starts.map(|start| start * length as i64)?,
        indices.into_shape(&[entries])?,
        Pattern::<T>::normal(1).tile(device, &[entries])?,
    )?;
    ensure!(matrix.nnz() == entries, "some columns repeat");
    Ok(matrix)
}

/// A row's columns and values.
fn row<T: Real + Number>(matrix: &CsrMatrix<T>, row: usize) -> Result<Vec<(usize, f64)>> {
    let ends = matrix.offsets().slice(s![row..row + 2])?.to_vec()?;
    let own = s![ends[0] as usize..ends[1] as usize];
    let columns = matrix
        .indices()
        .slice(own)?
        .to_vec()?
        .into_iter()
        .map(|column| column as usize);
    let values = matrix
        .values()
        .slice(own)?
        .to_vec()?
        .into_iter()
        .map(T::widen);
    Ok(columns.zip(values).collect())
}

/// The stored values of a row, along axis 1, or of a column, which a dense operation finds.
fn line<T: Real + Number>(matrix: &CsrMatrix<T>, axis: usize, index: usize) -> Result<Vec<f64>> {
    if axis == 1 {
        return Ok(row(matrix, index)?
            .into_iter()
            .map(|(_, value)| value)
            .collect());
    }
    let column = matrix
        .values()
        .extract(matrix.indices().lazy().eq(index as i32))?;
    Ok(column.to_vec()?.into_iter().map(T::widen).collect())
}

/// What a reduction along `axis` reads: the values, and for columns the indices.
fn bytes_along<T: Real>(matrix: &CsrMatrix<T>, axis: usize) -> usize {
    matrix.nnz() * (size_of::<T>() + (1 - axis) * size_of::<i32>())
}

fn sum<T: Real + Number>(bench: &Bench, matrix: CsrMatrix<T>, axis: usize) -> Result<Contest> {
    for (index, got) in spots(&*matrix.sum_axis(Axis(axis))?, CHECKED_RESULTS)? {
        check_sum::<T>(index, got, line(&matrix, axis, index)?.into_iter(), 2.0)?;
    }
    contest(bench, bytes_along(&matrix, axis), move || {
        matrix.sum_axis(Axis(axis))
    })
}

fn stats<T: Real + Number>(bench: &Bench, matrix: CsrMatrix<T>, axis: usize) -> Result<Contest> {
    let (options, count) = (
        StatsOptions::new().axis(Axis(axis)),
        matrix.shape()[axis] as f64,
    );
    let stats = matrix.stats_with(options)?;
    let means = stats.mean().to_vec()?;
    for (index, got) in spots(stats.variance(), CHECKED_RESULTS)? {
        let stored = line(&matrix, axis, index)?;
        check_sum::<T>(
            index,
            means[index].widen(),
            stored.iter().map(|x| x / count),
            2.0,
        )?;
        let mean = stored.iter().copied().collect::<WideSum>().value() / count;
        let of_zeros = (count - stored.len() as f64) * mean * mean;
        let squares = stored.iter().map(|x| (x - mean).powi(2)).chain([of_zeros]);
        let variance = squares.collect::<WideSum>().value() / count;
        check(index, got, variance, (2.0 * T::ROUNDING + 1e-13) * variance)?;
    }
    let baseline = bench.copy_baseline(bytes_along(&matrix, axis))?;
    Ok(Contest::on_device(
        move || Ok(matrix.stats_with(options).map(drop)?),
        baseline,
    ))
}

fn matmul<T: Real + Number>(bench: &Bench, matrix: CsrMatrix<T>, width: usize) -> Result<Contest> {
    let (factors, shape) = (Pattern::<T>::normal(3), [matrix.ncols(), width]);
    let dense = factors.tile(bench.device(), &shape[..width.min(2)])?;
    for (index, got) in spots(&*matrix.matmul(&dense)?, CHECKED_RESULTS)? {
        let term =
            |(column, value): (usize, f64)| value * factors.at(column * width + index % width);
        let terms: Vec<f64> = row(&matrix, index / width)?.into_iter().map(term).collect();
        let size: f64 = terms.iter().map(|term| term.abs()).sum();
        let wanted = terms.into_iter().collect::<WideSum>().value();
        check(index, got, wanted, 16.0 * T::ROUNDING * size)?;
    }
    let baseline = match width {
        1 => bench.copy_baseline(bytes_along(&matrix, 0))?,
        _ => Baseline::TimeOnly,
    };
    Ok(Contest::on_device(
        move || Ok(matrix.matmul(&dense).map(drop)?),
        baseline,
    ))
}

/// The shape is rows, columns and the entries of a row, and for a product the dense columns.
pub fn prepare<T: Real + Number>(
    bench: &Bench,
    operation: &str,
    shape: &[usize],
) -> Result<Contest> {
    let uneven = operation.strip_prefix("uneven-");
    let matrix = || {
        random::<T>(
            bench.device(),
            [shape[0], shape[1]],
            shape[2],
            uneven.is_some(),
        )
    };
    match (uneven.unwrap_or(operation), shape) {
        ("sum-axis0", [_, _, _]) => sum(bench, matrix()?, 0),
        ("sum-axis1", [_, _, _]) => sum(bench, matrix()?, 1),
        ("stats-axis0", [_, _, _]) => stats(bench, matrix()?, 0),
        ("stats-axis1", [_, _, _]) => stats(bench, matrix()?, 1),
        ("matmul", &[_, _, _, width]) => matmul(bench, matrix()?, width),
        _ => bail!(
            "a sparse case is csr-sum-axisN or csr-stats-axisN with three sides, or csr-matmul with four"
        ),
    }
}
