//! The kernels of one call that measures, scores, or both.

use smallvec::SmallVec;
use warpkit_kernels::fusion::operations::{maximum, minimum, mul, mul_add, sub};
use warpkit_kernels::reduce::Kernels;
use warpkit_kernels::stats::{self as kernels, Moments, Rows, Score, Sink};
use warpkit_std::{GlobalPtr, Kernel};

use crate::array::RawView;
use crate::device::Queue;
use crate::element::{DType, RealType, member};
use crate::error::Result;
use crate::ops::fused::{self, Fused};
use crate::ops::pointer;
use crate::options::{NanPolicy, StatsOptions};
use crate::plan::fusion::ReducePlan;
use crate::plan::stats::RowsPlan;
use crate::program::{Goals, Program, Value};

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

    /// The array, if the input is nothing more.
    fn plain(&self) -> Option<&'a RawView> {
        let is_plain = self.fused.program.steps.len() == 1;
        self.fused.reads.first().copied().filter(|_| is_plain)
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

fn kernels_for(dtype: DType) -> Result<(&'static Kernels<Sink>, &'static Kernel<Rows>)> {
    Ok(match member(dtype)? {
        RealType::F32 => (&kernels::MOMENTS_F32, &kernels::ROWS_F32),
        RealType::F64 => (&kernels::MOMENTS_F64, &kernels::ROWS_F64),
    })
}

fn pointer_to<T>(view: Option<&RawView>) -> GlobalPtr<T> {
    view.map_or(GlobalPtr::null(), |view| pointer(view, 0))
}

fn sink(views: Option<StatsViews<'_>>, options: StatsOptions) -> Sink {
    Sink {
        moments: pointer_to(views.map(|views| views[0])),
        summary: [1, 2, 3].map(|which| pointer_to(views.map(|views| views[which]))),
        ddof: options.ddof.into(),
        omit_nan: options.nan == NanPolicy::Omit,
        then_scores: false,
    }
}

/// The z-score of `value`, from the terms of the scaler that the skeleton gives.
fn z_score(program: &mut Program<'_>, value: Value, clip: Option<f64>) -> Result<Value> {
    let [a, b, c, d] = [0, 1, 2, 3].map(|which| program.given(which, DType::F64));
    let mut score = program.cast(value, DType::F64);
    score = program.apply(mul_add, &[score, a, b])?;
    score = program.apply(sub, &[score, c])?;
    score = program.apply(mul, &[score, d])?;
    score = program.cast(score, value.dtype);
    if let Some(limit) = clip {
        let [low, high] = [-limit, limit].map(|bound| {
            let bound = program.scalar(bound.to_bits(), DType::F64);
            program.cast(bound, value.dtype)
        });
        score = program.apply(maximum, &[score, low])?;
        score = program.apply(minimum, &[score, high])?;
    }
    Ok(score)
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
    let (measured, given, output) = match work {
        Work::Measure(views) => (Some(views), None, None),
        Work::Normalize { output } => (None, None, Some(output)),
        Work::Score { moments, output } => (None, Some(moments), Some(output)),
    };
    let (shape, dtype, stream) = (input.shape, input.value.dtype, input.fused.stream);
    let reads: SmallVec<[_; 4]> = input.fused.reads.iter().copied().chain(given).collect();
    let writes: SmallVec<[_; 4]> = measured.into_iter().flatten().chain(output).collect();
    let ((reducer, rows_kernel), sink) = (kernels_for(dtype)?, sink(measured, options));
    let is_empty = shape.contains(&0);
    if is_empty && measured.is_none() {
        return stream.enqueue(op, &reads, &writes, |_| Ok(()));
    }

    let device = stream.device().info();
    if let Some(view) = input.plain().filter(|_| !is_empty)
        && let strides = [view.strides(), output.unwrap_or(view).strides()]
        && let Some(plan) = RowsPlan::new(device, shape, strides, options.axis, dtype.size() as u64)
    {
        let params = Rows {
            input: pointer(view, 0),
            output: pointer_to(output),
            given: pointer_to(given),
            sink,
            clip: options.clip.unwrap_or(f64::INFINITY),
            rows_per_block: plan.rows_per_block,
            lanes: plan.lanes,
            tiling: plan.tiling,
            row: plan.row,
            runs: plan.runs,
        };
        // SAFETY: the plan is of the views' own layouts, which the caller has checked.
        return stream.enqueue(op, &reads, &writes, |queue| unsafe {
            queue.launch(rows_kernel, plan.grid, &params)
        });
    }

    let is_reduced = |axis| options.axis.is_none_or(|wanted| axis == wanted);
    let places = fused::places(shape, is_reduced);
    let mut program = input.fused.program.shortened();
    let mut goals = Goals {
        read: Some(input.value.step),
        place: Some(program.operand(Program::without_memory(&places))),
        ..Goals::default()
    };
    if let Some(output) = output {
        let score = z_score(&mut program, input.value, options.clip)?;
        goals.write = Some((program.operand(fused::operand(output)), score.step));
    }
    let plan = ReducePlan::new(device, &program, shape, is_reduced, false);
    // SAFETY: the operands are the views given to `enqueue`, whose shapes the caller has checked.
    stream.enqueue(op, &reads, &writes, |queue| unsafe {
        launch(queue, reducer, &plan, goals, pointer_to(given), sink)
    })
}

/// Measures unless moments are `given`, and scores if `goals` write. That takes three launches if
/// blocks have to share samples.
///
/// # Safety
/// As for [`fused::reduce`], and `given` is null or has moments for each place.
unsafe fn launch(
    queue: &mut Queue<'_>,
    reducer: &Kernels<Sink>,
    plan: &ReducePlan<'_>,
    goals: Goals,
    mut given: GlobalPtr<Moments>,
    mut sink: Sink,
) -> Result<()> {
    if given.is_null() {
        let splits = plan.splits(queue.info(), reducer.reduce.info());
        if splits == 1 || goals.write.is_none() {
            sink.then_scores = goals.write.is_some();
            // SAFETY: the caller ensures what `reduce` requires, and one split may score.
            return unsafe { fused::reduce(queue, reducer, (plan, splits), goals, sink) };
        }
        let bytes = plan.groups() as usize * size_of::<Moments>();
        given = GlobalPtr::from_address(queue.scratch(bytes)?);
        sink.moments = given;
        let measuring = Goals {
            write: None,
            ..goals
        };
        // SAFETY: the scratch has moments for each place, and the caller ensures the rest.
        unsafe { fused::reduce(queue, reducer, (plan, splits), measuring, sink)? };
    }
    let (sharing, grid) = plan.split(plan.chunks());
    let scoring = Goals {
        read: None,
        ..goals
    };
    let pasted = plan.launch(kernels::SCORE.info(), scoring);
    let params = Score {
        sharing,
        given,
        ddof: sink.ddof,
    };
    // SAFETY: each place has moments by now, and the caller vouches for the operands.
    unsafe { fused::launch(queue, &kernels::SCORE, &pasted, grid, &params) }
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
    let ((reducer, _), samples) = (kernels_for(result[1].dtype())?, result[1].len() as u64);
    let states = [0, 1].map(|which| pointer_to(parts.get(which).copied()));
    let sink = sink(Some(result), options);
    // SAFETY: the caller ensures that every array has one entry for each sample.
    result[0]
        .stream()
        .enqueue(op, parts, &result, |queue| unsafe {
            fused::merge(queue, reducer, [samples, 1], states, sink)
        })
}
