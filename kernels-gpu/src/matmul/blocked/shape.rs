//! How a block's tile is shared out between its warps and their threads.

use warpkit_std::warp::WARP_SIZE;
use warpkit_std::{Bounds, hint, thread};

use crate::matmul::store::Slab;
use crate::matmul::{A, B};
use crate::number::Real;

/// The neighbouring rows or columns in a strip, which a thread reads as one vector.
pub const STRIP: usize = 4;
const LANES_DOWN: u32 = 4;
pub const LANES_ACROSS: u32 = 8;
/// The most strips a thread has in each direction. Those it does not use take no registers.
pub const MAX_STRIPS: usize = 4;

/// The shape of a block's work.
#[derive(Clone, Copy)]
pub struct Shape {
    /// A thread's strips of A's rows and of B's columns.
    pub strips: [usize; 2],
    /// The warps that cover the tile, down and across.
    pub warps: [u32; 2],
    /// The groups of warps that each cover the tile, with a slice of each step of K. A power of two.
    pub slices: u32,
    /// The values of K in a step.
    pub depth: u32,
    /// The blocks that share a multiprocessor.
    pub blocks_per_sm: u32,
}

impl Shape {
    /// The lines of `operand` in a warp's part of the tile.
    pub const fn warp_lines(self, operand: usize) -> u32 {
        (self.strips[operand] * STRIP) as u32 * [LANES_DOWN, LANES_ACROSS][operand]
    }

    /// The lines of `operand` in the tile: its rows for A, and its columns for B.
    pub const fn tile_lines(self, operand: usize) -> u32 {
        self.warp_lines(operand) * self.warps[operand]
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

    /// The values of one k in shared memory: A's, then B's, then padding.
    pub const fn pitch(self) -> u32 {
        self.tile_lines(A) + self.tile_lines(B) + self.pad()
    }

    /// The values in one stage.
    pub const fn stage(self) -> u32 {
        self.depth * self.pitch()
    }

    /// Shared memory serves first as the stages, then for adding the slices, then as slabs.
    pub const fn bounds<W: Real>(self, stages: u32) -> Bounds {
        let stages = stages * self.stage() * size_of::<W>() as u32;
        let slabs = self.warps[A] * self.warps[B] * Slab::<W>::bytes(self.warp_lines(B));
        let handed_over =
            self.slices / 2 * self.tile_lines(A) * self.tile_lines(B) * size_of::<W>() as u32;
        Bounds::threads(self.threads())
            .min_blocks(self.blocks_per_sm)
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
                warp / shape.warps[B] * shape.warp_lines(A),
                warp % shape.warps[B] * shape.warp_lines(B),
            ],
            // Neighbouring lanes share a strip of B, and each pair of them a strip of A.
            lane: [lane / 16 * 2 + lane % 2, lane / 2 % LANES_ACROSS]
                .map(|place| place * STRIP as u32),
            k: slice * shape.slice_depth(),
        }
    }
}
