//! Moves each step of A and B from global memory, through registers, into shared memory.
//!
//! A stage has a row for each k, with one value of each line. Threads read vectors of four along
//! whichever axis is faster in global memory, and transpose them on the way if that is K.

use core::marker::PhantomData;

use warpkit_std::{GlobalPtr, SharedPtr, thread};

use super::{Blocking, STRIP, Shape};
use crate::matmul::problem::WorkItem;
use crate::matmul::{A, B, Problem};
use crate::matrix::Matrix;
use crate::number::Float;
use crate::vector::{is_aligned, read_elements};

/// The banks of shared memory. A cache line holds as many `f32`.
const BANKS: u32 = 32;

impl Shape {
    /// The neighbouring threads that read a run of one line along K.
    const fn run(self) -> u32 {
        (if self.depth < BANKS {
            self.depth
        } else {
            BANKS
        }) / STRIP as u32
    }

    /// The padding after each row of a stage, which puts the writes of a run in different banks.
    pub(super) const fn pad(self) -> u32 {
        BANKS / self.run()
    }

    /// The row of a stage that holds `k`. K may be taken in any order that A and B share, so the
    /// values that a run's threads write at once get neighbouring rows.
    const fn row(self, k: u32) -> u32 {
        let (width, span) = (STRIP as u32, self.run() * STRIP as u32);
        k / span * span + k % width * self.run() + k % span / width
    }
}

/// The most vectors of one operand that a thread moves in a step.
const MAX_VECTORS: usize = 4;

/// A thread's vectors of one operand.
type Vectors<T> = [[T; STRIP]; MAX_VECTORS];

/// How an operand's whole steps can be read. The same for all of a block.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    Vectors,
    DenseElements,
    CheckedElements,
}

struct Operand<T> {
    /// Where this thread's next vectors are. Vector `i` uses cursor `i % cursor_count`.
    cursors: [GlobalPtr<T>; MAX_VECTORS],
    /// Whether vectors run along K.
    k_major: bool,
    /// The elements between a vector's values.
    step: i64,
    /// The elements between two vectors of a cursor.
    advance: i64,
    /// The lines of the tile that exist.
    lines: u32,
    access: Access,
}

#[inline]
const fn vector_count(shape: Shape, operand: usize) -> usize {
    (shape.tile_lines(operand) * shape.depth / shape.threads()) as usize / STRIP
}

/// A thread needs a cursor for each line that it reads along K.
#[inline]
const fn cursor_count(shape: Shape, operand: usize) -> usize {
    (shape.run() * shape.tile_lines(operand)).div_ceil(shape.threads()) as usize
}

/// The line and the k at which this thread's vector `i` starts, as two terms to add: one that
/// depends only on the thread, and a constant, which can become an instruction's offset.
#[inline]
fn vector_terms(shape: Shape, operand: usize, k_major: bool, i: usize) -> [(u32, u32); 2] {
    let (lines, width, run) = (shape.tile_lines(operand), STRIP as u32, shape.run());
    // The mask changes nothing, but tells the compiler the range of the thread's number.
    let id = thread::thread_idx_x() & (shape.threads() - 1);
    [id, i as u32 * shape.threads()].map(|vector| match k_major {
        true => (
            vector / run % lines,
            (vector % run + vector / (run * lines) * run) * width,
        ),
        false => (vector * width % lines, vector * width / lines),
    })
}

#[inline]
fn vector_start(shape: Shape, operand: usize, k_major: bool, i: usize) -> (u32, u32) {
    let [own, rest] = vector_terms(shape, operand, k_major, i);
    (own.0 + rest.0, own.1 + rest.1)
}

impl<T: Float> Operand<T> {
    /// `matrix` has the lines as its rows, and `corner` is the tile's first element in it.
    #[inline]
    fn new(
        shape: Shape,
        operand: usize,
        matrix: Matrix,
        corner: GlobalPtr<T>,
        lines_left: u64,
    ) -> Self {
        let k_major = matrix.is_row_major();
        let (step, other_step) = if k_major {
            (matrix.column_step, matrix.row_step)
        } else {
            (matrix.row_step, matrix.column_step)
        };
        let lines = lines_left.min(shape.tile_lines(operand).into()) as u32;
        let access = if step != 1 || !(k_major || lines.is_multiple_of(STRIP as u32)) {
            Access::CheckedElements
        } else if other_step % STRIP as i64 == 0 && is_aligned::<T, STRIP>(corner) {
            Access::Vectors
        } else {
            Access::DenseElements
        };
        let vectors_per_cursor =
            (vector_count(shape, operand) / cursor_count(shape, operand)) as u32;
        let cursors = core::array::from_fn(|i| {
            let (line, k) = vector_start(shape, operand, k_major, i);
            // Lines beyond the edge read the first line again. Their results are never stored.
            let line = if line < lines { line } else { 0 };
            corner.offset(i64::from(line) * matrix.row_step + i64::from(k) * matrix.column_step)
        });
        Self {
            cursors,
            k_major,
            step,
            advance: i64::from(shape.depth / vectors_per_cursor) * matrix.column_step,
            lines,
            access,
        }
    }

    /// Reads the next step, of which `depth` values of K exist. The rest is zero.
    ///
    /// # Safety
    /// The matrix lies within its array, and has `depth` more values of K after those fetched.
    #[inline]
    unsafe fn fetch(&mut self, shape: Shape, operand: usize, depth: u32) -> Vectors<T> {
        let mut values = [[T::zeroed(); STRIP]; MAX_VECTORS];
        let count = vector_count(shape, operand);
        let mut vectors = self.cursors;
        for i in 0..count {
            let cursor = &mut self.cursors[i % cursor_count(shape, operand)];
            vectors[i] = *cursor;
            *cursor = cursor.offset(self.advance);
        }
        // SAFETY: the caller ensures that `depth` values of K exist. `new` chose an access that stays
        // within the matrix for whole steps, and the checked one cuts each vector to the edges.
        unsafe {
            if depth == shape.depth && self.access == Access::Vectors {
                for i in 0..count {
                    values[i] = vectors[i].read_array();
                }
            } else if depth == shape.depth && self.access == Access::DenseElements {
                for i in 0..count {
                    values[i] = read_elements(vectors[i], 1, STRIP);
                }
            } else {
                for i in 0..count {
                    let (line, k) = vector_start(shape, operand, self.k_major, i);
                    let length = match self.k_major {
                        true => depth.saturating_sub(k),
                        false if k < depth => self.lines.saturating_sub(line),
                        false => 0,
                    };
                    values[i] = read_elements(vectors[i], self.step, length as usize);
                }
            }
        }
        values
    }

    /// # Safety
    /// `stage` is where this operand starts in a stage that no thread is reading.
    #[inline]
    unsafe fn put(
        &self,
        shape: Shape,
        operand: usize,
        stage: SharedPtr<T::Wide>,
        values: &Vectors<T>,
    ) {
        let pitch = shape.pitch();
        let first = |k_major: bool, i: usize| {
            let [own, rest] = vector_terms(shape, operand, k_major, i)
                .map(|(line, k)| shape.row(k) * pitch + line);
            stage.offset(own).offset(rest)
        };
        // SAFETY: `vector_terms` gives each place in the stage one thread, and the caller ensures that
        // none is reading.
        unsafe {
            if self.k_major {
                for i in 0..vector_count(shape, operand) {
                    for k in 0..STRIP {
                        first(true, i)
                            .offset(shape.row(k as u32) * pitch)
                            .write(values[i][k].widen());
                    }
                }
            } else {
                for i in 0..vector_count(shape, operand) {
                    first(false, i).write_array(values[i].map(T::widen));
                }
            }
        }
    }
}

/// One thread's share of the loading.
pub struct Loader<T, S> {
    operands: [Operand<T>; 2],
    /// The values of K that are not yet fetched. It goes on falling past the end.
    k_left: i64,
    blocking: PhantomData<S>,
}

impl<T: Float, S: Blocking> Loader<T, S> {
    #[inline]
    pub fn new(p: &Problem, tile: &WorkItem) -> Self {
        let operands = [A, B].map(|operand| {
            let (matrix, first, lines) = p.lines(tile, operand);
            Operand::new(
                S::SHAPE,
                operand,
                matrix,
                matrix.at(tile.offsets[operand], first, tile.k_start),
                lines,
            )
        });
        Self {
            operands,
            k_left: tile.k_length as i64,
            blocking: PhantomData,
        }
    }

    /// Starts reading the next step. Past the end of K it gives zeros.
    ///
    /// # Safety
    /// The tile given to `new` starts within C, and the operands lie within their arrays.
    #[inline]
    pub unsafe fn fetch(&mut self) -> [Vectors<T>; 2] {
        let depth = self.k_left.min(S::SHAPE.depth.into()).max(0);
        self.k_left -= i64::from(S::SHAPE.depth);
        // SAFETY: `k_left` shows that `depth` values of K remain, and the caller ensures that the
        // operands lie within their arrays.
        [A, B]
            .map(|operand| unsafe { self.operands[operand].fetch(S::SHAPE, operand, depth as u32) })
    }

    /// Whether the step fetched last has any of K.
    #[inline]
    pub fn has_step(&self) -> bool {
        self.k_left > -i64::from(S::SHAPE.depth)
    }

    /// Writes a fetched step to `stage`.
    ///
    /// # Safety
    /// `stage` has room for a step, and no thread is reading it.
    #[inline]
    pub unsafe fn put(&self, stage: SharedPtr<T::Wide>, step: &[Vectors<T>; 2]) {
        let shape = S::SHAPE;
        // SAFETY: the caller ensures that no thread is reading the stage. B starts after A's lines.
        unsafe {
            self.operands[A].put(shape, A, stage, &step[A]);
            self.operands[B].put(shape, B, stage.offset(shape.tile_lines(A)), &step[B]);
        }
    }
}
