//! What a warp does together: shuffles, votes and its barrier.
//!
//! Each lane leaves its value and waits for the rest. As on a GPU, only [`sync_warp`] orders memory.

use std::any::TypeId;
use std::panic::Location;

use crate::current::{attempt, suspend, with};
use crate::fault::{FaultKind, Site};
use crate::geometry::WARP;
use crate::sync::{MAX_VALUE_BYTES, WaitFor, same_site};

/// The type that stands for a warp barrier among the exchanges.
#[derive(Clone, Copy)]
struct MemoryOrder;

/// Waits for the whole warp, then lets `read` see each lane's `value`.
#[inline]
fn exchange<T: Copy + 'static, R>(value: T, site: Site, read: impl FnOnce(Lanes<T>) -> R) -> R {
    const {
        assert!(
            size_of::<T>() <= MAX_VALUE_BYTES,
            "a lane exchanges at most 64 bytes"
        )
    };
    let slot = with(|cluster| {
        let warp = &mut cluster.warps[cluster.current / WARP];
        let values = warp.values[warp.side].as_mut_ptr().cast::<T>();
        // SAFETY: the buffer has room for 32 values, whose size the assertion above limits.
        unsafe { values.add(cluster.current % WARP).write_unaligned(value) };
        warp.side
    });
    meet(site, TypeId::of::<T>());
    with(|cluster| {
        let warp = &cluster.warps[cluster.current / WARP];
        read(Lanes {
            values: warp.values[slot].as_ptr().cast(),
            count: warp.ids.len(),
        })
    })
}

/// The values of a finished round: `meet` saw to it that `count` lanes each left a `T`.
struct Lanes<T> {
    values: *const T,
    count: usize,
}

impl<T: Copy> Lanes<T> {
    #[inline]
    fn get(&self, lane: usize) -> Option<T> {
        // SAFETY: `meet` returned only after each of the `count` lanes had written a `T`.
        (lane < self.count).then(|| unsafe { self.values.add(lane).read_unaligned() })
    }

    #[inline]
    fn all(&self) -> Option<[T; WARP]> {
        // SAFETY: `meet` returned only after each of the 32 lanes had written a `T`.
        (self.count == WARP).then(|| unsafe { self.values.cast::<[T; WARP]>().read_unaligned() })
    }
}

#[inline(never)]
fn meet(site: Site, kind: TypeId) {
    let is_last = attempt(|cluster| {
        let id = cluster.current;
        cluster.will_wait(WaitFor::Warp, site);
        let warp = &mut cluster.warps[id / WARP];
        let (opener, opener_site, opener_kind) = *warp.opener.get_or_insert((id, site, kind));
        if !same_site(site, opener_site) || kind != opener_kind {
            return Err(cluster.diverged(WaitFor::Warp, site, opener));
        }
        warp.arrived += 1;
        if warp.arrived < warp.ids.len() {
            return Ok(false);
        }
        (warp.arrived, warp.opener, warp.side) = (0, None, warp.side ^ 1);
        if let Some(checker) = &mut cluster.checker
            && kind == TypeId::of::<MemoryOrder>()
        {
            checker.order.meet_warp(warp.ids.clone());
        }
        // To the front: a warp that runs on to the next barrier stays in the cache.
        for lane in warp.ids.clone().rev().filter(|&lane| lane != id) {
            cluster.ready.push_front(lane);
        }
        Ok(true)
    });
    if !is_last {
        suspend();
    }
}

/// Waits for the whole warp, and orders its memory accesses.
#[track_caller]
pub fn sync_warp() {
    exchange(MemoryOrder, Location::caller(), |_| ());
}

/// The `value` of lane `source`, or `None` if a short warp has no such lane.
#[inline]
#[track_caller]
pub fn warp_shuffle<T: Copy + 'static>(value: T, source: u32) -> Option<T> {
    exchange(value, Location::caller(), |lanes| {
        lanes.get(source as usize)
    })
}

/// A bit for each lane whose `predicate` holds.
#[track_caller]
pub fn warp_ballot(predicate: bool) -> u32 {
    exchange(predicate, Location::caller(), |lanes| {
        (0..WARP)
            .map(|lane| u32::from(lanes.get(lane) == Some(true)) << lane)
            .sum()
    })
}

/// A bit for each lane that has this lane's `value`.
#[track_caller]
pub fn warp_match(value: u8) -> u32 {
    exchange(value, Location::caller(), |lanes| {
        (0..WARP)
            .map(|lane| u32::from(lanes.get(lane) == Some(value)) << lane)
            .sum()
    })
}

/// Every lane's `value`, of at most 64 bytes. The warp must have all 32 lanes.
#[inline]
#[track_caller]
pub fn warp_gather<T: Copy + 'static>(value: T) -> [T; WARP] {
    let site = Location::caller();
    exchange(value, site, |lanes| lanes.all()).unwrap_or_else(|| {
        attempt(|cluster| Err(cluster.fault(FaultKind::Invalid, site, "needs a warp of 32 lanes")))
    })
}
