//! Sparse matrices. Whatever the dense operations do well enough is left to them.

mod build;
mod check;
mod columns;
mod pattern;
mod product;
mod reduce;
mod select;
#[cfg(feature = "sprs")]
mod sprs;

use std::fmt;
use std::sync::Arc;

use pattern::{Operand, Pattern, for_type, unrecorded};
use warpkit_kernels::sparse::{SCALE_F32, SCALE_F64};

use crate::array::{DeviceArray, DeviceRef};
use crate::device::Stream;
use crate::element::Real;
use crate::error::{Result, during};
use crate::expr::Expr;

/// A matrix of `f32` or `f64` that stores only some entries, in compressed sparse row form.
///
/// Row `r` has the entries `offsets[r]..offsets[r + 1]`, and each entry has a column index and a
/// value. Within a row the indices always ascend, with no repeats. There may be up to 2^31 - 1 rows
/// and columns, and any number of entries.
///
/// ```
/// use warpkit::ndarray::{Axis, array};
/// use warpkit::{CsrMatrix, Device};
///
/// let device = Device::auto()?;
/// let mut counts = CsrMatrix::from_dense(&*device.upload(&array![[1.0f32, 0.0, 3.0], [0.0, 2.0, 0.0]])?)?;
/// assert_eq!((counts.shape(), counts.nnz()), ([2, 3], 3));
/// assert_eq!(counts.offsets().to_vec()?, [0, 2, 3]);
/// assert_eq!(counts.indices().to_vec()?, [0, 2, 1]);
///
/// let totals = counts.sum_axis(Axis(1))?;
/// counts.scale_rows(&*totals.map(|total| 1.0 / total)?)?;
/// assert_eq!(counts.values().to_vec()?, [0.25, 0.75, 1.0]);
/// # warpkit::Result::Ok(())
/// ```
///
/// Operations go to the stream of its values, and the same call on the same kind of card gives the
/// same bits. Each call that makes a matrix waits for the device, except [`map`](Self::map).
pub struct CsrMatrix<T> {
    pattern: Arc<Pattern>,
    /// One for each entry of the pattern, on its device.
    values: DeviceArray<T>,
}

impl<T: Real> CsrMatrix<T> {
    fn operand(&self) -> Operand<'_> {
        self.pattern.with(self.values.raw())
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        [self.nrows(), self.ncols()]
    }

    /// The number of rows.
    pub fn nrows(&self) -> usize {
        self.pattern.outline.rows as usize
    }

    /// The number of columns.
    pub fn ncols(&self) -> usize {
        self.pattern.outline.columns as usize
    }

    /// The number of stored entries, of which some may be zero.
    pub fn nnz(&self) -> usize {
        self.values.len()
    }

    /// The stream that its operations go to.
    pub fn stream(&self) -> &Stream {
        self.values.stream()
    }

    /// Each row's first entry, and then the number of entries.
    pub fn offsets(&self) -> &DeviceRef<i64> {
        &self.pattern.offsets
    }

    /// Each entry's column.
    pub fn indices(&self) -> &DeviceRef<i32> {
        &self.pattern.indices
    }

    /// Each entry's value.
    pub fn values(&self) -> &DeviceRef<T> {
        &self.values
    }

    /// The values, to be changed.
    ///
    /// ```
    /// let mut m = warpkit::CsrMatrix::from_dense(&*warpkit::Device::auto()?.eye::<f32>(2)?)?;
    /// m.values_mut().map_in_place(|v| v + 2.0)?;
    /// assert_eq!(m.to_dense()?.to_vec()?, [3.0, 0.0, 0.0, 3.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn values_mut(&mut self) -> &mut DeviceRef<T> {
        &mut self.values
    }

    /// The offsets, the indices and the values. The first two are copied if another matrix or a
    /// recording shares them.
    ///
    /// ```
    /// let m = warpkit::CsrMatrix::from_dense(&*warpkit::Device::auto()?.eye::<f32>(2)?)?;
    /// let (offsets, indices, values) = m.into_parts()?;
    /// assert_eq!((offsets.to_vec()?, indices.to_vec()?), (vec![0, 1, 2], vec![0, 1]));
    /// assert_eq!(values.to_vec()?, [1.0, 1.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn into_parts(self) -> Result<(DeviceArray<i64>, DeviceArray<i32>, DeviceArray<T>)> {
        during("into_parts", || {
            let (offsets, indices) = match Arc::try_unwrap(self.pattern) {
                Ok(own) => (unrecorded(own.offsets)?, unrecorded(own.indices)?),
                Err(shared) => (
                    shared.offsets.to_contiguous()?,
                    shared.indices.to_contiguous()?,
                ),
            };
            Ok((offsets, indices, self.values))
        })
    }

    /// The matrix whose values are the expression that `build` makes of the stored ones. The rest
    /// stay zero, whatever it would make of them. The offsets and indices are shared, not copied.
    ///
    /// ```
    /// let m = warpkit::CsrMatrix::from_dense(&*warpkit::Device::auto()?.eye::<f32>(2)?)?;
    /// let wide = m.map(|v| v.cast::<f64>() + 0.5)?;
    /// assert_eq!(wide.to_dense()?.to_vec()?, [1.5, 0.0, 0.0, 1.5]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// As [`Expr::eval_into`], for an output with one element for each entry.
    pub fn map<'a, U: Real>(
        &'a self,
        build: impl FnOnce(Expr<'a, T>) -> Expr<'a, U>,
    ) -> Result<CsrMatrix<U>> {
        let (op, expression) = ("map", build(self.values.lazy()));
        // SAFETY: it is returned only if the expression has been written to all of it.
        let mut values = unsafe { DeviceArray::uninit(op, self.stream(), &[self.nnz()])? };
        during(op, || expression.eval_into(&mut values))?;
        let pattern = self.pattern.clone();
        Ok(CsrMatrix { pattern, values })
    }

    /// Multiplies each row's stored values by that row's factor.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let mut m = warpkit::CsrMatrix::from_dense(&*device.full(&[2, 2], 1.0f32)?)?;
    /// m.scale_rows(&*device.upload_slice(&[2.0, 3.0])?)?;
    /// assert_eq!(m.values().to_vec()?, [2.0, 2.0, 3.0, 3.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// Unless `factors` is one axis with an element for each row, on the same device.
    pub fn scale_rows(&mut self, factors: &DeviceRef<T>) -> Result<()> {
        self.scale("scale_rows", 0, factors)
    }

    /// Multiplies each column's stored values by that column's factor.
    ///
    /// ```
    /// let device = warpkit::Device::auto()?;
    /// let mut m = warpkit::CsrMatrix::from_dense(&*device.full(&[2, 2], 1.0f32)?)?;
    /// m.scale_columns(&*device.upload_slice(&[2.0, 3.0])?)?;
    /// assert_eq!(m.values().to_vec()?, [2.0, 3.0, 2.0, 3.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// Unless `factors` is one axis with an element for each column, on the same device.
    pub fn scale_columns(&mut self, factors: &DeviceRef<T>) -> Result<()> {
        self.scale("scale_columns", 1, factors)
    }

    fn scale(&mut self, op: &'static str, axis: usize, factors: &DeviceRef<T>) -> Result<()> {
        during(op, || {
            let each = ["one for each row", "one for each column"][axis];
            check::length("factors", factors, self.shape()[axis], each)?;
            let (factors, mut tables) = (factors.on(self.stream())?.to_contiguous()?, [None; 2]);
            tables[axis] = Some(factors.raw());
            let kernel = for_type::<T, _>(&SCALE_F32, &SCALE_F64)?;
            // SAFETY: the factors are dense, of `T`, and of the length checked above. The values are
            // borrowed mutably.
            unsafe { self.operand().visit(op, kernel, tables, self.values.raw()) }
        })
    }
}

impl<T: Real> fmt::Debug for CsrMatrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CsrMatrix")
            .field("dtype", &T::DTYPE)
            .field("shape", &self.shape())
            .field("nnz", &self.nnz())
            .finish_non_exhaustive()
    }
}
