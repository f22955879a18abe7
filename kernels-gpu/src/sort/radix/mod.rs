//! Radix sort and radix select, for lines of any length.
//!
//! A *pass* looks at one byte of each key, its *digit*. `count` finds how often each digit occurs in
//! each *chunk* of a line, `place` where that puts the chunk's elements, and `scatter` moves them. A
//! pass thus reads twice, but no block ever waits for another.
//!
//! A sort has a pass for each byte, from the lowest. A selection finds the key that has a given
//! rank from the highest byte down, by `count` and `refine` alone. One more pass then splits the
//! line at that key, and keeps what comes first.

mod count;
mod digit;
mod scatter;

pub use count::sums_per_line;
pub(super) use count::{count, place, refine};
pub use digit::Digit;
pub(super) use scatter::scatter;
pub use scatter::shared_bytes;
use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{GlobalPtr, thread};

use super::{Bits, Job, Sorter, given, own_warp};
use crate::fusion::{MAX_BATCH, port};
use crate::walk::SmallDivisor;

/// How many digits there are. A block has at least as many threads, and each of the first keeps the
/// books of one digit.
pub const DIGITS: u32 = 256;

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

/// The parameters of each kernel of a pass. Its tables have a column for each digit, and the rows
/// of one line after another.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pass {
    /// The lines. Only a pass by [`Digit::SideOfPivot`] keeps fewer than all their elements.
    pub job: Job,
    /// For each chunk, the count in the earlier chunks of its span.
    pub earlier: GlobalPtr<u32>,
    /// For each span, its count.
    pub counts: GlobalPtr<u32>,
    /// The counts of groups of spans, in [`sums_per_line`] rows. They start as zeros.
    pub sums: GlobalPtr<u64>,
    /// For each span, where in the line its first element with that digit goes.
    pub starts: GlobalPtr<u64>,
    /// In a selection, each line's pivot. Otherwise null.
    pub pivots: GlobalPtr<Pivot>,
    /// The chunks in a line. Those of all the lines are fewer than 2^31.
    pub chunks: SmallDivisor,
    /// The spans in a line.
    pub spans: SmallDivisor,
    /// The chunks in each span but the last, which has from one to that many. Together they have
    /// at most 2^31 elements.
    pub chunks_per_span: SmallDivisor,
    /// The elements in each chunk but the last, which has from one to that many.
    pub chunk_length: u32,
    /// The bits of a key below the pass's byte.
    pub shift: u32,
}

/// The element for this thread's digit in row `number` of `table`.
#[inline]
fn row<T>(table: GlobalPtr<T>, number: u32) -> GlobalPtr<T> {
    table.offset(i64::from(number) * i64::from(DIGITS) + i64::from(thread::thread_idx_x()))
}

/// A block's chunk, which it takes a *tile* at a time. Each warp has one stretch of a tile, in which
/// its lanes take the elements in turn.
struct Chunk<'a, W> {
    sorter: Sorter<'a, W>,
    line: u32,
    /// The position of its first element in the line.
    start: u64,
    length: u32,
    threads: u32,
    own_warp: u32,
}

impl<'a, W: Bits> Chunk<'a, W> {
    /// # Safety
    /// This is the first thing that a skeleton's thread does, under the plan's guarantee, and the
    /// line exists. The chunk is empty until it is moved.
    #[inline]
    unsafe fn of_line(p: &'a Pass, line: u32, threads: u32) -> Self {
        // SAFETY: the caller is a skeleton that has just started.
        let mut sorter = unsafe { Sorter::of_kernel(&p.job) };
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
            start: 0,
            length: 0,
            threads,
            own_warp: own_warp(),
        }
    }

    /// Becomes chunk `number` of its line. Beyond the last one, it is empty.
    #[inline]
    fn move_to(&mut self, p: &Pass, number: u32) {
        self.start = u64::from(number) * u64::from(p.chunk_length);
        self.length = (p.job.length.saturating_sub(self.start)).min(p.chunk_length.into()) as u32;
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
        #[expect(
            clippy::manual_div_ceil,
            reason = "that guards against an overflow, at a cost"
        )]
        let rounds = (left + WARP_SIZE - 1) / WARP_SIZE;
        rounds.min(self.batch())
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
