//! `softmax`, `log_softmax` and `logsumexp` of arrays and expressions.

use ndarray::Axis;

use super::Expr;
use super::reductions::{Axes, split_axes};
use crate::array::{DeviceArray, DeviceRef};
use crate::element::Float;
use crate::error::{Result, during};
use crate::ops::softmax::{self, Wanted};
use crate::ops::stats::Input;

/// `T` is the input's type.
fn run<T: Float>(
    op: &'static str,
    input: Result<Input<'_>>,
    axes: Option<&[Axis]>,
    wanted: Wanted,
) -> Result<DeviceArray<T>> {
    during(op, || {
        let input = input?;
        let [axes, kept] = split_axes(input.shape, axes)?;
        let shape = match wanted {
            Wanted::Softmax | Wanted::LogSoftmax => input.shape,
            Wanted::LogSumExp => &kept,
        };
        // SAFETY: `split_axes` has checked the axes, and `run` writes every element of a new array
        // of that shape.
        unsafe {
            let result = DeviceArray::uninit(op, input.fused.stream, shape)?;
            softmax::run(op, input, &axes, wanted, result.raw())?;
            Ok(result)
        }
    })
}

/// # Softmax
impl<T: Float> DeviceRef<T> {
    /// `exp(x)` over the sum of that along one axis or several, with no overflow on the way.
    ///
    /// A line is all NaN if it has a NaN or positive infinity, or nothing but negative infinity.
    ///
    /// ```
    /// use warpkit::ndarray::{Axis, array};
    ///
    /// let x = warpkit::Device::auto()?.upload(&array![[900.0f32, 900.0], [1.0, f32::NEG_INFINITY]])?;
    /// assert_eq!(x.softmax(Axis(1))?.to_vec()?, [0.5, 0.5, 1.0, 0.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If an axis does not exist or is named twice.
    pub fn softmax(&self, axes: impl Axes) -> Result<DeviceArray<T>> {
        let input = Ok(Input::of(self.raw()));
        run("softmax", input, Some(axes.as_axes()), Wanted::Softmax)
    }

    /// The logarithm of [`softmax`](Self::softmax), right even where that underflows.
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.upload_slice(&[0.0f32, 1000.0])?;
    /// assert_eq!(x.log_softmax(warpkit::ndarray::Axis(0))?.to_vec()?, [-1000.0, 0.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If an axis does not exist or is named twice.
    pub fn log_softmax(&self, axes: impl Axes) -> Result<DeviceArray<T>> {
        let input = Ok(Input::of(self.raw()));
        run(
            "log_softmax",
            input,
            Some(axes.as_axes()),
            Wanted::LogSoftmax,
        )
    }

    /// The logarithm of the sum of `exp(x)`, with no overflow on the way, in an array with no axes.
    /// That of no values is negative infinity.
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.upload_slice(&[1000.0f64, 1000.0])?;
    /// assert_eq!(x.logsumexp()?.item()?, 1000.0 + 2f64.ln());
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn logsumexp(&self) -> Result<DeviceArray<T>> {
        run(
            "logsumexp",
            Ok(Input::of(self.raw())),
            None,
            Wanted::LogSumExp,
        )
    }

    /// [`logsumexp`](Self::logsumexp) along one axis or several, which the result lacks.
    ///
    /// ```
    /// use warpkit::ndarray::{Axis, array};
    ///
    /// let x = warpkit::Device::auto()?.upload(&array![[-900.0f32, 3.0], [500.0, 0.0]])?;
    /// assert_eq!(x.logsumexp_axis(Axis(1))?.to_vec()?, [3.0, 500.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If an axis does not exist or is named twice.
    pub fn logsumexp_axis(&self, axes: impl Axes) -> Result<DeviceArray<T>> {
        let input = Ok(Input::of(self.raw()));
        run(
            "logsumexp_axis",
            input,
            Some(axes.as_axes()),
            Wanted::LogSumExp,
        )
    }
}

/// # Softmax
impl<T: Float> Expr<'_, T> {
    /// As [`DeviceRef::softmax`].
    pub fn softmax(&self, axes: impl Axes) -> Result<DeviceArray<T>> {
        run(
            "softmax",
            self.input(),
            Some(axes.as_axes()),
            Wanted::Softmax,
        )
    }

    /// As [`DeviceRef::log_softmax`].
    pub fn log_softmax(&self, axes: impl Axes) -> Result<DeviceArray<T>> {
        run(
            "log_softmax",
            self.input(),
            Some(axes.as_axes()),
            Wanted::LogSoftmax,
        )
    }

    /// As [`DeviceRef::logsumexp`].
    pub fn logsumexp(&self) -> Result<DeviceArray<T>> {
        run("logsumexp", self.input(), None, Wanted::LogSumExp)
    }

    /// As [`DeviceRef::logsumexp_axis`].
    pub fn logsumexp_axis(&self, axes: impl Axes) -> Result<DeviceArray<T>> {
        run(
            "logsumexp_axis",
            self.input(),
            Some(axes.as_axes()),
            Wanted::LogSumExp,
        )
    }
}
