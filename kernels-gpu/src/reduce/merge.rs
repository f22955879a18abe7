//! Merging states: those of threads that are not neighbours through shared memory, and those of
//! blocks in a kernel of its own. Neighbours merge as a [`Team`].

use core::num::NonZeroU32;

use warpkit_std::{GlobalPtr, SharedPtr, hint, thread};

use super::Reducer;
use super::team::Team;

/// Merges the states of `members` threads in a tree; member 0 gets the result. Member `i` owns
/// `slots[i * spacing]`. A thread that is in no group passes `members` or more as its number.
///
/// # Safety
/// The whole block calls this with the same `members`, and nothing else uses the slots.
#[inline]
pub(crate) unsafe fn merge_through_shared<R: Reducer>(
    mut state: R::State,
    slots: SharedPtr<R::State>,
    spacing: u32,
    member: u32,
    members: u32,
) -> R::State {
    let mut remaining = members;
    while remaining > 1 {
        let half = remaining.div_ceil(2);
        if (half..remaining).contains(&member) {
            // SAFETY: it is this member's own slot, which is written in this round alone.
            unsafe { slots.offset(member * spacing).write(state) };
        }
        thread::sync_threads();
        if member + half < remaining {
            // SAFETY: that member wrote its slot before the barrier.
            let other = unsafe { slots.offset((member + half) * spacing).read() };
            state = R::merge(state, other);
        }
        remaining = half;
    }
    state
}

/// Merges `parts` states, and gives the result to the team's first lane.
///
/// # Safety
/// The states exist, and nothing writes them.
#[inline]
pub(crate) unsafe fn merge_parts<R: Reducer>(
    states: GlobalPtr<R::State>,
    parts: u32,
    team: &mut Team,
) -> R::State {
    // SAFETY: each part that is read is below `parts`, which the caller vouches for.
    let read = |part: u32| unsafe { states.offset(part.into()).read() };
    let mut part = team.lane();
    let mut state = if part < parts { read(part) } else { R::start() };
    while part + team.lanes() < parts {
        part = hint::opaque(part + team.lanes());
        state = R::merge(state, read(part));
    }
    R::merge_team(state, team)
}

/// The parameters of the kernel that merges each group's states and writes its result.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Merge<Sink> {
    /// `parts` states for each group.
    pub states: GlobalPtr<()>,
    /// One more for each group, or null.
    pub extra: GlobalPtr<()>,
    /// For each group's merged state, or null.
    pub merged: GlobalPtr<()>,
    /// If it is null, where the results go.
    pub sink: Sink,
    /// The number of groups.
    pub groups: u64,
    /// The states of a group.
    pub parts: u32,
    /// The threads that share a group: a power of two, at most a block.
    pub lanes: NonZeroU32,
}

/// # Safety
/// The states and the sink are as large as `p` says, and the block has the shared memory for teams.
#[inline]
pub(crate) unsafe fn merge<R: Reducer>(p: &Merge<R::Sink>) {
    // SAFETY: the plan's lanes divide the block, and no thread returns early.
    let mut team = unsafe { Team::new(p.lanes.get()) };
    let group = (thread::index_1d() >> team.lanes().trailing_zeros()) as i64;
    let is_live = (group as u64) < p.groups;
    let states = p.states.cast().offset(group * i64::from(p.parts));
    // SAFETY: the plan has given `parts` states to each group that exists.
    let mut state = unsafe { merge_parts::<R>(states, u32::from(is_live) * p.parts, &mut team) };
    if is_live && team.lane() == 0 {
        // SAFETY: the group exists, so the plan has room for it, and this is its only first lane.
        unsafe {
            if !p.extra.is_null() {
                state = R::merge(state, p.extra.cast().offset(group).read());
            }
            match p.merged.is_null() {
                true => R::finish(state, &p.sink, group),
                false => p.merged.cast().offset(group).write(state),
            }
        }
    }
}
