//! Writes a thread's rectangle of sums to C: as vectors where C allows, or else through a slab.

use warpkit_std::warp::WARP_SIZE;
use warpkit_std::{hint, shared, thread};

use super::{LANES_ACROSS, Place, STRIP, Shape, Sums};
use crate::matmul::epilogue::{SLAB_ROWS, Slab};
use crate::matmul::problem::Part;
use crate::matmul::{A, B, C, Problem};
use crate::number::{Float, Number};
use crate::piece::is_aligned;

/// The columns between a thread's strips.
const STRIP_SPACING: u32 = LANES_ACROSS * STRIP as u32;

/// # Safety
/// The whole block calls this, under the plan's guarantee, and has no more use for its shared memory.
#[inline]
pub(super) unsafe fn store<T: Float>(shape: Shape, p: &Problem, sums: &Sums<T::Wide>) {
    // Working these out again is cheaper than holding them in registers through the main loop.
    let tile = &p.tile(
        hint::opaque(thread::block_idx_x()),
        shape.side(A),
        shape.side(B),
    );
    let place = &Place::new(shape);
    // SAFETY: the caller's promise.
    unsafe {
        if takes_vectors::<T, STRIP>(p, tile) {
            store_vectors::<T, STRIP>(shape, place, p, tile, sums);
        } else if takes_vectors::<T, 2>(p, tile) {
            store_vectors::<T, 2>(shape, place, p, tile, sums);
        } else {
            store_slabs::<T>(shape, place, p, tile, sums);
        }
    }
}

/// Whether C is only written, and its rows are whole, aligned vectors of `V` sums.
#[inline]
fn takes_vectors<T: Float, const V: usize>(p: &Problem, tile: &Part) -> bool {
    size_of::<T>() == size_of::<T::Wide>()
        && p.beta == 0.0
        && p.c.column_step == 1
        && (p.c.row_step as u64 | p.n.get()).is_multiple_of(V as u64)
        && is_aligned::<T, V>(p.c.at(tile.offsets[C], 0, 0))
}

#[inline]
unsafe fn store_vectors<T: Float, const V: usize>(
    shape: Shape,
    place: &Place,
    p: &Problem,
    tile: &Part,
    sums: &Sums<T::Wide>,
) {
    let [top, left] = [A, B].map(|side| place.warp[side] + place.lane[side]);
    // The hint keeps the comparisons with these in 32 bits.
    let [rows, columns] = [(A, top), (B, left)].map(|(side, first)| {
        let lines = p.lines(tile, side).2.min(shape.side(side).into()) as u32;
        hint::opaque(lines.saturating_sub(first))
    });
    let corner = p.c.at::<T::Wide>(
        tile.offsets[C],
        tile.row + u64::from(top),
        tile.column + u64::from(left),
    );
    let alpha = T::Wide::from_f64(p.alpha);
    for i in 0..shape.strips[A] * STRIP {
        let row = (i / STRIP) as u32 * SLAB_ROWS + (i % STRIP) as u32;
        let first = hint::opaque_pointer(corner.offset(i64::from(row) * p.c.row_step));
        for vector in 0..shape.strips[B] * STRIP / V {
            let (strip, start) = (vector * V / STRIP, vector * V % STRIP);
            let column = strip as u32 * STRIP_SPACING + start as u32;
            let values: [_; V] = core::array::from_fn(|j| alpha * sums[i][strip][start + j]);
            if row < rows && column < columns {
                // SAFETY: a whole, aligned vector of C that is this thread's own.
                unsafe { first.offset(column.into()).write_array(values) };
            }
        }
    }
}

#[inline]
unsafe fn store_slabs<T: Float>(
    shape: Shape,
    place: &Place,
    p: &Problem,
    tile: &Part,
    sums: &Sums<T::Wide>,
) {
    let (warp, columns) = (thread::thread_idx_x() / WARP_SIZE, shape.warp_side(B));
    let slab = Slab::new(
        shared::dynamic().offset(warp * Slab::<T::Wide>::bytes(columns)),
        columns,
    )
    .with_pairs_exchanged();
    let corner = |down: u32| [place.warp[A] + down * SLAB_ROWS, place.warp[B]];
    // SAFETY: the lanes' strips fill the warp's own slab, and the warp owns that part of C.
    unsafe {
        slab.store::<T>(p, tile, shape.strips[A], corner, |down| {
            for row in 0..STRIP {
                // A vector store makes the assembler keep its sums in consecutive registers. With pairs
                // exchanged, each is then in the other register bank from the value of B that it takes.
                for strip in 0..shape.strips[B] {
                    let exchanged: [_; STRIP] =
                        core::array::from_fn(|i| sums[down * STRIP + row][strip][i ^ 1]);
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
