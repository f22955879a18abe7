//! Sums by label, with no floating-point atomics.
//!
//! The work is a matrix with a label for each row, and the sums are one with a row for each label.
//! The first dimension runs through the columns, and the second through the rows. Neighbouring
//! threads have neighbouring columns, and each adds its rows in a fixed order.
//!
//! The plan guarantees what [`fusion`](crate::fusion) asks, with vectors of one element. The host
//! has checked the labels.

use warpkit_std::paste::Word;
use warpkit_std::{GlobalPtr, SharedPtr, hint, shared, thread};

use crate::fusion::{Batch, Expression, MAX_BATCH, THREADS, hole, port};
use crate::walk::{Divisor, SmallDivisor};

/// The `variant` of `sum_privately` for values of `f64`. With any other, they are `i64`.
pub const FLOATS: u32 = 1;

/// The parameters of `sum_privately`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Private {
    /// The rows of the matrix.
    pub rows: u64,
    /// Its columns.
    pub columns: u64,
    /// Each row's label.
    pub labels: GlobalPtr<u8>,
    /// A matrix of sums for each split.
    pub sums: GlobalPtr<u64>,
    /// The number of labels.
    pub count: u32,
    /// The blocks that share a column.
    pub splits: u32,
    /// The threads of a block that share one.
    pub lanes: u32,
    /// The columns of a block.
    pub block_columns: SmallDivisor,
    /// The blocks that cover every column once.
    pub blocks_across: SmallDivisor,
}

/// For few labels: a thread owns a sum for each, in shared memory, so the input is read once and in
/// order. A block then adds up those of its lanes.
///
/// # Safety
/// The [plan's guarantee](self) holds, with batches down the rows, and 8 bytes of shared memory for
/// each label and thread. There are blocks for each split.
#[inline]
pub(super) unsafe fn sum_privately(p: &Private) {
    // SAFETY: this is the skeleton's first step.
    let mut expression = unsafe { Expression::of_kernel() };
    let (settings, id) = (expression.settings, thread::thread_idx_x());
    let add = |a: u64, b: u64| match settings.variant {
        FLOATS => (f64::from_word(a) + f64::from_word(b)).to_word(),
        _ => a.wrapping_add(b),
    };
    let sum = |label: u32, thread: u32| shared::dynamic::<u64>().offset(label * THREADS + thread);
    let own_sums = SharedPtr::<u64>::from_address(hint::opaque(sum(0, id).address()));
    for label in 0..p.count {
        // SAFETY: it is one of this thread's own sums.
        unsafe { sum(label, id).write(0) };
    }

    let (split, across) = p.blocks_across.div_rem(thread::block_idx_x());
    let first_column = u64::from(across) * u64::from(p.block_columns.get());
    let (lane, member) = p.block_columns.div_rem(id);
    let (column, chunk) = (first_column + u64::from(member), p.lanes * settings.vectors);
    let mut row = u64::from(split) * u64::from(chunk) + u64::from(lane);
    while row < p.rows && column < p.columns && lane < p.lanes {
        // Otherwise each row's offset would be worked out before the loop, and take registers.
        let spacing = hint::opaque(p.lanes);
        let batch = Batch {
            positions: [column, row, 0],
            vectors: ((p.rows - row).min(chunk.into()) as u32).div_ceil(p.lanes),
            spacing,
        };
        let exists = |i: usize| (i as u32) < batch.vectors.min(settings.vectors);
        let first_label = p.labels.offset(row as i64);
        // SAFETY: the rows that exist are within the matrix, and have labels below the count.
        unsafe {
            let labels: [u32; MAX_BATCH] = core::array::from_fn(|i| match exists(i) {
                true => first_label
                    .offset((i as u32 * spacing).into())
                    .read()
                    .into(),
                false => 0,
            });
            expression.run::<{ hole::READ }>(batch);
            hint::issue_loads();
            let ports = expression.holes.ports();
            for i in 0..MAX_BATCH {
                if exists(i) {
                    let own = own_sums.offset(hint::opaque(labels[i]) * THREADS);
                    own.write(add(own.read(), ports.get(port::RESULTS + i)));
                }
            }
        }
        row += u64::from(chunk) * u64::from(p.splits);
    }
    thread::sync_threads();

    let mut label = lane;
    while label < p.count && column < p.columns && lane < p.lanes {
        // Starting each label at another lane spreads the reads over the banks.
        let (mut total, mut other) = (0, lane);
        for _ in 0..p.lanes {
            // SAFETY: that thread's last write was before the barrier.
            total = add(total, unsafe {
                sum(label, other * p.block_columns.get() + member).read()
            });
            other = if other + 1 == p.lanes { 0 } else { other + 1 };
        }
        let place = (u64::from(split) * u64::from(p.count) + u64::from(label)) * p.columns + column;
        // SAFETY: the split has this sum, and one lane of one block has its label and column.
        unsafe { p.sums.offset(place as i64).write(total) };
        label += p.lanes;
    }
}

/// The rows that a thread of `sum_runs` owns.
pub const CHUNK: u64 = 32;
/// Those that it loads before it waits for any.
const ROWS_IN_FLIGHT: usize = 4;

/// The parameters of `sum_runs`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Runs {
    /// The rows of the matrix that are summed.
    pub rows: u64,
    /// The first of them, from which `order` and `labels` count.
    pub first_row: u64,
    /// Its columns.
    pub columns: Divisor,
    /// The rows in the order of their labels, or null if they are in it.
    pub order: GlobalPtr<i64>,
    /// Each row's label.
    pub labels: GlobalPtr<i64>,
    /// The sums, which are added to.
    pub sums: GlobalPtr<f64>,
    /// With several chunks, a row for each.
    pub heads: GlobalPtr<f64>,
    /// And a label.
    pub head_labels: GlobalPtr<i64>,
}

/// For any number of labels: a thread owns one column of a chunk of the sorted rows, so the work is
/// even however the labels are spread. It adds each run of one label to that label's sum.
///
/// A chunk's first run, its *head*, may have begun in an earlier chunk, whose thread has the sum.
/// So the heads go to a smaller matrix, which is in order too, for the next launch.
///
/// # Safety
/// The [plan's guarantee](self) holds, with batches of one `f64`. The arrays are as `p` describes.
#[inline]
pub(super) unsafe fn sum_runs(p: &Runs) {
    // SAFETY: this is the skeleton's first step.
    let mut expression = unsafe { Expression::of_kernel() };
    let (chunk, column) = p.columns.div_rem(thread::index_1d());
    let (mut next, columns) = (chunk * CHUNK, p.columns.get() as i64);
    let end = p.rows.min(next + CHUNK);
    let mut is_head = p.rows > CHUNK;
    let mut finish = |label: i64, total: f64| {
        // SAFETY: the chunk and the label exist. Only this thread has the head, and only one chunk
        // has the start of a run that is not its head.
        unsafe {
            if core::mem::take(&mut is_head) {
                p.heads.offset(thread::index_1d() as i64).write(total);
                if column == 0 {
                    p.head_labels.offset(chunk as i64).write(label);
                }
            } else {
                let sum = p.sums.offset(label * columns + column as i64);
                sum.write(sum.read() + total);
            }
        }
    };
    let mut run: Option<(i64, f64)> = None;
    while next < end {
        // Past the end, the last row is read again, so that no load waits behind a branch.
        let rows: [i64; ROWS_IN_FLIGHT] = core::array::from_fn(|i| {
            let place = (next + i as u64).min(end - 1) as i64;
            match p.order.is_null() {
                true => place,
                // SAFETY: the place is below the number of rows.
                false => unsafe { p.order.offset(place).read() },
            }
        });
        // SAFETY: each is one of the rows that are summed, and the column exists.
        let terms: [(i64, f64); ROWS_IN_FLIGHT] = core::array::from_fn(|i| unsafe {
            let label = p.labels.offset(rows[i]).read();
            expression.run::<{ hole::READ }>(Batch::single([
                column,
                p.first_row + rows[i] as u64,
                0,
            ]));
            (label, expression.holes.ports().get(port::RESULTS))
        });
        for i in 0..ROWS_IN_FLIGHT {
            if next + (i as u64) < end {
                run = Some(match run {
                    Some((label, total)) if label == terms[i].0 => (label, total + terms[i].1),
                    Some((label, total)) => {
                        finish(label, total);
                        terms[i]
                    }
                    None => terms[i],
                });
            }
        }
        next += ROWS_IN_FLIGHT as u64;
    }
    if let Some((label, total)) = run {
        finish(label, total);
    }
}
