//! Writes a thread's accumulators to C: as vectors where C allows, or else through a slab.

use warpkit_std::warp::WARP_SIZE;
use warpkit_std::{hint, shared, thread};

use super::{Accumulators, LANES_ACROSS, Place, STRIP, Shape};
use crate::matmul::problem::WorkItem;
use crate::matmul::store::{SLAB_ROWS, Slab};
use crate::matmul::{A, B, C, Problem};
use crate::number::Float;
use crate::vector::is_aligned;

/// The columns between a thread's strips.
const STRIP_SPACING: u32 = LANES_ACROSS * STRIP as u32;

/// # Safety
/// Whole warps call this, all of the first slice. The block's tile is its own, C lies within its
/// array, and the block has no more use for its shared memory.
#[inline]
pub(super) unsafe fn store<T: Float>(shape: Shape, p: &Problem, acc: &Accumulators<T::Wide>) {
    // Working these out again is cheaper than holding them in registers through the main loop.
    let tile = &p.tile(
        hint::opaque(thread::block_idx_x()),
        shape.tile_lines(A),
        shape.tile_lines(B),
    );
    let place = &Place::new(shape);
    // SAFETY: the caller ensures that the tile and the shared memory are free to write, and
    // `takes_vectors` is tested here.
    unsafe {
        if takes_vectors::<T, STRIP>(p, tile) {
            store_vectors::<T, STRIP>(shape, place, p, tile, acc);
        } else if takes_vectors::<T, 2>(p, tile) {
            store_vectors::<T, 2>(shape, place, p, tile, acc);
        } else {
            store_slabs::<T>(shape, place, p, tile, acc);
        }
    }
}

/// Whether the epilogue only scales, and C's rows are whole, aligned vectors of `V` accumulators.
#[inline]
fn takes_vectors<T: Float, const V: usize>(p: &Problem, tile: &WorkItem) -> bool {
    size_of::<T>() == size_of::<T::Wide>()
        && p.epilogue.only_scales()
        && p.c.column_step == 1
        && (p.c.row_step as u64 | p.n.get()).is_multiple_of(V as u64)
        && is_aligned::<T, V>(p.c.at(tile.offsets[C], 0, 0))
}

/// # Safety
/// As [`store`], and C [`takes_vectors`] of `V`.
#[inline]
unsafe fn store_vectors<T: Float, const V: usize>(
    shape: Shape,
    place: &Place,
    p: &Problem,
    tile: &WorkItem,
    acc: &Accumulators<T::Wide>,
) {
    let [top, left] = [A, B].map(|operand| place.warp[operand] + place.lane[operand]);
    // The hint keeps the comparisons with these in 32 bits.
    let [rows, columns] = [(A, top), (B, left)].map(|(operand, first)| {
        let lines = p
            .lines(tile, operand)
            .2
            .min(shape.tile_lines(operand).into()) as u32;
        hint::opaque(lines.saturating_sub(first))
    });
    let corner = p.c.at::<T::Wide>(
        tile.offsets[C],
        tile.row + u64::from(top),
        tile.column + u64::from(left),
    );
    for i in 0..shape.strips[A] * STRIP {
        let row = (i / STRIP) as u32 * SLAB_ROWS + (i % STRIP) as u32;
        let first = hint::opaque_pointer(corner.offset(i64::from(row) * p.c.row_step));
        for vector in 0..shape.strips[B] * STRIP / V {
            let (strip, start) = (vector * V / STRIP, vector * V % STRIP);
            let column = strip as u32 * STRIP_SPACING + start as u32;
            let values: [_; V] =
                core::array::from_fn(|j| p.epilogue.scale(acc[i][strip][start + j]));
            if row < rows && column < columns {
                // SAFETY: the vector starts within C, and the caller ensures that it is then whole and
                // aligned. `Place` gives it to this thread alone.
                unsafe { first.offset(column.into()).write_array(values) };
            }
        }
    }
}

/// # Safety
/// As [`store`].
#[inline]
unsafe fn store_slabs<T: Float>(
    shape: Shape,
    place: &Place,
    p: &Problem,
    tile: &WorkItem,
    acc: &Accumulators<T::Wide>,
) {
    let (warp, columns) = (thread::thread_idx_x() / WARP_SIZE, shape.warp_lines(B));
    let slab = Slab::new(
        shared::dynamic().offset(warp * Slab::<T::Wide>::bytes(columns)),
        columns,
    )
    .with_pairs_exchanged();
    let corner = |down: u32| [place.warp[A] + down * SLAB_ROWS, place.warp[B]];
    // SAFETY: each warp has its own slab in the memory that the caller gave up, and `Place` gives it
    // its own part of the tile. The lanes' strips fill the slab once each.
    unsafe {
        slab.store::<T>(p, tile, shape.strips[A], corner, |down| {
            for row in 0..STRIP {
                // A vector store makes ptxas keep its four accumulators in consecutive registers.
                // With pairs exchanged, each is in the other register bank from the value of B
                // that the main loop multiplies into it, which avoids bank conflicts there.
                for strip in 0..shape.strips[B] {
                    let exchanged: [_; STRIP] =
                        core::array::from_fn(|i| acc[down * STRIP + row][strip][i ^ 1]);
                    slab.put(
                        place.lane[A] + row as u32,
                        place.lane[B] + strip as u32 * STRIP_SPACING,
                        exchanged,
                    );
                }
            }
        });
    }
}
