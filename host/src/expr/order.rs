//! The methods that sort, rank and search, for arrays and expressions.

use ndarray::{Axis, s};

use super::{Expr, Operand};
use crate::array::{DeviceArray, DeviceRef, RawView};
use crate::element::{Element, Mask, Numeric};
use crate::error::{Error, ErrorKind, Result, during};
use crate::layout::{Layout, PerAxis};
use crate::ops::order::Direction::{self, Ascending, Descending};
use crate::ops::order::quantile::expect_shares;
use crate::ops::order::search::search;
use crate::ops::order::{Ranked, Wanted};
use crate::ops::stats::Input;
use crate::options::Side;

/// One of the arrays of a [`Ranked`].
///
/// # Safety
/// It has elements of `U`.
unsafe fn typed<U: Element>(array: Option<RawView>) -> DeviceArray<U> {
    // SAFETY: it is new, row-major and written, and the caller ensures its type.
    unsafe { DeviceArray::owning(array.expect("what was wanted is given")) }
}

impl<T: Element> Expr<'_, T> {
    fn ranked(
        &self,
        op: &'static str,
        (axis, direction): (Axis, Direction),
        kept: Option<usize>,
        wanted: Wanted,
    ) -> Result<Ranked> {
        let order = (axis.index(), direction);
        during(op, || self.input()?.ranked(op, order, kept, wanted))
    }

    fn sorted(&self, op: &'static str, order: (Axis, Direction)) -> Result<DeviceArray<T>> {
        let ranked = self.ranked(op, order, None, Wanted::VALUES)?;
        // SAFETY: the values have the expression's type.
        Ok(unsafe { typed(ranked.values) })
    }

    fn sorting_indices(
        &self,
        op: &'static str,
        order: (Axis, Direction),
    ) -> Result<DeviceArray<i64>> {
        let ranked = self.ranked(op, order, None, Wanted::INDICES)?;
        // SAFETY: the indices that were wanted are `i64`.
        Ok(unsafe { typed(ranked.indices) })
    }

    fn largest(&self, k: usize, axis: Axis) -> Result<(DeviceArray<T>, DeviceArray<i64>)> {
        let ranked = self.ranked("top_k", (axis, Descending), Some(k), Wanted::BOTH)?;
        // SAFETY: the values have the expression's type, and the indices that were wanted are `i64`.
        Ok(unsafe { (typed(ranked.values), typed(ranked.indices)) })
    }

    /// All the elements in order, and which of them are the first of their value.
    fn runs(&self, op: &'static str) -> Result<(DeviceArray<T>, DeviceArray<Mask>)> {
        // SAFETY: the values have the expression's type, and each mask is written below.
        let (sorted, mut is_first) = unsafe {
            let sorted = typed::<T>(self.input()?.sorted_whole(op)?.values);
            let is_first = DeviceArray::uninit(op, &self.stream, sorted.shape())?;
            (sorted, is_first)
        };
        if !sorted.is_empty() {
            is_first.slice_mut(s![..1])?.fill(Mask::TRUE)?;
            let (previous, next) = (sorted.slice(s![..-1])?.lazy(), sorted.slice(s![1..])?);
            // Only NaN follows a NaN, and they count as one value.
            let differs = previous.ne(&next) & previous.eq(&previous);
            differs.eval_into(&mut *is_first.slice_mut(s![1..])?)?;
        }
        Ok((sorted, is_first))
    }
}

/// From each of `starts` to the next, or to `end`.
fn run_lengths(starts: &DeviceRef<i64>, end: usize) -> Result<DeviceArray<i64>> {
    let mut lengths = starts.map(|start| end as i64 - start)?;
    if !starts.is_empty() {
        let gaps = starts.slice(s![1..])?.lazy() - starts.slice(s![..-1])?;
        gaps.eval_into(&mut *lengths.slice_mut(s![..-1])?)?;
    }
    Ok(lengths)
}

/// The result has the axes of `leading`, and then those of the input that are not reduced.
fn quantiles<U: Element>(
    op: &'static str,
    input: Result<Input<'_>>,
    (shares, leading): (&[f64], &[usize]),
    axis: Option<Axis>,
) -> Result<DeviceArray<U>> {
    during(op, || {
        let (input, axis) = (input?, axis.map(Axis::index));
        expect_shares(shares)?;
        let mut shape = PerAxis::from_slice(leading);
        if let Some(axis) = axis {
            Layout::expect_axis(input.shape, axis)?;
            shape.extend_from_slice(input.shape);
            shape.remove(leading.len() + axis);
        }
        // SAFETY: the axis and the shares are checked above, and a quantile is written to each
        // element of this shape.
        unsafe {
            let results = DeviceArray::uninit(op, input.fused.stream, &shape)?;
            input.quantiles(op, axis, shares, results.raw())?;
            Ok(results)
        }
    })
}

/// Declares each method on arrays, with its docs, and on expressions. `$x` is the expression.
macro_rules! methods {
    ($(#[$heading:meta])* $types:ident, |$x:ident| {$(
        $(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block
    )*}) => {
        $(#[$heading])*
        impl<T: $types> DeviceRef<T> {$(
            $(#[$doc])*
            pub fn $name(&self, $($argument: $type),*) -> Result<$result> {
                self.lazy().$name($($argument),*)
            }
        )*}

        $(#[$heading])*
        impl<T: $types> Expr<'_, T> {$(
            #[doc = concat!("As [`DeviceRef::", stringify!($name), "`]. The elements may be computed more than once.")]
            pub fn $name(&self, $($argument: $type),*) -> Result<$result> {
                let $x = self;
                $body
            }
        )*}
    };
}

methods! {
    /// # Sorting
    Element, |x| {
        /// A copy with each line along `axis` in ascending order, and NaN last.
        ///
        /// The sort is stable: equal elements, such as -0 and +0 or two NaN, keep their order and
        /// their bits.
        ///
        /// ```
        /// # use warpkit::ndarray::{Axis, array};
        /// let x = warpkit::Device::auto()?.upload(&array![[3, 1, 2], [0, 5, 4]])?;
        /// assert_eq!(x.sort(Axis(1))?.to_vec()?, [1, 2, 3, 0, 4, 5]);
        /// # warpkit::Result::Ok(())
        /// ```
        ///
        /// # Errors
        /// If the axis does not exist.
        fn sort(axis: Axis) -> DeviceArray<T> {
            x.sorted("sort", (axis, Ascending))
        }

        /// As [`sort`](Self::sort), with NaN first and then the largest. Equal elements still keep
        /// their order.
        ///
        /// ```
        /// # use warpkit::ndarray::Axis;
        /// let x = warpkit::Device::auto()?.upload_slice(&[1u8, 3, 2])?;
        /// assert_eq!(x.sort_descending(Axis(0))?.to_vec()?, [3, 2, 1]);
        /// # warpkit::Result::Ok(())
        /// ```
        fn sort_descending(axis: Axis) -> DeviceArray<T> {
            x.sorted("sort_descending", (axis, Descending))
        }

        /// For each element of [`sort`](Self::sort), the index along `axis` that it came from.
        ///
        /// ```
        /// # use warpkit::ndarray::Axis;
        /// let x = warpkit::Device::auto()?.upload_slice(&[2.0, f32::NAN, 1.0, 2.0])?;
        /// assert_eq!(x.argsort(Axis(0))?.to_vec()?, [2, 0, 3, 1]);
        /// # warpkit::Result::Ok(())
        /// ```
        fn argsort(axis: Axis) -> DeviceArray<i64> {
            x.sorting_indices("argsort", (axis, Ascending))
        }

        /// For each element of [`sort_descending`](Self::sort_descending), the index along `axis`
        /// that it came from.
        ///
        /// ```
        /// # use warpkit::ndarray::Axis;
        /// let x = warpkit::Device::auto()?.upload_slice(&[2.0, f32::NAN, 1.0, 2.0])?;
        /// assert_eq!(x.argsort_descending(Axis(0))?.to_vec()?, [1, 0, 3, 2]);
        /// # warpkit::Result::Ok(())
        /// ```
        fn argsort_descending(axis: Axis) -> DeviceArray<i64> {
            x.sorting_indices("argsort_descending", (axis, Descending))
        }

        /// The `k` largest elements of each line along `axis`, largest first, and their indices.
        ///
        /// They are the first `k` of [`sort_descending`](Self::sort_descending): NaN counts as the
        /// largest, and a tie goes to the lower index.
        ///
        /// ```
        /// # use warpkit::ndarray::Axis;
        /// let x = warpkit::Device::auto()?.upload_slice(&[5, 9, 1, 5])?;
        /// let (values, indices) = x.top_k(2, Axis(0))?;
        /// assert_eq!((values.to_vec()?, indices.to_vec()?), (vec![9, 5], vec![1, 0]));
        /// # warpkit::Result::Ok(())
        /// ```
        ///
        /// # Errors
        /// If the axis does not exist, or is shorter than `k`.
        fn top_k(k: usize, axis: Axis) -> (DeviceArray<T>, DeviceArray<i64>) {
            x.largest(k, axis)
        }

        /// The different values of all the elements, in ascending order, as an array of one axis.
        ///
        /// The two zeros count as one value and so do all NaN, each with the bits that come first
        /// in row-major order. The call waits for the sort, which decides the result's length.
        ///
        /// ```
        /// let x = warpkit::Device::auto()?.upload_slice(&[7, 2, 7, 7])?;
        /// assert_eq!(x.unique()?.to_vec()?, [2, 7]);
        /// # warpkit::Result::Ok(())
        /// ```
        fn unique() -> DeviceArray<T> {
            during("unique", || {
                let (sorted, is_first) = x.runs("unique")?;
                sorted.extract(&is_first)
            })
        }

        /// The values of [`unique`](Self::unique), and how many elements have each.
        ///
        /// ```
        /// let (values, counts) = warpkit::Device::auto()?.upload_slice(&[7, 2, 7, 7])?.unique_counts()?;
        /// assert_eq!((values.to_vec()?, counts.to_vec()?), (vec![2, 7], vec![1, 3]));
        /// # warpkit::Result::Ok(())
        /// ```
        fn unique_counts() -> (DeviceArray<T>, DeviceArray<i64>) {
            during("unique_counts", || {
                let (sorted, is_first) = x.runs("unique_counts")?;
                let values = sorted.extract(&is_first)?;
                drop(sorted);
                let starts = is_first.lazy().index(Axis(0)).extract(&is_first)?;
                Ok((values, run_lengths(&starts, is_first.len())?))
            })
        }
    }
}

methods! {
    /// # Quantiles
    Numeric, |x| {
        /// The [`quantile`](Self::quantile) at 0.5: the middle value, or halfway between the two.
        ///
        /// ```
        /// let x = warpkit::Device::auto()?.upload_slice(&[4i32, 1, 9, 3])?;
        /// assert_eq!(x.median()?.item()?, 3.5);
        /// # warpkit::Result::Ok(())
        /// ```
        fn median() -> DeviceArray<T::Mean> {
            quantiles("median", x.input(), (&[0.5], &[]), None)
        }

        /// The [`median`](Self::median) of each line along `axis`, which the result lacks.
        ///
        /// ```
        /// # use warpkit::ndarray::{Axis, array};
        /// let x = warpkit::Device::auto()?.upload(&array![[3.0f32, 1.0, 2.0], [0.0, 5.0, 4.0]])?;
        /// assert_eq!(x.median_axis(Axis(1))?.to_vec()?, [2.0, 4.0]);
        /// # warpkit::Result::Ok(())
        /// ```
        fn median_axis(axis: Axis) -> DeviceArray<T::Mean> {
            quantiles("median_axis", x.input(), (&[0.5], &[]), Some(axis))
        }

        /// The value at place `q * (n - 1)` among the `n` sorted elements, in an array with no axes.
        ///
        /// Between two places it is interpolated linearly, in `f64`, as NumPy does by default. It is
        /// NaN if an element is, or if there are none. That of integers is an `f64`.
        ///
        /// ```
        /// let x = warpkit::Device::auto()?.upload_slice(&[30.0f32, 10.0, 20.0])?;
        /// assert_eq!(x.quantile(0.25)?.item()?, 15.0);
        /// # warpkit::Result::Ok(())
        /// ```
        ///
        /// # Errors
        /// Unless `q` is from 0 to 1.
        fn quantile(q: f64) -> DeviceArray<T::Mean> {
            quantiles("quantile", x.input(), (&[q], &[]), None)
        }

        /// The [`quantile`](Self::quantile) of each line along `axis`, which the result lacks.
        ///
        /// ```
        /// # use warpkit::ndarray::{Axis, array};
        /// let x = warpkit::Device::auto()?.upload(&array![[0u8, 10], [4, 30]])?;
        /// assert_eq!(x.quantile_axis(0.75, Axis(0))?.to_vec()?, [3.0, 25.0]);
        /// # warpkit::Result::Ok(())
        /// ```
        fn quantile_axis(q: f64, axis: Axis) -> DeviceArray<T::Mean> {
            quantiles("quantile_axis", x.input(), (&[q], &[]), Some(axis))
        }

        /// The [`quantile`](Self::quantile) for each of `qs`, from one sort.
        ///
        /// ```
        /// let x = warpkit::Device::auto()?.upload_slice(&[30.0f32, 10.0, 20.0])?;
        /// assert_eq!(x.quantiles(&[0.0, 0.25, 1.0])?.to_vec()?, [10.0, 15.0, 30.0]);
        /// # warpkit::Result::Ok(())
        /// ```
        fn quantiles(qs: &[f64]) -> DeviceArray<T::Mean> {
            quantiles("quantiles", x.input(), (qs, &[qs.len()]), None)
        }

        /// [`quantile_axis`](Self::quantile_axis) for each of `qs`, which a new first axis numbers.
        ///
        /// ```
        /// # use warpkit::ndarray::{Axis, array};
        /// let x = warpkit::Device::auto()?.upload(&array![[0u8, 10], [4, 30]])?;
        /// assert_eq!(x.quantiles_axis(&[0.0, 0.75], Axis(0))?.to_vec()?, [0.0, 10.0, 3.0, 25.0]);
        /// # warpkit::Result::Ok(())
        /// ```
        fn quantiles_axis(qs: &[f64], axis: Axis) -> DeviceArray<T::Mean> {
            quantiles("quantiles_axis", x.input(), (qs, &[qs.len()]), Some(axis))
        }
    }
}

/// # Searching
impl<T: Element> DeviceRef<T> {
    /// For each of `values`, the index at which it would have to be inserted to keep this array in
    /// the order that [`sort`](Self::sort) gives.
    ///
    /// That order is not checked. Without it, each index is still from 0 to the length.
    ///
    /// ```
    /// # use warpkit::Side;
    /// let device = warpkit::Device::auto()?;
    /// let (sorted, values) = (device.upload_slice(&[1, 2, 2, 5])?, device.upload_slice(&[2, 9])?);
    /// assert_eq!(sorted.searchsorted(&values, Side::Left)?.to_vec()?, [1, 4]);
    /// assert_eq!(sorted.searchsorted(2, Side::Right)?.item()?, 3);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// Unless this array has one axis, and `values` are on its device.
    pub fn searchsorted<'a>(
        &self,
        values: impl Operand<'a, T>,
        side: Side,
    ) -> Result<DeviceArray<i64>> {
        let op = "searchsorted";
        during(op, || {
            if self.ndim() != 1 {
                let shape = self.shape();
                let message =
                    format!("the sorted array must have one axis, but has shape {shape:?}");
                return Err(Error::unnamed(ErrorKind::Shape, message));
            }
            let dense = (!self.is_contiguous())
                .then(|| self.to_contiguous())
                .transpose()?;
            let (sorted, values) = (dense.as_deref().unwrap_or(self), values.into_node());
            let values = values.flatten(self.stream())?;
            // SAFETY: `sorted` is contiguous and of the values' type, and each place is written.
            unsafe {
                let places = DeviceArray::uninit(op, self.stream(), values.shape)?;
                search(op, sorted.raw(), values, side, places.raw())?;
                Ok(places)
            }
        })
    }
}
