//! The launches that order lines.

use smallvec::SmallVec;
use warpkit_kernels::fusion::operations::bitxor;
use warpkit_kernels::sort::key::Fragments;
use warpkit_kernels::sort::radix::{Digit, Pass, Pivot};
use warpkit_kernels::sort::{Job, PLACE, REFINE, Sizes, given};
use warpkit_std::{GlobalPtr, Kernel};

use super::{Direction, Ranked, Wanted};
use crate::array::RawView;
use crate::backend::Placement;
use crate::device::{Queue, Stream};
use crate::element::{DType, Width};
use crate::error::Result;
use crate::grid::Grid;
use crate::ops::fused::{self, Fused};
use crate::ops::pointer;
use crate::ops::stats::Input;
use crate::plan::fusion::sort::{self as plan, LinesPlan, RadixPlan, Stage};
use crate::program::Step::{Call, Given};
use crate::program::{ByAddress, Goals, Recipe, StepId, Value};

/// A program that reads the stored bits of lines, and orders such bits.
pub(super) struct Reader<'a> {
    fused: Fused<'a>,
    word: StepId,
    key: StepId,
    /// The step of each [`Digit`].
    digits: [StepId; 3],
    shape: &'a [usize],
    axis: Option<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(mut input: Input<'a>, axis: Option<usize>, direction: Direction) -> Result<Self> {
        let (program, dtype) = (&mut input.fused.program, input.value.dtype);
        let word = program.encoded(input.value);
        let [stored, shift, pivot] =
            [given::WORD, given::SHIFT, given::PIVOT].map(|which| program.push(Given(which)));
        let is_wide = Width::of(dtype) == Width::Bits64;
        let mut key = Value {
            step: program.call(Fragments::of(dtype).key, stored),
            dtype: if is_wide { DType::I64 } else { DType::U32 },
        };
        if direction == Direction::Descending {
            let all_bits = program.scalar(u64::MAX >> (64 - 8 * dtype.size()), key.dtype);
            key = program.apply(bitxor, &[key, all_bits])?;
        }
        let digits = [Digit::Byte, Digit::ByteNearPivot, Digit::SideOfPivot].map(|digit| {
            let inputs = [key.step, shift, pivot].map(Some);
            program.push(Call(ByAddress(digit.fragment(is_wide)), inputs))
        });
        Ok(Self {
            fused: input.fused,
            word,
            key: key.step,
            digits,
            shape: input.shape,
            axis,
        })
    }
}

pub(super) enum Source<'a> {
    Input(Box<Reader<'a>>),
    /// A dense matrix that an earlier step has made.
    Rows(RawView),
}

/// At least one line, of at least one element.
pub(super) struct Lines<'a> {
    pub op: &'static str,
    pub stream: &'a Stream,
    pub source: Source<'a>,
    /// With rows that were moved, the index that each element had in the caller's line.
    pub origins: Option<RawView>,
    pub dtype: DType,
    pub direction: Direction,
    pub length: usize,
    pub count: usize,
    /// Whether an index in the caller's lines may need more than 32 bits.
    pub has_long_indices: bool,
}

impl Ranked {
    /// Arrays of `shape` that are not yet written.
    pub(super) fn allocate(
        stream: &Stream,
        shape: &[usize],
        dtype: DType,
        wanted: Wanted,
    ) -> Result<Self> {
        let array = |dtype| RawView::allocate(stream, shape, dtype, Placement::Device);
        Ok(Self {
            values: wanted.values.then(|| array(dtype)).transpose()?,
            indices: wanted.indices.map(array).transpose()?,
        })
    }
}

/// The launches of one step, which share their input and their results.
struct Step<'a, 'q, 'r> {
    queue: &'a mut Queue<'q>,
    reader: &'a Reader<'r>,
    plan: LinesPlan<'a>,
    job: Job,
    sizes: Sizes,
    width: Width,
    has_long_indices: bool,
}

impl Step<'_, '_, '_> {
    /// Launches a skeleton that orders by `digit`, or without one, by whole keys.
    ///
    /// # Safety
    /// The stage was planned for this step's job, and whatever else it names is ready for it.
    /// `sizes` are the step's own, unless the skeleton uses none of the job's arrays.
    unsafe fn launch<P: Copy>(
        &mut self,
        stage: &Stage<P>,
        sizes: Sizes,
        digit: Option<Digit>,
    ) -> Result<()> {
        let reader = self.reader;
        let goals = Goals {
            read: Some(reader.word),
            apply: Some(digit.map_or(reader.key, |digit| reader.digits[digit as usize])),
            ..Goals::default()
        };
        let (skeleton, variant) = (stage.skeleton, sizes.variant(stage.choice));
        let pasted = (self.plan).launch(skeleton.info(), stage.batch, variant, goals);
        // SAFETY: `Lines::step` has made the job's arrays, and given them and the operands to
        // `enqueue`. The caller ensures the rest.
        unsafe { fused::launch(self.queue, skeleton, &pasted, stage.grid, &stage.params) }
    }

    /// # Safety
    /// The grid is as `kernel` asks, which has no holes, and `pass` is counted.
    unsafe fn launch_plain(
        &mut self,
        kernel: &'static Kernel<Pass>,
        grid: Grid,
        pass: &Pass,
    ) -> Result<()> {
        let recipe = Recipe::without_holes(kernel.info());
        // SAFETY: the pass names only scratch, and the caller ensures what the kernel asks.
        unsafe { self.queue.launch_pasted(kernel, &recipe, grid, pass, &[]) }
    }

    /// The plan of a radix pass, and its parameters with new tables.
    fn radix(&mut self, pivots: u64) -> Result<(RadixPlan, Pass)> {
        let index_bytes = match self.has_long_indices {
            true => self.sizes.indices,
            false => self.sizes.indices.min(4),
        };
        let plan = RadixPlan::new(self.queue.info(), self.job, self.width, index_bytes.into());
        let bytes: u64 = plan.table_bytes().iter().sum();
        let pass = plan.pass(self.queue.scratch(bytes as usize)?, pivots);
        Ok((plan, pass))
    }

    /// # Safety
    /// The plan and the tables are from [`radix`](Self::radix). If `digit` needs pivots, the pass
    /// has a written one for each line.
    unsafe fn count(&mut self, plan: &RadixPlan, pass: Pass, digit: Digit) -> Result<()> {
        let [sum_bytes, ..] = plan.table_bytes();
        // SAFETY: the caller ensures the tables and the pivots, and counting writes no result.
        unsafe {
            self.queue.zero(pass.sums.address(), sum_bytes as usize)?;
            self.launch(&plan.count(pass), Sizes::default(), Some(digit))
        }
    }

    /// Writes the results in the order of their digits.
    ///
    /// # Safety
    /// As for [`count`](Self::count).
    unsafe fn pass(&mut self, plan: &RadixPlan, pass: Pass, digit: Digit) -> Result<()> {
        let scatter = plan.scatter(pass, self.has_long_indices && self.sizes.indices > 0);
        // SAFETY: the caller ensures what counting needs, and the others have the same parameters.
        unsafe {
            self.count(plan, pass, digit)?;
            self.launch_plain(&PLACE, plan.spans(), &pass)?;
            self.launch(&scatter, self.sizes, Some(digit))
        }
    }

    fn sort_by_byte(&mut self, byte: u32) -> Result<()> {
        let (plan, mut pass) = self.radix(0)?;
        pass.shift = byte * u8::BITS;
        // SAFETY: the plan and the tables are this step's, and these digits need no pivots.
        unsafe { self.pass(&plan, pass, Digit::Byte) }
    }

    /// Finds in each line the key of the last element that is kept, and splits the line there.
    fn select(&mut self) -> Result<()> {
        let bytes = (self.job.lines as usize).saturating_mul(size_of::<Pivot>());
        let pivots = self.queue.scratch(bytes)?;
        let (plan, mut pass) = self.radix(pivots)?;
        // SAFETY: the scratch has a pivot for each line, and each refinement follows its count.
        unsafe {
            self.queue.zero(pivots, bytes)?;
            for byte in (0..self.width as u32).rev() {
                pass.shift = byte * u8::BITS;
                self.count(&plan, pass, Digit::ByteNearPivot)?;
                self.launch_plain(&REFINE, Grid::blocks(self.job.lines), &pass)?;
            }
            self.pass(&plan, pass, Digit::SideOfPivot)
        }
    }
}

impl Lines<'_> {
    /// What a step must give for a later one to give `wanted`.
    pub fn carried(&self, wanted: Wanted) -> Wanted {
        let index = match self.has_long_indices {
            true => DType::I64,
            false => DType::U32,
        };
        Wanted {
            values: true,
            indices: wanted.indices.map(|_| index),
        }
    }

    /// The lines that a step has [`carried`](Self::carried) into `rows`.
    pub fn replaced_by(self, rows: Ranked) -> Self {
        let values = rows.values.expect("values are always carried");
        Self {
            length: values.shape()[1],
            source: Source::Rows(values),
            origins: rows.indices,
            ..self
        }
    }

    /// New rows with `kept` elements from each of a line's `parts`, which `work` writes.
    fn step(
        &self,
        [kept, parts]: [usize; 2],
        wanted: Wanted,
        work: impl FnOnce(&mut Step<'_, '_, '_>) -> Result<()>,
    ) -> Result<Ranked> {
        let shape = [self.count, kept * parts];
        let results = Ranked::allocate(self.stream, &shape, self.dtype, wanted)?;
        let arrays = [&self.origins, &results.values, &results.indices].map(Option::as_ref);
        let [origins, values, indices] =
            arrays.map(|array| array.map_or(GlobalPtr::null(), |array| pointer(array, 0)));
        let job = Job {
            length: self.length as u64,
            lines: self.count as u64,
            kept: kept as u64,
            origins,
            values,
            indices,
        };
        let [origins, values, indices] =
            arrays.map(|array| array.map_or(0, |array| array.dtype().size() as u8));
        let sizes = Sizes {
            origins,
            values,
            indices,
        };

        let run = |reader: &Reader<'_>| {
            let mut reads: SmallVec<[_; 4]> = reader.fused.reads.iter().copied().collect();
            reads.extend(arrays[0]);
            let writes: SmallVec<[_; 2]> = arrays[1..].iter().flatten().copied().collect();
            self.stream.enqueue(self.op, &reads, &writes, |queue| {
                let program = &reader.fused.program;
                work(&mut Step {
                    plan: LinesPlan::new(queue.info(), program, reader.shape, reader.axis),
                    queue,
                    reader,
                    job,
                    sizes,
                    width: Width::of(self.dtype),
                    has_long_indices: self.has_long_indices,
                })
            })
        };
        match &self.source {
            Source::Input(reader) => run(reader),
            Source::Rows(rows) => run(&Reader::new(Input::of(rows), Some(1), self.direction)?),
        }?;
        Ok(results)
    }

    /// The first `kept` of each line, which fits a block's network.
    pub fn network(&self, kept: usize, wanted: Wanted) -> Result<Ranked> {
        self.step([kept, 1], wanted, |step| {
            let stage = plan::network(step.queue.info(), step.job, step.width);
            // SAFETY: the stage is planned for this job, and names nothing else.
            unsafe { step.launch(&stage, step.sizes, None) }
        })
    }

    pub fn top_parts(&self, kept: usize) -> usize {
        let sides = [self.count, self.length, kept].map(|side| side as u64);
        plan::top_parts(self.stream.device().info(), sides) as usize
    }

    /// The first `kept` of each of a line's [`top_parts`](Self::top_parts).
    pub fn top(&self, kept: usize, parts: usize, wanted: Wanted) -> Result<Ranked> {
        self.step([kept, parts], wanted, |step| {
            let stage = plan::top(step.job, step.width, parts as u64);
            // SAFETY: the stage is planned for this job, and names nothing else.
            unsafe { step.launch(&stage, step.sizes, None) }
        })
    }

    /// The lines, in the order of byte number `byte` of their keys.
    pub fn sort_by_byte(&self, byte: u32, wanted: Wanted) -> Result<Ranked> {
        self.step([self.length, 1], wanted, |step| step.sort_by_byte(byte))
    }

    /// The first `kept` of each line, not yet sorted. Ties are in their order.
    pub fn select(&self, kept: usize, wanted: Wanted) -> Result<Ranked> {
        self.step([kept, 1], wanted, |step| step.select())
    }
}
