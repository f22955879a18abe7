//! Plans for pasted kernels: the skeleton, the batch, and how each operand is reached.

pub(crate) mod histogram;
pub(crate) mod index;
pub(crate) mod labels;
mod lines;
mod map;
mod reduce;
pub(crate) mod scan;
pub(crate) mod sort;
mod space;

pub(crate) use lines::LinesPlan;
pub(crate) use map::{MapPlan, Skeleton};
pub(crate) use reduce::{ReducePlan, merge_shape};
use smallvec::SmallVec;
use warpkit_kernels::fusion::MAX_BATCH;

use crate::info::DeviceInfo;
use crate::program::{Program, Recipe};

/// A kernel, and the arguments of one launch of it.
pub(crate) struct Launch {
    pub recipe: Recipe,
    pub arguments: SmallVec<[u64; 16]>,
}

/// Roughly the most instructions in a batch. Each element has its own copy of the program, and the
/// driver's compiler takes time for each.
const BATCH_COST: u32 = 2000;

/// The most elements that a batch of `program` should have: a power of two.
fn largest_batch(program: &Program<'_>) -> u32 {
    let affordable = BATCH_COST / program.cost().max(1);
    1 << affordable.clamp(1, MAX_BATCH as u32).ilog2()
}

/// A batch of up to this many instructions fits the registers that a skeleton allows.
const LIGHT_COST: u32 = 800;

/// Whether the batches of `launch` are cheap enough to be held to its skeleton's registers.
fn is_light(launch: &Launch, program: &Program<'_>) -> bool {
    let recipe = &launch.recipe;
    let mut operands = recipe.operands.iter();
    operands.all(|reach| reach.is_linear[recipe.batch_dimension])
        && program.cost() * recipe.settings.width() * recipe.settings.vectors <= LIGHT_COST
}

/// The bytes in the widest element that `program` loads or stores.
fn widest(program: &Program<'_>) -> u32 {
    let sizes = program.operands.iter().map(|operand| operand.size() as u32);
    sizes.max().unwrap_or(1)
}

/// Whether there are enough elements for their layout to matter. Less work than one element for
/// each thread that the card holds is bound by its launch. It gets the kernel that suits any sides
/// and alignment, so that a loop over small shapes compiles once.
fn is_large(device: &DeviceInfo, elements: usize) -> bool {
    elements >= device.multiprocessors() as usize * 2048
}
