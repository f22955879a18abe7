//! Brings operands into the form that tensor cores load: repacked, or split for emulation.

use warpkit_kernels::matmul::emulation::{self, Fallback, Scales, Split};
use warpkit_kernels::matmul::{A, B};
use warpkit_kernels::matrix::Matrix;
use warpkit_kernels::walk::{Divisor, Walk};
use warpkit_std::GlobalPtr;

use crate::device::Queue;
use crate::error::Result;
use crate::options::Precision;
use crate::plan::matmul::{MatmulPlan, Product, least_emulated};
use crate::plan::transpose;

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
    // SAFETY: the caller ensures the matrices. The plan has laid the scratch out for these copies,
    // scales and marks, and the last two are zeroed first.
    unsafe {
        queue.zero(scratch.address(), layout.zeroed_bytes)?;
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
            let (params, grid) = transpose::plan(
                product.lines(operand),
                target,
                [product.line_count(operand), product.k],
                batches,
            );
            if !emulated {
                queue.launch(transpose::kernel(product.dtype.into()), grid, &params)?;
                continue;
            }
            let (largest, marks) = (at(copy.largest).cast(), at(copy.marks).cast());
            let half = copy.matrix_length / 2;
            scales.largest[operand] = largest;
            scales.half_lengths[operand] = Divisor::new(half);
            fallback.marks[operand] = marks;
            let params = Split {
                copy: params,
                low_offset: half as i64,
                largest,
                marks,
                least: least_emulated(product.k),
            };
            queue.launch(&emulation::FIND_LARGEST, grid, &params)?;
            queue.launch(&emulation::SPLIT, grid, &params)?;
        }
    }
    Ok(Prepared {
        packed,
        scales,
        fallback,
    })
}
