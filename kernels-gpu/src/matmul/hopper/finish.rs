//! A consumer's accumulators become results, in their registers.

use warpkit_std::tensor::{PANEL_LINES, warpgroup, wgmma};
use warpkit_std::warp::WARP_SIZE;
use warpkit_std::{hint, thread};

use super::store::HELD;
use super::{Design, Hopper, Tile};
use crate::matmul::{Activation, Epilogue};
use crate::number::Float;
use crate::vector::read_elements;

/// This warp's number in its warpgroup.
#[inline]
pub(super) fn own_warp() -> u32 {
    hint::opaque(thread::thread_idx_x()) / WARP_SIZE % (warpgroup::THREADS / WARP_SIZE)
}

/// Gives the row of each of this lane's accumulators, and its column among the warpgroup's.
#[inline]
pub(super) fn places() -> impl Fn(usize) -> [u32; 2] + Copy {
    // The hints keep all these from being worked out early, and held through the main loop.
    let lane = hint::opaque(thread::thread_idx_x()) % WARP_SIZE;
    let (row, column) = (lane % 4 * 2, 16 * own_warp() + lane / 4);
    move |i| {
        [
            row + (i / 4 * 8 + i % 2) as u32,
            column + (i & 2) as u32 * 4,
        ]
    }
}

/// Any bias of this lane's two columns, in C's first row. Asking for it before the tile is multiplied
/// hides the time of the loads.
#[inline]
pub(super) fn column_bias<D: Design>(p: &Hopper, group: u32, tile: &Tile) -> [f32; 2] {
    if !tile.is(Tile::BIASED) {
        return [0.0; 2];
    }
    let (left, problem) = (tile.column + hint::opaque(group) * PANEL_LINES, &p.problem);
    [0, 2].map(places()).map(|[_, column]| {
        // Columns beyond the edge, whose results are never stored, take the last one's.
        let column = (left + column).min(problem.n.get() as u32 - 1);
        // SAFETY: the plan gives a bias an element of this type for each of C's, and the column is cut to C.
        unsafe {
            problem
                .epilogue
                .bias
                .at::<D::Output>(0, 0, column.into())
                .read()
        }
        .widen()
    })
}

/// Adds a bias that has one value for each row.
///
/// # Safety
/// The product has such a bias, whose values are adjacent, and the tile starts within C.
#[inline]
unsafe fn add_row_bias<D: Design, const ACCUMULATORS: usize>(
    p: &Hopper,
    tile: &Tile,
    acc: &mut [f32; ACCUMULATORS],
) {
    let (top, m) = (tile.row + places()(0)[0], p.problem.m.get() as u32);
    let first = p
        .problem
        .epilogue
        .bias
        .data
        .cast::<D::Output>()
        .offset(top.into());
    let (first, rows) = (
        hint::opaque_pointer(first),
        hint::opaque(m.saturating_sub(top)),
    );
    for pair in 0..ACCUMULATORS / 2 {
        let (i, row) = (pair / 2 * 4 + pair % 2, (pair / 2 * 8 + pair % 2) as u32);
        // These exits also keep the loads from all starting at once, for which there are no registers.
        if pair % 16 == 0 && row >= tile.rows {
            return;
        }
        // SAFETY: the caller ensures a value for each row, and this one is within C.
        let [bias]: [D::Output; 1] =
            unsafe { read_elements(first.offset(row.into()), 1, usize::from(row < rows)) };
        (acc[i], acc[i + 2]) = (acc[i] + bias.widen(), acc[i + 2] + bias.widen());
    }
}

/// Undoes emulation's scaling, and runs the epilogue if TMA is to store the results in C. Gives whether
/// consumer `group` has anything to store.
///
/// # Safety
/// Split operands have their scales and marks in `p`.
#[inline]
pub(super) unsafe fn finish<D: Design, const ACCUMULATORS: usize>(
    p: &Hopper,
    group: u32,
    tile: &Tile,
    column_bias: Option<[f32; 2]>,
    acc: &mut [f32; ACCUMULATORS],
) -> bool {
    let (problem, left) = (&p.problem, group * PANEL_LINES);
    if tile.row >= problem.m.get() as u32 || tile.column + left >= problem.n.get() as u32 {
        return false;
    }
    if D::HALVES == 2 {
        let (corner, place_of) = (&tile.corner(), places());
        // SAFETY: the caller ensures the scales and marks, and the tile starts within C.
        unsafe {
            if problem.fallback.takes(corner) {
                return false;
            }
            *acc = core::array::from_fn(|i| {
                let [row, column] = place_of(i);
                p.scales.undo(problem, corner, [row, left + column], acc[i])
            });
        }
        wgmma::fence_accumulators(acc);
    }

    // A C that has a map is never read.
    let epilogue = Epilogue {
        beta: 0.0,
        ..problem.epilogue
    };
    if tile.is(Tile::UNFINISHED) {
        let column_bias = column_bias.unwrap_or_else(|| self::column_bias::<D>(p, group, tile));
        let no_old = || [0.0; ACCUMULATORS];
        *acc = epilogue.add_terms(*acc, no_old, || match epilogue.bias.row_step {
            0 => core::array::from_fn(|i| column_bias[i / 2 % 2]),
            _ => [-0.0; ACCUMULATORS],
        });
        if tile.is(Tile::BIASED) && epilogue.bias.row_step != 0 {
            // SAFETY: the plan maps C only if a bias that changes by row has adjacent values, and the
            // tile starts within C.
            unsafe { add_row_bias::<D, ACCUMULATORS>(p, tile, acc) };
        }
        if D::HOLDS && epilogue.activation == Activation::Gelu {
            // The writer holds the other half, and applies its GELU during the next tile.
            (0..HELD).for_each(|i| acc[i] = D::Output::gelu(acc[i]));
        } else {
            *acc = epilogue.activate::<D::Output, ACCUMULATORS, 16>(*acc);
        }
    }
    true
}
