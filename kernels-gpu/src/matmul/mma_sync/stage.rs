//! One step of K in shared memory: how it is laid out, filled and read.
//!
//! An operand is a set of *lines* along K. A stage has 128 bytes of every line, as two *slices*: one
//! after the other along K, or the high and low halves of split values. Lines are kept in *groups*
//! of 16, in whichever of two layouts follows global memory.

use warpkit_std::tensor::async_copy;
use warpkit_std::{GlobalPtr, SharedPtr, thread, warp};

use super::{MmaSync, Scheme, Shape, THREADS};
use crate::matmul::problem::Part;
use crate::matmul::{A, B};

pub const SLICE_WIDTH: u32 = 64;
pub const GROUP_LINES: u32 = 16;
const ROW_BYTES: u32 = 2 * SLICE_WIDTH;
const GROUP_BYTES: u32 = GROUP_LINES * ROW_BYTES;

impl Shape {
    pub(super) const fn stage_bytes(self) -> u32 {
        (self.side(A) + self.side(B)) * ROW_BYTES
    }

    /// Where an operand's part of a stage starts.
    const fn start(self, side: usize) -> u32 {
        side as u32 * self.side(A) * ROW_BYTES
    }
}

/// Where `byte` of `line` is in a group, which has a row for each line or, in `f64` across K, for
/// each k. Four rows have their quarters in different orders, so a warp's reads spread over the banks.
#[inline]
const fn place(along_k: bool, line: u32, byte: u32) -> u32 {
    let (row, column) = if along_k {
        (line, byte)
    } else {
        (byte / 8, line * 8)
    };
    row * ROW_BYTES + (column ^ (row % 2 * 64 + row / 2 % 2 * 32))
}

#[inline]
fn runs_along_k<S: Scheme>(p: &MmaSync, side: usize) -> bool {
    size_of::<S::Stored>() < 8 || [p.problem.a.column_step, p.problem.b.row_step][side] == 1
}

/// One thread's share of loading an operand: 16 bytes of each group.
pub struct Loader<S: Scheme> {
    source: GlobalPtr<S::Stored>,
    /// The elements between two groups, and between two stages.
    steps: [i64; 2],
    /// Where the first copy lands in a stage.
    target: u32,
    /// The values that a copy has along K: all of them, or one if it runs across.
    depth: u32,
    /// The lines from this thread's first to the edge.
    lines: u32,
    /// The values of K from this thread's first in the next stage to the end.
    k_left: i64,
}

impl<S: Scheme> Loader<S> {
    const SIZE: u32 = size_of::<S::Stored>() as u32;
    const WIDTH: u32 = 16 / Self::SIZE;

    #[inline]
    pub fn new(p: &MmaSync, tile: &Part, side: usize) -> Self {
        const { assert!(THREADS * 16 == GROUP_BYTES) };
        let ((matrix, first, lines), along_k) =
            (p.problem.lines(tile, side), runs_along_k::<S>(p, side));
        let (near, far) = (
            thread::thread_idx_x() % 8 * Self::WIDTH,
            thread::thread_idx_x() / 8,
        );
        let (line, k) = if along_k { (far, near) } else { (near, far) };
        let byte = k * Self::SIZE;
        let (k, half) = match S::SPLIT {
            true => (
                k % S::DEPTH,
                i64::from(k / S::DEPTH) * p.scales.half_lengths[side].get() as i64,
            ),
            false => (k, 0),
        };
        // Lines beyond the edge read another line again. Their sums are never stored.
        let lines = (lines.min(S::SHAPE.side(side).into()) as u32).saturating_sub(line);
        let first = if lines == 0 {
            first
        } else {
            first + u64::from(line)
        };
        Self {
            source: matrix.at(
                tile.offsets[side] + half,
                first,
                tile.k_start + u64::from(k),
            ),
            steps: [
                matrix.row_step * i64::from(GROUP_LINES),
                matrix.column_step * i64::from(S::DEPTH),
            ],
            target: S::SHAPE.start(side) + place(along_k, line, byte),
            depth: if along_k { Self::WIDTH } else { 1 },
            lines,
            k_left: tile.k_length as i64 - i64::from(k),
        }
    }

    /// Starts filling its part of `stage` with the next step, or zeros past the end of K.
    ///
    /// # Safety
    /// The plan's guarantee holds, and no thread is reading the stage.
    #[inline]
    pub unsafe fn fill(&mut self, stage: SharedPtr<u8>, side: usize) {
        let depth = self.k_left.clamp(0, self.depth.into()) as u32;
        let bytes = if depth == self.depth {
            16
        } else {
            depth * Self::SIZE
        };
        let mut source = self.source;
        for group in 0..S::SHAPE.side(side) / GROUP_LINES {
            // SAFETY: `bytes` keeps the read within the matrix.
            unsafe {
                async_copy::copy_16(
                    stage.offset(self.target + group * GROUP_BYTES),
                    source.cast(),
                    bytes,
                )
            };
            if (group + 1) * GROUP_LINES < self.lines {
                source = source.offset(self.steps[0]);
            }
        }
        self.source = self.source.offset(self.steps[1]);
        self.k_left -= i64::from(S::DEPTH);
    }
}

/// A lane's 16 bytes of one line.
pub trait Share: Copy {
    /// Reads the share of lane `quarter` among the line's four, given where each byte of the line is.
    ///
    /// # Safety
    /// The line is in a full stage.
    unsafe fn read(quarter: u32, place: impl Fn(u32) -> SharedPtr<u8>) -> Self;
}

pub type Words = [u32; 4];

impl Share for Words {
    #[inline]
    unsafe fn read(quarter: u32, place: impl Fn(u32) -> SharedPtr<u8>) -> Self {
        // SAFETY: the caller's promise.
        unsafe { place(quarter * 16).cast().read_array() }
    }
}

/// The instruction wants the values of two rows in neighbouring registers. A vector load would put
/// two of one row there, and moving them stalls the tensor core.
pub type Doubles = [f64; 2];

impl Share for Doubles {
    #[inline]
    unsafe fn read(quarter: u32, place: impl Fn(u32) -> SharedPtr<u8>) -> Self {
        // SAFETY: the caller's promise.
        [0, 32].map(|half| unsafe { place(half + quarter * 8).cast().read() })
    }
}

/// This lane's shares in `slice` of the group of an operand from line `first`: of a line in each of its halves.
///
/// # Safety
/// That group is in `stage`, which is full.
#[inline]
pub unsafe fn read_group<S: Scheme>(
    p: &MmaSync,
    stage: SharedPtr<u8>,
    slice: u32,
    side: usize,
    first: u32,
) -> [S::Share; 2] {
    let (lane, along_k) = (warp::lane_id(), runs_along_k::<S>(p, side));
    let group = stage.offset(S::SHAPE.start(side) + first * ROW_BYTES);
    // SAFETY: the caller's promise.
    [0, 8].map(|half| unsafe {
        S::Share::read(lane % 4, |byte| {
            group.offset(place(along_k, half + lane / 4, slice * SLICE_WIDTH + byte))
        })
    })
}
