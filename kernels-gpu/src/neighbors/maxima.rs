//! Each query's highest score in each group: a product that never stores its results.
//!
//! A warp keeps 64 queries in registers. The block's points pass by through shared memory, a unit at
//! a time, and the four lanes of a row each see another group. No branch depends on a score.
//!
//! A block owns [`BLOCK_QUERIES`] queries and a stretch of units. The plan guarantees that the rounded
//! queries fill the blocks, and that each stretch is whole groups and starts within the points.

use core::array::from_fn;

use warpkit_std::tensor::mma;
use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{Bounds, GlobalPtr, SharedPtr, hint, shared, thread};

use super::{OCTET, Rounded, SLICE_BYTES, UNIT, own_warp};

const THREADS: u32 = SLICE_BYTES / 16;
const WARP_UNITS: u32 = 2;
/// The queries of a block.
pub const BLOCK_QUERIES: u32 = THREADS / WARP_SIZE * WARP_UNITS * UNIT;

/// The tiles of eight points in a unit, and of eight queries in a warp.
const TILES: usize = 4;
const QUERY_TILES: usize = WARP_UNITS as usize * TILES;
const TILE_BYTES: u32 = SLICE_BYTES / TILES as u32;
/// The slices in a stage. Queries with more than these are read again for each unit.
const SLICES: usize = 2;
const BIASES_START: u32 = SLICES as u32 * SLICE_BYTES;
const STAGE_BYTES: u32 = BIASES_START + 4 * UNIT;

pub(super) const fn bounds(blocks: u32) -> Bounds {
    Bounds::threads(THREADS)
        .min_blocks(blocks)
        .shared_bytes(2 * STAGE_BYTES)
}

/// The parameters of the kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Maxima {
    /// The values of the queries, in groups of one octet.
    pub queries: GlobalPtr<u8>,
    /// The points.
    pub points: Rounded,
    /// A row of `groups` for each of `query_count` queries.
    pub maxima: GlobalPtr<f32>,
    /// The queries that are not padding.
    pub query_count: u32,
    /// The slices of a point.
    pub slices: u32,
    /// The groups.
    pub groups: u32,
    /// The octets in a group, which is a power of two.
    pub group_octets: u32,
    /// The units of the points.
    pub units: u32,
    /// The units of each block along y.
    pub stretch: u32,
}

/// One lane's part of a tile in one slice.
type Fragment = [u32; 4];
/// A lane's accumulators, by tile of the points and pair of the queries' tiles.
type Accumulators = [[[f32; 4]; QUERY_TILES / 2]; TILES];

/// A thread's share of a stage, on its way from global to shared memory.
struct Fetched {
    values: [Fragment; SLICES],
    bias: f32,
}

impl Fetched {
    /// # Safety
    /// The points have this `unit` and `slice`.
    #[inline]
    unsafe fn read(&mut self, p: &Maxima, unit: u32, slice: u32) {
        let thread = thread::thread_idx_x();
        let number = u64::from(unit) * u64::from(p.slices) + u64::from(slice);
        let first = p
            .points
            .values
            .offset((number * u64::from(SLICE_BYTES)) as i64 + i64::from(16 * thread));
        // SAFETY: the caller ensures the unit and its first slice, and the next is checked.
        unsafe {
            for i in 0..SLICES {
                if i == 0 || slice + (i as u32) < p.slices {
                    self.values[i] = first
                        .offset(i as i64 * i64::from(SLICE_BYTES))
                        .cast()
                        .read_array();
                }
            }
            if thread < UNIT {
                self.bias = p.points.biases.offset((unit * UNIT + thread).into()).read();
            }
        }
    }

    /// # Safety
    /// `stage` is a stage that no thread reads.
    #[inline]
    unsafe fn write(&self, stage: SharedPtr<u8>) {
        let thread = thread::thread_idx_x();
        // SAFETY: the caller ensures the stage, and each thread has other bytes of it.
        unsafe {
            for i in 0..SLICES {
                stage
                    .offset(i as u32 * SLICE_BYTES + 16 * thread)
                    .cast()
                    .write_array(self.values[i]);
            }
            if thread < UNIT {
                stage
                    .offset(BIASES_START + 4 * thread)
                    .cast()
                    .write(self.bias);
            }
        }
    }
}

/// Adds the products of one slice, by instructions of this `DEPTH`.
///
/// # Safety
/// The whole warp calls this, and a barrier has followed the writing of `slice`.
#[inline]
unsafe fn multiply<const DEPTH: u32>(
    acc: &mut Accumulators,
    queries: &[Fragment; QUERY_TILES],
    slice: SharedPtr<u8>,
) {
    for tile in 0..TILES {
        let own = slice.offset(tile as u32 * TILE_BYTES + 16 * warp::lane_id());
        // SAFETY: the caller ensures that the slice is written.
        let points: Fragment = unsafe { own.cast().read_array() };
        for half in 0..2 {
            for pair in 0..QUERY_TILES / 2 {
                let (sum, a) = (&mut acc[tile][pair], queries[2 * pair + half]);
                let b = [points[2 * half], points[2 * half + 1]];
                // SAFETY: the caller ensures that the whole warp is here.
                *sum = unsafe {
                    match DEPTH {
                        8 => mma::m16n8k8_f16(
                            mma::m16n8k8_f16(*sum, [a[0], a[1]], b[0]),
                            [a[2], a[3]],
                            b[1],
                        ),
                        _ => mma::m16n8k16_f16(*sum, a, b),
                    }
                };
            }
        }
    }
}

/// # Safety
/// The plan's guarantee holds, and nothing else uses the maxima meanwhile.
#[inline]
pub(super) unsafe fn maxima<const DEPTH: u32>(p: &Maxima) {
    let (lane, warp) = (warp::lane_id(), own_warp());
    let first_query = thread::block_idx_x() * BLOCK_QUERIES + warp * WARP_UNITS * UNIT;
    let start = thread::block_idx_y() * p.stretch;
    let end = p.units.min(start + p.stretch);

    let mut queries = [[[0; 4]; QUERY_TILES]; SLICES];
    let mut fetched = Fetched {
        values: [[0; 4]; SLICES],
        bias: 0.0,
    };
    let (mut highest, mut stage_start) = ([f32::NEG_INFINITY; QUERY_TILES], 0);
    let mut acc: Accumulators = [[[0.0; 4]; QUERY_TILES / 2]; TILES];
    let (mut unit, mut slice) = (start, 0);
    // SAFETY: the plan ensures the block's queries and its first unit, and later units and slices are
    // checked. A stage is written two barriers after it was last read. All threads share the loop's
    // bounds, and each maximum has one lane.
    unsafe {
        fetched.read(p, unit, slice);
        while unit < end {
            if p.slices > SLICES as u32 || unit == start {
                // The hint keeps the addresses from being held through the main loop.
                let lane = hint::opaque(lane);
                for i in 0..SLICES {
                    for tile in 0..QUERY_TILES {
                        let unit = first_query / UNIT + (tile / TILES) as u32;
                        // A slice beyond the last is not multiplied.
                        let number = u64::from(unit) * u64::from(p.slices)
                            + u64::from((slice + i as u32).min(p.slices - 1));
                        let at = number * u64::from(SLICE_BYTES)
                            + u64::from((tile % TILES) as u32 * TILE_BYTES + 16 * lane);
                        queries[i][tile] = p.queries.offset(at as i64).cast().read_array();
                    }
                }
            }
            let stage = shared::dynamic::<u8>().offset(stage_start);
            stage_start ^= STAGE_BYTES;
            fetched.write(stage);
            thread::sync_threads();
            let is_last = slice + SLICES as u32 >= p.slices;
            let next = if is_last {
                (unit + 1, 0)
            } else {
                (unit, slice + SLICES as u32)
            };
            if next.0 < end {
                fetched.read(p, next.0, next.1);
            }

            if slice == 0 {
                let biases: [f32; OCTET as usize] = stage
                    .offset(BIASES_START + lane % 4 * 4 * OCTET)
                    .cast()
                    .read_array();
                acc = from_fn(|tile| [from_fn(|i| biases[2 * tile + i % 2]); QUERY_TILES / 2]);
            }
            for i in 0..SLICES {
                if i == 0 || slice + (i as u32) < p.slices {
                    multiply::<DEPTH>(&mut acc, &queries[i], stage.offset(i as u32 * SLICE_BYTES));
                }
            }

            if is_last {
                for i in 0..QUERY_TILES * OCTET as usize {
                    let (tile, point) = (i % QUERY_TILES, i / QUERY_TILES);
                    highest[tile] =
                        highest[tile].max(acc[point / 2][tile / 2][tile % 2 * 2 + point % 2]);
                }
                if next.0 & (p.group_octets - 1) == 0 {
                    let group = (unit >> p.group_octets.trailing_zeros()) * 4 + lane % 4;
                    store(p, first_query, group, highest);
                    highest = [f32::NEG_INFINITY; QUERY_TILES];
                }
            }
            (unit, slice) = next;
        }
    }
}

/// # Safety
/// The warp owns the maxima of its queries, which start at `first_query`, in each lane's `group`.
#[inline]
unsafe fn store(p: &Maxima, first_query: u32, group: u32, highest: [f32; QUERY_TILES]) {
    let row = hint::opaque(warp::lane_id()) / 4;
    for tile in 0..QUERY_TILES {
        let query = first_query
            + (tile / TILES) as u32 * UNIT
            + row / 2 * OCTET
            + (tile % TILES) as u32 * 2
            + row % 2;
        if query < p.query_count {
            let at = u64::from(query) * u64::from(p.groups) + u64::from(group);
            // SAFETY: the caller ensures that this maximum is the lane's own, and the query has a row.
            unsafe { p.maxima.offset(at as i64).write(highest[tile]) };
        }
    }
}
