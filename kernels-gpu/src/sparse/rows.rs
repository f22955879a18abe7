//! Reductions of rows, whose work is even however long the rows are.
//!
//! A warp owns some stretches. It finishes each row that lies within one, and leaves two states: the
//! *head*, of the first row that ends in the stretch, and the *tail*, of the row that does not end
//! in it. `join` then merges each head with the tails before it, in a fixed order.

use warpkit_std::{GlobalPtr, hint, shared, thread};

use super::parts::{Batch, Place, merge_states, reduce_rows};
use super::{Csr, Partial, dot, with_zeros};
use crate::number::Real;
use crate::reduce::sum::Sum;
use crate::reduce::{Output, pairwise};
use crate::stats::Moments;

/// The threads in a block of the product with a vector.
pub(super) const STAGING_THREADS: u32 = 512;

/// The parameters of a reduction of rows.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rows<Sink> {
    /// The matrix.
    pub csr: Csr,
    /// A state for each stretch, for each of a row's results in turn.
    pub heads: GlobalPtr<()>,
    /// As many again.
    pub tails: GlobalPtr<()>,
    /// The results that a row has, which lie side by side.
    pub width: u64,
    /// Where they go.
    pub sink: Sink,
    /// For a product, the dense operand's first element.
    pub dense: GlobalPtr<()>,
    /// Whether each block has the shared memory for a dense vector.
    pub is_staged: bool,
    /// Whether NaNs are left out of moments.
    pub omit_nan: bool,
}

impl<Sink> Rows<Sink> {
    /// Keeps the state of a row's part, for its result number `which`.
    ///
    /// # Safety
    /// The states and the sink are as large as `self` says, and no other thread has this place and
    /// number.
    #[inline]
    pub(super) unsafe fn keep<P: Partial<Sink = Sink>>(&self, state: P, place: Place, which: u64) {
        let Place { stretch, span, row } = place;
        let slot = (which * self.csr.stretches + stretch) as i64;
        // SAFETY: a stretch has one first row and one open row, and any other lies in it alone.
        unsafe {
            if row == span.open_row || row == span.first_row {
                let is_open = row == span.open_row;
                let states = if is_open { self.tails } else { self.heads };
                states.cast().offset(slot).write(state);
            } else if row < span.open_row {
                state.finish(&self.sink, row * self.width + which);
            }
        }
    }
}

/// # Safety
/// The [host's guarantee](super) holds, for values of `T`.
#[inline]
pub(super) unsafe fn sum<T: Real, const N: usize>(p: &Rows<Output>) {
    let add = |sum: &mut Sum, batch: Batch<N>| {
        // SAFETY: a batch's entries exist.
        let values = unsafe { batch.read_widened::<T>(p.csr.values.cast()) };
        sum.add_one(pairwise(values, |a, b| a + b));
    };
    // SAFETY: the matrix is valid, and each place is handed to one lane.
    unsafe { reduce_rows(&p.csr, add, |sum, place| p.keep(sum, place, 0)) }
}

/// A lookup of 32 scattered columns takes a few turns of shared memory, but one of L1 for each cache
/// line. So a vector that fits is copied there first.
///
/// # Safety
/// The [host's guarantee](super) holds, for values and a vector of `T`.
#[inline]
pub(super) unsafe fn times_vector<T: Real, const N: usize>(p: &Rows<Output>) {
    let (vector, staged) = (p.dense.cast::<T>(), shared::dynamic::<T>());
    if p.is_staged {
        let mut column = thread::thread_idx_x();
        while column < p.csr.columns {
            // SAFETY: both have an element for each column, and no other thread copies this one.
            unsafe {
                staged
                    .offset(column)
                    .write(vector.offset(column.into()).read())
            };
            column += STAGING_THREADS;
        }
        thread::sync_threads();
    }
    // SAFETY: a batch's entries exist, and so do their columns. The barrier ended the staging.
    let add = |sum: &mut Sum, batch: Batch<N>| unsafe {
        let (columns, values) = (batch.read(p.csr.indices), batch.read(p.csr.values.cast()));
        hint::issue_loads();
        let factors = match p.is_staged {
            true => batch.look_up(columns, |column| staged.offset(column).read()),
            false => batch.look_up(columns, |column| vector.offset(column.into()).read()),
        };
        sum.add_one(dot::<T, N>(values, factors).to_f64());
    };
    // SAFETY: the matrix is valid, and each place is handed to one lane.
    unsafe { reduce_rows(&p.csr, add, |sum, place| p.keep(sum, place, 0)) }
}

/// The moments of each row. Its zeros are added where it ends.
///
/// # Safety
/// The [host's guarantee](super) holds.
#[inline]
pub(super) unsafe fn measure<const N: usize>(p: &Rows<GlobalPtr<Moments>>) {
    let add = |moments: &mut Moments, batch: Batch<N>| {
        // SAFETY: a batch's entries exist, and each arm reads the values' type.
        let values: [f64; N] = unsafe {
            match p.csr.is_double {
                true => batch.read(p.csr.values.cast()),
                false => batch.read_widened::<f32>(p.csr.values.cast()),
            }
        };
        moments.add(values, batch.count.min(N as u32), p.omit_nan);
    };
    // SAFETY: a row that ends in a span exists, and each place is handed to one lane.
    let done = |mut moments, place: Place| unsafe {
        if place.row < place.span.open_row {
            let offset = p.csr.offsets.offset(place.row as i64);
            let stored = offset.offset(1).read() - offset.read();
            moments = with_zeros(moments, u64::from(p.csr.columns) - stored);
        }
        p.keep(moments, place, 0);
    };
    // SAFETY: the matrix is valid.
    unsafe { reduce_rows(&p.csr, add, done) }
}

/// Finishes the rows of the heads. A thread owns one head.
///
/// # Safety
/// The [host's guarantee](super) holds, and a kernel has [kept](Rows::keep) every row's states.
#[inline]
pub(super) unsafe fn join<P: Partial>(p: &Rows<P::Sink>) {
    let (slot, stretches) = (thread::index_1d(), p.csr.stretches.max(1));
    let (which, stretch) = (slot / stretches, slot % stretches);
    // SAFETY: the stretch exists, and so does a row that ends in it. From the stretch in which that
    // row starts, it is the open row of each before this one.
    unsafe {
        let span = p.csr.span(stretch, stretch + 1);
        let (row, mut tails) = (span.first_row, 0);
        let has_head = which < p.width && row < span.open_row;
        if has_head {
            let start = p.csr.offsets.offset(row as i64).read() + row;
            tails = stretch - (start >> p.csr.stretch_shift);
        }
        let earlier: P = merge_states(p.tails.cast(), slot - tails, tails as u32);
        if has_head {
            let whole = earlier.merge(p.heads.cast().offset(slot as i64).read());
            whole.finish(&p.sink, row * p.width + which);
        }
    }
}
