//! The launches that reduce columns in bands.

use warpkit_kernels::sparse::columns::{Columns, Settle};
use warpkit_kernels::sparse::tallies::{Counted, Powers, Verdicts};
use warpkit_kernels::sparse::{
    Csr, MEASURE_COLUMNS, POWERS_F32, POWERS_F64, SETTLE_MOMENTS, SETTLE_POWERS, SETTLE_SUMS,
    SUM_BYTES, SUM_COLUMNS_F32, SUM_COLUMNS_F64,
};
use warpkit_std::{GlobalPtr, Kernel};

use super::CsrMatrix;
use super::pattern::{for_type, output, pointer};
use crate::array::{DeviceArray, RawView};
use crate::device::Queue;
use crate::element::Real;
use crate::error::Result;
use crate::plan::divisor;
use crate::plan::sparse::{Bands, Outline};

/// One reading of the entries.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    outline: Outline,
    bands: Bands,
    state_bytes: usize,
}

/// What a pass takes beside the matrix.
#[derive(Clone, Copy)]
struct Extras {
    weights: GlobalPtr<()>,
    doubts: GlobalPtr<u8>,
    omit_nan: bool,
}

impl Extras {
    const NONE: Self = Self {
        weights: GlobalPtr::null(),
        doubts: GlobalPtr::null(),
        omit_nan: false,
    };
}

impl Pass {
    /// # Safety
    /// The pass is for this matrix and the kernels' state. The queue may use the extras, which are as
    /// `tally` asks, and the sink, which has room for each column.
    unsafe fn run<Sink: Copy>(
        &self,
        queue: &mut Queue<'_>,
        (tally, settle): (&'static Kernel<Columns>, &'static Kernel<Settle<Sink>>),
        (csr, extras): (Csr, Extras),
        sink: Sink,
    ) -> Result<()> {
        let bands = &self.bands;
        let bytes = csr.columns as usize * bands.splits as usize * self.state_bytes;
        let states = GlobalPtr::from_address(queue.scratch(bytes)?);
        let tallying = Columns {
            csr,
            weights: extras.weights,
            doubts: extras.doubts,
            states,
            split_stretches: bands.split_stretches,
            splits: bands.splits,
            bands: divisor(bands.count.into()),
            band_columns: bands.band_columns,
            omit_nan: extras.omit_nan,
        };
        let settling = Settle {
            states,
            doubts: extras.doubts,
            sink,
            columns: csr.columns,
            splits: bands.splits,
        };
        // SAFETY: the first kernel writes the states that the second reads, for each wanted column
        // and split. The caller vouches for the rest.
        unsafe {
            queue.launch(tally, bands.grid, &tallying)?;
            queue.launch(settle, self.outline.column_warps(), &settling)
        }
    }
}

impl<T: Real> CsrMatrix<T> {
    fn pass(&self, state_bytes: usize) -> Option<Pass> {
        let outline = self.pattern.outline;
        Some(Pass {
            outline,
            bands: outline.bands(self.values.device().info(), state_bytes)?,
            state_bytes,
        })
    }

    /// The pass that sums columns, unless transposing is the better way.
    pub(super) fn summing_pass(&self) -> Option<Pass> {
        self.pass(SUM_BYTES)
            .filter(|pass| pass.bands.beats_transposing)
    }

    /// The passes that measure columns, unless transposing is the better way.
    pub(super) fn measuring_passes(&self) -> Option<[Pass; 2]> {
        let quick = self.pass(size_of::<Powers>())?;
        let careful = self.pass(size_of::<Counted>())?;
        quick.bands.beats_transposing.then_some([quick, careful])
    }

    /// Each column's sum over `divisor`, with each row times its weight.
    ///
    /// # Safety
    /// `pass` is this matrix's summing pass. Any weights are dense, with a `T` for each row.
    pub(super) unsafe fn column_sums(
        &self,
        op: &'static str,
        pass: Pass,
        weights: Option<&RawView>,
        divisor: f64,
    ) -> Result<DeviceArray<T>> {
        let tally = for_type::<T, _>(&SUM_COLUMNS_F32, &SUM_COLUMNS_F64)?;
        let extras = Extras {
            weights: pointer(weights),
            ..Extras::NONE
        };
        // SAFETY: the caller vouches for the pass and the weights, and each column's sum is written.
        unsafe {
            let sums = DeviceArray::uninit(op, self.stream(), &[self.ncols()])?;
            let sink = output(sums.raw(), divisor);
            self.operand()
                .enqueue(op, &[weights], sums.raw(), |queue, csr| {
                    pass.run(queue, (tally, &SETTLE_SUMS), (csr, extras), sink)
                })?;
            Ok(sums)
        }
    }

    /// Writes each column's moments.
    ///
    /// # Safety
    /// These are this matrix's measuring passes, and `moments` is a new array with room for them.
    pub(super) unsafe fn measure_columns(
        &self,
        op: &'static str,
        [quick, careful]: [Pass; 2],
        omit_nan: bool,
        moments: &RawView,
    ) -> Result<()> {
        // Cancellation may take 8 of the 29 bits that `f32` has to spare, or 3 of an `f64`'s own.
        let (tally, lost_bits) = for_type::<T, _>((&POWERS_F32, 8), (&POWERS_F64, 3))?;
        self.operand().enqueue(op, &[], moments, |queue, csr| {
            let sink = Verdicts {
                moments: pointer(Some(moments)),
                doubts: GlobalPtr::from_address(queue.scratch(self.ncols())?),
                rows: csr.rows,
                least_share: 0.5_f64.powi(lost_bits),
            };
            let again = Extras {
                doubts: sink.doubts,
                omit_nan,
                ..Extras::NONE
            };
            // SAFETY: the first pass writes every doubt, and the moments that the second does not.
            unsafe {
                quick.run(queue, (tally, &SETTLE_POWERS), (csr, Extras::NONE), sink)?;
                careful.run(
                    queue,
                    (&MEASURE_COLUMNS, &SETTLE_MOMENTS),
                    (csr, again),
                    sink,
                )
            }
        })
    }
}
