//! True distances, in `f64`, to the points of the groups that the scores could not rule out.
//!
//! A warp owns a query. It takes an octet at a time, with four lanes to a point, and keeps the nearest
//! so far in order in shared memory.
//!
//! The plan guarantees that `k` is at most the number of points, which is at most 2^31, that the
//! groups are a multiple of four, and that each warp has its [`warp_bytes`].

use core::array::from_fn;

use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{Bounds, SharedPtr, hint, shared, thread};

use super::exact::{Neighbor, PARTS, Refine};
use super::{OCTET, QUAD, own_warp};
use crate::number::Real;
use crate::vector::read_elements;

/// The warps in a block.
pub const WARPS: u32 = 4;
/// The most neighbours, for which a block needs 50 KiB.
pub const MOST_NEIGHBORS: usize = 1024;

/// The quads that a lane has in flight, and the dimensions that the warp then covers.
const BATCH: usize = 4;
const BATCH_DIMENSIONS: u32 = BATCH as u32 * QUAD * PARTS;
/// The maxima that a lane reads at a time, as vectors of four.
const MAXIMA: u32 = 8;

pub(super) const fn bounds(blocks: u32) -> Bounds {
    Bounds::threads(WARPS * WARP_SIZE)
        .min_blocks(blocks)
        .shared_bytes(WARPS * warp_bytes(1))
}

/// A warp's shared memory: a batch of its query, then the squares and indices of `k` neighbours.
pub const fn warp_bytes(k: u32) -> u32 {
    (8 * BATCH_DIMENSIONS + 12 * k).next_multiple_of(16)
}

/// A warp's nearest points so far, in order.
struct Nearest {
    squares: SharedPtr<f64>,
    indices: SharedPtr<u32>,
    count: u32,
    k: u32,
    /// What a point must come before.
    limit: Neighbor,
}

impl Nearest {
    /// # Safety
    /// `slot` is below the count, and the warp has synchronized since it was written.
    #[inline]
    unsafe fn read(&self, slot: u32) -> Neighbor {
        // SAFETY: the caller ensures that the slot is written.
        unsafe {
            Neighbor {
                square: self.squares.offset(slot).read(),
                index: self.indices.offset(slot).read(),
            }
        }
    }

    /// Moves those that come after `new` one slot on, 32 at a time and from the end.
    ///
    /// # Safety
    /// The whole warp calls this, with the same neighbour, which comes before the limit.
    #[inline]
    unsafe fn insert(&mut self, new: Neighbor) {
        self.count = self.k.min(self.count + 1);
        let (mut last, lane) = (self.count - 1, warp::lane_id());
        // SAFETY: only slots below the old count are read, and each lane writes another below the new
        // one. The warp synchronizes between the two.
        unsafe {
            loop {
                let earlier = if lane < last {
                    self.read(last - lane - 1)
                } else {
                    new
                };
                let moves = new.is_before(earlier);
                let moving = warp::warp_vote_ballot(moves).count_ones();
                warp::sync_warp();
                if lane <= moving {
                    let Neighbor { square, index } = if moves { earlier } else { new };
                    self.squares.offset(last - lane).write(square);
                    self.indices.offset(last - lane).write(index);
                }
                warp::sync_warp();
                if moving < WARP_SIZE {
                    break;
                }
                last -= WARP_SIZE;
            }
            if self.count == self.k {
                self.limit = self.read(self.k - 1);
            }
        }
    }

    /// Takes each lane's neighbour that `exists`, if it is among the nearest.
    ///
    /// # Safety
    /// The whole warp calls this.
    #[inline]
    unsafe fn offer(&mut self, own: Neighbor, mut exists: bool) {
        loop {
            let lanes = warp::warp_vote_ballot(exists & own.is_before(self.limit));
            if lanes == 0 {
                return;
            }
            let lane = lanes.trailing_zeros();
            let (square, index) = (
                warp::warp_shuffle_idx(own.square, lane),
                warp::warp_shuffle_idx(own.index, lane),
            );
            // SAFETY: the caller ensures the whole warp, and this lane's vote that it is within the limit.
            unsafe { self.insert(Neighbor { square, index }) };
            exists &= warp::lane_id() != lane;
        }
    }
}

/// A warp's query, of which one batch at a time is in shared memory as `f64`.
struct Query<'a> {
    p: &'a Refine,
    row: u32,
    staged: SharedPtr<f64>,
}

impl Query<'_> {
    /// # Safety
    /// The whole warp calls this. The query exists, and has type `T`.
    #[inline]
    unsafe fn stage<T: Real>(&self, first: u32) {
        // The hint keeps the addresses from being held through the search.
        let (queries, lane) = (&self.p.queries, hint::opaque(warp::lane_id()));
        let length = self
            .p
            .dimensions
            .saturating_sub(first + lane)
            .div_ceil(WARP_SIZE);
        let own = queries.at(0, self.row.into(), (first + lane).into());
        // SAFETY: the caller ensures the row, and `length` is cut to it. Each lane writes other
        // values, between two synchronizations.
        unsafe {
            let values: [T; 2] = read_elements(
                own,
                queries.column_step.wrapping_mul(WARP_SIZE.into()),
                length as usize,
            );
            warp::sync_warp();
            for i in 0..2 {
                self.staged
                    .offset(i as u32 * WARP_SIZE + lane)
                    .write(values[i].to_f64());
            }
            warp::sync_warp();
        }
    }

    /// The square of its distance from point `lane % 8` of `octet`.
    ///
    /// # Safety
    /// As [`stage`](Self::stage), which has been called. The exact copy has this octet.
    #[inline]
    unsafe fn square_from<T: Real>(&self, octet: u32) -> f64 {
        let (p, lane) = (self.p, warp::lane_id());
        let (part, quads) = (lane / OCTET, p.dimensions.div_ceil(QUAD));
        let mut own = p.octet_start::<T>(octet).offset((lane * QUAD).into());
        let (mut sum, mut first) = (0.0, 0);
        while first < p.dimensions {
            // SAFETY: the caller ensures the octet, the warp and the query, and each quad is checked.
            unsafe {
                let point: [[T; 4]; BATCH] =
                    from_fn(|i| match first / QUAD + PARTS * i as u32 + part < quads {
                        true => own
                            .offset(i as i64 * i64::from(WARP_SIZE * QUAD))
                            .read_array(),
                        false => [T::ZERO; 4],
                    });
                if p.dimensions > BATCH_DIMENSIONS {
                    self.stage::<T>(first);
                }
                for i in 0..BATCH {
                    let query: [f64; 4] = self
                        .staged
                        .offset((PARTS * i as u32 + part) * QUAD)
                        .read_array();
                    sum = p.add_squares(sum, point[i], query);
                }
            }
            (own, first) = (
                own.offset((BATCH_DIMENSIONS * OCTET).into()),
                first + BATCH_DIMENSIONS,
            );
        }
        sum += warp::warp_shuffle_xor(sum, OCTET);
        sum + warp::warp_shuffle_xor(sum, 2 * OCTET)
    }
}

/// Which group a lane's `i`th maximum is of, counted from the warp's first.
#[inline]
fn group_of(lane: u32, i: u32) -> u32 {
    (i / 4 * WARP_SIZE + lane) * 4 + i % 4
}

/// This lane's maxima of the groups from `first` on, and NaN beyond the last.
///
/// # Safety
/// Query `row` exists.
#[inline]
unsafe fn read_maxima(p: &Refine, row: u32, first: u32) -> [[f32; 4]; MAXIMA as usize / 4] {
    let group = |vector| first + group_of(warp::lane_id(), 4 * vector as u32);
    // SAFETY: the caller ensures the row, and each vector starts at a multiple of four.
    from_fn(|vector| unsafe { p.read_maxima(row, group(vector)) })
}

/// # Safety
/// The plan's guarantee holds. The queries, points and distances have type `T`, and the scores are theirs.
#[inline]
pub(super) unsafe fn refine<T: Real>(p: &Refine) {
    let (warp, lane) = (own_warp(), warp::lane_id());
    let row = thread::block_idx_x() * WARPS + warp;
    if row >= p.query_count {
        return;
    }
    let staged = shared::dynamic::<u8>()
        .offset(warp * warp_bytes(p.k))
        .cast::<f64>();
    let (query, squares) = (Query { p, row, staged }, staged.offset(BATCH_DIMENSIONS));
    // SAFETY: the query exists, and the warp shares every loop's bounds. Only octets that have a point
    // are read. At least `k` points are within the limits, so all slots are written by the end.
    unsafe {
        // All of these loads are on their way before the first is used.
        let mut maxima = read_maxima(p, row, 0);
        let scores = p.read_scores(row);
        query.stage::<T>(0);
        let (least_score, limit) = p.limits::<T>(scores);
        let mut nearest = Nearest {
            squares,
            indices: squares.offset(p.k).cast(),
            count: 0,
            k: p.k,
            limit,
        };

        let mut first = 0;
        loop {
            let mut within = 0_u32;
            for i in 0..MAXIMA as usize {
                within |= u32::from(maxima[i / 4][i % 4] >= least_score) << i;
            }
            loop {
                let lanes = warp::warp_vote_ballot(within != 0);
                if lanes == 0 {
                    break;
                }
                let owner = lanes.trailing_zeros();
                let group = first
                    + group_of(
                        owner,
                        warp::warp_shuffle_idx(within, owner).trailing_zeros(),
                    );
                within &= within.wrapping_sub(u32::from(lane == owner));
                for octet in p.octets(group) {
                    let (square, index) = (query.square_from::<T>(octet), octet * OCTET + lane);
                    nearest.offer(
                        Neighbor { square, index },
                        lane < OCTET && index < p.point_count,
                    );
                }
            }
            first += MAXIMA * WARP_SIZE;
            // No later point can displace `k` copies of the query.
            if first >= p.groups || (nearest.count == p.k && nearest.limit.square == 0.0) {
                break;
            }
            maxima = read_maxima(p, row, first);
        }

        let mut rank = lane;
        while rank < p.k {
            p.write_result::<T>(row, rank, nearest.read(rank));
            rank += WARP_SIZE;
        }
    }
}
