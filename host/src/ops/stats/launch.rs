//! Measuring and z-scores as a scoring, and the merging of moments.

use warpkit_kernels::score::Kernels;
use warpkit_kernels::stats::{Sink, narrow, wide};
use warpkit_std::GlobalPtr;

use crate::array::RawView;
use crate::element::{RealType, member};
use crate::error::Result;
use crate::ops::fused::{self, Fused};
use crate::ops::pointer;
use crate::ops::score::Scoring;
use crate::options::{NanPolicy, StatsOptions};
use crate::program::Value;

/// From this many times slower than `f32`, the `f64` instructions of statistics take longer than
/// reading the values.
const SLOW_F64: u32 = 8;

/// The dense arrays of a `Stats`: the bytes of the moments, then mean, variance and deviation.
pub(super) type StatsViews<'a> = [&'a RawView; 4];

/// The values that statistics are taken of: an array, or an expression.
pub(crate) struct Input<'a> {
    pub fused: Fused<'a>,
    pub value: Value,
    /// What the program's operands stretch to.
    pub shape: &'a [usize],
}

impl<'a> Input<'a> {
    pub fn of(view: &'a RawView) -> Self {
        let ((fused, value), shape) = (Fused::of(view), view.shape());
        Self {
            fused,
            value,
            shape,
        }
    }
}

/// What a call does with its input.
#[derive(Clone, Copy)]
pub(super) enum Work<'a> {
    Measure(StatsViews<'a>),
    Normalize {
        output: &'a RawView,
    },
    Score {
        moments: &'a RawView,
        output: &'a RawView,
    },
}

fn kernels_for(dtype: RealType, avoids_f64: bool) -> &'static Kernels<Sink> {
    match dtype {
        RealType::F32 if avoids_f64 => &narrow::F32,
        RealType::F32 => &wide::F32,
        RealType::F64 => &wide::F64,
    }
}

fn pointer_to<T>(view: Option<&RawView>) -> GlobalPtr<T> {
    view.map_or(GlobalPtr::null(), |view| pointer(view, 0))
}

fn sink(views: Option<StatsViews<'_>>, fitted: Option<&RawView>, options: StatsOptions) -> Sink {
    Sink {
        moments: pointer_to(views.map(|views| views[0])),
        summary: [1, 2, 3].map(|which| pointer_to(views.map(|views| views[which]))),
        fitted: pointer_to(fitted),
        ddof: options.ddof,
        omit_nan: options.nan == NanPolicy::Omit,
    }
}

/// Runs `work`.
///
/// # Safety
/// The options suit the input's shape. Statistics have the shape that they give and the input's
/// type. An output has the input's shape and type, and is the input itself or apart from it.
pub(super) unsafe fn run(
    op: &'static str,
    input: Input<'_>,
    work: Work<'_>,
    options: StatsOptions,
) -> Result<()> {
    let (measured, fitted, scores) = match work {
        Work::Measure(views) => (Some(views), None, None),
        Work::Normalize { output } => (None, None, Some(output)),
        Work::Score { moments, output } => (None, Some(moments), Some(output)),
    };
    let is_slow = input.fused.stream.device().info().f64_slowdown() >= SLOW_F64;
    let scoring = Scoring {
        kernels: kernels_for(member(input.value.dtype)?, is_slow || options.avoids_f64),
        sink: sink(measured, fitted, options),
        results: measured.as_ref().map_or(&[], |views| views),
        fitted,
        scores,
        clip: options.clip,
    };
    let is_reduced = |axis| options.axis.is_none_or(|wanted| axis == wanted);
    // SAFETY: the kernels are for the input's type, and the caller vouches for the arrays.
    unsafe { scoring.run(op, input, is_reduced) }
}

/// Fills `result` from one or two arrays of moments.
///
/// # Safety
/// Each of `parts` is dense, with moments for every element of `result`.
pub(super) unsafe fn summarize(
    op: &'static str,
    parts: &[&RawView],
    result: StatsViews<'_>,
    options: StatsOptions,
) -> Result<()> {
    let reducer = &kernels_for(member(result[1].dtype())?, false).reducer;
    let [first, second] = [0, 1].map(|which| pointer_to(parts.get(which).copied()));
    let (states, samples) = ([first, second, GlobalPtr::null()], result[1].len() as u64);
    let sink = sink(Some(result), None, options);
    // SAFETY: the caller ensures that every array has one entry for each sample.
    result[0]
        .stream()
        .enqueue(op, parts, &result, |queue| unsafe {
            fused::merge(queue, reducer, [samples, 1], states, sink)
        })
}
