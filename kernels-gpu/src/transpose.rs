//! Copies a matrix with any strides into rows, which transposes it if it lay in columns.
//!
//! A direct copy would read or write with a stride. Going through shared memory lets both the reads
//! and the writes coalesce. Matmul also uses this to repack operands into aligned rows.
//!
//! A block owns a 64 by 64 tile. It reads the tile along the source's fast axis into shared memory,
//! and each thread then writes 16 of its elements, as 16-byte vectors along the rows.
//!
//! The plan guarantees one block for each tile of each matrix, and that the source and the target
//! lie within their arrays and do not overlap, unless the copy [mirrors](Transpose::mirrors).

use core::num::NonZeroU32;

use bytemuck::Pod;
use warpkit_std::{Arch, Bounds, GlobalPtr, shared, thread};

use crate::matrix::Matrix;
use crate::vector::{read_elements, write_vector};
use crate::walk::Walk;

/// The side of a block's tile.
pub const SIDE: u32 = 64;
const THREADS: u32 = 256;
/// The values that a thread reads.
const BATCH: usize = (SIDE * SIDE / THREADS) as usize;

/// The parameters of a copy.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Transpose {
    /// What is copied.
    pub source: Matrix,
    /// Where to.
    pub target: Matrix,
    /// The rows of each matrix.
    pub rows: u64,
    /// The columns of each matrix.
    pub columns: u64,
    /// The tiles down a matrix.
    pub tiles_down: NonZeroU32,
    /// The tiles across a matrix.
    pub tiles_across: NonZeroU32,
    /// Where each source and target starts.
    pub batches: Walk<2>,
    /// Whether only the elements below the diagonal are written. The source may then be the target's
    /// own transpose, of which whole tiles on the diagonal are read.
    pub mirrors: bool,
}

/// `V` neighbours in a row of the source, and where they belong.
pub(crate) struct RowVector<T, const V: usize> {
    /// Zero beyond the edges.
    pub values: [T; V],
    /// How many of the values lie within the matrix.
    pub length: usize,
    pub batch: u32,
    pub row: u64,
    pub column: u64,
    pub target_offset: i64,
}

impl<T, const V: usize> RowVector<T, V> {
    /// The place of its first value in the target, whose elements are `U`.
    #[inline]
    pub fn target<U>(&self, p: &Transpose) -> GlobalPtr<U> {
        p.target.at(self.target_offset, self.row, self.column)
    }
}

/// The elements between rows in shared memory: an odd number of words, so that the elements of a
/// column fall in different banks.
const fn pitch<T>() -> u32 {
    SIDE + 4u32.div_ceil(size_of::<T>() as u32)
}

pub(crate) const fn bounds<T>() -> Bounds {
    Bounds::threads(THREADS).shared_bytes(SIDE * pitch::<T>() * size_of::<T>() as u32)
}

/// Loads the block's tile and calls `visit` with this thread's vectors of it. All threads make
/// the same number of calls, and `SIDE / V` neighbours have the vectors of one row.
///
/// # Safety
/// The whole block calls this, once, in a kernel with [`bounds`] for `T`. The grid has one block for
/// each tile, and the source's elements are `T` and lie within their array.
#[inline]
pub(crate) unsafe fn for_each_vector<T: Pod, const V: usize>(
    p: &Transpose,
    mut visit: impl FnMut(RowVector<T, V>),
) {
    let (block, id) = (thread::block_idx_x(), thread::thread_idx_x());
    let (rest, across) = (block / p.tiles_across, block % p.tiles_across);
    let (batch, down) = (rest / p.tiles_down, rest % p.tiles_down);
    let [top, left] = [down, across].map(|tile| u64::from(tile) * u64::from(SIDE));
    if p.mirrors && across > down {
        return;
    }
    let [rows, columns] = [p.rows - top, p.columns - left].map(|rest| rest.min(SIDE.into()) as u32);
    let [source_offset, target_offset] = p.batches.offsets(batch.into());
    let tile = shared::dynamic::<T>();

    // Load: a thread has one place on the fast axis, and every `spacing`th on the slow axis.
    let (fast, slow, spacing) = (id % SIDE, id / SIDE, THREADS / SIDE);
    let by_rows = p.source.is_row_major();
    let (row, column, slow_length, step, on_chip_step) = match by_rows {
        true => (slow, fast, rows, p.source.row_step, pitch::<T>()),
        false => (fast, slow, columns, p.source.column_step, 1),
    };
    let length = if row < rows && column < columns {
        (slow_length - slow).div_ceil(spacing)
    } else {
        0
    };
    let first = p.source.at(
        source_offset,
        top + u64::from(row),
        left + u64::from(column),
    );
    // SAFETY: `length` cuts the reads to the source, which the caller says exists. Each place in
    // the tile has one writer, and no reader before the barrier.
    unsafe {
        let values: [T; BATCH] = read_elements(first, step * i64::from(spacing), length as usize);
        for i in 0..BATCH {
            tile.offset(row * pitch::<T>() + column + i as u32 * spacing * on_chip_step)
                .write(values[i]);
        }
    }
    thread::sync_threads();

    // Hand out: neighbouring threads take neighbouring vectors of a row.
    let vectors_per_row = SIDE / V as u32;
    for i in 0..(BATCH / V) as u32 {
        let (row, column) = (
            (id + i * THREADS) / vectors_per_row,
            id % vectors_per_row * V as u32,
        );
        // SAFETY: `row` and `column + j` are below `SIDE`, and the barrier ended all writes.
        let values = core::array::from_fn(|j| unsafe {
            tile.offset(row * pitch::<T>() + column + j as u32).read()
        });
        let columns = if p.mirrors && across == down {
            row
        } else {
            columns
        };
        let length = if row < rows {
            (columns.saturating_sub(column) as usize).min(V)
        } else {
            0
        };
        visit(RowVector {
            values,
            length,
            batch,
            row: top + u64::from(row),
            column: left + u64::from(column),
            target_offset,
        });
    }
}

#[inline]
unsafe fn transpose<T: Pod, const V: usize>(p: &Transpose) {
    // SAFETY: the plan gives each tile a block, and keeps both matrices within their arrays and
    // apart. Each vector goes to one thread, cut to the edge by its `length`.
    unsafe {
        for_each_vector::<T, V>(p, |vector| {
            write_vector(
                vector.target(p),
                p.target.column_step,
                vector.length,
                vector.values,
            )
        })
    }
}

warpkit_std::module! {
    /// Transposing copies, by the bits in an element.
    pub static MODULE: "transpose", Arch::Sm75;
    TRANSPOSE_8: Transpose = transpose::<u8, 16>, bounds::<u8>();
    TRANSPOSE_16: Transpose = transpose::<u16, 8>, bounds::<u16>();
    TRANSPOSE_32: Transpose = transpose::<u32, 4>, bounds::<u32>();
    TRANSPOSE_64: Transpose = transpose::<u64, 2>, bounds::<u64>();
}
