//! The axes of some work, merged and sorted into a skeleton's dimensions.

use smallvec::SmallVec;
use warpkit_kernels::fusion::memory::Indexing;
use warpkit_kernels::fusion::{DIMENSIONS, Settings};
use warpkit_std::KernelInfo;

use super::Launch;
use crate::program::{Access, ByAddress, Goals, Operand, Program, Reach, Recipe, Step};

/// Neighbouring axes that every operand steps through evenly, as if they were one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    /// The fastest of them, whose strides are the run's. `None` stands for a single element.
    axis: Option<usize>,
    pub extent: u64,
}

/// The runs of one dimension, fastest first.
pub(super) type Runs = SmallVec<[Run; 4]>;

pub(super) struct Space<'a> {
    pub operands: &'a [Operand<'a>],
    steps: &'a [Step],
    scalars: &'a [u64],
    shape: &'a [usize],
    /// Whether the kernel may depend on the sides, and not only on the kind of layout.
    pub is_large: bool,
    pub dimensions: [Runs; DIMENSIONS],
}

impl<'a> Space<'a> {
    #[inline]
    pub fn new(program: &'a Program<'_>, shape: &'a [usize], is_large: bool) -> Self {
        Self {
            operands: &program.operands,
            steps: &program.steps,
            scalars: &program.scalars,
            shape,
            is_large,
            dimensions: Default::default(),
        }
    }

    /// The elements that `operand` moves by along `run`.
    #[inline]
    pub fn step(&self, operand: &Operand<'_>, run: Run) -> i64 {
        run.axis
            .map_or(1, |axis| operand.stride(axis, self.shape.len()))
    }

    /// How far apart `operand` has the elements of `run`. One that repeats counts as the farthest.
    pub fn distance(&self, operand: &Operand<'_>, run: Run) -> u64 {
        match self.step(operand, run) {
            0 => u64::MAX,
            step => step.unsigned_abs(),
        }
    }

    fn continues(&self, operand: &Operand<'_>, inner: Run, outer: Run) -> bool {
        let whole = self.step(operand, inner).wrapping_mul(inner.extent as i64);
        whole == self.step(operand, outer)
    }

    /// At least one run for the axes that are `wanted`: in the order in which `lead` has them in
    /// memory, or without a lead, in row-major order.
    #[inline]
    pub fn runs(&self, wanted: impl Fn(usize) -> bool, lead: Option<&Operand<'_>>) -> Runs {
        let mut runs = Runs::new();
        for (axis, &side) in self.shape.iter().enumerate().rev() {
            if side != 1 && wanted(axis) {
                let (axis, extent) = (Some(axis), side as u64);
                runs.push(Run { axis, extent });
            }
        }
        if let Some(lead) = lead {
            runs.sort_by_key(|&run| self.distance(lead, run));
        }
        runs.dedup_by(|outer, inner| {
            let mut operands = self.operands.iter();
            let merges = operands.all(|operand| self.continues(operand, *inner, *outer));
            if merges {
                inner.extent *= outer.extent;
            }
            merges
        });
        if runs.is_empty() {
            runs.push(Run {
                axis: None,
                extent: 1,
            });
        }
        runs
    }

    /// The positions in `dimension`.
    pub fn length(&self, dimension: usize) -> u64 {
        let runs = self.dimensions[dimension].iter();
        runs.map(|run| run.extent).product()
    }

    #[inline]
    pub fn is_linear(&self, operand: &Operand<'_>, dimension: usize) -> bool {
        let runs = &self.dimensions[dimension];
        let continues = |pair: &[Run]| self.continues(operand, pair[0], pair[1]);
        runs.len() < 2 || runs.windows(2).all(continues)
    }

    /// Whether all the axes have merged, as those of dense arrays do. A small call on those is bound
    /// by the host's time, so it skips what concerns other axes.
    fn is_one_run(&self) -> bool {
        self.dimensions[0].len() == 1 && self.dimensions[1].is_empty()
    }

    /// Whether the elements of `operand` at multiples of `count` along `dimension` are aligned for
    /// an access to that many, which is a power of two.
    #[inline]
    pub fn is_aligned(&self, operand: &Operand<'_>, dimension: usize, count: u32) -> bool {
        let is_even =
            |&run: &Run| run.axis.is_none() || self.step(operand, run) % i64::from(count) == 0;
        let fits = |(which, runs): (usize, &Runs)| match which == dimension {
            true => self.is_linear(operand, which) || runs[1..].iter().all(is_even),
            false => runs.iter().all(is_even),
        };
        let bytes = operand.size() as u64 * u64::from(count);
        operand.width.is_some()
            && operand.address & (bytes - 1) == 0
            && (self.is_one_run() || self.dimensions.iter().enumerate().all(fits))
    }

    /// The best access to `operand` for vectors of `width`.
    #[inline]
    pub fn access(&self, operand: &Operand<'_>, width: u32) -> Access {
        let first = self.dimensions[0][0];
        let stays_in_its_run = width == 1
            || self.is_linear(operand, 0)
            || (self.is_large && first.extent.is_multiple_of(width.into()));
        match self.step(operand, first) {
            0 if stays_in_its_run => Access::Repeated,
            1 if stays_in_its_run && self.is_aligned(operand, 0, width) => Access::Vector,
            _ => Access::Elements,
        }
    }

    fn all_runs(&self) -> impl Iterator<Item = Run> {
        self.dimensions.iter().flatten().copied()
    }

    fn byte_step(&self, operand: &Operand<'_>, run: Run) -> i64 {
        self.step(operand, run) * operand.size() as i64
    }

    /// Positions also count a batch's vectors that do not exist, so they keep a bit to spare.
    pub fn indexing(&self) -> Indexing {
        let has_short_steps = |operand| {
            let mut runs = self.all_runs();
            runs.all(|run| i32::try_from(self.byte_step(operand, run)).is_ok())
        };
        let is_narrow = self.is_large
            && (0..DIMENSIONS).all(|dimension| self.length(dimension) < 1 << 30)
            && self.operands.iter().all(has_short_steps);
        // Dense arrays have nothing to gain, and keep one kernel for all their sizes.
        match is_narrow && self.all_runs().filter(|run| run.axis.is_some()).count() > 1 {
            true => Indexing::Narrow,
            false => Indexing::Wide,
        }
    }

    /// The kernel that reaches each operand by `access`, with batches along the first dimension.
    #[inline]
    pub fn launch(
        &self,
        skeleton: &'static KernelInfo,
        settings: Settings,
        goals: Goals,
        access: impl Fn(&Operand<'_>) -> Access,
    ) -> Launch {
        let indexing = self.indexing();
        let mut arguments = SmallVec::from_slice(self.scalars);
        for runs in &self.dimensions {
            for run in &runs[..runs.len().saturating_sub(1)] {
                arguments.extend_from_slice(&indexing.divisor(run.extent));
            }
        }
        let mut operands = SmallVec::new();
        for operand in self.operands {
            operands.push(Reach {
                width: operand.width,
                access: access(operand),
                is_linear: match self.is_one_run() {
                    true => [true; DIMENSIONS],
                    false => std::array::from_fn(|dimension| self.is_linear(operand, dimension)),
                },
            });
            arguments.push(operand.address);
            for runs in &self.dimensions {
                for &run in runs {
                    arguments.push(self.byte_step(operand, run).cast_unsigned());
                }
            }
        }
        let recipe = Recipe {
            skeleton: ByAddress(skeleton),
            settings,
            part: 0,
            batch_dimension: 0,
            indexing,
            limits_registers: false,
            most_registers: None,
            ranks: self.dimensions.each_ref().map(Runs::len),
            goals,
            scalars: self.scalars.len(),
            operands,
            steps: SmallVec::from_slice(self.steps),
        };
        Launch { recipe, arguments }
    }
}
