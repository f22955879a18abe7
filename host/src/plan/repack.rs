//! The grid of a copy through shared memory.

use warpkit_kernels::matmul::Matrix;
use warpkit_kernels::matmul::repack::{self, Repack, SIDE};
use warpkit_kernels::walk::Walk;
use warpkit_std::Kernel;

use super::divisor;
use crate::DType;
use crate::backend::Grid;

/// The copy of a batch of `rows` by `columns` matrices.
pub(crate) fn plan(
    source: Matrix,
    target: Matrix,
    [rows, columns]: [u64; 2],
    batches: Walk<2>,
) -> (Repack, Grid) {
    let [down, across] = [rows, columns].map(|side| side.div_ceil(SIDE.into()));
    let (squares_down, squares_across) = (divisor(down), divisor(across));
    let grid = Grid::blocks(down * across * batches.count());
    (
        Repack {
            source,
            target,
            rows,
            columns,
            squares_down,
            squares_across,
            batches,
        },
        grid,
    )
}

pub(crate) fn kernel(dtype: DType) -> &'static Kernel<Repack> {
    match dtype.size() {
        1 => &repack::REPACK_8,
        2 => &repack::REPACK_16,
        4 => &repack::REPACK_32,
        _ => &repack::REPACK_64,
    }
}
