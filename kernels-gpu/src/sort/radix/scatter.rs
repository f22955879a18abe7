//! Moves a chunk's elements to their places for one digit.
//!
//! A block owns one chunk, and a thread a batch of each of its tiles.
//!
//! A tile is first sorted into shared memory, so that those with the same digit leave it together.
//! A *slot* is a place in the tile. Each warp has a counter for each digit, which first counts the
//! warp's elements, and then holds the slot for its next one.

use core::array::from_fn;

use warpkit_std::atomic::Atomic;
use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{SharedPtr, hint, shared, shared_array, thread};

use super::{Chunk, DIGITS, Pass, choice, row};
use crate::fusion::MAX_BATCH;
use crate::sort::{Bits, Column};

/// The dynamic shared memory of a block whose threads have `batch` elements each, of
/// `element_bytes` with their indices.
pub const fn shared_bytes(threads: u32, batch: u32, element_bytes: u32) -> u32 {
    DIGITS * (8 + 4 * threads / WARP_SIZE) + threads * batch * element_bytes
}

/// The parts of the shared memory of a block of `WARPS`.
struct Tile<W, const WARPS: usize> {
    /// For each digit, what to add to an element's slot to get its place in the line.
    offsets: SharedPtr<u64>,
    /// [`DIGITS`] for each warp.
    counters: SharedPtr<u32>,
    words: SharedPtr<W>,
    /// The low and the high halves of the indices. Only a line longer than 2^32 has the latter.
    indices: [SharedPtr<u32>; 2],
}

impl<W: Bits, const WARPS: usize> Tile<W, WARPS> {
    #[inline]
    fn new(length: u32) -> Self {
        let offsets = shared::dynamic::<u64>();
        let counters = offsets.offset(DIGITS).cast::<u32>();
        let words = counters.offset(DIGITS * WARPS as u32).cast::<W>();
        let low_halves = words.offset(length).cast::<u32>();
        Self {
            offsets,
            counters,
            words,
            indices: [low_halves, low_halves.offset(length)],
        }
    }

    /// Turns the counts into each warp's first slots, and moves the offsets on from the tile before.
    /// `end_slot` is where in a tile the elements end whose digit is this thread's number.
    ///
    /// # Safety
    /// The whole block calls this, between barriers.
    #[inline]
    unsafe fn share_out(&self, own_warp: u32, end_slot: &mut u32) {
        /// The warps whose threads have digits.
        const KEEPERS: usize = (DIGITS / WARP_SIZE) as usize;
        let totals = shared_array![u32; KEEPERS].as_ptr();
        let (digit, is_keeper) = (
            thread::thread_idx_x(),
            WARPS == KEEPERS || own_warp < KEEPERS as u32,
        );
        let counter = |warp: usize| self.counters.offset(warp as u32 * DIGITS + digit);
        let (mut slot, mut counts) = (0, [0; WARPS]);
        // SAFETY: between the barriers, only this thread uses its digit's counters and offset. Each
        // warp writes its own total before the barrier here, and all read them after it.
        unsafe {
            if is_keeper {
                counts = from_fn(|warp| counter(warp).read());
                let scan = warp::warp_scan(counts.iter().sum(), 0, |a, b| a + b);
                if warp::lane_id() == WARP_SIZE - 1 {
                    totals.offset(own_warp).write(scan.inclusive);
                }
                slot = scan.exclusive;
            }
            thread::sync_threads();
            if is_keeper {
                let totals: [u32; KEEPERS] = totals.read_array();
                for warp in 0..KEEPERS {
                    slot += if (warp as u32) < own_warp {
                        totals[warp]
                    } else {
                        0
                    };
                }
                let offset = self.offsets.offset(digit);
                let next_place = offset.read().wrapping_add((*end_slot).into());
                offset.write(next_place.wrapping_sub(slot.into()));
                for warp in 0..WARPS {
                    counter(warp).write(slot);
                    slot += counts[warp];
                }
                *end_slot = slot;
            }
        }
    }
}

/// Gives each lane the next slot for its `digit`. Lanes with the same one get theirs in order.
///
/// # Safety
/// The whole warp calls this, with its own counters. `earlier` has the bits of the lower lanes.
#[inline]
unsafe fn take_slot(counters: SharedPtr<u32>, digit: u32, earlier: u32) -> u32 {
    let (counter, peers) = (counters.offset(digit), warp::warp_match_byte(digit));
    // SAFETY: the counter's last write ended at a barrier.
    let slot = unsafe { counter.read() } + (peers & earlier).count_ones();
    warp::sync_warp();
    if peers & !earlier << 1 == 0 {
        // SAFETY: only the last lane with this digit writes, and the reads ended at the barrier.
        unsafe { counter.write(slot + 1) };
    }
    warp::sync_warp();
    slot
}

/// `column` from this thread's element `start` on. Accesses to a batch then share one register.
#[inline]
fn own_part(column: Column, start: u64) -> Column {
    let first = hint::opaque_pointer(column.from(start).first);
    Column { first, ..column }
}

/// Calls `visit` with each number below `batch`, in a loop that is unrolled.
#[inline(always)]
fn for_each(batch: u32, mut visit: impl FnMut(usize)) {
    for i in 0..MAX_BATCH {
        if (i as u32) < hint::opaque(batch) {
            visit(i);
        }
    }
}

/// # Safety
/// The [plan's guarantee](crate::sort) holds, with a block of `WARPS` and [`shared_bytes`] for each
/// chunk of each line. `count` and `place` have run with the same parameters and digits.
#[inline]
pub(in crate::sort) unsafe fn scatter<W: Bits, const WARPS: usize>(p: &Pass) {
    let (line, number) = p.chunks.div_rem(thread::block_idx_x());
    // SAFETY: this is the skeleton's first step, and the block's line exists.
    let mut chunk = unsafe { Chunk::<W>::of_line(p, line, WARPS as u32 * WARP_SIZE) };
    chunk.move_to(p, number);
    let (mut words, mut end_slot) = (chunk.read(0), 0);
    let tile = Tile::<W, WARPS>::new(chunk.tile_length());
    if thread::thread_idx_x() < DIGITS {
        let span = line * p.spans.get() + p.chunks_per_span.div_rem(number).0;
        // SAFETY: the caller ensures that both tables are written, and this digit's offset is the
        // thread's own until a barrier.
        unsafe {
            let earlier = row(p.earlier, thread::block_idx_x()).read();
            let offset = tile.offsets.offset(thread::thread_idx_x());
            offset.write(row(p.starts, span).read() + u64::from(earlier));
        }
    }

    let line = u64::from(chunk.line);
    let (lane, first_slot) = (warp::lane_id(), chunk.first_slot());
    let earlier_lanes = hint::opaque((1 << lane) - 1);
    let counters = tile.counters.offset(chunk.own_warp * DIGITS);
    let (batch, origins) = (chunk.batch(), chunk.sorter.origins);
    let [drops, has_long_indices] =
        [choice::DROPS, choice::LONG_INDICES].map(|bit| chunk.sorter.choice & bit != 0);
    let first_result = line * p.job.kept + u64::from(first_slot);
    let values = own_part(chunk.sorter.values, first_result);
    let indices = own_part(chunk.sorter.indices, first_result);
    let step = |i: usize| i as u32 * WARP_SIZE;

    let mut start = 0;
    while start < chunk.length {
        let count = chunk.own_count(start);
        let is_live = start + chunk.own_warp * WARP_SIZE * batch < chunk.length;
        let position = chunk.first_position(start);
        let origins = own_part(origins, line * p.job.length + position);
        let own_indices: [u64; MAX_BATCH] = from_fn(|i| match origins.exists() {
            // SAFETY: the element exists, and so has an origin.
            true if (i as u32) < count => unsafe { origins.read_index(step(i).into()) },
            true => 0,
            false => position + u64::from(step(i)),
        });

        for half in 0..2 {
            let own = counters.offset(4 * (half * WARP_SIZE + lane));
            // SAFETY: each lane has other counters, whose last use ended at a barrier.
            unsafe { own.write_array([0; 4]) };
        }
        warp::sync_warp();
        let mut digits: [u32; MAX_BATCH] = from_fn(|i| chunk.digit(words[i]));
        if count < batch {
            // Padding is last in the tile and has the last digit, so its slots follow all data.
            let count = hint::opaque(count);
            digits = from_fn(|i| {
                if (i as u32) < count {
                    digits[i]
                } else {
                    DIGITS - 1
                }
            });
        }
        if is_live {
            for_each(batch, |i| {
                // SAFETY: until the barrier, the warp uses its counters only atomically.
                unsafe { Atomic::from_ptr(counters.offset(digits[i])) }.fetch_add(1);
            });
        }
        thread::sync_threads();
        // SAFETY: the whole block is here, and the last tile's reads ended at the barrier.
        unsafe { tile.share_out(chunk.own_warp, &mut end_slot) };
        thread::sync_threads();

        if is_live {
            // SAFETY: a warp is live as a whole, and each element gets another slot of the tile.
            for_each(batch, |i| unsafe {
                let slot = take_slot(counters, digits[i], earlier_lanes);
                tile.words.offset(slot).write(words[i]);
                if indices.exists() {
                    tile.indices[0].offset(slot).write(own_indices[i] as u32);
                }
                if has_long_indices {
                    let high = (own_indices[i] >> 32) as u32;
                    tile.indices[1].offset(slot).write(high);
                }
            });
        }
        start += chunk.tile_length();
        // The next tile is on its way while this one is written.
        words = chunk.read(start);
        thread::sync_threads();

        if is_live {
            // SAFETY: a live warp's slots were all written before the barrier, and the first
            // `count` of this thread's hold data. The counts of this same input give each element
            // another place in its line.
            for_each(batch, |i| unsafe {
                let slot = first_slot + step(i);
                let word = tile.words.offset(slot).read();
                let offset = tile.offsets.offset(chunk.digit(word)).read();
                let is_dropped = drops & (offset.wrapping_add(slot.into()) >= p.job.kept);
                let is_kept = ((i as u32) < count) & !is_dropped;
                let [values, indices] = [values, indices].map(|column| own_part(column, offset));
                if values.exists() && is_kept {
                    values.write_word(step(i).into(), word);
                }
                if indices.exists() {
                    let mut index = u64::from(tile.indices[0].offset(slot).read());
                    if has_long_indices {
                        index |= u64::from(tile.indices[1].offset(slot).read()) << 32;
                    }
                    if is_kept {
                        indices.write_index(step(i).into(), index);
                    }
                }
            });
        }
    }
}
