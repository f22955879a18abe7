//! The register-blocked product for a short K, such as a tall matrix times a small one.
//!
//! With only a few steps of K there is nothing to pipeline, and rounding K up to whole steps wastes
//! much of the work. So a block loads all of K at once, with every load in flight, and multiplies
//! exactly K times. The other blocks of the multiprocessor cover the wait, and an earlier block
//! has shortened it by prefetching.
//!
//! The plan also guarantees that K fits the one stage, and that A and B each have a dense axis.
//! Loads along that axis then share an address, which saves a tenth of the instructions.

use warpkit_std::warp::WARP_SIZE;
use warpkit_std::{GlobalPtr, SharedPtr, hint, shared, thread};

use super::{Blocking, MAX_STRIPS, Place, STRIP, Shape, multiply, read_fragments, store};
use crate::matmul::problem::Part;
use crate::matmul::{A, B, Problem};
use crate::number::{Float, Real};
use crate::piece::read_elements;

/// The values of K in a round of the main loop.
const UNROLL: u32 = 8;
/// How many tiles further along its operand a block prefetches: about one for each multiprocessor.
const TILES_AHEAD: u32 = 128;
/// The most pieces of one operand that a thread moves.
const MAX_PIECES: usize = 16;

/// A thread's pieces of one operand, each a strip of lines at one k.
type Pieces<T> = [[T; STRIP]; MAX_PIECES];

/// The tile's lines of A or B.
struct Operand<T> {
    shape: Shape,
    side: usize,
    corner: GlobalPtr<T>,
    /// Whether K is the dense axis.
    along_k: bool,
    /// The bytes between neighbours on the other axis.
    step_bytes: i64,
    /// The lines from the tile's first to the edge, and those of them in the tile.
    lines_left: u64,
    lines: u32,
    depth: u32,
}

impl<T: Float> Operand<T> {
    #[inline]
    fn new(shape: Shape, side: usize, p: &Problem, tile: &Part) -> Self {
        let (matrix, first, lines) = p.lines(tile, side);
        let along_k = matrix.column_step == 1;
        let step = if along_k {
            matrix.row_step
        } else {
            matrix.column_step
        };
        Self {
            shape,
            side,
            corner: matrix.at(tile.offsets[side], first, tile.k_start),
            along_k,
            step_bytes: step * size_of::<T>() as i64,
            lines_left: lines,
            lines: lines.min(shape.side(side).into()) as u32,
            depth: tile.k_length as u32,
        }
    }

    #[inline]
    fn piece_count(&self) -> usize {
        (self.shape.side(self.side) * self.shape.depth / self.shape.threads()) as usize / STRIP
    }

    /// The strip and k of this thread's piece `i`. Neighbouring threads take neighbours in memory.
    /// Along K, a warp takes two pieces of each of its strips.
    #[inline]
    fn place(&self, along_k: bool, i: usize) -> (u32, u32) {
        let (threads, id, i) = (self.shape.threads(), thread::thread_idx_x(), i as u32);
        let strips = self.shape.side(self.side) / STRIP as u32;
        match along_k {
            true => (
                id / WARP_SIZE + i / 2 * (threads / WARP_SIZE),
                id % WARP_SIZE + i % 2 * WARP_SIZE,
            ),
            false => (id % strips, id / strips + i * (threads / strips)),
        }
    }

    /// The element at place `near` on the dense axis and `far` on the other.
    #[inline]
    fn at(&self, near: u32, far: u32) -> GlobalPtr<T> {
        let start = self.corner.offset(near.into()).cast::<u8>();
        start.offset(i64::from(far) * self.step_bytes).cast()
    }

    /// Two values `GAP` apart on the dense axis. What is beyond the edges is never used, so it may
    /// be anything that is safe to read.
    #[inline]
    unsafe fn read_pair<const GAP: u32>(&self, [near, far]: [u32; 2], lengths: [u32; 2]) -> [T; 2] {
        let first =
            hint::opaque_pointer(self.at(near.min(lengths[0] - 1), far.min(lengths[1] - 1)));
        // SAFETY: both are within the edges.
        unsafe { read_elements(first, GAP.into(), 1 + usize::from(near + GAP < lengths[0])) }
    }

    #[inline]
    unsafe fn fetch(&self) -> Pieces<T> {
        let mut pieces = [[T::zeroed(); STRIP]; MAX_PIECES];
        // SAFETY: the lengths are the operand's.
        unsafe {
            if self.along_k {
                for i in 0..self.piece_count() / 2 {
                    let (strip, k) = self.place(true, 2 * i);
                    for j in 0..STRIP {
                        let line = strip * STRIP as u32 + j as u32;
                        [pieces[2 * i][j], pieces[2 * i + 1][j]] =
                            self.read_pair::<WARP_SIZE>([k, line], [self.depth, self.lines]);
                    }
                }
            } else {
                for i in 0..self.piece_count() {
                    let (strip, k) = self.place(false, i);
                    for j in 0..STRIP / 2 {
                        let line = strip * STRIP as u32 + 2 * j as u32;
                        [pieces[i][2 * j], pieces[i][2 * j + 1]] =
                            self.read_pair::<1>([line, k], [self.lines, self.depth]);
                    }
                }
            }
        }
        pieces
    }

    /// Brings a later block's lines into L2, if the operand is that long. A thread takes one run of
    /// up to a stage's depth on the dense axis.
    #[inline]
    fn prefetch(&self) {
        let (side, id) = (self.shape.side(self.side), thread::thread_idx_x());
        if side < self.shape.threads() || self.lines_left < ((TILES_AHEAD + 1) * side).into() {
            return;
        }
        let (ahead, run) = (TILES_AHEAD * side, self.shape.depth);
        let (near, far, length) = match self.along_k {
            true => (0, ahead + id, self.depth),
            false => (ahead + id / run * run, (id % run).min(self.depth - 1), run),
        };
        for i in 0..3 {
            hint::prefetch(self.at(near + i * (length - 1) / 2, far));
        }
    }

    #[inline]
    unsafe fn put(&self, stage: SharedPtr<T::Wide>, pieces: &Pieces<T>) {
        let first = stage.offset(self.side as u32 * self.shape.side(A));
        let put_all = |along_k: bool| {
            for i in 0..self.piece_count() {
                let (strip, k) = self.place(along_k, i);
                let place = first.offset(k * self.shape.pitch() + strip * STRIP as u32);
                // SAFETY: the threads' pieces fill the stage once each.
                unsafe { place.write_array(pieces[i].map(T::widen)) };
            }
        };
        // Each side of the branch has constant offsets.
        if self.along_k {
            put_all(true)
        } else {
            put_all(false)
        }
    }
}

#[inline]
pub(super) unsafe fn short<T: Float, S: Blocking>(p: &Problem) {
    const { assert!(S::SHAPE.depth == 2 * WARP_SIZE) };
    let shape = S::SHAPE;
    let tile = p.tile(thread::block_idx_x(), shape.side(A), shape.side(B));
    let (depth, stage) = (tile.k_length as u32, shared::dynamic::<T::Wide>());
    let a = Operand::<T>::new(shape, A, p, &tile);
    let b = Operand::<T>::new(shape, B, p, &tile);
    // SAFETY: the plan's guarantee, and barriers part loading, multiplying and storing.
    unsafe {
        let (b_pieces, a_pieces) = (b.fetch(), a.fetch());
        a.prefetch();
        b.prefetch();
        a.put(stage, &a_pieces);
        b.put(stage, &b_pieces);
        thread::sync_threads();

        let place = Place::new(shape);
        let mut sums = [[[T::Wide::ZERO; STRIP]; MAX_STRIPS]; MAX_STRIPS * STRIP];
        let mut step = |k| multiply(shape, &mut sums, &read_fragments(shape, &place, stage, k));
        // On its own, the first step needs no sums to be zeroed.
        step(0);
        let mut next = 1 + (depth - 1) % UNROLL;
        (1..next).for_each(&mut step);
        while next + UNROLL <= depth {
            (0..UNROLL).for_each(|k| step(next + k));
            next += UNROLL;
        }
        thread::sync_threads();
        store::<T>(shape, p, &sums);
    }
}
