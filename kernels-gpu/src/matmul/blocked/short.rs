//! The register-blocked product for a short K, such as a tall matrix times a small one.
//!
//! With only a few steps of K there is nothing to pipeline, and rounding K up to whole steps wastes
//! much of the work. So a block loads all of K at once, with many loads in flight, and multiplies
//! exactly K times. The other blocks of the multiprocessor cover the wait.
//!
//! The plan also guarantees that K fits the one stage.

use warpkit_std::{SharedPtr, shared, thread};

use super::{Blocking, MAX_STRIPS, Place, STRIP, Shape, multiply, read_fragments, store};
use crate::matmul::problem::Part;
use crate::matmul::{A, B, Problem};
use crate::number::{Float, Real};
use crate::piece::read_elements;

/// The values of K in a round of the main loop.
const UNROLL: u32 = 8;

/// Copies the tile's lines of one operand on chip, in pieces of four lines at one k. A thread loads
/// `BATCH` pieces before it stores any. `WHOLE` promises that no line is beyond the edge.
#[inline]
unsafe fn load<T: Float, const BATCH: usize, const WHOLE: bool>(
    shape: Shape,
    side: usize,
    p: &Problem,
    tile: &Part,
    on_chip: SharedPtr<T::Wide>,
) {
    let (matrix, first, lines) = p.lines(tile, side);
    let (depth, width) = (tile.k_length as u32, STRIP as u32);
    let lines = lines.min(shape.side(side).into()) as u32;

    // Neighbouring threads take neighbours in memory, and each moves on along the other axis.
    let along_k = matrix.is_row_major();
    let spread = if along_k {
        depth.next_power_of_two()
    } else {
        shape.side(side) / width
    };
    let id = thread::thread_idx_x();
    let (near, far, stride) = (
        id & (spread - 1),
        id >> spread.trailing_zeros(),
        shape.threads() >> spread.trailing_zeros(),
    );
    let ((mut line, mut k), (line_step, k_step)) = match along_k {
        true => ((far * width, near), (stride * width, 0)),
        false => ((near * width, far), (0, stride)),
    };
    let mut source = matrix.at::<T>(
        tile.offsets[side],
        first + u64::from(line),
        tile.k_start + u64::from(k),
    );
    let advance = i64::from(line_step) * matrix.row_step + i64::from(k_step) * matrix.column_step;

    while line < shape.side(side) && k < depth {
        let place = |i: usize| (line + i as u32 * line_step, k + i as u32 * k_step);
        let mut pieces = [[T::zeroed(); STRIP]; BATCH];
        // SAFETY: each piece is cut to the edges, and the threads' pieces fill the stage once each.
        unsafe {
            for i in 0..BATCH {
                let (line, k) = place(i);
                let length = if k < depth {
                    lines.saturating_sub(line)
                } else {
                    0
                };
                if !WHOLE {
                    pieces[i] = read_elements(source, matrix.row_step, length as usize);
                } else if length > 0 {
                    pieces[i] = read_elements(source, matrix.row_step, STRIP);
                }
                source = source.offset(advance);
            }
            for i in 0..BATCH {
                let (line, k) = place(i);
                if line < shape.side(side) && k < depth {
                    on_chip
                        .offset(k * shape.pitch() + line)
                        .write_array(pieces[i].map(T::widen));
                }
            }
        }
        if (BATCH * STRIP) as u32 * shape.threads() >= shape.side(side) * shape.depth {
            break;
        }
        (line, k) = place(BATCH);
    }
}

#[inline]
pub(super) unsafe fn short<T: Float, S: Blocking>(p: &Problem) {
    let shape = S::SHAPE;
    let tile = p.tile(thread::block_idx_x(), shape.side(A), shape.side(B));
    let (place, stage) = (Place::new(shape), shared::dynamic::<T::Wide>());
    let mut sums = [[[T::Wide::ZERO; STRIP]; MAX_STRIPS]; MAX_STRIPS * STRIP];
    // SAFETY: the plan's guarantee, and barriers part loading, multiplying and storing.
    unsafe {
        match p.m.get() - tile.row >= shape.side(A).into() {
            true => load::<T, 16, true>(shape, A, p, &tile, stage),
            false => load::<T, 4, false>(shape, A, p, &tile, stage),
        }
        load::<T, 8, false>(shape, B, p, &tile, stage.offset(shape.side(A)));
        thread::sync_threads();
        let (depth, mut step) = (tile.k_length as u32, |k| {
            multiply(shape, &mut sums, &read_fragments(shape, &place, stage, k))
        });
        for round in 0..depth / UNROLL {
            (0..UNROLL).for_each(|k| step(round * UNROLL + k));
        }
        (depth / UNROLL * UNROLL..depth).for_each(step);
        thread::sync_threads();
        store::<T>(shape, p, &sums);
    }
}
