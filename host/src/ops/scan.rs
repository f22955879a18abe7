//! Every kind of scan, as a few steps before and after one of the kernel crate's skeletons.

use warpkit_kernels::fusion::cast::Computed;
use warpkit_kernels::fusion::operations::{ranked, unranked};
use warpkit_kernels::scan::{self as kernels, Skeleton};
use warpkit_std::GlobalPtr;

use super::fused::{self, operand};
use super::stats::Input;
use crate::array::RawView;
use crate::element::{DType, Width};
use crate::error::Result;
use crate::plan::fusion::scan::{ScanPlan, is_transposed};
use crate::program::{Goals, Program, Value};

/// The counter of tiles has a cache line to itself, ahead of the nodes.
const COUNTER_BYTES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Running {
    Sum,
    Product,
    Min,
    Max,
}

impl Running {
    /// Adds the steps around a skeleton. Gives it, with the value that it reads and the result.
    fn prepare(
        self,
        program: &mut Program<'_>,
        value: Value,
    ) -> Result<(&'static Skeleton, [Value; 2])> {
        let computed = Computed::of(value.dtype);
        let (skeleton, dtype) = match self {
            Self::Sum if computed == Computed::F32 => (&kernels::SUM_F32, DType::F32),
            Self::Sum if computed.is_float() => (&kernels::SUM_F64, DType::F64),
            Self::Sum => (&kernels::INTEGER_SUM, DType::I64),
            Self::Product if computed.is_float() => (&kernels::PRODUCT, DType::F64),
            Self::Product => (&kernels::INTEGER_PRODUCT, DType::I64),
            Self::Min | Self::Max => return self.by_keys(program, value),
        };
        Ok((
            skeleton,
            [program.cast(value, dtype), program.handed(dtype)],
        ))
    }

    /// An extreme is the largest key, and NaN has the largest of all.
    fn by_keys(
        self,
        program: &mut Program<'_>,
        value: Value,
    ) -> Result<(&'static Skeleton, [Value; 2])> {
        let (skeleton, key) = match Width::of(value.dtype) {
            Width::Bits64 => (&kernels::LARGEST_64, DType::I64),
            Width::Bits8 | Width::Bits16 | Width::Bits32 => (&kernels::LARGEST_32, DType::U32),
        };
        let flip = program.scalar(if self == Self::Min { u64::MAX } else { 0 }, key);
        let nan_key = program.scalar(u64::MAX, key);
        let keys = program.apply_as(ranked, [value.dtype, key], &[value, flip, nan_key])?;
        let largest = program.handed(key);
        let extreme = program.apply_as(unranked, [value.dtype; 2], &[largest, flip])?;
        Ok((skeleton, [keys, extreme]))
    }

    /// Writes every element of `output`.
    ///
    /// # Safety
    /// The input has `axis`. The output is row-major, has its shape and may be written, and each array that is
    /// read either is the output, element for element, or does not overlap it.
    pub unsafe fn run(
        self,
        op: &'static str,
        input: Input<'_>,
        axis: usize,
        output: &RawView,
    ) -> Result<()> {
        let Input {
            fused,
            value,
            shape,
        } = input;
        // Storing a 16-bit float would round an expression early.
        let is_exact = Width::of(value.dtype) != Width::Bits16 || fused.program.steps.len() <= 2;
        if is_exact
            && fused
                .reads
                .iter()
                .any(|view| is_transposed(view.layout(), output.len()))
        {
            // SAFETY: the caller vouches for the output, which is then the one array that is read.
            return unsafe {
                fused.store(op, value, output)?;
                self.run(op, Input::of(output), axis, output)
            };
        }
        let mut program = fused.program.shortened();
        let (skeleton, [read, result]) = self.prepare(&mut program, value)?;
        let result = program.cast(result, output.dtype());
        let goals = Goals {
            read: Some(read.step),
            write: Some((program.operand(operand(output)), program.encoded(result))),
            ..Goals::default()
        };
        fused.stream.enqueue(op, &fused.reads, &[output], |queue| {
            if output.len() == 0 {
                return Ok(());
            }
            let mut plan = ScanPlan::new(queue.info(), &program, (shape, axis), skeleton, goals);
            if let Some(bytes) = plan.tree_bytes {
                let (scratch, tree) =
                    (queue.scratch(COUNTER_BYTES + bytes)?, &mut plan.params.tree);
                // SAFETY: these are the bytes of the scratch.
                unsafe { queue.zero(scratch, COUNTER_BYTES + bytes)? };
                tree.counter = GlobalPtr::from_address(scratch);
                tree.nodes = GlobalPtr::from_address(scratch + COUNTER_BYTES as u64);
            }
            // SAFETY: the operands are the views given to `enqueue`, `prepare` gave the skeleton's
            // type, and the tree is as the plan asked. The caller vouches for the output.
            unsafe {
                fused::launch(
                    queue,
                    skeleton.kernel,
                    &plan.launch,
                    plan.grid,
                    &plan.params,
                )
            }
        })
    }
}
