//! A program with the arrays that it reads, and the launches that map and reduce it.
//!
//! All elementwise work and every reduction comes through here.

use smallvec::SmallVec;
use warpkit_kernels::fusion::operations::{eq, if_else};
use warpkit_kernels::fusion::{MAP, MAP_TILES};
use warpkit_kernels::reduce::merge::Merge;
use warpkit_kernels::reduce::{Kernels, Reduce};
use warpkit_std::{GlobalPtr, Kernel};

use crate::array::RawView;
use crate::device::{Queue, Stream};
use crate::element::{DType, Width};
use crate::error::{Result, during};
use crate::grid::Grid;
use crate::layout::Layout;
use crate::plan::divisor;
use crate::plan::fusion::{Launch, MapPlan, ReducePlan, Skeleton, merge_shape};
use crate::program::{Goals, MAX_ARGUMENTS, Operand, Program, Recipe, Value};

pub(crate) struct Fused<'a> {
    pub program: Program<'a>,
    pub reads: SmallVec<[&'a RawView; 4]>,
    pub stream: &'a Stream,
}

pub(super) fn operand(view: &RawView) -> Operand<'_> {
    Operand {
        layout: view.layout(),
        address: view.address(),
        width: Some(Width::of(view.dtype())),
    }
}

impl<'a> Fused<'a> {
    /// An empty program, whose work will go to `stream`.
    #[inline]
    pub fn new(stream: &'a Stream) -> Self {
        Self {
            program: Program::default(),
            reads: SmallVec::new(),
            stream,
        }
    }

    /// The elements of `view`.
    #[inline]
    pub fn read(&mut self, view: &'a RawView) -> Value {
        self.reads.push(view);
        self.program.elements(operand(view), view.dtype())
    }

    /// The program that only reads `view`, on its stream, and its value.
    #[inline]
    pub fn of(view: &'a RawView) -> (Self, Value) {
        let mut fused = Self::new(view.stream());
        let value = fused.read(view);
        (fused, value)
    }

    /// Stores `value`, as the type of `output`, to every element of that.
    ///
    /// # Errors
    /// If an operand does not stretch to the output's shape.
    ///
    /// # Safety
    /// The output may be written, and each array that is read either is the output, element for
    /// element, or does not overlap it.
    pub unsafe fn store(self, op: &'static str, value: Value, output: &RawView) -> Result<()> {
        let mut program = self.program.shortened();
        for operand in &program.operands {
            if operand.layout.shape[..] != *output.shape() {
                during(op, || operand.layout.broadcast(output.shape()))?;
            }
        }
        let value = program.cast(value, output.dtype());
        let step = program.encoded(value);
        let target = program.operand(operand(output));
        self.stream.enqueue(op, &self.reads, &[output], |queue| {
            if output.len() == 0 {
                return Ok(());
            }
            let plan = MapPlan::new(queue.info(), &program, target, step);
            // SAFETY: the operands are the views given to `enqueue`, which stretch to the output
            // as checked above. The caller ensures that they do not overlap it.
            unsafe { map(queue, &plan) }
        })
    }
}

/// # Safety
/// The queue may read the plan's operands and write its output, which no other operand overlaps
/// unless it is the output.
unsafe fn map(queue: &mut Queue<'_>, plan: &MapPlan) -> Result<()> {
    // SAFETY: the plan's parameters are for this skeleton, and the caller vouches for its operands.
    unsafe {
        match &plan.skeleton {
            Skeleton::Flat(flat) => launch(queue, &MAP, &plan.launch, plan.grid, flat),
            Skeleton::Tiles(tiles) => launch(queue, &MAP_TILES, &plan.launch, plan.grid, tiles),
        }
    }
}

/// Launches a pasted kernel.
///
/// # Safety
/// `pasted` was planned for `skeleton`, `grid` and `params`, and the queue may use what they name.
pub(super) unsafe fn launch<P: Copy>(
    queue: &mut Queue<'_>,
    skeleton: &'static Kernel<P>,
    pasted: &Launch,
    grid: Grid,
    params: &P,
) -> Result<()> {
    let stored;
    let arguments = if pasted.recipe.loads_arguments() {
        stored = [store_arguments(queue, &pasted.arguments)?];
        &stored[..]
    } else {
        &pasted.arguments
    };
    // SAFETY: the arguments are where the recipe wants them, and the caller ensures the rest.
    unsafe { queue.launch_pasted(skeleton, &pasted.recipe, grid, params, arguments) }
}

/// Puts `words` into scratch. They travel as the scalars of a small program, so that the host does
/// not wait for the stream as an upload would.
fn store_arguments(queue: &mut Queue<'_>, words: &[u64]) -> Result<u64> {
    const PER_LAUNCH: usize = 128;
    const { assert!(2 * PER_LAUNCH + 4 <= MAX_ARGUMENTS) };
    let first = queue.scratch(words.len().next_multiple_of(PER_LAUNCH) * size_of::<u64>())?;
    let layout = Layout::row_major(&[PER_LAUNCH]);
    for (number, words) in words.chunks(PER_LAUNCH).enumerate() {
        let mut program = Program::default();
        let index = program.offsets(&layout);
        let mut value = index;
        for place in 0..PER_LAUNCH {
            let word = program.scalar(words.get(place).copied().unwrap_or(0), DType::I64);
            let place = program.scalar(place as u64, DType::I64);
            let is_here = program.apply_as(eq, [DType::I64, DType::Mask], &[index, place])?;
            value = program.apply(if_else, &[is_here, word, value])?;
        }
        let target = program.operand(Operand {
            layout: &layout,
            address: first + (number * PER_LAUNCH * size_of::<u64>()) as u64,
            width: Some(Width::Bits64),
        });
        // SAFETY: the plan reads no memory, and writes this launch's own part of the scratch.
        unsafe {
            map(
                queue,
                &MapPlan::new(queue.info(), &program, target, value.step),
            )?
        };
    }
    Ok(first)
}

/// The layout whose offsets are the places of the results, when the axes of `shape` that
/// `is_reduced` names are reduced.
pub(super) fn places(shape: &[usize], is_reduced: impl Fn(usize) -> bool) -> Layout {
    let side = |axis| if is_reduced(axis) { 1 } else { shape[axis] };
    let kept: SmallVec<[_; 4]> = (0..shape.len()).map(side).collect();
    Layout::row_major(&kept)
}

/// Reduces each group with `splits` blocks, and merges their states if there are several.
///
/// # Safety
/// The queue may read the plan's operands, and write what `goals` and `sink` name. The sink has
/// room for each place, and `goals` reads the type that `kernels` take. It writes only with one
/// split, and the kernels of a scoring.
pub(super) unsafe fn reduce<Sink: Copy>(
    queue: &mut Queue<'_>,
    kernels: &Kernels<Sink>,
    (plan, splits): (&ReducePlan<'_>, u64),
    goals: Goals,
    sink: Sink,
) -> Result<()> {
    // SAFETY: the first kernel writes a state for each split of each group, and the second reads
    // them. The caller vouches for the operands and the sink.
    unsafe {
        let states = reduce_splits(queue, kernels, (plan, splits), goals, sink)?;
        if splits > 1 {
            let pointers = [states, GlobalPtr::null(), GlobalPtr::null()];
            merge(
                queue,
                kernels,
                [plan.sharing().groups, splits],
                pointers,
                sink,
            )?;
        }
    }
    Ok(())
}

/// As [`reduce`], but with several splits it only gives their states, in scratch.
///
/// # Safety
/// As for [`reduce`].
pub(super) unsafe fn reduce_splits<Sink: Copy>(
    queue: &mut Queue<'_>,
    kernels: &Kernels<Sink>,
    (plan, splits): (&ReducePlan<'_>, u64),
    goals: Goals,
    sink: Sink,
) -> Result<GlobalPtr<()>> {
    let mut states = GlobalPtr::null();
    if splits > 1 {
        let bytes = (plan.sharing().groups * splits) as usize * kernels.state_bytes;
        states = GlobalPtr::from_address(queue.scratch(bytes)?);
    }
    let (sharing, grid) = plan.split(splits);
    let pasted = plan.launch(kernels.reduce.info(), goals);
    let params = Reduce {
        sharing,
        states,
        sink,
    };
    // SAFETY: the scratch has a state for each split of each group, and the caller vouches for the
    // operands and the sink.
    unsafe { launch(queue, kernels.reduce, &pasted, grid, &params)? };
    Ok(states)
}

/// Merges `parts` of `states` for each of `groups`, and one of `extra` if that is not null. Writes
/// the states to `merged`, or if that is null, the results to `sink`.
///
/// # Safety
/// The queue may read that many states, and write that many states or results.
pub(super) unsafe fn merge<Sink: Copy>(
    queue: &mut Queue<'_>,
    kernels: &Kernels<Sink>,
    [groups, parts]: [u64; 2],
    [states, extra, merged]: [GlobalPtr<()>; 3],
    sink: Sink,
) -> Result<()> {
    let (lanes, grid) = merge_shape(groups, parts);
    let params = Merge {
        states,
        extra,
        merged,
        sink,
        groups,
        parts: parts as u32,
        lanes: divisor(lanes),
    };
    let recipe = Recipe::without_holes(kernels.merge.info());
    // SAFETY: the kernel has no holes, and the caller vouches for the states and the sink.
    unsafe { queue.launch_pasted(kernels.merge, &recipe, grid, &params, &[]) }
}
