//! Samples that lie side by side, such as the columns of a row-major matrix.
//!
//! Neighbouring threads own neighbouring columns, so a warp reads a stretch of a row, and a column's
//! moments stay in one thread's registers. With few columns, the block's other threads take other
//! rows. The blocks that share columns take chunks of rows in turn, and score them backward.

use warpkit_std::hint;
use warpkit_std::{GlobalPtr, shared, thread};

use super::merge::{merge_through_shared, share_scaler};
use super::{INPUT, Moments, OUTPUT, Pass, STATISTICS, Scaler, first_bits};
use crate::number::Real;
use crate::piece::{read_elements, write_elements};

/// One thread's share of a column, in batches of `N` values.
struct Share<'a, T, const N: usize> {
    pass: &'a Pass,
    arrays: [GlobalPtr<T>; 2],
    place: i64,
    split: u32,
    /// The column's number in the block.
    column: u32,
    /// This thread's number among those that share the column.
    lane: u32,
    /// False for threads beyond the last column or lane.
    live: bool,
}

impl<'a, T: Real, const N: usize> Share<'a, T, N> {
    #[inline]
    fn new(pass: &'a Pass) -> Self {
        let (split, block) = pass
            .groups
            .div_rem(hint::opaque(thread::block_idx_x()).into());
        let width = pass.samples_per_block;
        let id = hint::opaque(thread::thread_idx_x());
        let (lane, column) = (id / width, id % width);
        let sample = block * u64::from(width.get()) + u64::from(column);
        let live = sample < pass.samples.count() && lane < pass.lanes.get();
        let offsets = pass.samples.offsets(if live { sample } else { 0 });
        Self {
            pass,
            arrays: pass.arrays_at(offsets),
            place: offsets[STATISTICS],
            split: split as u32,
            column,
            lane,
            live,
        }
    }

    /// Calls `visit` with each batch's first element in both arrays, their steps, and its length.
    /// `ONCE` promises that there are as many splits as chunks.
    #[inline]
    fn for_each_batch<const BACKWARD: bool, const ONCE: bool>(
        &self,
        mut visit: impl FnMut([GlobalPtr<T>; 2], [i64; 2], u32),
    ) {
        let (values, lanes) = (&self.pass.values, self.pass.lanes);
        let (rows, chunk_rows) = (values.length, u64::from(lanes.get()) * N as u64);
        let steps = values.steps.map(|step| if BACKWARD { -step } else { step });
        let mut row = u64::from(self.split) * chunk_rows + u64::from(self.lane);
        let mut visit_at = |row: u64, length: u32| {
            let first = if BACKWARD { rows - 1 - row } else { row } as i64;
            let starts =
                [INPUT, OUTPUT].map(|which| self.arrays[which].offset(first * values.steps[which]));
            visit(
                starts,
                steps.map(|step| step * i64::from(hint::opaque(lanes.get()))),
                length,
            );
        };
        while self.live && row < rows {
            match rows - row {
                // The same call, but with a constant length it compiles to less.
                left if left >= chunk_rows => visit_at(row, N as u32),
                left => visit_at(row, (left as u32 - 1) / lanes + 1),
            }
            if ONCE {
                break;
            }
            row += u64::from(self.pass.splits.get()) * chunk_rows;
        }
    }

    #[inline]
    unsafe fn score<const ONCE: bool>(&self, scaler: Scaler) {
        self.for_each_batch::<true, ONCE>(|starts, steps, length| {
            // SAFETY: the batch is within the column, and this thread's own.
            unsafe {
                let batch: [T; N] = read_elements(starts[INPUT], steps[INPUT], length as usize);
                write_elements(
                    starts[OUTPUT],
                    steps[OUTPUT],
                    length as usize,
                    scaler.apply(batch, self.pass.clip),
                );
            }
        });
    }
}

#[inline]
pub unsafe fn measure<T: Real, const N: usize>(p: &Pass) {
    let share = Share::<T, N>::new(p);
    let mut moments = Moments::default();
    // SAFETY: the plan's guarantee. A column's first slot is free for its scaler, as no merge
    // writes it.
    unsafe {
        share.for_each_batch::<false, false>(|starts, steps, length| {
            let batch: [T; N] = read_elements(starts[INPUT], steps[INPUT], length as usize);

            moments.add(batch, first_bits(length), p.omit_nan);
        });
        // Working the share out again is cheaper than holding it in registers through the loop.
        let share = Share::<T, N>::new(p);
        let slots = shared::dynamic::<Moments>().offset(share.column);
        moments = merge_through_shared(
            moments,
            slots,
            p.samples_per_block.get(),
            share.lane,
            p.lanes.get(),
        );
        if share.live && share.lane == 0 {
            p.write_part::<T>(share.place, share.split, moments);
        }
        if !p.output.is_null() {
            let scaler = share_scaler(moments, p.sink.ddof, share.lane == 0, slots.cast());
            Share::<T, N>::new(p).score::<false>(scaler);
        }
    }
}

#[inline]
pub unsafe fn score_given<T: Real, const N: usize>(p: &Pass) {
    let share = Share::<T, N>::new(p);
    // SAFETY: the plan's guarantee.
    unsafe { share.score::<true>(p.given_scaler(share.place)) }
}
