//! The first rung: a thread owns one element of C, and reads its row and column from global memory.
//!
//! Each multiply-add costs two loads, so the loads set the speed. Neighbouring threads own
//! neighbouring columns, which makes their reads of B coalesce.

use warpkit_std::{Bounds, thread};

use super::{A, B, Problem};
use crate::number::{Float, Real};

/// The threads in a block.
pub const THREADS: u32 = 256;
pub(super) const BOUNDS: Bounds = Bounds::threads(THREADS);

#[inline]
pub(super) unsafe fn naive<T: Float>(p: &Problem) {
    let Some(part) = p.element(thread::index_1d(), 0) else {
        return;
    };
    let mut sum = T::Wide::ZERO;
    // SAFETY: the plan's guarantee, for this thread's own element.
    unsafe {
        for k in 0..p.k {
            let a = p.a.at::<T>(part.offsets[A], part.row, k).read();
            let b = p.b.at::<T>(part.offsets[B], k, part.column).read();
            sum = a.widen().fma(b.widen(), sum);
        }
        p.store::<T>(&part, sum);
    }
}
