//! The histograms of arrays and expressions.

use ndarray::Axis;

use super::Expr;
use super::reductions::{Axes, split_axes};
use crate::array::{DeviceArray, DeviceRef};
use crate::element::Numeric;
use crate::error::{Result, during};
use crate::ops::histogram::count;
use crate::ops::stats::Input;
use crate::options::Bins;

fn histogram(
    op: &'static str,
    input: Result<Input<'_>>,
    axes: Option<&[Axis]>,
    bins: &Bins,
) -> Result<DeviceArray<i64>> {
    during(op, || {
        let input = input?;
        let [axes, mut shape] = split_axes(input.shape, axes)?;
        shape.push(bins.count());
        let counts = input.fused.stream.zeros(&shape)?;
        // SAFETY: `split_axes` has checked the axes, and the new array has the others and the bins.
        unsafe { count(op, input, (&axes, bins), counts.raw())? };
        Ok(counts)
    })
}

/// # Histograms
impl<T: Numeric> DeviceRef<T> {
    /// How many elements are in each of the bins. Those in none, such as NaN, are not counted.
    ///
    /// With [given edges](Bins::from_edges), this waits for the stream, as an upload does.
    ///
    /// ```
    /// use warpkit::{Bins, Device};
    ///
    /// let x = Device::auto()?.upload_slice(&[0.0f32, 0.5, 1.0, 3.0, 4.0])?;
    /// assert_eq!(x.histogram(&Bins::equal(3, 0.0..=3.0)?)?.to_vec()?, [2, 1, 1]);
    /// assert_eq!(x.histogram(&Bins::from_edges(&[0.5, 1.0, 9.0])?)?.to_vec()?, [1, 3]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn histogram(&self, bins: &Bins) -> Result<DeviceArray<i64>> {
        self.lazy().histogram(bins)
    }

    /// A [`histogram`](Self::histogram) of each line along one axis or several. The result has the
    /// other axes, and then one for the bins.
    ///
    /// ```
    /// use warpkit::ndarray::{Axis, array};
    /// use warpkit::{Bins, Device};
    ///
    /// let x = Device::auto()?.upload(&array![[0u8, 200], [10, 20], [20, 255]])?;
    /// let counts = x.histogram_axis(Axis(0), &Bins::equal(2, 0.0..=256.0)?)?;
    /// assert_eq!(counts.to_vec()?, [3, 0, 1, 2]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If an axis does not exist or is named twice.
    pub fn histogram_axis(&self, axes: impl Axes, bins: &Bins) -> Result<DeviceArray<i64>> {
        self.lazy().histogram_axis(axes, bins)
    }

    /// `count` [equal bins](Bins::equal) from the smallest element to the largest, or from 0 to 1
    /// if there are none. This waits for the device.
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.upload_slice(&[2, 3, 8])?;
    /// let bins = x.equal_bins(2)?;
    /// assert_eq!((bins.edges(), x.histogram(&bins)?.to_vec()?), (vec![2.0, 5.0, 8.0], vec![2, 1]));
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If `count` is not from 1 to 2^31, or an element is NaN or infinite.
    pub fn equal_bins(&self, count: usize) -> Result<Bins> {
        self.lazy().equal_bins(count)
    }
}

/// # Histograms
impl<T: Numeric> Expr<'_, T> {
    /// As [`DeviceRef::histogram`].
    pub fn histogram(&self, bins: &Bins) -> Result<DeviceArray<i64>> {
        histogram("histogram", self.input(), None, bins)
    }

    /// As [`DeviceRef::histogram_axis`].
    pub fn histogram_axis(&self, axes: impl Axes, bins: &Bins) -> Result<DeviceArray<i64>> {
        histogram("histogram_axis", self.input(), Some(axes.as_axes()), bins)
    }

    /// As [`DeviceRef::equal_bins`].
    pub fn equal_bins(&self, count: usize) -> Result<Bins> {
        during("equal_bins", || {
            if self.input()?.shape.contains(&0) {
                return Bins::equal(count, 0.0..=1.0);
            }
            let (low, high) = (self.min()?, self.max()?);
            Bins::equal(count, T::TO_F64(low.item()?)..=T::TO_F64(high.item()?))
        })
    }
}
