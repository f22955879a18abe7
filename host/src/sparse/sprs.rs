//! To and from the matrices of the crate `sprs`.

use sprs::{CsMat, CsMatViewI, SpIndex};

use super::{CsrMatrix, check};
use crate::device::Device;
use crate::element::Real;
use crate::error::{Error, ErrorKind, Result, during};
use crate::host_memory::reserve;

fn converted<A: Copy, B>(items: &[A], convert: impl Fn(A) -> B) -> Result<Vec<B>> {
    let mut all = reserve(items.len())?;
    all.extend(items.iter().copied().map(convert));
    Ok(all)
}

/// # With the feature `sprs`
impl<T: Real> CsrMatrix<T> {
    /// Uploads a matrix that is stored by rows or by columns.
    ///
    /// ```
    /// let host = sprs::CsMat::new_csc((2, 2), vec![0, 1, 1], vec![1], vec![5.0f32]);
    /// let m = warpkit::CsrMatrix::from_sprs(&warpkit::Device::auto()?, host.view())?;
    /// assert_eq!(m.to_dense()?.to_vec()?, [0.0, 0.0, 5.0, 0.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If it has 2^31 rows or columns, or more.
    pub fn from_sprs<I: SpIndex, P: SpIndex>(
        device: &Device,
        matrix: CsMatViewI<'_, T, I, P>,
    ) -> Result<Self> {
        during("from_sprs", || {
            check::sides([matrix.rows(), matrix.cols()])?;
            // What does not fit becomes -1, which `from_parts` refuses.
            let offsets = converted(&matrix.proper_indptr(), |offset| {
                offset.to_i64().unwrap_or(-1)
            })?;
            let indices = converted(matrix.indices(), |index| index.to_i32().unwrap_or(-1))?;
            let stored = Self::from_parts(
                [matrix.outer_dims(), matrix.inner_dims()],
                device.upload_slice(&offsets)?,
                device.upload_slice(&indices)?,
                device.upload_slice(matrix.data())?,
            )?;
            if matrix.is_csr() {
                Ok(stored)
            } else {
                stored.transpose()
            }
        })
    }

    /// Downloads the matrix, stored by rows.
    ///
    /// ```
    /// let m = warpkit::CsrMatrix::from_dense(&*warpkit::Device::auto()?.eye::<f64>(3)?)?;
    /// assert_eq!(m.to_sprs()?, sprs::CsMat::eye(3));
    /// # warpkit::Result::Ok(())
    /// ```
    pub fn to_sprs(&self) -> Result<CsMat<T>> {
        during("to_sprs", || {
            let offsets = converted(&self.offsets().to_vec()?, |offset| offset as usize)?;
            let indices = converted(&self.indices().to_vec()?, |index| index as usize)?;
            CsMat::try_new(self.shape().into(), offsets, indices, self.values.to_vec()?)
                .map_err(|(.., cause)| Error::unnamed(ErrorKind::Unsupported, cause.to_string()))
        })
    }
}
