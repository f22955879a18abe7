//! The reductions of arrays and expressions: one table, for everything and along axes.

use ndarray::Axis;

use super::Expr;
use crate::array::{DeviceArray, DeviceRef};
use crate::element::{Element, Float, Mask, Numeric};
use crate::error::{Error, ErrorKind, Result, during};
use crate::layout::{Layout, PerAxis};
use crate::ops::reduction::{Reducing, Reduction};
use crate::ops::stats::Input;

mod sealed {
    pub trait Sealed {
        fn as_axes(&self) -> &[ndarray::Axis];
    }
}

/// The axes that a reduction removes: an [`Axis`], or an array or slice of different ones. The
/// trait is sealed.
pub trait Axes: sealed::Sealed {}

impl Axes for Axis {}
impl<const N: usize> Axes for [Axis; N] {}
impl Axes for &[Axis] {}

impl sealed::Sealed for Axis {
    fn as_axes(&self) -> &[Axis] {
        std::slice::from_ref(self)
    }
}

impl<const N: usize> sealed::Sealed for [Axis; N] {
    fn as_axes(&self) -> &[Axis] {
        self
    }
}

impl sealed::Sealed for &[Axis] {
    fn as_axes(&self) -> &[Axis] {
        self
    }
}

/// An array or expression whose reductions leave out NaN, as NumPy's `nansum` and its kin do.
///
/// Where every value is NaN, a sum or norm is 0, a product 1, a mean, minimum or maximum NaN, and
/// an index -1.
///
/// ```
/// let x = warpkit::Device::auto()?.upload_slice(&[2.0, f32::NAN, 4.0])?;
/// assert_eq!(x.skip_nan().mean()?.item()?, 3.0);
/// assert_eq!(x.skip_nan().argmax()?.item()?, 2);
/// # warpkit::Result::Ok(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SkipNan<'a, T: Float>(Expr<'a, T>);

impl<'a, T: Float> Expr<'a, T> {
    /// This expression, for reductions that leave out NaN.
    pub fn skip_nan(&self) -> SkipNan<'a, T> {
        SkipNan(self.clone())
    }
}

impl<T: Float> DeviceRef<T> {
    /// This array, for reductions that leave out NaN.
    pub fn skip_nan(&self) -> SkipNan<'_, T> {
        SkipNan(self.lazy())
    }
}

/// The numbers of `axes`, or of all of them, and the sides of the others.
pub(super) fn split_axes(shape: &[usize], axes: Option<&[Axis]>) -> Result<[PerAxis<usize>; 2]> {
    let reduced: PerAxis<_> = match axes {
        Some(axes) => axes.iter().map(|axis| axis.index()).collect(),
        None => (0..shape.len()).collect(),
    };
    for (i, &axis) in reduced.iter().enumerate() {
        Layout::expect_axis(shape, axis)?;
        if reduced[..i].contains(&axis) {
            let message = format!("axis {axis} is named twice");
            return Err(Error::unnamed(ErrorKind::Shape, message));
        }
    }
    let kept = (0..shape.len()).filter(|axis| !reduced.contains(axis));
    let kept = kept.map(|axis| shape[axis]).collect();
    Ok([reduced, kept])
}

/// `U` is the type that the table gives `reduction` for the input's.
fn reduce<U: Element>(
    op: &'static str,
    (input, skips_nan): (Result<Input<'_>>, bool),
    reduction: Reduction,
    axes: Option<&[Axis]>,
) -> Result<DeviceArray<U>> {
    during(op, || {
        let input = input?;
        let [axes, kept] = split_axes(input.shape, axes)?;
        let reducing = Reducing {
            reduction,
            skips_nan,
            value: input.value,
            shape: input.shape,
            axes: &axes,
        };
        reducing.expect_values()?;
        // SAFETY: `split_axes` has checked the axes, and `run` writes every element of an array
        // with the other ones.
        unsafe {
            let results = DeviceArray::uninit(op, input.fused.stream, &kept)?;
            reducing.run(op, input.fused, results.raw())?;
            Ok(results)
        }
    })
}

/// A doctest of a row's two methods. It is shown on arrays, and not again on expressions.
macro_rules! example {
    (hidden $($row:tt)*) => {
        ""
    };
    (shown $name:ident $along:ident $x:literal $whole:literal $rows:literal) => {
        concat!(
            "\n\n# Examples\n\n```\n# use warpkit::{Device, Mask, ndarray::{Axis, array}};\n",
            "let x = Device::auto()?.",
            $x,
            "?;\n",
            "assert_eq!(x.",
            stringify!($name),
            "()?.item()?, ",
            $whole,
            ");\n",
            "assert_eq!(x.",
            stringify!($along),
            "(Axis(1))?.to_vec()?, ",
            $rows,
            ");\n",
            "# warpkit::Result::Ok(())\n```"
        )
    };
}

/// A row's two methods, for a receiver that has `reducible`. A row ends with their results for `$x`.
macro_rules! methods {
    ($examples:ident $x:literal $(
        $(#[$doc:meta])* $name:ident, $along:ident -> $result:ty = $reduction:ident, $whole:literal, $rows:literal;
    )*) => {$(
        $(#[$doc])*
        #[doc = example!($examples $name $along $x $whole $rows)]
        pub fn $name(&self) -> Result<DeviceArray<$result>> {
            reduce(stringify!($name), self.reducible(), Reduction::$reduction, None)
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") along one axis or several, which the result lacks.")]
        ///
        /// # Errors
        /// Also if an axis does not exist or is named twice.
        pub fn $along(&self, axes: impl Axes) -> Result<DeviceArray<$result>> {
            let axes = Some(axes.as_axes());
            reduce(stringify!($along), self.reducible(), Reduction::$reduction, axes)
        }
    )*};
}

macro_rules! reductions {
    ($($types:ident { $($rows:tt)* })*) => {$(
        /// # Reductions
        impl<T: $types> DeviceRef<T> {
            methods! { shown $($rows)* }
        }

        /// # Reductions
        impl<T: $types> Expr<'_, T> {
            methods! { hidden $($rows)* }
        }

        impl<T: Float> SkipNan<'_, T> {
            methods! { hidden $($rows)* }
        }
    )*};
}

reductions! {
    Numeric {
        "upload(&array![[1i32, 2], [3, 4]])"
        /// The sum, in an array with no axes. That of no values is 0.
        ///
        /// Floats are summed in `f64` with compensation, and rounded once. Integers are summed in
        /// `i64`, which wraps.
        sum, sum_axis -> T::Total = Sum, "10", "[3, 7]";
        /// The product. That of no values is 1.
        ///
        /// Floats overflow or underflow only if the result does. Integers multiply in `i64`.
        product, product_axis -> T::Total = Product, "24", "[2, 12]";
        /// The mean, which is NaN for no values. That of integers is an `f64`.
        mean, mean_axis -> T::Mean = Mean, "2.5", "[1.5, 3.5]";
    }
    Element {
        "upload(&array![[5, 2], [3, 7]])"
        /// The smallest value, or NaN if there is one.
        ///
        /// # Errors
        /// If there are no values.
        min, min_axis -> T = Min, "2", "[2, 3]";
        /// The largest value, or NaN if there is one.
        ///
        /// # Errors
        /// If there are no values.
        max, max_axis -> T = Max, "7", "[5, 7]";
        /// The index of the first smallest value or NaN. Several axes count in row-major order.
        ///
        /// # Errors
        /// If there are no values.
        argmin, argmin_axis -> i64 = ArgMin, "1", "[1, 0]";
        /// The index of the first largest value or NaN. Several axes count in row-major order.
        ///
        /// # Errors
        /// If there are no values.
        argmax, argmax_axis -> i64 = ArgMax, "3", "[0, 1]";
    }
    Float {
        "upload(&array![[3.0f32, -4.0], [0.0, -12.0]])"
        /// The sum of the magnitudes.
        norm_l1, norm_l1_axis -> T = NormL1, "19.0", "[7.0, 12.0]";
        /// The root of the sum of the squares, which overflows or underflows only if the result does.
        norm_l2, norm_l2_axis -> T = NormL2, "13.0", "[5.0, 12.0]";
        /// The largest magnitude. That of no values is 0.
        norm_max, norm_max_axis -> T = NormMax, "12.0", "[4.0, 12.0]";
    }
}

macro_rules! mask_reductions {
    ($($examples:ident $receiver:ty),*) => {$(
        /// # Reductions of masks
        impl $receiver {
            methods! {
                $examples "upload_bool(&array![[true, true], [false, true]])"
                /// Whether any element is true.
                any, any_axis -> Mask = Any, "Mask::TRUE", "[Mask::TRUE; 2]";
                /// Whether no element is false.
                all, all_axis -> Mask = All, "Mask::FALSE", "[Mask::TRUE, Mask::FALSE]";
                /// How many elements are true.
                count, count_axis -> i64 = Sum, "3", "[2, 1]";
            }
        }
    )*};
}

mask_reductions!(shown DeviceRef<Mask>, hidden Expr<'_, Mask>);

impl<T: Element> DeviceRef<T> {
    /// What is reduced, and whether NaN is skipped.
    fn reducible(&self) -> (Result<Input<'_>>, bool) {
        (Ok(Input::of(self.raw())), false)
    }
}

impl<T: Element> Expr<'_, T> {
    fn reducible(&self) -> (Result<Input<'_>>, bool) {
        (self.input(), false)
    }
}

impl<T: Float> SkipNan<'_, T> {
    fn reducible(&self) -> (Result<Input<'_>>, bool) {
        (self.0.input(), true)
    }
}
