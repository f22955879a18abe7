//! Sparse matrices in compressed sparse row (CSR) form.
//!
//! Work is shared along the *merge path* (Merrill and Garland), which lists each row's entries and
//! then its end. That is cut into stretches of equal length, so an empty row costs as much as an
//! entry, and a long row is shared by many warps. The matrix keeps the row in which each starts.
//!
//! | File | Does |
//! |---|---|
//! | `parts` | shares some rows among the lanes of a warp |
//! | [`rows`] | reduces rows, and multiplies by a vector |
//! | [`entries`] | scales, copies and scatters entries |
//! | [`columns`], [`tallies`] | reduce columns, with no atomics |
//! | [`product`], [`tiled`] | multiply by a dense matrix |
//!
//! The host guarantees a valid [`Csr`] to every kernel, and room for what it writes.

pub mod columns;
pub mod entries;
mod parts;
pub mod product;
pub mod rows;
pub mod tallies;
pub mod tiled;

use bytemuck::Pod;
use warpkit_std::{Arch, Bounds, GlobalPtr, hint};

use crate::dtype::DType;
use crate::number::Real;
use crate::reduce::sum::Sum;
use crate::reduce::{Output, Reducer};
use crate::stats::Moments;
use crate::vector::VECTOR_BYTES;
use columns::{Columns, Settle};
use entries::Entries;
use parts::Part;
use product::Product;
use rows::Rows;
use tallies::{Careful, Counted, Powers, Quick, Summed, Verdicts};
use tiled::Tiled;

/// A matrix whose offsets rise from 0 to the number of entries, and whose indices ascend within each
/// row. A kernel that reads no indices may be given none.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Csr {
    /// The number of rows.
    pub rows: u64,
    /// The number of stored values.
    pub entries: u64,
    /// The stretches that cover the merge path.
    pub stretches: u64,
    /// For each stretch and one more, how many rows end before it.
    pub first_rows: GlobalPtr<u64>,
    /// Each row's first entry, and then the number of entries.
    pub offsets: GlobalPtr<u64>,
    /// Each entry's column.
    pub indices: GlobalPtr<u32>,
    /// Each entry's value.
    pub values: GlobalPtr<()>,
    /// The number of columns, which is below 2^31.
    pub columns: u32,
    /// A stretch has 2 to this power places of the path.
    pub stretch_shift: u32,
    /// Whether the values are `f64`, for kernels that take either type.
    pub is_double: bool,
}

/// What some consecutive stretches hold.
#[derive(Clone, Copy)]
struct Span {
    first_row: u64,
    /// The row that does not end in it. After the last stretch, there is no such row.
    open_row: u64,
    first_entry: u64,
    end_entry: u64,
}

impl Csr {
    /// # Safety
    /// The matrix is valid, and `first <= end <= stretches`.
    #[inline]
    unsafe fn span(&self, first: u64, end: u64) -> Span {
        // SAFETY: the caller ensures that both are in the table.
        let row = |stretch: u64| unsafe { self.first_rows.offset(stretch as i64).read() };
        let (first_row, open_row) = (row(first), row(end));
        Span {
            first_row,
            open_row,
            first_entry: (first << self.stretch_shift) - first_row,
            end_entry: ((end << self.stretch_shift) - open_row).min(self.entries),
        }
    }

    /// The entries of `row` within `span`, which has none of a row past its own.
    ///
    /// # Safety
    /// The matrix is valid, the span is its own, and the row is not before that.
    #[inline]
    unsafe fn part(&self, span: &Span, row: u64) -> Part {
        let (mut first, mut end) = (0, 0);
        if row <= span.open_row && row < self.rows {
            let offset = self.offsets.offset(row as i64);
            // SAFETY: the row exists, so it has these two offsets.
            (first, end) = unsafe { (offset.read(), offset.offset(1).read()) };
            (first, end) = (first.max(span.first_entry), end.min(span.end_entry));
        }
        Part {
            first,
            length: (end - first) as u32,
            row: row as u32,
        }
    }

    /// An entry's value, whichever its type.
    ///
    /// # Safety
    /// The matrix is valid, and has this entry.
    #[inline]
    unsafe fn value(&self, entry: u64) -> f64 {
        // SAFETY: the caller ensures that the entry exists, and each arm reads the values' type.
        unsafe {
            match self.is_double {
                true => self.values_from::<f64>(entry).read(),
                false => self.values_from::<f32>(entry).read().into(),
            }
        }
    }

    /// The same arrays from `entry` on, with addresses that the compiler keeps in registers.
    #[inline]
    fn starting_at(&self, entry: u64) -> Self {
        let values = match self.is_double {
            true => self.values_from::<f64>(entry).cast(),
            false => self.values_from::<f32>(entry).cast(),
        };
        Self {
            indices: hint::opaque_pointer(self.indices.offset(entry as i64)),
            values: hint::opaque_pointer(values),
            ..*self
        }
    }

    #[inline]
    fn values_from<T>(&self, entry: u64) -> GlobalPtr<T> {
        self.values.cast().offset(entry as i64)
    }
}

/// What is known of some entries of a row or column. Zeroed, it is the state of none.
pub trait Partial: Pod {
    /// Where results go.
    type Sink: Copy;
    /// The state of the entries of both.
    #[must_use]
    fn merge(self, other: Self) -> Self;
    /// Writes the result of a whole row or column.
    ///
    /// # Safety
    /// The sink has room for a result at `place`, which no other thread uses.
    unsafe fn finish(self, sink: &Self::Sink, place: u64);
}

/// The bytes of the state of a sum.
pub const SUM_BYTES: usize = size_of::<Sum>();

impl Partial for Sum {
    type Sink = Output;

    #[inline]
    fn merge(self, other: Self) -> Self {
        <Self as Reducer>::merge(self, other)
    }

    #[inline]
    unsafe fn finish(self, sink: &Output, place: u64) {
        // Naming the two types leaves out the code for the others.
        let dtype = match sink.dtype == DType::F64 {
            true => DType::F64,
            false => DType::F32,
        };
        // SAFETY: the caller ensures that the place exists and is its own, and results are real.
        unsafe { <Self as Reducer>::finish(self, &Output { dtype, ..*sink }, place as i64) }
    }
}

impl Partial for Moments {
    type Sink = GlobalPtr<Moments>;

    /// The larger sample's mean moves. That of a few entries would cancel on its way to many zeros'.
    #[inline]
    fn merge(mut self, mut other: Self) -> Self {
        if self.count() < other.count() {
            core::mem::swap(&mut self, &mut other);
        }
        Self::merge(self, other)
    }

    #[inline]
    unsafe fn finish(self, sink: &Self::Sink, place: u64) {
        // SAFETY: the caller ensures that the place exists and is its own.
        unsafe { sink.offset(place as i64).write(self) }
    }
}

/// The state of work that only has effects.
impl Partial for () {
    type Sink = ();

    #[inline]
    fn merge(self, (): ()) {}

    #[inline]
    unsafe fn finish(self, (): &(), _: u64) {}
}

/// `moments` with this many zeros added.
#[inline]
fn with_zeros(moments: Moments, zeros: u64) -> Moments {
    Partial::merge(moments, Moments::new(zeros, 0.0, 0.0))
}

/// The sum of the products of `a` and `b`, in their own type.
#[inline]
fn dot<T: Real, const N: usize>(a: [T; N], b: [T; N]) -> T {
    (0..N).fold(T::zeroed(), |sum, i| a[i].fma(b[i], sum))
}

/// The threads of a block, where its warps have nothing to do with each other.
pub const THREADS: u32 = 256;
const PLAIN: Bounds = Bounds::threads(THREADS);
const LIGHT: Bounds = PLAIN.min_blocks(5);
const STAGING: Bounds = Bounds::threads(rows::STAGING_THREADS).min_blocks(2);
const BANDED: Bounds = Bounds::threads(columns::MAX_THREADS).min_blocks(2);
const TILED: Bounds = Bounds::threads(tiled::THREADS).min_blocks(1);

// A plain number that a kernel takes is the entries that a thread has in flight.
warpkit_std::module! {
    /// Work along the rows of sparse matrices.
    pub static ROWS: "sparse_rows", Arch::Sm75;
    SUM_ROWS_F32: Rows<Output> = rows::sum::<f32, 16>, PLAIN.min_blocks(4);
    SUM_ROWS_F64: Rows<Output> = rows::sum::<f64, 8>, PLAIN.min_blocks(4);
    MEASURE_ROWS: Rows<GlobalPtr<Moments>> = rows::measure::<4>, PLAIN;
    JOIN_SUMS: Rows<Output> = rows::join::<Sum>, PLAIN;
    JOIN_MOMENTS: Rows<GlobalPtr<Moments>> = rows::join::<Moments>, PLAIN;
    NUMBER_ROWS: Entries = entries::number_rows, LIGHT;
    COPY_ROWS_32: Entries = entries::copy_rows::<u32>, LIGHT;
    COPY_ROWS_64: Entries = entries::copy_rows::<u64>, LIGHT;
    SCALE_F32: Entries = entries::scale::<f32>, LIGHT;
    SCALE_F64: Entries = entries::scale::<f64>, LIGHT;
    SCATTER_32: Entries = entries::scatter::<u32>, LIGHT;
    SCATTER_64: Entries = entries::scatter::<u64>, LIGHT;
}

warpkit_std::module! {
    /// Reductions of the columns of sparse matrices.
    pub static COLUMNS: "sparse_columns", Arch::Sm75;
    SUM_COLUMNS_F32: Columns = columns::tally::<Summed<f32>, 6>, BANDED;
    SUM_COLUMNS_F64: Columns = columns::tally::<Summed<f64>, 2>, BANDED;
    POWERS_F32: Columns = columns::tally::<Quick<f32>, 8>, BANDED;
    POWERS_F64: Columns = columns::tally::<Quick<f64>, 4>, BANDED;
    MEASURE_COLUMNS: Columns = columns::tally::<Careful, 1>, BANDED;
    SETTLE_SUMS: Settle<Output> = columns::settle::<Sum>, PLAIN;
    SETTLE_POWERS: Settle<Verdicts> = columns::settle::<Powers>, PLAIN;
    SETTLE_MOMENTS: Settle<Verdicts> = columns::settle::<Counted>, PLAIN;
}

warpkit_std::module! {
    /// Sparse matrices times dense ones.
    pub static PRODUCTS: "sparse_products", Arch::Sm75;
    TIMES_VECTOR_F32: Rows<Output> = rows::times_vector::<f32, 8>, STAGING;
    TIMES_VECTOR_F64: Rows<Output> = rows::times_vector::<f64, 4>, STAGING;
    TIMES_MATRIX_F32: Product = product::times_matrix::<f32, 8>, PLAIN.min_blocks(4);
    TIMES_MATRIX_F64: Product = product::times_matrix::<f64, 4>, PLAIN.min_blocks(4);
    TIMES_TILES_F32: Tiled = tiled::times_tiles::<f32, { VECTOR_BYTES / 4 }>, TILED;
    TIMES_TILES_F64: Tiled = tiled::times_tiles::<f64, { VECTOR_BYTES / 8 }>, TILED;
}
