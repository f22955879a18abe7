//! Quantiles: each is interpolated between two neighbours of a sorted line.

use warpkit_kernels::fusion::operations::{add, eq, if_else, is_finite, is_nan, mul, sub};

use super::{Direction, Wanted};
use crate::array::RawView;
use crate::element::DType;
use crate::error::{Error, ErrorKind, Result};
use crate::layout::Layout;
use crate::ops::fused::Fused;
use crate::ops::stats::Input;
use crate::program::{Program, Value};

/// Refuses a share that is no quantile's.
pub(crate) fn expect_shares(shares: &[f64]) -> Result<()> {
    match shares.iter().find(|share| !(0.0..=1.0).contains(*share)) {
        Some(share) => {
            let message = format!("a quantile is from 0 to 1, but one is {share}");
            Err(Error::unnamed(ErrorKind::InvalidArgument, message))
        }
        None => Ok(()),
    }
}

/// The value that is `weight` of the way from `low` to `high`, which are `f64`.
fn interpolate(program: &mut Program<'_>, [low, high]: [Value; 2], weight: f64) -> Result<Value> {
    let mut scaled = |value, factor: f64| {
        let factor = program.scalar(factor.to_bits(), DType::F64);
        program.apply(mul, &[value, factor])
    };
    let shares = [scaled(low, 1.0 - weight)?, scaled(high, weight)?];
    let mixed = program.apply(add, &shares)?;

    // A step from the nearer end is exact at both, and never leaves the two behind.
    let (near, step) = match weight < 0.5 {
        true => (low, weight),
        false => (high, weight - 1.0),
    };
    let gap = program.apply(sub, &[high, low])?;
    let step = program.scalar(step.to_bits(), DType::F64);
    let step = program.apply(mul, &[gap, step])?;
    let stepped = program.apply(add, &[near, step])?;

    // The gap overflows between huge values, and is of no use beside an infinite one.
    let has_gap = program.apply_as(is_finite, [DType::F64, DType::Mask], &[gap])?;
    let between = program.apply(if_else, &[has_gap, stepped, mixed])?;
    let are_equal = program.apply_as(eq, [DType::F64, DType::Mask], &[low, high])?;
    program.apply(if_else, &[are_equal, low, between])
}

impl Input<'_> {
    /// Writes the quantile for each of `shares` of each line along `axis`, or of all the values.
    ///
    /// # Safety
    /// The axis exists, the shares are from 0 to 1, and `results` is a new row-major array of
    /// floats with an element for each line for each share.
    pub unsafe fn quantiles(
        self,
        op: &'static str,
        axis: Option<usize>,
        shares: &[f64],
        results: &RawView,
    ) -> Result<()> {
        if results.len() == 0 {
            return Ok(());
        }
        let count = results.len() / shares.len();
        let length = self.shape.iter().product::<usize>() / count;
        if length == 0 {
            let mut fused = Fused::new(self.fused.stream);
            let nan = fused.program.scalar(f64::NAN.to_bits(), DType::F64);
            // SAFETY: the caller ensures that the results may be written, and no array is read.
            return unsafe { fused.store(op, nan, results) };
        }
        let lines = self.lines(op, axis, Direction::Ascending, length)?;
        let sorted = lines.first(length, Wanted::VALUES)?.values;
        let sorted = sorted.expect("the values were wanted");

        let rows = Layout::row_major(&[shares.len(), count]);
        for (row, share) in shares.iter().enumerate() {
            let place = share * (length - 1) as f64;
            let ranks = [place.floor(), place.ceil(), f64::INFINITY];
            let mut columns = Vec::new();
            for rank in ranks {
                let column = sorted
                    .layout()
                    .indexed(1, (rank as usize).min(length - 1))?;
                columns.push(sorted.with_layout(column));
            }
            let mut fused = Fused::new(results.stream());
            let [low, high, last] = [0, 1, 2].map(|which| {
                let value = fused.read(&columns[which]);
                fused.program.cast(value, DType::F64)
            });
            let program = &mut fused.program;
            let quantile = interpolate(program, [low, high], place.fract())?;
            // NaN sorts last, and one is enough to make every quantile NaN.
            let has_nan = program.apply_as(is_nan, [DType::F64, DType::Mask], &[last])?;
            let quantile = program.apply(if_else, &[has_nan, last, quantile])?;
            // SAFETY: the caller ensures that this row of the results exists and is new.
            unsafe { fused.store(op, quantile, &results.with_layout(rows.indexed(0, row)?)) }?;
        }
        Ok(())
    }
}
