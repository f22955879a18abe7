//! Copies a strided matrix into aligned rows, which is what tensor cores can load.
//!
//! A block owns a 64 by 64 square. It reads the square along whichever axis is faster in the
//! source, into shared memory, and hands it out as 16-byte pieces of rows. So both the reads and
//! the writes coalesce, even when the copy transposes.
//!
//! The plan guarantees that both matrices lie within their arrays and do not overlap.

use core::num::NonZeroU32;

use bytemuck::Pod;
use warpkit_std::{Arch, Bounds, GlobalPtr, shared, thread};

use super::{Matrix, emulation};
use crate::piece::{read_elements, write_piece};
use crate::walk::Walk;

/// The side of a block's square.
pub const SIDE: u32 = 64;
const THREADS: u32 = 256;
/// The values that a thread reads.
const BATCH: usize = (SIDE * SIDE / THREADS) as usize;

/// The parameters of a copy.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Repack {
    /// What is copied.
    pub source: Matrix,
    /// Where to.
    pub target: Matrix,
    /// The rows of each matrix.
    pub rows: u64,
    /// The columns of each matrix.
    pub columns: u64,
    /// The squares down a matrix.
    pub squares_down: NonZeroU32,
    /// The squares across a matrix.
    pub squares_across: NonZeroU32,
    /// Where each source and target starts.
    pub batches: Walk<2>,
}

/// A piece of a row of the source, and where it belongs.
pub(super) struct RowPiece<T, const V: usize> {
    /// Zero beyond the edges.
    pub values: [T; V],
    /// The values that exist.
    pub length: usize,
    pub batch: u32,
    pub row: u64,
    pub column: u64,
    target_offset: i64,
}

impl<T, const V: usize> RowPiece<T, V> {
    /// The place of its first value in the target, whose elements are `U`.
    #[inline]
    pub fn target<U>(&self, p: &Repack) -> GlobalPtr<U> {
        p.target.at(self.target_offset, self.row, self.column)
    }
}

/// The elements between rows on chip: an odd number of words, so that a column spans the banks.
const fn pitch<T>() -> u32 {
    SIDE + 4u32.div_ceil(size_of::<T>() as u32)
}

pub(super) const fn bounds<T>() -> Bounds {
    Bounds::threads(THREADS).shared_bytes(SIDE * pitch::<T>() * size_of::<T>() as u32)
}

/// Loads the block's square and calls `visit` with this thread's pieces of it. All threads make
/// the same number of calls, and `SIDE / V` neighbours have the pieces of one row.
///
/// # Safety
/// The plan's guarantee holds, with a source of `T`.
#[inline]
pub(super) unsafe fn for_each_piece<T: Pod, const V: usize>(
    p: &Repack,
    mut visit: impl FnMut(RowPiece<T, V>),
) {
    let (block, id) = (thread::block_idx_x(), thread::thread_idx_x());
    let (rest, across) = (block / p.squares_across, block % p.squares_across);
    let (batch, down) = (rest / p.squares_down, rest % p.squares_down);
    let [top, left] = [down, across].map(|square| u64::from(square) * u64::from(SIDE));
    let [rows, columns] = [p.rows - top, p.columns - left].map(|rest| rest.min(SIDE.into()) as u32);
    let [source_offset, target_offset] = p.batches.offsets(batch.into());
    let square = shared::dynamic::<T>();

    // A thread reads every few lines of the slow axis, at one place on the fast axis.
    let (fast, slow, spacing) = (id % SIDE, id / SIDE, THREADS / SIDE);
    let by_rows = p.source.is_row_major();
    let (row, column, lines, step, on_chip_step) = match by_rows {
        true => (slow, fast, rows, p.source.row_step, pitch::<T>()),
        false => (fast, slow, columns, p.source.column_step, 1),
    };
    let length = if row < rows && column < columns {
        (lines - slow).div_ceil(spacing)
    } else {
        0
    };
    let first = p.source.at(
        source_offset,
        top + u64::from(row),
        left + u64::from(column),
    );
    // SAFETY: `length` keeps the reads within the source, and the threads' values fill the square
    // once each, before the barrier.
    unsafe {
        let values: [T; BATCH] = read_elements(first, step * i64::from(spacing), length as usize);
        for i in 0..BATCH {
            square
                .offset(row * pitch::<T>() + column + i as u32 * spacing * on_chip_step)
                .write(values[i]);
        }
    }
    thread::sync_threads();

    let pieces_per_row = SIDE / V as u32;
    for i in 0..(BATCH / V) as u32 {
        let (row, column) = (
            (id + i * THREADS) / pieces_per_row,
            id % pieces_per_row * V as u32,
        );
        // SAFETY: within the square.
        let values = core::array::from_fn(|j| unsafe {
            square.offset(row * pitch::<T>() + column + j as u32).read()
        });
        let length = if row < rows {
            (columns.saturating_sub(column) as usize).min(V)
        } else {
            0
        };
        visit(RowPiece {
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
unsafe fn repack<T: Pod, const V: usize>(p: &Repack) {
    // SAFETY: the plan's guarantee, and each piece has one owner.
    unsafe {
        for_each_piece::<T, V>(p, |piece| {
            write_piece(
                piece.target(p),
                p.target.column_step,
                piece.length,
                piece.values,
            )
        })
    }
}

warpkit_std::module! {
    /// Transposing copies by element size, and the splitting of `f32` for emulation.
    pub static REPACK: "repack", Arch::Sm75;
    REPACK_8: Repack = repack::<u8, 16>, bounds::<u8>();
    REPACK_16: Repack = repack::<u16, 8>, bounds::<u16>();
    REPACK_32: Repack = repack::<u32, 4>, bounds::<u32>();
    REPACK_64: Repack = repack::<u64, 2>, bounds::<u64>();
    FIND_LARGEST: emulation::Split = emulation::find_largest, bounds::<f32>();
    SPLIT: emulation::Split = emulation::split, bounds::<f32>();
}
