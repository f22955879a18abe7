//! The product with a dense matrix that is read from shared memory, for rows of similar lengths.
//!
//! Each entry needs a row of the dense matrix, and L2 gives those at a fraction of the rate of
//! shared memory. So a block owns many rows and one *panel* of the dense columns. It copies the
//! panel a *band* of rows at a time, and every sparse row then takes its entries in that band.
//!
//! A *team* of four lanes owns a row, with its sums in registers. Shared memory serves two teams at
//! a time, so those start on different halves of the banks.
//!
//! The plan guarantees a block for each panel and [`ROWS`] rows, and shared memory for a band.

use core::num::NonZeroU32;

use warpkit_std::warp;
use warpkit_std::{GlobalPtr, SharedPtr, hint, shared, thread};

use super::Csr;
use crate::number::Real;
use crate::vector::{VECTOR_BYTES, read_elements, write_elements};

/// The threads of a block.
pub const THREADS: u32 = 1024;
/// The lanes of a team.
const TEAM: u32 = 4;
/// The rows of a block.
pub const ROWS: u32 = THREADS / TEAM;
/// The vectors of sums that a lane has.
const VECTORS: usize = 4;
/// The bytes in a row of a panel.
pub const PANEL_BYTES: u32 = TEAM * (VECTORS * VECTOR_BYTES) as u32;
/// The entries, or the vectors of a band, that a lane has in flight.
const BATCH: usize = 4;

/// The parameters of `times_tiles`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tiled {
    /// The sparse matrix.
    pub csr: Csr,
    /// The dense one's panels, one after the other, padded and aligned to 16 bytes.
    pub panels: GlobalPtr<()>,
    /// The row-major result.
    pub result: GlobalPtr<()>,
    /// Its columns.
    pub width: u64,
    /// The number of panels.
    pub panel_count: NonZeroU32,
    /// The rows of a band.
    pub band_rows: u32,
}

/// Copies `count` vectors to the start of shared memory.
///
/// # Safety
/// The whole block calls this between two barriers. The vectors exist, and there is room for them.
#[inline]
unsafe fn stage(from: GlobalPtr<[u32; 4]>, count: u32) {
    let mut first = thread::thread_idx_x();
    while first < count {
        let own = |i: usize| first + i as u32 * THREADS;
        // SAFETY: each vector is below the count, and no other thread writes this one.
        unsafe {
            let vectors: [[[u32; 4]; 1]; BATCH] =
                core::array::from_fn(|i| from.offset(own(i).min(count - 1).into()).read_array());
            for i in 0..BATCH {
                if own(i) < count {
                    shared::dynamic().offset(own(i)).write_array(vectors[i]);
                }
            }
        }
        first += BATCH as u32 * THREADS;
    }
}

/// A vector has `V` elements of `T`.
///
/// # Safety
/// The [plan's guarantee](self) holds, and all three matrices hold `T`.
#[inline]
pub(super) unsafe fn times_tiles<T: Real, const V: usize>(p: &Tiled) {
    let (csr, id, block) = (&p.csr, thread::thread_idx_x(), thread::block_idx_x());
    let (team, member, panel) = (id / TEAM, id % TEAM, block % p.panel_count);
    let row = u64::from(block / p.panel_count) * u64::from(ROWS) + u64::from(team);
    // Which of a panel row's vectors a lane's own vector is.
    let vector = |i: usize| (i as u32 ^ (team % 2)) * TEAM + member;
    let row_vectors = PANEL_BYTES / VECTOR_BYTES as u32;
    let (mut next, mut left) = (0, 0);
    if row < csr.rows {
        let offset = csr.offsets.offset(row as i64);
        // SAFETY: the row exists, so it has these two offsets.
        let [first, end] = unsafe { [offset.read(), offset.offset(1).read()] };
        (next, left) = (first + u64::from(member), (end - first) as u32);
    }

    // The hint keeps these in registers. The later vectors are at fixed distances from them.
    let own_vectors = [0, 1].map(|i| {
        let address = shared::dynamic::<[T; V]>().offset(vector(i)).address();
        SharedPtr::<[T; V]>::from_address(hint::opaque(address))
    });
    let mut sums = [[T::ZERO; V]; VECTORS];
    let mut band = 0;
    while band < csr.columns {
        let band_rows = p.band_rows.min(csr.columns - band);
        let first_row = u64::from(panel) * u64::from(csr.columns) + u64::from(band);
        let from = p
            .panels
            .cast()
            .offset((first_row * u64::from(row_vectors)) as i64);
        thread::sync_threads();
        // SAFETY: the panel has the band's rows, and the plan has made room for them.
        unsafe { stage(from, band_rows * row_vectors) };
        thread::sync_threads();
        // Entries past the band are loaded again for the next.
        let mut taken = BATCH as u32 * TEAM;
        while warp::warp_vote_any(taken == BATCH as u32 * TEAM) {
            let count = ((left + (TEAM - 1) - member) / TEAM) as usize;
            // SAFETY: the row has `left` more entries, of which this lane has `count`.
            let (columns, values): ([u32; BATCH], [T; BATCH]) = unsafe {
                let columns = read_elements(csr.indices.offset(next as i64), TEAM.into(), count);
                (
                    columns,
                    read_elements(csr.values_from(next), TEAM.into(), count),
                )
            };
            taken = 0;
            for i in 0..BATCH {
                let own = if i < count {
                    columns[i] - band
                } else {
                    u32::MAX
                };
                if !warp::warp_vote_any(own < band_rows) {
                    break;
                }
                // The hint keeps the loop rolled.
                for source in id - member..hint::opaque(id - member + TEAM) {
                    let dense_row = warp::warp_shuffle_idx(own, source);
                    let value = warp::warp_shuffle_idx(values[i], source);
                    if dense_row < band_rows {
                        taken += 1;
                        for j in 0..VECTORS {
                            let further = (j - j % 2) as u32 * TEAM;
                            let factors = own_vectors[j % 2]
                                .offset(dense_row * row_vectors)
                                .offset(further);
                            // SAFETY: the band has this row, which was staged before the barrier.
                            let factors: [T; V] = unsafe { factors.cast().read_array() };
                            sums[j] = core::array::from_fn(|k| value.fma(factors[k], sums[j][k]));
                        }
                    }
                }
            }
            (next, left) = (next + u64::from(taken), left - taken);
        }
        band += band_rows;
    }

    for j in 0..VECTORS {
        let column = (u64::from(panel) * u64::from(row_vectors) + u64::from(vector(j))) * V as u64;
        if row < csr.rows && column < p.width {
            let first = p.result.cast().offset((row * p.width + column) as i64);
            // SAFETY: the row has these columns, and one lane of one block has this vector.
            unsafe { write_elements(first, 1, (p.width - column) as usize, sums[j]) };
        }
    }
}
