//! The launches that order lines.

use smallvec::SmallVec;
use warpkit_kernels::fusion::operations::bitxor;
use warpkit_kernels::sort::key::Fragments;
use warpkit_kernels::sort::radix::{Digit, Pass, Pivot, choice};
use warpkit_kernels::sort::{Job, REFINE, Sizes, given};
use warpkit_std::GlobalPtr;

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
    unsafe fn launch<P: Copy>(
        &mut self,
        stage: &Stage<P>,
        variant: u32,
        digit: Option<Digit>,
    ) -> Result<()> {
        let reader = self.reader;
        let goals = Goals {
            read: Some(reader.word),
            apply: Some(digit.map_or(reader.key, |digit| reader.digits[digit as usize])),
            ..Goals::default()
        };
        let pasted = (self.plan).launch(stage.skeleton.info(), stage.batch, variant, goals);
        // SAFETY: `Lines::step` has made the job's arrays, and given them and the operands to
        // `enqueue`. The caller ensures the rest.
        unsafe {
            fused::launch(
                self.queue,
                stage.skeleton,
                &pasted,
                stage.grid,
                &stage.params,
            )
        }
    }

    fn radix(&mut self, pivots: u64) -> Result<Radix> {
        let index_bytes = match self.has_long_indices {
            true => self.sizes.indices,
            false => self.sizes.indices.min(4),
        };
        let plan = RadixPlan::new(self.queue.info(), &self.job, self.width, index_bytes.into());
        let [count_bytes, sum_bytes] = plan.table_bytes();
        let sums = self.queue.scratch(sum_bytes + count_bytes)?;
        let tables = [sums + sum_bytes as u64, sums, pivots];
        Ok(Radix { plan, tables })
    }

    /// Counts the digits that byte number `byte` gives.
    ///
    /// # Safety
    /// `radix` is this step's own. If `digit` needs pivots, it has a written one for each line.
    unsafe fn count(&mut self, radix: &Radix, byte: u32, digit: Digit) -> Result<Pass> {
        let pass = radix.plan.pass(self.job, byte, radix.tables);
        let [_, sum_bytes] = radix.plan.table_bytes();
        // SAFETY: the tables are scratch of the plan's sizes, and the caller ensures the pivots.
        unsafe {
            self.queue.zero(pass.sums.address(), sum_bytes)?;
            self.launch(&radix.plan.count(pass), 0, Some(digit))?;
        }
        Ok(pass)
    }

    /// Writes the results in the order of those digits.
    ///
    /// # Safety
    /// As for [`count`](Self::count).
    unsafe fn pass(&mut self, radix: &Radix, byte: u32, digit: Digit) -> Result<()> {
        let chosen = |is_wanted: bool, bit: u8| if is_wanted { bit } else { 0 };
        let choice = chosen(self.job.kept < self.job.length, choice::DROPS)
            | chosen(
                self.has_long_indices && self.sizes.indices > 0,
                choice::LONG_INDICES,
            );
        // SAFETY: the caller ensures what counting needs, and the scatter has the same parameters.
        unsafe {
            let pass = self.count(radix, byte, digit)?;
            self.launch(
                &radix.plan.scatter(pass),
                self.sizes.variant(choice),
                Some(digit),
            )
        }
    }

    /// Finds in each line the key of the last element that the job keeps.
    fn find_pivots(&mut self) -> Result<Radix> {
        let bytes = self.job.lines as usize * size_of::<Pivot>();
        let pivots = self.queue.scratch(bytes)?;
        let radix = self.radix(pivots)?;
        let (recipe, grid) = (
            Recipe::without_holes(REFINE.info()),
            Grid::blocks(self.job.lines),
        );
        // SAFETY: the scratch has a pivot for each line, and each refinement follows its count.
        unsafe {
            self.queue.zero(pivots, bytes)?;
            for byte in (0..self.width as u32).rev() {
                let pass = self.count(&radix, byte, Digit::ByteNearPivot)?;
                (self.queue).launch_pasted(&REFINE, &recipe, grid, &pass, &[])?;
            }
        }
        Ok(radix)
    }
}

/// A plan for radix passes, and the addresses of its counts, sums and pivots.
struct Radix {
    plan: RadixPlan,
    tables: [u64; 3],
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
            // SAFETY: the stage is planned for this job, and names nothing else.
            unsafe {
                step.launch(
                    &plan::network(step.job, step.width),
                    step.sizes.variant(0),
                    None,
                )
            }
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
            unsafe { step.launch(&stage, step.sizes.variant(0), None) }
        })
    }

    /// The lines, in the order of byte number `byte` of their keys.
    pub fn sort_by_byte(&self, byte: u32, wanted: Wanted) -> Result<Ranked> {
        self.step([self.length, 1], wanted, |step| {
            let radix = step.radix(0)?;
            // SAFETY: the tables are this step's, and these digits need no pivots.
            unsafe { step.pass(&radix, byte, Digit::Byte) }
        })
    }

    /// The first `kept` of each line, not yet sorted. Ties are in their order.
    pub fn select(&self, kept: usize, wanted: Wanted) -> Result<Ranked> {
        self.step([kept, 1], wanted, |step| {
            let radix = step.find_pivots()?;
            // SAFETY: the tables are this step's, and have the pivots.
            unsafe { step.pass(&radix, 0, Digit::SideOfPivot) }
        })
    }
}
