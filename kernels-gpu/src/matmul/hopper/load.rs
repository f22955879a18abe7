//! The producer: issues the TMA loads for each step of a tile, as fast as stages come free.
//!
//! One thread of each of its four warps loads at most one box of A and one of B. A single thread would
//! take longer over all the boxes than a small tile's step takes to multiply.

use warpkit_std::tensor::{Pipeline, PipelineState, ROW_BYTES, cluster};

use super::{Design, Hopper, Tile};
use crate::matmul::{A, B};

/// One thread's boxes.
pub(super) struct Loader {
    /// The first line of its box of each operand, if it has one.
    lines: [(bool, u32); 2],
    is_leader: bool,
}

impl Loader {
    /// For the producer's `warp`. The blocks of a cluster take turns at the boxes that they share.
    #[inline]
    pub fn new<D: Design>(p: &Hopper, warp: u32) -> Self {
        let lines = [A, B].map(|operand| {
            let boxes = p.boxes[operand];
            let index = match D::BLOCKS > 1 && boxes.is_shared {
                true => warp * D::BLOCKS + cluster::rank(),
                false => warp,
            };
            (index < boxes.count, index * boxes.lines)
        });
        Self {
            lines,
            is_leader: warp == 0,
        }
    }

    /// Whether it has any box. The first warp always has, of the operand that is not shared.
    #[inline]
    pub fn has_work(&self) -> bool {
        self.lines[A].0 | self.lines[B].0
    }

    /// # Safety
    /// `p` is the kernel's parameter struct, whose maps describe the operands in at most four boxes
    /// each. The pipeline is initialized, and every loader of the cluster that has work loads the same
    /// steps.
    #[inline]
    pub unsafe fn load<D: Design>(
        &self,
        p: &Hopper,
        (pipeline, state): (&Pipeline, &mut PipelineState),
        tile: &Tile,
        matrices: [u32; 2],
        k_start: u32,
    ) {
        for step in 0..tile.steps {
            let k = k_start + step * D::DEPTH;
            // SAFETY: the caller ensures the maps and the other loaders. `producer_acquire` waits for
            // the consumers of every block, so the stage is empty wherever a multicast lands.
            unsafe {
                let (stage, full) = pipeline.producer_acquire(state, self.is_leader);
                let load = |operand: usize, half: u32, first: u32, start: u32| {
                    let (boxes, (has_box, line)) = (p.boxes[operand], self.lines[operand]);
                    let target =
                        stage.offset(half * p.half_bytes::<D>() + (start + line) * ROW_BYTES);
                    let from = match boxes.k_major {
                        true => [k, first + line, matrices[operand] + half],
                        false => [first + line, k, matrices[operand] + half],
                    };
                    match (has_box, D::BLOCKS > 1 && boxes.is_shared) {
                        (true, true) => p.tma(operand).load::<2>(target, from, full),
                        (true, false) => p.tma(operand).load::<1>(target, from, full),
                        (false, _) => {}
                    }
                };
                for half in 0..D::HALVES {
                    load(B, half, tile.column, 0);
                    load(A, half, tile.row, D::COLUMNS);
                }
            }
        }
    }
}
