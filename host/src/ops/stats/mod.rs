//! Statistics and z-scores.

mod fitted;
mod launch;
mod moments;

pub use fitted::Stats;
pub(crate) use launch::Input;
use launch::Work;
pub use moments::Moments;

use super::expect_output;
use crate::array::{DeviceArray, DeviceRef, RawView};
use crate::element::Real;
use crate::error::{Result, during};
use crate::options::StatsOptions;

impl Input<'_> {
    /// The statistics of these values, which are of type `T`.
    pub fn stats<T: Real>(self, options: StatsOptions) -> Result<Stats<T>> {
        let (op, shape) = ("stats", options.statistics_shape(self.shape)?);
        // SAFETY: the options suit the shape and give that of the statistics, and measuring writes
        // all of those.
        unsafe {
            Stats::build(op, self.fused.stream, &shape, options, |views| {
                launch::run(op, self, Work::Measure(views), options)
            })
        }
    }

    /// The z-scores of these values, which are of type `T`.
    pub fn normalized<T: Real>(self, options: StatsOptions) -> Result<DeviceArray<T>> {
        let op = "normalize";
        // SAFETY: normalizing writes every element, and nothing overlaps a new array.
        unsafe {
            let result = DeviceArray::uninit(op, self.fused.stream, self.shape)?;
            self.normalize(op, result.raw(), options)?;
            Ok(result)
        }
    }

    /// # Safety
    /// `output` may be written, has the values' type, and is their array or apart from all of them.
    unsafe fn normalize(
        self,
        op: &'static str,
        output: &RawView,
        options: StatsOptions,
    ) -> Result<()> {
        during(op, || {
            options.statistics_shape(self.shape)?;
            expect_output(output, self.shape)?;
            // SAFETY: the options and the shape are checked above, and the caller ensures the rest.
            unsafe { launch::run(op, self, Work::Normalize { output }, options) }
        })
    }
}

/// # Statistics
impl<T: Real> DeviceRef<T> {
    /// The mean, variance and standard deviation of all elements, from one read of them.
    ///
    /// The sums are wider than `f32` and cannot cancel or overflow, so each result is right if its
    /// type can hold it. The same call on the same card gives the same bits.
    ///
    /// | Values | Mean | Variance and deviation |
    /// |---|---|---|
    /// | none | NaN | NaN |
    /// | no more than `ddof` | the mean | NaN |
    /// | with a NaN, unless omitted | NaN | NaN |
    /// | with infinities | that infinity, or NaN for both signs | NaN |
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.upload_slice(&[40000.0f32, 40001.0, 40002.0, 40003.0])?;
    /// let stats = x.stats()?;
    /// assert_eq!((stats.mean().item()?, stats.variance().item()?), (40001.5, 1.25));
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn stats(&self) -> Result<Stats<T>> {
        self.stats_with(StatsOptions::new())
    }

    /// [`stats`](Self::stats) along an axis, with `ddof`, or without the NaNs. [`Stats`] has an
    /// example.
    ///
    /// # Errors
    /// If there is no such axis, or the clipping limit is not positive.
    pub fn stats_with(&self, options: StatsOptions) -> Result<Stats<T>> {
        during("stats", || Input::of(self.raw()).stats(options))
    }

    /// Replaces `out` by this array's statistics, taken with the options that `out` has.
    ///
    /// # Errors
    /// If they would have another shape, or `out` is on another device.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let mut stats = device.upload_slice(&[1.0f32, 3.0])?.stats()?;
    /// device.upload_slice(&[4.0, 5.0, 6.0])?.stats_into(&mut stats)?;
    /// assert_eq!(stats.mean().item()?, 5.0);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn stats_into(&self, out: &mut Stats<T>) -> Result<()> {
        let op = "stats_into";
        during(op, || {
            out.expect_suited_to(self.shape())?;
            let work = Work::Measure(out.views());
            // SAFETY: `out` suits this shape, as just checked, and has this type.
            unsafe { launch::run(op, Input::of(self.raw()), work, out.options()) }
        })
    }

    /// The z-scores `(x - mean) / std` over all elements. A constant array gives zeros, and one
    /// whose [`stats`](Self::stats) have a deviation of NaN gives NaN.
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.upload_slice(&[1.0f32, 5.0])?;
    /// assert_eq!(x.normalize()?.to_vec()?, [-1.0, 1.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn normalize(&self) -> Result<DeviceArray<T>> {
        self.normalize_with(StatsOptions::new())
    }

    /// [`normalize`](Self::normalize) along an axis, with `ddof`, without the NaNs, or clipped.
    ///
    /// # Errors
    /// If there is no such axis, or the clipping limit is not positive.
    ///
    /// ```
    /// use warpkit::ndarray::{Axis, array};
    /// use warpkit::{Device, StatsOptions};
    ///
    /// let cells = Device::auto()?.upload(&array![[1.0f32, 7.0], [2.0, 7.0], [3.0, 7.0]])?;
    /// let scaled = cells.normalize_with(StatsOptions::new().axis(Axis(0)).ddof(1).clip(10.0))?;
    /// assert_eq!(scaled.to_vec()?, [-1.0, 0.0, 0.0, 0.0, 1.0, 0.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn normalize_with(&self, options: StatsOptions) -> Result<DeviceArray<T>> {
        Input::of(self.raw()).normalized(options)
    }

    /// [`normalize_with`](Self::normalize_with) into `out`, which has this array's shape.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let (x, mut z) = (device.upload_slice(&[1.0f32, 5.0])?, device.zeros(&[2])?);
    /// x.normalize_into(&mut z, warpkit::StatsOptions::new())?;
    /// assert_eq!(z.to_vec()?, [-1.0, 1.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn normalize_into(&self, out: &mut DeviceRef<T>, options: StatsOptions) -> Result<()> {
        // SAFETY: `out` is borrowed mutably, so it is apart from this array.
        unsafe { Input::of(self.raw()).normalize("normalize_into", out.raw(), options) }
    }

    /// [`normalize_with`](Self::normalize_with), overwriting this array.
    ///
    /// ```
    /// let mut x = warpkit::Device::auto()?.upload_slice(&[1.0f32, 5.0])?;
    /// x.normalize_in_place(warpkit::StatsOptions::new())?;
    /// assert_eq!(x.to_vec()?, [-1.0, 1.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn normalize_in_place(&mut self, options: StatsOptions) -> Result<()> {
        // SAFETY: this array is borrowed mutably, and is the only one that is read.
        unsafe { Input::of(self.raw()).normalize("normalize_in_place", self.raw(), options) }
    }
}
