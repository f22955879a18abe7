//! One step of K in shared memory: how it is laid out, filled and read.
//!
//! An operand is a set of *lines* along K. A stage has two *slices*, each with 64 bytes of every
//! line: one after the other along K, or the high and low halves of split values. A slice is made
//! of *groups* of 16 lines, 1 KiB each, in whichever of two layouts follows global memory.

use warpkit_std::tensor::async_copy;
use warpkit_std::{GlobalPtr, SharedPtr, thread, warp};

use super::{MmaSync, Scheme, THREADS, TILE};
use crate::matmul::problem::Part;
use crate::matmul::{A, B};

pub const SLICE_WIDTH: u32 = 64;
pub const GROUP_LINES: u32 = 16;
const GROUP_BYTES: u32 = GROUP_LINES * SLICE_WIDTH;
/// The gap after a slice moves the next to other banks.
pub const SLICE_BYTES: u32 = (TILE[A] + TILE[B] + 1) * SLICE_WIDTH;
pub const STAGE_BYTES: u32 = 2 * SLICE_BYTES;

/// Where an operand's part of a slice starts.
#[inline]
const fn start(side: usize) -> u32 {
    side as u32 * TILE[A] * SLICE_WIDTH
}

/// Where `byte` of `line` is in a group. A group that runs across K, which only `f64` can, has a
/// row for each k. In both layouts the rows are shifted so that a warp's reads spread over the banks.
#[inline]
const fn place(along_k: bool, line: u32, byte: u32) -> u32 {
    match along_k {
        true => line * SLICE_WIDTH + (byte ^ (line / 2 % 2 * 32)),
        false => byte * GROUP_LINES + ((line * 8) ^ (byte % 32 * 4)),
    }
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
    along_k: bool,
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
        const { assert!(THREADS * 16 == 2 * GROUP_BYTES) };
        let ((matrix, first, lines), along_k) =
            (p.problem.lines(tile, side), runs_along_k::<S>(p, side));
        let (near, far) = (
            thread::thread_idx_x() % 8 * Self::WIDTH,
            thread::thread_idx_x() / 8,
        );
        let (line, k) = if along_k { (far, near) } else { (near, far) };
        let (slice, byte) = (k * Self::SIZE / SLICE_WIDTH, k * Self::SIZE % SLICE_WIDTH);
        let (k, half) = match S::SPLIT {
            true => (
                byte / Self::SIZE,
                i64::from(slice) * p.scales.half_lengths[side].get() as i64,
            ),
            false => (k, 0),
        };
        Self {
            source: matrix.at(
                tile.offsets[side] + half,
                first + u64::from(line),
                tile.k_start + u64::from(k),
            ),
            steps: [
                matrix.row_step * i64::from(GROUP_LINES),
                matrix.column_step * i64::from(S::DEPTH),
            ],
            target: slice * SLICE_BYTES + start(side) + place(along_k, line, byte),
            along_k,
            lines: (lines.min(TILE[side].into()) as u32).saturating_sub(line),
            k_left: tile.k_length as i64 - i64::from(k),
        }
    }

    /// Starts filling its part of `stage` with the next step, or zeros beyond the edges.
    ///
    /// # Safety
    /// The plan's guarantee holds, and no thread is reading the stage.
    #[inline]
    pub unsafe fn fill(&mut self, stage: SharedPtr<u8>, side: usize) {
        let depth = self.k_left.clamp(0, Self::WIDTH.into()) as u32;
        // A copy across K has two lines, of which the second may be beyond the edge.
        let (lines, last_line) = match self.along_k {
            _ if depth == 0 => (0, u32::MAX),
            true => (self.lines, u32::MAX),
            false => (self.lines, self.lines.wrapping_sub(1)),
        };
        let whole = if self.along_k { depth } else { Self::WIDTH };
        let mut source = self.source;
        for group in 0..TILE[side] / GROUP_LINES {
            let line = group * GROUP_LINES;
            let count = if line >= lines {
                0
            } else if line == last_line {
                1
            } else {
                whole
            };
            // SAFETY: `count` keeps the read within the matrix.
            unsafe {
                async_copy::copy_16(
                    stage.offset(self.target + group * GROUP_BYTES),
                    source.cast(),
                    count * Self::SIZE,
                )
            };
            source = source.offset(self.steps[0]);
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

/// This lane's shares of `N` groups of an operand from line `first`: of a line in each half of each.
///
/// # Safety
/// Those groups are in `slice`, which is full.
#[inline]
pub unsafe fn read_shares<S: Scheme, const N: usize>(
    p: &MmaSync,
    slice: SharedPtr<u8>,
    side: usize,
    first: u32,
) -> [[S::Share; 2]; N] {
    let (lane, along_k) = (warp::lane_id(), runs_along_k::<S>(p, side));
    core::array::from_fn(|group| {
        let group = slice.offset(start(side) + first * SLICE_WIDTH + group as u32 * GROUP_BYTES);
        // SAFETY: the caller's promise.
        [0, 8].map(|half| unsafe {
            S::Share::read(lane % 4, |byte| {
                group.offset(place(along_k, half + lane / 4, byte))
            })
        })
    })
}
