//! Sums and counts by label.

use ndarray::{Axis, s};

use super::Expr;
use super::indices::Role;
use crate::array::{DeviceArray, DeviceRef, RawView};
use crate::element::{DType, Integer, Numeric};
use crate::error::{Error, ErrorKind, Result, during};
use crate::layout::{Layout, PerAxis};
use crate::ops::fused::Fused;
use crate::ops::labels::{Terms, add_up};
use crate::ops::stats::Input;
use crate::plan::fusion::labels::Labelled;

/// About the scratch that a row takes while it is sorted by label.
const SORTING_BYTES: usize = 40;
/// Fewer rows than this are not worth a sort of their own.
const LEAST_SORTED_ROWS: usize = 1 << 12;

/// The sums of floats with many labels. Rows are sorted a part at a time, to bound the scratch.
///
/// # Safety
/// The terms are `f64`, and `labels` has one below their count for each row.
unsafe fn sum_sorted<I: Integer>(
    terms: &Terms<'_>,
    labels: &DeviceRef<I>,
    row_bytes: usize,
) -> Result<RawView> {
    let (sums, rows) = (terms.zeros(1)?, labels.len());
    let affordable = (rows / SORTING_BYTES)
        .saturating_mul(row_bytes)
        .max(LEAST_SORTED_ROWS);
    let part = rows.div_ceil(rows.div_ceil(affordable));
    for first in (0..rows).step_by(part) {
        let labels = labels
            .slice(s![first..rows.min(first + part)])?
            .on(terms.fused.stream)?
            .lazy();
        // Shorter keys take fewer passes.
        let order = match terms.matrix.count - 1 {
            0..=0xff => labels.cast::<u8>().argsort(Axis(0)),
            0x100..=0xffff => labels.cast::<u16>().argsort(Axis(0)),
            0x1_0000..=0xffff_ffff => labels.cast::<u32>().argsort(Axis(0)),
            _ => labels.argsort(Axis(0)),
        }?;
        let labels = labels.cast::<i64>().eval()?;
        // SAFETY: both are new arrays for these rows, and the caller vouches for the labels.
        unsafe { terms.add_runs(first, labels.raw(), Some(order.raw()), &sums)? };
    }
    Ok(sums)
}

/// # Labels
impl<T: Numeric> Expr<'_, T> {
    /// As [`DeviceRef::sum_by_label`].
    ///
    /// ```
    /// # use warpkit::ndarray::Axis;
    /// let device = warpkit::Device::auto()?;
    /// let (x, labels) = (device.upload_slice(&[1.0f32, 2.0, 3.0])?, device.upload_slice(&[1, 0, 1])?);
    /// assert_eq!(x.lazy().powi(2).sum_by_label(Axis(0), &labels, 2)?.to_vec()?, [4.0, 10.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn sum_by_label<I: Integer>(
        &self,
        axis: Axis,
        labels: &DeviceRef<I>,
        count: usize,
    ) -> Result<DeviceArray<T::Total>> {
        let op = "sum_by_label";
        during(op, || {
            let input = self.input()?;
            Layout::expect_axis(input.shape, axis.index())?;
            if labels.shape() != [input.shape[axis.index()]] {
                let (own, shape, axis) = (labels.shape(), input.shape, axis.index());
                let message = format!(
                    "labels of shape {own:?} are not one for each position of axis {axis} of {shape:?}"
                );
                return Err(Error::unnamed(ErrorKind::Shape, message));
            }
            Role::Label.count(op, labels, count)?;
            // SAFETY: the axis and the labels have been checked.
            unsafe { sum_checked::<T, I>(op, input, axis.index(), labels, count) }
        })
    }
}

/// # Safety
/// The input is of `T`, and `labels` has one below `count` for each position of its `axis`.
unsafe fn sum_checked<T: Numeric, I: Integer>(
    op: &'static str,
    input: Input<'_>,
    axis: usize,
    labels: &DeviceRef<I>,
    count: usize,
) -> Result<DeviceArray<T::Total>> {
    let Input {
        mut fused,
        value,
        shape,
    } = input;
    let (stream, mut result_shape) = (fused.stream, PerAxis::from_slice(shape));
    result_shape[axis] = count;
    if shape.contains(&0) {
        return stream.zeros(&result_shape);
    }
    let is_integer = T::TO_I64.is_some();
    let value = fused
        .program
        .cast(value, if is_integer { DType::I64 } else { DType::F64 });
    let matrix = Labelled { shape, axis, count };
    let terms = Terms {
        op,
        fused,
        value,
        matrix,
    };
    // SAFETY: the caller vouches for the labels, and each way gets the type that it takes. `add_up`
    // writes every element of the results.
    unsafe {
        let results = DeviceArray::uninit(op, stream, &result_shape)?;
        let sums = if matrix.is_few(stream.device().info()) {
            terms.sum_privately(labels.on(stream)?.cast::<u8>()?.raw())?
        } else if is_integer {
            terms.sum_atomically(labels.raw())?
        } else {
            sum_sorted(
                &terms,
                labels,
                matrix.columns() as usize * size_of::<T>() + size_of::<I>(),
            )?
        };
        add_up(op, &sums, axis, results.raw())?;
        Ok(results)
    }
}

/// # Labels
impl<T: Numeric> DeviceRef<T> {
    /// For each of the labels `0..count`, the sum of the positions of `axis` that have it. In the
    /// result, that axis runs through the labels. One that does not occur has sums of 0.
    ///
    /// Floats are summed in `f64` in a fixed order, and rounded once. Integers are summed in `i64`,
    /// which wraps. The call waits until the labels have been checked.
    ///
    /// ```
    /// # use warpkit::ndarray::{Axis, array};
    /// let device = warpkit::Device::auto()?;
    /// let points = device.upload(&array![[1.0f32, 2.0], [10.0, 20.0], [3.0, 4.0]])?;
    /// let labels = device.upload_slice(&[0, 1, 0])?;
    /// assert_eq!(points.sum_by_label(Axis(0), &labels, 2)?.to_vec()?, [4.0, 6.0, 10.0, 20.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If the axis does not exist, `labels` is not one axis of its length, or a label is out of range.
    pub fn sum_by_label<I: Integer>(
        &self,
        axis: Axis,
        labels: &DeviceRef<I>,
        count: usize,
    ) -> Result<DeviceArray<T::Total>> {
        self.lazy().sum_by_label(axis, labels, count)
    }
}

/// # Labels
impl<I: Integer> DeviceRef<I> {
    /// How often each of 0, 1, 2 and so on occurs, up to the largest element. The result has at least
    /// `min_length` counts. The call waits until the largest is known.
    ///
    /// ```
    /// let labels = warpkit::Device::auto()?.upload_slice(&[2, 0, 2])?;
    /// assert_eq!(labels.bincount(4)?.to_vec()?, [1, 0, 2, 0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// Unless the array has one axis, or if an element is negative.
    pub fn bincount(&self, min_length: usize) -> Result<DeviceArray<i64>> {
        let op = "bincount";
        during(op, || {
            if self.ndim() != 1 {
                let message = format!(
                    "the labels must have one axis, but have shape {:?}",
                    self.shape()
                );
                return Err(Error::unnamed(ErrorKind::Shape, message));
            }
            let count = Role::Label
                .count(op, self, isize::MAX as usize)?
                .max(min_length);
            let mut fused = Fused::new(self.stream());
            let (value, shape) = (fused.program.scalar(1, DType::I64), self.shape());
            // SAFETY: the count is above every label.
            unsafe {
                sum_checked::<i64, I>(
                    op,
                    Input {
                        fused,
                        value,
                        shape,
                    },
                    0,
                    self,
                    count,
                )
            }
        })
    }
}
