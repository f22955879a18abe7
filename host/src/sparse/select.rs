//! Picking rows and columns, and making dense arrays.

use std::sync::Arc;

use ndarray::Axis;
use warpkit_kernels::sparse::{COPY_ROWS_32, COPY_ROWS_64, SCATTER_32, SCATTER_64};

use super::pattern::{Pattern, for_type, neighbours, offsets_of};
use super::{CsrMatrix, check};
use crate::array::{DeviceArray, DeviceRef};
use crate::element::{Integer, Real};
use crate::error::{Result, during};
use crate::expr::Role;
use crate::layout::Layout;
use crate::options::Side;

/// # Selecting
impl<T: Real> CsrMatrix<T> {
    /// The matrix as a row-major array.
    ///
    /// ```
    /// let m = warpkit::CsrMatrix::from_dense(&*warpkit::Device::auto()?.eye::<f64>(2)?)?;
    /// assert_eq!(m.to_dense()?.to_vec()?, [1.0, 0.0, 0.0, 1.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn to_dense(&self) -> Result<DeviceArray<T>> {
        // SAFETY: there are no places to vouch for.
        during("to_dense", || unsafe {
            self.scatter("to_dense", None, self.ncols())
        })
    }

    /// The rows (`Axis(0)`) or the columns (`Axis(1)`) that `indices` name, in that order. An index
    /// may repeat, and a negative one counts from the end.
    ///
    /// ```
    /// # use warpkit::ndarray::{Axis, array};
    /// let device = warpkit::Device::auto()?;
    /// let m = warpkit::CsrMatrix::from_dense(&*device.upload(&array![[1.0f32, 0.0], [3.0, 8.0]])?)?;
    /// let swapped = m.select(Axis(0), &*device.upload_slice(&[-1, 0])?)?;
    /// assert_eq!(swapped.values().to_vec()?, [3.0, 8.0, 1.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If the axis does not exist, `indices` is not one axis, or an index is out of range.
    pub fn select<I: Integer>(&self, axis: Axis, indices: &DeviceRef<I>) -> Result<Self> {
        let op = "select";
        during(op, || {
            let wanted = self.positions(op, axis, indices)?;
            if axis == Axis(0) {
                return self.select_rows(op, &wanted);
            }
            let distinct = wanted.unique()?;
            // SAFETY: `unique` gives them in ascending order.
            let kept = unsafe { self.keep_columns(&distinct)? };
            let [previous, next] = neighbours(&wanted)?;
            if next.lazy().le(&previous).count()?.item()? == 0 {
                return Ok(kept);
            }
            let among_kept = distinct.searchsorted(&wanted, Side::Left)?;
            kept.transpose()?.select_rows(op, &among_kept)?.transpose()
        })
    }

    /// As [`select`](Self::select), into a row-major array. Columns go there in one read of the
    /// entries.
    ///
    /// ```
    /// # use warpkit::ndarray::{Axis, array};
    /// let device = warpkit::Device::auto()?;
    /// let m = warpkit::CsrMatrix::from_dense(&*device.upload(&array![[1.0f32, 0.0], [3.0, 8.0]])?)?;
    /// assert_eq!(m.select_dense(Axis(1), &*device.upload_slice(&[1])?)?.to_vec()?, [0.0, 8.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn select_dense<I: Integer>(
        &self,
        axis: Axis,
        indices: &DeviceRef<I>,
    ) -> Result<DeviceArray<T>> {
        let op = "select_dense";
        during(op, || {
            let wanted = self.positions(op, axis, indices)?;
            if axis == Axis(0) {
                return self.select_rows(op, &wanted)?.to_dense();
            }
            let scatter = |columns: &DeviceRef<i64>| {
                // SAFETY: `places` gives each of these columns one of its own, below their number.
                unsafe { self.scatter(op, Some(&self.places(columns)?), columns.len()) }
            };
            let distinct = wanted.unique()?;
            if distinct.len() == wanted.len() {
                return scatter(&wanted);
            }
            scatter(&distinct)?.select(axis, &*distinct.searchsorted(&wanted, Side::Left)?)
        })
    }

    /// Checks `indices`, and counts them all from the start.
    fn positions<I: Integer>(
        &self,
        op: &'static str,
        axis: Axis,
        indices: &DeviceRef<I>,
    ) -> Result<DeviceArray<i64>> {
        let mut shape = self.shape();
        Layout::expect_axis(&shape, axis.index())?;
        check::line("indices", indices)?;
        let side = std::mem::replace(&mut shape[axis.index()], indices.len());
        check::sides(shape)?;
        Role::Index(axis).count(op, indices, side)?;
        let index = indices.on(self.stream())?.lazy().cast::<i64>();
        index.lt(0).if_else(&index + side as i64, &index).eval()
    }

    /// For each column, a place that it has among `columns`, or -1.
    fn places(&self, columns: &DeviceRef<i64>) -> Result<DeviceArray<i32>> {
        let mut places = self.stream().full(&[self.ncols()], -1)?;
        places.assign_selected(
            Axis(0),
            columns,
            columns.lazy().index(Axis(0)).cast::<i32>(),
        )?;
        Ok(places)
    }

    /// Dense rows of `width`, with each column at its place.
    ///
    /// # Safety
    /// Each column has a place, and those that are not negative differ and are below `width`. With
    /// no places, that is the number of columns.
    unsafe fn scatter(
        &self,
        op: &'static str,
        places: Option<&DeviceArray<i32>>,
        width: usize,
    ) -> Result<DeviceArray<T>> {
        let dense = self.stream().zeros::<T>(&[self.nrows(), width])?;
        let kernel = for_type::<T, _>(&SCATTER_32, &SCATTER_64)?;
        let tables = [None, places.map(|places| places.raw())];
        // SAFETY: the target is new and has a row for each, and the caller vouches for the places.
        unsafe { self.operand().visit(op, kernel, tables, dense.raw())? };
        Ok(dense)
    }

    /// There are fewer than 2^31 `rows`, in one axis.
    fn select_rows(&self, op: &'static str, rows: &DeviceRef<i64>) -> Result<Self> {
        let [starts, ends] = neighbours(self.offsets())?;
        let (starts, ends) = (starts.select(Axis(0), rows)?, ends.select(Axis(0), rows)?);
        let offsets = offsets_of(&ends.sub(&starts)?)?;
        let distances = starts.sub(&neighbours(&offsets)?[0])?;
        let entries = offsets.max()?.item()? as usize;
        let (tables, stream) = ([Some(distances.raw()), None], self.stream());
        let copy_values = for_type::<T, _>(&COPY_ROWS_32, &COPY_ROWS_64)?;
        // SAFETY: each new row is as long as the one that its distance leads to. Copying reads no
        // indices of the new pattern, and writes them all.
        unsafe {
            let indices = DeviceArray::uninit(op, stream, &[entries])?;
            let values = DeviceArray::uninit(op, stream, &[entries])?;
            let pattern = Arc::new(Pattern::new(offsets, indices, self.ncols(), entries)?);
            let [from_indices, from_values] =
                [self.indices().raw(), self.values.raw()].map(|from| pattern.with(from));
            from_indices.visit(op, &COPY_ROWS_32, tables, pattern.indices.raw())?;
            from_values.visit(op, copy_values, tables, values.raw())?;
            Ok(Self { pattern, values })
        }
    }

    /// # Safety
    /// The `columns` are one axis, and ascend from 0 or more.
    unsafe fn keep_columns(&self, columns: &DeviceRef<i64>) -> Result<Self> {
        let places = self.places(columns)?.select(Axis(0), self.indices())?;
        let kept = places.lazy().index(Axis(0)).extract(places.lazy().ge(0))?;
        let offsets = kept.searchsorted(self.offsets(), Side::Left)?;
        let (indices, values) = (
            places.select(Axis(0), &kept)?,
            self.values.select(Axis(0), &kept)?,
        );
        // SAFETY: the kept entries stay in order, and the caller ensures that their places do too.
        unsafe { Self::assemble(columns.len(), offsets, indices, values) }
    }
}
