//! Reductions of columns that read each entry once, with no atomics and no transposing.
//!
//! A block owns a *band* of columns, whose states fit its shared memory, in a *split* of the
//! stretches. The entries of one row have different columns, so its threads can add them all at
//! once. That is a *step*, and a barrier follows each, which fixes the order of every sum.
//!
//! The block takes as many rows at a time as it has threads. Each thread finds the band's part of
//! one row and lists its steps, so that empty parts take none, and loads can run several steps
//! ahead. `settle` then merges the states of the splits.
//!
//! The plan guarantees a block for each band and split, [`shared_bytes`], and at most
//! [`MAX_COLUMNS`] columns.

use core::num::NonZeroU32;

use bytemuck::{Pod, Zeroable};
use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{GlobalPtr, SharedPtr, block, shared, thread};

use super::parts::merge_states;
use super::{Csr, Partial};

/// The most threads in a block.
pub const MAX_THREADS: u32 = 512;
/// With no more columns, the entries that a block takes at a time are counted in 32 bits.
pub const MAX_COLUMNS: u32 = 1 << 22;
/// The steps that are listed at a time, for each thread.
const STEPS_PER_THREAD: u32 = 2;
/// The empty steps that follow them, for the loads that run ahead.
const EMPTY_STEPS: u32 = WARP_SIZE;

/// The dynamic shared memory of a block: its list of steps, and then its states.
pub const fn shared_bytes(threads: u32, states_bytes: u32) -> u32 {
    (threads * STEPS_PER_THREAD + EMPTY_STEPS) * size_of::<Step>() as u32 + states_bytes
}

/// The parameters of `tally`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Columns {
    /// The matrix.
    pub csr: Csr,
    /// For sums, a factor for each row, or null.
    pub weights: GlobalPtr<()>,
    /// For a second pass, whether each column is wanted.
    pub doubts: GlobalPtr<u8>,
    /// Where the states go: those of each column in turn, one for each split.
    pub states: GlobalPtr<()>,
    /// The stretches of a split, of which the last has at least one.
    pub split_stretches: u64,
    /// The number of splits.
    pub splits: u32,
    /// The number of bands.
    pub bands: NonZeroU32,
    /// The columns of a band, of which the last has at least one.
    pub band_columns: u32,
    /// Whether NaNs are left out of moments.
    pub omit_nan: bool,
}

/// What is added up for each column.
pub trait Tally {
    /// What a column has. Its size is a multiple of 16 bytes.
    type State: Partial;
    /// What is loaded for an entry.
    type Term: Pod;
    /// Whether bands with no doubtful column are skipped.
    const IS_SECOND_PASS: bool = false;

    /// # Safety
    /// The matrix has this entry, in this row.
    unsafe fn load(p: &Columns, entry: u64, row: u64) -> Self::Term;
    /// Takes in an entry.
    fn add(state: &mut Self::State, term: Self::Term, p: &Columns);
}

/// Consecutive entries of one row, at most one for each thread. The entry and the row count from the
/// first of those that the block has taken.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Step {
    entry: u32,
    /// The row in the upper half, and the length in the lower.
    row_and_length: u32,
}

/// How many of `length` ascending `indices` are below `bound`. The search starts where that would be
/// if they were evenly spread, and gallops from there, so it touches few cache lines.
///
/// # Safety
/// Those indices exist, and are below `columns`.
#[inline]
unsafe fn count_below(indices: GlobalPtr<u32>, length: u32, bound: u32, columns: u32) -> u32 {
    let mut low = if bound >= columns { length } else { 0 };
    let mut high = if bound == 0 { 0 } else { length };
    let mut probe = (length as f32 * (bound as f32 / columns as f32)) as u32;
    let mut reach = 16;
    while low < high {
        probe = probe.max(low).min(high - 1);
        // SAFETY: the probe is below `high`, which is at most the length.
        if unsafe { indices.offset(probe.into()).read() } < bound {
            low = probe + 1;
            probe = ((low + high) / 2).min(probe + reach);
        } else {
            high = probe;
            probe = ((low + high) / 2).max(probe.saturating_sub(reach));
        }
        reach = (2 * reach).min(MAX_COLUMNS);
    }
    low
}

/// Adds the entries of `count` listed steps, loading `N` steps ahead.
///
/// # Safety
/// The whole block calls this, after a barrier. Empty steps follow those, and `states` has one for
/// the column of each of their entries.
#[inline]
unsafe fn take_steps<T: Tally, const N: usize>(
    p: &Columns,
    (list, count): (SharedPtr<Step>, u32),
    [first_entry, first_row]: [u64; 2],
    states: SharedPtr<T::State>,
) {
    const ABSENT: u32 = u32::MAX;
    const { assert!(2 * N as u32 <= EMPTY_STEPS) };
    let (id, absent) = (thread::thread_idx_x(), (ABSENT, T::Term::zeroed()));
    let own = Columns {
        csr: p.csr.starting_at(first_entry + u64::from(id)),
        ..*p
    };
    let (mut loaded, mut next) = ([absent; N], 0);
    while next < count + N as u32 {
        // SAFETY: these are listed steps or empty ones, which were written before the barrier.
        let (steps, ready) = (unsafe { list.offset(next).read_array::<N>() }, loaded);
        loaded = steps.map(|step| {
            let (row, length) = (step.row_and_length >> 16, step.row_and_length & 0xffff);
            match id < length {
                // SAFETY: this thread's entry is one of the step's.
                true => unsafe {
                    let column = own.csr.indices.offset(step.entry.into()).read();
                    (
                        column,
                        T::load(&own, step.entry.into(), first_row + u64::from(row)),
                    )
                },
                false => absent,
            }
        });
        for i in 0..N {
            let (column, term) = ready[i];
            if column != ABSENT {
                let slot = states.offset(column);
                // SAFETY: the columns of a step differ, and a barrier lies between two steps.
                unsafe {
                    let [mut state] = slot.read_array();
                    T::add(&mut state, term, p);
                    slot.write_array([state]);
                }
            }
            thread::sync_threads();
        }
        next += N as u32;
    }
}

/// Calls `visit` for this thread's share of `0..count`.
#[inline]
fn for_own(count: u32, mut visit: impl FnMut(u32)) {
    let mut own = thread::thread_idx_x();
    while own < count {
        visit(own);
        own += thread::block_dim_x();
    }
}

/// # Safety
/// The [plan's guarantee](self) holds, and the matrix and the weights have the type that `T` loads.
#[inline]
pub(super) unsafe fn tally<T: Tally, const N: usize>(p: &Columns) {
    let (csr, threads) = (&p.csr, thread::block_dim_x());
    let (split, band) = (
        thread::block_idx_x() / p.bands,
        thread::block_idx_x() % p.bands,
    );
    let first_column = band * p.band_columns;
    let width = p.band_columns.min(csr.columns - first_column);
    if T::IS_SECOND_PASS {
        let (doubts, mut is_wanted) = (p.doubts.offset(first_column.into()), 0);
        for_own(width, |own| {
            // SAFETY: the band's columns exist.
            is_wanted |= u32::from(unsafe { doubts.offset(own.into()).read() });
        });
        if block::block_reduce(is_wanted, |a, b| a | b) == 0 {
            return;
        }
    }
    let (list, capacity) = (shared::dynamic::<Step>(), threads * STEPS_PER_THREAD);
    let states = list.offset(capacity + EMPTY_STEPS).cast::<T::State>();
    // SAFETY: each of the band's states is this thread's until the next barrier.
    for_own(width, |own| unsafe {
        states.offset(own).write_array([T::State::zeroed()])
    });

    let first_stretch = u64::from(split) * p.split_stretches;
    let end_stretch = csr.stretches.min(first_stretch + p.split_stretches);
    // SAFETY: the plan ensures that the split has these stretches.
    let span = unsafe { csr.span(first_stretch, end_stretch) };
    let mut first_row = span.first_row;
    while first_row <= span.open_row {
        // SAFETY: the rows are not before the span, and a part's entries exist.
        let (first_entry, start, length) = unsafe {
            let part = csr.part(&span, first_row + u64::from(thread::thread_idx_x()));
            let first_entry = csr.part(&span, first_row).first;
            let indices = csr.indices.offset(part.first as i64);
            let [low, high] = [first_column, first_column + width]
                .map(|bound| count_below(indices, part.length, bound, csr.columns));
            (
                first_entry,
                part.first.wrapping_sub(first_entry) as u32 + low,
                high - low,
            )
        };
        let own_steps = (length + threads - 1) / threads.max(1);
        let scan = block::block_scan(own_steps, 0, |a, b| a + b);
        let mut listed = 0;
        while listed < scan.total {
            let count = capacity.min(scan.total - listed);
            let mut step = scan.exclusive.max(listed);
            while step < scan.inclusive.min(listed + count) {
                let skipped = (step - scan.exclusive) * threads;
                let own = Step {
                    entry: start + skipped,
                    row_and_length: (thread::thread_idx_x() << 16) | threads.min(length - skipped),
                };
                // SAFETY: the scan gave this thread the step, and a barrier ended the last list.
                unsafe { list.offset(step - listed).write_array([own]) };
                step += 1;
            }
            // SAFETY: the list has room for these after any count, and each has one thread.
            for_own(EMPTY_STEPS, |own| unsafe {
                list.offset(count + own).write_array([Step::zeroed()])
            });
            thread::sync_threads();
            let by_column = states.offset(first_column.wrapping_neg());
            // SAFETY: the steps are the band's, and the whole block has the same count.
            unsafe { take_steps::<T, N>(p, (list, count), [first_entry, first_row], by_column) };
            listed += count;
        }
        first_row += u64::from(threads);
    }
    for_own(width, |own| {
        let place = u64::from(first_column + own) * u64::from(p.splits) + u64::from(split);
        // SAFETY: a barrier ended the last step, and one block has this column and split.
        unsafe {
            let state = states.offset(own).read_array::<1>();
            p.states.cast().offset(place as i64).write_array(state);
        }
    });
}

/// The parameters of `settle`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Settle<Sink> {
    /// What `tally` wrote.
    pub states: GlobalPtr<()>,
    /// Whether each column is wanted, or null if all are.
    pub doubts: GlobalPtr<u8>,
    /// Where the results go.
    pub sink: Sink,
    /// The number of columns.
    pub columns: u32,
    /// The states of each.
    pub splits: u32,
}

/// Merges each column's states and writes its result. A warp owns a column.
///
/// # Safety
/// The wanted columns' states are written, and the sink has room for each column.
#[inline]
pub(super) unsafe fn settle<P: Partial>(p: &Settle<P::Sink>) {
    let column = thread::index_1d() / u64::from(WARP_SIZE);
    // SAFETY: the column exists and is wanted, and this is its only owner.
    unsafe {
        let is_owner = warp::lane_id() == 0
            && column < p.columns.into()
            && (p.doubts.is_null() || p.doubts.offset(column as i64).read() != 0);
        let (first, count) = (
            column * u64::from(p.splits),
            if is_owner { p.splits } else { 0 },
        );
        let whole: P = merge_states(p.states.cast(), first, count);
        if is_owner {
            whole.finish(&p.sink, column);
        }
    }
}
