//! Reading and writing the places that an array of indices picks, and the check of its range.

use ndarray::Axis;

use super::{Expr, Operand};
use crate::array::{DeviceArray, DeviceRef, RawView};
use crate::element::{Element, Integer};
use crate::error::{Error, ErrorKind, Result, during};
use crate::layout::PerAxis;
use crate::ops::places::Places;

/// What an array of integers stands for.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    /// Positions along this axis, where a negative one counts from the end.
    Index(Axis),
    /// Labels, none of which is negative.
    Label,
}

impl Role {
    /// The least count that has room for all of `integers`. This waits for their stream.
    ///
    /// # Errors
    /// If that is above `limit`. The message names the first that does not fit.
    pub(crate) fn count<I: Integer>(
        self,
        op: &'static str,
        integers: &DeviceRef<I>,
        limit: usize,
    ) -> Result<usize> {
        if integers.is_empty() {
            return Ok(0);
        }
        let read = |one: DeviceArray<i64>| one.raw().read_back(op);
        let (values, end) = (
            integers.lazy().cast::<i64>(),
            limit.try_into().unwrap_or(i64::MAX),
        );
        // How far each is from its own end.
        let distances = match self {
            Self::Index(_) => values.lt(0).if_else(!&values, &values),
            Self::Label => values.lt(0).if_else(i64::MAX, &values),
        };
        let farthest = read(distances.max()?)?;
        if farthest < end {
            return Ok(farthest as usize + 1);
        }

        let mut number = read(distances.ge(end).argmax()?)? as usize;
        let (mut layout, mut place) = (integers.raw().layout().clone(), PerAxis::new());
        for (axis, &side) in integers.shape().iter().enumerate().rev() {
            place.insert(0, number % side);
            (layout, number) = (layout.indexed(axis, place[0])?, number / side);
        }
        let value = read(
            Expr::<I>::reading(&integers.raw().with_layout(layout))
                .cast()
                .eval()?,
        )?;
        let message = match self {
            Self::Index(Axis(axis)) => format!(
                "index {value} at {place:?} is out of range for axis {axis}, which has length {limit}"
            ),
            Self::Label if value < 0 => format!("label {value} at {place:?} is negative"),
            Self::Label => format!("label {value} at {place:?} is out of range for {limit} labels"),
        };
        Err(Error::unnamed(ErrorKind::Shape, message))
    }
}

/// How indices pick places.
type Picking = fn(&[usize], usize, &RawView) -> Result<Places>;

/// # Gather and scatter
///
/// Indices are of any integer type, and a negative one counts from the end. Each of these calls
/// waits until the indices have been checked. One that is out of range is a
/// [`Shape`](ErrorKind::Shape) error that names it, and then nothing is read or written.
impl<T: Element> DeviceRef<T> {
    /// The positions `indices` of `axis`, as NumPy's `take` gives them: the result has the axes of
    /// `indices` in place of that one.
    ///
    /// ```
    /// # use warpkit::ndarray::{Axis, array};
    /// let device = warpkit::Device::auto()?;
    /// let x = device.upload(&array![[1, 2], [3, 4], [5, 6]])?;
    /// let rows = device.upload_slice(&[-1, 0, 0])?;
    /// assert_eq!(x.select(Axis(0), &rows)?.to_vec()?, [5, 6, 1, 2, 1, 2]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If the axis does not exist, or an index is out of range.
    pub fn select<I: Integer>(&self, axis: Axis, indices: &DeviceRef<I>) -> Result<DeviceArray<T>> {
        self.gather("select", Places::selecting, axis, indices)
    }

    /// From each line along `axis`, the positions that `indices` has in its own line. It has as many
    /// axes as this array, and the others broadcast.
    ///
    /// ```
    /// # use warpkit::ndarray::{Axis, array};
    /// let x = warpkit::Device::auto()?.upload(&array![[1, 9], [4, 3]])?;
    /// let best = x.argmax_axis(Axis(1))?;
    /// assert_eq!(x.take_along_axis(Axis(1), &best.insert_axis(Axis(1))?)?.to_vec()?, [9, 4]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If the axis does not exist, the other axes do not match, or an index is out of range.
    pub fn take_along_axis<I: Integer>(
        &self,
        axis: Axis,
        indices: &DeviceRef<I>,
    ) -> Result<DeviceArray<T>> {
        self.gather("take_along_axis", Places::along, axis, indices)
    }

    /// Overwrites the elements that [`select`](Self::select) would give, with `values` stretched to
    /// their shape. Where an index repeats, the last in row-major order wins.
    ///
    /// ```
    /// # use warpkit::ndarray::Axis;
    /// let device = warpkit::Device::auto()?;
    /// let (mut x, places) = (device.zeros::<i32>(&[3])?, device.upload_slice(&[2, 0, 2])?);
    /// x.assign_selected(Axis(0), &places, &device.upload_slice(&[7, 8, 9])?)?;
    /// assert_eq!(x.to_vec()?, [8, 0, 9]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// As `select`, or if the values do not stretch. This array is then untouched.
    pub fn assign_selected<'v, I: Integer>(
        &mut self,
        axis: Axis,
        indices: &DeviceRef<I>,
        values: impl Operand<'v, T>,
    ) -> Result<()> {
        self.scatter(
            "assign_selected",
            Places::selecting,
            (axis, indices),
            values,
        )
    }

    /// Overwrites the elements that [`take_along_axis`](Self::take_along_axis) would give, with
    /// `values` stretched to their shape. Where an index repeats in a line, the last wins.
    ///
    /// ```
    /// # use warpkit::ndarray::{Axis, array};
    /// let device = warpkit::Device::auto()?;
    /// let mut one_hot = device.zeros::<u8>(&[2, 3])?;
    /// one_hot.put_along_axis(Axis(1), &*device.upload(&array![[2], [0]])?, 1)?;
    /// assert_eq!(one_hot.to_vec()?, [0, 0, 1, 1, 0, 0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// As `take_along_axis`, if the indices have more lines than this array, or if the values do not
    /// stretch. This array is then untouched.
    pub fn put_along_axis<'v, I: Integer>(
        &mut self,
        axis: Axis,
        indices: &DeviceRef<I>,
        values: impl Operand<'v, T>,
    ) -> Result<()> {
        self.scatter("put_along_axis", Places::along, (axis, indices), values)
    }

    fn gather<I: Integer>(
        &self,
        op: &'static str,
        picking: Picking,
        axis: Axis,
        indices: &DeviceRef<I>,
    ) -> Result<DeviceArray<T>> {
        during(op, || {
            let places = picking(self.shape(), axis.index(), indices.raw())?;
            // SAFETY: `count` checks the indices, and `gather` then writes every element.
            unsafe {
                let picked = DeviceArray::uninit(op, self.stream(), &places.shape)?;
                Role::Index(axis).count(op, indices, places.side)?;
                places.gather(op, self.raw(), picked.raw())?;
                Ok(picked)
            }
        })
    }

    fn scatter<'v, I: Integer>(
        &mut self,
        op: &'static str,
        picking: Picking,
        (axis, indices): (Axis, &DeviceRef<I>),
        values: impl Operand<'v, T>,
    ) -> Result<()> {
        let values = values.into_node();
        during(op, || {
            let places = picking(self.shape(), axis.index(), indices.raw())?;
            let values = values.flatten(self.stream())?;
            Role::Index(axis).count(op, indices, places.side)?;
            // SAFETY: `count` has checked the indices, and this array is borrowed mutably.
            unsafe { places.scatter(op, values, self.raw()) }
        })
    }
}
