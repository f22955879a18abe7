//! Taps of any size, kept in global memory.
//!
//! A block walks over the taps in pieces of 9 x 8. For each it loads the tile of the image that the
//! piece meets, and its threads add to the same 8 x 4 sums.

use warpkit_std::{GlobalPtr, thread};

use super::tile::{self, HALO, Sums, Tile};
use super::{Filter, MAX_SHARED_TAPS, Sample};

const PIECE_ROWS: u32 = MAX_SHARED_TAPS as u32;
/// A multiple of four, so that each piece's tile starts on a vector.
const PIECE_COLUMNS: u32 = 2 * HALO;

/// How many taps one launch of `FILTER_STORE_TAPS` carries.
pub const STORED_TAPS: usize = 256;

/// The parameters of the general kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct GeneralFilter {
    /// The images and the taps' size.
    pub filter: Filter,
    /// The taps, row after row.
    pub taps: GlobalPtr<f32>,
}

/// Taps on their way to global memory. Unlike an upload, a launch does not make the host wait.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct StoreTaps {
    /// Room for all of `taps`.
    pub to: GlobalPtr<f32>,
    /// The values.
    pub taps: [f32; STORED_TAPS],
}

#[inline]
pub unsafe fn store_taps(p: &StoreTaps) {
    // SAFETY: the launch has one thread, and the room is aligned.
    unsafe { p.to.write_array(p.taps) }
}

#[inline]
pub unsafe fn filter<T: Sample>(
    &GeneralFilter {
        filter: ref p,
        taps,
    }: &GeneralFilter,
) {
    let tile = Tile::of_block(p);
    // Columns are counted from a vector boundary at or before the first tap.
    let anchor = (p.columns.anchor + 3) & !3;
    let first = anchor - p.columns.anchor;
    let end = first + p.columns.len;

    let mut sums = Sums::default();
    for piece_row in 0..p.rows.len.div_ceil(PIECE_ROWS) {
        for piece_column in 0..end.div_ceil(PIECE_COLUMNS) {
            let (top, left) = (piece_row * PIECE_ROWS, piece_column * PIECE_COLUMNS);
            let rows = PIECE_ROWS.min(p.rows.len - top);
            let down = i64::from(top) - i64::from(p.rows.anchor);
            let right = i64::from(left + HALO) - i64::from(anchor);
            // SAFETY: the whole block is here, after the barrier that ends each round.
            unsafe { tile.shifted(down, right).load::<T>(p, rows) };
            if tile.thread_has_outputs(p) {
                let columns = first.saturating_sub(left)..PIECE_COLUMNS.min(end - left);
                let row_start = |row| i64::from(top + row) * i64::from(p.columns.len);
                let piece = taps.offset(i64::from(left) - i64::from(first));
                // SAFETY: the tile is loaded, and `rows` and `columns` lie within the taps.
                unsafe {
                    tile::accumulate(&mut sums, rows, columns, |row, column| {
                        piece.offset(row_start(row)).offset(column.into()).read()
                    });
                }
            }
            thread::sync_threads();
        }
    }
    if tile.thread_has_outputs(p) {
        // SAFETY: the block's own tile.
        unsafe { tile.store::<T>(p, sums) };
    }
}
