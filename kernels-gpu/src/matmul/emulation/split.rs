//! The kernels that scale and split operands.
//!
//! A line's scale depends on all of it. So long lines take two passes: one finds each line's largest
//! magnitude, and one splits. Their blocks and threads own what those of [`transpose`] do.
//!
//! Lines that fit in shared memory are read once, and one launch serves both operands. A block then
//! owns a few whole lines, and a group of 8 to 32 neighbouring lanes one of them.
//!
//! The plan guarantees what it does for [`transpose`], with room for both halves in the target, and
//! that `largest` and `marks` start as zeros and have an entry for each line and each band.

use half::f16;
use warpkit_std::atomic::Atomic;
use warpkit_std::{Arch, Bounds, GlobalPtr, hint, shared, thread, warp};

use super::{BAND, LOW_SCALE, scale_exponent};
use crate::matmul::{A, B};
use crate::number::{Float, Real};
use crate::transpose::{self, RowVector, SIDE, Transpose};
use crate::vector::{read_elements, write_vector};

/// The values in a vector.
const WIDTH: usize = 8;
/// The threads of a block that holds whole lines, or clears.
pub const THREADS: u32 = 256;
/// The values of a whole line that a lane has in flight.
pub const BATCH: usize = 16;

/// The parameters for one operand, whose lines are the source's rows.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Split {
    /// The copy, whose target is the high halves.
    pub copy: Transpose,
    /// The elements from a high half to its low half.
    pub low_offset: i64,
    /// The bits of the largest magnitude in each line of each matrix. Starts as zeros.
    pub largest: GlobalPtr<u32>,
    /// Whether each band is left to CUDA cores. Starts as zeros.
    pub marks: GlobalPtr<u32>,
    /// The least scaled magnitude, zero aside, that splits well enough.
    pub least: f32,
}

type Vector = RowVector<f32, WIDTH>;

impl Split {
    #[inline]
    fn largest_of(&self, batch: u32, line: u64) -> GlobalPtr<u32> {
        self.largest
            .offset((u64::from(batch) * self.copy.rows + line) as i64)
    }

    /// Writes both halves of `vector`, and marks its band if it does not split well.
    ///
    /// # Safety
    /// The vector has a length and is this thread's own, and `largest` is its line's.
    #[inline]
    unsafe fn write(&self, vector: &Vector, largest: u32) {
        // The scale can be beyond the range of `f32`, so it is applied as two factors.
        let exponent = scale_exponent(largest);
        let scales = [exponent / 2, exponent - exponent / 2]
            .map(|part| f32::from_bits(((part + 127) as u32) << 23));
        let scaled = vector.values.map(|value| value * scales[0] * scales[1]);
        let high = scaled.map(f16::narrow);
        let low = core::array::from_fn::<_, WIDTH, _>(|i| {
            f16::narrow((scaled[i] - high[i].widen()) * LOW_SCALE)
        });
        let splits_well = |i: usize| {
            (vector.values[i] == 0.0) | ((scaled[i].abs() >= self.least) & scaled[i].is_finite())
        };
        let target = vector.target(&self.copy);
        // SAFETY: a vector with a length lies in a line, for which the plan gives a mark and room for
        // both halves. The caller ensures that no other thread has it.
        unsafe {
            write_vector(target, 1, vector.length, high);
            write_vector(target.offset(self.low_offset), 1, vector.length, low);
            if !(0..WIDTH).fold(true, |all, i| all & splits_well(i)) {
                Atomic::from_ptr(self.marks.offset((vector.row / u64::from(BAND)) as i64))
                    .fetch_max(1);
            }
        }
    }
}

/// The bits of the largest magnitude. Magnitudes order as their bits do, with infinity and NaN on top.
#[inline]
fn largest_in(values: [f32; WIDTH]) -> u32 {
    (0..WIDTH).fold(0, |largest, i| largest.max(values[i].magnitude_bits()))
}

/// The largest among each group of neighbouring lanes.
#[inline]
fn largest_among(lanes_log2: u32, mut largest: u32) -> u32 {
    for level in 0..lanes_log2 {
        largest = largest.max(warp::warp_shuffle_xor(largest, 1 << level));
    }
    largest
}

/// # Safety
/// The plan's guarantees hold: see this module's header.
#[inline]
unsafe fn find_largest(p: &Split) {
    let lanes = SIDE / WIDTH as u32;
    let visit = |vector: Vector| {
        let largest = largest_among(lanes.ilog2(), largest_in(vector.values));
        if vector.length > 0 && warp::lane_id().is_multiple_of(lanes) {
            // SAFETY: a vector with a length lies in a line, for which the plan gives `largest` an
            // entry. This kernel touches entries only atomically.
            unsafe { Atomic::from_ptr(p.largest_of(vector.batch, vector.row)).fetch_max(largest) };
        }
    };
    // SAFETY: the whole block is here, and the plan gives each tile of the `f32` source a block.
    unsafe { transpose::for_each_vector(&p.copy, visit) }
}

/// # Safety
/// The plan's guarantees hold: see this module's header.
#[inline]
unsafe fn split(p: &Split) {
    let visit = |vector: Vector| {
        if vector.length > 0 {
            // SAFETY: a vector with a length lies in a line, whose entry in `largest` the first pass
            // has filled. No other thread has this vector.
            unsafe { p.write(&vector, p.largest_of(vector.batch, vector.row).read()) }
        }
    };
    // SAFETY: the whole block is here, and the plan gives each tile of the `f32` source a block.
    unsafe { transpose::for_each_vector(&p.copy, visit) }
}

/// The parameters of the kernel that splits whole lines.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SplitLines {
    /// A and B. A tile of their copies is a block's lines.
    pub operands: [Split; 2],
    /// The blocks that take A. The rest take B.
    pub blocks_of_a: u32,
    /// The base-2 logarithm of the lanes that share a line, from 3 to 5.
    pub lanes_log2: u32,
}

/// The values between lines in shared memory: whole batches, and padding against bank conflicts.
#[inline]
pub const fn pitch(k: u32, lanes_log2: u32) -> u32 {
    let batch = (BATCH as u32) << lanes_log2;
    ((k + batch - 1) & !(batch - 1)) + 4
}

/// # Safety
/// The plan's guarantees hold: see this module's header. There is a block for each tile of each
/// operand, with shared memory for its lines at their [`pitch`].
#[inline]
unsafe fn split_lines(params: &SplitLines) {
    let locate = |p: &Split, tile: u32| {
        let (batch, down) = (tile / p.copy.tiles_down, tile % p.copy.tiles_down);
        (*p, batch, down, p.copy.batches.offsets(batch.into()))
    };
    let (block, id) = (thread::block_idx_x(), thread::thread_idx_x());
    let (p, batch, down, [source_offset, target_offset]) =
        match block.checked_sub(params.blocks_of_a) {
            None => locate(&params.operands[A], block),
            Some(tile) => locate(&params.operands[B], tile),
        };
    let (copy, lanes_log2) = (&p.copy, params.lanes_log2);
    let (lanes, lines_log2) = (1 << lanes_log2, THREADS.ilog2() - lanes_log2);
    let (top, k) = (u64::from(down) << lines_log2, copy.columns as u32);
    let on_chip = |line: u32, column: u32| {
        shared::dynamic::<f32>().offset(line * pitch(k, lanes_log2) + column)
    };
    let (line, lane) = (id >> lanes_log2, id & (lanes - 1));

    // Load: a thread takes every `lanes`th value of a line, and neighbours read neighbours.
    let (loaded, mut column) = match copy.source.is_row_major() {
        true => (line, lane),
        false => (id & ((1 << lines_log2) - 1), id >> lines_log2),
    };
    let row = top + u64::from(loaded);
    let length = if row < copy.rows { k } else { 0 };
    for _ in 0..hint::opaque((pitch(k, lanes_log2) >> lanes_log2) / BATCH as u32) {
        let count = (length + lanes - 1).saturating_sub(column) >> lanes_log2;
        let first = copy.source.at(source_offset, row, column.into());
        // SAFETY: `count` cuts the reads to the source. Each place on chip has one writer, and no
        // reader before the barrier.
        unsafe {
            let values: [f32; BATCH] =
                read_elements(first, copy.source.column_step << lanes_log2, count as usize);
            for i in 0..BATCH {
                on_chip(loaded, column).write(values[i]);
                column += lanes;
            }
        }
    }
    thread::sync_threads();

    // A line's lanes take its vectors in rotation: once to find the largest, and once to split.
    let (first, spacing) = (lane * WIDTH as u32, lanes * WIDTH as u32);
    // SAFETY: the barrier ended all writes, which reached past the last vector of every line.
    let values_at = |column: u32| unsafe { on_chip(line, column).read_array() };
    let (mut largest, mut column) = (0, first);
    while column < k {
        largest = largest.max(largest_in(values_at(column)));
        column = hint::opaque(column + spacing);
    }
    let (largest, row) = (largest_among(lanes_log2, largest), top + u64::from(line));
    if row >= copy.rows {
        return;
    }
    if lane == 0 {
        // SAFETY: the line exists, so the plan gives it an entry, and only this lane has that.
        unsafe { p.largest_of(batch, row).write(largest) };
    }
    column = first;
    while column < k {
        let vector = Vector {
            values: values_at(column),
            length: ((k - column) as usize).min(WIDTH),
            batch,
            row,
            column: column.into(),
            target_offset,
        };
        // SAFETY: the vector starts within the line, and no other lane takes it.
        unsafe { p.write(&vector, largest) };
        column = hint::opaque(column + spacing);
    }
}

/// The parameters of the kernel that zeroes `largest` and `marks`. Unlike the driver's fill, it can
/// overlap its neighbours by programmatic dependent launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Clear {
    /// The first word.
    pub words: GlobalPtr<u32>,
    /// How many there are.
    pub count: u64,
}

/// # Safety
/// The launch is 1-D, and the words exist and are its own.
#[inline]
unsafe fn clear(p: &Clear) {
    let index = thread::index_1d();
    if index < p.count {
        // SAFETY: the caller ensures that the word exists, and no other thread has this index.
        unsafe { p.words.offset(index as i64).write(0) }
    }
}

warpkit_std::module! {
    /// The kernels that split `f32` operands.
    pub static MODULE: "emulation", Arch::Sm75;
    CLEAR: Clear = clear, Bounds::threads(THREADS);
    FIND_LARGEST: Split = find_largest, transpose::bounds::<f32>();
    SPLIT: Split = split, transpose::bounds::<f32>();
    SPLIT_LINES: SplitLines = split_lines, Bounds::threads(THREADS).min_blocks(2);
}
