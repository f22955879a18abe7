//! Combining values among the neighbouring threads that share a group.

use bytemuck::Pod;
use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{shared, thread};

/// The most threads in a block that has teams.
pub const MAX_THREADS: u32 = 512;
/// The room for one warp's value.
const SLOT_BYTES: u32 = 48;
const AREA_BYTES: u32 = MAX_THREADS / WARP_SIZE * SLOT_BYTES;
/// What teams of more than a warp use at the start of the dynamic shared memory.
pub const TEAM_BYTES: u32 = 2 * AREA_BYTES;

/// A power of two of neighbouring threads, from one to the whole block. They are its *lanes*.
pub struct Team {
    lanes: u32,
    /// Reductions use two areas in turn, so that each needs only one barrier.
    area: u32,
}

impl Team {
    /// # Safety
    /// The block is whole warps, at most [`MAX_THREADS`], and `lanes` divides it. All its threads
    /// pass the same number, and make the same calls. With more lanes than a warp, nothing else
    /// uses the [`TEAM_BYTES`].
    #[inline]
    pub(crate) unsafe fn new(lanes: u32) -> Self {
        Self { lanes, area: 0 }
    }

    /// The number of threads.
    #[inline]
    pub(crate) fn lanes(&self) -> u32 {
        self.lanes
    }

    /// This thread's number among them.
    #[inline]
    pub(crate) fn lane(&self) -> u32 {
        thread::thread_idx_x() & (self.lanes - 1)
    }

    /// Combines every lane's `value`, in a fixed order, and gives the result to all. If `combine`
    /// is commutative, they all get the same bits.
    #[inline]
    pub(crate) fn reduce<T: Pod>(&mut self, mut value: T, combine: impl Fn(T, T) -> T) -> T {
        const { assert!(size_of::<T>() <= SLOT_BYTES as usize) };
        let (mut reached, mut distance) = (1, 1);
        while reached < self.lanes {
            if reached == WARP_SIZE {
                (value, distance) = (self.exchange(value), 1);
            }
            value = combine(value, warp::warp_shuffle_xor(value, distance));
            (reached, distance) = (2 * reached, 2 * distance);
        }
        self.area ^= AREA_BYTES;
        value
    }

    /// Gives each warp the values of all the team's warps, one for each of its first threads.
    #[inline]
    fn exchange<T: Pod>(&self, value: T) -> T {
        let slots = shared::dynamic::<u8>().offset(self.area).cast::<T>();
        let (own, last) = (
            thread::thread_idx_x() / WARP_SIZE,
            self.lanes / WARP_SIZE - 1,
        );
        // SAFETY: each warp has its own slot, and a barrier has passed since the area was last
        // read. Whoever made the team ensures that the whole block is here.
        unsafe {
            if warp::lane_id() == 0 {
                slots.offset(own).write(value);
            }
            thread::sync_threads();
            slots.offset(own & !last | warp::lane_id() & last).read()
        }
    }

    /// Gives every lane the same bits of what a [reduction](Self::reduce) gave them.
    #[inline]
    pub(crate) fn agree<T: Pod>(&self, value: T) -> T {
        warp::warp_shuffle_idx(value, warp::lane_id() & !(self.lanes - 1))
    }
}
