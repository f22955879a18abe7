//! Making new arrays.

use super::{DeviceArray, RawView};
use crate::backend::Placement;
use crate::device::{Device, Stream};
use crate::element::{DType, Element};
use crate::error::{Result, during};

impl RawView {
    pub(crate) fn zeros(
        op: &'static str,
        stream: &Stream,
        shape: &[usize],
        dtype: DType,
        placement: Placement,
    ) -> Result<Self> {
        let raw = during(op, || Self::allocate(stream, shape, dtype, placement))?;
        stream.enqueue(op, &[], &[&raw], |queue| {
            // SAFETY: the array is dense, so these bytes are exactly its own.
            unsafe { queue.zero(raw.address(), raw.len() * dtype.size()) }
        })?;
        Ok(raw)
    }
}

impl<T: Element> DeviceArray<T> {
    /// The array that untyped code has made.
    ///
    /// # Safety
    ///
    /// `raw` is the only view of a whole allocation of `T`, is row-major, and is written.
    pub(crate) unsafe fn owning(raw: RawView) -> Self {
        Self::from_raw(raw)
    }

    /// A row-major array, aligned to 256 bytes, that holds whatever its memory held before.
    ///
    /// # Safety
    ///
    /// Every element must be written before one is read or the array reaches the user.
    pub(crate) unsafe fn uninit(
        op: &'static str,
        stream: &Stream,
        shape: &[usize],
    ) -> Result<Self> {
        during(op, || {
            RawView::allocate(stream, shape, T::DTYPE, Placement::Device)
        })
        .map(Self::from_raw)
    }
}

impl Stream {
    /// As [`Device::zeros`], for an array whose operations run on this stream.
    pub fn zeros<T: Element>(&self, shape: &[usize]) -> Result<DeviceArray<T>> {
        RawView::zeros("zeros", self, shape, T::DTYPE, Placement::Device).map(DeviceArray::from_raw)
    }
}

impl Device {
    /// A new array of zeros.
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.zeros::<f64>(&[2, 2])?;
    /// assert_eq!(x.to_vec()?, [0.0; 4]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn zeros<T: Element>(&self, shape: &[usize]) -> Result<DeviceArray<T>> {
        self.stream().zeros(shape)
    }
}
