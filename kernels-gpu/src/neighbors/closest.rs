//! [`refine`](super::refine) for one neighbour in few dimensions, as k-means asks.
//!
//! Such a query has about one octet to search, which is too little work for a warp. So a team of eight
//! lanes owns it, and each lane has one point of an octet and keeps its own nearest in registers.
//!
//! The plan guarantees that `k` is 1, that there are at most 2^31 points, that the groups are a multiple
//! of four, and that a block has its [`shared_bytes`].

use core::array::from_fn;

use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{Bounds, SharedPtr, shared, thread};

use super::exact::{Neighbor, PARTS, Refine};
use super::{OCTET, QUAD};
use crate::number::Real;
use crate::vector::read_elements;

/// The queries of a block.
pub const TEAMS: u32 = 16;
/// The most dimensions. With more, a query is work enough for a warp.
pub const MOST_DIMENSIONS: usize = 128;

/// The values of its query that a lane has in flight, and the dimensions that its team then covers.
const BATCH: usize = 8;
const BATCH_DIMENSIONS: u32 = BATCH as u32 * OCTET;
/// The groups whose maxima a team reads at a time, which is one for each bit of a word. With no
/// more groups than that, it needs to be given no highest maximum.
pub const ROUND: u32 = 4 * OCTET;

pub(super) const fn bounds(blocks: u32) -> Bounds {
    Bounds::threads(TEAMS * OCTET)
        .min_blocks(blocks)
        .shared_bytes(shared_bytes(1))
}

/// A block's shared memory, which holds its queries in `f64`.
pub const fn shared_bytes(dimensions: u32) -> u32 {
    TEAMS * 8 * staged_length(dimensions)
}

/// Whole batches, and two values more, which put the queries of a warp in different banks.
const fn staged_length(dimensions: u32) -> u32 {
    dimensions.next_multiple_of(BATCH_DIMENSIONS) + 2
}

/// Copies query `row` to `staged`, with zeros after it.
///
/// # Safety
/// The whole warp calls this. The query exists and has type `T`, and `staged` is the team's own.
#[inline]
unsafe fn stage<T: Real>(p: &Refine, row: u32, staged: SharedPtr<f64>) {
    let mut column = warp::lane_id() % OCTET;
    for _ in 0..p.dimensions.div_ceil(BATCH_DIMENSIONS) {
        let first = p.queries.at(0, row.into(), column.into());
        let step = p.queries.column_step.wrapping_mul(OCTET.into());
        let length = p.dimensions.saturating_sub(column).div_ceil(OCTET);
        // SAFETY: the caller ensures the row, and `length` is cut to it. Each lane writes other values.
        unsafe {
            let values: [T; BATCH] = read_elements(first, step, length as usize);
            for i in 0..BATCH {
                let place = staged.offset(column + i as u32 * OCTET);
                place.write(values[i].to_f64());
            }
        }
        column += BATCH_DIMENSIONS;
    }
    warp::sync_warp();
}

/// The square of the distance from the `staged` query to this lane's point of `octet`.
///
/// # Safety
/// The query is [staged](stage), and the exact copy has this octet and type `T`.
#[inline]
unsafe fn square_from<T: Real>(p: &Refine, staged: SharedPtr<f64>, octet: u32) -> f64 {
    let start = p.octet_start::<T>(octet);
    let mut own = start.offset((warp::lane_id() % OCTET * QUAD).into());
    let (mut sums, mut first) = ([0.0; PARTS as usize], 0);
    while first < p.dimensions {
        let column = |part: usize| first + part as u32 * QUAD;
        // SAFETY: the caller ensures the octet and the query, and each quad of the point is checked.
        unsafe {
            let point: [[T; 4]; PARTS as usize] = from_fn(|i| match column(i) < p.dimensions {
                true => own.offset(i as i64 * i64::from(OCTET * QUAD)).read_array(),
                false => [T::ZERO; 4],
            });
            sums = from_fn(|i| {
                p.add_squares(sums[i], point[i], staged.offset(column(i)).read_array())
            });
        }
        own = own.offset((PARTS * OCTET * QUAD).into());
        first += PARTS * QUAD;
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// # Safety
/// The plan's guarantee holds. The queries, points and distances have type `T`, and the scores are theirs.
#[inline]
pub(super) unsafe fn closest<T: Real>(p: &Refine) {
    let (team, member) = (thread::thread_idx_x() / OCTET, warp::lane_id() % OCTET);
    let team_lanes = ((1 << OCTET) - 1) << (team * OCTET % WARP_SIZE);
    // A spare team repeats the last query, since shuffles need the whole warp.
    let own_row = thread::block_idx_x() * TEAMS + team;
    let row = own_row.min(p.query_count - 1);
    let staged = shared::dynamic::<f64>().offset(team * staged_length(p.dimensions));
    // SAFETY: the query exists, and the warp shares the bounds of every loop that has a shuffle. Only
    // octets that have a point are read, and one lane writes each query's result.
    unsafe {
        // All of these loads are on their way before the first is used.
        let mut maxima = p.read_maxima(row, 4 * member);
        let [bias, mut highest] = p.read_scores(row);
        stage::<T>(p, row, staged);
        if !p.scores.maxima.is_null() {
            // `max` passes over the NaN that stands for a group beyond the last.
            highest = maxima.into_iter().fold(highest, f32::max);
            for step in 0..OCTET.ilog2() {
                highest = highest.max(warp::warp_shuffle_xor(highest, 1 << step));
            }
        }
        let (least_score, mut nearest) = p.limits::<T>([bias, highest]);

        let mut first = 0;
        while first < p.groups {
            let mut within = 0_u32;
            for i in 0..4 {
                within |= u32::from(maxima[i] >= least_score) << (4 * member + i as u32);
            }
            for step in 0..OCTET.ilog2() {
                within |= warp::warp_shuffle_xor(within, 1 << step);
            }
            // No later point can displace a copy of the query.
            let is_copy = (nearest.square == 0.0) & (nearest.index < p.point_count);
            if warp::warp_vote_ballot(is_copy) & team_lanes != 0 {
                within = 0;
            }
            maxima = p.read_maxima(row, first + ROUND + 4 * member);
            while within != 0 {
                for octet in p.octets(first + within.trailing_zeros()) {
                    let own = Neighbor {
                        square: square_from::<T>(p, staged, octet),
                        index: octet * OCTET + member,
                    };
                    if (own.index < p.point_count) & own.is_before(nearest) {
                        nearest = own;
                    }
                }
                within &= within - 1;
            }
            first += ROUND;
        }

        for step in 0..OCTET.ilog2() {
            let other = Neighbor {
                square: warp::warp_shuffle_xor(nearest.square, 1 << step),
                index: warp::warp_shuffle_xor(nearest.index, 1 << step),
            };
            if other.is_before(nearest) {
                nearest = other;
            }
        }
        if member == 0 && own_row == row {
            p.write_result::<T>(row, 0, nearest);
        }
    }
}
