//! What the two kernels that find true distances share.
//!
//! A square is summed in `f64` and in `PARTS`, each of every fourth quad, which are then added in
//! pairs. Every distance is summed in that order, so equal points tie.

use core::ops::Range;

use warpkit_std::GlobalPtr;
use warpkit_std::math::{self, GpuFloat};

use super::margin::Margin;
use super::{OCTET, QUAD};
use crate::matrix::Matrix;
use crate::number::Real;

/// The partial sums of a square.
pub(super) const PARTS: u32 = 4;

/// What the scores have found.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Scores {
    /// A row of maxima for each query.
    pub maxima: GlobalPtr<f32>,
    /// The `k`th highest of each row, in one column. Null if the kernel is to find that.
    pub kth: Matrix,
    /// Each query's bias.
    pub biases: GlobalPtr<f32>,
    /// Their errors.
    pub margin: Margin,
}

impl Scores {
    /// A null [`kth`](Self::kth).
    pub const NO_KTH: Matrix = Matrix {
        data: GlobalPtr::null(),
        row_step: 0,
        column_step: 0,
    };

    /// No scores, so that every group is searched.
    pub const NONE: Self = Self {
        maxima: GlobalPtr::null(),
        kth: Self::NO_KTH,
        biases: GlobalPtr::null(),
        margin: Margin::ZERO,
    };
}

/// The parameters of both kernels.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Refine {
    /// A row for each query.
    pub queries: Matrix,
    /// The exact copy of the points.
    pub points: GlobalPtr<()>,
    /// What rules groups out.
    pub scores: Scores,
    /// A row of `k` for each query.
    pub distances: GlobalPtr<()>,
    /// The same.
    pub indices: GlobalPtr<i64>,
    /// The scores' scale.
    pub scale: f64,
    /// Its reciprocal.
    pub unscale: f64,
    /// The queries.
    pub query_count: u32,
    /// The points that are not padding.
    pub point_count: u32,
    /// The columns of both.
    pub dimensions: u32,
    /// The groups.
    pub groups: u32,
    /// The octets in each.
    pub group_octets: u32,
    /// The neighbours to find.
    pub k: u32,
}

/// Whether differences are scaled as the scores are, since their squares could leave the range of `f64`.
const fn is_scaled<T>() -> bool {
    size_of::<T>() == size_of::<f64>()
}

#[derive(Clone, Copy)]
pub(super) struct Neighbor {
    pub square: f64,
    pub index: u32,
}

impl Neighbor {
    #[inline]
    pub fn is_before(self, other: Self) -> bool {
        (self.square < other.square) | ((self.square == other.square) & (self.index < other.index))
    }
}

impl Refine {
    /// The query's bias, and its `k`th highest maximum or else minus infinity.
    ///
    /// # Safety
    /// Query `row` exists, and the scores are the queries'.
    #[inline]
    pub(super) unsafe fn read_scores(&self, row: u32) -> [f32; 2] {
        let scores = &self.scores;
        if scores.maxima.is_null() {
            return [0.0, f32::NEG_INFINITY];
        }
        // SAFETY: the caller ensures that both have this row.
        unsafe {
            let kth = match scores.kth.data.is_null() {
                true => f32::NEG_INFINITY,
                false => scores.kth.at::<f32>(0, row.into(), 0).read(),
            };
            [scores.biases.offset(row.into()).read(), kth]
        }
    }

    /// The lowest maximum of a group that is worth searching, and what a neighbour comes before.
    #[inline]
    pub(super) fn limits<T>(&self, [bias, kth]: [f32; 2]) -> (f32, Neighbor) {
        let limits = self.scores.margin.limits(bias, kth);
        let reach = f64::from(limits.distance) * if is_scaled::<T>() { 1.0 } else { self.unscale };
        let limit = Neighbor {
            square: reach * reach,
            index: u32::MAX,
        };
        (limits.score, limit)
    }

    /// The maxima of four groups, or NaN if they are beyond the last.
    ///
    /// # Safety
    /// Query `row` exists, and `first` is a multiple of four.
    #[inline]
    pub(super) unsafe fn read_maxima(&self, row: u32, first: u32) -> [f32; 4] {
        let maxima = self.scores.maxima;
        let own_row = maxima.offset(i64::from(row) * i64::from(self.groups));
        match (first < self.groups, maxima.is_null()) {
            (false, _) => [f32::NAN; 4],
            (true, true) => [0.0; 4],
            // SAFETY: the caller ensures the row, and the plan that it is whole vectors.
            (true, false) => unsafe { own_row.offset(first.into()).read_array() },
        }
    }

    /// The octets of `group` that have a point.
    #[inline]
    pub(super) fn octets(&self, group: u32) -> Range<u32> {
        let all = self.point_count.div_ceil(OCTET);
        group * self.group_octets..all.min((group + 1) * self.group_octets)
    }

    /// Where `octet` starts in the exact copy.
    #[inline]
    pub(super) fn octet_start<T>(&self, octet: u32) -> GlobalPtr<T> {
        let quads = u64::from(octet) * u64::from(self.dimensions.div_ceil(QUAD));
        let start = quads * u64::from(OCTET * QUAD);
        self.points.cast::<T>().offset(start as i64)
    }

    /// `sum` with the squared differences of one quad.
    #[inline]
    pub(super) fn add_squares<T: Real>(&self, mut sum: f64, point: [T; 4], query: [f64; 4]) -> f64 {
        for i in 0..4 {
            let mut difference = point[i].to_f64() - query[i];
            if is_scaled::<T>() {
                difference *= self.scale;
            }
            sum = math::mul_add(difference, difference, sum);
        }
        sum
    }

    /// # Safety
    /// This thread owns the results of query `row` at `rank`, whose distances have type `T`.
    #[inline]
    pub(super) unsafe fn write_result<T: Real>(&self, row: u32, rank: u32, found: Neighbor) {
        let at = i64::from(row) * i64::from(self.k) + i64::from(rank);
        let unscale = if is_scaled::<T>() { self.unscale } else { 1.0 };
        let distance = T::from_f64(GpuFloat::sqrt(found.square) * unscale);
        // SAFETY: the caller ensures that both places are this thread's.
        unsafe {
            self.distances.cast::<T>().offset(at).write(distance);
            self.indices.offset(at).write(found.index.into());
        }
    }
}
