//! The second kernel of a product whose K is cut into [splits](super::Splits), which adds them up.
//!
//! It adds a tile's partials in a fixed order, where atomics would give different bits on every run,
//! and then runs the epilogue. No block waits for another, and the whole card shares the adding. A
//! group of 1 to 32 neighbouring lanes owns a vector of neighbours in each of a few rows.
//!
//! The plan also guarantees a group for each vector of each cut tile, that a group's rows are a power
//! of two that divides a tile's unless that is all of C, and that the partials are
//! written wherever their tile lies within C.

use warpkit_std::tensor::dependent_launch;
use warpkit_std::{GlobalPtr, thread, warp};

use super::Problem;
use super::problem::WorkItem;
use super::store::Direction;
use crate::number::{Float, Real};
use crate::vector::read_elements;
use crate::walk::SmallDivisor;

/// The elements in a vector. A partial tile that is at least this wide has whole vectors in a row.
pub const WIDTH: usize = 4;
/// The vectors that a lane loads before it adds any.
pub const BATCH: usize = 4;

/// The parameters of the kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AddSplits {
    /// The whole problem, with its real C.
    pub problem: Problem,
    /// The partial tiles, in the accumulators' type.
    pub partials: GlobalPtr<()>,
    /// The elements between their rows.
    pub pitch: u32,
    /// The vectors in one of their rows.
    pub row_vectors: SmallDivisor,
    /// The rows that a group owns.
    pub group_rows: u32,
    /// The groups down a partial tile.
    pub groups_down: SmallDivisor,
    /// The base-2 logarithm of the lanes that share a vector, at most 5.
    pub lanes_log2: u32,
    /// In an emulated product, whether these are the splits of the marked tiles, or of the others.
    pub of_marked: bool,
}

/// # Safety
/// The plan's guarantees hold: see [`matmul`](super) and this module's header.
#[inline]
pub(super) unsafe fn add_splits<T: Float>(params: &AddSplits) {
    dependent_launch::launch_dependents_if_able();
    let (p, lanes_log2) = (&params.problem, params.lanes_log2);
    let (tiles, lanes) = (p.splits.tiles.get(), 1 << lanes_log2);
    let lane = warp::lane_id() & (lanes - 1);
    let (down, vector) = params
        .row_vectors
        .div_rem((thread::index_1d() >> lanes_log2) as u32);
    let (cut, down) = params.groups_down.div_rem(down);
    let (top, column) = (down * params.group_rows, vector * WIDTH as u32);
    let [height, width] = p.order.size.map(SmallDivisor::get);
    let tile = p.whole_tile(p.splits.first + cut.min(tiles - 1), height, width);
    let mut item = WorkItem {
        row: tile.row + u64::from(top),
        column: tile.column + u64::from(column),
        ..tile
    };
    let exists = cut < tiles && item.row < p.m.get() && item.column < p.n.get();
    // SAFETY: the marks are read only if there are any, and for an element of C. A group's rows lie in
    // one band.
    let is_own = exists
        && (!p.fallback.is_planned() || unsafe { p.fallback.takes(&item) } == params.of_marked);
    let length = p.n.get().saturating_sub(item.column).min(WIDTH as u64) as usize;
    let step = i64::from(tiles) * i64::from(p.splits.partial_length);
    let partial = params
        .partials
        .cast::<T::Wide>()
        .offset(i64::from(cut) * i64::from(p.splits.partial_length));

    for row in 0..params.group_rows {
        let is_own = is_own && item.row < p.m.get();
        let first = partial.offset(((top + row) * params.pitch + column).into());
        let mut sums = [T::Wide::ZERO; WIDTH];
        let mut next = if is_own { lane } else { p.splits.count };
        while next < p.splits.count {
            let split = |i: usize| next + ((i as u32) << lanes_log2);
            let place = |i: usize| first.offset(i64::from(split(i)) * step);
            let mut terms = [[T::Wide::ZERO; WIDTH]; BATCH];
            // SAFETY: only partials that exist are read, and `length` keeps to their elements within C.
            // A whole vector is aligned, since the pitch is then a multiple of it.
            unsafe {
                if length == WIDTH {
                    for i in 0..BATCH {
                        if split(i) < p.splits.count {
                            terms[i] = place(i).read_array();
                        }
                    }
                } else {
                    let length = |i: usize| if split(i) < p.splits.count { length } else { 0 };
                    terms = core::array::from_fn(|i| read_elements(place(i), 1, length(i)));
                }
            }
            sums = core::array::from_fn(|j| (0..BATCH).fold(sums[j], |sum, i| sum + terms[i][j]));
            next = split(BATCH);
        }
        for level in 0..lanes_log2 {
            sums = sums.map(|sum| sum + warp::warp_shuffle_xor(sum, 1 << level));
        }
        if is_own && lane == 0 {
            // SAFETY: `length` elements of C start at `item`, and only its group's first lane gets here.
            unsafe { p.store_run::<T, WIDTH>(&item, Direction::Across, length, sums) }
        }
        item.row += 1;
    }
}
