//! How sums by label are shared among blocks and threads.

use warpkit_kernels::fusion::cast::Computed;
use warpkit_kernels::fusion::{Settings, THREADS};
use warpkit_kernels::index::labels::{CHUNK, FLOATS, Private};
use warpkit_kernels::index::{SUM_PRIVATELY, SUM_RUNS};
use warpkit_kernels::walk::SmallDivisor;
use warpkit_std::{GlobalPtr, KernelInfo};

use super::index::reading;
use super::space::Space;
use super::{Launch, is_large, is_light, largest_batch};
use crate::grid::Grid;
use crate::info::DeviceInfo;
use crate::program::{Program, Value};

/// The shared memory that a label takes in a block, if each thread has its own sums.
const LABEL_BYTES: u32 = THREADS * size_of::<u64>() as u32;
/// Each matrix of sums has at least this many rows of input for each label. That bounds the
/// scratch, and the time to add the matrices up.
const ROWS_PER_SUM: u64 = 16;
/// Integer atomics are spread over copies of the sums that have about this many in all. Fewer wait
/// for each other, and more fall out of L2.
const ATOMIC_SUMS: u64 = 1 << 19;

/// A value of some shape, seen as a matrix whose rows are the positions of one axis.
#[derive(Clone, Copy)]
pub(crate) struct Labelled<'a> {
    pub shape: &'a [usize],
    pub axis: usize,
    /// The number of labels.
    pub count: usize,
}

impl Labelled<'_> {
    pub fn rows(&self) -> u64 {
        self.shape[self.axis] as u64
    }

    pub fn columns(&self) -> u64 {
        let (before, after) = (&self.shape[..self.axis], &self.shape[self.axis + 1..]);
        before.iter().chain(after).product::<usize>() as u64
    }

    /// Whether each thread can have a sum for every label, which a byte then holds.
    pub fn is_few(&self, device: &DeviceInfo) -> bool {
        self.count <= (device.shared_bytes_per_block() / LABEL_BYTES).min(256) as usize
    }

    /// The most matrices of sums that are worth having.
    fn most_copies(&self) -> u64 {
        (self.rows() / self.count as u64 / ROWS_PER_SUM).max(1)
    }

    /// The copies of the sums that integer atomics go to: a power of two.
    pub fn atomic_copies(&self) -> u64 {
        let fitting = ATOMIC_SUMS / self.count as u64 / self.columns();
        1 << fitting.clamp(1, self.most_copies()).ilog2()
    }

    fn launch(
        &self,
        device: &DeviceInfo,
        (program, value): (&Program<'_>, Value),
        skeleton: &'static KernelInfo,
        vectors: u32,
    ) -> Launch {
        let is_large = is_large(device, self.shape.iter().product());
        let mut space = Space::new(program, self.shape, is_large);
        space.dimensions[0] = space.runs(|axis| axis != self.axis, None);
        space.dimensions[1] = space.runs(|axis| axis == self.axis, None);
        let settings = Settings {
            width_shift: 0,
            vectors,
            variant: if Computed::of(value.dtype).is_float() {
                FLOATS
            } else {
                0
            },
        };
        let mut launch = space.launch(skeleton, settings, reading(value.step), |of| {
            space.access(of, 1)
        });
        launch.recipe.batch_dimension = 1;
        launch.recipe.limits_registers = is_light(&launch, program);
        launch
    }

    /// The launch for few labels. Its parameters have null pointers.
    pub fn privately(
        &self,
        device: &DeviceInfo,
        input: (&Program<'_>, Value),
    ) -> (Launch, Grid, Private) {
        let (rows, columns, vectors) = (self.rows(), self.columns(), largest_batch(input.0));
        let across = columns.div_ceil(THREADS.into());
        let block_columns = columns.div_ceil(across) as u32;
        let (lanes, shared_bytes) = (THREADS / block_columns, self.count as u32 * LABEL_BYTES);
        let bounds = SUM_PRIVATELY.info().bounds().shared_bytes(shared_bytes);
        let resident = u64::from(device.multiprocessors() * device.resident_blocks(bounds));
        let chunks = rows.div_ceil((lanes * vectors).into());
        let splits = (resident / across).clamp(1, chunks.min(self.most_copies()));
        let params = Private {
            rows,
            columns,
            labels: GlobalPtr::null(),
            sums: GlobalPtr::null(),
            count: self.count as u32,
            splits: splits as u32,
            lanes,
            block_columns: SmallDivisor::new(block_columns),
            // The launch refuses a grid that is too large for this.
            blocks_across: SmallDivisor::new(across.min(1 << 31) as u32),
        };
        let grid = Grid::blocks(across * splits).shared_bytes(shared_bytes);
        (
            self.launch(device, input, SUM_PRIVATELY.info(), vectors),
            grid,
            params,
        )
    }

    /// The launch that sums the runs of some `rows`.
    pub fn runs(
        &self,
        device: &DeviceInfo,
        input: (&Program<'_>, Value),
        rows: u64,
    ) -> (Launch, Grid) {
        let threads = rows.div_ceil(CHUNK) * self.columns();
        let grid = Grid::blocks(threads.div_ceil(THREADS.into()));
        (self.launch(device, input, SUM_RUNS.info(), 1), grid)
    }
}
