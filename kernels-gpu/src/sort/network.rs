//! A bitonic sorting network, for lines that a block holds in registers.
//!
//! A line is read once and written once. It has a power of two of *lanes*, each a thread with
//! [`ITEMS`] entries, so most comparisons are within a thread and most others within a warp. A block
//! owns as many lines as it has lanes for.
//!
//! A network is not stable by itself. Each key therefore has a *tag* that rises along the line and
//! breaks ties. Padding has the last key and a tag beyond the line's, so it comes after all data.

use core::array::from_fn;

use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{SharedPtr, shared, thread};

use super::{Bits, Job, Sorter};
use crate::walk::SmallDivisor;

/// The threads in a block.
pub const THREADS: u32 = 256;
/// The entries of a thread.
pub const ITEMS: usize = 8;
/// The entries of a block, and so the longest line.
pub const CAPACITY: u32 = THREADS * ITEMS as u32;

/// The choice to compare entries with 32-bit keys as `f64`. The integer units bound the network, and
/// that takes some of their work away on a card that is fast in `f64`.
pub const AS_FLOATS: u8 = 1;

/// A key, and the tag that breaks its ties.
#[derive(Clone, Copy)]
pub(super) struct Entry<W> {
    pub key: W,
    pub tag: u32,
}

impl<W: Bits> Entry<W> {
    /// An entry with a 32-bit key, as one number.
    #[inline]
    fn joined(self) -> u64 {
        self.key.to_word() << 32 | u64::from(self.tag)
    }

    #[inline]
    pub fn is_before(self, other: Self) -> bool {
        match W::IS_WIDE {
            true => (self.key < other.key) | (self.key == other.key) & (self.tag < other.tag),
            false => self.joined() < other.joined(),
        }
    }

    /// For a 32-bit key and a 16-bit tag, an entry with the same order and the same tag in its low
    /// half, whose bits are those of a positive, finite `f64`.
    #[inline]
    fn as_float(self) -> Self {
        Self {
            key: self.key >> 2,
            tag: (self.key.to_word() as u32) << 30 | self.tag,
        }
    }

    #[inline]
    fn choose(condition: bool, yes: Self, no: Self) -> Self {
        Self {
            key: core::hint::select_unpredictable(condition, yes.key, no.key),
            tag: core::hint::select_unpredictable(condition, yes.tag, no.tag),
        }
    }
}

pub(super) type Entries<W> = [Entry<W>; ITEMS];

/// The shortest network that sorts eight entries.
#[rustfmt::skip]
const SORT: [[usize; 2]; 19] = [
    [0, 2], [1, 3], [4, 6], [5, 7], [0, 4], [1, 5], [2, 6], [3, 7], [0, 1], [2, 3], [4, 5], [6, 7],
    [2, 4], [3, 5], [1, 4], [3, 6], [1, 2], [3, 4], [5, 6],
];
/// The network that sorts eight entries that are bitonic: they rise and then fall, or a rotation.
#[rustfmt::skip]
const MERGE: [[usize; 2]; 12] = [
    [0, 4], [1, 5], [2, 6], [3, 7], [0, 2], [1, 3], [4, 6], [5, 7], [0, 1], [2, 3], [4, 5], [6, 7],
];

#[inline]
fn compare_pairs<W: Bits, const N: usize>(
    entries: &mut Entries<W>,
    pairs: [[usize; 2]; N],
    is_before: impl Fn(Entry<W>, Entry<W>) -> bool,
) {
    for pair in 0..N {
        let [low, high] = pairs[pair];
        let (first, second) = (entries[low], entries[high]);
        let swaps = is_before(second, first);
        entries[low] = Entry::choose(swaps, second, first);
        entries[high] = Entry::choose(swaps, first, second);
    }
}

/// Sorts the entries of each `lanes` neighbouring threads, so that the first thread has the first
/// ones. `exchange` gives those of the thread whose number differs from this one's by a mask.
#[inline]
pub(super) fn sort<W: Bits>(
    entries: &mut Entries<W>,
    lanes: u32,
    is_before: impl Fn(Entry<W>, Entry<W>) -> bool + Copy,
    exchange: impl Fn(&Entries<W>, u32) -> Entries<W>,
) {
    let keep_half = |entries: &mut Entries<W>, others: Entries<W>, bit: u32| {
        let is_low = thread::thread_idx_x() & bit == 0;
        for i in 0..ITEMS {
            let takes_other = is_before(others[i], entries[i]) == is_low;
            entries[i] = Entry::choose(takes_other, others[i], entries[i]);
        }
    };
    compare_pairs(entries, SORT, is_before);
    let mut sorted_lanes = 1;
    while sorted_lanes < lanes {
        // Comparing one sorted run with the next one's mirror image leaves two bitonic halves.
        let mirrored = exchange(entries, 2 * sorted_lanes - 1);
        keep_half(entries, from_fn(|i| mirrored[ITEMS - 1 - i]), sorted_lanes);
        let mut distance = sorted_lanes / 2;
        while distance > 0 {
            keep_half(entries, exchange(entries, distance), distance);
            distance /= 2;
        }
        compare_pairs(entries, MERGE, is_before);
        sorted_lanes *= 2;
    }
}

/// The exchange for [`sort`] within a warp.
#[inline]
pub(super) fn shuffled<W: Bits>(entries: &Entries<W>, mask: u32) -> Entries<W> {
    from_fn(|i| Entry {
        key: warp::warp_shuffle_xor(entries[i].key, mask),
        tag: warp::warp_shuffle_xor(entries[i].tag, mask),
    })
}

/// Entries in shared memory. Keys and tags lie apart, so that neither needs padding.
#[derive(Clone, Copy)]
pub(super) struct Slots<W> {
    keys: SharedPtr<W>,
    tags: SharedPtr<u32>,
}

impl<W: Bits> Slots<W> {
    /// The bytes in one.
    pub const BYTES: u32 = size_of::<W>() as u32 + 4;

    /// The `count` slots that start at `first`.
    #[inline]
    pub fn new(first: SharedPtr<u8>, count: u32) -> Self {
        let keys = first.cast::<W>();
        let tags = keys.offset(count).cast();
        Self { keys, tags }
    }

    /// # Safety
    /// The slot exists and was written, with a barrier since if another thread did.
    #[inline]
    pub unsafe fn read(self, slot: u32) -> Entry<W> {
        // SAFETY: the caller ensures that the slot exists and that its write has ended.
        let (key, tag) = unsafe { (self.keys.offset(slot).read(), self.tags.offset(slot).read()) };
        Entry { key, tag }
    }

    /// # Safety
    /// The slot exists, and no other thread uses it between the barriers around this.
    #[inline]
    pub unsafe fn write(self, slot: u32, entry: Entry<W>) {
        // SAFETY: the caller ensures that the slot exists and is this thread's own.
        unsafe {
            self.keys.offset(slot).write(entry.key);
            self.tags.offset(slot).write(entry.tag);
        }
    }
}

/// The parameters of the network's skeleton.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Network {
    /// The lines.
    pub job: Job,
    /// The job's `kept`.
    pub kept: SmallDivisor,
    /// A line has 2 to this power lanes, which hold all of it.
    pub lanes_shift: u32,
}

/// The shared memory of a block: a word and a sorted tag for each entry, and if a line has several
/// warps, a slot.
pub const fn shared_bytes(word_bytes: u32, lanes: u32) -> u32 {
    let slot = if lanes > WARP_SIZE { word_bytes + 4 } else { 0 };
    CAPACITY * (word_bytes + 2 + slot)
}

/// # Safety
/// The [plan's guarantee](super) holds, with a batch of [`ITEMS`], blocks for all the lines, and
/// [`shared_bytes`] for each.
#[inline]
pub(super) unsafe fn network<W: Bits>(p: &Network) {
    // SAFETY: this is the skeleton's first step.
    let mut sorter = unsafe { Sorter::<W>::of_kernel(&p.job) };
    let (id, shift) = (thread::thread_idx_x(), p.lanes_shift);
    let (lanes, lane) = (1 << shift, id & ((1 << shift) - 1));
    let first_line = u64::from(thread::block_idx_x()) * u64::from(THREADS >> shift);
    let own_lines = (p.job.lines - first_line).min((THREADS >> shift).into()) as u32;

    // A tag is also where its word waits in shared memory.
    let tag = |i: usize, thread: u32| i as u32 * THREADS + thread;
    let stash = shared::dynamic::<W>();
    let sorted_tags = stash.offset(CAPACITY).cast::<u16>();
    let slots = Slots::<W>::new(sorted_tags.offset(CAPACITY).cast(), CAPACITY);

    // Threads beyond the last line repeat it, since all must come to the shuffles and barriers.
    let line = first_line + u64::from((id >> shift).min(own_lines - 1));
    let count = (p.job.length as u32 + lanes - 1 - lane) >> shift;
    // SAFETY: the line exists, and `count` of its positions are `lane` modulo `lanes`.
    let words: [W; ITEMS] = unsafe { sorter.read([line, lane.into()], lanes, count) };
    let as_floats = !W::IS_WIDE && sorter.choice == AS_FLOATS;
    let mut entries: Entries<W> = from_fn(|i| {
        // SAFETY: no other entry of the block has this tag.
        unsafe { stash.offset(tag(i, id)).write(words[i]) };
        let key = sorter.key(words[i]);
        let entry = Entry {
            key: if (i as u32) < count { key } else { W::LAST },
            tag: tag(i, id),
        };
        if as_floats { entry.as_float() } else { entry }
    });

    let is_before = |first: Entry<W>, second: Entry<W>| {
        let by_floats = f64::from_bits(first.joined()) < f64::from_bits(second.joined());
        (as_floats & by_floats) | (!as_floats & first.is_before(second))
    };
    sort(&mut entries, lanes, is_before, |entries, mask| {
        if mask < WARP_SIZE {
            return shuffled(entries, mask);
        }
        for i in 0..ITEMS {
            // SAFETY: the slot is this entry's own, and the last reads ended at a barrier.
            unsafe { slots.write(tag(i, id), entries[i]) };
        }
        thread::sync_threads();
        // SAFETY: the mask is below the lanes, and that thread's writes ended at the barrier.
        let others = from_fn(|i| unsafe { slots.read(tag(i, id ^ mask)) });
        thread::sync_threads();
        others
    });

    let tags: [u16; ITEMS] = from_fn(|i| entries[i].tag as u16);
    // SAFETY: each thread has its own aligned vector.
    unsafe { sorted_tags.offset(id * ITEMS as u32).write_array(tags) };
    thread::sync_threads();

    // The block's results are one stretch, so neighbouring threads write neighbours.
    let mut result = id;
    while result < own_lines * p.kept.get() {
        let (member, rank) = p.kept.div_rem(result);
        // SAFETY: the writes ended at the barrier. The rank is within its line, so its tag is not
        // that of padding, and each thread has other results.
        unsafe {
            let first_tag = (member << shift) * ITEMS as u32;
            let tag = u32::from(sorted_tags.offset(first_tag + rank).read());
            let position = (tag / THREADS) << shift | tag & (lanes - 1);
            let element = [first_line + u64::from(member), position.into()];
            let at = first_line * p.job.kept + u64::from(result);
            sorter.write(at, stash.offset(tag).read(), element);
        }
        result += THREADS;
    }
}
