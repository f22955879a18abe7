//! A consumer warp writes its 16 rows of C.
//!
//! Where C is aligned and its old values are not needed, the warp only puts them in shared memory.
//! The copy engine takes them from there while the warp goes on to its next tile.

use half::{bf16, f16};
use warpkit_std::tensor::{ROW_BYTES, convert, mma, swizzle, tile_copy};
use warpkit_std::{SharedPtr, hint, warp};

use super::{Hopper, STORE_ROWS};
use crate::matmul::C;
use crate::matmul::epilogue::Slab;
use crate::matmul::problem::Part;
use crate::number::Float;

const TILE_BYTES: u32 = STORE_ROWS * ROW_BYTES;
/// A warp's own shared memory: two tiles for the copy engine, or one slab.
pub(super) const STAGING_BYTES: u32 = 2 * TILE_BYTES;
const SLAB_COLUMNS: u32 = STAGING_BYTES / Slab::<f32>::bytes(1);

/// A type of C.
pub(super) trait Output: Float<Wide = f32> {
    fn narrow_pair(pair: [f32; 2]) -> [Self; 2];
}

macro_rules! outputs {
    ($($type:ty: $narrow:path),*) => {$(
        impl Output for $type {
            #[inline]
            fn narrow_pair(pair: [f32; 2]) -> [Self; 2] {
                $narrow(pair)
            }
        }
    )*};
}
outputs!(f16: convert::pair_to_f16, bf16: convert::pair_to_bf16, f32: core::convert::identity);

/// Calls `put` with the row, column and values of this lane's pairs of sums in the `part`th run of
/// `columns` columns.
#[inline]
fn for_each_pair<const SUMS: usize>(
    sums: &[f32; SUMS],
    part: u32,
    columns: u32,
    put: impl Fn(u32, u32, [f32; 2]),
) {
    let (row, column) = mma::first_sum();
    let row = hint::opaque(row);
    for pair in 0..columns / 4 {
        let first = (part * columns / 2 + 2 * pair) as usize;
        put(
            row + pair % 2 * 8,
            column + pair / 2 * 8,
            [sums[first], sums[first + 1]],
        );
    }
}

/// # Safety
/// The whole warp calls this with its own `staging`, and owns the rows of `tile` from `top`.
#[inline]
pub(super) unsafe fn store<T: Output, const SUMS: usize>(
    p: &Hopper,
    tile: &Part,
    top: u32,
    staging: SharedPtr<u8>,
    sums: &[f32; SUMS],
) {
    // SAFETY: the caller's promise.
    unsafe {
        if !p.stores_tiles {
            let slab = Slab::new(staging, SLAB_COLUMNS);
            let (count, corner) = (2 * SUMS / SLAB_COLUMNS as usize, |part| {
                [top, part * SLAB_COLUMNS]
            });
            slab.store::<T>(&p.problem, tile, count, corner, |part| {
                for_each_pair(sums, part as u32, SLAB_COLUMNS, |row, column, pair| {
                    slab.put(row, column, pair)
                });
            });
        } else if p.problem.has_wide_output::<T>() {
            store_tiles::<f32, SUMS>(p, tile, top, staging, sums);
        } else {
            store_tiles::<T, SUMS>(p, tile, top, staging, sums);
        }
    }
}

#[inline]
unsafe fn store_tiles<T: Output, const SUMS: usize>(
    p: &Hopper,
    tile: &Part,
    top: u32,
    staging: SharedPtr<u8>,
    sums: &[f32; SUMS],
) {
    let size = size_of::<T>() as u32;
    let (columns, alpha, matrix) = (ROW_BYTES / size, p.problem.alpha as f32, p.matrix(C, tile));
    for part in 0..2 * SUMS as u32 / columns {
        let buffer = staging.offset(part % 2 * TILE_BYTES);
        match part {
            0 => tile_copy::wait_for_stores::<0>(),
            _ => tile_copy::wait_for_stores::<1>(),
        }
        warp::sync_warp();
        // SAFETY: the buffer's last store has read it, and the lanes' pairs fill it once each.
        for_each_pair(sums, part, columns, |row, column, pair| unsafe {
            let place = buffer.offset(swizzle(row * ROW_BYTES + column * size));
            place
                .cast()
                .write_array(T::narrow_pair(pair.map(|sum| alpha * sum)));
        });
        tile_copy::publish();
        warp::sync_warp();
        if warp::lane_id() == 0 {
            // SAFETY: the buffer is full and published.
            unsafe {
                p.copier(C).store(
                    buffer,
                    [
                        tile.column as u32 + part * columns,
                        tile.row as u32 + top,
                        matrix,
                    ],
                )
            };
        }
    }
}
