//! Matrix times vector, and tiny matrices: products with nothing to reuse.
//!
//! Memory sets the speed, so all that counts is that loads coalesce and that many are in flight.
//! A power of two of lanes own one element of C: many where K is the operands' fast axis, one where
//! it is not. The grid's y is the split of K.

use warpkit_std::{thread, warp};

use super::{A, B, Problem};
use crate::number::{Float, Real};
use crate::piece::read_elements;

/// The values of each operand that a lane loads before it uses any.
pub const BATCH: usize = 8;

/// The parameters of the kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Dot {
    /// The products.
    pub problem: Problem,
    /// The base-2 logarithm of the lanes that share an element, at most 5.
    pub lanes_log2: u32,
}

#[inline]
pub(super) unsafe fn dot<T: Float>(
    Dot {
        problem: p,
        lanes_log2,
    }: &Dot,
) {
    let lanes = 1 << lanes_log2;
    let lane = warp::lane_id() & (lanes - 1);
    let part = p.element(thread::index_1d() >> lanes_log2, thread::block_idx_y());

    let mut sum = T::Wide::ZERO;
    if let Some(part) = &part {
        let count = (part.k_length + u64::from(lanes - 1 - lane)) >> lanes_log2;
        let steps = [p.a.column_step, p.b.row_step].map(|step| step << lanes_log2);
        for batch in 0..count.div_ceil(BATCH as u64) {
            let done = batch * BATCH as u64;
            let k = part.k_start + u64::from(lane) + (done << lanes_log2);
            let length = (count - done).min(BATCH as u64) as usize;
            // SAFETY: `length` keeps both within this split of K.
            let (a, b): ([T; BATCH], [T; BATCH]) = unsafe {
                (
                    read_elements(p.a.at(part.offsets[A], part.row, k), steps[A], length),
                    read_elements(p.b.at(part.offsets[B], k, part.column), steps[B], length),
                )
            };
            for i in 0..BATCH {
                sum = a[i].widen().fma(b[i].widen(), sum);
            }
        }
    }
    for level in 0..*lanes_log2 {
        sum = sum + warp::warp_shuffle_xor(sum, 1 << level);
    }
    if let (Some(part), 0) = (&part, lane) {
        // SAFETY: an element's first lane owns it.
        unsafe { p.store::<T>(part, sum) }
    }
}
