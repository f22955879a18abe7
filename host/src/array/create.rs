//! Making new arrays.

use ndarray::{ArrayRef, ArrayView1, Dimension};

use super::{DeviceArray, RawView};
use crate::backend::Placement;
use crate::error::during;
use crate::{DType, Device, Element, Result, Stream};

impl RawView {
    pub(super) fn zeros(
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
    /// As [`Device::upload`], for an array whose operations run on this stream.
    pub fn upload<T: Element, D: Dimension>(
        &self,
        array: &ArrayRef<T, D>,
    ) -> Result<DeviceArray<T>> {
        // SAFETY: the upload writes every element.
        let mut result = unsafe { DeviceArray::uninit("upload", self, array.shape())? };
        during("upload", || result.upload_from(array))?;
        Ok(result)
    }

    /// As [`Device::upload_slice`], for an array whose operations run on this stream.
    pub fn upload_slice<T: Element>(&self, values: &[T]) -> Result<DeviceArray<T>> {
        self.upload(&ArrayView1::from(values))
    }

    /// As [`Device::zeros`], for an array whose operations run on this stream.
    pub fn zeros<T: Element>(&self, shape: &[usize]) -> Result<DeviceArray<T>> {
        RawView::zeros("zeros", self, shape, T::DTYPE, Placement::Device).map(DeviceArray::from_raw)
    }

    /// As [`Device::full`], for an array whose operations run on this stream.
    pub fn full<T: Element>(&self, shape: &[usize], value: T) -> Result<DeviceArray<T>> {
        // SAFETY: the fill writes every element.
        let mut result = unsafe { DeviceArray::uninit("full", self, shape)? };
        during("full", || result.fill(value))?;
        Ok(result)
    }
}

impl Device {
    /// Copies an ndarray of any layout to a new row-major array on the device.
    ///
    /// The source is free to change as soon as this returns.
    ///
    /// ```
    /// # use warpkit::{Device, ndarray::array};
    /// let host = array![[1.0f32, 2.0], [3.0, 4.0]];
    /// let x = Device::auto()?.upload(&host.t())?;
    /// assert_eq!(x.to_vec()?, [1.0, 3.0, 2.0, 4.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the array does not fit.
    pub fn upload<T: Element, D: Dimension>(
        &self,
        array: &ArrayRef<T, D>,
    ) -> Result<DeviceArray<T>> {
        self.stream().upload(array)
    }

    /// Copies a slice to a new array with one axis.
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.upload_slice(&[1u8, 2, 3])?;
    /// assert_eq!(x.shape(), [3]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn upload_slice<T: Element>(&self, values: &[T]) -> Result<DeviceArray<T>> {
        self.stream().upload_slice(values)
    }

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

    /// A new array with `value` in every element.
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.full(&[3], 7i32)?;
    /// assert_eq!(x.to_vec()?, [7, 7, 7]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn full<T: Element>(&self, shape: &[usize], value: T) -> Result<DeviceArray<T>> {
        self.stream().full(shape, value)
    }
}
