//! Every kind of reduction, as a few steps before one of the kernel crate's reducers.

use warpkit_kernels::fusion::cast::Computed;
use warpkit_kernels::fusion::operations::{abs, add, if_else, is_nan, ranked};
use warpkit_kernels::reduce::{self as kernels, Kernels, Output};

use super::fused::{self, Fused};
use super::pointer;
use crate::array::RawView;
use crate::element::{DType, Width};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::fusion::ReducePlan;
use crate::program::{Goals, Program, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    Sum,
    Product,
    Mean,
    Min,
    Max,
    ArgMin,
    ArgMax,
    Any,
    All,
    NormL1,
    NormL2,
    NormMax,
}

/// A reduction of `value`, which has `shape`, over `axes`.
pub(crate) struct Reducing<'a> {
    pub reduction: Reduction,
    pub skips_nan: bool,
    pub value: Value,
    pub shape: &'a [usize],
    pub axes: &'a [usize],
}

impl Reducing<'_> {
    /// The values in a group.
    fn length(&self) -> usize {
        self.axes.iter().map(|&axis| self.shape[axis]).product()
    }

    /// Refuses an extreme of nothing.
    pub fn expect_values(&self) -> Result<()> {
        use Reduction::{ArgMax, ArgMin, Max, Min};
        if self.length() > 0 || !matches!(self.reduction, Min | Max | ArgMin | ArgMax) {
            return Ok(());
        }
        let Self { shape, axes, .. } = self;
        let message = format!("there are no values along axes {axes:?} of shape {shape:?}");
        Err(Error::unnamed(ErrorKind::Shape, message))
    }

    /// `value` as an `f64`, with `identity` for a NaN that is skipped.
    fn term(&self, program: &mut Program<'_>, value: Value, identity: f64) -> Result<Value> {
        let value = program.cast(value, DType::F64);
        if !self.skips_nan {
            return Ok(value);
        }
        let is_nan = program.apply_as(is_nan, [DType::F64, DType::Mask], &[value])?;
        let identity = program.scalar(identity.to_bits(), DType::F64);
        program.apply(if_else, &[is_nan, identity, value])
    }

    /// Adds the steps that lead to a reducer, and gives it with its input.
    fn prepare(
        &self,
        program: &mut Program<'_>,
        output: &mut Output,
    ) -> Result<(&'static Kernels<Output>, Value)> {
        use Reduction::*;
        let mut value = self.value;
        let is_float = Computed::of(value.dtype).is_float();
        if matches!(self.reduction, NormL1 | NormMax) {
            value = program.apply(abs, &[value])?;
        }
        Ok(match self.reduction {
            Sum if !is_float => (&kernels::INTEGER_SUM, program.cast(value, DType::I64)),
            Product if !is_float => (&kernels::INTEGER_PRODUCT, program.cast(value, DType::I64)),
            Sum | NormL1 => (&kernels::SUM, self.term(program, value, 0.0)?),
            Product => (&kernels::PRODUCT, self.term(program, value, 1.0)?),
            NormL2 => (&kernels::NORM, self.term(program, value, 0.0)?),
            Mean if self.skips_nan => (&kernels::MEAN_OF_NUMBERS, program.cast(value, DType::F64)),
            Mean => {
                output.divisor = self.length() as f64;
                (&kernels::SUM, program.cast(value, DType::F64))
            }
            // The largest of no magnitudes is 0, as their sum is.
            NormMax if self.length() == 0 => (&kernels::SUM, self.term(program, value, 0.0)?),
            NormMax if self.skips_nan => {
                let value = self.term(program, value, 0.0)?;
                let value = program.cast(value, self.value.dtype);
                self.keys(program, value, output)?
            }
            Min | Max | ArgMin | ArgMax | Any | All | NormMax => {
                self.keys(program, value, output)?
            }
        })
    }

    /// Keys whose largest is the extreme that is wanted.
    fn keys(
        &self,
        program: &mut Program<'_>,
        mut value: Value,
        output: &mut Output,
    ) -> Result<(&'static Kernels<Output>, Value)> {
        use Reduction::{All, ArgMax, ArgMin, Min};
        let (kernels, key) = match Width::of(value.dtype) {
            Width::Bits64 => (&kernels::LARGEST_64, DType::I64),
            Width::Bits8 | Width::Bits16 | Width::Bits32 => (&kernels::LARGEST_32, DType::U32),
        };
        let is_reversed = matches!(self.reduction, Min | ArgMin | All);
        output.flip = if is_reversed { u64::MAX } else { 0 };
        output.wants_position = matches!(self.reduction, ArgMin | ArgMax);
        output.skips_zero_keys = self.skips_nan;
        if output.wants_position && Computed::of(value.dtype).is_float() {
            // Adding zero turns -0 into +0, so that the two tie.
            let zero = program.scalar(0, value.dtype);
            value = program.apply(add, &[value, zero])?;
        }
        let flip = program.scalar(output.flip, key);
        let nan_key = program.scalar(if self.skips_nan { 0 } else { u64::MAX }, key);
        let keys = program.apply_as(ranked, [value.dtype, key], &[value, flip, nan_key])?;
        Ok((kernels, keys))
    }

    /// Writes every element of `results`.
    ///
    /// # Safety
    /// The operands of `fused` stretch to the shape, and the axes are its own, each named once.
    /// `results` is a new row-major array with the other axes, of the type that the reduction gives.
    pub unsafe fn run(&self, op: &'static str, fused: Fused<'_>, results: &RawView) -> Result<()> {
        let is_reduced = |axis| self.axes.contains(&axis);
        let places = fused::places(self.shape, is_reduced);
        let mut program = fused.program.shortened();
        let mut output = Output::new(pointer(results, 0), results.dtype());
        let (kernels, value) = self.prepare(&mut program, &mut output)?;
        let goals = Goals {
            read: Some(value.step),
            place: Some(program.operand(Program::without_memory(&places))),
            ..Goals::default()
        };
        fused.stream.enqueue(op, &fused.reads, &[results], |queue| {
            let (device, in_order) = (queue.info(), output.wants_position);
            let plan = ReducePlan::new(device, &program, self.shape, is_reduced, in_order);
            let splits = plan.splits(device, kernels.reduce.info().bounds());
            // SAFETY: the operands are the views given to `enqueue`, `prepare` gave the reducer's
            // type, and the caller ensures a result for each place.
            unsafe { fused::reduce(queue, kernels, (&plan, splits), goals, output) }
        })
    }
}
