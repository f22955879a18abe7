//! How the groups of a reduction are shared among blocks and threads.

use warpkit_kernels::fusion::memory::Indexing;
use warpkit_kernels::fusion::{Settings, THREADS};
use warpkit_kernels::reduce::traversal::{ACROSS, ALONG, Sharing};
use warpkit_kernels::score::variant::SCORES;
use warpkit_kernels::vector::VECTOR_BYTES;
use warpkit_kernels::walk::SmallDivisor;
use warpkit_std::{Bounds, KernelInfo};

use super::space::Space;
use super::{LIGHT_COST, Launch, is_large, largest_batch, widest};
use crate::grid::Grid;
use crate::info::DeviceInfo;
use crate::program::{Access, Goals, Operand, Program};

/// The bytes of one operand that a thread loads before it uses any, to keep memory busy.
pub(super) const BATCH_BYTES: u32 = 64;
/// The groups of a block that reads across them, unless it can have them all. Fewer leave fewer
/// states to merge.
const ACROSS_GROUPS: u64 = 128;
/// The most blocks on a multiprocessor that read across. With more they drift apart, and the last
/// ones finish alone.
const ACROSS_BLOCKS: u64 = 3;
/// With this many groups for each multiprocessor, a block takes at least two. Each thread then
/// reads more before it has to merge.
const PLENTY_OF_GROUPS: u64 = 32;
/// The most vectors in a long batch. More would not fit in the registers beside a state.
const MOST_VECTORS: u32 = 11;
/// A block with no more chunks than this is bound by its latency.
const FEW_CHUNKS: u64 = 4;

/// The axes of some work, as groups: the first dimension runs through one, and the second numbers
/// them.
pub(super) struct Groups<'a> {
    pub space: Space<'a>,
    /// The operand that has the most to read, whose layout decides.
    lead: Option<&'a Operand<'a>>,
    /// Whether it has the groups side by side.
    pub is_across: bool,
}

impl<'a> Groups<'a> {
    /// The groups along the axes of `shape` that `is_reduced` names. With `in_order`, a position in
    /// a group counts those axes in row-major order.
    pub fn new(
        device: &DeviceInfo,
        program: &'a Program<'_>,
        shape: &'a [usize],
        is_reduced: impl Fn(usize) -> bool,
        in_order: bool,
    ) -> Self {
        let mut space = Space::new(program, shape, is_large(device, shape.iter().product()));
        let with_memory = space.operands.iter().filter(|of| of.width.is_some());
        let lead = with_memory.rev().max_by_key(|of| stored_elements(of));
        space.dimensions[0] = space.runs(&is_reduced, lead.filter(|_| !in_order));
        space.dimensions[1] = space.runs(|axis| !is_reduced(axis), lead);
        let nearest = |lead, dimension: usize| space.distance(lead, space.dimensions[dimension][0]);
        let is_across = space.length(1) > 1
            && (space.length(0) == 1 || lead.is_some_and(|of| nearest(of, 1) < nearest(of, 0)));
        Self {
            space,
            lead,
            is_across,
        }
    }

    /// The widest vector that suits the lead, up to `most`.
    pub fn width(&self, most: u32) -> u32 {
        let suits = |lead, width| self.space.access(lead, width) == Access::Vector;
        let mut widths = (0..=most.ilog2()).rev().map(|shift| 1 << shift);
        let widest = widths.find(|&width| self.lead.is_some_and(|lead| suits(lead, width)));
        widest.unwrap_or(1)
    }

    /// The kernel that has `skeleton` reach `goals`.
    pub fn launch(
        &self,
        skeleton: &'static KernelInfo,
        settings: Settings,
        goals: Goals,
    ) -> Launch {
        let access = |operand: &Operand<'_>| self.space.access(operand, settings.width());
        let mut launch = self.space.launch(skeleton, settings, goals, access);
        if goals.write.is_some() {
            launch.recipe.settings.variant |= SCORES;
        }
        if let Some(place) = goals.place {
            // Said outright, so that groups of one value need no kernel of their own.
            launch.recipe.operands[place].access = Access::Repeated;
        }
        launch
    }
}

pub(crate) struct ReducePlan<'a> {
    groups: Groups<'a>,
    settings: Settings,
    /// With one split.
    sharing: Sharing,
    blocks_per_split: u64,
    /// The program's, for one element.
    cost: u32,
}

impl<'a> ReducePlan<'a> {
    /// The plan that reduces the [groups](Groups::new) that these arguments give.
    pub fn new(
        device: &DeviceInfo,
        program: &'a Program<'_>,
        shape: &'a [usize],
        is_reduced: impl Fn(usize) -> bool,
        in_order: bool,
    ) -> Self {
        let all = Groups::new(device, program, shape, is_reduced, in_order);
        let (space, is_across) = (&all.space, all.is_across);
        let (length, groups) = (space.length(0), space.length(1));

        let with_memory = program.operands.iter().filter(|of| of.width.is_some());
        let bytes: usize = with_memory.map(Operand::size).sum();
        // A thread loads up to twice as much of all operands together as of one.
        let fitting = (BATCH_BYTES / widest(program)).min(2 * BATCH_BYTES / bytes.max(1) as u32);
        let mut batch = largest_batch(program).min(1 << fitting.max(1).ilog2());
        if space.is_large && length < batch.into() {
            // A thread then needs fewer registers, and more threads make up for its few loads.
            batch = (length as u32).next_power_of_two();
        }

        let threads = u64::from(THREADS);
        let (width, groups_per_block, lanes);
        if is_across {
            width = 1;
            groups_per_block = match length < 4 * u64::from(batch) {
                true => groups.min(threads),
                false => groups.min(ACROSS_GROUPS),
            };
            lanes = (threads / groups_per_block).min(length.max(1));
        } else {
            let full = batch.min(VECTOR_BYTES as u32 / widest(program));
            width = match space.is_large || groups == 1 {
                true => all.width(full),
                false => 1,
            };
            let is_plenty = groups >= u64::from(device.multiprocessors()) * PLENTY_OF_GROUPS;
            let most = if is_plenty { threads / 2 } else { threads };
            lanes = length.div_ceil(batch.into()).min(most).next_power_of_two();
            groups_per_block = threads / lanes;
        }

        let blocks_per_split = groups.div_ceil(groups_per_block);
        let divisor = |count: u64| SmallDivisor::new(count.min(1 << 31) as u32);
        Self {
            groups: all,
            settings: Settings {
                width_shift: width.ilog2(),
                vectors: batch / width,
                variant: if is_across { ACROSS } else { ALONG },
            },
            sharing: Sharing {
                length,
                groups,
                chunks: length.div_ceil(lanes * u64::from(batch)),
                splits: 1,
                blocks_per_split: divisor(blocks_per_split),
                groups_per_block: divisor(groups_per_block),
                lanes: divisor(lanes),
            },
            blocks_per_split,
            cost: program.cost(),
        }
    }

    /// The blocks that should share a group while a skeleton with `bounds` reduces it. Groups are
    /// split only when there are few, so their states are bounded by the size of the card, not of the array.
    pub fn splits(&self, device: &DeviceInfo, bounds: Bounds) -> u64 {
        let multiprocessors = u64::from(device.multiprocessors());
        let resident = multiprocessors * u64::from(device.resident_blocks(bounds));
        let (blocks, chunks) = (self.blocks_per_split.max(1), self.sharing.chunks);
        let splits = match self.settings.variant {
            ACROSS => (resident.min(multiprocessors * ACROSS_BLOCKS) / blocks).min(chunks / 2),
            // Either one full wave of blocks, or enough waves that the last matters little.
            _ if blocks <= resident / 8 => (resident / blocks).min(chunks),
            _ => (4 * resident).div_ceil(blocks).min(chunks),
        };
        splits.max(1)
    }

    /// Makes a batch up to `times` as long, for a skeleton that reaches its values through a span, unless
    /// it has no vectors, or would be too costly or half empty.
    pub fn lengthen_batch(&mut self, times: u32) {
        let (settings, chunks) = (&mut self.settings, &mut self.sharing.chunks);
        let cost = self.cost * settings.width() * settings.vectors * times;
        if self.groups.space.is_large
            && settings.width() > 1
            && cost <= LIGHT_COST
            && *chunks >= times.into()
        {
            settings.vectors = (settings.vectors * times).min(MOST_VECTORS);
            let chunk = self.sharing.lanes.get() * settings.vectors * settings.width();
            *chunks = self.sharing.length.div_ceil(chunk.into());
        }
    }

    /// As [`splits`](Self::splits), where scores follow. A multiprocessor then takes two chunks in
    /// one block sooner than one in each of two, which would both merge all the states.
    pub fn splits_before_scoring(&self, device: &DeviceInfo, bounds: Bounds) -> u64 {
        let (chunks, multiprocessors) = (self.sharing.chunks, u64::from(device.multiprocessors()));
        let all_chunks = chunks.saturating_mul(self.blocks_per_split);
        match self.settings.variant == ALONG && all_chunks.div_ceil(multiprocessors) == 2 {
            true => chunks.div_ceil(2),
            false => self.splits(device, bounds),
        }
    }

    /// Whether each block that scores should merge the states of `splits` for itself. That takes
    /// less time than another kernel, unless the blocks are long.
    pub fn merges_while_scoring(&self, splits: u64) -> bool {
        self.settings.variant == ALONG && self.sharing.chunks <= FEW_CHUNKS * splits
    }

    /// The sharing with one split.
    pub fn sharing(&self) -> &Sharing {
        &self.sharing
    }

    /// The sharing and the grid for `splits`.
    pub fn split(&self, splits: u64) -> (Sharing, Grid) {
        let sharing = Sharing {
            // The launch refuses a grid that is too large for this.
            splits: splits as u32,
            ..self.sharing
        };
        let blocks = self.blocks_per_split.saturating_mul(splits);
        (sharing, Grid::blocks(blocks))
    }

    /// The kernel that has `skeleton` reach `goals`.
    pub fn launch(&self, skeleton: &'static KernelInfo, goals: Goals) -> Launch {
        let settings = self.settings;
        let mut launch = self.groups.launch(skeleton, settings, goals);
        let recipe = &mut launch.recipe;
        let has_cheap_addresses = recipe.operands.iter().all(|reach| reach.is_linear[0])
            && (recipe.indexing == Indexing::Narrow || settings.width() > 1);
        let cost = self.cost * settings.width() * settings.vectors;
        recipe.limits_registers = has_cheap_addresses && cost <= LIGHT_COST;
        launch
    }
}

/// The elements of `operand` that are not repeats.
fn stored_elements(operand: &Operand<'_>) -> usize {
    let moving = operand.layout.axes().filter(|&(_, stride)| stride != 0);
    moving.map(|(side, _)| side).product()
}

/// The lanes that merge a group's `parts`, and the grid for all `groups`.
pub(crate) fn merge_shape(groups: u64, parts: u64) -> (u64, Grid) {
    let lanes = parts.div_ceil(2).next_power_of_two().min(THREADS.into());
    let blocks = (groups * lanes).div_ceil(THREADS.into());
    (lanes, Grid::blocks(blocks))
}
