//! How a warp shares rows of any lengths.
//!
//! A warp takes 32 rows at a time, one for each lane. Each lane goes through its own row if that is
//! short. Teams of eight lanes then go through those of medium length, four at a time, and the whole
//! warp through each that is left.

use bytemuck::{Pod, Zeroable};
use warpkit_std::warp::{self, WARP_SIZE};
use warpkit_std::{GlobalPtr, hint, thread};

use super::{Csr, Partial, Span};
use crate::number::Real;
use crate::vector::read_elements;

/// The most entries that a lane takes alone.
const SHORT: u32 = 24;
/// The most entries that a team takes.
const MEDIUM: u32 = 256;
/// The teams of a warp. They take its lanes in turn, so that consecutive rows fall to different ones.
const TEAMS: u32 = 4;
/// A bit for each lane of the first team.
const FIRST_TEAM: u32 = u32::MAX / ((1 << TEAMS) - 1);

/// Consecutive entries of one row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Part {
    pub first: u64,
    pub length: u32,
    pub row: u32,
}

/// The entries that a lane has in flight: the first `N` of `count`, which are `step` apart.
#[derive(Clone, Copy)]
pub(super) struct Batch<const N: usize> {
    pub first: u64,
    pub step: u32,
    pub count: u32,
    pub row: u32,
}

impl<const N: usize> Batch<N> {
    /// Whether it has an entry number `i`.
    #[inline]
    pub fn has(&self, i: usize) -> bool {
        (i as u32) < self.count
    }

    /// Its elements of `array`, padded with zeros.
    ///
    /// # Safety
    /// The array has an element for each of its entries.
    #[inline]
    pub unsafe fn read<T: Pod>(&self, array: GlobalPtr<T>) -> [T; N] {
        let first = array.offset(self.first as i64);
        // SAFETY: the caller ensures that those elements exist.
        unsafe { read_elements(first, self.step.into(), self.count as usize) }
    }

    /// As [`read`](Self::read), as `f64`.
    ///
    /// # Safety
    /// The array has an element for each of its entries.
    #[inline]
    pub unsafe fn read_widened<T: Real>(&self, array: GlobalPtr<T>) -> [f64; N] {
        // SAFETY: the caller ensures that those elements exist.
        let values = unsafe { self.read(array) };
        hint::issue_loads();
        // Without the hint, each conversion moves up to its load, and the next load waits for it.
        values.map(|value| match size_of::<T>() == size_of::<f32>() {
            true => f32::from_bits(hint::opaque(value.to_f32().to_bits())).into(),
            false => value.to_f64(),
        })
    }

    /// What `read` gives for each of its entries' `columns`, padded with zeros.
    #[inline]
    pub fn look_up<T: Pod>(&self, columns: [u32; N], read: impl Fn(u32) -> T) -> [T; N] {
        core::array::from_fn(|i| match self.has(i) {
            true => read(columns[i]),
            false => T::zeroed(),
        })
    }
}

/// Gives each lane the state of its `own` part. The whole warp calls this.
#[inline]
pub(super) fn reduce_parts<P: Partial, const N: usize>(
    own: Part,
    add: impl Fn(&mut P, Batch<N>),
) -> P {
    let lane = warp::lane_id();
    let mut batch = Batch {
        first: own.first,
        // The hint keeps one copy of the loop for all steps.
        step: hint::opaque(1),
        count: if own.length > SHORT { 0 } else { own.length },
        row: own.row,
    };
    let (mut is_served, mut result) = (true, P::zeroed());
    let mut waiting = warp::warp_vote_ballot(own.length > SHORT);
    loop {
        let mut state = P::zeroed();
        while batch.count > 0 {
            // Otherwise each entry's offset would be worked out before the loop, and take registers.
            batch.step = hint::opaque(batch.step);
            add(&mut state, batch);
            batch.first += u64::from(batch.step * N as u32);
            batch.count = batch.count.saturating_sub(N as u32);
        }
        let mut distance = WARP_SIZE / 2;
        while distance * batch.step >= WARP_SIZE && size_of::<P>() > 0 {
            state = state.merge(warp::warp_shuffle_xor(state, distance));
            distance /= 2;
        }
        if is_served {
            result = state;
        }
        if waiting == 0 {
            return result;
        }
        let medium = waiting & warp::warp_vote_ballot(own.length <= MEDIUM);
        // Teams pay where a lane has many loads in flight, and there is a row for each of them.
        let (choice, team_shift) = match N > 1 && medium.count_ones() >= TEAMS {
            true => (medium & (FIRST_TEAM << (lane % TEAMS)), TEAMS.ilog2()),
            false => (waiting, 0),
        };
        let owner = choice.trailing_zeros();
        is_served = lane == owner;
        waiting ^= warp::warp_vote_ballot(is_served);
        let part = warp::warp_shuffle_idx(own, owner % WARP_SIZE);
        let (member, step) = (lane >> team_shift, WARP_SIZE >> team_shift);
        let count = ((part.length + (step - 1) - member) << team_shift) / WARP_SIZE;
        batch = Batch {
            first: part.first + u64::from(member),
            step,
            count: if choice == 0 { 0 } else { count },
            row: part.row,
        };
    }
}

/// Gives each lane the merge of its `own` consecutive `states`. The whole warp calls this.
///
/// # Safety
/// Those states are written.
#[inline]
pub(super) unsafe fn merge_states<P: Partial>(states: GlobalPtr<P>, first: u64, length: u32) -> P {
    let own = Part {
        first,
        length,
        row: 0,
    };
    reduce_parts(own, |state: &mut P, batch: Batch<1>| {
        // SAFETY: the batch is within some lane's states, which the caller ensures are written.
        *state = state.merge(unsafe { states.offset(batch.first as i64).read() });
    })
}

/// Where a lane is in the matrix.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub stretch: u64,
    pub span: Span,
    /// It may be past the span's rows.
    pub row: u64,
}

/// Reduces each row's part in each of this warp's stretches, and hands its state to `done`.
///
/// # Safety
/// The matrix is valid. The launch is 1-D with whole warps, and every thread calls this.
#[inline]
pub(super) unsafe fn reduce_rows<P: Partial, const N: usize>(
    csr: &Csr,
    add: impl Fn(&mut P, Batch<N>),
    done: impl Fn(P, Place),
) {
    let mut stretch = thread::index_1d() / u64::from(WARP_SIZE);
    while stretch < csr.stretches {
        // SAFETY: the stretch exists.
        let span = unsafe { csr.span(stretch, stretch + 1) };
        let mut first_row = span.first_row;
        while first_row <= span.open_row {
            let row = first_row + u64::from(warp::lane_id());
            // SAFETY: the row is not before the span.
            let own = unsafe { csr.part(&span, row) };
            done(reduce_parts(own, &add), Place { stretch, span, row });
            first_row += u64::from(WARP_SIZE);
        }
        stretch += thread::num_threads_1d() / u64::from(WARP_SIZE);
    }
}
