//! Views: the same memory under another layout or stream. None of these touches the device.

use ndarray::{Axis, SliceInfoElem};

use super::{DeviceArray, DeviceRef, DeviceView, DeviceViewMut, RawView};
use crate::device::Stream;
use crate::element::Element;
use crate::error::{Result, during};
use crate::layout::Layout;

impl RawView {
    fn derive(
        &self,
        op: &'static str,
        change: impl FnOnce(&Layout) -> Result<Layout>,
    ) -> Result<Self> {
        during(op, || change(self.layout())).map(|layout| self.with_layout(layout))
    }

    fn split(&self, op: &'static str, axis: Axis, index: usize) -> Result<[Self; 2]> {
        let (before, rest) = during(op, || self.layout().split(axis.index(), index))?;
        Ok([self.with_layout(before), self.with_layout(rest)])
    }
}

/// A view of a view borrows the array, not the view, so that calls can be chained and stored.
macro_rules! read_only_views {
    ($lifetime:lifetime) => {
        /// The part that ndarray's [`s!`](ndarray::s) macro selects, with the same rules.
        ///
        /// ```
        /// # use warpkit::{Device, ndarray::{array, s}};
        /// let x = Device::auto()?.upload(&array![[1, 2, 3], [4, 5, 6]])?;
        /// assert_eq!(x.slice(s![1, ..;-1])?.to_vec()?, [6, 5, 4]);
        /// # warpkit::Result::Ok(())
        /// ```
        ///
        /// # Errors
        ///
        /// [`Shape`](crate::ErrorKind::Shape) for an index out of range or a wrong number of axes.
        pub fn slice(
            &self,
            slices: impl AsRef<[SliceInfoElem]>,
        ) -> Result<DeviceView<$lifetime, T>> {
            let raw = self
                .raw()
                .derive("slice", |layout| layout.sliced(slices.as_ref()));
            raw.map(DeviceView::from_raw)
        }

        /// The transpose: the axes in reverse order.
        ///
        /// ```
        /// let x = warpkit::Device::auto()?.zeros::<f32>(&[2, 3])?;
        /// assert_eq!(x.t().shape(), [3, 2]);
        /// # warpkit::Result::Ok(())
        /// ```
        pub fn t(&self) -> DeviceView<$lifetime, T> {
            DeviceView::from_raw(self.raw().with_layout(self.raw().layout().transposed()))
        }

        /// A view whose axis `i` is this array's axis `order[i]`.
        ///
        /// ```
        /// let planes = warpkit::Device::auto()?.zeros::<u8>(&[3, 48, 64])?;
        /// assert_eq!(planes.permuted_axes(&[1, 2, 0])?.shape(), [48, 64, 3]);
        /// # warpkit::Result::Ok(())
        /// ```
        ///
        /// # Errors
        ///
        /// [`Shape`](crate::ErrorKind::Shape) unless `order` names each axis once.
        pub fn permuted_axes(&self, order: &[usize]) -> Result<DeviceView<$lifetime, T>> {
            let raw = self
                .raw()
                .derive("permuted_axes", |layout| layout.permuted(order));
            raw.map(DeviceView::from_raw)
        }

        /// A view with one more axis, of length 1, which becomes number `axis`.
        ///
        /// ```
        /// # use warpkit::{Device, ndarray::Axis};
        /// let x = Device::auto()?.zeros::<f32>(&[3])?;
        /// assert_eq!(x.insert_axis(Axis(1))?.shape(), [3, 1]);
        /// # warpkit::Result::Ok(())
        /// ```
        ///
        /// # Errors
        ///
        /// [`Shape`](crate::ErrorKind::Shape) if `axis` is more than the number of axes.
        pub fn insert_axis(&self, axis: Axis) -> Result<DeviceView<$lifetime, T>> {
            let raw = self
                .raw()
                .derive("insert_axis", |layout| layout.with_axis(axis.index()));
            raw.map(DeviceView::from_raw)
        }

        /// The elements at `index` along `axis`, without that axis.
        ///
        /// ```
        /// # use warpkit::{Device, ndarray::{Axis, array}};
        /// let x = Device::auto()?.upload(&array![[1, 2], [3, 4]])?;
        /// assert_eq!(x.index_axis(Axis(1), 0)?.to_vec()?, [1, 3]);
        /// # warpkit::Result::Ok(())
        /// ```
        ///
        /// # Errors
        ///
        /// [`Shape`](crate::ErrorKind::Shape) if there is no such axis or index.
        pub fn index_axis(&self, axis: Axis, index: usize) -> Result<DeviceView<$lifetime, T>> {
            let raw = self
                .raw()
                .derive("index_axis", |layout| layout.indexed(axis.index(), index));
            raw.map(DeviceView::from_raw)
        }

        /// The same elements, in row-major order, under another shape.
        ///
        /// ```
        /// let x = warpkit::Device::auto()?.upload_slice(&[1, 2, 3, 4, 5, 6])?;
        /// assert_eq!(x.reshape(&[2, 3])?.t().to_vec()?, [1, 4, 2, 5, 3, 6]);
        /// # warpkit::Result::Ok(())
        /// ```
        ///
        /// # Errors
        ///
        /// [`Shape`](crate::ErrorKind::Shape) if the number of elements differs, or if only a
        /// copy could have that shape.
        pub fn reshape(&self, shape: &[usize]) -> Result<DeviceView<$lifetime, T>> {
            let raw = self
                .raw()
                .derive("reshape", |layout| layout.reshaped(shape));
            raw.map(DeviceView::from_raw)
        }

        /// The array repeated to fill `shape`, by NumPy's rules.
        ///
        /// ```
        /// let row = warpkit::Device::auto()?.upload_slice(&[1, 2])?;
        /// assert_eq!(row.broadcast(&[2, 2])?.to_vec()?, [1, 2, 1, 2]);
        /// # warpkit::Result::Ok(())
        /// ```
        ///
        /// # Errors
        ///
        /// [`Shape`](crate::ErrorKind::Shape) unless each axis, counted from the last, has the
        /// new length or length 1.
        pub fn broadcast(&self, shape: &[usize]) -> Result<DeviceView<$lifetime, T>> {
            let raw = self
                .raw()
                .derive("broadcast", |layout| layout.broadcast(shape));
            raw.map(DeviceView::from_raw)
        }

        /// The part before `index` along `axis`, and the rest.
        ///
        /// ```
        /// # use warpkit::{Device, ndarray::Axis};
        /// let x = Device::auto()?.upload_slice(&[1, 2, 3])?;
        /// let (head, tail) = x.split_at(Axis(0), 1)?;
        /// assert_eq!((head.to_vec()?, tail.to_vec()?), (vec![1], vec![2, 3]));
        /// # warpkit::Result::Ok(())
        /// ```
        ///
        /// # Errors
        ///
        /// [`Shape`](crate::ErrorKind::Shape) if there is no such axis or `index` is past its end.
        pub fn split_at(
            &self,
            axis: Axis,
            index: usize,
        ) -> Result<(DeviceView<$lifetime, T>, DeviceView<$lifetime, T>)> {
            Ok(self
                .raw()
                .split("split_at", axis, index)?
                .map(DeviceView::from_raw)
                .into())
        }

        /// A view whose operations run on `stream`, after any earlier work that they depend on.
        ///
        /// ```
        /// let device = warpkit::Device::auto()?;
        /// let (x, stream) = (device.upload_slice(&[1, 2])?, device.new_stream()?);
        /// assert_eq!(x.on(&stream)?.to_vec()?, [1, 2]);
        /// # warpkit::Result::Ok(())
        /// ```
        ///
        /// # Errors
        ///
        /// [`DeviceMismatch`](crate::ErrorKind::DeviceMismatch) for another device's stream.
        pub fn on(&self, stream: &Stream) -> Result<DeviceView<$lifetime, T>> {
            during("on", || self.raw().on(stream)).map(DeviceView::from_raw)
        }
    };
}

impl<'a, T: Element> DeviceView<'a, T> {
    read_only_views!('a);
}

impl<T: Element> DeviceRef<T> {
    /// A view of the whole array.
    pub fn view(&self) -> DeviceView<'_, T> {
        DeviceView::from_raw(self.raw().clone())
    }

    read_only_views!('_);

    /// A mutable view of the whole array.
    pub fn view_mut(&mut self) -> DeviceViewMut<'_, T> {
        DeviceViewMut::from_raw(self.raw().clone())
    }

    /// As [`slice`](Self::slice), for writing.
    pub fn slice_mut(
        &mut self,
        slices: impl AsRef<[SliceInfoElem]>,
    ) -> Result<DeviceViewMut<'_, T>> {
        self.slice(slices).map(DeviceView::assume_exclusive)
    }

    /// As [`t`](Self::t), for writing.
    pub fn t_mut(&mut self) -> DeviceViewMut<'_, T> {
        self.t().assume_exclusive()
    }

    /// As [`permuted_axes`](Self::permuted_axes), for writing.
    ///
    /// ```
    /// let mut x = warpkit::Device::auto()?.zeros::<i32>(&[2, 2])?;
    /// x.permuted_axes_mut(&[1, 0])?.upload_from(&warpkit::ndarray::array![[1, 2], [3, 4]])?;
    /// assert_eq!(x.to_vec()?, [1, 3, 2, 4]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn permuted_axes_mut(&mut self, order: &[usize]) -> Result<DeviceViewMut<'_, T>> {
        self.permuted_axes(order).map(DeviceView::assume_exclusive)
    }

    /// As [`insert_axis`](Self::insert_axis), for writing.
    ///
    /// ```
    /// # use warpkit::ndarray::Axis;
    /// let mut x = warpkit::Device::auto()?.zeros::<i32>(&[2])?;
    /// x.insert_axis_mut(Axis(1))?.upload_from(&warpkit::ndarray::array![[1], [2]])?;
    /// assert_eq!(x.to_vec()?, [1, 2]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn insert_axis_mut(&mut self, axis: Axis) -> Result<DeviceViewMut<'_, T>> {
        self.insert_axis(axis).map(DeviceView::assume_exclusive)
    }

    /// As [`index_axis`](Self::index_axis), for writing.
    ///
    /// ```
    /// # use warpkit::ndarray::Axis;
    /// let mut x = warpkit::Device::auto()?.zeros::<i32>(&[2, 2])?;
    /// x.index_axis_mut(Axis(1), 0)?.fill(7)?;
    /// assert_eq!(x.to_vec()?, [7, 0, 7, 0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn index_axis_mut(&mut self, axis: Axis, index: usize) -> Result<DeviceViewMut<'_, T>> {
        self.index_axis(axis, index)
            .map(DeviceView::assume_exclusive)
    }

    /// As [`reshape`](Self::reshape), for writing.
    ///
    /// ```
    /// # use warpkit::ndarray::Axis;
    /// let mut x = warpkit::Device::auto()?.zeros::<i32>(&[4])?;
    /// x.reshape_mut(&[2, 2])?.index_axis_mut(Axis(0), 1)?.fill(7)?;
    /// assert_eq!(x.to_vec()?, [0, 0, 7, 7]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn reshape_mut(&mut self, shape: &[usize]) -> Result<DeviceViewMut<'_, T>> {
        self.reshape(shape).map(DeviceView::assume_exclusive)
    }

    /// As [`split_at`](Self::split_at), for writing. The halves may go to different threads.
    ///
    /// ```
    /// # use warpkit::ndarray::Axis;
    /// let mut x = warpkit::Device::auto()?.upload_slice(&[1, 2, 10, 20])?;
    /// let (mut front, back) = x.split_at_mut(Axis(0), 2)?;
    /// front.add_in_place(&back)?;
    /// assert_eq!(x.to_vec()?, [11, 22, 10, 20]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn split_at_mut(
        &mut self,
        axis: Axis,
        index: usize,
    ) -> Result<(DeviceViewMut<'_, T>, DeviceViewMut<'_, T>)> {
        let (before, rest) = self.split_at(axis, index)?;
        Ok((before.assume_exclusive(), rest.assume_exclusive()))
    }

    /// As [`on`](Self::on), for writing.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let mut x = device.zeros::<i32>(&[2])?;
    /// x.on_mut(&device.new_stream()?)?.fill(7)?;
    /// assert_eq!(x.to_vec()?, [7, 7]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn on_mut(&mut self, stream: &Stream) -> Result<DeviceViewMut<'_, T>> {
        self.on(stream).map(DeviceView::assume_exclusive)
    }
}

impl<T: Element> DeviceArray<T> {
    /// The same memory as an array of another shape. Nothing is copied.
    ///
    /// ```
    /// let x = warpkit::Device::auto()?.arange(0, 6, 1)?.into_shape(&[2, 3])?;
    /// assert_eq!(x.t().to_vec()?, [0, 3, 1, 4, 2, 5]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Shape`](crate::ErrorKind::Shape) if the number of elements differs. To keep the array in
    /// that case, try [`reshape`](DeviceRef::reshape) first.
    pub fn into_shape(self, shape: &[usize]) -> Result<Self> {
        let raw = self
            .raw
            .derive("into_shape", |layout| layout.reshaped(shape));
        raw.map(Self::from_raw)
    }
}

impl<'a, T: Element> DeviceView<'a, T> {
    /// For a view that was made from a mutable borrow and reaches no element twice.
    fn assume_exclusive(self) -> DeviceViewMut<'a, T> {
        DeviceViewMut::from_raw(self.raw)
    }
}
