//! Small taps: each pixel comes from global memory once, and the taps cost no loads at all.
//!
//! The taps travel in the kernel's parameters, which lie in the constant bank, so a multiply-add
//! takes its tap as an operand. A block loads its tile, and a thread sums 8 x 4 outputs from it.

use core::array;

use warpkit_std::math::mul_add;
use warpkit_std::{shared, thread};

use super::tile::{self, HALO, Sums, THREAD_ROWS, Tile};
use super::{Filter, Sample};

/// The most rows or columns of taps that fit the halo.
pub const MAX_SHARED_TAPS: usize = 2 * HALO as usize + 1;

/// The parameters of the shared-memory kernels.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SharedFilter {
    /// The images and the taps' size.
    pub filter: Filter,
    /// The taps from row 0 on, with their anchor in the middle column.
    pub taps: [[f32; MAX_SHARED_TAPS]; MAX_SHARED_TAPS],
}

/// For `SIDE` x `SIDE` taps: each row is read from shared memory once, for all sums it is in.
#[inline]
pub unsafe fn square<T: Sample, const SIDE: usize>(p: &SharedFilter) {
    let add_rows = |sums: &mut Sums| {
        for row in 0..THREAD_ROWS + SIDE - 1 {
            // SAFETY: the tile is loaded for `SIDE` rows of taps.
            let window = unsafe { tile::window(row as u32) };
            for (tap_row, taps) in p.taps[..SIDE].iter().enumerate() {
                let Some(sums) = sums.get_mut(row.wrapping_sub(tap_row)) else {
                    continue;
                };
                for column in HALO as usize - SIDE / 2..HALO as usize + SIDE / 2 + 1 {
                    *sums = array::from_fn(|x| mul_add(taps[column], window[x + column], sums[x]));
                }
            }
        }
    };
    // SAFETY: the plan's guarantees.
    unsafe { filter::<T>(&p.filter, SIDE as u32, add_rows) }
}

/// For all other taps that fit. Only constants can index the parameters, so the loop over the
/// taps' rows reads a copy that follows the tile in shared memory.
#[inline]
pub unsafe fn any_shape<T: Sample>(p: &SharedFilter) {
    let Filter { rows, columns, .. } = p.filter;
    let table = shared::dynamic::<u8>().offset(tile::SHARED_BYTES).cast();
    if thread::thread_idx_x() == 0 {
        // SAFETY: the kernel has room for it, and loading the tile ends with a barrier.
        unsafe { table.write(p.taps) };
    }
    let first = HALO - columns.anchor;
    // SAFETY: the plan's guarantees, which include that the taps fit the table.
    unsafe {
        let tap = |row, column| {
            table
                .cast()
                .offset(row * MAX_SHARED_TAPS as u32 + column)
                .read()
        };
        filter::<T>(&p.filter, rows.len, |sums| {
            tile::accumulate(sums, rows.len, first..first + columns.len, tap);
        });
    }
}

#[inline]
unsafe fn filter<T: Sample>(p: &Filter, tap_rows: u32, add_products: impl FnOnce(&mut Sums)) {
    let tile = Tile::of_block(p);
    // SAFETY: the whole block is here, and this is its only tile.
    unsafe {
        tile.shifted(-i64::from(p.rows.anchor), 0)
            .load::<T>(p, tap_rows)
    };
    if tile.thread_has_outputs(p) {
        let mut sums = Sums::default();
        add_products(&mut sums);
        // SAFETY: the block's own tile.
        unsafe { tile.store::<T>(p, sums) };
    }
}
