//! One step of K in shared memory: how it is laid out and read.
//!
//! A stage has 128 bytes of every line, in rows of that size which keep the fast axis that the
//! operand has in global memory. If that is K, each row is a line, or 64 bytes of its high halves and
//! 64 of its low halves. Otherwise each square *panel* of lines has a row for each k.
//!
//! An instruction takes a *slice* of eight words of each line. Lines are read in *groups* of 16.

use bytemuck::Pod;
use warpkit_std::tensor::mma;
use warpkit_std::{SharedPtr, warp};

use super::Shape;
use crate::matmul::{A, B};

pub const GROUP_LINES: u32 = 16;
pub const ROW_BYTES: u32 = 128;
const GROUP_BYTES: u32 = GROUP_LINES * ROW_BYTES;

impl Shape {
    pub(super) const fn stage_bytes(self) -> u32 {
        (self.tile_lines(A) + self.tile_lines(B)) * ROW_BYTES
    }

    /// Where an operand's part of a stage starts.
    pub(super) const fn start(self, operand: usize) -> u32 {
        operand as u32 * self.tile_lines(A) * ROW_BYTES
    }
}

/// A lane's two words of a slice of one line.
pub type Fragment<W> = [W; 2];

/// A warp's lines of an operand.
#[derive(Clone, Copy)]
pub struct Lines {
    /// The operand's part of a stage.
    pub rows: SharedPtr<u8>,
    pub operand: usize,
    pub k_major: bool,
    /// The warp's first line in the tile: a multiple of how many it has.
    pub first: u32,
}

/// What a register of an operand holds: an `f64`, or 32 bits of any other type.
pub trait Word: Pod {
    /// The slices in a row.
    const SLICES: u32 = ROW_BYTES / (8 * size_of::<Self>() as u32);

    /// Where `byte` of `row` is. The parts of a row are in another order in each of eight rows or
    /// fewer, so that a warp's reads fall in different banks.
    fn swizzled(row: u32, byte: u32) -> u32;

    /// This lane's fragments of one `slice` of a `group`: from its first 8 lines, and its last 8.
    ///
    /// # Safety
    /// The whole warp calls this, for a group and a slice of a full stage.
    unsafe fn read(lines: Lines, group: u32, slice: u32) -> [Fragment<Self>; 2];
}

impl Word for u32 {
    #[inline]
    fn swizzled(row: u32, byte: u32) -> u32 {
        row * ROW_BYTES + (byte ^ (row % 8 * 16))
    }

    #[inline]
    unsafe fn read(lines: Lines, group: u32, slice: u32) -> [Fragment<Self>; 2] {
        // The four matrices come in the order of the instruction's registers, so that none is moved.
        let (matrix, row) = (warp::lane_id() / 8, warp::lane_id() % 8);
        let (line, k) = match lines.operand {
            A => (lines.first + matrix % 2 * 8, matrix / 2 * 8),
            _ => (lines.first + matrix / 2 * 8, matrix % 2 * 8),
        };
        // Only 16-bit values are other than K-major, so a panel has 64 lines.
        let own = lines.rows.offset(match lines.k_major {
            true => Self::swizzled(line + row, 2 * k),
            false => Self::swizzled(line / 64 * 64 + k + row, line % 64 * 2),
        });
        // Both layouts share four addresses, and differ in a constant offset.
        let at = |along: u32, down: u32| {
            SharedPtr::from_address(own.address() ^ (along * 32)).offset(down * GROUP_BYTES)
        };
        // SAFETY: the caller ensures the whole warp and a full stage, which is aligned to a row.
        let [first, second, third, fourth] = unsafe {
            match lines.k_major {
                true => mma::ldmatrix(at(slice, group)),
                false => mma::ldmatrix_transposed(at(group, slice)),
            }
        };
        match lines.operand {
            A => [[first, third], [second, fourth]],
            _ => [[first, second], [third, fourth]],
        }
    }
}

impl Word for f64 {
    #[inline]
    fn swizzled(row: u32, byte: u32) -> u32 {
        row * ROW_BYTES + (byte ^ (row % 2 * 64 + row / 2 % 2 * 32))
    }

    /// The instruction wants the values of two rows in neighbouring registers. A vector load would
    /// put two of one row there, and moving them stalls the tensor core.
    #[inline]
    unsafe fn read(lines: Lines, group: u32, slice: u32) -> [Fragment<Self>; 2] {
        let lane = warp::lane_id();
        let panel = (lines.rows).offset(lines.first * ROW_BYTES + group * GROUP_BYTES);
        [0, 8].map(|half| {
            [0, 4].map(|word| {
                let (line, k) = (half + lane / 4, slice * 8 + word + lane % 4);
                let (row, column) = if lines.k_major { (line, k) } else { (k, line) };
                // SAFETY: the caller ensures that the group is in a full stage, and `swizzled` stays
                // within it.
                unsafe { panel.offset(Self::swizzled(row, column * 8)).cast().read() }
            })
        })
    }
}
