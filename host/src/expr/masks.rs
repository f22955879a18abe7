//! The elements that a mask picks, and their indices.

use ndarray::Axis;

use super::{Expr, Operand};
use crate::array::{DeviceArray, DeviceRef};
use crate::element::{Element, Mask};
use crate::error::{Result, during};
use crate::ops::masks::Marks;

/// # Masks
impl<T: Element> Expr<'_, T> {
    /// As [`DeviceRef::extract`].
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.upload_slice(&[4.0f32, -1.0, 9.0])?;
    /// assert_eq!(x.lazy().sqrt().extract(x.lazy().ge(0.0))?.to_vec()?, [2.0, 3.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn extract<'m>(&self, mask: impl Operand<'m, Mask>) -> Result<DeviceArray<T>> {
        let (op, mask) = ("extract", mask.into_node());
        during(op, || {
            let input = self.input()?;
            let marks = Marks::new(op, mask.flatten(&self.stream)?, input.shape)?;
            marks.keep(op, input.fused, input.value)
        })
    }

    /// As [`DeviceRef::nonzero`].
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.upload_slice(&[4, -1, 9])?;
    /// assert_eq!(x.lazy().gt(0).nonzero()?[0].to_vec()?, [0, 2]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn nonzero(&self) -> Result<Vec<DeviceArray<i64>>> {
        let (op, mask) = ("nonzero", self.cast::<Mask>());
        during(op, || {
            let input = mask.input()?;
            let shape = input.shape;
            let marks = Marks::new(op, input, shape)?;
            let indices = |axis| {
                let index = self.index(Axis(axis));
                let input = index.input()?;
                marks.keep(op, input.fused, input.value)
            };
            (0..shape.len()).map(indices).collect()
        })
    }
}

/// # Masks
impl<T: Element> DeviceRef<T> {
    /// The elements where `mask` is true, in row-major order, as an array of one axis.
    ///
    /// The mask is an array or an expression, and stretches to this array's shape. The call waits
    /// for it to be computed, because it decides the result's length.
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.upload_slice(&[4, -1, 9])?;
    /// assert_eq!(x.extract(x.lazy().gt(0))?.to_vec()?, [4, 9]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If the mask does not stretch to this array's shape.
    pub fn extract<'m>(&self, mask: impl Operand<'m, Mask>) -> Result<DeviceArray<T>> {
        self.lazy().extract(mask)
    }

    /// For each axis, the indices of the elements that are true or not zero, in row-major order.
    /// NaN is not zero. The call waits as [`extract`](Self::extract) does.
    ///
    /// ```
    /// # use warpkit::ndarray::array;
    /// let places = warpkit::Device::auto()?.upload(&array![[0, 7], [5, 0]])?.nonzero()?;
    /// assert_eq!([places[0].to_vec()?, places[1].to_vec()?], [[0, 1], [1, 0]]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn nonzero(&self) -> Result<Vec<DeviceArray<i64>>> {
        self.lazy().nonzero()
    }
}
