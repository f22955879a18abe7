//! `softmax`, `log_softmax` and `logsumexp`, as one scoring.

use warpkit_kernels::score::softmax::{self as kernels, Sink};
use warpkit_std::GlobalPtr;

use super::pointer;
use super::score::Scoring;
use super::stats::Input;
use crate::array::RawView;
use crate::element::{FloatType, member};
use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    Softmax,
    LogSoftmax,
    LogSumExp,
}

/// Writes every element of `output`.
///
/// # Safety
/// The axes are the input's own, each named once. `output` is a new row-major array of the input's
/// type. It has the input's shape, but for `logsumexp` without those axes.
pub(crate) unsafe fn run(
    op: &'static str,
    input: Input<'_>,
    axes: &[usize],
    wanted: Wanted,
    output: &RawView,
) -> Result<()> {
    let scores = (wanted != Wanted::LogSumExp).then_some(output);
    let scoring = Scoring {
        kernels: match member(input.value.dtype)? {
            FloatType::F16 | FloatType::Bf16 | FloatType::F32 => &kernels::F32,
            FloatType::F64 => &kernels::F64,
        },
        sink: Sink {
            results: scores.map_or(pointer(output, 0), |_| GlobalPtr::null()),
            dtype: output.dtype(),
            is_log: wanted == Wanted::LogSoftmax,
        },
        results: if scores.is_none() { &[output] } else { &[] },
        fitted: None,
        scores,
        clip: None,
    };
    // SAFETY: the kernels take what the input is computed in, and the caller ensures the rest.
    unsafe { scoring.run(op, input, |axis| axes.contains(&axis)) }
}
