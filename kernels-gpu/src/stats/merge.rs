//! Merging moments: within a warp by shuffles, within a block through shared memory, and between
//! blocks in a kernel of its own.

use core::num::NonZeroU32;

use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{GlobalPtr, SharedPtr, shared, thread};

use super::{Moments, Scaler, Sink};
use crate::number::Real;

/// The shared memory that `slots` merging threads need.
pub const fn shared_bytes(slots: u32) -> u32 {
    slots * size_of::<Moments>() as u32
}

/// Merges the moments of `members` threads in a tree; member 0 gets the result. Member `i` owns
/// `slots[i * spacing]`. A thread that is in no group passes `members` or more as its number.
///
/// # Safety
/// The whole block calls this with the same `members`, and nothing else uses the slots.
#[inline]
pub unsafe fn merge_through_shared(
    mut moments: Moments,
    slots: SharedPtr<Moments>,
    spacing: u32,
    member: u32,
    members: u32,
) -> Moments {
    let mut remaining = members;
    while remaining > 1 {
        let half = remaining.div_ceil(2);
        if (half..remaining).contains(&member) {
            // SAFETY: this member's own slot, written only in this round.
            unsafe { slots.offset(member * spacing).write(moments) };
        }
        thread::sync_threads();
        if member + half < remaining {
            // SAFETY: written before the barrier.
            moments = moments.merge(unsafe { slots.offset((member + half) * spacing).read() });
        }
        remaining = half;
    }
    moments
}

/// Merges the moments of each run of `lanes` threads within a warp; the first gets the result.
#[inline]
pub fn merge_lanes(mut moments: Moments, lanes: u32) -> Moments {
    let mut distance = 1;
    while distance < lanes.min(WARP_SIZE) {
        moments = moments.merge(warp::warp_shuffle_xor(moments, distance));
        distance *= 2;
    }
    moments
}

/// Merges the moments in the first lanes of each run of `lanes` threads, a power of two, that
/// spans several warps. The run's first thread gets the result.
///
/// # Safety
/// The whole block calls this with the same `lanes`, and `slots` has room for one per warp.
#[inline]
pub unsafe fn merge_warps(moments: Moments, lanes: u32, slots: SharedPtr<Moments>) -> Moments {
    let (warp, warps) = (
        thread::thread_idx_x() / WARP_SIZE,
        lanes.div_ceil(WARP_SIZE),
    );
    let place = warp & (warps - 1);
    let member = if warp::lane_id() == 0 { place } else { warps };
    // SAFETY: each warp's first lane owns that warp's slot.
    unsafe { merge_through_shared(moments, slots.offset(warp - place), 1, member, warps) }
}

/// Hands the scaler of a group's merged moments from its `leader` to all of the group.
///
/// # Safety
/// The whole block calls this, and `slot` is the group's own, with one leader.
#[inline]
pub unsafe fn share_scaler(
    moments: Moments,
    ddof: f64,
    leader: bool,
    slot: SharedPtr<Scaler>,
) -> Scaler {
    // SAFETY: one thread writes, and the barrier orders that before the reads.
    unsafe {
        if leader {
            slot.write(moments.scaler(ddof));
        }
        thread::sync_threads();
        slot.read()
    }
}

/// The parameters of the kernel that joins each sample's partial moments.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Merge {
    /// `parts` moments for each sample.
    pub partials: GlobalPtr<Moments>,
    /// One more for each sample, or null.
    pub extra: GlobalPtr<Moments>,
    /// Where the results go.
    pub sink: Sink,
    /// The number of samples.
    pub samples: u64,
    /// The partial moments of a sample.
    pub parts: u32,
    /// The threads that share a sample: a power of two, at most a block.
    pub lanes: NonZeroU32,
}

#[inline]
pub unsafe fn merge<T: Real>(p: &Merge) {
    let lanes = p.lanes.get();
    let sample = (thread::index_1d() >> lanes.trailing_zeros()) as i64;
    let lane = thread::thread_idx_x() & (lanes - 1);
    let live = (sample as u64) < p.samples;
    let mut moments = Moments::default();
    // SAFETY: live samples are within the arrays, and only a sample's first lane writes.
    unsafe {
        let partials = p.partials.offset(sample * i64::from(p.parts));
        let mut part = if live { lane } else { p.parts };
        while part < p.parts {
            moments = moments.merge(partials.offset(part.into()).read());
            part += lanes;
        }
        moments = merge_warps(merge_lanes(moments, lanes), lanes, shared::dynamic());
        if live && lane == 0 {
            if !p.extra.is_null() {
                moments = moments.merge(p.extra.offset(sample).read());
            }
            p.sink.write::<T>(sample, moments);
        }
    }
}
