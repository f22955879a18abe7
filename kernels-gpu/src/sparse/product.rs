//! The product with a dense matrix of any width and layout, for rows of any lengths.
//!
//! A thread owns one dense column for one stretch. Neighbouring threads have neighbouring columns,
//! so they read an entry as one, and its row of the dense matrix together. Rows that cross stretches
//! are [joined](super::rows) afterwards.

use bytemuck::Zeroable;
use warpkit_std::thread;

use super::dot;
use super::parts::{Batch, Place};
use super::rows::Rows;
use crate::number::Real;
use crate::reduce::Output;
use crate::reduce::sum::Sum;

/// The parameters of `times_matrix`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Product {
    /// Both matrices and the results, whose width is that of the dense one.
    pub rows: Rows<Output>,
    /// The dense matrix's strides.
    pub strides: [i64; 2],
}

/// # Safety
/// The [host's guarantee](super) holds. Both matrices hold `T`, and the dense one has a row for
/// each column of the other.
#[inline]
pub(super) unsafe fn times_matrix<T: Real, const N: usize>(p: &Product) {
    let (csr, width) = (&p.rows.csr, p.rows.width.max(1));
    let (stretch, which) = (thread::index_1d() / width, thread::index_1d() % width);
    if stretch >= csr.stretches {
        return;
    }
    let dense = p.rows.dense.cast::<T>().offset(which as i64 * p.strides[1]);
    // SAFETY: the stretch exists, and so do its parts' entries and their columns. No other thread
    // has this stretch and dense column.
    unsafe {
        let span = csr.span(stretch, stretch + 1);
        let mut row = span.first_row;
        while row <= span.open_row {
            let (part, mut sum) = (csr.part(&span, row), Sum::zeroed());
            let mut batch = Batch::<N> {
                first: part.first,
                step: 1,
                count: part.length,
                row: part.row,
            };
            while batch.count > 0 {
                let (columns, values) = (batch.read(csr.indices), batch.read(csr.values.cast()));
                let factors = batch.look_up(columns, |column| {
                    dense.offset(i64::from(column) * p.strides[0]).read()
                });
                sum.add_one(dot::<T, N>(values, factors).to_f64());
                batch.first += N as u64;
                batch.count = batch.count.saturating_sub(N as u32);
            }
            p.rows.keep(sum, Place { stretch, span, row }, which);
            row += 1;
        }
    }
}
