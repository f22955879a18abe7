//! How a tile learns the state of the tiles above it, within the same launch.
//!
//! The usual decoupled look-back stops at whichever earlier tile has finished, so its rounding
//! changes from run to run. Here a line's tiles form a Fenwick tree of a higher radix. With radix
//! 10, tile 345 would merge the nodes of 5 single tiles, 4 tens and 3 hundreds. Each tile publishes
//! one node, the largest that ends with it: tile 349 has that of tiles 340 to 349. A node waits only
//! for smaller ones, so no chain of waiting is longer than the tree is high.
//!
//! Blocks draw their tiles' numbers from a counter. A block thus waits only for blocks that have
//! started, whatever order the card starts them in.

use core::ops::Range;
use core::slice;

use bytemuck::{Pod, Zeroable};
use warpkit_std::atomic::Atomic;
use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{GlobalPtr, hint, shared_array, thread};

use super::Scanner;
use crate::fusion::THREADS;

/// Set in a word of a node once its low half holds 32 bits of the state. A word is thus its own
/// flag, and needs no fence.
const PUBLISHED: u64 = 1 << 32;

/// Scratch that starts as zeros, or null pointers if no line goes on from one tile to another.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tree {
    /// The number of the next tile.
    pub counter: GlobalPtr<u32>,
    /// A node for each column of each tile. It takes twice the bytes of a state.
    pub nodes: GlobalPtr<u64>,
    /// The radix is 2 to this power.
    pub radix_shift: u32,
}

/// One thread's part in the look-back of one column.
pub(super) struct Looking {
    /// The number of this tile's node for the column, if the column exists.
    pub node: Option<u64>,
    /// What that number grows by from a tile to the one below.
    pub pitch: u64,
    /// The tiles above that hold a part of the line that this tile starts in.
    pub above: u32,
    /// Whether another line starts within this tile.
    pub is_cut: bool,
    /// The thread's place among the column's, which are neighbours in the block.
    pub lane: u32,
    /// How many threads the column has.
    pub lanes: u32,
}

/// Merges this thread's `state` with those of the `reach` threads before it, in a fixed order.
///
/// # Safety
/// The whole block calls this. Its threads form runs, and each reaches to the start of its own.
#[inline]
pub(super) unsafe fn merge_earlier<S: Scanner>(mut state: S::State, reach: u32) -> S::State {
    let of_warps = shared_array![S::State; (THREADS / WARP_SIZE) as usize].as_ptr();
    let (own_warp, lane) = (thread::thread_idx_x() / WARP_SIZE, warp::lane_id());
    let steps = WARP_SIZE.ilog2();
    for step in 0..if S::UNROLLED > 1 {
        steps
    } else {
        hint::opaque(steps)
    } {
        let earlier = warp::warp_shuffle_up(state, 1 << step);
        if 1 << step <= reach.min(lane) {
            state = S::merge(earlier, state);
        }
    }
    if lane == WARP_SIZE - 1 {
        // SAFETY: each warp has its own element, and the last call's reads ended at a barrier.
        unsafe { of_warps.offset(own_warp).write(state) };
    }
    thread::sync_threads();
    let mut earlier = S::start();
    for warp in (thread::thread_idx_x() - reach) / WARP_SIZE..own_warp {
        // SAFETY: that warp wrote its element before the barrier.
        earlier = S::merge(earlier, unsafe { of_warps.offset(warp).read() });
    }
    thread::sync_threads();
    S::merge(earlier, state)
}

impl Tree {
    /// The number of this block's tile.
    ///
    /// # Safety
    /// The whole block calls this, once.
    #[inline]
    pub(super) unsafe fn draw_tile(&self) -> u32 {
        if self.counter.is_null() {
            return thread::block_idx_x();
        }
        let drawn = shared_array![u32; 1].as_ptr();
        // SAFETY: the counter has only atomic accesses. One thread writes, before the barrier.
        unsafe {
            if thread::thread_idx_x() == 0 {
                drawn.write(Atomic::from_ptr(self.counter).fetch_add(1));
            }
            thread::sync_threads();
            drawn.read()
        }
    }

    /// # Safety
    /// The tree has a node `node` for states of this type.
    #[inline]
    unsafe fn word<State>(&self, node: u64, word: usize) -> Atomic<'_, GlobalPtr<u64>> {
        let index = node * (size_of::<State>() / 4) as u64 + word as u64;
        // SAFETY: the caller ensures that the node exists, and nodes have only atomic accesses.
        unsafe { Atomic::from_ptr(self.nodes.offset(index as i64)) }
    }

    /// # Safety
    /// The node exists.
    #[inline]
    unsafe fn publish<State: Pod>(&self, node: u64, state: State) {
        let halves: &[u32] = bytemuck::cast_slice(slice::from_ref(&state));
        for i in 0..halves.len() {
            // SAFETY: the caller ensures that the node exists.
            unsafe { self.word::<State>(node, i) }.store(PUBLISHED | u64::from(halves[i]));
        }
    }

    /// # Safety
    /// The node exists, and belongs to a tile that has been drawn.
    #[inline]
    unsafe fn wait_for<State: Pod>(&self, node: u64) -> State {
        let mut state = <State as Zeroable>::zeroed();
        loop {
            let halves: &mut [u32] = bytemuck::cast_slice_mut(slice::from_mut(&mut state));
            let mut flags = PUBLISHED;
            for i in 0..halves.len() {
                // SAFETY: the caller ensures that the node exists.
                let word = unsafe { self.word::<State>(node, i) }.load();
                halves[i] = word as u32;
                flags &= word;
            }
            if flags != 0 {
                return state;
            }
        }
    }

    #[inline]
    fn largest_digit(&self) -> u32 {
        (1 << self.radix_shift) - 1
    }

    /// How many nodes cover a line's first `tiles`: the sum of that number's digits.
    #[inline]
    fn nodes_covering(&self, mut tiles: u32) -> u32 {
        let mut sum = tiles & self.largest_digit();
        while tiles > self.largest_digit() {
            tiles >>= self.radix_shift;
            sum += tiles & self.largest_digit();
        }
        sum
    }

    /// How many tiles up node number `which` of those is, counting from the nearest.
    #[inline]
    fn distance(&self, tiles: u32, mut which: u32) -> u32 {
        let mut shift = 0;
        loop {
            let digit = tiles >> shift & self.largest_digit();
            if which < digit {
                return (tiles & ((1 << shift) - 1)) + (which << shift) + 1;
            }
            which -= digit;
            shift += self.radix_shift;
        }
    }

    /// Gives the column's last lane the merged state of some of the nodes above.
    ///
    /// # Safety
    /// As for [`look_back`](Self::look_back), and `nodes` are among those that cover the tiles above.
    #[inline]
    unsafe fn gather<S: Scanner>(&self, looking: &Looking, nodes: Range<u32>) -> S::State {
        let mut state = S::start();
        if let Some(own) = looking.node {
            let mut which = nodes.start + looking.lane;
            while which < nodes.end {
                let node = own - u64::from(self.distance(looking.above, which)) * looking.pitch;
                // SAFETY: the node's tile is above this one, so it exists and was drawn earlier.
                state = S::merge(unsafe { self.wait_for(node) }, state);
                which += looking.lanes;
            }
        }
        // SAFETY: the caller ensures that the whole block is here, and a column's lanes are a run.
        unsafe { merge_earlier::<S>(state, looking.lane) }
    }

    /// Publishes this tile's node. A column's last lane passes the state that the tile ends in,
    /// counting only its own rows, and gets the state that it starts from.
    ///
    /// # Safety
    /// The whole block calls this, once. `looking` describes a tile that was drawn from this tree.
    #[inline]
    pub(super) unsafe fn look_back<S: Scanner>(
        &self,
        looking: &Looking,
        own: S::State,
    ) -> S::State {
        let mut levels = 0;
        while !looking.is_cut
            && !looking.above >> (levels * self.radix_shift) & self.largest_digit() == 0
        {
            levels += 1;
        }
        // The nodes that this tile's own includes come first, so that it is published early.
        let included = levels * self.largest_digit();
        let all = self.nodes_covering(looking.above);
        let mut state = S::start();
        for round in 0..hint::opaque(2) {
            let nodes = if round == 0 {
                0..included
            } else {
                included..all
            };
            if !nodes.is_empty() {
                // SAFETY: the caller vouches for the block and the tile. The first round's nodes
                // are the lowest digits of `above`, and the second's are the rest.
                state = S::merge(unsafe { self.gather::<S>(looking, nodes) }, state);
            }
            if let Some(node) = looking.node
                && round == 0
                && looking.lane + 1 == looking.lanes
            {
                // SAFETY: it is this tile's own node.
                unsafe { self.publish(node, S::merge(state, own)) };
            }
        }
        state
    }
}
