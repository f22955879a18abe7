//! The launches of a search for nearest neighbours.

use half::f16;
use warpkit_kernels::matrix::Matrix;
use warpkit_kernels::neighbors::exact::{Refine, Scores};
use warpkit_kernels::neighbors::margin::Margin;
use warpkit_kernels::neighbors::maxima::{BLOCK_QUERIES, Maxima};
use warpkit_kernels::neighbors::pack::{self, Pack};
use warpkit_kernels::neighbors::{self as kernels, OCTET, QUAD, Rounded, SLICE, closest, refine};
use warpkit_std::{Arch, GlobalPtr};

use super::pointer;
use crate::array::{DeviceArray, DeviceRef, RawView};
use crate::element::{Real, RealType, member};
use crate::error::Result;
use crate::grid::Grid;
use crate::plan::neighbors::NeighborsPlan;

const OP: &str = "nearest";

/// The rows of `view` from `first` on. A view of one axis is a column.
fn matrix(view: &RawView, first: usize) -> Matrix {
    let step = |axis: usize| view.strides().get(axis).map_or(0, |&step| step as i64);
    Matrix {
        data: pointer(view, first as i64 * step(0)),
        row_step: step(0),
        column_step: step(1),
    }
}

/// What brings the points and queries into the range of `f16`.
pub(crate) struct Frame {
    /// A value for each dimension, which is subtracted.
    pub centre: DeviceArray<f64>,
    /// A normal power of two, after which no magnitude is above 2^15.
    pub scale: f64,
}

/// The arrays of a [`Rounded`].
struct Packed {
    values: DeviceArray<f16>,
    biases: DeviceArray<f32>,
}

/// Points and queries that are ready to be searched, a chunk of queries at a time.
pub(crate) struct Search<'a, T: Real> {
    plan: NeighborsPlan,
    queries: &'a DeviceRef<T>,
    point_count: usize,
    scale: f64,
    exact: DeviceArray<T>,
    rounded_points: Packed,
    rounded_queries: Packed,
}

/// A chunk's maxima, and the `k`th highest of each row unless the plan's kernel finds that.
pub(crate) type Found<'a> = (Margin, &'a DeviceRef<f32>, Option<&'a DeviceRef<f32>>);

impl<'a, T: Real> Search<'a, T> {
    /// # Safety
    /// Both have two axes and the same columns, fewer than 2^31, and there are at most 2^31 points.
    /// `plan` is for these points, `frame` is for both, and all their values are finite.
    pub unsafe fn new(
        plan: NeighborsPlan,
        points: &DeviceRef<T>,
        queries: &'a DeviceRef<T>,
        frame: &Frame,
    ) -> Result<Self> {
        let (stream, dimensions) = (points.stream(), points.shape()[1]);
        let kernel = match member(T::DTYPE)? {
            RealType::F32 => &kernels::PACK_F32,
            RealType::F64 => &kernels::PACK_F64,
        };
        let pack = |rows: &RawView, padded: usize, group_octets: usize, exact: Option<&RawView>| {
            let shape = [padded, dimensions.next_multiple_of(SLICE as usize)];
            // SAFETY: the kernel writes all of both.
            let (values, biases) = unsafe {
                (
                    DeviceArray::uninit(OP, stream, &shape)?,
                    DeviceArray::uninit(OP, stream, &[padded])?,
                )
            };
            let packed = Packed { values, biases };
            let params = Pack {
                points: matrix(rows, 0),
                count: rows.shape()[0] as u64,
                dimensions: dimensions as u32,
                group_shift: group_octets.ilog2(),
                centre: pointer(frame.centre.raw(), 0),
                scale: frame.scale,
                rounded: packed.starting_at(0),
                exact: exact.map_or(GlobalPtr::null(), |exact| pointer(exact, 0)),
            };
            let writes: Vec<_> = [packed.values.raw(), packed.biases.raw()]
                .into_iter()
                .chain(exact)
                .collect();
            let grid = Grid::blocks((padded / (pack::WARPS * OCTET) as usize) as u64);
            // SAFETY: `padded` is whole sets of four groups, and so whole blocks. The outputs are new and
            // have that many rows, and the caller ensures the shapes of the inputs.
            stream.enqueue(OP, &[rows, frame.centre.raw()], &writes, |queue| unsafe {
                queue.launch(kernel, grid, &params)
            })?;
            Result::Ok(packed)
        };
        let shape = [
            plan.padded_points(),
            dimensions.next_multiple_of(QUAD as usize),
        ];
        // SAFETY: packing the points writes all of it.
        let exact = unsafe { DeviceArray::uninit(OP, stream, &shape)? };
        let padded_queries = queries.shape()[0].next_multiple_of(BLOCK_QUERIES as usize);
        Ok(Self {
            rounded_points: pack(points.raw(), shape[0], plan.group_octets, Some(exact.raw()))?,
            rounded_queries: pack(queries.raw(), padded_queries, 1, None)?,
            plan,
            queries,
            point_count: points.shape()[0],
            scale: frame.scale,
            exact,
        })
    }

    /// The queries in the chunk that starts at `first`.
    fn chunk_len(&self, first: usize) -> usize {
        self.plan.chunk_queries.min(self.queries.shape()[0] - first)
    }

    /// Each group's highest score, for each query of a chunk.
    ///
    /// # Safety
    /// A chunk starts at `first`.
    pub unsafe fn maxima(&self, first: usize) -> Result<DeviceArray<f32>> {
        let (plan, count) = (&self.plan, self.chunk_len(first));
        let (points, queries) = (&self.rounded_points, &self.rounded_queries);
        let launch = |maxima: &RawView| {
            let reads = [
                points.values.raw(),
                points.biases.raw(),
                queries.values.raw(),
            ];
            maxima.stream().enqueue(OP, &reads, &[maxima], |queue| {
                let kernel = match queue.info().can_load(Arch::Sm80) {
                    true => &kernels::ampere::MAXIMA,
                    false => &kernels::MAXIMA,
                };
                let query_blocks = count.div_ceil(BLOCK_QUERIES as usize);
                let stretch = plan.stretch(queue.info(), query_blocks);
                let params = Maxima {
                    queries: queries.starting_at(first).values,
                    points: points.starting_at(0),
                    maxima: pointer(maxima, 0),
                    query_count: count as u32,
                    slices: points.values.shape()[1] as u32 / SLICE,
                    groups: plan.groups as u32,
                    group_octets: plan.group_octets as u32,
                    units: plan.units() as u32,
                    stretch: stretch as u32,
                };
                let blocks = [query_blocks, plan.units().div_ceil(stretch), 1];
                // SAFETY: a chunk starts at a whole block, and `new` padded the queries to those. The
                // plan's stretch is whole groups, and the grid has none beyond the points.
                unsafe { queue.launch(kernel, Grid::blocks_3d(blocks.map(|n| n as u64)), &params) }
            })
        };
        // SAFETY: the kernel writes every maximum, and reads none.
        unsafe { self.exact.result(OP, &[count, plan.groups], launch) }
    }

    /// Writes a chunk's rows of the results.
    ///
    /// # Safety
    /// A chunk starts at `first`, and `found` is of that chunk. The results are row-major, with a row
    /// of the plan's `k` for each query. That is at least 1, and at most the points and `MOST_NEIGHBORS`.
    pub unsafe fn refine(
        &self,
        first: usize,
        found: Option<Found<'_>>,
        distances: &mut DeviceArray<T>,
        indices: &mut DeviceArray<i64>,
    ) -> Result<()> {
        let (count, k) = (self.chunk_len(first), indices.shape()[1]);
        let kernel = match (self.plan.has_teams, member(T::DTYPE)?) {
            (false, RealType::F32) => &kernels::REFINE_F32,
            (false, RealType::F64) => &kernels::REFINE_F64,
            (true, RealType::F32) => &kernels::CLOSEST_F32,
            (true, RealType::F64) => &kernels::CLOSEST_F64,
        };
        let mut reads = vec![
            self.queries.raw(),
            self.exact.raw(),
            self.rounded_queries.biases.raw(),
        ];
        let scores = found.map_or(Scores::NONE, |(margin, maxima, kth)| {
            reads.extend([maxima].into_iter().chain(kth).map(DeviceRef::raw));
            Scores {
                maxima: pointer(maxima.raw(), 0),
                kth: kth.map_or(Scores::NO_KTH, |kth| matrix(kth.raw(), 0)),
                biases: self.rounded_queries.starting_at(first).biases,
                margin,
            }
        });
        let params = Refine {
            queries: matrix(self.queries.raw(), first),
            points: pointer(self.exact.raw(), 0),
            scores,
            distances: pointer(distances.raw(), (first * k) as i64),
            indices: pointer(indices.raw(), (first * k) as i64),
            scale: self.scale,
            unscale: self.scale.recip(),
            query_count: count as u32,
            point_count: self.point_count as u32,
            dimensions: self.queries.shape()[1] as u32,
            groups: self.plan.groups as u32,
            group_octets: self.plan.group_octets as u32,
            k: k as u32,
        };
        let (block_queries, shared_bytes) = match self.plan.has_teams {
            true => (closest::TEAMS, closest::shared_bytes(params.dimensions)),
            false => (refine::WARPS, refine::WARPS * refine::warp_bytes(params.k)),
        };
        let grid =
            Grid::blocks((count as u64).div_ceil(block_queries.into())).shared_bytes(shared_bytes);
        // SAFETY: the caller ensures the chunk, its scores and the results' shape, and `new`'s caller
        // that the values are finite and within the frame, which the margin needs.
        self.exact.stream().enqueue(
            OP,
            &reads,
            &[distances.raw(), indices.raw()],
            |queue| unsafe { queue.launch(kernel, grid, &params) },
        )
    }
}

impl Packed {
    /// The rows from `first` on, which is a whole unit.
    fn starting_at(&self, first: usize) -> Rounded {
        Rounded {
            values: pointer(self.values.raw(), (first * self.values.shape()[1]) as i64),
            biases: pointer(self.biases.raw(), first as i64),
        }
    }
}
