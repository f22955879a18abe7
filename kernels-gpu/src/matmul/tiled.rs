//! The second rung: a block owns a square of C, and shares its loads through shared memory.
//!
//! For each step along K, every thread loads one value of A and one of B, and then uses a row and a
//! column of what the block loaded. That divides the global loads by the side of the square. Loads
//! from shared memory, two for each multiply-add, set the speed instead.

use warpkit_std::{Bounds, shared, thread};

use super::problem::Part;
use super::{A, B, Problem};
use crate::number::{Float, Real};

/// The side of a block's square.
pub const SIDE: u32 = 16;

pub(super) const fn bounds<T: Float>() -> Bounds {
    Bounds::threads(SIDE * SIDE).shared_bytes(2 * SIDE * SIDE * size_of::<T::Wide>() as u32)
}

#[inline]
pub(super) unsafe fn tiled<T: Float>(p: &Problem) {
    let tile = p.tile(thread::block_idx_x(), SIDE, SIDE);
    let (y, x) = (thread::thread_idx_x() / SIDE, thread::thread_idx_x() % SIDE);
    let (row, column) = (tile.row + u64::from(y), tile.column + u64::from(x));
    let (has_row, has_column) = (row < p.m.get(), column < p.n.get());
    let a_square = shared::dynamic::<T::Wide>();
    let b_square = a_square.offset(SIDE * SIDE);

    let mut sum = T::Wide::ZERO;
    // SAFETY: the plan's guarantee. A thread writes only its own place in each square, and
    // barriers stand between those writes and the reads. Beyond the edges it writes zeros.
    unsafe {
        for step in 0..p.k.div_ceil(SIDE.into()) {
            let [a_k, b_k] = [x, y].map(|k| step * u64::from(SIDE) + u64::from(k));
            let (mut a, mut b) = (T::zeroed(), T::zeroed());
            if has_row && a_k < p.k {
                a = p.a.at(tile.offsets[A], row, a_k).read();
            }
            if has_column && b_k < p.k {
                b = p.b.at(tile.offsets[B], b_k, column).read();
            }
            a_square.offset(y * SIDE + x).write(a.widen());
            b_square.offset(y * SIDE + x).write(b.widen());
            thread::sync_threads();
            for k in 0..SIDE {
                sum = a_square
                    .offset(y * SIDE + k)
                    .read()
                    .fma(b_square.offset(k * SIDE + x).read(), sum);
            }
            thread::sync_threads();
        }
        if has_row && has_column {
            p.store::<T>(
                &Part {
                    row,
                    column,
                    ..tile
                },
                sum,
            );
        }
    }
}
