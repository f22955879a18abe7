//! Worked examples, and what is refused.

use anyhow::Result;
use ndarray::{Axis, array};
use warpkit::{CsrMatrix, Device, ErrorKind, StatsOptions};

use crate::scratch::scratch_of;
use crate::support::*;

/// A matrix of ones.
fn from_parts(
    shape: [usize; 2],
    offsets: &[i64],
    indices: &[i32],
) -> warpkit::Result<CsrMatrix<f32>> {
    let device = device();
    let values = device.full(&[indices.len()], 1.0)?;
    CsrMatrix::from_parts(
        shape,
        device.upload_slice(offsets)?,
        device.upload_slice(indices)?,
        values,
    )
}

#[test]
fn unsorted_and_repeated_indices() -> Result<()> {
    let device = device();
    let matrix = CsrMatrix::from_parts(
        [2, 3],
        device.upload_slice(&[0, 3, 4])?,
        device.upload_slice(&[2, 0, 2, 1])?,
        device.upload_slice(&[1.0f32, 2.0, 4.0, 8.0])?,
    )?;
    assert_eq!(matrix.to_dense()?.to_vec()?, [2.0, 0.0, 5.0, 0.0, 8.0, 0.0]);
    let stats = matrix.stats_with(StatsOptions::new().axis(Axis(0)))?;
    assert_eq!(stats.variance().to_vec()?, [1.0, 16.0, 6.25]);
    Ok(())
}

#[test]
fn one_repeat_among_empty_rows_is_found() -> Result<()> {
    let matrix = from_parts([5, 3], &[0, 0, 1, 1, 3, 3], &[2, 1, 1])?;
    assert_eq!(matrix.offsets().to_vec()?, [0, 0, 1, 1, 2, 2]);
    assert_eq!(matrix.values().to_vec()?, [1.0, 2.0]);
    Ok(())
}

#[test]
fn bad_parts_are_refused_with_their_place() -> Result<()> {
    let refused = |shape, offsets: &[i64], indices: &[i32], words: &str| {
        assert_refused(
            from_parts(shape, offsets, indices),
            ErrorKind::Shape,
            &["from_parts: ", words],
        );
    };
    refused(
        [3, 4],
        &[0, 2, 1, 2],
        &[0, 1],
        "the offsets fall from 2 to 1 in row 1",
    );
    refused([1, 4], &[1, 2], &[0, 1], "the first offset is 1");
    refused(
        [1, 4],
        &[0, 3],
        &[0, 1],
        "the last offset is 3, but there are 2 entries",
    );
    refused(
        [2, 4],
        &[0, 2],
        &[0, 1],
        "the offsets have shape [2], but must have [3]",
    );
    refused([0, 4], &[], &[], "the offsets have shape [0]");
    refused(
        [3, 4],
        &[0, 1, 1, 3],
        &[0, 4, 5],
        "column index 4 at entry 1, in row 2, is out of range for 4 columns",
    );
    refused([1, 4], &[0, 1], &[-1], "column index -1 at entry 0");
    refused(
        [1, 1 << 31],
        &[0, 0],
        &[],
        "at most 2147483647 rows and columns",
    );
    refused(
        [usize::MAX, 1],
        &[0, 0],
        &[],
        "at most 2147483647 rows and columns",
    );

    let (places, values) = (
        device().upload_slice(&[0, 2])?,
        device().zeros::<f64>(&[2])?,
    );
    let triplets = |shape, values| CsrMatrix::from_triplets(shape, &places, &places, values);
    let shape = ErrorKind::Shape;
    assert_refused(
        triplets([2, 3], &values),
        shape,
        &["from_triplets: row index 2 at entry 1"],
    );
    assert_refused(
        triplets([3, 2], &values),
        shape,
        &["column index 2 at entry 1"],
    );
    let longer = device().zeros(&[3])?;
    assert_refused(
        triplets([3, 3], &longer),
        shape,
        &["the rows have shape [2], but must have [3]"],
    );
    assert_refused(
        CsrMatrix::from_dense(&values),
        shape,
        &["from_dense", "two axes"],
    );
    Ok(())
}

#[test]
fn bad_arguments_are_refused_by_name() -> Result<()> {
    let (mut matrix, shape) = (from_parts([2, 3], &[0, 1, 2], &[0, 2])?, ErrorKind::Shape);
    let (two, three) = (device().zeros::<f32>(&[2])?, device().zeros::<f32>(&[3])?);
    assert_refused(matrix.sum_axis(Axis(2)), shape, &["sum_axis", "axis 2"]);
    assert_refused(matrix.count_axis(Axis(2)), shape, &["count_axis", "axis 2"]);
    assert_refused(
        matrix.stats_with(StatsOptions::new().axis(Axis(2))),
        shape,
        &["stats", "axis 2"],
    );
    assert_refused(
        matrix.scale_rows(&three),
        shape,
        &["scale_rows", "[3]", "each row"],
    );
    assert_refused(
        matrix.scale_columns(&two),
        shape,
        &["scale_columns", "[2]", "each column"],
    );
    assert_refused(
        matrix.matmul(&two),
        shape,
        &["matmul: cannot multiply [2, 3] by [2]"],
    );
    assert_refused(
        matrix.rmatmul(&three),
        shape,
        &["rmatmul: cannot multiply [3] by [2, 3]"],
    );
    assert_refused(
        matrix.map(|v| v.index(Axis(0)).cast::<f32>() + &three),
        shape,
        &["map"],
    );
    let indices = device().upload_slice(&[0, 3])?;
    assert_refused(
        matrix.select(Axis(1), &indices),
        shape,
        &["select: index 3 at [1]", "axis 1"],
    );
    assert_refused(
        matrix.select_dense(Axis(0), &indices),
        shape,
        &["select_dense: index 3", "axis 0"],
    );
    assert_refused(
        matrix.select(Axis(0), &*indices.reshape(&[1, 2])?),
        shape,
        &["one axis"],
    );

    let (other, mismatch) = (Device::cpu(), ErrorKind::DeviceMismatch);
    assert_refused(matrix.matmul(&*other.zeros(&[3])?), mismatch, &["matmul"]);
    assert_refused(
        matrix.scale_rows(&*other.zeros(&[2])?),
        mismatch,
        &["scale_rows"],
    );
    let parts = CsrMatrix::from_parts(
        [0, 0],
        other.zeros(&[1])?,
        device().zeros(&[0])?,
        device().zeros::<f32>(&[0])?,
    );
    assert_refused(parts, mismatch, &["from_parts"]);
    assert_eq!(matrix.values().to_vec()?, [1.0, 1.0]);
    Ok(())
}

#[test]
fn matrices_with_nothing_in_them() -> Result<()> {
    for shape @ [rows, columns] in [[0, 0], [0, 3], [3, 0], [300, 2]] {
        let mut matrix = from_parts(shape, &vec![0; rows + 1], &[])?;
        matrix.scale_rows(&*device().zeros(&[rows])?)?;
        for axis in 0..2 {
            let (side, mean) = (
                shape[1 - axis],
                if shape[axis] == 0 { f64::NAN } else { 0.0 },
            );
            assert_eq!(matrix.sum_axis(Axis(axis))?.to_vec()?, vec![0.0; side]);
            compare(&[side], &values(&matrix.mean_axis(Axis(axis))?)?, &|_| {
                (mean, 0.0)
            })?;
            let stats = matrix.stats_with(StatsOptions::new().axis(Axis(axis)))?;
            compare(&[side], &values(stats.variance())?, &|_| (mean, 0.0))?;
            let none = matrix.select(Axis(axis), &*device().zeros::<u8>(&[0])?)?;
            assert_eq!([none.shape()[axis], none.shape()[1 - axis]], [0, side]);
        }
        let (right, left) = (
            device().full(&[columns, 5], 1.0)?,
            device().full(&[5, rows], 1.0)?,
        );
        assert_eq!(matrix.matmul(&right)?.to_vec()?, vec![0.0; rows * 5]);
        assert_eq!(matrix.rmatmul(&left)?.to_vec()?, vec![0.0; 5 * columns]);
        assert_eq!(CsrMatrix::from_dense(&*matrix.to_dense()?)?.shape(), shape);
    }
    Ok(())
}

#[test]
fn the_widest_matrix_is_sorted_by_64_bit_keys() -> Result<()> {
    let last = i32::MAX - 1;
    let matrix = from_parts(
        [3, last as usize + 1],
        &[0, 2, 2, 5],
        &[last, 0, last, 7, last],
    )?;
    assert_eq!(matrix.indices().to_vec()?, [0, last, 7, last]);
    assert_eq!(
        matrix.mean_axis(Axis(1))?.to_vec()?,
        [2.0, 0.0, 3.0].map(|sum| sum / 2f32.powi(31))
    );
    Ok(())
}

#[test]
fn full_columns_keep_their_variance_beside_a_large_mean() -> Result<()> {
    let rows = array![[1e9 + 1.0, 0.1, 1e-200], [1e9 - 1.0, 0.1, -1e-200]];
    let dense = device()
        .upload(&rows)?
        .broadcast(&[500, 2, 3])?
        .to_contiguous()?
        .into_shape(&[1_000, 3])?;
    let stats =
        CsrMatrix::<f64>::from_dense(&dense)?.stats_with(StatsOptions::new().axis(Axis(0)))?;
    let wanted = [1.0, 0.0, 1e-200];
    compare(&[3], &stats.std().to_vec()?, &|index| {
        (wanted[index], 1e-7 * wanted[index])
    })
}

#[test]
fn a_few_entries_keep_their_mean_among_many_zeros() -> Result<()> {
    // The second row crosses stretches.
    let (device, columns) = (device(), 1_000_000_007);
    let matrix = CsrMatrix::from_parts(
        [2, columns],
        device.upload_slice(&[0, 3, 1_000])?,
        device.arange(0, 1_000, 1)?,
        device.full(&[1_000], 0.1f64)?,
    )?;
    let all = StatsOptions::new();
    for (options, sums) in [(all.axis(Axis(1)), &[0.3, 99.7][..]), (all, &[50.0])] {
        let means = matrix.stats_with(options)?.mean().to_vec()?;
        compare(&[sums.len()], &means, &|index| {
            let mean = sums[index] / columns as f64;
            (mean, 1e-15 * mean)
        })?;
    }
    Ok(())
}

#[test]
fn what_is_not_stored_multiplies_nothing() -> Result<()> {
    let rows = scaled(600, 20_000);
    let offsets: Vec<_> = (0..=rows as i64).collect();
    let matrix = from_parts([rows, 2], &offsets, &vec![1; rows])?;
    let vector = device().upload_slice(&[f32::NAN, 3.0])?;
    assert_eq!(matrix.matmul(&vector)?.to_vec()?, vec![3.0; rows]);
    let wide = vector.insert_axis(Axis(1))?.broadcast(&[2, 9])?;
    assert_eq!(matrix.matmul(&wide)?.to_vec()?, vec![3.0; 9 * rows]);
    let few = matrix.select(Axis(0), &*device().zeros::<i32>(&[1])?)?;
    assert_eq!(few.matmul(&wide)?.to_vec()?, [3.0; 9]);
    Ok(())
}

#[test]
fn a_mapped_matrix_shares_its_indices_and_outlives_its_source() -> Result<()> {
    let mut matrix = from_parts([2, 3], &[0, 1, 2], &[0, 2])?;
    let mapped = matrix.map(|v| v.cast::<f64>() * 3.0)?;
    assert_eq!(
        mapped.indices().as_device_ptr(),
        matrix.indices().as_device_ptr()
    );
    matrix.values_mut().fill(5.0)?;
    let (_, mut indices, values) = matrix.into_parts()?;
    indices.fill(-7)?;
    assert_eq!(values.to_vec()?, [5.0, 5.0]);
    assert_eq!(mapped.to_dense()?.to_vec()?, [3.0, 0.0, 0.0, 0.0, 0.0, 3.0]);
    Ok(())
}

/// The steps of a single-cell analysis, which must fit beside a matrix that nearly fills the card.
#[test]
fn sorted_parts_sums_scaling_and_dense_columns_take_little_memory() -> Result<()> {
    let (device, [rows, columns]) = (Device::auto()?, [scaled(200, 20_000), 500]);
    let entries = rows * columns;
    let (offsets, kept) = (
        device.arange(0, entries as i64 + 1, columns as i64)?,
        device.upload_slice(&[9, 2])?,
    );
    let indices = device
        .arange(0, entries as i32, 1)?
        .map(|entry| entry % columns as i32)?;
    let taken = scratch_of(&device, &mut || {
        let values = device.full(&[entries], 1f32)?;
        let mut matrix = CsrMatrix::from_parts(
            [rows, columns],
            offsets.to_contiguous()?,
            indices.to_contiguous()?,
            values,
        )?;
        matrix.scale_rows(&*matrix.sum_axis(Axis(1))?)?;
        matrix.select_dense(Axis(1), &kept).map(drop)
    })?;
    assert!(taken < 9 * entries, "{taken} bytes for {entries} entries");
    Ok(())
}

#[test]
fn a_replay_sees_new_values_and_never_other_indices() -> Result<()> {
    let device = device();
    let (mut offsets, mut indices) = (device.zeros(&[3])?, device.zeros(&[2])?);
    let (spoil, ()) = device.record_graph(|| offsets.fill(9).and(indices.fill(i32::MAX)))?;
    offsets.upload_from(&array![0, 1, 2])?;
    indices.upload_from(&array![2, 0])?;
    let mut matrix = CsrMatrix::from_parts([2, 3], offsets, indices, device.zeros(&[2])?)?;
    spoil.replay()?;
    assert_eq!(matrix.offsets().to_vec()?, [0, 1, 2]);
    assert_eq!(matrix.indices().to_vec()?, [2, 0]);

    let vector = device.upload_slice(&[1.0f32, 10.0, 100.0])?;
    let (multiply, product) = device.record_graph(|| matrix.matmul(&vector))?;
    matrix.values_mut().fill(2.0)?;
    let (mut offsets, mut indices, _) = matrix.into_parts()?;
    offsets.fill(0)?;
    indices.fill(1)?;
    multiply.replay()?;
    assert_eq!(product.to_vec()?, [200.0, 2.0]);
    Ok(())
}
