//! Everything that a pasted kernel depends on, and the order of its arguments.

use smallvec::SmallVec;
use warpkit_kernels::fusion::memory::Indexing;
use warpkit_kernels::fusion::{DIMENSIONS, Settings};
use warpkit_std::KernelInfo;

use super::{ByAddress, Step, StepId};
use crate::element::Width;

/// The most arguments that fit among a kernel's 4 KiB of parameters, beside the skeleton's own. A
/// kernel with more takes only their address, and loads them.
pub(crate) const MAX_ARGUMENTS: usize = 480;

/// How a batch of an operand's elements is loaded or stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    /// Each vector at once, as it is dense and aligned.
    Vector,
    /// One element for each vector, as it repeats.
    Repeated,
    /// This many of a batch's rows at once, as its columns are dense and aligned.
    Transposed(u32),
    /// One element at a time, which suits any layout.
    Elements,
}

/// How a kernel reaches one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reach {
    pub width: Option<Width>,
    pub access: Access,
    /// Whether one step serves the whole of a dimension, whose positions then need no division.
    pub is_linear: [bool; DIMENSIONS],
}

/// What the holes do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Goals {
    /// The step that the skeleton reads.
    pub read: Option<StepId>,
    /// The operand that is written, and the step that it gets.
    pub write: Option<(usize, StepId)>,
    /// The operand whose offsets are the places of a reduction's results.
    pub place: Option<usize>,
    /// The step that the skeleton has computed from values of its own. It depends on no operand.
    pub apply: Option<StepId>,
}

/// A kernel. Recipes that are equal give the same one.
///
/// Its arguments are 64-bit words: the scalars; a divisor for each axis but a dimension's last;
/// and for each operand, its address and its step in bytes along each axis.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Recipe {
    pub skeleton: ByAddress<KernelInfo>,
    pub settings: Settings,
    /// The values in the skeleton's [`PART`](warpkit_kernels::fusion::span::PART), if it has one.
    pub part: u32,
    /// The dimension along which a batch's vectors are spaced.
    pub batch_dimension: usize,
    pub indexing: Indexing,
    /// Whether the registers are held to the skeleton's bound. A large program would spill.
    pub limits_registers: bool,
    /// A bound on the registers, for a skeleton that has none of its own.
    pub most_registers: Option<u32>,
    /// The axes of each dimension.
    pub ranks: [usize; DIMENSIONS],
    pub goals: Goals,
    pub scalars: usize,
    pub operands: SmallVec<[Reach; 4]>,
    pub steps: SmallVec<[Step; 8]>,
}

impl Recipe {
    /// The recipe for a skeleton that has no holes.
    pub fn without_holes(skeleton: &'static KernelInfo) -> Self {
        Self {
            skeleton: ByAddress(skeleton),
            settings: Settings::default(),
            part: 0,
            batch_dimension: 0,
            indexing: Indexing::Wide,
            limits_registers: true,
            most_registers: None,
            ranks: [0; DIMENSIONS],
            goals: Goals::default(),
            scalars: 0,
            operands: SmallVec::new(),
            steps: SmallVec::new(),
        }
    }

    /// The first of the three arguments that divide by the extent of `axis` of `dimension`.
    pub(super) fn divisor_argument(&self, dimension: usize, axis: usize) -> usize {
        let earlier = self.ranks[..dimension].iter();
        let earlier: usize = earlier.map(|rank| rank.saturating_sub(1)).sum();
        self.scalars + 3 * (earlier + axis)
    }

    pub(super) fn address_argument(&self, operand: usize) -> usize {
        let axes: usize = self.ranks.iter().sum();
        self.divisor_argument(DIMENSIONS, 0) + operand * (1 + axes)
    }

    pub(super) fn step_argument(&self, operand: usize, dimension: usize, axis: usize) -> usize {
        let earlier: usize = self.ranks[..dimension].iter().sum();
        self.address_argument(operand) + 1 + earlier + axis
    }

    fn argument_count(&self) -> usize {
        self.address_argument(self.operands.len())
    }

    /// Whether the arguments are in memory, and not among the parameters.
    pub fn loads_arguments(&self) -> bool {
        self.argument_count() > MAX_ARGUMENTS
    }

    /// The words that the kernel has among its parameters.
    #[cfg_attr(not(cuda_backend), expect(dead_code))]
    pub fn parameter_words(&self) -> usize {
        match self.loads_arguments() {
            true => 1,
            false => self.argument_count(),
        }
    }
}
