//! The first few elements of a long line, from one read of it.
//!
//! A warp owns one *part* of a line. It keeps a limit that a key must not exceed to be among the
//! first, so most elements cost one comparison. The others are candidates, and go to shared memory.
//! When those fill a warp's [`network`], it sorts them, keeps the first, and lowers the limit.
//!
//! A line of several parts leaves the first elements of each, which the host selects from again.

use core::array::from_fn;

use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{Bounds, hint, shared, thread};

use super::network::{self, Entries, Entry, ITEMS, Slots};
use super::{Bits, Job, Sorter, own_warp};
use crate::walk::Divisor;

/// The warps in a block.
pub const WARPS: u32 = 4;
/// The elements that a warp reads at once, and the most candidates that it sorts.
pub const ROUND: u32 = WARP_SIZE * ITEMS as u32;
/// The most elements to keep. A sort then drops at least half of its candidates.
pub const MAX_KEPT: u32 = ROUND / 2;
/// The candidates that a warp has room for: as many as can wait for a sort, and one round more.
const ROOM: u32 = 2 * ROUND;

pub(super) const fn bounds<W: Bits>() -> Bounds {
    Bounds::threads(WARPS * WARP_SIZE)
        .min_blocks(if W::IS_WIDE { 5 } else { 8 })
        .shared_bytes(WARPS * ROOM * Slots::<W>::BYTES)
}

/// The parameters of the skeleton.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Top {
    /// The lines. The results are `kept` for each part of each, which is at most [`MAX_KEPT`].
    pub job: Job,
    /// The parts of a line.
    pub parts: Divisor,
    /// The elements in each part but the last, which has the rest. All have from `kept` to 2^31.
    pub part_length: u32,
}

/// The `rank`th lowest of the lanes' keys, counted from 1.
#[inline]
fn lowest_of_lanes<W: Bits>(mut key: W, rank: u32) -> W {
    // A bitonic network with one key a lane, in the form of `network::sort`.
    let mut keep_half = |mask: u32, bit: u32| {
        let other = warp::warp_shuffle_xor(key, mask);
        let takes_other = (other < key) == (warp::lane_id() & bit == 0);
        key = if takes_other { other } else { key };
    };
    for level in 0..WARP_SIZE.ilog2() {
        keep_half((2 << level) - 1, 1 << level);
        for step in 1..WARP_SIZE.ilog2() {
            if step <= level {
                keep_half(1 << (level - step), 1 << (level - step));
            }
        }
    }
    warp::warp_shuffle_idx(key, rank - 1)
}

/// A warp's candidates. Each one's tag is its position in the part.
struct Candidates<W> {
    slots: Slots<W>,
    count: u32,
    /// No later element with a higher key is among the first.
    limit: W,
}

impl<W: Bits> Candidates<W> {
    /// Adds each lane's `entry` if it is within the limit.
    ///
    /// # Safety
    /// The whole warp calls this, and there is room for one from each lane.
    #[inline]
    unsafe fn offer(&mut self, entry: Entry<W>) {
        let is_within = entry.key <= self.limit;
        let lanes = warp::warp_vote_ballot(is_within);
        if lanes != 0 {
            let earlier = (lanes & ((1 << warp::lane_id()) - 1)).count_ones();
            if is_within {
                // SAFETY: the caller ensures room, and each of these lanes has another number.
                unsafe { self.slots.write(self.count + earlier, entry) };
            }
            self.count += lanes.count_ones();
        }
    }

    /// Sorts the last candidates, as many as fit the network, and drops all but `kept` of those.
    ///
    /// # Safety
    /// The whole warp calls this, with at least `kept` candidates.
    #[inline]
    unsafe fn thin(&mut self, kept: u32) {
        let (first, lane) = (self.count.saturating_sub(ROUND), warp::lane_id());
        let padding = Entry {
            key: W::LAST,
            tag: u32::MAX,
        };
        warp::sync_warp();
        let mut entries: Entries<W> = from_fn(|i| match first + i as u32 * WARP_SIZE + lane {
            // SAFETY: the slots below the count were written before the barrier.
            slot if slot < self.count => unsafe { self.slots.read(slot) },
            _ => padding,
        });
        // Unrolled, the network would be three times the code.
        network::sort(
            &mut entries,
            hint::opaque(WARP_SIZE),
            Entry::is_before,
            network::shuffled,
        );
        warp::sync_warp();
        let first_rank = lane * ITEMS as u32;
        if first_rank < kept {
            for i in 0..ITEMS {
                // SAFETY: each lane has other slots of the round, whose reads ended at the barrier.
                unsafe { self.slots.write(first + first_rank + i as u32, entries[i]) };
            }
        }
        warp::sync_warp();
        self.count = first + kept;
        // SAFETY: this slot was written before the barrier.
        let last = unsafe { self.slots.read(self.count - 1) }.key.to_word();
        // A later element that ties with the last one comes after it.
        self.limit = self.limit.min(W::from_word(last.saturating_sub(1)));
    }
}

/// # Safety
/// The [plan's guarantee](super) holds, with a batch of [`ITEMS`] and a warp for each part.
#[inline]
pub(super) unsafe fn top<W: Bits>(p: &Top) {
    // SAFETY: this is the skeleton's first step.
    let mut sorter = unsafe { Sorter::<W>::of_kernel(&p.job) };
    let (own_warp, lane) = (own_warp(), warp::lane_id());
    let number = u64::from(thread::block_idx_x()) * u64::from(WARPS) + u64::from(own_warp);
    let (line, part) = p.parts.div_rem(number);
    let start = part * u64::from(p.part_length);
    if line >= p.job.lines {
        return;
    }
    let length = match part + 1 == p.parts.get() {
        true => (p.job.length - start) as u32,
        false => p.part_length,
    };
    let read = |sorter: &mut Sorter<'_, W>, done: u32| -> [W; ITEMS] {
        let left = length.saturating_sub(done + lane).min(ROUND);
        let first = [line, start + u64::from(done + lane)];
        // SAFETY: the line exists, and the count is of elements within the part.
        unsafe { sorter.read(first, WARP_SIZE, left.div_ceil(WARP_SIZE)) }
    };

    let room = shared::dynamic().offset(own_warp * ROOM * Slots::<W>::BYTES);
    let mut candidates = Candidates {
        slots: Slots::new(room, ROOM),
        count: 0,
        limit: W::LAST,
    };
    let (kept, mut lowest) = (p.job.kept as u32, W::LAST);
    let (mut words, mut done) = (read(&mut sorter, 0), 0);
    while done < length {
        let tag = move |i: usize| done + lane + i as u32 * WARP_SIZE;
        let mut keys: [W; ITEMS] = from_fn(|i| sorter.key(words[i]));
        done += ROUND;
        words = read(&mut sorter, done);
        if done > length {
            // Padding comes after all data, by its key and its tag.
            keys = from_fn(|i| if tag(i) < length { keys[i] } else { W::LAST });
        }
        for i in 0..ITEMS {
            lowest = lowest.min(keys[i]);
        }
        // The lanes' lowest keys give a limit far more cheaply than a sort does. Renewed whenever
        // the elements have doubled, it leaves most parts only their final sort.
        if kept <= WARP_SIZE && done.is_power_of_two() {
            candidates.limit = candidates.limit.min(lowest_of_lanes(lowest, kept));
        }
        for i in 0..ITEMS {
            let (key, tag) = (keys[i], tag(i));
            // SAFETY: the warp shares the loop's bounds, and a round starts with room for itself.
            unsafe { candidates.offer(Entry { key, tag }) };
        }
        // The part ends with a sort of all that is left.
        let mut is_sorted = false;
        while candidates.count > ROUND || (done >= length && !is_sorted) {
            is_sorted = candidates.count <= ROUND;
            // SAFETY: the warp shares the count. No limit excludes one of the first `kept`.
            unsafe { candidates.thin(kept) };
        }
    }

    let mut rank = lane;
    while rank < kept {
        // SAFETY: the last sort left the first `kept` in order. The part has that many elements, so
        // none is padding, and each lane has other results.
        unsafe {
            let element = [line, start + u64::from(candidates.slots.read(rank).tag)];
            let [word] = sorter.read(element, WARP_SIZE, 1);
            let at = number * p.job.kept + u64::from(rank);
            sorter.write(at, word, element);
        }
        rank += WARP_SIZE;
    }
}
