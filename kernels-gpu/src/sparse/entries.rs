//! Work on each entry that needs its row. A warp owns a stretch, as in [`rows`](super::rows).

use bytemuck::Pod;
use warpkit_std::GlobalPtr;

use super::Csr;
use super::parts::{Batch, reduce_rows};
use crate::number::Real;
use crate::vector::write_elements;

/// The entries that a thread has in flight.
const BATCH: usize = 4;

/// The parameters of these kernels. Each says what its table, source and target are.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Entries {
    /// The matrix.
    pub csr: Csr,
    /// An element for each row, or null.
    pub by_row: GlobalPtr<()>,
    /// An element for each column, or null.
    pub by_column: GlobalPtr<()>,
    /// What is written.
    pub target: GlobalPtr<()>,
    /// The length of a dense target's rows.
    pub pitch: u64,
}

impl Entries {
    /// # Safety
    /// The matrix is valid, and every thread calls this.
    #[inline]
    unsafe fn visit<const N: usize>(&self, visit: impl Fn(Batch<N>)) {
        // SAFETY: the caller's conditions are those of the traversal.
        unsafe { reduce_rows(&self.csr, |(), batch| visit(batch), |(), _| ()) }
    }

    /// # Safety
    /// The target has a `T` for each entry.
    #[inline]
    unsafe fn write<T: Pod, const N: usize>(&self, batch: Batch<N>, values: [T; N]) {
        let first = self.target.cast().offset(batch.first as i64);
        // SAFETY: the caller ensures that the elements exist, and an entry is in one batch.
        unsafe { write_elements(first, batch.step.into(), batch.count as usize, values) }
    }
}

/// Writes each entry's row.
///
/// # Safety
/// The [host's guarantee](super) holds, and the target has a `u32` for each entry.
#[inline]
pub(super) unsafe fn number_rows(p: &Entries) {
    // SAFETY: the caller vouches for the matrix and the target.
    unsafe { p.visit(|batch| p.write(batch, [batch.row])) }
}

/// Fills each row from the values, which are another matrix's. `by_row` has how much further on
/// the row is there, as an `i64`.
///
/// # Safety
/// The [host's guarantee](super) holds. Those values exist, and the target has a `T` for each entry.
#[inline]
pub(super) unsafe fn copy_rows<T: Pod>(p: &Entries) {
    // SAFETY: the caller vouches for the matrix, the distances and the target.
    unsafe {
        p.visit(|batch: Batch<BATCH>| {
            let distance = p.by_row.cast::<i64>().offset(batch.row.into()).read();
            p.write(batch, batch.read(p.csr.values.cast::<T>().offset(distance)));
        });
    }
}

/// Multiplies each value by its row's factor, or if there are none, by its column's.
///
/// # Safety
/// The [host's guarantee](super) holds. The values, which are the target, and the factors are `T`.
#[inline]
pub(super) unsafe fn scale<T: Real>(p: &Entries) {
    // SAFETY: the caller vouches for the matrix and the factors.
    unsafe {
        p.visit(|batch: Batch<BATCH>| {
            let values = batch.read::<T>(p.csr.values.cast());
            let factors = match p.by_row.is_null() {
                true => batch.look_up(batch.read(p.csr.indices), |column| {
                    p.by_column.cast::<T>().offset(column.into()).read()
                }),
                false => [p.by_row.cast::<T>().offset(batch.row.into()).read(); BATCH],
            };
            p.write(batch, core::array::from_fn(|i| values[i] * factors[i]));
        });
    }
}

/// Writes the values into dense rows. `by_column` has each column's place in one, as an `i32` that
/// is negative to leave it out, or is null to keep them all.
///
/// # Safety
/// The [host's guarantee](super) holds. The places differ, and are below the pitch. The target has
/// a row of `T` for each of the matrix.
#[inline]
pub(super) unsafe fn scatter<T: Pod>(p: &Entries) {
    // SAFETY: the caller vouches for the matrix and the places, and a row's columns differ.
    unsafe {
        p.visit(|batch: Batch<BATCH>| {
            let mut places = batch.read(p.csr.indices);
            let values = batch.read::<T>(p.csr.values.cast());
            if !p.by_column.is_null() {
                let table = p.by_column.cast::<u32>();
                places = batch.look_up(places, |column| table.offset(column.into()).read());
            }
            let row = p
                .target
                .cast()
                .offset((u64::from(batch.row) * p.pitch) as i64);
            for i in 0..BATCH {
                if batch.has(i) && places[i].cast_signed() >= 0 {
                    row.offset(places[i].into()).write(values[i]);
                }
            }
        });
    }
}
