//! How a block's tile is shared out between its warps and their threads.

use warpkit_std::warp::WARP_SIZE;
use warpkit_std::{Bounds, hint, thread};

use crate::matmul::epilogue::Slab;
use crate::matmul::{A, B};
use crate::number::Real;

/// The values in a strip.
pub const STRIP: usize = 4;
const LANES_DOWN: u32 = 4;
pub const LANES_ACROSS: u32 = 8;
/// The most strips a thread has in each direction. Those it does not use take no registers.
pub const MAX_STRIPS: usize = 4;

/// The shape of a block's work.
#[derive(Clone, Copy)]
pub struct Shape {
    /// A thread's strips, down and across.
    pub strips: [usize; 2],
    /// The warps that cover the tile, down and across.
    pub warps: [u32; 2],
    /// The groups of that many warps, which share out each step of K. A power of two.
    pub slices: u32,
    /// The values of K in a step.
    pub depth: u32,
    /// The blocks that share a multiprocessor.
    pub resident: u32,
}

impl Shape {
    pub const fn warp_side(self, side: usize) -> u32 {
        (self.strips[side] * STRIP) as u32 * [LANES_DOWN, LANES_ACROSS][side]
    }

    pub const fn side(self, side: usize) -> u32 {
        self.warp_side(side) * self.warps[side]
    }

    pub const fn slice_threads(self) -> u32 {
        self.warps[A] * self.warps[B] * WARP_SIZE
    }

    pub const fn threads(self) -> u32 {
        self.slices * self.slice_threads()
    }

    /// A slice's values of K in a step.
    pub const fn slice_depth(self) -> u32 {
        self.depth / self.slices
    }

    /// The values of one k in shared memory: A's, then B's, then a gap.
    pub const fn pitch(self) -> u32 {
        self.side(A) + self.side(B) + self.pad()
    }

    /// The values in one stage.
    pub const fn stage(self) -> u32 {
        self.depth * self.pitch()
    }

    pub const fn bounds<W: Real>(self, stages: u32) -> Bounds {
        let stages = stages * self.stage() * size_of::<W>() as u32;
        let slabs = self.warps[A] * self.warps[B] * Slab::<W>::bytes(self.warp_side(B));
        let handed_over = self.slices / 2 * self.side(A) * self.side(B) * size_of::<W>() as u32;
        Bounds::threads(self.threads())
            .min_blocks(self.resident)
            .shared_bytes(larger(stages, larger(slabs, handed_over)))
    }
}

const fn larger(a: u32, b: u32) -> u32 {
    if a > b { a } else { b }
}

/// A [`Shape`] as a type, so that it is known at compile time.
pub trait Blocking {
    const SHAPE: Shape;
}

/// Where a thread's rectangle starts: its warp's corner in the tile, and its own in the warp's.
pub struct Place {
    pub warp: [u32; 2],
    pub lane: [u32; 2],
    /// Its slice's first k in a step.
    pub k: u32,
}

impl Place {
    #[inline]
    pub fn new(shape: Shape) -> Self {
        let id = hint::opaque(thread::thread_idx_x());
        let (slice, id) = match shape.slices {
            1 => (0, id),
            _ => (id / shape.slice_threads(), id % shape.slice_threads()),
        };
        let (warp, lane) = (id / WARP_SIZE, id % WARP_SIZE);
        Self {
            warp: [
                warp / shape.warps[B] * shape.warp_side(A),
                warp % shape.warps[B] * shape.warp_side(B),
            ],
            // Neighbouring lanes share a strip of B, and each pair of them a strip of A.
            lane: [lane / 16 * 2 + lane % 2, lane / 2 % LANES_ACROSS]
                .map(|place| place * STRIP as u32),
            k: slice * shape.slice_depth(),
        }
    }
}
