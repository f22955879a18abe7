//! Statistics that stay on the device, to read, merge or apply.

use ndarray::{Array, ArrayD, ArrayRef, Dimension};

use super::Moments;
use super::launch::{self, Input, StatsViews, Work};
use crate::array::{DeviceArray, DeviceRef, RawView};
use crate::device::{Device, Stream};
use crate::element::Real;
use crate::error::{Error, ErrorKind, Result, during};
use crate::host_memory::reserve;
use crate::layout::element_count;
use crate::ops::expect_output;
use crate::options::StatsOptions;

/// The mean, variance and standard deviation of an array, on its device.
///
/// Each has the array's shape without the axis, or no axes if there was none. They can also scale
/// other data, as a fitted scaler does:
///
/// ```
/// use warpkit::ndarray::{Axis, array};
/// use warpkit::{Device, StatsOptions};
///
/// let device = Device::auto()?;
/// let training = device.upload(&array![[0.0f32, 10.0], [2.0, 30.0]])?;
/// let fit = training.stats_with(StatsOptions::new().axis(Axis(0)))?;
/// assert_eq!(fit.std().to_vec()?, [1.0, 10.0]);
///
/// let test = device.upload(&array![[4.0, 0.0]])?;
/// assert_eq!(fit.normalize(&test)?.to_vec()?, [3.0, -2.0]);
/// # warpkit::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct Stats<T: Real> {
    /// The bytes of each sample's moments.
    moments: DeviceArray<u8>,
    mean: DeviceArray<T>,
    variance: DeviceArray<T>,
    std: DeviceArray<T>,
    options: StatsOptions,
}

impl<T: Real> Stats<T> {
    /// New statistics of `shape`.
    ///
    /// # Safety
    /// Unless it fails, `write` writes all of them.
    pub(super) unsafe fn build(
        op: &'static str,
        stream: &Stream,
        shape: &[usize],
        options: StatsOptions,
        write: impl FnOnce(StatsViews<'_>) -> Result<()>,
    ) -> Result<Self> {
        let samples = element_count(shape).unwrap_or(usize::MAX);
        // SAFETY: they are returned only if `write` succeeds, and the caller ensures that it then
        // has written them.
        let stats = unsafe {
            Self {
                mean: DeviceArray::uninit(op, stream, shape)?,
                variance: DeviceArray::uninit(op, stream, shape)?,
                std: DeviceArray::uninit(op, stream, shape)?,
                moments: DeviceArray::uninit(op, stream, &[samples, Moments::BYTES])?,
                options,
            }
        };
        write(stats.views())?;
        Ok(stats)
    }

    pub(super) fn views(&self) -> StatsViews<'_> {
        [
            self.moments.raw(),
            self.mean.raw(),
            self.variance.raw(),
            self.std.raw(),
        ]
    }

    /// Checks that an array of `shape` has statistics of this shape.
    pub(super) fn expect_suited_to(&self, shape: &[usize]) -> Result<()> {
        let (wanted, own) = (self.options.statistics_shape(shape)?, self.mean.shape());
        if wanted[..] == *own {
            return Ok(());
        }
        let message = format!(
            "data of shape {shape:?} needs statistics of shape {wanted:?}, but these have {own:?}"
        );
        Err(Error::unnamed(ErrorKind::Shape, message))
    }

    /// The mean.
    pub fn mean(&self) -> &DeviceArray<T> {
        &self.mean
    }

    /// The variance.
    pub fn variance(&self) -> &DeviceArray<T> {
        &self.variance
    }

    /// The standard deviation.
    pub fn std(&self) -> &DeviceArray<T> {
        &self.std
    }

    /// The options that they were taken with.
    pub fn options(&self) -> StatsOptions {
        self.options
    }

    /// Downloads the partial results, which can be merged with those from anywhere else.
    ///
    /// # Errors
    /// If `D` is not the number of axes that the statistics have.
    ///
    /// ```
    /// # use warpkit::ndarray::Ix0;
    /// let stats = warpkit::Device::auto()?.upload_slice(&[1.0f32, 5.0])?.stats()?;
    /// let moments = stats.moments::<Ix0>()?.into_scalar();
    /// assert_eq!((moments.count(), moments.mean(), moments.m2()), (2, 3.0, 8.0));
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn moments<D: Dimension>(&self) -> Result<Array<Moments, D>> {
        during("moments", || {
            let (bytes, shape) = (self.moments.to_vec()?, self.mean.shape());
            let moments = bytes
                .chunks_exact(Moments::BYTES)
                .map(|bytes| Moments(bytemuck::pod_read_unaligned(bytes)));
            ArrayD::from_shape_vec(shape, moments.collect())
                .and_then(ArrayD::into_dimensionality)
                .map_err(|_| {
                    let message = format!(
                        "the statistics have shape {shape:?}, not {} axes",
                        D::NDIM.unwrap_or_default()
                    );
                    Error::unnamed(ErrorKind::Shape, message)
                })
        })
    }

    /// The statistics that have these `moments`. `options` say how they were taken and are applied.
    ///
    /// # Errors
    /// If no array would have statistics of that shape with those options.
    ///
    /// ```
    /// use warpkit::ndarray::arr0;
    /// use warpkit::{Device, Moments, Stats, StatsOptions};
    ///
    /// let moments = arr0(Moments::new(4, 10.0, 16.0)?);
    /// let stats = Stats::<f32>::from_moments(&Device::auto()?, &moments, StatsOptions::new())?;
    /// assert_eq!(stats.std().item()?, 2.0);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn from_moments<D: Dimension>(
        device: &Device,
        moments: &ArrayRef<Moments, D>,
        options: StatsOptions,
    ) -> Result<Self> {
        let op = "from_moments";
        during(op, || {
            let shape = moments.shape();
            if options.statistics_shape(&vec![1; shape.len() + 1])?.len() != shape.len() {
                let message = format!("moments of shape {shape:?} need an axis in the options");
                return Err(Error::unnamed(ErrorKind::Shape, message));
            }
            let mut records = reserve(moments.len())?;
            records.extend(moments.iter().map(Moments::to_bytes));
            let uploaded = device.upload_slice(records.as_flattened())?;
            // SAFETY: the upload has moments for each sample.
            unsafe { Self::summarizing(op, uploaded.raw(), shape, options) }
        })
    }

    /// The statistics that have these `moments`, on their stream.
    ///
    /// # Safety
    /// They are dense, with the bytes of valid moments for each element of `shape`.
    pub(crate) unsafe fn summarizing(
        op: &'static str,
        moments: &RawView,
        shape: &[usize],
        options: StatsOptions,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the moments, and summarizing writes everything.
        unsafe {
            Self::build(op, moments.stream(), shape, options, |views| {
                launch::summarize(op, &[moments], views, options)
            })
        }
    }

    /// The statistics of both arrays joined along the axis, with this one's options.
    ///
    /// # Errors
    /// If they differ in shape, axis or device. Between devices, merge their [`Moments`].
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let first = device.upload_slice(&[1.0f64, 2.0])?.stats()?;
    /// let second = device.upload_slice(&[6.0])?.stats()?;
    /// assert_eq!(first.merge(&second)?.mean().item()?, 3.0);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn merge(&self, other: &Self) -> Result<Self> {
        let op = "merge";
        let [own, others] = [self, other].map(|stats| (stats.mean.shape(), stats.options.axis));
        if own != others {
            let describe = |(shape, axis): (_, Option<usize>)| match axis {
                Some(axis) => format!("of shape {shape:?} along axis {axis}"),
                None => "over everything".to_owned(),
            };
            let message = format!(
                "statistics {} do not merge with those {}",
                describe(own),
                describe(others)
            );
            return Err(Error::new(ErrorKind::Shape, op, message));
        }
        let parts = [self.moments.raw(), other.moments.raw()];
        // SAFETY: both parts have the result's shape, and summarizing writes everything.
        unsafe {
            Self::build(op, self.mean.stream(), own.0, self.options, |views| {
                launch::summarize(op, &parts, views, self.options)
            })
        }
    }

    /// `(x - mean) / std` with these statistics, clipped if the options say so. Where `std` is 0 it
    /// is `x - mean`. `x` may have any length along the axis.
    ///
    /// # Errors
    /// If the other axes of `x` do not match, or it is on another device.
    pub fn normalize(&self, x: &DeviceRef<T>) -> Result<DeviceArray<T>> {
        // SAFETY: `score` writes each element of a new array, which nothing overlaps.
        unsafe {
            x.result("normalize", x.shape(), |out| {
                self.score("normalize", x.raw(), out)
            })
        }
    }

    /// [`normalize`](Self::normalize) into `out`, which has the shape of `x`.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let fit = device.upload_slice(&[1.0f32, 5.0])?.stats()?;
    /// let mut z = device.zeros(&[1])?;
    /// fit.normalize_into(&*device.upload_slice(&[9.0])?, &mut z)?;
    /// assert_eq!(z.item()?, 3.0);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn normalize_into(&self, x: &DeviceRef<T>, out: &mut DeviceRef<T>) -> Result<()> {
        // SAFETY: `out` is borrowed mutably, so it is apart from `x`.
        unsafe { self.score("normalize_into", x.raw(), out.raw()) }
    }

    /// [`normalize`](Self::normalize), overwriting `x`.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let fit = device.upload_slice(&[1.0f32, 5.0])?.stats()?;
    /// let mut x = device.upload_slice(&[9.0])?;
    /// fit.normalize_in_place(&mut x)?;
    /// assert_eq!(x.item()?, 3.0);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn normalize_in_place(&self, x: &mut DeviceRef<T>) -> Result<()> {
        // SAFETY: `x` is borrowed mutably, and is the only data that is read.
        unsafe { self.score("normalize_in_place", x.raw(), x.raw()) }
    }

    /// # Safety
    /// Both hold `T`, and `output` may be written and is `input` or apart from it.
    unsafe fn score(&self, op: &'static str, input: &RawView, output: &RawView) -> Result<()> {
        during(op, || {
            self.expect_suited_to(input.shape())?;
            expect_output(output, input.shape())?;
            let moments = self.moments.raw();
            let work = Work::Score { moments, output };
            // SAFETY: the shapes are checked above, and the caller ensures the rest.
            unsafe { launch::run(op, Input::of(input), work, self.options) }
        })
    }
}
