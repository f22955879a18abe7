//! Histograms of an expression, over everything or along some axes.
//!
//! Threads read as in any [reduction](crate::reduce::traversal). A value's bin is guessed from a
//! straight line, and then settled against the edges themselves, so no rounding can move a value
//! that is on an edge. Counts are integers, so the order of the atomics changes nothing.
//!
//! Atomics on one global address queue up, so a block counts in shared memory, in one of two ways:
//!
//! - A *table* has a row for each bin, and one for values in none. Each group of the block has a few
//!   columns. With one for each thread of a warp, no data can cause a bank conflict. Bytes have a
//!   row for each value, and look for their bins only at the end.
//! - A *cache*, for more bins than fit. The first bin that comes to an entry keeps it, and the others
//!   go to global memory. A bin that has many values is likely to come early.
//!
//! The plan guarantees what [`fusion`](crate::fusion) asks, the shared memory, zeroed counts for
//! every place, and that no block reads 2^32 values of a group.

use warpkit_std::atomic::Atomic;
use warpkit_std::{Arch, Bounds, GlobalPtr, SharedPtr, hint, shared, thread};

use crate::fusion::{Batch, Expression, MAX_BATCH, THREADS, hole, span};
use crate::number::Real;
use crate::reduce::traversal::{Share, Sharing};

/// The entries of a cache. Each has the number of a count, as a `u64`, and a `u32` to add to it.
const CACHE_ENTRIES: u32 = 4096;
/// The shared memory of a cache.
pub const CACHE_BYTES: u32 = CACHE_ENTRIES * 12;
/// The rows of a table of bytes, without that for no value.
pub const BYTE_ROWS: u32 = 256;

/// Which bin a value is in. Its numbers are the bits of the kernel's type of value.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Search {
    /// The least value of each bin, in order.
    pub edges: GlobalPtr<()>,
    /// The least and the greatest value that is in any bin.
    pub range: [u64; 2],
    /// A value's bin is no earlier than its distance from the least, times the first of these, plus
    /// the second.
    pub guess: [u64; 2],
    /// A power of two. The bin is less than twice this beyond the guess.
    pub first_step: u32,
    /// The number of bins, from 1 up to 2^31.
    pub bins: u32,
}

impl Search {
    /// The bin of each value, or the number of bins for one that is in none.
    ///
    /// # Safety
    /// There is an edge of type `T` for each bin.
    #[inline]
    unsafe fn find<T: Real, const N: usize>(&self, values: [T; N]) -> [u32; N] {
        let ([low, high], [slope, offset]) =
            (self.range.map(T::from_word), self.guess.map(T::from_word));
        let (last, mut step) = (self.bins - 1, self.first_step);
        let guess = |value: T| (value - low).fma(slope, offset).larger(T::ZERO);
        let mut bins = values.map(|value| guess(value).to_u32().min(last));
        loop {
            for i in 0..N {
                let later = (bins[i] + step).min(last);
                // SAFETY: the caller ensures that every bin has an edge.
                let edge: T = unsafe { self.edges.cast().offset(later.into()).read() };
                bins[i] = if values[i] >= edge { later } else { bins[i] };
            }
            step = hint::opaque(step / 2);
            if step == 0 {
                break;
            }
        }
        core::array::from_fn(|i| match (low <= values[i]) & (values[i] <= high) {
            true => bins[i],
            false => self.bins,
        })
    }
}

/// The parameters of a histogram.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Histogram {
    /// Which thread reads what.
    pub sharing: Sharing,
    /// Which bin a value is in.
    pub search: Search,
    /// The count of each bin, for each group's place in turn.
    pub counts: GlobalPtr<u64>,
    /// A group's columns in the table: a power of two, or 0 if there is a cache.
    pub copies: u32,
}

/// Zeroes the first `words` of shared memory.
///
/// # Safety
/// The whole block calls this, before it uses them.
#[inline]
unsafe fn clear(words: u32) {
    let mut word = thread::thread_idx_x();
    while word < words {
        // SAFETY: the plan has allocated the word, and each thread has others.
        unsafe { shared::dynamic().offset(word).write(0_u32) };
        word = hint::opaque(word + THREADS);
    }
    thread::sync_threads();
}

/// # Safety
/// The count exists, and the launch uses it only atomically.
#[inline]
unsafe fn add_to_count(p: &Histogram, number: u64, amount: u32) {
    // SAFETY: the caller vouches for the count.
    unsafe { Atomic::from_ptr(p.counts.offset(number as i64)) }.fetch_add(amount.into());
}

/// One group's columns of the table.
struct Table {
    first: SharedPtr<u32>,
    /// The top of this thread's own column.
    own: SharedPtr<u32>,
    /// The columns of all groups.
    pitch: u32,
    /// Without the last, which is for values in no bin.
    rows: u32,
}

impl Table {
    #[inline]
    fn new(p: &Histogram, share: &Share<'_>, rows: u32) -> Self {
        let first = shared::dynamic().offset(share.member * p.copies);
        Self {
            first,
            own: first.offset(share.lane & p.copies.wrapping_sub(1)),
            pitch: p.sharing.groups_per_block.get() * p.copies,
            rows,
        }
    }

    #[inline]
    fn words(&self) -> u32 {
        (self.rows + 1) * self.pitch
    }

    /// # Safety
    /// The row exists, and the block is between clearing the table and flushing it.
    #[inline]
    unsafe fn count(&self, row: u32) {
        // SAFETY: the caller vouches for the row, and only atomics touch it meanwhile.
        unsafe { Atomic::from_ptr(self.own.offset(row * self.pitch)) }.fetch_add(1);
    }

    /// Counts the rows that the expression has for the values of `batch`.
    ///
    /// # Safety
    /// As for [`count`](Self::count).
    #[inline]
    unsafe fn count_batch(&self, expression: &mut Expression, batch: Batch) {
        let shift = expression.settings.width_shift;
        expression
            .holes
            .repeat::<{ span::BATCH }, 1, ()>((), |turn, ()| {
                let (row, exists) = (turn.get(0), turn.first >> shift < batch.vectors);
                // SAFETY: the caller vouches for the row, and the last is for values that do not exist.
                unsafe { self.count(if exists { row } else { self.rows }) };
            });
    }

    /// Adds each row to the count of its bin, if that is one. The group's first count is `start`.
    ///
    /// # Safety
    /// A barrier has ended the counting, and the group's counts exist.
    #[inline]
    unsafe fn flush(&self, p: &Histogram, lane: u32, start: u64, bin_of: impl Fn(u32) -> u32) {
        let mut row = lane;
        while row < self.rows {
            let (mut total, mut copy) = (0, 0);
            while copy < p.copies {
                // Neighbours start at different columns, which are in different banks.
                let column = (copy + lane) & (p.copies - 1);
                // SAFETY: the word is in the table, which nothing writes any more.
                total += unsafe { self.first.offset(row * self.pitch + column).read() };
                copy = hint::opaque(copy + 1);
            }
            let bin = bin_of(row);
            if total > 0 && bin < p.search.bins {
                // SAFETY: the caller ensures that the group has a count for each bin.
                unsafe { add_to_count(p, start + u64::from(bin), total) };
            }
            row += p.sharing.lanes.get();
        }
    }
}

/// An entry of the cache: one more than the number of its count, or 0 if it is free, and what it has
/// for that count.
#[inline]
fn cache_entry(entry: u32) -> (SharedPtr<u64>, SharedPtr<u32>) {
    let owners = shared::dynamic::<u64>();
    let amounts = owners.offset(CACHE_ENTRIES).cast();
    (owners.offset(entry), amounts.offset(entry))
}

/// # Safety
/// The count exists, and the block is between clearing the cache and flushing it.
#[inline]
unsafe fn count_through_cache(p: &Histogram, number: u64) {
    // Each block has its own hash, so that two bins that are both common seldom meet.
    let multiplier = 0x9e37_79b1_u32.wrapping_mul(2 * thread::block_idx_x() + 1);
    let hash = (number as u32).wrapping_mul(multiplier);
    let (owner, amount) = cache_entry(hash >> (u32::BITS - CACHE_ENTRIES.ilog2()));
    // SAFETY: the entry is in the cache, which only atomics touch meanwhile. The caller vouches for
    // the count.
    unsafe {
        let owner = Atomic::from_ptr(owner);
        let mut known = owner.load();
        if known == 0 {
            known = (owner.compare_exchange(0, number + 1).err()).unwrap_or(number + 1);
        }
        if known == number + 1 {
            Atomic::from_ptr(amount).fetch_add(1);
        } else {
            add_to_count(p, number, 1);
        }
    }
}

/// # Safety
/// The whole block calls this, after a barrier has ended the counting.
#[inline]
unsafe fn flush_cache(p: &Histogram) {
    let mut entry = thread::thread_idx_x();
    while entry < CACHE_ENTRIES {
        let (owner, amount) = cache_entry(entry);
        // SAFETY: nothing writes the cache any more, and it has only counts that exist.
        unsafe {
            if let Some(number) = owner.read().checked_sub(1) {
                add_to_count(p, number, amount.read());
            }
        }
        entry = hint::opaque(entry + THREADS);
    }
}

/// The number of the first count of this thread's group, if it has one.
#[inline]
fn first_count(p: &Histogram, share: &Share<'_>, expression: &mut Expression) -> Option<u64> {
    // SAFETY: only a live thread asks for its place.
    let place = share.is_live.then(|| unsafe { share.place(expression) });
    place.map(|place| place as u64 * u64::from(p.search.bins))
}

/// Counts values of `T`.
///
/// # Safety
/// The [plan's guarantee](self) holds, with edges of `T`.
#[inline]
unsafe fn count_values<T: Real>(p: &Histogram) {
    // SAFETY: this is the skeleton's first step.
    let mut expression = unsafe { Expression::of_kernel() };
    let (share, bins) = (Share::new(&p.sharing, expression.settings), p.search.bins);
    let (table, is_cached) = (Table::new(p, &share, bins), p.copies == 0);
    let start = first_count(p, &share, &mut expression);
    // SAFETY: a share's batches are within its group, and a search gives only rows of the table.
    // Barriers separate clearing, counting and flushing, and every thread reaches them.
    unsafe {
        let count = |bin: u32| {
            if !is_cached {
                table.count(bin);
            } else if bin < bins {
                count_through_cache(p, start.unwrap_or(0) + u64::from(bin));
            }
        };
        clear(if is_cached {
            CACHE_BYTES / 4
        } else {
            table.words()
        });
        share.for_each_chunk(|chunk| {
            if let Some(batch) = share.batch(chunk) {
                expression.run::<{ hole::READ }>(batch);
                let values: [T; MAX_BATCH] = core::array::from_fn(|i| expression.result(i));
                let mut found = p.search.find(values);
                if is_cached {
                    // Moving the others up keeps this a loop, whose PTX is short.
                    let mut left = batch.vectors << expression.settings.width_shift;
                    while left > 0 {
                        count(found[0]);
                        found = core::array::from_fn(|i| found[(i + 1) % MAX_BATCH]);
                        left = hint::opaque(left - 1);
                    }
                } else {
                    expression.hand(found);
                    table.count_batch(&mut expression, batch);
                }
            }
        });
        share.for_each_loose(|batch| {
            expression.run::<{ hole::READ_ONE }>(batch);
            count(p.search.find([expression.result::<T>(0)])[0]);
        });
        thread::sync_threads();
        if is_cached {
            flush_cache(p);
        } else if let Some(start) = start {
            table.flush(p, share.lane, start, |row| row);
        }
    }
}

/// Counts bytes, in a table.
///
/// # Safety
/// The [plan's guarantee](self) holds, with edges of `f32`.
#[inline]
unsafe fn count_bytes(p: &Histogram) {
    // SAFETY: this is the skeleton's first step.
    let mut expression = unsafe { Expression::of_kernel() };
    let share = Share::new(&p.sharing, expression.settings);
    let table = Table::new(p, &share, BYTE_ROWS);
    // SAFETY: a share's batches are within its group, and the table has a row for each byte.
    // Barriers separate clearing, counting and flushing, and every thread reaches them.
    unsafe {
        clear(table.words());
        share.for_each_chunk(|chunk| {
            if let Some(batch) = share.batch(chunk) {
                expression.run::<{ hole::READ }>(batch);
                table.count_batch(&mut expression, batch);
            }
        });
        share.for_each_loose(|batch| {
            expression.run::<{ hole::READ_ONE }>(batch);
            table.count(expression.result(0));
        });
        thread::sync_threads();
        if let Some(start) = first_count(p, &share, &mut expression) {
            table.flush(p, share.lane, start, |byte| p.search.find([byte as f32])[0]);
        }
    }
}

const BOUNDS: Bounds = Bounds::threads(THREADS).min_blocks(4);

warpkit_std::module! {
    /// The skeletons that count.
    pub static MODULE: "counting", Arch::Sm75;
    COUNT_BYTES: Histogram = count_bytes, BOUNDS;
    COUNT_F32: Histogram = count_values::<f32>, BOUNDS;
    COUNT_F64: Histogram = count_values::<f64>, Bounds::threads(THREADS).min_blocks(3);
}
