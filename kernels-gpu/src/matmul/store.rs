//! Writes results to C, with any strides and at any alignment, and minds the edges.
//!
//! The fast kernels hold their accumulators in whatever pattern suits the multiplying. A warp passes
//! them through a *slab* of shared memory, 16 rows at a time, and writes them out a row at a time,
//! which is coalesced.

use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{SharedPtr, hint};

use super::problem::{C, Problem, WorkItem};
use crate::matrix::Matrix;
use crate::number::{Float, Real};
use crate::vector::{read_converted, write_elements, write_vector};

/// The rows of a slab.
pub const SLAB_ROWS: u32 = 16;

/// Which way a run of elements goes in C.
#[derive(Clone, Copy)]
pub(super) enum Direction {
    Down,
    Across,
}

impl Problem {
    /// Stores the accumulator for the first element of `item`.
    ///
    /// # Safety
    /// That element exists, and is this thread's own.
    #[inline]
    pub(super) unsafe fn store<T: Float>(&self, item: &WorkItem, acc: T::Wide) {
        // SAFETY: the caller ensures that the element exists and is this thread's own.
        unsafe { self.store_run::<T, 1>(item, Direction::Down, 1, [acc]) }
    }

    /// Stores the accumulators, but at most `length`, from the first element of `item` on.
    ///
    /// # Safety
    /// Those elements exist, and are this thread's own.
    #[inline]
    pub(super) unsafe fn store_run<T: Float, const N: usize>(
        &self,
        item: &WorkItem,
        direction: Direction,
        length: usize,
        acc: [T::Wide; N],
    ) {
        // SAFETY: the caller ensures that the elements exist and are this thread's own, and
        // `has_wide_output` picks C's type.
        unsafe {
            match self.epilogue.has_wide_output::<T>() {
                true => self.store_run_as::<T, T::Wide, N>(item, direction, length, acc),
                false => self.store_run_as::<T, T, N>(item, direction, length, acc),
            }
        }
    }

    /// # Safety
    /// As [`store_run`](Self::store_run), and C has type `O`.
    #[inline]
    unsafe fn store_run_as<T: Float, O: Float<Wide = T::Wide>, const N: usize>(
        &self,
        item: &WorkItem,
        direction: Direction,
        length: usize,
        acc: [T::Wide; N],
    ) {
        let step = |matrix: &Matrix| match direction {
            Direction::Down => matrix.row_step,
            Direction::Across => matrix.column_step,
        };
        let first = self.c.at::<O>(item.offsets[C], item.row, item.column);
        let bias = &self.epilogue.bias;
        // It stands for what lies past the edge, and is never stored. Zeros here would run into the
        // assembler's fault with `CS2R`; see docs/toolchain.md.
        let rest = T::Wide::ONE;
        // SAFETY: the caller ensures that these elements exist and are this thread's own. A bias has
        // an element of `T` for each of C's.
        unsafe {
            let sums = self.epilogue.add_terms(
                acc,
                || read_converted(first, step(&self.c), length, rest, O::widen),
                || {
                    let first = bias.at(0, item.row, item.column);
                    read_converted(first, step(bias), length, rest, T::widen)
                },
            );
            let values = self.epilogue.activate::<O, N, 2>(sums);
            match direction {
                Direction::Down => {
                    write_elements(first, step(&self.c), length, values.map(O::narrow))
                }
                Direction::Across => {
                    write_vector(first, step(&self.c), length, values.map(O::narrow))
                }
            }
        }
    }

    /// Stores [`SLAB_ROWS`] by `columns` accumulators from `corner` on, as far as C goes. `read`
    /// gives the one in a row and a column. A lane stores `RUN` rows at a time: 8 take fewer registers than 16.
    ///
    /// # Safety
    /// The whole warp calls this, and owns that part of C.
    #[inline]
    pub(super) unsafe fn store_slab<T: Float, const RUN: usize>(
        &self,
        corner: &WorkItem,
        columns: u32,
        read: impl Fn(u32, u32) -> T::Wide,
    ) {
        let within =
            |side: u64, first: u64, most: u32| side.saturating_sub(first).min(most.into()) as u32;
        let rows = within(self.m.get(), corner.row, SLAB_ROWS);
        let columns = within(self.n.get(), corner.column, columns);
        let run = RUN as u32;
        let (mut row, mut column) = (0, warp::lane_id());
        while row < rows && column < columns {
            let top = WorkItem {
                row: corner.row + u64::from(row),
                column: corner.column + u64::from(column),
                ..*corner
            };
            let acc: [_; RUN] = core::array::from_fn(|i| read(row / run * run + i as u32, column));
            // SAFETY: the caller ensures that the warp owns this part of C. Each column has one lane,
            // and `rows` and `columns` are cut to the edges.
            unsafe { self.store_run::<T, _>(&top, Direction::Down, (rows - row) as usize, acc) };
            (row, column) = match run < SLAB_ROWS && row + run < rows {
                true => (row + run, column),
                false => (0, column + WARP_SIZE),
            };
        }
    }
}

/// A warp's own [`SLAB_ROWS`] by `columns` accumulators in shared memory.
#[derive(Clone, Copy)]
pub struct Slab<W> {
    memory: SharedPtr<W>,
    columns: u32,
    /// 1 if each even column is put in the place of the odd one after it, and the reverse.
    exchanged: u32,
}

impl<W: Real> Slab<W> {
    /// The bytes of a slab of `columns`.
    pub const fn bytes(columns: u32) -> u32 {
        SLAB_ROWS * columns * size_of::<W>() as u32
    }

    /// Describes a slab at `memory`. See [`store`](Self::store) for what it needs.
    #[inline]
    pub fn new(memory: SharedPtr<u8>, columns: u32) -> Self {
        Self {
            memory: memory.cast(),
            columns,
            exchanged: 0,
        }
    }

    /// The same slab, for accumulators that are put with each pair of columns exchanged.
    #[inline]
    pub fn with_pairs_exchanged(self) -> Self {
        Self {
            exchanged: 1,
            ..self
        }
    }

    /// Rows are swizzled, so that the values of a column fall in different banks.
    #[inline]
    fn at(self, row: u32, column: u32) -> SharedPtr<W> {
        self.memory
            .offset(row * self.columns + (column ^ (row % 4 * 8 % self.columns)))
    }

    /// Puts `N` accumulators in a row.
    ///
    /// # Safety
    /// This is within the `fill` of a [`store`](Self::store). `column` is a multiple of `N`, the
    /// places are within the slab, and no other lane puts them.
    #[inline]
    pub unsafe fn put<const N: usize>(self, row: u32, column: u32, acc: [W; N]) {
        // SAFETY: the caller ensures that the places are aligned, within the slab, and this lane's.
        unsafe { self.at(row, column).write_array(acc) }
    }

    /// Stores `count` slabs, down or across `tile`: `fill` puts each one's accumulators, and `corner`
    /// gives its first row and column in the tile.
    ///
    /// # Safety
    /// The slab is the warp's own shared memory, and has 16 columns or a multiple of 32. The whole
    /// warp calls this, fills all of each slab, and owns those parts of C.
    #[inline]
    pub unsafe fn store<T: Float<Wide = W>>(
        self,
        p: &Problem,
        tile: &WorkItem,
        count: usize,
        corner: impl Fn(u32) -> [u32; 2],
        fill: impl Fn(usize),
    ) {
        // `fill` indexes registers, so it needs a constant index. The inner loop unrolls to give it
        // one, while the outer loop stays rolled, so that the long store code exists only once.
        for index in 0..hint::opaque(count as u32) {
            for candidate in 0..count {
                if (1 << index) & (1 << candidate) != 0 {
                    fill(candidate);
                }
            }
            let [row, column] = corner(index).map(u64::from);
            let corner = WorkItem {
                row: tile.row + row,
                column: tile.column + column,
                ..*tile
            };
            warp::sync_warp();
            // SAFETY: the caller's `fill` filled the slab before the warp synchronized, and the
            // caller owns this part of C.
            unsafe {
                p.store_slab::<T, 8>(&corner, self.columns, |row, column| {
                    self.at(row, column ^ self.exchanged).read()
                });
            }
            warp::sync_warp();
        }
    }
}
