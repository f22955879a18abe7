//! Counts digits, and turns the counts into places and pivots.
//!
//! A block owns one *span*: neighbouring chunks of a line. There are about as many spans as the card
//! holds blocks, so each block can add up the counts of the others for itself.

use warpkit_std::atomic::Atomic;
use warpkit_std::{GlobalPtr, block, shared_array, thread};

use super::{Chunk, DIGITS, Pass, Pivot, row};
use crate::fusion::MAX_BATCH;
use crate::sort::Bits;

/// The spans whose counts are also summed, so that a block need not add up each earlier one.
const SPANS_PER_SUM: u32 = 16;

/// The sums that a line of `spans` has for each digit.
#[inline]
pub const fn sums_per_line(spans: u32) -> u32 {
    match spans >= SPANS_PER_SUM {
        true => spans.div_ceil(SPANS_PER_SUM),
        false => 0,
    }
}

impl Pass {
    /// The sum of this thread's digit that includes `span` of `line`.
    #[inline]
    fn sum(&self, line: u32, span: u32) -> GlobalPtr<u64> {
        let number = line * sums_per_line(self.spans.get()) + span / SPANS_PER_SUM;
        row(self.sums, number)
    }

    /// How often this thread's digit occurs in `line` before `span`, and in all of it.
    ///
    /// # Safety
    /// [`count`] has run for this pass, and the line, span and digit exist.
    #[inline]
    unsafe fn occurrences(&self, line: u32, span: u32) -> [u64; 2] {
        let (spans, mut found) = (self.spans.get(), [0; 2]);
        let (sums, first) = (sums_per_line(spans), span - span % SPANS_PER_SUM);
        let counts = row(self.counts, line * spans + first);
        // SAFETY: these are counts and sums of the line, which the caller ensures are written.
        unsafe {
            if sums == 0 {
                add_rows(&mut found, counts, [span, spans]);
            } else {
                add_rows(&mut found, counts, [span - first; 2]);
                found[1] = 0;
                add_rows(&mut found, self.sum(line, 0), [span / SPANS_PER_SUM, sums]);
            }
        }
        found
    }
}

/// Adds to each of `totals` as many of a column's first numbers as `rows` has in its place.
///
/// # Safety
/// The table has [`DIGITS`] columns and `rows[1]` rows, which is the larger number.
#[inline]
unsafe fn add_rows<T: Bits>(totals: &mut [u64; 2], column: GlobalPtr<T>, rows: [u32; 2]) {
    /// The loads that are in flight together.
    const AT_ONCE: usize = 8;
    let mut first = 0;
    while first < rows[1] {
        let numbers: [T; AT_ONCE] = core::array::from_fn(|i| {
            let row = (first + i as u32).min(rows[1] - 1);
            // SAFETY: the caller ensures that this row exists.
            unsafe { column.offset(i64::from(row) * i64::from(DIGITS)).read() }
        });
        for i in 0..AT_ONCE {
            for which in 0..2 {
                let is_wanted = first + (i as u32) < rows[which];
                totals[which] += if is_wanted { numbers[i].to_word() } else { 0 };
            }
        }
        first += AT_ONCE as u32;
    }
}

/// Writes `earlier`, `counts` and `sums`.
///
/// # Safety
/// The [plan's guarantee](crate::sort) holds, with a block of whole warps for each span of each line.
#[inline]
pub(in crate::sort) unsafe fn count<W: Bits>(p: &Pass) {
    let (line, span) = p.spans.div_rem(thread::block_idx_x());
    // SAFETY: this is the skeleton's first step, and the block's line exists.
    let mut chunk = unsafe { Chunk::<W>::of_line(p, line, thread::block_dim_x()) };
    // Chunks take turns with two sets of counters, so that one barrier ends each.
    let counters = shared_array![u32; 2 * DIGITS as usize].as_ptr();
    let counter = |number: u32, digit: u32| counters.offset(number % 2 * DIGITS + digit);
    let own_digit = thread::thread_idx_x();
    if own_digit < DIGITS {
        for set in 0..2 {
            // SAFETY: each thread has its own counters.
            unsafe { counter(set, own_digit).write(0) };
        }
    }
    thread::sync_threads();

    let (first, mut count) = (span * p.chunks_per_span.get(), 0);
    for number in first..p.chunks.get().min(first + p.chunks_per_span.get()) {
        chunk.move_to(p, number);
        let mut tile = 0;
        while tile < chunk.length {
            let (words, own_count) = (chunk.read(tile), chunk.own_count(tile));
            for i in 0..MAX_BATCH {
                let digit = chunk.digit(words[i]);
                if (i as u32) < own_count && digit < DIGITS {
                    // SAFETY: until the barrier, all threads use this set only atomically.
                    unsafe { Atomic::from_ptr(counter(number, digit)) }.fetch_add(1);
                }
            }
            tile += chunk.tile_length();
        }
        thread::sync_threads();
        if own_digit < DIGITS {
            // SAFETY: no other thread uses this counter until after the next barrier, and the plan
            // has made a row for each chunk.
            unsafe {
                row(p.earlier, line * p.chunks.get() + number).write(count);
                count += counter(number, own_digit).read();
                counter(number, own_digit).write(0);
            }
        }
    }

    if own_digit < DIGITS {
        // SAFETY: the plan has made a row for each span, and the sums, which are used atomically.
        unsafe {
            row(p.counts, thread::block_idx_x()).write(count);
            if sums_per_line(p.spans.get()) > 0 {
                Atomic::from_ptr(p.sum(line, span)).fetch_add(count.into());
            }
        }
    }
}

/// Writes `starts`. It has no holes.
///
/// # Safety
/// There is a block of [`DIGITS`] threads for each span of each line, and [`count`] has run.
#[inline]
pub(in crate::sort) unsafe fn place(p: &Pass) {
    let (line, span) = p.spans.div_rem(thread::block_idx_x());
    // SAFETY: the caller ensures that the span exists and is counted.
    let [earlier, all] = unsafe { p.occurrences(line, span) };
    let lower_digits = block::block_scan(all, 0, |a, b| a + b).exclusive;
    // SAFETY: the plan has made a row for each span.
    unsafe { row(p.starts, thread::block_idx_x()).write(lower_digits + earlier) };
}

/// Gives each line's pivot the pass's byte of the last key that is kept. It has no holes.
///
/// # Safety
/// There is a block of [`DIGITS`] threads for each line, and [`count`] has run by
/// [`Digit::ByteNearPivot`](super::Digit::ByteNearPivot).
#[inline]
pub(in crate::sort) unsafe fn refine(p: &Pass) {
    let (line, digit) = (thread::block_idx_x(), thread::thread_idx_x());
    let place = p.pivots.offset(line.into());
    // SAFETY: the caller ensures that the line exists and is counted.
    let (pivot, [_, count]) = unsafe { (place.read(), p.occurrences(line, 0)) };
    let below = pivot.below + block::block_scan(count, 0, |a, b| a + b).exclusive;
    if below < p.job.kept && p.job.kept <= below + count {
        let key = pivot.key | u64::from(digit) << p.shift;
        // SAFETY: only one digit's range has that rank, and the reads ended at the scan's barrier.
        unsafe { place.write(Pivot { key, below }) };
    }
}
