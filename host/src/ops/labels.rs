//! Sums by label. Each way gives some matrices of sums, which a reduction then adds up.

use warpkit_kernels::fusion::operations::{bitand, mul_add};
use warpkit_kernels::index::labels::{CHUNK, Runs};
use warpkit_kernels::index::{SUM_PRIVATELY, SUM_RUNS, places};
use warpkit_kernels::walk::Divisor;
use warpkit_std::GlobalPtr;

use super::fused::{self, Fused, operand};
use super::places::{addresses, affect};
use super::pointer;
use super::reduction::{Reducing, Reduction};
use crate::array::RawView;
use crate::backend::Placement;
use crate::element::DType;
use crate::error::Result;
use crate::layout::{Layout, PerAxis};
use crate::plan::fusion::labels::Labelled;
use crate::program::{Program, Value};

/// Values of `f64` or `i64` to be summed by label. There are some, and some labels.
pub(crate) struct Terms<'a> {
    pub op: &'static str,
    pub fused: Fused<'a>,
    pub value: Value,
    pub matrix: Labelled<'a>,
}

impl Terms<'_> {
    fn allocate(&self, shape: &[usize], dtype: DType) -> Result<RawView> {
        RawView::allocate(self.fused.stream, shape, dtype, Placement::Device)
    }

    /// The shape of `copies` matrices of sums.
    fn shape_of_sums(&self, copies: u64) -> PerAxis<usize> {
        let Labelled { shape, axis, count } = self.matrix;
        PerAxis::from_vec(
            [
                &[copies as usize, count],
                &shape[..axis],
                &shape[axis + 1..],
            ]
            .concat(),
        )
    }

    /// `copies` matrices of sums that are zero.
    pub fn zeros(&self, copies: u64) -> Result<RawView> {
        let shape = self.shape_of_sums(copies);
        RawView::zeros(
            self.op,
            self.fused.stream,
            &shape,
            self.value.dtype,
            Placement::Device,
        )
    }

    /// The sums for few labels.
    ///
    /// # Safety
    /// They are [few](Labelled::is_few). `labels` is a dense array of bytes, with one that is below
    /// the count for each row.
    pub unsafe fn sum_privately(&self, labels: &RawView) -> Result<RawView> {
        let Fused {
            program,
            reads,
            stream,
        } = &self.fused;
        let (launch, grid, mut params) = self
            .matrix
            .privately(stream.device().info(), (program, self.value));
        let sums = self.allocate(&self.shape_of_sums(params.splits.into()), self.value.dtype)?;
        (params.labels, params.sums) = (pointer(labels, 0), pointer(&sums, 0));
        stream.enqueue(
            self.op,
            &[&reads[..], &[labels]].concat(),
            &[&sums],
            |queue| {
                // SAFETY: the operands are the views given to `enqueue`, each split has its sums, and
                // the caller vouches for the labels.
                unsafe { fused::launch(queue, &SUM_PRIVATELY, &launch, grid, &params) }
            },
        )?;
        Ok(sums)
    }

    /// The sums of integers, which are the same in any order. Neighbouring rows go to different
    /// copies, so that a common label does not hold them all up.
    ///
    /// # Safety
    /// The values are `i64`. `labels` has one axis, with a label below the count for each row.
    pub unsafe fn sum_atomically(self, labels: &RawView) -> Result<RawView> {
        let (Labelled { shape, axis, .. }, copies) = (self.matrix, self.matrix.atomic_copies());
        let sums = self.zeros(copies)?;
        let along_axis = |offset, stride| {
            let axes = (0..shape.len()).map(|it| {
                if it == axis {
                    (shape[axis], stride)
                } else {
                    (1, 0)
                }
            });
            Layout::from_axes(offset, axes)
        };
        let labels = labels.with_layout(along_axis(labels.layout().offset, labels.strides()[0]));
        let (rows, cells) = (along_axis(0, 1), addresses(&sums));
        let columns = cells.indexed(0, 0)?.indexed(0, 0)?.with_axis(axis)?;

        let mut program = self.fused.program.shortened();
        let words = [copies - 1, cells.strides[0] as u64, cells.strides[1] as u64];
        let [last_copy, copy_step, label_step] = words.map(|word| program.scalar(word, DType::I64));
        let label = program.elements(operand(&labels), labels.dtype());
        let (label, row) = (program.cast(label, DType::I64), program.offsets(&rows));
        let (copy, mut address) = (
            program.apply(bitand, &[row, last_copy])?,
            program.offsets(&columns),
        );
        address = program.apply(mul_add, &[copy, copy_step, address])?;
        address = program.apply(mul_add, &[label, label_step, address])?;
        let inputs = [address, self.value, program.handed(DType::Mask)];
        let reads = [&self.fused.reads[..], &[&labels]].concat();
        self.fused
            .stream
            .enqueue(self.op, &reads, &[&sums], |queue| {
                // SAFETY: the operands are the views given to `enqueue`, and the caller ensures that
                // each label has a sum.
                unsafe { affect(queue, (program, shape), places::atomic_add(), inputs) }
            })?;
        Ok(sums)
    }

    /// Adds some rows from `first_row` on to `sums`.
    ///
    /// # Safety
    /// The values are `f64`, and `sums` is one matrix of [`zeros`](Self::zeros) or what this has made
    /// of it. `labels` and `order` are dense, of `i64`, and not empty. They have the label of each
    /// of those rows, which is below the count, and the order that sorts them, unless they are sorted.
    pub unsafe fn add_runs(
        &self,
        first_row: usize,
        labels: &RawView,
        order: Option<&RawView>,
        sums: &RawView,
    ) -> Result<()> {
        let (rows, columns) = (labels.len() as u64, self.matrix.columns());
        let chunks = rows.div_ceil(CHUNK) as usize;
        let heads = self.allocate(
            &[if chunks > 1 { chunks } else { 0 }, columns as usize],
            DType::F64,
        )?;
        let head_labels = self.allocate(&heads.shape()[..1], DType::I64)?;
        let params = Runs {
            rows,
            first_row: first_row as u64,
            columns: Divisor::new(columns),
            order: order.map_or(GlobalPtr::null(), |order| pointer(order, 0)),
            labels: pointer(labels, 0),
            sums: pointer(sums, 0),
            heads: pointer(&heads, 0),
            head_labels: pointer(&head_labels, 0),
        };
        let input: (&Program<'_>, _) = (&self.fused.program, self.value);
        let reads = [&self.fused.reads[..], &[labels], order.as_slice()].concat();
        self.fused
            .stream
            .enqueue(self.op, &reads, &[sums, &heads, &head_labels], |queue| {
                let (launch, grid) = self.matrix.runs(queue.info(), input, rows);
                // SAFETY: the operands are the views given to `enqueue`, each chunk has a head, and the
                // caller vouches for the rest.
                unsafe { fused::launch(queue, &SUM_RUNS, &launch, grid, &params) }
            })?;
        if chunks == 1 {
            return Ok(());
        }
        let ((fused, value), shape) = (Fused::of(&heads), heads.shape());
        let matrix = Labelled {
            shape,
            axis: 0,
            ..self.matrix
        };
        let rest = Terms {
            op: self.op,
            fused,
            value,
            matrix,
        };
        // SAFETY: the kernel has given each head its label, and those are in order.
        unsafe { rest.add_runs(0, &head_labels, None, sums) }
    }
}

/// Adds up the matrices of `sums`, into results that have the labels along `axis`.
///
/// # Safety
/// `results` is a new row-major array of that shape: of `i64` if the sums are, or else of floats.
pub(crate) unsafe fn add_up(
    op: &'static str,
    sums: &RawView,
    axis: usize,
    results: &RawView,
) -> Result<()> {
    let mut order: PerAxis<_> = (0..sums.shape().len()).collect();
    order[1..=axis + 1].rotate_left(1);
    let sums = sums.with_layout(sums.layout().permuted(&order)?);
    let (fused, value) = Fused::of(&sums);
    let reducing = Reducing {
        reduction: Reduction::Sum,
        skips_nan: false,
        value,
        shape: sums.shape(),
        axes: &[0],
    };
    // SAFETY: the caller ensures that the results have the other axes, and a type that a sum gives.
    unsafe { reducing.run(op, fused, results) }
}
