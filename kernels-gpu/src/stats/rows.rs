//! Rows that fit in shared memory, so that normalizing reads them once.
//!
//! A block copies a tile of whole rows on chip in 16-byte pieces, however short the rows are. Each
//! row then has a power of two of lanes, from one to the whole block, which measure it and score it
//! in place. The block copies the tile out again.

use warpkit_std::warp::WARP_SIZE;
use warpkit_std::{SharedPtr, shared, thread};

use super::merge::{self, merge_neighbours, share_scaler};
use super::{BATCH_PIECES, INPUT, Moments, OUTPUT, Pass, STATISTICS, Scaler, first_bits};
use crate::number::Real;
use crate::piece::Piece;

/// The most threads in a block.
pub const ROWS_MAX_THREADS: u32 = 1024;

const MERGE_BYTES: u32 = merge::shared_bytes(ROWS_MAX_THREADS / WARP_SIZE);

/// The shared memory before the tile: the merge slots, then a scaler for each row.
#[inline]
pub const fn rows_shared_bytes(rows: u32) -> u32 {
    MERGE_BYTES + rows * size_of::<Scaler>() as u32
}

/// A block's rows, in pieces of `V`.
struct Tile<'a, T, const V: usize> {
    pass: &'a Pass,
    on_chip: SharedPtr<T>,
    first_row: u64,
    rows: u32,
}

impl<T: Real, const V: usize> Tile<'_, T, V> {
    #[inline]
    fn pieces(&self) -> u32 {
        match self.pass.gapless {
            true => (self.rows * self.pass.pitch).div_ceil(V as u32),
            false => self.rows * self.pass.values.pieces as u32,
        }
    }

    /// Where piece `index` is in the arrays and on chip.
    #[inline]
    fn piece(&self, index: u32) -> (Piece<2>, SharedPtr<T>) {
        let Pass {
            values,
            samples,
            pitch,
            ..
        } = self.pass;
        if self.pass.gapless {
            let first = index * V as u32;
            let offset = (self.first_row * values.length + u64::from(first)) as i64;
            let length = (self.rows * pitch - first).min(V as u32) as usize;
            return (
                Piece {
                    offsets: [offset; 2],
                    steps: values.steps,
                    length,
                },
                self.on_chip.offset(first),
            );
        }
        let (row, index) = values.pieces_per_line.div_rem(index.into());
        let [input, output, _] = samples.offsets(self.first_row + row);
        let piece = values.piece_of_line::<V>([input, output], values.steps, index);
        (
            piece,
            self.on_chip
                .offset(row as u32 * pitch + index as u32 * V as u32),
        )
    }

    #[inline]
    unsafe fn copy_in(&self) {
        let (threads, pieces) = (thread::block_dim_x(), self.pieces());
        let mut first = thread::thread_idx_x();
        while first < pieces {
            let mut batch = [(self.on_chip, [T::ZERO; V]); BATCH_PIECES];
            let exists = |i: usize| first + i as u32 * threads < pieces;
            for (i, entry) in batch.iter_mut().enumerate() {
                if exists(i) {
                    let (piece, place) = self.piece(first + i as u32 * threads);
                    // SAFETY: a piece of the tile.
                    *entry = (place, unsafe { piece.read(INPUT, self.pass.input) });
                }
            }
            for (i, (place, values)) in batch.into_iter().enumerate() {
                if exists(i) {
                    // SAFETY: the tile has room for every piece as a whole vector.
                    unsafe { place.write_array(values) };
                }
            }
            first += BATCH_PIECES as u32 * threads;
        }
    }

    #[inline]
    unsafe fn copy_out(&self) {
        let mut index = thread::thread_idx_x();
        while index < self.pieces() {
            let (piece, place) = self.piece(index);
            // SAFETY: a piece of the tile that is this thread's own.
            unsafe { piece.write::<T, V>(OUTPUT, self.pass.output, place.read_array()) };
            index += thread::block_dim_x();
        }
    }
}

/// The values of a row that one lane owns: every `lanes`th.
struct LaneValues<T> {
    first: SharedPtr<T>,
    lanes: u32,
    count: u32,
}

impl<T: Real> LaneValues<T> {
    /// Calls `visit` with each batch's start, values and length.
    #[inline]
    unsafe fn for_each_batch<const N: usize>(
        &self,
        mut visit: impl FnMut(SharedPtr<T>, [T; N], u32),
    ) {
        let mut done = 0;
        while done < self.count {
            let (start, length) = (
                self.first.offset(done * self.lanes),
                (self.count - done).min(N as u32),
            );
            // SAFETY: one of this lane's values.
            let read = |i: u32| {
                if i < length {
                    unsafe { start.offset(i * self.lanes).read() }
                } else {
                    T::ZERO
                }
            };
            visit(start, core::array::from_fn(|i| read(i as u32)), length);
            done += N as u32;
        }
    }
}

#[inline]
pub unsafe fn rows<T: Real, const V: usize, const N: usize>(p: &Pass) {
    let (capacity, lanes) = (p.samples_per_block.get(), p.lanes.get());
    let memory = shared::dynamic::<u8>();
    let first_row = u64::from(thread::block_idx_x()) * u64::from(capacity);
    let rows = (p.samples.count() - first_row).min(capacity.into()) as u32;
    let tile = Tile::<T, V> {
        pass: p,
        on_chip: memory.offset(rows_shared_bytes(capacity)).cast(),
        first_row,
        rows,
    };

    let shift = lanes.trailing_zeros();
    let (row, lane) = (
        thread::thread_idx_x() >> shift,
        thread::thread_idx_x() & (lanes - 1),
    );
    let live = row < rows;
    let count = if live {
        (p.values.length as u32 + lanes - 1 - lane) >> shift
    } else {
        0
    };
    let values = LaneValues {
        first: tile.on_chip.offset(row * p.pitch + lane),
        lanes,
        count,
    };
    let place = || p.samples.offsets(first_row + u64::from(row.min(rows - 1)))[STATISTICS];

    // SAFETY: the plan's guarantee, with `capacity * lanes` threads. Barriers part the three
    // phases, and within each a value has one owner.
    unsafe {
        tile.copy_in();
        thread::sync_threads();

        let scaler = if p.given.is_null() {
            let mut moments = Moments::default();
            values.for_each_batch::<N>(|_, batch, length| {
                moments.add(&batch, first_bits(length), p.omit_nan)
            });
            moments = merge_neighbours(moments, lanes, memory.cast());
            if live && lane == 0 {
                p.write_part::<T>(place(), 0, moments);
            }
            if p.output.is_null() {
                return;
            }
            share_scaler(
                moments,
                p.sink.ddof,
                lane == 0,
                memory.offset(MERGE_BYTES).cast().offset(row),
            )
        } else {
            p.given_scaler(place())
        };
        let clip = T::from_f64(p.clip);
        values.for_each_batch::<N>(|start, batch, length| {
            for (i, value) in (0..).zip(batch) {
                let score = scaler.apply(value, clip);
                if i < length {
                    start.offset(i * lanes).write(score);
                }
            }
        });

        thread::sync_threads();
        tile.copy_out();
    }
}
