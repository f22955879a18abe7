//! Making matrices: from parts, triplets and dense arrays, and by transposing.

use std::sync::Arc;

use ndarray::{Axis, s};

use super::pattern::{Pattern, neighbours, offsets_of, unrecorded};
use super::{CsrMatrix, check};
use crate::array::{DeviceArray, DeviceRef};
use crate::element::Real;
use crate::error::{Result, during};
use crate::expr::Expr;
use crate::options::Side;

/// The stable order of `keys`, which are in `0..count`. Shorter keys take fewer passes.
fn order_of(keys: &Expr<'_, i64>, count: u64) -> Result<DeviceArray<i64>> {
    match count {
        0..=0x100 => keys.cast::<u8>().argsort(Axis(0)),
        0x101..=0x1_0000 => keys.cast::<u16>().argsort(Axis(0)),
        0x1_0001..=0x1_0000_0000 => keys.cast::<u32>().argsort(Axis(0)),
        _ => keys.argsort(Axis(0)),
    }
}

/// Whether `indices` ascend within each row of valid `offsets`: whether they fail to only where a
/// row starts.
fn rows_ascend(offsets: &DeviceRef<i64>, indices: &DeviceRef<i32>) -> Result<bool> {
    let ([starts, ends], [previous, next]) = (neighbours(offsets)?, neighbours(indices)?);
    let has_previous = starts.lazy().gt(0) & starts.lazy().lt(&ends);
    let pairs = (starts.lazy() - 1).extract(has_previous)?;
    let at_starts = next.select(Axis(0), &pairs)?;
    let between_rows = at_starts
        .lazy()
        .le(&previous.select(Axis(0), &pairs)?)
        .count()?;
    Ok(next.lazy().le(&previous).count()?.item()? == between_rows.item()?)
}

/// Each entry's place in the row-major order of a dense matrix.
fn keys_of(
    rows: &DeviceRef<i32>,
    columns: &DeviceRef<i32>,
    width: usize,
) -> Result<DeviceArray<i64>> {
    (rows.lazy().cast::<i64>() * width as i64 + columns.lazy().cast::<i64>()).eval()
}

/// # Making a matrix
impl<T: Real> CsrMatrix<T> {
    /// # Safety
    /// These are the parts of a matrix as [`CsrMatrix`] describes it, and are on one device.
    pub(super) unsafe fn assemble(
        columns: usize,
        offsets: DeviceArray<i64>,
        indices: DeviceArray<i32>,
        values: DeviceArray<T>,
    ) -> Result<Self> {
        // SAFETY: the caller ensures that the offsets and indices are valid.
        let pattern = Arc::new(unsafe { Pattern::new(offsets, indices, columns, values.len())? });
        Ok(Self { pattern, values })
    }

    /// The matrix whose row `r` has the entries `offsets[r]..offsets[r + 1]` of `indices` and
    /// `values`. Unsorted indices are sorted, and repeats summed. Otherwise nothing is copied, but
    /// for offsets or indices that a recording uses.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let (offsets, indices) = (device.upload_slice(&[0, 3, 4])?, device.upload_slice(&[2, 0, 2, 1])?);
    /// let values = device.upload_slice(&[1.0f32, 2.0, 4.0, 8.0])?;
    /// let m = warpkit::CsrMatrix::from_parts([2, 3], offsets, indices, values)?;
    /// assert_eq!(m.to_dense()?.to_vec()?, [2.0, 0.0, 5.0, 0.0, 8.0, 0.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If the lengths disagree, the offsets do not rise from 0 to the number of values, or an index
    /// is not a column. The message says where.
    pub fn from_parts(
        shape: [usize; 2],
        offsets: DeviceArray<i64>,
        indices: DeviceArray<i32>,
        values: DeviceArray<T>,
    ) -> Result<Self> {
        let (op, entries) = ("from_parts", values.len());
        during(op, || {
            check::sides(shape)?;
            check::line("values", &values)?;
            check::length("indices", &indices, entries, "one for each value")?;
            check::length(
                "offsets",
                &offsets,
                shape[0] + 1,
                "one for each row, and one more",
            )?;
            for device in [offsets.device(), indices.device()] {
                values.device().expect_same(device, "array")?;
            }
            let (offsets, indices) = (unrecorded(offsets)?, unrecorded(indices)?);
            check::offsets(&offsets, entries)?;
            check::indices("column", &indices, shape[1], Some(&offsets))?;
            // SAFETY: all but the indices' order is checked above. If they are not in order, the
            // pattern only numbers the rows, which does not read them.
            unsafe {
                if rows_ascend(&offsets, &indices)? {
                    return Self::assemble(shape[1], offsets, indices, values);
                }
                let pattern = Pattern::new(offsets, indices, shape[1], entries)?;
                let keys = keys_of(&pattern.row_numbers(op)?, &pattern.indices, shape[1])?;
                drop(pattern);
                Self::from_keys(op, shape, keys, &values)
            }
        })
    }

    /// The matrix that has each of `values` at its row and column, in any order. Repeats are summed.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let (rows, columns) = (device.upload_slice(&[1, 0, 1])?, device.upload_slice(&[0, 1, 0])?);
    /// let values = device.upload_slice(&[1.0f32, 2.0, 4.0])?;
    /// let m = warpkit::CsrMatrix::from_triplets([2, 2], &rows, &columns, &values)?;
    /// assert_eq!(m.to_dense()?.to_vec()?, [0.0, 2.0, 5.0, 0.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If the lengths disagree, or an index is out of range. The message says where.
    pub fn from_triplets(
        shape: [usize; 2],
        rows: &DeviceRef<i32>,
        columns: &DeviceRef<i32>,
        values: &DeviceRef<T>,
    ) -> Result<Self> {
        let op = "from_triplets";
        during(op, || {
            check::sides(shape)?;
            check::line("values", values)?;
            check::length("rows", rows, values.len(), "one for each value")?;
            check::length("columns", columns, values.len(), "one for each value")?;
            check::indices("row", rows, shape[0], None)?;
            check::indices("column", columns, shape[1], None)?;
            let keys = keys_of(&rows.on(values.stream())?, columns, shape[1])?;
            // SAFETY: the shape, the lengths and the indices are checked above.
            unsafe { Self::from_keys(op, shape, keys, values) }
        })
    }

    /// # Safety
    /// The sides fit `i32`. Each value has a key on its device, which is a place in that shape.
    unsafe fn from_keys(
        op: &'static str,
        [rows, columns]: [usize; 2],
        mut keys: DeviceArray<i64>,
        values: &DeviceRef<T>,
    ) -> Result<Self> {
        let [previous, next] = neighbours(&keys)?;
        let mut values = if next.lazy().lt(&previous).count()?.item()? == 0 {
            values.to_contiguous()?
        } else {
            let order = order_of(&keys.lazy(), rows as u64 * columns as u64)?;
            keys = keys.select(Axis(0), &order)?;
            values.select(Axis(0), &order)?
        };

        let (stream, [previous, next]) = (keys.stream().clone(), neighbours(&keys)?);
        if next.lazy().eq(&previous).count()?.item()? > 0 {
            // Each run of one key is summed as a row is.
            let cuts = (next.lazy().index(Axis(0)) + 1).extract(next.lazy().ne(&previous))?;
            let mut runs = stream.full(&[cuts.len() + 2], values.len() as i64)?;
            runs.slice_mut(s![..1])?.fill(0)?;
            cuts.copy_into(&mut *runs.slice_mut(s![1..-1])?)?;
            drop(cuts);
            keys = keys.select(Axis(0), &*runs.slice(s![..-1])?)?;
            // SAFETY: the runs rise from 0 to the number of values, and sums read no indices.
            values = unsafe {
                let runs = Pattern::new(runs, stream.zeros(&[0])?, 0, values.len())?;
                runs.with(values.raw()).row_sums(op, 1.0)?
            };
        }

        let row_numbers = stream.arange(0, rows as i64 + 1, 1)?;
        let offsets = keys.searchsorted(row_numbers.lazy() * columns as i64, Side::Left)?;
        let indices = keys.map(|key| (key % columns as i64).cast())?;
        // SAFETY: the keys now ascend, and the caller ensures that they are within the shape.
        unsafe { Self::assemble(columns, offsets, indices, values) }
    }

    /// The elements of `dense` that are not zero. NaN is not zero.
    ///
    /// ```
    /// # use warpkit::ndarray::array;
    /// let dense = warpkit::Device::auto()?.upload(&array![[0.0f32, 7.0], [0.0, 0.0]])?;
    /// assert_eq!(warpkit::CsrMatrix::from_dense(&dense)?.values().to_vec()?, [7.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// Unless it has two axes.
    pub fn from_dense(dense: &DeviceRef<T>) -> Result<Self> {
        during("from_dense", || {
            let &[rows, columns] = dense.shape() else {
                let shape = dense.shape();
                return check::refuse(format!("a matrix has two axes, but the shape is {shape:?}"));
            };
            check::sides([rows, columns])?;
            let is_stored = dense.lazy().ne(T::default());
            let offsets = offsets_of(&is_stored.count_axis(Axis(1))?)?;
            let indices = dense.lazy().index(Axis(1)).cast().extract(&is_stored)?;
            // SAFETY: one mask gave all three, in row-major order.
            unsafe { Self::assemble(columns, offsets, indices, dense.extract(&is_stored)?) }
        })
    }

    /// A new matrix whose rows are this one's columns. It takes a sort of the entries.
    ///
    /// The parts of a matrix in compressed sparse column form are those of its transpose.
    ///
    /// ```
    /// # use warpkit::ndarray::array;
    /// let dense = warpkit::Device::auto()?.upload(&array![[1.0f32, 0.0, 2.0], [3.0, 0.0, 0.0]])?;
    /// let transposed = warpkit::CsrMatrix::from_dense(&dense)?.transpose()?;
    /// assert_eq!(transposed.to_dense()?.to_vec()?, dense.t().to_vec()?);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn transpose(&self) -> Result<Self> {
        let op = "transpose";
        during(op, || {
            let offsets = offsets_of(&self.indices().bincount(self.ncols())?)?;
            let order = order_of(&self.indices().lazy().cast(), self.ncols() as u64)?;
            let indices = self.pattern.row_numbers(op)?.select(Axis(0), &order)?;
            let values = self.values.select(Axis(0), &order)?;
            // SAFETY: the sort is stable, so each column's rows ascend.
            unsafe { Self::assemble(self.nrows(), offsets, indices, values) }
        })
    }
}
