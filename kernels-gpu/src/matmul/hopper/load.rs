//! The producer: asks the copy engine for each step of a tile, as fast as stages come free.

use warpkit_std::tensor::{PANEL_BYTES, PANEL_LINES, Ring, Turn, cluster};

use super::{Hopper, ROWS, Scheme, panels};
use crate::matmul::problem::Part;
use crate::matmul::{A, B};

/// # Safety
/// This thread is the ring's producer, and every block of the cluster loads the same steps.
#[inline]
pub(super) unsafe fn load<S: Scheme, const BLOCKS: u32>(
    p: &Hopper,
    ring: &Ring,
    turn: &mut Turn,
    tile: &Part,
    columns: u32,
    steps: u32,
) {
    let matrices = [A, B].map(|side| p.matrix(side, tile));
    // This block's share of B, which lands in the whole cluster.
    let b_panels = columns / PANEL_LINES;
    let own_panels = b_panels.div_ceil(BLOCKS);
    let first_own = if BLOCKS > 1 {
        cluster::rank() * own_panels
    } else {
        0
    };

    for step in 0..steps {
        let k = tile.k_start as u32 + step * S::DEPTH;
        // SAFETY: the stage is empty in every block, as it takes all their consumers to release it.
        unsafe {
            let (stage, full) = ring.next_empty(turn);
            for half in 0..S::HALVES {
                let place =
                    |panel: u32| stage.offset((half * panels(columns) + panel) * PANEL_BYTES);
                let corner = |side: usize, first: u64, panel: u32| {
                    let (line, matrix) =
                        (first as u32 + panel * PANEL_LINES, matrices[side] + half);
                    if p.along_k[side] {
                        [k, line, matrix]
                    } else {
                        [line, k, matrix]
                    }
                };
                for panel in 0..ROWS / PANEL_LINES {
                    p.copier(A)
                        .load::<1>(place(panel), corner(A, tile.row, panel), full);
                }
                for panel in (0..own_panels).map(|i| first_own + i) {
                    if !b_panels.is_multiple_of(BLOCKS) && panel >= b_panels {
                        continue;
                    }
                    p.copier(B).load::<BLOCKS>(
                        place(ROWS / PANEL_LINES + panel),
                        corner(B, tile.column, panel),
                        full,
                    );
                }
            }
        }
    }
}
