//! Where a matrix's entries are, and the launches that go through them by rows.

use ndarray::{Axis, s};
use warpkit_kernels::reduce::Output;
use warpkit_kernels::sparse::entries::Entries;
use warpkit_kernels::sparse::rows::Rows;
use warpkit_kernels::sparse::{Csr, JOIN_SUMS, NUMBER_ROWS, SUM_BYTES, SUM_ROWS_F32, SUM_ROWS_F64};
use warpkit_std::{GlobalPtr, Kernel};

use crate::array::{DeviceArray, DeviceRef, DeviceView, RawView};
use crate::device::Queue;
use crate::element::{DType, Element, Real, RealType, member};
use crate::error::Result;
use crate::options::Side;
use crate::plan::sparse::{Lengths, Outline};

/// The offsets and indices of a matrix. They never change, so matrices can share them.
pub(super) struct Pattern {
    pub outline: Outline,
    pub offsets: DeviceArray<i64>,
    pub indices: DeviceArray<i32>,
    /// For each stretch of the merge path and one more, how many rows end before it.
    first_rows: DeviceArray<i64>,
}

/// An array of one axis without its last element, and without its first.
pub(super) fn neighbours<T: Element>(line: &DeviceRef<T>) -> Result<[DeviceView<'_, T>; 2]> {
    let pairs = line.len().saturating_sub(1);
    Ok([
        line.slice(s![..pairs])?,
        line.slice(s![line.len() - pairs..])?,
    ])
}

/// The offsets of rows that have these lengths.
pub(super) fn offsets_of(lengths: &DeviceRef<i64>) -> Result<DeviceArray<i64>> {
    let mut shifted = lengths.stream().zeros::<i64>(&[lengths.len() + 1])?;
    lengths.copy_into(&mut *shifted.slice_mut(s![1..])?)?;
    shifted.cumsum(Axis(0))
}

/// `array`, or a copy if a recording uses it. Kernels trust a pattern, so no replay may write one, or
/// follow one whose arrays a user has taken back.
pub(super) fn unrecorded<T: Element>(array: DeviceArray<T>) -> Result<DeviceArray<T>> {
    match array.raw().allocation().is_recorded() {
        true => array.to_contiguous(),
        false => Ok(array),
    }
}

/// The choice for `T`.
pub(super) fn for_type<T: Real, C>(single: C, double: C) -> Result<C> {
    Ok(match member(T::DTYPE)? {
        RealType::F32 => single,
        RealType::F64 => double,
    })
}

pub(super) fn pointer<T>(view: Option<&RawView>) -> GlobalPtr<T> {
    GlobalPtr::from_address(view.map_or(0, RawView::address))
}

/// The sink that writes sums over `divisor` to `results`.
pub(super) fn output(results: &RawView, divisor: f64) -> Output {
    Output {
        first: pointer(Some(results)),
        divisor,
        flip: 0,
        dtype: results.dtype(),
        wants_position: false,
        skips_zero_keys: false,
    }
}

impl Pattern {
    /// This waits for the offsets.
    ///
    /// # Safety
    /// The offsets are one axis that rises from 0 to `entries`. Before a kernel reads the indices,
    /// there is one for each entry, and they are below `columns` and ascend within each row.
    pub unsafe fn new(
        offsets: DeviceArray<i64>,
        indices: DeviceArray<i32>,
        columns: usize,
        entries: usize,
    ) -> Result<Self> {
        let ([starts, ends], stream) = (neighbours(&offsets)?, offsets.stream());
        let lengths = match starts.is_empty() {
            true => Lengths::default(),
            false => Lengths {
                longest: (ends.lazy() - &starts).max()?.item()? as u64,
                empty_rows: ends.lazy().eq(&starts).count()?.item()? as u64,
            },
        };
        let shape = [starts.len(), columns];
        let outline = Outline::new(stream.device().info(), shape, entries as u64, lengths);
        let (stretch, stretches) = (1 << outline.stretch_shift, outline.stretches() as i64);
        let on_path = ends.map(|end| end.index(Axis(0)) + &end)?;
        let cuts = stream.arange(0, stretches * stretch + 1, stretch)?;
        let first_rows = on_path.searchsorted(&cuts, Side::Left)?;
        Ok(Self {
            outline,
            offsets,
            indices,
            first_rows,
        })
    }

    /// The matrix that has these dense `values`, whose stream takes the work.
    pub fn with<'a>(&'a self, values: &'a RawView) -> Operand<'a> {
        Operand {
            pattern: self,
            values,
        }
    }

    /// Each entry's row. There are fewer than 2^31 rows.
    pub fn row_numbers(&self, op: &'static str) -> Result<DeviceArray<i32>> {
        let (stream, entries) = (self.offsets.stream(), self.outline.entries as usize);
        // SAFETY: the kernel reads no values, and writes an element for each entry.
        unsafe {
            let rows = DeviceArray::uninit(op, stream, &[entries])?;
            self.with(rows.raw())
                .visit(op, &NUMBER_ROWS, [None; 2], rows.raw())?;
            Ok(rows)
        }
    }
}

/// A matrix as kernels take it.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pattern: &'a Pattern,
    values: &'a RawView,
}

impl Operand<'_> {
    /// Runs `work`, which may read the matrix and `reads`, and write `written`. There is none if that
    /// is empty.
    pub fn enqueue(
        self,
        op: &'static str,
        reads: &[Option<&RawView>],
        written: &RawView,
        work: impl FnOnce(&mut Queue<'_>, Csr) -> Result<()>,
    ) -> Result<()> {
        let (pattern, outline) = (self.pattern, &self.pattern.outline);
        let arrays = [
            pattern.first_rows.raw(),
            pattern.offsets.raw(),
            pattern.indices.raw(),
            self.values,
        ];
        let csr = Csr {
            rows: outline.rows,
            entries: outline.entries,
            stretches: outline.stretches(),
            first_rows: pointer(Some(arrays[0])),
            offsets: pointer(Some(arrays[1])),
            indices: pointer(Some(arrays[2])),
            values: pointer(Some(arrays[3])),
            columns: outline.columns,
            stretch_shift: outline.stretch_shift,
            is_double: self.values.dtype() == DType::F64,
        };
        let reads: Vec<_> = arrays
            .into_iter()
            .chain(reads.iter().flatten().copied())
            .collect();
        let work = |queue: &mut Queue<'_>| match written.len() {
            0 => Ok(()),
            _ => work(queue, csr),
        };
        self.values.stream().enqueue(op, &reads, &[written], work)
    }

    /// Launches a kernel of [`entries`](warpkit_kernels::sparse::entries), with tables by row and by
    /// column.
    ///
    /// # Safety
    /// The values, the tables and the target are dense and as that kernel asks, and the target may
    /// be written.
    pub unsafe fn visit(
        self,
        op: &'static str,
        kernel: &'static Kernel<Entries>,
        tables: [Option<&RawView>; 2],
        target: &RawView,
    ) -> Result<()> {
        self.enqueue(op, &tables, target, |queue, csr| {
            let params = Entries {
                csr,
                by_row: pointer(tables[0]),
                by_column: pointer(tables[1]),
                target: pointer(Some(target)),
                pitch: target.shape().last().map_or(0, |&side| side as u64),
            };
            // SAFETY: the pattern is valid, and the caller vouches for the rest.
            unsafe { queue.launch(kernel, self.pattern.outline.warps(kernel.info()), &params) }
        })
    }

    /// Has `keep` reduce the parts of rows to states of `state_bytes`, and then joins those.
    ///
    /// # Safety
    /// `keep` keeps such a state, which `join` takes, for each part and each of a row's `width`
    /// results. The sink writes those to `results`, a new array with room for them.
    pub unsafe fn reduce_rows<Sink: Copy>(
        self,
        op: &'static str,
        (join, state_bytes): (&'static Kernel<Rows<Sink>>, usize),
        (results, width, sink): (&RawView, usize, Sink),
        dense: Option<&RawView>,
        keep: impl FnOnce(&mut Queue<'_>, Rows<Sink>) -> Result<()>,
    ) -> Result<()> {
        self.enqueue(op, &[dense], results, |queue, csr| {
            let bytes = csr.stretches as usize * width * state_bytes;
            let params = Rows {
                csr,
                heads: GlobalPtr::from_address(queue.scratch(bytes)?),
                tails: GlobalPtr::from_address(queue.scratch(bytes)?),
                width: width as u64,
                sink,
                dense: pointer(dense),
                is_staged: false,
                omit_nan: false,
            };
            keep(queue, params)?;
            // SAFETY: the caller ensures that the states are kept by now, and vouches for the sink.
            unsafe { queue.launch(join, self.pattern.outline.threads(params.width), &params) }
        })
    }

    /// A new array of `shape`, with the sums that `keep` reduces the rows to, over `divisor`.
    ///
    /// # Safety
    /// The shape's first side is the number of rows, and it has at most one more. `keep` keeps a sum
    /// for each part and each position of that.
    pub unsafe fn sums<T: Real>(
        self,
        op: &'static str,
        (shape, divisor): (&[usize], f64),
        dense: Option<&RawView>,
        keep: impl FnOnce(&mut Queue<'_>, Rows<Output>) -> Result<()>,
    ) -> Result<DeviceArray<T>> {
        // SAFETY: each row is finished once, by `keep` or by the join, which writes all its results.
        unsafe {
            let sums = DeviceArray::uninit(op, self.values.stream(), shape)?;
            let width = shape.get(1).copied().unwrap_or(1);
            let results = (sums.raw(), width, output(sums.raw(), divisor));
            self.reduce_rows(op, (&JOIN_SUMS, SUM_BYTES), results, dense, keep)?;
            Ok(sums)
        }
    }

    /// Each row's sum, over `divisor`. This reads no indices.
    ///
    /// # Safety
    /// There is a value of `T` for each entry.
    pub unsafe fn row_sums<T: Real>(
        self,
        op: &'static str,
        divisor: f64,
    ) -> Result<DeviceArray<T>> {
        let outline = self.pattern.outline;
        let kernel = for_type::<T, _>(&SUM_ROWS_F32, &SUM_ROWS_F64)?;
        // SAFETY: the kernel keeps a sum for each part, and the caller vouches for the values.
        unsafe {
            self.sums(
                op,
                (&[outline.rows as usize], divisor),
                None,
                |queue, params| queue.launch(kernel, outline.warps(kernel.info()), &params),
            )
        }
    }
}
