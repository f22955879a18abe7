//! Products with dense vectors and matrices.

use ndarray::{Axis, s};
use warpkit_kernels::sparse::product::Product;
use warpkit_kernels::sparse::rows::Rows;
use warpkit_kernels::sparse::tiled::{PANEL_BYTES, Tiled};
use warpkit_kernels::sparse::{
    TIMES_MATRIX_F32, TIMES_MATRIX_F64, TIMES_TILES_F32, TIMES_TILES_F64, TIMES_VECTOR_F32,
    TIMES_VECTOR_F64,
};

use super::pattern::{for_type, pointer};
use super::{CsrMatrix, check};
use crate::array::{DeviceArray, DeviceRef};
use crate::element::Real;
use crate::error::{Result, during};
use crate::ops::stack;
use crate::plan::divisor;
use crate::plan::sparse::Tiles;

/// Up to this many dense columns on the right, a product with each is faster than one with all.
const FEW_COLUMNS: usize = 3;
/// Up to this many dense rows on the left, a product with each is faster than transposing.
const FEW_ROWS: usize = 16;

/// Stacks what `product` gives for each position of `axis` of `dense`.
fn line_by_line<T: Real>(
    dense: &DeviceRef<T>,
    axis: Axis,
    product: impl Fn(&DeviceRef<T>) -> Result<DeviceArray<T>>,
) -> Result<DeviceArray<T>> {
    let line = |index| product(&*dense.index_axis(axis, index)?);
    let lines = (0..dense.shape()[axis.index()])
        .map(line)
        .collect::<Result<Vec<_>>>()?;
    stack(
        axis,
        &lines.iter().map(|line| line.view()).collect::<Vec<_>>(),
    )
}

fn mismatch<R>(left: &[usize], right: &[usize]) -> Result<R> {
    check::refuse(format!(
        "cannot multiply {left:?} by {right:?}: the dense side must be a vector or a matrix, and the inner sides equal"
    ))
}

/// # Products
///
/// Only stored entries are multiplied, so an infinity or a NaN in the dense operand reaches no
/// result through a zero that is not stored. Products are rounded to `T` and summed in at least that.
impl<T: Real> CsrMatrix<T> {
    /// This matrix times a dense vector or matrix.
    ///
    /// ```
    /// # use warpkit::ndarray::array;
    /// let device = warpkit::Device::auto()?;
    /// let m = warpkit::CsrMatrix::from_dense(&*device.upload(&array![[1.0f32, 0.0], [3.0, 8.0]])?)?;
    /// assert_eq!(m.matmul(&*device.upload_slice(&[10.0, 1.0])?)?.to_vec()?, [10.0, 38.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// Unless `dense` has one or two axes, the first as long as a row, and is on the same device.
    pub fn matmul(&self, dense: &DeviceRef<T>) -> Result<DeviceArray<T>> {
        let (op, columns) = ("matmul", self.ncols());
        // SAFETY: each arm has checked the shape that its call asks for.
        during(op, || unsafe {
            let dense = dense.on(self.stream())?;
            match *dense.shape() {
                [side] if side == columns => self.times_vector(op, &dense),
                [side, 1..=FEW_COLUMNS] if side == columns => {
                    line_by_line(&dense, Axis(1), |column| self.times_vector(op, column))
                }
                [side, width] if side == columns => {
                    match self
                        .pattern
                        .outline
                        .tiles(dense.device().info(), width, size_of::<T>())
                    {
                        Some(tiles) => self.times_tiles(op, &dense, tiles),
                        None => self.times_matrix(op, &dense),
                    }
                }
                _ => mismatch(&self.shape(), dense.shape()),
            }
        })
    }

    /// A dense vector or matrix times this one.
    ///
    /// ```
    /// # use warpkit::ndarray::array;
    /// let device = warpkit::Device::auto()?;
    /// let m = warpkit::CsrMatrix::from_dense(&*device.upload(&array![[1.0f32, 0.0], [3.0, 8.0]])?)?;
    /// assert_eq!(m.rmatmul(&*device.upload_slice(&[10.0, 1.0])?)?.to_vec()?, [13.0, 8.0]);
    /// # warpkit::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// Unless `dense` has one or two axes, the last as long as a column, and is on the same device.
    pub fn rmatmul(&self, dense: &DeviceRef<T>) -> Result<DeviceArray<T>> {
        let (op, rows) = ("rmatmul", self.nrows());
        during(op, || {
            let dense = dense.on(self.stream())?;
            // SAFETY: the pass is this matrix's, and each arm has checked the number of weights.
            let weighted = |pass, weights: &DeviceRef<T>| unsafe {
                self.column_sums(op, pass, Some(weights.to_contiguous()?.raw()), 1.0)
            };
            match (dense.shape(), self.summing_pass()) {
                (&[side], Some(pass)) if side == rows => weighted(pass, &dense),
                (&[1..=FEW_ROWS, side], Some(pass)) if side == rows => {
                    line_by_line(&dense, Axis(0), |row| weighted(pass, row))
                }
                (&[side] | &[_, side], _) if side == rows => {
                    self.transpose()?.matmul(&dense.t())?.t().to_contiguous()
                }
                (shape, _) => mismatch(shape, &self.shape()),
            }
        })
    }

    /// # Safety
    /// `vector` is one axis, with an element for each column.
    unsafe fn times_vector(
        &self,
        op: &'static str,
        vector: &DeviceRef<T>,
    ) -> Result<DeviceArray<T>> {
        let copy = (!vector.is_contiguous())
            .then(|| vector.to_contiguous())
            .transpose()?;
        let (vector, outline) = (copy.as_deref().unwrap_or(vector), self.pattern.outline);
        let kernel = for_type::<T, _>(&TIMES_VECTOR_F32, &TIMES_VECTOR_F64)?;
        let staging = outline.staging(vector.device().info(), kernel.info(), size_of::<T>());
        let (grid, is_staged) = (
            staging.unwrap_or(outline.warps(kernel.info())),
            staging.is_some(),
        );
        // SAFETY: the vector is dense, the caller vouches for its length, and a grid for staging has
        // the shared memory. The kernel keeps a sum for each part.
        unsafe {
            self.operand().sums(
                op,
                (&[self.nrows()], 1.0),
                Some(vector.raw()),
                |queue, params| {
                    queue.launch(
                        kernel,
                        grid,
                        &Rows {
                            is_staged,
                            ..params
                        },
                    )
                },
            )
        }
    }

    /// # Safety
    /// `dense` is a matrix, with a row for each column.
    unsafe fn times_matrix(
        &self,
        op: &'static str,
        dense: &DeviceRef<T>,
    ) -> Result<DeviceArray<T>> {
        let kernel = for_type::<T, _>(&TIMES_MATRIX_F32, &TIMES_MATRIX_F64)?;
        let shape = [self.nrows(), dense.shape()[1]];
        let strides = [0, 1].map(|axis| dense.strides()[axis] as i64);
        // SAFETY: the caller vouches for the dense matrix, and the kernel keeps a sum for each part
        // and each of its columns.
        unsafe {
            self.operand()
                .sums(op, (&shape, 1.0), Some(dense.raw()), |queue, rows| {
                    let grid = self.pattern.outline.threads(rows.width);
                    queue.launch(kernel, grid, &Product { rows, strides })
                })
        }
    }

    /// # Safety
    /// `dense` is a matrix, with a row for each column, and the tiles were planned for its width.
    unsafe fn times_tiles(
        &self,
        op: &'static str,
        dense: &DeviceRef<T>,
        tiles: Tiles,
    ) -> Result<DeviceArray<T>> {
        let (width, panel_width) = (dense.shape()[1], PANEL_BYTES as usize / size_of::<T>());
        let mut panels =
            self.stream()
                .zeros(&[tiles.panels as usize, self.ncols(), panel_width])?;
        for (panel, first) in (0..width).step_by(panel_width).enumerate() {
            let own = panel_width.min(width - first);
            let mut packed = panels.slice_mut(s![panel, .., ..own])?;
            dense
                .slice(s![.., first..first + own])?
                .copy_into(&mut packed)?;
        }
        let kernel = for_type::<T, _>(&TIMES_TILES_F32, &TIMES_TILES_F64)?;
        // SAFETY: the panels are new and so aligned, and the plan's blocks write the whole result.
        unsafe {
            let result = DeviceArray::uninit(op, self.stream(), &[self.nrows(), width])?;
            self.operand()
                .enqueue(op, &[Some(panels.raw())], result.raw(), |queue, csr| {
                    let params = Tiled {
                        csr,
                        panels: pointer(Some(panels.raw())),
                        result: pointer(Some(result.raw())),
                        width: width as u64,
                        panel_count: divisor(tiles.panels.into()),
                        band_rows: tiles.band_rows,
                    };
                    queue.launch(kernel, tiles.grid, &params)
                })?;
            Ok(result)
        }
    }
}
