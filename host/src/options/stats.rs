//! What a caller can choose about statistics.

use ndarray::Axis;

use crate::error::{Error, ErrorKind, Result};
use crate::layout::{Layout, PerAxis};

/// What a NaN in the data does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NanPolicy {
    /// It makes its sample's statistics and z-scores NaN.
    #[default]
    Propagate,
    /// It is left out of the statistics, and stays NaN among the z-scores.
    Omit,
}

/// Options of [`stats_with`](crate::DeviceRef::stats_with) and
/// [`normalize_with`](crate::DeviceRef::normalize_with).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct StatsOptions {
    pub(crate) axis: Option<usize>,
    pub(crate) ddof: u32,
    pub(crate) nan: NanPolicy,
    pub(crate) clip: Option<f64>,
    pub(crate) avoids_f64: bool,
}

impl StatsOptions {
    /// Over all elements, dividing by n, with NaN propagated and no clipping.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the statistics along `axis`: with `Axis(0)`, each column of a matrix has its own.
    pub fn axis(mut self, axis: Axis) -> Self {
        self.axis = Some(axis.index());
        self
    }

    /// Divides the variance by `n - ddof`. NumPy and SciPy use 0; MATLAB and scanpy use 1.
    pub fn ddof(mut self, ddof: u32) -> Self {
        self.ddof = ddof;
        self
    }

    /// Sets what a NaN in the data does.
    pub fn nan(mut self, nan: NanPolicy) -> Self {
        self.nan = nan;
        self
    }

    /// Holds z-scores within `-limit..=limit`, which must be positive. Statistics are not affected.
    pub fn clip(mut self, limit: f64) -> Self {
        self.clip = Some(limit);
        self
    }

    /// Measures `f32` as on a card where `f64` is slow. For tests and benchmarks.
    #[doc(hidden)]
    pub fn avoiding_f64(mut self) -> Self {
        self.avoids_f64 = true;
        self
    }

    /// The shape of the statistics of an array of `shape`, if the options suit it.
    pub(crate) fn statistics_shape(&self, shape: &[usize]) -> Result<PerAxis<usize>> {
        if let Some(limit) = self.clip.filter(|limit| limit.is_nan() || *limit <= 0.0) {
            let message = format!("the clipping limit must be positive, but it is {limit}");
            return Err(Error::unnamed(ErrorKind::InvalidArgument, message));
        }
        let Some(axis) = self.axis else {
            return Ok(PerAxis::new());
        };
        Layout::expect_axis(shape, axis)?;
        let mut kept = PerAxis::from_slice(shape);
        kept.remove(axis);
        Ok(kept)
    }
}
