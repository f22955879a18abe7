//! Moving a tile between the expression and shared memory.
//!
//! Threads take its vectors in turn, wherever lines start, so lines of any length move at the same
//! speed.

use bytemuck::Pod;
use warpkit_std::paste::Word;
use warpkit_std::{SharedPtr, thread};

use super::{Path, batch_len};
use crate::fusion::{Batch, Expression, MAX_BATCH, Settings, THREADS, hole, port};
use crate::walk::SmallDivisor;

/// The batches that a thread loads before it waits for any.
const BATCHES_IN_FLIGHT: usize = 2;

/// A block's tile.
pub(super) struct Tile<T> {
    pub path: Path,
    pub settings: Settings,
    pub first_row: u64,
    pub first_column: u64,
    /// The rows and columns that exist.
    pub rows: u32,
    pub columns: u32,
    /// The columns that it has room for.
    pub pitch: SmallDivisor,
    /// Its elements, row by row.
    pub values: SharedPtr<T>,
}

/// Evaluates `$body` with the constant `$N` as the elements in a vector, of which there are at most
/// 16 bytes.
macro_rules! with_width {
    ($settings:expr, $T:ty, $N:ident => $body:expr) => {
        match $settings.width() {
            4 if size_of::<$T>() == 4 => {
                const $N: usize = 4;
                $body
            }
            2 => {
                const $N: usize = 2;
                $body
            }
            _ => {
                const $N: usize = 1;
                $body
            }
        }
    };
}

impl<T: Word + Pod> Tile<T> {
    #[inline]
    fn len(&self) -> u32 {
        self.rows * self.pitch.get()
    }

    /// The elements from one of a thread's vectors to its next.
    #[inline]
    fn spacing(&self) -> u32 {
        THREADS << self.settings.width_shift
    }

    /// The batch that starts at element `index`, if that is in a whole vector.
    #[inline]
    fn batch(&self, index: u32) -> Option<Batch> {
        let whole = self.settings.in_whole_vectors(self.len().into()) as u32;
        let (row, column) = self.pitch.div_rem(index);
        let (positions, spacing) = match self.path {
            Path::Rectangles => (
                [
                    self.first_column + u64::from(column),
                    self.first_row + u64::from(row),
                    0,
                ],
                self.pitch.div_rem(self.spacing()).0,
            ),
            _ => (self.stretch(index), self.spacing()),
        };
        let is_outside = self.path == Path::Rectangles && column >= self.columns;
        (index < whole && !is_outside).then(|| {
            let left = ((whole - index) >> self.settings.width_shift).div_ceil(THREADS);
            Batch {
                positions,
                vectors: left.min(self.settings.vectors),
                spacing,
            }
        })
    }

    /// The positions of element `index`, in a tile that is a stretch of one dimension.
    #[inline]
    fn stretch(&self, index: u32) -> [u64; 3] {
        [
            self.first_row * u64::from(self.pitch.get()) + u64::from(index),
            0,
            0,
        ]
    }

    /// This thread's element after the last whole vector. Only the last stretch can have those.
    #[inline]
    fn loose(&self) -> Option<u32> {
        let whole = self.settings.in_whole_vectors(self.len().into()) as u32;
        let index = whole + thread::thread_idx_x();
        (self.settings.width() > 1 && index < self.len()).then_some(index)
    }

    /// # Safety
    /// The batch at `index` has `vectors` vectors of `N`, which no other thread uses.
    #[inline]
    unsafe fn put<const N: usize>(&self, index: u32, vectors: u32, values: &[T; MAX_BATCH]) {
        for vector in 0..batch_len::<T>() / N {
            if (vector as u32) < vectors.min(self.settings.vectors) {
                let first = self.values.offset(index + (vector * N) as u32 * THREADS);
                // SAFETY: the caller ensures that the vector is within the tile, and its own.
                unsafe { first.write_array::<N>(core::array::from_fn(|i| values[vector * N + i])) };
            }
        }
    }

    /// # Safety
    /// The batch at `index` has `vectors` vectors of `N`, which no other thread writes.
    #[inline]
    unsafe fn take<const N: usize>(&self, index: u32, vectors: u32) -> [T; MAX_BATCH] {
        let mut values = [T::zeroed(); MAX_BATCH];
        for vector in 0..batch_len::<T>() / N {
            if (vector as u32) < vectors.min(self.settings.vectors) {
                let first = self.values.offset(index + (vector * N) as u32 * THREADS);
                // SAFETY: the caller ensures that the vector is within the tile, and at rest.
                let elements = unsafe { first.read_array::<N>() };
                for i in 0..N {
                    values[vector * N + i] = elements[i];
                }
            }
        }
        values
    }

    /// Computes this thread's share of the elements.
    ///
    /// # Safety
    /// The tile is within the dimensions, and no thread is using its values.
    #[inline]
    pub unsafe fn load(&self, expression: &mut Expression) {
        let step = self.spacing() * self.settings.vectors;
        let mut first = thread::thread_idx_x() << self.settings.width_shift;
        while first < self.len() {
            let mut loaded = [(0, [T::zeroed(); MAX_BATCH]); BATCHES_IN_FLIGHT];
            for number in 0..BATCHES_IN_FLIGHT {
                if let Some(batch) = self.batch(first + number as u32 * step) {
                    // SAFETY: `batch` gives only vectors that are within the tile.
                    unsafe { expression.run::<{ hole::READ }>(batch) };
                    let (ports, (vectors, values)) =
                        (expression.holes.ports(), &mut loaded[number]);
                    (*vectors, *values) = (
                        batch.vectors,
                        core::array::from_fn(|i| ports.get(port::RESULTS + i)),
                    );
                }
            }
            for (vectors, values) in &loaded {
                // SAFETY: these are the batch's vectors, and each thread starts at another one.
                with_width!(self.settings, T, N => unsafe { self.put::<N>(first, *vectors, values) });
                first += step;
            }
        }
        if let Some(index) = self.loose() {
            // SAFETY: the element is within the tile, and each thread has another one.
            unsafe {
                expression.run::<{ hole::READ_ONE }>(Batch::single(self.stretch(index)));
                let value = expression.holes.ports().get(port::RESULTS);
                self.values.offset(index).write(value);
            }
        }
    }

    /// Hands this thread's share of the elements to the expression, which stores them.
    ///
    /// # Safety
    /// The tile is within the dimensions, and no thread is writing its values.
    #[inline]
    pub unsafe fn store(&self, expression: &mut Expression) {
        let mut first = thread::thread_idx_x() << self.settings.width_shift;
        while let Some(batch) = self.batch(first) {
            // SAFETY: `batch` gives only vectors within the tile, and each thread has other ones.
            unsafe {
                let values =
                    with_width!(self.settings, T, N => self.take::<N>(first, batch.vectors));
                expression.hand(values);
                expression.run::<{ hole::WRITE }>(batch);
            }
            first += self.spacing() * self.settings.vectors;
        }
        if let Some(index) = self.loose() {
            // SAFETY: the element is within the tile, and each thread has another one.
            unsafe {
                expression.hand([self.values.offset(index).read()]);
                expression.run::<{ hole::WRITE_ONE }>(Batch::single(self.stretch(index)));
            }
        }
    }
}
