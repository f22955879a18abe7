//! The scans of arrays and expressions: one table for both.

use ndarray::Axis;

use super::Expr;
use crate::array::{DeviceArray, DeviceRef};
use crate::element::{Element, Numeric};
use crate::error::{Result, during};
use crate::layout::Layout;
use crate::ops::scan::Running;

impl<T: Element> Expr<'_, T> {
    /// `U` is the type that the table gives `running` for `T`.
    fn scan<U: Element>(
        &self,
        op: &'static str,
        running: Running,
        axis: Axis,
    ) -> Result<DeviceArray<U>> {
        during(op, || {
            let input = self.input()?;
            Layout::expect_axis(input.shape, axis.index())?;
            // SAFETY: the axis exists, `run` writes every element, and nothing overlaps a new array.
            unsafe {
                let results = DeviceArray::uninit(op, &self.stream, input.shape)?;
                running.run(op, input, axis.index(), results.raw())?;
                Ok(results)
            }
        })
    }
}

macro_rules! scans {
    ($($(#[$doc:meta])* $name:ident: $types:ident -> $result:ty = $running:ident, $example:literal;)*) => {$(
        impl<T: $types> DeviceRef<T> {
            $(#[$doc])*
            ///
            /// ```
            /// # use warpkit::ndarray::Axis;
            /// let x = warpkit::Device::auto()?.upload_slice(&[3_u8, 1, 4, 2])?;
            #[doc = concat!("assert_eq!(x.", stringify!($name), "(Axis(0))?.to_vec()?, ", $example, ");")]
            /// # warpkit::Result::Ok(())
            /// ```
            ///
            /// # Errors
            /// If the axis does not exist.
            pub fn $name(&self, axis: Axis) -> Result<DeviceArray<$result>> {
                self.lazy().$name(axis)
            }
        }

        impl<T: $types> Expr<'_, T> {
            #[doc = concat!("As [`DeviceRef::", stringify!($name), "`].")]
            pub fn $name(&self, axis: Axis) -> Result<DeviceArray<$result>> {
                self.scan(stringify!($name), Running::$running, axis)
            }
        }
    )*};
}

scans! {
    /// The running sum along `axis`.
    ///
    /// Floats are summed in `f64`, and each result is rounded from that. Integers are summed in
    /// `i64`, which wraps.
    cumsum: Numeric -> T::Total = Sum, "[3, 4, 8, 10]";
    /// The running product along `axis`.
    ///
    /// Floats multiply in `f64`, and a result overflows or underflows only if it is itself out of
    /// range. Integers multiply in `i64`, which wraps.
    cumprod: Numeric -> T::Total = Product, "[3, 3, 12, 24]";
    /// The running minimum along `axis`. From a NaN on, it is NaN.
    cummin: Element -> T = Min, "[3, 1, 1, 1]";
    /// The running maximum along `axis`. From a NaN on, it is NaN.
    cummax: Element -> T = Max, "[3, 3, 4, 4]";
}
