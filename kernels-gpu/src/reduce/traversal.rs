//! Which thread reads which values.
//!
//! A group has a few *lanes* in a block. It is cut into chunks, of one batch for each lane, and the
//! blocks that share it, its *splits*, take the chunks in turn. Neighbouring threads must read
//! neighbouring bytes, so there are two ways to number a block's threads:
//!
//! - *along*, for groups that are dense, such as rows: neighbours are lanes of one group.
//! - *across*, for groups that lie side by side, such as columns: neighbours have different groups.

use bytemuck::Pod;
use warpkit_std::{SharedPtr, hint, shared, thread};

use super::merge::merge_through_shared;
use super::team::Team;
use super::{Reducer, Values};
use crate::fusion::{Batch, Expression, Settings, hole};
use crate::walk::SmallDivisor;

/// The `variant` of a skeleton that reads along its groups. Its lanes are a power of two.
pub const ALONG: u32 = 0;
/// The `variant` of a skeleton that reads across its groups. Higher bits are the skeleton's own.
pub const ACROSS: u32 = 1;

/// How the groups are shared among a grid's threads.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sharing {
    /// The values in a group.
    pub length: u64,
    /// The number of groups.
    pub groups: u64,
    /// The chunks in a group.
    pub chunks: u64,
    /// The blocks that share a group.
    pub splits: u32,
    /// The blocks that cover every group once.
    pub blocks_per_split: SmallDivisor,
    /// The groups of a block.
    pub groups_per_block: SmallDivisor,
    /// The threads of a block that share a group.
    pub lanes: SmallDivisor,
}

/// One thread's part in a [`Sharing`].
pub(crate) struct Share<'a> {
    sharing: &'a Sharing,
    settings: Settings,
    group: u64,
    pub split: u32,
    /// The group's number in the block.
    pub member: u32,
    pub lane: u32,
    /// False for threads beyond the last group or lane.
    pub is_live: bool,
}

impl<'a> Share<'a> {
    /// Each call works the share out again, which is cheaper than holding it through a loop.
    #[inline]
    pub fn new(sharing: &'a Sharing, settings: Settings) -> Self {
        let block = hint::opaque(thread::block_idx_x());
        let (split, block) = sharing.blocks_per_split.div_rem(block);
        let id = hint::opaque(thread::thread_idx_x());
        let (member, lane) = if settings.variant & ACROSS != 0 {
            let (lane, member) = sharing.groups_per_block.div_rem(id);
            (member, lane)
        } else {
            sharing.lanes.div_rem(id)
        };
        let first = u64::from(block) * u64::from(sharing.groups_per_block.get());
        let group = first + u64::from(member);
        Self {
            sharing,
            settings,
            group,
            split,
            member,
            lane,
            is_live: group < sharing.groups && lane < sharing.lanes.get(),
        }
    }

    /// Whether this thread is its group's leader, or would be if the group existed.
    #[inline]
    pub fn is_first_lane(&self) -> bool {
        self.lane == 0
    }

    /// When reading across, the leader's slot of shared memory, which no merge writes.
    #[inline]
    fn leaders_slot<State>(&self) -> SharedPtr<State> {
        shared::dynamic().offset(self.member)
    }

    /// Gives all lanes their leader's `value`, which follows from the state that [`reduce`] gave.
    ///
    /// # Safety
    /// The whole block calls this once, after reducing to a `State` that is no smaller than a `T`.
    #[inline]
    pub unsafe fn of_leader<State, T: Pod>(&self, value: T) -> T {
        let slot = self.leaders_slot::<State>().cast();
        // SAFETY: the caller ensures that the whole block is here. One thread writes each slot, and
        // the barrier orders that before the reads.
        unsafe {
            if self.settings.variant & ACROSS == 0 {
                return Team::new(self.sharing.lanes.get()).agree(value);
            }
            if self.is_first_lane() {
                slot.write(value);
            }
            thread::sync_threads();
            slot.read()
        }
    }

    /// The place of this group's result.
    ///
    /// # Safety
    /// The thread is live.
    #[inline]
    pub unsafe fn place(&self, expression: &mut Expression) -> i64 {
        // SAFETY: the caller ensures that the group exists.
        unsafe { expression.place([0, self.group, 0]) }
    }

    /// This thread's batch of chunk number `chunk`, if it has one.
    #[inline]
    pub fn batch(&self, chunk: u64) -> Option<Batch> {
        let (settings, lanes) = (self.settings, self.sharing.lanes);
        let chunk_vectors = lanes.get() * settings.vectors;
        let first = chunk * u64::from(chunk_vectors) + u64::from(self.lane);
        let all = self.sharing.length >> settings.width_shift;
        (self.is_live && first < all).then(|| {
            let left = (all - first).min(chunk_vectors.into()) as u32;
            Batch {
                positions: [first << settings.width_shift, self.group, 0],
                vectors: match settings.vectors {
                    // Said outright, so that the assembler drops what concerns the others.
                    1 => 1,
                    _ => lanes.div_rem(left - 1).0 + 1,
                },
                spacing: lanes.get() << settings.width_shift,
            }
        })
    }

    /// Calls `visit` with the number of each chunk of this block.
    #[inline]
    pub fn for_each_chunk(&self, mut visit: impl FnMut(u64)) {
        let mut chunk = u64::from(self.split);
        while chunk < self.sharing.chunks {
            visit(chunk);
            chunk += u64::from(self.sharing.splits);
        }
    }

    /// Calls `visit` with each of this thread's values after the group's last whole vector.
    #[inline]
    pub fn for_each_loose(&self, mut visit: impl FnMut(Batch)) {
        if self.settings.width() == 1 || self.split > 0 || !self.is_live {
            return;
        }
        let length = self.sharing.length;
        let mut position = self.settings.in_whole_vectors(length) + u64::from(self.lane);
        while position < length {
            visit(Batch::single([position, self.group, 0]));
            position += u64::from(self.sharing.lanes.get());
        }
    }
}

/// Gives each group's leader the state of all that its block reads of the group.
///
/// # Safety
/// The whole block calls this, with a slot of dynamic shared memory for each thread's state, and
/// `sharing` matches the expression's dimensions.
#[inline]
pub(super) unsafe fn reduce<R: Reducer>(
    sharing: &Sharing,
    expression: &mut Expression,
    sink: &R::Sink,
) -> R::State {
    let settings = expression.settings;
    let (share, mut state) = (Share::new(sharing, settings), R::start());
    share.for_each_chunk(|chunk| {
        let Some(batch) = share.batch(chunk) else {
            return;
        };
        // SAFETY: `batch` gives only vectors that are within the group.
        unsafe { expression.run::<{ hole::READ }>(batch) };
        R::add_batch(&mut state, expression, batch, sink);
    });
    share.for_each_loose(|batch| {
        // SAFETY: `for_each_loose` gives only values that are within the group.
        unsafe { expression.run::<{ hole::READ_ONE }>(batch) };
        let values = Values::of(expression, batch);
        R::add(&mut state, &Values { count: 1, ..values }, sink);
    });

    let (share, lanes) = (Share::new(sharing, settings), sharing.lanes.get());
    // SAFETY: the caller ensures that the whole block is here and that each thread has a slot. The
    // variant and the lanes are the same for all.
    unsafe {
        if settings.variant & ACROSS != 0 {
            let spacing = sharing.groups_per_block.get();
            merge_through_shared::<R>(state, share.leaders_slot(), spacing, share.lane, lanes)
        } else {
            R::merge_team(state, &mut Team::new(lanes))
        }
    }
}
