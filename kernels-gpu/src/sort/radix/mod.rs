//! Radix sort and radix select, for lines of any length.
//!
//! A *pass* looks at one byte of each key, its *digit*. A block owns one chunk of a line. [`count`]
//! leaves how often each digit occurs in each chunk, from which a block of [`scatter`] works out
//! where its elements go. A pass thus reads twice, but no block ever waits for another.
//!
//! A sort has a pass for each byte, from the lowest. A selection finds the key that has a given
//! rank from the highest byte down, by [`count`] and [`refine`] alone. One more pass then splits the
//! line at that key, and keeps what comes first.

mod digit;
mod scatter;

pub use digit::Digit;
pub(super) use scatter::scatter;
pub use scatter::shared_bytes;
use warpkit_std::atomic::Atomic;
use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{GlobalPtr, block, shared_array, thread};

use super::{Bits, Job, Sorter, given, own_warp};
use crate::fusion::{MAX_BATCH, port};
use crate::walk::SmallDivisor;

/// How many digits there are. A block has at least as many threads, and each of the first keeps the
/// books of one digit.
pub const DIGITS: u32 = 256;
/// The chunks whose counts are also summed, so that a block need not add up all the earlier ones.
pub const CHUNKS_PER_SUM: u32 = 16;

/// What a scatter does besides moving elements. Its choice is a sum of these.
pub mod choice {
    /// It drops those whose places are beyond the job's `kept`.
    pub const DROPS: u8 = 1;
    /// It moves indices that can be 2^32 or more.
    pub const LONG_INDICES: u8 = 2;
}

/// What a selection has found out about the key that it seeks in one line. It starts as zeros.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Pivot {
    /// The key's higher bytes, and zeros.
    pub key: u64,
    /// How many elements have lower keys than that.
    pub below: u64,
}

/// The parameters of each kernel of a pass.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pass {
    /// The lines. Only a pass by [`Digit::SideOfPivot`] keeps fewer than all their elements.
    pub job: Job,
    /// The count of each digit in each chunk of each line.
    pub counts: GlobalPtr<u32>,
    /// The same, summed over each [`CHUNKS_PER_SUM`] chunks. They start as zeros. Lines with no
    /// more chunks than that have none.
    pub sums: GlobalPtr<u64>,
    /// In a selection, each line's pivot. Otherwise null.
    pub pivots: GlobalPtr<Pivot>,
    /// The chunks in a line. Those of all the lines are fewer than 2^31.
    pub chunks: SmallDivisor,
    /// The elements in each chunk but the last, which has from one to that many: at most 2^31.
    pub chunk_length: u32,
    /// The bits of a key below the pass's byte.
    pub shift: u32,
}

/// The sums that a line of `chunks` has for each digit.
#[inline]
pub const fn sums_per_line(chunks: u32) -> u32 {
    match chunks > CHUNKS_PER_SUM {
        true => chunks.div_ceil(CHUNKS_PER_SUM),
        false => 0,
    }
}

impl Pass {
    /// The first of the counts of `chunk` of `line`.
    #[inline]
    fn counts_of(&self, line: u32, chunk: u32) -> GlobalPtr<u32> {
        let number = line * self.chunks.get() + chunk;
        self.counts.offset(i64::from(number) * i64::from(DIGITS))
    }

    /// The first of the sums that include `chunk` of `line`.
    #[inline]
    fn sums_of(&self, line: u32, chunk: u32) -> GlobalPtr<u64> {
        let number = line * sums_per_line(self.chunks.get()) + chunk / CHUNKS_PER_SUM;
        self.sums.offset(i64::from(number) * i64::from(DIGITS))
    }

    /// How often `digit` occurs in `line` before `chunk`, and in all of it.
    ///
    /// # Safety
    /// [`count`] has run for this pass, and the line, chunk and digit exist.
    #[inline]
    unsafe fn occurrences(&self, line: u32, chunk: u32, digit: u32) -> [u64; 2] {
        let (chunks, mut found) = (self.chunks.get(), [0; 2]);
        let first = chunk - chunk % CHUNKS_PER_SUM;
        let counts = self.counts_of(line, first).offset(digit.into());
        // SAFETY: these are counts and sums of the line, which the caller ensures are written.
        unsafe {
            if sums_per_line(chunks) == 0 {
                add_rows(&mut found, counts, [chunk, chunks]);
            } else {
                add_rows(&mut found, counts, [chunk - first; 2]);
                found[1] = 0;
                let sums = self.sums_of(line, 0).offset(digit.into());
                let rows = [chunk / CHUNKS_PER_SUM, sums_per_line(chunks)];
                add_rows(&mut found, sums, rows);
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

/// A block's chunk, which it takes a *tile* at a time. Each warp has one stretch of a tile, in which
/// its lanes take the elements in turn.
struct Chunk<'a, W> {
    sorter: Sorter<'a, W>,
    line: u32,
    number: u32,
    /// The position of its first element in the line.
    start: u64,
    length: u32,
    threads: u32,
    own_warp: u32,
}

impl<'a, W: Bits> Chunk<'a, W> {
    /// # Safety
    /// This is the first thing that a skeleton's thread does, under the plan's guarantee.
    #[inline]
    unsafe fn of_block(p: &'a Pass, threads: u32) -> Self {
        // SAFETY: the caller is a skeleton that has just started.
        let mut sorter = unsafe { Sorter::of_kernel(&p.job) };
        let (line, number) = p.chunks.div_rem(thread::block_idx_x());
        let start = u64::from(number) * u64::from(p.chunk_length);
        let mut ports = sorter.expression.holes.ports();
        ports.set(port::GIVEN + given::SHIFT, p.shift);
        let pivot = match p.pivots.is_null() {
            true => 0,
            // SAFETY: the plan gives a selection a pivot for each line.
            false => unsafe { p.pivots.offset(line.into()).read() }.key,
        };
        ports.set(port::GIVEN + given::PIVOT, W::from_word(pivot));
        Self {
            sorter,
            line,
            number,
            start,
            length: (p.job.length - start).min(p.chunk_length.into()) as u32,
            threads,
            own_warp: own_warp(),
        }
    }

    /// The elements that a thread has of a whole tile.
    #[inline]
    fn batch(&self) -> u32 {
        self.sorter.expression.settings.vectors
    }

    #[inline]
    fn tile_length(&self) -> u32 {
        self.batch() * self.threads
    }

    /// The place in a tile of this thread's first element.
    #[inline]
    fn first_slot(&self) -> u32 {
        self.own_warp * WARP_SIZE * self.batch() + warp::lane_id()
    }

    /// How many elements this thread has of the tile that starts at element `tile`.
    #[inline]
    fn own_count(&self, tile: u32) -> u32 {
        let left = self.length.saturating_sub(tile + self.first_slot());
        ((left + WARP_SIZE - 1) / WARP_SIZE).min(self.batch())
    }

    /// The position in the line of this thread's first element of that tile.
    #[inline]
    fn first_position(&self, tile: u32) -> u64 {
        self.start + u64::from(tile + self.first_slot())
    }

    /// This thread's words of that tile.
    #[inline]
    fn read(&mut self, tile: u32) -> [W; MAX_BATCH] {
        let first = [self.line.into(), self.first_position(tile)];
        // SAFETY: the line exists, and `own_count` counts only elements of the chunk.
        unsafe { self.sorter.read(first, WARP_SIZE, self.own_count(tile)) }
    }

    #[inline]
    fn digit(&mut self, word: W) -> u32 {
        self.sorter.key(word)
    }
}

/// Counts each chunk's digits.
///
/// # Safety
/// The [plan's guarantee](super) holds, with a block of whole warps for each chunk of each line.
#[inline]
pub(super) unsafe fn count<W: Bits>(p: &Pass) {
    // SAFETY: this is the skeleton's first step.
    let mut chunk = unsafe { Chunk::<W>::of_block(p, thread::block_dim_x()) };
    let counters = shared_array![u32; DIGITS as usize].as_ptr();
    let id = thread::thread_idx_x();
    if id < DIGITS {
        // SAFETY: each thread has its own counter.
        unsafe { counters.offset(id).write(0) };
    }
    thread::sync_threads();

    // Going backwards leaves in L2 what the scatter reads first.
    let mut tiles = chunk.length.div_ceil(chunk.tile_length().max(1));
    while tiles > 0 {
        tiles -= 1;
        let tile = tiles * chunk.tile_length();
        let (words, count) = (chunk.read(tile), chunk.own_count(tile));
        for i in 0..MAX_BATCH {
            let digit = chunk.digit(words[i]);
            if (i as u32) < count && digit < DIGITS {
                // SAFETY: each digit has a counter, and between the barriers all use it atomically.
                unsafe { Atomic::from_ptr(counters.offset(digit)) }.fetch_add(1);
            }
        }
    }
    thread::sync_threads();

    if id < DIGITS {
        // SAFETY: the counting ended at the barrier. The plan has made room for each chunk's counts,
        // and for the sums, which this kernel uses only atomically.
        unsafe {
            let count = counters.offset(id).read();
            let counts = p.counts_of(chunk.line, chunk.number);
            counts.offset(id.into()).write(count);
            if sums_per_line(p.chunks.get()) > 0 {
                let sum = p.sums_of(chunk.line, chunk.number).offset(id.into());
                Atomic::from_ptr(sum).fetch_add(count.into());
            }
        }
    }
}

/// Gives each line's pivot the pass's byte of the last key that is kept. It has no holes.
///
/// # Safety
/// There is a block for each line, and [`count`] has run by [`Digit::ByteNearPivot`].
#[inline]
pub(super) unsafe fn refine(p: &Pass) {
    let (line, digit) = (thread::block_idx_x(), thread::thread_idx_x());
    let place = p.pivots.offset(line.into());
    // SAFETY: the caller ensures that the line exists and is counted.
    let (pivot, [_, count]) = unsafe { (place.read(), p.occurrences(line, 0, digit)) };
    let below = pivot.below + block::block_scan(count, 0, |a, b| a + b).exclusive;
    if below < p.job.kept && p.job.kept <= below + count {
        let key = pivot.key | u64::from(digit) << p.shift;
        // SAFETY: only one digit's range has that rank, and the reads ended at the scan's barrier.
        unsafe { place.write(Pivot { key, below }) };
    }
}
