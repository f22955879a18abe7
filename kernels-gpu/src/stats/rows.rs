//! Rows that fit in shared memory, so that normalizing reads them once.
//!
//! A block copies a tile of whole rows on chip. Each row then has a power of two of lanes, from one
//! to the whole block, which measure it and score it in place. The block copies the tile out again.
//!
//! A lane has only a few dozen values, so merging moments would cost more than gathering them.
//! Instead the lanes of a warp agree on a pivot, and add up plain deviations from it.

use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{SharedPtr, shared, thread};

use super::merge::{self, merge_lanes, merge_warps, share_scaler};
use super::tile::Tile;
use super::{Moments, Pass, STATISTICS, Scaler, first_bits};
use crate::number::Real;

/// The most threads in a block.
pub const ROWS_MAX_THREADS: u32 = 512;

const MERGE_BYTES: u32 = merge::shared_bytes(ROWS_MAX_THREADS / WARP_SIZE);
/// The values that a lane takes at a time.
const BATCH: usize = 8;

/// The shared memory before the tile: the merge slots, then a scaler for each row.
#[inline]
pub const fn rows_shared_bytes(rows: u32) -> u32 {
    MERGE_BYTES + rows * size_of::<Scaler>() as u32
}

/// The values of a row that one lane owns: every `lanes`th.
struct LaneValues<T> {
    first: SharedPtr<T>,
    lanes: u32,
    count: u32,
}

impl<T: Real> LaneValues<T> {
    #[inline]
    fn place(&self, index: u32) -> SharedPtr<T> {
        self.first.offset(index * self.lanes)
    }

    /// The `N` values from `index` on, and zeros for those past `end`.
    #[inline]
    unsafe fn read<const N: usize>(&self, index: u32, end: u32) -> [T; N] {
        core::array::from_fn(|i| {
            if (i as u32) < end - index {
                // SAFETY: the caller's `end` is within this lane's values.

                unsafe { self.place(index + i as u32).read() }
            } else {
                T::ZERO
            }
        })
    }

    /// The sum of `value` over the row's lanes in this warp, with the same bits in each.
    #[inline]
    fn total<U: bytemuck::Pod>(&self, mut value: U, add: impl Fn(U, U) -> U) -> U {
        let mut distance = 1;
        while distance < self.lanes.min(WARP_SIZE) {
            value = add(value, warp::warp_shuffle_xor(value, distance));
            distance *= 2;
        }
        value
    }

    /// The sum and the squares of the deviations from `pivot`, over the row's lanes in this warp.
    #[inline]
    unsafe fn deviations(&self, pivot: f64) -> [f64; 2] {
        let (mut sum, mut squares) = (0.0, 0.0);
        let mut add = |value: T| {
            let deviation = value.to_f64() - pivot;
            sum += deviation;
            squares = deviation.fma(deviation, squares);
        };
        let whole = self.count / BATCH as u32;
        // SAFETY: this lane's own values.
        unsafe {
            for batch in 0..whole {
                (0..BATCH as u32).for_each(|i| add(self.place(batch * BATCH as u32 + i).read()));
            }
            (whole * BATCH as u32..self.count).for_each(|index| add(self.place(index).read()));
        }
        self.total([sum, squares], |a, b| [a[0] + b[0], a[1] + b[1]])
    }

    /// The moments of the row's lanes in this warp, in the first of them. The whole warp calls this.
    #[inline]
    unsafe fn measure(&self, omit_nan: bool) -> Moments {
        let count = self.total(self.count, |a, b| a + b);
        let leader = warp::lane_id() & !(self.lanes - 1);
        // SAFETY: this lane's own values.
        unsafe {
            // A pivot among n values costs at most log2(n) bits, which `f32` has to spare here.
            let mut pivot =
                warp::warp_shuffle_idx(self.read::<1>(0, self.count)[0], leader).to_f64();
            if size_of::<T>() == size_of::<f64>() {
                pivot += self.deviations(pivot)[0] / f64::from(count.max(1));
            }
            let quick = Moments::about::<T>(pivot, count, self.deviations(pivot));
            if !warp::warp_vote_any(quick.is_none() && count > 0) {
                return quick.unwrap_or_default();
            }
            let mut moments = Moments::default();
            for batch in 0..self.count.div_ceil(BATCH as u32) {
                let index = batch * BATCH as u32;
                let present = first_bits((self.count - index).min(BATCH as u32));
                moments.add(self.read::<BATCH>(index, self.count), present, omit_nan);
            }
            merge_lanes(moments, self.lanes)
        }
    }

    #[inline]
    unsafe fn score(&self, scaler: Scaler, clip: f64) {
        let whole = self.count / BATCH as u32;
        // SAFETY: this lane's own values.
        unsafe {
            for batch in 0..whole {
                self.score_batch::<BATCH>(batch * BATCH as u32, scaler, clip);
            }
            (whole * BATCH as u32..self.count)
                .for_each(|index| self.score_batch::<1>(index, scaler, clip));
        }
    }

    #[inline]
    unsafe fn score_batch<const N: usize>(&self, index: u32, scaler: Scaler, clip: f64) {
        // SAFETY: the caller's batch is within this lane's values.
        unsafe {
            let scores = scaler.apply(self.read::<N>(index, index + N as u32), clip);
            (0..N).for_each(|i| self.place(index + i as u32).write(scores[i]));
        }
    }
}

#[inline]
pub unsafe fn rows<T: Real, const V: usize>(p: &Pass) {
    let (memory, lanes) = (shared::dynamic::<u8>(), p.lanes.get());
    let (offsets, rows) = p.tiling.tile(thread::block_idx_x(), &p.samples);
    let on_chip = memory
        .offset(rows_shared_bytes(p.samples_per_block.get()))
        .cast();
    let tile = Tile::<T, V> {
        pass: p,
        on_chip,
        offsets,
        rows,
    }
    .aligned_as_input();
    // SAFETY: the plan's guarantee, with `lanes` threads for each row of a whole tile. Barriers
    // part the three phases, and within each a value has one owner.
    unsafe {
        tile.copy_in();
        thread::sync_threads();

        let shift = lanes.trailing_zeros();
        let (row, lane) = (
            thread::thread_idx_x() >> shift,
            thread::thread_idx_x() & (lanes - 1),
        );
        let live = row < tile.rows;
        let count = if live {
            (p.values.length as u32 + lanes - 1 - lane) >> shift
        } else {
            0
        };
        let values = LaneValues {
            first: tile.on_chip.offset(row * p.tiling.pitch + lane),
            lanes,
            count,
        };
        let place = tile.offsets[STATISTICS]
            + i64::from(row.min(tile.rows - 1)) * p.tiling.steps[STATISTICS];

        let scaler = if p.given.is_null() {
            let moments = merge_warps(values.measure(p.omit_nan), lanes, memory.cast());
            if live && lane == 0 {
                p.write_part::<T>(place, 0, moments);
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
            p.given_scaler(place)
        };
        values.score(scaler, p.clip);

        thread::sync_threads();
        tile.copy_out();
    }
}
