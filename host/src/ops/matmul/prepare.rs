//! Brings operands into the form that a kernel loads: repacked, or split for emulation.

use smallvec::SmallVec;
use warpkit_kernels::matmul::emulation::split::{self, Clear, Split, SplitLines};
use warpkit_kernels::matmul::emulation::{Fallback, Scales};
use warpkit_kernels::matmul::{A, B};
use warpkit_kernels::matrix::Matrix;
use warpkit_kernels::walk::{Divisor, Walk};
use warpkit_std::GlobalPtr;

use crate::device::Queue;
use crate::error::Result;
use crate::grid::Grid;
use crate::options::Precision;
use crate::plan::matmul::emulation::{WholeLines, least_emulated};
use crate::plan::matmul::{MatmulPlan, Product};
use crate::plan::{divisor, transpose};

pub(super) struct Prepared {
    /// The product, with each copy in its operand's place.
    pub packed: Product,
    pub scales: Scales,
    pub fallback: Fallback,
}

/// Repacks or splits the operands that the plan says to.
///
/// # Safety
/// The queue may use the product's matrices, the plan was made for it, and the scratch is the plan's.
pub(super) unsafe fn prepare(
    queue: &mut Queue<'_>,
    plan: &MatmulPlan,
    scratch: GlobalPtr<u8>,
    product: &Product,
) -> Result<Prepared> {
    let (layout, emulated) = (&plan.scratch, plan.precision() == Precision::Emulated);
    let at = |offset: usize| scratch.offset(offset as i64);
    let (mut packed, mut scales, mut fallback) = (product.clone(), Scales::NONE, Fallback::NONE);
    let mut splits = SmallVec::<[(Split, Grid); 2]>::new();
    for operand in [A, B] {
        let Some(copy) = &layout.copies[operand] else {
            continue;
        };
        let target = Matrix {
            data: at(copy.offset).cast(),
            row_step: copy.pitch as i64,
            column_step: 1,
        };
        let batches: Walk<2> = packed.replace_operand(operand, target, copy.matrix_length);
        if operand == B && layout.shares_one_copy() {
            scales.largest[B] = scales.largest[A];
            scales.half_lengths[B] = scales.half_lengths[A];
            fallback.marks[B] = fallback.marks[A];
            continue;
        }
        let (params, grid) = transpose::plan(
            product.lines(operand),
            target,
            [product.line_count(operand), product.k],
            batches,
        );
        if !emulated {
            // SAFETY: the caller ensures the operand, and the plan has laid out room for its copy.
            unsafe { queue.launch(transpose::kernel(product.dtype.into()), grid, &params)? };
            continue;
        }
        let (largest, marks) = (at(copy.largest).cast(), at(copy.marks).cast());
        let half = copy.matrix_length / 2;
        scales.largest[operand] = largest;
        scales.half_lengths[operand] = Divisor::new(half);
        fallback.marks[operand] = marks;
        let split = Split {
            copy: params,
            low_offset: half as i64,
            largest,
            marks,
            least: least_emulated(product.k),
        };
        splits.push((split, grid));
    }
    let tables = Clear {
        words: scratch.cast(),
        count: (layout.zeroed_bytes / size_of::<u32>()) as u64,
    };
    // SAFETY: the caller ensures the matrices. The plan has laid the scratch out for these copies,
    // scales and marks, and the last two are zeroed first.
    unsafe {
        let blocks = tables.count.div_ceil(split::THREADS.into());
        queue.launch(&split::CLEAR, Grid::blocks(blocks), &tables)?;
        split_all(queue, &splits, product.k)?;
    }
    Ok(Prepared {
        packed,
        scales,
        fallback,
    })
}

/// Splits up to two operands with lines of `k`, each of which comes with the grid of its copy.
///
/// # Safety
/// The queue may use the operands, their copies, and their scales and marks, which are zeros.
unsafe fn split_all(queue: &mut Queue<'_>, splits: &[(Split, Grid)], k: u64) -> Result<()> {
    let (Some(whole), Some(&(first, _))) = (WholeLines::new(queue.info(), k), splits.first())
    else {
        return splits.iter().try_for_each(|(split, grid)| {
            // SAFETY: the caller ensures the memory, and the grid has a block for each tile.
            unsafe {
                queue.launch(&split::FIND_LARGEST, *grid, split)?;
                queue.launch(&split::SPLIT, *grid, split)
            }
        });
    };
    let (mut operands, mut blocks) = ([first; 2], [0; 2]);
    for (operand, &(split, _)) in splits.iter().enumerate() {
        let tiles = split.copy.rows.div_ceil(whole.lines.into());
        operands[operand] = split;
        operands[operand].copy.tiles_down = divisor(tiles);
        blocks[operand] = tiles * split.copy.batches.count();
    }
    let params = SplitLines {
        operands,
        blocks_of_a: blocks[A] as u32,
        lanes_log2: whole.lanes_log2,
    };
    let grid = Grid::blocks(blocks[A] + blocks[B]).shared_bytes(whole.shared_bytes);
    // SAFETY: the caller ensures the memory. Each tile has a block, with shared memory for its lines.
    // A grid whose count of blocks does not fit a `u32` is refused.
    unsafe { queue.launch(&split::SPLIT_LINES, grid, &params) }
}
