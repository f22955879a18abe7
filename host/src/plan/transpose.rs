//! The kernel and the grid of a transposing copy.

use warpkit_kernels::matrix::Matrix;
use warpkit_kernels::transpose::{self, SIDE, Transpose};
use warpkit_kernels::walk::Walk;
use warpkit_std::Kernel;

use super::divisor;
use crate::element::{DType, Width};
use crate::grid::Grid;

/// The copy of a batch of `rows` by `columns` matrices.
pub(crate) fn plan(
    source: Matrix,
    target: Matrix,
    [rows, columns]: [u64; 2],
    batches: Walk<2>,
) -> (Transpose, Grid) {
    let [down, across] = [rows, columns].map(|side| side.div_ceil(SIDE.into()));
    let (tiles_down, tiles_across) = (divisor(down), divisor(across));
    let grid = Grid::blocks(down * across * batches.count());
    (
        Transpose {
            source,
            target,
            rows,
            columns,
            tiles_down,
            tiles_across,
            batches,
            mirrors: false,
        },
        grid,
    )
}

pub(crate) fn kernel(dtype: DType) -> &'static Kernel<Transpose> {
    match Width::of(dtype) {
        Width::Bits8 => &transpose::TRANSPOSE_8,
        Width::Bits16 => &transpose::TRANSPOSE_16,
        Width::Bits32 => &transpose::TRANSPOSE_32,
        Width::Bits64 => &transpose::TRANSPOSE_64,
    }
}
