//! Normalizing from host memory to host memory, in pieces, on one device or several.

mod crew;
mod options;
mod piece;
mod pipeline;
mod tiling;

use std::slice;

use ndarray::{ArrayRef, Axis, Dimension};
pub use options::{HostOptions, Progress};
use piece::Piece;

use crate::device::{Device, expect_unrecorded};
use crate::element::Real;
use crate::error::{Error, ErrorKind, Result, during};
use crate::options::StatsOptions;

impl Device {
    /// Writes `(input - mean) / std` to `output`, both in host memory and of any layout.
    ///
    /// It computes what [`normalize_with`](crate::DeviceRef::normalize_with) does, but overlaps
    /// copies with kernels and takes arrays larger than the device's memory.
    ///
    /// ```
    /// use warpkit::ndarray::{Array2, Axis, array};
    /// use warpkit::{Device, StatsOptions};
    ///
    /// let x = array![[1.0f32, 10.0], [3.0, 30.0]];
    /// let mut z = Array2::zeros(x.raw_dim());
    /// Device::auto()?.normalize_host(&x, &mut z, StatsOptions::new().axis(Axis(0)))?;
    /// assert_eq!(z, array![[-1.0, -1.0], [1.0, 1.0]]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Shape`](ErrorKind::Shape) if the shapes differ or lack the axis, and
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) for a bad option; `output` is then
    /// untouched. If the device fails part of the way, some of `output` has been written.
    pub fn normalize_host<T: Real, D: Dimension>(
        &self,
        input: &ArrayRef<T, D>,
        output: &mut ArrayRef<T, D>,
        options: StatsOptions,
    ) -> Result<()> {
        self.normalize_host_with(input, output, options, HostOptions::new())
    }

    /// As [`normalize_host`](Self::normalize_host), with a budget of device memory or reports of
    /// progress.
    ///
    /// ```
    /// use warpkit::ndarray::Array1;
    /// use warpkit::{Device, HostOptions, Progress, StatsOptions};
    ///
    /// let x = Array1::from_shape_fn(100_000, |i| (i % 2) as f32);
    /// let mut z = Array1::zeros(x.len());
    /// let report = |progress: Progress| println!("{:.0}%", 100.0 * progress.fraction());
    /// let host = HostOptions::new().device_budget(256 << 10).progress(&report);
    /// Device::auto()?.normalize_host_with(&x, &mut z, StatsOptions::new(), host)?;
    /// assert_eq!((z[0], z[99_999]), (-1.0, 1.0));
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn normalize_host_with<T: Real, D: Dimension>(
        &self,
        input: &ArrayRef<T, D>,
        output: &mut ArrayRef<T, D>,
        options: StatsOptions,
        host: HostOptions<'_>,
    ) -> Result<()> {
        during("normalize_host", || {
            normalize_across(slice::from_ref(self), input, output, options, host)
        })
    }
}

/// As [`Device::normalize_host_with`], with the work shared evenly among `devices`.
///
/// The devices' partial statistics are merged, so the result is that of the whole array and not of
/// each share. It is tested with several simulators and with two handles on one GPU, and has not
/// run on two cards.
///
/// ```
/// use warpkit::ndarray::{Array1, array};
/// use warpkit::{Device, HostOptions, StatsOptions, normalize_across};
///
/// let devices = [Device::auto()?, Device::auto()?];
/// let (x, mut z) = (array![0.0, 0.0, 4.0, 4.0], Array1::zeros(4));
/// normalize_across(&devices, &x, &mut z, StatsOptions::new(), HostOptions::new())?;
/// assert_eq!(z, array![-1.0, -1.0, 1.0, 1.0]);
/// # warpkit::Result::Ok(())
/// ```
///
/// # Errors
///
/// As [`Device::normalize_host`], and [`InvalidArgument`](ErrorKind::InvalidArgument) for an empty
/// list of devices.
pub fn normalize_across<T: Real, D: Dimension>(
    devices: &[Device],
    input: &ArrayRef<T, D>,
    output: &mut ArrayRef<T, D>,
    options: StatsOptions,
    host: HostOptions<'_>,
) -> Result<()> {
    let whole = Piece {
        input: input.view().into_dyn(),
        output: output.view_mut().into_dyn(),
    };
    during("normalize_across", || {
        normalize(devices, whole, options, host)
    })
}

fn normalize<T: Real>(
    devices: &[Device],
    whole: Piece<'_, T>,
    options: StatsOptions,
    host: HostOptions<'_>,
) -> Result<()> {
    expect_unrecorded("work on host arrays; do it before or between replays")?;
    if devices.is_empty() {
        return Err(Error::unnamed(
            ErrorKind::InvalidArgument,
            "the list of devices is empty",
        ));
    }
    let (shape, output_shape) = (whole.input.shape(), whole.output.shape());
    if shape != output_shape {
        let message = format!("the input has shape {shape:?} and the output {output_shape:?}");
        return Err(Error::unnamed(ErrorKind::Shape, message));
    }
    options.statistics_shape(shape)?;
    if whole.input.is_empty() {
        host.progress
            .inspect(|report| report(Progress { done: 0, total: 0 }));
        return Ok(());
    }
    let (whole, order) = whole.in_memory_order();
    let axis = order.iter().position(|&old| Some(old) == options.axis);
    pipeline::normalize(
        devices,
        whole,
        axis,
        axis.map_or(options, |axis| options.axis(Axis(axis))),
        host,
    )
}
