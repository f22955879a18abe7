//! Sums, counts and statistics.

use ndarray::{Axis, arr0};
use warpkit_kernels::sparse::rows::Rows;
use warpkit_kernels::sparse::{JOIN_MOMENTS, MEASURE_ROWS};

use super::CsrMatrix;
use super::pattern::{neighbours, pointer};
use crate::array::{DeviceArray, RawView};
use crate::element::Real;
use crate::error::{Result, during};
use crate::layout::Layout;
use crate::ops::stats::{Moments, Stats};
use crate::options::{NanPolicy, StatsOptions};

/// # Reductions
///
/// As for a dense array, `Axis(0)` gives a result for each column, and `Axis(1)` one for each row.
/// Any other axis is an error.
impl<T: Real> CsrMatrix<T> {
    /// The sums along `axis`, as accurate as [a dense array's](crate::DeviceRef::sum_axis).
    ///
    /// ```
    /// # use warpkit::ndarray::{Axis, array};
    /// let dense = warpkit::Device::auto()?.upload(&array![[1.0f32, 0.0], [3.0, 8.0]])?;
    /// assert_eq!(warpkit::CsrMatrix::from_dense(&dense)?.sum_axis(Axis(0))?.to_vec()?, [4.0, 8.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn sum_axis(&self, axis: Axis) -> Result<DeviceArray<T>> {
        self.total("sum_axis", axis, |_| 1.0)
    }

    /// The means along `axis`, zeros included.
    ///
    /// ```
    /// # use warpkit::ndarray::{Axis, array};
    /// let dense = warpkit::Device::auto()?.upload(&array![[1.0f32, 0.0], [3.0, 8.0]])?;
    /// assert_eq!(warpkit::CsrMatrix::from_dense(&dense)?.mean_axis(Axis(1))?.to_vec()?, [0.5, 5.5]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn mean_axis(&self, axis: Axis) -> Result<DeviceArray<T>> {
        self.total("mean_axis", axis, |length| length as f64)
    }

    /// The sums along `axis`, over the `divisor` of its length.
    fn total(
        &self,
        op: &'static str,
        axis: Axis,
        divisor: fn(usize) -> f64,
    ) -> Result<DeviceArray<T>> {
        during(op, || {
            Layout::expect_axis(&self.shape(), axis.index())?;
            let divisor = divisor(self.shape()[axis.index()]);
            // SAFETY: a matrix has a value for each entry, and the pass is its own.
            unsafe {
                match (axis, self.summing_pass()) {
                    (Axis(0), Some(pass)) => self.column_sums(op, pass, None, divisor),
                    (Axis(0), None) => self.transpose()?.operand().row_sums(op, divisor),
                    _ => self.operand().row_sums(op, divisor),
                }
            }
        })
    }

    /// The numbers of stored entries along `axis`. A stored zero counts.
    ///
    /// ```
    /// # use warpkit::ndarray::{Axis, array};
    /// let dense = warpkit::Device::auto()?.upload(&array![[1.0f32, 0.0], [3.0, 8.0]])?;
    /// assert_eq!(warpkit::CsrMatrix::from_dense(&dense)?.count_axis(Axis(0))?.to_vec()?, [2, 1]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn count_axis(&self, axis: Axis) -> Result<DeviceArray<i64>> {
        during("count_axis", || {
            Layout::expect_axis(&self.shape(), axis.index())?;
            if axis == Axis(0) {
                return self.indices().on(self.stream())?.bincount(self.ncols());
            }
            let [starts, ends] = neighbours(self.offsets())?;
            ends.on(self.stream())?.sub(&starts)
        })
    }

    /// The mean, variance and standard deviation, zeros included. They are those that
    /// [the dense matrix](crate::DeviceRef::stats_with) has, to the same accuracy.
    ///
    /// ```
    /// use warpkit::ndarray::{Axis, array};
    /// use warpkit::{CsrMatrix, Device, StatsOptions};
    ///
    /// let dense = Device::auto()?.upload(&array![[1.0f32, 0.0], [3.0, 8.0]])?;
    /// let stats = CsrMatrix::from_dense(&dense)?.stats_with(StatsOptions::new().axis(Axis(0)).ddof(1))?;
    /// assert_eq!(stats.variance().to_vec()?, [2.0, 32.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn stats_with(&self, options: StatsOptions) -> Result<Stats<T>> {
        let op = "stats";
        during(op, || {
            let &[samples] = &options.statistics_shape(&self.shape())?[..] else {
                let zeros = self.nrows() as u64 * self.ncols() as u64 - self.nnz() as u64;
                let moments = arr0(Moments::new(zeros, 0.0, 0.0)?);
                let absent = Stats::from_moments(self.values.device(), &moments, options)?;
                let stored = self.values.stats_with(options)?;
                // The larger sample goes first, so that the mean does not cancel.
                return match zeros > self.nnz() as u64 {
                    true => absent.merge(&stored),
                    false => stored.merge(&absent),
                };
            };
            let omit_nan = options.nan == NanPolicy::Omit;
            // SAFETY: each way writes the moments of every sample, and the passes are this matrix's.
            unsafe {
                let bytes =
                    DeviceArray::<u8>::uninit(op, self.stream(), &[samples, Moments::BYTES])?;
                let moments = bytes.raw();
                match (options.axis, self.measuring_passes()) {
                    (Some(0), Some(passes)) => self.measure_columns(op, passes, omit_nan, moments),
                    (Some(0), None) => self.transpose()?.measure_rows(op, omit_nan, moments),
                    _ => self.measure_rows(op, omit_nan, moments),
                }?;
                Stats::summarizing(op, moments, &[samples], options)
            }
        })
    }

    /// Writes each row's moments.
    ///
    /// # Safety
    /// `moments` is a new array with room for them.
    unsafe fn measure_rows(
        &self,
        op: &'static str,
        omit_nan: bool,
        moments: &RawView,
    ) -> Result<()> {
        let grid = self.pattern.outline.warps(MEASURE_ROWS.info());
        let (join, results) = (
            (&JOIN_MOMENTS, Moments::BYTES),
            (moments, 1, pointer(Some(moments))),
        );
        // SAFETY: the kernel keeps the moments of each part, and the caller vouches for the results.
        unsafe {
            self.operand()
                .reduce_rows(op, join, results, None, |queue, params| {
                    queue.launch(&MEASURE_ROWS, grid, &Rows { omit_nan, ..params })
                })
        }
    }
}
